//! Prints a result, or writes it to a file.

mod arrow;
mod csv;
mod file;
mod grid;
mod json;
mod npy;
mod order;
mod table;

use std::io::{self, BufWriter, StdoutLock, Write};

use anstream::ColorChoice;
use anyhow::Context;
use weld::View;

pub use self::file::Destination;
use crate::cli::Cli;
use crate::failure::Failure;
use crate::interrupt;

/// The size of a pipe's buffer.
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns, for people
    Table,
    /// One JSON value
    Json,
    /// A header and rows
    Csv,
}

pub fn show(result: View<'_>, cli: &Cli) -> Result<(), Failure> {
    let is_coloured = anstream::AutoStream::choice(&io::stdout()) != ColorChoice::Never;
    let most_rows = if cli.max_rows == 0 { usize::MAX } else { cli.max_rows };
    print(|out| match cli.format {
        Format::Table => table::write(out, result, table::Look { most_rows, is_coloured }),
        Format::Json => json::write_line(out, result),
        Format::Csv => csv::write(out, result),
    })
}

/// It fails once the REPL's line is interrupted.
pub struct Stdout(StdoutLock<'static>);

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        interrupt::check().and_then(|()| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A reader that closes the pipe has seen all that it wants, so that is no failure.
pub fn print(write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, Stdout(io::stdout().lock()));
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => Ok(outcome.context("cannot write the result")?),
    }
}
