//! Reductions over any axes.

use weld::{Literal, Scalar};

use crate::elementwise::map;
use crate::layout::Layout;
use crate::lower::merging;
use crate::node::{Op, Reducer, Work};
use crate::{Array, Check, DType, Dims, Error, Result};

/// What merging an element takes, in nanoseconds.
const MERGE_COST: f32 = 0.05;
/// NumPy adds this many terms in eight plain sums, and only beyond that pairwise.
const MOST_PLAIN_TERMS: usize = 128;
/// From this length on, an ordered reduction takes its line block by block.
const LONG_LINE: usize = 1 << 15;

/// NumPy's function of that name.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "NumPy documents them")]
pub enum Reduction {
    /// With NumPy's `dtype`, if one is given.
    Sum(Option<Scalar>),
    Prod(Option<Scalar>),
    Mean,
    Var {
        ddof: f64,
    },
    Std {
        ddof: f64,
    },
    Min,
    Max,
    /// Over one axis, or over all as if the array were flat.
    ArgMin,
    ArgMax,
    Any,
    All,
    CountNonzero,
    Norm(Norm),
}

/// How `linalg.norm` measures a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Norm {
    One,
    Two,
    Infinity,
}

/// The axes that are reduced. What is built on them keeps those with length 1.
struct Over {
    is_reduced: Dims<bool>,
    skips_nan: bool,
}

impl Array {
    /// Reduces some axes, or else all. With `keepdims` they remain, with length 1.
    pub fn reduce(
        &self,
        reduction: Reduction,
        axes: Option<&[isize]>,
        keepdims: bool,
    ) -> Result<Array> {
        self.reduce_over(reduction, axes, keepdims, false)
    }

    /// As [`Array::reduce`], but without the NaNs: `nansum`, `nanmean` and so on.
    pub fn reduce_skipping_nan(
        &self,
        reduction: Reduction,
        axes: Option<&[isize]>,
        keepdims: bool,
    ) -> Result<Array> {
        self.reduce_over(reduction, axes, keepdims, self.dtype.scalar().is_float())
    }

    /// The sums over some axes.
    pub fn sum(&self, axes: &[isize]) -> Result<Array> {
        self.reduce(Reduction::Sum(None), Some(axes), false)
    }

    /// The greatest elements over some axes.
    pub fn max(&self, axes: &[isize]) -> Result<Array> {
        self.reduce(Reduction::Max, Some(axes), false)
    }

    pub(crate) fn all(&self) -> Result<Array> {
        self.reduce(Reduction::All, None, false)
    }

    fn reduce_over(
        &self,
        reduction: Reduction,
        axes: Option<&[isize]>,
        keepdims: bool,
        skips_nan: bool,
    ) -> Result<Array> {
        self.dtype.number()?;
        if self.rank() > 1 {
            self.closed()?;
        }
        let mut is_reduced: Dims<_> = self.shape().iter().map(|_| axes.is_none()).collect();
        for &axis in axes.unwrap_or_default() {
            if std::mem::replace(&mut is_reduced[self.axis(axis)?], true) {
                return Err(Error::Invalid(format!("axis {axis} is reduced twice")));
            }
        }
        if !is_reduced.contains(&true) {
            self.closed()?;
        }
        let over = Over { is_reduced, skips_nan };
        let reduced = over.apply(reduction, self)?;
        let kept = (0..self.rank()).filter(|&axis| keepdims || !over.is_reduced[axis]);
        Ok(reduced.viewed(reduced.layout.permuted(&kept.collect::<Dims<_>>())))
    }

    /// Sums the last axis, in the array's own type.
    pub(crate) fn sum_of_last(&self) -> Array {
        let is_reduced = (0..self.rank()).map(|axis| axis + 1 == self.rank()).collect();
        let sums = Over { is_reduced, skips_nan: false }.merge(Reducer::Merge("+"), self, 0);
        sums.viewed(sums.layout.permuted(&(0..self.rank() - 1).collect::<Dims<_>>()))
    }
}

fn ordered_product(scalar: Scalar, len: usize) -> Reducer {
    Reducer::OrderedProduct { by_blocks: scalar == Scalar::F64 && len >= LONG_LINE }
}

/// Weld text for the product of a vector `r` of floats, which overflows only where NumPy's does.
pub fn product_code(scalar: Scalar, expected_len: usize) -> String {
    merging(ordered_product(scalar, expected_len), scalar, "x").finished
}

/// The type of sums and products.
pub(crate) fn total_type(scalar: Scalar) -> Scalar {
    match scalar {
        _ if scalar.is_float() => scalar,
        _ if scalar.is_signed() || scalar == Scalar::Bool => Scalar::I64,
        _ => Scalar::U64,
    }
}

impl Over {
    fn apply(&self, reduction: Reduction, x: &Array) -> Result<Array> {
        let scalar = x.dtype.scalar();
        let float = DType::from(if scalar.is_float() { scalar } else { Scalar::F64 });
        let truths = || x.cast(Scalar::Bool.into());
        match reduction {
            Reduction::Sum(to) => self.total("+", &self.without_nan(x, 0)?, to),
            Reduction::Prod(to) => self.total("*", &self.without_nan(x, 1)?, to),
            Reduction::Mean => self.mean(x)?.cast(float),
            Reduction::Var { ddof } => self.variance(x, ddof)?.cast(float),
            Reduction::Std { ddof } => self.variance(x, ddof)?.cast(float)?.ufunc("sqrt", []),
            Reduction::Min => self.extreme("min", x),
            Reduction::Max => self.extreme("max", x),
            Reduction::ArgMin => self.position("min", x),
            Reduction::ArgMax => self.position("max", x),
            Reduction::Any => Ok(self.truth("max", &truths()?)),
            Reduction::All => Ok(self.truth("min", &truths()?)),
            Reduction::CountNonzero => self.total("+", &truths()?, None),
            Reduction::Norm(norm) => {
                let x = x.cast(float)?;
                match norm {
                    Norm::One => self.total("+", &x.ufunc("absolute", [])?, None),
                    Norm::Two => self.total("+", &x.ufunc("square", [])?, None)?.ufunc("sqrt", []),
                    Norm::Infinity => self.extreme("max", &x.ufunc("absolute", [])?),
                }
            }
        }
    }

    fn without_nan(&self, x: &Array, instead: i64) -> Result<Array> {
        let (scalar, formulas) =
            (x.dtype.scalar(), ["select($a == $a, $a, $T(0))", "select($a == $a, $a, $T(1))"]);
        if self.skips_nan { map(formulas[instead as usize], scalar, [x]) } else { Ok(x.clone()) }
    }

    fn total(&self, op: &'static str, x: &Array, to: Option<Scalar>) -> Result<Array> {
        let to = to.unwrap_or(total_type(x.dtype.scalar()));
        let x = x.cast(to.into())?;
        let identity = i64::from(op == "*");
        match to {
            Scalar::Bool => Ok(self.truth(if op == "+" { "max" } else { "min" }, &x)),
            _ if op == "*" && to.is_float() => {
                Ok(self.merge(ordered_product(to, self.length(&x)), &x, identity))
            }
            // In doubles, the order of the terms costs no accuracy.
            Scalar::F32 => {
                self.merge(Reducer::Merge(op), &x.converted(Scalar::F64), 0).cast(to.into())
            }
            Scalar::F64
                if !self.is_reduced.contains(&false) || self.length(&x) > MOST_PLAIN_TERMS =>
            {
                Ok(self.merge(Reducer::AccurateSum, &x, 0))
            }
            _ => Ok(self.merge(Reducer::Merge(op), &x, identity)),
        }
    }

    fn truth(&self, op: &'static str, x: &Array) -> Array {
        let bytes = x.converted(Scalar::U8);
        self.merge(Reducer::Merge(op), &bytes, i64::from(op == "min")).converted(Scalar::Bool)
    }

    /// How many elements count, as doubles.
    fn count(&self, x: &Array) -> Result<Array> {
        if !self.skips_nan && !x.is_open() {
            return Ok(Array::scalar(self.length(x) as f64));
        }
        let counted = map(if self.skips_nan { "$a == $a" } else { "true" }, Scalar::Bool, [x])?;
        self.total("+", &counted, None)?.cast(Scalar::F64.into())
    }

    fn length(&self, x: &Array) -> usize {
        x.shape().iter().zip(&self.is_reduced).map(|(&len, &is)| if is { len } else { 1 }).product()
    }

    fn mean(&self, x: &Array) -> Result<Array> {
        self.total("+", &self.without_nan(x, 0)?, Some(Scalar::F64))? / self.count(x)?
    }

    fn variance(&self, x: &Array, ddof: f64) -> Result<Array> {
        let mut mean = self.mean(x)?;
        if x.is_open() {
            mean = mean.reshape(&[])?;
        }
        let (square, quotient) = match self.skips_nan {
            true => (
                "let d = f64($a) - $b; select($a == $a, d * d, 0.0)",
                "select($b > $c, $a / ($b - $c), 1e999 - 1e999)",
            ),
            false => ("let d = f64($a) - $b; d * d", "$a / max($b - $c, 0.0)"),
        };
        let squares = self.total("+", &map(square, Scalar::F64, [x, &mean])?, None)?;
        map(quotient, Scalar::F64, [&squares, &self.count(x)?, &Array::scalar(ddof)])
    }

    fn extreme(&self, op: &'static str, x: &Array) -> Result<Array> {
        let extremes = match x.dtype.scalar() {
            Scalar::Bool => self.truth(op, x),
            scalar if scalar.is_float() => {
                self.merge(Reducer::Extreme { op, keeps_nan: !self.skips_nan }, x, 0)
            }
            _ => self.merge(Reducer::Merge(op), x, 0),
        };
        self.demanding_elements(extremes, x, false)
    }

    fn position(&self, op: &'static str, x: &Array) -> Result<Array> {
        let count = self.is_reduced.iter().filter(|&&is| is).count();
        if count != 1 && count != x.rank() {
            return Err(Error::Invalid("a position is along one axis, or along all".into()));
        }
        let keys = match (x.dtype.scalar(), self.skips_nan, op) {
            (Scalar::Bool, ..) => x.converted(Scalar::U8),
            (scalar, true, "min") => map("select($a == $a, $a, $T(1e999))", scalar, [x])?,
            (scalar, true, _) => map("select($a == $a, $a, $T(-1e999))", scalar, [x])?,
            _ => x.clone(),
        };
        let reducer = Reducer::Position { op, by_blocks: self.length(x) >= LONG_LINE };
        // Unlike other reductions, NumPy gives these in C order.
        let positions = self.merge(reducer, &keys, 0);
        let is_ordered = positions.layout.is_contiguous();
        let positions = if is_ordered { positions } else { positions.copy()? };
        self.demanding_elements(positions, x, self.skips_nan)
    }

    fn demanding_elements(&self, result: Array, x: &Array, demands_numbers: bool) -> Result<Array> {
        if self.length(x) == 0 {
            return Err(Error::Invalid(Check::HasElement.failure().into()));
        }
        if !x.is_open() && !demands_numbers {
            return Ok(result);
        }
        let counted = map(if demands_numbers { "$a == $a" } else { "true" }, Scalar::Bool, [x])?;
        Ok(result.checked(Check::HasElement, self.truth("max", &counted).all()?))
    }

    /// `identity` is the result of no elements.
    fn merge(&self, reducer: Reducer, x: &Array, identity: i64) -> Array {
        let scalar = if matches!(reducer, Reducer::Position { .. }) {
            Scalar::I64
        } else {
            x.dtype.scalar()
        };
        let kept_len = |(&len, &is_reduced): (&usize, &bool)| if is_reduced { 1 } else { len };
        let shape: Dims<_> = x.shape().iter().zip(&self.is_reduced).map(kept_len).collect();
        let length = self.length(x);
        if length == 0 {
            return Array::full(&shape, Literal::number(scalar, identity));
        }
        let order = x.layout.order();
        let long_axes = |is_reduced: bool| {
            let axes =
                order.iter().copied().filter(move |&axis| self.is_reduced[axis] == is_reduced);
            axes.filter(|&axis| x.shape()[axis] != 1).collect::<Dims<_>>()
        };
        let (kept, mut reduced) = (long_axes(false), long_axes(true));
        let is_ordered =
            matches!(reducer, Reducer::Position { .. } | Reducer::OrderedProduct { .. });
        if is_ordered {
            reduced.sort_unstable();
        }
        let layout = Layout::ordered(&shape, &order);
        // Down many rows, it is better to follow the memory and keep a total for each column.
        let stride = |axis: Option<&usize>| axis.map(|&axis| x.layout.strides[axis].unsigned_abs());
        let is_down_rows =
            stride(kept.last()).is_some_and(|own| Some(own) < stride(reduced.first()));
        let is_sweep = !is_ordered && is_down_rows && length >= layout.size() / 16;

        let own_shape = x.layout.permuted(&kept).shape;
        let arg =
            x.viewed(x.layout.permuted(&kept.into_iter().chain(reduced).collect::<Dims<_>>()));
        let work = Work::new(Op::Reduce { reducer, is_sweep }, &own_shape, [arg]);
        Array::of(scalar, work, MERGE_COST * length as f32).viewed(layout)
    }
}
