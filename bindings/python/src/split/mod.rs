//! Calls of annotated functions, as steps. `weld/_split/calls.py` matches a call with its annotation.
//!
//! | Part | Where |
//! |---|---|
//! | the call on plain values | `wrapper.rs` |
//! | the few rows on which a function shows what it gives | `samples.rs` |
//! | the function as the engine takes it | `function.rs` |
//! | pieces, to and from Python | `ports.rs` |
//! | Python on the engine's threads, and its split types | `host.rs` |

mod function;
mod host;
mod ports;
mod samples;
mod wrapper;

use std::sync::Arc;

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use weld_array::Array;

use self::function::Annotated;
pub use self::function::check_pieces;
pub use self::host::{Raised, object_of, value_of};
pub use self::wrapper::Splittable;
use crate::deferred::{Arg, Recipe, Step, Value};
use crate::from_python;
use crate::numpy::{NdArray, dtype_of, overlap, to_numpy, to_numpy_or_scalar};
use crate::operations::{Catalog, Deferral, Found, Refusal, Sink, assigned, fits};

type Object<'py> = Bound<'py, PyAny>;

/// The nanoseconds for an element: the least that any function takes, and about what a special one does.
const COSTS: [f32; 2] = [1.0, 25.0];

/// A sink that can also put off what is no array.
pub trait Splitter<'py>: Sink<'py> {
    /// The step that an object waits for, if that gives a host's value.
    fn opaque(&mut self, object: &Object<'py>) -> Option<Arc<Step>>;

    /// Whether a call on this many elements would be admitted.
    fn is_worthwhile(&self, py: Python<'py>, size: usize) -> Deferral<()>;
}

#[expect(clippy::large_enum_variant, reason = "a call has few, and most are arrays")]
enum Operand<'py> {
    /// One of a compiled type.
    Array(Found),
    Pending(Arc<Step>),
    Plain(Object<'py>),
}

/// Whether Weld has vectors for the elements of this type.
#[pyfunction]
pub fn is_compiled(dtype: &Bound<'_, PyArrayDescr>) -> bool {
    dtype_of(dtype).is_some()
}

#[pyfunction]
pub fn is_compiled_ufunc(function: &Object<'_>) -> PyResult<bool> {
    Ok(Catalog::get(function.py())?.function(function).is_some())
}

/// Whether pieces of a column of text can be searched for a pattern one by one.
#[pyfunction]
pub fn is_row_wise(pattern: &Bound<'_, PyString>) -> bool {
    pattern.to_str().is_ok_and(weld_frame::is_row_wise)
}

impl<'py> Operand<'py> {
    fn of(sink: &mut impl Splitter<'py>, object: &Object<'py>) -> Deferral<Operand<'py>> {
        if let Some(step) = sink.opaque(object) {
            return Ok(
                value_of(object.py(), step.array()).map_or(Operand::Pending(step), Operand::Plain)
            );
        }
        if NdArray::of(object).is_some_and(|array| array.describe().is_err()) {
            return Ok(Operand::Plain(object.clone()));
        }
        Ok(sink.find(object)?.map_or_else(|| Operand::Plain(object.clone()), Operand::Array))
    }

    /// What the annotation is matched with.
    fn description(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        match self {
            Operand::Plain(object) => Ok(object.clone()),
            Operand::Pending(step) => Ok(step.sample(py).expect("a call leaves one")),
            Operand::Array(Found { array, .. }) => {
                let mut shape: Vec<_> = array.shape().iter().copied().map(Some).collect();
                shape.iter_mut().take(usize::from(array.is_open())).for_each(|rows| *rows = None);
                let is_in_order = array.layout().order().is_sorted();
                from_python!(py, "weld._split.values", "Held")?.call1((
                    PyTuple::new(py, shape)?,
                    py.None(),
                    is_in_order,
                ))
            }
        }
    }

    fn whole(&self, py: Python<'py>) -> Deferral<Object<'py>> {
        match self {
            Operand::Plain(object) => Ok(object.clone()),
            Operand::Array(Found { arg: Arg::Value(value), .. }) if value.step.is_evaluated() => {
                let convert = if value.is_scalar { to_numpy_or_scalar } else { to_numpy };
                Ok(convert(py, &value.array)?)
            }
            Operand::Array(Found { arg: Arg::Value(value), .. }) => {
                Err(Refusal::NeedsSteps(vec![value.step.clone()]))
            }
            Operand::Array(Found { arg: Arg::Object(object), .. }) => Ok(object.bind(py).clone()),
            Operand::Array(_) => unreachable!("an array is an object or a value"),
            Operand::Pending(step) => Err(Refusal::NeedsSteps(vec![step.clone()])),
        }
    }

    fn pending_step(&self) -> Option<Arc<Step>> {
        match self {
            Operand::Array(Found { arg: Arg::Value(value), .. }) => Some(value.step.clone()),
            Operand::Pending(step) => Some(step.clone()),
            _ => None,
        }
        .filter(|step| !step.is_evaluated())
    }

    fn arg(&self, py: Python<'py>) -> Arg {
        match self {
            Operand::Array(found) => found.arg.clone_ref(py),
            Operand::Pending(step) => Arg::Value(Value::whole(step.clone(), false)),
            Operand::Plain(object) => Arg::Object(object.clone().unbind()),
        }
    }
}

/// Defers `call`, a `weld._split.calls.Call`, and gives what it returns.
pub fn defer<'py>(sink: &mut impl Splitter<'py>, call: &Object<'py>) -> Deferral<Object<'py>> {
    let (py, objects) = (call.py(), call.getattr("values")?.extract::<Vec<Object<'py>>>()?);
    let operands = objects.iter().map(|it| Operand::of(sink, it)).collect::<Deferral<Vec<_>>>()?;
    let pending: Vec<_> = operands.iter().filter_map(Operand::pending_step).collect();
    // Where Python gives nothing, the values may help, and else the call is made as it is.
    let ask = |name: &str, given: Vec<Object<'py>>| match call.call_method1(name, (given,)) {
        Ok(answer) if !answer.is_none() => Ok(answer),
        Ok(_) if pending.is_empty() => Err(Refusal::Native),
        Ok(_) => Err(Refusal::NeedsSteps(pending.clone())),
        Err(error) => Err(Refusal::Failed(error)),
    };

    let described = operands.iter().map(|it| it.description(py)).collect::<PyResult<_>>()?;
    let (size, axes, changed): (usize, Vec<_>, Vec<usize>) = ask("match", described)?.extract()?;
    sink.is_worthwhile(py, size)?;
    let targets =
        changed.iter().map(|&at| sink.target(&objects[at])).collect::<Deferral<Vec<_>>>()?;
    if changed.iter().any(|&at| is_aliased(sink, &objects, &operands, at)) {
        return Err(Refusal::Native);
    }
    let given = operands.iter().zip(axes).map(|pair| match pair {
        (Operand::Array(found), Some((axis, rows))) => samples::of(py, &found.arg, axis, rows),
        (pending @ Operand::Pending(_), Some(_)) => Ok(pending.description(py)?),
        (other, _) => other.whole(py),
    });
    let annotated: Annotated<'py> = ask("rehearse", all_of(given)?)?.extract()?;

    let input = |(at, port): &(usize, ports::Port<'py>)| match &operands[*at] {
        Operand::Array(found) if port.is_vector() => found.array.clone(),
        Operand::Pending(step) => step.array().clone(),
        _ => Array::opaque(object_of(port.value.clone())),
    };
    let inputs: Vec<_> = annotated.inputs.iter().map(input).collect();
    let forms: Vec<_> = annotated.outputs().map(ports::Port::output).collect();
    let arrays = Array::call(annotated.function()?, &inputs, &forms)?;

    let mut results = Vec::new();
    for (number, (array, port)) in arrays.into_iter().zip(annotated.outputs()).enumerate() {
        // The library may replay a call of its own functions whole.
        let function = annotated.whole.as_ref().map(|parts| parts.get_item(number)).transpose()?;
        let args = operands.iter().map(|it| it.arg(py)).collect();
        let recipe = Recipe { function: function.map(Bound::unbind), args, keywords: Vec::new() };
        let mut step = Step::new(annotated.name(), array, Some(recipe));
        step.cost = COSTS[usize::from(annotated.whole.is_some())] * size as f32;
        step.set_sample(port.value.clone());
        let mut step = sink.admit(py, step, size)?;
        let Some(target) = targets.get(number) else {
            results.push(sink.result(py, step)?);
            continue;
        };
        if !fits(step.array(), target) {
            let value = Value::whole(step, false);
            let ordered = assigned(py, target, value.array.clone().into(), Arg::Value(value))?;
            step = sink.admit(py, ordered, size)?;
        }
        sink.write(&objects[changed[number]], step)?;
    }
    Ok(call.call_method1("returned", (results,))?)
}

/// Asks for all steps that any of them needs at once.
fn all_of<T>(outcomes: impl Iterator<Item = Deferral<T>>) -> Deferral<Vec<T>> {
    let (mut all, mut needed) = (Vec::new(), Vec::new());
    for outcome in outcomes {
        match outcome {
            Err(Refusal::NeedsSteps(steps)) => needed.extend(steps),
            other => all.push(other?),
        }
    }
    if needed.is_empty() { Ok(all) } else { Err(Refusal::NeedsSteps(needed)) }
}

/// Whether another argument may see a write to this one. The same object twice is one argument.
fn is_aliased<'py>(
    sink: &impl Splitter<'py>,
    objects: &[Object<'py>],
    operands: &[Operand<'py>],
    changed: usize,
) -> bool {
    let step = |at: usize| match &operands[at] {
        Operand::Array(Found { arg: Arg::Value(value), .. }) => Some(Arc::as_ptr(&value.step)),
        _ => None,
    };
    let extent = |at: usize| {
        NdArray::of(&objects[at]).filter(|_| !sink.is_deferred(&objects[at])).map(NdArray::extent)
    };
    (0..objects.len()).filter(|&at| !objects[at].is(&objects[changed])).any(|other| {
        step(other).is_some() && step(other) == step(changed)
            || extent(other).zip(extent(changed)).is_some_and(|(a, b)| overlap(&a, &b))
    })
}
