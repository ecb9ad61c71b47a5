//! Lazy tables with pandas' types, missing values and order of rows.
//!
//! A [`Frame`] and its [`Column`]s never change. Operations only describe work. Evaluating plans the
//! joins, and writes Weld loops that read just the columns which the result needs.
//!
//! ```
//! use std::sync::Arc;
//! use weld::arrow::array::{Float64Array, RecordBatch, StringArray};
//! use weld_frame::{Aggregate, Comparison, Frame, Grouping};
//!
//! let batch = RecordBatch::try_from_iter([
//!     ("city", Arc::new(StringArray::from(vec!["Oslo", "Lima", "Oslo", "Oslo"])) as _),
//!     ("rain", Arc::new(Float64Array::from(vec![Some(2.0), Some(0.5), None, Some(4.5)])) as _),
//! ])?;
//! let days = Frame::from_batches(&[batch])?;
//! let wet = days.filter(&days.column("rain")?.compare(Comparison::Greater, 1.0)?)?;
//! let by_city = wet.group_by(&["city".into()], Grouping::default())?;
//! let totals = by_city.aggregate(&[("total".into(), wet.column("rain")?, Aggregate::Sum)])?;
//!
//! let result = totals.reset_index()?.to_batch()?;
//! assert_eq!(result["city"].as_ref(), &StringArray::from(vec!["Oslo"]));
//! assert_eq!(result["total"].as_ref(), &Float64Array::from(vec![6.5]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Part | Where |
//! |---|---|
//! | rows, values for each row, and the Weld text of their loops | `plan/` |
//! | types, and how each marks a missing value | `types.rs`, `column.rs` |
//! | the operations | the files named after them |
//! | data in and out | `arrow.rs`, `chunks.rs`, `arrays.rs`, `output.rs`, `stacking.rs` |

#![warn(missing_docs)]

mod across;
mod aggregates;
mod arithmetic;
mod arrays;
mod arrow;
mod calendar;
mod casting;
mod chunks;
mod collecting;
mod column;
mod concatenating;
mod error;
mod extremes;
mod frame;
mod groups;
mod matching;
mod merging;
mod output;
mod pattern;
mod plan;
mod replacing;
mod running;
mod searching;
mod sorting;
mod stacking;
mod statistics;
mod text;
mod types;
mod value;
mod windows;

pub use self::aggregates::Aggregate;
pub use self::arithmetic::Comparison;
pub use self::arrays::LazyArray;
pub use self::calendar::CalendarField;
pub use self::column::Column;
pub use self::error::{Error, Result};
pub use self::extremes::Ties;
pub use self::frame::{Frame, Index, IndexKind};
pub use self::groups::{Grouping, Groups, Keep};
pub use self::merging::{How, Merge};
pub use self::output::{Output, Outputs, Values};
pub use self::pattern::is_row_wise;
pub use self::plan::{Planner, Question, postponing};
pub use self::searching::Span;
pub use self::sorting::{Sort, SortKey, TieBreaker};
pub use self::text::{Sides, TextTest};
pub use self::types::{Backing, Host, Kind, Label, Type};
pub use self::value::Value;
pub use self::windows::Window;
