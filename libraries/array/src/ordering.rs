//! Sorting, and what follows from the order of elements. A NaN comes after every number.

use weld::{Object, Scalar};

use crate::elementwise::{consult, map};
use crate::{Array, Check, Error, Result};

/// What one step of a binary search takes, in nanoseconds.
const SEARCH_STEP_COST: f32 = 0.5;

pub(crate) const SORT: &str = "sort(row, |a, b| compare(a, b))";
const SORT_WITH_POSITIONS: &str = "sort(result(for(row, appender, |b, i, x| merge(b, {x, i}))), \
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

impl Side {
    /// The [`Formula`](crate::Formula) of the place of `$a` in the sorted vector `$b`.
    pub fn search(self) -> &'static str {
        match self {
            Side::Left => search!("(x < $a) | (($a != $a) & (x == x))"),
            Side::Right => search!("(x <= $a) | ($a != $a)"),
        }
    }
}

impl Array {
    /// Each line along an axis, in ascending order.
    pub fn sort(&self, axis: isize) -> Result<Array> {
        if self.is_open() && self.rank() == 1 && self.axis(axis).is_ok() {
            self.dtype.number()?;
            let sorted = Object::fragment(&format!("|row| {SORT}"), [&self.to_vector()?])?;
            return Array::from_object_of_size(sorted, self.known_size());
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
    pub(crate) fn has_neighbours(&self, formula: &'static str, axis: isize) -> Result<Array> {
        let count = self.shape()[self.axis(axis)?].saturating_sub(1);
        map(
            formula,
            Scalar::Bool,
            [&self.slice(axis, 0, count, 1)?, &self.slice(axis, 1, count, 1)?],
        )?
        .all()
    }

    /// Where in this vector each of `values` would go. It fails [`Check::Ascending`] unless the vector
    /// is sorted.
    pub fn searchsorted(&self, values: &Array, side: Side) -> Result<Array> {
        if self.closed()?.rank() != 1 || self.layout.size() == 0 {
            return Err(Error::unsupported(format_args!("searching {self:?}")));
        }
        let [sorted, values] = self.promoted(values.closed()?)?;
        let cost = SEARCH_STEP_COST * (self.layout.size() as f32).log2();
        let found =
            consult(side.search(), Scalar::I64, [&values.copy()?], &sorted.packed()?, cost)?;
        let is_sorted = sorted.has_neighbours("compare($a, $b) <= 0", 0)?;
        Ok(found.checked(Check::Ascending, is_sorted))
    }
}
