//! Computes a statistic on every resample, on all threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use weld::Context;

use crate::design::Purpose;
use crate::{Design, Multinomial, Replicates, weights};

/// Where rows are repeated less often than this, rounding their even weights would widen an interval by
/// more than 1%. So a subsample's own value is then the mean over several roundings.
const MANY_REPEATS: usize = 16;
const ROUNDINGS: usize = 4;
/// Handing a lock over takes about as long as drawing this many weights. With fewer, only a call that is
/// slow anyway may gain from threads.
const FEW_ROWS: usize = 8000;
const SLOW_CALL: Duration = Duration::from_micros(200);

/// Some data, and a function of a weighted sample of its rows. The methods are called on any thread.
pub trait Statistic: Sync {
    /// Some rows of the data.
    type Sample;
    /// It ends the run.
    type Error: Send;

    /// These rows, which ascend and may repeat.
    fn take(&self, rows: &[usize]) -> Result<Self::Sample, Self::Error>;

    /// Its value if each row were repeated as often as its weight says. That is always as many numbers.
    fn value(&self, sample: &Self::Sample, weights: Vec<i64>) -> Result<Vec<f64>, Self::Error>;

    /// Whether its values hold a lock that all threads share, as Python's code does.
    fn holds_lock(&self, _: &Self::Sample) -> bool {
        false
    }
}

impl Design {
    /// All subsamples. Nothing begins after an error.
    pub fn run<S: Statistic>(
        &self,
        statistic: &S,
        context: &Context,
    ) -> Result<Replicates, S::Error> {
        self.run_each(statistic, 0..self.subsamples, |it| self.rows_of(it), context)
    }

    /// One subsample, with the numbers that it has in [`Design::run`]. The statistic's data is only
    /// [its rows](Design::rows_of), so the rest may be on another machine.
    pub fn run_one<S: Statistic>(
        &self,
        statistic: &S,
        subsample: usize,
        context: &Context,
    ) -> Result<Replicates, S::Error> {
        let all = |_| (0..self.subsample_rows).collect();
        self.run_each(statistic, subsample..subsample + 1, all, context)
    }

    /// A subsample has a step for each resample, and a last one for its own value. Each thread works on
    /// subsamples of its own while there are any, and then helps the others. So all end within a step
    /// of each other, and the caller is never long without a chance to report an interrupt.
    fn run_each<S: Statistic>(
        &self,
        statistic: &S,
        subsamples: Range<usize>,
        rows_of: impl Fn(usize) -> Vec<usize> + Sync,
        context: &Context,
    ) -> Result<Replicates, S::Error> {
        let multinomial = Multinomial::new(self.rows, self.subsample_rows);
        let steps: Vec<_> = subsamples.clone().map(|_| AtomicUsize::new(0)).collect();
        let (done, has_failed) = (Mutex::new(Vec::new()), AtomicBool::new(false));
        let caller = thread::current().id();
        // Whether this thread goes on.
        let work_on = |subsample: usize| {
            let mut taken = None;
            for step in claims(&steps[subsample - subsamples.start], self.resamples + 1) {
                if has_failed.load(Relaxed) {
                    return Ok(false);
                }
                let sample = match &taken {
                    Some(sample) => sample,
                    None => taken.insert(statistic.take(&rows_of(subsample))?),
                };
                let start = Instant::now();
                let value = if step < self.resamples {
                    let mut rng = self.rng(Purpose::Weights, subsample, step);
                    statistic.value(sample, multinomial.draw(&mut rng))?
                } else {
                    self.centre(statistic, sample)?
                };
                done.lock().unwrap_or_else(PoisonError::into_inner).push((subsample, step, value));
                if self.subsample_rows < FEW_ROWS
                    && start.elapsed() < SLOW_CALL
                    && statistic.holds_lock(sample)
                    && thread::current().id() != caller
                {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        let (next, failure) = (AtomicUsize::new(subsamples.start), Mutex::new(None));
        let work = || {
            let order = claims(&next, subsamples.end).chain(subsamples.clone());
            if let Some(Err(error)) = order.map(work_on).find(|it| !matches!(it, Ok(true))) {
                has_failed.store(true, Relaxed);
                failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
            }
        };
        context.share(context.threads(), &|_| work());
        // A helper that has left may have taken the caller's share too.
        work();
        if let Some(error) = failure.into_inner().unwrap_or_else(PoisonError::into_inner) {
            return Err(error);
        }
        let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
        done.sort_unstable_by_key(|it| (it.0, it.1));
        assert!(done.iter().all(|it| it.2.len() == done[0].2.len()), "the components vary");
        let (mut values, mut centres) = (Vec::new(), Vec::new());
        for (_, step, value) in done {
            if step < self.resamples { &mut values } else { &mut centres }.extend(value);
        }
        Ok(Replicates::new(subsamples.len(), self.resamples, values, centres)
            .expect("each step has given a value"))
    }

    /// A subsample's own value. Its weights add up to all rows too, since a total depends on that.
    fn centre<S: Statistic>(
        &self,
        statistic: &S,
        sample: &S::Sample,
    ) -> Result<Vec<f64>, S::Error> {
        let (total, rows) = (self.rows, self.subsample_rows);
        let turns = if total % rows == 0 || total / rows >= MANY_REPEATS { 1 } else { ROUNDINGS };
        let mut mean = Vec::new();
        for turn in 0..turns {
            let value = statistic.value(sample, weights::even(total, rows, turn, turns))?;
            mean.resize(value.len(), 0.0);
            mean.iter_mut().zip(value).for_each(|(mean, own)| *mean += own / turns as f64);
        }
        Ok(mean)
    }
}

/// The numbers below `end` that no other thread has claimed.
fn claims(next: &AtomicUsize, end: usize) -> impl Iterator<Item = usize> {
    std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(move |&it| it < end)
}
