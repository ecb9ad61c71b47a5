//! The arguments of pandas' operations, as columns and values.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString};
use weld::Scalar;
use weld_array::DType;
use weld_frame::{Backing, Column, Frame, Kind, Type, Value};

use super::glue;
use super::import::{aligned_with, column_of};
use super::table::Shape;
use crate::numpy::{NdArray, dtype_of};
use crate::operations::{Call, Deferral, Refusal, refuse};

type Object<'py> = Bound<'py, PyAny>;

impl<'py> Call<'_, 'py> {
    /// The frame or the series that an object is, if it is one.
    pub(super) fn shape_of(&mut self, object: &Object<'py>) -> Deferral<Option<Shape>> {
        Ok(self.table_of(object)?.map(|step| step.table().expect("it is one").shape.clone()))
    }

    pub(super) fn shape(&mut self, param: &str) -> Deferral<Shape> {
        let object = self.require(param)?;
        self.shape_of(&object)?.map_or_else(|| refuse(format_args!("this `{param}`")), Ok)
    }

    /// The same, with the rows and the index of `frame`.
    pub(super) fn aligned(
        &mut self,
        object: &Object<'py>,
        frame: &Frame,
    ) -> Deferral<Option<Shape>> {
        match self.shape_of(object)? {
            Some(shape) if !shape.frame.is_aligned_with(frame) => {
                match aligned_with(self.py, &shape.frame, frame) {
                    Some(frame) => Ok(Some(shape.with(frame))),
                    None => Err(Refusal::NeedsValues),
                }
            }
            shape => Ok(shape),
        }
    }

    /// A series or an array beside the rows of `frame`, or one value. Text stands for a moment beside
    /// a column of moments.
    pub(super) fn value_of(
        &mut self,
        object: &Object<'py>,
        frame: &Frame,
        beside: Option<&Type>,
    ) -> Deferral<Value> {
        if let Some(shape) = self.aligned(object, frame)? {
            return Ok(shape.only()?.1.clone().into());
        }
        if NdArray::of(object).is_none() && !self.is_deferred(object) {
            return scalar_of(object, beside);
        }
        let array = self.array_of(object)?;
        match self.column_behind(object) {
            _ if NdArray::of(object).is_none() => Ok(Value::Lazy(array)),
            Some(column) if column.is_beside(&frame.index().levels[0].1) => Ok(column.into()),
            _ if array.dtype().unit().is_some_and(|unit| unit < weld_array::TimeUnit::Second) => {
                refuse("an array of times in this unit")
            }
            _ => Ok(frame.column_of(&array)?.into()),
        }
    }

    /// The same, for a value that goes into a column.
    pub(super) fn member_of(
        &mut self,
        object: &Object<'py>,
        frame: &Frame,
        column: &Column,
    ) -> Deferral<Value> {
        let value = self.value_of(object, frame, Some(column.ty()))?;
        match (&column.ty().kind, &value) {
            (
                Kind::Category { categories, .. },
                Value::Text(_) | Value::Int(_) | Value::Float(_),
            ) if !value.is_missing() => {
                let dtype = categories.get::<Py<PyAny>>().expect("it is Python's").bind(self.py);
                let categories = dtype.getattr("categories")?;
                if !categories.contains(object)? {
                    return refuse("a value that is no category");
                }
                let code: i64 = categories.call_method1("get_loc", (object,))?.extract()?;
                Ok(frame.repeated(&code.into())?.recoded(column.ty().clone())?.into())
            }
            _ => Ok(value),
        }
    }

    pub(super) fn value(
        &mut self,
        param: &str,
        frame: &Frame,
        beside: &Type,
    ) -> Deferral<Option<Value>> {
        self.take(param).map(|object| self.value_of(&object, frame, Some(beside))).transpose()
    }

    /// A series or an array beside the rows of `frame`.
    pub(super) fn column_of(&mut self, object: &Object<'py>, frame: &Frame) -> Deferral<Column> {
        match self.value_of(object, frame, None)? {
            Value::Column(column) => Ok(column),
            _ => refuse("one value in place of a column"),
        }
    }

    /// Refuses any but the default value of a flag.
    pub(super) fn insist(&mut self, param: &str, default: bool) -> Deferral<()> {
        if self.flag(param, default)? == default {
            Ok(())
        } else {
            refuse(format_args!("this `{param}`"))
        }
    }

    /// Whether `axis` is 1, and not 0.
    pub(super) fn is_across(&mut self) -> Deferral<bool> {
        let Some(axis) = self.take_any("axis") else { return Ok(false) };
        let is_plain =
            axis.is_exact_instance_of::<PyInt>() || axis.is_exact_instance_of::<PyString>();
        match is_plain.then(|| axis.to_string()).as_deref() {
            Some("0" | "index") => Ok(false),
            Some("1" | "columns") => Ok(true),
            _ => refuse("this `axis`"),
        }
    }

    pub(super) fn insist_on_rows(&mut self) -> Deferral<()> {
        if self.is_across()? { refuse("this `axis`") } else { Ok(()) }
    }
}

/// Whether it is NumPy's scalar, which keeps its type where Python's would take the column's.
pub fn is_typed(object: &Object<'_>) -> bool {
    crate::numpy::is_scalar(object)
}

pub fn scalar_of(object: &Object<'_>, beside: Option<&Type>) -> Deferral<Value> {
    let py = object.py();
    let dtype_in = |scalar: &Object<'_>| dtype_of(scalar.getattr("dtype").ok()?.cast().ok()?);
    let typed = is_typed(object).then(|| dtype_in(object)).flatten();
    let is_arrow = beside.is_some_and(|ty| ty.backing == Backing::Arrow);
    let zone = beside.and_then(|ty| match &ty.kind {
        Kind::Zoned { zone, .. } => zone.get::<Py<PyAny>>(),
        _ => None,
    });
    let (is_text, beside) =
        (object.is_exact_instance_of::<PyString>(), beside.and_then(|ty| ty.in_utc().dtype()));
    // Beside a column, only the value of a narrow number counts.
    let typed = match (typed, beside) {
        (Some(DType::Number(own)), Some(_)) if own.is_integer() => Some(Scalar::I64.into()),
        (Some(DType::Number(Scalar::F32)), Some(column)) if column.scalar().is_float() => {
            Some(Scalar::F64.into())
        }
        _ => typed,
    };
    if object.is_exact_instance_of::<PyBool>() || typed == Some(Scalar::Bool.into()) {
        Ok(Value::Bool(object.is_truthy()?))
    } else if object.is_exact_instance_of::<PyFloat>() || typed == Some(Scalar::F64.into()) {
        Ok(Value::Float(object.extract()?))
    } else if object.is_exact_instance_of::<PyInt>() || typed == Some(Scalar::I64.into()) {
        object.extract::<i64>().map(Value::from).or_else(|_| refuse("an integer of this size"))
    } else if is_text && (is_arrow || !matches!(beside, Some(DType::DateTime(_)))) {
        Ok(Value::Text(object.extract()?))
    } else {
        let time = glue!(py, "reading", "as_time")?.call1((object, zone))?;
        let is_day = |dtype: DType| dtype.unit() == Some(weld_array::TimeUnit::Day);
        // A date is no moment to pandas, and Arrow's dates take nothing else.
        match dtype_in(&time).filter(|&dtype| is_day(dtype) == beside.is_some_and(is_day)) {
            Some(dtype) => Ok(Value::Time(dtype, time.call_method1("astype", ("i8",))?.extract()?)),
            None => refuse(format_args!("an operand of type {}", object.get_type().name()?)),
        }
    }
}

/// The type that `astype` would take this for.
pub fn type_of(dtype: &Object<'_>) -> Deferral<Type> {
    // SAFETY: no one else has the array.
    let column =
        unsafe { column_of(&glue!(dtype.py(), "reading", "empty_array")?.call1((dtype,))?)? };
    match column.ty().kind {
        Kind::Number(_) | Kind::Zoned { .. } | Kind::Text { .. } => Ok(column.ty().clone()),
        _ => refuse("this `dtype`"),
    }
}

/// For categories, what pandas makes of a series of each one. Nothing for another column.
pub fn by_category<'py>(
    py: Python<'py>,
    column: &Column,
    work: impl Fn(Object<'py>) -> PyResult<Object<'py>>,
) -> Deferral<Option<Column>> {
    let Kind::Category { categories, .. } = &column.ty().kind else { return Ok(None) };
    let each = glue!(py, "reading", "each_category")?.call1((categories.get::<Py<PyAny>>(),))?;
    let table_of = |each| {
        // SAFETY: no one else has the result.
        unsafe { column_of(&work(each)?.getattr("_values")?) }
    };
    let mut table = table_of(each.clone())?;
    // The missing row may have made floats or objects of another type.
    let is_widened = table.ty().is_number() || matches!(table.ty().kind, Kind::Opaque(_));
    if is_widened && !column.has_missing()? {
        table = table_of(each.call_method1("head", (-1,))?)?;
    }
    Ok(Some(column.by_category(&table)?))
}
