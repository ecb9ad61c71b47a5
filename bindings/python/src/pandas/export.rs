//! Evaluated columns as pandas' objects, without a copy.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use rustc_hash::FxHashSet;
use weld::arrow::array::ArrayRef;
use weld_frame::{Backing, IndexKind, Kind, Output, Values};

use super::import::{ForeignIndex, Origin, foreign_index};
use super::{Table, glue, labels_to_python};
use crate::numpy::to_numpy;

type Object<'py> = Bound<'py, PyAny>;

/// An array for pyarrow to take.
#[pyclass(frozen, module = "weld._native")]
struct ArrowResult(ArrayRef);

#[pymethods]
impl ArrowResult {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Object<'py>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        // A producer is free to give its own schema.
        drop(requested_schema);
        let (array, schema) = arrow_array::ffi::to_ffi(&self.0.to_data())
            .map_err(|error| pyo3::exceptions::PyValueError::new_err(error.to_string()))?;
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, array, c"arrow_array")?,
        ))
    }
}

impl Table {
    /// Its result, or nothing if pandas has to find that.
    pub fn assemble<'py>(
        &self,
        py: Python<'py>,
        len: usize,
        levels: &[Output],
        columns: &[Output],
    ) -> PyResult<Option<Object<'py>>> {
        let frame = &self.shape.frame;
        let kind = match frame.index().kind {
            _ if foreign_index(frame).is_some() => "foreign",
            IndexKind::Numbers => "numbers",
            IndexKind::Sorted => "sorted",
            IndexKind::AsMet => "as met",
        };
        let labels = |all: &[Output]| labels_to_python(py, all.iter().map(|output| &output.label));
        let parts = |all: &[Output]| {
            let mut stacks = FxHashSet::default();
            all.iter().map(|it| parts_of(py, it, &mut stacks)).collect::<PyResult<Vec<_>>>()
        };
        let index = (kind, len, labels(levels)?, parts(levels)?);
        let build = glue!(py, "building", "build")?;
        let label_type = (!self.shape.is_series).then_some(self.shape.label_type as usize);
        let built = build.call1((index, labels(columns)?, label_type, parts(columns)?))?;
        let result = self
            .finish
            .as_ref()
            .filter(|_| !built.is(py.NotImplemented()))
            .map_or(Ok(built.clone()), |finish| finish.bind(py).call1((built,)))?;
        Ok((!result.is(py.NotImplemented())).then_some(result))
    }
}

/// The arguments of `array_of`, or for a stacked column its stack's number, with the matrix unless
/// that is among the `stacks` that were given before.
fn parts_of<'py>(
    py: Python<'py>,
    output: &Output,
    stacks: &mut FxHashSet<usize>,
) -> PyResult<Object<'py>> {
    let object_of = |host: &weld_frame::Host| {
        let index = || host.get::<ForeignIndex>().map(|foreign| &foreign.index);
        host.get::<Py<PyAny>>().or_else(index).expect("it is Python's").bind(py).clone()
    };
    let parts: (&str, Vec<Object<'py>>) = match (&output.values, &output.ty.kind) {
        (Values::Unchanged(origin), _) => {
            let Origin { table, position } = origin.get().expect("it was read from pandas");
            ("unchanged", vec![table.bind(py).clone(), position.into_bound_py_any(py)?])
        }
        (Values::Array(codes), Kind::Category { categories, .. }) => {
            ("category", vec![to_numpy(py, codes)?, object_of(categories)])
        }
        (Values::Array(counts), Kind::Zoned { unit, zone }) => {
            let moments =
                counts.view_as(weld_array::DType::DateTime(*unit)).expect("they have its size");
            ("zoned", vec![to_numpy(py, &moments)?, object_of(zone)])
        }
        (Values::Array(positions), Kind::Opaque(array)) => {
            ("taken", vec![to_numpy(py, positions)?, object_of(array)])
        }
        (Values::Array(values), _) => ("numpy", vec![to_numpy(py, values)?]),
        (Values::Stacked(number, matrix), _) => {
            let matrix = stacks.insert(*number).then(|| to_numpy(py, matrix)).transpose()?;
            ("stacked", vec![number.into_bound_py_any(py)?, matrix.into_bound_py_any(py)?])
        }
        (Values::Masked([values, mask]), _) => {
            let kind = if output.ty.backing == Backing::NumPy { "objects" } else { "masked" };
            (kind, vec![to_numpy(py, values)?, to_numpy(py, mask)?])
        }
        (Values::Arrow(array), _) => {
            let array = ArrowResult(array.clone()).into_bound_py_any(py)?;
            ("arrow", vec![array, (output.ty.backing as usize).into_bound_py_any(py)?])
        }
    };
    let all: Vec<_> = [parts.0.into_bound_py_any(py)?].into_iter().chain(parts.1).collect();
    Ok(PyTuple::new(py, all)?.into_any())
}
