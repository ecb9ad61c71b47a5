//! Expressions, and conditions as jumps.

use ruff_python_ast::{self as ast, BoolOp, CmpOp, Expr};

use super::calls::UNKNOWN_COUNT;
use super::value::{Closure, Generator, Shared};
use super::{Body, Flow, Translator, Value, prelude};
use crate::build::Build;
use crate::error::NONE_ATTRIBUTE;
use crate::ir::{Exception, Label, Val};
use crate::op::{Comparison, Op};
use crate::{Constant, Flavor, Type};

impl<'p> Translator<'p, '_> {
    pub(super) fn expression(&mut self, expr: &'p Expr) -> Flow<Value<'p>> {
        self.at(expr)?;
        Ok(match expr {
            Expr::NoneLiteral(_) => self.none(),
            Expr::BooleanLiteral(it) => Value::Run(self.truth_value(it.value)),
            Expr::StringLiteral(it) => self.text(it.value.to_str()),
            Expr::NumberLiteral(it) => match &it.value {
                ast::Number::Float(float) => Value::Run(self.constant(Constant::float(*float))),
                ast::Number::Int(int) => match int
                    .as_u64()
                    .map(i128::from)
                    .or_else(|| int.to_string().replace('_', "").parse().ok())
                {
                    Some(int) => self.integer(int),
                    None => return self.refuse("this int is far beyond 64 bits; use a float"),
                },
                ast::Number::Complex { .. } => {
                    return self
                        .refuse("complex numbers are not compiled; keep the two parts apart");
                }
            },
            Expr::FString(it) => self.formatted(&it.value)?,
            Expr::Name(name) => self.name(&name.id)?,
            Expr::Named(it) => {
                let value = self.expression(&it.value)?;
                self.assign(&it.target, value.clone())?;
                value
            }
            Expr::Attribute(it) => {
                let base = self.expression(&it.value)?;
                self.attribute(base, it.attr.as_str())?
            }
            Expr::Subscript(it) => {
                let (container, key) = self.subscript(it)?;
                self.get_item(&container, &key)?
            }
            Expr::Call(it) => self.call_expression(it)?,
            Expr::Lambda(it) => self.closure(Body::of_lambda(it))?,
            Expr::BinOp(it) => {
                let (left, right) = (self.expression(&it.left)?, self.expression(&it.right)?);
                self.at(expr)?;
                self.operate(it.op, left, right)?
            }
            Expr::UnaryOp(it) => {
                let operand = self.expression(&it.operand)?;
                self.unary(it.op, operand)?
            }
            Expr::BoolOp(it) => self.valued_scope(|this, decided| {
                let (last, others) = it.values.split_last().expect("it has operands");
                for operand in others {
                    let value = this.expression(operand)?;
                    this.scope(|this, undecided| {
                        let holds = this.truth(&value)?;
                        let goes_on = if it.op == BoolOp::And { holds } else { this.not(holds) };
                        this.leave_if(goes_on, undecided)?;
                        let value = if it.op == BoolOp::Or && this.type_of(&value).is_some() {
                            Value::Run(this.present(&value)?)
                        } else {
                            value
                        };
                        this.jump_with(decided, Some(value))
                    })?;
                }
                this.expression(last)
            })?,
            Expr::If(it) => self.choose(
                |this, other| this.leave_when(&it.test, false, other),
                |this| this.expression(&it.body),
                |this| this.expression(&it.orelse),
            )?,
            Expr::Compare(it) => self.valued_scope(|this, decided| {
                let (mut left, mut holds) = (this.expression(&it.left)?, None);
                for (&op, right) in it.ops.iter().zip(&it.comparators) {
                    if let Some(earlier) = holds {
                        this.scope(|this, undecided| {
                            let goes_on = this.truth(&earlier)?;
                            this.leave_if(goes_on, undecided)?;
                            this.jump_with(decided, Some(earlier))
                        })?;
                    }
                    let right = this.compared(op, right)?;
                    this.at(expr)?;
                    holds = Some(this.comparison_value(op, left, right.clone())?);
                    left = right;
                }
                Ok(holds.expect("it has an operator"))
            })?,
            Expr::Tuple(it) => {
                let parts = self.spread(&it.elts)?;
                self.pack(parts)?
            }
            Expr::List(it) if it.elts.iter().any(Expr::is_starred_expr) => {
                let list = Value::Run(self.new_list(Flavor::List, &[])?);
                for item in &it.elts {
                    let (method, item) = item
                        .as_starred_expr()
                        .map_or(("list_append", item), |it| ("list_extend", &it.value));
                    let item = self.expression(item)?;
                    self.prelude(method, vec![list.clone(), item])?;
                }
                list
            }
            Expr::List(it) => {
                let items =
                    it.elts.iter().map(|item| self.value(item)).collect::<Flow<Vec<_>>>()?;
                self.at(expr)?;
                Value::Run(self.new_list(Flavor::List, &items)?)
            }
            Expr::Set(it) => {
                let set = self.new_dict(Flavor::Set);
                for item in &it.elts {
                    let args = vec![Value::Run(set), self.expression(item)?];
                    self.prelude("set_add", args)?;
                }
                Value::Run(set)
            }
            Expr::Dict(it) => {
                let dict = self.new_dict(Flavor::Dict);
                for ast::DictItem { key, value } in &it.items {
                    match (key.as_ref().map(|key| self.value(key)).transpose()?, self.value(value)?)
                    {
                        (Some(key), value) => self.put(dict, key, value)?,
                        (None, other) => {
                            _ = self
                                .prelude("dict_update", vec![Value::Run(dict), Value::Run(other)])?
                        }
                    }
                }
                Value::Run(dict)
            }
            Expr::Generator(it) => self.generator(vec![&it.elt], &it.generators)?,
            Expr::ListComp(it) => self.comprehension("py_list", vec![&it.elt], &it.generators)?,
            Expr::SetComp(it) => self.comprehension("py_set", vec![&it.elt], &it.generators)?,
            Expr::DictComp(ast::ExprDictComp { key: Some(key), value, generators, .. }) => {
                self.comprehension("py_dict", vec![key, value], generators)?
            }
            Expr::BytesLiteral(_) => {
                return self.refuse("bytes are not compiled; use a str, or an array of uint8");
            }
            Expr::Yield(_) | Expr::YieldFrom(_) => {
                return self.refuse("`yield` is not compiled; append to a list and return that");
            }
            _ => {
                return self
                    .refuse("this expression is not compiled; compute it outside the function");
            }
        })
    }

    fn value(&mut self, expr: &'p Expr) -> Flow<Val> {
        self.expression(expr).and_then(|value| self.run(&value))
    }

    /// The values of expressions, with those of each starred tuple.
    pub(super) fn spread(&mut self, exprs: &'p [Expr]) -> Flow<Vec<Value<'p>>> {
        let mut values = Vec::new();
        for expr in exprs {
            let value =
                self.expression(expr.as_starred_expr().map_or(expr, |starred| &starred.value))?;
            match expr.is_starred_expr().then(|| self.parts(&value)) {
                None => values.push(value),
                Some(Some(parts)) => values.extend(parts),
                Some(None) => return self.refuse(UNKNOWN_COUNT),
            }
        }
        Ok(values)
    }

    /// A list or a set that is written out only to be run over, searched or read as a shape need not be made.
    pub(super) fn iterable(&mut self, expr: &'p Expr) -> Flow<Value<'p>> {
        match expr {
            Expr::List(it) if !it.elts.iter().any(Expr::is_starred_expr) => {
                self.spread(&it.elts).and_then(|parts| self.pack(parts))
            }
            _ => self.expression(expr),
        }
    }

    fn compared(&mut self, op: CmpOp, expr: &'p Expr) -> Flow<Value<'p>> {
        match (op, expr) {
            (CmpOp::In | CmpOp::NotIn, Expr::Set(it)) => {
                self.spread(&it.elts).and_then(|parts| self.pack(parts))
            }
            (CmpOp::In | CmpOp::NotIn, _) => self.iterable(expr),
            _ => self.expression(expr),
        }
    }

    fn generator(
        &mut self,
        element: Vec<&'p Expr>,
        clauses: &'p [ast::Comprehension],
    ) -> Flow<Value<'p>> {
        let (cursor, source) = (self.cursor, self.iterable(&clauses[0].iter)?);
        self.cursor = cursor;
        Ok(Value::Generator(Shared(Generator { element, clauses, source, cursor }.into())))
    }

    fn comprehension(
        &mut self,
        maker: &str,
        element: Vec<&'p Expr>,
        clauses: &'p [ast::Comprehension],
    ) -> Flow<Value<'p>> {
        let generator = self.generator(element, clauses)?;
        self.prelude(maker, vec![generator])
    }

    pub(super) fn closure(&mut self, body: Body<'p>) -> Flow<Value<'p>> {
        let given = body
            .parameters
            .into_iter()
            .flatten()
            .filter_map(|it| Some((it.name().as_str(), it.default()?)));
        let defaults = given
            .map(|(name, default)| Ok((name, self.expression(default)?)))
            .collect::<Flow<_>>()?;
        let closure =
            Closure { body, module: self.cursor.module, parent: Some(self.cursor.frame), defaults };
        Ok(Value::Function(Shared(closure.into())))
    }

    pub(super) fn prelude_function(name: &str) -> Option<Value<'p>> {
        let body = prelude::function(name)?;
        Some(Value::Function(Shared(
            Closure { body, module: None, parent: None, defaults: Vec::new() }.into(),
        )))
    }

    fn name(&mut self, name: &'p str) -> Flow<Value<'p>> {
        if let Some(slot) = self.slot_of(name) {
            return self.read(slot, name);
        }
        match self.cursor.module {
            Some(module) => self.outer(module, name),
            None if name.ends_with("Error") || name == "StopIteration" => {
                Ok(Value::Exception(Exception::Builtin(name.into()), None))
            }
            None => Ok(Self::prelude_function(name).unwrap_or_else(|| Value::Builtin(name.into()))),
        }
    }

    fn outer(&mut self, module: usize, path: &str) -> Flow<Value<'p>> {
        match self.program.functions[module].outer.get(path) {
            Some(binding) => self.bound(binding, module, path),
            None => self.refuse(format_args!("`{path}` is not defined")),
        }
    }

    fn attribute(&mut self, base: Value<'p>, name: &'p str) -> Flow<Value<'p>> {
        let val = match &base {
            Value::Module(module, path) => return self.outer(*module, &format!("{path}.{name}")),
            // The prelude names modules without importing them.
            Value::Builtin(path) => return Ok(Value::Builtin(format!("{path}.{name}").into())),
            _ => self.present_or(&base, &NONE_ATTRIBUTE)?,
        };
        let ty = self.ty(val);
        if let Some(property) = ty.array().and_then(|it| self.array_property(val, it, name)) {
            return property;
        }
        let is_format = name == "format" && ty.is_text();
        if !is_format && (name.starts_with('_') || self.method(val, name).is_none()) {
            return self.refuse(format_args!(
                "`.{name}` of {} is not compiled; write it as a loop, or use it outside",
                self.show(&ty)
            ));
        }
        Ok(Value::Method(Value::Run(val).into(), name))
    }

    pub(super) fn truth(&mut self, value: &Value<'p>) -> Flow<Val> {
        if let Some(known) = self.known(value) {
            return Ok(self.truth_value(known.is_true()));
        }
        let val = match value {
            Value::Run(_) => self.run(value)?,
            Value::Range(_) | Value::View(..) => {
                return self.len(value).and_then(|len| self.truth(&Value::Run(len)));
            }
            _ => return Ok(self.truth_value(true)),
        };
        Ok(match self.ty(val) {
            Type::BOOL => val,
            Type::Number(_) => self.emit(Op::Truth, &[val], Type::BOOL),
            Type::None => self.truth_value(false),
            Type::Char => self.truth_value(true),
            Type::Tuple(fields) => self.truth_value(!fields.is_empty()),
            Type::Optional(_) => {
                let (is_none, inner) =
                    (self.emit(Op::IsNone, &[val], Type::BOOL), self.unwrapped(val));
                let (no, holds) = (self.truth_value(false), self.truth(&Value::Run(inner))?);
                self.select(is_none, no, holds)
            }
            Type::Array(_) => {
                return self.refuse("an array has no truth value; test its `size`, or use `any()`");
            }
            _ => {
                let (len, zero) = (self.length(val, 0), self.int(0));
                self.compare(Comparison::Ne, len, zero)
            }
        })
    }

    /// Jumps to `label` if the condition's truth is `wanted`.
    pub(super) fn leave_when(&mut self, test: &'p Expr, wanted: bool, label: Label) -> Flow<()> {
        let leave = |this: &mut Self, holds: Val, wanted: bool, label| {
            let leaves = if wanted { holds } else { this.not(holds) };
            this.leave_if(leaves, label)
        };
        match test {
            Expr::UnaryOp(it) if it.op == ast::UnaryOp::Not => {
                self.leave_when(&it.operand, !wanted, label)
            }
            Expr::BoolOp(it) if (it.op == BoolOp::Or) == wanted => {
                it.values.iter().try_for_each(|operand| self.leave_when(operand, wanted, label))
            }
            Expr::Compare(it) if !wanted || it.ops.len() == 1 => {
                let mut left = self.expression(&it.left)?;
                for (&op, right) in it.ops.iter().zip(&it.comparators) {
                    let right = self.compared(op, right)?;
                    self.at(test)?;
                    let holds = self.comparison(op, left, right.clone())?;
                    leave(self, holds, wanted, label)?;
                    left = right;
                }
                Ok(())
            }
            Expr::BoolOp(_) | Expr::Compare(_) => self.scope(|this, other| {
                this.leave_when(test, !wanted, other)?;
                this.jump(label)
            }),
            _ => {
                let holds = self.expression(test).and_then(|value| self.truth(&value))?;
                leave(self, holds, wanted, label)
            }
        }
    }
}
