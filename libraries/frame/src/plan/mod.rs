//! What all operations come down to, and how that becomes Weld's fragments.
//!
//! A row of a filter or a join is never stored. It is an *address*: one position in each of the
//! scans that it comes from. A column is a formula of the address, so it costs nothing until a loop
//! needs it, and is read last.
//!
//! | Part | Where |
//! |---|---|
//! | scans, filters and joins | `rows.rs` |
//! | a value for each row | `expr.rs`, `text.rs` |
//! | a vector, a dictionary or a scalar that all rows may read | `shared.rs` |
//! | the loop over some rows, and the probes in it | `pipeline.rs`, `scan.rs`, `probe.rs`, `screen.rs` |
//! | facts about the data that decide a type | `question.rs` |
//! | one evaluation | `planner.rs` |

mod expr;
mod id;
mod pipeline;
mod planner;
mod probe;
mod question;
mod rows;
mod scan;
mod screen;
mod shared;
mod text;

pub use self::expr::Expr;
pub(crate) use self::expr::formula;
pub use self::id::Id;
pub use self::pipeline::{COSTLY, Order, Sink};
pub use self::planner::{Planner, elements_of, len_of, pending_array};
pub use self::probe::estimate;
pub use self::question::{Question, postponing};
pub use self::rows::Rows;
pub use self::scan::BLOCK_ROWS;
pub use self::shared::Shared;
pub use self::text::{Case, SCAN_COST, TextSource};
