//! Makes sure that a column means the same in all files of a folder, where its type does not.

use std::path::Path;

use anyhow::{Result, bail};
use arrow_schema::DataType;
use weld::{Param, Type};

use super::missing;
use super::scalars::Notation;
use super::table::Table;
use crate::words::listed;

/// Each item is a file and the column's position in it.
pub fn ensure_same<'a>(
    param: &Param,
    columns: impl Iterator<Item = (&'a Path, &'a dyn Table, usize)>,
) -> Result<()> {
    let mut known = columns
        .filter_map(|(path, table, column)| Some((path.display(), of(table, column, param.ty)?)));
    let Some((first, expected)) = known.next() else { return Ok(()) };
    match known.find(|it| it.1 != expected) {
        Some((other, found)) => {
            bail!("column `{}` has {expected} in {first}, but {found} in {other}", param.name)
        }
        None => Ok(()),
    }
}

/// Dates bind as numbers do, and fields by their positions.
fn of(table: &dyn Table, column: usize, ty: Type) -> Option<String> {
    let (element, stored) = (ty.element()?, table.data_type(column));
    if missing::flagged(element).unwrap_or(element).as_scalar().is_none() {
        let names = field_names(&stored?);
        return (!names.is_empty()).then(|| format!("the fields {}", listed(&names)));
    }
    // An error comes again, with the file's name, when the rows are read.
    match (table.notation(column).ok()?, stored) {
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
