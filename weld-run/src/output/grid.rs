//! A result as rows and columns. Structs are spread over one column for each field.

use std::io;
use std::ops::Range;

use weld::{Elements, Type, TypeKind, View, ViewKind};

use super::order;

pub struct Grid<'a> {
    /// The name and the type of each column.
    pub columns: Vec<(String, Type)>,
    rows: Rows<'a>,
}

enum Rows<'a> {
    /// Each row has the next element of each vector.
    Zipped(Vec<Elements<'a>>),
    Listed(Vec<View<'a>>),
}

impl<'a> Grid<'a> {
    pub fn of(view: View<'a>) -> Grid<'a> {
        let mut columns = Vec::new();
        let rows = if let Some(vectors) = equal_vectors(view) {
            for (index, vector) in vectors.iter().enumerate() {
                name_columns(format!("${index}"), vector.ty(), &mut columns);
            }
            Rows::Zipped(vectors)
        } else if let ViewKind::Vec(elements) = view.kind() {
            name_columns(String::new(), elements.ty(), &mut columns);
            Rows::Zipped(vec![elements])
        } else if let ViewKind::Dict(entries) = view.kind() {
            for (name, (ty, _)) in ["key", "value"].into_iter().zip(entries.ty().fields()) {
                name_columns(name.into(), ty, &mut columns);
            }
            Rows::Listed(order::by_key(entries))
        } else {
            name_columns(String::new(), view.ty(), &mut columns);
            Rows::Listed(vec![view])
        };
        Grid { columns, rows }
    }

    pub fn len(&self) -> usize {
        match &self.rows {
            Rows::Listed(rows) => rows.len(),
            Rows::Zipped(vectors) => vectors[0].len(),
        }
    }

    /// Cuts `rows` into runs of at most `most`.
    pub fn blocks(&self, rows: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
        let end = rows.end.min(self.len());
        (rows.start..end).step_by(most).map(move |start| start..end.min(start + most))
    }

    /// Visits the cells of some rows in turn.
    pub fn each_row(
        &self,
        rows: Range<usize>,
        mut visit: impl FnMut(&[View<'a>]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut cells = Vec::new();
        let mut vectors = Vec::new();
        if let Rows::Zipped(all) = &self.rows {
            vectors.extend(all.iter().map(|it| it.clone().skip(rows.start)));
        }
        for row in rows {
            cells.clear();
            match &self.rows {
                Rows::Listed(all) => spread(all[row], &mut cells),
                Rows::Zipped(_) => vectors
                    .iter_mut()
                    .filter_map(Iterator::next)
                    .for_each(|it| spread(it, &mut cells)),
            }
            visit(&cells)?;
        }
        Ok(())
    }
}

/// The fields of a struct, if they are all vectors of one length.
pub fn equal_vectors(view: View<'_>) -> Option<Vec<Elements<'_>>> {
    let ViewKind::Struct(fields) = view.kind() else { return None };
    let vectors = fields.map(|field| match field.kind() {
        ViewKind::Vec(elements) => Some(elements),
        _ => None,
    });
    let vectors: Vec<_> = vectors.collect::<Option<_>>()?;
    vectors.iter().all(|vector| vector.len() == vectors[0].len()).then_some(vectors)
}

/// How a program reaches field `index` of the value at `path`.
pub fn field_path(path: &str, index: usize) -> String {
    if path.is_empty() { format!("${index}") } else { format!("{path}.${index}") }
}

fn name_columns(path: String, ty: Type, columns: &mut Vec<(String, Type)>) {
    match ty.kind() {
        TypeKind::Struct(fields) => {
            for (index, &field) in fields.iter().enumerate() {
                name_columns(field_path(&path, index), field, columns);
            }
        }
        _ if path.is_empty() => columns.push(("value".into(), ty)),
        _ => columns.push((path, ty)),
    }
}

#[inline]
fn spread<'a>(view: View<'a>, cells: &mut Vec<View<'a>>) {
    match view.ty().kind() {
        TypeKind::Struct(_) => spread_fields(view, cells),
        _ => cells.push(view),
    }
}

fn spread_fields<'a>(view: View<'a>, cells: &mut Vec<View<'a>>) {
    if let ViewKind::Struct(fields) = view.kind() {
        fields.for_each(|field| spread(field, cells));
    }
}
