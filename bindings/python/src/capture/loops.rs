//! The iterators of rewritten loops. Between two rounds they keep the pending work small, and send a
//! loop that gains nothing back to its original code.

use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyRange, PyString};

use super::dispatch::Dispatcher;
use super::expose::{is_container, is_number};
use super::profile::Idleness;
use super::session::Session;
use crate::cluster::is_in_use;
use crate::deferred::{Batch, Step};
use crate::from_python;
use crate::numpy::NdArray;
use crate::pandas::Pandas;

/// Work of this weight is cut off, so that a long loop runs one program again and again.
const CUT_WEIGHT: u32 = 128;
/// With more results than this, all are computed.
const MOST_LIVE: usize = 32;
const MOST_IDLE_ROUNDS: u32 = 24;

#[pyclass(module = "weld._native")]
pub struct Loop {
    dispatcher: Dispatcher,
    /// A `while` has none.
    iterator: Option<Py<PyIterator>>,
    /// The arrays that it reads. None if it runs foreign code.
    arrays: Option<Vec<Py<PyAny>>>,
    depth: usize,
    may_give_up: bool,
    /// The number of the first step of the round that is running.
    first_step: u64,
    idle_rounds: Idleness,
}

/// The arrays that iterating over an object reads, unless that may run foreign code.
pub fn arrays_read_by<'py>(
    session: &Session,
    object: &Bound<'py, PyAny>,
) -> Option<Vec<Bound<'py, PyAny>>> {
    let py = object.py();
    if let Some((_, arrays)) = session.plain_iterator.as_ref().filter(|plain| plain.0.is(object)) {
        return Some(arrays.iter().map(|array| array.bind(py).clone()).collect());
    }
    if NdArray::of(object).is_some() {
        return Some(vec![object.clone()]);
    }
    let is_plain = is_container(object)
        || is_number(object)
        || object.is_exact_instance_of::<PyRange>()
        || object.is_exact_instance_of::<PyString>()
        || Pandas::is_inert(object)
        || from_python!(py, "weld._source", "DICT_VIEWS")
            .and_then(|views| views.contains(object.get_type()))
            .ok()?;
    is_plain.then(Vec::new)
}

impl Loop {
    pub fn endless(dispatcher: Dispatcher) -> Loop {
        let (arrays, first_step) = (Some(Vec::new()), Step::next_number());
        Loop {
            dispatcher,
            iterator: None,
            arrays,
            depth: 0,
            may_give_up: true,
            first_step,
            idle_rounds: Idleness::default(),
        }
    }

    pub fn over(
        dispatcher: Dispatcher,
        object: &Bound<'_, PyAny>,
        depth: usize,
        may_give_up: bool,
    ) -> PyResult<Loop> {
        let arrays = dispatcher.session(|session| {
            let arrays = arrays_read_by(session, object);
            session.plain_iterator = None;
            match &arrays {
                Some(arrays) => session.before_reading(object.py(), arrays)?,
                None => session.flush(object.py())?,
            }
            Ok::<_, PyErr>(arrays.map(|arrays| arrays.into_iter().map(Bound::unbind).collect()))
        })?;
        Ok(Loop {
            iterator: Some(object.try_iter()?.unbind()),
            arrays,
            depth,
            may_give_up,
            ..Loop::endless(dispatcher)
        })
    }

    /// Tells whether the loop goes on as it is rewritten.
    fn between_rounds(&mut self, py: Python<'_>, session: &mut Session) -> PyResult<bool> {
        if session.weight >= CUT_WEIGHT {
            session.cut(py, self.first_step)?;
        }
        self.first_step = Step::next_number();
        let may_give_up = self.may_give_up && !is_in_use();
        if may_give_up && self.idle_rounds.tick(&session.entry.tally) > MOST_IDLE_ROUNDS {
            session.flush(py)?;
            session.rest_of_loop = self.iterator.take().map(Py::into_any);
            return Ok(false);
        }
        match &self.arrays {
            Some(arrays) => arrays.iter().try_for_each(|array| {
                session.before_reading(py, std::slice::from_ref(array.bind(py)))
            })?,
            None => session.flush(py)?,
        }
        Ok(true)
    }
}

#[pymethods]
impl Loop {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let dispatcher = self.dispatcher;
        if !dispatcher.session(|session| self.between_rounds(py, session))? {
            return Ok(None);
        }
        let Some(iterator) = &self.iterator else { return Ok(Some(py.None().into_bound(py))) };
        let item = iterator.bind(py).clone().next().transpose()?;
        if let Some(item) = item.as_ref().filter(|_| self.depth > 0) {
            dispatcher.session(|session| session.before_unpacking(item, self.depth))?;
        }
        Ok(item)
    }
}

impl Session {
    /// Computes the state of a loop: the earlier results that the round from `first_step` on has read.
    /// Its own variables may be mere temporaries, so they stay pending.
    fn cut(&mut self, py: Python<'_>, first_step: u64) -> PyResult<()> {
        let live = self.live_steps(py);
        if live.len() > MOST_LIVE {
            drop(live);
            return self.flush(py);
        }
        let state = Batch::new(live, Vec::new()).carried(|step| step.number < first_step);
        self.weight = 0;
        self.force(py, state)
    }
}
