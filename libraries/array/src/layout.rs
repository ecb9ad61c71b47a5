//! Where an array's elements lie in a flat sequence.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::{Error, Result};

/// A number for each axis.
pub type Dims<T> = SmallVec<[T; 4]>;

/// Element `index` lies at `offset + Σ index[axis] * strides[axis]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The length of each axis.
    pub shape: Dims<usize>,
    /// In elements, and of any sign. That of an axis of length 1 means nothing.
    pub strides: Dims<isize>,
    /// The position of the first element.
    pub offset: isize,
}

/// The shape to which all of `shapes` stretch.
pub fn broadcast_shapes<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Result<Dims<usize>> {
    let mut common = Dims::new();
    for shape in shapes {
        common.insert_many(0, (common.len()..shape.len()).map(|_| 1));
        for (own, &other) in common.iter_mut().rev().zip(shape.iter().rev()) {
            match (*own, other) {
                (1, _) => *own = other,
                (_, 1) => {}
                (own, _) if own == other => {}
                (own, _) => {
                    return Err(Error::Invalid(format!(
                        "lengths {own} and {other} do not broadcast"
                    )));
                }
            }
        }
    }
    let size = common.iter().try_fold(1isize, |size, &len| size.checked_mul(len.try_into().ok()?));
    size.map(|_| common).ok_or_else(|| Error::Invalid("the result has too many elements".into()))
}

impl Layout {
    /// The last axis runs fastest, from position 0.
    pub fn contiguous(shape: &[usize]) -> Layout {
        Layout::ordered(shape, &(0..shape.len()).collect::<Dims<_>>())
    }

    /// A dense layout whose axes, from the slowest to the fastest, are `order`.
    pub fn ordered(shape: &[usize], order: &[usize]) -> Layout {
        let (mut strides, mut stride) = (smallvec![0; shape.len()], 1isize);
        for &axis in order.iter().rev() {
            strides[axis] = stride;
            stride = stride.saturating_mul(shape[axis].max(1) as isize);
        }
        Layout { shape: shape.into(), strides, offset: 0 }
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.shape.iter().fold(1, |size, &len| size.saturating_mul(len))
    }

    /// The positions from the least to the greatest.
    pub fn span(&self) -> Range<isize> {
        if self.size() == 0 {
            return self.offset..self.offset;
        }
        let reaches = self.axes().map(|(len, stride)| (len as isize - 1) * stride);
        reaches.fold(self.offset..self.offset + 1, |span, reach| {
            span.start + reach.min(0)..span.end + reach.max(0)
        })
    }

    /// The axes from the greatest stride to the least.
    pub fn order(&self) -> Dims<usize> {
        let mut order: Dims<usize> = (0..self.shape.len()).collect();
        if !self.is_contiguous() {
            order.sort_by_key(|&axis| Reverse(self.strides[axis].unsigned_abs()));
        }
        order
    }

    /// Whether the elements follow each other, with the last axis fastest.
    pub fn is_contiguous(&self) -> bool {
        let mut next = 1;
        let mut long_axes = self.axes().rev().filter(|&(len, _)| len != 1);
        self.size() == 0
            || long_axes.all(|(len, stride)| {
                std::mem::replace(&mut next, stride.saturating_mul(len as isize)) == stride
            })
    }

    /// Whether some order of the axes makes it contiguous.
    pub fn is_dense(&self) -> bool {
        self.permuted(&self.order()).is_contiguous()
    }

    /// Whether it is certain that no two elements share a position.
    pub fn is_injective(&self) -> bool {
        let mut reach = 0;
        self.permuted(&self.order()).axes().rev().filter(|&(len, _)| len > 1).all(
            |(len, stride)| {
                let is_beyond = stride.unsigned_abs() > reach;
                reach += stride.unsigned_abs() * (len - 1);
                is_beyond
            },
        )
    }

    /// Whether each index has the same position in both.
    pub fn is_same(&self, other: &Layout) -> bool {
        let agree = |((len, own), others)| len == 1 || own == others;
        (&self.shape, self.offset) == (&other.shape, other.offset)
            && self.axes().zip(other.strides.iter().copied()).all(agree)
    }

    /// That of the element with this number, where the last axis runs fastest.
    pub(crate) fn position(&self, mut number: usize) -> isize {
        self.axes().rev().fold(self.offset, |position, (len, stride)| {
            let index = number % len;
            number /= len;
            position + index as isize * stride
        })
    }

    pub(crate) fn axes(
        &self,
    ) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator + '_ {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// It has the axes that `order` names, in that order.
    pub(crate) fn permuted(&self, order: &[usize]) -> Layout {
        let (shape, strides) =
            order.iter().map(|&axis| (self.shape[axis], self.strides[axis])).unzip();
        Layout { shape, strides, offset: self.offset }
    }

    pub(crate) fn broadcast_to(&self, shape: &[usize]) -> Result<Layout> {
        if self.shape[..] == *shape {
            return Ok(self.clone());
        }
        if broadcast_shapes([shape, &self.shape])?[..] != *shape {
            let own = &self.shape;
            return Err(Error::Invalid(format!("shape {own:?} does not broadcast to {shape:?}")));
        }
        let added = (self.shape.len()..shape.len()).map(|_| 0);
        let strides =
            added.chain(self.axes().map(|(len, stride)| if len == 1 { 0 } else { stride }));
        Ok(Layout { shape: shape.into(), strides: strides.collect(), offset: self.offset })
    }

    /// The same elements in the same order, in a shape of the same size, if strides can say that.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Layout> {
        let mut layout = Layout { offset: self.offset, ..Layout::contiguous(shape) };
        if self.is_contiguous() {
            return Some(layout);
        }
        let mut old = self.axes().rev().filter(|&(len, _)| len != 1);
        // The evenly spaced elements that no new axis has taken yet.
        let (mut left, mut stride) = old.next()?;
        for (&len, new_stride) in shape.iter().zip(&mut layout.strides).rev() {
            while left % len != 0 {
                let (more, its_stride) = old.next()?;
                if left > 1 && its_stride != stride * left as isize {
                    return None;
                }
                stride = if left == 1 { its_stride } else { stride };
                left *= more;
            }
            *new_stride = stride;
            (left, stride) = (left / len, stride * len as isize);
        }
        Some(layout)
    }
}

/// The order of axes that follows the memory of operands of one shape, as that of NumPy's results
/// does. Where they disagree, the earlier axis is the slower.
pub fn common_order<'a>(
    rank: usize,
    layouts: impl Iterator<Item = &'a Layout> + Clone,
) -> Dims<usize> {
    let is_faster = |axis: usize, other: usize| {
        let opinion = |layout: &Layout| {
            let [own, others] = [axis, other].map(|axis| match layout.shape[axis] {
                1 => 0,
                _ => layout.strides[axis].unsigned_abs(),
            });
            (own != 0 && others != 0).then_some(own < others)
        };
        layouts.clone().filter_map(opinion).reduce(|all, one| all && one)
    };
    let mut order = Dims::new();
    for axis in (0..rank).rev() {
        let mut place = 0;
        for (at, &other) in order.iter().enumerate() {
            match is_faster(axis, other) {
                Some(true) => place = at + 1,
                Some(false) => break,
                None => {}
            }
        }
        order.insert(place, axis);
    }
    order
}
