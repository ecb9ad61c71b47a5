//! The arguments and results that travel in pieces, and what those are in Python.

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use weld::split::{Number, Split, broken};
use weld::{Object, Type};
use weld_array::{DType, Dims, Layout, Output, Scalar};

use super::host::{HostType, object_of};
use crate::errors::to_python;
use crate::from_python;
use crate::numpy::{NdArray, descr_of, dtype_of, view_in};
use crate::values::proper_booleans;

/// With fewer, a function of single elements cuts within rows.
const FEW_ROWS: usize = 64;

/// A `weld._split.ports.Port`.
#[derive(FromPyObject)]
pub struct Port<'py> {
    manner: String,
    /// Without one, the engine splits a vector along the axis.
    ty: Option<Bound<'py, PyAny>>,
    /// Without one, it is a host's value.
    dtype: Option<Bound<'py, PyArrayDescr>>,
    shape: Vec<Option<usize>>,
    axis: Option<usize>,
    /// An argument's real value if the host splits it, and a result's sample.
    pub value: Bound<'py, PyAny>,
}

/// What a piece is in Python.
#[derive(Clone)]
pub enum Form {
    /// Along the axis, if there is one, it has any length.
    Array {
        dtype: DType,
        shape: Dims<usize>,
        axis: Option<usize>,
    },
    Host,
}

impl Port<'_> {
    pub fn is_vector(&self) -> bool {
        self.dtype.is_some()
    }

    fn dtype(&self) -> Option<DType> {
        self.dtype.as_ref().map(|descr| dtype_of(descr).expect("it is compiled"))
    }

    fn lengths(&self) -> Dims<usize> {
        self.shape.iter().map(|len| len.unwrap_or(1)).collect()
    }

    pub fn form(&self) -> Form {
        match self.dtype() {
            Some(dtype) if self.manner == "elements" => {
                Form::Array { dtype, shape: [1][..].into(), axis: Some(0) }
            }
            Some(dtype) => Form::Array { dtype, shape: self.lengths(), axis: self.axis },
            None => Form::Host,
        }
    }

    pub fn output(&self) -> Output {
        match (self.dtype(), self.shape.first()) {
            (None, _) => Output::Opaque,
            (Some(dtype), Some(None)) => Output::Open(dtype, self.lengths()[1..].into()),
            (Some(dtype), _) => Output::Closed(dtype, self.lengths()),
        }
    }

    pub fn split(&self, step: Option<u64>) -> PyResult<Split> {
        let split = match (&self.ty, self.axis) {
            (Some(ty), _) => Split::by(HostType::new(ty, self.form(), step)?),
            (None, _)
                if self.manner == "elements" && self.shape[0].is_some_and(|it| it < FEW_ROWS) =>
            {
                Split::array()
            }
            (None, Some(axis)) => {
                let mut others: Vec<_> = self.lengths().into_iter().map(Number::Fixed).collect();
                others.remove(axis);
                Split::matrix(&others, axis)
            }
            (None, None) => Split::array(),
        };
        Ok(match &*self.manner {
            "elements" => split.generic(),
            "unknown length" => split.of_unknown_length(),
            "merged" => split.merged_only(),
            _ => split,
        })
    }
}

impl Form {
    pub fn ty(&self) -> Type {
        match self {
            Form::Array { dtype, .. } => Type::vec(dtype.scalar().into()),
            Form::Host => Object::host_type(),
        }
    }

    /// The piece has its value, and borrows nothing. If it `is_changed`, it is the call's own.
    pub fn to_python<'py>(
        &self,
        py: Python<'py>,
        piece: &Object<'_>,
        is_changed: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let Form::Array { dtype, shape, axis } = self else {
            return Ok(piece.as_host::<Py<PyAny>>().expect("it is Python's").bind(py).clone());
        };
        let value = piece.value().expect("a piece has its value").clone();
        // SAFETY: a vector is its address and its length. All that this binding puts in the graph owns
        // its memory, so the capsule keeps the elements valid for as long as Python has the array.
        unsafe {
            let [start, len] = value.as_ptr().cast::<[*mut u8; 2]>().read();
            let mut shape = shape.clone();
            if let Some(axis) = *axis {
                shape[axis] = 1;
                shape[axis] = len.addr() / shape.iter().product::<usize>();
            }
            assert_eq!(shape.iter().product::<usize>(), len.addr());
            let value = std::mem::transmute::<weld::Evaluated<'_>, weld::Evaluated<'static>>(value);
            let owner = PyCapsule::new_with_value(py, value, c"weld.piece")?;
            view_in(&owner, *dtype, &Layout::contiguous(&shape), start, is_changed)
        }
    }

    /// What the function of this name has given.
    pub fn to_object(&self, mut piece: Bound<'_, PyAny>, name: &str) -> PyResult<Object<'static>> {
        let (py, Form::Array { dtype, shape, axis }) = (piece.py(), self) else {
            return Ok(object_of(piece));
        };
        let as_array = from_python!(py, "numpy", "array")?;
        if crate::numpy::is_scalar(&piece) {
            piece = as_array.call1((piece,))?;
        }
        let fits = |array: NdArray<'_, '_>| {
            let agrees = |(at, (own, wanted))| own == wanted || Some(at) == *axis;
            dtype_of(&array.descr()) == Some(*dtype)
                && array.shape().len() == shape.len()
                && array.shape().iter().zip(shape).enumerate().all(agrees)
        };
        if !NdArray::of(&piece).is_some_and(fits) {
            let details = (piece, descr_of(py, *dtype)?, shape.to_vec(), *axis);
            let flaw = from_python!(py, "weld._split.ports", "misfit")?.call1(details)?;
            return Err(to_python(py, broken(name, flaw)));
        }
        // What others hold, such as a buffer of the function's, may change.
        if !NdArray::of(&piece).is_some_and(|it| it.is_contiguous() && it.is_private()) {
            piece = piece.call_method1("copy", ("C",))?;
        }
        if dtype.scalar() == Scalar::Bool {
            piece = proper_booleans(piece)?;
        }
        let array = NdArray::of(&piece).expect("it is an array");
        let vector = [array.origin().expose_provenance(), array.size()];
        // SAFETY: the array holds this many aligned elements, and no one else can reach them.
        let object = unsafe { Object::from_raw(self.ty(), vector.as_ptr().cast(), piece.unbind()) };
        object.map_err(|error| to_python(py, error))
    }
}
