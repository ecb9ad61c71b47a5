//! pandas' operations on lazy frames and series, as steps.
//!
//! Arguments have the native parts of lazy values in them, and nothing else that could change.
//! Each function gives a word and what goes with it, or nothing if pandas has to do the work.

use std::sync::atomic::Ordering::Relaxed;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::array::{Kind, Lazy};
use super::evaluation::{bounded, compute};
use super::stand_ins::StandIns;
use super::steps::may_defer;
use super::table::LazyTable;
use crate::deferred::{Batch, Outlook, Repeats};
use crate::operations::{Catalog, Deferral, Refusal};
use crate::pandas::{Attempts, Chain, Function, Lowered, Pandas, READING_THE_CALLER, Route};
use crate::settings::{count_fallback, min_elements};

type Object<'py> = Bound<'py, PyAny>;
type Answer<'py> = Option<(&'static str, Object<'py>)>;
/// A call of a method, or without arguments an attribute.
type Link<'py> = (String, Option<Vec<Object<'py>>>, Bound<'py, PyDict>);

fn attempt<'py>(
    py: Python<'py>,
    lower: impl Fn(&mut StandIns<'py>) -> Deferral<Lowered>,
) -> PyResult<Answer<'py>> {
    let mut attempts = may_defer(py)?.then(Attempts::default);
    while let Some(attempts) = &mut attempts {
        let mut operands = StandIns::default();
        match attempts.next(|| lower(&mut operands)) {
            Ok(lowered) => return answer_for(py, lowered, operands.depth).map(Some),
            Err(Refusal::Asks(question)) => {
                let batch = Batch::new(operands.pending, Vec::new());
                let (outlook, _) =
                    batch.answer(py, &question, Repeats::default(), min_elements() == 0, false)?;
                if !matches!(outlook, Outlook::Compiled { .. }) {
                    return Ok(None);
                }
            }
            Err(Refusal::NeedsSteps(steps)) => compute(py, steps)?,
            Err(Refusal::NeedsValues) if !operands.pending.is_empty() => {
                compute(py, Attempts::lacked(operands.pending))?
            }
            Err(Refusal::Failed(error)) => return Err(error),
            Err(Refusal::Native) => return Ok(None),
            Err(_) => break,
        }
    }
    count_fallback();
    Ok(None)
}

fn answer_for<'py>(
    py: Python<'py>,
    lowered: Lowered,
    depth: u32,
) -> PyResult<(&'static str, Object<'py>)> {
    let (word, step, is_read_only) = match lowered {
        Lowered::Unfinished(class) => {
            return Ok(("unfinished", Pandas::class(py, class).clone()));
        }
        Lowered::Written(step) => ("written", step, false),
        Lowered::Result(step) => ("result", step, false),
        Lowered::ReadOnly(step) => ("result", step, true),
    };
    let step = bounded(py, step, depth)?;
    let result = match step.table() {
        Some(table) if table.finish.is_some() => {
            compute(py, vec![step.clone()])?;
            table.object(py).expect("it is evaluated")
        }
        Some(_) => LazyTable::result(step, depth).into_bound_py_any(py)?,
        None => {
            // If pandas computes it, it may be a view of a column.
            step.is_lent.store(true, Relaxed);
            let mut array = Lazy::result(step, depth);
            array.kind = if is_read_only { Kind::ReadOnly } else { array.kind };
            array.into_bound_py_any(py)?
        }
    };
    Ok((word, result))
}

/// The calls that lead from a frame or a series to a result, or to the class of something unfinished.
#[pyfunction]
pub fn follow<'py>(start: Object<'py>, links: Vec<Link<'py>>) -> PyResult<Answer<'py>> {
    let py = start.py();
    attempt(py, |operands| {
        let mut chain = Chain::new(&operands.of(&start)?);
        for (name, args, keywords) in &links {
            let args = args.as_ref().map(|args| operands.of_all(args)).transpose()?;
            chain = chain.with(py, name, args.as_deref(), Some(&operands.of_dict(keywords)?))?;
        }
        chain.lower(py, operands)
    })
}

/// An operator, by its name in `operator`.
#[pyfunction]
pub fn operate<'py>(
    py: Python<'py>,
    name: &str,
    args: Vec<Object<'py>>,
    is_in_place: bool,
) -> PyResult<Answer<'py>> {
    let operator = Catalog::get(py)?.operator(name);
    let (name, function) = (operator.operation.name, operator.plain.bind(py));
    attempt(py, |operands| {
        if let (true, Ok(target)) = (is_in_place, args[0].cast()) {
            operands.of_table(target, true)?;
        }
        let args = &operands.of_all(&args)?;
        Function { name, function, args, keywords: None, is_in_place }.lower(operands)
    })
}

/// One of NumPy's or pandas' functions. That may come to a method, or to a call on arrays.
#[pyfunction]
pub fn apply<'py>(
    function: &Object<'py>,
    args: Vec<Object<'py>>,
    keywords: &Bound<'py, PyDict>,
) -> PyResult<Answer<'py>> {
    let py = function.py();
    let route = match Pandas::function(function) {
        Some(name @ ("concat" | "cut")) => Some(Route::Function(name)),
        Some(name) => Some(Route::Method(name, Some(keywords.clone()))),
        None => Route::of(function, &StandIns::default().of_all(&args)?, !keywords.is_empty())?,
    };
    match route {
        Some(Route::Function(name)) => attempt(py, |operands| {
            let (args, keywords) = (&operands.of_all(&args)?, &operands.of_dict(keywords)?);
            let keywords = Some(keywords).filter(|all| !all.is_empty());
            Function { name, function, args, keywords, is_in_place: false }.lower(operands)
        }),
        Some(Route::Method(name, keywords)) if let [start, rest @ ..] = &args[..] => {
            let keywords = keywords.unwrap_or_else(|| PyDict::new(py));
            follow(start.clone(), vec![(name.into(), Some(rest.to_vec()), keywords)])
        }
        Some(Route::OnArrays) => Ok(Some(("on arrays", py.None().into_bound(py)))),
        _ => {
            count_fallback();
            Ok(None)
        }
    }
}

/// Whether a call of pandas' method of this name only reads.
#[pyfunction]
pub fn is_pure(name: &str, keywords: &Bound<'_, PyDict>) -> PyResult<bool> {
    // A lazy frame has put the caller's variables among the keywords.
    if name == "__len__" || READING_THE_CALLER.contains(&name) {
        return Ok(!keywords.get_item("inplace")?.map_or(Ok(false), |it| it.is_truthy())?);
    }
    Ok(Pandas::is_pure(name, Some(keywords)))
}
