//! The usual statistics of weighted rows.

use crate::regression::Regression;

/// This many sums are kept apart, so that no addition waits for the one before.
const LANES: usize = 8;
/// A quantile finds its block by their total weights, and then its row within that.
const BLOCK: usize = 256;

/// A statistic of a sample's columns, with the work done that all of its resamples share.
pub struct Summary {
    rows: usize,
    kind: Kind,
}

enum Kind {
    Means(Vec<f64>),
    Quantiles(Vec<Sorted>, Vec<f64>),
    Regression(Regression),
}

impl Summary {
    /// The columns lie end to end. There is at least one row.
    pub fn means(columns: &[f64], rows: usize) -> Summary {
        Summary { rows, kind: Kind::Means(columns.to_vec()) }
    }

    /// Those that interpolate linearly, as NumPy's do by default. They come by fraction, and then by
    /// column.
    pub fn quantiles(columns: &[f64], rows: usize, fractions: Vec<f64>) -> Summary {
        let sorted = columns.chunks_exact(rows).map(Sorted::new).collect();
        Summary { rows, kind: Kind::Quantiles(sorted, fractions) }
    }

    /// The intercept and then the slopes that give the last column, by least squares. A feature that
    /// is constant, or that follows from the earlier ones, gets 0.
    pub fn regression(columns: &[f64], rows: usize) -> Summary {
        assert!(columns.len() >= rows, "a regression has a target");
        Summary { rows, kind: Kind::Regression(Regression::new(columns, rows)) }
    }

    /// As many weights are needed.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Its value if each row were repeated as often as its weight says.
    pub fn value(&self, weights: Vec<i64>) -> Vec<f64> {
        self.with_fractional(&weights.into_iter().map(|it| it as f64).collect::<Vec<_>>())
    }

    /// As [`Summary::value`], with weights that need not be whole.
    pub fn with_fractional(&self, weights: &[f64]) -> Vec<f64> {
        assert_eq!(weights.len(), self.rows, "each row has one weight");
        match &self.kind {
            Kind::Means(columns) => {
                let total = sum(weights, weights, |weight, _| weight);
                let mean = |column| sum(column, weights, |value, weight| value * weight) / total;
                columns.chunks_exact(self.rows).map(mean).collect()
            }
            Kind::Quantiles(columns, fractions) => {
                let each: Vec<_> =
                    columns.iter().map(|it| it.quantiles(weights, fractions)).collect();
                (0..fractions.len()).flat_map(|at| each.iter().map(move |own| own[at])).collect()
            }
            Kind::Regression(regression) => regression.fit(weights),
        }
    }
}

pub(crate) fn sum<T: Copy>(left: &[T], right: &[T], term: impl Fn(T, T) -> f64) -> f64 {
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (left, right) in left.iter().zip(right) {
        lanes = std::array::from_fn(|lane| lanes[lane] + term(left[lane], right[lane]));
    }
    let rest = left_rest.iter().zip(right_rest).map(|(&left, &right)| term(left, right));
    lanes.into_iter().chain(rest).sum()
}

/// A column's values in order, with NaN last, and the row of each.
struct Sorted {
    values: Vec<f64>,
    rows: Vec<usize>,
}

impl Sorted {
    fn new(column: &[f64]) -> Sorted {
        let unsigned_nan = |&value: &f64| if value.is_nan() { f64::NAN.abs() } else { value };
        let mut pairs: Vec<_> = column.iter().map(unsigned_nan).zip(0..).collect();
        pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (values, rows) = pairs.into_iter().unzip();
        Sorted { values, rows }
    }

    /// They are NaN if any value that has a weight is.
    fn quantiles(&self, weights: &[f64], fractions: &[f64]) -> Vec<f64> {
        let mut starts = vec![0.0];
        for rows in self.rows.chunks(BLOCK) {
            starts.push(starts[starts.len() - 1] + sum(rows, rows, |row, _| weights[row]));
        }
        // The value at this place among the repeated rows.
        let value_at = |place: f64| {
            let block = starts[1..].partition_point(|&end| end <= place);
            let mut end = starts[block];
            let found = (block * BLOCK..self.rows.len()).find(|&at| {
                end += weights[self.rows[at]];
                end > place
            });
            found.map_or(f64::NAN, |at| self.values[at])
        };
        let last = (starts[starts.len() - 1] - 1.0).max(0.0);
        if value_at(last).is_nan() {
            return vec![f64::NAN; fractions.len()];
        }
        let quantile = |fraction: &f64| interpolate(fraction * last, |at| value_at(at.min(last)));
        fractions.iter().map(quantile).collect()
    }
}

/// Between the values at the two whole places around `place`.
pub(crate) fn interpolate(place: f64, value_at: impl Fn(f64) -> f64) -> f64 {
    let [below, above] = [place.floor(), place.ceil()].map(value_at);
    if below == above { below } else { below + (above - below) * place.fract() }
}
