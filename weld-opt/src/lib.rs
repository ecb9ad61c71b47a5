//! Weld's optimizer: from IR to fused, vectorized kernels.

mod comparator;
mod passes;

pub use passes::{FusionNotes, Optimized, Reason, Relation, Unfused, optimize, optimize_observed};

pub mod kernel;
mod lower;

pub use kernel::{LoopReport, Plan, VectorUnit};
pub use lower::lower;
