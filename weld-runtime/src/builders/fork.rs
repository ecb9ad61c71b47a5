//! Private builder states for the pieces of a parallel loop, and joining them in order.

use weld_data::{Fault, MergeOp, Type};

use super::{Buffer, combine, fill_neutral};
use crate::keyed::Share;
use crate::memory::Arena;
use crate::raw::Shared;
use crate::threads::Crew;

/// Combining this much is worth another thread.
const BYTES_PER_SHARE: usize = 512 << 10;

/// An empty state that one piece fills. Mergers need none: their partial values belong to segments.
pub enum Fork {
    Buffer(Buffer),
    Keyed(Box<Share>),
}

impl Fork {
    /// For a vecmerger of `len` elements.
    pub fn cells(
        element: Type,
        op: MergeOp,
        len: usize,
        arenas: &mut [Arena],
        home: usize,
    ) -> Result<Fork, Fault> {
        let mut buffer = Buffer::new(home);
        let data = buffer.extend(arenas, len, element.size())?;
        // SAFETY: the room was just made.
        unsafe { fill_neutral(element, op, data, len) };
        Ok(Fork::Buffer(buffer))
    }

    pub fn handle(&mut self) -> *mut u8 {
        match self {
            Fork::Buffer(buffer) => std::ptr::from_mut(buffer).cast(),
            Fork::Keyed(share) => share.handle(),
        }
    }

    pub fn as_buffer(&mut self) -> &mut Buffer {
        let Fork::Buffer(buffer) = self else { unreachable!("the builder has a buffer") };
        buffer
    }

    pub fn as_share(&mut self) -> &mut Share {
        let Fork::Keyed(share) = self else { unreachable!("the builder has keys") };
        share
    }
}

/// Combines each of `parts` into a vecmerger, in order.
///
/// # Safety
/// All have as many elements of this type as `whole`, and nothing else is using them.
pub unsafe fn join_cells(
    element: Type,
    op: MergeOp,
    whole: &Buffer,
    parts: &[Shared],
    crew: &Crew,
) {
    let (into, size) = (Shared::new(whole.data), element.size());
    crew.share_range(whole.len, BYTES_PER_SHARE.div_ceil(size), &|rows| {
        let offset = rows.start * size;
        // SAFETY: each share has its own rows.
        parts.iter().for_each(|part| unsafe {
            combine(element, op, into.at(offset), part.at(offset), rows.len())
        });
    });
}
