//! Operators, and the functions of NumPy and of pandas, on frames and series.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyString};
use weld::Scalar;
use weld_frame::{Backing, Column, Comparison, Frame, Label, Value};

use super::arrays::{choose, select};
use super::chain::{Lowered, Outcome, lowered};
use super::glue;
use super::import::category_type;
use super::joining::concat;
use super::operands::{by_category, is_typed};
use super::table::Shape;
use crate::deferred::Recipe;
use crate::from_python;
use crate::numpy::NdArray;
use crate::operations::{Call, Deferral, Refusal, Source, items_of, refuse};

type Object<'py> = Bound<'py, PyAny>;

/// NumPy's functions that pandas turns into its operators, with their names in `operator`.
const OPERATORS: &[(&str, &str)] = &[
    ("add", "add"),
    ("subtract", "sub"),
    ("multiply", "mul"),
    ("divide", "truediv"),
    ("floor_divide", "floordiv"),
    ("remainder", "mod"),
    ("power", "pow"),
];
const COMPARISONS: &[(&str, &str)] = &[
    ("equal", "eq"),
    ("not_equal", "ne"),
    ("less", "lt"),
    ("less_equal", "le"),
    ("greater", "gt"),
    ("greater_equal", "ge"),
];

/// A call of something other than a method.
pub struct Function<'a, 'py> {
    /// That of one of NumPy's element-wise functions, or `where`, `select`, `concat` or `cut`.
    pub name: &'static str,
    pub function: &'a Object<'py>,
    pub args: &'a [Object<'py>],
    pub keywords: Option<&'a Bound<'py, PyDict>>,
    /// Whether the result goes to the first argument, as with `+=`.
    pub is_in_place: bool,
}

impl<'py> Function<'_, 'py> {
    pub fn lower(&self, source: &mut dyn Source<'py>) -> Deferral<Lowered> {
        let params: &[_] = match self.name {
            "concat" => &["objs", "*", "axis", "ignore_index"],
            "cut" => &["x", "bins", "right", "labels", "*", "precision", "include_lowest"],
            "where" => &["_a", "_b", "_c"],
            "select" => &["_masks", "_choices", "default"],
            _ => {
                &["_a", "_b"][..weld_array::Ufunc::named(self.name).map_or(0, |ufunc| ufunc.arity)]
            }
        };
        let mut call = Call::new(self.function.py(), source, params, self.args, self.keywords)?;
        let (outcome, cost) = weld_frame::postponing(|| match self.name {
            "concat" => concat(&mut call).map(|shape| (shape.into(), 2.0)),
            "cut" => self.cut(&mut call).map(|shape| (shape.into(), 15.0)),
            "where" => choose(&mut call).map(|outcome| (outcome, 3.0)),
            "select" => select(&mut call).map(|outcome| (outcome, 6.0)),
            _ => self.elementwise(&mut call, params),
        })?;
        call.finish()?;
        let (args, keywords) = call.all_args();
        let function = match self.is_in_place {
            true => glue!(call.py, "results", "augmented")?.call1((self.function,))?,
            false => self.function.clone(),
        };
        let recipe = Recipe { function: Some(function.unbind()), args, keywords };
        lowered(outcome, self.name, 30e3 + cost * call.size as f32, recipe)
    }

    fn elementwise(&self, call: &mut Call<'_, 'py>, params: &[&str]) -> Deferral<(Outcome, f32)> {
        let objects =
            params.iter().map(|param| call.require(param)).collect::<Deferral<Vec<_>>>()?;
        let shapes =
            objects.iter().map(|object| call.shape_of(object)).collect::<Deferral<Vec<_>>>()?;
        let Some(first) = shapes.iter().flatten().next() else { return refuse("this call") };
        let mut names = shapes.iter().flatten().map(Shape::labels);
        let has_one_name = names.all(|labels| labels == first.labels());
        let has_one_type =
            shapes.iter().flatten().all(|shape| shape.label_type == first.label_type);
        let is_array = |object: &Object<'_>| NdArray::of(object).is_some();
        let is_mixed = shapes.iter().flatten().any(|shape| shape.is_series != first.is_series);
        if is_mixed
            || (!first.is_series
                && (!has_one_name || !has_one_type || objects.iter().any(is_array)))
        {
            return refuse("broadcasting over a frame's columns");
        }
        let is_comparison = COMPARISONS.iter().any(|pair| pair.0 == self.name);

        let mut cost = 1.0 + weld_array::Ufunc::named(self.name).map_or(0.0, |ufunc| ufunc.cost);
        let result = first.map(|label, column| {
            let operand = |object: &Object<'py>| match call.aligned(object, &first.frame)? {
                Some(shape) if !shape.is_series => Ok((shape.frame.column(label)?.into(), false)),
                _ => operand_of(call, self.name, object, &first.frame, column),
            };
            let operands = objects.iter().map(operand).collect::<Deferral<Vec<_>>>()?;
            cost += if column.ty().is_text() { 4.0 } else { 0.0 };
            let is_scalar =
                |operand: &(Value, bool)| !matches!(operand.0, Value::Column(_) | Value::Lazy(_));
            let compared = match &operands[..] {
                [_, other] if is_comparison && is_scalar(other) && first.is_series => {
                    by_category(call.py, column, |each| self.function.call1((each, &objects[1])))?
                }
                _ => None,
            };
            compared.map_or_else(|| apply(call.py, self.name, first, operands), Ok)
        })?;
        let result = match (self.is_in_place, has_one_name) {
            // pandas writes into the memory of an object that it has, which others may see.
            (true, _) if !call.is_deferred(&objects[0]) => return Err(Refusal::Native),
            (true, _) => return Ok((Outcome::Written(result), cost)),
            (_, true) => result,
            _ => Shape::series(&result.frame, Label::None, result.only()?.1.clone())?,
        };
        Ok((result.into(), cost))
    }

    fn cut(&self, call: &mut Call<'_, 'py>) -> Deferral<Shape> {
        let (py, shape, bins) = (call.py, call.shape("x")?, call.require("bins")?);
        let (has_right, has_lowest) =
            (call.flag("right", true)?, call.flag("include_lowest", false)?);
        let (labels, column) = (call.take("labels"), &shape.only()?.1);
        call.integer("precision", 0)?;
        let is_plain = |item: &Object<'_>| {
            item.is_exact_instance_of::<PyInt>() || item.is_exact_instance_of::<PyFloat>()
        };
        let edges = items_of(&bins).filter(|edges| edges.iter().all(is_plain));
        let Some(edges) = edges else {
            return refuse("this `cut`");
        };
        let edges = edges.iter().map(|edge| edge.extract()).collect::<PyResult<Vec<f64>>>()?;
        let numbers = column.bins(&edges, has_right, has_lowest)?;
        let is_text = |item: &Object<'_>| is_plain(item) || item.is_exact_instance_of::<PyString>();
        match labels.as_ref().map(|labels| (labels.extract::<bool>().ok(), items_of(labels))) {
            Some((Some(false), _)) => {
                let is_inside = numbers.compare(Comparison::GreaterEqual, 0)?;
                return shape.map(|_, _| Ok(numbers.kept_where(&is_inside, Value::Missing)?));
            }
            Some((_, Some(labels))) if labels.iter().all(is_text) => {}
            Some(_) => return refuse("these `labels`"),
            None => {}
        }
        // pandas names the bins.
        let dtype =
            crate::numpy::descr_of(py, column.decided()?.ty().dtype().expect("it has bins"))?;
        let one = from_python!(py, "numpy", "zeros")?.call1((1, dtype))?;
        let (mut args, keywords) =
            (self.args.to_vec(), self.keywords.map_or(Ok(PyDict::new(py)), |it| it.copy())?);
        match args.first_mut() {
            Some(first) => *first = one,
            None => keywords.set_item("x", one)?,
        }
        let bins = self.function.call(pyo3::types::PyTuple::new(py, args)?, Some(&keywords))?;
        shape.map(|_, _| Ok(numbers.recoded(category_type(&bins.getattr("dtype")?)?)?))
    }
}

/// An operand of the function `name` beside a column, with whether it is NumPy's scalar.
pub fn operand_of<'py>(
    call: &mut Call<'_, 'py>,
    name: &str,
    object: &Object<'py>,
    frame: &Frame,
    column: &Column,
) -> Deferral<(Value, bool)> {
    let is_named = |all: &[(&str, &str)]| all.iter().any(|pair| pair.0 == name);
    // Only a comparison reads a moment from text, and only an operator ignores a scalar's type.
    let adapts = is_named(COMPARISONS)
        || (!object.is_exact_instance_of::<PyString>()
            && (is_named(OPERATORS) || !is_typed(object)));
    Ok((call.value_of(object, frame, adapts.then(|| column.ty()))?, is_typed(object)))
}

/// An element-wise function of operands beside `shape`, each with whether it is NumPy's scalar.
pub fn apply(
    py: Python<'_>,
    name: &str,
    shape: &Shape,
    operands: Vec<(Value, bool)>,
) -> Deferral<Column> {
    let is_named = |all: &[(&str, &str)]| all.iter().any(|pair| pair.0 == name);
    let (is_arithmetic, is_comparison) = (is_named(OPERATORS), is_named(COMPARISONS));
    let columns = || operands.iter().filter_map(|operand| operand.0.as_column());
    let has = |scalar| {
        columns().any(|it| it.ty().numeric() == Some(scalar) && it.ty().backing != Backing::Arrow)
    };
    let has_scalar =
        |is_kind: fn(&Value) -> bool| operands.iter().any(|operand| is_kind(&operand.0));
    let is_widened_by_numexpr = match (has(Scalar::F32), has(Scalar::I32)) {
        _ if !is_arithmetic && !is_comparison || name == "floor_divide" || name == "remainder" => {
            false
        }
        (true, true) => true,
        (true, _) => has_scalar(|it| matches!(it, Value::Float(_) | Value::Lazy(_))),
        (_, true) => {
            is_arithmetic && name != "divide" && has_scalar(|it| matches!(it, Value::Int(_)))
        }
        _ => false,
    };
    let least_rows: Option<usize> = match is_widened_by_numexpr {
        true => glue!(py, "catalog", "numexpr_rows")?.call0()?.extract()?,
        false => None,
    };
    let is_numexpr =
        least_rows.map(|least| shape.frame.has_more_rows_than(least / shape.frame.columns().len()));
    let is_numexpr = is_numexpr.transpose()?.unwrap_or(false);
    if is_numexpr && (!shape.is_series || columns().count() > 1) {
        return refuse("an operator that pandas leaves to numexpr");
    }
    let is_arrow = columns().any(|column| column.ty().backing == Backing::Arrow);
    let typed = |(value, is_typed): &(Value, bool)| match value {
        Value::Int(_) | Value::Float(_) | Value::Lazy(_)
            if is_numexpr || (*is_typed && !is_arithmetic && !is_arrow && !value.is_missing()) =>
        {
            Ok(shape.frame.repeated(value)?.into())
        }
        _ => Ok(value.clone()),
    };
    Ok(Column::function(name, &operands.iter().map(typed).collect::<Deferral<Vec<_>>>()?)?)
}

/// The name of NumPy's function for a method such as `add` or `lt`.
pub fn of_method(name: &str) -> &'static str {
    let name = if let "div" | "divide" = name { "truediv" } else { name };
    let found = OPERATORS.iter().chain(COMPARISONS).find(|pair| pair.0 == name || pair.1 == name);
    found.expect("it is an operator").0
}
