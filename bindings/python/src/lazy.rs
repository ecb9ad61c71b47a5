//! Explicitly lazy values. They own their data, so nothing can change it while work is pending.

use std::sync::Arc;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyTuple};
use weld::{ForkSafeMutex, Fragment};
use weld_array::{Array, Layout};

use crate::deferred::{Arg, Batch, Recipe, Step, Value};
use crate::errors::{array_error, to_python};
use crate::from_python;
use crate::numpy::{NdArray, descr_of, placeholder, to_numpy};
use crate::operations::{
    Call, Catalog, Deferral, Found, Key, Known, Operation, Refusal, Request, Source, assigned,
    assigned_through_mask, indexed, refuse,
};
use crate::settings::{count_fallback, min_elements};

type Object<'py> = Bound<'py, PyAny>;

/// A longer chain of steps is computed, which bounds its memory and its compilation.
const MOST_DEPTH: u32 = 512;

/// The name of a step whose memory may be the user's, and is never written to.
const BORROWED: &str = "array";

/// Memory that arrays share.
struct Buffer {
    /// What it holds now.
    step: Arc<Step>,
    /// The longest chain of pending steps behind that.
    depth: u32,
}

/// The native part of `weld.LazyArray`: a view of a buffer.
#[pyclass(frozen, module = "weld._native")]
pub struct Lazy {
    buffer: Arc<ForkSafeMutex<Buffer>>,
    /// None while the length is open.
    layout: Option<Layout>,
}

impl Lazy {
    fn of(step: Step, depth: u32) -> Lazy {
        let layout = (!step.array.is_open()).then(|| step.array.layout().clone());
        Lazy {
            buffer: Arc::new(ForkSafeMutex::new(Buffer { step: Arc::new(step), depth })),
            layout,
        }
    }

    fn value(&self) -> Value {
        let step = self.buffer.lock().step.clone();
        let whole = step.array.settled();
        let array =
            self.layout.clone().map_or(Ok(whole.clone()), |layout| whole.with_layout(layout));
        let array = array.expect("a view lies within its buffer");
        Value { is_scalar: false, step, array }
    }

    fn depth(&self) -> u32 {
        let buffer = self.buffer.lock();
        if buffer.step.is_evaluated() { 0 } else { buffer.depth }
    }

    /// Its value, with its true length.
    fn closed(&self, py: Python<'_>) -> PyResult<Value> {
        if self.value().array.is_open() {
            compute(py, vec![self.value().step])?;
        }
        Ok(self.value())
    }

    fn replace(&self, step: Arc<Step>, depth: u32) {
        let old = std::mem::replace(&mut *self.buffer.lock(), Buffer { step, depth });
        drop(old);
    }

    /// Whether it is all of its buffer.
    fn is_whole(&self, value: &Value) -> bool {
        let layout = value.array.layout();
        layout.is_dense() && layout.size() == value.step.array.settled().layout().size()
    }
}

/// A step that has the memory of an array for its value, and the array's layout in that.
fn adopt(name: &'static str, array: NdArray<'_, '_>) -> Result<(Step, Layout), String> {
    let (dtype, mut layout) = array.describe()?;
    let span = layout.span();
    layout.offset = -span.start;
    let flat = Array::zeros(&[span.len()], dtype);
    // SAFETY: the array keeps its extent alive, and has been given up by whoever could change it.
    unsafe {
        flat.complete(
            std::ptr::with_exposed_provenance(array.extent().start),
            span.len(),
            array.object().clone().unbind(),
        )
    };
    Ok((Step::new(name, flat, None), layout))
}

#[pymethods]
impl Lazy {
    /// It takes over an array, which no one changes from now on.
    #[new]
    fn new(array: &Object<'_>) -> PyResult<Lazy> {
        let array =
            NdArray::of(array).ok_or_else(|| PyTypeError::new_err("an ndarray is needed"))?;
        let (step, layout) = adopt(BORROWED, array).map_err(PyTypeError::new_err)?;
        Ok(Lazy { layout: Some(layout), ..Lazy::of(step, 0) })
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        descr_of(py, self.value().array.dtype()).map(Bound::into_any)
    }

    #[getter]
    fn ndim(&self) -> usize {
        self.value().array.rank()
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.closed(py)?.array.shape())
    }

    /// Computes it for good, and gives its memory, which must not be changed.
    fn peek<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        compute(py, vec![self.value().step])?;
        to_numpy(py, &self.value().array)?.call_method0("view")
    }

    /// What `make` gives for an array like this, if that is a view of it.
    fn view(&self, make: &Object<'_>) -> PyResult<Option<Lazy>> {
        let (py, array) = (make.py(), self.closed(make.py())?.array);
        let like = placeholder(py, array.dtype(), array.layout())?;
        let (view, whole) = (make.call1((&like,))?, NdArray::of(&like).expect("it is an array"));
        let Some(part) = NdArray::of(&view).filter(|part| part.is_view_of(whole)) else {
            return Ok(None);
        };
        let (dtype, mut layout) = part.describe().map_err(PyTypeError::new_err)?;
        let bytes = part.origin().addr().wrapping_sub(whole.origin().addr()) as isize;
        layout.offset = array.layout().offset + bytes / dtype.scalar().size() as isize;
        Ok(Some(Lazy { buffer: self.buffer.clone(), layout: Some(layout) }))
    }

    /// The result of an index with arrays in it, if that is compiled.
    #[staticmethod]
    fn index<'py>(array: Object<'py>, key: Object<'py>) -> PyResult<Option<Lazy>> {
        let (py, args) = (array.py(), [array, key]);
        attempt(py, |reader| indexed(reader, &args).and_then(|(step, _)| reader.result(py, step)))
    }

    /// Defers `target[key] = value` if the key is `...` or a mask, and the target all of its buffer.
    #[staticmethod]
    fn assign<'py>(target: Object<'py>, key: Object<'py>, value: Object<'py>) -> PyResult<bool> {
        let (py, args) = (target.py(), [target, key, value]);
        let done = attempt(py, |reader| {
            let (lazy, form) = reader.target(&args[0])?;
            let step = if Key::of(&args[1], usize::MAX, |_| false) == Key::View {
                let mut call = Call::new(py, reader, &["_value"], &args[2..], None)?;
                assigned(py, &form, call.operand("_value")?, call.arg_of(&args[2]))?
            } else {
                assigned_through_mask(reader, &args)?.0
            };
            lazy.get().replace(Arc::new(step), reader.depth + 1);
            Ok(())
        })?;
        Ok(done.is_some())
    }

    /// Lets `change` write to its elements. Pending work keeps the old ones.
    fn modify<'py>(&self, change: &Object<'py>) -> PyResult<Object<'py>> {
        let py = change.py();
        compute(py, vec![self.value().step])?;
        let Value { step, array, .. } = self.value();
        let whole = step.array.settled();
        let flat = whole.with_layout(Layout::contiguous(&[whole.layout().size()]));
        let flat = flat.map_err(|error| array_error(py, error))?;
        // Only the buffer and this function hold the step, so no pending work reads it.
        let is_private = Arc::strong_count(&step) == 2 && step.name != BORROWED;
        let (step, array) = if is_private {
            (step, array)
        } else {
            let copy = to_numpy(py, &flat)?.call_method0("copy")?;
            let (step, _) = adopt("copy", NdArray::of(&copy).expect("it is an array"))
                .map_err(PyTypeError::new_err)?;
            let view = step
                .array
                .with_layout(array.layout().clone())
                .map_err(|error| array_error(py, error))?;
            (Arc::new(step), view)
        };
        self.replace(step, 0);
        change.call1((to_numpy(py, &array)?.call_method0("view")?,))
    }
}

fn compute(py: Python<'_>, steps: Vec<Arc<Step>>) -> PyResult<()> {
    let batch = Batch::new(steps, Vec::new());
    if batch.steps.is_empty() {
        return Ok(());
    }
    batch.evaluate(py, 0, min_elements() == 0).map(drop).map_err(|failure| failure.error)
}

/// Reads lazy operands, and copies plain ones.
#[derive(Default)]
struct Reader {
    depth: u32,
    /// Those whose values would make the operation possible.
    unsettled: Vec<Arc<Step>>,
}

fn lazy_in<'py>(object: &Object<'py>) -> Option<Bound<'py, Lazy>> {
    let class = from_python!(object.py(), "weld._lazy", "LazyArray").ok()?;
    object.get_type().is(class).then(|| object.getattr("_native").ok()?.cast_into().ok())?
}

impl<'py> Source<'py> for Reader {
    fn find(&mut self, object: &Object<'py>) -> Deferral<Option<Found>> {
        if let Some(lazy) = lazy_in(object) {
            let mut value = lazy.get().value();
            value.is_scalar = value.array.rank() == 0;
            self.depth = self.depth.max(lazy.get().depth());
            self.unsettled.extend(value.array.is_open().then(|| value.step.clone()));
            return Ok(Some(Found { array: value.array.clone(), arg: Arg::Value(value) }));
        }
        let Some(plain) = NdArray::of(object) else { return Ok(None) };
        plain.describe()?;
        let copy = object.call_method1("copy", ("K",))?;
        // SAFETY: no one else has the copy.
        let array = unsafe { NdArray::of(&copy).expect("it is an array").lend()? };
        Ok(Some(Found { array, arg: Arg::Object(copy.unbind()) }))
    }

    fn is_deferred(&self, _: &Object<'py>) -> bool {
        false
    }
}

impl Reader {
    fn result(&self, py: Python<'_>, step: Step) -> Deferral<Lazy> {
        let lazy = Lazy::of(step, self.depth + 1);
        if self.depth >= MOST_DEPTH {
            compute(py, vec![lazy.value().step]).map_err(Refusal::Failed)?;
        }
        Ok(lazy)
    }

    fn target<'py>(&mut self, object: &Object<'py>) -> Deferral<(Bound<'py, Lazy>, Array)> {
        let Some(lazy) = lazy_in(object) else { return refuse("writing to a plain array") };
        let value = lazy.get().value();
        self.unsettled.extend(value.array.is_open().then(|| value.step.clone()));
        match lazy.get().is_whole(&value) && lazy.get().depth() < MOST_DEPTH {
            true if value.array.is_open() => Err(Refusal::NeedsValues),
            true => Ok((lazy, value.array)),
            false => Err(Refusal::Native),
        }
    }
}

/// Gives nothing if NumPy has to do it.
fn attempt<T>(
    py: Python<'_>,
    mut defer: impl FnMut(&mut Reader) -> Deferral<T>,
) -> PyResult<Option<T>> {
    if !from_python!(py, "weld._replay", "may_defer")?.call0()?.is_truthy()? {
        count_fallback();
        return Ok(None);
    }
    loop {
        let mut reader = Reader::default();
        match defer(&mut reader) {
            Ok(result) => return Ok(Some(result)),
            Err(Refusal::NeedsValues) if !reader.unsettled.is_empty() => {
                compute(py, reader.unsettled)?
            }
            Err(Refusal::Failed(error) | Refusal::Raised(error)) => return Err(error),
            Err(refusal) => {
                matches!(refusal, Refusal::Fallback(_)).then(count_fallback);
                return Ok(None);
            }
        }
    }
}

/// Defers a call of one of NumPy's functions, or of a method if `function` is its name. Gives the
/// result, `True` if that went to `out`, `"view"` for a function that makes views, or else `None`.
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
    let (operation, function): (Operation, _) = match known {
        Some((Known::Operation(operation), function)) => (operation, function),
        Some((Known::View | Known::Reshape, _)) => {
            return Ok(Some("view".into_pyobject(py)?.into_any()));
        }
        Some((Known::Measure | Known::Pure, _)) => return Ok(None),
        _ => return Ok(count_fallback()).map(|()| None),
    };
    let request =
        Request { operation, function, args: &args, keywords: Some(keywords), is_in_place: false };
    attempt(py, |reader| {
        let (step, _, mask) = request.step(reader)?;
        let Some(target) = request.target() else {
            let lazy = if mask.is_some() {
                refuse("`where` without `out`")
            } else {
                reader.result(py, step)
            };
            return Ok(Bound::new(py, lazy?)?.into_any());
        };
        let (lazy, form) = reader.target(&target)?;
        let old = mask
            .map(|mask| Ok::<_, Refusal>((mask, reader.find(&target)?.expect("it is an array"))));
        let step =
            request.into_target(step, &form, old.transpose()?, &mut |step| Ok(Arc::new(step)))?;
        lazy.get().replace(step, reader.depth + 1);
        Ok(PyBool::new(py, true).to_owned().into_any())
    })
}

/// A step for each array that gives it memory of its own.
fn copies(arrays: &[Bound<'_, Lazy>]) -> PyResult<Vec<Arc<Step>>> {
    let copy = |lazy: &Bound<'_, Lazy>| {
        let (py, mut value) = (lazy.py(), lazy.get().value());
        if value.array.rank() > 1 {
            value = lazy.get().closed(py)?;
        }
        let array = value.array.copy_in_order(&value.array.layout().order());
        let function = Some(from_python!(py, "numpy", "array")?.clone().unbind());
        let recipe = Recipe { function, args: vec![Arg::Value(value)], keywords: Vec::new() };
        Ok(Arc::new(Step::new(
            "copy",
            array.map_err(|error| array_error(py, error))?,
            Some(recipe),
        )))
    };
    arrays.iter().map(copy).collect()
}

/// New arrays with the elements of these, computed as one program.
#[pyfunction]
pub fn evaluate<'py>(py: Python<'py>, arrays: Vec<Bound<'py, Lazy>>) -> PyResult<Vec<Object<'py>>> {
    let steps = copies(&arrays)?;
    compute(py, steps.clone())?;
    steps.iter().map(|step| to_numpy(py, &step.array)).collect()
}

#[pyfunction]
pub fn explain(py: Python<'_>, arrays: Vec<Bound<'_, Lazy>>) -> PyResult<String> {
    let batch = Batch::new(arrays.iter().map(|lazy| lazy.get().value().step).collect(), Vec::new());
    batch
        .plan()
        .and_then(|plan| plan.explain())
        .map(|report| report.to_string())
        .map_err(|error| array_error(py, error))
}

/// Applies Weld text to arrays of at most one axis.
#[pyfunction]
pub fn fragment(py: Python<'_>, code: &str, arrays: Vec<Bound<'_, Lazy>>) -> PyResult<Lazy> {
    let values: Vec<_> = arrays.iter().map(|lazy| lazy.get().value()).collect();
    let objects =
        values.iter().map(|value| value.array.to_object().map_err(|error| array_error(py, error)));
    let objects = objects.collect::<PyResult<Vec<_>>>()?;
    let object = Fragment::new(code).apply(&objects).map_err(|error| to_python(py, error))?;
    let array =
        Array::from_object(object).map_err(|error| PyValueError::new_err(error.to_string()))?;
    let recipe = Recipe {
        function: None,
        args: values.into_iter().map(Arg::Value).collect(),
        keywords: Vec::new(),
    };
    let depth = arrays.iter().map(|lazy| lazy.get().depth()).max().unwrap_or(0);
    Reader { depth, ..Reader::default() }
        .result(py, Step::new("fragment", array, Some(recipe)))
        .map_err(|refusal| match refusal {
            Refusal::Failed(error) => error,
            _ => unreachable!("only computing can fail"),
        })
}
