//! What a run raises, as Python's exceptions.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use weld_loops::{Error, Exception, Location, Raised};

use super::objects::Object;
use crate::errors::{to_python, unsupported};
use crate::from_python;

pub fn of_compiler(py: Python<'_>, error: Error) -> PyErr {
    match error {
        Error::Unsupported(reason) => unsupported(py, reason),
        Error::Weld(error) => to_python(py, error),
    }
}

/// The exception of an operation that has failed.
pub fn of_operation(py: Python<'_>, raised: &Raised) -> PyErr {
    made(builtin(py, raised.class).and_then(|class| match &*raised.message {
        "" => class.call0(),
        message => class.call1((message,)),
    }))
}

/// That of a `raise` or an `assert`. `classes` are those that the program names by number.
pub fn of_statement(class: &Exception, classes: &[Py<PyAny>], args: Object<'_>) -> PyErr {
    let py = args.py();
    let class = match class {
        Exception::Builtin(name) => builtin(py, name),
        Exception::Host(number) => Ok(classes[*number].bind(py).clone()),
    };
    made(class.and_then(|class| class.call1(args.cast_into::<PyTuple>()?)))
}

/// Compiled code leaves no frame in a traceback, so a note shows the line.
pub fn located(py: Python<'_>, error: PyErr, location: &Location) -> PyErr {
    let Location { file, line, text, .. } = location;
    // The exception matters more than its note.
    let _ = error.add_note(py, format!("  File \"{file}\", line {line}, in weld.jit\n    {text}"));
    error
}

fn builtin<'py>(py: Python<'py>, name: &str) -> PyResult<Object<'py>> {
    match name {
        Raised::LIMIT => from_python!(py, "weld._errors", "RunError").cloned(),
        _ => py.import("builtins")?.getattr(name),
    }
}

fn made(exception: PyResult<Object<'_>>) -> PyErr {
    exception.map_or_else(|other| other, PyErr::from_value)
}
