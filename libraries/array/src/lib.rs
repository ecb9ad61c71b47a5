//! Lazy arrays of any rank, with NumPy's types, broadcasting and results.
//!
//! An [`Array`] never changes. Operations and views only describe work, and evaluating compiles all
//! that an array needs as one Weld program.
//!
//! ```
//! use weld_array::{Array, Reduction};
//!
//! let table = Array::from_vec(vec![1.0, 2.0, 3.0, 5.0, 8.0, 13.0]).reshape(&[3, 2])?;
//! let means = table.reduce(Reduction::Mean, Some(&[0]), false)?;
//! let distances = (table - means)?.ufunc("absolute", [])?;
//! assert_eq!(distances.max(&[1])?.to_vec::<f64>()?.len(), 3);
//! # Ok::<(), weld_array::Error>(())
//! ```
//!
//! | Part | Where |
//! |---|---|
//! | NumPy's types, and where elements lie | `dtype.rs`, `layout.rs` |
//! | the few kinds of work that all operations come down to | `node.rs` |
//! | the operations | `ufuncs.rs` and the files named after them |
//! | which work is stored, and the Weld text of its loops | `lower/` |

#![warn(missing_docs)]

mod applying;
mod array;
mod assigning;
mod calls;
mod counting;
mod creation;
mod dtype;
mod elementwise;
mod error;
mod evaluate;
mod indexing;
mod joining;
mod keys;
mod layout;
mod lines;
mod lower;
mod node;
mod objects;
mod ordering;
mod products;
mod quantiles;
mod reductions;
mod running;
mod tracing;
mod ufuncs;
mod writing;

pub use weld::{Literal, Scalar};

pub use self::array::{Array, Element};
pub use self::calls::Output;
pub use self::counting::Distinct;
pub use self::dtype::{DType, Operand, TimeUnit, promote};
pub use self::error::{Check, Error, Result};
pub use self::evaluate::Plan;
pub use self::keys::Index;
pub use self::layout::{Dims, Layout, broadcast_shapes};
pub use self::ordering::Side;
pub use self::quantiles::neighbours_code;
pub use self::reductions::{Norm, Reduction, product_code};
pub use self::tracing::Formula;
pub use self::ufuncs::Ufunc;
