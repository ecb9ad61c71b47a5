//! The work that a thread has put off.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyList;
use rustc_hash::{FxHashMap, FxHashSet};
use weld_array::{DType, Layout};

use super::profile::{Idleness, Tally};
use super::tables::Tables;
use crate::deferred::{Account, Batch, Failure, Outlook, Repeats, Step, Value};
use crate::errors::array_error;
use crate::from_python;
use crate::numpy::{NdArray, abandon, fill, move_view, overlap, placeholder, scalar_placeholder};
use crate::settings::{context, is_steady, min_elements};
use crate::split::value_of;

/// With more ranges than this, all memory counts as being read.
const MOST_READS: usize = 256;

thread_local! {
    static SESSION: RefCell<Session> = RefCell::default();
}

/// Nothing but NumPy and finalizers runs within `work`.
pub fn with_session<T>(work: impl FnOnce(&mut Session) -> T) -> T {
    SESSION.with_borrow_mut(work)
}

/// False in a finalizer or a signal handler that has interrupted the session.
pub fn is_session_free() -> bool {
    SESSION.try_with(|session| session.try_borrow_mut().is_ok()).unwrap_or(false)
}

#[derive(Default)]
pub struct Session {
    /// By the address of the placeholder.
    deferred: FxHashMap<usize, Deferred>,
    /// The placeholder of each view.
    views: FxHashMap<usize, usize>,
    pub tables: Tables,
    /// To real memory, the oldest first.
    pub writes: Vec<Write>,
    /// The steps that can fail on their data, and have not run.
    pub checks: Vec<Arc<Step>>,
    /// The real memory that pending steps may read.
    reads: FxHashSet<Range<usize>>,
    /// That of the steps since work was last cut off.
    pub weight: u32,
    /// Whether an error must be raised at once, as within `try` or `with`.
    pub is_guarded: bool,
    pub entry: Entry,
    /// The last `zip` or `enumerate` that runs no foreign code, and the arrays that it reads.
    pub plain_iterator: Option<(Py<PyAny>, Vec<Py<PyAny>>)>,
    /// What is left of the loop that has just gone back to its original code.
    pub rest_of_loop: Option<Py<PyAny>>,
}

/// A call of a fused function from code that is not rewritten.
#[derive(Default)]
pub struct Entry {
    /// What the memory of its arguments belongs to.
    pub lenders: Vec<Py<PyAny>>,
    pub repeats: Repeats,
    /// Whether so many calls like it will follow that any compilation pays.
    pub is_repeated: bool,
    /// Whether nothing can close or change any memory that it reads.
    pub is_sealed: bool,
    pub tally: Tally,
    pub idle_calls: Idleness,
    /// The code of the rewritten functions that it is in, and whether one was called within `try` or
    /// `with`.
    pub callees: Vec<usize>,
    pub is_guarded: bool,
    /// Whether any of those functions has shared a variable with a closure.
    pub has_cells: bool,
    /// Whether an evaluation has been interrupted, and none has ended since.
    pub is_interrupted: bool,
    /// The events, if the call is being explained.
    pub report: Option<Py<PyList>>,
}

struct Deferred {
    object: Py<PyAny>,
    /// What it holds now, in the order of its memory.
    step: Arc<Step>,
    views: Vec<Py<PyAny>>,
}

pub struct Write {
    pub target: Py<PyAny>,
    pub extent: Range<usize>,
    pub origin: usize,
    pub dtype: DType,
    pub layout: Layout,
    pub step: Arc<Step>,
}

pub fn address(object: &Bound<'_, PyAny>) -> usize {
    object.as_ptr().addr()
}

pub fn is_referenced(py: Python<'_>, object: &Py<PyAny>) -> bool {
    // SAFETY: the object is alive, and the thread is attached.
    unsafe { pyo3::ffi::Py_REFCNT(object.bind(py).as_ptr()) > 1 }
}

impl Session {
    pub fn is_empty(&self) -> bool {
        self.deferred.is_empty()
            && self.tables.is_empty()
            && self.writes.is_empty()
            && self.checks.is_empty()
    }

    pub fn min_elements(&self) -> usize {
        if self.entry.report.is_some() { 0 } else { min_elements() }
    }

    pub fn compiles_all(&self) -> bool {
        self.min_elements() == 0 || self.entry.is_repeated || is_steady()
    }

    fn owner(&self, object: &Bound<'_, PyAny>) -> Option<&Deferred> {
        self.deferred.get(self.views.get(&address(object)).unwrap_or(&address(object)))
    }

    /// The step that a placeholder, or a view of one, waits for.
    pub fn step_of(&self, object: &Bound<'_, PyAny>) -> Option<&Arc<Step>> {
        self.owner(object).map(|deferred| &deferred.step)
    }

    /// What a placeholder, or a view of one, holds.
    pub fn value_of(&self, object: &Bound<'_, PyAny>) -> Option<Value> {
        self.owner(object).map(|deferred| deferred.value(object))
    }

    pub fn new_placeholder<'py>(
        &mut self,
        py: Python<'py>,
        step: Arc<Step>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (dtype, mut layout) = (step.array().dtype(), step.array().layout().clone());
        if step.array().is_open() {
            layout.shape[0] = 0;
        }
        let object = if layout.shape.is_empty() {
            scalar_placeholder(py, dtype)?
        } else {
            placeholder(py, dtype, &layout)?
        };
        self.deferred.insert(
            address(&object),
            Deferred { object: object.clone().unbind(), step, views: Vec::new() },
        );
        Ok(object)
    }

    /// The step that an object without contents waits for, if an annotated function gives it.
    pub fn opaque_step_of(&self, object: &Bound<'_, PyAny>) -> Option<&Arc<Step>> {
        self.step_of(object).filter(|step| step.array().is_opaque())
    }

    /// Such an object, if the step is pending and gives one of a class that can have them.
    pub fn new_blank<'py>(
        &mut self,
        py: Python<'py>,
        step: &Arc<Step>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        if !step.array().is_opaque() || step.is_evaluated() {
            return Ok(None);
        }
        let blank = from_python!(py, "weld._split.blanks", "blank")?.call1((step.sample(py),))?;
        if blank.is_none() {
            return Ok(None);
        }
        let (object, step) = (blank.clone().unbind(), step.clone());
        self.deferred.insert(address(&blank), Deferred { object, step, views: Vec::new() });
        Ok(Some(blank))
    }

    /// `view` points into the memory of `of`, which may be a placeholder or a view of one.
    pub fn add_view(&mut self, of: &Bound<'_, PyAny>, view: &Bound<'_, PyAny>) {
        let root = self.views.get(&address(of)).copied().unwrap_or(address(of));
        if self.owner(view).is_none()
            && let Some(deferred) = self.deferred.get_mut(&root)
        {
            deferred.views.push(view.clone().unbind());
            self.views.insert(address(view), root);
        }
    }

    /// Makes `step`, which has the order of the target's memory, what the target holds from now on.
    pub fn write(&mut self, target: NdArray<'_, '_>, step: Arc<Step>) -> PyResult<()> {
        let (py, object) = (target.object().py(), target.object());
        if let Some(Value { step: old, array, .. }) = self.value_of(object) {
            if array.is_open()
                || (array.layout().is_dense()
                    && array.layout().size() == old.array().layout().size())
            {
                let root = self.views.get(&address(object)).copied().unwrap_or(address(object));
                self.deferred.entry(root).and_modify(|deferred| deferred.step = step);
                return Ok(());
            }
            self.force(py, vec![old])?;
        }
        let (dtype, layout) = target.describe().expect("it has been read");
        let (origin, extent) = (target.origin().addr(), target.extent());
        // An earlier write must remain if a check between the two fails.
        let last_check = self.checks.last().map(|check| check.number);
        let is_covered =
            |old: &Write| (old.origin, old.dtype) == (origin, dtype) && old.layout.is_same(&layout);
        self.writes.retain(|old| !is_covered(old) || Some(old.step.number) < last_check);
        self.writes.push(Write {
            target: object.clone().unbind(),
            extent,
            origin,
            dtype,
            layout,
            step,
        });
        Ok(())
    }

    pub fn note_read(&mut self, extent: Range<usize>) {
        if self.reads.len() >= MOST_READS {
            self.reads.clear();
            self.reads.insert(0..usize::MAX);
        }
        self.reads.insert(extent);
    }

    pub fn is_read(&self, extent: &Range<usize>) -> bool {
        self.reads.iter().any(|read| overlap(read, extent))
    }

    /// The last pending write that may touch this memory.
    pub fn write_over(&self, extent: &Range<usize>) -> Option<&Write> {
        self.writes.iter().rev().find(|write| overlap(&write.extent, extent))
    }

    /// The steps whose results can still be read. Placeholders that only the session holds are dropped.
    pub fn live_steps(&mut self, py: Python<'_>) -> Vec<Arc<Step>> {
        let tables: Vec<_> = self.tables.live_steps(py).collect();
        self.deferred.retain(|_, deferred| {
            // A view holds its base, which is older.
            for at in (0..deferred.views.len()).rev() {
                if !is_referenced(py, &deferred.views[at]) {
                    self.views.remove(&deferred.views.remove(at).as_ptr().addr());
                }
            }
            !deferred.views.is_empty() || is_referenced(py, &deferred.object)
        });
        let written = self.writes.iter().map(|write| &write.step);
        self.deferred
            .values()
            .map(|deferred| &deferred.step)
            .chain(written)
            .cloned()
            .chain(tables)
            .collect()
    }

    /// Computes some steps, and makes the pending checks. Other work stays pending, but for live
    /// results on the way, which would otherwise be computed again.
    pub fn force(&mut self, py: Python<'_>, wanted: Vec<Arc<Step>>) -> PyResult<()> {
        let mut batch = Batch::new(wanted, self.checks.clone());
        if batch.steps.is_empty() {
            return self.fill_evaluated(py);
        }
        let mut live = self.live_steps(py);
        // A frame may have many columns that nothing reads.
        live.retain(|step| {
            batch.includes(step) && step.table().is_none() && !step.array().is_expanded()
        });
        batch.add_outputs(live);
        self.evaluate(py, batch)
    }

    /// Ends all pending work, so that any code may run.
    pub fn flush(&mut self, py: Python<'_>) -> PyResult<()> {
        if self.is_empty() {
            self.reads.clear();
            self.weight = 0;
            return Ok(());
        }
        let batch = Batch::new(self.live_steps(py), self.checks.clone());
        self.evaluate(py, batch)?;
        for write in std::mem::take(&mut self.writes) {
            let origin = NdArray::of(write.target.bind(py)).expect("it is an array").origin();
            // SAFETY: `Reader::target` has checked it, and nothing has seen it since.
            let written = unsafe { write.step.array().write_to(origin, &write.layout, &context()) };
            written.map_err(|error| array_error(py, error))?;
        }
        self.reads.clear();
        self.weight = 0;
        self.tables.finish_all(py)
    }

    fn evaluate(&mut self, py: Python<'_>, batch: Batch) -> PyResult<()> {
        let steps = batch.steps.len();
        if steps > 0 {
            let explains = self.entry.report.is_some();
            let (reported, mut account) =
                (explains.then(|| batch.steps.clone()), Account::default());
            let (repeats, compiles_all) = (self.entry.repeats, self.compiles_all());
            let outcome =
                batch.evaluate(py, repeats, compiles_all, explains.then_some(&mut account));
            let named = reported.iter().flatten().map(|step| (step.name, step.site.as_ref()));
            self.report(py, named, &account)?;
            self.entry.is_interrupted = matches!(outcome, Err(Failure { step: None, .. }));
            match outcome {
                Ok(outlook) => self.note(outlook, steps),
                Err(Failure { error, step }) => {
                    step.into_iter().for_each(|failed| self.abandon_from(py, failed));
                    return Err(error);
                }
            }
        }
        self.checks.clear();
        self.fill_evaluated(py)
    }

    pub fn note(&mut self, outlook: Outlook, steps: usize) {
        if let Outlook::Compiled { .. } = outlook {
            self.entry.repeats.unobserved = 0;
        }
        self.entry.tally.note(outlook, steps);
    }

    fn fill_evaluated(&mut self, py: Python<'_>) -> PyResult<()> {
        let done: Vec<_> =
            self.deferred.extract_if(|_, deferred| deferred.step.is_evaluated()).collect();
        for (_, deferred) in done {
            let object = deferred.object.bind(py);
            if let Some(value) = value_of(py, deferred.step.array()) {
                from_python!(py, "weld._split.blanks", "fill")?.call1((object, value))?;
                continue;
            }
            let old = NdArray::of(object).map(|root| (root, root.origin().addr()));
            fill(object, &deferred.value(object).array)?;
            let Some((root, old)) = old else { continue };
            self.note_read(root.extent());
            for view in &deferred.views {
                self.views.remove(&view.as_ptr().addr());
                let bytes = root.origin().addr().wrapping_sub(old) as isize;
                move_view(NdArray::of(view.bind(py)).expect("a view is an array"), bytes);
            }
        }
        self.tables.fill_evaluated(py)
    }

    /// Forgets the steps from this number on, which the plain function would never have reached.
    pub fn abandon_from(&mut self, py: Python<'_>, first: u64) {
        self.tables.abandon_from(py, first);
        self.checks.retain(|step| step.number < first);
        self.writes.retain(|write| write.step.number < first);
        for (_, deferred) in self.deferred.extract_if(|_, deferred| deferred.step.number >= first) {
            deferred.views.iter().for_each(|view| _ = self.views.remove(&view.as_ptr().addr()));
            deferred
                .views
                .iter()
                .chain([&deferred.object])
                .for_each(|object| abandon(object.bind(py)));
        }
    }
}

impl Deferred {
    /// `object` is the placeholder or one of its views.
    fn value(&self, object: &Bound<'_, PyAny>) -> Value {
        let (whole, root) = (&self.step.array(), NdArray::of(self.object.bind(object.py())));
        let Some((root, view)) = root.zip(NdArray::of(object)).filter(|_| !whole.is_open()) else {
            return Value::whole(self.step.clone(), root.is_none());
        };
        let form = view.describe_from(root.origin().addr());
        let (_, layout) = form.expect("a placeholder has a compiled type");
        let array = whole.with_layout(layout).expect("a view lies within its placeholder");
        Value { step: self.step.clone(), array, is_scalar: false }
    }
}
