//! Weld's runtime: threads, builder storage, memory and cancellation.
//!
//! Generated code sees [`abi`] and [`math`]. A host makes a [`Heap`] and runs programs in it.

pub mod abi;
mod builders;
mod calls;
pub mod cpu;
mod drill;
mod heap;
mod keyed;
mod keys;
mod marshal;
pub mod math;
mod memory;
mod raw;
mod serial;
mod settings;
mod sort;
mod task;
mod threads;
mod transpose;

pub use drill::Drill;
pub use heap::{Canceller, Failure, Heap};
pub use marshal::{dict_entries, read_value};
pub use memory::{Block, Blocks, Budget, Reach, prepare_blocks};
pub use raw::{read_scalar, stream};
pub use settings::{Grain, Settings};
pub use threads::{Crew, Order};
