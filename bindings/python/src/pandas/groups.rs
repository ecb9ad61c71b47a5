//! `groupby`, and what is built on it.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use weld::Scalar;
use weld_frame::{Aggregate, Backing, Column, Grouping, Groups, Kind, Label, Type};

use super::chain::{Method, Outcome, Subject, method};
use super::glue;
use super::import::{foreign_index, levels_of};
use super::indexing::selected;
use super::labels::{LabelType, label_of, label_to_python};
use super::pivoting::with_unobserved;
use super::reductions::{NAMES, aggregate_named, numeric_columns, with_settings};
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
    /// The keys and their grouping, if each combination of categories gets a row.
    unobserved: Option<(Vec<(Label, Column)>, Grouping)>,
    as_index: bool,
    /// Whether a key is a series with the name of a column, which pandas may or may not leave out.
    is_selection_unclear: bool,
}

/// What labels the results of a grouping.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Labels {
    /// Those of the columns, or the name of the series.
    Kept,
    /// It is a frame whose labels the call has given.
    New,
    /// It is a series, whatever was grouped.
    Series,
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
        it.each(|column| Ok(it.groups.transform(&for_groups(py, &it.groups, column, aggregate_named(&name)?)?, aggregate_named(&name)?)?))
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
    let unobserved =
        (!call.flag("observed", true)? && has_categories).then(|| (keys.clone(), grouping));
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
        unobserved,
        as_index,
        is_selection_unclear,
    }))))
}

fn select(grouped: &Grouped, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let key = call.require("_key")?;
    let shape = selected(&grouped.whole, &key)?;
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
pub fn for_groups(
    py: Python<'_>,
    groups: &Groups,
    column: &Column,
    result: Aggregate,
) -> Deferral<Column> {
    let holds = |probe: &Object<'_>| probe.call0()?.is_truthy();
    let is_widened = match result {
        Aggregate::Quantile(_) => {
            column.ty().backing == Backing::Arrow
                && column.ty().is_number()
                && !holds(glue!(py, "catalog", "group_quantiles_stay_arrow")?)?
        }
        Aggregate::Mean => {
            *column.ty() == Type::number(Scalar::F32, Backing::NumPy)
                && holds(glue!(py, "catalog", "ordered_means_are_doubles")?)?
                && groups.are_in_order()?
                && !column.has_missing()?
        }
        _ => false,
    };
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
        py: Python<'_>,
        results: &[(Label, Column, Aggregate)],
        labels: Labels,
    ) -> Deferral<Outcome> {
        let typed = |(label, column, result): &(Label, Column, Aggregate)| {
            Ok((label.clone(), for_groups(py, &self.groups, column, *result)?, *result))
        };
        let typed = results.iter().map(typed).collect::<Deferral<Vec<_>>>()?;
        // pandas decides for each block of columns.
        let means = results.iter().zip(&typed).filter(|(old, _)| {
            old.2 == Aggregate::Mean && old.1.ty().numeric() == Some(Scalar::F32)
        });
        let widened: Vec<_> = means.map(|(old, new)| old.1.ty() != new.1.ty()).collect();
        if labels == Labels::Kept && widened.contains(&true) && widened.contains(&false) {
            return refuse("means of `float32` in rows that are in order");
        }
        let frame = self.groups.aggregate(&typed)?;
        let frame = frame.with_columns(frame.columns().to_vec())?;
        let shape = match labels {
            Labels::Kept if !self.shape.is_series => self.shape.with(frame),
            _ => Shape::new(frame, labels != Labels::New),
        };
        let has_pairs = shape.labels().iter().any(|label| matches!(label, Label::Pair(_)));
        if has_pairs && self.shape.label_type != LabelType::Text {
            return refuse("several aggregates of columns that are not labelled by text");
        }
        if !self.as_index && shape.frame.index().levels.iter().any(|level| level.0 == Label::None) {
            return refuse("a key without a name");
        }
        match &self.unobserved {
            Some((keys, grouping)) => {
                with_unobserved(py, &shape, keys, *grouping, &typed, self.as_index)
            }
            None if self.as_index => Ok(shape.into()),
            None => Ok(shape.with_frame(shape.frame.reset_index()?)?.into()),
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
    Ok((label, column.clone(), aggregate_named(&text.to_cow()?)?))
}

fn reduce(grouped: &Grouped, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (result, shape) = (with_settings(name, call)?, numeric_columns(grouped.values()?, call)?);
    let each = |(label, column): &(Label, Column)| (label.clone(), column.clone(), result);
    grouped.finished(
        call.py,
        &shape.frame.columns().iter().map(each).collect::<Vec<_>>(),
        Labels::Kept,
    )
}

fn size(grouped: &Grouped, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let any = (Label::None, grouped.shape.frame.repeated(&true.into())?);
    let (name, column) = grouped.shape.only().cloned().unwrap_or(any);
    grouped.finished(
        call.py,
        &[(if grouped.as_index { name } else { "size".into() }, column, Aggregate::Size)],
        Labels::Series,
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
    if results.is_empty() {
        refuse("this aggregation")
    } else {
        grouped.finished(call.py, &results, Labels::New)
    }
}
