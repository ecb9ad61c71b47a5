//! Plans work on arrays and frames whose rows lie on many machines. It moves no data itself.
//!
//! A host describes each call of NumPy or pandas to [`place`], which says whether every partition can make
//! it alone, or how their results combine. The calls become a graph of [`Node`]s. [`Pass::all`] cuts that into a
//! program for each partition, and in a loop sets apart what need not run again.
//!
//! ```
//! use weld_cluster::{Effect, Node, Part, Pass, Usage};
//!
//! let orders = Node::source("orders", b"orders", &[]);
//! let on = |node: &Node<_>, text: &str| [Part::Node(node.clone()), Part::Text(text.into())];
//! let prices = Node::step(on(&orders, "['price']"), Effect::View, Usage::Only(vec!["price".into()]));
//! let total = Node::step(on(&prices, ".sum()"), Effect::Reduces, Usage::All);
//! let [pass] = &Pass::all(&[total], None)[..] else { panic!() };
//! assert_eq!(pass.columns, Some(vec!["price".into()]));
//! assert!(pass.work.text.contains("v1 = v0['price']"));
//! ```
//!
//! | Part | Where |
//! |---|---|
//! | what is known of a call | `call.rs` |
//! | where it can run | `rules.rs`, `axes.rs` |
//! | the graph | `node.rs` |
//! | passes over the data, and their programs | `pass.rs`, `program.rs` |
//! | what stays the same from one iteration to the next | `history.rs` |
//! | the number of partitions, and the tree that combines them | `cost.rs` |

#![warn(missing_docs)]

mod axes;
mod call;
mod cost;
mod history;
mod node;
mod pass;
mod program;
mod rules;

pub use self::call::{Arg, Call, Form, Kind};
pub use self::cost::{Costs, Layout, Objective};
pub use self::history::History;
pub use self::node::{Effect, Id, Node, Part, Usage};
pub use self::pass::{Pass, Preparation};
pub use self::program::Program;
pub use self::rules::{Placement, Refusal, partials_of, place};
