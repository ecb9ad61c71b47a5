//! pandas' classes and functions, by their identity.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use rustc_hash::FxHashMap;

use super::glue;
use crate::from_python;

/// The classes whose objects can be pending.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Frame,
    Series,
    FrameGroups,
    SeriesGroups,
    Rolling,
    Text,
    Moments,
    Durations,
    ArrowTimes,
    Loc,
    ILoc,
}

/// In the order of their numbers.
const CLASSES: [(Class, &str); 11] = [
    (Class::Frame, "frame"),
    (Class::Series, "series"),
    (Class::FrameGroups, "frame groups"),
    (Class::SeriesGroups, "series groups"),
    (Class::Rolling, "rolling"),
    (Class::Text, "text"),
    (Class::Moments, "moments"),
    (Class::Durations, "durations"),
    (Class::ArrowTimes, "arrow times"),
    (Class::Loc, "loc"),
    (Class::ILoc, "iloc"),
];

/// Of pandas' functions and methods, those that change an argument or a setting.
const WRITING: &[&str] =
    &["insert", "isetitem", "option_context", "pop", "reset_option", "set_option", "update"];
/// Those that look at their caller's variables.
pub const READING_THE_CALLER: &[&str] = &["eval", "query"];

pub struct Pandas {
    classes: Vec<Py<PyAny>>,
    functions: FxHashMap<usize, (String, Py<PyAny>)>,
}

impl Class {
    pub fn is_table(self) -> bool {
        matches!(self, Class::Frame | Class::Series)
    }
}

impl Pandas {
    /// Nothing until the user's code has imported it, or if it is of another major version.
    pub fn get(py: Python<'_>) -> Option<&'static Pandas> {
        static PANDAS: PyOnceLock<Option<Pandas>> = PyOnceLock::new();
        if let Some(known) = PANDAS.get(py) {
            return known.as_ref();
        }
        let modules = from_python!(py, "sys", "modules").ok()?.cast::<PyDict>().ok()?;
        let module = modules.get_item(pyo3::intern!(py, "pandas")).ok()??;
        let version: String = module.getattr("__version__").ok()?.extract().ok()?;
        PANDAS.get_or_init(py, || version.starts_with("3.").then(|| Pandas::new(py).ok())?).as_ref()
    }

    fn new(py: Python<'_>) -> PyResult<Pandas> {
        let class = |(_, name): &(Class, &str)| {
            Ok(glue!(py, "catalog", "CLASSES")?.get_item(name)?.unbind())
        };
        let mut functions = FxHashMap::default();
        for (name, function) in glue!(py, "catalog", "FUNCTIONS")?.cast::<PyDict>()? {
            functions.insert(function.as_ptr().addr(), (name.extract()?, function.unbind()));
        }
        Ok(Pandas { classes: CLASSES.iter().map(class).collect::<PyResult<_>>()?, functions })
    }

    /// A subclass has none.
    pub fn class_of(object: &Bound<'_, PyAny>) -> Option<Class> {
        let (classes, own) = (&Pandas::get(object.py())?.classes, object.get_type_ptr());
        classes.iter().position(|class| class.as_ptr() == own.cast()).map(|at| CLASSES[at].0)
    }

    pub fn class(py: Python<'_>, class: Class) -> &Bound<'_, PyAny> {
        Pandas::get(py).expect("it is imported").classes[class as usize].bind(py)
    }

    /// An object of a class that has no contents yet.
    pub fn blank(py: Python<'_>, class: Class) -> PyResult<Bound<'_, PyAny>> {
        py.get_type::<PyAny>()
            .call_method1(pyo3::intern!(py, "__new__"), (Pandas::class(py, class),))
    }

    /// The name of a compiled function.
    pub fn function(object: &Bound<'_, PyAny>) -> Option<&'static str> {
        Pandas::get(object.py())?.functions.get(&object.as_ptr().addr()).map(|it| it.0.as_str())
    }

    /// Whether it holds no frame, and has only pandas' or Python's behaviour.
    pub fn is_inert(object: &Bound<'_, PyAny>) -> bool {
        let is_inert = || object.is_instance(glue!(object.py(), "catalog", "INERT")?);
        Pandas::get(object.py()).is_some() && is_inert().unwrap_or(false)
    }

    /// The name of a function or a class, if that is pandas' own.
    pub fn own_name<'py>(function: &Bound<'py, PyAny>) -> Option<Bound<'py, PyString>> {
        let py = function.py();
        let is_plain = function.get_type().is(from_python!(py, "types", "FunctionType").ok()?)
            || function.is_instance_of::<pyo3::types::PyType>();
        Pandas::get(py).filter(|_| is_plain)?;
        let module =
            function.getattr(pyo3::intern!(py, "__module__")).ok()?.cast_into::<PyString>().ok()?;
        let is_own = module.to_cow().ok()?.split('.').next() == Some("pandas");
        is_own.then(|| function.getattr(pyo3::intern!(py, "__name__")).ok()?.cast_into().ok())?
    }

    /// Whether a call of pandas' function of this name only reads its arguments.
    pub fn is_pure(name: &str, keywords: Option<&Bound<'_, PyDict>>) -> bool {
        let is_in_place = keywords.is_some_and(|all| all.contains("inplace").unwrap_or(true));
        !is_in_place
            && !WRITING.contains(&name)
            && !READING_THE_CALLER.contains(&name)
            && (!name.starts_with('_') || name == "__getitem__")
    }
}

/// Whether the text that pandas makes is Arrow's.
pub fn has_arrow_text(py: Python<'_>) -> PyResult<bool> {
    glue!(py, "catalog", "has_arrow_text")?.call0()?.is_truthy()
}
