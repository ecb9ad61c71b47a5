//! Runs a Weld program on values and files. `docs/weld-run.md` is its manual.

mod allocator;
mod cli;
mod failure;
mod header;
mod input;
mod interrupt;
mod native;
mod ordered;
mod output;
mod progress;
mod repl;
mod run;
mod signals;
mod times;
mod words;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Instant;
use std::{panic, ptr, thread};

use anyhow::{Context as _, anyhow};
use clap::Parser;
use rayon::ThreadPoolBuilder;
use weld::{Module, Options, Type};

use crate::cli::Cli;
use crate::failure::Failure;
use crate::output::{Destination, print};
use crate::run::Run;
use crate::times::Times;

/// Values are read and written by recursion on their types, which the compiler limits in depth.
/// Only the pages that are touched count.
const STACK_BYTES: usize = 64 << 20;

fn main() -> ExitCode {
    let started = Instant::now();
    allocator::keep_freed_memory();
    let cli = Cli::parse();
    signals::report_truncation();
    let report_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !input::is_guarded() {
            report_panic(panic);
        }
    }));

    let mut times = Times::default();
    let outcome = on_workers(cli.threads, || execute(&cli, &mut times));
    // If standard error is closed there is nobody to tell.
    let _ = write!(io::stderr(), "{}", times.loops());
    if cli.time {
        times.add("total", started.elapsed());
        let _ = write!(io::stderr(), "{times}");
    }
    let status = outcome.map_or_else(Failure::report, |()| 0);
    if interrupt::has_abandoned() {
        // A usual exit would destroy LLVM's globals under a thread that still compiles.
        signals::exit_at_once(status);
    }
    status.into()
}

/// Runs `work` in the pool that reads and writes. The program's loops have threads of their own.
fn on_workers(
    limit: Option<NonZeroUsize>,
    work: impl FnOnce() -> Result<(), Failure> + Send,
) -> Result<(), Failure> {
    let cpus = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let threads = limit.map_or(cpus, |limit| limit.min(cpus));
    let pool = ThreadPoolBuilder::new().num_threads(threads.get()).stack_size(STACK_BYTES).build();
    pool.context("cannot start threads")?.install(work)
}

fn execute(cli: &Cli, times: &mut Times) -> Result<(), Failure> {
    if cli.repl {
        return repl::run(cli);
    }
    let (program, values) = (cli.program()?, cli.values()?);
    let options = cli.options(&program.name);
    if cli.emit.is_some() || cli.explain || cli.check || cli.header {
        let is_compiled = cli.emit.is_some() || cli.explain;
        let module = match is_compiled {
            true => Module::compile_with(&program.text, &options.interpret(false))?,
            false => check_for_a_host(&program.text, options)?,
        };
        times.add_phases(module.timings());
        return print(|out| describe(out, &module, &program.name, cli));
    }

    // Checking alone is quick and gives the parameters, so that reading need not wait for LLVM.
    let checked = Module::compile_with(&program.text, &options.clone().interpret(true))?;
    refuse_builders(&checked)?;
    let file =
        cli.output.as_deref().map(|it| Destination::open(it, checked.result_type())).transpose()?;
    Run { cli, program: &program, options: &options, times }.execute(&checked, &values, |result| {
        match file {
            Some(file) => Ok(file.replace(result)?),
            None => output::show(result, cli),
        }
    })
}

/// The module must not be run. A host may have any C function, so each word stands for one.
fn check_for_a_host(text: &str, options: Options) -> Result<Module, weld::Error> {
    let names = words::of(text).filter(|_| text.contains("cudf"));
    // SAFETY: the module is only described, so nothing calls this address.
    let allow = |options: Options, name| unsafe { options.function(name, ptr::dangling()) };
    Module::compile_with(text, &names.fold(options.interpret(true), allow))
}

fn refuse_builders(module: &Module) -> anyhow::Result<()> {
    let mut types = module.params().iter().map(|param| param.ty).chain([module.result_type()]);
    match types.find(|&ty| Type::holds_builder(ty)) {
        Some(ty) => Err(anyhow!(
            "a builder can be neither read nor printed, and the program takes or gives a {ty}; \
             `result(...)` gives the value of one"
        )),
        None => Ok(()),
    }
}

fn describe(out: &mut impl Write, module: &Module, name: &str, cli: &Cli) -> io::Result<()> {
    let params: Vec<_> =
        module.params().iter().map(|it| format!("{}: {}", it.name, it.ty)).collect();
    let reports = [
        cli.check.then(|| format!("|{}| -> {}", params.join(", "), module.result_type())),
        cli.header.then(|| header::of(module, name)),
        cli.emit.and_then(|stage| module.listing(stage)).map(str::to_owned),
        module.explain().filter(|_| cli.explain).map(ToString::to_string),
    ];
    reports.into_iter().flatten().try_for_each(|text| writeln!(out, "{}", text.trim_end()))
}
