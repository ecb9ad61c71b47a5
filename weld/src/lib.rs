//! Compile Weld programs and run them on Rust data.
//!
//! A [`Lazy`] value is built as an iterator is. Evaluating it fuses all the work that it needs.
//!
//! ```
//! let (a, b) = (vec![1.0, 2.0, 3.0], vec![4.0, 5.0, 6.0]);
//! let dot = weld::Lazy::new(&a).zip(&b).map(|(x, y)| x * y).sum();
//! assert_eq!(dot.evaluate()?, 32.0);
//! # Ok::<(), weld::Error>(())
//! ```
//!
//! A [`Module`] is a compiled program. It runs in a [`Context`], which owns the results.
//!
//! ```
//! use weld::{Context, Module};
//!
//! let dot = Module::compile("|a: vec[f64], b: vec[f64]| sum(map(zip(a, b), |p| p.$0 * p.$1))")?;
//! let (a, b) = (vec![1.0, 2.0, 3.0], vec![4.0, 5.0, 6.0]);
//! let product: f64 = dot.run(&Context::new(), (&a, &b))?;
//! assert_eq!(product, 32.0);
//! # Ok::<(), weld::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | fuse the work of several libraries | [`Lazy`], [`builders`]; without Rust types [`Object`], [`Fragment`] |
//! | pipeline functions that Weld cannot compile | [`split`] |
//! | read and write Arrow arrays | [`arrow`] |
//! | run on Rust types | [`Module::run`], [`Data`] |
//! | run on types known only at run time | [`Module::run_dynamic`], [`Input`], [`View`] |
//! | run on more rows than the memory holds | [`Stream`] |
//! | interpret, keep listings, allow C functions | [`Options`] |
//! | set threads, limit memory, cancel | [`Settings`], [`Canceller`] |
//! | compile code that updates memory in place | [`native`] |
//! | see what became of each loop | [`Module::explain`] |

#![warn(missing_docs)]

#[macro_use]
mod tuples;

pub mod arrow;
mod compiled;
mod context;
mod copies;
mod cudf;
mod error;
mod explain;
mod expr;
mod few;
mod guard;
mod input;
mod interpreted;
mod lazy;
mod module;
pub mod native;
mod options;
mod pipeline;
mod profile;
mod recent;
mod stream;
mod text;
mod typed;
mod variants;
mod view;

pub use weld_data::fork::{Lazy as ForkSafeLazy, Mutex as ForkSafeMutex};
pub use weld_data::{BuilderKind, Fault, Literal, MergeOp, Scalar, Type, TypeKind, Value};
pub use weld_ir::{Location, Param, builtin_names, literal_text, suggestion};
pub use weld_llvm::Isa;
pub use weld_runtime::Grain;

pub use self::context::{Canceller, Context, Settings};
pub use self::cudf::load_library;
pub use self::error::{Error, ErrorKind};
pub use self::explain::{Excerpt, Explanation, Loop, Unfused};
pub use self::expr::*;
pub use self::input::Input;
pub use self::lazy::*;
pub use self::module::Module;
pub use self::options::{Options, Stage};
pub use self::pipeline::Phase;
pub use self::profile::Timed;
pub use self::stream::{Feed, Partial, Stream, Totals};
pub use self::typed::*;
pub use self::view::{Elements, Fields, View, ViewKind};

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/arrow.md")]
struct ArrowManual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/split.md")]
struct SplitManual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/lazy.md")]
struct GraphManual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/tutorial-rust.md")]
struct Tutorial;

#[cfg(doctest)]
#[doc = include_str!("../../docs/integrating.md")]
struct IntegrationGuide;
