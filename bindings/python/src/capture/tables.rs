//! The objects of pandas that a session has put off or has read.

use std::sync::Arc;

use pyo3::prelude::*;
use rustc_hash::FxHashMap;
use weld_frame::Frame;

use super::session::{address, is_referenced};
use crate::deferred::Step;
use crate::pandas::{Chain, Class, Pandas, glue};

type Object<'py> = Bound<'py, PyAny>;

const MOST_COMPUTED_ROWS: usize = 8;

/// Each is by its address.
#[derive(Default)]
pub struct Tables {
    tables: FxHashMap<usize, Known>,
    unfinished: FxHashMap<usize, Unfinished>,
    /// The latest last.
    computed_rows: Vec<ComputedRows>,
}

/// The index of a result, and the lazy rows that it labels. What pandas makes of that result often has
/// the same index, and then lies beside the columns of those rows that are still pending.
struct ComputedRows {
    /// What all views of the index share, and its names.
    identity: [Py<PyAny>; 2],
    rows: Frame,
}

fn identity_of<'py>(table: &Object<'py>) -> PyResult<[Object<'py>; 2]> {
    let index = table.getattr("index")?;
    Ok([index.getattr("_id")?, index.getattr("names")?])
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
        self.tables.is_empty() && self.unfinished.is_empty() && self.computed_rows.is_empty()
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

    /// The lazy rows that a frame or a series has, if they are those of something pending.
    pub fn rows_of(&self, table: &Object<'_>) -> PyResult<Option<&Frame>> {
        let is_pending = |rows: &Frame| {
            let mut pending = self.tables.values().filter(|known| !known.is_filled);
            pending.any(|known| {
                known.step.table().is_some_and(|it| it.shape.frame.is_aligned_with(rows))
            })
        };
        for computed in self.computed_rows.iter().rev().filter(|it| is_pending(&it.rows)) {
            let [id, names] = identity_of(table)?;
            if id.is(&computed.identity[0]) && names.eq(&computed.identity[1])? {
                return Ok(Some(&computed.rows));
            }
        }
        Ok(None)
    }

    /// Has these objects read anew without their lazy rows, whose chain of operations may have
    /// grown too long. Tells whether any had such rows.
    pub fn detach(&mut self, objects: &[Object<'_>]) -> bool {
        let count = self.computed_rows.len();
        for object in objects {
            let Some(known) = self.tables.get(&address(object)).filter(|it| it.is_filled) else {
                continue;
            };
            let frame = &known.step.table().expect("it is one").shape.frame;
            if frame.known_len().is_none() {
                self.computed_rows.retain(|computed| !computed.rows.is_aligned_with(frame));
                self.forget(object);
            }
        }
        self.computed_rows.len() < count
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
            let table = step.table().expect("it is one");
            glue!(py, "building", "fill")?.call1((&object, table.object(py), columns))?;
            let frame = &table.shape.frame;
            if frame.known_len().is_none() {
                let identity = identity_of(object.bind(py))?.map(Bound::unbind);
                let rows = frame.with_columns(Vec::new()).expect("no column is wrong");
                self.computed_rows.push(ComputedRows { identity, rows });
                // What was read on these rows may not be beside anything pending any more.
                let is_on_them = |known: &Known| {
                    known.step.table().is_some_and(|it| it.shape.frame.is_aligned_with(frame))
                };
                self.tables.retain(|_, known| !(known.is_filled && is_on_them(known)));
            }
        }
        self.computed_rows.drain(..self.computed_rows.len().saturating_sub(MOST_COMPUTED_ROWS));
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
        self.computed_rows.clear();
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
            self.computed_rows.clear();
        }
    }
}
