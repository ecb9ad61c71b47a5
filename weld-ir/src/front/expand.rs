//! Expands macros, resolves names, and checks where lambdas and iterators stand.
//!
//! Nothing is substituted. Each macro call opens a frame, and each piece of text is read in the
//! frame it was written in. Bindings belong to a frame, which makes expansion hygienic.

use rustc_hash::FxHashMap;
use weld_data::Type;

use super::tree::{Lambda, Node, NodeId, NodeKind, Tree, VarId};
use crate::error::{Result, counted, quoted};
use crate::syntax::ast::{
    Ast, Binder, Expr, ExprId, Form, Head, Link, Macro, TypeExprKind, TypeId,
};
use crate::syntax::words::Builtin;
use crate::{CompileError, Span, limits};

/// The one standard macro that is not written in Weld.
const COMPARE: &str = "compare";

/// The calls of two operands that become a form of their own.
pub(super) const FORMS: [&str; 4] = [COMPARE, "peek", "bit", "word"];

/// The frame of the program's own text.
const PROGRAM: usize = 0;

pub(super) fn expand<'a>(
    ast: &'a Ast<'a>,
    standard: &'a [Macro<'a>],
    own: &'a [Macro<'a>],
    body: ExprId,
    arguments: Option<&[Type]>,
) -> Result<Tree<'a>> {
    let mut macros = FxHashMap::default();
    for (index, written) in standard.iter().chain(own).enumerate() {
        let Macro { name, span, .. } = *written;
        let params = written.params.iter().copied().zip(0..).collect();
        let definition = Definition { written, params, is_standard: index < standard.len() };
        let is_taken = name == COMPARE || macros.insert(name, definition).is_some();
        if is_taken {
            let message = format!("there is already a macro named {}", quoted(name));
            return Err(CompileError::new(span, message));
        }
    }
    let mut expander = Expander {
        ast,
        macros: &macros,
        frames: vec![Frame {
            definition: None,
            args: &[],
            caller: PROGRAM,
            depth: 0,
            call: Span::default(),
        }],
        visible: FxHashMap::default(),
        hidden: Vec::new(),
        nodes: Vec::new(),
        vars: Vec::new(),
        params: Vec::new(),
        has_arguments: arguments.is_some(),
        steps: 0,
        depth: 0,
    };
    let body = expander.expr(Text { expr: body, frame: PROGRAM }, Place::Program)?;
    let tree = Tree { nodes: expander.nodes, vars: expander.vars, params: expander.params, body };
    if let Some(given) = arguments.map(<[_]>::len).filter(|&given| given != tree.params.len()) {
        let takes = counted(tree.params.len(), "argument");
        let message = format!("this fragment takes {takes}, but is given {given}");
        return Err(CompileError::new(tree[body].span, message));
    }
    Ok(tree)
}

struct Definition<'a> {
    written: &'a Macro<'a>,
    params: FxHashMap<&'a str, usize>,
    is_standard: bool,
}

struct Frame<'a, 'm> {
    definition: Option<&'m Definition<'a>>,
    args: &'a [ExprId],
    caller: usize,
    depth: usize,
    call: Span,
}

impl<'a> Frame<'a, '_> {
    /// The name of its macro, if that is a standard one.
    fn standard(&self) -> Option<&'a str> {
        self.definition.filter(|own| own.is_standard).map(|own| own.written.name)
    }

    /// Where a message shows the text at `written`. The user cannot see that of a standard macro.
    fn place(&self, written: Span) -> Span {
        if self.standard().is_some() { self.call } else { written.called_at(self.call) }
    }
}

/// An expression and the frame that it is read in.
#[derive(Clone, Copy)]
struct Text {
    expr: ExprId,
    frame: usize,
}

impl Text {
    fn part(self, expr: ExprId) -> Text {
        Text { expr, ..self }
    }
}

/// What may stand somewhere besides a value.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Value,
    /// An iterator.
    Source,
    /// The lambda that takes the inputs.
    Program,
}

/// A frame and a name that its text binds.
type Key<'a> = (usize, &'a str);

struct Expander<'a, 'm> {
    ast: &'a Ast<'a>,
    macros: &'m FxHashMap<&'a str, Definition<'a>>,
    frames: Vec<Frame<'a, 'm>>,
    visible: FxHashMap<Key<'a>, VarId>,
    /// What each binding in scope replaced.
    hidden: Vec<(Key<'a>, Option<VarId>)>,
    nodes: Vec<Node<'a>>,
    vars: Vec<Binder<'a>>,
    params: Vec<VarId>,
    /// Whether the types of the inputs are given, and so need not be written.
    has_arguments: bool,
    steps: usize,
    depth: usize,
}

impl<'a> Expander<'a, '_> {
    fn expr(&mut self, text: Text, place: Place) -> Result<NodeId> {
        self.descend(text)?;
        let scope = self.hidden.len();
        let (text, callee) = self.unfold(text)?;
        let kind = match (&self.ast[text.expr], callee) {
            (Expr::Call { args, .. }, Some(callee)) => self.call(text, callee, args),
            (Expr::Name(name), _) => self.name(text, name),
            (Expr::Let { bindings, body }, _) => self.lets(text, bindings, *body, place),
            (Expr::Chain { first, links }, _) => self.chain(text, *first, links),
            (Expr::Form(form, operands), _) => self.form(text, form, operands, place),
            (Expr::Lambda { params, body }, _) if place == Place::Program => {
                self.program(text, params, *body)
            }
            _ => Err(self.error(
                text,
                "a function is not a value: it can only be the program, be called at once, or be \
                 the last operand of `for`, `iterate` or `sort`",
            )),
        }?;
        self.leave(scope);
        self.depth -= 1;
        Ok(self.add(kind, text))
    }

    /// Follows macro calls and macro parameters to the text that they stand for. If that is still
    /// a call, also gives its unfolded callee.
    fn unfold(&mut self, mut text: Text) -> Result<(Text, Option<Text>)> {
        loop {
            self.step(text)?;
            text = match &self.ast[text.expr] {
                Expr::Name(name) => match self.argument(text.frame, name) {
                    Some(argument) => argument,
                    None => return Ok((text, None)),
                },
                Expr::Call { callee, args } => {
                    self.descend(text)?;
                    let (callee, _) = self.unfold(text.part(*callee))?;
                    self.depth -= 1;
                    match self.enter(text, callee, args)? {
                        Some(body) => body,
                        None => return Ok((text, Some(callee))),
                    }
                }
                _ => return Ok((text, None)),
            };
        }
    }

    fn argument(&self, frame: usize, name: &'a str) -> Option<Text> {
        let Frame { definition, args, caller, .. } = self.frames[frame];
        let expr = args[*definition?.params.get(name)?];
        (!self.visible.contains_key(&(frame, name))).then_some(Text { expr, frame: caller })
    }

    /// If `callee` names a macro, opens a frame for the call and gives the macro's body.
    fn enter(&mut self, call: Text, callee: Text, args: &'a [ExprId]) -> Result<Option<Text>> {
        let Expr::Name(name) = self.ast[callee.expr] else { return Ok(None) };
        let Some(definition) = self.macros.get(name) else { return Ok(None) };
        self.check_arguments(call, callee, definition.written.params.len(), args)?;
        let depth = self.frames[call.frame].depth + 1;
        limits::MACRO_CALLS.check(depth, self.span(call))?;
        self.frames.push(Frame {
            definition: Some(definition),
            args,
            caller: call.frame,
            depth,
            call: self.span(call),
        });
        Ok(Some(Text { expr: definition.written.body, frame: self.frames.len() - 1 }))
    }

    fn check_arguments(
        &self,
        call: Text,
        callee: Text,
        takes: usize,
        args: &[ExprId],
    ) -> Result<()> {
        if takes == args.len() {
            return Ok(());
        }
        let what = match self.ast[callee.expr] {
            Expr::Name(name) => format!("the macro {}", quoted(name)),
            _ => "this function".to_owned(),
        };
        let (takes, given) = (counted(takes, "argument"), args.len());
        Err(match self.frames[call.frame].standard() {
            Some(name) => {
                self.error(callee, format!("{what} takes {takes}, but `{name}` gives it {given}"))
            }
            None => self.error(call, format!("{what} takes {takes}, but is given {given}")),
        })
    }

    fn call(&mut self, call: Text, callee: Text, args: &[ExprId]) -> Result<NodeKind<'a>> {
        match &self.ast[callee.expr] {
            Expr::Lambda { params, body } => {
                self.check_arguments(call, callee, params.len(), args)?;
                let args = self.exprs(call, args, Place::Value)?;
                let bindings = self.bind_all(callee, params)?.into_iter().zip(args).collect();
                Ok(NodeKind::Let { bindings, body: self.value(callee, *body)? })
            }
            Expr::Name(name) if FORMS.contains(name) => {
                self.check_arguments(call, callee, 2, args)?;
                let form = match *name {
                    COMPARE => Form::Order,
                    "peek" => Form::Peek,
                    "bit" => Form::Bit,
                    _ => Form::Word,
                };
                Ok(NodeKind::Form(form, self.exprs(call, args, Place::Value)?))
            }
            Expr::Name(name) if let Some(builtin) = Builtin::of(name) => {
                self.form(call, &Form::Builtin(builtin), args, Place::Value)
            }
            Expr::Name(name) if self.variable(callee, name).is_some() => {
                Err(self.error(callee, format!("{} is a variable, not a function", quoted(name))))
            }
            Expr::Name(word @ "vecbuilder") if args.len() == 1 => self.form(
                call,
                &Form::NewBuilder { word, ty: None, is_accurate: false },
                args,
                Place::Value,
            ),
            Expr::Name(name) => {
                let hint =
                    hint(name, Builtin::names().chain(FORMS).chain(self.macros.keys().copied()));
                Err(self
                    .error(callee, format!("there is no function or macro {}{hint}", quoted(name))))
            }
            _ => Err(self.error(callee, "expected a function or the name of a macro")),
        }
    }

    fn name(&self, text: Text, name: &'a str) -> Result<NodeKind<'a>> {
        if let Some(var) = self.variable(text, name) {
            return Ok(NodeKind::Var(var));
        }
        let problem = match name {
            _ if name == COMPARE || self.macros.contains_key(name) => "is a macro, not a value",
            "vecbuilder" => {
                return Ok(NodeKind::Form(
                    Form::NewBuilder { word: name, ty: None, is_accurate: false },
                    vec![],
                ));
            }
            "groupbuilder" => "needs its key and value types in brackets",
            _ => {
                let visible =
                    self.visible.keys().filter(|it| [text.frame, PROGRAM].contains(&it.0));
                &format!("is not defined{}", hint(name, visible.map(|it| it.1)))
            }
        };
        Err(self.error(text, format!("{} {problem}", quoted(name))))
    }

    /// While a macro's text is read, the program's bindings are those at the place of the call.
    fn variable(&self, text: Text, name: &'a str) -> Option<VarId> {
        [text.frame, PROGRAM].iter().find_map(|&frame| self.visible.get(&(frame, name)).copied())
    }

    fn lets(
        &mut self,
        text: Text,
        written: &[(Binder<'a>, ExprId)],
        body: ExprId,
        place: Place,
    ) -> Result<NodeKind<'a>> {
        let mut bindings = Vec::with_capacity(written.len());
        for &(binder, value) in written {
            let value = self.value(text, value)?;
            bindings.push((self.bind(text, binder)?, value));
        }
        let place = if place == Place::Program { place } else { Place::Value };
        Ok(NodeKind::Let { bindings, body: self.expr(text.part(body), place)? })
    }

    fn program(&mut self, text: Text, params: &[Binder<'a>], body: ExprId) -> Result<NodeKind<'a>> {
        let is_complete = |param: &&Binder| param.ty.is_some_and(|ty| self.ast[ty].complete);
        if let Some(param) = params.iter().find(|param| !self.has_arguments && !is_complete(param))
        {
            let message = format!("the input {} needs a complete written type", quoted(param.name));
            return Err(CompileError::new(param.span, message));
        }
        self.params = self.bind_all(text, params)?;
        Ok(NodeKind::Let { bindings: vec![], body: self.value(text, body)? })
    }

    fn chain(
        &mut self,
        text: Text,
        first: ExprId,
        written: &[Link<ExprId>],
    ) -> Result<NodeKind<'a>> {
        let first = self.value(text, first)?;
        let mut links = Vec::with_capacity(written.len());
        for &Link { operator, span, right } in written {
            let span = self.frames[text.frame].place(span);
            links.push(Link { operator, span, right: self.value(text, right)? });
        }
        Ok(NodeKind::Chain { first, links })
    }

    fn form(
        &mut self,
        text: Text,
        form: &Form<'a>,
        operands: &[ExprId],
        place: Place,
    ) -> Result<NodeKind<'a>> {
        if let Some(message) = self.misuse(text, form, operands.len(), place) {
            return Err(self.error(text, message));
        }
        Ok(match form {
            Form::Builtin(Builtin::For) => NodeKind::For {
                source: self.expr(text.part(operands[0]), Place::Source)?,
                builder: self.value(text, operands[1])?,
                lambda: self.lambda(text.part(operands[2]), "for", "|builder, index, element|")?,
            },
            Form::Builtin(Builtin::Iterate) => NodeKind::Iterate {
                initial: self.value(text, operands[0])?,
                lambda: self.lambda(text.part(operands[1]), "iterate", "|state|")?,
            },
            Form::Builtin(Builtin::Sort) => NodeKind::Sort {
                vector: self.value(text, operands[0])?,
                lambda: self.lambda(text.part(operands[1]), "sort", "|a, b|")?,
            },
            Form::Builtin(Builtin::Zip) if place == Place::Source => {
                NodeKind::Form(form.clone(), self.exprs(text, operands, place)?)
            }
            _ => NodeKind::Form(form.clone(), self.exprs(text, operands, Place::Value)?),
        })
    }

    /// What is wrong with `form` in this place with `count` operands, whatever they are.
    fn misuse(&self, text: Text, form: &Form<'a>, count: usize, place: Place) -> Option<String> {
        match *form {
            Form::Builtin(builtin) if builtin.is_iterator() && place != Place::Source => {
                let name = builtin.name();
                Some(format!("`{name}` is not a value: it can only be the source of a loop"))
            }
            Form::Builtin(builtin) => {
                let takes = match *builtin.operand_counts() {
                    ref counts if counts.contains(&count) => return None,
                    [] if count > 0 => return None,
                    [only] => counted(only, "operand"),
                    [fewer, more] => format!("{fewer} or {more} operands"),
                    _ => "at least 1 operand".to_owned(),
                };
                let name = builtin.name();
                let advice = match (name, count) {
                    ("min" | "max", 1) => format!(
                        "; that of a vector is `result(for(v, merger[?, {name}], |b, i, x| merge(b, x)))`"
                    ),
                    _ => String::new(),
                };
                Some(format!("`{name}` takes {takes}, but is given {count}{advice}"))
            }
            Form::NewBuilder { word, .. } if self.is_bound(text, word) => {
                Some(format!("the program binds `{word}`, so it does not make a builder here"))
            }
            Form::NewBuilder { word, ty: Some(ty), .. } => match (self.head(ty), count) {
                (Some(Head::GroupBuilder), 1) => Some(format!("`{word}` takes no operand")),
                (Some(Head::VecMerger(_)), 0) => {
                    Some(format!("`{word}` needs a vector to start from"))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn head(&self, ty: TypeId) -> Option<Head> {
        if let TypeExprKind::Known(head, _) = self.ast[ty].kind { Some(head) } else { None }
    }

    fn is_bound(&self, text: Text, name: &'a str) -> bool {
        self.variable(text, name).is_some()
            || self.argument(text.frame, name).is_some()
            || self.macros.contains_key(name)
    }

    /// The last operand of `owner`. Its parameters stay bound until the owner is expanded.
    fn lambda<const N: usize>(
        &mut self,
        text: Text,
        owner: &str,
        shape: &str,
    ) -> Result<Lambda<N>> {
        let (text, _) = self.unfold(text)?;
        if let Expr::Lambda { params, body } = &self.ast[text.expr]
            && let Ok(params) = self.bind_all(text, params)?.try_into()
        {
            return Ok(Lambda { params, body: self.value(text, *body)? });
        }
        let message = format!("the last operand of `{owner}` must be a function `{shape} ...`");
        Err(self.error(text, message))
    }

    fn value(&mut self, parent: Text, expr: ExprId) -> Result<NodeId> {
        self.expr(parent.part(expr), Place::Value)
    }

    fn exprs(&mut self, parent: Text, exprs: &[ExprId], place: Place) -> Result<Vec<NodeId>> {
        let mut nodes = Vec::with_capacity(exprs.len());
        for &expr in exprs {
            nodes.push(self.expr(parent.part(expr), place)?);
        }
        Ok(nodes)
    }

    fn bind(&mut self, text: Text, mut binder: Binder<'a>) -> Result<VarId> {
        self.step(text)?;
        binder.span = self.frames[text.frame].place(binder.span);
        let (key, var) = ((text.frame, binder.name), VarId(self.vars.len() as u32));
        self.vars.push(binder);
        self.hidden.push((key, self.visible.insert(key, var)));
        Ok(var)
    }

    fn bind_all(&mut self, text: Text, binders: &[Binder<'a>]) -> Result<Vec<VarId>> {
        binders.iter().map(|&binder| self.bind(text, binder)).collect()
    }

    /// Ends all but the first `scope` bindings.
    fn leave(&mut self, scope: usize) {
        for (key, earlier) in self.hidden.drain(scope..).rev() {
            match earlier {
                Some(var) => self.visible.insert(key, var),
                None => self.visible.remove(&key),
            };
        }
    }

    fn add(&mut self, kind: NodeKind<'a>, text: Text) -> NodeId {
        let made_by = self.frames[text.frame].standard();
        self.nodes.push(Node { kind, span: self.span(text), made_by });
        NodeId(self.nodes.len() as u32 - 1)
    }

    fn step(&mut self, text: Text) -> Result<()> {
        self.steps += 1;
        limits::EXPANSION.check(self.steps, self.span(text))
    }

    fn descend(&mut self, text: Text) -> Result<()> {
        self.depth += 1;
        limits::EXPANDED_NESTING.check(self.depth, self.span(text))
    }

    fn span(&self, text: Text) -> Span {
        self.frames[text.frame].place(self.ast.span(text.expr))
    }

    fn error(&self, text: Text, message: impl Into<String>) -> CompileError {
        CompileError::new(self.span(text), message)
    }
}

fn hint<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    crate::suggestion(name, known).map_or(String::new(), |it| format!("; {it}"))
}
