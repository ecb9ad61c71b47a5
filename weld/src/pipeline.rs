//! From text to something that runs, phase by phase.

use std::fmt;
use std::time::{Duration, Instant};

use weld_data::Type;
use weld_ir::{Func, Source};
use weld_opt::{FusionNotes, Plan};

use crate::compiled::Compiled;
use crate::cudf::Addresses;
use crate::interpreted::Interpreted;
use crate::module::{Engine, Module};
use crate::text::Text;
use crate::variants::{Dimensions, Variants};
use crate::{Error, ErrorKind, Excerpt, Explanation, Options, Stage, profile};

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
    pub explanation: Option<Explanation>,
    /// The text of each piece of work that a profile times.
    pub timed: Vec<Vec<Excerpt>>,
}

struct Pipeline<'a> {
    options: &'a Options,
    record: Record,
}

/// Needs a large stack.
pub fn compile(text: &str, options: &Options) -> Result<Module, Error> {
    let (source, start) = (Source::new(&options.source_name, text), Instant::now());
    let func = weld_ir::parse(text).map_err(|error| Error::compile(error, &source))?;
    module_of(func, source, options, start.elapsed())
}

/// Goes on from a program that has been checked in this time. Needs a large stack.
pub fn module_of(
    mut func: Func,
    source: Source,
    options: &Options,
    checking: Duration,
) -> Result<Module, Error> {
    let rejected = |error| Error::compile(error, &source);
    let mut pipeline = Pipeline { options, record: Record::default() };
    pipeline.note_time(Phase::Check, checking);
    pipeline.inspect(Stage::Checked, &func)?;

    // Before optimizing, so that a call that is removed must resolve too.
    let mut c_functions = options.c_functions.resolve_all(&func).map_err(rejected)?;

    let (mut notes, mut checked) = (FusionNotes::default(), None);
    if options.optimize.unwrap_or(!options.interpret) {
        checked = (Variants::are_affordable(&func) && !options.profile).then(|| func.clone());
        weld_opt::Optimized { func, notes } =
            pipeline.time(Phase::Optimize, || weld_opt::optimize(func));
        pipeline.inspect(Stage::Optimized, &func)?;
    }

    if options.profile {
        pipeline.record.timed = profile::instrument(&mut func, &notes, &source, &mut c_functions);
    }

    let (params, result) = (func.params.clone(), func.result);
    let engine = if options.interpret {
        Engine::Interpreted(Interpreted::new(func, c_functions).map_err(rejected)?)
    } else {
        let plan = pipeline.lower(&func);
        pipeline.record.explanation = Some(Explanation::new(&plan.loops, &notes, &source));
        let compiled = pipeline.generate(plan, result, &c_functions)?;
        Engine::Compiled(
            compiled,
            checked
                .and_then(|checked| Variants::new(checked, &func, options, c_functions))
                .map(Box::new),
        )
    };
    let record = pipeline.record;
    Ok(Module::new(source, params, result, engine, record))
}

/// Compiles a program that has been checked before, and finds what its variants would depend on.
/// Needs a large stack.
pub fn compile_checked(
    func: Func,
    options: &Options,
    c_functions: &Addresses,
) -> Result<(Compiled, Option<Dimensions>), Error> {
    let mut pipeline = Pipeline { options, record: Record::default() };
    let has_variants = Variants::are_affordable(&func);
    let func = pipeline.time(Phase::Optimize, || weld_opt::optimize(func)).func;
    let plan = pipeline.lower(&func);
    let dimensions = has_variants.then(|| Dimensions::of(&func)).flatten();
    Ok((pipeline.generate(plan, func.result, c_functions)?, dimensions))
}

/// What would become of the loops of a checked program. Needs a large stack.
pub fn explain_checked(func: Func, text: &impl Text) -> Explanation {
    let weld_opt::Optimized { func, notes } = weld_opt::optimize(func);
    let plan = Pipeline { options: &Options::new(), record: Record::default() }.lower(&func);
    Explanation::new(&plan.loops, &notes, text)
}

/// Needs a large stack.
pub fn machine_code(
    plan: &Plan,
    host_functions: &[usize],
    options: &Options,
) -> Result<weld_llvm::Code, Error> {
    let back_end = weld_llvm::Options {
        isa: options.chosen_isa(),
        effort: options.effort,
        threads: options.threads.unwrap_or_else(|| weld_runtime::Settings::default().threads),
        host_functions,
        listings: options.listings.iter().any(|&stage| stage >= Stage::Llvm),
        image: options.image,
    };
    weld_llvm::compile(plan, &back_end).map_err(|error| match error {
        weld_llvm::Error::UnsupportedIsa(_) => Error::new(ErrorKind::Configuration, error),
        weld_llvm::Error::TooLarge => Error::new(ErrorKind::Compile, error),
        weld_llvm::Error::Llvm(_) => Error::internal(error),
    })
}

impl Pipeline<'_> {
    fn lower(&mut self, func: &Func) -> Plan {
        let unit = self.options.chosen_isa().vector_unit();
        let plan = self.time(Phase::Lower, || weld_opt::lower(func, unit));
        self.list(Stage::Kernels, &plan);
        plan
    }

    fn generate(
        &mut self,
        plan: Plan,
        result: Type,
        c_functions: &Addresses,
    ) -> Result<Compiled, Error> {
        let options = self.options;
        let addresses: Vec<_> = plan.host_functions.iter().map(|name| c_functions[name]).collect();
        let mut code = self.time(Phase::Generate, || machine_code(&plan, &addresses, options))?;
        if let Some(listings) = code.listings.take() {
            self.list(Stage::Llvm, &listings.llvm);
            self.list(Stage::OptimizedLlvm, &listings.optimized);
            self.list(Stage::Assembly, &listings.assembly);
        }
        Ok(Compiled { code, tables: plan.tables, sites: plan.sites, result })
    }

    fn time<T>(&mut self, phase: Phase, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let output = work();
        self.note_time(phase, start.elapsed());
        output
    }

    fn note_time(&mut self, phase: Phase, time: Duration) {
        log::debug!("{phase} took {time:?}");
        self.record.timings.push((phase, time));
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
