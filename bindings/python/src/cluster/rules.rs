//! Describes a call to the rules.

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyEllipsis, PyList, PySlice, PyString, PyTuple};
use weld_cluster::{Arg, Call, Effect, Form, Kind, Refusal, Usage};

use super::{Node, is_remote};
use crate::errors::unsupported;
use crate::operations::bounds_of;
use crate::pandas::{Class, Pandas};

const MOST_DEPTH: usize = 8;

/// Where a step runs.
#[pyclass(frozen, module = "weld._native")]
pub struct Placement(pub(super) weld_cluster::Placement);

impl Placement {
    /// For a step that no rule has placed, which may read any column.
    const fn unruled(effect: Effect) -> Placement {
        Placement(weld_cluster::Placement::Partition(effect, Usage::All))
    }
}

#[pymethods]
impl Placement {
    #[classattr]
    const SAME: Placement = Placement::unruled(Effect::Same);
    #[classattr]
    const VIEW: Placement = Placement::unruled(Effect::View);
    #[classattr]
    const NEW_ROWS: Placement = Placement::unruled(Effect::NewRows);
    #[classattr]
    const REDUCES: Placement = Placement::unruled(Effect::Reduces);

    /// The kind of state, if it is a reduction over the rows.
    #[getter]
    fn state(&self) -> Option<&'static str> {
        if let weld_cluster::Placement::Combined(state) = self.0 { Some(state) } else { None }
    }
}

fn described(arg: &Bound<'_, PyAny>, depth: usize) -> PyResult<Arg> {
    let all = |items: &Bound<'_, PyAny>| {
        items.try_iter()?.map(|item| described(&item?, depth + 1)).collect::<PyResult<_>>()
    };
    Ok(match arg {
        _ if depth > MOST_DEPTH => Arg::Other,
        _ if arg.is_none() => Arg::None,
        _ if is_remote(arg) => {
            let (kind, shape, is_mask, node): (String, _, _, Bound<'_, Node>) =
                arg.call_method0("_form")?.extract()?;
            let kind = match kind.as_str() {
                "frame" => Kind::Frame,
                "series" => Kind::Series,
                _ => Kind::Array,
            };
            let node = &node.get().0;
            Arg::Distributed(Form { kind, shape, is_mask, id: node.id(), rows: node.rows() })
        }
        _ if let Ok(array) = arg.cast::<PyUntypedArray>() => {
            Arg::Array { rank: array.ndim(), is_mask: array.dtype().kind() == b'b' }
        }
        _ if let Ok(flag) = arg.cast::<PyBool>() => Arg::Bool(flag.is_true()),
        _ if let Ok(text) = arg.cast::<PyString>() => Arg::Text(text.to_string()),
        _ if arg.is_instance_of::<PyEllipsis>() => Arg::Ellipsis,
        _ if arg.is_instance_of::<PySlice>() => Arg::Slice {
            is_whole: bounds_of(arg).is_some_and(|it| it.iter().all(|it| it.is_none())),
        },
        _ if arg.is_instance_of::<PyTuple>() => Arg::Tuple(all(arg)?),
        _ if arg.is_instance_of::<PyList>() => Arg::List(all(arg)?),
        _ if let Ok(dict) = arg.cast::<PyDict>() => Arg::List(all(&dict.values())?),
        _ if let Some(class) = Pandas::class_of(arg).filter(|it| it.is_table()) => {
            Arg::Labelled(if class == Class::Frame { Kind::Frame } else { Kind::Series })
        }
        _ if arg.is_callable() => Arg::Function,
        _ => arg.extract().map_or(Arg::Other, Arg::Int),
    })
}

fn refused(py: Python<'_>, shown: &str, refusal: Refusal) -> PyErr {
    unsupported(py, format!("`{shown}` {refusal}"))
}

/// Where a call runs. An error calls it `shown`.
#[pyfunction]
pub fn place(
    py: Python<'_>,
    name: String,
    shown: &str,
    args: Vec<(String, Bound<'_, PyAny>)>,
) -> PyResult<Placement> {
    let args = args.into_iter().map(|(name, arg)| Ok((name, described(&arg, 0)?)));
    let call = Call { name, args: args.collect::<PyResult<_>>()? };
    weld_cluster::place(&call).map(Placement).map_err(|refusal| refused(py, shown, refusal))
}

#[pyfunction]
pub fn partials_of(py: Python<'_>, aggregate: &str) -> PyResult<Vec<[&'static str; 2]>> {
    let partials = weld_cluster::partials_of(aggregate).map(<[_]>::to_vec);
    partials.map_err(|refusal| refused(py, &format!("groupby.{aggregate}"), refusal))
}
