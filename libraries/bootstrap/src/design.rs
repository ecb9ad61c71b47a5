//! How many subsamples and resamples there are, and which rows a subsample has.

use fastrand::Rng;
use twox_hash::XxHash3_128;

const USUAL_GAMMA: f64 = 0.7;
/// Smaller subsamples often lack a rare event, and so understate its error.
const USUAL_FEWEST_ROWS: usize = 20_000;
/// A subsample with more than one row in this many is marked in a bit for each row, and not sorted.
const DENSE: usize = 512;

/// All that a result depends on, besides the data and the statistic.
#[derive(Clone, Copy, Debug)]
pub struct Design {
    /// Those of the data, and of each resample. There is at least one.
    pub rows: usize,
    /// From 1 to `rows`.
    pub subsample_rows: usize,
    /// At least one.
    pub subsamples: usize,
    /// For each subsample, at least two.
    pub resamples: usize,
    /// It gives the same result at any thread count.
    pub seed: u64,
}

/// What a stream of random numbers is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Rows,
    Weights,
    Check,
}

impl Design {
    /// 25 subsamples of `rows`^0.7 rows, but at least 20,000 or all, and 50 resamples of each.
    pub fn new(rows: usize, seed: u64) -> Design {
        let design = Design { rows, subsample_rows: rows, subsamples: 25, resamples: 50, seed };
        let usual = design.with_gamma(USUAL_GAMMA).subsample_rows;
        Design { subsample_rows: usual.max(rows.min(USUAL_FEWEST_ROWS)), ..design }
    }

    /// With subsamples of `rows`^`gamma` rows.
    pub fn with_gamma(self, gamma: f64) -> Design {
        let rows = (self.rows as f64).powf(gamma).round() as usize;
        Design { subsample_rows: rows.min(self.rows).max(1), ..self }
    }

    /// With subsamples of no more rows than these, which is enough for a check.
    pub fn at_most(self, rows: usize) -> Design {
        Design { subsample_rows: self.subsample_rows.min(rows.max(1)), ..self }
    }

    pub(crate) fn rng(&self, purpose: Purpose, subsample: usize, number: usize) -> Rng {
        let key = [purpose as u64, subsample as u64, number as u64].map(u64::to_le_bytes);
        Rng::with_seed(XxHash3_128::oneshot_with_seed(self.seed, key.as_flattened()) as u64)
    }

    /// The rows of a subsample, in order. Each set of distinct rows is as likely as any other.
    pub fn rows_of(&self, subsample: usize) -> Vec<usize> {
        let (mut rng, wanted) = (self.rng(Purpose::Rows, subsample, 0), self.subsample_rows);
        if wanted > self.rows / DENSE {
            return marked_rows(self.rows, wanted, rng);
        }
        let mut rows = Vec::with_capacity(wanted);
        while rows.len() < wanted {
            rows.resize_with(wanted, || rng.usize(..self.rows));
            rows.sort();
            rows.dedup();
        }
        rows
    }
}

/// Floyd's method, which needs one draw for each row that is wanted.
fn marked_rows(among: usize, wanted: usize, mut rng: Rng) -> Vec<usize> {
    let mut marks = vec![0u64; among.div_ceil(64)];
    for last in among - wanted..among {
        let drawn = rng.usize(..=last);
        let row = if marks[drawn / 64] >> (drawn % 64) & 1 == 0 { drawn } else { last };
        marks[row / 64] |= 1 << (row % 64);
    }
    let mut rows = Vec::with_capacity(wanted);
    for (word, mut bits) in marks.into_iter().enumerate() {
        while bits != 0 {
            rows.push(word * 64 + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
    rows
}
