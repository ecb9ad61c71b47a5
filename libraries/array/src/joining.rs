//! Operations along one axis: joining arrays, and differences.

use weld::Scalar;

use crate::dtype::common_type;
use crate::layout::{Layout, common_order};
use crate::node::{Op, Work};
use crate::{Array, Error, Operand, Result};

/// Each part is a loop to compile.
const MOST_PARTS: usize = 32;

impl Array {
    /// The parts one after another along an axis.
    pub fn concatenate(parts: &[Array], axis: isize) -> Result<Array> {
        let first =
            parts.first().ok_or_else(|| Error::Invalid("there is nothing to join".into()))?;
        if parts.len() > MOST_PARTS {
            return Err(Error::unsupported(format_args!("joining over {MOST_PARTS} arrays")));
        }
        let (axis, mut shape) = (first.axis(axis)?, first.layout.shape.clone());
        let dtype = match parts.iter().all(|part| part.dtype == first.dtype) {
            true => first.dtype,
            false => common_type(&parts.iter().map(Operand::from).collect::<Vec<_>>())?.into(),
        };
        shape[axis] = 0;
        let mut args: Vec<Array> = Vec::new();
        for part in parts {
            let its = part.closed()?.shape();
            let agrees = |other: usize| other == axis || its[other] == shape[other];
            if its.len() != shape.len() || !(0..its.len()).all(agrees) {
                return Err(Error::Invalid(format!("{part:?} does not join {first:?}")));
            }
            shape[axis] += its[axis];
            args.extend((its[axis] > 0).then(|| part.cast(dtype)).transpose()?);
        }
        let order = common_order(shape.len(), parts.iter().map(Array::layout));
        args.iter_mut().for_each(|arg| arg.layout = arg.layout.permuted(&order));
        let leading = order.iter().take_while(|&&other| other != axis).count();
        let layout = Layout::ordered(&shape, &order);
        let work = Work::new(Op::Concatenate(leading), &layout.permuted(&order).shape, args);
        Ok(Array::of(dtype.scalar(), work, 0.0).viewed(layout).typed(dtype))
    }

    /// The parts side by side along a new axis.
    pub fn stack(parts: &[Array], axis: isize) -> Result<Array> {
        let parts = parts.iter().map(|part| part.expand_dims(axis)).collect::<Result<Vec<_>>>()?;
        Array::concatenate(&parts, axis)
    }

    /// With the elements along an axis moved on by `shift`, and those at the end to the start.
    pub fn roll(&self, shift: isize, axis: isize) -> Result<Array> {
        let len = self.shape()[self.axis(axis)?];
        let moved = shift.rem_euclid(len.max(1) as isize) as usize;
        let parts =
            [self.slice(axis, len - moved, moved, 1)?, self.slice(axis, 0, len - moved, 1)?];
        Array::concatenate(&parts, axis)?.in_order_of(self)
    }

    /// Each element less the one before it along an axis. Booleans tell whether they differ.
    pub fn diff(&self, axis: isize) -> Result<Array> {
        let count = self.shape()[self.axis(axis)?].saturating_sub(1);
        let name = if self.dtype == Scalar::Bool.into() { "not_equal" } else { "subtract" };
        self.slice(axis, 1, count, 1)?.ufunc(name, [self.slice(axis, 0, count, 1)?.into()])
    }
}
