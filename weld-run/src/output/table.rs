//! A result as aligned columns, for people. Numbers line up on their decimal points.

use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;
use weld::{Scalar, Type, TypeKind, View, ViewKind};

use super::grid::{Grid, equal_vectors, field_path};
use super::json;
use crate::words::counted;

/// A longer cell sticks out, so that it does not pad all other rows.
const WIDEST: usize = 60;
const GAP: usize = 2;

/// The most bytes of a cell, unless all rows are shown.
const LONGEST: usize = 200;

#[derive(Clone, Copy)]
pub struct Look {
    pub most_rows: usize,
    pub is_coloured: bool,
}

pub fn write(out: &mut impl Write, result: View<'_>, look: Look) -> io::Result<()> {
    write_part(out, result, "", look)
}

/// A struct that holds vectors or dictionaries which make no one table is shown field by field.
fn write_part(out: &mut impl Write, view: View<'_>, path: &str, look: Look) -> io::Result<()> {
    let is_collection = |ty: Type| matches!(ty.kind(), TypeKind::Vec(_) | TypeKind::Dict(..));
    if let ViewKind::Struct(fields) = view.kind()
        && view.ty().leaves().iter().any(|leaf| is_collection(leaf.ty))
        && equal_vectors(view).is_none()
    {
        for (index, field) in fields.enumerate() {
            out.write_all(if index > 0 { b"\n" } else { b"" })?;
            write_part(out, field, &field_path(path, index), look)?;
        }
        return Ok(());
    }
    if !path.is_empty() {
        writeln!(out, "{path}:")?;
    }
    if let ViewKind::Scalar(_) | ViewKind::Str(_) = view.kind() {
        let mut text = Vec::new();
        write_cell(&mut text, view, Look { most_rows: usize::MAX, ..look })?;
        text.push(b'\n');
        return out.write_all(&text);
    }
    write_grid(out, &Grid::of(view), look)
}

/// A column's widths on either side of the place where its cells line up.
struct Column {
    is_numeric: bool,
    left: usize,
    right: usize,
}

impl Column {
    /// The widths of a cell on either side of that place.
    fn measure(&self, text: &[u8]) -> (usize, usize) {
        if self.is_numeric {
            let left = text.iter().position(|byte| b".e".contains(byte)).unwrap_or(text.len());
            (left, text.len() - left)
        } else {
            (0, String::from_utf8_lossy(text).width())
        }
    }
}

fn write_grid(out: &mut impl Write, grid: &Grid<'_>, look: Look) -> io::Result<()> {
    let (count, shown) = (grid.len(), grid.len().min(look.most_rows));
    let (first, last) = (0..shown.div_ceil(2), count - shown / 2..count);
    let unmeasured = |(_, ty): &(String, Type)| {
        let is_numeric = ty.as_scalar().is_some_and(|scalar| scalar != Scalar::Bool);
        Column { is_numeric, left: 0, right: 0 }
    };
    let mut columns: Vec<Column> = grid.columns.iter().map(unmeasured).collect();
    let mut text = Vec::new();
    let mut measure = |cells: &[View]| {
        for (column, &cell) in columns.iter_mut().zip(cells) {
            text.clear();
            write_cell(&mut text, cell, look)?;
            let (left, right) = column.measure(&text);
            column.left = column.left.max(left);
            column.right = column.right.max(right.min(WIDEST));
        }
        Ok(())
    };
    [&first, &last].into_iter().try_for_each(|rows| grid.each_row(rows.clone(), &mut measure))?;

    let (mut names, mut rules) = (Vec::new(), Vec::new());
    for (column, (name, _)) in columns.iter_mut().zip(&grid.columns) {
        let width = name.len().max(column.left + column.right);
        if column.is_numeric {
            column.left = width - column.right;
            names.push(format!("{name:>width$}"));
        } else {
            column.right = width;
            names.push(format!("{name:width$}"));
        }
        rules.push("-".repeat(width));
    }
    let gap = " ".repeat(GAP);
    let style = if look.is_coloured { Style::new().bold() } else { Style::new() };
    writeln!(out, "{style}{}{style:#}\n{}", names.join(&gap).trim_end(), rules.join(&gap))?;

    let mut line = Vec::new();
    let mut write_row = |out: &mut dyn Write, cells: &[View]| {
        line.clear();
        let mut spaces = 0;
        for (column, &cell) in columns.iter().zip(cells) {
            text.clear();
            write_cell(&mut text, cell, look)?;
            let (left, right) = column.measure(&text);
            line.resize(line.len() + spaces + column.left - left, b' ');
            line.extend_from_slice(&text);
            spaces = column.right.saturating_sub(right) + GAP;
        }
        line.push(b'\n');
        out.write_all(&line)
    };
    grid.each_row(first, |cells| write_row(out, cells))?;
    if shown < count {
        writeln!(out, "... {} left out; --max-rows 0 shows all", counted(count - shown, "row"))?;
    }
    grid.each_row(last, |cells| write_row(out, cells))
}

/// Control characters are escaped, so that data can neither break a row nor command the terminal.
fn write_cell(out: &mut Vec<u8>, cell: View<'_>, look: Look) -> io::Result<()> {
    let (mut nested, mut start) = (Vec::new(), [0; LONGEST]);
    let is_shortened = look.most_rows < usize::MAX;
    let text = match cell.kind() {
        ViewKind::Scalar(literal) => return json::scalar(out, literal),
        ViewKind::Str(text) if is_shortened && text.len() > LONGEST => {
            nested = with_dots(&text[..LONGEST]);
            &nested
        }
        ViewKind::Str(text) => text,
        _ if is_shortened && json::write(&mut &mut start[..], cell).is_err() => {
            nested = with_dots(&start);
            &nested
        }
        _ => json::write(&mut nested, cell).map(|()| &nested)?,
    };
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() {
                write!(out, "{}", character.escape_default())?;
            } else {
                out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        write!(out, "{}", chunk.invalid().escape_ascii())?;
    }
    Ok(())
}

/// The start of a cell, without the part of a character at its end.
fn with_dots(start: &[u8]) -> Vec<u8> {
    let broken = start.utf8_chunks().last().map_or(0, |it| it.invalid().len());
    [&start[..start.len() - broken], b"..."].concat()
}
