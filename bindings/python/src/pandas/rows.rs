//! The methods that copy rows, or drop those that are missing or repeated.

use pyo3::prelude::*;
use pyo3::types::PyString;
use weld_frame::{Aggregate, Comparison, Frame, IndexKind, Keep, Label};

use super::chain::Outcome;
use super::labels::labels_of;
use super::table::Shape;
use crate::operations::{Call, Deferral, refuse};

type Object<'py> = Bound<'py, PyAny>;

/// A deep copy of an unchanged column has memory of its own.
pub fn copy(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let is_deep = call.flag("deep", true)?;
    Ok(shape.map(|_, column| Ok(if is_deep { column.copied() } else { column.clone() }))?.into())
}

/// The columns that an argument names, or else all.
fn subset(shape: &Shape, call: &mut Call<'_, '_>, param: &str) -> Deferral<Vec<Label>> {
    call.take(param).map_or_else(|| Ok(shape.labels()), |labels| labels_of(&labels))
}

pub fn maybe_renumbered(shape: &Shape, frame: Frame, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    Ok(shape
        .with(if call.flag("ignore_index", false)? { frame.renumbered()? } else { frame })
        .into())
}

pub fn drop_missing(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    call.insist_on_rows()?;
    if call.has("thresh") {
        let counts =
            shape.frame.select(&subset(shape, call, "subset")?)?.across(Aggregate::Count, true)?;
        let has_enough = counts.compare(Comparison::GreaterEqual, call.integer("thresh", 0i64)?)?;
        return maybe_renumbered(shape, shape.frame.filter(&has_enough)?, call);
    }
    let needs_all = match call.text("how", "any")?.as_str() {
        "any" => true,
        "all" => false,
        _ => return refuse("this `how`"),
    };
    maybe_renumbered(
        shape,
        shape.frame.drop_missing(&subset(shape, call, "subset")?, needs_all)?,
        call,
    )
}

fn keep(call: &mut Call<'_, '_>) -> Deferral<Keep> {
    let is_plain = |it: &Object<'_>| {
        it.is_exact_instance_of::<PyString>() || it.is_exact_instance_of::<pyo3::types::PyBool>()
    };
    match call.take_any("keep").map(|keep| is_plain(&keep).then(|| keep.repr().ok()).flatten()) {
        None => Ok(Keep::First),
        Some(Some(keep)) if keep == "'first'" => Ok(Keep::First),
        Some(Some(keep)) if keep == "'last'" => Ok(Keep::Last),
        Some(Some(keep)) if keep == "False" => Ok(Keep::None),
        _ => refuse("this `keep`"),
    }
}

pub fn drop_duplicates(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let frame = shape.frame.drop_duplicates(&subset(shape, call, "subset")?, keep(call)?)?;
    let index = frame.index();
    let is_plain = index.kind == IndexKind::Numbers && index.levels[0].0 == Label::None;
    // An empty frame keeps its index, whatever is asked.
    let renumbers = call.flag("ignore_index", false)?
        && (shape.is_series || is_plain || shape.frame.has_more_rows_than(0)?);
    Ok(shape.with(if renumbers { frame.renumbered()? } else { frame }).into())
}

pub fn duplicated(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let is_repeated = shape.frame.duplicated(&subset(shape, call, "subset")?, keep(call)?)?;
    let name = shape.only().map_or(Label::None, |only| only.0.clone());
    Ok(Shape::series(&shape.frame, name, is_repeated)?.into())
}
