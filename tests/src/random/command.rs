//! Checks a range of seeds, in a test or from the command line.

use std::fmt;
use std::ops::Range;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use super::{Verdict, check, generate};
use crate::Engine;
use crate::compiled::Compiled;
use crate::engine::Interpreter;

/// Compares Weld's engines with its interpreter on random programs. It writes no files, so several
/// processes can share a range of seeds among them.
#[derive(Parser)]
struct Options {
    /// The first seed.
    first: u64,
    /// How many programs to check.
    count: u64,
    /// Print each program before it runs, which shows the one that ends the process.
    #[arg(long)]
    print: bool,
    #[arg(long, default_value = "compiled")]
    engine: Choice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// Machine code, as users get it.
    Compiled,
    /// Machine code that LLVM has not optimized.
    Hasty,
    /// The optimized IR, interpreted.
    Optimized,
}

/// The whole of the command.
pub fn main() -> ExitCode {
    let options = Options::parse();
    let engine: &dyn Engine = match options.engine {
        Choice::Compiled => &Compiled::Varied,
        Choice::Hasty => &Compiled::Hasty,
        Choice::Optimized => &Interpreter::OPTIMIZED,
    };
    let mut tally = Tally::default();
    for seed in options.first..options.first.saturating_add(options.count) {
        if options.print {
            println!("{}", generate(seed));
        }
        tally.check(seed, engine);
    }
    println!("{tally}");
    if tally.disagreeing.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Panics if `engine` disagrees with the interpreter on any of the seeds.
pub fn assert_agrees(seeds: Range<u64>, engine: &dyn Engine) -> Tally {
    let mut tally = Tally::default();
    seeds.for_each(|seed| tally.check(seed, engine));
    assert!(tally.disagreeing.is_empty(), "{tally}");
    tally
}

#[derive(Debug, Default)]
pub struct Tally {
    pub values: usize,
    pub run_errors: usize,
    pub too_long: usize,
    pub disagreeing: Vec<u64>,
}

impl Tally {
    fn check(&mut self, seed: u64, engine: &dyn Engine) {
        match check(seed, engine) {
            Ok(Verdict::SameValue) => self.values += 1,
            Ok(Verdict::BothFailed) => self.run_errors += 1,
            Ok(Verdict::TooLong) => self.too_long += 1,
            Err(disagreement) => {
                self.disagreeing.push(seed);
                println!("{disagreement}");
            }
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { values, run_errors, too_long, disagreeing } = self;
        let total = values + run_errors + too_long + disagreeing.len();
        let share = 100.0 * *values as f64 / total.max(1) as f64;
        write!(
            f,
            "{total} programs: {values} agree on a value ({share:.1}%), \
             {run_errors} on a run error, {too_long} ran too long to compare, {} disagree {disagreeing:?}",
            disagreeing.len()
        )
    }
}
