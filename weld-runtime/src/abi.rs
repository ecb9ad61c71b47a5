//! The contract between generated code and the runtime: signatures, offsets and tables.

use std::mem::offset_of;
use std::sync::atomic::AtomicBool;

use weld_data::{BuilderKind, Type};

use crate::builders::Buffer;
pub use crate::calls::{Call, FAILED};
pub use crate::keyed::{BATCH_ROWS, Filling, Form, MOST_PROBED_WORDS};
use crate::keyed::{Dict, Window};
pub use crate::keys::{Relation, is_bitwise};
use crate::sort::Merges;
pub use crate::sort::{SortInfo, SortKey};
pub use crate::task::Task;

/// Every generated function has this signature and never unwinds.
///
/// | Function | `env` | `data` | `low`, `high` |
/// |---|---|---|---|
/// | the program | its arguments | room for its result | unused |
/// | a loop's kernel | captured values | the state of each builder | the rows to run |
/// | a loop's census | the same | a count for each builder, to add to | the rows to count |
/// | a sort's merging | captured values | the merges to do | unused |
///
/// The status is [`DONE`], [`FOLLOWS`], or the positive number of the site that failed.
pub type Kernel = unsafe extern "C" fn(
    task: *mut Task<'_>,
    env: *const u8,
    data: *mut u8,
    low: i64,
    high: i64,
) -> i32;

pub const DONE: i32 = 0;
/// The status of merging when the last merge ended with what was left of the left run.
pub const FOLLOWS: i32 = -1;

/// In place of how many elements each row of a loop appends: it varies, and the loop's census tells.
pub const COUNTED: i64 = -2;
/// It varies, and only running the loop tells.
pub const UNKNOWN: i64 = -1;

/// The arena of what the program's result can reach.
pub const RESULT_ARENA: usize = 0;

/// A nest of loops with this many outer rows never shares out its inner loops.
pub const ROWS_THAT_FILL_THE_CORES: usize = 64;

/// Byte offsets of the fields that generated code reads and writes. All are eight bytes wide.
pub mod offset {
    use super::*;

    /// Points to a `u32` that is not zero when a loop should ask whether to stop.
    pub const TASK_SIGNAL: usize = offset_of!(Task, signal);
    /// Points to the addresses of [`Tables::constants`].
    pub const TASK_CONSTANTS: usize = offset_of!(Task, constants);
    pub const MERGES_LEFT: usize = offset_of!(Merges, left);
    pub const MERGES_LEFT_BYTES: usize = offset_of!(Merges, left_bytes);
    pub const MERGES_RIGHT: usize = offset_of!(Merges, right);
    pub const MERGES_RIGHT_BYTES: usize = offset_of!(Merges, right_bytes);
    pub const MERGES_OUTPUT: usize = offset_of!(Merges, output);
    pub const MERGES_UNCHECKED_BYTES: usize = offset_of!(Merges, unchecked_bytes);
    pub const MERGES_COUNT: usize = offset_of!(Merges, count);
    pub const BUFFER_DATA: usize = offset_of!(Buffer, data);
    pub const BUFFER_SORTED: usize = offset_of!(Buffer, sorted);
    pub const BUFFER_TRIM_FROM: usize = offset_of!(Buffer, trim_from);
    pub const BUFFER_LEN: usize = offset_of!(Buffer, len);
    pub const BUFFER_CAPACITY: usize = offset_of!(Buffer, capacity);
    pub const BUFFER_STREAMS: usize = offset_of!(Buffer, streams);
    pub const DICT_ENTRIES: usize = Dict::ENTRIES;
    pub const WINDOW_LEAST: usize = Dict::WINDOW + offset_of!(Window, least);
    pub const WINDOW_COUNT: usize = Dict::WINDOW + offset_of!(Window, count);
    pub const WINDOW_CELLS: usize = Dict::WINDOW + offset_of!(Window, cells);
}

/// What generated code refers to by number, so that it holds no address of this process.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Tables {
    pub types: Vec<Type>,
    pub forms: Vec<&'static Form>,
    pub loops: Vec<LoopInfo>,
    pub sorts: Vec<SortInfo>,
    /// The elements of literal vectors, in words for their alignment.
    pub constants: Vec<Box<[u64]>>,
    /// How many arenas the program uses.
    pub arenas: usize,
}

/// A loop that the runtime may spread over threads.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct LoopInfo {
    pub builders: Vec<BuilderKind>,
    /// Whether a row's time depends on the data.
    pub open_ended: bool,
    /// Whether even the loop's arguments do not tell that time.
    pub cost_is_guessed: bool,
    /// The rows that the kernel runs at once.
    pub lanes: usize,
    pub calls_host: bool,
    /// Whether it trims a builder. Each piece must then find its own cutoff.
    pub is_bounded: bool,
    /// Whether its last run was too short to repay waking a thread.
    pub was_quick: AtomicBool,
}
