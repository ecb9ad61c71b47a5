//! What a piece of a divided loop has overwritten, in case it turns out to have run too early.

use crate::Raised;
use crate::error::IRREGULAR;

/// A piece that writes more than this runs in order instead.
const MOST_WRITES: usize = 1 << 24;

#[derive(Default)]
pub struct UndoLog(Vec<Write>);

struct Write {
    at: *mut u8,
    old: u64,
    size: u8,
}

impl UndoLog {
    /// # Safety
    /// `size` bytes at `at` are this thread's to read, and stay valid while the log lives.
    #[inline]
    pub unsafe fn remember(&mut self, at: *mut u8, size: usize) -> Result<(), Raised> {
        if self.0.len() > MOST_WRITES {
            return Err(IRREGULAR.clone());
        }
        // The size is a multiple of the alignment, and so of this.
        let step = 1 << size.trailing_zeros().min(3);
        for offset in (0..size).step_by(step) {
            let (at, mut old) = (at.wrapping_add(offset), [0; 8]);
            // SAFETY: passed on from the caller.
            unsafe {
                match step {
                    8 => old = at.cast::<[u8; 8]>().read(),
                    _ => at.copy_to_nonoverlapping(old.as_mut_ptr(), step),
                }
            }
            self.0.push(Write { at, old: u64::from_ne_bytes(old), size: step as u8 });
        }
        Ok(())
    }

    /// The writes so far, if there are any.
    pub fn take(&mut self) -> Option<UndoLog> {
        let room = Vec::with_capacity(self.0.len());
        (!self.0.is_empty()).then(|| UndoLog(std::mem::replace(&mut self.0, room)))
    }

    /// # Safety
    /// No other thread uses the memory that was remembered.
    pub unsafe fn undo(self) {
        for Write { at, old, size } in self.0.into_iter().rev() {
            // SAFETY: these bytes were read from there.
            unsafe { at.copy_from_nonoverlapping(old.to_ne_bytes().as_ptr(), size.into()) };
        }
    }
}
