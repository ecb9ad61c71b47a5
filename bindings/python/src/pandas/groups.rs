//! `groupby`, and what is built on it.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use weld::Scalar;
use weld_frame::{Aggregate, Backing, Column, Grouping, Groups, Kind, Label, Type};

use super::chain::{Method, Outcome, Subject, method};
use super::glue;
use super::import::{foreign_index, levels_of};
use super::labels::{label_of, label_to_python, labels_of};
use super::reductions::{NAMES, aggregate_named, numeric_columns, with_settings};
use super::rows::with_text_labels;
use super::table::Shape;
use crate::operations::{Call, Deferral, items_of, refuse};

type Object<'py> = Bound<'py, PyAny>;

#[derive(Clone)]
pub struct Grouped {
    /// The columns that are aggregated.
    pub shape: Shape,
    /// All of them, with the keys.
    whole: Shape,
    groups: Groups,
    as_index: bool,
    /// Whether a key is a series with the name of a column, which pandas may or may not leave out.
    is_selection_unclear: bool,
}

#[rustfmt::skip]
pub const METHODS: &[Method<Grouped>] = &[
    method(&["__getitem__"], &["_key"], 0.0, select),
    method(&["size"], &[], 6.0, size),
    method(&["quantile"], &["q", "*", "numeric_only"], 30.0, reduce),
    method(NAMES, &["*", "numeric_only", "ddof"], 6.0, reduce),
    method(&["aggregate", "agg"], &["func", "**"], 6.0, aggregate),
    method(&["transform"], &["func"], 10.0, |it, _, call| {
        let (py, name) = (call.py, call.text("func", "")?);
        if name == "size" {
            it.shape.only()?;
        }
        it.each(|column| Ok(it.groups.transform(&for_groups(py, column, &name)?, aggregate_named(&name)?)?))
    }),
    method(&["cumsum"], &[], 8.0, |it, _, _| it.each(|column| Ok(it.groups.cumsum(column)?))),
    method(&["shift", "diff"], &["periods"], 10.0, |it, name, call| {
        let periods = i64::from(call.integer("periods", 1i32)?);
        let moved = if name == "shift" { Groups::shift } else { Groups::diff };
        it.each(|column| Ok(moved(&it.groups, column, periods)?))
    }),
    method(&["cumcount"], &[], 30.0, |it, _, _| Ok(Shape::series(&it.shape.frame, Label::None, it.groups.numbers()?)?.into())),
];

/// The column of this label, or the level of this name. pandas refuses a name that both have.
pub fn key_named(py: Python<'_>, shape: &Shape, label: &Label) -> Deferral<Column> {
    let is_level = match foreign_index(&shape.frame) {
        Some(foreign) => {
            foreign.index.bind(py).getattr("names")?.contains(label_to_python(py, label)?)?
        }
        None => shape.frame.index().levels.iter().any(|level| level.0 == *label),
    };
    match (shape.frame.position(label), is_level && !shape.is_series) {
        (Some(_), true) => refuse("a label of both a column and a level"),
        (None, _) if is_level => level_named(py, shape, label).map(|level| level.1),
        _ => Ok(shape.frame.column(label)?),
    }
}

fn level_named(py: Python<'_>, shape: &Shape, label: &Label) -> Deferral<(Label, Column)> {
    let levels = levels_of(py, &shape.frame)?;
    let is_meant = |(at, level): &(usize, (Label, Column))| {
        level.0 == *label || Label::Int(*at as i64) == *label
    };
    levels
        .into_iter()
        .enumerate()
        .find(is_meant)
        .map_or_else(|| refuse("this level"), |level| Ok(level.1))
}

pub fn group_by(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let listed = |it: Object<'_>| it.is_exact_instance_of::<PyList>();
    let (mut keys, mut left_out, mut is_selection_unclear) = (Vec::new(), Vec::new(), false);
    let (by, is_level) =
        call.take("by").map_or_else(|| (call.require("level"), true), |by| (Ok(by), false));
    let by = by?;
    for key in if listed(by.clone()) { items_of(&by).unwrap_or_default() } else { vec![by] } {
        keys.push(if is_level || (shape.is_series && key.is_exact_instance_of::<PyString>()) {
            level_named(call.py, shape, &super::labels::name_of(&key)?)?
        } else if let Some(series) = call.aligned(&key, &shape.frame)? {
            is_selection_unclear |=
                !shape.is_series && shape.frame.position(&series.only()?.0).is_some();
            series.only()?.clone()
        } else {
            let label = label_of(&key)?;
            left_out.push(label.clone());
            (label.clone(), key_named(call.py, shape, &label)?)
        });
    }
    let grouping =
        Grouping { sorts: call.flag("sort", true)?, drops_missing: call.flag("dropna", true)? };
    let has_categories = keys.iter().any(|key| matches!(key.1.ty().kind, Kind::Category { .. }));
    if !call.flag("observed", true)? && has_categories {
        return refuse("`observed=False`");
    }
    call.flag("group_keys", true)?;
    let as_index = call.flag("as_index", true)?;
    if shape.is_series && !as_index {
        return refuse("this `as_index`");
    }
    let kept: Vec<_> =
        shape.labels().into_iter().filter(|label| !left_out.contains(label)).collect();
    let (whole, shape) = (shape.clone(), shape.with(shape.frame.select(&kept)?));
    let groups = Groups::new(&keys, grouping)?;
    Ok(Outcome::Subject(Subject::Grouped(Box::new(Grouped {
        shape,
        whole,
        groups,
        as_index,
        is_selection_unclear,
    }))))
}

fn select(grouped: &Grouped, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let key = call.require("_key")?;
    let frame = grouped.whole.as_frame()?.select(&labels_of(&key)?)?;
    let shape = Shape { frame, is_series: !key.is_exact_instance_of::<PyList>() };
    // pandas refuses to select again.
    let whole = Shape { is_series: true, ..shape.clone() };
    Ok(Outcome::Subject(Subject::Grouped(Box::new(Grouped {
        shape,
        whole,
        is_selection_unclear: false,
        ..grouped.clone()
    }))))
}

/// The column in the type that pandas aggregates.
fn for_groups(py: Python<'_>, column: &Column, name: &str) -> Deferral<Column> {
    let is_widened = name == "mean"
        && *column.ty() == Type::number(Scalar::F32, Backing::NumPy)
        && glue!(py, "catalog", "group_means_are_doubles")?.call0()?.is_truthy()?;
    Ok(if is_widened {
        column.cast(&Type::number(Scalar::F64, Backing::NumPy))?
    } else {
        column.clone()
    })
}

impl Grouped {
    fn values(&self) -> Deferral<&Shape> {
        match self.is_selection_unclear || self.shape.frame.columns().is_empty() {
            true => refuse("a grouping without a selection of columns"),
            false => Ok(&self.shape),
        }
    }

    fn each(&self, change: impl Fn(&Column) -> Deferral<Column>) -> Deferral<Outcome> {
        Ok(self.values()?.map(|_, column| change(column))?.into())
    }

    fn finished(
        &self,
        results: &[(Label, Column, Aggregate)],
        is_series: bool,
    ) -> Deferral<Outcome> {
        let frame = self.groups.aggregate(results)?;
        let frame = frame.with_columns(frame.columns().to_vec())?;
        match self.as_index {
            true if is_series => Ok(Shape { frame, is_series }.into()),
            true => with_text_labels(frame),
            false if frame.index().levels.iter().any(|level| level.0 == Label::None) => {
                refuse("a key without a name")
            }
            false => with_text_labels(frame.reset_index()?),
        }
    }
}

fn result_of(
    label: Label,
    column: &Column,
    name: &Object<'_>,
) -> Deferral<(Label, Column, Aggregate)> {
    let Ok(text) = name.cast_exact::<PyString>() else {
        return refuse("aggregating with a function");
    };
    let text = text.to_cow()?;
    Ok((label, for_groups(name.py(), column, &text)?, aggregate_named(&text)?))
}

fn reduce(grouped: &Grouped, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (result, shape) = (with_settings(name, call)?, numeric_columns(grouped.values()?, call)?);
    let each = |(label, column): &(Label, Column)| {
        Ok((label.clone(), for_groups(call.py, column, name)?, result))
    };
    grouped.finished(
        &shape.frame.columns().iter().map(each).collect::<Deferral<Vec<_>>>()?,
        shape.is_series,
    )
}

fn size(grouped: &Grouped, _: &str, _: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let any = (Label::None, grouped.shape.frame.repeated(&true.into())?);
    let (name, column) = grouped.shape.only().cloned().unwrap_or(any);
    grouped.finished(
        &[(if grouped.as_index { name } else { "size".into() }, column, Aggregate::Size)],
        true,
    )
}

fn aggregate(grouped: &Grouped, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (named, shape, mut results) = (call.other_keywords(), &grouped.shape, Vec::new());
    let column_named = |label: &Label| match grouped.whole.is_series {
        true => shape.frame.column(label),
        false => grouped.whole.frame.column(label),
    };
    let pair = |label: &Label, name: &Object<'_>| {
        Ok::<_, crate::operations::Refusal>(Label::Pair(Arc::new((label.clone(), label_of(name)?))))
    };
    let list_of = |names: &Object<'_>| names.is_exact_instance_of::<PyList>();
    match call.take("func") {
        None if !named.is_empty() => {
            for (label, how) in &named {
                let (column, name) = match shape.only() {
                    Ok(only) => (only.1.clone(), how.clone()),
                    Err(_) => {
                        let (column, name): (Object<'_>, _) =
                            glue!(call.py, "reading", "named_aggregation")?
                                .call1((how,))?
                                .extract()?;
                        (column_named(&label_of(&column)?)?, name)
                    }
                };
                results.push(result_of(label_of(label)?, &column, &name)?);
            }
        }
        Some(name) if named.is_empty() && name.is_exact_instance_of::<PyString>() => {
            let name = name.to_string();
            return if name == "size" {
                size(grouped, "", call)
            } else {
                reduce(grouped, &name, call)
            };
        }
        Some(names) if named.is_empty() && list_of(&names) => {
            for (label, column) in grouped.values()?.frame.columns() {
                for name in items_of(&names).unwrap_or_default() {
                    let label =
                        if shape.is_series { label_of(&name)? } else { pair(label, &name)? };
                    results.push(result_of(label, column, &name)?);
                }
            }
        }
        Some(each)
            if named.is_empty() && !shape.is_series && each.is_exact_instance_of::<PyDict>() =>
        {
            let each = each.cast_into::<PyDict>().map_err(PyErr::from)?;
            let has_pairs = each.values().iter().any(|names| list_of(&names));
            for (label, names) in each {
                let label = label_of(&label)?;
                for name in
                    if list_of(&names) { items_of(&names).unwrap_or_default() } else { vec![names] }
                {
                    let own = if has_pairs { pair(&label, &name)? } else { label.clone() };
                    results.push(result_of(own, &column_named(&label)?, &name)?);
                }
            }
        }
        _ => {}
    }
    if results.is_empty() { refuse("this aggregation") } else { grouped.finished(&results, false) }
}

/// Weld aggregates, and pandas arranges the few rows that are left.
pub fn pivot(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (py, keywords) = (call.py, PyDict::new(call.py));
    call.insist("observed", true)?;
    let (name, sorts) = (call.text("aggfunc", "mean")?, call.flag("sort", true)?);
    keywords.set_item("sort", sorts)?;
    if let Some(filler) = call.take("fill_value") {
        if call.is_deferred(&filler) {
            return Err(crate::operations::Refusal::NeedsValues);
        }
        super::operands::scalar_of(&filler, None)?;
        keywords.set_item("fill_value", filler)?;
    }
    let mut labels = |param| -> Deferral<Vec<Label>> {
        let Some(labels) = call.take(param) else { return Ok(Vec::new()) };
        keywords.set_item(param, &labels)?;
        labels_of(&labels)
    };
    let (keys, values) = ([labels("index")?, labels("columns")?].concat(), labels("values")?);
    if values.is_empty() || name == "size" {
        return refuse("a pivot table without values");
    }
    let name = PyString::new(py, &name);
    let result = |label: &Label| result_of(label.clone(), &shape.frame.column(label)?, &name);
    let groups = shape.frame.group_by(&keys, Grouping { sorts: false, drops_missing: true })?;
    let cells = groups.aggregate(&values.iter().map(result).collect::<Deferral<Vec<_>>>()?)?;
    Ok(Outcome::Finished(
        shape.with(cells.reset_index()?),
        glue!(py, "results", "pivoted")?.call1((keywords,))?.unbind(),
    ))
}
