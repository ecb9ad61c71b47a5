//! Compiles plain Python loops to native code, and runs in parallel those that can be.
//!
//! A [`Program`] is the source of some functions, what their outer names stand for, and the types of
//! the inputs. Its [`Kernel`] gives CPython's results. Nothing here needs Python itself.
//!
//! ```
//! use std::sync::Arc;
//! use weld_loops::{Binding, Classes, Ending, Function, Kernel, Kind, Program, Source, Team, Type};
//!
//! let text = "def total(n):\n  s = 0\n  for i in range(n):\n    s += i % 7\n  return s";
//! let outer = [("range".to_owned(), Binding::Builtin("range".into()))].into_iter().collect();
//! let source = Arc::new(Source::parse(text, "total.py", 1)?);
//! let kernel = Kernel::compile(&Program {
//!     functions: vec![Function { source, outer, defaults: Default::default() }],
//!     args: vec![Binding::Input(0)],
//!     keywords: Vec::new(),
//!     inputs: vec![Type::of(Kind::Int)],
//!     classes: Classes::default(),
//! })?;
//! assert!(kernel.loops()[0].is_parallel);
//!
//! let team = Team::new(weld::Settings::default(), false);
//! let mut run = kernel.begin(&team, 1000).unwrap();
//! // SAFETY: the one input is an `int`, and so is the result.
//! unsafe {
//!     run.inputs().cast::<i64>().write(7_000_000);
//!     let Ending::Returned(total) = run.finish(&|| true) else { panic!() };
//!     assert_eq!(total.at.cast::<i64>().read(), 21_000_000);
//! }
//! # Ok::<(), weld_loops::Error>(())
//! ```
//!
//! | Step | Where |
//! |---|---|
//! | types, and where values lie | `kinds.rs`, `types.rs`, `layout.rs` |
//! | from Python to a sequential program in SSA form | `front/`, `ir.rs`, `op.rs` |
//! | simplifying it | `passes/` |
//! | promoting a loop's state to builders, and what that gains | `parallel/` |
//! | whether a loop can run on the partitions of a table | `parallel/partitions.rs` |
//! | the rules for numbers | `numbers/` |
//! | to machine code, and to Weld | `native/`, `fragment/` |
//! | a whole function in the lazy graph | `joining.rs` |
//! | whether CPython is faster than converting | `rivalry.rs` |
//! | containers, text, memory and threads | `runtime/` |

#![warn(missing_docs)]

mod build;
mod error;
mod fragment;
mod front;
mod ir;
mod joining;
mod kernel;
mod kinds;
mod layout;
mod native;
mod numbers;
mod op;
mod parallel;
mod passes;
mod program;
mod rivalry;
mod runtime;
mod types;

pub use self::error::{Error, Raised};
pub use self::front::builtin_names;
pub use self::ir::Exception;
pub use self::joining::Joinable;
pub use self::kernel::{Ending, Kernel, LoopReport, Run, Stored};
pub use self::kinds::{Kind, Kinds};
pub use self::layout::{Container, Form, Layout, write_header};
pub use self::parallel::{Holder, State, states_over};
pub use self::program::{Binding, Constant, Function, Location, Program, Source};
pub use self::rivalry::{CallClass, Rivalry};
pub use self::runtime::{Dict, Interrupter, List, Stats, Strided, Team, Text, stats};
pub use self::types::{
    ArrayType, Class, Classes, Conflict, Factory, Flavor, MOST_DEPTH, Order, Type, Uses,
};
