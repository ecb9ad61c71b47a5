//! Finds the type of every expression. The rules that only restrict a type, such as "numeric", are
//! left to [`super::check`].

use std::fmt::Display;

use rustc_hash::FxHashMap;
use weld_data::{Scalar, Type};

use super::resolve::{Resolver, Types};
use super::rules::{Rule, Solver};
use super::terms::{Shape, Term};
use super::tree::{Lambda, NodeId, NodeKind, Tree, VarId};
use crate::error::{Result, quoted};
use crate::syntax::ast::{Ast, Form, Head, Link, TypeId};
use crate::syntax::words::{Builtin, Operator};
use crate::{CompileError, Span, UnaryOp, limits};

pub(super) fn infer(ast: &Ast, tree: &Tree, arguments: Option<&[Type]>) -> Result<Types> {
    let mut inference = Inference {
        ast,
        tree,
        solver: Solver::new(),
        nodes: vec![Term::BOOL; tree.nodes.len()],
        vars: vec![Term::BOOL; tree.vars.len()],
    };
    let mut converted = FxHashMap::default();
    for (index, &param) in tree.params.iter().enumerate() {
        let (terms, span) = (&mut inference.solver.terms, tree[param].span);
        let ty = match arguments {
            Some(given) => {
                limits::TYPE_DEPTH.check(given[index].depth(), span)?;
                terms.given(given[index], &mut converted)
            }
            None => terms.unknown(),
        };
        inference.bind(param, ty, span)?;
    }
    inference.node(tree.body)?;
    inference.solver.assume_no_simd()?;

    let Inference { solver, nodes, vars, .. } = inference;
    let mut resolver = Resolver::new(&solver.terms);
    let params =
        tree.params.iter().map(|&var| resolver.resolve(vars[var.0 as usize], tree[var].span));
    let params = params.collect::<Result<_>>()?;
    let nodes =
        nodes.iter().zip(&tree.nodes).map(|(&term, node)| resolver.resolve(term, node.span));
    Ok(Types { params, nodes: nodes.collect::<Result<_>>()? })
}

struct Inference<'a> {
    ast: &'a Ast<'a>,
    tree: &'a Tree<'a>,
    solver: Solver<'a>,
    /// The types of the nodes and variables visited so far.
    nodes: Vec<Term>,
    vars: Vec<Term>,
}

impl<'a> Inference<'a> {
    fn node(&mut self, id: NodeId) -> Result<Term> {
        let ty = match &self.tree[id].kind {
            NodeKind::Var(var) => Ok(self.vars[var.0 as usize]),
            NodeKind::Let { bindings, body } => self.lets(bindings, *body),
            NodeKind::Chain { first, links } => self.chain(*first, links),
            NodeKind::For { source, builder, lambda } => {
                self.for_loop(id, *source, *builder, *lambda)
            }
            NodeKind::Iterate { initial, lambda } => self.iterate(*initial, *lambda),
            NodeKind::Sort { vector, lambda } => self.sort(*vector, *lambda),
            NodeKind::Form(form, operands) => {
                for &operand in operands {
                    self.node(operand)?;
                }
                self.form(id, form, operands)
            }
        }?;
        self.nodes[id.0 as usize] = ty;
        Ok(ty)
    }

    fn lets(&mut self, bindings: &[(VarId, NodeId)], body: NodeId) -> Result<Term> {
        for &(var, value) in bindings {
            let ty = self.node(value)?;
            self.bind(var, ty, self.tree.value_span(value))?;
        }
        self.node(body)
    }

    fn bind(&mut self, var: VarId, ty: Term, span: Span) -> Result<()> {
        self.vars[var.0 as usize] = ty;
        let binder = self.tree[var];
        let Some(written) = binder.ty else { return Ok(()) };
        let written = self.written(written)?;
        self.solver.equate((written, ty), span, |written, found| {
            format!("{} is declared as {written}, but is given {found}", quoted(binder.name))
        })
    }

    fn lambda<const N: usize>(&mut self, lambda: Lambda<N>, params: [Term; N]) -> Result<Term> {
        for (var, ty) in lambda.params.into_iter().zip(params) {
            self.bind(var, ty, self.tree[var].span)?;
        }
        self.node(lambda.body)
    }

    fn chain(&mut self, first: NodeId, links: &[Link<NodeId>]) -> Result<Term> {
        let mut left = self.node(first)?;
        for &Link { operator, span, right } in links {
            let right = self.node(right)?;
            self.same(
                (left, right),
                span,
                format_args!("the operands of `{}`", operator.spelling()),
            )?;
            match operator {
                Operator::Compare(_) => {
                    left = self.ask(|gives| Rule::Comparison { gives }, left, span)?
                }
                Operator::And | Operator::Or => self.solver.apply(Rule::Truth, left, span)?,
                Operator::Binary(_) => {}
            }
        }
        Ok(left)
    }

    fn for_loop(
        &mut self,
        id: NodeId,
        source: NodeId,
        builder: NodeId,
        lambda: Lambda<3>,
    ) -> Result<Term> {
        is_simd_source(self.tree, source)?;
        self.node(source)?;
        let element = self.element(source, self.tree[id].made_by.unwrap_or("for"))?;
        let builder = self.node(builder)?;
        self.lambda(lambda, [builder, Term::I64, element])?;
        self.require(lambda.body, builder, "the body of `for`, like its builder,")?;
        Ok(builder)
    }

    fn iterate(&mut self, initial: NodeId, lambda: Lambda<1>) -> Result<Term> {
        let state = self.node(initial)?;
        self.lambda(lambda, [state])?;
        let step = self.solver.terms.pair(state, Term::BOOL);
        self.require(lambda.body, step, "the body of `iterate`")?;
        Ok(state)
    }

    fn sort(&mut self, vector: NodeId, lambda: Lambda<2>) -> Result<Term> {
        self.node(vector)?;
        let element = self.solver.terms.unknown();
        let ty = self.solver.terms.vec(element);
        self.require(vector, ty, "the first operand of `sort`")?;
        self.lambda(lambda, [element, element])?;
        self.require(lambda.body, Term::I32, "the comparator's value, as from `compare(a, b)`,")?;
        Ok(ty)
    }

    fn form(&mut self, id: NodeId, form: &Form, operands: &[NodeId]) -> Result<Term> {
        let span = self.tree[id].span;
        Ok(match *form {
            Form::Literal(literal) => Term::scalar(literal.scalar()),
            Form::Text(_) => self.solver.terms.text(),
            Form::Unary(op) => {
                if op == UnaryOp::Not {
                    self.solver.apply(Rule::Truth, self.ty(operands[0]), span)?;
                }
                self.ty(operands[0])
            }
            Form::Field(index) => {
                self.ask(|gives| Rule::Field { index, gives }, self.ty(operands[0]), span)?
            }
            Form::Ascribe(written) => {
                let written = self.written(written)?;
                self.require(operands[0], written, "by its annotation, this")?;
                written
            }
            Form::Vec => {
                let element = self.solver.terms.unknown();
                for &operand in operands {
                    let types = (element, self.ty(operand));
                    self.same(types, self.tree[operand].span, "the elements of a vector")?;
                }
                self.solver.terms.vec(element)
            }
            Form::Struct => {
                let fields: Vec<_> = operands.iter().map(|&operand| self.ty(operand)).collect();
                self.solver.terms.known(Head::Struct, &fields)
            }
            Form::Cast(scalar) => Term::scalar(scalar),
            Form::Builtin(builtin) => self.builtin(id, builtin, operands)?,
            Form::Deserialize(written) => {
                let bytes = self.bytes();
                self.require(operands[0], bytes, "the operand of `deserialize`")?;
                self.written(written)?
            }
            Form::Cudf(_, written) => self.written(written)?,
            Form::NewBuilder { ty, .. } => self.new_builder(ty, operands.first().copied())?,
            Form::Order => {
                self.alike(operands, span, "the arguments of `compare`")?;
                Term::I32
            }
            Form::Peek => {
                self.positions(&operands[1..], "peek")?;
                self.element(operands[0], "peek")?
            }
            Form::Bit => {
                let bytes = self.bytes();
                self.require(operands[0], bytes, "this operand of `bit`")?;
                self.positions(&operands[1..], "bit")?;
                Term::BOOL
            }
            Form::Word => {
                let bytes = self.bytes();
                self.require(operands[0], bytes, "this operand of `word`")?;
                self.positions(&operands[1..], "word")?;
                Term::scalar(Scalar::U64)
            }
        })
    }

    fn new_builder(&mut self, written: Option<TypeId>, operand: Option<NodeId>) -> Result<Term> {
        let builder = match written {
            Some(written) => self.written(written)?,
            None => {
                let element = self.solver.terms.unknown();
                self.solver.terms.known(Head::VecBuilder, &[element])
            }
        };
        let Some(operand) = operand else { return Ok(builder) };
        match self.solver.terms.view(builder) {
            (Shape::Known(Head::VecBuilder), _) => {
                self.require(operand, Term::I64, "the size hint")?
            }
            (Shape::Known(Head::Merger(_)), &[value]) => {
                self.require(operand, value, "the merger's first value")?;
            }
            (Shape::Known(Head::VecMerger(_)), &[value]) => {
                let vector = self.solver.terms.vec(value);
                self.require(operand, vector, "the operand of this `vecmerger`")?;
            }
            _ => {}
        }
        Ok(builder)
    }

    fn builtin(&mut self, id: NodeId, builtin: Builtin, operands: &[NodeId]) -> Result<Term> {
        let (name, span) = (builtin.name(), self.tree[id].span);
        let (first, rest) = (operands[0], &operands[1..]);
        Ok(match builtin {
            Builtin::If => {
                let role = match self.tree[id].made_by {
                    Some(_) => "the value of the function given to `filter`",
                    None => "the condition of `if`",
                };
                self.require(first, Term::BOOL, role)?;
                self.alike(rest, self.tree.value_span(rest[1]), "the branches of `if`")?
            }
            Builtin::Select => {
                self.solver.apply(Rule::Truth, self.ty(first), span)?;
                self.alike(rest, self.tree.value_span(rest[1]), "the choices of `select`")?
            }
            Builtin::Merge => {
                let rule = Rule::Merge {
                    value: self.ty(rest[0]),
                    value_span: self.tree.value_span(rest[0]),
                };
                self.solver.apply(rule, self.ty(first), self.tree[first].span)?;
                self.ty(first)
            }
            Builtin::Result => self.ask(|gives| Rule::Result { gives }, self.ty(first), span)?,
            Builtin::Assert => {
                self.require(first, Term::BOOL, "the operand of `assert`")?;
                Term::BOOL
            }
            Builtin::Zip => self.zip(operands)?,
            Builtin::Broadcast => self.solver.terms.known(Head::Simd, &[self.ty(first)]),
            Builtin::Len => {
                self.element(first, name)?;
                Term::I64
            }
            Builtin::Lookup => {
                let (key, key_span) = (self.ty(rest[0]), self.tree.value_span(rest[0]));
                self.ask(|gives| Rule::Lookup { key, key_span, gives }, self.ty(first), span)?
            }
            Builtin::OptLookup | Builtin::KeyExists => {
                let (key, value) = self.dictionary(first, name)?;
                self.require(rest[0], key, "the key")?;
                let entry = self.solver.terms.pair(Term::BOOL, value);
                if builtin == Builtin::OptLookup { entry } else { Term::BOOL }
            }
            Builtin::ToVec => {
                let (key, value) = self.dictionary(first, name)?;
                let entry = self.solver.terms.pair(key, value);
                self.solver.terms.vec(entry)
            }
            Builtin::Slice => {
                self.element(first, name)?;
                self.positions(rest, name)?;
                self.ty(first)
            }
            Builtin::Serialize => self.bytes(),
            Builtin::Binary(_) => {
                self.alike(operands, span, format_args!("the operands of `{name}`"))?
            }
            Builtin::Unary(_) | Builtin::Math(_) => self.ty(first),
            Builtin::RangeIter => {
                self.positions(operands, name)?;
                self.solver.terms.vec(Term::I64)
            }
            Builtin::Iter | Builtin::NdIter | Builtin::FringeIter | Builtin::SimdIter => {
                let mut element = self.element(first, name)?;
                let (range, grid) = rest.split_at(rest.len().min(3));
                self.positions(range, name)?;
                for &operand in grid {
                    let ty = self.solver.terms.vec(Term::I64);
                    self.require(operand, ty, "this operand of `nditer`")?;
                }
                if builtin == Builtin::SimdIter {
                    element = self.solver.terms.known(Head::Simd, &[element]);
                }
                self.solver.terms.vec(element)
            }
            Builtin::For | Builtin::Iterate | Builtin::Sort => unreachable!("these have own nodes"),
        })
    }

    fn zip(&mut self, sources: &[NodeId]) -> Result<Term> {
        let elements = sources.iter().map(|&source| self.element(source, "zip"));
        let elements = elements.collect::<Result<Vec<_>>>()?;
        if let [only] = *sources {
            return Ok(self.ty(only));
        }
        let row = self.solver.terms.known(Head::Struct, &elements);
        Ok(self.solver.terms.vec(row))
    }

    fn element(&mut self, vector: NodeId, reader: &'a str) -> Result<Term> {
        let span = self.tree.value_span(vector);
        self.ask(|gives| Rule::Element { reader, gives }, self.ty(vector), span)
    }

    fn dictionary(&mut self, operand: NodeId, reader: &str) -> Result<(Term, Term)> {
        let (key, value) = (self.solver.terms.unknown(), self.solver.terms.unknown());
        let types = (self.solver.terms.known(Head::Dict, &[key, value]), self.ty(operand));
        self.solver.equate(types, self.tree.value_span(operand), |_, found| {
            format!("`{reader}` needs a dictionary, not {found}")
        })?;
        Ok((key, value))
    }

    fn positions(&mut self, operands: &[NodeId], owner: &str) -> Result<()> {
        operands.iter().try_for_each(|&operand| {
            self.require(operand, Term::I64, format_args!("this operand of `{owner}`"))
        })
    }

    /// The type that a rule gives, now or later, for `subject`.
    fn ask(
        &mut self,
        rule: impl FnOnce(Term) -> Rule<'a>,
        subject: Term,
        span: Span,
    ) -> Result<Term> {
        let gives = self.solver.terms.unknown();
        self.solver.apply(rule(gives), subject, span)?;
        Ok(gives)
    }

    fn require(&mut self, node: NodeId, wanted: Term, role: impl Display) -> Result<()> {
        self.solver.equate((wanted, self.ty(node)), self.tree.value_span(node), |wanted, found| {
            format!("{role} must be {wanted}, but is {found}")
        })
    }

    fn same(&mut self, types: (Term, Term), span: Span, roles: impl Display) -> Result<()> {
        self.solver.equate(types, span, |a, b| format!("{roles} have different types, {a} and {b}"))
    }

    /// The one type of two operands.
    fn alike(&mut self, pair: &[NodeId], span: Span, roles: impl Display) -> Result<Term> {
        self.same((self.ty(pair[0]), self.ty(pair[1])), span, roles)?;
        Ok(self.ty(pair[0]))
    }

    fn bytes(&mut self) -> Term {
        self.solver.terms.vec(Term::scalar(Scalar::U8))
    }

    fn written(&mut self, ty: TypeId) -> Result<Term> {
        self.solver.terms.written(self.ast, ty)
    }

    fn ty(&self, node: NodeId) -> Term {
        self.nodes[node.0 as usize]
    }
}

/// Whether a loop's source is made of `simditer`s. A `zip` may not mix them with others.
fn is_simd_source(tree: &Tree, source: NodeId) -> Result<bool> {
    let Some((builtin, operands)) = tree[source].as_builtin() else { return Ok(false) };
    if builtin != Builtin::Zip {
        return Ok(builtin == Builtin::SimdIter);
    }
    let is_simd = is_simd_source(tree, operands[0])?;
    for &other in &operands[1..] {
        if is_simd_source(tree, other)? != is_simd {
            let message = "if one source of a `zip` is a `simditer`, all must be";
            return Err(CompileError::new(tree[other].span, message));
        }
    }
    Ok(is_simd)
}
