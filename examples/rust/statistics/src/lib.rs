//! Statistics of samples. Each function describes its work, and computes nothing.

use weld::Lazy;

/// NaN if there are no samples.
pub fn mean<'a>(samples: &Lazy<'a, Vec<f64>>) -> Lazy<'a, f64> {
    samples.sum() / samples.len().cast::<f64>()
}

/// The least sample and the greatest.
pub fn extremes<'a>(samples: &Lazy<'a, Vec<f64>>) -> Lazy<'a, (f64, f64)> {
    Lazy::new((samples.min(), samples.max()))
}
