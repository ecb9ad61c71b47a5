//! Giving new entries their own normalized copies of their keys' vectors, so that the originals
//! may die.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weld_data::Fault;

use super::batch::LONG;
use super::entries::Entries;
use super::form::{KeyVector, WORD};
use super::registers::fetch_text;
use crate::builders::Buffer;
use crate::keys;
use crate::memory::{Arena, copy_vectors};
use crate::raw::{self, RawVec, Shared};
use crate::task::Run;

/// How many entries ahead the original text is fetched.
const AHEAD: u64 = 16;

impl Entries {
    /// # Safety
    /// The entry holds a live key, and has its code.
    #[inline(always)]
    pub unsafe fn own_key(&self, arena: &mut Arena, number: u64) -> Result<(), Fault> {
        let (form, entry) = (self.form, self.places().at(number));
        // SAFETY: passed on from the caller.
        unsafe {
            if !form.has_text_keys() {
                copy_vectors(arena, form.key, entry, &|_| true)?;
                keys::normalize(form.key, entry);
                return Ok(());
            }
            for &vector in &form.vectors {
                self.move_text(number, vector, arena.allocate(1, self.text(number, vector).len)?);
            }
        }
        Ok(())
    }

    /// As [`Entries::own_key`] for many keys with text, in parallel. Gives the buffer of the copies.
    pub unsafe fn own_texts(
        &self,
        numbers: Range<usize>,
        arenas: &mut [Arena],
        run: &Run<'_>,
    ) -> Result<Buffer, Fault> {
        let step = run.settings.grain.keyed.share;
        let numbers_of = |part: &Range<usize>| {
            (numbers.start + part.start) as u64..(numbers.start + part.end) as u64
        };
        // SAFETY: passed on from the caller.
        let room = |number, vector| unsafe { self.text(number, vector).len.next_multiple_of(WORD) };
        // First the bytes of each share, and then those before it.
        let offsets: Vec<_> =
            (0..numbers.len().div_ceil(step)).map(|_| AtomicUsize::new(0)).collect();
        run.crew.share_range(numbers.len(), step, &|part| {
            let of_vector = |&it| numbers_of(&part).map(|number| room(number, it)).sum::<usize>();
            offsets[part.start / step].store(self.form.vectors.iter().map(of_vector).sum(), Relaxed)
        });
        let bytes = offsets.iter().fold(0, |before, it| before + it.swap(before, Relaxed));
        let mut copies = Buffer::new(self.rows.home);
        let first = Shared::new(copies.extend(arenas, bytes, 1)?);
        run.crew.share_range(numbers.len(), step, &|part| {
            let (mut offset, numbers) =
                (offsets[part.start / step].load(Relaxed), numbers_of(&part));
            for number in numbers.clone() {
                for &vector in &self.form.vectors {
                    // SAFETY: each share has its own entries, and the room that it has counted.
                    unsafe {
                        fetch_text(self.text((number + AHEAD).min(numbers.end - 1), vector).data);
                        self.move_text(number, vector, first.at(offset));
                    }
                    offset += room(number, vector);
                }
            }
        });
        Ok(copies)
    }

    /// The bytes of a vector in the key of an entry, which must exist.
    #[inline(always)]
    pub unsafe fn text(&self, number: u64, vector: KeyVector) -> RawVec {
        // SAFETY: passed on from the caller.
        let elements: RawVec = unsafe { self.places().field(WORD * vector.word).read(number) };
        RawVec { len: elements.len * vector.element.size(), ..elements }
    }

    /// The `room` must be in whole words, as that of an arena is.
    #[inline(always)]
    unsafe fn move_text(&self, number: u64, vector: KeyVector, room: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe {
            let text = self.text(number, vector);
            let code = self.code_places().at(number).cast::<u64>().add(vector.word);
            if code.add(1).read() == LONG {
                raw::copy(text.data, room, text.len);
            } else if text.len > 0 {
                // The code has the words at hand.
                for word in [0, (text.len - 1) / WORD] {
                    room.cast::<u64>().add(word).write(code.add(word).read());
                }
            }
            self.places().at(number).cast::<*mut u8>().add(vector.word).write(room);
        }
    }
}
