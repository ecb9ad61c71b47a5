//! The objects whose calls are understood, by their identity.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use rustc_hash::FxHashMap;
use weld_array::Ufunc;

use super::Operation;

/// What calling an object does.
#[derive(Clone, Copy)]
pub enum Known {
    Operation(Operation),
    /// It gives a view of its first argument, or that itself, whenever it can.
    View,
    /// The same, but where it cannot it copies in C order.
    Reshape,
    /// It looks only at the shape of an array.
    Measure,
    /// The same, or at the length of a container.
    Length,
    /// It looks only at the type of its first argument.
    Classify,
    /// It reads its arguments, and does nothing else.
    Pure,
    /// It reads its arguments, and writes to the standard output.
    Print,
    /// It pairs or counts the items of its arguments.
    Iterator,
    AddAt,
}

/// One of Python's operators.
pub struct Operator {
    pub plain: Py<PyAny>,
    /// That of an augmented assignment.
    pub in_place: Option<Py<PyAny>>,
    pub operation: Operation,
}

pub struct Catalog {
    /// Each entry keeps its key alive.
    by_address: FxHashMap<usize, (Known, Py<PyAny>)>,
    /// Those of `ndarray`, with the function that takes the array first.
    methods: FxHashMap<&'static str, (Known, Py<PyAny>)>,
    operators: FxHashMap<&'static str, Operator>,
    pub ufunc_type: Py<PyAny>,
    pub add: Py<PyAny>,
    pub choose: Py<PyAny>,
}

pub const VIEWS: &[&str] = &[
    "asarray",
    "asanyarray",
    "ascontiguousarray",
    "atleast_1d",
    "atleast_2d",
    "broadcast_to",
    "diagonal",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "moveaxis",
    "squeeze",
    "swapaxes",
    "transpose",
    "lib.stride_tricks.sliding_window_view",
];
pub const VIEW_METHODS: &[&str] = &["diagonal", "squeeze", "swapaxes", "transpose", "view"];
pub const RESHAPES: &[&str] = &["ravel", "reshape"];
const PURE_BUILTINS: &[&str] = &[
    "all",
    "any",
    "bool",
    "complex",
    "dict",
    "float",
    "format",
    "frozenset",
    "int",
    "list",
    "max",
    "min",
    "pow",
    "range",
    "repr",
    "round",
    "set",
    "slice",
    "sorted",
    "str",
    "sum",
    "tuple",
];
const PURE_FUNCTIONS: &[&str] =
    &["dtype", "finfo", "iinfo", "float32", "float64", "int32", "int64"];

/// The names in `operator`, with NumPy's.
const OPERATORS: &[(&str, &str)] = &[
    ("add", "add"),
    ("sub", "subtract"),
    ("mul", "multiply"),
    ("truediv", "divide"),
    ("floordiv", "floor_divide"),
    ("mod", "remainder"),
    ("pow", "power"),
    ("matmul", "matmul"),
    ("and", "bitwise_and"),
    ("or", "bitwise_or"),
    ("xor", "bitwise_xor"),
    ("lshift", "left_shift"),
    ("rshift", "right_shift"),
    ("eq", "equal"),
    ("ne", "not_equal"),
    ("lt", "less"),
    ("le", "less_equal"),
    ("gt", "greater"),
    ("ge", "greater_equal"),
    ("neg", "negative"),
    ("pos", "positive"),
    ("invert", "invert"),
    ("abs", "absolute"),
];

impl Catalog {
    pub fn get(py: Python<'_>) -> PyResult<&'static Catalog> {
        static CATALOG: PyOnceLock<Catalog> = PyOnceLock::new();
        CATALOG.get_or_try_init(py, || Catalog::new(py))
    }

    fn new(py: Python<'_>) -> PyResult<Catalog> {
        let [numpy, builtins, math, operator] =
            ["numpy", "builtins", "math", "operator"].map(|name| py.import(name));
        let (numpy, builtins, math, operator) = (numpy?.into_any(), builtins?, math?, operator?);
        let in_numpy =
            |path: &str| path.split('.').try_fold(numpy.clone(), |outer, name| outer.getattr(name));
        let (mut by_address, mut methods) = (FxHashMap::default(), FxHashMap::default());
        let mut add = |object: Bound<'_, PyAny>, known| {
            by_address.insert(object.as_ptr().addr(), (known, object.unbind()))
        };
        let mut add_method = |name, known| {
            in_numpy("ndarray")?
                .getattr(name)
                .map(|method| _ = methods.insert(name, (known, method.unbind())))
        };

        // SciPy's are not there.
        for (ufunc, object) in
            Ufunc::all().iter().filter_map(|ufunc| Some((ufunc, in_numpy(ufunc.name).ok()?)))
        {
            add(object, Known::Operation(Operation::of(ufunc)));
        }
        for &operation in Operation::all() {
            if !operation.has(Operation::NO_FUNCTION) {
                add(in_numpy(operation.name)?, Known::Operation(operation));
            }
            if operation.has(Operation::METHOD) {
                add_method(operation.name, Known::Operation(operation))?;
            }
        }
        let functions = [
            (VIEWS, Known::View),
            (RESHAPES, Known::Reshape),
            (PURE_FUNCTIONS, Known::Pure),
            (&["ndim", "shape", "size"], Known::Measure),
        ];
        for (names, known) in functions {
            names
                .iter()
                .try_for_each(|name| in_numpy(name).map(|object| _ = add(object, known)))?;
        }
        for (names, known) in [
            (VIEW_METHODS, Known::View),
            (RESHAPES, Known::Reshape),
            (&["item", "tolist"], Known::Pure),
        ] {
            names.iter().try_for_each(|name| add_method(name, known))?;
        }
        let builtin = [
            (PURE_BUILTINS, Known::Pure),
            (&["len"], Known::Length),
            (&["print"], Known::Print),
            (&["isinstance", "type"], Known::Classify),
            (&["enumerate", "reversed", "zip"], Known::Iterator),
        ];
        for (names, known) in builtin {
            names
                .iter()
                .try_for_each(|name| builtins.getattr(name).map(|object| _ = add(object, known)))?;
        }
        for function in math
            .dict()
            .values()
            .iter()
            .filter(|value| value.is_instance_of::<pyo3::types::PyCFunction>())
        {
            add(function, Known::Pure);
        }

        for name in ["date", "datetime", "timedelta"] {
            add(py.import("datetime")?.getattr(name)?, Known::Pure);
        }

        let mut operators = FxHashMap::default();
        for &(name, in_numpy) in OPERATORS {
            let operation = Operation::named(in_numpy);
            let plain = operator.getattr(format!("__{name}__"))?.unbind();
            let in_place = operator.getattr(format!("__i{name}__")).ok().map(Bound::unbind);
            operators.insert(name, Operator { plain, in_place, operation });
        }
        let mut abs = operators["abs"].operation;
        abs.params = &["_a"];
        add(builtins.getattr("abs")?, Known::Operation(abs));
        add(builtins.getattr("divmod")?, Known::Operation(Operation::named("divmod")));
        let [ufunc_type, add, choose] =
            ["ufunc", "add", "where"].map(|name| in_numpy(name).map(Bound::unbind));
        Ok(Catalog {
            by_address,
            methods,
            operators,
            ufunc_type: ufunc_type?,
            add: add?,
            choose: choose?,
        })
    }

    pub fn function(&self, object: &Bound<'_, PyAny>) -> Option<Known> {
        match self.by_address.get(&object.as_ptr().addr()) {
            Some(&(known, _)) => Some(known),
            None if object.get_type().is(&self.ufunc_type) => {
                of_scipy(object).map(Operation::of).map(Known::Operation)
            }
            None => None,
        }
    }

    pub fn method(&self, name: &str) -> Option<(Known, &Py<PyAny>)> {
        self.methods.get(name).map(|(known, function)| (*known, function))
    }

    pub fn operator(&self, name: &str) -> &Operator {
        &self.operators[name]
    }
}

/// Whoever has one of SciPy's functions has imported it, so Weld never does.
fn of_scipy(object: &Bound<'_, PyAny>) -> Option<&'static Ufunc> {
    let modules = crate::from_python!(object.py(), "sys", "modules").ok()?.cast::<PyDict>().ok()?;
    let ufunc = Ufunc::named(&object.getattr("__name__").ok()?.extract::<String>().ok()?)?;
    modules.get_item("scipy.special").ok()??.getattr(ufunc.name).ok()?.is(object).then_some(ufunc)
}
