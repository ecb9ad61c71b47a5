//! Whether Weld or NumPy computes a batch of steps.
//!
//! NumPy does until the time that Weld would have saved so far, this batch included, repays a
//! compilation. From then on the faster of the two does. All times are in nanoseconds.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};
use weld::ForkSafeMutex;

use super::{Product, Step};

/// Of NumPy's time, the part that Weld is expected to save: for one step, and for several.
const SAVED_SHARES: [f32; 2] = [0.4, 0.75];
/// What a compilation takes, and what it takes more for each unit of weight.
const COMPILE_TIME: [f32; 2] = [8e6, 0.3e6];
/// What the programs of frames take beyond that: at all, for each unit of weight, and for each of the
/// first few columns of a result.
const TABLE_COMPILE_TIME: [f32; 3] = [10e6, 1e6, 3e6];
const MOST_COMPILED_COLUMNS: usize = 16;
/// What deferring, lowering and starting a batch takes, and what it takes more for each step.
const OVERHEAD: [f32; 2] = [12e3, 1.5e3];
/// The part of that for each step which comes before the batch, and so is never measured.
const DEFERRING_TIME: f32 = 700.0;
/// Weld is timed this often before it is judged, since a run may have to wake threads and map pages.
const LEAST_TIMINGS: u32 = 3;
/// Such a run is little disturbed, and costly to repeat.
pub const LONG_RUN: Duration = Duration::from_millis(100);
/// A function is expected to be called this many times as often as it has been.
const FORESIGHT: f32 = 16.0;
const MOST_KEPT: usize = 4096;

static HISTORIES: ForkSafeMutex<FxHashMap<u64, History>> =
    ForkSafeMutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// What is known of the batches with one structure and about one size.
#[derive(Clone, Copy, Default)]
struct History {
    would_have_saved: f32,
    is_compiled: bool,
    /// The least times so far, as multiples of the estimate of NumPy's.
    numpy: Option<f32>,
    weld: Option<f32>,
    weld_timings: u32,
    batches: u32,
}

/// The earlier calls of a function, on arguments like the present ones.
#[derive(Clone, Copy, Default)]
pub struct Repeats {
    pub all: u32,
    /// Those since the last that was captured.
    pub unobserved: u32,
}

/// What a batch says of the next like it.
#[derive(Clone, Copy)]
pub enum Outlook {
    /// Weld has done it, after a compilation if it is cold.
    Compiled { numpy_time: f32, is_cold: bool },
    /// NumPy has done it, and Weld will after this many more.
    Later(u32),
    /// NumPy is faster.
    Never,
}

pub struct Trial {
    key: u64,
    history: History,
    estimate: f32,
    steps: usize,
    weight: u32,
    compile_time: f32,
    /// How many times its saving each further call adds to what it would have saved.
    growth: f32,
}

impl Trial {
    pub fn new(steps: &[Arc<Step>], repeats: Repeats) -> Trial {
        let estimate = steps.iter().map(|step| step.cost).sum::<f32>().max(1.0);
        let mut hasher = FxHasher::default();
        for step in steps {
            let form = step.table().is_none().then(|| (step.array().dtype(), step.array().rank()));
            (step.name, form).hash(&mut hasher);
        }
        (estimate.log2() as u32).hash(&mut hasher);
        let key = hasher.finish();
        let history = HISTORIES.lock().get(&key).copied().unwrap_or_default();
        let weight: u32 = steps.iter().map(|step| step.weight).sum();
        let mut compile_time = COMPILE_TIME[0] + COMPILE_TIME[1] * weight as f32;
        if let Some(last) = steps.iter().rev().find_map(|step| step.table()) {
            let computed = last.shape.frame.columns().iter().filter(|it| it.1.origin().is_none());
            let counts = [1, weight as usize, computed.count().min(MOST_COMPILED_COLUMNS)];
            compile_time += counts
                .iter()
                .zip(TABLE_COMPILE_TIME)
                .map(|(&n, each)| n as f32 * each)
                .sum::<f32>();
        }
        let mut trial =
            Trial { key, history, estimate, steps: steps.len(), weight, compile_time, growth: 1.0 };
        trial.history.would_have_saved +=
            trial.expected_saving() * (1.0 + repeats.unobserved as f32);
        // Once one batch of frames is compiled, the next ones have other steps and so no history.
        if steps.iter().any(|step| !matches!(step.product, Product::Array(_))) {
            trial.growth = FORESIGHT;
            let foreseen = trial.expected_saving() * FORESIGHT * repeats.all as f32;
            trial.history.would_have_saved = trial.history.would_have_saved.max(foreseen);
        }
        trial.history.batches += 1;
        trial
    }

    fn numpy_time(&self) -> f32 {
        self.estimate * self.history.numpy.unwrap_or(1.0)
    }

    fn expected_saving(&self) -> f32 {
        let saved =
            self.numpy_time() * SAVED_SHARES[usize::from(self.steps > 1 || self.weight > 1)];
        (saved - OVERHEAD[0] - OVERHEAD[1] * self.steps as f32).max(0.0)
    }

    fn unpaid(&self) -> f32 {
        self.compile_time - self.history.would_have_saved
    }

    fn measured_saving(&self) -> Option<f32> {
        let weld = self.history.weld.filter(|_| self.history.weld_timings >= LEAST_TIMINGS)?;
        Some(self.numpy_time() - weld * self.estimate - DEFERRING_TIME * self.steps as f32)
    }

    pub fn favours_weld(&self) -> bool {
        let History { is_compiled, numpy, batches, weld, .. } = self.history;
        match self.measured_saving() {
            None => is_compiled || self.unpaid() <= 0.0,
            // The estimate is too rough for a close call.
            Some(saving) if numpy.is_none() => saving > self.estimate / 3.0,
            // A loser is tried again now and then, in case it was unlucky.
            Some(saving) => {
                saving > 0.0 || (batches.is_power_of_two() && weld != Some(f32::INFINITY))
            }
        }
    }

    /// There is no time if it includes a compilation.
    pub fn weld_took(mut self, time: Option<Duration>) -> Outlook {
        self.history.is_compiled = true;
        if let Some(time) = time {
            self.history.weld = self.least(self.history.weld, time);
            self.history.weld_timings += if time > LONG_RUN { LEAST_TIMINGS - 1 } else { 1 };
        }
        self.keep();
        Outlook::Compiled { numpy_time: self.numpy_time(), is_cold: time.is_none() }
    }

    pub fn weld_failed(&mut self) {
        (self.history.weld, self.history.weld_timings) = (Some(f32::INFINITY), LEAST_TIMINGS);
    }

    pub fn numpy_took(mut self, time: Duration) -> Outlook {
        self.history.numpy = self.least(self.history.numpy, time);
        self.keep();
        match (self.measured_saving(), self.expected_saving()) {
            (Some(saving), _) if saving > 0.0 => Outlook::Later(0),
            (None, saving) if saving > 0.0 => {
                Outlook::Later((self.unpaid() / saving / self.growth) as u32)
            }
            _ => Outlook::Never,
        }
    }

    fn least(&self, so_far: Option<f32>, time: Duration) -> Option<f32> {
        Some((time.as_nanos() as f32 / self.estimate).min(so_far.unwrap_or(f32::INFINITY)))
    }

    fn keep(&self) {
        let mut histories = HISTORIES.lock();
        if histories.len() >= MOST_KEPT {
            histories.clear();
        }
        histories.insert(self.key, self.history);
    }
}
