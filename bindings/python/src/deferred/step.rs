//! One deferred operation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use pyo3::ffi;
use pyo3::prelude::*;
use weld::ForkSafeMutex;
use weld_array::Array;
use weld_frame::LazyArray;

use crate::pandas::Table;

pub struct Step {
    /// Later steps have greater numbers.
    pub number: u64,
    pub product: Product,
    pub name: &'static str,
    /// About the nanoseconds that NumPy takes for it.
    pub cost: f32,
    /// About how much it adds to a compilation, where an element-wise operation adds 1.
    pub weight: u32,
    pub site: Option<Site>,
    /// For lazy arrays: whether anything but steps may read its memory.
    pub is_lent: AtomicBool,
    /// For lazy arrays: whether an evaluation has computed it, stored or not.
    pub was_computed: AtomicBool,
    recipe: ForkSafeMutex<Option<Arc<Recipe>>>,
    /// A few of its rows, for annotated functions to try.
    sample: ForkSafeMutex<Option<Py<PyAny>>>,
}

/// What a step gives.
pub enum Product {
    /// A new result: dense, and with memory of its own.
    Array(Array),
    /// The same, from a frame or a series.
    Column(Box<LazyArray>),
    Table(Box<Table>),
}

/// How NumPy or pandas computes a step. Without a function, only Weld can.
pub struct Recipe {
    pub function: Option<Py<PyAny>>,
    pub args: Vec<Arg>,
    pub keywords: Vec<(Py<PyAny>, Arg)>,
}

pub enum Arg {
    Object(Py<PyAny>),
    Value(Value),
    Table(Arc<Step>),
    Tuple(Vec<Arg>),
    List(Vec<Arg>),
    Dict(Vec<(Py<PyAny>, Arg)>),
}

/// A view of a step's result.
#[derive(Clone)]
pub struct Value {
    pub step: Arc<Step>,
    pub array: Array,
    /// Whether it stands for one of NumPy's scalars, and not for an array of no axes.
    pub is_scalar: bool,
}

/// A line of the user's code.
pub struct Site {
    pub code: Py<PyAny>,
    pub line: i32,
}

impl Site {
    /// Native calls have no frame, so the innermost is that of the rewritten function.
    pub fn current(py: Python<'_>) -> Option<Site> {
        // SAFETY: the frame is borrowed from the running thread, and its code is a new reference.
        unsafe {
            let frame = Some(ffi::PyEval_GetFrame()).filter(|frame| !frame.is_null())?;
            let code = Bound::from_owned_ptr(py, ffi::PyFrame_GetCode(frame).cast());
            Some(Site { code: code.unbind(), line: ffi::PyFrame_GetLineNumber(frame) })
        }
    }
}

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);

impl Step {
    pub fn new(name: &'static str, array: Array, recipe: Option<Recipe>) -> Step {
        Step::of(name, Product::Array(array), recipe)
    }

    pub fn of(name: &'static str, product: Product, recipe: Option<Recipe>) -> Step {
        let (number, recipe) =
            (NEXT_NUMBER.fetch_add(1, Relaxed), ForkSafeMutex::new(recipe.map(Arc::new)));
        let (is_lent, was_computed) = Default::default();
        Step {
            number,
            product,
            name,
            cost: 0.0,
            weight: 1,
            site: None,
            is_lent,
            was_computed,
            recipe,
            sample: ForkSafeMutex::new(None),
        }
    }

    /// No step has this number yet.
    pub fn next_number() -> u64 {
        NEXT_NUMBER.load(Relaxed)
    }

    pub fn is_evaluated(&self) -> bool {
        self.table().map_or_else(|| self.array().is_evaluated(), Table::is_evaluated)
    }

    /// Only for a step that gives no table.
    pub fn array(&self) -> &Array {
        match &self.product {
            Product::Array(array) => array,
            Product::Column(column) => column.array(),
            Product::Table(_) => unreachable!("a table is never taken for an array"),
        }
    }

    /// Whether its value may shape other work.
    pub fn is_open_or_scalar(&self) -> bool {
        self.table().is_none() && (self.array().is_open() || self.array().rank() == 0)
    }

    pub fn table(&self) -> Option<&Table> {
        if let Product::Table(table) = &self.product { Some(table) } else { None }
    }

    pub fn recipe(&self) -> Option<Arc<Recipe>> {
        self.recipe.lock().clone()
    }

    /// Lets go of its operands, which may run finalizers and so happens outside the lock.
    pub fn forget_recipe(&self) {
        let recipe = self.recipe.lock().take();
        drop(recipe);
    }

    pub fn sample<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        self.sample.lock().as_ref().map(|sample| sample.bind(py).clone())
    }

    pub fn set_sample(&self, sample: Bound<'_, PyAny>) {
        let old = self.sample.lock().replace(sample.unbind());
        drop(old);
    }

    pub fn needs_weld(&self) -> bool {
        self.recipe().is_some_and(|recipe| recipe.function.is_none())
    }

    pub fn each_operand(&self, mut visit: impl FnMut(&Arc<Step>)) {
        fn walk(arg: &Arg, visit: &mut impl FnMut(&Arc<Step>)) {
            match arg {
                Arg::Object(_) => {}
                Arg::Value(value) => visit(&value.step),
                Arg::Table(step) => visit(step),
                Arg::Dict(items) => items.iter().for_each(|item| walk(&item.1, visit)),
                Arg::Tuple(items) | Arg::List(items) => {
                    items.iter().for_each(|item| walk(item, visit))
                }
            }
        }
        let Some(recipe) = self.recipe() else { return };
        let args = recipe.args.iter().chain(recipe.keywords.iter().map(|keyword| &keyword.1));
        args.for_each(|arg| walk(arg, &mut visit));
    }
}

/// Unlinks the chain behind it step by step, since that may be of any length.
impl Drop for Step {
    fn drop(&mut self) {
        let mut pending = Vec::new();
        let release = |step: &Step, pending: &mut Vec<Arc<Step>>| {
            step.each_operand(|operand| pending.push(operand.clone()));
            step.forget_recipe();
        };
        release(self, &mut pending);
        while let Some(step) = pending.pop() {
            Arc::into_inner(step).into_iter().for_each(|last| release(&last, &mut pending));
        }
    }
}

impl Arg {
    pub fn clone_ref(&self, py: Python<'_>) -> Arg {
        let all = |items: &[Arg]| items.iter().map(|item| item.clone_ref(py)).collect();
        match self {
            Arg::Object(object) => Arg::Object(object.clone_ref(py)),
            Arg::Value(value) => Arg::Value(value.clone()),
            Arg::Table(step) => Arg::Table(step.clone()),
            Arg::Dict(items) => {
                Arg::Dict(items.iter().map(|it| (it.0.clone_ref(py), it.1.clone_ref(py))).collect())
            }
            Arg::Tuple(items) => Arg::Tuple(all(items)),
            Arg::List(items) => Arg::List(all(items)),
        }
    }
}

impl Value {
    pub fn whole(step: Arc<Step>, is_scalar: bool) -> Value {
        Value { array: step.array().clone(), step, is_scalar }
    }
}
