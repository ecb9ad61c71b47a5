//! From text to something that runs, phase by phase.

use std::fmt;
use std::time::{Duration, Instant};

use weld_ir::{Func, Source};

use crate::interpreted::Interpreted;
use crate::module::{Engine, Module};
use crate::{Error, Options, Stage};

/// A step of compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Phase {
    /// Parsing, macros, types and linearity.
    Check,
    /// Simplification and fusion.
    Optimize,
    /// Making and vectorizing kernels.
    Lower,
    /// Generating and loading machine code.
    Generate,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["check", "optimize", "lower", "generate"][*self as usize])
    }
}

/// What a compilation leaves for people to read.
#[derive(Default)]
pub struct Record {
    pub timings: Vec<(Phase, Duration)>,
    pub listings: Vec<(Stage, String)>,
}

struct Pipeline<'a> {
    options: &'a Options,
    record: Record,
}

/// Needs a large stack.
pub fn compile(text: &str, options: &Options) -> Result<Module, Error> {
    let source = Source::new(&options.source_name, text);
    let rejected = |error| Error::compile(error, &source);
    let mut pipeline = Pipeline { options, record: Record::default() };

    let mut func = pipeline.time(Phase::Check, || weld_ir::parse(text)).map_err(rejected)?;
    pipeline.inspect(Stage::Checked, &func)?;

    if options.optimize.unwrap_or(false) {
        weld_opt::Optimized { func, .. } =
            pipeline.time(Phase::Optimize, || weld_opt::optimize(func));
        pipeline.inspect(Stage::Optimized, &func)?;
    }

    let (params, result) = (func.params.clone(), func.result);
    let engine =
        Engine::Interpreted(Interpreted::new(func, &options.c_functions).map_err(rejected)?);
    let record = pipeline.record;
    Ok(Module::new(source, params, result, engine, record))
}

impl Pipeline<'_> {
    fn time<T>(&mut self, phase: Phase, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let output = work();
        let time = start.elapsed();
        log::debug!("{phase} took {time:?}");
        self.record.timings.push((phase, time));
        output
    }

    fn inspect(&mut self, stage: Stage, func: &Func) -> Result<(), Error> {
        if cfg!(debug_assertions) {
            weld_ir::verify(func).map_err(Error::internal)?;
        }
        self.list(stage, func);
        Ok(())
    }

    fn list(&mut self, stage: Stage, program: &dyn fmt::Display) {
        log::trace!("{stage}:\n{program}");
        if self.options.listings.contains(&stage) {
            self.record.listings.push((stage, program.to_string()));
        }
    }
}
