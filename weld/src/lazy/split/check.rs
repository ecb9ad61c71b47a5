//! Finds an annotation that changes a function's result.

use weld_data::{Literal, Scalar, Value};

use super::cutting::Cutting;
use super::function::broken;
use super::run::of_type;
use super::{Function, Outcome};
use crate::{Context, Error, Object};

/// How far floats may differ, as a part of the largest in their value: `f64`, and `f32`.
const TOLERANCES: [f64; 2] = [1e-9, 1e-4];

impl Function {
    /// Calls it on all of these arguments, and then on random pieces, once for each seed. Fails with
    /// [`ErrorKind::Annotation`](crate::ErrorKind::Annotation) if a merged result differs.
    ///
    /// ```
    /// use weld::split::{Function, Split};
    /// use weld::{Context, ErrorKind, Object};
    ///
    /// let reverse = Function::new("reverse", |pieces| {
    ///     pieces.get_mut::<i32>(0)?.reverse();
    ///     Ok(Vec::new())
    /// });
    /// let numbers = Object::new(&[1, 2, 3, 4]);
    /// let error = reverse.changes(Split::array()).check([&numbers], 0..4, &Context::new()).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::Annotation);
    /// ```
    pub fn check<'a: 'o, 'o>(
        &self,
        args: impl IntoIterator<Item = &'o Object<'a>>,
        seeds: impl IntoIterator<Item = u64>,
        context: &Context,
    ) -> Result<(), Error> {
        let args: Vec<_> = args.into_iter().cloned().collect();
        Object::evaluate_all_in(&args, context)?;
        let (wholes, call) = self.call_cut(args.clone(), Cutting::Whole)?;
        Object::evaluate_all_in(&wholes, context)?;
        for seed in seeds {
            let (merged, _) = self.call_cut(args.clone(), Cutting::Random(seed))?;
            Object::evaluate_all_in(&merged, context)?;
            for (number, (_, split)) in call.outputs.iter().enumerate() {
                let found = split.ty.difference(&wholes[number], &merged[number]);
                let Some(difference) = of_type(&*split.ty, found)? else { continue };
                let what = match call.changed.get(number) {
                    Some(position) => format!("argument {}", position + 1),
                    None if call.outputs.len() == 1 => "its result".into(),
                    None => format!("result {}", number - call.changed.len() + 1),
                };
                let flaw = format_args!("{what} is not the same in pieces as whole: {difference}");
                return Err(broken(&self.name, flaw));
            }
        }
        Ok(())
    }
}

pub fn difference(whole: &Object<'_>, merged: &Object<'_>) -> Outcome<Option<String>> {
    if whole.evaluate()?.host().is_some() {
        return Err("the split type does not compare its values".into());
    }
    let [whole, merged] = [whole.evaluate()?, merged.evaluate()?].map(|it| it.view().to_value());
    let [whole, merged] = [&whole, &merged].map(scalars_of);
    if whole.len() != merged.len() {
        return Ok(Some(format!("it has {} numbers, and not {}", merged.len(), whole.len())));
    }
    let floats = whole.iter().filter_map(|it| it.as_float()).filter(|it| it.is_finite());
    let largest = floats.fold(0.0, |most: f64, it| most.max(it.abs()));
    let is_close = |a: Literal, b: Literal| {
        let tolerance = largest * TOLERANCES[usize::from(a.scalar() == Scalar::F32)];
        let floats = a.as_float().zip(b.as_float());
        a == b
            || floats.is_some_and(|(a, b)| (a - b).abs() <= tolerance || a.is_nan() && b.is_nan())
    };
    let mut pairs = whole.iter().zip(&merged).enumerate();
    let first = pairs.find(|(_, (a, b))| !is_close(**a, **b));
    Ok(first.map(|(at, (whole, merged))| format!("number {at} is {merged}, and not {whole}")))
}

/// In order, with the length of each vector that is within another.
fn scalars_of(whole: &Value) -> Vec<Literal> {
    let (mut scalars, mut pending) = (Vec::new(), vec![whole]);
    while let Some(value) = pending.pop() {
        match value {
            Value::Scalar(literal) => scalars.push(*literal),
            Value::Str(bytes) => scalars
                .extend(bytes.iter().map(|&it| Literal::from(it)).chain([Literal::from(-1i64)])),
            Value::Vec(items) | Value::Struct(items) => {
                let is_inner = matches!(value, Value::Vec(_)) && !std::ptr::eq(value, whole);
                scalars.extend(is_inner.then(|| Literal::from(items.len() as i64)));
                pending.extend(items.iter().rev());
            }
            Value::Dict(entries) => {
                pending.extend(entries.iter().rev().flat_map(|it| [&it.1, &it.0]))
            }
        }
    }
    scalars
}
