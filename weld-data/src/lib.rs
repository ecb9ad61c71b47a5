//! Weld's types, their memory layout, values and run faults: what the compiler, the interpreter
//! and the runtime must agree on.

pub mod counts;
mod fault;
pub mod fork;
mod modes;
mod scalar;
mod types;
mod value;

pub use fault::Fault;
pub use modes::FloatModes;
pub use scalar::{Literal, MergeOp, Scalar};
pub use types::{BuilderKind, Leaf, Type, TypeKind};
pub use value::Value;
