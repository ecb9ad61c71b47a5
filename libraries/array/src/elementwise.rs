//! Operations on each element: broadcasting, promotion and casts.

use std::sync::Arc;

use smallvec::SmallVec;
use weld::Scalar;

use crate::dtype::{common_type, holds, promote};
use crate::layout::{Layout, broadcast_shapes, common_order};
use crate::node::{Op, Work};
use crate::ufuncs::Typing;
use crate::{Array, Check, DType, Dims, Error, Operand, Result, Ufunc};

/// What an operation that is a single instruction takes for an element, in nanoseconds.
const PLAIN_COST: f32 = 0.02;
/// How deep two masks are compared.
const MOST_COMPARED_DEPTH: usize = 6;
/// Up to this exponent, the roundings of repeated multiplication stay within those of `pow`.
const MOST_MULTIPLIED_EXPONENT: f64 = 4.0;
const NOT_A_TIME: i64 = i64::MIN;

pub(crate) type Args = SmallVec<[Array; 2]>;

/// Applies a formula, as [`Op::Map`] has it, to arguments that broadcast.
pub(crate) fn map<'a>(
    formula: &'static str,
    result: Scalar,
    args: impl IntoIterator<Item = &'a Array>,
) -> Result<Array> {
    map_costing(formula, result, args.into_iter().cloned().collect(), PLAIN_COST)
}

/// As [`map`], but the formula's last argument is all of the node of `vector`.
pub(crate) fn consult<'a>(
    formula: &'static str,
    result: Scalar,
    args: impl IntoIterator<Item = &'a Array>,
    vector: &Array,
    cost: f32,
) -> Result<Array> {
    let mut args: Args =
        args.into_iter().map(|arg| arg.closed().cloned()).collect::<Result<_>>()?;
    let order = broadcast(&mut args)?;
    Ok(in_order(Op::Consult(formula), result, args, Some(vector.flat()), &order, cost))
}

fn map_costing(formula: &'static str, result: Scalar, mut args: Args, cost: f32) -> Result<Array> {
    if args.iter().any(Array::is_open) {
        if let Some((mask, values)) = under_one_mask(&args) {
            return Array::compressed(mask, &map_costing(formula, result, values, cost)?, &[]);
        }
        let are_several = args.iter().filter(|arg| arg.layout.size() > 1).count() > 1;
        close_or_keep_open(&mut args)?;
        if are_several {
            // A loop over all of them fails if their lengths differ.
            let agree = map_broadcast("true", Scalar::Bool, args.clone(), 0.0)?.all()?;
            return Ok(
                map_broadcast(formula, result, args, cost)?.checked(Check::SameLength, agree)
            );
        }
    }
    map_broadcast(formula, result, args, cost)
}

fn map_broadcast(
    formula: &'static str,
    result: Scalar,
    mut args: Args,
    cost: f32,
) -> Result<Array> {
    let order = broadcast(&mut args)?;
    Ok(in_order(Op::Map(formula), result, args, None, &order, cost))
}

/// Gives the arguments one shape, and tells the order of axes that follows their memory.
fn broadcast(args: &mut Args) -> Result<Dims<usize>> {
    let shape = broadcast_shapes(args.iter().map(Array::shape))?;
    for arg in &mut *args {
        arg.layout = arg.layout.broadcast_to(&shape)?;
    }
    Ok(common_order(shape.len(), args.iter().map(Array::layout)))
}

/// The arguments have one shape.
fn in_order(
    op: Op,
    result: Scalar,
    mut args: Args,
    consulted: Option<Array>,
    order: &[usize],
    cost: f32,
) -> Array {
    let layout = Layout::ordered(args[0].shape(), order);
    let long_axes: Dims<_> =
        order.iter().copied().filter(|&axis| layout.shape[axis] != 1).collect();
    args.iter_mut().for_each(|arg| arg.layout = arg.layout.permuted(&long_axes));
    let shape = args[0].layout.shape.clone();
    args.extend(consulted);
    let node = Array::of(result, Work { op, shape, args, demand: None }, cost).node;
    Array { node, layout, dtype: result.into() }
}

/// If the arguments are scalars and selections by one mask, that mask and what they select from.
/// Computing first and selecting last needs no vector for each of them.
fn under_one_mask(args: &[Array]) -> Option<(Array, Args)> {
    let mut common: Option<Array> = None;
    let mut unselected = |arg: &Array| {
        if arg.rank() == 0 {
            return Some(arg.clone());
        }
        let (mask, values) = arg.as_selection()?;
        common.get_or_insert_with(|| mask.clone()).is_same(&mask).then_some(values)
    };
    let values = args.iter().map(&mut unselected).collect::<Option<_>>()?;
    Some((common?, values))
}

/// Open vectors stay so among each other and scalars. Beside a known length they must have that.
fn close_or_keep_open(args: &mut [Array]) -> Result<()> {
    if args.iter().any(|arg| arg.rank() > 1 || (!arg.is_open() && arg.shape() == [0])) {
        return Err(Error::OpenLength);
    }
    let known = args.iter().find(|arg| !arg.is_open() && arg.layout.size() > 1);
    let Some(len) = known.map(|arg| arg.layout.size()) else { return Ok(()) };
    for arg in args.iter_mut().filter(|arg| arg.is_open()) {
        *arg = arg.with_length(len)?;
    }
    Ok(())
}

impl Ufunc {
    /// The function of operands that broadcast.
    pub fn apply(&self, operands: &[Operand]) -> Result<Array> {
        if operands.len() != self.arity {
            return Err(Error::Invalid(format!("{} takes {} operands", self.name, self.arity)));
        }
        let arrays = || operands.iter().filter_map(Operand::as_array);
        if arrays().any(|array| array.dtype.unit().is_some()) {
            return self.on_times(operands);
        }
        let is_signed = |array: &Array| array.dtype.scalar().is_signed();
        if self.typing == Typing::Test
            && arrays().any(|array| array.dtype.scalar() == Scalar::U64)
            && arrays().any(is_signed)
        {
            return self.across_signs(operands);
        }
        let scalar = self.operand_type(operands)?;
        let formula = self.formula(scalar).ok_or_else(|| {
            Error::unsupported(format_args!("{} of {}", self.name, DType::from(scalar)))
        })?;
        let args = operands.iter().map(|operand| operand.to_array(scalar.into()));
        let args: Args = args.collect::<Result<_>>()?;
        if self.name == "power"
            && let Some(power) = constant_power(&args[0], operands[1].as_constant())?
        {
            return Ok(power);
        }
        let exponents = (self.name == "power" && scalar.is_signed()).then(|| args[1].clone());
        let result = match self.typing {
            Typing::Test | Typing::FloatTest => Scalar::Bool,
            Typing::Count => Scalar::U8,
            Typing::Exponent => Scalar::I32,
            _ => scalar,
        };
        let value = map_costing(formula, result, args, PLAIN_COST + self.cost.min(1.2) / 2.0)?;
        let Some(exponents) = exponents.filter(|_| value.layout.size() > 0) else {
            return Ok(value);
        };
        let are_natural = map("$a >= $T(0)", Scalar::Bool, [&exponents])?.all()?;
        Ok(value.checked(Check::NaturalExponent, are_natural))
    }

    fn operand_type(&self, operands: &[Operand]) -> Result<Scalar> {
        let common = common_type(operands)?;
        Ok(match self.typing {
            Typing::Logical => Scalar::Bool,
            Typing::Double => Scalar::F64,
            Typing::Same | Typing::Test | Typing::Count => common,
            Typing::Scaled => match operands {
                [Operand::Array(scaled), power] if is_exponent(power) => {
                    self.float_type(&operands[..1], scaled.dtype.scalar())?
                }
                _ => return Err(Error::unsupported(format_args!("{} of these types", self.name))),
            },
            Typing::Quotient if !common.is_float() => Scalar::F64,
            _ => self.float_type(operands, common)?,
        })
    }

    /// The least float that holds each operand.
    fn float_type(&self, operands: &[Operand], common: Scalar) -> Result<Scalar> {
        let sizes = operands.iter().filter_map(Operand::as_array).map(|a| a.dtype.scalar());
        let sizes = sizes.map(|scalar| if scalar == Scalar::Bool { 0 } else { scalar.size() });
        let is_weak_alone = |&size: &usize| size == 0 && common != Scalar::Bool;
        match sizes.max().filter(|size| !is_weak_alone(size)).unwrap_or(8) {
            _ if common.is_float() => Ok(common),
            0 | 1 if self.typing != Typing::FloatTest => Err(Error::unsupported("float16")),
            0..=2 => Ok(Scalar::F32),
            _ => Ok(Scalar::F64),
        }
    }

    /// Compares a `u64` with a signed integer exactly.
    fn across_signs(&self, operands: &[Operand]) -> Result<Array> {
        let [Operand::Array(a), Operand::Array(b)] = operands else { unreachable!("two types") };
        let formula = "select(($a < $a - $a) | ($b < $b - $b), i8($b < $b - $b) - i8($a < $a - $a), \
            i8(u64($a) > u64($b)) - i8(u64($a) < u64($b)))";
        self.apply(&[map(formula, Scalar::I8, [a, b])?.into(), 0.into()])
    }

    /// Comparisons, sums and differences, in the finer of two units.
    fn on_times(&self, operands: &[Operand]) -> Result<Array> {
        use DType::{DateTime, TimeDelta};
        let refusal = || Error::unsupported(format_args!("{} of these times", self.name));
        let [Operand::Array(a), Operand::Array(b)] = operands else { return Err(refusal()) };
        let unit = a.dtype.unit().zip(b.dtype.unit()).map(|(a, b)| a.max(b)).ok_or_else(refusal)?;
        let dtype = match (self.name, a.dtype, b.dtype) {
            ("subtract", DateTime(_), DateTime(_)) => TimeDelta(unit),
            ("add" | "subtract", TimeDelta(_), TimeDelta(_)) => TimeDelta(unit),
            ("add" | "subtract", DateTime(_), TimeDelta(_)) => DateTime(unit),
            ("add", TimeDelta(_), DateTime(_)) => DateTime(unit),
            ("divide", TimeDelta(_), TimeDelta(_)) => Scalar::F64.into(),
            (_, DateTime(_), DateTime(_)) | (_, TimeDelta(_), TimeDelta(_))
                if self.typing == Typing::Test =>
            {
                Scalar::Bool.into()
            }
            _ => return Err(refusal()),
        };
        let not_a_time = Array::scalar(NOT_A_TIME);
        let counts = [a, b].map(|times| {
            let factor = times.dtype.unit().expect("both are times").counted_in(unit);
            let counts = times.clone().typed(Scalar::I64.into());
            if factor == 1 { Ok(counts) } else { counts * Array::scalar(factor) }
        });
        let [a_counts, b_counts] = counts;
        let value = self.apply(&[a_counts?.into(), b_counts?.into()])?;
        let is_missing = map("($a == $c) | ($b == $c)", Scalar::Bool, [a, b, &not_a_time])?;
        let missing = match dtype.scalar() {
            Scalar::Bool => Array::scalar(self.name == "not_equal"),
            Scalar::F64 => Array::scalar(f64::NAN),
            _ => not_a_time,
        };
        Ok(map("select($a, $b, $c)", dtype.scalar(), [&is_missing, &missing, &value])?.typed(dtype))
    }
}

fn is_exponent(operand: &Operand) -> bool {
    match operand {
        Operand::Array(array) => array.dtype.casts_exactly(Scalar::I64.into()),
        &Operand::Int(number) => i32::try_from(number).is_ok(),
        Operand::Float(_) => false,
    }
}

/// A power that needs no `pow`, and no check.
fn constant_power(base: &Array, exponent: Option<f64>) -> Result<Option<Array>> {
    let scalar = base.dtype.scalar();
    let (formula, cost) = match exponent {
        Some(1.0) => ("$a", PLAIN_COST),
        Some(2.0) => ("$a * $a", PLAIN_COST),
        Some(3.0) => ("$a * $a * $a", PLAIN_COST),
        Some(MOST_MULTIPLIED_EXPONENT) => ("let s = $a * $a; s * s", PLAIN_COST),
        // The two differ at minus infinity, and NumPy's scalars take `pow`.
        Some(0.5) if scalar.is_float() && base.rank() > 0 => ("sqrt($a)", 0.3),
        Some(-1.0) if scalar.is_float() => ("$T(1) / $a", 0.1),
        _ => return Ok(None),
    };
    map_costing(formula, scalar, [base.clone()].into_iter().collect(), cost).map(Some)
}

impl Array {
    /// The element-wise function of this name, with this array as its first operand.
    pub fn ufunc(&self, name: &str, others: impl IntoIterator<Item = Operand>) -> Result<Array> {
        let ufunc = Ufunc::named(name).ok_or_else(|| Error::unsupported(name))?;
        ufunc.apply(&[self.into()].into_iter().chain(others).collect::<SmallVec<[_; 2]>>())
    }

    /// A contiguous array of the same elements, with memory of its own.
    pub fn copy(&self) -> Result<Array> {
        self.copy_in_order(&(0..self.rank()).collect::<Dims<_>>())
    }

    /// A copy whose axes, from the slowest to the fastest, are `order`.
    pub fn copy_in_order(&self, order: &[usize]) -> Result<Array> {
        if self.is_open() {
            return Ok(map("$a", self.dtype.scalar(), [self])?.typed(self.dtype));
        }
        self.transpose(order)?;
        let args = [self.clone()].into_iter().collect();
        Ok(in_order(Op::Map("$a"), self.dtype.scalar(), args, None, order, 0.0).typed(self.dtype))
    }

    /// A new result, with its axes in memory in the order of those of `like`.
    pub fn in_order_of(self, like: &Array) -> Result<Array> {
        let order = like.layout.order();
        let is_so = self.layout.is_same(&Layout::ordered(self.shape(), &order));
        if is_so { Ok(self) } else { self.copy_in_order(&order) }
    }

    /// The elements as another type, or the array itself if it has that. A float that does not fit
    /// an integer type gives what x86 makes of it, as in NumPy.
    pub fn cast(&self, to: DType) -> Result<Array> {
        if self.dtype == to {
            return Ok(self.clone());
        }
        let (from, to) = (self.dtype.number()?, to.number()?);
        let formula = match to {
            _ if !from.is_float() || !to.is_integer() => "$R($a)",
            Scalar::U64 => {
                "select($a >= $T(9223372036854775808.0), select($a < $T(18446744073709551616.0), \
                u64($a), u64(0)), u64(select($a != $a, -9223372036854775808L, i64($a))))"
            }
            Scalar::I64 | Scalar::U32 => {
                "$R(select($a < $T(9223372036854775808.0), i64($a), -9223372036854775808L))"
            }
            _ => "$R(select($a < $T(2147483648.0), i32($a), -2147483648))",
        };
        map(formula, to, [self])
    }

    /// A cast that cannot be refused.
    pub(crate) fn converted(&self, to: Scalar) -> Array {
        map("$R($a)", to, [self]).expect("a vector broadcasts to its own shape")
    }

    /// `yes` where this is not zero, and `no` elsewhere: NumPy's `where`.
    pub fn choose(&self, yes: impl Into<Operand>, no: impl Into<Operand>) -> Result<Array> {
        let choices = [yes.into(), no.into()];
        let dtype = match &choices {
            [Operand::Array(yes), Operand::Array(no)] if yes.dtype == no.dtype => yes.dtype,
            _ => common_type(&choices)?.into(),
        };
        let (condition, [yes, no]) = (self.cast(Scalar::Bool.into())?, choices);
        let args = [&condition, &yes.to_array(dtype)?, &no.to_array(dtype)?];
        Ok(map("select($a, $b, $c)", dtype.scalar(), args)?.typed(dtype))
    }

    /// The elements raised to `least` and then lowered to `most`.
    pub fn clip(&self, least: Option<Operand>, most: Option<Operand>) -> Result<Array> {
        // A weak integer beyond the type's range, on its own side, bounds nothing.
        let is_beyond = |bound: &Operand, sign: i128| {
            matches!(bound, Operand::Int(number) if number.signum() == sign)
                && self.dtype.number().is_ok_and(Scalar::is_integer)
                && bound.to_array(self.dtype).is_err()
        };
        let least = least.filter(|bound| !is_beyond(bound, -1));
        let most = most.filter(|bound| !is_beyond(bound, 1));
        let all = [Some(self.into()), least.clone(), most.clone()];
        let dtype = common_type(&all.into_iter().flatten().collect::<SmallVec<[_; 3]>>())?.into();
        if least.is_none() && most.is_none() {
            return self.ufunc("positive", []);
        }
        let mut clipped = self.cast(dtype)?;
        for (name, bound) in [("maximum", least), ("minimum", most)] {
            let Some(bound) = bound else { continue };
            clipped = clipped.ufunc(name, [bound.to_array(dtype)?.into()])?;
        }
        Ok(clipped)
    }

    /// The elements rounded to a number of decimals, with ties to even.
    pub fn round(&self, decimals: i32) -> Result<Array> {
        let scalar = self.dtype.number()?;
        // Greater powers of ten are not exact.
        if scalar == Scalar::Bool || decimals.unsigned_abs() > 22 {
            return Err(Error::unsupported(format_args!("this rounding of {}", self.dtype)));
        }
        let formula = match decimals {
            0.. if scalar.is_integer() => return self.ufunc("positive", []),
            0 => return self.ufunc("rint", []),
            1.. => "rint($a * $b) / $b",
            _ => "rint($T($a) / $b) * $b",
        };
        let float = if scalar.is_float() { scalar } else { Scalar::F64 };
        let scale = Operand::Float(10f64.powi(decimals.abs())).to_array(float.into())?;
        let rounded = map(formula, float, [self, &scale])?.cast(self.dtype)?;
        // NumPy keeps no order but C's and Fortran's.
        let reversed: Dims<_> = (0..self.rank()).rev().collect();
        let keeps_order =
            rounded.layout.is_contiguous() || self.layout.permuted(&reversed).is_contiguous();
        if keeps_order { Ok(rounded) } else { rounded.copy() }
    }

    /// Both as the least type that holds both.
    pub(crate) fn promoted(&self, other: &Array) -> Result<[Array; 2]> {
        let dtype = promote(self.dtype.number()?, other.dtype.number()?).into();
        Ok([self.cast(dtype)?, other.cast(dtype)?])
    }

    /// Integers of a type that `i64` holds, as that.
    pub(crate) fn as_indices(&self) -> Result<Array> {
        match self.dtype.number()? {
            scalar if scalar.is_integer() && holds(Scalar::I64, scalar) => {
                self.cast(Scalar::I64.into())
            }
            _ => Err(Error::unsupported(format_args!("an index of type {}", self.dtype))),
        }
    }

    /// Whether it is certain that both have the same elements.
    pub(crate) fn is_same(&self, other: &Array) -> bool {
        is_same(self, other, MOST_COMPARED_DEPTH)
    }
}

fn is_same(a: &Array, b: &Array, depth: usize) -> bool {
    if a.node.scalar != b.node.scalar || !a.layout.is_same(&b.layout) {
        return false;
    }
    if Arc::ptr_eq(&a.node, &b.node) || a.memory().is_some_and(|at| b.memory() == Some(at)) {
        return true;
    }
    let (Some(a), Some(b)) = (a.node.work(), b.node.work()) else { return false };
    match (&a.op, &b.op) {
        (Op::Literal(a), Op::Literal(b)) => a == b,
        (Op::Map(own), Op::Map(others)) if own == others && depth > 0 => {
            a.args.iter().zip(&b.args).all(|(a, b)| is_same(a, b, depth - 1))
        }
        _ => false,
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $name:literal),*) => {$(
        impl<T: Into<Operand>> std::ops::$trait<T> for &Array {
            type Output = Result<Array>;

            fn $method(self, other: T) -> Result<Array> {
                self.ufunc($name, [other.into()])
            }
        }

        impl<T: Into<Operand>> std::ops::$trait<T> for Array {
            type Output = Result<Array>;

            fn $method(self, other: T) -> Result<Array> {
                self.ufunc($name, [other.into()])
            }
        }
    )*};
}

operators!(Add add "add", Sub sub "subtract", Mul mul "multiply", Div div "divide");
