//! The arrays that a run is given, and those that it gives back.

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rustc_hash::FxHashMap;
use weld::Scalar;
use weld_array::{DType, Dims, Layout};
use weld_loops::{ArrayType, Class, Order, Run, Strided};

use super::objects::Object;
use crate::numpy::{NdArray, empty_array, view_in};

/// An array of the caller's, which a run uses in place.
pub struct Given<'py> {
    object: Object<'py>,
    pub ty: ArrayType,
    data: *mut u8,
    layout: Layout,
    extent: Range<usize>,
}

impl<'py> Given<'py> {
    /// Fails with what the object is, and what to pass instead.
    pub fn of(object: Object<'py>, class: Class) -> Result<Given<'py>, &'static str> {
        let array = NdArray::of(&object).ok_or("is not an array")?;
        let Ok((DType::Number(scalar), mut layout)) = array.describe() else {
            return Err("is not an aligned, native array of booleans, integers, float32 or \
                float64: convert it with `astype`");
        };
        let rank = layout.shape.len();
        let last = rank.checked_sub(1).ok_or("is an array without axes: pass its `item()`")?;
        // NumPy leaves any stride on an axis of one element, where generated code expects its own.
        let order = if array.is_contiguous() {
            layout = Layout::contiguous(&layout.shape);
            Order::C
        } else if array.is_fortran() {
            layout = Layout::ordered(&layout.shape, &(0..rank).rev().collect::<Dims<_>>());
            Order::Fortran
        } else if layout.strides[last] == 1 || layout.shape[last] == 1 {
            layout.strides[last] = 1;
            Order::Rows
        } else {
            Order::Any
        };
        let ty = ArrayType { scalar, rank, order, is_writable: array.is_writable(), class };
        let (data, extent) = (array.origin(), array.extent());
        Ok(Given { object, ty, data, layout, extent })
    }

    pub fn strided(&self) -> Strided<'_> {
        let Layout { shape, strides, .. } = &self.layout;
        Strided { data: self.data, size: self.ty.scalar.size(), shape, strides }
    }

    /// Whether two positions may name one element.
    fn overlaps_itself(&self) -> bool {
        if matches!(self.ty.order, Order::C | Order::Fortran) {
            return false;
        }
        let strides = self.layout.strides.iter().map(|stride| stride.unsigned_abs());
        let mut axes: Dims<(usize, usize)> =
            strides.zip(self.layout.shape.iter().copied()).collect();
        axes.sort_unstable();
        let mut reach = 1;
        axes.iter().filter(|axis| axis.1 > 1).any(|&(stride, len)| {
            let is_within = stride < reach;
            reach += (len - 1) * stride;
            is_within
        })
    }
}

/// Orders the arrays by address, and gives pairs of classes that link all which may share memory.
pub fn overlaps(arrays: &mut [Given<'_>]) -> Vec<[Class; 2]> {
    arrays.sort_by_key(|array| array.extent.start);
    let mut pairs = Vec::new();
    let mut furthest: Option<&Given<'_>> = None;
    for array in arrays.iter().filter(|array| !array.extent.is_empty()) {
        if array.overlaps_itself() {
            pairs.push([array.ty.class; 2]);
        }
        if let Some(before) = furthest.filter(|before| array.extent.start < before.extent.end) {
            pairs.push([before.ty.class, array.ty.class]);
        }
        if furthest.is_none_or(|before| before.extent.end < array.extent.end) {
            furthest = Some(array);
        }
    }
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

/// An allocation of the run's, in a form that outlives it.
struct Kept<'py> {
    owner: Object<'py>,
    start: *mut u8,
    /// The first array that was made of it, with its address in the run.
    first: Option<(Object<'py>, *mut u8, Scalar, Layout)>,
}

/// Makes NumPy's objects for the arrays of a finished run.
pub struct ArrayMaker<'a, 'py> {
    py: Python<'py>,
    run: &'a Run<'a>,
    /// In the order that [`overlaps`] leaves.
    given: &'a [Given<'py>],
    kept: FxHashMap<*mut u8, Kept<'py>>,
    empties: FxHashMap<(*mut u8, Scalar, Dims<usize>), Object<'py>>,
}

impl<'a, 'py> ArrayMaker<'a, 'py> {
    pub fn new(py: Python<'py>, run: &'a Run<'a>, given: &'a [Given<'py>]) -> Self {
        ArrayMaker { py, run, given, kept: FxHashMap::default(), empties: FxHashMap::default() }
    }

    /// # Safety
    /// The array is a value of the run's, and has this type.
    pub unsafe fn make(&mut self, ty: ArrayType, array: Strided<'_>) -> PyResult<Object<'py>> {
        let layout = Layout { shape: array.shape.into(), strides: array.strides.into(), offset: 0 };
        let span = layout.span();
        let [start, end] = [span.start, span.end]
            .map(|element| array.data.addr().wrapping_add_signed(element * array.size as isize));
        let given = self.given;
        let earlier = given[..given.partition_point(|it| it.extent.start <= start)].iter().rev();
        let same = earlier.clone().take_while(|it| it.extent.start == start).filter(|it| {
            (it.data, it.ty.scalar) == (array.data, ty.scalar) && is_alike(&it.layout, &layout)
        });
        if let Some(same) = same.min_by_key(|it| it.ty.is_writable != ty.is_writable) {
            return Ok(same.object.clone());
        }
        if span.is_empty() {
            let new = empty_array(self.py, ty.scalar.into(), array.shape)?;
            return Ok(self
                .empties
                .entry((array.data, ty.scalar, layout.shape))
                .or_insert(new)
                .clone());
        }
        let Some((cell, size, block)) = self.run.allocation_at(array.data) else {
            let whole = earlier.clone().find(|it| end <= it.extent.end);
            let whole = whole.expect("an array is in the run's memory or in an input");
            // SAFETY: the view is within the extent of its base, and writable only if an input is.
            return unsafe {
                view_in(&whole.object, ty.scalar.into(), &layout, array.data, ty.is_writable)
            };
        };
        if !self.kept.contains_key(&cell) {
            let (owner, start) = match block {
                Some(block) => (PyCapsule::new_with_value(self.py, block, c"weld.block")?, cell),
                None => {
                    let mut copy = vec![0u64; size.div_ceil(8)];
                    let start = copy.as_mut_ptr().cast::<u8>();
                    // SAFETY: both have this many bytes.
                    unsafe { start.copy_from_nonoverlapping(cell, size) };
                    (PyCapsule::new_with_value(self.py, copy, c"weld.cell")?, start)
                }
            };
            self.kept.insert(cell, Kept { owner: owner.into_any(), start, first: None });
        }
        let kept = self.kept.get_mut(&cell).expect("it was just put there");
        if let Some((first, data, scalar, own)) = &kept.first
            && (*data, *scalar) == (array.data, ty.scalar)
            && is_alike(own, &layout)
        {
            return Ok(first.clone());
        }
        let data = kept.start.wrapping_add(array.data.addr() - cell.addr());
        // SAFETY: the array lies within its allocation, all of which the owner holds.
        let object = unsafe { view_in(&kept.owner, ty.scalar.into(), &layout, data, true)? };
        kept.first.get_or_insert_with(|| (object.clone(), array.data, ty.scalar, layout));
        Ok(object)
    }
}

fn is_alike(a: &Layout, b: &Layout) -> bool {
    let agrees = |axis: usize| a.shape[axis] <= 1 || a.strides[axis] == b.strides[axis];
    a.shape == b.shape && (0..a.shape.len()).all(agrees)
}
