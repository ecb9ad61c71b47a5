//! NumPy's arrays that are made of columns.

use pyo3::prelude::*;
use pyo3::types::PyString;
use weld_frame::{Backing, Column, Frame, Label, Value};

use super::chain::Outcome;
use super::glue;
use super::operands::{is_typed, scalar_of, type_of};
use super::table::Shape;
use crate::operations::{Call, Deferral, Refusal, items_of, refuse};

type Object<'py> = Bound<'py, PyAny>;

pub fn to_numpy(shape: &Shape, name: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let ty = call.take("dtype").map(|dtype| type_of(&dtype)).transpose()?;
    let filler = call.take_any("na_value").map(|filler| scalar_of(&filler, None)).transpose()?;
    let is_float = |ty: &weld_frame::Type| ty.numeric().is_some_and(weld::Scalar::is_float);
    if ty.as_ref().is_some_and(|ty| ty.backing != Backing::NumPy)
        || filler.is_some_and(|it| !it.is_missing() || !ty.as_ref().is_some_and(is_float))
    {
        return refuse("this conversion to an array");
    }
    let converted = shape.map(|_, column| match &ty {
        Some(ty)
            if is_float(ty)
                || column.ty().backing == Backing::NumPy && !is_float(column.decided()?.ty()) =>
        {
            Ok(column.cast(ty)?)
        }
        Some(ty) => refuse(format_args!("making an array of {ty} of {}", column.ty())),
        None => Ok(column.clone()),
    })?;
    // pandas gives a view where it can, or its own array.
    let is_pandas_own = |(_, column): &(Label, Column)| column.origin().is_some();
    match (shape.frame.columns(), converted.frame.columns()) {
        (_, columns) if columns.iter().all(is_pandas_own) => Err(Refusal::Native),
        ([(_, old)], _) if name == "values" && old.ty().backing != Backing::NumPy => {
            Err(Refusal::Native)
        }
        ([(_, old)], [(_, new)]) if shape.is_series => {
            let is_view =
                old.ty().backing == Backing::NumPy && old.decided()?.ty() == new.decided()?.ty();
            Ok(Outcome::Array(new.to_array()?, is_view))
        }
        _ => Ok(Outcome::Array(converted.frame.to_array()?, false)),
    }
}

/// NumPy's `where`.
pub fn choose(call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let objects = [call.require("_a")?, call.require("_b")?, call.require("_c")?];
    let frame = rows_of(call, &objects)?;
    chosen(call, &frame, &objects[..1], &objects[1..], |masks, values| {
        masks[0].choose(&values[0], &values[1])
    })
}

/// NumPy's `select`.
pub fn select(call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let lists = items_of(&call.require("_masks")?).zip(items_of(&call.require("_choices")?));
    let Some((masks, mut choices)) = lists.filter(|(masks, choices)| masks.len() == choices.len())
    else {
        return refuse("these choices");
    };
    let zero = 0i64.into_pyobject(call.py).map_err(PyErr::from)?.into_any();
    choices.push(call.take_any("default").unwrap_or(zero));
    let frame = rows_of(call, &masks)?;
    chosen(call, &frame, &masks, &choices, |masks, values| {
        let choices: Vec<_> = masks.iter().cloned().zip(values.iter().cloned()).collect();
        Column::select(&choices, &values[masks.len()])
    })
}

/// Those of the first series.
fn rows_of<'py>(call: &mut Call<'_, 'py>, objects: &[Object<'py>]) -> Deferral<Frame> {
    let shapes =
        objects.iter().map(|object| call.shape_of(object)).collect::<Deferral<Vec<_>>>()?;
    let series = shapes.into_iter().flatten().find(|shape| shape.is_series);
    series.map_or_else(|| refuse("a choice among frames"), |series| Ok(series.frame))
}

/// Texts are chosen by their numbers, and NumPy puts them in place at once.
fn chosen<'py>(
    call: &mut Call<'_, 'py>,
    frame: &Frame,
    masks: &[Object<'py>],
    choices: &[Object<'py>],
    choose: impl FnOnce(&[Column], &[Value]) -> weld_frame::Result<Column>,
) -> Deferral<Outcome> {
    let masks =
        masks.iter().map(|mask| call.column_of(mask, frame)).collect::<Deferral<Vec<_>>>()?;
    if choices.iter().all(PyAnyMethods::is_exact_instance_of::<PyString>) {
        let numbers =
            choose(&masks, &(0..choices.len() as i64).map(Value::from).collect::<Vec<_>>())?;
        let finish = glue!(call.py, "results", "texts_of")?.call1((choices,))?;
        let numbers = frame.renumbered()?.with_columns(vec![(Label::None, numbers)])?;
        return Ok(Outcome::Finished(Shape::new(numbers, true), finish.unbind()));
    }
    let value = |object: &Object<'py>| -> Deferral<Value> {
        let value = call.value_of(object, frame, None)?;
        Ok(if is_typed(object) { frame.repeated(&value)?.into() } else { value })
    };
    let values = choices.iter().map(value).collect::<Deferral<Vec<_>>>()?;
    Ok(Outcome::Array(choose(&masks, &values)?.to_array()?, false))
}
