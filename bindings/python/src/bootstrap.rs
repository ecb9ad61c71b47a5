//! `weld.bootstrap`: a Python function as a statistic of `weld-bootstrap`.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use weld_array::{Layout, Scalar};
use weld_bootstrap::{Design, Statistic};

use crate::numpy::view_in;
use crate::settings::context;
use crate::threads::attach;

/// A `weld._bootstrap.statistic.Statistic`.
struct Hosted {
    statistic: Py<PyAny>,
    /// Without it, several threads may compute values at once.
    turn: Option<Mutex<()>>,
}

fn to_numpy(py: Python<'_>, mut numbers: Vec<i64>) -> PyResult<Bound<'_, PyAny>> {
    let (start, layout) = (numbers.as_mut_ptr().cast(), Layout::contiguous(&[numbers.len()]));
    let owner = PyCapsule::new_with_value(py, numbers, c"weld.numbers")?;
    // SAFETY: the capsule owns the elements, which stay put.
    unsafe { view_in(&owner, Scalar::I64.into(), &layout, start, true) }
}

impl Statistic for Hosted {
    type Sample = Py<PyAny>;
    type Error = PyErr;

    fn take(&self, rows: &[usize]) -> PyResult<Py<PyAny>> {
        let rows = rows.iter().map(|&row| row as i64).collect();
        attach(|py| self.statistic.call_method1(py, "take", (to_numpy(py, rows)?,)))
    }

    fn value(&self, sample: &Py<PyAny>, weights: Vec<i64>) -> PyResult<Vec<f64>> {
        let _turn = self.turn.as_ref().map(|it| it.lock().unwrap_or_else(PoisonError::into_inner));
        attach(|py| {
            py.check_signals()?;
            let args = (sample, to_numpy(py, weights)?);
            self.statistic.call_method1(py, pyo3::intern!(py, "numbers"), args)?.extract(py)
        })
    }
}

/// The native part of a bootstrap.
#[pyclass(frozen, module = "weld._native")]
pub struct Resampling(Design);

/// The values of all resamples, the standard error, the two margins of the interval, and a subsample
/// that is worth a check.
type Outcome = (Vec<f64>, Vec<f64>, [Vec<f64>; 2], Option<usize>);

#[pymethods]
impl Resampling {
    #[new]
    fn new(
        rows: usize,
        subsamples: usize,
        resamples: usize,
        gamma: Option<f64>,
        seed: u64,
    ) -> Resampling {
        let design = Design { subsamples, resamples, ..Design::new(rows, seed) };
        Resampling(gamma.map_or(design, |gamma| design.with_gamma(gamma)))
    }

    #[getter]
    fn subsample_rows(&self) -> usize {
        self.0.subsample_rows
    }

    /// How a statistic misuses its weights, if it does.
    fn check(
        &self,
        py: Python<'_>,
        statistic: Py<PyAny>,
        subsample: usize,
        most_rows: usize,
    ) -> PyResult<Option<String>> {
        let hosted = Hosted { statistic, turn: None };
        let misuse = py.detach(|| self.0.check(&hosted, subsample, most_rows))?;
        Ok(misuse.map(|it| it.to_string()))
    }

    fn run(
        &self,
        py: Python<'_>,
        statistic: Py<PyAny>,
        is_thread_safe: bool,
        level: f64,
    ) -> PyResult<Outcome> {
        let hosted = Hosted { statistic, turn: (!is_thread_safe).then(Mutex::default) };
        let replicates = py.detach(|| self.0.run(&hosted, &context()))?;
        let (error, margins) = (replicates.standard_error(), replicates.margins(level));
        let suspect = replicates.suspect();
        Ok((replicates.values, error, margins, suspect))
    }
}
