//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Parser};
use weld::{Options, Settings, Stage};

use crate::output::Format;

const AFTER_HELP: &str = "\
Examples:
  weld-run -e '|xs: vec[i64]| sum(xs)' 'xs=[1, 2, 3]'
  weld-run query.weld since=2025-07-01 --input orders.parquet --output totals.csv
  weld-run --repl --input orders.csv

Exit status: 0 success, 2 bad usage or input, 3 a compile error, 4 a run error.";

/// Runs a Weld program on values and files, and prints its result.
#[derive(Parser)]
#[command(version, arg_required_else_help = true, after_help = AFTER_HELP)]
#[command(override_usage = "weld-run [OPTIONS] PROGRAM [NAME=VALUE]...\n       \
                            weld-run [OPTIONS] -e TEXT [NAME=VALUE]...\n       \
                            weld-run [OPTIONS] --repl")]
#[command(group = ArgGroup::new("reports").multiple(true))]
pub struct Cli {
    /// The program's file, then values for its parameters: JSON, bare text, a date, or
    /// @FILE[:COLUMN]
    #[arg(value_name = "PROGRAM | NAME=VALUE")]
    operands: Vec<OsString>,

    /// The program itself, in place of a file
    #[arg(short = 'e', value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,

    /// A file or a folder whose columns or keys bind to parameters by name, or - for standard
    /// input (repeatable)
    #[arg(short, long = "input", value_name = "FILE")]
    pub inputs: Vec<PathBuf>,

    /// How to print the result
    #[arg(short, long, default_value = "table")]
    pub format: Format,

    /// Write the result to a .csv, .json, .parquet, .arrow or .npy file, which is replaced only on
    /// success
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["format", "reports"])]
    pub output: Option<PathBuf>,

    /// The most rows of a table; 0 shows all, and shortens no cell
    #[arg(long, value_name = "N", default_value_t = 40)]
    pub max_rows: usize,

    /// The most threads for compiling, reading and running [default: all CPUs]
    #[arg(long, value_name = "N", value_parser = count)]
    pub threads: Option<NonZeroUsize>,

    /// The most memory that the run may allocate, such as 512M or 2GiB [default: 80% of all]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory_limit: Option<usize>,

    /// Use the reference interpreter in place of machine code
    #[arg(long)]
    pub interpret: bool,

    /// Print the time of each phase to standard error
    #[arg(long)]
    pub time: bool,

    /// Print the time of each loop to standard error
    #[arg(long)]
    pub profile: bool,

    /// Check the program and print its type, and do not run it
    #[arg(long, group = "reports")]
    pub check: bool,

    /// Print the C structs of the arguments and the result, and do not run the program
    #[arg(long, group = "reports")]
    pub header: bool,

    /// Evaluate line after line, with the inputs' columns as variables
    #[arg(long, conflicts_with_all = ["operands", "text", "output", "reports", "profile", "time"])]
    pub repl: bool,

    /// Print the program at a stage of compilation, and do not run it
    #[arg(long, value_name = "STAGE", value_parser = stage(), group = "reports", conflicts_with = "interpret")]
    pub emit: Option<Stage>,

    /// Print which loops are fused, vectorized and parallel, and do not run the program
    #[arg(long, group = "reports", conflicts_with = "interpret")]
    pub explain: bool,
}

pub struct Program {
    /// What messages call it.
    pub name: String,
    pub text: String,
}

impl Cli {
    pub fn options(&self, source_name: &str) -> Options {
        let options = Options::new().source_name(source_name).interpret(self.interpret);
        let options = options.keep(self.emit).profile(self.profile);
        self.threads.map(NonZeroUsize::get).into_iter().fold(options, Options::threads)
    }

    pub fn settings(&self) -> Settings {
        let threads = self.threads.map(NonZeroUsize::get);
        Settings { threads, memory_limit: self.memory_limit, ..Settings::default() }
    }

    pub fn program(&self) -> Result<Program> {
        if let Some(text) = &self.text {
            return Ok(Program { name: "<program>".into(), text: text.clone() });
        }
        let is_value =
            |it: &OsString| it.as_encoded_bytes().contains(&b'=') && !Path::new(it).exists();
        let Some(path) = self.operands.first().filter(|it| !is_value(it)) else {
            bail!("no program; name its file, give its text with -e, or use --repl");
        };
        let name = path.display().to_string();
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read the program {name}"))?;
        Ok(Program { name, text })
    }

    /// The name and the value of each `NAME=VALUE`.
    pub fn values(&self) -> Result<Vec<(String, String)>> {
        let split = |operand: &OsString| {
            let shown = operand.display();
            let text = operand.to_str().with_context(|| format!("`{shown}` is not UTF-8"))?;
            let Some((name, value)) = text.split_once('=') else {
                bail!("`{shown}` is not NAME=VALUE; a file of inputs goes after --input");
            };
            Ok((name.into(), value.into()))
        };
        self.operands.iter().skip(usize::from(self.text.is_none())).map(split).collect()
    }
}

/// `K`, `M` and `G` are powers of 1024 however they are spelled, as is usual for memory.
fn size(text: &str) -> Result<usize, String> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text);
    let bytes = bytes.map_err(|_| "expected a number of bytes, such as 512M or 2GiB")?;
    Ok(bytes.try_into().unwrap_or(usize::MAX))
}

fn stage() -> impl TypedValueParser<Value = Stage> {
    PossibleValuesParser::new(Stage::ALL.map(Stage::name)).try_map(|name| {
        Stage::ALL.into_iter().find(|stage| stage.name() == name).ok_or("no such stage")
    })
}

fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected 1 or more")
}
