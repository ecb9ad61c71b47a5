//! Runs the programs of a schedule, and gives each result its memory.

use weld_data::{Fault, Type};
use weld_runtime::Heap;

use super::Evaluated;
use super::cache::{self, Key};
use super::object::Node;
use super::program::Program;
use super::schedule::{Schedule, Stage};
use super::stats::Event;
use super::value::Memory;
use crate::guard::{on_stack_for, without_panics};
use crate::input::Room;
use crate::variants::Known;
use crate::{Context, Error, View};

type Value = Evaluated<'static>;

/// Gives every root a value, or none. Whoever holds the roots keeps their borrowed data alive.
pub fn evaluate(roots: &[&Node], context: &Context) -> Result<(), Error> {
    let schedule = Schedule::of(roots);
    let values = without_panics(|| compute(&schedule, context))?;
    for (root, &slot) in roots.iter().zip(&schedule.roots) {
        root.complete(values[slot].as_ref().expect("a root's value is kept"));
    }
    Ok(())
}

/// The values of the roots, by their slots.
fn compute(schedule: &Schedule, context: &Context) -> Result<Vec<Option<Value>>, Error> {
    let in_use = context.begin_run()?;
    in_use.canceller().reset();
    let mut heap = in_use.sibling();
    let mut values: Vec<_> =
        schedule.slots.iter().map(|slot| slot.state.value().cloned()).collect();
    for stage in schedule.stages() {
        let last = *stage.steps.last().expect("a program has a step");
        let input = |&slot: &usize| {
            let is_read_later = schedule.slots[slot].last_use > last;
            let value = if is_read_later { values[slot].clone() } else { values[slot].take() };
            value.expect("an input comes before its readers")
        };
        let inputs: Vec<_> = stage.inputs.iter().map(input).collect();
        for (&slot, value) in stage.outputs.iter().zip(run(&stage, &inputs, context, &mut heap)?) {
            values[slot] = Some(value);
        }
    }
    Ok(values)
}

fn run(
    stage: &Stage,
    inputs: &[Value],
    context: &Context,
    heap: &mut Heap,
) -> Result<Vec<Value>, Error> {
    let find = |known| cache::program(Key { structure: stage.structure.clone(), known }, context);
    let mut program = find(Known::new())?;

    let mut arguments = Room::new(program.arguments.size());
    for (input, (ty, offset)) in inputs.iter().zip(program.arguments.fields()) {
        // SAFETY: the input is a value of the field's type, and so of its size.
        unsafe { input.as_ptr().copy_to(arguments.start_mut().add(offset), ty.size()) };
    }
    // SAFETY: these are the program's arguments.
    let known =
        program.dimensions.as_ref().map(|all| unsafe { all.known(arguments.start(), heap) });
    if let Some(known) = known.filter(|known| !known.is_empty()) {
        program = find(known)?;
    }
    if heap.canceller().is_cancelled() {
        return Err(Fault::Cancelled.into());
    }

    Event::Run.count();
    // SAFETY: the inputs keep alive what the arguments point to, and the results take over from them.
    unsafe {
        let result = program.compiled.run(heap, &*stage.structure, arguments.start())?;
        split(&program, result, inputs, heap)
    }
}

/// Makes a value of each field of a result. Memory that none of them reaches is freed.
///
/// # Safety
/// `result` is that of a run of `program` in `heap` on `inputs`.
unsafe fn split(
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
