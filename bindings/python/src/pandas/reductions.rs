//! The methods that reduce whole columns, or each row.

use pyo3::prelude::*;
use weld::Scalar;
use weld_frame::{Aggregate, Backing, Column, Frame, Keep, Kind, Label, Sort, SortKey, Value};

use super::chain::{Method, Outcome, method};
use super::glue;
use super::table::Shape;
use crate::operations::{Call, Deferral, Refusal, refuse};

pub const NAMES: &[&str] = &[
    "sum", "prod", "mean", "min", "max", "count", "var", "std", "median", "nunique", "any", "all",
    "first", "last",
];

#[rustfmt::skip]
pub const METHODS: &[Method<Shape>] = &[
    method(&["__len__"], &[], 0.0, |it, _, call| counted(call.py, it.frame.size()?)),
    method(&["quantile"], &["q", "*", "numeric_only"], 15.0, reduce),
    method(&["median", "nunique"], &["*", "axis", "numeric_only"], 12.0, reduce),
    method(&["var", "std"], &["*", "axis", "numeric_only", "ddof"], 6.0, reduce),
    method(&["sum", "prod", "mean", "min", "max", "count", "any", "all"], &["*", "axis", "numeric_only"], 2.0, reduce),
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
    Ok(Outcome::Finished(
        Shape { frame, is_series: false },
        glue!(py, "results", "count")?.clone().unbind(),
    ))
}

fn reduce(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    if call.has("numeric_only") && matches!(name, "nunique" | "any" | "all") {
        return refuse("this `numeric_only`");
    }
    let (py, result, shape) = (call.py, with_settings(name, call)?, numeric_columns(shape, call)?);
    if shape.is_series {
        return of_series(py, &shape, name, result);
    }
    if call.is_across()? {
        return Ok(Shape::series(&shape.frame, Label::None, shape.frame.across(result)?)?.into());
    }
    let mut results = Vec::new();
    for (label, column) in shape.frame.columns() {
        let is_plain = column.ty().backing == Backing::NumPy && column.ty().numeric().is_some();
        let is_mixed = matches!(result, Aggregate::Min | Aggregate::Max)
            && column.ty().numeric() == Some(Scalar::Bool);
        if (!is_plain || is_mixed) && !matches!(result, Aggregate::Count | Aggregate::Distinct) {
            return refuse(format_args!("`{name}` of a frame with {}", column.ty()));
        }
        results.push((label.clone(), column.clone(), result));
    }
    let Some(first) = results.first().map(|it| it.1.clone()) else {
        return refuse("a frame without columns");
    };
    results.push(("".into(), first, Aggregate::Size));
    let name = if let Aggregate::Quantile(fraction) = result { Some(fraction) } else { None };
    Ok(Outcome::Finished(
        shape.with(shape.frame.aggregate(&results)?),
        glue!(py, "results", "row_of")?.call1((name,))?.unbind(),
    ))
}

fn of_series(py: Python<'_>, shape: &Shape, name: &str, result: Aggregate) -> Deferral<Outcome> {
    let column = &shape.only()?.1;
    let row = |results: &[Aggregate]| {
        let labelled =
            |(label, &result): (&str, &Aggregate)| (label.into(), column.clone(), result);
        shape.frame.aggregate(
            &["value", "count", "size"].into_iter().zip(results).map(labelled).collect::<Vec<_>>(),
        )
    };
    let is_numpy_scalar = column.ty().backing != Backing::Arrow;
    match result {
        Aggregate::Distinct => counted(py, row(&[result])?),
        // Their type is the same whatever the data, so they can wait.
        Aggregate::Count | Aggregate::Sum | Aggregate::Prod | Aggregate::Any | Aggregate::All
            if is_numpy_scalar || result == Aggregate::Count =>
        {
            Ok(Outcome::Array(row(&[result])?.column("value")?.to_scalar()?, false))
        }
        _ => {
            let frame = row(&[result, Aggregate::Count, Aggregate::Size])?;
            let finish = glue!(py, "results", "scalar")?.call1((name,))?;
            Ok(Outcome::Finished(Shape { frame, is_series: false }, finish.unbind()))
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
    let share = |counts: &Column| {
        let total = frame
            .aggregate(&[(Label::None, counts.clone(), Aggregate::Sum)])?
            .column(Label::None)?;
        Ok::<_, Refusal>(counts.apply("divide", frame.repeated(&Value::Column(total))?)?)
    };
    if call.flag("normalize", false)? {
        frame = frame.with_columns(vec![("proportion".into(), share(&counts)?)])?;
    }
    if call.flag("sort", true)? {
        frame = frame.sort_by(Sort::new(vec![SortKey { column: counts, ascends }]))?;
    }
    Ok(shape.with(frame).into())
}
