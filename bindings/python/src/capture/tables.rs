//! The objects of pandas that a session has put off or has read.

use std::sync::Arc;

use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use super::session::{address, is_referenced};
use crate::deferred::Step;
use crate::pandas::{Chain, Class, Pandas, glue};

type Object<'py> = Bound<'py, PyAny>;

/// Each is by its address.
#[derive(Default)]
pub struct Tables {
    tables: FxHashMap<usize, Known>,
    unfinished: FxHashMap<usize, Unfinished>,
}

/// A frame or a series.
struct Known {
    object: Py<PyAny>,
    /// What it holds now.
    step: Arc<Step>,
    /// Whether it has only been read, and so is not waiting for the step.
    is_filled: bool,
    /// The index of its labels, once that has been seen.
    columns: Option<Py<PyAny>>,
}

/// A grouping, a window, or an accessor such as `.str`.
struct Unfinished {
    object: Py<PyAny>,
    chain: Chain,
}

impl Tables {
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty() && self.unfinished.is_empty()
    }

    /// What a frame or a series holds, whether or not it is pending.
    pub fn step_of(&self, object: &Object<'_>) -> Option<&Arc<Step>> {
        self.tables.get(&address(object)).map(|known| &known.step)
    }

    pub fn pending_step_of(&self, object: &Object<'_>) -> Option<&Arc<Step>> {
        self.tables.get(&address(object)).filter(|known| !known.is_filled).map(|known| &known.step)
    }

    pub fn chain_of(&self, object: &Object<'_>) -> Option<&Chain> {
        self.unfinished.get(&address(object)).map(|unfinished| &unfinished.chain)
    }

    /// Whether a frame that other objects may hold is waiting for a write.
    pub fn has_writes(&self, py: Python<'_>) -> bool {
        let is_real = |known: &Known| {
            known
                .object
                .bind(py)
                .getattr("__dict__")
                .is_ok_and(|own| own.is_truthy().unwrap_or(true))
        };
        self.tables.values().any(|known| !known.is_filled && is_real(known))
    }

    /// Makes `step` what an object holds from now on.
    pub fn set(&mut self, object: &Object<'_>, step: Arc<Step>) {
        let (is_filled, own) = (step.is_evaluated(), object.clone().unbind());
        self.tables.insert(address(object), Known { object: own, step, is_filled, columns: None });
    }

    /// Before pandas changes an object that is not pending.
    pub fn forget(&mut self, object: &Object<'_>) {
        self.tables.remove(&address(object));
    }

    pub fn new_unfinished<'py>(
        &mut self,
        py: Python<'py>,
        class: Class,
        chain: Chain,
    ) -> PyResult<Object<'py>> {
        // An indexer holds nothing but its frame.
        let is_indexer = matches!(class, Class::Loc | Class::ILoc);
        let object = if is_indexer { chain.follow(py)? } else { Pandas::blank(py, class)? };
        self.unfinished
            .insert(address(&object), Unfinished { object: object.clone().unbind(), chain });
        Ok(object)
    }

    /// The index of a pending frame's labels, which is `new` unless one has been seen.
    pub fn columns_of<'py>(&mut self, object: &Object<'py>, new: Object<'py>) -> Object<'py> {
        let known = self.tables.get_mut(&address(object)).expect("it is pending");
        known.columns.get_or_insert(new.unbind()).bind(object.py()).clone()
    }

    /// Whether an unfinished object would see a write to `target` that it must not. It looks its
    /// columns up when it is used, where pandas takes those that it names at once.
    pub fn is_in_use(&mut self, target: &Object<'_>, label: Option<&Object<'_>>) -> bool {
        let py = target.py();
        self.drop_unused(py);
        self.unfinished.values().any(|Unfinished { object, chain }| {
            let is_unnamed = |label| {
                chain.start.is(target) && !chain.links.iter().any(|link| link.mentions(py, label))
            };
            !matches!(Pandas::class_of(object.bind(py)), Some(Class::Loc | Class::ILoc))
                && chain.objects(py).iter().any(|object| object.is(target))
                && !label.is_some_and(is_unnamed)
        })
    }

    fn drop_unused(&mut self, py: Python<'_>) {
        self.unfinished.retain(|_, unfinished| is_referenced(py, &unfinished.object));
        self.tables.retain(|_, known| is_referenced(py, &known.object));
    }

    /// The steps whose results can still be read.
    pub fn live_steps(&mut self, py: Python<'_>) -> impl Iterator<Item = Arc<Step>> {
        self.drop_unused(py);
        self.tables.values().filter(|known| !known.is_filled).map(|known| known.step.clone())
    }

    /// Those that are filled are read anew when they are next used.
    pub fn fill_evaluated(&mut self, py: Python<'_>) -> PyResult<()> {
        let done: Vec<_> = self
            .tables
            .extract_if(|_, known| !known.is_filled && known.step.is_evaluated())
            .collect();
        for (_, Known { object, step, columns, .. }) in
            done.into_iter().filter(|(_, known)| is_referenced(py, &known.object))
        {
            let result = step.table().and_then(|table| table.object(py));
            glue!(py, "building", "fill")?.call1((object, result, columns))?;
        }
        Ok(())
    }

    /// Has pandas make an unfinished object, of which no part is pending.
    pub fn finish(&mut self, py: Python<'_>, address: usize) -> PyResult<()> {
        let Some(Unfinished { object, chain }) = self.unfinished.remove(&address) else {
            return Ok(());
        };
        if !matches!(Pandas::class_of(object.bind(py)), Some(Class::Loc | Class::ILoc)) {
            let own = object.bind(py).getattr("__dict__")?;
            own.call_method1("update", (chain.follow(py)?.getattr("__dict__")?,))?;
        }
        Ok(())
    }

    /// Once nothing is pending.
    pub fn finish_all(&mut self, py: Python<'_>) -> PyResult<()> {
        self.tables.clear();
        let all: Vec<_> = self.unfinished.keys().copied().collect();
        all.into_iter().try_for_each(|address| self.finish(py, address))
    }

    /// Forgets the steps from this number on. Their objects become empty.
    pub fn abandon_from(&mut self, py: Python<'_>, first: u64) {
        for (_, known) in self.tables.extract_if(|_, known| known.step.number >= first) {
            _ = glue!(py, "building", "abandon").and_then(|abandon| abandon.call1((known.object,)));
        }
        if first == 0 {
            self.unfinished.clear();
        }
    }
}
