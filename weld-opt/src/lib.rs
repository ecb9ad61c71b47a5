//! Weld's optimizer: from IR to fused, vectorized kernels.

mod comparator;
mod passes;

pub use passes::{
    Dimension, FusionNotes, Optimized, Reason, Relation, Unfused, dimensions, optimize,
    optimize_observed, specialize,
};

pub use passes::{Carried, Factor, Given, Lineage, Parted, Streamed, part, stream};

pub mod kernel;
mod lower;

pub use kernel::{LoopReport, Plan, VectorUnit};
pub use lower::lower;
