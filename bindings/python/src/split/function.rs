//! An annotated function of Python's, as the engine takes it.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rustc_hash::{FxBuildHasher, FxHashSet};
use weld::split::{Function, Number, Pieces};
use weld::{ForkSafeMutex, Object};

use super::host::attached;
use super::ports::{Form, Port};
use crate::deferred::Step;
use crate::errors::to_python;
use crate::run::run;
use crate::settings::{context, min_elements};

/// A `weld._split.ports.Annotated`.
#[derive(FromPyObject)]
pub struct Annotated<'py> {
    name: String,
    /// Takes a piece of each input, and gives a list with one of each result.
    on_pieces: Bound<'py, PyAny>,
    /// For each result, a function of the whole arguments.
    pub whole: Option<Bound<'py, PyAny>>,
    /// Each with the position of its argument.
    pub inputs: Vec<(usize, Port<'py>)>,
    /// The new versions of the first inputs, which it changes.
    changed: Vec<Port<'py>>,
    results: Vec<Port<'py>>,
    halo: usize,
    is_thread_safe: bool,
    /// In nanoseconds.
    overhead: u64,
}

impl<'py> Annotated<'py> {
    pub fn outputs(&self) -> impl Iterator<Item = &Port<'py>> {
        self.changed.iter().chain(&self.results)
    }

    /// Each distinct name is kept for good.
    pub fn name(&self) -> &'static str {
        static NAMES: ForkSafeMutex<FxHashSet<&str>> =
            ForkSafeMutex::new(FxHashSet::with_hasher(FxBuildHasher));
        let mut names = NAMES.lock();
        let name = names.get(&*self.name).copied().unwrap_or_else(|| self.name.clone().leak());
        names.insert(name);
        name
    }

    pub fn function(&self) -> PyResult<Function> {
        let (name, on_pieces, changed) =
            (self.name(), self.on_pieces.clone().unbind(), self.changed.len());
        let step = self.whole.is_none().then(Step::next_number);
        let inputs: Vec<_> = self.inputs.iter().map(|input| input.1.form()).collect();
        let results: Vec<_> = self.results.iter().map(Port::form).collect();
        let call = move |py: Python<'_>, pieces: &Pieces<'_>| {
            let piece = |(at, form): (usize, &Form)| {
                // SAFETY: only a changed piece is writable. Whatever views it afterwards holds its
                // value, so the next change is made to a copy.
                form.to_python(py, unsafe { pieces.raw(at) }, at < changed)
            };
            let args = inputs.iter().enumerate().map(piece).collect::<PyResult<Vec<_>>>()?;
            let given: Vec<Bound<'_, PyAny>> =
                on_pieces.bind(py).call1(PyTuple::new(py, args)?)?.extract()?;
            results.iter().zip(given).map(|(form, piece)| form.to_object(piece, name)).collect()
        };
        let mut function =
            Function::new(name, move |pieces| -> weld::split::Outcome<Vec<Object<'_>>> {
                attached(step, |py| call(py, pieces))
            });
        for (at, (_, port)) in self.inputs.iter().enumerate() {
            let split = port.split(step)?;
            function = if at < changed { function.changes(split) } else { function.takes(split) };
        }
        for port in &self.results {
            function = function.gives(port.form().ty(), port.split(step)?);
        }
        let overhead = Duration::from_nanos(if min_elements() == 0 { 0 } else { self.overhead });
        let function = function.halo(Number::Fixed(self.halo)).overhead(overhead);
        Ok(if self.is_thread_safe { function } else { function.not_thread_safe() })
    }
}

/// Raises unless a function gives the same on these inputs whole and in random pieces.
#[pyfunction]
pub fn check_pieces<'py>(
    py: Python<'py>,
    annotated: Annotated<'py>,
    inputs: Vec<Bound<'py, PyAny>>,
    rounds: u64,
) -> PyResult<()> {
    let object = |((_, port), input): (&(usize, Port<'py>), Bound<'py, PyAny>)| {
        let is_flat = matches!(port.form(), Form::Array { shape, .. } if shape.len() == 1);
        let input = if is_flat { input.call_method1("reshape", (-1,))? } else { input };
        port.form().to_object(input, &annotated.name)
    };
    let objects = annotated.inputs.iter().zip(inputs).map(object).collect::<PyResult<Vec<_>>>()?;
    let function = annotated.function()?;
    run(py, &mut context(), |context| function.check(&objects, 0..rounds, context))?
        .map_err(|error| to_python(py, error))
}
