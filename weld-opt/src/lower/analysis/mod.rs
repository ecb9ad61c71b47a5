//! What lowering works out about the IR before it writes code.

mod census;
mod cost;
mod counts;
mod early_probes;
mod facts;
mod fates;
mod lifetimes;
mod lookahead;
mod merges;
mod runs;
mod shapes;
mod shared_tables;
mod widening;

pub use census::Census;
pub use cost::{Cost, has_known_counts, is_open_ended};
pub use early_probes::{EarlyProbe, early_probes};
pub use facts::Facts;
pub use fates::{MOST_INTERLEAVED, is_interleaved, repeated_scalar};
pub use lifetimes::{Cleanup, Lifetimes};
pub use lookahead::{Lookahead, Target};
pub use merges::{Count, MergeCounts};
pub use runs::{Bound, Runs};
pub use shapes::Shape;
pub use widening::{MOST_LANES, Widening, widen};
