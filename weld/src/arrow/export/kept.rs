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

    /// What a value may point into, but for what it borrows. A run's blocks also hold padding, other
    /// results and what earlier runs left, so an array may show only the value's own bytes of them.
    pub fn by(value: &Evaluated<'_>) -> Kept {
        // SAFETY: each owner keeps its addresses valid and unchanged.
        Kept::new(value.holdings().map(|(addresses, owner)| unsafe { buffer_of(addresses, owner) }))
    }

    /// The host's buffers among those, of which an array may show any part.
    pub fn of_host(value: &Evaluated<'_>) -> Kept {
        // SAFETY: each owner keeps its addresses valid and unchanged.
        Kept::new(value.host_holdings().map(|(range, owner)| unsafe { buffer_of(range, owner) }))
    }

    pub fn buffers(&self) -> &[Buffer] {
        &self.0
    }

    /// Gives the position of a buffer that has all of some addresses. It is quickest for neighbours.
    pub fn finder(&self) -> impl FnMut(&Range<usize>) -> Option<usize> {
        // The addresses from the start of the last buffer found to that of the next.
        let (mut around, mut end, mut found) = (0..0, 0, None);
        move |addresses| {
            if !around.contains(&addresses.start) {
                let next = self.0.partition_point(|it| extent(it).start <= addresses.start);
                found = next.checked_sub(1);
                let own = found.map_or(0..0, |index| extent(&self.0[index]));
                let limit = self.0.get(next).map_or(usize::MAX, |next| extent(next).start);
                (around, end) = (own.start..limit, own.end);
            }
            found.filter(|_| addresses.end <= end)
        }
    }

    /// These addresses as a buffer, if one has them all.
    pub fn share(&self, addresses: &Range<usize>) -> Option<Buffer> {
        let whole = &self.0[self.finder()(addresses)?];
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
