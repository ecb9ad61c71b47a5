//! Error bars for any statistic, by the bag of little bootstraps.
//!
//! It takes some *subsamples* of the rows, and draws *resamples* of the full size from each. A resample
//! is only a *weight* for each row of its subsample: how often that was drawn.
//!
//! ```
//! use weld_bootstrap::{Design, Statistic};
//!
//! struct Mean(Vec<f64>);
//!
//! impl Statistic for Mean {
//!     type Sample = Vec<f64>;
//!     type Error = std::convert::Infallible;
//!
//!     fn take(&self, rows: &[usize]) -> Result<Vec<f64>, Self::Error> {
//!         Ok(rows.iter().map(|&row| self.0[row]).collect())
//!     }
//!
//!     fn value(&self, sample: &Vec<f64>, weights: Vec<i64>) -> Result<Vec<f64>, Self::Error> {
//!         let total: f64 = sample.iter().zip(&weights).map(|(x, &weight)| x * weight as f64).sum();
//!         Ok(vec![total / weights.iter().sum::<i64>() as f64])
//!     }
//! }
//!
//! let coins = Mean((0..10_000).map(|toss| f64::from(toss % 2)).collect());
//! let design = Design { subsample_rows: 1000, ..Design::new(10_000, 7) };
//! let Ok(replicates) = design.run(&coins, &weld::Context::new());
//! assert!((replicates.standard_error()[0] - 0.005).abs() < 0.0005);
//! ```
//!
//! | Part | Where |
//! |---|---|
//! | how many of what, and the rows of a subsample | `design.rs` |
//! | the weights of a resample | `weights.rs` |
//! | the statistic on all of them, on all threads | `run.rs` |
//! | the error bars | `replicates.rs` |
//! | whether a statistic heeds its weights | `check.rs` |
//! | means, quantiles and a regression that do | `weighted.rs`, `regression.rs` |

#![warn(missing_docs)]

mod check;
mod design;
mod regression;
mod replicates;
mod run;
mod weighted;
mod weights;

pub use self::check::Misuse;
pub use self::design::Design;
pub use self::replicates::Replicates;
pub use self::run::Statistic;
pub use self::weighted::Summary;
pub use self::weights::Multinomial;
