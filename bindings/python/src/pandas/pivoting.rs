//! Results with a place for each combination of keys. Weld aggregates, and pandas arranges the few
//! rows that are left.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use weld_frame::{Aggregate, Column, Grouping, Groups, Label};

use super::chain::Outcome;
use super::glue;
use super::groups::for_groups;
use super::labels::{label_to_python, labels_of, labels_to_python};
use super::operands::scalar_of;
use super::reductions::aggregate_named;
use super::table::Shape;
use crate::operations::{Call, Deferral, Refusal, refuse};

pub fn pivot(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (py, keywords) = (call.py, PyDict::new(call.py));
    call.insist("observed", true)?;
    let (result, sorts) =
        (aggregate_named(&call.text("aggfunc", "mean")?)?, call.flag("sort", true)?);
    keywords.set_item("sort", sorts)?;
    if let Some(filler) = call.take("fill_value") {
        if call.is_deferred(&filler) {
            return Err(Refusal::NeedsValues);
        }
        scalar_of(&filler, None)?;
        keywords.set_item("fill_value", filler)?;
    }
    let mut labels = |param| -> Deferral<Vec<Label>> {
        let Some(labels) = call.take(param) else { return Ok(Vec::new()) };
        keywords.set_item(param, &labels)?;
        labels_of(&labels)
    };
    let (index, columns) = (labels("index")?, labels("columns")?);
    let keys = [&index[..], &columns].concat();
    let mut values = labels("values")?;
    if !keywords.contains("values")? {
        values.extend(shape.labels().into_iter().filter(|label| !keys.contains(label)));
    }
    if values.is_empty() {
        return refuse("a pivot table without values");
    }
    if result == Aggregate::Size {
        if index.is_empty() || columns.len() != 1 {
            return refuse("such a pivot table of sizes");
        }
        values.iter().try_for_each(|label| shape.frame.column(label).map(drop))?;
        values.truncate(1);
        keywords.set_item("values", label_to_python(py, &values[0])?)?;
    }
    let groups = |sorts| shape.frame.group_by(&keys, Grouping { sorts, drops_missing: true });
    let cell = |label: &Label| {
        let column = match result {
            Aggregate::Size => shape.frame.repeated(&true.into())?,
            _ => for_groups(py, &groups(sorts)?, &shape.frame.column(label)?, result)?,
        };
        Ok((label.clone(), column, result))
    };
    let cells =
        groups(false)?.aggregate(&values.iter().map(cell).collect::<Deferral<Vec<_>>>()?)?;
    let finish = glue!(py, "results", "pivoted")?.call1((keywords,))?;
    Ok(Outcome::Finished(shape.with(cells.reset_index()?), finish.unbind()))
}

/// A row for each combination of keys that occurs, with the keys and then the results numbered.
/// Missing keys stay, since the other keys of their rows count.
fn cells(keys: &[(Label, Column)], results: &[(Label, Column, Aggregate)]) -> Deferral<Shape> {
    let keys: Vec<_> = (0..).zip(keys).map(|(at, key)| (Label::Int(at), key.1.clone())).collect();
    let numbered =
        |(at, it): (i64, &(Label, Column, Aggregate))| (Label::Int(at), it.1.clone(), it.2);
    let results: Vec<_> = (keys.len() as i64..).zip(results).map(numbered).collect();
    let groups = Groups::new(&keys, Grouping { sorts: false, drops_missing: false })?;
    Ok(Shape::new(groups.aggregate(&results)?.reset_index()?, false))
}

/// With `observed=False`. `observed` is the result without it.
pub fn with_unobserved(
    py: Python<'_>,
    observed: &Shape,
    keys: &[(Label, Column)],
    grouping: Grouping,
    results: &[(Label, Column, Aggregate)],
    as_index: bool,
) -> Deferral<Outcome> {
    use Aggregate::*;
    let cells = cells(keys, results)?;
    let mut methods = Vec::new();
    for ((_, cell), (_, own)) in
        cells.frame.columns()[keys.len()..].iter().zip(observed.frame.columns())
    {
        if cell.decided()?.ty() != own.decided()?.ty() {
            return refuse("a type that depends on the rows without keys");
        }
        // What gives a group of one row its value, and an empty one the right result.
        methods.push(match results[methods.len()].2 {
            Sum | Count | Size | Distinct => "sum",
            Prod => "prod",
            Any => "any",
            All => "all",
            Min | Max => "min",
            _ => "first",
        });
    }
    let labels = match observed.only() {
        Ok((name, _)) => label_to_python(py, name)?,
        Err(_) => observed.columns_index(py)?,
    };
    let names = labels_to_python(py, keys.iter().map(|key| &key.0))?;
    let settings = (names, methods, labels, grouping.sorts, grouping.drops_missing, as_index);
    Ok(Outcome::Finished(cells, glue!(py, "results", "with_unobserved")?.call1(settings)?.unbind()))
}

/// `DataFrame.value_counts`
pub fn count_rows(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let (py, subset) = (call.py, call.take("subset"));
    let labels = subset.as_ref().map_or(Ok(shape.labels()), labels_of)?;
    let (keys, any) = (shape.frame.select(&labels)?, shape.frame.repeated(&true.into())?);
    let cells = cells(keys.columns(), &[(Label::None, any, Aggregate::Size)])?;
    let is_list = subset.is_none_or(|it| it.is_exact_instance_of::<pyo3::types::PyList>());
    let keywords = PyDict::new(py);
    for (name, default) in
        [("normalize", false), ("sort", true), ("ascending", false), ("dropna", true)]
    {
        keywords.set_item(name, call.flag(name, default)?)?;
    }
    let finish = glue!(py, "results", "row_counts")?;
    Ok(Outcome::Finished(
        cells,
        finish.call((labels_to_python(py, &labels)?, is_list), Some(&keywords))?.unbind(),
    ))
}
