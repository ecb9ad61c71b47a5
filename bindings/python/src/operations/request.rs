//! A call of a compiled operation, and how its result gets into an array that it names.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use weld_array::{Array, Scalar};

use super::call::bind;
use super::{Call, Catalog, Deferral, Found, Operation, Refusal, Source, assigned, fits, refuse};
use crate::deferred::{Arg, Recipe, Step, Value};
use crate::from_python;

/// What an operation with loops of its own adds to a compilation.
const LOOPS_WEIGHT: u32 = 8;

/// Takes the steps of an operation, and knows which objects stand for them.
pub trait Sink<'py>: Source<'py> {
    /// Accepts a step that involves `size` elements.
    fn admit(&mut self, py: Python<'py>, step: Step, size: usize) -> Deferral<Arc<Step>>;

    /// What stands for the result of a step.
    fn result(&mut self, py: Python<'py>, step: Arc<Step>) -> Deferral<Bound<'py, PyAny>>;

    /// An array to be written as a whole, whose elements are not read. Only its form counts.
    fn target(&mut self, object: &Bound<'py, PyAny>) -> Deferral<Array>;

    /// `step` has the type, the shape and the order of `target`.
    fn write(&mut self, target: &Bound<'py, PyAny>, step: Arc<Step>) -> Deferral<()>;
}

enum Steps {
    One(Step),
    Tuple(Vec<Step>),
}

pub struct Request<'a, 'py> {
    pub operation: Operation,
    /// What NumPy would call, if the result is a new array.
    pub function: &'a Bound<'py, PyAny>,
    pub args: &'a [Bound<'py, PyAny>],
    pub keywords: Option<&'a Bound<'py, PyDict>>,
    /// Whether the result goes to the first argument, as with `+=`.
    pub is_in_place: bool,
}

impl<'py> Request<'_, 'py> {
    /// Whether each argument has a parameter in the table. Any other may ask for a write.
    pub fn is_understood(&self) -> bool {
        bind(self.operation.params, self.args, self.keywords).is_ok()
    }

    /// What a call that is understood writes to, if anything.
    pub fn target(&self) -> Option<Bound<'py, PyAny>> {
        if self.is_in_place {
            return self.args.first().cloned();
        }
        let position = self.operation.params.iter().position(|&param| param == "out");
        let by_position = || self.args.get(position?).cloned();
        let named = self.keywords.and_then(|keywords| keywords.get_item("out").ok()?);
        let out = named.or_else(by_position).filter(|out| !out.is_none())?;
        let only = out
            .cast_exact::<PyTuple>()
            .ok()
            .filter(|all| all.len() == 1 && self.operation.is_ufunc());
        only.and_then(|all| all.get_item(0).ok()).or(Some(out))
    }

    /// Defers the call, and gives what it returns.
    pub fn defer(&self, sink: &mut impl Sink<'py>) -> Deferral<Bound<'py, PyAny>> {
        let (py, (steps, size, mask)) = (self.function.py(), self.steps(sink)?);
        let mut new = |step| sink.admit(py, step, size).and_then(|step| sink.result(py, step));
        match (steps, self.target()) {
            (Steps::Tuple(steps), _) => {
                let parts = steps.into_iter().map(new).collect::<Deferral<Vec<_>>>()?;
                Ok(PyTuple::new(py, parts)?.into_any())
            }
            (Steps::One(_), None) if mask.is_some() => refuse("`where` without `out`"),
            (Steps::One(step), None) => new(step),
            (Steps::One(step), Some(target)) => {
                let form = sink.target(&target)?;
                let old = if mask.is_some() { sink.find(&target)? } else { None };
                let size = size.max(form.known_size());
                let admit = &mut |step| sink.admit(py, step, size);
                let step = self.put_in_target(step, &form, mask.zip(old), admit)?;
                sink.write(&target, step).map(|()| target)
            }
        }
    }

    /// The steps of its result, the number of elements that they involve, and the argument `where`.
    fn steps(&self, source: &mut dyn Source<'py>) -> Deferral<(Steps, usize, Option<Found>)> {
        let operation = self.operation;
        let mut call =
            Call::new(self.function.py(), source, operation.params, self.args, self.keywords)?;
        let array = operation.lower(&mut call)?;
        call.take("out");
        let mask = call.take_any("where").map(|mask| {
            Ok::<_, Refusal>(Found { array: call.array_of(&mask)?, arg: call.arg_of(&mask) })
        });
        let mask = mask.transpose()?;
        call.finish()?;
        if array.rank() == 0 && operation.has(Operation::NO_SCALAR) {
            return Err(Refusal::Native);
        }
        let step_of = |call: &mut Call<'_, 'py>, function: &Bound<'py, PyAny>, array| {
            let mut step = call.step(operation.name, function, array, operation.cost);
            if operation.has(Operation::LOOPS) {
                step.weight = LOOPS_WEIGHT;
            }
            if operation.has(Operation::UNTOUCHED) {
                step.cost = 0.0;
            }
            step
        };
        let Some(others) = call.others.take() else {
            let function = match mask {
                Some(_) => {
                    from_python!(call.py, "weld._replay", "quiet")?.call1((self.function,))?
                }
                None => self.function.clone(),
            };
            return Ok((Steps::One(step_of(&mut call, &function, array)), call.size, mask));
        };
        let parts = from_python!(call.py, "weld._replay", "Parts")?.call1((self.function,))?;
        let part = |(index, array)| Ok(step_of(&mut call, &parts.get_item(index)?, array));
        let steps =
            [array].into_iter().chain(others).enumerate().map(part).collect::<Deferral<_>>()?;
        Ok((Steps::Tuple(steps), call.size, mask))
    }

    /// What `target` holds once the result of `step` is put there. Where a mask is false, it keeps
    /// its old elements. `admit` sees each step in turn.
    fn put_in_target(
        &self,
        step: Step,
        target: &Array,
        mask_and_old: Option<(Found, Found)>,
        admit: &mut dyn FnMut(Step) -> Deferral<Arc<Step>>,
    ) -> Deferral<Arc<Step>> {
        let (py, result) = (self.function.py(), step.array());
        let is_allowed = match self.operation.is_ufunc() {
            true => result.dtype().casts_within_kind(target.dtype()),
            false => {
                (result.dtype(), result.shape()) == (target.dtype(), target.shape())
                    && !self.is_in_place
            }
        };
        if !is_allowed {
            return refuse("writing this result there");
        }
        // An open target keeps its length only if the result is sure to have that.
        let is_first = || self.target().zip(self.args.first()).is_some_and(|(out, a)| out.is(a));
        if target.is_open() && !(result.is_open() && !result.can_fail() && is_first()) {
            return Err(Refusal::NeedsValues);
        }
        if fits(result, target) && mask_and_old.is_none() {
            return admit(step);
        }
        // Nothing may be refused once a step is admitted, since that may have run.
        let mut array = result.cast(target.dtype())?.broadcast_to(target.shape())?;
        if let Some((mask, old)) = &mask_and_old {
            if result.can_fail()
                || mask.array.dtype() != Scalar::Bool.into()
                || result.dtype() != target.dtype()
            {
                return refuse("this `where`");
            }
            array = mask.array.broadcast_to(target.shape())?.choose(array, &old.array)?;
        }
        let mut value = Value::whole(admit(step)?, false);
        if let Some((mask, old)) = mask_and_old {
            let function = Some(Catalog::get(py)?.choose.clone_ref(py));
            let recipe = Recipe {
                function,
                args: vec![mask.arg, Arg::Value(value), old.arg],
                keywords: Vec::new(),
            };
            value = Value::whole(admit(Step::new("where", array, Some(recipe)))?, false);
        }
        admit(assigned(py, target, value.array.clone().into(), Arg::Value(value))?)
    }
}
