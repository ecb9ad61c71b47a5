//! Running loops on several threads.

mod crew;
mod parallel;
mod split;

pub use crew::Crew;
pub use parallel::{LoopCall, run_loop};
