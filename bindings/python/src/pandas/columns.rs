//! The methods of frames and series that give a value for each of theirs.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use weld_frame::{Backing, Column, Kind, Label, Type, Value};

use super::arrays::to_numpy;
use super::chain::{Method, Outcome, method};
use super::functions::{apply, of_method, operand_of};
use super::labels::label_to_python;
use super::matching::{is_among, substitute, translate};
use super::operands::{by_category, type_of};
use super::table::Shape;
use crate::numpy::NdArray;
use crate::operations::{Call, Deferral, refuse};

type Object<'py> = Bound<'py, PyAny>;

const OPERATORS: &[&str] = &[
    "add", "sub", "subtract", "mul", "multiply", "div", "divide", "truediv", "floordiv", "mod",
    "pow", "eq", "ne", "lt", "le", "gt", "ge",
];

#[rustfmt::skip]
pub const METHODS: &[Method<Shape>] = &[
    method(&["isna", "isnull"], &[], 0.5, |it, _, _| each(it, Column::is_missing)),
    method(&["notna", "notnull"], &[], 0.7, |it, _, _| each(it, Column::is_present)),
    method(&["abs"], &[], 1.0, |it, _, _| each(it, |column| Column::function("absolute", &[column.into()]))),
    method(&["round"], &["decimals"], 2.0, |it, _, call| {
        let decimals = call.integer("decimals", 0)?;
        each(it, |column| column.round(decimals))
    }),
    method(&["shift"], &["periods", "*", "fill_value"], 1.0, shift),
    method(&["diff"], &["periods"], 1.5, |it, _, call| with_periods(it, call, Column::diff)),
    method(&["pct_change"], &["periods"], 3.0, |it, _, call| {
        with_periods(it, call, |column, periods| column.apply("divide", column.shift(periods)?)?.apply("subtract", 1))
    }),
    method(&["cumsum"], &["axis"], 4.0, |it, _, call| call.insist_on_rows().and_then(|()| each(it, Column::cumsum))),
    method(OPERATORS, &["other"], 1.5, operator),
    method(&["between"], &["left", "right", "inclusive"], 2.0, between),
    method(&["isin"], &["values"], 8.0, |it, _, call| {
        let values = call.require("values")?;
        it.only()?;
        Ok(it.map(|_, column| is_among(call, column, &values))?.into())
    }),
    method(&["where", "mask"], &["cond", "other"], 4.0, replace),
    method(&["fillna"], &["value"], 3.0, fill),
    method(&["clip"], &["lower", "upper"], 6.0, clip),
    method(&["astype"], &["dtype"], 1.0, cast),
    method(&["map"], &["func"], 10.0, translate),
    method(&["replace"], &["to_replace", "value"], 10.0, substitute),
    method(&["to_numpy", "values"], &["dtype", "*", "na_value"], 0.0, to_numpy),
];

fn each(
    shape: &Shape,
    change: impl Fn(&Column) -> weld_frame::Result<Column>,
) -> Deferral<Outcome> {
    Ok(shape.map(|_, column| Ok(change(column)?))?.into())
}

fn with_periods(
    shape: &Shape,
    call: &mut Call<'_, '_>,
    change: impl Fn(&Column, i64) -> weld_frame::Result<Column>,
) -> Deferral<Outcome> {
    let periods: i32 = call.integer("periods", 1)?;
    each(shape, |column| change(column, periods.into()))
}

fn shift(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let Some(filler) = call.take("fill_value") else {
        return with_periods(shape, call, Column::shift);
    };
    if call.shape_of(&filler)?.is_some() || NdArray::of(&filler).is_some() {
        return refuse("this `fill_value`");
    }
    let periods = i64::from(call.integer("periods", 1i32)?);
    let shifted =
        |_: &Label, column: &Column| match call.member_of(&filler, &shape.frame, column)? {
            filler if filler.is_missing() => Ok(column.shift(periods)?),
            filler => Ok(column.shift_filling(periods, &filler)?),
        };
    Ok(shape.map(shifted)?.into())
}

/// A function of a series and one more operand.
fn with_other<'py>(
    call: &mut Call<'_, 'py>,
    name: &str,
    shape: &Shape,
    other: &Object<'py>,
) -> Deferral<Column> {
    let column = &shape.only()?.1;
    let other = operand_of(call, name, other, &shape.frame, column)?;
    apply(call.py, name, shape, vec![(column.into(), false), other])
}

fn operator(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let other = call.require("other")?;
    let result = with_other(call, of_method(name), shape, &other)?;
    let is_named_alike =
        call.shape_of(&other)?.is_none_or(|other| other.labels() == shape.labels());
    let name = if is_named_alike { shape.only()?.0.clone() } else { Label::None };
    Ok(Shape::series(&shape.frame, name, result)?.into())
}

fn between(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let names = match call.text("inclusive", "both")?.as_str() {
        "both" => ["greater_equal", "less_equal"],
        "left" => ["greater_equal", "less"],
        "right" => ["greater", "less_equal"],
        "neither" => ["greater", "less"],
        _ => return refuse("this `inclusive`"),
    };
    let (bounds, mut name) =
        ([call.require("left")?, call.require("right")?], shape.only()?.0.clone());
    for bound in &bounds {
        name = if call.shape_of(bound)?.is_none_or(|it| it.labels() == shape.labels()) {
            name
        } else {
            Label::None
        };
    }
    let above = with_other(call, names[0], shape, &bounds[0])?;
    let within = above.apply("bitwise_and", with_other(call, names[1], shape, &bounds[1])?)?;
    Ok(Shape::series(&shape.frame, name, within)?.into())
}

fn replace(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (mask, column) = (call.require("cond")?, &shape.only()?.1);
    let mask = call.column_of(&mask, &shape.frame)?;
    // A missing condition would count as false for `where`, but as true for `mask`.
    let mask =
        if mask.ty().backing == Backing::NumPy { mask } else { mask.fill_missing(name == "mask")? };
    let other = match call.take_any("other") {
        Some(other) => call.member_of(&other, &shape.frame, column)?,
        None => Value::Missing,
    };
    let replaced = if name == "where" { Column::kept_where } else { Column::replaced_where };
    each(shape, |column| replaced(column, &mask, other.clone()))
}

/// The argument itself, or for a frame what a dictionary has for a column.
fn for_column<'py>(
    shape: &Shape,
    argument: &Object<'py>,
    label: &Label,
) -> Deferral<Option<Object<'py>>> {
    match argument.cast_exact::<PyDict>() {
        Ok(_) if shape.is_series => refuse("a dictionary for a series"),
        Ok(each) => Ok(each.get_item(label_to_python(argument.py(), label)?)?),
        Err(_) => Ok(Some(argument.clone())),
    }
}

fn fill(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let filler = call.require("value")?;
    if NdArray::of(&filler).is_some() || (!shape.is_series && call.shape_of(&filler)?.is_some()) {
        return refuse("this `value`");
    }
    let filled = shape.map(|label, column| match for_column(shape, &filler, label)? {
        Some(value) => Ok(column.fill_missing(call.member_of(&value, &shape.frame, column)?)?),
        None => Ok(column.clone()),
    });
    Ok(filled?.into())
}

fn clip(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let Some((_, first)) = shape.frame.columns().first() else { return refuse("an empty frame") };
    let bounds = [
        call.value("lower", &shape.frame, first.ty())?,
        call.value("upper", &shape.frame, first.ty())?,
    ];
    let is_time = |bound: &Value| matches!(bound, Value::Time(..));
    if !shape.is_series && bounds.iter().flatten().any(is_time) {
        return refuse("a time as the bound of a frame");
    }
    if bounds.iter().flatten().any(|bound| bound.as_column().is_some()) {
        return refuse("a column as a bound");
    }
    each(shape, |column| column.clip(bounds[0].clone(), bounds[1].clone()))
}

fn cast(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (py, dtypes) = (call.py, call.require("dtype")?);
    for label in dtypes.cast_exact::<PyDict>().into_iter().flat_map(PyDictMethods::keys) {
        shape.frame.column(super::labels::label_of(&label)?)?;
    }
    let converted = shape.map(|label, column| {
        let Some(dtype) = for_column(shape, &dtypes, label)? else { return Ok(column.clone()) };
        let ty: Type = type_of(&dtype)?;
        let is_read =
            (ty.is_text() || ty.is_number()) && matches!(column.ty().kind, Kind::Category { .. });
        let texts =
            is_read.then(|| by_category(py, column, |each| each.call_method1("astype", (&dtype,))));
        texts.transpose()?.flatten().map_or_else(|| Ok(column.cast(&ty)?), Ok)
    });
    Ok(converted?.into())
}
