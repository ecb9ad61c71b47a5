//! Whether a call is captured. That takes time, so a function that has not gained from it runs as
//! it is for a while, on arguments of about that size. All times are in nanoseconds.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyInt;
use rustc_hash::{FxHashMap, FxHasher};

use super::dispatch_pandas::is_table;
use crate::deferred::{LONG_RUN, Outlook, Repeats};
use crate::numpy::NdArray;

/// The first and the longest pause, in calls.
const PAUSES: [u32; 2] = [8, 4096];
/// Where NumPy would take this many times as long by estimate, and this much more, it is not tried.
const CLEAR_GAIN: (f32, f32) = (2.5, 3e6);
/// Either way is timed this often before it is judged.
const LEAST_TIMINGS: u32 = 2;
/// A plain call that takes this much longer than the captured one did has found larger data.
const SURPRISE: (f32, f32) = (4.0, 50e3);
const MOST_CLASSES: usize = 256;

/// What came of a captured call.
#[derive(Default)]
pub struct Tally {
    pub deferred: u64,
    /// The steps for which NumPy is faster.
    wasted: u64,
    /// About what NumPy would have taken for the steps that Weld did.
    spared: f32,
    /// Whether it has compiled something, and so says nothing of the next call's time.
    is_cold: bool,
    /// If it has run calls on huge arrays in pieces: whether none needed a whole copy. It is then to
    /// do so whatever the times.
    pub saves_memory: Option<bool>,
    /// After how many more calls something will be worth compiling.
    soonest: Option<u32>,
}

impl Tally {
    pub fn note(&mut self, outlook: Outlook, steps: usize) {
        match outlook {
            Outlook::Compiled { numpy_time, is_cold } => {
                (self.spared, self.is_cold) = (self.spared + numpy_time, self.is_cold || is_cold);
            }
            Outlook::Later(calls) => {
                self.soonest = Some(calls.min(self.soonest.unwrap_or(u32::MAX)))
            }
            Outlook::Never => self.wasted += steps as u64,
        }
    }
}

/// Counts the rounds or the calls since deferring last looked as if it may pay.
#[derive(Default)]
pub struct Idleness {
    most_progress: u64,
    count: u32,
}

impl Idleness {
    pub fn tick(&mut self, tally: &Tally) -> u32 {
        let progress = tally.deferred.saturating_sub(tally.wasted);
        self.count = if progress > self.most_progress { 0 } else { self.count.saturating_add(1) };
        self.most_progress = self.most_progress.max(progress);
        self.count
    }
}

/// Calls of one class have arguments of the same kinds, and within a factor of two in size.
#[derive(Clone, Copy)]
pub struct Class {
    key: u64,
    /// Times are kept for each element of the arguments.
    elements: f32,
}

impl Class {
    pub fn of<'py>(args: impl Iterator<Item = Bound<'py, PyAny>>) -> Class {
        let (mut hasher, mut elements) = (FxHasher::default(), 1.0);
        for arg in args {
            // A counter would otherwise pass through many classes.
            let number =
                || arg.cast_exact::<PyInt>().ok()?.extract().ok().filter(|&number| number > 1024);
            let size = NdArray::of(&arg)
                .map(NdArray::size)
                .or_else(|| is_table(&arg).then(|| arg.len().ok())?);
            size.or_else(number).map(usize::leading_zeros).hash(&mut hasher);
            elements += size.unwrap_or(0) as f32;
        }
        Class { key: hasher.finish(), elements }
    }
}

#[derive(Default)]
pub struct Profile(FxHashMap<u64, Record>);

#[derive(Default)]
struct Record {
    calls: u32,
    plain_calls_left: u32,
    plain_calls_made: u32,
    last_pause: u32,
    /// The least time of the plain calls in the last pause.
    plain_time: Option<f32>,
    /// That of the last captured call. Long ones are judged on few timings, so of those it is the least.
    captured_time: f32,
    /// How many captured calls in a row have been slower than the plain ones.
    losses: u32,
}

impl Record {
    /// Gives the number of plain calls, which grows with each pause.
    fn pause(&mut self) -> u32 {
        (self.last_pause, self.losses) = ((4 * self.last_pause).clamp(PAUSES[0], PAUSES[1]), 0);
        self.last_pause
    }
}

impl Profile {
    /// Nothing unless the call is to be captured.
    pub fn captures(&self, class: Class) -> Option<Repeats> {
        let Some(record) = self.0.get(&class.key) else { return Some(Repeats::default()) };
        let repeats = Repeats { all: record.calls, unobserved: record.plain_calls_made };
        (record.plain_calls_left == 0).then_some(repeats)
    }

    pub fn plain_took(&mut self, class: Class, time: Duration) {
        let Some(record) = self.0.get_mut(&class.key) else { return };
        let time = time.as_nanos() as f32 / class.elements;
        let earlier = record.plain_time.filter(|_| record.plain_calls_made > 0);
        // The first of all may only have waited for fresh pages.
        let is_surprise = record.plain_time.is_some()
            && time > record.captured_time * SURPRISE.0 + SURPRISE.1 / class.elements;
        record.plain_time = Some(earlier.map_or(time, |earlier| earlier.min(time)));
        record.plain_calls_left =
            if is_surprise { 0 } else { record.plain_calls_left.saturating_sub(1) };
        let captured = record.captured_time * class.elements;
        let has_won = captured > LONG_RUN.as_nanos() as f32 && time * class.elements < captured;
        if has_won && record.plain_calls_left == 0 && record.last_pause == 0 {
            record.plain_calls_left = record.pause();
        }
        (record.plain_calls_made, record.calls) =
            (record.plain_calls_made + 1, record.calls.saturating_add(1));
    }

    pub fn captured(&mut self, class: Class, tally: &Tally, time: Duration) {
        if self.0.len() >= MOST_CLASSES {
            self.0.clear();
        }
        let record = self.0.entry(class.key).or_default();
        let (is_first, is_long, time) =
            (record.calls == 0, time > LONG_RUN, time.as_nanos() as f32);
        let earlier = if is_long && !is_first { record.captured_time } else { f32::INFINITY };
        (record.captured_time, record.plain_calls_made) = (earlier.min(time / class.elements), 0);
        record.calls = record.calls.saturating_add(1);
        let has_lost = record.plain_time.is_some_and(|plain| plain < record.captured_time);
        let is_cold = tally.is_cold || (is_first && is_long && tally.spared > 0.0);
        record.losses = if has_lost && !is_cold { record.losses + 1 } else { 0 };
        record.plain_calls_left = match tally.soonest {
            _ if is_cold
                || tally.saves_memory == Some(true)
                || tally.spared > CLEAR_GAIN.0 * time + CLEAR_GAIN.1 =>
            {
                0
            }
            _ if tally.spared > 0.0 && record.plain_time.is_none() => LEAST_TIMINGS,
            _ if tally.spared > 0.0 && record.losses < LEAST_TIMINGS => 0,
            Some(calls) => calls.min(PAUSES[1]),
            None => record.pause(),
        };
    }
}
