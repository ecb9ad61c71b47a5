//! The methods that look each value up: `isin`, `map` and `replace`.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFrozenSet, PySet, PyString};
use weld_frame::{Backing, Column, Kind, Value};

use super::chain::Outcome;
use super::glue;
use super::import::{column_of, foreign_index, levels_of};
use super::operands::{by_category, scalar_of};
use super::table::Shape;
use crate::deferred::Arg;
use crate::from_python;
use crate::numpy::NdArray;
use crate::operations::{Call, Deferral, Refusal, items_of, refuse};

type Object<'py> = Bound<'py, PyAny>;

/// `replace` compares each value with each key.
const MOST_REPLACED: usize = 32;

pub fn is_among<'py>(
    call: &mut Call<'_, 'py>,
    column: &Column,
    values: &Object<'py>,
) -> Deferral<Column> {
    if let Some(shape) = call.shape_of(values)? {
        return Ok(column.is_in(&shape.only()?.1)?);
    }
    if NdArray::of(values).is_some() {
        let array = call.array_of(values)?;
        let behind = call.column_behind(values);
        if behind.is_none() && array.is_open() {
            return Err(Refusal::NeedsValues);
        }
        return Ok(column.is_in(&behind.map_or_else(|| Column::from_array(&array), Ok)?)?);
    }
    let is_set =
        values.is_exact_instance_of::<PySet>() || values.is_exact_instance_of::<PyFrozenSet>();
    let items =
        if is_set { Some(values.try_iter()?.collect::<PyResult<_>>()?) } else { items_of(values) };
    let Some(items) = items else { return refuse("`isin` of this object") };
    if items.iter().any(|item| call.is_deferred(item)) {
        return Err(Refusal::NeedsValues);
    }
    let scalars = items
        .iter()
        .map(|item| {
            if item.is_exact_instance_of::<PyString>() {
                scalar_of(item, None)
            } else {
                scalar_of(item, Some(column.ty()))
            }
        })
        .collect::<Deferral<Vec<_>>>()?;
    call.replace_arg(
        values,
        Arg::List(items.iter().map(|item| Arg::Object(item.clone().unbind())).collect()),
    );
    let found = by_category(call.py, column, |each| each.call_method1("isin", (values,)))?;
    found.map_or_else(|| Ok(column.is_among(&scalars)?), Ok)
}

pub fn translate(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (py, mapping, column) = (call.py, call.require("func")?, &shape.only()?.1);
    let [keys, values] = match mapping.cast_exact::<PyDict>() {
        Ok(entries) => {
            let table = table_of_entries(call, entries)?;
            if let Some(result) =
                by_category(py, column, |each| each.call_method1("map", (entries,)))?
            {
                return Ok(shape.map(|_, _| Ok(result.clone()))?.into());
            }
            table
        }
        Err(_) => table_of_series(call, &mapping)?,
    };
    if matches!(column.ty().kind, Kind::Category { .. }) {
        return refuse("`map` of categories by a series");
    }
    if values.ty().backing != Backing::NumPy || matches!(values.ty().kind, Kind::Opaque(_)) {
        return refuse(format_args!("`map` to {}", values.ty()));
    }
    if column.ty().backing != Backing::NumPy
        && !mapping.is_exact_instance_of::<PyDict>()
        && keys.has_missing()?
    {
        return refuse("`map` of a missing key");
    }
    let mut result = column.translated(&keys, &values)?;
    if glue!(py, "catalog", "maps_stay_nullable")?.call0()?.is_truthy()? {
        result = result.nullable_like(column)?;
    }
    Ok(shape.map(|_, _| Ok(result.clone()))?.into())
}

/// The keys and the values, in the types that pandas gives them.
fn table_of_entries<'py>(
    call: &Call<'_, 'py>,
    entries: &Bound<'py, PyDict>,
) -> Deferral<[Column; 2]> {
    let items: Vec<_> = entries.keys().into_iter().chain(entries.values()).collect();
    if items.iter().any(|item| call.is_deferred(item)) {
        return Err(Refusal::NeedsValues);
    }
    let scalars = items.iter().map(|item| scalar_of(item, None)).collect::<Deferral<Vec<_>>>()?;
    let (keys, values) = scalars.split_at(entries.len());
    if keys.iter().any(Value::is_missing) {
        return refuse("`map` of a missing key");
    }
    let series = from_python!(call.py, "pandas", "Series")?.call1((entries,))?;
    let read = |object: Object<'_>, contents| -> Deferral<Column> {
        // SAFETY: no one else has the series.
        Ok(unsafe { column_of(&object.getattr("_values")?)? }
            .identified_by(&format!("{contents:?}")))
    };
    Ok([read(series.getattr("index")?, keys)?, read(series, values)?])
}

fn table_of_series<'py>(call: &mut Call<'_, 'py>, mapping: &Object<'py>) -> Deferral<[Column; 2]> {
    let py = call.py;
    let Some(table) = call.shape_of(mapping)? else { return refuse("`map` with a function") };
    let is_whole = table.frame.index().levels[0].1.origin().is_some();
    let index = foreign_index(&table.frame).filter(|_| is_whole);
    match index.map(|it| it.index.bind(py).getattr("is_unique")?.is_truthy()).transpose()? {
        Some(true) => {}
        None if table.frame.index().is_unique => {}
        _ => return Err(Refusal::NeedsValues),
    }
    let Ok([(_, keys)]) = <[_; 1]>::try_from(levels_of(py, &table.frame)?) else {
        return refuse("`map` with several levels");
    };
    Ok([keys, table.only()?.1.clone()])
}

/// `replace`, of one value or by a dictionary.
pub fn substitute(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (old, ty) = (call.require("to_replace")?, shape.only()?.1.ty());
    let pairs = match (old.cast_exact::<PyDict>(), call.take_any("value")) {
        (Ok(entries), None) if entries.len() <= MOST_REPLACED => entries.iter().collect(),
        (Err(_), Some(new)) => items_of(&old)
            .unwrap_or(vec![old.clone()])
            .into_iter()
            .map(|old| (old, new.clone()))
            .collect(),
        _ => Vec::new(),
    };
    if pairs.is_empty() || pairs.len() > MOST_REPLACED || !(ty.is_text() || ty.is_number()) {
        return refuse("this `replace`");
    }
    if pairs.iter().any(|(old, new)| call.is_deferred(old) || call.is_deferred(new)) {
        return Err(Refusal::NeedsValues);
    }
    let pairs = pairs.iter().map(|(old, new)| Ok([scalar_of(old, None)?, scalar_of(new, None)?]));
    let pairs = pairs.collect::<Deferral<Vec<_>>>()?;
    Ok(shape.map(|_, column| Ok(column.substituted(&pairs)?))?.into())
}
