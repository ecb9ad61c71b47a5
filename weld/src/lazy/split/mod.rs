//! Split annotations: functions that Weld cannot compile, pipelined with each other and with fragments.
//!
//! An annotation says how a [`Function`]'s arguments split into pieces, and how the pieces of its
//! results merge. Calling it gives lazy objects. An evaluation sends pieces that fit the cache through
//! each chain of calls, on all threads. `docs/split.md` is the manual.
//!
//! ```
//! use weld::Object;
//! use weld::split::{Function, Split};
//!
//! let halve = Function::new("halve", |pieces| {
//!     pieces.get_mut::<f64>(0)?.iter_mut().for_each(|number| *number /= 2.0);
//!     Ok(Vec::new())
//! });
//! let halve = halve.changes(Split::array());
//!
//! let numbers = vec![2.0, 4.0, 6.0];
//! let halves = halve.call([&Object::new(&numbers)])?;
//! let total = Object::fragment("|v| sum(v)", &halves)?;
//! assert_eq!(total.evaluate()?.get::<f64>()?, 6.0);
//! # Ok::<(), weld::Error>(())
//! ```
//!
//! | Part | Where |
//! |---|---|
//! | annotations, and calls in the graph | `annotation.rs`, `function.rs` |
//! | split types | `types.rs`, `vectors.rs`, `batches.rs` |
//! | which calls and fragments share a stage | `plan.rs`, `order.rs` |
//! | a stage: its steps, the size of its pieces, its run and its results | `stage.rs`, `cutting.rs`, `run.rs`, `results.rs` |
//! | what a function is given | `pieces.rs` |
//! | whether an annotation keeps a result | `check.rs` |

mod annotation;
mod batches;
mod check;
mod cutting;
mod explain;
mod function;
mod order;
mod pieces;
mod plan;
mod results;
mod run;
mod stage;
mod types;
mod vectors;

pub use self::annotation::{Number, Split};
pub(super) use self::explain::explain_pipeline;
pub use self::explain::{PipelineEnd, PipelineExplanation, PipelineStep};
pub(super) use self::function::Call;
pub use self::function::{Function, broken};
pub(super) use self::order::{PlannedStage, planned_stages};
pub use self::pieces::Pieces;
pub(super) use self::run::{Stop, run};
pub use self::types::{Extent, Outcome, SplitType};
