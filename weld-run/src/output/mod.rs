//! Writes a result as a table, as JSON or as CSV.

mod csv;
mod grid;
mod json;
mod order;
mod table;

use std::io::{self, Write};

use weld::View;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns, for people
    Table,
    /// One JSON value
    Json,
    /// A header and rows
    Csv,
}

/// `out` should be buffered.
pub fn write(out: &mut impl Write, result: View<'_>, format: Format) -> io::Result<()> {
    match format {
        Format::Table => table::write(out, result),
        Format::Json => json::write(out, result).and_then(|()| out.write_all(b"\n")),
        Format::Csv => csv::write(out, result),
    }
}
