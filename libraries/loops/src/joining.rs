//! A whole function as a fragment of the lazy graph, where it fuses with its neighbours.
//!
//! That takes one which writes to no input, gives numbers or arrays whose shapes follow from the
//! inputs', and has only loops that Weld can run. On data that would raise, the fragment fails.

use weld::{Fragment, Object};
use weld_array::Array;

use crate::build::Writer;
use crate::ir::{Definitions, End, Func, Place, Val};
use crate::op::{Op, Operator, Plain};
use crate::{Classes, Order, Type, fragment, parallel};

/// A function that can join the lazy graph.
pub struct Joinable {
    fragment: Fragment,
    func: Func,
    /// The inputs that it reads, by their numbers.
    inputs: Vec<usize>,
    results: Vec<Val>,
    /// Whether it gives a tuple of them.
    pub is_tuple: bool,
}

impl Joinable {
    pub(crate) fn of(mut func: Func, mut classes: Classes) -> Option<Joinable> {
        let is_plain =
            |ty: &Type| ty.kinds().is_some() || ty.array().is_some_and(|it| it.order == Order::C);
        if !func.params.iter().all(|&param| is_plain(func.values.ty(param))) {
            return None;
        }
        let mut writer = Writer::new(&mut func.values, &mut classes, Place::default());
        parallel::as_builders(&mut func.body, &mut writer)?;
        let (End::Return(result), definitions) = (&func.body.end, func.body.definitions()) else {
            return None;
        };
        let is_tuple = matches!(func.values.ty(*result), Type::Tuple(_));
        let results = if is_tuple {
            definitions.op(*result).filter(|it| *it.0 == Op::Tuple)?.1.to_vec()
        } else {
            vec![*result]
        };
        let is_own = |(number, &val): (usize, &Val)| {
            let is_new = matches!(definitions.op(val), Some((Op::NewArray, _)))
                && !results[..number].contains(&val);
            is_new || func.values.ty(val).kinds().is_some()
        };
        if results.is_empty() || !results.iter().enumerate().all(is_own) {
            return None;
        }
        let (text, read) = fragment::of_function(&func.body, &results, &func.values, &classes)?;
        let inputs = read
            .iter()
            .map(|val| func.params.iter().position(|it| it == val))
            .collect::<Option<_>>()?;
        Some(Joinable {
            fragment: Fragment::new(&text).named("a jitted function"),
            func,
            inputs,
            results,
            is_tuple,
        })
    }

    /// Its lazy results. A number is an array of no axes, and `known` gives that of an `int` input.
    /// There are none if the shape of a result is not known now.
    pub fn apply(
        &self,
        inputs: &[Array],
        known: &[Option<i64>],
    ) -> weld_array::Result<Option<Vec<Array>>> {
        let definitions = self.func.body.definitions();
        let shape_of = |&result: &Val| {
            let extents = definitions
                .op(result)
                .filter(|it| *it.0 == Op::NewArray)
                .map_or(&[][..], |it| it.1);
            extents
                .iter()
                .map(|&it| self.evaluate(it, &definitions, inputs, known)?.try_into().ok())
                .collect::<Option<Vec<usize>>>()
        };
        let Some(shapes) = self.results.iter().map(shape_of).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let mut args = Vec::new();
        for input in self.inputs.iter().map(|&number| &inputs[number]) {
            args.push(input.to_object()?);
            // The order implies the strides and the place of the first element.
            let words =
                input.shape().iter().map(|&extent| extent as i64).chain(vec![0; input.rank() + 1]);
            args.extend(words.filter(|_| input.rank() > 0).map(Object::new));
        }
        let all = self.fragment.apply(&args)?;
        let part = |(number, shape): (usize, &Vec<usize>)| {
            Array::from_fallible(Object::fragment(&format!("|all| all.${number}"), [&all])?, shape)
        };
        shapes.iter().enumerate().map(part).collect::<Result<_, _>>().map(Some)
    }

    fn evaluate(
        &self,
        val: Val,
        definitions: &Definitions,
        inputs: &[Array],
        known: &[Option<i64>],
    ) -> Option<i64> {
        let input = |val| self.func.params.iter().position(|&it| it == val);
        let Some((op, args)) = definitions.op(val) else { return known[input(val)?] };
        let operand = |number: usize| self.evaluate(args[number], definitions, inputs, known);
        match *op {
            Op::Const(ref constant) => constant.as_int(),
            Op::Extent(axis) => match input(args[0]) {
                Some(number) => Some(inputs[number].shape()[axis] as i64),
                None => self.evaluate(
                    definitions.op(args[0]).filter(|it| *it.0 == Op::NewArray)?.1[axis],
                    definitions,
                    inputs,
                    known,
                ),
            },
            Op::Binary(Operator::Add) | Op::Plain(Plain::Add) => {
                operand(0)?.checked_add(operand(1)?)
            }
            Op::Binary(Operator::Sub) | Op::Plain(Plain::Sub) => {
                operand(0)?.checked_sub(operand(1)?)
            }
            Op::Binary(Operator::Mul) | Op::Plain(Plain::Mul) => {
                operand(0)?.checked_mul(operand(1)?)
            }
            _ => None,
        }
    }
}
