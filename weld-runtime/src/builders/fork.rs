//! Private builder states for the pieces of a parallel loop, and joining them in order.

use weld_data::{BuilderKind, Fault};

use super::{Buffer, combine, fill_identity};
use crate::keyed::Share;
use crate::memory::Arena;
use crate::raw::{self, Shared};
use crate::threads::Crew;

/// Copying or combining this much is worth another thread.
const BYTES_PER_SHARE: usize = 512 << 10;

/// An empty state that one piece fills. Mergers need none: their partial values belong to segments.
pub enum Fork {
    Buffer(Buffer),
    Keyed(Box<Share>),
}

impl Fork {
    /// `len` is the length of a vecmerger's vector.
    pub fn new(
        kind: BuilderKind,
        len: usize,
        arenas: &mut [Arena],
        home: usize,
    ) -> Result<Fork, Fault> {
        Ok(match kind {
            BuilderKind::VecMerger(element, op) => {
                let mut buffer = Buffer::new(home);
                let data = buffer.extend(arenas, len, element.size())?;
                // SAFETY: the room was just made.
                unsafe { fill_identity(element, op, data, len) };
                Fork::Buffer(buffer)
            }
            _ => Fork::Buffer(Buffer::new(home)),
        })
    }

    pub fn handle(&mut self) -> *mut u8 {
        match self {
            Fork::Buffer(buffer) => std::ptr::from_mut(buffer).cast(),
            Fork::Keyed(share) => share.handle(),
        }
    }

    pub fn as_share(&mut self) -> &mut Share {
        let Fork::Keyed(share) = self else { unreachable!("the builder has keys") };
        share
    }
}

/// Adds what was merged into each of `forks` to `state`, in order.
///
/// # Safety
/// All are distinct states of builders of this kind, and nothing else is using them.
pub unsafe fn join(
    kind: BuilderKind,
    state: *mut u8,
    forks: &[*mut u8],
    arenas: &mut [Arena],
    crew: &Crew,
) -> Result<(), Fault> {
    // SAFETY: each state is read as what its kind makes it.
    unsafe {
        let buffers = forks.iter().map(|fork| &*fork.cast::<Buffer>());
        match kind {
            BuilderKind::Vec(element) => {
                concatenate(&mut *state.cast(), buffers.collect(), element.size(), arenas, crew)?;
            }
            BuilderKind::VecMerger(element, op) => {
                let whole = &*state.cast::<Buffer>();
                let (into, len, size) = (Shared::new(whole.data), whole.len, element.size());
                let parts: Vec<_> = buffers.map(|buffer| Shared::new(buffer.data)).collect();
                crew.share_range(len, BYTES_PER_SHARE.div_ceil(size), &|rows| {
                    let (offset, count) = (rows.start * size, rows.len());
                    for part in &parts {
                        combine(element, op, into.at(offset), part.at(offset), count);
                    }
                });
            }
            _ => unreachable!("only buffers are joined here"),
        }
    }
    Ok(())
}

unsafe fn concatenate(
    whole: &mut Buffer,
    parts: Vec<&Buffer>,
    size: usize,
    arenas: &mut [Arena],
    crew: &Crew,
) -> Result<(), Fault> {
    let total = parts.iter().map(|part| part.len).sum();
    let mut target = whole.extend(arenas, total, size)?;
    let mut copies = Vec::new();
    for part in parts {
        for offset in (0..part.len * size).step_by(BYTES_PER_SHARE) {
            let bytes = BYTES_PER_SHARE.min(part.len * size - offset);
            copies.push((Shared::new(part.data.wrapping_add(offset)), Shared::new(target), bytes));
            target = target.wrapping_add(bytes);
        }
    }
    let copy = |index: usize| {
        let (from, to, bytes) = copies[index];
        // SAFETY: the targets are disjoint parts of the room just made, and the sources are live.
        unsafe { raw::copy(from.at(0), to.at(0), bytes) };
    };
    if total * size < 2 * BYTES_PER_SHARE {
        (0..copies.len()).for_each(copy);
    } else {
        crew.share(copies.len(), &copy);
    }
    Ok(())
}
