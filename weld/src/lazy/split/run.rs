//! Sends the pieces of a stage through its steps.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use weld_data::{Fault, Literal};
use weld_runtime::Heap;

use super::annotation::Manner;
use super::function::broken;
use super::results::Results;
use super::stage::{Action, Kernel, Pipeline, Source, Step};
use super::vectors::Axis;
use super::{Call, Extent, Outcome, Pieces, SplitType, cutting};
use crate::guard::without_panics;
use crate::lazy::cache::{self, Key};
use crate::lazy::evaluate::{self, Value};
use crate::lazy::program::Program;
use crate::lazy::stats::Event;
use crate::variants::Known;
use crate::{Context, Error, ErrorKind, Evaluated, Object, ViewKind};

pub enum Stop {
    /// The steps do not fit each other after all. If they run one by one, this is the error.
    Unfit(Error),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(error)
    }
}

impl Stop {
    pub(super) fn unfit() -> Stop {
        Stop::Unfit(Error::internal("the steps of a stage do not fit"))
    }
}

/// What a split type gives.
pub(super) fn of_type<T>(ty: &dyn SplitType, outcome: Outcome<T>) -> Result<T, Error> {
    let context = || format!("cannot split or merge as {}", ty.name());
    outcome.map_err(|cause| Error::of_host(ErrorKind::Annotation, context(), cause))
}

pub(super) fn value_of(object: Object<'static>) -> Result<Value, Error> {
    object.evaluate().cloned()
}

/// A value's piece.
#[derive(Clone)]
struct Piece {
    /// Among those of the stage, if its lane is even.
    rows: Range<usize>,
    value: Value,
}

struct Run<'a> {
    pipeline: &'a Pipeline,
    inputs: &'a [Value],
    /// For each lane that is an input, what its type splits.
    prepared: Vec<Option<Object<'static>>>,
    /// For each step that is a kernel.
    programs: Vec<Option<Arc<Program>>>,
    rows: usize,
    results: Results<'a>,
}

/// Gives the slot and the value of each result that is kept.
pub fn run(
    pipeline: &Pipeline,
    inputs: &[Value],
    context: &Context,
    heap: &mut Heap,
) -> Result<Vec<(usize, Value)>, Stop> {
    let (mut prepared, mut extents) = (Vec::new(), Vec::new());
    for lane in &pipeline.lanes {
        let measured = lane.input.zip(lane.ty.as_deref()).map(|(input, ty)| {
            let object = of_type(ty, ty.prepare(&inputs[input].clone().into()))?;
            object.evaluate()?;
            Ok::<_, Error>((of_type(ty, ty.measure(&object))?, object))
        });
        let (extent, object) = measured.transpose()?.unzip();
        prepared.push(object);
        extents.push(extent);
    }
    let rows = common_rows(pipeline, &extents, inputs)?;
    let edges =
        cutting::edges(pipeline, rows, &extents, inputs, heap.settings().grain.cache_bytes());
    let compiled = |kernel: &Kernel| {
        cache::program(Key { structure: kernel.structure.clone(), known: Known::new() }, context)
    };
    let programs = pipeline.steps.iter().map(|step| step.kernel().map(compiled).transpose());
    let programs: Vec<_> = programs.collect::<Result<_, _>>()?;

    let count = edges.len() - 1;
    let calls_host = programs.iter().flatten().any(|program| program.calls_host);
    let is_serial = pipeline.calls().any(|call| !call.is_thread_safe)
        || calls_host && !heap.settings().parallel_host_calls;
    let threads = if is_serial { 1 } else { heap.crew().threads().min(count) };
    let results = Results::new(pipeline, rows, &edges, heap.budget());
    let run = Run { pipeline, inputs, prepared, programs, rows, results };
    Event::Run.count();
    keep_freed_memory();
    run.all_pieces(&edges, threads, heap)?;

    let mut values = run.results.merge()?;
    if let Some(endings) = &pipeline.endings {
        let input = |source: &Source| match *source {
            Source::Lane(lane) => values[lane].take().expect("its pieces are kept"),
            Source::Input(input) | Source::Place(input) => inputs[input].clone(),
        };
        let inputs: Vec<_> = endings.inputs.iter().map(input).collect();
        let ended = evaluate::run(&endings.structure, &inputs, context, heap)?;
        endings.outputs.iter().zip(ended).for_each(|(&lane, value)| values[lane] = Some(value));
    }
    Ok(pipeline
        .lanes
        .iter()
        .zip(values)
        .filter_map(|(lane, value)| Some((lane.slot, value?)))
        .collect())
}

/// glibc gives freed memory back to the system once that is twice the largest mapping that it has freed,
/// so a function's buffers would fault in anew for each piece. This frees a larger one, untouched.
fn keep_freed_memory() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_DONE.swap(true, Relaxed) {
        _ = std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(16 << 20);
    }
}

fn common_rows(
    pipeline: &Pipeline,
    extents: &[Option<Extent>],
    inputs: &[Value],
) -> Result<usize, Stop> {
    let mut counts = extents.iter().flatten().map(|extent| extent.rows);
    let rows = counts.next().or_else(|| cutting::rows_from_fragments(pipeline, inputs));
    let has_kernel = pipeline.steps.iter().any(|step| step.kernel().is_some());
    let rows = rows.filter(|&rows| rows > 0 || !has_kernel).ok_or_else(Stop::unfit)?;
    let Some(other) = counts.find(|&other| other != rows) else { return Ok(rows) };
    let name = &pipeline.calls().next().expect("a stage has a call").name;
    Err(Stop::Unfit(broken(
        name,
        format_args!("it splits arguments of {rows} and of {other} rows"),
    )))
}

impl Run<'_> {
    /// When a piece fails, no later one begins, and the error is that of the earliest.
    fn all_pieces(&self, edges: &[usize], threads: usize, heap: &Heap) -> Result<(), Stop> {
        let (next, stops) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let heaps: Vec<_> = (0..threads).map(|_| Mutex::new(heap.for_one_thread())).collect();
        heap.crew().share(threads, &|thread| {
            let mut heap = heaps[thread].lock().unwrap_or_else(PoisonError::into_inner);
            // Threads that share a number would fight over its count of references.
            let own = |input: &Value| match input.ty().as_scalar().map(|_| input.view().kind()) {
                Some(ViewKind::Scalar(number)) if thread > 0 => Value::of_literal(number),
                _ => input.clone(),
            };
            let inputs: Vec<_> = self.inputs.iter().map(own).collect();
            while let Some(&[low, high]) =
                edges.get(next.fetch_add(1, Relaxed)..).and_then(<[_]>::first_chunk)
            {
                let outcome = without_panics(|| Ok(self.one_piece(low..high, &inputs, &mut heap)));
                if let Err(stop) = outcome.unwrap_or_else(|panic| Err(panic.into())) {
                    next.store(edges.len(), Relaxed);
                    stops.lock().unwrap_or_else(PoisonError::into_inner).push((low, stop));
                }
            }
        });
        // What a function raises on Ctrl-C says more than that the others were cancelled.
        let is_cancelled =
            |stop: &Stop| matches!(stop, Stop::Failed(it) if it.kind() == ErrorKind::Cancelled);
        let stops = stops.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter();
        stops.min_by_key(|it| (is_cancelled(&it.1), it.0)).map_or(Ok(()), |it| Err(it.1))
    }

    fn around(&self, rows: &Range<usize>, margin: usize) -> Range<usize> {
        rows.start.saturating_sub(margin)..rows.end.saturating_add(margin).min(self.rows)
    }

    fn one_piece(&self, own: Range<usize>, inputs: &[Value], heap: &mut Heap) -> Result<(), Stop> {
        // A piece of unknown length that has no rows is missing, and nothing is called for it.
        let mut pieces: Vec<Option<Piece>> = vec![None; self.pipeline.lanes.len()];
        for (number, step) in self.pipeline.steps.iter().enumerate() {
            if heap.canceller().is_cancelled() {
                return Err(Error::from(Fault::Cancelled).into());
            }
            let rows = self.around(&own, step.margin.saturating_add(step.halo()));
            let argument = |source: &Source| match *source {
                Source::Input(input) => Ok(Some(inputs[input].clone())),
                Source::Lane(lane) if step.is_even => {
                    self.rows_of(lane, &rows, &mut pieces).map(Some)
                }
                Source::Lane(lane) => Ok(pieces[lane].as_ref().map(|piece| piece.value.clone())),
                Source::Place(at) => {
                    value_of(Object::new([rows.start, rows.end, self.rows][at] as i64)).map(Some)
                }
            };
            let args =
                step.sources().iter().map(argument).collect::<Result<Option<Vec<_>>, _>>()?;
            let is_last = |&lane: &usize| self.pipeline.lanes[lane].last_step == number;
            step.read_lanes().filter(is_last).for_each(|lane| pieces[lane] = None);
            let Some(args) = args else { continue };
            for (lane, value) in self.apply(number, step, args, rows.len(), heap)? {
                let is_empty = self.is_empty(lane, &value)?;
                let piece = Piece { rows: rows.clone(), value };
                if self.pipeline.lanes[lane].is_kept {
                    self.results.keep(lane, &own, self.trimmed(lane, &piece, &own)?, is_empty)?;
                }
                pieces[lane] = Some(piece).filter(|_| !is_empty && !is_last(&lane));
            }
        }
        Ok(())
    }

    fn is_empty(&self, lane: usize, value: &Value) -> Result<bool, Error> {
        let lane = &self.pipeline.lanes[lane];
        match lane.ty.as_deref() {
            _ if lane.is_even || lane.is_reduction => Ok(false),
            Some(ty) if ty.has_rows_in_pieces() => Ok(rows_in(ty, value)? == 0),
            _ => Ok(value.as_vector().is_some_and(|vector| vector.len == 0)),
        }
    }

    /// The piece of an even lane that has these rows.
    fn rows_of(
        &self,
        lane: usize,
        rows: &Range<usize>,
        pieces: &mut [Option<Piece>],
    ) -> Result<Value, Error> {
        let (Some(whole), Some(ty)) =
            (&self.prepared[lane], self.pipeline.lanes[lane].ty.as_deref())
        else {
            return self.trimmed(
                lane,
                pieces[lane].as_ref().expect("an earlier step has made it"),
                rows,
            );
        };
        if let Some(piece) = pieces[lane].as_ref().filter(|piece| piece.rows == *rows) {
            return Ok(piece.value.clone());
        }
        let value = match Axis::of(ty).filter(|axis| axis.outer == 1) {
            Some(Axis { inner, .. }) => {
                whole.evaluate()?.slice(rows.start * inner..rows.end * inner)
            }
            None => value_of(of_type(ty, ty.split(whole, rows.clone()))?)?,
        };
        Ok(pieces[lane].insert(Piece { rows: rows.clone(), value }).value.clone())
    }

    fn trimmed(&self, lane: usize, piece: &Piece, rows: &Range<usize>) -> Result<Value, Error> {
        if piece.rows == *rows {
            return Ok(piece.value.clone());
        }
        let within = rows.start - piece.rows.start..rows.end - piece.rows.start;
        let Some(ty) = self.pipeline.lanes[lane].ty.as_deref() else {
            let width = piece.value.as_vector().expect("it has rows").len / piece.rows.len();
            return Ok(piece.value.slice(within.start * width..within.end * width));
        };
        value_of(of_type(ty, ty.split(&piece.value.clone().into(), within))?)
    }

    /// Gives the piece of each lane that a step writes.
    fn apply(
        &self,
        number: usize,
        step: &Step,
        args: Vec<Value>,
        rows: usize,
        heap: &mut Heap,
    ) -> Result<Vec<(usize, Value)>, Stop> {
        match &step.action {
            Action::Kernel(kernel) => {
                let program = self.programs[number].as_ref().expect("it is compiled");
                let values = evaluate::execute(program, &kernel.structure, &args, heap);
                let stop = |error: Error| match error.kind() {
                    ErrorKind::Cancelled | ErrorKind::OutOfMemory => Stop::Failed(error),
                    _ => Stop::Unfit(error),
                };
                Ok(kernel.outputs.iter().copied().zip(values.map_err(stop)?).collect())
            }
            Action::Call(call, _, sources, outputs) => {
                let rows = self.line_up(call, sources, &args, step.is_even.then_some(rows))?;
                let values = self.call(call, args, rows, heap)?;
                let mut pieces = Vec::new();
                for (position, (lane, value)) in outputs.iter().zip(values).enumerate() {
                    let Some(lane) = *lane else { continue };
                    let ty =
                        self.pipeline.lanes[lane].ty.as_deref().expect("a call's lane has one");
                    check_piece(call, position, ty, &value, rows)?;
                    pieces.push((lane, value));
                }
                Ok(pieces)
            }
        }
    }

    /// The rows of a call's pieces, unless their type cannot tell. A fragment's pieces, and those of
    /// unknown length, may turn out to have others.
    fn line_up(
        &self,
        call: &Call,
        sources: &[Source],
        args: &[Value],
        mut rows: Option<usize>,
    ) -> Result<Option<usize>, Stop> {
        let is_even = rows.is_some();
        for ((param, source), arg) in call.params.iter().zip(sources).zip(args) {
            let &Source::Lane(lane) = source else { continue };
            let own = self.pipeline.lanes[lane].ty.as_deref();
            let ty = own.unwrap_or(&*param.ty);
            if !ty.has_rows_in_pieces() {
                return Ok(None);
            } else if own.is_none() || !is_even {
                let found = rows_in(ty, arg).map_err(Stop::Unfit)?;
                (*rows.get_or_insert(found) == found).then_some(()).ok_or_else(Stop::unfit)?;
            }
        }
        Ok(rows)
    }

    /// Gives the changed arguments, and then the results.
    fn call(
        &self,
        call: &Call,
        mut args: Vec<Value>,
        rows: Option<usize>,
        heap: &Heap,
    ) -> Result<Vec<Value>, Stop> {
        for &position in &call.changed {
            args[position].make_unique(heap.budget())?;
        }
        let first = call.params.iter().zip(&args).find(|it| it.0.manner.follows_rows());
        let generic =
            first.filter(|it| it.0.manner == Manner::Generic).and_then(|it| it.1.as_vector());
        let per_row =
            generic.zip(rows).and_then(|(vector, rows)| vector.len.checked_div(rows)).unwrap_or(1);
        for (_, size) in call.params.iter().zip(&mut args).filter(|it| it.0.manner == Manner::Size)
        {
            let (ViewKind::Scalar(given), wanted) = (size.view().kind(), self.rows * per_row)
            else {
                unreachable!("a size is an integer");
            };
            let Some(rows) = rows.filter(|_| given.as_integer() == Some(wanted as i128)) else {
                let flaw =
                    format_args!("its size is {given}, and the split arguments have {wanted}");
                return Err(Stop::Unfit(broken(&call.name, flaw)));
            };
            *size = Value::of_literal(Literal::number(given.scalar(), (rows * per_row) as i64));
        }

        let objects = vec![OnceCell::new(); args.len()];
        let changed =
            (0..args.len()).map(|at| call.changed.contains(&at).then(Cell::default)).collect();
        let pieces = Pieces { args: &args, objects: &objects, changed, budget: heap.budget() };
        let failed =
            |cause| Error::of_host(ErrorKind::Call, format!("`{}` failed", call.name), cause);
        let results = (call.body)(&pieces).map_err(failed)?;
        let wanted = call.outputs.len() - call.changed.len();
        if results.len() != wanted {
            return Err(broken(
                &call.name,
                format_args!("it gave {} results, not {wanted}", results.len()),
            )
            .into());
        }
        let mut values: Vec<_> =
            call.changed.iter().map(|&position| args[position].clone()).collect();
        for result in results {
            // SAFETY: all that it may borrow comes from the arguments.
            values.push(unsafe { result.evaluate()?.holding(&args)? });
        }
        Ok(values)
    }
}

fn rows_in(ty: &dyn SplitType, piece: &Evaluated<'static>) -> Result<usize, Error> {
    match Axis::of(ty).zip(piece.as_vector()) {
        Some((axis, vector)) => of_type(ty, axis.rows_of(vector)),
        None => of_type(ty, ty.count(&piece.clone().into())),
    }
}

fn check_piece(
    call: &Call,
    output: usize,
    ty: &dyn SplitType,
    piece: &Value,
    rows: Option<usize>,
) -> Result<(), Error> {
    let (wanted, split) = &call.outputs[output];
    if piece.ty() != *wanted {
        return Err(broken(
            &call.name,
            format_args!("it gave a piece of type {}, not {wanted}", piece.ty()),
        ));
    }
    let Some(rows) = rows.filter(|_| split.manner.follows_rows() && ty.has_rows_in_pieces()) else {
        return Ok(());
    };
    match rows_in(ty, piece)? {
        found if found == rows => Ok(()),
        found => {
            Err(broken(&call.name, format_args!("it gave {found} rows for a piece of {rows}")))
        }
    }
}
