//! Gathers what the pieces of a loop append to one vecbuilder, when no row's share is known before.
//!
//! A piece fills a small buffer that stays in its core's cache. Once all earlier pieces have ended,
//! its place in the vector is known and it moves there, so memory sees each element once. No piece
//! waits: one that ends early leaves its buffer for the thread that ends the piece before it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError, RwLock};

use weld_data::Fault;

use super::Buffer;
use crate::memory::Arena;
use crate::raw::{self, Shared};
use crate::threads::lock;

pub struct Collector {
    size: usize,
    rows: usize,
    /// The bytes from which the vector would leave the caches before it is read.
    stream_from: usize,
    queue: Mutex<Queue>,
    /// The vector's data. Those who copy into it hold this for reading, and growth for writing.
    data: RwLock<Shared>,
}

struct Queue {
    /// The vector so far, with room for the parts that are still on their way.
    whole: Buffer,
    /// Holds its data, once that has grown.
    arena: Arena,
    first_len: usize,
    /// The first row whose elements have no place yet.
    next: usize,
    /// By their first row, each with the end of its rows.
    waiting: BTreeMap<usize, (Buffer, usize)>,
    emptied: Vec<Buffer>,
}

// SAFETY: each buffer belongs to the queue alone while it is in there.
unsafe impl Send for Queue {}

impl Collector {
    /// Continues `whole`, whose elements have `size` bytes, for a loop of this many rows.
    pub fn new(
        whole: &Buffer,
        size: usize,
        rows: usize,
        stream_from: usize,
        arena: Arena,
    ) -> Collector {
        let (data, len, capacity) = (whole.data, whole.len, whole.capacity);
        let whole = Buffer { data, len, capacity, ..Buffer::new(0) };
        let queue = Queue {
            whole,
            arena,
            first_len: len,
            next: 0,
            waiting: BTreeMap::new(),
            emptied: Vec::new(),
        };
        Collector {
            size,
            rows,
            stream_from,
            queue: Mutex::new(queue),
            data: RwLock::new(Shared::new(data)),
        }
    }

    /// Takes what these rows have appended to `part`, and leaves that empty for the next.
    ///
    /// # Safety
    /// The part has the vector's type of elements, and its memory lives until [`Collector::finish`].
    pub unsafe fn hand_in(&self, rows: Range<usize>, part: &mut Buffer) -> Result<(), Fault> {
        let home = part.home;
        let emptied =
            |old: Buffer| Buffer { data: old.data, capacity: old.capacity, ..Buffer::new(home) };
        let (mut queue, mut placed) = (lock(&self.queue), Vec::new());
        queue.waiting.insert(rows.start, (std::mem::replace(part, Buffer::new(home)), rows.end));
        while let Queue { waiting, next, .. } = &mut *queue
            && let Some((ready, end)) = waiting.remove(next)
        {
            *next = end;
            self.make_room(&mut queue, ready.len)?;
            placed.push((queue.whole.len, queue.whole.len + ready.len, ready));
            queue.whole.len = placed[placed.len() - 1].1;
        }
        if !placed.is_empty() {
            let streams = queue.whole.capacity * self.size >= self.stream_from;
            drop(queue);
            let data = self.data.read().unwrap_or_else(PoisonError::into_inner);
            for (start, _, ready) in &placed {
                let copy = if streams { raw::stream } else { raw::copy };
                // SAFETY: the place is within the vector's room, and was given to this part alone.
                unsafe { copy(ready.data, data.at(start * self.size), ready.len * self.size) };
            }
            drop(data);
            queue = lock(&self.queue);
            // Its own part, which is the one in this core's cache, goes on top.
            queue.emptied.extend(placed.into_iter().rev().map(|(.., ready)| ready));
        }
        *part = queue.emptied.pop().map_or(Buffer::new(home), emptied);
        Ok(())
    }

    /// Expects the later rows to add as much as the earlier ones, and a little more.
    fn make_room(&self, queue: &mut Queue, more: usize) -> Result<(), Fault> {
        let Queue { whole, arena, first_len, next, .. } = queue;
        if more <= whole.capacity - whole.len {
            return Ok(());
        }
        let (added, left) = (whole.len + more - *first_len, self.rows - *next);
        let expected = (added as f64 / *next as f64 * left as f64) as usize;
        let spare = if left == 0 {
            0
        } else {
            expected.saturating_add(expected / 16).max(whole.capacity / 4)
        };
        let mut data = self.data.write().unwrap_or_else(PoisonError::into_inner);
        // Growing by less than the earlier elements would make a run of loops quadratic.
        whole.grow_by(arena, more, spare.max(*first_len), self.size)?;
        *data = Shared::new(whole.data);
        Ok(())
    }

    /// Makes `whole` the vector with all parts, in its own arena.
    ///
    /// # Safety
    /// It is the buffer that this was made for, and all pieces have been handed in.
    pub unsafe fn finish(self, whole: &mut Buffer, arenas: &mut [Arena]) -> Result<(), Fault> {
        let Queue { whole: mut grown, mut arena, first_len, .. } =
            self.queue.into_inner().unwrap_or_else(PoisonError::into_inner);
        // The first pieces promised far more than came.
        if grown.data != whole.data && grown.capacity / 3 > grown.len.max(first_len) {
            let exact = arena.allocate(grown.len, self.size)?;
            // SAFETY: the new room is apart from the old, and both hold the elements.
            unsafe { raw::copy(grown.data, exact, grown.len * self.size) };
            arena.release(grown.data, grown.capacity, self.size);
            (grown.data, grown.capacity) = (exact, grown.len);
        }
        if grown.data != whole.data {
            arenas[whole.home].release(whole.data, whole.capacity, self.size);
            arenas[whole.home].absorb(&mut arena);
        }
        (whole.data, whole.len, whole.capacity) = (grown.data, grown.len, grown.capacity);
        Ok(())
    }
}
