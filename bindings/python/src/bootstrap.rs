//! `weld.bootstrap`: a Python function as a statistic of `weld-bootstrap`.

use std::cell::Cell;
use std::time::{Duration, Instant};

use ::numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyType};
use weld::{Context, Settings};
use weld_array::{Layout, Scalar};
use weld_bootstrap::{Design, Replicates, Statistic};

use crate::numpy::view_in;
use crate::settings::settings;
use crate::threads::attach;

/// Ctrl-C may wait this long.
const SIGNAL_TIME: Duration = Duration::from_millis(50);

/// Python's two functions: from rows to a sample, and from that and weights to a list of numbers.
#[derive(FromPyObject)]
struct Hosted(Py<PyAny>, Py<PyAny>);

#[derive(FromPyObject)]
enum Sample {
    /// It needs no GIL.
    Native(Py<Summary>),
    Other(Py<PyAny>),
}

fn to_numpy(py: Python<'_>, mut numbers: Vec<i64>) -> PyResult<Bound<'_, PyAny>> {
    let (start, layout) = (numbers.as_mut_ptr().cast(), Layout::contiguous(&[numbers.len()]));
    let owner = PyCapsule::new_with_value(py, numbers, c"weld.numbers")?;
    // SAFETY: the capsule owns the elements, which stay put.
    unsafe { view_in(&owner, Scalar::I64.into(), &layout, start, true) }
}

fn signed(rows: &[usize]) -> Vec<i64> {
    rows.iter().map(|&row| row as i64).collect()
}

impl Statistic for Hosted {
    type Sample = Sample;
    type Error = PyErr;

    fn take(&self, rows: &[usize]) -> PyResult<Sample> {
        let rows = signed(rows);
        attach(|py| self.0.call1(py, (to_numpy(py, rows)?,))?.extract(py))
    }

    fn value(&self, sample: &Sample, weights: Vec<i64>) -> PyResult<Vec<f64>> {
        match sample {
            Sample::Native(summary) => {
                heed_signals()?;
                Ok(summary.get().0.value(weights))
            }
            Sample::Other(sample) => attach(|py| {
                py.check_signals()?;
                self.1.call1(py, (sample, to_numpy(py, weights)?))?.extract(py)
            }),
        }
    }

    fn holds_lock(&self, sample: &Sample) -> bool {
        matches!(sample, Sample::Other(_))
    }
}

/// Takes the GIL only now and then.
fn heed_signals() -> PyResult<()> {
    thread_local!(static LAST: Cell<Instant> = Cell::new(Instant::now()));
    if LAST.get().elapsed() < SIGNAL_TIME {
        return Ok(());
    }
    LAST.set(Instant::now());
    attach(|py| py.check_signals())
}

/// A statistic of `weld.weighted`, on one sample. Each line of a matrix here is a column of that.
#[pyclass(frozen, module = "weld._native")]
pub struct Summary(weld_bootstrap::Summary);

type Columns<'py> = PyReadonlyArray2<'py, f64>;

impl Summary {
    fn of(
        columns: &Columns<'_>,
        make: impl FnOnce(&[f64], usize) -> weld_bootstrap::Summary + Send,
    ) -> PyResult<Summary> {
        let (rows, values) = (columns.shape()[1], columns.as_slice()?);
        if values.is_empty() {
            return Err(PyValueError::new_err("the sample has no values"));
        }
        Ok(Summary(columns.py().detach(|| make(values, rows))))
    }
}

#[pymethods]
impl Summary {
    #[staticmethod]
    fn means(columns: Columns<'_>) -> PyResult<Summary> {
        Summary::of(&columns, weld_bootstrap::Summary::means)
    }

    #[staticmethod]
    fn quantiles(columns: Columns<'_>, fractions: Vec<f64>) -> PyResult<Summary> {
        Summary::of(&columns, |it, rows| weld_bootstrap::Summary::quantiles(it, rows, fractions))
    }

    #[staticmethod]
    fn regression(columns: Columns<'_>) -> PyResult<Summary> {
        Summary::of(&columns, weld_bootstrap::Summary::regression)
    }

    fn value(&self, py: Python<'_>, weights: PyReadonlyArray1<'_, f64>) -> PyResult<Vec<f64>> {
        let (rows, weights) = (self.0.rows(), weights.as_slice()?);
        if weights.len() != rows {
            let message = format!("there are {} weights for {rows} rows", weights.len());
            return Err(PyValueError::new_err(message));
        }
        Ok(py.detach(|| self.0.with_fractional(weights)))
    }
}

/// The native part of a bootstrap.
#[pyclass(frozen, module = "weld._native")]
pub struct Resampling {
    design: Design,
    /// It is kept for a pickle.
    gamma: Option<f64>,
}

type Arguments = (usize, usize, usize, Option<f64>, u64);
/// The standard error, the two margins of the interval, and a subsample that is worth a check.
type ErrorBars = (Vec<f64>, [Vec<f64>; 2], Option<usize>);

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
        Resampling { design: gamma.map_or(design, |gamma| design.with_gamma(gamma)), gamma }
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, Arguments) {
        let Design { rows, subsamples, resamples, seed, .. } = self.design;
        (py.get_type::<Resampling>(), (rows, subsamples, resamples, self.gamma, seed))
    }

    #[getter]
    fn subsamples(&self) -> usize {
        self.design.subsamples
    }

    #[getter]
    fn subsample_rows(&self) -> usize {
        self.design.subsample_rows
    }

    /// They ascend. If a subsample has more than `most`, they are those of a smaller one.
    #[pyo3(signature = (subsample, most = usize::MAX))]
    fn rows_of<'py>(
        &self,
        py: Python<'py>,
        subsample: usize,
        most: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        to_numpy(py, py.detach(|| signed(&self.design.at_most(most).rows_of(subsample))))
    }

    /// How a statistic misuses its weights on data of so many rows, if it does.
    fn check(&self, py: Python<'_>, statistic: Hosted, rows: usize) -> PyResult<Option<String>> {
        let misuse = py.detach(|| self.design.check(&statistic, &Vec::from_iter(0..rows)))?;
        Ok(misuse.map(|it| it.to_string()))
    }

    /// The values of the resamples and of the subsamples: of all, or of one whose rows are the data.
    fn run(
        &self,
        py: Python<'_>,
        statistic: Hosted,
        is_parallel: bool,
        only: Option<usize>,
    ) -> PyResult<(Vec<f64>, Vec<f64>)> {
        let replicates = py.detach(|| {
            let usual = settings();
            let threads = if is_parallel { usual.threads } else { Some(1) };
            let context = Context::with_settings(Settings { threads, ..usual });
            match only {
                Some(subsample) => self.design.run_one(&statistic, subsample, &context),
                None => self.design.run(&statistic, &context),
            }
        })?;
        Ok((replicates.values, replicates.centres))
    }

    /// From what `run` has given for all subsamples, end to end.
    fn error_bars(&self, values: Vec<f64>, centres: Vec<f64>, level: f64) -> PyResult<ErrorBars> {
        let Design { subsamples, resamples, .. } = self.design;
        let replicates = Replicates::new(subsamples, resamples, values, centres)
            .ok_or_else(|| PyValueError::new_err("these are not the values of all subsamples"))?;
        Ok((replicates.standard_error(), replicates.margins(level), replicates.suspect()))
    }
}
