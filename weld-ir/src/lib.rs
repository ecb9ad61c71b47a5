//! The Weld language: text to checked IR, its printer, verifier and interpreter.

mod build;
mod error;
pub mod eval;
mod front;
mod interpret;
mod ir;
mod limits;
mod link;
mod op;
mod print;
mod source;
mod syntax;
mod verify;

pub use build::FuncBuilder;
pub use error::{CompileError, suggestion};
pub use front::{builtin_names, parse, parse_fragment, parse_params, parse_type};
pub use interpret::{CudfCall, CudfHandler, Host, InterpretError, interpret};
pub use ir::{Func, Param, Region, Stmt, Val, Values};
pub use op::{BinaryOp, Check, CompareOp, MathFn, Op, UnaryOp};
pub use print::literal_text;
pub use source::{Location, Source, Span};
pub use verify::{VerifyError, verify};
