//! Defers an operation of pandas, or else makes it safe for pandas to do now.

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;

use super::record::Reader;
use super::session::Session;
use crate::deferred::{Batch, Product, Step};
use crate::operations::{Deferral, Refusal, Sink, refuse};
use crate::pandas::{self, Attempts, Chain, Class, Function, Lowered, Pandas};

type Object<'py> = Bound<'py, PyAny>;

/// An operation on pandas' objects.
pub enum Work<'a, 'py> {
    Chain(&'a Chain),
    Function(&'a Function<'a, 'py>),
}

impl<'py> Work<'_, 'py> {
    fn name(&self) -> &str {
        match self {
            Work::Chain(chain) => match chain.links.last().expect("it has a link").name.as_str() {
                "__getitem__" => "index",
                "__setitem__" | "__setattr__" => "assign",
                name => name,
            },
            Work::Function(function) => function.name,
        }
    }

    /// The first is what it may write to.
    fn objects(&self, py: Python<'py>) -> Vec<Object<'py>> {
        match self {
            Work::Chain(chain) => chain.objects(py),
            Work::Function(Function { args, keywords, .. }) => {
                args.iter().cloned().chain(keywords.iter().flat_map(|all| all.values())).collect()
            }
        }
    }

    /// The column that it assigns, if it does only that.
    fn assigned_label(&self, py: Python<'py>) -> Option<Object<'py>> {
        let Work::Chain(chain) = self else { return None };
        let [link] = &chain.links[..] else { return None };
        link.args.as_ref().filter(|_| link.name == "__setitem__")?.bind(py).get_item(0).ok()
    }
}

impl Reader<'_> {
    /// A frame or a series, which is read only once until the next flush.
    pub(super) fn read_table(&mut self, object: &Object<'_>) -> Deferral<Option<Arc<Step>>> {
        if !Pandas::class_of(object).is_some_and(Class::is_table) {
            return Ok(None);
        }
        if let Some(step) = self.session.opaque_step_of(object) {
            return Err(Refusal::NeedsSteps(vec![step.clone()]));
        }
        // Code may hold `attrs` and change it, at no point where work is ended.
        let attrs = object.getattr(intern!(object.py(), "__dict__"))?.get_item("_attrs");
        if attrs.is_ok_and(|attrs| attrs.is_truthy().unwrap_or(true)) {
            return refuse("a frame with `attrs` or flags");
        }
        if self.session.tables.step_of(object).is_none() {
            self.check_errstate(object.py())?;
            // SAFETY: the session takes all memory to be read, and so ends its work before any write.
            let mut table = unsafe { pandas::read(object)? };
            if let Some(rows) = self.session.tables.rows_of(object)? {
                table.shape.frame = rows.with_columns_of(&table.shape.frame)?;
            }
            self.session.note_read(0..usize::MAX);
            self.session
                .tables
                .set(object, Arc::new(Step::of("read", Product::Table(table.into()), None)));
        }
        Ok(self.session.tables.step_of(object).cloned())
    }

    fn defer<'py>(
        &mut self,
        py: Python<'py>,
        work: &Work<'_, 'py>,
        target: &Object<'py>,
    ) -> Deferral<Object<'py>> {
        let lowered = match work {
            Work::Chain(chain) => chain.lower(py, self)?,
            Work::Function(function) => function.lower(self)?,
        };
        let is_read_only = matches!(lowered, Lowered::ReadOnly(_));
        match (lowered, work) {
            (Lowered::Unfinished(class), Work::Chain(chain)) => {
                Ok(self.session.tables.new_unfinished(py, class, chain.clone_ref(py))?)
            }
            (Lowered::Unfinished(_), _) => unreachable!("a function has a result"),
            (Lowered::Written(step), _) => {
                if self.session.tables.is_in_use(target, work.assigned_label(py).as_ref()) {
                    return Err(Refusal::NeedsWrites);
                }
                // If an earlier step fails, this write must not be made, and those before it must.
                if !self.session.checks.is_empty() {
                    return Err(Refusal::NeedsSteps(Vec::new()));
                }
                let step = self.admit(py, step, usize::MAX)?;
                self.session.tables.set(target, step);
                Ok(if let Work::Function(_) = work {
                    target.clone()
                } else {
                    py.None().into_bound(py)
                })
            }
            (Lowered::Result(step) | Lowered::ReadOnly(step), _) => {
                let step = self.admit(py, step, usize::MAX)?;
                let Some(table) = step.table() else {
                    let array = self.result(py, step)?;
                    if is_read_only {
                        array.call_method1("setflags", (false,))?;
                    }
                    return Ok(array);
                };
                if table.finish.is_some() {
                    self.session.force(py, vec![step.clone()]).map_err(Refusal::Failed)?;
                    return Ok(table.object(py).expect("it is evaluated"));
                }
                let object = Pandas::blank(
                    py,
                    if table.shape.is_series { Class::Series } else { Class::Frame },
                )?;
                self.session.tables.set(&object, step);
                Ok(object)
            }
        }
    }
}

impl Session {
    /// The result of an operation if it is deferred. If not, its operands are safe for pandas to read.
    pub fn record_pandas<'py>(
        &mut self,
        py: Python<'py>,
        work: &Work<'_, 'py>,
    ) -> PyResult<Option<Object<'py>>> {
        // A frame may lie in memory that an array is yet to write.
        if !self.writes.is_empty() || self.is_heavy() {
            self.flush(py)?;
        }
        if let Work::Chain(chain) = work
            && let Some(result) = self.follow_opaque(py, chain)?
        {
            return Ok(Some(result));
        }
        let (objects, least) = (work.objects(py), self.min_elements());
        let (mut survey, mut reason) = (self.survey(&objects, None), None);
        let mut attempts = (survey.is_pending() || survey.largest >= least).then(Attempts::default);
        while let Some(attempts) = &mut attempts {
            match attempts.next(|| Reader::new(self).defer(py, work, &objects[0])) {
                Ok(result) => return Ok(Some(result)),
                Err(Refusal::Asks(question)) if self.answer(py, &question, &survey.deferred)? => {}
                Err(Refusal::NeedsWrites) => self.flush(py)?,
                Err(Refusal::NeedsSteps(steps)) => self.force(py, steps)?,
                Err(Refusal::NeedsValues) if !survey.deferred.is_empty() => {
                    self.force(py, Attempts::lacked(survey.deferred))?
                }
                Err(Refusal::NeedsValues) if self.tables.detach(&objects) => {}
                Err(Refusal::Failed(error)) => return Err(error),
                Err(refusal) => {
                    reason = match refusal {
                        Refusal::Raised(error) => Some(error.to_string()),
                        Refusal::Fallback(reason) => Some(reason),
                        Refusal::NeedsValues => {
                            Some("it aligns indexes, or its type depends on an array".into())
                        }
                        _ => None,
                    };
                    break;
                }
            }
            survey = self.survey(&objects, None);
        }
        drop(survey);
        if let (Work::Chain(chain), Some(_)) = (work, &reason)
            && let Some(result) = self.split_text(py, chain)?
        {
            return Ok(Some(result));
        }
        self.before_pandas(py, work.name(), &objects, reason.as_deref()).map(|()| None)
    }

    /// Before a call that only reads these objects, but may have an effect such as writing a file.
    pub fn before_pandas(
        &mut self,
        py: Python<'_>,
        name: &str,
        objects: &[Object<'_>],
        fallback: Option<&str>,
    ) -> PyResult<()> {
        self.before_effect(py, objects)?;
        match fallback.filter(|_| self.survey(objects, None).largest >= self.min_elements().max(1))
        {
            Some(reason) => self.note_fallback(py, name, reason),
            None => Ok(()),
        }
    }

    /// Tells whether the question has its answer. It gets none while pandas is faster.
    fn answer(
        &mut self,
        py: Python<'_>,
        question: &weld_frame::Question,
        operands: &[Arc<Step>],
    ) -> PyResult<bool> {
        let (batch, explains) =
            (Batch::new(operands.to_vec(), Vec::new()), self.entry.report.is_some());
        let (outlook, account) =
            batch.answer(py, question, self.entry.repeats, self.compiles_all(), explains)?;
        self.note(outlook, 0);
        self.report(py, [("decide", None)].into_iter(), &account)?;
        Ok(matches!(outlook, crate::deferred::Outlook::Compiled { .. }))
    }
}
