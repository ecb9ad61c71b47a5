//! The lazy graph: objects that are data, or fragments applied to other objects.
//!
//! | Step | Where |
//! |---|---|
//! | a fragment is checked for its arguments' types | `fragment.rs` |
//! | the nodes that have no value yet are put in order, and cut into programs | `schedule.rs` |
//! | a program is found in the cache, or linked and compiled | `cache.rs`, `program.rs` |
//! | the cache on disk keeps it for other processes | `saved.rs`, `disk.rs` |
//! | it runs, and each result takes the memory that it reaches | `evaluate.rs`, `value.rs`, `loan.rs` |
//! | calls of annotated functions run in pieces, with the fragments around them | `split/` |
//! | an export asks where a vector's elements come from | `origin.rs` |

mod cache;
mod data;
mod disk;
mod evaluate;
mod explain;
mod fragment;
mod loan;
mod object;
mod origin;
mod parts;
mod program;
mod saved;
mod schedule;
pub mod split;
mod stats;
mod value;

pub use self::cache::{CacheSettings, configure_cache};
pub use self::data::parse_type;
pub use self::explain::{GraphExplanation, ProgramExplanation, StepExplanation};
pub use self::fragment::Fragment;
pub use self::object::Object;
pub use self::stats::{Stats, stats};
pub use self::value::Evaluated;
