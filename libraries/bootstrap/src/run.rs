//! Computes a statistic on every resample, on all threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use weld::Context;

use crate::design::Purpose;
use crate::{Design, Multinomial, Replicates, weights};

/// Where rows are repeated less often than this, rounding their even weights would widen an interval by
/// more than 1%. So a subsample's own value is then the mean over several roundings.
const MANY_REPEATS: usize = 16;
const ROUNDINGS: usize = 4;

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
        let work_on = |subsample: usize| {
            let mut taken = None;
            for step in claims(&steps[subsample - subsamples.start], self.resamples + 1) {
                if has_failed.load(Relaxed) {
                    break;
                }
                let sample = match &taken {
                    Some(sample) => sample,
                    None => taken.insert(statistic.take(&rows_of(subsample))?),
                };
                let value = if step < self.resamples {
                    let mut rng = self.rng(Purpose::Weights, subsample, step);
                    statistic.value(sample, multinomial.draw(&mut rng))?
                } else {
                    self.centre(statistic, sample)?
                };
                done.lock().unwrap_or_else(PoisonError::into_inner).push((subsample, step, value));
            }
            Ok(())
        };
        let (next, failure) = (AtomicUsize::new(subsamples.start), Mutex::new(None));
        context.share(context.threads(), &|_| {
            let mut order = claims(&next, subsamples.end).chain(subsamples.clone());
            if let Err(error) = order.try_for_each(work_on) {
                has_failed.store(true, Relaxed);
                failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
            }
        });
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
