//! The rules for numbers, written once for sequential code and for Weld.
//!
//! They have no branches. Where the kinds of the operands call for several computations, all are
//! done, the tags select the result, and only the selected one can fail.

mod arithmetic;
mod comparing;
mod converting;
mod logic;
pub mod typing;

use weld::{Literal, Scalar};

pub use self::logic::Logic;
use crate::error::Fault;
use crate::ir::{Stmt, Values};
use crate::op::{Comparison, Op, Operator, Plain};
use crate::{Constant, Kind, Kinds, Type};

/// What the machine does. An integer wraps, and its division and shifts must be defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arith {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
}

/// Where scalar code is written.
pub trait Target: Sized {
    type Value: Copy + PartialEq;

    fn literal(&mut self, literal: Literal) -> Self::Value;
    fn known(&self, value: Self::Value) -> Option<Literal>;
    fn scalar(&self, value: Self::Value) -> Scalar;
    fn arith(&mut self, op: Arith, a: Self::Value, b: Self::Value) -> Self::Value;
    /// `Add`, `Sub` or `Mul` of `i64`s, and whether that has overflowed.
    fn exact(&mut self, op: Arith, a: Self::Value, b: Self::Value) -> [Self::Value; 2];
    fn test(&mut self, comparison: Comparison, a: Self::Value, b: Self::Value) -> Self::Value;
    fn pick(&mut self, condition: Self::Value, a: Self::Value, b: Self::Value) -> Self::Value;
    /// As in C. A float is within the range of an integer that it becomes.
    fn cast(&mut self, value: Self::Value, to: Scalar) -> Self::Value;
    /// A function on floats by its name in C, or `neg` or `abs`.
    fn math(&mut self, name: &'static str, operands: &[Self::Value]) -> Self::Value;
    fn fail_when(&mut self, condition: Self::Value, fault: Fault);
    /// `usual`, but if the condition holds, the quotient of two `i64`s rounded once.
    fn exact_quotient_if(
        &mut self,
        condition: Self::Value,
        usual: Self::Value,
        of: [Self::Value; 2],
    ) -> Self::Value;
    /// The leaves that stand in for no value.
    fn zeros(&mut self, ty: &Type) -> Vec<Self::Value>;
    fn text_of(&mut self, character: Self::Value) -> Vec<Self::Value>;
    /// Compares text, containers, or tuples that hold them.
    fn compare_whole(
        &mut self,
        comparison: Comparison,
        ty: &Type,
        both: [&[Self::Value]; 2],
    ) -> Self::Value;
}

/// A number as its leaves.
#[derive(Clone, Copy)]
struct Number<'a, V> {
    kinds: Kinds,
    leaves: &'a [V],
}

/// A value with its type.
pub type Typed<'a, V> = (&'a Type, &'a [V]);

fn number<'a, V>((ty, leaves): Typed<'a, V>) -> Number<'a, V> {
    Number { kinds: ty.kinds().unwrap_or(Kind::Numpy(Scalar::I32).into()), leaves }
}

/// The leaves of each part of a tuple.
pub fn split<'a, V>((ty, mut leaves): Typed<'a, V>) -> Vec<Typed<'a, V>> {
    leaves = &leaves[usize::from(matches!(ty, Type::Optional(_)))..];
    let part =
        |ty: &'a Type| (ty, leaves.split_off(..ty.leaf_count()).expect("each part has its leaves"));
    ty.parts().iter().map(part).collect()
}

/// Lowers a statement that touches no memory, and gives the leaves of its result.
pub fn lower<T: Target>(
    target: &mut T,
    stmt: &Stmt,
    values: &Values,
    leaves: &[&[T::Value]],
) -> Option<Vec<T::Value>> {
    let arg = |number: usize| (values.ty(stmt.args[number]), leaves[number]);
    let result = || values.ty(stmt.results[0]);
    Some(match stmt.op {
        Op::Const(Constant::None) => Vec::new(),
        Op::Const(Constant::Number(_, literal)) => vec![target.literal(literal)],
        Op::Const(Constant::Text(ref text)) if *result() == Type::Char => {
            vec![target.literal((text.chars().next()? as i32).into())]
        }
        Op::Zero => target.zeros(result()),
        Op::Widen => converting::widen(target, arg(0), result()),
        Op::Unwrap => leaves[0][1..].to_vec(),
        Op::IsNone | Op::Not => vec![target.not(leaves[0][0])],
        Op::Tuple => leaves.concat(),
        Op::Field(number) => split(arg(0))[number].1.to_vec(),
        Op::Select => target.select_all(leaves[0][0], leaves[1], leaves[2]),
        Op::Check(fault) => {
            let is_false = target.not(leaves[0][0]);
            target.fail_if(is_false, fault);
            Vec::new()
        }
        Op::Binary(op) => binary(target, op, arg(0), arg(1), result()),
        Op::Unary(op) => arithmetic::unary(target, op, number(arg(0)), result().kinds()?),
        Op::Math(name) => {
            let operands: Vec<_> = leaves.iter().map(|leaves| leaves[0]).collect();
            vec![arithmetic::math(target, name, &operands, *result() == Type::FLOAT)]
        }
        Op::Compare(comparison) => vec![compare(target, comparison, arg(0), arg(1))],
        Op::Verdict => comparing::verdict(
            target,
            leaves[0][0],
            [1, 2].map(|it| number(arg(it))),
            result().kinds()?,
        ),
        Op::Truth => vec![number(arg(0)).read(target, Scalar::Bool)],
        Op::HasKind(kinds) => vec![number(arg(0)).is_among(target, kinds)],
        Op::Convert(how) => {
            let to = number::<T::Value>((result(), &[])).kinds.only()?;
            vec![converting::convert(target, number(arg(0)), to, how)]
        }
        Op::Plain(op) => vec![plain(target, op, leaves[0][0], leaves[1][0])],
        _ => return None,
    })
}

pub use self::comparing::compare;
pub use self::converting::widen;

pub fn binary<T: Target>(
    target: &mut T,
    op: Operator,
    a: Typed<T::Value>,
    b: Typed<T::Value>,
    result: &Type,
) -> Vec<T::Value> {
    arithmetic::binary(
        target,
        op,
        [number(a), number(b)],
        result.kinds().expect("it gives a number"),
    )
}

fn plain<T: Target>(target: &mut T, op: Plain, a: T::Value, b: T::Value) -> T::Value {
    let comparison = match op {
        Plain::Add => return target.arith(Arith::Add, a, b),
        Plain::Sub => return target.arith(Arith::Sub, a, b),
        Plain::Mul => return target.arith(Arith::Mul, a, b),
        Plain::Min => Comparison::Lt,
        Plain::Max => Comparison::Gt,
    };
    let is_first = target.test(comparison, a, b);
    target.select(is_first, a, b)
}

impl<V: Copy + PartialEq> Number<'_, V> {
    fn slot(self, scalar: Scalar) -> Option<V> {
        let slots = &self.leaves[usize::from(self.kinds.only().is_none())..];
        Some(slots[self.kinds.slots().position(|own| own == scalar)?])
    }

    fn is_among<T: Target<Value = V>>(self, target: &mut T, kinds: Kinds) -> V {
        let own = self.kinds.those(|kind| kinds.has(kind));
        let mut is_among = target.truth(own == self.kinds);
        if own != self.kinds {
            for kind in own.iter() {
                let tag = target.literal(kind.tag().into());
                let is_it = target.compare(Comparison::Eq, self.leaves[0], tag);
                is_among = target.or(is_among, is_it);
            }
        }
        is_among
    }

    fn is<T: Target<Value = V>>(self, target: &mut T, test: impl Fn(Kind) -> bool) -> V {
        self.is_among(target, self.kinds.those(test))
    }

    /// The value as another scalar. As an integer, a float is 0.
    fn read<T: Target<Value = V>>(self, target: &mut T, to: Scalar) -> V {
        // A float's slot tells whether any number is 0, and its own slot of truth does not.
        let from_slot = self.slot(to).filter(|_| to != Scalar::Bool || !self.kinds.has_float());
        if let Some(value) = from_slot {
            return value;
        }
        let mut value = None;
        for slot in self.kinds.slots() {
            let own = self.slot(slot).expect("it is a slot");
            let converted = match slot.is_float() && to.is_integer() {
                true => target.number(to, 0),
                false => target.convert(own, to),
            };
            let has_slot = self.is(target, |kind| kind.scalar() == slot);
            value =
                Some(value.map_or(converted, |other| target.select(has_slot, converted, other)));
        }
        value.expect("a number has a kind")
    }
}

/// The leaves of a number of `kinds`, from its value as one scalar. `tag` is asked only if needed.
fn spread<T: Target>(
    target: &mut T,
    value: T::Value,
    kinds: Kinds,
    tag: impl FnOnce(&mut T) -> T::Value,
) -> Vec<T::Value> {
    let mut leaves = Vec::from_iter(kinds.only().is_none().then(|| tag(target)));
    let is_float = target.scalar(value).is_float();
    for slot in kinds.slots() {
        let is_zero = is_float && !slot.is_float();
        leaves.push(if is_zero { target.number(slot, 0) } else { target.convert(value, slot) });
    }
    leaves
}

/// Whether the kinds of two numbers pass a test.
fn pair_is<T: Target>(
    target: &mut T,
    [a, b]: [Number<T::Value>; 2],
    test: impl Fn(Kind, Kind) -> bool,
) -> T::Value {
    if typing::pairs(a.kinds, b.kinds).all(|(a, b)| test(a, b)) {
        return target.truth(true);
    }
    let mut holds = target.truth(false);
    for left in a.kinds.iter() {
        let partners = b.kinds.those(|right| test(left, right));
        if !partners.is_empty() {
            let [first, second] = [a.is_among(target, left.into()), b.is_among(target, partners)];
            let both = target.and(first, second);
            holds = target.or(holds, both);
        }
    }
    holds
}

/// The tag that `kind_of` gives for the kinds of two numbers, where that is one of `kinds`.
fn tag_for<T: Target>(
    target: &mut T,
    both: [Number<T::Value>; 2],
    kinds: Kinds,
    kind_of: impl Fn(Kind, Kind) -> Option<Kind>,
) -> T::Value {
    let mut tag = None;
    for kind in kinds.iter() {
        let own = target.literal(kind.tag().into());
        tag = Some(tag.map_or(own, |other| {
            let is_it = pair_is(target, both, |a, b| kind_of(a, b) == Some(kind));
            target.select(is_it, own, other)
        }));
    }
    tag.expect("there is a kind")
}
