//! What rewritten code does with pandas' objects. Each gives nothing if the object is no such.

use pyo3::IntoPyObjectExt;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use weld_frame::Label;

use super::access::is_method;
use super::dispatch::Dispatcher;
use super::record_pandas::Work;
use super::session::Session;
use crate::from_python;
use crate::pandas::{Chain, Class, Function, Pandas, Route};

type Object<'py> = Bound<'py, PyAny>;
type Keywords<'a, 'py> = Option<&'a Bound<'py, PyDict>>;

pub fn is_table(object: &Object<'_>) -> bool {
    Pandas::class_of(object).is_some_and(Class::is_table)
}

/// Whether it is an accessor or a property that is not pandas' own, and so may do anything.
fn is_added(member: &Object<'_>) -> bool {
    let code = match member.is_instance_of::<pyo3::types::PyType>() {
        true => Some(member.clone()),
        false => member.getattr_opt(intern!(member.py(), "fget")).ok().flatten(),
    };
    code.is_some_and(|code| Pandas::own_name(&code).is_none())
}

impl Session {
    /// The chain that leads to an object, if it is a frame, a series or something unfinished.
    fn chain_to(&self, object: &Object<'_>) -> Option<Chain> {
        let unfinished = self.tables.chain_of(object).map(|chain| chain.clone_ref(object.py()));
        unfinished.or_else(|| is_table(object).then(|| Chain::new(object)))
    }

    /// A method, or without arguments an attribute. If this gives nothing, pandas may read them all.
    fn link<'py>(
        &mut self,
        object: &Object<'py>,
        name: &str,
        args: Option<&[Object<'py>]>,
        keywords: Keywords<'_, 'py>,
    ) -> PyResult<Option<Object<'py>>> {
        let py = object.py();
        let Some(chain) = self.chain_to(object) else {
            let all = [object].into_iter().chain(args.unwrap_or_default()).cloned();
            let all: Vec<_> = all.chain(keywords.iter().flat_map(|all| all.values())).collect();
            return self.before_pandas(py, name, &all, None).map(|()| None);
        };
        let result =
            self.record_pandas(py, &Work::Chain(&chain.with(py, name, args, keywords)?))?;
        if result.is_none() {
            self.tables.finish(py, object.as_ptr().addr())?;
        }
        Ok(result)
    }

    /// An operator or one of NumPy's functions. If this gives nothing, it is safe to call.
    pub(super) fn pandas_function<'py>(
        &mut self,
        function: &Function<'_, 'py>,
    ) -> PyResult<Option<Object<'py>>> {
        let py = function.function.py();
        let result = self.record_pandas(py, &Work::Function(function))?;
        let has_target = function.keywords.is_some_and(|all| all.contains("out").unwrap_or(true))
            || weld_array::Ufunc::named(function.name)
                .is_some_and(|ufunc| function.args.len() > ufunc.arity);
        if result.is_none() && (function.is_in_place || has_target) {
            self.flush(py)?;
        }
        Ok(result)
    }

    fn len_of<'py>(&mut self, table: &Object<'py>) -> PyResult<usize> {
        let Some(step) = self.tables.pending_step_of(table) else {
            let opaque = self.opaque_step_of(table).is_some();
            return if opaque {
                self.before_measuring(table).and_then(|()| table.len())
            } else {
                table.len()
            };
        };
        match step.table().expect("it is one").shape.frame.known_len() {
            Some(len) => Ok(len),
            None => self
                .link(table, "__len__", Some(&[]), None)?
                .map_or_else(|| table.len(), |len| len.extract()),
        }
    }

    /// What a pending frame or series knows of itself without its values.
    fn description<'py>(
        &mut self,
        table: &Object<'py>,
        name: &str,
    ) -> PyResult<Option<Object<'py>>> {
        let Some(step) = self.tables.pending_step_of(table).cloned() else { return Ok(None) };
        let known = step.table().expect("it is one");
        let found = known.description(table.py(), name, || self.len_of(table))?;
        Ok(found.map(|it| if name == "columns" { self.tables.columns_of(table, it) } else { it }))
    }

    /// Whether a pending frame has a column, if that can be told.
    pub(super) fn has_column(&self, frame: &Object<'_>, label: &Object<'_>) -> Option<bool> {
        let frame = self.tables.pending_step_of(frame)?.table()?.shape.as_frame().ok()?;
        let label = Label::from(&*label.cast_exact::<PyString>().ok()?.to_cow().ok()?);
        let is_flat = frame.columns().iter().all(|column| matches!(column.0, Label::Text(_)));
        is_flat.then(|| frame.position(&label).is_some())
    }
}

impl Dispatcher {
    pub(super) fn pandas_attribute<'py>(
        &self,
        object: &Object<'py>,
        name: &Bound<'py, PyString>,
    ) -> PyResult<Option<Object<'py>>> {
        let (py, Some(class)) = (object.py(), Pandas::class_of(object)) else { return Ok(None) };
        let text = name.to_cow()?;
        let member = object.get_type().getattr_opt(name)?;
        if is_method(object, name)? {
            return object.getattr(name).map(Some);
        }
        let is_own = || {
            object
                .getattr(intern!(py, "__dict__"))
                .and_then(|own| own.contains(name))
                .unwrap_or(true)
        };
        let result = self.session(|session| match (&member, class, &*text) {
            _ if let Some(known) = session.description(object, &text)? => Ok(Some(known)),
            (None, Class::Frame | Class::FrameGroups, _)
                if !text.starts_with('_') && !is_own() && text != "obj" =>
            {
                session.link(object, "__getitem__", Some(std::slice::from_ref(name.as_any())), None)
            }
            (Some(_), Class::Series, "str" | "dt" | "loc" | "iloc" | "values")
            | (Some(_), Class::Frame, "loc" | "iloc" | "values")
            | (Some(_), Class::Moments | Class::Durations | Class::ArrowTimes, _) => {
                session.link(object, &text, None, None)
            }
            (Some(member), ..) if is_added(member) => session.flush(py).map(|()| None),
            _ => session.before_reading(py, std::slice::from_ref(object)).map(|()| None),
        })?;
        result.map_or_else(|| object.getattr(name), Ok).map(Some)
    }

    pub(super) fn pandas_item<'py>(
        &self,
        object: &Object<'py>,
        key: &Object<'py>,
    ) -> PyResult<Option<Object<'py>>> {
        if Pandas::class_of(object).is_none() {
            return Ok(None);
        }
        let result = self.session(|session| {
            session.link(object, "__getitem__", Some(std::slice::from_ref(key)), None)
        })?;
        result.map_or_else(|| object.get_item(key), Ok).map(Some)
    }

    /// Tells whether the assignment is deferred, and else makes it safe to do.
    pub(super) fn pandas_store<'py>(
        &self,
        args: &[Object<'py>; 3],
        is_attribute: bool,
    ) -> PyResult<Option<bool>> {
        let (py, [object, key, _]) = (args[0].py(), args);
        let Some(class) = Pandas::class_of(object) else { return Ok(None) };
        self.session(|session| {
            let is_compiled = matches!(class, Class::Frame | Class::Loc);
            let name = if is_attribute { "__setattr__" } else { "__setitem__" };
            if is_compiled && session.link(object, name, Some(&args[1..]), None)?.is_some() {
                return Ok(Some(true));
            }
            // A column is replaced whole, so what is pending keeps the old one.
            let is_column =
                class == Class::Frame && !is_attribute && key.is_exact_instance_of::<PyString>();
            match is_column && !session.tables.is_in_use(object, Some(key)) {
                true => session.tables.forget(object),
                false => session.flush(py)?,
            }
            Ok(Some(false))
        })
    }

    /// Makes the call if it is one of pandas, or of NumPy on pandas' objects.
    pub(super) fn pandas_call<'py>(
        &self,
        function: &Object<'py>,
        args: &Bound<'py, PyTuple>,
        keywords: Keywords<'_, 'py>,
    ) -> PyResult<Option<Object<'py>>> {
        let (py, all) = (function.py(), args.iter().collect::<smallvec::SmallVec<[_; 4]>>());
        if Pandas::get(py).is_none() {
            return Ok(None);
        }
        let is_method = function.get_type().is(from_python!(py, "types", "MethodType")?);
        let plain =
            if is_method { function.getattr(intern!(py, "__func__"))? } else { function.clone() };
        let Some(name) = Pandas::own_name(&plain) else {
            return self.numpy_call(function, &all, keywords);
        };
        let name = name.to_cow()?;
        let result = match (Pandas::function(function), &all[..]) {
            _ if is_method => {
                self.method(&function.getattr(intern!(py, "__self__"))?, &name, &all, keywords)?
            }
            (Some(name @ ("concat" | "cut")), _) => self.session(|it| {
                it.pandas_function(&Function {
                    name,
                    function,
                    args: &all,
                    keywords,
                    is_in_place: false,
                })
            })?,
            (Some(name), [first, rest @ ..]) if is_table(first) => {
                self.method(first, name, rest, keywords)?
            }
            _ => {
                let all: Vec<_> = all
                    .iter()
                    .cloned()
                    .chain(keywords.iter().flat_map(|all| all.values()))
                    .collect();
                self.session(|session| {
                    session.before_pandas(py, &name, &all, Some("the function is not compiled"))
                })?;
                None
            }
        };
        if result.is_none() && !Pandas::is_pure(&name, keywords) {
            self.session(|session| session.flush(py))?;
        }
        result.map_or_else(|| function.call(args, keywords), Ok).map(Some)
    }

    fn method<'py>(
        &self,
        receiver: &Object<'py>,
        name: &str,
        args: &[Object<'py>],
        keywords: Keywords<'_, 'py>,
    ) -> PyResult<Option<Object<'py>>> {
        let (py, class) = (receiver.py(), Pandas::class_of(receiver));
        let is_large = || {
            self.session(|session| {
                let survey = session.survey(std::slice::from_ref(receiver), None);
                survey.is_pending() || survey.largest >= session.min_elements()
            })
        };
        // `pd.col` makes these, which can be called but are no functions.
        let has_expression = || {
            let mut values = keywords.into_iter().flat_map(|all| all.values());
            values.any(|it| it.is_callable() && Pandas::own_name(&it.get_type()).is_some())
        };
        let mut keywords = keywords.cloned();
        match (name, args, class) {
            ("assign", [], Some(Class::Frame)) if !has_expression() && is_large() => {
                return self.assign(receiver, keywords).map(Some);
            }
            ("pipe", [function, rest @ ..], Some(_)) if function.is_callable() && is_large() => {
                let first =
                    if is_table(receiver) { &self.shallow_copy(receiver)? } else { receiver };
                let all: Vec<_> = [first].into_iter().chain(rest).collect();
                return self
                    .call_any(function, &PyTuple::new(py, all)?, keywords.as_ref())
                    .map(Some);
            }
            ("query", [text], Some(Class::Frame))
                if keywords.is_none() && text.is_exact_instance_of::<PyString>() && is_large() =>
            {
                let frame = from_python!(py, "sys", "_getframe")?.call1((0,))?;
                let variables =
                    from_python!(py, "weld._query", "variables_of")?.call1((text, frame))?;
                keywords =
                    Some(pyo3::types::IntoPyDict::into_py_dict([("local_dict", variables)], py)?);
            }
            _ => {}
        }
        self.session(|session| session.link(receiver, name, Some(args), keywords.as_ref()))
    }

    fn shallow_copy<'py>(&self, table: &Object<'py>) -> PyResult<Object<'py>> {
        let shallow = [false.into_bound_py_any(table.py())?];
        self.method(table, "copy", &shallow, None)?
            .map_or_else(|| table.call_method1("copy", (false,)), Ok)
    }

    /// Its functions take part, as they would if the code assigned each column itself.
    fn assign<'py>(
        &self,
        frame: &Object<'py>,
        columns: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let (py, copy) = (frame.py(), self.shallow_copy(frame)?);
        for (label, value) in columns.into_iter().flatten() {
            let value = if value.is_callable() {
                self.call_any(&value, &PyTuple::new(py, [&copy])?, None)?
            } else {
                value
            };
            self.store(&copy, false, label, value)?;
        }
        Ok(copy)
    }

    fn numpy_call<'py>(
        &self,
        function: &Object<'py>,
        args: &[Object<'py>],
        keywords: Keywords<'_, 'py>,
    ) -> PyResult<Option<Object<'py>>> {
        let py = function.py();
        let result = match Route::of(function, args, keywords.is_some())? {
            None => return Ok(None),
            Some(Route::Length) => {
                return self.session(|it| it.len_of(&args[0]))?.into_bound_py_any(py).map(Some);
            }
            Some(Route::Function(name)) => self.session(|it| {
                it.pandas_function(&Function { name, function, args, keywords, is_in_place: false })
            })?,
            Some(Route::Method(name, keywords)) => {
                self.method(&args[0], name, &args[1..], keywords.as_ref())?
            }
            Some(Route::OnArrays) => {
                let array = |arg: &Object<'py>| match is_table(arg) {
                    true => self
                        .method(arg, "to_numpy", &[], None)?
                        .map_or_else(|| from_python!(py, "numpy", "asarray")?.call1((arg,)), Ok),
                    false => Ok(arg.clone()),
                };
                let arrays = args.iter().map(array).collect::<PyResult<Vec<_>>>()?;
                return self.call_any(function, &PyTuple::new(py, arrays)?, keywords).map(Some);
            }
        };
        result.map_or_else(|| function.call(PyTuple::new(py, args)?, keywords), Ok).map(Some)
    }
}
