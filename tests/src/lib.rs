//! Programs as test data. Each way of running Weld is an [`Engine`], which must pass the
//! [`conformance`] suite and agree with the interpreter on [`random`] programs.

pub mod compare;
pub mod compiled;
pub mod conformance;
pub mod cudf;
mod drills;
pub mod engine;
pub mod graph;
mod guarded;
pub mod programs;
pub mod random;
pub mod streamed;

pub use engine::{Engine, Outcome, Run};

/// The seeds that a random test takes: the first `count`, unless `WELD_SEEDS` is `FIRST..END`.
pub fn searched_seeds(count: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("WELD_SEEDS") else { return 0..count };
    let ends =
        range.split_once("..").and_then(|(first, end)| first.parse().ok().zip(end.parse().ok()));
    let (first, end) = ends.expect("WELD_SEEDS is FIRST..END");
    first..end
}
