//! Least squares on weighted rows, by the normal equations.

use crate::weighted::sum;

/// This many rows of each column stay in the cache while all pairs are multiplied.
const BLOCK: usize = 512;
/// What earlier columns leave of another's square is only rounding below this part of it.
const ROUNDING: f64 = 1e-12;

pub(crate) struct Regression {
    /// The features and then the target, each less its mean, so that their products lose few digits.
    columns: Vec<Vec<f64>>,
    means: Vec<f64>,
}

impl Regression {
    pub fn new(columns: &[f64], rows: usize) -> Regression {
        let centred = |column: &[f64]| {
            let mean = sum(column, column, |value, _| value) / rows as f64;
            (column.iter().map(|value| value - mean).collect(), mean)
        };
        let (columns, means) = columns.chunks_exact(rows).map(centred).unzip();
        Regression { columns, means }
    }

    /// The intercept, and then the slopes.
    pub fn fit(&self, weights: &[f64]) -> Vec<f64> {
        let moments = self.moments(weights);
        if moments[0][0] == 0.0 || moments.iter().flatten().any(|it| !it.is_finite()) {
            return vec![f64::NAN; self.columns.len()];
        }
        let mut fit = solve(moments);
        let explained: f64 = fit[1..].iter().zip(&self.means).map(|(slope, x)| slope * x).sum();
        fit[0] += self.means[fit.len() - 1] - explained;
        fit
    }

    /// For a column of ones and then each feature, its weighted products with itself and all later ones.
    fn moments(&self, weights: &[f64]) -> Vec<Vec<f64>> {
        let count = self.columns.len();
        let mut moments: Vec<_> = (0..count).map(|at| vec![0.0; count + 1 - at]).collect();
        let mut weighted = Vec::new();
        for (block, weights) in weights.chunks(BLOCK).enumerate() {
            let part = |at: usize| &self.columns[at][block * BLOCK..][..weights.len()];
            let add = |totals: &mut [f64], left: &[f64], first: usize| {
                for (total, at) in totals.iter_mut().zip(first..) {
                    *total += sum(left, part(at), |a, b| a * b);
                }
            };
            moments[0][0] += sum(weights, weights, |weight, _| weight);
            add(&mut moments[0][1..], weights, 0);
            for (feature, totals) in moments[1..].iter_mut().enumerate() {
                weighted.clear();
                weighted.extend(part(feature).iter().zip(weights).map(|(x, weight)| x * weight));
                add(totals, &weighted, feature);
            }
        }
        moments
    }
}

/// Gauss's elimination. Each equation starts at the diagonal, and ends with its right side. A column
/// that the earlier ones explain gets 0.
fn solve(mut equations: Vec<Vec<f64>>) -> Vec<f64> {
    let squares: Vec<_> = equations.iter().map(|it| it[0]).collect();
    let is_needed = |at: usize, equation: &[f64]| equation[0] > ROUNDING * squares[at];
    for at in 0..equations.len() {
        let (done, later) = equations.split_at_mut(at + 1);
        let pivot = &done[at];
        if is_needed(at, pivot) {
            for (equation, gap) in later.iter_mut().zip(1..) {
                let factor = pivot[gap] / pivot[0];
                equation.iter_mut().zip(&pivot[gap..]).for_each(|(own, it)| *own -= factor * it);
            }
        }
    }
    let mut solution = vec![0.0; equations.len()];
    for (at, equation) in equations.iter().enumerate().rev() {
        if is_needed(at, equation) {
            let known: f64 =
                solution[at + 1..].iter().zip(&equation[1..]).map(|(a, b)| a * b).sum();
            solution[at] = (equation[equation.len() - 1] - known) / equation[0];
        }
    }
    solution
}
