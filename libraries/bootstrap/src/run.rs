//! Computes a statistic on every resample, on all threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use weld::Context;

use crate::design::Purpose;
use crate::{Design, Multinomial, Replicates, weights};

/// With this many tasks for each thread, none is idle for long at the end.
const TASKS_PER_THREAD: usize = 8;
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

/// What one task gives: the values of its resamples, and if those are the first, that of the subsample.
type Values = (Vec<Vec<f64>>, Option<Vec<f64>>);

impl Design {
    /// Nothing begins after an error.
    pub fn run<S: Statistic>(
        &self,
        statistic: &S,
        context: &Context,
    ) -> Result<Replicates, S::Error> {
        let multinomial = Multinomial::new(self.rows, self.subsample_rows);
        let parts =
            (TASKS_PER_THREAD * context.threads()).div_ceil(self.subsamples).min(self.resamples);
        let (count, next, done) =
            (self.subsamples * parts, AtomicUsize::new(0), Mutex::new(Vec::new()));
        let has_failed = AtomicBool::new(false);
        let is_wanted = || !has_failed.load(Relaxed);
        context.share(context.threads().min(count), &|_| {
            let tasks = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            for task in tasks.take_while(|&task| task < count && is_wanted()) {
                let edge = |part: usize| part * self.resamples / parts;
                let resamples = edge(task % parts)..edge(task % parts + 1);
                let values =
                    self.values(statistic, &multinomial, task / parts, resamples, is_wanted);
                has_failed.fetch_or(values.is_err(), Relaxed);
                done.lock().unwrap_or_else(PoisonError::into_inner).push((task, values));
            }
        });
        let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
        done.sort_unstable_by_key(|it| it.0);
        let (mut values, mut centres) = (Vec::new(), Vec::new());
        for (_, outcome) in done {
            let (own, centre) = outcome?;
            values.extend(own);
            centres.extend(centre);
        }
        Ok(Replicates::new(&values, &centres))
    }

    fn values<S: Statistic>(
        &self,
        statistic: &S,
        multinomial: &Multinomial,
        subsample: usize,
        resamples: Range<usize>,
        is_wanted: impl Fn() -> bool,
    ) -> Result<Values, S::Error> {
        let sample = statistic.take(&self.rows_of(subsample))?;
        let centre = (resamples.start == 0).then(|| self.centre(statistic, &sample)).transpose()?;
        let value = |resample: usize| {
            let weights = multinomial.draw(&mut self.rng(Purpose::Weights, subsample, resample));
            statistic.value(&sample, weights)
        };
        Ok((resamples.take_while(|_| is_wanted()).map(value).collect::<Result<_, _>>()?, centre))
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
