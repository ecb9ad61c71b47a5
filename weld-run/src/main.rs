//! Runs a Weld program on values and files. `docs/weld-run.md` is its manual.

mod cli;
mod failure;
mod input;
mod output;
mod times;

use std::io::{self, BufWriter, StdoutLock, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Instant;
use std::{panic, thread};

use anyhow::{Context as _, anyhow};
use clap::Parser;
use rayon::ThreadPoolBuilder;
use weld::{Context, Module, Options, Settings, Type};

use crate::cli::Cli;
use crate::failure::Failure;
use crate::input::Loan;
use crate::times::{Times, timed};

/// Values are read and written by recursion on their types, which the compiler limits in depth.
/// Only the pages that are touched count.
const STACK_BYTES: usize = 64 << 20;

/// The size of a pipe's buffer.
const OUTPUT_BYTES: usize = 64 << 10;

fn main() -> ExitCode {
    let started = Instant::now();
    let cli = Cli::parse();
    let report_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !input::is_guarded() {
            report_panic(panic);
        }
    }));

    let mut times = Times::default();
    let outcome = on_workers(cli.threads, || execute(&cli, &mut times));
    if cli.time {
        times.add("total", started.elapsed());
        // If standard error is closed there is nobody to tell.
        let _ = write!(io::stderr(), "{times}");
    }
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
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
    let (program, values) = (cli.program()?, cli.values()?);
    let options = Options::new().source_name(program.name).interpret(cli.interpret).keep(cli.emit);
    let options = cli.threads.map(NonZeroUsize::get).into_iter().fold(options, Options::threads);
    let compile = |options: &Options| Module::compile_with(&program.text, options);
    if cli.emit.is_some() || cli.explain {
        let module = compile(&options)?;
        times.add_phases(&module);
        return print(|out| describe(out, &module, cli));
    }

    // Checking alone is quick and gives the parameters, so that reading need not wait for LLVM.
    let checked = compile(&options.clone().interpret(true))?;
    refuse_builders(&checked)?;
    let params = checked.params();
    let (compiled, (arguments, reading)) = rayon::join(
        || (!cli.interpret).then(|| compile(&options)).transpose(),
        || timed(|| input::read(params, &values, &cli.inputs)),
    );
    let compiled = compiled?;
    let module = compiled.as_ref().unwrap_or(&checked);
    times.add_phases(module);

    let (arguments, laying_out) = (arguments?, Instant::now());
    let loans = arguments.iter().zip(params).map(|(argument, param)| argument.lend(param));
    let loans: Vec<Box<dyn Loan>> = loans.collect::<anyhow::Result<_>>()?;
    let inputs: Vec<_> = loans.iter().map(|loan| loan.input()).collect::<Result<_, _>>()?;
    times.add("read", reading + laying_out.elapsed());

    let context = Context::with_settings(Settings {
        threads: cli.threads.map(NonZeroUsize::get),
        memory_limit: cli.memory_limit,
        ..Settings::default()
    });
    let result = times.measure("run", || module.run_dynamic(&context, &inputs))?;
    times.measure("write", || print(|out| output::write(out, result, cli.format)))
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

fn describe(out: &mut impl Write, module: &Module, cli: &Cli) -> io::Result<()> {
    let listing = cli.emit.and_then(|stage| module.listing(stage)).map(str::to_owned);
    let explanation = module.explain().filter(|_| cli.explain).map(ToString::to_string);
    listing.into_iter().chain(explanation).try_for_each(|text| writeln!(out, "{}", text.trim_end()))
}

/// A reader that closes the pipe has seen all that it wants, so that is no failure.
fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::with_capacity(OUTPUT_BYTES, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => Ok(outcome.context("cannot write the result")?),
    }
}
