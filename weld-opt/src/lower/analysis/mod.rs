//! What lowering works out about the IR before it writes code.

mod cost;
mod facts;
mod lifetimes;
mod merges;
mod shapes;
mod shared_tables;

pub use cost::{is_open_ended, row_cost};
pub use facts::Facts;
pub use lifetimes::{Cleanup, Lifetimes};
pub use merges::{Count, MergeCounts};
pub use shapes::{MOST_INTERLEAVED, Shape, Widening, keeps_order, widen};
