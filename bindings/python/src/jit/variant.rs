//! A function's kernel for one kind of call, and a run of it.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use pyo3::ffi;
use pyo3::prelude::*;
use weld::ForkSafeMutex;
use weld_loops::{CallClass, Class, Ending, Joinable, Kernel, LoopReport, Rivalry, Run, Team};

use super::exceptions::{located, of_compiler, of_operation, of_statement};
use super::export::Exporter;
use super::guards::{Call, Guards};
use super::import::{Imported, Loan, Terms, Unfit, import};
use super::objects::{Object, PausedCollector, Sort};
use super::surroundings::{History, Surveyed, survey};
use crate::run::{Stopper, Watch};
use crate::settings::{min_elements, settings};

pub struct Variant {
    kernel: Kernel,
    guards: Guards,
    terms: Terms,
    /// The classes whose arrays shared memory when it was compiled.
    overlapping: Vec<Class>,
    exceptions: Vec<Py<PyAny>>,
    rivalry: ForkSafeMutex<Rivalry>,
}

impl Variant {
    /// It gives none if what the call reads has changed meanwhile.
    pub fn compile(call: &Call<'_, '_>, history: &History) -> PyResult<Option<Variant>> {
        let py = call.py();
        let Surveyed { program, guards, exceptions, mixes_access } = survey(call, history)?;
        let kernel = py.detach(|| Kernel::compile(&program)).map_err(|it| of_compiler(py, it))?;
        let terms = Terms { changes_containers: kernel.inputs().has_changes(), mixes_access };
        let (overlapping, rivalry) = (Vec::new(), ForkSafeMutex::new(Rivalry::default()));
        let variant = Variant { kernel, guards, terms, overlapping, exceptions, rivalry };
        // The program may have united more classes, so only an import can name those that overlap.
        Ok(variant.overlapping_in(call)?.map(|overlapping| Variant { overlapping, ..variant }))
    }

    pub fn loops(&self) -> &[LoopReport] {
        self.kernel.loops()
    }

    /// The function as a fragment, if the call has no inputs but its arguments and it can be one.
    pub fn joinable(&self, call: &Call<'_, '_>) -> PyResult<Option<&Joinable>> {
        let joinable = self.kernel.joinable().map_err(|it| of_compiler(call.py(), it))?;
        Ok(joinable.filter(|_| self.kernel.inputs().fields().len() == call.args.len()))
    }

    pub fn fits(&self, call: &Call<'_, '_>) -> PyResult<bool> {
        Ok(self.overlapping_in(call)?.is_some_and(|classes| classes == self.overlapping))
    }

    /// Imports the inputs without a run. If they fit, it gives the classes that overlap.
    fn overlapping_in(&self, call: &Call<'_, '_>) -> PyResult<Option<Vec<Class>>> {
        let Some(inputs) = self.guards.inputs(call) else { return Ok(None) };
        let team = Team::new(settings(), false);
        let mut run = self.kernel.begin(&team, 0).map_err(|it| of_operation(call.py(), &it))?;
        let imported = self.import(call, &mut run, &inputs)?;
        Ok(imported.map(|imported| imported.overlapping))
    }

    fn import<'py>(
        &self,
        call: &Call<'_, 'py>,
        run: &mut Run<'_>,
        inputs: &[Object<'py>],
    ) -> PyResult<Option<Imported<'_, 'py>>> {
        let (py, layout) = (call.py(), self.kernel.inputs());
        // SAFETY: each run here is one of this kernel.
        match unsafe { import(py, call.known, run, layout, self.terms, inputs) } {
            Ok(imported) => Ok(Some(imported)),
            Err(Unfit::Mismatch) => Ok(None),
            Err(Unfit::Raised(raised)) => Err(of_operation(py, &raised)),
            Err(Unfit::Error(error)) => Err(*error),
        }
    }

    /// Makes the call. If it does not fit, nothing has happened and there is no result.
    pub fn call<'py>(&self, call: &Call<'_, 'py>) -> PyResult<Option<Object<'py>>> {
        let Some(inputs) = self.guards.inputs(call) else { return Ok(None) };
        if !self.kernel.is_proportional() || min_elements() == 0 {
            return self.run(call, &inputs, None);
        }
        // Asking any other object could run the user's code.
        let length = |input: &Object<'_>| match call.known.sort_of(input) {
            Some(Sort::Container(_) | Sort::Tuple | Sort::Range | Sort::Str) => {
                input.len().unwrap_or(0)
            }
            _ => 0,
        };
        let class = CallClass::of(inputs.iter().map(|it| (it.get_type_ptr().addr(), length(it))));
        let start = Instant::now();
        if self.rivalry.lock().favours_cpython(class) {
            let result = call.function.call(call.args, call.keywords)?;
            self.rivalry.lock().cpython_took(class, start.elapsed());
            return Ok(Some(result));
        }
        let mut running = Duration::ZERO;
        let result = self.run(call, &inputs, Some(&mut running))?;
        if result.is_some() {
            self.rivalry.lock().compiled_took(class, start.elapsed(), running);
        }
        Ok(result)
    }

    /// `running` gets the time of the kernel alone.
    fn run<'py>(
        &self,
        call: &Call<'_, 'py>,
        inputs: &[Object<'py>],
        running: Option<&mut Duration>,
    ) -> PyResult<Option<Object<'py>>> {
        let (py, signals) = (call.py(), Signals::default());
        let team = &Team::new(settings(), min_elements() == 0);
        let stopper = Stopper::Loops(team.interrupter().clone());
        let _watch = Watch::begin(&stopper);
        py.check_signals()?;
        let should_stop = || signals.should_stop();
        // SAFETY: the thread is attached.
        let most_calls = unsafe { ffi::Py_GetRecursionLimit() } as usize;
        let mut run = self.kernel.begin(team, most_calls).map_err(|it| of_operation(py, &it))?;
        let imported = self.import(call, &mut run, inputs)?;
        let Some(mut imported) = imported.filter(|it| it.overlapping == self.overlapping) else {
            return Ok(None);
        };
        let loan = signals.loan.get_or_init(|| std::mem::take(&mut imported.loan));

        let timing = running.map(|running| (running, Instant::now()));
        // SAFETY: the import has written all inputs and compared their classes. `inputs` keeps what
        // cannot change alive, and the GIL keeps the rest still.
        let ending = unsafe {
            if imported.needs_lock {
                run.finish(&should_stop)
            } else {
                py.detach(|| run.finish(&should_stop))
            }
        };
        timing.into_iter().for_each(|(running, start)| *running = start.elapsed());

        let paused = PausedCollector::new(py);
        let mut exporter = Exporter::new(py, call.known, &run, loan, &imported.arrays);
        // SAFETY: the values are the run's, and Python code has run only with the loan secured.
        let (outcome, written) = unsafe {
            let outcome = match &ending {
                Ending::Returned(value) | Ending::Raised(_, value, _) => exporter.stored(*value),
                Ending::Failed(..) => Ok(py.None().into_bound(py)),
            };
            (outcome, imported.changeable.iter().try_for_each(|it| exporter.write_back(it)))
        };
        drop((paused, exporter));

        let outcome = written.and(outcome)?;
        let (error, location) = match (ending, signals.raised.get()) {
            (Ending::Failed(_, location), Some(error)) => (error.clone_ref(py), location),
            (_, Some(error)) => return Err(error.clone_ref(py)),
            (Ending::Returned(_), None) => return Ok(Some(outcome)),
            (Ending::Failed(raised, location), None) => (of_operation(py, &raised), location),
            (Ending::Raised(class, _, location), None) => {
                (of_statement(class, &self.exceptions, outcome), location)
            }
        };
        Err(located(py, error, &location))
    }
}

/// Lets Python's handlers of signals run in the middle of a run.
#[derive(Default)]
struct Signals {
    loan: OnceLock<Loan>,
    /// What a handler has raised.
    raised: OnceLock<PyErr>,
}

impl Signals {
    fn should_stop(&self) -> bool {
        Python::attach(|py| {
            if let Some(loan) = self.loan.get() {
                // SAFETY: no Python code has run since the import, or none that could free these.
                unsafe { loan.secure(py) };
            }
            if let Err(error) = py.check_signals() {
                self.raised.get_or_init(|| error);
            }
            self.raised.get().is_some()
        })
    }
}
