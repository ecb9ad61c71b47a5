//! NumPy's operations on lazy arrays, as steps. Each gives nothing if NumPy has to do it.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use weld_array::{Array, Scalar};

use super::array::{Kind, Lazy};
use super::evaluation::{bounded, compute};
use crate::deferred::{Arg, Step, Value};
use crate::from_python;
use crate::numpy::NdArray;
use crate::operations::{
    Catalog, Deferral, Found, Key, Known, Refusal, Request, Sink, Source, assigned_at, assignment,
    indexed, refuse,
};
use crate::settings::count_fallback;
use crate::split::Splitter;
use crate::values::proper_booleans;

type Object<'py> = Bound<'py, PyAny>;

/// Reads lazy operands, and copies plain ones.
#[derive(Default)]
struct Reader {
    depth: u32,
    /// Those whose values would make the operation possible.
    unsettled: Vec<Arc<Step>>,
}

fn lazy_in<'py>(object: &Object<'py>) -> Option<Bound<'py, Lazy>> {
    let py = object.py();
    let class = from_python!(py, "weld._lazy", "LazyArray").ok()?;
    let native = || object.getattr(pyo3::intern!(py, "_native")).ok()?.cast_into().ok();
    object.get_type().is(class).then(native)?
}

pub(super) fn copied(plain: NdArray<'_, '_>) -> Deferral<Found> {
    let (dtype, _) = plain.describe()?;
    let mut copy = plain.object().call_method1("copy", ("K",))?;
    // If NumPy computes the step, it may hand the bytes on.
    if dtype == Scalar::Bool.into() {
        copy = proper_booleans(copy)?;
    }
    // SAFETY: no one else has the copy.
    let array = unsafe { NdArray::of(&copy).expect("it is an array").lend()? };
    Ok(Found { array, arg: Arg::Object(copy.unbind()) })
}

pub(super) fn may_defer(py: Python<'_>) -> PyResult<bool> {
    from_python!(py, "weld._replay", "may_defer")?.call0()?.is_truthy()
}

impl<'py> Source<'py> for Reader {
    fn find(&mut self, object: &Object<'py>) -> Deferral<Option<Found>> {
        if let Some(lazy) = lazy_in(object) {
            let value = self.read(lazy.get());
            self.depth = self.depth.max(lazy.get().depth());
            return Ok(Some(Found { array: value.array.clone(), arg: Arg::Value(value) }));
        }
        NdArray::of(object).map(copied).transpose()
    }

    fn is_deferred(&self, _: &Object<'py>) -> bool {
        false
    }
}

impl Reader {
    fn read(&mut self, lazy: &Lazy) -> Value {
        let value = lazy.value();
        self.unsettled.extend(value.array.is_open().then(|| value.step.clone()));
        value
    }
}

impl<'py> Sink<'py> for Reader {
    fn admit(&mut self, py: Python<'py>, step: Step, _: usize) -> Deferral<Arc<Step>> {
        bounded(py, step, self.depth).map_err(Refusal::Failed)
    }

    fn result(&mut self, py: Python<'py>, step: Arc<Step>) -> Deferral<Object<'py>> {
        let class = match step.array().is_opaque() {
            true => from_python!(py, "weld._split.lazy", "result")?,
            false => from_python!(py, "weld._lazy", "LazyArray")?,
        };
        Ok(class.call1((Lazy::result(step, self.depth),))?)
    }

    /// A step can only stand for all of a buffer, so NumPy writes to a part of one.
    fn target(&mut self, object: &Object<'py>) -> Deferral<Array> {
        let Some(lazy) = lazy_in(object) else { return refuse("writing to a plain array") };
        let Value { step, array, .. } = self.read(lazy.get());
        let (layout, buffer) = (array.layout(), step.array().settled());
        if lazy.get().kind != Kind::Writable {
            Err(Refusal::Native)
        } else if array.is_open() {
            Err(Refusal::NeedsValues)
        } else if layout.is_dense() && layout.size() == buffer.layout().size() {
            Ok(array)
        } else {
            Err(Refusal::Native)
        }
    }

    fn write(&mut self, target: &Object<'py>, step: Arc<Step>) -> Deferral<()> {
        lazy_in(target).expect("it is a target").get().replace(step, self.depth + 1);
        Ok(())
    }
}

/// What is no array comes as its native part.
impl<'py> Splitter<'py> for Reader {
    fn opaque(&mut self, object: &Object<'py>) -> Option<Arc<Step>> {
        let lazy = object.cast::<Lazy>().ok()?.get();
        self.depth = self.depth.max(lazy.depth());
        Some(lazy.step())
    }

    fn is_worthwhile(&self, _: Python<'py>, _: usize) -> Deferral<()> {
        Ok(())
    }
}

/// In a tuple of one, what the call of an annotated function returns.
#[pyfunction]
pub fn split<'py>(call: &Object<'py>) -> PyResult<Option<(Object<'py>,)>> {
    Ok(attempt(call.py(), |reader| crate::split::defer(reader, call))?.map(|result| (result,)))
}

fn attempt<T>(
    py: Python<'_>,
    mut defer: impl FnMut(&mut Reader) -> Deferral<T>,
) -> PyResult<Option<T>> {
    if !may_defer(py)? {
        count_fallback();
        return Ok(None);
    }
    loop {
        let mut reader = Reader::default();
        match defer(&mut reader) {
            Ok(result) => return Ok(Some(result)),
            Err(Refusal::NeedsValues) if !reader.unsettled.is_empty() => {
                compute(py, reader.unsettled)?;
            }
            Err(Refusal::NeedsSteps(steps)) => compute(py, steps)?,
            Err(Refusal::Failed(error) | Refusal::Raised(error)) => return Err(error),
            Err(refusal) => {
                matches!(refusal, Refusal::Fallback(_)).then(count_fallback);
                return Ok(None);
            }
        }
    }
}

/// Defers a call of one of NumPy's functions, or of a method if `function` is its name. Gives
/// what that returns, or a word for what needs no elements.
#[pyfunction]
pub fn defer<'py>(
    function: &Object<'py>,
    args: Vec<Object<'py>>,
    keywords: &Bound<'py, PyDict>,
) -> PyResult<Option<Object<'py>>> {
    let (py, catalog) = (function.py(), Catalog::get(function.py())?);
    let known = match function.extract::<&str>() {
        Ok(name) => catalog.method(name).map(|(known, unbound)| (known, unbound.bind(py))),
        Err(_) => catalog.function(function).map(|known| (known, function)),
    };
    let word = |word: &str| Ok(Some(word.into_pyobject(py)?.into_any()));
    let (operation, function) = match known {
        Some((Known::Operation(operation), function)) => (operation, function),
        Some((Known::View | Known::Reshape, _)) => return word("view"),
        Some((Known::Measure, _)) => return word("measure"),
        Some((Known::Pure, _)) => return Ok(None),
        None if function.get_type().is(&catalog.ufunc_type) => return word("split"),
        _ => {
            count_fallback();
            return Ok(None);
        }
    };
    let request =
        Request { operation, function, args: &args, keywords: Some(keywords), is_in_place: false };
    attempt(py, |reader| request.defer(reader))
}

/// The result of an index with arrays in it.
#[pyfunction]
pub fn index<'py>(array: Object<'py>, key: Object<'py>) -> PyResult<Option<Object<'py>>> {
    let (py, args) = (array.py(), [array, key]);
    attempt(py, |reader| {
        let (step, size) = indexed(reader, &args)?;
        reader.admit(py, step, size).and_then(|step| reader.result(py, step))
    })
}

/// `target[key] = value`, where the key is `...` or an array.
#[pyfunction]
pub fn assign<'py>(target: Object<'py>, key: Object<'py>, value: Object<'py>) -> PyResult<bool> {
    let (py, args) = (target.py(), [target, key, value]);
    let done = attempt(py, |reader| {
        let form = reader.target(&args[0])?;
        let step = if Key::of(&args[1], usize::MAX, |_| false) == Key::View {
            assignment(reader, &form, &args[2])?
        } else {
            assigned_at(reader, &args)?.0
        };
        reader.admit(py, step, 0).and_then(|step| reader.write(&args[0], step))
    })?;
    Ok(done.is_some())
}
