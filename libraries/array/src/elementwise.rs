//! Operations on each element: broadcasting, promotion and casts.

use std::sync::Arc;

use smallvec::SmallVec;
use weld::Scalar;

use crate::dtype::{common_type, holds, promote};
use crate::layout::{Layout, broadcast_shapes, common_order};
use crate::node::{Op, Work};
use crate::{Array, Check, DType, Dims, Error, Operand, Result, Ufunc};

/// What an operation that is a single instruction takes for an element, in nanoseconds.
pub(crate) const PLAIN_COST: f32 = 0.02;
/// How deep two masks are compared.
const MOST_COMPARED_DEPTH: usize = 6;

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

pub(crate) fn map_costing(
    formula: &'static str,
    result: Scalar,
    mut args: Args,
    cost: f32,
) -> Result<Array> {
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
