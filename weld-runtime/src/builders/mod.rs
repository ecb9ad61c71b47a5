//! The storage of builders. A builder's handle is the address of its state:
//!
//! | Builder | State |
//! |---|---|
//! | `merger` | the value so far |
//! | `vecbuilder`, `vecmerger` | a [`Buffer`] |
//! | `dictmerger`, `groupbuilder` | a [`Dict`] |
//!
//! Generated code merges. The runtime grows, forks, combines and finishes.

mod buffer;
mod combine;
mod dict;
mod direct;
mod fork;
mod group;

pub use buffer::Buffer;
pub use combine::{combine, fill_identity};
pub use dict::{Dict, EMPTY_DICT, EntryLayout};
pub use direct::{DirectIndex, FieldRange, has_direct_index};
pub use fork::{Fork, join};
pub use group::finish_groups;
