//! Sorting, and what follows from the order of elements. A NaN comes after every number.

use weld::{Object, Scalar};

use crate::dtype::common_type;
use crate::elementwise::map;
use crate::node::{Op, Work};
use crate::{Array, Check, Error, Operand, Reduction, Result};

/// What one step of a binary search takes, in nanoseconds.
const SEARCH_STEP_COST: f32 = 0.5;

const SORT: &str = "sort(row, |a, b| compare(a, b))";
const SORT_WITH_POSITIONS: &str = "sort(result(for(row, appender, |b, i, x| merge(b, {x, i}))), \
    |a, b| compare(a.$0, b.$0))";
const COUNT_EACH: &str = "|v| sort(tovec(result(for(v, dictmerger[?, i64, +], |b, i, x| merge(b, {x, 1L})))), \
    |a, b| compare(a.$0, b.$0))";

/// Every lane takes the same number of steps.
macro_rules! search {
    ($precedes:literal) => {
        concat!(
            "let found = iterate({0L, len($b)}, |s| let half = shr(s.$1, 1L); let x = peek($b, s.$0 + half); \
            {{select(", $precedes, ", s.$0 + s.$1 - half, s.$0), half}, half > 0L}); found.$0"
        )
    };
}

/// Where among equal elements a search ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Side {
    Left,
    Right,
}

impl Array {
    /// Each line along an axis, in ascending order.
    pub fn sort(&self, axis: isize) -> Result<Array> {
        if self.is_open() && self.rank() == 1 && self.axis(axis).is_ok() {
            self.dtype.number()?;
            return Array::from_object(Object::fragment(
                &format!("|row| {SORT}"),
                [&self.to_vector()?],
            )?);
        }
        let lines = self.along(axis, SORT)?;
        lines.array("x")?.in_order_of(self)
    }

    /// The indices that sort each line along an axis, with ties in their own order. NumPy's default
    /// sort orders ties otherwise, so they can be made to fail [`Check::NoTies`].
    pub fn argsort(&self, axis: isize, allows_ties: bool) -> Result<Array> {
        let lines = self.along(axis, SORT_WITH_POSITIONS)?;
        let indices = lines.array("x.$1")?;
        let indices = if indices.layout.is_contiguous() { indices } else { indices.copy()? };
        if allows_ties {
            return Ok(indices);
        }
        Ok(indices.checked(
            Check::NoTies,
            lines.array("x.$0")?.has_neighbours("compare($a, $b) < 0", axis)?,
        ))
    }

    /// Whether a formula holds of every element and the next along an axis.
    fn has_neighbours(&self, formula: &'static str, axis: isize) -> Result<Array> {
        let count = self.shape()[self.axis(axis)?].saturating_sub(1);
        map(
            formula,
            Scalar::Bool,
            [&self.slice(axis, 0, count, 1)?, &self.slice(axis, 1, count, 1)?],
        )?
        .all()
    }

    /// The distinct elements in ascending order, and how often each occurs. Both are open.
    pub fn unique(&self) -> Result<[Array; 2]> {
        self.dtype.number()?;
        let counted = Object::fragment(COUNT_EACH, [&self.to_vector()?])?;
        let field = |code| Array::from_object(Object::fragment(code, [&counted])?);
        Ok([field("|v| map(v, |x| x.$0)")?, field("|v| map(v, |x| x.$1)")?])
    }

    /// The medians along an axis, or else that of all elements.
    pub fn median(&self, axis: Option<isize>) -> Result<Array> {
        let (sorted, len) = self.sorted_last(axis)?;
        let middle = sorted.slice(-1, (len - 1) / 2, 2 - len % 2, 1)?;
        sorted.unless_nan(middle.reduce(Reduction::Mean, Some(&[-1]), false)?)
    }

    /// For each fraction from 0 to 1, the quantiles along an axis or that of all elements, by linear
    /// interpolation.
    pub fn quantiles(&self, fractions: &[f64], axis: Option<isize>) -> Result<Vec<Array>> {
        if matches!(self.dtype.number()?, Scalar::Bool | Scalar::F32) {
            return Err(Error::unsupported(format_args!("a quantile of {}", self.dtype)));
        }
        let (sorted, len) = self.sorted_last(axis)?;
        let quantile = |&fraction: &f64| {
            if !(0.0..=1.0).contains(&fraction) {
                return Err(Error::Invalid(format!("{fraction} is no fraction")));
            }
            let place = (len - 1) as f64 * fraction;
            let [below, above] =
                [0, 1].map(|more| sorted.at_last((place as usize + more).min(len - 1)));
            let between = "let gap = f64($b - $a); select($c < 0.5, f64($a) + gap * $c, f64($b) - gap * (1.0 - $c))";
            sorted.unless_nan(map(
                between,
                Scalar::F64,
                [&below?, &above?, &Array::scalar(place.fract())],
            )?)
        };
        fractions.iter().map(quantile).collect()
    }

    /// Sorted along an axis that is moved to the end, and the length of that.
    fn sorted_last(&self, axis: Option<isize>) -> Result<(Array, usize)> {
        let lines = match axis {
            Some(axis) => self.closed()?.with_axis_last(self.axis(axis)?).0,
            None => self.reshape(&[self.layout.size()])?,
        };
        Ok((lines.along(-1, SORT)?.array("x")?, lines.shape()[lines.rank() - 1]))
    }

    fn at_last(&self, index: usize) -> Result<Array> {
        self.slice(-1, index, 1, 1)?.reshape(&self.shape()[..self.rank() - 1])
    }

    /// `value`, but NaN for each of these sorted lines that has one.
    fn unless_nan(&self, value: Array) -> Result<Array> {
        let last = self.at_last(self.shape()[self.rank() - 1] - 1)?;
        map("select($a == $a, $b, $R($a))", value.dtype.scalar(), [&last, &value])
    }

    /// Where in this vector each of `values` would go. It fails [`Check::Ascending`] unless the vector
    /// is sorted.
    pub fn searchsorted(&self, values: &Array, side: Side) -> Result<Array> {
        if self.closed()?.rank() != 1 || self.layout.size() == 0 {
            return Err(Error::unsupported(format_args!("searching {self:?}")));
        }
        let [sorted, values] = self.promoted(values.closed()?)?;
        let formula = match side {
            Side::Left => search!("(x < $a) | (($a != $a) & (x == x))"),
            Side::Right => search!("(x <= $a) | ($a != $a)"),
        };
        let (cost, shape) =
            (SEARCH_STEP_COST * (self.layout.size() as f32).log2(), values.layout.shape.clone());
        let work = Work::new(Op::Consult(formula), &shape, [values, sorted.packed()?]);
        let is_sorted = sorted.has_neighbours("compare($a, $b) <= 0", 0)?;
        Ok(Array::of(Scalar::I64, work, cost).checked(Check::Ascending, is_sorted))
    }

    /// How many elements fall in each of some equal bins, and the edges of those. They span `range`,
    /// or else the elements. It fails [`Check::Ascending`] unless the edges are finite and distinct.
    pub fn histogram(&self, bins: usize, range: Option<(f64, f64)>) -> Result<[Array; 2]> {
        if common_type(&[self.closed()?.into(), Operand::Float(0.0)])? != Scalar::F64 || bins == 0 {
            return Err(Error::unsupported(format_args!(
                "a histogram of {} in {bins} bins",
                self.dtype
            )));
        }
        let x = self.cast(Scalar::F64.into())?;
        let (least, most) = match range {
            Some((least, most)) => (Array::scalar(least), Array::scalar(most)),
            None => {
                (x.reduce(Reduction::Min, None, false)?, x.reduce(Reduction::Max, None, false)?)
            }
        };
        let first = map("select($a == $b, $a - 0.5, $a)", Scalar::F64, [&least, &most])?;
        let last = map("select($a == $b, $b + 0.5, $b)", Scalar::F64, [&least, &most])?;
        let (span, numbers) = ((&last - &first)?, Array::arange(0, bins as i64 + 1, 1)?);
        let spaced =
            map("f64($a) * $b + $c", Scalar::F64, [&numbers, &(&span / bins as f64)?, &first])?;
        let edges = numbers.ufunc("equal", [(bins as i64).into()])?.choose(&last, spaced)?;
        let are_distinct = edges.has_neighbours("($a < $b) & ($b - $a < 1e999)", 0)?;

        // The guess is at most one bin off, and the last bin holds its right edge too.
        let guess = map(
            "($a - $b) * $c",
            Scalar::F64,
            [&x, &first, &(Array::scalar(bins as f64) / span)?],
        )?;
        let bin = "let n = len($c) - 2L; let k = i64(min(max($b, 0.0), f64(n))); \
            max(min(k - i64($a < lookup($c, k)) + i64($a >= lookup($c, k + 1L)), n), 0L)";
        let is_inside = map("i64(($a >= $b) & ($a <= $c))", Scalar::I64, [&x, &first, &last])?;
        let work = Work::new(Op::Consult(bin), x.shape(), [x.clone(), guess, edges.clone()]);
        let zeros = Array::zeros(&[bins], Scalar::I64.into());
        let counts = zeros.scatter(Array::of(Scalar::I64, work, 1.0), &is_inside)?;
        Ok([counts.checked(Check::Ascending, are_distinct), edges])
    }
}
