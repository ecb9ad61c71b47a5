//! All memory of a run: blocks from the system, counted against a budget and owned by arenas.

mod arena;
mod block;
mod machine;
mod shared;
mod trace;

pub use arena::Arena;
pub use block::{Block, Budget, prepare_blocks};
pub use machine::usable_memory;
pub use shared::{Blocks, Reach};
pub use trace::{collect, copy_vectors, evacuate};
