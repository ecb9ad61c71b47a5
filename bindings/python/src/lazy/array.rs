//! A lazy array is a view of a buffer, and a write gives the buffer a new step.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use weld::ForkSafeMutex;
use weld_array::{Array, Layout, Scalar};

use super::evaluation::compute;
use crate::deferred::{Step, Value};
use crate::errors::{array_error, unsupported};
use crate::numpy::{NdArray, descr_of, placeholder, to_numpy};
use crate::split::{object_of, value_of};
use crate::values::proper_booleans;

type Object<'py> = Bound<'py, PyAny>;

/// Memory that arrays share.
struct Buffer {
    /// What it holds now.
    step: Arc<Step>,
    /// The longest chain of pending steps behind that.
    depth: u32,
}

/// Which of NumPy's objects a lazy array stands for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Writable,
    ReadOnly,
    Scalar,
}

/// The native part of `weld.LazyArray`.
#[pyclass(frozen, module = "weld._native")]
pub struct Lazy {
    buffer: Arc<ForkSafeMutex<Buffer>>,
    /// It is missing only while the length is open.
    layout: OnceLock<Layout>,
    pub(super) kind: Kind,
}

impl Lazy {
    /// The result of a step whose operands have at most this depth.
    pub(super) fn result(step: Arc<Step>, depth: u32) -> Lazy {
        let kind = if step.array().rank() == 0 { Kind::Scalar } else { Kind::Writable };
        Lazy::of(Buffer { step, depth: depth + 1 }, OnceLock::new(), kind)
    }

    fn of(buffer: Buffer, layout: OnceLock<Layout>, kind: Kind) -> Lazy {
        Lazy { buffer: Arc::new(ForkSafeMutex::new(buffer)), layout, kind }
    }

    pub(super) fn step(&self) -> Arc<Step> {
        self.buffer.lock().step.clone()
    }

    pub(super) fn value(&self) -> Value {
        let step = self.step();
        let mut array = step.array().settled();
        if !array.is_open() {
            let layout = self.layout.get_or_init(|| array.layout().clone());
            array = array.with_layout(layout.clone()).expect("a view lies within its buffer");
        }
        // A step may call a method of `ndarray`, which takes no scalar.
        Value { step, array, is_scalar: false }
    }

    /// Its value, with its true length.
    pub(super) fn closed(&self, py: Python<'_>) -> PyResult<Value> {
        if self.value().array.is_open() { self.computed(py) } else { Ok(self.value()) }
    }

    pub(super) fn computed(&self, py: Python<'_>) -> PyResult<Value> {
        // Another thread may write while the GIL is released.
        while !self.step().is_evaluated() {
            compute(py, vec![self.step()])?;
        }
        Ok(self.value())
    }

    /// Its elements, in memory that no pending work reads.
    fn private(&self, py: Python<'_>) -> PyResult<Array> {
        loop {
            let Value { step, array, .. } = self.computed(py)?;
            // Pending work holds the steps that it reads, as do the buffer and this function.
            if Arc::strong_count(&step) == 2 && !step.is_lent.load(Relaxed) {
                return Ok(array);
            }
            let whole = step.array().settled();
            let flat = whole.with_layout(Layout::contiguous(&[whole.layout().size()]));
            let flat = to_numpy(py, &flat.map_err(|error| array_error(py, error))?)?;
            let copy = flat.call_method0("copy")?;
            let (own, _) = adopt("copy", NdArray::of(&copy).expect("it is an array"))?;
            // Copying releases the GIL, and a write by another thread must not be lost.
            if Arc::ptr_eq(&self.step(), &step) {
                self.replace(Arc::new(own), 0);
            }
        }
    }

    pub(super) fn depth(&self) -> u32 {
        let buffer = self.buffer.lock();
        if buffer.step.is_evaluated() { 0 } else { buffer.depth }
    }

    pub(super) fn replace(&self, step: Arc<Step>, depth: u32) {
        // The old step may run finalizers, so it is dropped outside the lock.
        let old = std::mem::replace(&mut *self.buffer.lock(), Buffer { step, depth });
        drop(old);
    }
}

/// A step that has the memory of an array for its value, and the array's layout in that.
fn adopt(name: &'static str, array: NdArray<'_, '_>) -> PyResult<(Step, Layout)> {
    let (dtype, mut layout) =
        array.describe().map_err(|why| unsupported(array.object().py(), why))?;
    let (span, owner) = (layout.span(), array.object().clone().unbind());
    layout.offset = -span.start;
    let flat = Array::zeros(&[span.len()], dtype);
    let start = std::ptr::with_exposed_provenance(array.extent().start);
    // SAFETY: the array keeps its extent alive, and has been given up by whoever could change it.
    unsafe { flat.complete(start, span.len(), owner) };
    Ok((Step::new(name, flat, None), layout))
}

/// NumPy's array on the memory of an evaluated one. It is a view, so it cannot be resized.
fn elements<'py>(py: Python<'py>, array: &Array) -> PyResult<Object<'py>> {
    to_numpy(py, array)?.call_method0("view")
}

#[pymethods]
impl Lazy {
    /// It takes over an array, which no one changes from now on. One that `is_lent` is the user's.
    #[new]
    fn new(mut array: Object<'_>, is_lent: bool) -> PyResult<Lazy> {
        let py = array.py();
        let needed = || unsupported(py, "an ndarray is needed".into());
        let form = NdArray::of(&array).ok_or_else(needed)?.describe();
        if form.is_ok_and(|(dtype, _)| dtype == Scalar::Bool.into()) {
            array = proper_booleans(array)?;
        }
        let (step, layout) = adopt("array", NdArray::of(&array).ok_or_else(needed)?)?;
        step.is_lent.store(is_lent, Relaxed);
        Ok(Lazy::of(Buffer { step: Arc::new(step), depth: 0 }, layout.into(), Kind::Writable))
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
    fn is_scalar(&self) -> bool {
        self.kind == Kind::Scalar
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.closed(py)?.array.shape())
    }

    /// Computes it for good, and gives its memory, which must not be changed.
    fn peek<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        elements(py, &self.computed(py)?.array)
    }

    /// One that stands for a value which no one changes from now on.
    #[staticmethod]
    fn of_host(value: Object<'_>) -> Lazy {
        let step = Step::new("object", Array::opaque(object_of(value.clone())), None);
        step.set_sample(value);
        Lazy::result(Arc::new(step), 0)
    }

    /// If it stands for a host's value: computes it for good, and gives that, which must not be changed.
    pub(super) fn host<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        Ok(value_of(py, &self.computed(py)?.array).expect("it is opaque"))
    }

    /// What is known of such a value before that.
    fn held<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.step().sample(py)
    }

    /// An array of its type and layout, whose elements mean nothing.
    fn stand_in<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let array = self.closed(py)?.array;
        placeholder(py, array.dtype(), array.layout())
    }

    /// The view that is to this as `part` is to `whole`, which came from `peek` or `stand_in`.
    fn view(&self, whole: &Object<'_>, part: &Object<'_>) -> Option<Lazy> {
        let (whole, array) = (NdArray::of(whole)?, self.value().array);
        let part = NdArray::of(part).filter(|part| part.is_view_of(whole))?;
        let (_, mut layout) = part.describe_from(whole.origin().addr()).ok()?;
        layout.offset += array.layout().offset;
        array.with_layout(layout.clone()).ok()?;
        let kind = match self.kind {
            _ if whole.is_writable() && !part.is_writable() => Kind::ReadOnly,
            Kind::Scalar if !layout.shape.is_empty() => Kind::Writable,
            kind => kind,
        };
        if self.is_scalar() {
            // Nothing may change a scalar, so this is a copy.
            let buffer = Buffer { step: self.step(), depth: self.depth() };
            return Some(Lazy::of(buffer, layout.into(), kind));
        }
        Some(Lazy { buffer: self.buffer.clone(), layout: layout.into(), kind })
    }

    /// Its elements, to be changed at once. Pending work keeps the old ones, even if the view is
    /// read-only, which `ufunc.at` ignores.
    fn writable<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let array = self.private(py)?;
        let is_distinct = array.layout().is_injective() || array.layout().size() == 0;
        let elements = elements(py, &array)?;
        if self.kind != Kind::Writable || !is_distinct {
            elements.call_method1("setflags", (false,))?;
        }
        Ok(elements)
    }
}
