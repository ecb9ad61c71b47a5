//! `DataFrame.query`, from the tree that `weld/_query.py` makes of its text.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use weld::Scalar;
use weld_frame::{Column, Kind, Type, Value};

use super::chain::Outcome;
use super::glue;
use super::labels::label_of;
use super::matching::is_among;
use super::operands::by_category;
use super::table::Shape;
use crate::from_python;
use crate::operations::{Call, Deferral, refuse};

type Object<'py> = Bound<'py, PyAny>;

enum Term<'py> {
    Column(Column),
    /// What it is as a value depends on the column beside it.
    Object(Object<'py>),
}

struct Query<'a, 'b, 'py> {
    shape: &'a Shape,
    variables: Object<'py>,
    call: &'a mut Call<'b, 'py>,
}

/// The caller has put the variables of the text in `local_dict`.
pub fn filter(shape: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let parsed = from_python!(call.py, "weld._query", "parse")?.call1((call.text("expr", "")?,))?;
    let (Some(variables), false) = (call.take("local_dict"), parsed.is_none()) else {
        return refuse("this query");
    };
    match (Query { shape, variables, call }).term(&parsed.get_item(0)?)? {
        Term::Column(mask) => Ok(shape.with(shape.frame.filter(&mask)?).into()),
        Term::Object(_) => refuse("a query without a column"),
    }
}

impl<'py> Query<'_, '_, 'py> {
    fn term(&mut self, tree: &Object<'py>) -> Deferral<Term<'py>> {
        let (name, first) = (tree.get_item(0)?.to_string(), tree.get_item(1)?);
        match name.as_str() {
            "constant" => return Ok(Term::Object(first)),
            "variable" => return Ok(Term::Object(self.variables.get_item(first)?)),
            "column" => return Ok(Term::Column(self.shape.frame.column(label_of(&first)?)?)),
            _ => {}
        }
        let terms = (1..tree.len()?)
            .map(|at| self.term(&tree.get_item(at)?))
            .collect::<Deferral<Vec<_>>>()?;
        let is_list = |it: &Object<'_>| {
            it.is_exact_instance_of::<PyList>() || it.is_exact_instance_of::<PyTuple>()
        };
        let is_text = |it: &Object<'_>| it.is_exact_instance_of::<pyo3::types::PyString>();
        Ok(Term::Column(match (name.as_str(), &terms[..]) {
            // pandas looks for a text as it does for the items of a list.
            ("isin" | "equal" | "not_equal", [Term::Column(column), Term::Object(values)])
                if name == "isin" || is_list(values) || is_text(values) =>
            {
                let values = if is_text(values) {
                    &PyList::new(values.py(), [values])?.into_any()
                } else {
                    values
                };
                let found = is_among(self.call, column, values)?;
                if name == "not_equal" {
                    Column::function("invert", &[found.into()])?
                } else {
                    found
                }
            }
            _ => self.function(&name, &terms)?,
        }))
    }

    fn function(&mut self, name: &str, terms: &[Term<'py>]) -> Deferral<Column> {
        let first = terms
            .iter()
            .find_map(|term| if let Term::Column(column) = term { Some(column) } else { None });
        let Some(first) = first else { return refuse("a part of a query without a column") };
        if let [Term::Column(column), Term::Object(other)] = terms
            && !self.call.is_deferred(other)
            && let Some(result) = by_category(other.py(), column, |each| {
                from_python!(other.py(), "numpy", "__dict__")?.get_item(name)?.call1((each, other))
            })?
        {
            return Ok(result);
        }
        let value = |term: &Term<'py>| match term {
            Term::Column(column) => Ok(Value::from(column)),
            Term::Object(object) => self.call.value_of(object, &self.shape.frame, Some(first.ty())),
        };
        let values = terms.iter().map(value).collect::<Deferral<Vec<_>>>()?;
        // With numexpr, pandas computes narrow numbers in other types.
        let is_arithmetic = matches!(name, "add" | "subtract" | "multiply" | "divide" | "negative");
        let is_unsure = |ty: &Type| match ty.numeric() {
            Some(Scalar::F32 | Scalar::U64) => true,
            scalar => is_arithmetic && !matches!(scalar, Some(Scalar::I64 | Scalar::F64)),
        };
        let has_numexpr = !glue!(self.call.py, "catalog", "numexpr_rows")?.call0()?.is_none();
        let is_unsure =
            |ty: &Type| matches!(ty.kind, Kind::Zoned { .. }) || (has_numexpr && is_unsure(ty));
        match values.iter().filter_map(Value::as_column).find(|column| is_unsure(column.ty())) {
            Some(column) => refuse(format_args!("a query on {}", column.ty())),
            None => Ok(Column::function(name, &values)?),
        }
    }
}
