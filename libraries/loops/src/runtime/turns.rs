//! Which thread takes which piece.
//!
//! The pieces form *lanes*: of two, one has the even and one the odd. A thread keeps to its own lane
//! unless another has fallen behind. So in a repeated loop it gets the rows that its cache still has.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// The first piece of each lane that is not taken.
pub struct Turns(Vec<AtomicUsize>);

impl Turns {
    /// With one lane, pieces are taken in order.
    pub fn new(lanes: usize) -> Turns {
        Turns((0..lanes).map(AtomicUsize::new).collect())
    }

    pub fn are_fixed(&self) -> bool {
        self.0.len() > 1
    }

    pub fn first_left(&self) -> usize {
        self.0.iter().map(|lane| lane.load(SeqCst)).min().unwrap_or(0)
    }

    /// Nothing once all before `end` are taken. In a race, it may give a later one.
    pub fn take(&self, thread: usize, end: usize) -> Option<usize> {
        let (first, lanes) = (Some(self.first_left()).filter(|&it| it < end)?, self.0.len());
        let own = &self.0[thread % lanes];
        let is_near = own.load(SeqCst) < end.min(first + lanes);
        Some(if is_near { own } else { &self.0[first % lanes] }.fetch_add(lanes, SeqCst))
    }
}
