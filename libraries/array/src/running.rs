//! Running sums and products. They go in order, so that floats round as NumPy's do.

use weld::Object;

use crate::layout::{Layout, common_order};
use crate::lower::MOST_WRITTEN_OUT;
use crate::reductions::total_type;
use crate::{Array, Dims, Result};

/// Shorter rows do not repay a vector of totals for each.
const LEAST_ROW: usize = 64;

/// Both give the builder `b` the totals of the `n` rows of `k` elements that begin at `first` in `v`.
const OF_ELEMENTS: &str = "iterate({b, 0L, $T($neutral)}, |s| \
    let total = s.$2 $op $T(lookup(v, first + s.$1)); \
    {{merge(s.$0, total), s.$1 + 1L, total}, s.$1 + 1L < n}).$0";
const OF_ROWS: &str = "iterate({b, 0L, map(rangeiter(0L, k, 1L), |i| $T($neutral))}, |s| \
    let totals = map(rangeiter(0L, k, 1L), |i| lookup(s.$2, i) $op $T(lookup(v, first + s.$1 * k + i))); \
    {{for(totals, s.$0, |b, i, total| merge(b, total)), s.$1 + 1L, totals}, s.$1 + 1L < n}).$0";

impl Array {
    /// The running sums along an axis, or else of the flattened array.
    pub fn cumsum(&self, axis: Option<isize>) -> Result<Array> {
        self.running_totals("+", "-0.0", axis)
    }

    /// The running products along an axis, or else of the flattened array.
    pub fn cumprod(&self, axis: Option<isize>) -> Result<Array> {
        self.running_totals("*", "1.0", axis)
    }

    fn running_totals(&self, op: &str, neutral: &str, axis: Option<isize>) -> Result<Array> {
        let Some(axis) = axis else {
            return self.flattened()?.running_totals(op, neutral, Some(0));
        };
        let (scalar, axis) = (self.dtype.number().map(total_type)?, self.axis(axis)?);
        if self.closed()?.layout.size() == 0 {
            return self.cast(scalar.into())?.copy();
        }
        // It follows the memory, unless that has short rows.
        let wanted = common_order(self.rank(), [&self.layout].into_iter());
        let mut order = wanted.clone();
        let faster = order.iter().rev().take_while(|&&other| other != axis);
        let mut row: usize = faster.map(|&other| self.shape()[other]).product();
        if row < LEAST_ROW {
            order =
                order.into_iter().filter(|&other| other != axis).chain([axis]).collect::<Dims<_>>();
            row = 1;
        }
        let (len, size) = (self.shape()[axis], self.layout.size());
        let step = if row == 1 { OF_ELEMENTS } else { OF_ROWS };
        let step =
            step.replace("$T", scalar.name()).replace("$op", op).replace("$neutral", neutral);
        let known =
            if len <= MOST_WRITTEN_OUT { format!("let n = {len}L;") } else { String::new() };
        let all = match size / len / row {
            1 => format!("let first = 0L; {step}"),
            _ => format!(
                "for(rangeiter(0L, lines, 1L), b, |b, line, e| let first = line * n * {}; {step})",
                if row == 1 { "1L" } else { "k" }
            ),
        };
        let code = format!("|v, lines, n, k| {known} let b = appender[{scalar}]; result({all})");
        let elements = self.viewed(self.layout.permuted(&order)).to_vector()?;
        let [lines, n, k] = [size / len / row, len, row].map(|count| Object::new(count as i64));
        let totals = Object::fragment(&code, [&elements, &lines, &n, &k])?;
        let layout = Layout::ordered(self.shape(), &order);
        let totals = Array::from_vector(totals, &[size]).viewed(layout);
        let is_so = totals.layout.is_same(&Layout::ordered(self.shape(), &wanted));
        if is_so { Ok(totals) } else { totals.copy_in_order(&wanted) }
    }
}
