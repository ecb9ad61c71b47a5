//! From one kind of number to another, and from a type to a wider one.

use weld::Scalar;

use super::{Logic, Number, Target, Typed, number, split};
use crate::error::{NAN_TO_INT, OUT_OF_RANGE, OVERFLOW};
use crate::op::Comparison::{Ge, Gt, Lt, Ne};
use crate::op::Conversion;
use crate::{Kind, Type};

pub fn widen<T: Target>(
    target: &mut T,
    (from, leaves): Typed<T::Value>,
    to: &Type,
) -> Vec<T::Value> {
    match (from, to) {
        (Type::Never, _) | (Type::None, Type::Optional(_)) => target.zeros(to),
        (Type::Number(_), &Type::Number(kinds)) if from != to => {
            let own = number((from, leaves));
            let tag = own.kinds.only().map_or(leaves[0], |kind| target.literal(kind.tag().into()));
            [tag].into_iter().chain(kinds.slots().map(|slot| own.read(target, slot))).collect()
        }
        (Type::Char, Type::Str) => target.text_of(leaves[0]),
        (Type::Tuple(_) | Type::Optional(_), _)
            if std::mem::discriminant(from) == std::mem::discriminant(to) =>
        {
            let flag = leaves[..usize::from(matches!(from, Type::Optional(_)))].to_vec();
            let parts = split((from, leaves)).into_iter().zip(to.parts());
            flag.into_iter().chain(parts.flat_map(|(part, to)| widen(target, part, to))).collect()
        }
        (_, Type::Optional(inner)) => {
            [vec![target.truth(true)], widen(target, (from, leaves), inner)].concat()
        }
        _ => leaves.to_vec(),
    }
}

/// Whether an integer is outside the range of another type.
pub fn is_outside<T: Target>(target: &mut T, value: T::Value, of: Scalar) -> T::Value {
    let (own, mut is_outside) = (target.scalar(value), target.truth(false));
    let limits = [(Lt, own.least(), of.least()), (Gt, own.greatest(), of.greatest())];
    for (comparison, own_limit, limit) in limits.into_iter().filter(|_| own != Scalar::Bool) {
        if comparison.holds(own_limit.as_integer().cmp(&limit.as_integer())) {
            let limit = limit.as_integer().expect("it is an integer") as i64;
            let is_beyond = target.compare_to(comparison, value, limit);
            is_outside = target.or(is_outside, is_beyond);
        }
    }
    is_outside
}

pub fn convert<T: Target>(
    target: &mut T,
    operand: Number<T::Value>,
    to: Kind,
    how: Conversion,
) -> T::Value {
    let scalar = to.scalar();
    if let Conversion::Index(fault) = how {
        let is_refused =
            operand.is(target, |kind| kind.is_float() || kind == Kind::Numpy(Scalar::Bool));
        target.fail_if(is_refused, fault);
    }
    if !scalar.is_integer() {
        return operand.read(target, scalar);
    }
    let is_checked = |kind: Kind| match how {
        Conversion::Cast => false,
        Conversion::Assign if scalar.is_signed() => true,
        _ => to == Kind::Int || kind.is_python(),
    };
    let fault = if to == Kind::Int { &OVERFLOW } else { &OUT_OF_RANGE };
    let mut value = operand.read(target, scalar);
    for slot in operand
        .kinds
        .slots()
        .filter(|slot| !slot.is_float() || !matches!(how, Conversion::Index(_)))
    {
        let own = operand.slot(slot).expect("it is a slot");
        let must_fit = operand.is(target, |kind| kind.scalar() == slot && is_checked(kind));
        if !slot.is_float() {
            target.fail_if_also(must_fit, fault, |target| is_outside(target, own, scalar));
            continue;
        }
        let own = target.convert(own, Scalar::F64);
        target.fail_if_also(must_fit, &NAN_TO_INT, |target| target.compare(Ne, own, own));
        let wide = if scalar == Scalar::U64 { scalar } else { Scalar::I64 };
        let [least, past] =
            [wide.least(), wide.greatest()].map(|it| it.as_integer().unwrap_or(0) as f64);
        let is_above = if least == 0.0 {
            target.compare_to(Gt, own, -1)
        } else {
            target.compare_to_float(Ge, own, least)
        };
        let is_below = target.compare_to_float(Lt, own, past);
        let fits = target.and(is_above, is_below);
        target.fail_if_also(must_fit, fault, |target| target.not(fits));
        let zero = target.number(Scalar::F64, 0);
        let safe = if target.known_truth(must_fit) == Some(true) {
            own
        } else {
            target.select(fits, own, zero)
        };
        let whole = target.convert(safe, wide);
        target.fail_if_also(must_fit, fault, |target| is_outside(target, whole, scalar));
        let (whole, has_slot) =
            (target.convert(whole, scalar), operand.is(target, |kind| kind.scalar() == slot));
        value = target.select(has_slot, whole, value);
    }
    value
}
