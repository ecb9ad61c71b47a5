//! Runs a program on its inputs: whole, or batch by batch if a table is large.

use weld::{Context, Input, Module, Options, Param, Partial, Settings, Stream, View};

use crate::cli::{Cli, Program};
use crate::failure::Failure;
use crate::input::{Argument, Batch, Bindings, Loans};
use crate::times::{Times, timed};
use crate::{ordered, progress};

/// A smaller table does not repay compiling the parts of a stream.
const STREAMED_FROM: usize = 32 << 20;
/// A million rows, which is the usual size of a row group.
const MOST_STEPS: usize = 8;

pub struct Run<'a> {
    pub cli: &'a Cli,
    pub program: &'a Program,
    pub options: &'a Options,
    pub times: &'a mut Times,
}

impl Run<'_> {
    /// `checked` is the program for the interpreter.
    pub fn execute(
        mut self,
        checked: &Module,
        values: &[(String, String)],
        write: impl FnOnce(View<'_>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let cli = self.cli;
        let mut bar = progress::Bar::start();
        let bindings =
            self.times.measure("open", || Bindings::new(checked.params(), values, &cli.inputs))?;
        cli.output.iter().try_for_each(|path| bindings.refuse_as_output(path))?;
        let context = Context::with_settings(cli.settings());
        let write = |result: View<'_>, times: &mut Times| {
            bar.end();
            bindings.refuse_changes()?;
            times.measure("write", || write(result))
        };
        let least_bytes = STREAMED_FROM.min(cli.memory_limit.unwrap_or(usize::MAX));
        let large = bindings.to_stream(least_bytes).filter(|_| !cli.profile && !cli.interpret);
        if let Some((source, is_streamed)) = large
            && let Some(stream) = Stream::compile(&self.program.text, self.options, &is_streamed)?
        {
            let params = checked.params().iter().zip(is_streamed).filter(|it| it.1).map(|it| it.0);
            return self.in_batches(
                &stream,
                &bindings,
                (source, params.collect()),
                &context,
                write,
            );
        }

        let compile = || Module::compile_with(&self.program.text, self.options);
        let (compiled, (arguments, reading)) = rayon::join(
            || (!cli.interpret || cli.profile).then(compile).transpose(),
            || timed(|| bindings.read(None)),
        );
        let compiled = compiled?;
        let module = compiled.as_ref().unwrap_or(checked);
        self.times.add_phases(module.timings());
        let arguments = arguments?;
        let (loans, laying_out) = timed(|| Loans::of(arguments.iter().map(|it| (&it.0, it.1))));
        let loans = loans?;
        let inputs = loans.inputs()?;
        self.times.add("read", reading + laying_out);
        let ((result, loops), running) =
            timed(|| module.profile(|| module.run_dynamic(&context, &inputs)));
        self.times.add("run", running);
        self.times.profile = cli.profile.then_some((loops, running));
        write(result?, self.times)
    }

    fn in_batches(
        &mut self,
        stream: &Stream,
        bindings: &Bindings,
        (source, params): (usize, Vec<&Param>),
        context: &Context,
        write: impl FnOnce(View<'_>, &mut Times) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.times.add_phases(stream.timings());
        let start = std::time::Instant::now();
        let others = bindings.read(Some(source))?;
        let loans = Loans::of(others.iter().map(|it| (&it.0, it.1)))?;
        let others: Vec<Input> = loans.inputs()?;
        let (feed, mut totals) = stream.begin(context, &others)?;
        let settings = Settings { threads: Some(1), ..self.cli.settings() };
        // It also tells whether the result is small beside the batch.
        let run = |first_row: usize, batch: Batch| -> Result<(Partial, bool), Failure> {
            let (arguments, context) = (batch.read()?, Context::with_settings(settings));
            let loans = Loans::of(arguments.iter().zip(params.iter().copied()))?;
            let partial = feed.run(&context, first_row, &loans.inputs()?)?;
            let given: usize = arguments.iter().map(Argument::bytes).sum();
            Ok((partial, context.memory_usage() < given / 2))
        };
        let run_in_parts = |next: anyhow::Result<(usize, Batch)>| {
            let (first_row, mut batch) = next?;
            if !batch.can_split() {
                return Ok(vec![run(first_row, batch)?.0]);
            }
            let (end, mut partials, mut steps) =
                (first_row.saturating_add(batch.rows), Vec::new(), 1);
            while partials.is_empty() || batch.rows > 0 {
                let (partial, is_small) = run(end - batch.rows, batch.split_off(steps))?;
                partials.push(partial);
                // A dictionary of many keys merges more of them in a longer part.
                steps = if is_small { steps } else { MOST_STEPS };
            }
            Ok::<_, Failure>(partials)
        };
        let batches = bindings.batches(source)?.scan(0usize, |next, batch| {
            Some(batch.map(|it| (std::mem::replace(next, next.saturating_add(it.rows)), it)))
        });
        // The results that wait for their turn count against no limit.
        let ahead =
            self.cli.memory_limit.map_or(ordered::ahead(), |_| rayon::current_num_threads());
        ordered::each_within(ahead, batches, run_in_parts, |partials| {
            partials?.into_iter().try_for_each(|it| totals.add(it).map_err(Failure::from))
        })?;
        self.times.add("stream", start.elapsed());
        let result = self.times.measure("run", || feed.finish(&mut totals))?;
        write(result, self.times)
    }
}
