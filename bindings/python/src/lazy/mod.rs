//! Explicitly lazy values. They own their data, so nothing can change it while work is pending.

mod array;
mod evaluation;
mod fragments;
mod stand_ins;
mod steps;
mod table;
mod table_steps;

pub use self::array::Lazy;
pub use self::evaluation::{compute_all, evaluate, explain};
pub use self::fragments::{Params, Term, fragment};
pub use self::steps::{assign, defer, index, split};
pub use self::table::LazyTable;
pub use self::table_steps::{apply, follow, is_pure, operate};
