//! The Weld language: text to checked IR, its printer, verifier and interpreter.

mod error;
pub mod eval;
mod ir;
mod op;
mod source;

pub use error::CompileError;
pub use ir::{Func, Param, Region, Stmt, Val, Values};
pub use op::{BinaryOp, Check, CompareOp, MathFn, Op, UnaryOp};
pub use source::{Location, Source, Span};
