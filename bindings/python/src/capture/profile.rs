//! Whether a call is captured. That takes time, so a function that has not gained from it runs as
//! it is for a while, on arguments of about that size.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyInt;
use rustc_hash::{FxHashMap, FxHasher};

use crate::deferred::Outlook;
use crate::numpy::NdArray;

/// What one dispatch takes, and what a step takes that NumPy then computes, in nanoseconds.
const DISPATCH_TIME: f32 = 100.0;
const WASTED_STEP_TIME: f32 = 1500.0;
/// The first and the longest pause, in calls.
const PAUSES: [u32; 2] = [8, 4096];
/// A plain call that takes this much longer than the captured one did has found larger data.
const SURPRISE: (u32, Duration) = (4, Duration::from_micros(50));
const MOST_CLASSES: usize = 256;

/// What came of a captured call.
#[derive(Default)]
pub struct Tally {
    pub dispatches: u64,
    pub deferred: u64,
    /// The steps for which NumPy is faster.
    wasted: u64,
    saved: f32,
    /// After how many more calls something will be worth compiling.
    soonest: Option<u32>,
}

impl Tally {
    pub fn note(&mut self, outlook: Outlook, steps: usize) {
        match outlook {
            Outlook::Saved(time) => self.saved += time,
            Outlook::Later(calls) => {
                self.soonest = Some(calls.min(self.soonest.unwrap_or(u32::MAX)))
            }
            Outlook::Never => self.wasted += steps as u64,
        }
    }

    /// It grows as long as deferring may pay.
    pub fn progress(&self) -> u64 {
        self.deferred.saturating_sub(self.wasted)
    }

    fn has_gained(&self) -> bool {
        self.saved > DISPATCH_TIME * self.dispatches as f32 + WASTED_STEP_TIME * self.wasted as f32
    }
}

#[derive(Default)]
pub struct Profile(FxHashMap<u64, Pause>);

#[derive(Default)]
struct Pause {
    calls_left: u32,
    calls_made: u32,
    last_length: u32,
    captured_time: Duration,
}

pub enum Choice {
    /// After this many plain calls.
    Capture(u32),
    /// Calls of more than this time are to be reported.
    Plain(Duration),
}

/// Calls of one class have arguments of the same kinds, and within a factor of two in size.
pub fn class_of<'py>(args: impl Iterator<Item = Bound<'py, PyAny>>) -> u64 {
    let mut hasher = FxHasher::default();
    for arg in args {
        let number = || arg.cast_exact::<PyInt>().ok()?.extract::<usize>().ok();
        // A counter among the arguments would otherwise pass through many classes.
        let size = NdArray::of(&arg)
            .map(NdArray::size)
            .or_else(|| number().filter(|&number| number > 1024));
        size.map(usize::leading_zeros).hash(&mut hasher);
    }
    hasher.finish()
}

impl Profile {
    pub fn choose(&mut self, class: u64) -> Choice {
        match self.0.get_mut(&class) {
            Some(pause) if pause.calls_left > 0 => {
                (pause.calls_left, pause.calls_made) = (pause.calls_left - 1, pause.calls_made + 1);
                Choice::Plain(pause.captured_time * SURPRISE.0 + SURPRISE.1)
            }
            pause => Choice::Capture(pause.map_or(0, |pause| pause.calls_made)),
        }
    }

    pub fn plain_was_slow(&mut self, class: u64) {
        self.0.entry(class).and_modify(|pause| pause.calls_left = 0);
    }

    pub fn captured(&mut self, class: u64, tally: &Tally, time: Duration) {
        if self.0.len() >= MOST_CLASSES {
            self.0.clear();
        }
        let pause = self.0.entry(class).or_default();
        let longer = (4 * pause.last_length).clamp(PAUSES[0], PAUSES[1]);
        let (calls_left, last_length) = match tally.soonest {
            _ if tally.has_gained() => (0, 0),
            Some(calls) => (calls.min(PAUSES[1]), pause.last_length),
            None => (longer, longer),
        };
        *pause = Pause { calls_left, calls_made: 0, last_length, captured_time: time };
    }
}
