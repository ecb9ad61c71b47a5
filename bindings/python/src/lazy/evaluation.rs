//! Computing lazy values, and showing how.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::intern;
use pyo3::prelude::*;
use weld::Object;

use super::{Lazy, LazyTable, Term};
use crate::deferred::{Account, Arg, Batch, Product, Recipe, Repeats, Step};
use crate::errors::{array_error, to_python};
use crate::from_python;
use crate::numpy::to_numpy_or_scalar;
use crate::pandas::Table;
use crate::settings::min_elements;
use crate::split::value_of;
use crate::values::{Wanted, check_depth};

/// A longer chain of steps is computed, which bounds its memory and its compilation.
const MOST_DEPTH: u32 = 512;

/// A step that was fused away before is stored now, where new work reads it. Otherwise a loop that
/// extends a chain and looks at it would compute, and compile, a longer one in each round.
fn batch_for(outputs: Vec<Arc<Step>>) -> Batch {
    let mut batch = Batch::new(outputs, Vec::new());
    let mut again = batch.carried(|step| step.was_computed.load(Relaxed));
    // A frame may have many columns that nothing reads.
    again.retain(|step| step.table().is_none() && !step.array().is_expanded());
    batch.add_outputs(again);
    batch
}

fn mark_computed(batch: &Batch) {
    batch.steps.iter().for_each(|step| step.was_computed.store(true, Relaxed));
}

/// Gives these steps their values.
pub(super) fn compute(py: Python<'_>, steps: Vec<Arc<Step>>) -> PyResult<()> {
    let batch = batch_for(steps);
    if batch.steps.is_empty() {
        return Ok(());
    }
    mark_computed(&batch);
    evaluate_quietly(py, batch, None)
}

/// What is explained is compiled.
fn evaluate_quietly(py: Python<'_>, batch: Batch, account: Option<&mut Account>) -> PyResult<()> {
    // The `errstate` of now is not that of the operations, so NumPy is as quiet as compiled code.
    let quiet = from_python!(py, "weld._lazy", "without_float_errors")?.call0()?;
    quiet.call_method0(intern!(py, "__enter__"))?;
    let outcome =
        batch.evaluate(py, Repeats::default(), min_elements() == 0 || account.is_some(), account);
    quiet.call_method0(intern!(py, "__exit__"))?;
    outcome.map(drop).map_err(|failure| failure.error)
}

/// A new step, whose operands have at most this depth.
pub(super) fn bounded(py: Python<'_>, step: Step, depth: u32) -> PyResult<Arc<Step>> {
    let step = Arc::new(step);
    if depth >= MOST_DEPTH {
        compute(py, vec![step.clone()])?;
    }
    Ok(step)
}

fn pending_steps(tables: &[Bound<'_, LazyTable>]) -> impl Iterator<Item = Arc<Step>> {
    tables.iter().filter_map(|table| {
        let opaque = || Some(table.get().opaque(table.py())?.get().step());
        table.get().pending().map(|it| it.0).or_else(opaque)
    })
}

/// Computes arrays and frames for good, as one program.
#[pyfunction]
#[pyo3(signature = (arrays, tables = Vec::new()))]
pub fn compute_all(
    py: Python<'_>,
    arrays: Vec<Bound<'_, Lazy>>,
    tables: Vec<Bound<'_, LazyTable>>,
) -> PyResult<()> {
    compute(py, arrays.iter().map(|lazy| lazy.get().step()).chain(pending_steps(&tables)).collect())
}

/// A step that gives an array's elements memory of their own.
fn copy_of(lazy: &Bound<'_, Lazy>) -> PyResult<Arc<Step>> {
    let (py, mut value) = (lazy.py(), lazy.get().value());
    if value.array.is_opaque() {
        return Ok(value.step);
    } else if value.array.rank() > 1 {
        value = lazy.get().closed(py)?;
    }
    let array = value.array.copy_in_order(&value.array.layout().order());
    let array = array.map_err(|error| array_error(py, error))?;
    let function = Some(from_python!(py, "numpy", "array")?.clone().unbind());
    let recipe = Recipe { function, args: vec![Arg::Value(value)], keywords: Vec::new() };
    Ok(Arc::new(Step::new("copy", array, Some(recipe))))
}

/// A step that has the same frame as another, which stays pending when this is evaluated.
fn twin_of(py: Python<'_>, step: Arc<Step>) -> PyResult<Arc<Step>> {
    let Some(table) = step.table() else { return Ok(step) };
    let table = Table::new(table.shape.clone(), None);
    let function = Some(from_python!(py, "copy", "copy")?.clone().unbind());
    let recipe = Recipe { function, args: vec![Arg::Table(step)], keywords: Vec::new() };
    Ok(Arc::new(Step::of("copy", Product::Table(table.into()), Some(recipe))))
}

/// A term itself is never evaluated, so the memory of a result can be given away.
fn wanted_of(term: &Bound<'_, Term>) -> PyResult<Wanted> {
    let (py, object) = (term.py(), &term.get().object);
    check_depth(py, object.ty())?;
    let wanted = Object::fragment("|value| value", [object]).and_then(Wanted::new);
    wanted.map_err(|error| to_python(py, error))
}

type Results<'py> = Vec<Bound<'py, PyAny>>;

/// New values for these arrays and terms, computed as one program. Frames keep theirs.
#[pyfunction]
#[pyo3(signature = (arrays, terms, tables = Vec::new()))]
pub fn evaluate<'py>(
    py: Python<'py>,
    arrays: Vec<Bound<'py, Lazy>>,
    terms: Vec<Bound<'py, Term>>,
    tables: Vec<Bound<'py, LazyTable>>,
) -> PyResult<(Results<'py>, Results<'py>)> {
    let copies = arrays.iter().map(copy_of).collect::<PyResult<Vec<_>>>()?;
    let wanted = terms.iter().map(wanted_of).collect::<PyResult<Vec<_>>>()?;
    let objects = || wanted.iter().flat_map(Wanted::parts);
    let outputs: Vec<_> = copies.iter().cloned().chain(pending_steps(&tables)).collect();
    if wanted.is_empty() || Batch::new(outputs.clone(), Vec::new()).has_tables() {
        compute(py, outputs)?;
    }
    if !wanted.is_empty() {
        let batch = batch_for(copies.clone());
        match batch.run(py, objects().cloned())? {
            Ok(()) => mark_computed(&batch),
            // NumPy has its own result or error for such data, so the arrays are computed apart.
            Err(weld_array::Error::Failed(_)) if !copies.is_empty() => {
                compute(py, copies.clone())?;
                let alone = Batch::new(Vec::new(), Vec::new()).run(py, objects().cloned())?;
                alone.map_err(|error| array_error(py, error))?;
            }
            Err(error) => return Err(array_error(py, error)),
        }
    }
    let result = |step: &Arc<Step>| {
        value_of(py, step.array()).map_or_else(|| to_numpy_or_scalar(py, step.array()), Ok)
    };
    Ok((
        copies.iter().map(result).collect::<PyResult<_>>()?,
        wanted.into_iter().map(|wanted| wanted.into_python(py)).collect::<PyResult<_>>()?,
    ))
}

/// The plan for frames depends on their data, so their work is done, though nothing is stored.
#[pyfunction]
pub fn explain(
    py: Python<'_>,
    arrays: Vec<Bound<'_, Lazy>>,
    terms: Vec<Bound<'_, Term>>,
    tables: Vec<Bound<'_, LazyTable>>,
) -> PyResult<Vec<String>> {
    let steps = arrays.iter().map(|lazy| lazy.get().step()).chain(pending_steps(&tables));
    let (mut batch, mut account) = (batch_for(steps.collect()), Account::default());
    if batch.has_tables() {
        let twins = pending_steps(&tables).map(|step| twin_of(py, step));
        let outputs = arrays.iter().map(copy_of).chain(twins).collect::<PyResult<_>>()?;
        evaluate_quietly(py, Batch::new(outputs, Vec::new()), Some(&mut account))?;
        batch = Batch::new(Vec::new(), Vec::new());
    }
    let mut explanations = account.explanations;
    if explanations.is_empty() || !terms.is_empty() {
        let objects = terms.iter().map(|term| term.get().object.clone());
        let plan = batch.plan().map(|plan| plan.with_objects(objects));
        let report = plan.and_then(|plan| py.detach(|| plan.explain()));
        explanations.push(report.map_err(|error| array_error(py, error))?);
    }
    Ok(explanations.iter().map(ToString::to_string).collect())
}
