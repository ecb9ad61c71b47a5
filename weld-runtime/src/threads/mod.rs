//! Running loops on several threads.

mod crew;
mod parallel;
mod places;
mod rows;
mod split;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crew::{Crew, Order};
pub use parallel::{LoopCall, run_loop};

/// A share that panics fails its whole run, so what it leaves behind a lock is never used.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
