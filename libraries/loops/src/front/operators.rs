//! Operators and comparisons. Those on containers are functions of the prelude.

use ruff_python_ast::{self as ast, CmpOp, UnaryOp};
use weld::{Literal, Scalar};

use super::{Flow, Translator, Value};
use crate::build::Build;
use crate::error::OPERAND;
use crate::ir::Val;
use crate::numbers::typing;
use crate::op::{Comparison, Op, Operator, Plain, Unary};
use crate::{Constant, Flavor, Kind, Kinds, Type, Uses};

/// With its name in the module `operator`, less a last `_`.
pub const OPERATORS: [(ast::Operator, Operator, &str); 12] = [
    (ast::Operator::Add, Operator::Add, "add"),
    (ast::Operator::Sub, Operator::Sub, "sub"),
    (ast::Operator::Mult, Operator::Mul, "mul"),
    (ast::Operator::Div, Operator::Div, "truediv"),
    (ast::Operator::FloorDiv, Operator::FloorDiv, "floordiv"),
    (ast::Operator::Mod, Operator::Mod, "mod"),
    (ast::Operator::Pow, Operator::Pow, "pow"),
    (ast::Operator::BitAnd, Operator::And, "and"),
    (ast::Operator::BitOr, Operator::Or, "or"),
    (ast::Operator::BitXor, Operator::Xor, "xor"),
    (ast::Operator::LShift, Operator::Shl, "lshift"),
    (ast::Operator::RShift, Operator::Shr, "rshift"),
];

pub const COMPARISONS: [(CmpOp, Comparison, &str); 6] = [
    (CmpOp::Eq, Comparison::Eq, "eq"),
    (CmpOp::NotEq, Comparison::Ne, "ne"),
    (CmpOp::Lt, Comparison::Lt, "lt"),
    (CmpOp::LtE, Comparison::Le, "le"),
    (CmpOp::Gt, Comparison::Gt, "gt"),
    (CmpOp::GtE, Comparison::Ge, "ge"),
];

fn function_named(name: &str) -> Value<'static> {
    Value::Builtin(format!("operator.{name}").into())
}

fn fold(op: Operator, a: i128, b: i128) -> Option<i128> {
    let count = u32::try_from(b).ok();
    match op {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mul => a.checked_mul(b),
        Operator::FloorDiv if b > 0 => Some(a.div_euclid(b)),
        Operator::Mod if b > 0 => Some(a.rem_euclid(b)),
        Operator::Pow => a.checked_pow(count?),
        Operator::Shl => a.checked_mul(2_i128.checked_pow(count?)?),
        Operator::Shr => a.checked_shr(count?),
        _ => None,
    }
}

impl<'p> Translator<'p, '_> {
    /// The names by which the prelude has the methods of a type, the most particular first.
    pub(super) fn families(&self, ty: &Type) -> &'static [&'static str] {
        match (ty, self.flavor_of(ty)) {
            (Type::Number(_), _) => &["number"],
            (Type::Char | Type::Str, _) => &["str"],
            (Type::Tuple(_), _) | (_, Some(Flavor::Tuple)) => &["tuple", "sequence"],
            (_, Some(Flavor::List)) => &["list", "sequence"],
            (_, Some(Flavor::Deque)) => &["deque", "list", "sequence"],
            (_, Some(Flavor::Counter)) => &["counter", "dict"],
            (_, Some(Flavor::Dict | Flavor::DefaultDict(_))) => &["dict"],
            (_, Some(Flavor::Set)) => &["set", "frozenset"],
            (_, Some(Flavor::FrozenSet)) => &["frozenset"],
            (_, Some(Flavor::Array)) => &["array"],
            _ => &[],
        }
    }

    pub(super) fn method(&self, val: Val, name: &str) -> Option<Value<'p>> {
        self.families(&self.ty(val))
            .iter()
            .find_map(|family| Self::prelude_function(&format!("{family}_{name}")))
    }

    /// An operand, given the other one.
    fn operand(&mut self, value: &Value<'p>, other: &Value<'p>) -> Flow<Val> {
        match (value, self.type_of(other).and_then(|ty| ty.kinds())) {
            (Value::Huge(_), Some(kinds)) if kinds.iter().all(Kind::is_float) => self.float(value),
            (&Value::Huge(huge), Some(kinds))
                if kinds.only() == Some(Kind::Numpy(Scalar::U64)) && huge >> 64 == 0 =>
            {
                Ok(self.constant(Constant::Number(
                    Kind::Numpy(Scalar::U64),
                    Literal::from(huge as u64),
                )))
            }
            _ => self.present(value),
        }
    }

    pub(super) fn operate(
        &mut self,
        syntax: ast::Operator,
        left: Value<'p>,
        right: Value<'p>,
    ) -> Flow<Value<'p>> {
        let Some(&(_, op, name)) = OPERATORS.iter().find(|it| it.0 == syntax) else {
            return self.prelude("numpy_dot", vec![left, right]);
        };
        if let Some(known) = self
            .known_integer(&left)
            .zip(self.known_integer(&right))
            .and_then(|(a, b)| fold(op, a, b))
        {
            return Ok(self.integer(known));
        }
        let (a, b) = (self.operand(&left, &right)?, self.operand(&right, &left)?);
        let both = vec![Value::Run(a), Value::Run(b)];
        match (self.ty(a), self.ty(b)) {
            (Type::Number(left), Type::Number(right)) => self.arithmetic(op, [a, b], [left, right]),
            (Type::Array(_), _) | (_, Type::Array(_)) => {
                self.prelude("_elementwise", [vec![function_named(name)], both].concat())
            }
            (Type::Tuple(_), Type::Tuple(_)) if op == Operator::Add => {
                let parts = both.iter().flat_map(|it| self.parts(it)).flatten().collect();
                self.pack(parts)
            }
            (Type::Number(_), _) if op == Operator::Mul => {
                self.operate(syntax, Value::Run(b), Value::Run(a))
            }
            (left, right) => match self.method(a, &format!("_{name}")) {
                Some(method)
                    if op == Operator::Mul
                        || self.families(&left).last() == self.families(&right).last() =>
                {
                    self.call(method, both, Vec::new())
                }
                _ => self.refuse(format_args!(
                    "`{}` is not compiled for {} and {}; write a loop{}",
                    syntax.as_str(),
                    self.show(&left),
                    self.show(&right),
                    if left.is_text() { " or an f-string" } else { "" }
                )),
            },
        }
    }

    fn arithmetic(
        &mut self,
        op: Operator,
        [a, mut b]: [Val; 2],
        [left, right]: [Kinds; 2],
    ) -> Flow<Value<'p>> {
        if op == Operator::Pow {
            if typing::pairs(left, right).any(|(a, b)| !a.is_float() && !b.is_float()) {
                let times =
                    self.values.int(b).filter(|times| (2..=3).contains(times) && !left.has_float());
                let times = times.or(self.values.int(b).filter(|&times| times == 2));
                return match times.filter(|_| !left.has(Kind::Numpy(Scalar::Bool))) {
                    Some(times) => Ok(Value::Run(
                        (1..times).fold(a, |power, _| self.binary(Operator::Mul, power, a)),
                    )),
                    None => self.prelude("_power", vec![Value::Run(a), Value::Run(b)]),
                };
            }
            b = self.values.int(b).map_or(b, |known| self.constant(Constant::float(known as f64)));
        }
        if typing::results(op, left, right).is_empty() {
            return self.fail(&OPERAND);
        }
        let result = match (op, self.floor(a), self.floor(b), self.values.int(b)) {
            (Operator::Sub, Some(0..), Some(0..), _) => self.plain(Plain::Sub, a, b),
            (Operator::Add, .., Some(1)) if self.indices.contains(&a) => {
                self.plain(Plain::Add, a, b)
            }
            _ => self.binary(op, a, b),
        };
        let floor = match (op, self.floor(a), self.floor(b)) {
            (Operator::Add, Some(a), Some(b)) => a.checked_add(b),
            (Operator::Sub, Some(a), _) => self.values.int(b).and_then(|b| a.checked_sub(b)),
            (Operator::Mul | Operator::FloorDiv | Operator::Shr, Some(0..), Some(0..)) => Some(0),
            (Operator::Mod | Operator::And, _, Some(0..)) => Some(0),
            _ => None,
        };
        self.floors
            .extend(floor.filter(|_| self.ty(result) == Type::INT).map(|floor| (result, floor)));
        Ok(Value::Run(result))
    }

    pub(super) fn operate_in_place(
        &mut self,
        syntax: ast::Operator,
        left: Value<'p>,
        right: Value<'p>,
    ) -> Flow<Value<'p>> {
        let (Value::Run(_), Some(&(.., name))) =
            (&left, OPERATORS.iter().find(|it| it.0 == syntax))
        else {
            return self.operate(syntax, left, right);
        };
        let val = self.present(&left)?;
        if self.ty(val).array().is_some() {
            self.prelude("_update_array", vec![function_named(name), Value::Run(val), right])?;
        } else if let Some(method) = self.method(val, &format!("_i{name}")) {
            self.call(method, vec![Value::Run(val), right], Vec::new())?;
        } else {
            return self.operate(syntax, Value::Run(val), right);
        }
        Ok(Value::Run(val))
    }

    pub(super) fn unary(&mut self, syntax: UnaryOp, operand: Value<'p>) -> Flow<Value<'p>> {
        match (syntax, self.known_integer(&operand), self.known(&operand)) {
            (UnaryOp::Not, ..) => self.truth(&operand).map(|holds| Value::Run(self.not(holds))),
            (UnaryOp::USub, Some(known), _) => Ok(self.integer(-known)),
            (UnaryOp::USub, _, Some(&Constant::Number(Kind::Float, known))) => {
                Ok(Value::Run(self.constant(Constant::float(-f64::from_bits(known.bits())))))
            }
            (UnaryOp::USub, ..) => self.signed(Unary::Neg, operand),
            (UnaryOp::UAdd, ..) => self.signed(Unary::Pos, operand),
            (UnaryOp::Invert, ..) => self.signed(Unary::Invert, operand),
        }
    }

    pub(super) fn signed(&mut self, op: Unary, operand: Value<'p>) -> Flow<Value<'p>> {
        if matches!(self.type_of(&operand), Some(Type::Array(_))) {
            let function = function_named(&format!("{op:?}").to_lowercase());
            return self.prelude("_each", vec![function, operand]);
        }
        let val = self.number(&operand)?;
        let kinds = self.ty(val).kinds().into_iter().flat_map(Kinds::iter);
        let kinds: Kinds = kinds.filter_map(|kind| typing::unary_result(op, kind)).collect();
        if kinds.is_empty() {
            self.fail(&OPERAND)
        } else {
            Ok(Value::Run(self.emit(Op::Unary(op), &[val], Type::Number(kinds))))
        }
    }

    /// A comparison as a value, which is NumPy's if an operand is.
    pub(super) fn comparison_value(
        &mut self,
        op: CmpOp,
        left: Value<'p>,
        right: Value<'p>,
    ) -> Flow<Value<'p>> {
        let (types, known) =
            ([&left, &right].map(|it| self.type_of(it)), COMPARISONS.iter().find(|it| it.0 == op));
        if let (Some((.., name)), true) =
            (known, types.iter().any(|ty| matches!(ty, Some(Type::Array(_)))))
        {
            return self.prelude("_elementwise", vec![function_named(name), left, right]);
        }
        let holds = self.comparison(op, left.clone(), right.clone())?;
        if let (Some(_), [Some(Type::Number(a)), Some(Type::Number(b))]) = (known, types) {
            let ty =
                Type::Number(typing::pairs(a, b).map(|(a, b)| typing::verdict(a, b)).collect());
            if ty != Type::BOOL {
                let args = [holds, self.run(&left)?, self.run(&right)?];
                return Ok(Value::Run(self.emit(Op::Verdict, &args, ty)));
            }
        }
        Ok(Value::Run(holds))
    }

    pub(super) fn comparison(&mut self, op: CmpOp, left: Value<'p>, right: Value<'p>) -> Flow<Val> {
        let holds = match op {
            CmpOp::Is | CmpOp::IsNot => self.identical(&left, &right)?,
            CmpOp::In | CmpOp::NotIn => self.contains(right, left)?,
            _ => {
                let comparison =
                    COMPARISONS.iter().find(|it| it.0 == op).expect("the others are above").1;
                return self.order(comparison, left, right);
            }
        };
        Ok(if matches!(op, CmpOp::IsNot | CmpOp::NotIn) { self.not(holds) } else { holds })
    }

    fn is_none(&mut self, value: &Value<'p>) -> Val {
        match (value, self.type_of(value)) {
            (&Value::Run(val), Some(Type::Optional(_))) => {
                self.emit(Op::IsNone, &[val], Type::BOOL)
            }
            (_, ty) => self.truth_value(ty == Some(Type::None)),
        }
    }

    fn identical(&mut self, left: &Value<'p>, right: &Value<'p>) -> Flow<Val> {
        match (self.type_of(left), self.type_of(right)) {
            (_, Some(Type::None)) => Ok(self.is_none(left)),
            (Some(Type::None), _) => Ok(self.is_none(right)),
            (Some(Type::BOOL), Some(Type::BOOL)) => {
                self.order(Comparison::Eq, left.clone(), right.clone())
            }
            (Some(Type::List(_) | Type::Dict(_)), Some(Type::List(_) | Type::Dict(_))) => {
                let args = [self.run(left)?, self.run(right)?];
                Ok(self.emit(Op::Same, &args, Type::BOOL))
            }
            _ => self
                .refuse("`is` is compiled only for None, bools, lists, sets and dicts; use `==`"),
        }
    }

    fn contains(&mut self, container: Value<'p>, item: Value<'p>) -> Flow<Val> {
        let found = match (&container, self.parts(&container)) {
            (_, Some(parts)) => self.choose(
                |this, found| {
                    parts.into_iter().try_for_each(|part| {
                        let is_it = this.order(Comparison::Eq, item.clone(), part)?;
                        this.leave_if(is_it, found)
                    })
                },
                |this| Ok(Value::Run(this.truth_value(false))),
                |this| Ok(Value::Run(this.truth_value(true))),
            )?,
            (&Value::View(dict, Some(0)), _) => return self.contains(Value::Run(dict), item),
            (Value::Range(range), _) => self
                .prelude("_in_range", [item].into_iter().chain(range.map(Value::Run)).collect())?,
            (Value::Run(_), _) => {
                let val = self.present(&container)?;
                let method =
                    self.method(val, "_contains").or_else(|| Self::prelude_function("_among"));
                self.call(
                    method.expect("the prelude has it"),
                    vec![Value::Run(val), item],
                    Vec::new(),
                )?
            }
            _ => self.prelude("_among", vec![container, item])?,
        };
        self.truth(&found)
    }

    pub(super) fn order(
        &mut self,
        comparison: Comparison,
        left: Value<'p>,
        right: Value<'p>,
    ) -> Flow<Val> {
        let holds_if_equal = |this: &mut Self, are_equal: bool| {
            Ok(this.truth_value(are_equal == (comparison == Comparison::Eq)))
        };
        match (&left, &right, self.known(&left), self.known(&right)) {
            (Value::Builtin(a), Value::Builtin(b), ..) if !comparison.is_ordering() => {
                return holds_if_equal(self, a == b);
            }
            (.., Some(Constant::Text(a)), Some(Constant::Text(b))) => {
                return Ok(self.truth_value(comparison.holds(a.cmp(b))));
            }
            _ => {}
        }
        let [a, b] = [(&left, &right), (&right, &left)].map(|(own, other)| match own {
            Value::Run(_) if !comparison.is_ordering() => self.run(own),
            Value::Huge(_) if self.type_of(other) == Some(Type::INT) => self.float(own),
            _ => self.operand(own, other),
        });
        let (a, b) = (a?, b?);
        let (left, right) = (self.ty(a), self.ty(b));
        if left.kinds().and(right.kinds()).is_some() {
            return Ok(self.test(comparison, a, b));
        }
        if [&left, &right].iter().any(|ty| self.flavor_of(ty).is_some_and(Flavor::is_set))
            && comparison.is_ordering()
        {
            let name = COMPARISONS[comparison as usize].2;
            let holds =
                self.prelude(&format!("_set_{name}"), vec![Value::Run(a), Value::Run(b)])?;
            return self.truth(&holds);
        }
        let flavors = [&left, &right].map(|ty| self.flavor_of(ty));
        if [&left, &right].iter().all(|ty| self.families(ty).contains(&"dict"))
            && (flavors[0] != flavors[1] || flavors[0] == Some(Flavor::Counter))
            && !comparison.is_ordering()
        {
            let equal = self.prelude("_equal_tables", vec![Value::Run(a), Value::Run(b)])?;
            let equal = self.truth(&equal)?;
            return Ok(if comparison == Comparison::Eq { equal } else { self.not(equal) });
        }
        let is_bare = |ty: &Type| matches!(ty, Type::Number(_)) || ty.is_text();
        let both = match self.facts.classes.join(&left, &right) {
            Ok(both) => both,
            Err(_) if !comparison.is_ordering() && is_bare(&left) && is_bare(&right) => {
                return holds_if_equal(self, false);
            }
            Err(_) => {
                return self.refuse(format_args!(
                    "{} and {} cannot be compared; give them one type",
                    self.show(&left),
                    self.show(&right)
                ));
            }
        };
        for class in self.facts.classes.reached_from(&both) {
            if matches!(self.facts.classes.flavor(class), Flavor::Array | Flavor::Counter) {
                return self
                    .refuse("arrays and Counters cannot be compared so; compare their elements");
            }
            self.facts.classes.mark(class, Uses::SEARCHED);
        }
        let (a, b) = (self.widen(a, &both), self.widen(b, &both));
        Ok(self.compare(comparison, a, b))
    }
}
