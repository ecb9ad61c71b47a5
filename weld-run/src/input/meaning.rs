//! Makes sure that a column means the same in all files of a folder, where its type does not.

use std::path::Path;

use anyhow::{Result, ensure};
use arrow_schema::DataType;
use weld::{Param, Type};

use super::missing;
use super::scalars::Notation;
use super::table::Table;
use crate::words::listed;

/// Each item is a file and the positions in it of the parameters' columns.
pub fn ensure_same<'a>(
    params: &[&Param],
    files: impl Iterator<Item = (&'a Path, &'a dyn Table, &'a [usize])>,
) -> Result<()> {
    let mut firsts: Vec<Option<(&Path, String)>> = vec![None; params.len()];
    for (path, table, columns) in files {
        // An error comes again, with the file's name, when the rows are read.
        let notations = table.notations(columns).unwrap_or_default();
        for (at, notation) in notations.into_iter().enumerate() {
            let Param { name, ty } = params[at];
            let Some(found) = of(table.data_type(columns[at]), notation, *ty) else { continue };
            let (first, expected) = firsts[at].get_or_insert((path, found.clone()));
            ensure!(
                found == *expected,
                "column `{name}` has {expected} in {}, but {found} in {}",
                first.display(),
                path.display()
            );
        }
    }
    Ok(())
}

/// Dates bind as numbers do, and fields by their positions.
fn of(stored: Option<DataType>, notation: Notation, ty: Type) -> Option<String> {
    let element = ty.element()?;
    if missing::flagged(element).unwrap_or(element).as_scalar().is_none() {
        let names = field_names(&stored?);
        return (!names.is_empty()).then(|| format!("the fields {}", listed(&names)));
    }
    match (notation, stored) {
        (Notation::Dates, _) => Some("dates"),
        (_, Some(stored)) if stored.is_temporal() => Some("dates"),
        (Notation::Numbers | Notation::Continental, _) => Some("no dates"),
        (_, stored) => stored?.is_numeric().then_some("no dates"),
    }
    .map(String::from)
}

/// Those of all structs in it. Writers differ in what they call the parts of lists and maps.
fn field_names(stored: &DataType) -> Vec<String> {
    use DataType::*;
    match stored {
        Struct(fields) => fields
            .iter()
            .flat_map(|it| [it.name().clone()].into_iter().chain(field_names(it.data_type())))
            .collect(),
        List(item) | LargeList(item) | FixedSizeList(item, _) => field_names(item.data_type()),
        Map(entries, _) if let Struct(pair) = entries.data_type() => {
            pair.iter().flat_map(|it| field_names(it.data_type())).collect()
        }
        Dictionary(_, values) => field_names(values),
        _ => Vec::new(),
    }
}
