//! Arrays that come from no data.

use weld::{Literal, Scalar};

use crate::elementwise::map;
use crate::layout::Layout;
use crate::node::{Op, Work};
use crate::{Array, DType, Error, Result};

impl Array {
    /// Every element is `value`.
    pub fn full(shape: &[usize], value: impl Into<Literal>) -> Array {
        let repeated = Array::scalar(value).broadcast_to(shape);
        repeated.and_then(|array| array.copy()).expect("a scalar broadcasts to any shape")
    }

    /// Every element is zero.
    pub fn zeros(shape: &[usize], dtype: DType) -> Array {
        Array::full(shape, Literal::number(dtype.scalar(), 0)).typed(dtype)
    }

    /// Each element is its own position in a layout.
    pub(crate) fn positions(layout: Layout) -> Array {
        let len = layout.span().end.max(0) as usize;
        Array::of(Scalar::I64, Work::new(Op::Positions, &[len], []), 0.0).viewed(layout)
    }

    fn counting(len: usize) -> Array {
        Array::positions(Layout::contiguous(&[len]))
    }

    /// The integers from `start`, in steps, that come before `stop`.
    pub fn arange(start: i64, stop: i64, step: i64) -> Result<Array> {
        let len = steps_between((i128::from(stop) - i128::from(start)) as f64, step as f64)?;
        let [start, step] = [start, step].map(Array::scalar);
        map("$b + $a * $c", Scalar::I64, [&Array::counting(len), &start, &step])
    }

    /// The same for floats, which round as NumPy's do.
    pub fn arange_floats(start: f64, stop: f64, step: f64) -> Result<Array> {
        let len = steps_between(stop - start, step)?;
        let [start, step] = [start, (start + step) - start].map(Array::scalar);
        map("$b + f64($a) * $c", Scalar::F64, [&Array::counting(len), &start, &step])
    }

    /// `len` evenly spaced numbers from `start`, of which `stop` is the last or else the next.
    pub fn linspace(start: f64, stop: f64, len: usize, has_stop: bool) -> Result<Array> {
        let gaps = len.saturating_sub(usize::from(has_stop));
        let step = (stop - start) / gaps as f64;
        if !step.is_normal() {
            return Err(Error::unsupported("a spacing that is zero or not finite"));
        }
        let (counting, [start, step]) = (Array::counting(len), [start, step].map(Array::scalar));
        let spaced = map("f64($a) * $c + $b", Scalar::F64, [&counting, &start, &step])?;
        counting.ufunc("equal", [(gaps as i64).into()])?.choose(stop, spaced)
    }

    /// Ones on the diagonal that starts `offset` columns to the right, and zeros elsewhere.
    pub fn eye(rows: usize, columns: usize, offset: i64, dtype: DType) -> Result<Array> {
        let diagonal = (Array::counting(rows).expand_dims(1)? + offset)?;
        diagonal.ufunc("equal", [Array::counting(columns).into()])?.cast(dtype)
    }
}

fn steps_between(distance: f64, step: f64) -> Result<usize> {
    match (distance / step).ceil() {
        // Beyond this, doubles do not count exactly.
        count if count.abs() < 2f64.powi(50) && distance.abs() < 2f64.powi(53) => {
            Ok(count as usize)
        }
        _ => Err(Error::unsupported("a range of this length")),
    }
}
