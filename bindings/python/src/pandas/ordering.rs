//! The methods that put rows in order.

use std::sync::Arc;

use pyo3::prelude::*;
use weld_frame::{Column, Kind, Sort, SortKey, TieBreaker, Ties};

use super::chain::Outcome;
use super::groups;
use super::labels::labels_of;
use super::rows::maybe_renumbered;
use super::table::Shape;
use crate::numpy::{NdArray, to_numpy};
use crate::operations::{Call, Deferral, Refusal, items_of, refuse};

type Object<'py> = Bound<'py, PyAny>;

/// NumPy's default sort, whose order of ties pandas keeps.
fn numpy_argsort() -> TieBreaker {
    Arc::new(|keys| {
        let order = Python::attach(|py| {
            let order = to_numpy(py, keys)?.call_method0("argsort")?;
            // SAFETY: no one else has it.
            PyResult::Ok(unsafe { NdArray::of(&order).expect("it is an array").lend() })
        });
        order.map_err(|error| error.to_string()).flatten().map_err(weld_frame::Error::Invalid)
    })
}

fn sorted(shape: &Shape, columns: Vec<Column>, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    // pandas sorts by several keys through their distinct values.
    if columns.len() > 1 {
        columns.iter().try_for_each(|column| column.hashable().map(drop))?;
    }
    let is_flag = |flag: &Object<'_>| flag.is_exact_instance_of::<pyo3::types::PyBool>();
    let flags = call
        .take_any("ascending")
        .map(|it| items_of(&it).unwrap_or_else(|| vec![it; columns.len()]));
    if flags
        .as_ref()
        .is_some_and(|flags| flags.len() != columns.len() || !flags.iter().all(is_flag))
    {
        return refuse("this `ascending`");
    }
    let key = |(at, column): (usize, Column)| {
        Ok(SortKey {
            column,
            ascends: flags
                .as_ref()
                .map_or(Ok(true), |flags: &Vec<Object<'_>>| flags[at].is_truthy())?,
        })
    };
    let mut sort = Sort::new(columns.into_iter().enumerate().map(key).collect::<Deferral<_>>()?);
    match (call.text("kind", "quicksort")?.as_str(), call.text("na_position", "last")?.as_str()) {
        (kind @ ("quicksort" | "stable" | "mergesort"), position @ ("first" | "last")) => {
            (sort.ties, sort.missing_first) =
                ((kind == "quicksort").then(numpy_argsort), position == "first");
        }
        _ => return refuse("this sort"),
    }
    maybe_renumbered(shape, shape.frame.sort_by(sort)?, call)
}

pub fn sort_values(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let labels = if shape.is_series { shape.labels() } else { labels_of(&call.require("by")?)? };
    let keys = labels
        .iter()
        .map(|label| groups::key_named(call.py, shape, label))
        .collect::<Deferral<_>>()?;
    sorted(shape, keys, call)
}

pub fn sort_index(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    // pandas leaves an index that is in order as it is, ties and all, and sorts several levels by codes.
    let index = shape.frame.index();
    if !index.is_unique
        || index.levels.iter().any(|level| matches!(level.1.ty().kind, Kind::Opaque(_)))
    {
        return Err(Refusal::NeedsValues);
    }
    sorted(shape, index.levels.iter().map(|level| level.1.clone()).collect(), call)
}

pub fn extremes(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let labels =
        if shape.is_series { shape.labels() } else { labels_of(&call.require("columns")?)? };
    let ties = match call.text("keep", "first")?.as_str() {
        "first" => Ties::First,
        "last" => Ties::Last,
        "all" => Ties::All,
        _ => return refuse("this `keep`"),
    };
    Ok(shape
        .with(shape.frame.extremes(&labels, name == "nsmallest", call.integer("n", 5)?, ties)?)
        .into())
}
