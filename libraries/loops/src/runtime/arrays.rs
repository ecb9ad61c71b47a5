//! What is done to whole arrays.

use std::ops::Range;

use super::heap::Heap;
use super::lists::{List, tile};
use super::team::{Sent, Team};
use crate::{Form, Layout, Raised};

/// The bytes that one thread fills at a time. It is a huge page, so no two fault on the same.
const FILLED_AT_ONCE: usize = 2 << 20;

/// An array, wherever its extents and strides are kept.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    /// The first element.
    pub data: *mut u8,
    /// The bytes of an element.
    pub size: usize,
    /// The extent of each axis.
    pub shape: &'a [usize],
    /// In elements.
    pub strides: &'a [isize],
}

impl<'a> Strided<'a> {
    /// # Safety
    /// `at` holds a value of the layout, which is that of an array.
    pub unsafe fn read(layout: &Layout, at: *const u8) -> Strided<'a> {
        let Form::Array(ty) = layout.form else { unreachable!("it is an array") };
        let words = at.cast::<usize>();
        // SAFETY: the address is followed by the extents and the strides.
        unsafe {
            Strided {
                data: at.cast::<*mut u8>().read(),
                size: ty.scalar.size(),
                shape: std::slice::from_raw_parts(words.add(1), ty.rank),
                strides: std::slice::from_raw_parts(words.add(1 + ty.rank).cast(), ty.rank),
            }
        }
    }

    /// Writes it as a value.
    ///
    /// # Safety
    /// `at` is room for an array of its rank.
    pub unsafe fn write(self, at: *mut u8) {
        let (words, rank) = (at.cast::<usize>(), self.shape.len());
        // SAFETY: passed on from the caller.
        unsafe {
            at.cast::<*mut u8>().write(self.data);
            words.add(1).copy_from_nonoverlapping(self.shape.as_ptr(), rank);
            words.add(1 + rank).copy_from_nonoverlapping(self.strides.as_ptr().cast(), rank);
        }
    }

    /// The elements from its least to its greatest, counted from the first.
    pub(crate) fn span(self) -> Range<isize> {
        let (shape, strides) = (self.shape.into(), self.strides.into());
        weld_array::Layout { shape, strides, offset: 0 }.span()
    }

    fn addresses(self) -> Range<usize> {
        let at =
            |element: isize| self.data.addr().wrapping_add_signed(element * self.size as isize);
        let span = self.span();
        at(span.start)..at(span.end)
    }

    /// One part along the first axis.
    pub(crate) fn row(self, position: usize) -> Strided<'a> {
        let offset = position as isize * self.strides[0] * self.size as isize;
        let (shape, strides) = (&self.shape[1..], &self.strides[1..]);
        Strided { data: self.data.wrapping_offset(offset), shape, strides, ..self }
    }

    /// Its bytes, if they have no gaps and are in C order.
    fn dense_bytes(self) -> Option<usize> {
        let step = |count: usize, (&extent, &stride): (&usize, &isize)| {
            (extent == 1 || stride == count as isize).then_some(count * extent)
        };
        Some(self.shape.iter().zip(self.strides).rev().try_fold(1, step)? * self.size)
    }

    /// The strides of a dense array of this shape.
    pub(crate) fn dense_strides(shape: &[usize]) -> weld_array::Dims<isize> {
        (0..shape.len()).map(|axis| shape[axis + 1..].iter().product::<usize>() as isize).collect()
    }
}

pub fn allocate(heap: &mut Heap, array: Strided) -> Result<*mut u8, Raised> {
    let mut bytes = array.size as isize;
    for &extent in array.shape {
        if (extent as isize) < 0 {
            return Err(Raised::fixed("ValueError", "negative dimensions are not allowed"));
        }
        let too_big = Raised::fixed("ValueError", "array is too big");
        bytes = bytes.checked_mul(extent.max(1) as isize).ok_or(too_big)?;
    }
    heap.allocate(array.shape.iter().product(), array.size, false)
}

/// # Safety
/// The array is writable, and `element` holds one of its elements, elsewhere.
pub unsafe fn fill(array: Strided, element: *const u8, team: Option<&Team>) {
    // SAFETY: passed on from the caller. Each thread gets a part of its own.
    unsafe {
        let Some(bytes) = array.dense_bytes() else {
            return (0..array.shape[0]).for_each(|row| fill(array.row(row), element, team));
        };
        let (data, element, size) = (Sent(array.data), Sent(element.cast_mut()), array.size);
        let part = |number: usize| {
            let start = number * FILLED_AT_ONCE;
            tile(data.get().add(start), FILLED_AT_ONCE.min(bytes - start), element.get(), size);
        };
        match team.filter(|_| bytes > FILLED_AT_ONCE) {
            Some(team) => team.context().share(bytes.div_ceil(FILLED_AT_ONCE), &part),
            None => tile(array.data, bytes, element.get(), size),
        }
    }
}

/// # Safety
/// The arrays have one shape and type, do not overlap, and `to` is writable.
pub unsafe fn copy(to: Strided, from: Strided) {
    unsafe fn line<T: Copy>(to: Strided, from: Strided) {
        let [target, source] = [to, from].map(|array| array.data.cast::<T>());
        for n in 0..to.shape[0] as isize {
            // SAFETY: both are elements of their arrays.
            unsafe { *target.offset(n * to.strides[0]) = *source.offset(n * from.strides[0]) };
        }
    }
    // SAFETY: passed on from the caller.
    unsafe {
        match (to.dense_bytes().zip(from.dense_bytes()), to.shape.len(), to.size) {
            (Some((bytes, _)), ..) => to.data.copy_from_nonoverlapping(from.data, bytes),
            (None, 1, 8) => line::<u64>(to, from),
            (None, 1, 4) => line::<u32>(to, from),
            (None, 1, 2) => line::<u16>(to, from),
            (None, 1, 1) => line::<u8>(to, from),
            (None, ..) => (0..to.shape[0]).for_each(|row| copy(to.row(row), from.row(row))),
        }
    }
}

/// # Safety
/// As for [`copy`], but they may overlap.
pub unsafe fn assign(heap: &mut Heap, to: Strided, from: Strided) -> Result<(), Raised> {
    // SAFETY: passed on from the caller, and the spare array is new.
    unsafe {
        if overlap(&to.addresses(), &from.addresses()) {
            let strides = Strided::dense_strides(from.shape);
            let spare = Strided { data: allocate(heap, from)?, strides: &strides, ..from };
            copy(spare, from);
            copy(to, spare);
        } else {
            copy(to, from);
        }
    }
    Ok(())
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// Whether the containers in the first field of a tuple are distinct, from each other and from
/// those in the other fields.
///
/// # Safety
/// `at` holds a value of the layout.
pub unsafe fn are_apart(tuple: &Layout, at: *const u8) -> bool {
    let mut extents = Vec::new();
    for (number, (offset, field)) in tuple.fields().iter().enumerate() {
        // SAFETY: it is a field of the value.
        unsafe {
            gather(field, at.add(*offset), &mut |extent| extents.push((extent, number == 0)))
        };
    }
    extents.retain(|(extent, _)| !extent.is_empty());
    extents.sort_unstable_by_key(|(extent, _)| extent.start);
    let (mut any_end, mut written_end) = (0, 0);
    extents.into_iter().all(|(extent, is_written)| {
        let is_clear = extent.start >= if is_written { any_end } else { written_end };
        any_end = any_end.max(extent.end);
        written_end = written_end.max(if is_written { extent.end } else { 0 });
        is_clear
    })
}

/// # Safety
/// `at` holds a value of the layout.
unsafe fn gather(layout: &Layout, at: *const u8, found: &mut impl FnMut(Range<usize>)) {
    // SAFETY: each arm reads the value as its own type.
    unsafe {
        match &layout.form {
            Form::Array(_) => found(Strided::read(layout, at).addresses()),
            Form::List(container) | Form::Dict(container) => {
                let (list, item) = (at.cast::<*const List>().read(), &container.element);
                // A removed entry is zeros.
                if list.is_null() {
                    return;
                }
                found(list.addr()..list.addr() + 1);
                if item.has_pointers {
                    (0..(*list).len).for_each(|n| gather(item, (*list).at(item, n), found));
                }
            }
            Form::Tuple(fields) => {
                fields.iter().for_each(|(to, field)| gather(field, at.add(*to), found))
            }
            Form::Optional(offset, inner) if at.read() != 0 => {
                gather(inner, at.add(*offset), found)
            }
            _ => {}
        }
    }
}
