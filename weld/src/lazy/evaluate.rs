//! Runs the programs of a schedule, and gives each result its memory.

use std::sync::Arc;

use weld_data::{Fault, Type};
use weld_runtime::Heap;

use super::Evaluated;
use super::cache::{self, Key};
use super::object::Node;
use super::program::{Program, Structure};
use super::schedule::Schedule;
use super::split::{self, PlannedStage, Stop};
use super::stats::Event;
use super::value::Memory;
use crate::few::Few;
use crate::guard::{on_stack_for, without_panics};
use crate::input::Room;
use crate::variants::Known;
use crate::{Context, Error, ErrorKind, View};

pub type Value = Evaluated<'static>;

/// Gives every root a value, or none. Whoever holds the roots keeps their borrowed data alive.
pub fn evaluate(roots: &[&Node], context: &Context) -> Result<(), Error> {
    let mut schedule = Schedule::of(roots);
    let values = without_panics(|| {
        let in_use = context.begin_program()?;
        let mut heap = in_use.sibling();
        let outcome = match compute(&mut schedule, true, context, &mut heap) {
            Err(Stop::Unfit(error)) => {
                log::debug!("the calls run one by one: {error}");
                compute(&mut schedule, false, context, &mut heap)
            }
            outcome => outcome,
        };
        outcome.map_err(|(Stop::Unfit(error) | Stop::Failed(error))| error)
    })?;
    for (root, &slot) in roots.iter().zip(&schedule.roots) {
        root.complete(values[slot].as_ref().expect("a root's value is kept"));
    }
    Ok(())
}

/// The values of the roots, by their slots. Without `pipes`, no value passes in pieces.
fn compute(
    schedule: &mut Schedule,
    pipes: bool,
    context: &Context,
    heap: &mut Heap,
) -> Result<Vec<Option<Value>>, Stop> {
    let mut values: Vec<_> =
        schedule.slots.iter().map(|slot| slot.state.value().cloned()).collect();
    for stage in split::planned_stages(schedule, pipes) {
        let mut inputs = |slots: &[usize], end: usize| -> Few<_> {
            let input = |&slot: &usize| {
                let is_read_later = schedule.slots[slot].last_use > end;
                let value = if is_read_later { values[slot].clone() } else { values[slot].take() };
                value.expect("an input comes before its readers")
            };
            slots.iter().map(input).collect()
        };
        match stage {
            PlannedStage::Program(stage) => {
                let results =
                    run(&stage.structure, &inputs(&stage.inputs, stage.end), context, heap)?;
                stage
                    .outputs
                    .iter()
                    .zip(results)
                    .for_each(|(&slot, value)| values[slot] = Some(value));
            }
            PlannedStage::Pipeline(stage) => {
                for (slot, value) in
                    split::run(&stage, &inputs(&stage.inputs, stage.end), context, heap)?
                {
                    let (merged, wanted) = (value.ty(), schedule.slots[slot].ty);
                    if merged != wanted {
                        let flaw = format_args!(
                            "a split type has merged a value of type {merged}, not {wanted}"
                        );
                        return Err(Error::new(ErrorKind::Annotation, flaw).into());
                    }
                    values[slot] = Some(value);
                }
            }
        }
    }
    Ok(values)
}

/// Finds the program for these inputs, and runs it.
pub fn run(
    structure: &Arc<Structure>,
    inputs: &[Value],
    context: &Context,
    heap: &mut Heap,
) -> Result<Vec<Value>, Error> {
    let find = |known| cache::program(Key { structure: structure.clone(), known }, context);
    let mut program = find(Known::new())?;
    // SAFETY: these are the program's arguments.
    let known = (program.dimensions.as_ref())
        .map(|all| unsafe { all.known(arguments(&program, inputs).start(), heap) });
    if let Some(known) = known.filter(|known| !known.is_empty()) {
        program = find(known)?;
    }
    if heap.canceller().is_cancelled() {
        return Err(Fault::Cancelled.into());
    }
    Event::Run.count();
    execute(&program, structure, inputs, heap)
}

fn arguments(program: &Program, inputs: &[Value]) -> Room {
    let mut arguments = Room::new(program.arguments.size());
    assert_eq!(inputs.len(), program.arguments.fields().len());
    for (input, (ty, offset)) in inputs.iter().zip(program.arguments.fields()) {
        assert_eq!(input.ty(), ty);
        // SAFETY: the input is a value of the field's type, and so of its size.
        unsafe { input.as_ptr().copy_to(arguments.start_mut().add(offset), ty.size()) };
    }
    arguments
}

pub fn execute(
    program: &Program,
    structure: &Structure,
    inputs: &[Value],
    heap: &mut Heap,
) -> Result<Vec<Value>, Error> {
    let arguments = arguments(program, inputs);
    // SAFETY: the inputs keep alive what the arguments point to, and the results take over from them.
    unsafe {
        let result = program.compiled.run(heap, structure, arguments.start())?;
        fields(program, result, inputs, heap)
    }
}

/// Makes a value of each field of a result. Memory that none of them reaches is freed.
///
/// # Safety
/// `result` is that of a run of `program` in `heap` on `inputs`.
unsafe fn fields(
    program: &Program,
    result: *const u8,
    inputs: &[Value],
    heap: &mut Heap,
) -> Result<Vec<Value>, Error> {
    let mut memory = Memory {
        blocks: heap.take_results(),
        loans: Vec::from_iter(program.constants.clone()),
        has_detours: program.calls_host,
    };
    if !program.compiled.result.is_flat() {
        memory.include(inputs);
    }
    // SAFETY: the result is live, and holds no builder.
    let whole = unsafe { View::new(program.compiled.result, result) };
    let field = |(ty, offset): (Type, usize)| {
        // SAFETY: the field points only into this memory, to what the roots borrow, or to the
        // buffers of C functions.
        on_stack_for(ty, || unsafe {
            let at = whole.address().add(offset);
            Ok(Evaluated::new(ty, at, memory.reached_by(ty, at)))
        })
    };
    whole.ty().fields().map(field).collect()
}
