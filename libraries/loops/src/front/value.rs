//! What an expression gives: a value of the program, or something that only the translation holds.

use std::rc::Rc;
use std::sync::Arc;

use ruff_python_ast::{Comprehension, Expr};

use super::{Body, Cursor, Flow, Stop, Translator};
use crate::build::Build;
use crate::error::{Fault, NONE, NOT_INTEGER, OVERFLOW};
use crate::ir::{End, Exception, Val};
use crate::op::{Comparison, Conversion, Op};
use crate::{Binding, Constant, Flavor, Kind, Type};

#[derive(Clone, PartialEq)]
pub enum Value<'p> {
    Run(Val),
    /// An `int` of over 64 bits. It can only become a float or a `uint64`.
    Huge(i128),
    /// The start, the stop and the step.
    Range([Val; 3]),
    /// With whether it is strict.
    Zip(Vec<Value<'p>>, bool),
    /// `zip(*rows)`, with the list of the rows.
    Columns(Val),
    Enumerate(Box<Value<'p>>, Val),
    Reversed(Box<Value<'p>>),
    /// The keys, the values or, with no field, the items of a dictionary.
    View(Val, Option<usize>),
    Generator(Shared<Generator<'p>>),
    Function(Shared<Closure<'p>>),
    Builtin(Arc<str>),
    /// By the function that names it, and its path there.
    Module(usize, String),
    Method(Box<Value<'p>>, &'p str),
    /// A class, or with the tuple of its arguments an instance.
    Exception(Exception, Option<Val>),
    /// A tuple of such things as types.
    Bundle(Vec<Value<'p>>),
}

/// Equal only to its own copies.
pub struct Shared<T>(pub Rc<T>);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Shared(self.0.clone())
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

pub struct Generator<'p> {
    pub element: Vec<&'p Expr>,
    pub clauses: &'p [Comprehension],
    /// What the first clause runs over, which is evaluated at once.
    pub source: Value<'p>,
    pub cursor: Cursor,
}

pub struct Closure<'p> {
    pub body: Body<'p>,
    pub module: Option<usize>,
    /// The frame in which it was made. One of the program's own functions has none.
    pub parent: Option<usize>,
    pub defaults: Vec<(&'p str, Value<'p>)>,
}

impl Value<'_> {
    /// Whether running over it uses it up.
    pub fn is_iterator(&self) -> bool {
        matches!(
            self,
            Value::Zip(..)
                | Value::Columns(_)
                | Value::Enumerate(..)
                | Value::Reversed(_)
                | Value::Generator(_)
        )
    }

    fn has_function(&self) -> bool {
        match self {
            Value::Bundle(parts) => parts.iter().any(Value::has_function),
            _ => matches!(self, Value::Function(_) | Value::Builtin(_) | Value::Method(..)),
        }
    }

    /// Whether it needs no value of the program, and no frame.
    pub fn is_constant(&self) -> bool {
        match self {
            Value::Huge(_) | Value::Builtin(_) | Value::Module(..) | Value::Exception(_, None) => {
                true
            }
            Value::Function(closure) => closure.0.parent.is_none(),
            Value::Bundle(parts) => parts.iter().all(Value::is_constant),
            _ => false,
        }
    }
}

impl<'p> Translator<'p, '_> {
    pub(super) fn fail<T>(&self, fault: Fault) -> Flow<T> {
        Err(Stop::Ended(End::Fail(fault, self.cursor.place)))
    }

    pub(super) fn none(&mut self) -> Value<'p> {
        Value::Run(self.constant(Constant::None))
    }

    pub(super) fn text(&mut self, text: &str) -> Value<'p> {
        Value::Run(self.constant(Constant::Text(text.into())))
    }

    pub(super) fn integer(&mut self, value: i128) -> Value<'p> {
        i64::try_from(value).map_or(Value::Huge(value), |value| Value::Run(self.int(value)))
    }

    pub(super) fn known(&self, value: &Value<'p>) -> Option<&Constant> {
        if let Value::Run(val) = value { self.values.constant(*val) } else { None }
    }

    pub(super) fn known_integer(&self, value: &Value<'p>) -> Option<i128> {
        if let Value::Huge(huge) = value {
            Some(*huge)
        } else {
            self.known(value)?.as_int().map(i128::from)
        }
    }

    pub(super) fn type_of(&self, value: &Value<'p>) -> Option<Type> {
        if let Value::Run(val) = value { Some(self.ty(*val)) } else { None }
    }

    pub(super) fn flavor_of(&self, ty: &Type) -> Option<Flavor> {
        ty.class().map(|class| self.facts.classes.flavor(class))
    }

    pub(super) fn describe(&self, value: &Value<'p>) -> String {
        match value {
            Value::Run(val) => self.show(&self.ty(*val)),
            Value::Huge(_) => "int".into(),
            Value::Builtin(name) => format!("`{name}`"),
            Value::Module(_, path) => format!("the module `{path}`"),
            Value::Function(_) | Value::Method(..) => "a function".into(),
            Value::Exception(..) => "an exception".into(),
            Value::Bundle(_) => "a tuple of functions or iterators".into(),
            _ => "a range, a view or an iterator".into(),
        }
    }

    pub(super) fn bound(
        &mut self,
        binding: &'p Binding,
        module: usize,
        path: &str,
    ) -> Flow<Value<'p>> {
        Ok(match binding {
            &Binding::Input(number) => {
                self.values.call(self.inputs[number], path);
                Value::Run(self.inputs[number])
            }
            Binding::Constant(constant) => Value::Run(self.constant(constant.clone())),
            &Binding::Huge(huge) => Value::Huge(huge),
            &Binding::Function(number) => {
                let body = self.program.functions[number].source.body();
                Value::Function(Shared(
                    Closure { body, module: Some(number), parent: None, defaults: Vec::new() }
                        .into(),
                ))
            }
            Binding::Builtin(name) => Value::Builtin(name.clone()),
            &Binding::Exception(number) => Value::Exception(Exception::Host(number), None),
            Binding::Module => Value::Module(module, path.into()),
            Binding::Refused(why) => {
                return self.refuse(format_args!("`{path}` cannot be used: {why}"));
            }
        })
    }

    /// As a value of the program.
    pub(super) fn run(&mut self, value: &Value<'p>) -> Flow<Val> {
        match value {
            Value::Run(val) if self.ty(*val) == Type::Never => Err(Stop::Ended(End::Unreachable)),
            Value::Run(val) => Ok(*val),
            Value::Huge(_) => self.fail(&OVERFLOW),
            other => {
                let advice = match other {
                    _ if other.has_function() => "Store a number for it, and call it under an `if`",
                    Value::Module(..) | Value::Exception(..) => "Name it where it is used",
                    _ => "Put its items in `list(...)`, or use it where it is made",
                };
                self.refuse(format_args!(
                    "{} cannot be stored, returned or chosen at run time. {advice}",
                    self.describe(other)
                ))
            }
        }
    }

    /// The same, and fails on `None`.
    pub(super) fn present(&mut self, value: &Value<'p>) -> Flow<Val> {
        self.present_or(value, &NONE)
    }

    pub(super) fn present_or(&mut self, value: &Value<'p>, fault: Fault) -> Flow<Val> {
        let val = self.run(value)?;
        match self.ty(val) {
            Type::None => self.fail(fault),
            Type::Optional(_) => {
                let is_none = self.emit(Op::IsNone, &[val], Type::BOOL);
                let is_there = self.not(is_none);
                self.check(is_there, fault);
                Ok(self.unwrapped(val))
            }
            _ => Ok(val),
        }
    }

    pub(super) fn number(&mut self, value: &Value<'p>) -> Flow<Val> {
        let val = self.present(value)?;
        match self.ty(val) {
            Type::Number(_) => Ok(val),
            other => {
                self.refuse(format_args!("this needs a number, and gets {}", self.show(&other)))
            }
        }
    }

    pub(super) fn index(&mut self, value: &Value<'p>) -> Flow<Val> {
        let number = self.number(value)?;
        Ok(self.convert(number, Kind::Int, Conversion::Index(&NOT_INTEGER)))
    }

    pub(super) fn float(&mut self, value: &Value<'p>) -> Flow<Val> {
        if let Some(known) = self.known_integer(value) {
            return Ok(self.constant(Constant::float(known as f64)));
        }
        let number = self.number(value)?;
        Ok(self.convert(number, Kind::Float, Conversion::Cast))
    }

    pub(super) fn string(&mut self, value: &Value<'p>) -> Flow<Val> {
        let val = self.present(value)?;
        match self.ty(val) {
            Type::Str | Type::Char => Ok(self.widen(val, &Type::Str)),
            other => self.refuse(format_args!("this needs a str, and gets {}", self.show(&other))),
        }
    }

    pub(super) fn pack(&mut self, parts: Vec<Value<'p>>) -> Flow<Value<'p>> {
        if !parts.iter().all(|part| matches!(part, Value::Run(_) | Value::Huge(_))) {
            return Ok(Value::Bundle(parts));
        }
        let fields = parts.iter().map(|part| self.run(part)).collect::<Flow<Vec<_>>>()?;
        let tuple = self.tuple(&fields);
        self.tuples.insert(tuple, fields);
        let ty = self.ty(tuple);
        self.joined(Ok(ty.clone()), [&ty, &Type::Never], "this tuple is too large: it")?;
        Ok(Value::Run(tuple))
    }

    /// The parts of a tuple whose length is fixed.
    pub(super) fn parts(&mut self, value: &Value<'p>) -> Option<Vec<Value<'p>>> {
        match value {
            Value::Bundle(parts) => Some(parts.clone()),
            &Value::Run(val) if matches!(self.ty(val), Type::Tuple(_)) => {
                let fields = self.tuples.get(&val).cloned().unwrap_or_else(|| self.fields(val));
                Some(fields.into_iter().map(Value::Run).collect())
            }
            _ => None,
        }
    }

    /// The least that an `int` can be, if that is known.
    pub(super) fn floor(&self, val: Val) -> Option<i64> {
        self.values.int(val).or_else(|| self.floors.get(&val).copied())
    }

    /// Compares numbers, with what their floors tell.
    pub(super) fn test(&mut self, comparison: Comparison, a: Val, b: Val) -> Val {
        match (comparison, self.floor(a).zip(self.values.int(b))) {
            (Comparison::Lt | Comparison::Ge, Some((floor, bound))) if floor >= bound => {
                self.truth_value(comparison == Comparison::Ge)
            }
            _ => self.compare(comparison, a, b),
        }
    }

    pub(super) fn length(&mut self, container: Val, axis: usize) -> Val {
        let len = self.extent(container, axis);
        self.floors.insert(len, 0);
        len
    }
}
