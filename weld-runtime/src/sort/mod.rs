//! Stable, parallel sorts: by radix where the order is that of plain fields, and else by merging.

mod merge;
mod radix;

pub use merge::Sorter;
pub use radix::{SortKey, sort_by_keys};
