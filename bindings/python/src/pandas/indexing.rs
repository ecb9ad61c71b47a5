//! Brackets, `loc` and `iloc`, for reading and for assigning.

use pyo3::prelude::*;
use pyo3::types::{PyList, PySlice, PyTuple};
use weld::Scalar;
use weld_frame::{Backing, Column, Frame, Label, Type, Value};

use super::catalog::has_arrow_text;
use super::chain::Outcome;
use super::glue;
use super::labels::{is_label, label_of, labels_of};
use super::table::Shape;
use crate::numpy::NdArray;
use crate::operations::{Call, Deferral, Refusal, refuse};

type Object<'py> = Bound<'py, PyAny>;

/// A series for one label, and a frame for a list of them.
pub fn selected(shape: &Shape, key: &Object<'_>) -> Deferral<Shape> {
    let frame = shape.as_frame()?.select(&labels_of(key)?)?;
    Ok(if key.is_exact_instance_of::<PyList>() {
        shape.with(frame)
    } else {
        Shape::new(frame, true)
    })
}

pub fn item(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let key = call.require("_key")?;
    if key.is_exact_instance_of::<PySlice>() {
        by_slice(shape, call, &key)
    } else if is_label(&key) || key.is_exact_instance_of::<PyList>() {
        Ok(selected(shape, &key)?.into())
    } else {
        Ok(shape.with(shape.frame.filter(&call.column_of(&key, &shape.frame)?)?).into())
    }
}

pub fn by_slice<'py>(
    shape: &Shape,
    call: &mut Call<'_, 'py>,
    key: &Object<'py>,
) -> Deferral<Outcome> {
    let bound = |name| {
        let bound = key.getattr(name)?;
        (!bound.is_none()).then(|| call.integer_of::<i32>(&bound).map(i64::from)).transpose()
    };
    match bound("step")? {
        None | Some(1) => sliced(shape, bound("start")?.unwrap_or(0), bound("stop")?),
        _ => refuse("a slice with a step"),
    }
}

pub fn sliced(shape: &Shape, start: i64, stop: Option<i64>) -> Deferral<Outcome> {
    // pandas makes a view.
    if shape.frame.columns().iter().all(|(_, column)| column.origin().is_some()) {
        return Err(Refusal::Native);
    }
    Ok(shape.with(shape.frame.slice(start, stop)?).into())
}

/// The mask of a key of `loc`, unless it takes all rows, and its columns.
fn parts_of<'py>(
    shape: &Shape,
    call: &mut Call<'_, 'py>,
) -> Deferral<(Option<Column>, Option<Object<'py>>)> {
    let key = call.require("_key")?;
    let (rows, columns) = match key.cast_exact::<PyTuple>() {
        Ok(pair) => pair.extract().map(|(rows, columns)| (rows, Some(columns)))?,
        Err(_) => (key, None),
    };
    let is_all = |key: &Object<'_>| {
        key.is_exact_instance_of::<PySlice>() && key.eq(PySlice::full(key.py())).unwrap_or(false)
    };
    let mask = (!is_all(&rows)).then(|| call.column_of(&rows, &shape.frame)).transpose()?;
    Ok((mask, columns.filter(|columns| shape.is_series || !is_all(columns))))
}

pub fn located(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (mask, columns) = parts_of(shape, call)?;
    let picked = columns.map_or(Ok(shape.clone()), |columns| selected(shape, &columns))?;
    Ok(picked
        .with(mask.map_or(Ok(picked.frame.clone()), |mask| picked.frame.filter(&mask))?)
        .into())
}

pub fn assign(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (key, value) = (call.require("_key")?, call.take_any("_value").expect("it is given"));
    let labels = labels_of(&key)?;
    // An empty frame takes its rows from its first column.
    if shape.frame.columns().is_empty() {
        return Err(Refusal::Native);
    }
    let values = match call.aligned(&value, &shape.frame)? {
        _ if is_label(&key) => vec![whole_column(call, &value, &shape.frame)?],
        Some(columns) if columns.as_frame()?.columns().len() == labels.len() => {
            columns.frame.columns().iter().map(|(_, column)| column.into()).collect()
        }
        None if NdArray::of(&value).is_none() => {
            vec![whole_column(call, &value, &shape.frame)?; labels.len()]
        }
        _ => return refuse("assigning this to several columns"),
    };
    let assigned = |frame: Frame, (label, value): (Label, Value)| frame.with_column(label, value);
    Ok(Outcome::Written(
        shape.with(labels.into_iter().zip(values).try_fold(shape.frame.clone(), assigned)?),
    ))
}

/// A value that becomes a column of `frame`.
fn whole_column<'py>(
    call: &mut Call<'_, 'py>,
    object: &Object<'py>,
    frame: &Frame,
) -> Deferral<Value> {
    let points =
        NdArray::of(object).map(|_| glue!(call.py, "reading", "code_points")?.call1((object,)));
    let points = points.transpose()?.filter(|points| !points.is_none());
    let value = match &points {
        Some(points) => {
            let (points, width): (Object<'_>, usize) = points.extract()?;
            frame.column_of_code_points(&call.array_of(&points)?, width)?.into()
        }
        None => call.value_of(object, frame, None)?,
    };
    match (points.is_some() || matches!(value, Value::Text(_))) && !has_arrow_text(call.py)? {
        true => Err(Refusal::Native),
        false => Ok(value),
    }
}

pub fn assign_where(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (Some(mask), Some(label)) = parts_of(shape, call)? else {
        return refuse("this assignment");
    };
    let (label, value) = (label_of(&label)?, call.take_any("_value").expect("it is given"));
    if NdArray::of(&value).is_some() {
        return refuse("assigning an array to some rows");
    }
    if shape.as_frame()?.position(&label).is_none() {
        return assign_new(shape, label, &mask, &whole_column(call, &value, &shape.frame)?);
    }
    let column = shape.frame.column(&label)?;
    // pandas may write into the column's memory, which others can see.
    if column.origin().is_some() {
        return Err(Refusal::Native);
    }
    let value = call.member_of(&value, &shape.frame, &column)?;
    // pandas looks at the type of the value even if no row gets it.
    let old = column.decided()?;
    let is_plain_integer =
        old.ty().backing == Backing::NumPy && old.ty().numeric().is_some_and(Scalar::is_integer);
    let is_held = match &value {
        missing if missing.is_missing() => {
            old.ty().backing != Backing::NumPy || old.ty().numeric() != Some(Scalar::Bool)
        }
        Value::Float(number) => !is_plain_integer || number.fract() == 0.0,
        Value::Column(new) => {
            let both = new.decided()?.ty().dtype().zip(old.ty().dtype());
            old.ty().backing != Backing::NumPy
                || both.is_none_or(|(new, old)| new.casts_exactly(old) || old == Scalar::F64.into())
        }
        _ => true,
    };
    let is_blanked = is_plain_integer && value.is_missing() && shape.frame.has_more_rows_than(0)?;
    let new = match is_blanked {
        true => {
            old.cast(&Type::number(Scalar::F64, Backing::NumPy))?.replaced_where(&mask, value)?
        }
        false => old.replaced_where(&mask, value)?,
    };
    match is_blanked || (is_held && new.decided()?.ty() == old.ty()) {
        true => Ok(Outcome::Written(shape.with(shape.frame.with_column(label, new)?))),
        false => refuse("an assignment that changes the type"),
    }
}

fn assign_new(shape: &Shape, label: Label, mask: &Column, value: &Value) -> Deferral<Outcome> {
    let column = match value {
        Value::Column(column) => column.clone(),
        other => shape.frame.repeated(other)?,
    };
    let ty = column.ty();
    if ty.backing != Backing::NumPy || !(ty.is_text() || ty.is_number()) {
        return refuse(format_args!("a new column of {ty} in some rows"));
    }
    // Without rows, pandas raises or makes some.
    if !shape.frame.has_more_rows_than(0)? {
        return Err(Refusal::Native);
    }
    Ok(Outcome::Written(shape.with(shape.frame.with_column(label, column.placed_where(mask)?)?)))
}
