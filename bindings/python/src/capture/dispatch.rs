//! What rewritten code calls in place of Python's own operations.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use super::dispatch_pandas::is_table;
use super::expose::{is_container, is_number};
use super::loops::Loop;
use super::session::{Session, with_session};
use crate::numpy::NdArray;
use crate::operations::{Catalog, Operator, Request};
use crate::pandas::Function;

type Object<'py> = Bound<'py, PyAny>;

/// There are two, which rewritten code holds as constants.
#[pyclass(frozen, module = "weld._native")]
#[derive(Clone, Copy)]
pub struct Dispatcher {
    /// Whether it is the one for code within `try` or `with`.
    pub(super) is_guarded: bool,
}

/// Stands for an object in the target of an assignment.
#[pyclass(frozen, module = "weld._native")]
pub struct Place {
    dispatcher: Dispatcher,
    object: Py<PyAny>,
    is_attribute: bool,
}

#[pymethods]
impl Place {
    fn __setitem__<'py>(&self, key: Object<'py>, value: Object<'py>) -> PyResult<()> {
        self.dispatcher.store(self.object.bind(key.py()), self.is_attribute, key, value)
    }
}

#[pymethods]
impl Dispatcher {
    #[new]
    fn new(is_guarded: bool) -> Dispatcher {
        Dispatcher { is_guarded }
    }

    /// An operator of one or two operands, by its name in `operator`.
    #[pyo3(signature = (name, a, b = Missing::Absent, /))]
    fn operate<'py>(&self, name: &str, a: Object<'py>, b: Missing<'py>) -> PyResult<Object<'py>> {
        let operator = Catalog::get(a.py())?.operator(name);
        match b {
            Missing::Absent => self.apply(operator, false, &[a]),
            Missing::Given(b) => self.apply(operator, false, &[a, b]),
        }
    }

    /// The new value of a variable in an augmented assignment.
    fn operate_in_place<'py>(
        &self,
        name: &str,
        a: Object<'py>,
        b: Object<'py>,
    ) -> PyResult<Object<'py>> {
        self.apply(Catalog::get(a.py())?.operator(name), true, &[a, b])
    }

    /// The first half of an augmented assignment to an item or an attribute.
    fn fetch<'py>(
        &self,
        object: Object<'py>,
        is_attribute: bool,
        key: Object<'py>,
    ) -> PyResult<(Object<'py>, bool, Object<'py>, Object<'py>)> {
        let old = match is_attribute {
            true => self.attribute(&object, key.cast()?)?,
            false => self.item(object.clone(), key.clone())?,
        };
        Ok((object, is_attribute, key, old))
    }

    /// The second half.
    fn update<'py>(
        &self,
        name: &str,
        fetched: (Object<'py>, bool, Object<'py>, Object<'py>),
        operand: Object<'py>,
    ) -> PyResult<()> {
        let (object, is_attribute, key, old) = fetched;
        let new = self.operate_in_place(name, old.clone(), operand)?;
        if new.is(&old) && self.holds_already(&object, is_attribute, &key) {
            return Ok(());
        }
        self.store(&object, is_attribute, key, new)
    }

    #[pyo3(signature = (function, /, *args, **keywords))]
    fn call<'py>(
        &self,
        function: &Object<'py>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        self.call_any(function, args, keywords.filter(|keywords| !keywords.is_empty()))
    }

    fn attribute<'py>(
        &self,
        object: &Object<'py>,
        name: &Bound<'py, PyString>,
    ) -> PyResult<Object<'py>> {
        self.get_attribute(object, name)
    }

    fn item<'py>(&self, object: Object<'py>, key: Object<'py>) -> PyResult<Object<'py>> {
        self.get_item([object, key])
    }

    fn place(&self, object: Py<PyAny>, is_attribute: bool) -> Place {
        Place { dispatcher: *self, object, is_attribute }
    }

    /// With this, `dispatcher.key[1:2, 3]` is the key that the brackets make.
    #[getter]
    fn key(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __getitem__<'py>(&self, key: Object<'py>) -> Object<'py> {
        key
    }

    /// The target of a loop that needs none.
    #[setter]
    fn set_sink(&self, _value: Object<'_>) {}

    fn contains<'py>(&self, item: Object<'py>, container: Object<'py>) -> PyResult<bool> {
        if let Some(has_column) = with_session(|session| session.has_column(&container, &item)) {
            return Ok(has_column);
        }
        let both = [item, container];
        let compared = if both[1].is_exact_instance_of::<PyDict>() { &both[..1] } else { &both };
        self.session(|session| session.before_reading(both[0].py(), compared))?;
        both[1].contains(&both[0])
    }

    /// The object, once its truth is safe to test.
    fn truth<'py>(&self, object: Object<'py>) -> PyResult<Object<'py>> {
        if is_number(&object) || is_container(&object) { Ok(object) } else { self.read(object) }
    }

    /// The object, once it is safe to hash, format or enter.
    fn read<'py>(&self, object: Object<'py>) -> PyResult<Object<'py>> {
        self.session(|session| session.before_reading(object.py(), std::slice::from_ref(&object)))?;
        Ok(object)
    }

    /// The object, once it is safe to unpack.
    fn unpack<'py>(&self, object: Object<'py>, depth: usize) -> PyResult<Object<'py>> {
        self.session(|session| session.before_unpacking(&object, depth))?;
        Ok(object)
    }

    /// The object, once it is safe to put in a global or an outer variable.
    fn publish<'py>(&self, object: Object<'py>) -> PyResult<Object<'py>> {
        self.session(|session| session.before_effect(object.py(), std::slice::from_ref(&object)))?;
        Ok(object)
    }

    /// Before code that is not rewritten.
    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        self.session(|session| session.flush(py))
    }

    /// Before `try`, whose handlers are not for earlier errors.
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        self.session(|session| session.force(py, Vec::new()))
    }

    /// An iterator whose items are unpacked `depth` deep. If it may give up, `rest` has what is left.
    fn iterate(&self, object: &Object<'_>, depth: usize, may_give_up: bool) -> PyResult<Loop> {
        Loop::over(*self, object, depth, may_give_up)
    }

    /// The rounds of a `while`. They end only to give up.
    fn rounds(&self) -> Loop {
        Loop::endless(*self)
    }

    fn rest(&self, py: Python<'_>) -> Py<PyAny> {
        with_session(|session| session.rest_of_loop.take())
            .unwrap_or_else(|| PyTuple::empty(py).into_any().unbind())
    }
}

/// An argument for which `None` is a value like any other.
pub enum Missing<'py> {
    Absent,
    Given(Object<'py>),
}

impl<'a, 'py> FromPyObject<'a, 'py> for Missing<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        Ok(Missing::Given(object.to_owned()))
    }
}

impl Dispatcher {
    pub(super) fn session<T>(&self, work: impl FnOnce(&mut Session) -> T) -> T {
        with_session(|session| {
            session.is_guarded = self.is_guarded || session.entry.is_guarded;
            work(session)
        })
    }

    fn apply<'py>(
        &self,
        operator: &Operator,
        is_in_place: bool,
        args: &[Object<'py>],
    ) -> PyResult<Object<'py>> {
        let py = args[0].py();
        let own = operator.in_place.as_ref().filter(|_| is_in_place).unwrap_or(&operator.plain);
        if let Some(result) = self.call_remote(own.bind(py), args, None)? {
            return Ok(result);
        }
        let (function, changes_list) =
            (operator.plain.bind(py), is_in_place && is_container(&args[0]));
        let writes_other = is_in_place && (changes_list || NdArray::of(&args[0]).is_some());
        let deferred = self.session(|session| match args {
            _ if args.iter().all(is_number) => Ok(None),
            _ if !writes_other && args.iter().any(is_table) => {
                let (name, is_in_place) =
                    (operator.operation.name, is_in_place && is_table(&args[0]));
                session.pandas_function(&Function {
                    name,
                    function,
                    args,
                    keywords: None,
                    is_in_place,
                })
            }
            _ if changes_list => session.flush(py).map(|()| None),
            // A list that is repeated or joined is no operand of NumPy's.
            [a, b]
                if (is_container(a) || is_container(b))
                    && NdArray::of(a).or(NdArray::of(b)).is_none() =>
            {
                session.before_reading(py, args).map(|()| None)
            }
            _ => {
                let is_in_place = is_in_place && NdArray::of(&args[0]).is_some();
                session.operate(&Request {
                    operation: operator.operation,
                    function,
                    args,
                    keywords: None,
                    is_in_place,
                })
            }
        })?;
        let function = own.bind(py);
        match (deferred, args) {
            (Some(result), _) => Ok(result),
            (None, [a, b]) => function.call1((a, b)),
            (None, _) => function.call1((&args[0],)),
        }
    }
}
