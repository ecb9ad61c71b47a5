//! The storage of builders. A builder's handle is the address of its state:
//!
//! | Builder | State |
//! |---|---|
//! | `merger` | the value so far |
//! | `vecbuilder`, `vecmerger` | a [`Buffer`] |
//! | `dictmerger`, `groupbuilder` | a [`crate::keyed::Dict`] |
//!
//! Generated code merges. The runtime grows, forks, combines and finishes.

mod buffer;
mod collect;
mod combine;
mod fork;

pub use buffer::Buffer;
pub use collect::Collector;
pub use combine::{Combiner, combine, fill_neutral, with_operator};
pub use fork::{Fork, join_cells};
