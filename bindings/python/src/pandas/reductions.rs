//! The methods that reduce whole columns, or each row.

use pyo3::prelude::*;
use weld::Scalar;
use weld_frame::{
    Aggregate, Backing, Column, Frame, IndexKind, Keep, Kind, Label, Sort, SortKey, Ties, Type,
};

use super::chain::{Method, Outcome, method};
use super::glue;
use super::labels::label_to_python;
use super::table::Shape;
use crate::operations::{Call, Deferral, Refusal, items_of, refuse};

pub const NAMES: &[&str] = &[
    "sum", "prod", "mean", "min", "max", "count", "var", "std", "median", "nunique", "any", "all",
    "first", "last",
];

#[rustfmt::skip]
pub const METHODS: &[Method<Shape>] = &[
    method(&["__len__"], &[], 0.0, |it, _, call| counted(call.py, it.frame.size()?)),
    method(&["quantile"], &["q", "*", "numeric_only"], 15.0, quantiles),
    method(&["nunique"], &["*", "axis"], 12.0, reduce),
    method(&["median"], &["*", "axis", "skipna", "numeric_only"], 12.0, reduce),
    method(&["var", "std"], &["*", "axis", "skipna", "numeric_only", "ddof"], 6.0, reduce),
    method(&["sum", "prod"], &["*", "axis", "skipna", "numeric_only", "min_count"], 2.0, reduce),
    method(&["mean", "min", "max"], &["*", "axis", "skipna", "numeric_only"], 2.0, reduce),
    method(&["count"], &["*", "axis", "numeric_only"], 2.0, reduce),
    method(&["any", "all"], &["*", "axis"], 2.0, reduce),
    method(&["idxmin", "idxmax"], &[], 2.0, label_of_extreme),
    method(&["corr"], &["other"], 15.0, correlation),
    method(&["unique"], &[], 8.0, unique),
    method(&["value_counts"], &["normalize", "sort", "ascending", "*", "dropna"], 10.0, value_counts),
];

pub fn aggregate_named(name: &str) -> Deferral<Aggregate> {
    use Aggregate::*;
    let all = [
        Sum,
        Prod,
        Mean,
        Min,
        Max,
        Count,
        Var { ddof: 1 },
        Std { ddof: 1 },
        Median,
        Distinct,
        Any,
        All,
        First,
        Last,
    ];
    match NAMES.iter().position(|own| *own == name) {
        Some(at) => Ok(all[at]),
        None if name == "size" => Ok(Size),
        None => refuse(format_args!("the aggregate `{name}`")),
    }
}

/// The aggregate of a method, with those of its arguments that it has.
pub fn with_settings(name: &str, call: &mut Call<'_, '_>) -> Deferral<Aggregate> {
    if name == "quantile" {
        let fraction = call.float("q", 0.5)?;
        return if (0.0..=1.0).contains(&fraction) {
            Ok(Aggregate::Quantile(fraction))
        } else {
            refuse("this `q`")
        };
    }
    Ok(match aggregate_named(name)? {
        Aggregate::Var { .. } => Aggregate::Var { ddof: call.integer("ddof", 1u8)?.into() },
        Aggregate::Std { .. } => Aggregate::Std { ddof: call.integer("ddof", 1u8)?.into() },
        other => other,
    })
}

/// All columns, or with `numeric_only` those of numbers and booleans.
pub fn numeric_columns(shape: &Shape, call: &mut Call<'_, '_>) -> Deferral<Shape> {
    if !call.has("numeric_only") || !call.flag("numeric_only", false)? {
        return Ok(shape.clone());
    }
    let mut kept = Vec::new();
    for (label, column) in shape.as_frame()?.columns() {
        if matches!(column.ty().kind, Kind::Opaque(_)) {
            return refuse("`numeric_only` among such columns");
        }
        kept.extend(column.decided()?.ty().numeric().map(|_| label.clone()));
    }
    if kept.is_empty() {
        refuse("a frame without numbers")
    } else {
        Ok(shape.with(shape.frame.select(&kept)?))
    }
}

fn counted(py: Python<'_>, frame: Frame) -> Deferral<Outcome> {
    Ok(Outcome::Finished(Shape::new(frame, false), glue!(py, "results", "count")?.clone().unbind()))
}

/// `skipna` and `min_count`, which make a result missing.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Demands {
    skips: bool,
    least: u32,
}

const NO_DEMANDS: Demands = Demands { skips: true, least: 0 };

fn reduce(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (py, result, shape) = (call.py, with_settings(name, call)?, numeric_columns(shape, call)?);
    let demands =
        Demands { skips: call.flag("skipna", true)?, least: call.integer("min_count", 0)? };
    if shape.is_series {
        return of_series(py, &shape, name, result, demands);
    }
    match (call.is_across()?, demands) {
        (true, Demands { skips, least: 0 }) => of_rows(&shape, result, skips),
        (false, NO_DEMANDS) => of_columns(py, &shape, name, result),
        _ => refuse("this `skipna` or `min_count` for a frame"),
    }
}

fn of_rows(shape: &Shape, result: Aggregate, skips: bool) -> Deferral<Outcome> {
    use Aggregate::*;
    let column = shape.frame.across(result, skips)?;
    // Without rows, pandas takes the type from the reductions of the columns.
    let is_all = |scalar| {
        shape.frame.columns().iter().all(|it| *it.1.ty() == Type::number(scalar, Backing::NumPy))
    };
    let is_certain = result == Count
        || (matches!(result, Any | All) && column.ty().backing == Backing::NumPy)
        || is_all(Scalar::F64)
        || (!matches!(result, Min | Max) && (is_all(Scalar::I64) || is_all(Scalar::Bool)));
    match is_certain || shape.frame.has_more_rows_than(0)? {
        true => Ok(Shape::series(&shape.frame, Label::None, column)?.into()),
        false => Err(Refusal::Native),
    }
}

/// One row with these results, which are numbered.
fn row_of<'a>(
    frame: &Frame,
    results: impl IntoIterator<Item = (&'a Column, Aggregate)>,
) -> Deferral<Shape> {
    let numbered =
        |(at, (column, result)): (i64, (&Column, _))| (Label::Int(at), column.clone(), result);
    Ok(Shape::new(frame.aggregate(&(0..).zip(results).map(numbered).collect::<Vec<_>>())?, false))
}

fn of_columns(py: Python<'_>, shape: &Shape, name: &str, result: Aggregate) -> Deferral<Outcome> {
    let columns = || shape.frame.columns().iter().map(|(_, column)| column);
    let is_fit = |ty: &Type| match result {
        Aggregate::Count | Aggregate::Distinct => true,
        Aggregate::Min | Aggregate::Max => ty.is_number(),
        Aggregate::Any | Aggregate::All => ty.numeric().is_some() && ty.backing == Backing::NumPy,
        _ => ty.numeric().is_some(),
    };
    if let Some(column) = columns().find(|column| !is_fit(column.ty())) {
        return refuse(format_args!("`{name}` of a frame with {}", column.ty()));
    }
    let Some(first) = columns().next() else { return refuse("a frame without columns") };
    let row =
        row_of(&shape.frame, columns().map(|it| (it, result)).chain([(first, Aggregate::Size)]))?;
    Ok(Outcome::Finished(
        row,
        glue!(py, "results", "row_of")?.call1((shape.columns_index(py)?,))?.unbind(),
    ))
}

fn quantiles(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (py, shape, given) = (call.py, numeric_columns(shape, call)?, call.take_any("q"));
    let listed = given.as_ref().and_then(items_of);
    let fractions = match &listed {
        Some(all) => all.iter().map(|it| call.float_of(it)).collect::<Deferral<_>>()?,
        None => vec![given.map_or(Ok(0.5), |it| call.float_of(&it))?],
    };
    let columns = || shape.frame.columns().iter().map(|(_, column)| column);
    // The type for `float32` depends on which columns share a block.
    let singles =
        columns().filter(|it| *it.ty() == Type::number(Scalar::F32, Backing::NumPy)).count();
    let are_fit =
        singles < 2 && !fractions.is_empty() && fractions.iter().all(|it| (0.0..=1.0).contains(it));
    let Some(first) = columns().next().filter(|_| are_fit) else {
        return refuse("these quantiles");
    };
    let each = fractions
        .iter()
        .map(|&it| Aggregate::Quantile(it))
        .chain([Aggregate::Max, Aggregate::Count]);
    let results = columns().flat_map(|column| each.clone().map(move |result| (column, result)));
    let row = row_of(&shape.frame, results.chain([(first, Aggregate::Size)]))?;
    let labels =
        shape.only().map_or_else(|_| shape.columns_index(py), |it| label_to_python(py, &it.0))?;
    let finish = glue!(py, "results", "quantiles")?.call1((fractions, listed.is_some(), labels))?;
    Ok(Outcome::Finished(row, finish.unbind()))
}

fn label_of_extreme(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let column = &shape.only()?.1;
    if !column.ty().is_number() {
        return refuse(format_args!("`{name}` of {}", column.ty()));
    }
    // Whether the label is Python's integer or NumPy's depends on which rows are left.
    if shape.frame.index().kind == IndexKind::Numbers && !shape.frame.is_numbered() {
        return Err(Refusal::NeedsValues);
    }
    let first = shape.frame.extremes(&shape.labels(), name == "idxmin", 1, Ties::First)?;
    Ok(Outcome::Finished(
        shape.with(first),
        glue!(call.py, "results", "first_label")?.clone().unbind(),
    ))
}

fn correlation(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (_, column) = shape.only()?;
    let other = call.require("other")?;
    let Some(other) = call.aligned(&other, &shape.frame)? else { return refuse("this `other`") };
    let row = column.correlation(&other.only()?.1)?;
    Ok(Outcome::Finished(
        Shape::new(row, true),
        glue!(call.py, "results", "number")?.clone().unbind(),
    ))
}

fn of_series(
    py: Python<'_>,
    shape: &Shape,
    name: &str,
    result: Aggregate,
    demands: Demands,
) -> Deferral<Outcome> {
    let column = &shape.only()?.1;
    let row = |results: &[Aggregate]| row_of(&shape.frame, results.iter().map(|&it| (column, it)));
    let is_numpy_scalar = demands == NO_DEMANDS
        && match column.ty().backing {
            Backing::NumPy => true,
            // Infinities may cancel, and the result is then missing.
            Backing::Masked => {
                !column.ty().numeric().is_some_and(Scalar::is_float)
                    || matches!(result, Aggregate::Any | Aggregate::All)
            }
            Backing::Arrow => false,
        };
    match result {
        Aggregate::Distinct => counted(py, row(&[result])?.frame),
        // Their type is the same whatever the data, so they can wait.
        Aggregate::Count | Aggregate::Sum | Aggregate::Prod | Aggregate::Any | Aggregate::All
            if is_numpy_scalar || result == Aggregate::Count =>
        {
            Ok(Outcome::Array(row(&[result])?.frame.columns()[0].1.to_scalar()?, false))
        }
        _ => {
            let finish =
                glue!(py, "results", "scalar")?.call1((name, demands.skips, demands.least))?;
            Ok(Outcome::Finished(
                row(&[result, Aggregate::Count, Aggregate::Size])?,
                finish.unbind(),
            ))
        }
    }
}

fn unique(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    shape.only()?;
    let distinct = shape.with(
        shape.frame.renumbered()?.drop_duplicates(&shape.labels(), Keep::First)?.renumbered()?,
    );
    let column = distinct.only()?.1.decided()?;
    match column.ty().backing == Backing::NumPy && column.ty().numeric().is_some() {
        true => Ok(Outcome::Array(column.to_array()?, false)),
        false => Ok(Outcome::Finished(
            distinct.clone(),
            glue!(call.py, "results", "values_of")?.clone().unbind(),
        )),
    }
}

fn value_counts(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (name, column) = shape.only()?;
    let mut frame = column.value_counts(name.clone(), call.flag("dropna", true)?)?;
    let (counts, ascends) = (frame.column("count")?, call.flag("ascending", false)?);
    if call.flag("normalize", false)? {
        frame = frame.with_columns(vec![("proportion".into(), counts.shares()?)])?;
    }
    if call.flag("sort", true)? {
        frame = frame.sort_by(Sort::new(vec![SortKey { column: counts, ascends }]))?;
    }
    Ok(Shape::new(frame, true).into())
}
