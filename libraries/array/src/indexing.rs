//! Masks and integer indices: selecting, gathering and adding.

use weld::Scalar;

use crate::dtype::common_type;
use crate::elementwise::{consult, map};
use crate::layout::{Layout, broadcast_shapes};
use crate::node::{Demand, Op, Work};
use crate::{Array, Check, Dims, Error, Operand, Result};

/// What reading an element at a computed position takes, in nanoseconds.
pub(crate) const GATHER_COST: f32 = 0.5;

impl Array {
    /// The elements, or the rows, at which a mask over the leading axes is true. It is open.
    pub fn select(&self, mask: &Array) -> Result<Array> {
        if let Some(((outer, values), (same, inner))) = self.as_selection().zip(mask.as_selection())
            && outer.is_same(&same)
            && mask.dtype == Scalar::Bool.into()
        {
            return Array::compressed(outer.ufunc("logical_and", [inner.into()])?, &values, &[]);
        }
        let row = &self.shape()[mask.rank().min(self.rank())..];
        if row.contains(&0) {
            return Err(Error::unsupported("a selection of empty rows"));
        }
        Array::compressed(self.stretch(mask)?, self, row)
    }

    /// A mask over the leading axes, in the whole shape.
    pub(crate) fn stretch(&self, mask: &Array) -> Result<Array> {
        let (shape, leading) = (self.closed()?.shape(), mask.closed()?.shape());
        if mask.dtype != Scalar::Bool.into() || leading.is_empty() || !shape.starts_with(leading) {
            return Err(Error::Invalid(format!("{mask:?} is no mask for {self:?}")));
        }
        mask.followed_by(&shape[leading.len()..])
    }

    /// With more axes at the end, along which it is repeated.
    pub(crate) fn followed_by(&self, more: &[usize]) -> Result<Array> {
        let mut layout = self.closed()?.layout.clone();
        layout.shape.extend_from_slice(more);
        layout.strides.extend(more.iter().map(|_| 0));
        Ok(self.viewed(layout))
    }

    pub(crate) fn compressed(mask: Array, values: &Array, row: &[usize]) -> Result<Array> {
        let values = values.broadcast_to(mask.shape())?;
        if mask.layout.size() == 0 {
            let shape: Dims<_> = [0].iter().chain(row).copied().collect();
            return values.viewed(Layout::contiguous(&shape)).copy();
        }
        let dtype = values.dtype;
        let work = Work::new(Op::Compress, &Array::open_shape(row), [mask, values]);
        Ok(Array::of(dtype.scalar(), work, 0.0).typed(dtype))
    }

    /// The mask and the values, if it is a selection of single elements that is yet to be made.
    pub(crate) fn as_selection(&self) -> Option<(Array, Array)> {
        let work =
            self.node.work().filter(|work| matches!(work.op, Op::Compress) && self.rank() == 1)?;
        Some((work.args[0].clone(), work.args[1].clone().typed(self.dtype)))
    }

    /// The positions of the true elements of the flattened array. It is open.
    pub fn flatnonzero(&self) -> Result<Array> {
        let mask = self.closed()?.cast(Scalar::Bool.into())?;
        Array::compressed(mask, &Array::positions(Layout::contiguous(self.shape())), &[])
    }

    /// For each axis, the indices of the true elements along it. They are open.
    pub fn nonzero(&self) -> Result<Vec<Array>> {
        let mask = self.closed()?.cast(Scalar::Bool.into())?;
        let along = |axis: usize| {
            let strides = (0..self.rank()).map(|other| isize::from(other == axis)).collect();
            let indices =
                Array::positions(Layout { shape: self.shape().into(), strides, offset: 0 });
            Array::compressed(mask.clone(), &indices, &[])
        };
        (0..self.rank()).map(along).collect()
    }

    /// Indexes consecutive axes from `axis` on, each with an array of integers. Those broadcast, and
    /// their shape takes the place of the axes. Negative indices count from the end.
    pub fn take(&self, axis: isize, indices: &[Array]) -> Result<Array> {
        let (positions, are_valid) = self.positions_of(self.axis(axis)?, indices)?;
        let (scalar, positions) = (self.dtype.scalar(), positions.copy()?);
        let taken =
            consult("lookup($b, $a)", scalar, [&positions], self, GATHER_COST)?.typed(self.dtype);
        Ok(taken.demanding(are_valid))
    }

    /// The array as it is after NumPy's `add.at`, which adds a value for each index, also for one that
    /// is repeated. The indices are those of the leading axes.
    pub fn add_at(&self, indices: &[Array], values: impl Into<Operand>) -> Result<Array> {
        let (scalar, values) = (self.dtype.number()?, values.into());
        if scalar == Scalar::Bool || common_type(&[self.into(), values.clone()])? != scalar {
            return Err(Error::unsupported(format_args!("adding these values to {}", self.dtype)));
        }
        let whole = self.packed()?;
        let (positions, are_valid) = whole.positions_of(0, indices)?;
        let sums = whole.scatter("+", positions, &values.to_array(self.dtype)?)?;
        Ok(sums.demanding(are_valid))
    }

    /// How often each number up to the greatest occurs in this vector, or else the sum of its
    /// weights. It is open, and at least `least` long. No number may be negative.
    pub fn bincount(&self, weights: Option<&Array>, least: usize) -> Result<Array> {
        let labels = self.closed()?.as_indices()?;
        let weights = match weights {
            None => Array::scalar(1i64),
            Some(weights) if weights.closed()?.shape() == self.shape() => {
                weights.cast(Scalar::F64.into())?
            }
            Some(_) => return Err(Error::Invalid("there is not one weight for each label".into())),
        };
        if self.rank() != 1 || self.layout.size() == 0 {
            return Err(Error::unsupported(format_args!("counting {self:?}")));
        }
        let greatest = self.max(&[0])?;
        let len = map(
            "max(i64($a), $b - 1L) + 1L",
            Scalar::I64,
            [&greatest, &Array::scalar(least as i64)],
        )?;
        let zeros = Array::of(
            weights.dtype.scalar(),
            Work::new(Op::Zeros, &Array::open_shape(&[]), [len]),
            0.0,
        );
        let condition = map("$a >= $T(0)", Scalar::Bool, [self])?.all()?;
        let are_valid = Demand { check: Check::IndexInRange, condition, is_implied: true };
        Ok(zeros.scatter("+", labels, &weights)?.demanding(are_valid))
    }

    /// Merges values into this array, which is contiguous and all of its node.
    pub(crate) fn scatter(
        &self,
        op: &'static str,
        positions: Array,
        values: &Array,
    ) -> Result<Array> {
        let values = values.broadcast_to(positions.shape())?;
        if positions.layout.size() == 0 {
            return self.copy();
        }
        let work = Work::new(Op::Scatter(op), self.shape(), [positions, values, self.flat()]);
        Ok(Array::of(self.dtype.scalar(), work, 0.0))
    }

    /// Where in the node the indexed elements lie, and whether all indices are valid.
    pub(crate) fn positions_of(&self, first: usize, indices: &[Array]) -> Result<(Array, Demand)> {
        let (layout, axes) = (&self.closed()?.layout, first..first + indices.len());
        if indices.is_empty() || axes.end > self.rank() {
            return Err(Error::Invalid(format!(
                "{self:?} does not take {} indices",
                indices.len()
            )));
        }
        let common = broadcast_shapes(indices.iter().map(Array::shape))?;
        if layout.size() == 0 || common.contains(&0) {
            return Err(Error::unsupported("indexing with nothing, or into nothing"));
        }
        let mut others = layout.clone();
        others.shape.drain(axes.clone());
        others.strides.drain(axes.clone());
        others.shape.insert_from_slice(first, &common);
        others.strides.insert_many(first, common.iter().map(|_| 0));
        let is_origin =
            others.offset == 0 && others.axes().all(|(len, stride)| len == 1 || stride == 0);
        let shape = others.shape.clone();
        let mut positions = (!is_origin).then(|| Array::positions(others));
        let mut are_valid: Option<Array> = None;
        for (index, axis) in indices.iter().zip(axes.clone()) {
            let (index, len) =
                (index.closed()?.as_indices()?, Array::scalar(layout.shape[axis] as i64));
            let is_valid =
                map("u64($a + $b) < u64($b + $b)", Scalar::Bool, [&index, &len])?.all()?;
            are_valid = Some(match are_valid {
                Some(others) => map("$a & $b", Scalar::Bool, [&others, &is_valid])?,
                None => is_valid,
            });
            let mut steps = map("select($a < 0L, $a + $b, $a)", Scalar::I64, [&index, &len])?;
            if layout.strides[axis] != 1 {
                // A bad index must not overflow into a good position.
                let args = [&steps, &len, &Array::scalar(layout.strides[axis] as i64)];
                steps = map("i64(min(u64($a), u64($b))) * $c", Scalar::I64, args)?;
            }
            let steps = steps.followed_by(&layout.shape[axes.end..])?;
            positions = Some(match positions {
                Some(positions) => (positions + steps)?,
                None => steps,
            });
        }
        let (positions, condition) = positions.zip(are_valid).expect("there is an index");
        // Beyond the first axis of a whole node lies nothing else.
        let is_implied = axes == (0..1) && self.is_packed();
        let demand = Demand { check: Check::IndexInRange, condition, is_implied };
        Ok((positions.broadcast_to(&shape)?, demand))
    }
}
