//! How a loop's rows are divided.
//!
//! *Segments* depend on the loop and its length alone. A merger has one partial value for each, so
//! its bits are the same at any thread count. *Pieces* are runs of segments that one thread takes
//! at a time. With a keyed builder there is at most one per thread, which bounds the copies and
//! makes its bits the same on every run at a given thread count.

use std::ops::Range;

use super::LoopCall;
use crate::settings::Grain;

const MOST_SEGMENTS: usize = 1024;
/// Enough for threads that run at different speeds to finish together.
const PIECES_PER_THREAD: usize = 16;
/// What a byte of a vecmerger's copy costs to fill and to combine, in picoseconds.
const FORK_COST_PER_BYTE: u64 = 100;
/// What a piece may append to vecbuilders and still have in its core's cache.
const COLLECTED_BYTES: usize = 128 << 10;
/// How far a guessed cost may fall short. Needless pieces cost little, and missing ones much.
const OPEN_ENDED_MARGIN: u64 = 256;

/// What a loop's builders ask of its pieces.
pub struct States {
    /// The size of the state that a piece copies, if the loop has keyed builders.
    pub keyed_bytes: Option<usize>,
    /// The size of one element of each vecbuilder whose length is not known.
    pub collected_bytes: usize,
}

pub struct Split {
    pub rows: usize,
    segment_rows: usize,
    pub segments: usize,
    pub pieces: usize,
}

impl Split {
    /// Whether [`Split::new`] is sure to give one segment, which is quicker to tell.
    pub fn is_one_segment(call: &LoopCall<'_>, grain: &Grain) -> bool {
        !call.info.cost_is_guessed
            && call.row_cost.saturating_mul(call.rows as u64) <= grain.segment_cost
    }

    pub fn new(
        &LoopCall { info, rows, row_cost, .. }: &LoopCall<'_>,
        lanes: usize,
        threads: usize,
        States { keyed_bytes, collected_bytes }: States,
        grain: &Grain,
    ) -> Split {
        let worth_a_segment = (grain.segment_cost / row_cost.max(1)) as usize;
        // Where the cost is a guess, a single row may be most of the work.
        let least_rows = if info.cost_is_guessed { 1 } else { worth_a_segment };
        let mut segment_rows = rows.div_ceil(MOST_SEGMENTS).max(least_rows).max(1);
        if info.cost_is_guessed {
            segment_rows = segment_rows.max(worth_a_segment.min(rows / 64));
        }
        if grain.whole_vectors {
            segment_rows = segment_rows.next_multiple_of(lanes);
        }
        let segments = rows.div_ceil(segment_rows);

        let margin = if info.cost_is_guessed { OPEN_ENDED_MARGIN } else { 1 };
        let cost = row_cost.saturating_mul(margin).saturating_mul(rows as u64);
        let to_stay_cached = rows.saturating_mul(collected_bytes) / COLLECTED_BYTES;
        let pieces = match keyed_bytes {
            None if !info.is_bounded && to_stay_cached > threads * PIECES_PER_THREAD => {
                to_stay_cached
            }
            _ if threads == 1 => 1,
            Some(bytes) => {
                let fork_cost = (bytes as u64).saturating_mul(FORK_COST_PER_BYTE);
                let fork_cost = if grain.whole_vectors { fork_cost } else { 0 };
                threads.min((cost / grain.piece_cost.saturating_add(fork_cost).max(1)) as usize)
            }
            None if !info.cost_is_guessed && cost < 2 * grain.piece_cost => 1,
            None if !info.cost_is_guessed && info.is_bounded => threads,
            None => threads * PIECES_PER_THREAD,
        };
        Split { rows, segment_rows, segments, pieces: pieces.min(segments).max(1) }
    }

    pub fn segments_of(&self, piece: usize) -> Range<usize> {
        piece * self.segments / self.pieces..(piece + 1) * self.segments / self.pieces
    }

    pub fn rows_of(&self, segment: usize) -> Range<usize> {
        segment * self.segment_rows..((segment + 1) * self.segment_rows).min(self.rows)
    }
}
