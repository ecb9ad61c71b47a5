//! Operations that are put off. Each is kept twice: as a lazy array for Weld to compile, and as the
//! call for NumPy to make.
//!
//! NumPy makes the calls when compiling would not pay, and when compiled code finds bad data. That
//! code has no effects, so NumPy then raises exactly what it would have raised.

mod policy;
mod replay;
mod step;
mod tables;

use std::sync::Arc;
use std::time::Instant;

use pyo3::exceptions::{PyException, PyMemoryError};
use pyo3::prelude::*;
use rustc_hash::FxHashSet;
use weld::{ErrorKind, GraphExplanation, Object};
use weld_array::{Check, Error, Plan};

use self::policy::Trial;
pub use self::policy::{LONG_RUN, Outlook, Repeats};
pub use self::step::{Arg, Product, Recipe, Site, Step, Value};
use crate::errors::to_python;
use crate::run::run;
use crate::settings::{context, count_fallback};
use crate::split::Raised;

/// What `explain` learns of an evaluation.
#[derive(Default)]
pub struct Account {
    pub explanations: Vec<GraphExplanation>,
    /// Why Weld gave up, so that the library did the work.
    pub error: Option<Error>,
}

/// Why an evaluation ended early.
pub struct Failure {
    pub error: PyErr,
    /// The number of the step that raised it. None if it is no fault of the data.
    pub step: Option<u64>,
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Failure {
        Failure { error, step: None }
    }
}

impl Failure {
    /// What an annotated function has raised, unless a replay is to raise it in its turn.
    fn raised(py: Python<'_>, error: &weld::Error) -> Option<Failure> {
        let Raised { error, step, .. } = Raised::within(error)?;
        let step = if is_of_data(py, error) { Some((*step)?) } else { None };
        Some(Failure { error: error.clone_ref(py), step })
    }
}

/// Whether the plain function would raise it too.
fn is_of_data(py: Python<'_>, error: &PyErr) -> bool {
    error.is_instance_of::<PyException>(py) && !error.is_instance_of::<PyMemoryError>(py)
}

/// Steps that have no value yet, in the order in which they were deferred.
pub struct Batch {
    pub steps: Vec<Arc<Step>>,
    /// Those that must have a value afterwards.
    pub outputs: Vec<Arc<Step>>,
    /// Those that must raise if their data is bad, whether or not they are used.
    checks: Vec<Arc<Step>>,
}

impl Batch {
    pub fn new(mut outputs: Vec<Arc<Step>>, checks: Vec<Arc<Step>>) -> Batch {
        outputs.retain(|step| !step.is_evaluated());
        let mut pending: Vec<_> = outputs.iter().chain(&checks).cloned().collect();
        let (mut steps, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some(step) = pending.pop() {
            if !step.is_evaluated() && seen.insert(step.number) {
                step.each_operand(|operand| pending.push(operand.clone()));
                steps.push(step);
            }
        }
        steps.sort_unstable_by_key(|step| step.number);
        let mut batch = Batch { steps, outputs: Vec::new(), checks };
        batch.add_outputs(outputs);
        batch
    }

    /// They are among its steps.
    pub fn add_outputs(&mut self, more: Vec<Arc<Step>>) {
        self.outputs.extend(more);
        self.outputs.sort_unstable_by_key(|step| step.number);
        self.outputs.dedup_by_key(|step| step.number);
    }

    pub fn includes(&self, step: &Step) -> bool {
        self.steps.binary_search_by_key(&step.number, |own| own.number).is_ok()
    }

    /// The earlier steps that its later ones read, which is where a chain is cut.
    pub fn carried(&self, is_earlier: impl Fn(&Step) -> bool) -> Vec<Arc<Step>> {
        let mut carried = Vec::new();
        for step in self.steps.iter().filter(|step| !is_earlier(step)) {
            step.each_operand(|operand| {
                if is_earlier(operand) && !operand.is_evaluated() {
                    carried.push(operand.clone());
                }
            });
        }
        carried
    }

    pub fn plan(&self) -> weld_array::Result<Plan> {
        Plan::new(
            self.outputs.iter().map(|step| step.array()),
            self.checks.iter().map(|step| step.array()),
        )
    }

    /// Has Weld compute it, and these objects in the same program.
    pub fn run(
        &self,
        py: Python<'_>,
        objects: impl IntoIterator<Item = Object<'static>>,
    ) -> PyResult<weld_array::Result<()>> {
        let outcome = match self.plan().map(|plan| plan.with_objects(objects)) {
            Ok(plan) => run(py, &mut context(), |context| plan.run(context))?,
            Err(error) => Err(error),
        };
        Ok(outcome.map(|()| self.outputs.iter().for_each(|step| step.forget_recipe())))
    }

    /// Has Weld compute it, or else the library, whichever the policy says.
    pub fn evaluate(
        self,
        py: Python<'_>,
        repeats: Repeats,
        compiles_all: bool,
        mut account: Option<&mut Account>,
    ) -> Result<Outlook, Failure> {
        let mut trial = Trial::new(&self.steps, repeats);
        if compiles_all || trial.favours_weld() || self.steps.iter().any(|step| step.needs_weld()) {
            let (start, compiles) = (Instant::now(), weld::stats().compiles);
            let explanations = account.as_mut().map(|account| &mut account.explanations);
            let outcome = match (self.has_tables(), explanations) {
                (true, Some(all)) => self.run_tables(py, true)?.map(|own| *all = own),
                (true, None) => self.run_tables(py, false)?.map(drop),
                (false, all) => {
                    all.into_iter()
                        .for_each(|all| all.extend(self.plan().and_then(|plan| plan.explain())));
                    self.run(py, [])?
                }
            };
            match outcome {
                Ok(()) => {
                    let time = (weld::stats().compiles == compiles).then(|| start.elapsed());
                    return Ok(trial.weld_took(time));
                }
                Err(Error::Weld(error)) if error.kind() == ErrorKind::OutOfMemory => {
                    return Err(to_python(py, error).into());
                }
                Err(Error::Weld(error)) if let Some(failure) = Failure::raised(py, &error) => {
                    return Err(failure);
                }
                // NumPy has a result for such data, and will likely get more of it.
                Err(Error::Failed(Check::NoTies | Check::Ascending)) => {
                    count_fallback();
                    trial.weld_failed();
                }
                Err(Error::Failed(_)) => {}
                Err(_) if self.steps.iter().any(|step| step.needs_weld()) => {}
                Err(error) => {
                    count_fallback();
                    trial.weld_failed();
                    if let Some(account) = account {
                        account.error = Some(error);
                    }
                }
            }
        }
        let (start, Batch { steps, outputs, checks }) = (Instant::now(), self);
        drop((outputs, checks));
        steps.into_iter().try_for_each(|step| replay::replay(py, &step))?;
        Ok(trial.numpy_took(start.elapsed()))
    }
}
