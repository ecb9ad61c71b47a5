//! Seeded random programs, on which every engine must agree with the interpreter.
//!
//! The programs are well typed and short-running, and their values do not depend on what the
//! language leaves open, except for the last bits of the result's fields that are marked
//! approximate.

mod case;
mod check;
mod command;
mod generator;

pub use case::Case;
pub use check::{Disagreement, Verdict, check, check_case};
pub use command::{Tally, assert_agrees, main};
pub use generator::generate;
