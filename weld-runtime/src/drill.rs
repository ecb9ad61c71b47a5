//! Failures that a test orders, so that it can reach each path on which a run fails.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// What a test makes fail, after a countdown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drill {
    /// A request for memory is refused.
    Allocation,
    /// A look at the stop signal finds the run cancelled.
    Cancellation,
}

impl Drill {
    /// A countdown that no test reaches the end of. What is left of it tells how many steps a run has.
    pub const LONGEST: u32 = 1 << 28;
}

/// Takes a step of the countdown that `word` holds in multiples of `unit`, if there is one. Tells
/// whether that was the last.
#[inline]
pub fn count_down(word: &AtomicU32, unit: u32) -> bool {
    let step = word.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(unit));
    step.is_ok_and(|before| before < 2 * unit)
}
