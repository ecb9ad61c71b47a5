//! The operators, and the functions of `math`.

use weld::Scalar;

use super::converting::is_outside;
use super::{Arith, Logic, Number, Target, pair_is, spread, tag_for, typing};
use crate::error::{
    COMPLEX, DIVISION, DOMAIN, FLOAT_OVERFLOW, NEGATIVE_SHIFT, OPERAND, OUT_OF_RANGE, OVERFLOW,
};
use crate::op::Comparison::{Eq, Ge, Gt, Lt, Ne};
use crate::op::{Operator, Unary};
use crate::{Kind, Kinds};

/// Up to here every integer is a float.
pub const EXACT_FLOATS: i64 = 1 << 53;

pub fn binary<T: Target>(
    target: &mut T,
    op: Operator,
    both: [Number<T::Value>; 2],
    kinds: Kinds,
) -> Vec<T::Value> {
    let kind_of = |a, b| typing::result(op, a, b);
    let is_refused = pair_is(target, both, |a, b| kind_of(a, b).is_none());
    target.fail_if(is_refused, &OPERAND);
    let mut leaves: Option<Vec<_>> = None;
    for scalar in kinds.slots() {
        let gives = |a, b| kind_of(a, b).filter(|kind| kind.scalar() == scalar);
        let is_active = pair_is(target, both, |a, b| gives(a, b).is_some());
        let is_python = pair_is(target, both, |a, b| gives(a, b).is_some_and(Kind::is_python));
        if scalar.is_integer() && scalar != Scalar::I64 {
            for operand in both.into_iter().filter(|operand| operand.kinds.has(Kind::Int)) {
                let is_weak = operand.is_among(target, Kind::Int.into());
                let is_checked = target.and(is_active, is_weak);
                let weak = operand.read(target, Scalar::I64);
                target.fail_if_also(is_checked, &OUT_OF_RANGE, |target| {
                    is_outside(target, weak, scalar)
                });
            }
        }
        let [a, b] = both.map(|operand| operand.read(target, scalar));
        let mut value = match scalar {
            Scalar::Bool => target.arith(logical(op), a, b),
            _ if scalar.is_float() => float(target, op, a, b, is_python),
            _ => integer(target, op, a, b, is_python),
        };
        if op == Operator::Div && scalar == Scalar::F64 {
            value = quotient_of_ints(target, both, value);
        }
        let own = kinds.those(|kind| kind.scalar() == scalar);
        let new = spread(target, value, kinds, |target| tag_for(target, both, own, kind_of));
        leaves = Some(
            leaves.map_or_else(|| new.clone(), |old| target.select_all(is_active, &new, &old)),
        );
    }
    leaves.expect("the operator takes some of the kinds")
}

fn logical(op: Operator) -> Arith {
    match op {
        Operator::And | Operator::Mul => Arith::And,
        Operator::Or | Operator::Add => Arith::Or,
        _ => Arith::Xor,
    }
}

/// Python divides large `int`s without first rounding them.
fn quotient_of_ints<T: Target>(
    target: &mut T,
    both: [Number<T::Value>; 2],
    usual: T::Value,
) -> T::Value {
    let are_ints = pair_is(target, both, |a, b| typing::common(a, b) == Kind::Int);
    if target.known_truth(are_ints) == Some(false) {
        return usual;
    }
    let ints = both.map(|operand| operand.read(target, Scalar::I64));
    let [a, b] = ints.map(|int| {
        let [high, low] =
            [target.compare_to(Gt, int, EXACT_FLOATS), target.compare_to(Lt, int, -EXACT_FLOATS)];
        target.or(high, low)
    });
    let is_large = target.or(a, b);
    let is_rounded = target.and(are_ints, is_large);
    target.exact_quotient_if(is_rounded, usual, ints)
}

fn integer<T: Target>(
    target: &mut T,
    op: Operator,
    a: T::Value,
    b: T::Value,
    is_python: T::Value,
) -> T::Value {
    let arith = match op {
        Operator::Add => Arith::Add,
        Operator::Sub => Arith::Sub,
        Operator::Mul => Arith::Mul,
        Operator::And | Operator::Or | Operator::Xor => return target.arith(logical(op), a, b),
        Operator::FloorDiv | Operator::Mod => return floored(target, op, a, b, is_python),
        Operator::Shl | Operator::Shr => return shift(target, op, a, b, is_python),
        Operator::Div | Operator::Pow => unreachable!("they are done on floats"),
    };
    if target.known_truth(is_python) == Some(false) {
        return target.arith(arith, a, b);
    }
    let [value, has_overflowed] = target.exact(arith, a, b);
    target.fail_if_also(is_python, &OVERFLOW, |_| has_overflowed);
    value
}

/// NumPy gives 0 for a division by 0.
fn floored<T: Target>(
    target: &mut T,
    op: Operator,
    a: T::Value,
    b: T::Value,
    is_python: T::Value,
) -> T::Value {
    let scalar = target.scalar(a);
    let [zero, one] = [0, 1].map(|value| target.number(scalar, value));
    let divisor = target.known_integer(b).and_then(|known| u64::try_from(known).ok());
    if let Some(power) = divisor.filter(|divisor| divisor.is_power_of_two()) {
        let (arith, by) = if op == Operator::Mod {
            (Arith::And, power - 1)
        } else {
            (Arith::Shr, power.ilog2().into())
        };
        let by = target.number(scalar, by as i64);
        return target.arith(arith, a, by);
    }
    let is_zero = target.compare(Eq, b, zero);
    target.fail_if_also(is_python, &DIVISION, |_| is_zero);
    // The machine cannot divide the least integer by -1.
    let is_negation =
        if scalar.is_signed() { target.compare_to(Eq, b, -1) } else { target.truth(false) };
    let is_avoided = target.or(is_zero, is_negation);
    let safe = target.select(is_avoided, one, b);
    let rest = target.arith(Arith::Rem, a, safe);
    let is_short = match divisor {
        _ if !scalar.is_signed() => target.truth(false),
        Some(_) => target.compare(Lt, rest, zero),
        None => {
            let signs = target.arith(Arith::Xor, rest, b);
            let [differ, is_left] =
                [target.compare(Lt, signs, zero), target.compare(Ne, rest, zero)];
            target.and(differ, is_left)
        }
    };
    if op == Operator::Mod {
        let raised = target.arith(Arith::Add, rest, b);
        return target.select(is_short, raised, rest);
    }
    let (quotient, lowering) =
        (target.arith(Arith::Div, a, safe), target.convert(is_short, scalar));
    let quotient = target.arith(Arith::Sub, quotient, lowering);
    let is_checked = target.and(is_python, is_negation);
    target.fail_if_also(is_checked, &OVERFLOW, |target| target.compare_to(Eq, a, i64::MIN));
    let negated = target.arith(Arith::Sub, zero, a);
    let quotient = target.select(is_negation, negated, quotient);
    target.select(is_zero, zero, quotient)
}

fn shift<T: Target>(
    target: &mut T,
    op: Operator,
    a: T::Value,
    count: T::Value,
    is_python: T::Value,
) -> T::Value {
    let scalar = target.scalar(a);
    let bits = 8 * scalar.size() as i64;
    let [is_negative, is_long] =
        [target.compare_to(Lt, count, 0), target.compare_to(Ge, count, bits)];
    target.fail_if_also(is_python, &NEGATIVE_SHIFT, |_| is_negative);
    let [zero, most] = [0, bits - 1].map(|value| target.number(scalar, value));
    let is_beyond = target.or(is_negative, is_long);
    let count = target.select(is_beyond, most, count);
    let shifted = target.arith(if op == Operator::Shl { Arith::Shl } else { Arith::Shr }, a, count);
    if op == Operator::Shr && scalar.is_signed() {
        return shifted;
    }
    let value = target.select(is_beyond, zero, shifted);
    target.fail_if_also(is_python, &OVERFLOW, |target| {
        let back = target.arith(Arith::Shr, value, count);
        target.compare(Ne, back, a)
    });
    value
}

fn float<T: Target>(
    target: &mut T,
    op: Operator,
    a: T::Value,
    b: T::Value,
    is_python: T::Value,
) -> T::Value {
    if matches!(op, Operator::Div | Operator::FloorDiv | Operator::Mod) {
        target.fail_if_also(is_python, &DIVISION, |target| target.compare_to(Eq, b, 0));
    }
    match op {
        Operator::Add => target.arith(Arith::Add, a, b),
        Operator::Sub => target.arith(Arith::Sub, a, b),
        Operator::Mul => target.arith(Arith::Mul, a, b),
        Operator::Div => target.arith(Arith::Div, a, b),
        Operator::FloorDiv | Operator::Mod => floored_float(target, op, a, b),
        _ => power(target, a, b, is_python),
    }
}

fn floored_float<T: Target>(target: &mut T, op: Operator, a: T::Value, b: T::Value) -> T::Value {
    let (scalar, rest) = (target.scalar(a), target.math("fmod", &[a, b]));
    let signs = [rest, b].map(|value| target.compare_to(Lt, value, 0));
    let [differ, is_left] =
        [target.compare(Ne, signs[0], signs[1]), target.compare_to(Ne, rest, 0)];
    let is_short = target.and(differ, is_left);
    if op == Operator::Mod {
        let raised = target.arith(Arith::Add, rest, b);
        let value = target.select(is_short, raised, rest);
        return target.math("copysign", &[value, b]);
    }
    let (multiple, lowering) =
        (target.arith(Arith::Sub, a, rest), target.convert(is_short, scalar));
    let times = target.arith(Arith::Div, multiple, b);
    let times = target.arith(Arith::Sub, times, lowering);
    let whole = target.math("floor", &[times]);
    let error = target.arith(Arith::Sub, times, whole);
    let is_low = target.compare_to_float(Gt, error, 0.5);
    let raising = target.convert(is_low, scalar);
    let (whole, plain) = (target.arith(Arith::Add, whole, raising), target.arith(Arith::Div, a, b));
    let (value, is_by_zero) =
        (target.math("copysign", &[whole, plain]), target.compare_to(Eq, b, 0));
    target.select(is_by_zero, plain, value)
}

fn power<T: Target>(target: &mut T, a: T::Value, b: T::Value, is_python: T::Value) -> T::Value {
    let exponent = target.known(b).and_then(|known| known.as_float());
    let value = if exponent == Some(2.0) {
        target.arith(Arith::Mul, a, a)
    } else {
        target.math("pow", &[a, b])
    };
    if target.known_truth(is_python) == Some(false) {
        return value;
    }
    let are_finite = all_finite(target, &[a, b]);
    let is_checked = target.and(is_python, are_finite);
    let is_inverse = target.compare_to(Lt, b, 0);
    let is_inverse = target.and(is_checked, is_inverse);
    target.fail_if_also(is_inverse, &DIVISION, |target| target.compare_to(Eq, a, 0));
    if exponent.is_none_or(|exponent| exponent.fract() != 0.0) {
        target.fail_if_also(is_checked, &COMPLEX, |target| target.compare(Ne, value, value));
    }
    target.fail_if_also(is_checked, &FLOAT_OVERFLOW, |target| is_infinite(target, value));
    value
}

fn is_infinite<T: Target>(target: &mut T, value: T::Value) -> T::Value {
    let size = target.math("abs", &[value]);
    target.compare_to_float(Eq, size, f64::INFINITY)
}

fn all_finite<T: Target>(target: &mut T, values: &[T::Value]) -> T::Value {
    let mut all = target.truth(true);
    for &value in values {
        let size = if target.known(value).is_some() { value } else { target.math("abs", &[value]) };
        let is_finite = match target.known(size).and_then(|known| known.as_float()) {
            Some(known) => target.truth(known.is_finite()),
            None => target.compare_to_float(Lt, size, f64::INFINITY),
        };
        all = target.and(all, is_finite);
    }
    all
}

pub fn math<T: Target>(
    target: &mut T,
    name: &'static str,
    operands: &[T::Value],
    is_python: bool,
) -> T::Value {
    let (value, x) = (target.math(name, operands), operands[0]);
    let is_checked = target.truth(is_python);
    let overflows = |target: &mut T| {
        let [is_infinite, were_finite] = [is_infinite(target, value), all_finite(target, operands)];
        target.and(is_infinite, were_finite)
    };
    let mut outside =
        |test: &dyn Fn(&mut T) -> T::Value| target.fail_if_also(is_checked, &DOMAIN, test);
    let beyond = |comparison| {
        move |target: &mut T| {
            let size = target.math("abs", &[x]);
            target.compare_to(comparison, size, 1)
        }
    };
    match name {
        "sqrt" => outside(&|target| target.compare_to(Lt, x, 0)),
        "log" | "log2" | "log10" => outside(&|target| target.compare_to(Gt.opposite(), x, 0)),
        "log1p" => outside(&|target| target.compare_to(Gt.opposite(), x, -1)),
        "acosh" => outside(&|target| target.compare_to(Lt, x, 1)),
        "asin" | "acos" => outside(&beyond(Gt)),
        "atanh" => outside(&beyond(Ge)),
        "sin" | "cos" | "tan" => outside(&|target| is_infinite(target, x)),
        "exp" | "exp2" | "expm1" | "sinh" | "cosh" | "tgamma" | "lgamma" => {
            target.fail_if_also(is_checked, &FLOAT_OVERFLOW, overflows);
        }
        _ => {}
    }
    value
}

pub fn unary<T: Target>(
    target: &mut T,
    op: Unary,
    operand: Number<T::Value>,
    kinds: Kinds,
) -> Vec<T::Value> {
    let kind_of = |kind, _| typing::unary_result(op, kind);
    let is_refused = operand.is(target, |kind| kind_of(kind, kind).is_none());
    target.fail_if(is_refused, &OPERAND);
    let mut leaves: Option<Vec<_>> = None;
    for scalar in kinds.slots() {
        let gives = |kind| kind_of(kind, kind).filter(|kind| kind.scalar() == scalar);
        let is_active = operand.is(target, |kind| gives(kind).is_some());
        let (x, zero) = (operand.read(target, scalar), target.number(scalar, 0));
        let value = match op {
            Unary::Pos => x,
            Unary::Neg if scalar.is_float() => target.math("neg", &[x]),
            Unary::Abs if scalar.is_float() => target.math("abs", &[x]),
            Unary::Abs if !scalar.is_signed() => x,
            Unary::Invert => {
                let ones = target.number(scalar, -1);
                target.arith(Arith::Xor, x, ones)
            }
            Unary::Neg | Unary::Abs => {
                let is_python = operand.is(target, |kind| gives(kind).is_some_and(Kind::is_python));
                let negated = integer(target, Operator::Sub, zero, x, is_python);
                let is_negated =
                    if op == Unary::Neg { target.truth(true) } else { target.compare(Lt, x, zero) };
                target.select(is_negated, negated, x)
            }
        };
        let own = kinds.those(|kind| kind.scalar() == scalar);
        let new =
            spread(target, value, kinds, |target| tag_for(target, [operand; 2], own, kind_of));
        leaves = Some(
            leaves.map_or_else(|| new.clone(), |old| target.select_all(is_active, &new, &old)),
        );
    }
    leaves.expect("the operator takes some of the kinds")
}
