//! The memory that an array may share, since something keeps it alive for as long as it is needed.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use arrow_buffer::Buffer;

use crate::Evaluated;

/// Buffers whose starts and ends both increase. They may overlap.
pub struct Kept(Vec<Buffer>);

impl Kept {
    pub fn new(buffers: impl IntoIterator<Item = Buffer>) -> Kept {
        let mut buffers: Vec<_> = buffers.into_iter().filter(|it| !it.is_empty()).collect();
        buffers.sort_by_key(|buffer| (buffer.as_ptr(), usize::MAX - buffer.len()));
        buffers.dedup_by(|later, earlier| extent(later).end <= extent(earlier).end);
        Kept(buffers)
    }

    /// What a value may point into, but for what it borrows.
    pub fn by(value: &Evaluated<'_>) -> Kept {
        // SAFETY: each owner keeps its addresses valid and unchanged.
        Kept::new(value.holdings().map(|(addresses, owner)| unsafe { buffer_of(addresses, owner) }))
    }

    pub fn buffers(&self) -> &[Buffer] {
        &self.0
    }

    /// The position of a buffer that has all these addresses.
    #[inline]
    pub fn find(&self, addresses: &Range<usize>) -> Option<usize> {
        let after = self.0.partition_point(|buffer| buffer.as_ptr().addr() <= addresses.start);
        after.checked_sub(1).filter(|&index| addresses.end <= extent(&self.0[index]).end)
    }

    /// These addresses as a buffer, if one has them all.
    pub fn share(&self, addresses: &Range<usize>) -> Option<Buffer> {
        let whole = &self.0[self.find(addresses)?];
        Some(whole.slice_with_length(addresses.start - whole.as_ptr().addr(), addresses.len()))
    }
}

#[inline]
pub fn addresses_of(bytes: &[u8]) -> Range<usize> {
    bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len()
}

#[inline]
pub fn extent(buffer: &Buffer) -> Range<usize> {
    buffer.as_ptr().addr()..buffer.as_ptr().addr() + buffer.len()
}

/// # Safety
/// The addresses are valid and unchanged while `owner` lives.
pub unsafe fn buffer_of(addresses: Range<usize>, owner: Arc<dyn Send + Sync>) -> Buffer {
    let Some(start) = NonNull::new(ptr::with_exposed_provenance_mut(addresses.start)) else {
        return Buffer::default();
    };
    let owner = Arc::new(AssertUnwindSafe(owner));
    // SAFETY: passed on from the caller.
    unsafe { Buffer::from_custom_allocation(start, addresses.len(), owner) }
}
