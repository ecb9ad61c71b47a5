//! The values of a statistic on all resamples, and the error bars that follow from them.

use crate::weighted::interpolate;

/// A statistic is one or more *components*, and each has error bars of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Replicates {
    /// By subsample, then by resample, and then by component.
    pub values: Vec<f64>,
    /// The value of each subsample itself.
    pub centres: Vec<f64>,
    subsamples: usize,
    resamples: usize,
    components: usize,
}

impl Replicates {
    /// From the `values` and `centres` of some subsamples, end to end. `None` if their lengths do not fit.
    pub fn new(
        subsamples: usize,
        resamples: usize,
        values: Vec<f64>,
        centres: Vec<f64>,
    ) -> Option<Replicates> {
        let components = centres.len().checked_div(subsamples)?;
        let fits = resamples > 0
            && centres.len() == subsamples * components
            && Some(values.len()) == centres.len().checked_mul(resamples);
        fits.then_some(Replicates { values, centres, subsamples, resamples, components })
    }

    fn of(&self, subsample: usize, component: usize) -> impl Iterator<Item = f64> + Clone {
        let first = subsample * self.resamples * self.components + component;
        self.values[first..].iter().step_by(self.components).take(self.resamples).copied()
    }

    /// The mean over the subsamples of the standard deviation over their resamples.
    pub fn standard_error(&self) -> Vec<f64> {
        let deviation = |subsample: usize, component: usize| {
            let (values, count) = (self.of(subsample, component), self.resamples as f64);
            // From the first, so that equal values have no deviation at all.
            let first = values.clone().next().expect("there are resamples");
            let mean = first + values.clone().map(|it| it - first).sum::<f64>() / count;
            (values.map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt()
        };
        let mean = |component| {
            (0..self.subsamples).map(|it| deviation(it, component)).sum::<f64>()
                / self.subsamples as f64
        };
        (0..self.components).map(mean).collect()
    }

    /// A subsample that differs from the first in a component that no weights have changed.
    ///
    /// It may have a rare event that the first lacks, so it is worth a check of its own.
    pub fn suspect(&self) -> Option<usize> {
        let errors = self.standard_error();
        let differs = |own: &[f64]| {
            (0..self.components).any(|it| errors[it] == 0.0 && own[it] != self.centres[it])
        };
        self.centres.chunks(self.components.max(1)).position(differs)
    }

    /// What to add to the estimate for the two ends of a confidence interval.
    ///
    /// They are quantiles of all resamples' deviations from their own subsample. A single subsample has
    /// too few resamples to show its tails.
    pub fn margins(&self, confidence_level: f64) -> [Vec<f64>; 2] {
        let tail = (1.0 - confidence_level) / 2.0;
        let ends = |component: usize| {
            let deviations = (0..self.subsamples).flat_map(|subsample| {
                let centre = self.centres[subsample * self.components + component];
                self.of(subsample, component).map(move |value| value - centre)
            });
            let mut deviations: Vec<_> = deviations.collect();
            if deviations.iter().any(|it| it.is_nan()) {
                return (f64::NAN, f64::NAN);
            }
            deviations.sort_unstable_by(f64::total_cmp);
            (quantile(&deviations, tail), quantile(&deviations, 1.0 - tail))
        };
        let (low, high) = (0..self.components).map(ends).unzip();
        [low, high]
    }
}

fn quantile(sorted: &[f64], fraction: f64) -> f64 {
    interpolate(fraction * (sorted.len() - 1) as f64, |at| sorted[at as usize])
}
