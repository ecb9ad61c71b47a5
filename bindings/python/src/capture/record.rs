//! Defers an operation, or else makes it safe for NumPy to do now.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use weld_array::Scalar;

use super::session::Session;
use crate::deferred::{Arg, Site, Step, Value};
use crate::from_python;
use crate::numpy::{NdArray, to_numpy_or_scalar};
use crate::operations::{Deferral, Found, Operation, Refusal, Request, Sink, Source, refuse};
use crate::split::value_of;

/// Without a loop to cut it at, work is ended at this weight.
const MOST_WEIGHT: u32 = 1024;

/// Reads the operands of one operation.
pub struct Reader<'a> {
    pub session: &'a mut Session,
    pub(super) has_pending: bool,
    /// Whether memory is involved that could be unmapped before the next flush.
    is_urgent: bool,
}

impl<'py> Source<'py> for Reader<'_> {
    fn find(&mut self, object: &Bound<'py, PyAny>) -> Deferral<Option<Found>> {
        let pending = match (self.session.value_of(object), NdArray::of(object)) {
            (Some(value), _) if value.array.is_opaque() => {
                return Err(Refusal::NeedsSteps(vec![value.step]));
            }
            (Some(value), _) => value,
            (None, None) => return Ok(None),
            (None, Some(array)) => {
                self.note_owner(array);
                let Some(written) = self.written(array)? else {
                    self.session.note_read(array.extent());
                    // SAFETY: until it has been read, the session lets nothing write there or unmap it.
                    let array = unsafe { array.lend()? };
                    return Ok(Some(Found { array, arg: Arg::Object(object.clone().unbind()) }));
                };
                written
            }
        };
        self.has_pending = true;
        Ok(Some(Found { array: pending.array.clone(), arg: Arg::Value(pending) }))
    }

    fn is_deferred(&self, object: &Bound<'py, PyAny>) -> bool {
        self.session.step_of(object).or(self.session.tables.pending_step_of(object)).is_some()
    }

    fn table(&mut self, object: &Bound<'py, PyAny>) -> Deferral<Option<Arc<Step>>> {
        self.read_table(object)
    }
}

impl<'a> Reader<'a> {
    pub fn new(session: &'a mut Session) -> Reader<'a> {
        Reader { session, has_pending: false, is_urgent: false }
    }

    /// Only foreign code changes the answer, and then nothing is pending.
    pub fn check_errstate(&self, py: Python<'_>) -> Deferral<()> {
        if !self.session.is_empty()
            || from_python!(py, "weld._replay", "may_defer")?.call0()?.is_truthy()?
        {
            return Ok(());
        }
        Err(Refusal::Fallback(
            "`errstate` or a warning filter asks for floating-point errors".into(),
        ))
    }

    fn note_owner(&mut self, array: NdArray<'_, '_>) {
        let is_lent = |owner: Bound<'_, PyAny>| {
            self.session.entry.lenders.iter().any(|lender| lender.is(&owner))
        };
        self.is_urgent |=
            !self.session.entry.is_sealed && !array.foreign_owner().is_none_or(is_lent);
    }

    /// What a pending write will put in real memory.
    fn written(&self, array: NdArray<'_, '_>) -> Deferral<Option<Value>> {
        let extent = array.extent();
        let Some(write) = self.session.write_over(&extent) else { return Ok(None) };
        let (dtype, layout) = array.describe_from(write.origin)?;
        let is_within = write.extent.start <= extent.start && extent.end <= write.extent.end;
        let array = match dtype == write.dtype {
            true if layout.is_same(&write.layout) => write.step.array().clone(),
            true if is_within && write.layout.is_dense() => {
                write.step.array().with_layout(layout)?
            }
            _ => return Err(Refusal::NeedsWrites),
        };
        Ok(Some(Value { step: write.step.clone(), array, is_scalar: false }))
    }
}

impl<'py> Sink<'py> for Reader<'_> {
    fn admit(&mut self, py: Python<'py>, mut step: Step, size: usize) -> Deferral<Arc<Step>> {
        let array = step.table().is_none().then(|| step.array());
        let is_small = size < self.session.min_elements() && !self.has_pending;
        if is_small || array.is_some_and(|array| array.layout().size() == 0) {
            return Err(Refusal::Native);
        }
        self.check_errstate(py)?;
        let (session, can_fail) = (&mut *self.session, array.is_some_and(|array| array.can_fail()));
        if can_fail || session.entry.report.is_some() {
            step.site = Site::current(py);
        }
        session.weight += step.weight;
        session.entry.tally.deferred += 1;
        let step = Arc::new(step);
        session.checks.extend(can_fail.then(|| step.clone()));
        self.has_pending = true;
        if self.is_urgent || (can_fail && session.is_guarded) {
            session.force(py, vec![step.clone()]).map_err(Refusal::Failed)?;
        }
        Ok(step)
    }

    /// A placeholder, unless the step has run.
    fn result(&mut self, py: Python<'py>, step: Arc<Step>) -> Deferral<Bound<'py, PyAny>> {
        if let Some(blank) = self.session.new_blank(py, &step)? {
            return Ok(blank);
        }
        if step.array().is_opaque()
            || step.array().rank() == 0 && step.array().dtype() == Scalar::Bool.into()
        {
            self.session.force(py, vec![step.clone()]).map_err(Refusal::Failed)?;
        }
        if !step.is_evaluated() {
            return Ok(self.session.new_placeholder(py, step)?);
        }
        let result =
            value_of(py, step.array()).map_or_else(|| to_numpy_or_scalar(py, step.array()), Ok)?;
        NdArray::of(&result).into_iter().for_each(|array| self.session.note_read(array.extent()));
        Ok(result)
    }

    fn write(&mut self, target: &Bound<'py, PyAny>, step: Arc<Step>) -> Deferral<()> {
        self.session
            .write(NdArray::of(target).expect("it is a target"), step)
            .map_err(Refusal::Failed)?;
        if self.is_urgent {
            self.session.flush(target.py()).map_err(Refusal::Failed)
        } else {
            Ok(())
        }
    }

    fn target(&mut self, object: &Bound<'py, PyAny>) -> Deferral<weld_array::Array> {
        let Some(array) = NdArray::of(object).filter(|array| array.is_writable()) else {
            return refuse("writing to this object");
        };
        let (dtype, layout) = array.describe()?;
        if !layout.is_injective() || layout.shape.is_empty() {
            return refuse("writing to an array of this layout");
        }
        if let Some(value) = self.session.value_of(object) {
            self.has_pending = true;
            return Ok(value.array);
        }
        self.note_owner(array);
        // SAFETY: it is never evaluated.
        Ok(unsafe { weld_array::Array::from_raw(dtype, array.origin(), layout, ()) })
    }
}

impl Session {
    pub fn is_heavy(&self) -> bool {
        self.weight > MOST_WEIGHT
    }

    /// Tries `defer` on an operation with these arguments. If that gives nothing, they are safe for
    /// NumPy to read.
    pub fn record<'py, T>(
        &mut self,
        py: Python<'py>,
        (name, creates): (&str, bool),
        args: &[Bound<'py, PyAny>],
        keywords: Option<&Bound<'py, PyDict>>,
        mut defer: impl FnMut(&mut Reader<'_>) -> Deferral<T>,
    ) -> PyResult<Option<T>> {
        if self.is_heavy() {
            self.flush(py)?;
        }
        let (mut survey, least) = (self.survey(args, keywords), self.min_elements());
        let is_large = survey.arrays > 0 && survey.largest >= least && survey.largest > 0;
        let is_candidate = creates
            || survey.is_pending()
            || (survey.arrays > 0 && survey.combined.max(survey.largest) >= least);
        // Each refusal that asks for something is met once, after which it cannot recur.
        for _ in 0..if is_candidate { 4 } else { 0 } {
            let reason = match defer(&mut Reader::new(self)) {
                Ok(result) => return Ok(Some(result)),
                Err(Refusal::NeedsWrites) => self.flush(py).map(|()| None)?,
                Err(Refusal::NeedsValues) => {
                    survey.deferred.retain(|step| step.is_open_or_scalar());
                    self.force(py, survey.deferred).map(|()| None)?
                }
                Err(Refusal::NeedsSteps(steps)) => self.force(py, steps).map(|()| None)?,
                Err(Refusal::Failed(error)) => return Err(error),
                Err(Refusal::Raised(error)) => Some(Some(error.to_string())),
                Err(Refusal::Fallback(reason)) => Some(Some(reason)),
                Err(Refusal::Native | Refusal::Asks(_)) => Some(None),
            };
            survey = self.survey(args, keywords);
            let Some(reason) = reason else { continue };
            reason
                .filter(|_| is_large)
                .map_or(Ok(()), |reason| self.note_fallback(py, name, &reason))?;
            break;
        }
        self.settle(py, survey).map(|()| None)
    }

    /// The result of an operation if it is deferred. If not, NumPy may do it now.
    pub fn operate<'py>(
        &mut self,
        request: &Request<'_, 'py>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, operation, target) = (request.function.py(), request.operation, request.target());
        let what = (operation.name, operation.has(Operation::CREATES));
        let result =
            self.record(py, what, request.args, request.keywords, |reader| request.defer(reader))?;
        if result.is_some() || self.is_empty() {
            return Ok(result);
        }
        if !request.is_understood() && self.survey(request.args, request.keywords).arrays > 0 {
            self.flush(py)?;
        } else if let Some(target) = &target {
            self.before_writing(target)?;
        }
        Ok(None)
    }
}
