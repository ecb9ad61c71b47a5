//! `weld.fuse`. The function is rewritten (`weld/_rewrite.py`) so that whatever it does goes through
//! the dispatcher, which keeps one rule: *code that is not rewritten never sees a placeholder, or
//! memory with a write pending.*
//!
//! | Part | Where |
//! |---|---|
//! | whether a call is captured at all | `fused.rs`, `profile.rs` |
//! | what rewritten code calls | `dispatch.rs`, `calls.rs`, `access.rs`, `loops.rs`, `dispatch_pandas.rs` |
//! | what is pending, and how it ends | `session.rs`, `tables.rs` |
//! | how operations become pending | `record.rs`, `record_pandas.rs`, `jitted.rs`, `splits.rs` |
//! | operations on distributed values | `remote.rs` |
//! | what `explain` is told | `report.rs` |
//! | what must end before NumPy or Python may look at an object | `expose.rs` |

mod access;
mod calls;
mod dispatch;
mod dispatch_pandas;
mod expose;
mod fused;
mod jitted;
mod loops;
mod profile;
mod record;
mod record_pandas;
mod remote;
mod report;
mod session;
mod splits;
mod tables;

pub use self::dispatch::Dispatcher;
pub use self::fused::Fused;
