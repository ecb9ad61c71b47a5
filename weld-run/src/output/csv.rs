//! A result as CSV.

use std::io::{self, Write};

use weld::{View, ViewKind};

use super::grid::Grid;
use super::json;

pub fn write(out: &mut impl Write, result: View<'_>) -> io::Result<()> {
    let grid = Grid::of(result);
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(grid.columns.iter().map(|(name, _)| name)).map_err(io_error)?;
    let mut text = Vec::new();
    grid.each_row(0..grid.len(), |cells| {
        for &cell in cells {
            text.clear();
            write_cell(&mut text, cell)?;
            writer.write_field(&text).map_err(io_error)?;
        }
        writer.write_record(None::<&[u8]>).map_err(io_error)
    })?;
    writer.flush()
}

fn write_cell(out: &mut Vec<u8>, cell: View<'_>) -> io::Result<()> {
    match cell.kind() {
        ViewKind::Scalar(literal) => json::scalar(out, literal),
        ViewKind::Str(text) if str::from_utf8(text).is_ok() => {
            // A spreadsheet would run such text as a formula, quoted or not.
            if matches!(text.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..])
                || matches!(text, [b'\t' | b'\r', ..])
            {
                out.push(b'\'');
            }
            out.write_all(text)
        }
        _ => json::write(out, cell),
    }
}

/// Keeps the kind of the error, by which a closed pipe is known.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
