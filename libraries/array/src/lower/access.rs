//! Which element of a node a loop wants.

use smallvec::{SmallVec, smallvec};

use crate::layout::Layout;
use crate::{Array, Dims};

/// The number of a loop. One that is inside another has the greater number.
pub type LoopId = usize;

/// The position `offset + Σ index * stride`, over the indices of some loops inside each other.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Access {
    pub offset: isize,
    /// In the order of the loops, and without strides of 0.
    pub terms: SmallVec<[(LoopId, isize); 3]>,
}

impl Access {
    pub fn index_of(id: LoopId) -> Access {
        Access { offset: 0, terms: smallvec![(id, 1)] }
    }

    /// The position of the element with these indices.
    pub fn within(layout: &Layout, indices: &[Access]) -> Access {
        let mut sum = Access { offset: layout.offset, terms: SmallVec::new() };
        for (index, &stride) in indices.iter().zip(&layout.strides) {
            sum.offset += index.offset * stride;
            for &(id, step) in &index.terms {
                match sum.terms.binary_search_by_key(&id, |term| term.0) {
                    Ok(at) => sum.terms[at].1 += step * stride,
                    Err(at) => sum.terms.insert(at, (id, step * stride)),
                }
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        sum
    }

    pub fn stride(&self, id: LoopId) -> isize {
        self.terms.iter().find(|term| term.0 == id).map_or(0, |term| term.1)
    }

    /// The innermost loop that it depends on.
    pub fn scope(&self) -> Option<LoopId> {
        self.terms.last().map(|term| term.0)
    }

    /// The index along each axis of a node with this shape, unless a loop runs across the end of one.
    ///
    /// Neighbouring axes that all of `args` read as one may be crossed: the last of them then gets
    /// an index beyond its length, which leads to the same element.
    pub fn indices(
        &self,
        shape: &[usize],
        args: &[Array],
        count: impl Fn(LoopId) -> usize,
    ) -> Option<Dims<Access>> {
        self.digits(shape, &count).or_else(|| {
            let mut joined = Dims::from(shape);
            for axis in 1..shape.len() {
                let follows = |arg: &Array| {
                    arg.layout.strides[axis - 1] == arg.layout.strides[axis] * shape[axis] as isize
                };
                if args.iter().all(follows) {
                    joined[axis] *= std::mem::replace(&mut joined[axis - 1], 1);
                }
            }
            self.digits(&joined, &count)
        })
    }

    fn digits(&self, shape: &[usize], count: &impl Fn(LoopId) -> usize) -> Option<Dims<Access>> {
        if shape.len() == 1 {
            return Some(smallvec![self.clone()]);
        }
        let strides = Layout::contiguous(shape).strides;
        let index = |(&len, &stride): (&usize, &isize)| {
            let digit = |position: isize| position / stride % len as isize;
            let offset = digit(self.offset);
            let steps =
                self.terms.iter().map(|&(id, step)| (id, digit(self.offset + step) - offset));
            let terms: SmallVec<_> = steps.filter(|term| term.1 != 0).collect();
            let reaches = || {
                terms.iter().map(|&(id, step): &(LoopId, isize)| step * (count(id) as isize - 1))
            };
            let least = offset + reaches().filter(|&reach| reach < 0).sum::<isize>();
            let most = offset + reaches().filter(|&reach| reach > 0).sum::<isize>();
            (least >= 0 && most < len as isize).then_some(Access { offset, terms })
        };
        shape.iter().zip(&strides).map(index).collect()
    }
}
