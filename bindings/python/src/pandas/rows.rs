//! The methods that pick, add, name, order and join columns and rows.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PySlice, PyString, PyTuple};
use weld_frame::{
    Column, Frame, How, Index, IndexKind, Keep, Kind, Label, Merge, Sort, SortKey, TieBreaker,
    Value,
};

use super::chain::{Method, Outcome, method};
use super::import::levels_of;
use super::labels::{label_of, labels_of, name_of};
use super::table::Shape;
use super::{glue, groups, query};
use crate::numpy::{NdArray, to_numpy};
use crate::operations::{Call, Deferral, Refusal, items_of, refuse};

type Object<'py> = Bound<'py, PyAny>;

#[rustfmt::skip]
pub const OF_BOTH: &[Method<Shape>] = &[
    method(&["__getitem__"], &["_key"], 2.0, item),
    method(&["head", "tail"], &["n"], 0.0, |it, name, call| match (name, call.integer("n", 5i64)?) {
        ("head", n) | (_, n @ 0) => sliced(it, 0, Some(n)),
        (_, n) => sliced(it, n.saturating_neg(), None),
    }),
    method(&["copy"], &["deep"], 0.5, copy),
    method(&["sort_index"], &["*", "ascending", "kind", "na_position", "ignore_index", "inplace"], 20.0, sort_index),
];

#[rustfmt::skip]
pub const OF_SERIES: &[Method<Shape>] = &[
    method(&["dropna"], &["*", "ignore_index", "inplace"], 4.0, drop_missing),
    method(&["sort_values"], &["*", "ascending", "kind", "na_position", "ignore_index", "inplace"], 60.0, sort_values),
    method(&["nlargest", "nsmallest"], &["n", "keep"], 15.0, extremes),
    method(&["drop_duplicates"], &["*", "keep", "ignore_index", "inplace"], 15.0, drop_duplicates),
    method(&["duplicated"], &["keep"], 15.0, duplicated),
    method(&["reset_index"], &["*", "drop", "name"], 0.0, reset_index),
    method(&["rename"], &["index"], 0.0, |it, _, call| named(it, name_of(&call.require("index")?)?, true)),
    method(&["to_frame"], &["name"], 0.0, |it, _, call| {
        named(it, call.take_any("name").map_or(Ok(it.only()?.0.clone()), |name| label_of(&name))?, false)
    }),
];

#[rustfmt::skip]
pub const OF_FRAMES: &[Method<Shape>] = &[
    method(&["__setitem__"], &["_key", "_value"], 0.5, assign),
    method(&["__setattr__"], &["_name", "_value"], 0.0, relabel),
    method(&["drop"], &["labels", "*", "axis", "columns", "errors", "inplace"], 0.0, drop_columns),
    method(&["rename"], &["*", "columns", "inplace"], 0.0, rename),
    method(&["query"], &["expr", "*", "local_dict"], 3.0, query::filter),
    method(&["dropna"], &["*", "axis", "how", "subset", "ignore_index", "inplace"], 4.0, drop_missing),
    method(&["sort_values"], &["by", "*", "ascending", "kind", "na_position", "ignore_index", "inplace"], 25.0, sort_values),
    method(&["nlargest", "nsmallest"], &["n", "columns", "keep"], 5.0, extremes),
    method(&["drop_duplicates"], &["subset", "*", "keep", "ignore_index", "inplace"], 8.0, drop_duplicates),
    method(&["duplicated"], &["subset", "keep"], 25.0, duplicated),
    method(&["reset_index"], &["*", "drop", "inplace"], 0.0, reset_index),
    method(&["set_index"], &["keys", "*", "drop", "inplace"], 0.5, set_index),
    method(&["merge"], &["right", "how", "on", "left_on", "right_on", "*", "sort", "suffixes"], 12.0, merge),
    method(&["pivot_table"], &["values", "index", "columns", "aggfunc", "fill_value", "*", "observed", "sort"], 40.0, groups::pivot),
];

#[rustfmt::skip]
pub const OF_LOC: &[Method<Shape>] = &[
    method(&["__getitem__"], &["_key"], 2.0, located),
    method(&["__setitem__"], &["_key", "_value"], 4.0, assign_where),
];

pub const OF_ILOC: &[Method<Shape>] = &[method(&["__getitem__"], &["_key"], 0.0, |it, _, call| {
    let key = call.require("_key")?;
    if key.is_exact_instance_of::<PySlice>() {
        by_slice(it, call, &key)
    } else {
        refuse("this `iloc`")
    }
})];

fn selected(frame: &Frame, key: &Object<'_>) -> Deferral<Shape> {
    Ok(Shape {
        frame: frame.select(&labels_of(key)?)?,
        is_series: !key.is_exact_instance_of::<PyList>(),
    })
}

fn item(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let key = call.require("_key")?;
    if key.is_exact_instance_of::<PySlice>() {
        by_slice(shape, call, &key)
    } else if key.is_exact_instance_of::<PyString>() || key.is_exact_instance_of::<PyList>() {
        Ok(selected(shape.as_frame()?, &key)?.into())
    } else {
        Ok(shape.with(shape.frame.filter(&call.column_of(&key, &shape.frame)?)?).into())
    }
}

fn by_slice<'py>(shape: &Shape, call: &mut Call<'_, 'py>, key: &Object<'py>) -> Deferral<Outcome> {
    let bound = |name| {
        let bound = key.getattr(name)?;
        (!bound.is_none()).then(|| call.integer_of::<i32>(&bound).map(i64::from)).transpose()
    };
    match bound("step")? {
        None | Some(1) => sliced(shape, bound("start")?.unwrap_or(0), bound("stop")?),
        _ => refuse("a slice with a step"),
    }
}

fn sliced(shape: &Shape, start: i64, stop: Option<i64>) -> Deferral<Outcome> {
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

fn located(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (mask, columns) = parts_of(shape, call)?;
    let picked =
        columns.map_or(Ok(shape.clone()), |columns| selected(shape.as_frame()?, &columns))?;
    Ok(picked
        .with(mask.map_or(Ok(picked.frame.clone()), |mask| picked.frame.filter(&mask))?)
        .into())
}

fn assign(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (label, value) =
        (label_of(&call.require("_key")?)?, call.take_any("_value").expect("it is given"));
    let value = call.value_of(&value, &shape.frame, None)?;
    let is_text = matches!(value, Value::Text(_));
    // An empty frame takes its rows from its first column.
    if shape.frame.columns().is_empty()
        || (is_text && !glue!(call.py, "catalog", "has_arrow_text")?.call0()?.is_truthy()?)
    {
        return Err(Refusal::Native);
    }
    Ok(Outcome::Written(shape.with(shape.frame.with_column(label, value)?)))
}

fn assign_where(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (Some(mask), Some(label)) = parts_of(shape, call)? else {
        return refuse("this assignment");
    };
    let (label, value) = (label_of(&label)?, call.take_any("_value").expect("it is given"));
    let column = shape.as_frame()?.column(&label)?;
    // pandas may write into the column's memory, which others can see.
    if column.origin().is_some() {
        return Err(Refusal::Native);
    }
    if NdArray::of(&value).is_some() {
        return refuse("assigning an array to some rows");
    }
    let value = call.value_of(&value, &shape.frame, Some(column.ty()))?;
    let (old, new) = (column.decided()?, column.replaced_where(&mask, value)?);
    match new.decided()?.ty() == old.ty() {
        true => Ok(Outcome::Written(shape.with(shape.frame.with_column(label, new)?))),
        false => refuse("an assignment that changes the type"),
    }
}

/// `df.columns = [...]`
fn relabel(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (name, labels) = (call.text("_name", "")?, call.require("_value")?);
    let labels = labels_of(&labels)
        .ok()
        .filter(|_| name == "columns" && labels.is_exact_instance_of::<PyList>());
    let Some(labels) = labels.filter(|labels| labels.len() == shape.frame.columns().len()) else {
        return Err(Refusal::Native);
    };
    let columns = labels.into_iter().zip(shape.frame.columns().iter().map(|it| it.1.clone()));
    Ok(Outcome::Written(shape.with(shape.frame.with_columns(columns.collect())?)))
}

/// A deep copy of an unchanged column has memory of its own.
fn copy(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let is_deep = call.flag("deep", true)?;
    Ok(shape.map(|_, column| Ok(if is_deep { column.copied() } else { column.clone() }))?.into())
}

fn named(shape: &Shape, name: Label, is_series: bool) -> Deferral<Outcome> {
    if !is_series && !matches!(name, Label::Text(_)) {
        return refuse("a column that is not labelled by text");
    }
    Ok(Shape { is_series, ..Shape::series(&shape.frame, name, shape.only()?.1.clone())? }.into())
}

fn drop_columns(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let param = if call.is_across()? { "labels" } else { "columns" };
    let dropped = labels_of(&call.require(param)?)?;
    if call.text("errors", "raise")? != "ignore" {
        dropped.iter().try_for_each(|label| shape.frame.column(label).map(drop))?;
    }
    let kept: Vec<_> =
        shape.labels().into_iter().filter(|label| !dropped.contains(label)).collect();
    Ok(shape.with(shape.frame.select(&kept)?).into())
}

fn rename(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let Ok(names) = call.require("columns")?.cast_into_exact::<PyDict>() else {
        return refuse("this `columns`");
    };
    let mut columns = shape.frame.columns().to_vec();
    for (old, new) in names {
        let (old, new) = (label_of(&old)?, label_of(&new)?);
        shape.frame.position(&old).into_iter().for_each(|at| columns[at].0 = new.clone());
    }
    Ok(shape.with(shape.frame.with_columns(columns)?).into())
}

/// The columns that an argument names, or else all.
fn subset(shape: &Shape, call: &mut Call<'_, '_>, param: &str) -> Deferral<Vec<Label>> {
    call.take(param).map_or_else(|| Ok(shape.labels()), |labels| labels_of(&labels))
}

fn maybe_renumbered(shape: &Shape, frame: Frame, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    Ok(shape
        .with(if call.flag("ignore_index", false)? { frame.renumbered()? } else { frame })
        .into())
}

fn drop_missing(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    call.insist_on_rows()?;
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

fn drop_duplicates(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    maybe_renumbered(
        shape,
        shape.frame.drop_duplicates(&subset(shape, call, "subset")?, keep(call)?)?,
        call,
    )
}

fn duplicated(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let is_repeated = shape.frame.duplicated(&subset(shape, call, "subset")?, keep(call)?)?;
    let name = shape.only().map_or(Label::None, |only| only.0.clone());
    Ok(Shape::series(&shape.frame, name, is_repeated)?.into())
}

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

fn sort_values(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let labels = if shape.is_series { shape.labels() } else { labels_of(&call.require("by")?)? };
    let keys = labels
        .iter()
        .map(|label| groups::key_named(call.py, shape, label))
        .collect::<Deferral<_>>()?;
    sorted(shape, keys, call)
}

fn sort_index(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    // pandas leaves an index that is in order as it is, ties and all, and sorts several levels by codes.
    let index = shape.frame.index();
    if !index.is_unique
        || index.levels.iter().any(|level| matches!(level.1.ty().kind, Kind::Opaque(_)))
    {
        return Err(Refusal::NeedsValues);
    }
    sorted(shape, index.levels.iter().map(|level| level.1.clone()).collect(), call)
}

fn extremes(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let labels =
        if shape.is_series { shape.labels() } else { labels_of(&call.require("columns")?)? };
    let (limit, column) =
        (call.integer("n", 5usize)?, labels.first().map(|label| shape.frame.column(label)));
    let (Some(column), 1, Keep::First) = (column.transpose()?, labels.len(), keep(call)?) else {
        return refuse(format_args!("this `{name}`"));
    };
    if column.ty().dtype().is_none() {
        return refuse(format_args!("`{name}` of {}", column.ty()));
    }
    let sort = Sort::new(vec![SortKey { column, ascends: name == "nsmallest" }]);
    Ok(shape.with(shape.frame.sort_by(Sort { limit: Some(limit), ..sort })?).into())
}

fn reset_index(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    if call.flag("drop", false)? {
        return Ok(shape.with(shape.frame.renumbered()?).into());
    }
    let frame = match call.take_any("name") {
        Some(name) => Shape::series(&shape.frame, label_of(&name)?, shape.only()?.1.clone())?.frame,
        None => shape.frame.clone(),
    };
    let index = Index { levels: levels_of(call.py, &frame)?, ..frame.index().clone() };
    with_text_labels(frame.with_index(index)?.reset_index()?)
}

pub fn with_text_labels(frame: Frame) -> Deferral<Outcome> {
    match frame.columns().iter().all(|(label, _)| matches!(label, Label::Text(_) | Label::Pair(_)))
    {
        true => Ok(Shape { frame, is_series: false }.into()),
        false => refuse("a column that is not labelled by text"),
    }
}

fn set_index(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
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

fn merge(left: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let right = call.shape("right")?;
    call.insist("sort", false)?;
    let how = match call.text("how", "inner")?.as_str() {
        "inner" => How::Inner,
        "left" => How::Left,
        other => return refuse(format_args!("a merge with `how=\"{other}\"`")),
    };
    let mut labels = |param| call.take(param).map(|labels| labels_of(&labels)).transpose();
    let is_shared = |label: &Label| right.frame.position(label).is_some();
    let on: Vec<_> = match (labels("on")?, labels("left_on")?, labels("right_on")?) {
        (Some(on), None, None) => on.into_iter().map(|it| [it.clone(), it]).collect(),
        (None, None, None) => {
            left.labels().into_iter().filter(is_shared).map(|it| [it.clone(), it]).collect()
        }
        (None, Some(a), Some(b)) if a.len() == b.len() => {
            a.into_iter().zip(b).map(Into::into).collect()
        }
        _ => return refuse("these keys"),
    };
    // pandas refuses a key that is also a level's name, and keeps such an index.
    for [own, theirs] in &on {
        groups::key_named(call.py, left, own).and(groups::key_named(call.py, &right, theirs))?;
    }
    let suffixes = match call
        .take_any("suffixes")
        .map(|it| items_of(&it).and_then(|_| it.extract::<[Option<String>; 2]>().ok()))
    {
        None => ["_x".into(), "_y".into()],
        Some(Some(suffixes)) => suffixes.map(Option::unwrap_or_default),
        Some(None) => return refuse("these `suffixes`"),
    };
    with_text_labels(left.frame.merge(&right.frame, &Merge { on, how, suffixes })?)
}
