//! Whether a statistic treats its weights as repeat counts. One that does not has a wrong error bar.

use std::fmt;

use crate::design::Purpose;
use crate::{Design, Statistic};

/// The first trial has all rows. Each row is left out of one of the others, which shows in a maximum.
const TRIALS: usize = 4;
const MOST_REPEATS: i64 = 3;
/// Two values may differ by this part of what the weights change, since a solver stops early and a
/// quantile interpolates.
const SLACK: f64 = 0.1;
/// And by this part of their size: as doubles, and if they are exactly floats of 32 bits.
const ROUNDING: [f64; 2] = [1e-12, 1e-6];

/// A component that is not the same with weights as with the rows repeated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Misuse {
    /// Its number.
    pub component: usize,
    /// Its value with weights.
    pub weighted: f64,
    /// That with the rows repeated, and weights of 1.
    pub repeated: f64,
}

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Misuse { component, weighted, repeated } = self;
        match component {
            0 => write!(f, "it gives")?,
            _ => write!(f, "its number at index {component} is")?,
        }
        write!(f, " {weighted:?} with weights, and {repeated:?} with the rows repeated that often")
    }
}

impl Design {
    /// Tries it on some rows, which ascend.
    ///
    /// The number of components may vary here, since a rare group may be left out.
    pub fn check<S: Statistic>(
        &self,
        statistic: &S,
        rows: &[usize],
    ) -> Result<Option<Misuse>, S::Error> {
        let sample = statistic.take(rows)?;
        let plain = statistic.value(&sample, vec![1; rows.len()])?;
        let mut trials = Vec::new();
        for weights in self.trial_weights(rows.len()) {
            let mut repeats = Vec::new();
            for (&row, &count) in rows.iter().zip(&weights) {
                repeats.extend(std::iter::repeat_n(row, count as usize));
            }
            let repeated = statistic.value(&statistic.take(&repeats)?, vec![1; repeats.len()])?;
            trials.push((statistic.value(&sample, weights)?, repeated));
        }
        trials.retain(|(a, b)| a.len() == plain.len() && b.len() == plain.len());
        Ok(first_misuse(&plain, &trials))
    }

    fn trial_weights(&self, rows: usize) -> impl Iterator<Item = Vec<i64>> {
        let mut rng = self.rng(Purpose::Check, 0, 0);
        let absent: Vec<_> = (0..rows).map(|_| rng.usize(1..TRIALS)).collect();
        let weights = move |trial: usize| {
            absent.iter().map(|&it| i64::from(it != trial) * rng.i64(1..=MOST_REPEATS)).collect()
        };
        (0..TRIALS).map(weights).filter(|it: &Vec<_>| it.iter().any(|&weight| weight > 0))
    }
}

/// Each trial has the value with weights, and that with the rows repeated.
fn first_misuse(plain: &[f64], trials: &[(Vec<f64>, Vec<f64>)]) -> Option<Misuse> {
    let overall = largest(plain.iter().copied());
    let misuse = |(component, &plain): (usize, &f64)| {
        let pairs = trials.iter().map(|(a, b)| (a[component], b[component]));
        let slack = SLACK * largest(pairs.clone().map(|it| it.1 - plain));
        let mut found = pairs.filter(|&(a, b)| !is_close(a, b, slack, overall));
        found.next().map(|(weighted, repeated)| Misuse { component, weighted, repeated })
    };
    // A NaN in the data outlasts a weight of 0, and shows in the error bar anyway.
    plain.iter().enumerate().filter(|it| it.1.is_finite()).find_map(misuse)
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.filter(|it| it.is_finite()).map(f64::abs).fold(0.0, f64::max)
}

/// Beside a component of the size `overall`, another may be 0 but for rounding.
fn is_close(a: f64, b: f64, slack: f64, overall: f64) -> bool {
    if !(a.is_finite() && b.is_finite()) {
        return a.is_finite() == b.is_finite();
    }
    let is_single = f64::from(a as f32) == a && f64::from(b as f32) == b;
    let size = a.abs().max(b.abs());
    (a - b).abs() <= slack + ROUNDING[usize::from(is_single)] * size
        || size <= ROUNDING[0] * overall
}
