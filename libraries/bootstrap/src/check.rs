//! Whether a statistic treats its weights as repeat counts. One that does not has a wrong error bar.

use std::fmt;

use crate::design::Purpose;
use crate::{Design, Statistic};

const TRIALS: usize = 3;
const MOST_REPEATS: i64 = 4;
/// Two values may differ by this part of what the weights change, since a solver stops early and a
/// quantile interpolates.
const SLACK: f64 = 0.1;
/// And by this part of their size: as doubles, and if they are exactly floats of 32 bits.
const ROUNDING: [f64; 2] = [1e-13, 1e-6];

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
        let Misuse { weighted, repeated, .. } = self;
        write!(
            f,
            "it gives {weighted} with weights, and {repeated} with the rows repeated that often"
        )
    }
}

impl Design {
    /// Tries it on up to `most_rows` rows of the first subsample.
    pub fn check<S: Statistic>(
        &self,
        statistic: &S,
        most_rows: usize,
    ) -> Result<Option<Misuse>, S::Error> {
        let rows =
            Design { subsample_rows: self.subsample_rows.min(most_rows), ..*self }.rows_of(0);
        let sample = statistic.take(&rows)?;
        let plain = statistic.value(&sample, vec![1; rows.len()])?;
        let mut trials = Vec::new();
        for trial in 0..TRIALS {
            let mut rng = self.rng(Purpose::Check, 0, trial);
            let mut weights: Vec<_> = rows.iter().map(|_| rng.i64(0..=MOST_REPEATS)).collect();
            weights[0] = weights[0].max(1);
            let repeats = rows.iter().zip(&weights).map(|(&row, &count)| vec![row; count as usize]);
            let repeats: Vec<_> = repeats.flatten().collect();
            let repeated = statistic.value(&statistic.take(&repeats)?, vec![1; repeats.len()])?;
            trials.push((statistic.value(&sample, weights)?, repeated));
        }
        let misuse = |(component, &plain): (usize, &f64)| {
            let pairs = trials.iter().map(|(a, b)| (a[component], b[component]));
            let changes = pairs.clone().map(|it| (it.1 - plain).abs()).filter(|it| it.is_finite());
            let scale = changes.fold(0.0, f64::max);
            let mut found = pairs.filter(|&(a, b)| !is_close(a, b, SLACK * scale));
            found.next().map(|(weighted, repeated)| Misuse { component, weighted, repeated })
        };
        Ok(plain.iter().enumerate().find_map(misuse))
    }
}

fn is_close(a: f64, b: f64, slack: f64) -> bool {
    let is_single = f64::from(a as f32) == a && f64::from(b as f32) == b;
    let rounding = ROUNDING[usize::from(is_single)] * a.abs().max(b.abs());
    a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= slack + rounding
}
