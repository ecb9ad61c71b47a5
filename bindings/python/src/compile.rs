//! `weld.compile`: a program as a callable. It is a fragment of the lazy graph, so it shares that
//! graph's caches, and fuses with whatever unpacks its Arrow arguments.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;
use weld::{Fragment, Literal, Module, Object, Options, Param, Type, TypeKind, Value};

use crate::errors::to_python;
use crate::run::evaluate;
use crate::values::{Access, Place, Wanted, check_passable, to_object};

/// The native part of `weld.Program`.
#[pyclass(frozen, subclass, module = "weld._native")]
pub struct Program {
    fragment: Fragment,
    params: Vec<Param>,
    result: Type,
}

#[pymethods]
impl Program {
    #[new]
    fn new(py: Python<'_>, text: &str) -> PyResult<Program> {
        // Interpreting, a module is only checked.
        let checked = py.detach(|| Module::compile_with(text, &Options::new().interpret(true)));
        let checked = checked.map_err(|error| to_python(py, error))?;
        let (params, result) = (checked.params().to_vec(), checked.result_type());
        params
            .iter()
            .map(|param| param.ty)
            .chain([result])
            .try_for_each(|ty| check_passable(py, ty))?;
        Ok(Program { fragment: Fragment::new(text).named("<program>"), params, result })
    }

    #[pyo3(signature = (*args, **keywords))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = args.py();
        let mut objects = SmallVec::<[_; 4]>::new();
        for (param, value) in self.params.iter().zip(self.bind(args, keywords)?) {
            let place = Place::Param(&param.name);
            objects.push(to_object(&value, Some(param.ty), &place, Access::InPlace)?);
        }
        let wanted = self.fragment.apply(&objects).and_then(Wanted::new);
        let wanted = wanted.map_err(|error| to_python(py, error))?;
        evaluate(py, wanted.parts())?;
        wanted.into_python(py)
    }

    #[getter]
    fn text(&self) -> &str {
        self.fragment.code()
    }

    #[getter]
    fn result_type(&self) -> String {
        self.result.to_string()
    }

    fn _params(&self) -> Vec<(&str, String)> {
        self.params.iter().map(|param| (&*param.name, param.ty.to_string())).collect()
    }

    fn _explain(&self, py: Python<'_>) -> PyResult<String> {
        let report = py.detach(|| {
            let args = self.params.iter().map(|it| Object::from_value(it.ty, &zero(it.ty)));
            let graph = self.fragment.apply(&args.collect::<Result<Vec<_>, _>>()?)?.explain()?;
            Ok(graph.to_string())
        });
        report.map_err(|error| to_python(py, error))
    }
}

impl Program {
    /// The argument of each parameter.
    fn bind<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<SmallVec<[Bound<'py, PyAny>; 4]>> {
        let wrong = |fault: String| {
            let names: Vec<_> = self.params.iter().map(|param| &*param.name).collect();
            PyTypeError::new_err(format!("the program takes ({}), but {fault}", names.join(", ")))
        };
        let Some(rest) = self.params.get(args.len()..) else {
            return Err(wrong(format!("was given {} by position", args.len())));
        };
        for (name, _) in keywords.into_iter().flatten() {
            let name: &str = name.extract()?;
            if !rest.iter().any(|param| param.name == name) {
                let is_known = self.params.iter().any(|param| param.name == name);
                return Err(wrong(format!(
                    "was given {name}{}",
                    if is_known { " twice" } else { "" }
                )));
            }
        }
        let named = rest.iter().map(|Param { name, .. }| {
            let value = keywords.map(|keywords| keywords.get_item(name)).transpose()?;
            value.flatten().ok_or_else(|| wrong(format!("{name} is missing")))
        });
        args.iter().map(Ok).chain(named).collect()
    }
}

fn zero(ty: Type) -> Value {
    match *ty.kind() {
        TypeKind::Scalar(scalar) | TypeKind::Simd(scalar) => Literal::number(scalar, 0).into(),
        TypeKind::Str => Value::Str(Vec::new()),
        TypeKind::Vec(_) => Value::Vec(Vec::new()),
        TypeKind::Struct(ref fields) => Value::Struct(fields.iter().copied().map(zero).collect()),
        TypeKind::Dict(..) => Value::Dict(Vec::new()),
        TypeKind::Builder(_) => unreachable!("no parameter is a builder"),
    }
}
