//! The methods that drop or change the labels of columns and of rows.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use weld_frame::{Column, Index, IndexKind, Kind, Label};

use super::chain::Outcome;
use super::import::with_readable_index;
use super::labels::{label_of, labels_of};
use super::operands::scalar_of;
use super::table::Shape;
use crate::operations::{Call, Deferral, Refusal, items_of, refuse};

/// Each label that is dropped takes a loop to find.
const MOST_DROPPED_ROWS: usize = 8;

/// `df.columns = [...]`
pub fn relabel(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (name, labels) = (call.text("_name", "")?, call.require("_value")?);
    let labels = labels_of(&labels)
        .ok()
        .filter(|_| name == "columns" && labels.is_exact_instance_of::<PyList>());
    let Some(labels) = labels.filter(|labels| labels.len() == shape.frame.columns().len()) else {
        return Err(Refusal::Native);
    };
    let columns = labels.into_iter().zip(shape.frame.columns().iter().map(|it| it.1.clone()));
    Ok(Outcome::Written(Shape::new(shape.frame.with_columns(columns.collect())?, false)))
}

pub fn named(shape: &Shape, name: Label, is_series: bool) -> Deferral<Outcome> {
    let name = if !is_series && name == Label::None { Label::Int(0) } else { name };
    Ok(Shape { is_series, ..Shape::series(&shape.frame, name, shape.only()?.1.clone())? }.into())
}

pub fn drop_labels(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (is_across, checks) = (call.is_across()?, call.text("errors", "raise")? != "ignore");
    let named = ["columns", "index"].into_iter().find(|param| !is_across && call.has(param));
    let param = named.unwrap_or("labels");
    let labels = call.require(param)?;
    if param == "index" || (param == "labels" && !is_across) {
        return drop_rows(shape, &labels, checks);
    }
    let (frame, dropped) = (shape.as_frame()?, labels_of(&labels)?);
    if checks {
        dropped.iter().try_for_each(|label| frame.column(label).map(drop))?;
    }
    let kept: Vec<_> =
        shape.labels().into_iter().filter(|label| !dropped.contains(label)).collect();
    Ok(shape.with(frame.select(&kept)?).into())
}

fn drop_rows(shape: &Shape, labels: &Bound<'_, PyAny>, checks: bool) -> Deferral<Outcome> {
    let py = labels.py();
    let listed = items_of(labels).filter(|_| labels.is_exact_instance_of::<PyList>());
    let labels = listed.unwrap_or_else(|| vec![labels.clone()]);
    let readable = with_readable_index(py, &shape.frame)?;
    let ([(_, level)], 1..=MOST_DROPPED_ROWS) = (&readable.index().levels[..], labels.len()) else {
        return refuse("dropping these rows");
    };
    if !level.ty().is_text() && !level.ty().is_number() {
        return refuse(format_args!("dropping rows by {}", level.ty()));
    }
    let values = labels.iter().map(|label| scalar_of(label, None)).collect::<Deferral<Vec<_>>>()?;
    for value in values.chunks(1).filter(|_| checks) {
        if !level.is_among(value)?.has_true()? {
            return refuse("dropping a row that is not there");
        }
    }
    let is_kept = Column::function("invert", &[level.is_among(&values)?.into()])?;
    Ok(shape.with(shape.frame.filter(&is_kept)?).into())
}

pub fn rename(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let Ok(names) = call.require("columns")?.cast_into_exact::<PyDict>() else {
        return refuse("this `columns`");
    };
    let mut columns = shape.frame.columns().to_vec();
    for (old, new) in names {
        let (old, new) = (label_of(&old)?, label_of(&new)?);
        shape.frame.position(&old).into_iter().for_each(|at| columns[at].0 = new.clone());
    }
    if columns.is_empty() {
        Err(Refusal::Native)
    } else {
        Ok(Shape::new(shape.frame.with_columns(columns)?, false).into())
    }
}

pub fn reset_index(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    if call.flag("drop", false)? {
        return Ok(shape.with(shape.frame.renumbered()?).into());
    }
    let shape = match (call.take_any("name"), shape.only()) {
        (Some(name), only) => &Shape::series(&shape.frame, label_of(&name)?, only?.1.clone())?,
        (None, Ok((Label::None, column))) => {
            &Shape::series(&shape.frame, Label::Int(0), column.clone())?
        }
        (None, Ok((name, column))) => &Shape::series(&shape.frame, name.clone(), column.clone())?,
        _ => shape,
    };
    Ok(shape.with_frame(with_readable_index(call.py, &shape.frame)?.reset_index()?)?.into())
}

pub fn set_index(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (keys, drops) = (labels_of(&call.require("keys")?)?, call.flag("drop", true)?);
    let levels = shape.frame.select(&keys)?.columns().to_vec();
    if levels.is_empty() || levels.iter().any(|level| matches!(level.1.ty().kind, Kind::Opaque(_)))
    {
        return refuse("an index of these columns");
    }
    let kept: Vec<_> =
        shape.labels().into_iter().filter(|label| !drops || !keys.contains(label)).collect();
    let index = Index { levels, kind: IndexKind::Sorted, is_unique: false };
    Ok(shape.with(shape.frame.select(&kept)?.with_index(index)?).into())
}
