//! What leads from a frame or a series to more methods, and those of text, times and windows.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PySlice, PyString, PyTuple};
use weld_array::DType;
use weld_frame::{Backing, CalendarField, Column, Kind, Sides, Span, TextTest, Window};

use super::catalog::has_arrow_text;
use super::chain::{Method, Outcome, Subject, method};
use super::operands::by_category;
use super::table::Shape;
use super::{Class, glue, groups};
use crate::operations::{Call, Deferral, refuse};

/// The characters that mean something else in a regular expression.
const SPECIAL: &str = r".^$*+?{}[]\()";

#[rustfmt::skip]
pub const OPENERS: &[Method<Shape>] = &[
    method(&["loc"], &[], 0.0, |it, _, _| Ok(Outcome::Subject(Subject::Loc(it.clone())))),
    method(&["iloc"], &[], 0.0, |it, _, _| Ok(Outcome::Subject(Subject::ILoc(it.clone())))),
    method(&["groupby"], &["by", "level", "*", "as_index", "sort", "group_keys", "observed", "dropna"], 8.0, groups::group_by),
    method(&["str"], &[], 0.0, |it, _, call| {
        let column = &it.only()?.1;
        // pandas raises unless the categories are text.
        let is_text = by_category(call.py, column, |each| each.getattr("str").and_then(|_| each.call_method0("isna")))?;
        if is_text.is_some() || column.ty().is_text() { Ok(Outcome::Subject(Subject::Text(it.clone()))) } else { refuse("`str` of this column") }
    }),
    method(&["dt"], &[], 0.0, |it, _, _| match it.only()?.1.ty().is_time() {
        true => Ok(Outcome::Subject(Subject::Times(it.clone()))),
        false => refuse("`dt` of this column"),
    }),
    method(&["rolling"], &["window", "min_periods", "center"], 0.0, |it, _, call| {
        let len = call.integer("window", 0)?;
        let least = call.take("min_periods").map_or(Ok(len), |least| call.integer_of(&least))?;
        let window = Window { len, least, is_centered: call.flag("center", false)? };
        if least > len { refuse("this window") } else { Ok(Outcome::Subject(Subject::Rolling { shape: it.clone(), window })) }
    }),
];

#[rustfmt::skip]
pub const OF_TEXT: &[Method<Shape>] = &[
    method(&["len"], &[], 8.0, |it, name, call| on_text(it, name, call, Column::text_len)),
    method(&["lower", "upper"], &[], 20.0, change_case),
    method(&["strip", "lstrip", "rstrip"], &[], 20.0, |it, name, call| {
        let sides = match name { "lstrip" => Sides::Left, "rstrip" => Sides::Right, _ => Sides::Both };
        on_text(it, name, call, |text| text.text_strip(sides))
    }),
    method(&["slice"], &["start", "stop"], 20.0, |it, name, call| {
        let [start, stop] = [call.optional_integer("start")?, call.optional_integer("stop")?].map(|it| it.map(|it| it as i64));
        on_text(it, name, call, |text| text.text_slice(start, stop))
    }),
    method(&["__getitem__"], &["_key"], 20.0, slice_by_key),
    method(&["startswith", "endswith"], &["pat", "na"], 8.0, test_end),
    method(&["contains"], &["pat", "case", "*", "na", "regex"], 40.0, search),
    method(&["match", "fullmatch"], &["pat", "case", "*", "na"], 60.0, search),
    method(&["count"], &["pat"], 80.0, |it, name, call| {
        let pattern = pattern_of(&call.require("pat")?)?;
        on_text(it, name, call, |text| text.text_count(&pattern))
    }),
];

const FIELDS: &[(&str, CalendarField)] = &[
    ("year", CalendarField::Year),
    ("quarter", CalendarField::Quarter),
    ("month", CalendarField::Month),
    ("day", CalendarField::Day),
    ("dayofweek", CalendarField::DayOfWeek),
    ("day_of_week", CalendarField::DayOfWeek),
    ("weekday", CalendarField::DayOfWeek),
    ("dayofyear", CalendarField::DayOfYear),
    ("day_of_year", CalendarField::DayOfYear),
    ("hour", CalendarField::Hour),
    ("minute", CalendarField::Minute),
    ("second", CalendarField::Second),
    ("days", CalendarField::Days),
];
const FIELD_NAMES: [&str; FIELDS.len()] = {
    let (mut names, mut at) = ([""; FIELDS.len()], 0);
    while at < FIELDS.len() {
        (names[at], at) = (FIELDS[at].0, at + 1);
    }
    names
};

#[rustfmt::skip]
pub const OF_TIMES: &[Method<Shape>] = &[
    method(&FIELD_NAMES, &[], 12.0, |it, name, _| {
        let field = FIELDS.iter().find(|field| field.0 == name).expect("it is listed").1;
        Ok(it.map(|_, column| Ok(column.calendar(field)?))?.into())
    }),
    method(&["normalize"], &[], 8.0, |it, _, _| Ok(it.map(|_, column| Ok(column.day_start()?))?.into())),
    method(&["day_name", "month_name"], &[], 60.0, |it, name, call| match has_arrow_text(call.py)? {
        true => Ok(it.map(|_, column| Ok(column.calendar_name(name == "month_name")?))?.into()),
        false => refuse("text without pyarrow"),
    }),
    method(&["total_seconds"], &[], 3.0, |it, _, _| Ok(it.map(|_, column| Ok(column.total_seconds()?))?.into())),
];

pub const OF_WINDOWS: &[Method<Subject>] = &[method(&["sum", "mean"], &[], 15.0, |it, name, _| {
    let Subject::Rolling { shape, window } = it else { unreachable!("they are windows") };
    Ok(shape.map(|_, column| Ok(column.rolling(*window, name == "mean")?))?.into())
})];

pub fn class_of_times(shape: &Shape) -> Class {
    let ty = shape.frame.columns()[0].1.ty();
    match (ty.backing, &ty.kind) {
        (Backing::Arrow, _) => Class::ArrowTimes,
        (_, Kind::Number(DType::DateTime(_))) => Class::Moments,
        _ => Class::Durations,
    }
}

/// The arguments have been read, so they are plain values.
fn on_text(
    shape: &Shape,
    name: &str,
    call: &mut Call<'_, '_>,
    work: impl Fn(&Column) -> weld_frame::Result<Column>,
) -> Deferral<Outcome> {
    call.finish()?;
    let result = shape.map(|_, column| {
        let by_pandas = by_category(call.py, column, |each| {
            call.repeat_on(&each.getattr("str")?.getattr(name)?)
        })?;
        by_pandas.map_or_else(|| Ok(work(column)?), Ok)
    });
    Ok(result?.into())
}

/// The letters are those of the installed Arrow, whose version of Unicode may not be Rust's.
fn change_case(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let py = call.py;
    let letters = || {
        let letters =
            || glue!(py, "catalog", "changed_letters")?.call1((name,))?.extract::<[String; 2]>();
        let [from, to] =
            letters().map_err(|error| weld_frame::Error::Invalid(error.to_string()))?;
        Ok(from.chars().zip(to.chars()).collect())
    };
    on_text(shape, name, call, |text| text.text_case(name == "upper", letters))
}

fn slice_by_key(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let key = call.require("_key")?;
    if !key.is_exact_instance_of::<PySlice>() || !key.getattr("step")?.is_none() {
        return refuse("this part of a text");
    }
    let bound = |name| {
        let bound = key.getattr(name)?;
        (!bound.is_none()).then(|| call.integer_of::<i32>(&bound).map(i64::from)).transpose()
    };
    let (start, stop) = (bound("start")?, bound("stop")?);
    on_text(shape, name, call, |text| text.text_slice(start, stop))
}

/// What a test gives for a missing text, if the call says.
fn for_missing(call: &mut Call<'_, '_>) -> Deferral<Option<bool>> {
    match call.take_any("na") {
        Some(flag) if !flag.is_exact_instance_of::<PyBool>() => refuse("this `na`"),
        flag => Ok(flag.map(|flag| flag.is_truthy()).transpose()?),
    }
}

fn pattern_of(object: &Bound<'_, PyAny>) -> Deferral<String> {
    if object.is_exact_instance_of::<PyString>() {
        Ok(object.extract()?)
    } else {
        refuse("this `pat`")
    }
}

fn test_end(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (given, missing) = (call.require("pat")?, for_missing(call)?);
    let pieces = match given.cast_exact::<PyTuple>() {
        Ok(several) => several.iter().map(|it| pattern_of(&it)).collect::<Deferral<_>>()?,
        Err(_) => vec![pattern_of(&given)?],
    };
    let test = if name == "startswith" { TextTest::StartsWith } else { TextTest::EndsWith };
    on_text(shape, name, call, |text| text.text_test(test, &pieces, missing))
}

fn search(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (pattern, missing) = (pattern_of(&call.require("pat")?)?, for_missing(call)?);
    let span = match name {
        "match" => Span::Start,
        "fullmatch" => Span::Whole,
        _ => Span::Anywhere,
    };
    let is_literal = span == Span::Anywhere && !call.flag("regex", true)?;
    let pieces: Vec<_> = match call.flag("case", true)? {
        false if is_literal => return refuse("`case` without `regex`"),
        true if is_literal => vec![pattern],
        true if span == Span::Anywhere && !pattern.contains(|it| SPECIAL.contains(it)) => {
            pattern.split('|').map(String::from).collect()
        }
        heeds_case => {
            let matches = |text: &Column| text.text_matches(&pattern, span, heeds_case, missing);
            return on_text(shape, name, call, matches);
        }
    };
    on_text(shape, name, call, |text| text.text_test(TextTest::Contains, &pieces, missing))
}
