//! Weld code that takes whole lines of an array, for work that no loop over elements can do.

use weld::Object;

use crate::{Array, Dims, Error, Result};

/// What some code has made of each line along an axis.
pub struct Lines {
    /// The lines one after another.
    vector: Object<'static>,
    /// The shape with the axis last, and which axes those were.
    shape: Dims<usize>,
    order: Dims<usize>,
}

impl Array {
    /// `code` makes of the vector `row` another of the same length.
    pub(crate) fn along(&self, axis: isize, code: &str) -> Result<Lines> {
        self.dtype.number()?;
        let (rows, order) = self.closed()?.with_axis_last(self.axis(axis)?);
        let (size, len) = (rows.layout.size(), rows.shape()[rows.rank() - 1]);
        if size == 0 {
            return Err(Error::unsupported("this operation on no elements"));
        }
        let vector = if size == len {
            Object::fragment(&format!("|row| {code}"), [&rows.to_vector()?])?
        } else {
            let code = format!(
                "|v, rows, n| flatten(map(rangeiter(0L, rows, 1L), |r| let row = slice(v, r * n, n); {code}))"
            );
            let [count, len] = [size / len, len].map(|number| Object::new(number as i64));
            Object::fragment(&code, [&rows.to_vector()?, &count, &len])?
        };
        Ok(Lines { vector, shape: rows.layout.shape, order })
    }
}

impl Lines {
    /// The array of `part`, an expression of each element `x`, with the axes where they were.
    pub fn array(&self, part: &str) -> Result<Array> {
        let vector = match part {
            "x" => self.vector.clone(),
            _ => Object::fragment(&format!("|v| map(v, |x| {part})"), [&self.vector])?,
        };
        let back =
            (0..self.order.len()).filter_map(|axis| self.order.iter().position(|&own| own == axis));
        Array::from_vector(vector, &self.shape).transpose(&back.collect::<Dims<_>>())
    }
}
