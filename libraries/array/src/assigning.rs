//! What an array holds after an assignment through a mask or at integer indices.
//!
//! No builder overwrites. So each element finds out which value it gets, if any, and reads that.

use weld::{Literal, Scalar};

use crate::elementwise::{consult, map};
use crate::indexing::GATHER_COST;
use crate::layout::{Layout, common_order};
use crate::{Array, Check, Error, Operand, Result};

impl Array {
    /// The array as it is after `array[mask] = values`, with its axes in memory in the same order.
    /// The values are a scalar, one row, or one of those for each true element.
    pub fn with_selection(&self, mask: &Array, values: impl Into<Operand>) -> Result<Array> {
        let (stretched, values) = (self.stretch(mask)?, values.into().to_array(self.dtype)?);
        let row = &self.shape()[mask.rank()..];
        let values = match values.as_selection() {
            Some((its_mask, values)) if its_mask.is_same(&stretched) => values,
            _ if values.closed()?.rank() <= row.len() => values.broadcast_to(row)?,
            _ if values.shape()[0] == 1 => values.at(0, 0)?.broadcast_to(row)?,
            _ => return self.with_each_selected(mask, &values),
        };
        stretched.choose(values, self)?.in_order_of(self)
    }

    /// It fails [`Check::SameLength`] unless there is a value, or a row, for each true element.
    fn with_each_selected(&self, mask: &Array, values: &Array) -> Result<Array> {
        let (count, row) = (values.shape()[0], &self.shape()[mask.rank()..]);
        let values = values.broadcast_to(&[&[count], row].concat())?;
        let totals = mask.cumsum(None)?;
        let is_count = totals.at(0, -1)?.ufunc("equal", [(count as i64).into()])?;
        let numbers =
            map("select($a, $b - 1L, -1L)", Scalar::I64, [mask, &totals.reshape(mask.shape())?])?;
        let sources = if row.is_empty() {
            numbers
        } else {
            let within = Array::positions(Layout::contiguous(row));
            ((numbers.followed_by(row)? * within.layout.size() as i64)? + within)?
        };
        Ok(self.overwritten(&sources, &values)?.checked(Check::SameLength, is_count))
    }

    /// `places` is a view of the positions that this array has once it is dense. `indices` index
    /// that from the axis `first` on.
    pub(crate) fn with_scattered(
        &self,
        places: &Array,
        first: usize,
        indices: &[Array],
        values: &Array,
    ) -> Result<Array> {
        let (positions, are_valid) = places.positions_of(first, indices)?;
        let greatest = |marks: &Array, none: i64| -> Result<Array> {
            let none = Literal::number(marks.dtype.scalar(), none);
            let unmarked = Array::full(&[self.layout.size()], none);
            let layout = Layout::ordered(self.shape(), &self.layout.order());
            Ok(unmarked.scatter("max", positions.clone(), marks)?.viewed(layout))
        };
        if values.closed()?.rank() == 0 {
            let is_written = greatest(&Array::scalar(1u8), 0)?;
            return Ok(is_written.choose(values, self)?.in_order_of(self)?.demanding(are_valid));
        }
        let values = values.broadcast_to(positions.shape())?;
        // NumPy visits several axes of indices in the order of its operands' memory.
        let is_in_order =
            |array: &Array| common_order(array.rank(), [&array.layout].into_iter()).is_sorted();
        if indices.iter().any(|index| index.rank() > 1)
            && !indices.iter().chain([&values]).all(is_in_order)
        {
            return Err(Error::unsupported("assigning at indices that are not in C order"));
        }
        let numbers = Array::positions(Layout::contiguous(values.shape()));
        let is_few = i32::try_from(values.layout.size()).is_ok();
        let last = greatest(&if is_few { numbers.converted(Scalar::I32) } else { numbers }, -1)?;
        Ok(self.overwritten(&last, &values)?.demanding(are_valid))
    }

    /// Each element is the one of the flattened `values` that its source names. With a negative
    /// source, it stays.
    fn overwritten(&self, sources: &Array, values: &Array) -> Result<Array> {
        let formula = "select(i64($a) < 0L, $b, peek($c, i64($a)))";
        let new =
            consult(formula, self.dtype.scalar(), [sources, self], &values.packed()?, GATHER_COST)?;
        new.typed(self.dtype).in_order_of(self)
    }
}
