//! NumPy's keys: what stands between square brackets, for reading and for writing.

use weld::Scalar;

use crate::layout::Layout;
use crate::{Array, Dims, Error, Operand, Result};

/// One item of a key.
#[derive(Clone, Debug)]
pub enum Index {
    /// Python's `start:stop:step`.
    Slice([Option<isize>; 3]),
    /// One index of an axis, which may count from the end.
    At(isize),
    /// `None`.
    NewAxis,
    /// `...`.
    Rest,
    /// Integers, or a mask.
    Array(Array),
}

impl Index {
    /// The array, if it holds booleans.
    pub fn as_mask(&self) -> Option<&Array> {
        match self {
            Index::Array(mask) if mask.dtype == Scalar::Bool.into() => Some(mask),
            _ => None,
        }
    }

    /// How many axes it takes.
    fn axes(&self) -> usize {
        match self {
            Index::NewAxis | Index::Rest => 0,
            _ => self.as_mask().map_or(1, Array::rank),
        }
    }
}

/// What is left of a key once its slices and integers have made a view.
struct Keyed {
    view: Array,
    /// The axis of the view from which `arrays` index it.
    first: usize,
    arrays: Vec<Array>,
}

impl Keyed {
    fn only_mask(&self) -> Option<&Array> {
        match &self.arrays[..] {
            [mask] if mask.dtype == Scalar::Bool.into() => Some(mask),
            _ => None,
        }
    }

    /// A mask among these would make an open axis that is not the first.
    fn integers(&self) -> Result<&[Array]> {
        let has_mask = self.arrays.iter().any(|array| array.dtype == Scalar::Bool.into());
        if has_mask { Err(Error::OpenLength) } else { Ok(&self.arrays) }
    }
}

impl Array {
    /// `array[key]`. A mask that is not the key's only array, or that selects along a later axis,
    /// gives [`Error::OpenLength`]: the indices of its true elements can take its place.
    pub fn index(&self, key: &[Index]) -> Result<Array> {
        if let [only] = key
            && let Some(mask) = only.as_mask()
        {
            return self.select(mask);
        }
        let keyed = self.keyed(key)?;
        match keyed.only_mask() {
            _ if keyed.arrays.is_empty() => Ok(keyed.view),
            Some(mask) if keyed.first == 0 => keyed.view.select(mask),
            _ => keyed.view.take(keyed.first as isize, keyed.integers()?),
        }
    }

    /// The array as it is after `array[key] = values`, with its axes in memory in the same order.
    /// The key has an array, and its masks are limited as for [`Array::index`]. Where an index is
    /// repeated, the last value remains.
    pub fn with_assigned(&self, key: &[Index], values: impl Into<Operand>) -> Result<Array> {
        let values = values.into().to_array(self.dtype)?;
        let places = Array::positions(Layout::ordered(self.shape(), &self.layout.order()));
        let keyed = places.keyed(key)?;
        match keyed.only_mask().filter(|_| keyed.view.layout.is_same(&places.layout)) {
            Some(mask) if keyed.first == 0 => self.with_selection(mask, values),
            Some(mask) if values.rank() == 0 => {
                let later = &self.closed()?.shape()[keyed.first + mask.rank()..];
                mask.followed_by(later)?.choose(values, self)?.in_order_of(self)
            }
            _ => self.with_scattered(&keyed.view, keyed.first, keyed.integers()?, &values),
        }
    }

    fn keyed(&self, key: &[Index]) -> Result<Keyed> {
        let invalid = || Error::Invalid(format!("this key does not suit {self:?}"));
        let rest = self.rank().checked_sub(key.iter().map(Index::axes).sum());
        let rests = key.iter().filter(|item| matches!(item, Index::Rest)).count();
        let rest = rest.filter(|_| rests <= 1).ok_or_else(invalid)?;
        let (mut view, mut axis) = (self.closed()?.clone(), 0);
        let (mut arrays, mut indexed, mut first) = (Vec::new(), Dims::new(), 0);
        for item in key {
            match item {
                Index::Rest => axis += rest,
                Index::NewAxis => (view, axis) = (view.expand_dims(axis as isize)?, axis + 1),
                &Index::Slice(bounds) => (view, axis) = (view.sliced(axis, bounds)?, axis + 1),
                &Index::At(index) => view = view.at(axis, index)?,
                Index::Array(array) => {
                    let own = axis..axis + item.axes();
                    if let Some(mask) = item.as_mask()
                        && (own.is_empty() || *mask.closed()?.shape() != view.shape()[own.clone()])
                    {
                        return Err(invalid());
                    }
                    first = if arrays.is_empty() { axis } else { first };
                    arrays.push(array.clone());
                    axis = own.end;
                    indexed.extend(own);
                }
            }
        }
        // The shape of the arrays comes first if anything parts them, or parts them from an integer.
        let counts = |item: &Index| matches!(item, Index::At(_) | Index::Array(_));
        if key.split(|item| !counts(item)).filter(|run| !run.is_empty()).count() > 1 {
            let others = (0..view.rank()).filter(|axis| !indexed.contains(axis));
            let order: Dims<_> = indexed.iter().copied().chain(others).collect();
            (view, first) = (view.transpose(&order)?, 0);
        }
        Ok(Keyed { view, first, arrays })
    }

    /// Bounds count from the end if they are negative, and are cut to the axis.
    fn sliced(&self, axis: usize, [start, stop, step]: [Option<isize>; 3]) -> Result<Array> {
        let (len, step) = (self.shape()[axis] as isize, step.unwrap_or(1));
        let (from, to) = match step {
            0 => return Err(Error::Invalid("a slice has a step of zero".into())),
            1.. => (0, len),
            _ => (len - 1, -1),
        };
        let cut = |bound: isize| {
            (if bound < 0 { bound + len } else { bound }).clamp(from.min(to), from.max(to))
        };
        let (start, stop) = (start.map_or(from, cut), stop.map_or(to, cut));
        let distance = ((stop - start) * step.signum()).max(0) as usize;
        let count = distance.div_ceil(step.unsigned_abs());
        self.slice(axis as isize, start.max(0) as usize, count, step)
    }

    /// One index of an axis, without that axis.
    pub(crate) fn at(&self, axis: usize, index: isize) -> Result<Array> {
        let from_start = if index < 0 { index + self.shape()[axis] as isize } else { index };
        let mut part = self.slice(axis as isize, from_start as usize, 1, 1)?;
        part.layout.shape.remove(axis);
        part.layout.strides.remove(axis);
        Ok(part)
    }
}
