//! Calls. A function is inlined, unless it is recursive.

use std::convert::Infallible;
use std::rc::Rc;

use ruff_python_ast as ast;

use super::flow::Variable;
use super::locals::{Code, Locals};
use super::value::Closure;
use super::{Flow, Key, Stop, Translator, Value};
use crate::build::Build;
use crate::ir::{Block, End, Val};
use crate::op::Op;
use crate::{Binding, Type};

pub type Keywords<'p> = Vec<(&'p str, Value<'p>)>;

/// The keyword under which `f(*items)` passes items whose number is not fixed.
pub const STARRED: &str = "*";
pub const UNKNOWN_COUNT: &str = "`*` here takes only a tuple of a fixed length; write a loop";

/// The functions and methods whose first argument is a shape.
const SHAPED: [&str; 5] = ["numpy.empty", "numpy.zeros", "numpy.ones", "numpy.full", "reshape"];

/// The types of a recursive function.
#[derive(Clone)]
pub struct Signature {
    params: Vec<Type>,
    result: Type,
    /// The `nonlocal`s that it assigns and gives back, by their numbers among the captured variables
    /// and among `params`.
    assigned: Vec<(usize, usize)>,
}

impl Signature {
    /// The result, and then the assigned variables.
    fn outputs(&self) -> Vec<Type> {
        let assigned = self.assigned.iter().map(|it| &self.params[it.1]);
        [&self.result].into_iter().chain(assigned).cloned().collect()
    }
}

/// The one copy of a recursive function. It takes the program's inputs, the variables that it
/// captures, and then its own arguments.
pub struct Instance<'p> {
    id: usize,
    /// Each of those, unless it is a value of the program.
    fixed: Vec<Option<Variable<'p>>>,
    pub params: Vec<Val>,
    pub block: Block,
}

impl<'p> Translator<'p, '_> {
    pub(super) fn call_entry(&mut self) -> Flow<Infallible> {
        static ENTRY: Binding = Binding::Function(0);
        let program = self.program;
        let Value::Function(closure) = self.bound(&ENTRY, 0, "")? else {
            unreachable!("it is a function")
        };
        let mut argument = |binding| match binding {
            &Binding::Input(number) => Ok(Value::Run(self.inputs[number])),
            other => self.bound(other, 0, "an argument"),
        };
        let args = program.args.iter().map(&mut argument).collect::<Flow<_>>()?;
        let keywords = program
            .keywords
            .iter()
            .map(|(name, it)| Ok((&**name, argument(it)?)))
            .collect::<Flow<_>>()?;
        let bound = self.arguments(&closure.0, args, keywords)?;
        self.cursor.on_return = None;
        let value = self.inline(&closure.0, bound)?;
        self.give(value)
    }

    pub(super) fn call_expression(&mut self, call: &'p ast::ExprCall) -> Flow<Value<'p>> {
        let callee = self.expression(&call.func)?;
        let takes_shape = match &callee {
            Value::Builtin(name) => SHAPED.contains(&&**name),
            Value::Method(_, name) => SHAPED.contains(name),
            _ => false,
        };
        let (args, mut keywords) = match &call.arguments.args[..] {
            [ast::Expr::Starred(only)] => {
                let items = self.expression(&only.value)?;
                match self.parts(&items) {
                    Some(parts) => (parts, Vec::new()),
                    None => (Vec::new(), vec![(STARRED, self.prelude("py_tuple", vec![items])?)]),
                }
            }
            [shape @ ast::Expr::List(_), rest @ ..] if takes_shape => {
                ([vec![self.iterable(shape)?], self.spread(rest)?].concat(), Vec::new())
            }
            all => (self.spread(all)?, Vec::new()),
        };
        for ast::Keyword { arg, value, .. } in &call.arguments.keywords {
            keywords.push(match arg.as_ref().map(ast::Identifier::as_str) {
                Some("shape") if takes_shape => ("shape", self.iterable(value)?),
                Some(name) => (name, self.expression(value)?),
                None => return self.refuse("`**` is not compiled; name each argument"),
            });
        }
        self.at(call)?;
        self.call(callee, args, keywords)
    }

    pub(super) fn prelude(&mut self, name: &str, args: Vec<Value<'p>>) -> Flow<Value<'p>> {
        let function =
            Self::prelude_function(name).unwrap_or_else(|| panic!("the prelude lacks {name}"));
        self.call(function, args, Vec::new())
    }

    pub(super) fn call(
        &mut self,
        callee: Value<'p>,
        mut args: Vec<Value<'p>>,
        keywords: Keywords<'p>,
    ) -> Flow<Value<'p>> {
        match callee {
            Value::Function(closure) => self.call_function(&closure.0, args, keywords),
            Value::Builtin(name) => self.builtin(&name, args, keywords),
            Value::Method(receiver, name) => {
                let val = self.run(&receiver)?;
                if name == "format" {
                    return self.filled_in(&receiver, &args, &keywords);
                }
                let method = self.method(val, name).expect("reading the attribute has found it");
                args.insert(0, *receiver);
                self.call(method, args, keywords)
            }
            Value::Exception(class, None) if keywords.is_empty() => {
                let args = self.pack(args).and_then(|args| self.run(&args))?;
                Ok(Value::Exception(class, Some(args)))
            }
            other => self.refuse(format_args!("{} cannot be called so", self.describe(&other))),
        }
    }

    /// The value of each parameter.
    fn arguments(
        &mut self,
        closure: &Closure<'p>,
        args: Vec<Value<'p>>,
        mut keywords: Keywords<'p>,
    ) -> Flow<Keywords<'p>> {
        let (mut args, mut bound) = (args.into_iter(), Vec::new());
        let title = closure
            .body
            .name
            .split_once('_')
            .filter(|_| closure.module.is_none())
            .map_or(closure.body.name, |it| it.1);
        for parameter in closure.body.parameters.into_iter().flatten() {
            let (name, all) =
                (parameter.name().as_str(), closure.body.parameters.expect("it has parameters"));
            let is_named = |it: &ast::ParameterWithDefault| it.name().as_str() == name;
            let value = if all.vararg.as_ref().is_some_and(|it| it.name.as_str() == name) {
                match keywords.first() {
                    Some((STARRED, _)) if args.len() == 0 => keywords.remove(0).1,
                    _ => self.pack(args.by_ref().collect())?,
                }
            } else if let Some((STARRED, _)) = keywords.first() {
                return self.refuse(UNKNOWN_COUNT);
            } else if parameter.is_variadic() {
                return self.refuse("`**` is not compiled; name each parameter");
            } else if let Some(value) =
                (!all.kwonlyargs.iter().any(is_named)).then(|| args.next()).flatten()
            {
                value
            } else if let Some(position) =
                keywords.iter().position(|it| it.0 == name && !all.posonlyargs.iter().any(is_named))
            {
                keywords.remove(position).1
            } else if let Some(default) = self.default(closure, name, parameter.default())? {
                default
            } else {
                return self
                    .refuse(format_args!("the call of `{title}` lacks the argument `{name}`"));
            };
            bound.push((name, value));
        }
        let extra = match (args.next(), keywords.first()) {
            (None, None) => return Ok(bound),
            (_, Some((STARRED, _))) => return self.refuse(UNKNOWN_COUNT),
            (_, Some((name, _))) => format!("`{name}=`"),
            _ => "so many arguments".into(),
        };
        let advice =
            if closure.module.is_some() { "" } else { "; write a loop, or call it outside" };
        self.refuse(format_args!("`{title}` does not take {extra} here{advice}"))
    }

    fn default(
        &mut self,
        closure: &Closure<'p>,
        name: &str,
        syntax: Option<&'p ast::Expr>,
    ) -> Flow<Option<Value<'p>>> {
        match (closure.parent, closure.module) {
            (Some(_), _) => {
                Ok(closure.defaults.iter().find(|it| it.0 == name).map(|it| it.1.clone()))
            }
            (None, Some(module)) => self.program.functions[module]
                .defaults
                .get(name)
                .map(|it| self.bound(it, module, name))
                .transpose(),
            (None, None) => {
                let cursor = self.cursor;
                (self.cursor.module, self.cursor.frame) = (None, usize::MAX);
                let default = syntax.map(|syntax| self.expression(syntax)).transpose();
                self.cursor = cursor;
                default
            }
        }
    }

    fn call_function(
        &mut self,
        closure: &Closure<'p>,
        args: Vec<Value<'p>>,
        keywords: Keywords<'p>,
    ) -> Flow<Value<'p>> {
        let (id, bound) = (closure.body.id(), self.arguments(closure, args, keywords)?);
        if self.facts.recursive.contains_key(&id) {
            return self.call_instance(closure, bound);
        }
        // A function that was passed a function may be called again by that one, without a recursion.
        let is_repeated = self.inlined.iter().filter(|&&it| it == id).count()
            > 2 * usize::from(bound.iter().any(|it| self.type_of(&it.1).is_none()));
        if closure.module.is_some() && is_repeated {
            let unknown =
                Signature { params: Vec::new(), result: Type::Never, assigned: Vec::new() };
            self.facts.recursive.insert(id, unknown);
            self.learn();
            return Err(Stop::Ended(End::Unreachable));
        }
        self.valued_scope(|this, returned| {
            this.cursor.on_return = Some(returned);
            this.inline(closure, bound)
        })
    }

    /// Gives what the function returns at its end.
    fn inline(&mut self, closure: &Closure<'p>, bound: Keywords<'p>) -> Flow<Value<'p>> {
        let (body, is_users) = (closure.body, closure.module.is_some());
        let locals = self
            .facts
            .locals
            .entry(body.id())
            .or_insert_with(|| Rc::new(Locals { is_users, ..Locals::of(body) }))
            .clone();
        self.enter(locals, closure.parent);
        self.inlined.push(body.id());
        (self.cursor.module, self.cursor.on_break, self.cursor.on_continue) =
            (closure.module, None, None);
        bound.into_iter().try_for_each(|(name, value)| self.bind(name, value))?;
        match body.code {
            Code::Expr(expr) => self.expression(expr),
            Code::Suite(suite) => self.suite(suite).map(|()| self.none()),
        }
    }

    fn call_instance(&mut self, closure: &Closure<'p>, bound: Keywords<'p>) -> Flow<Value<'p>> {
        let (id, name) = (closure.body.id(), closure.body.name);
        let frames = std::iter::successors(closure.parent, |&frame| self.frames[frame].parent)
            .map(|it| &self.frames[it]);
        let captured: Vec<_> = frames
            .flat_map(|frame| {
                (0..frame.locals.names.len())
                    .filter(|&it| frame.locals.captured[it])
                    .map(|it| frame.base + it)
            })
            .collect();
        let inputs = self.inputs.iter().map(|&val| Variable::Bound(Value::Run(val)));
        let given: Vec<_> = inputs
            .chain(captured.iter().map(|&slot| self.variables[slot].clone()))
            .chain(bound.iter().map(|it| Variable::Bound(it.1.clone())))
            .collect();
        let as_val = |variable: &Variable| {
            if let Variable::Bound(Value::Run(val)) = variable { Some(*val) } else { None }
        };
        let is_portable = |it: &Variable| {
            matches!(it, Variable::Unbound | Variable::Bound(Value::Function(_)))
                || matches!(it, Variable::Bound(value) if value.is_constant())
        };
        let fixed: Vec<_> = given
            .iter()
            .map(|it| {
                as_val(it)
                    .is_none()
                    .then(|| if is_portable(it) { it.clone() } else { Variable::Dead })
            })
            .collect();
        let args: Vec<_> = given.iter().filter_map(as_val).collect();

        let mut signature = self.facts.recursive[&id].clone();
        signature.params.resize(args.len(), Type::Never);
        for (param, &arg) in signature.params.iter_mut().zip(&args) {
            *param = self.widened(param, arg, &format!("an argument of `{name}`"))?;
        }
        self.facts.recursive.insert(id, signature.clone());
        let number = match self.instances.iter().position(|instance| instance.id == id) {
            Some(number) if self.instances[number].fixed == fixed => number,
            Some(_) => return self.refuse(format_args!("the recursive `{name}` gets other functions or iterators than before; pass it plain values")),
            None => self.instantiate(closure, &signature.params, fixed, &captured, &bound)?,
        };
        let args: Vec<_> =
            args.iter().zip(&signature.params).map(|(&arg, ty)| self.widen(arg, ty)).collect();
        self.resized.push(None);
        let signature = self.facts.recursive[&id].clone();
        let ty = self.facts.classes.current(&Type::Tuple(signature.outputs().into()));
        let outputs = self.emit(Op::Call(number), &args, ty);
        let outputs = self.fields(outputs);
        for (&(number, _), &val) in signature.assigned.iter().zip(&outputs[1..]) {
            self.variables[captured[number]] = Variable::Bound(Value::Run(val));
        }
        self.run(&Value::Run(outputs[0])).map(Value::Run)
    }

    fn widened(&mut self, known: &Type, val: Val, subject: &str) -> Flow<Type> {
        let joined = self.join(known, &self.ty(val), &|_| subject.into())?;
        if joined != self.facts.classes.current(known) {
            self.learn();
        }
        Ok(joined)
    }

    fn instantiate(
        &mut self,
        closure: &Closure<'p>,
        types: &[Type],
        fixed: Vec<Option<Variable<'p>>>,
        captured: &[usize],
        bound: &Keywords<'p>,
    ) -> Flow<usize> {
        let (id, name, number) = (closure.body.id(), closure.body.name, self.instances.len());
        let params: Vec<_> = types.iter().map(|ty| self.values.fresh(ty.clone())).collect();
        let mut fresh = params.iter().map(|&val| Variable::Bound(Value::Run(val)));
        let given: Vec<_> =
            fixed.iter().filter_map(|it| it.clone().or_else(|| fresh.next())).collect();
        let (closed, own) = given[self.inputs.len()..].split_at(captured.len());
        self.instances.push(Instance {
            id,
            fixed,
            params: params.clone(),
            block: Block::default(),
        });

        let inputs = params[..self.inputs.len()].to_vec();
        let outer = (
            std::mem::replace(&mut self.inputs, inputs),
            self.variables.clone(),
            std::mem::take(&mut self.inlined),
        );
        self.variables.fill(Variable::Dead);
        captured
            .iter()
            .zip(closed)
            .for_each(|(&slot, variable)| self.variables[slot] = variable.clone());
        let block = self.block(|this| {
            (this.cursor.call, this.cursor.offset) = (Key::default(), id as u32);
            this.cursor.first_own = this.variables.len();
            let argument = |((name, _), variable): (&(&'p str, _), &Variable<'p>)| match variable {
                Variable::Bound(value) => Ok((*name, value.clone())),
                _ => this
                    .refuse("a recursive function takes no range, view or iterator; pass a list"),
            };
            let bound = bound.iter().zip(own).map(argument).collect::<Flow<_>>()?;
            let value = this.valued_scope(|this, returned| {
                this.cursor.on_return = Some(returned);
                this.inline(closure, bound)
            })?;
            let mut signature = this.facts.recursive[&id].clone();
            for (number, before) in closed.iter().enumerate() {
                let Variable::Bound(Value::Run(val)) = before else { continue };
                let param = params.iter().position(|it| it == val).expect("it was passed");
                if this.variables[captured[number]] != *before
                    && !signature.assigned.contains(&(number, param))
                {
                    signature.assigned.push((number, param));
                    this.learn();
                }
            }
            let mut outputs = vec![this.run(&value)?];
            signature.result =
                this.widened(&signature.result, outputs[0], &format!("the result of `{name}`"))?;
            for &(number, param) in &signature.assigned {
                let variable = this.name_of(captured[number]).unwrap_or_default();
                let val = this.read(captured[number], variable).and_then(|it| this.run(&it))?;
                signature.params[param] =
                    this.widened(&signature.params[param], val, &format!("`{variable}`"))?;
                outputs.push(val);
            }
            for (val, ty) in outputs.iter_mut().zip(signature.outputs()) {
                *val = this.widen(*val, &ty);
            }
            this.facts.recursive.insert(id, signature);
            Err(Stop::Ended(End::Return(this.tuple(&outputs))))
        });
        (self.inputs, self.variables, self.inlined) = outer;
        self.instances[number].block = block?;
        Ok(number)
    }
}
