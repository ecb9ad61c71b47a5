//! Programs as test data. Each way of running Weld is an [`Engine`], which must pass the
//! [`conformance`] suite and agree with the interpreter on [`random`] programs.

pub mod compare;
pub mod compiled;
pub mod conformance;
pub mod cudf;
pub mod engine;
pub mod programs;
pub mod random;

pub use engine::{Engine, Outcome, Run};
