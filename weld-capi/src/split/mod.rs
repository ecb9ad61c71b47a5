//! Annotated C functions.
//!
//! | Part | Where |
//! |---|---|
//! | handles, calls and the checker | `function.rs` |
//! | what an annotation says, and its text | `annotation.rs`, `parser.rs` |
//! | one call of the host's body on pieces | `body.rs` |
//! | values that are not Weld's | `host.rs`, `batch.rs` |

mod annotation;
mod batch;
mod body;
mod function;
mod host;
mod parser;

pub use self::host::HostValue;
