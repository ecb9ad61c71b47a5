//! The names in the tables of operations, from which `scripts/operations` writes the manual's page.

use pyo3::prelude::*;
use weld_array::Ufunc;

use crate::operations::{Operation, RESHAPES, VIEW_METHODS, VIEWS};

/// The group of an operation, its name, and the parameters that are read.
pub type Row = (&'static str, String, &'static [&'static str]);

pub fn named(
    group: &'static str,
    names: &[impl ToString],
    params: &'static [&'static str],
) -> Vec<Row> {
    names.iter().map(|name| (group, name.to_string(), params)).collect()
}

#[pyfunction]
pub fn supported() -> Vec<Row> {
    let row = |group, it: &Operation| (group, it.name.to_owned(), it.params);
    let functions = Operation::all().iter().filter(|it| !it.has(Operation::NO_FUNCTION));
    let methods = Operation::all().iter().filter(|it| it.has(Operation::METHOD));
    [
        Ufunc::all().iter().map(|ufunc| row("ufunc", &Operation::of(ufunc))).collect(),
        functions.map(|it| row("function", it)).collect(),
        methods.map(|it| row("method", it)).collect(),
        named("view", &[VIEWS, RESHAPES].concat(), &[]),
        named("view method", &[VIEW_METHODS, RESHAPES].concat(), &[]),
        crate::pandas::supported(),
        named("jit", &weld_loops::builtin_names(), &[]),
        named("language", &weld::builtin_names(), &[]),
    ]
    .concat()
}
