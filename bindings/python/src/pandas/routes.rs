//! What an attribute or one of NumPy's functions comes to, for fused code and lazy frames alike.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use super::{Class, Pandas, Table, label_to_python};
use crate::from_python;
use crate::operations::{Catalog, Known, items_of};

type Object<'py> = Bound<'py, PyAny>;

/// NumPy's functions that call a series' method of their name.
pub const METHODS: &[&str] =
    &["all", "any", "clip", "cumsum", "max", "mean", "min", "prod", "round", "std", "sum", "var"];
/// Those that take a series as its array.
pub const OF_ARRAYS: &[&str] = &[
    "asarray",
    "bincount",
    "count_nonzero",
    "diff",
    "dot",
    "histogram",
    "linalg.norm",
    "median",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
    "percentile",
    "quantile",
    "sort",
    "unique",
];

/// How a call of NumPy's or of Python's on frames and series is made.
pub enum Route<'py> {
    /// It is `len`.
    Length,
    /// As a [`Function`](super::Function) of this name.
    Function(&'static str),
    /// As this method of the first argument, with these keywords.
    Method(&'static str, Option<Bound<'py, PyDict>>),
    /// With the array of each in its place.
    OnArrays,
}

impl<'py> Route<'py> {
    /// Nothing if no argument is a frame or a series, or if pandas has to make the call.
    pub fn of(
        function: &Object<'py>,
        args: &[Object<'py>],
        has_keywords: bool,
    ) -> PyResult<Option<Route<'py>>> {
        let py = function.py();
        let is_table = |object: &Object<'_>| Pandas::class_of(object).is_some_and(Class::is_table);
        if !args.iter().any(is_table) {
            let masks = args
                .first()
                .filter(|_| Pandas::function(function) == Some("select"))
                .and_then(items_of);
            return Ok(masks
                .is_some_and(|masks| masks.iter().any(is_table))
                .then_some(Route::Function("select")));
        }
        let name = match Catalog::get(py)?.function(function) {
            Some(Known::Length) if args.len() == 1 => return Ok(Some(Route::Length)),
            Some(Known::Operation(operation)) => operation.name,
            _ if from_python!(py, "numpy", "asarray")?.is(function) => "asarray",
            _ if from_python!(py, "builtins", "round")?.is(function) => "round",
            _ => return Ok(None),
        };
        let has_frame = args.iter().any(|arg| Pandas::class_of(arg) == Some(Class::Frame));
        Ok(if weld_array::Ufunc::named(name).is_some() || name == "where" {
            Some(Route::Function(name))
        } else if METHODS.contains(&name)
            && Pandas::class_of(&args[0]) == Some(Class::Series)
            && !has_keywords
            && (args.len() == 1 || matches!(name, "clip" | "round"))
        {
            let freedom = matches!(name, "std" | "var").then(|| [("ddof", 0)].into_py_dict(py));
            Some(Route::Method(name, freedom.transpose()?))
        } else {
            let takes_arrays = OF_ARRAYS.contains(&name) && (!has_frame || name == "asarray");
            takes_arrays.then_some(Route::OnArrays)
        })
    }
}

impl Table {
    /// An attribute that needs no values, or at most the number of rows.
    pub fn description<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        len: impl FnOnce() -> PyResult<usize>,
    ) -> PyResult<Option<Object<'py>>> {
        let (is_series, width) = (self.shape.is_series, self.shape.frame.columns().len());
        match name {
            "name" if is_series => label_to_python(py, &self.shape.labels()[0]),
            "columns" if !is_series => self.shape.columns_index(py),
            "ndim" => (2 - usize::from(is_series)).into_bound_py_any(py),
            "shape" if is_series => (len()?,).into_bound_py_any(py),
            "shape" => (len()?, width).into_bound_py_any(py),
            "size" => (len()? * width).into_bound_py_any(py),
            "empty" => (width == 0 || len()? == 0).into_bound_py_any(py),
            _ => return Ok(None),
        }
        .map(Some)
    }
}
