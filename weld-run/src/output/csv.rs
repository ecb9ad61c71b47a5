//! A result as CSV.

use std::io::{self, Write};
use std::ops::Range;

use weld::{Type, View, ViewKind};

use super::grid::Grid;
use super::json;
use crate::ordered;

/// The cells that one thread writes at a time. Their text stays in its cache.
const BLOCK_CELLS: usize = 16 << 10;
/// A cell that holds vectors counts as this many.
const NESTED_CELL: usize = 1 << 10;

pub fn write(out: &mut impl Write, result: View<'_>) -> io::Result<()> {
    let grid = Grid::of(result);
    let names: Vec<_> = grid.columns.iter().map(|it| it.0.as_str()).collect();
    writeln!(out, "{}", names.join(","))?;
    let cells =
        |ty: Type| if ty.as_scalar().is_some() || ty == Type::str() { 1 } else { NESTED_CELL };
    let width: usize = grid.columns.iter().map(|it| cells(it.1)).sum();
    let blocks = grid.blocks(0..grid.len(), BLOCK_CELLS.div_ceil(width.max(1)));
    ordered::each(blocks, |rows| lines(&grid, rows), |text| out.write_all(&text?))
}

fn lines(grid: &Grid<'_>, rows: Range<usize>) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    grid.each_row(rows, |cells| {
        let start = text.len();
        for &cell in cells {
            write_cell(&mut text, cell)?;
            text.push(b',');
        }
        text.truncate(text.len() - cells.len().min(1));
        // Most readers skip a blank line.
        if text.len() == start {
            text.extend(b"\"\"");
        }
        text.write_all(b"\n")
    })?;
    Ok(text)
}

fn write_cell(out: &mut Vec<u8>, cell: View<'_>) -> io::Result<()> {
    let start = out.len();
    match cell.kind() {
        ViewKind::Scalar(literal) => return json::scalar(out, literal),
        ViewKind::Str(text) if str::from_utf8(text).is_ok() => {
            // A spreadsheet would run such text as a formula, quoted or not.
            if matches!(text.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..])
                || matches!(text, [b'\t' | b'\r', ..])
            {
                out.push(b'\'');
            }
            out.extend_from_slice(text);
        }
        _ => json::write(out, cell)?,
    }
    if out[start..].iter().any(|it| matches!(it, b',' | b'"' | b'\r' | b'\n')) {
        let bare = out.split_off(start);
        out.push(b'"');
        for byte in bare {
            out.extend((byte == b'"').then_some(byte));
            out.push(byte);
        }
        out.push(b'"');
    }
    Ok(())
}
