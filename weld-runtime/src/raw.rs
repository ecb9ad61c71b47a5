//! Reading and writing values in the C layout.
//!
//! Every function here needs `at` to point to a live, aligned value of the stated type.

use std::ptr;

use weld_data::{Literal, Scalar, Type};

use crate::cpu::CACHE_LINE;

/// A vector or string in memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawVec {
    pub data: *mut u8,
    pub len: usize,
}

impl RawVec {
    pub unsafe fn read(at: *const u8) -> RawVec {
        // SAFETY: the caller passes a vector.
        unsafe { at.cast::<RawVec>().read() }
    }

    pub unsafe fn write(self, at: *mut u8) {
        // SAFETY: the caller passes room for a vector.
        unsafe { at.cast::<RawVec>().write(self) }
    }

    /// The address of each element.
    pub fn elements(self, element: Type) -> impl Iterator<Item = *mut u8> {
        let size = element.size();
        (0..self.len).map(move |index| self.data.wrapping_add(index * size))
    }

    /// The elements as `T`, which must be their type, for as long as they live.
    pub unsafe fn as_slice<'a, T>(self) -> &'a [T] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: the data of a vector that is not empty is valid and aligned.
        unsafe { std::slice::from_raw_parts(self.data.cast(), self.len) }
    }

    /// The bytes of the elements, which must have no padding.
    pub unsafe fn bytes<'a>(self, element: Type) -> &'a [u8] {
        // SAFETY: without padding, every byte of the elements is initialized.
        unsafe { RawVec { len: self.len * element.size(), ..self }.as_slice() }
    }
}

/// # Safety
/// `at` points to a live, aligned `scalar`.
pub unsafe fn read_scalar(scalar: Scalar, at: *const u8) -> Literal {
    // SAFETY: the caller passes a scalar of this size.
    let bits = unsafe {
        match scalar.size() {
            1 => at.read().into(),
            2 => at.cast::<u16>().read().into(),
            4 => at.cast::<u32>().read().into(),
            _ => at.cast::<u64>().read(),
        }
    };
    Literal::from_bits(scalar, bits)
}

pub unsafe fn write_scalar(literal: Literal, at: *mut u8) {
    // SAFETY: the caller passes room for the scalar, and its bytes come first in little-endian.
    unsafe { copy(literal.bits().to_le_bytes().as_ptr(), at, literal.scalar().size()) }
}

/// Copies between distinct ranges. With no bytes to copy the pointers may be anything.
#[inline]
pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller passes two valid ranges. The fixed sizes avoid a call for one element.
    unsafe {
        match bytes {
            0 => {}
            4 => ptr::copy_nonoverlapping(from, to, 4),
            8 => ptr::copy_nonoverlapping(from, to, 8),
            16 => ptr::copy_nonoverlapping(from, to, 16),
            _ => ptr::copy_nonoverlapping(from, to, bytes),
        }
    }
}

/// A copy whose target does not go through the caches.
///
/// # Safety
/// Both ranges are valid, and do not overlap.
pub unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize) {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
    let head = to.align_offset(CACHE_LINE).min(bytes);
    let tail = bytes - (bytes - head) % CACHE_LINE;
    // SAFETY: the three parts make up the caller's ranges, and the middle one is aligned.
    unsafe {
        copy(from, to, head);
        for line in (head..tail).step_by(CACHE_LINE) {
            for offset in [0, 16, 32, 48].map(|offset| line + offset) {
                _mm_stream_si128(to.add(offset).cast(), _mm_loadu_si128(from.add(offset).cast()));
            }
        }
        copy(from.wrapping_add(tail), to.wrapping_add(tail), bytes - tail);
        _mm_sfence();
    }
}

/// Whether a type is scalars with no padding between them.
pub fn is_packed(ty: Type) -> bool {
    ty.is_flat() && ty.leaves().iter().map(|leaf| leaf.ty.size()).sum::<usize>() == ty.size()
}

/// An address that several threads use, each for its own part or only to read.
#[derive(Clone, Copy)]
pub struct Shared(*mut u8);

// SAFETY: an address is plain data. Each place that goes through one argues its own access.
unsafe impl Send for Shared {}
// SAFETY: as for `Send`.
unsafe impl Sync for Shared {}

impl Shared {
    pub fn new(address: *const u8) -> Shared {
        Shared(address.cast_mut())
    }

    pub fn at(self, offset: usize) -> *mut u8 {
        self.0.wrapping_add(offset)
    }
}
