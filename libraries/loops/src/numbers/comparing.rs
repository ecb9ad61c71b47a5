//! Comparisons of numbers, characters and tuples of them.

use weld::Scalar;

use super::arithmetic::EXACT_FLOATS;
use super::{Logic, Number, Target, Typed, number, pair_is, split, spread, tag_for, typing};
use crate::op::Comparison::{self, Eq, Ge, Lt, Ne};
use crate::{Kind, Kinds, Type};

/// How two numbers are compared.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    As(Scalar),
    /// The operand of this number is an `int` and the other a `float`, and Python rounds neither.
    IntWithFloat(usize),
    /// It is a `u64`, and the other is signed.
    UnsignedWithSigned(usize),
}

fn way(a: Kind, b: Kind) -> Way {
    let is_signed = |kind: Kind| kind.scalar().is_signed() && !kind.is_float();
    match (a, b, a.scalar(), b.scalar()) {
        (Kind::Int, Kind::Float, ..) => Way::IntWithFloat(0),
        (Kind::Float, Kind::Int, ..) => Way::IntWithFloat(1),
        (.., Scalar::U64, _) if is_signed(b) => Way::UnsignedWithSigned(0),
        (.., Scalar::U64) if is_signed(a) => Way::UnsignedWithSigned(1),
        // An `int` is compared whole, however narrow the other is.
        _ if !a.is_float() && !b.is_float() => Way::As(weld_array::promote(a.scalar(), b.scalar())),
        _ => Way::As(typing::common(a, b).scalar()),
    }
}

pub fn compare<T: Target>(
    target: &mut T,
    comparison: Comparison,
    a: Typed<T::Value>,
    b: Typed<T::Value>,
) -> T::Value {
    let is_flat = |ty: &Type| matches!(ty, Type::Number(_) | Type::Char);
    match a.0 {
        _ if is_flat(a.0) => numbers(target, comparison, [number(a), number(b)]),
        _ if comparison == Ne => {
            let are_equal = compare(target, Eq, a, b);
            target.not(are_equal)
        }
        Type::Tuple(fields) if comparison == Eq || fields.iter().all(is_flat) => {
            let pairs: Vec<_> = split(a).into_iter().zip(split(b)).collect();
            let mut holds = target.truth(comparison.holds(std::cmp::Ordering::Equal));
            for (a, b) in pairs.into_iter().rev() {
                let are_equal = compare(target, Eq, a, b);
                let decision =
                    if comparison == Eq { are_equal } else { compare(target, comparison, a, b) };
                holds = target.select(are_equal, holds, decision);
            }
            holds
        }
        Type::Optional(_) if comparison == Eq => {
            let inner = compare(target, Eq, split(a)[0], split(b)[0]);
            let (are_alike, yes) = (target.compare(Eq, a.1[0], b.1[0]), target.truth(true));
            let are_equal = target.select(a.1[0], inner, yes);
            target.and(are_alike, are_equal)
        }
        Type::None | Type::Never => target.truth(true),
        ty => target.compare_whole(comparison, ty, [a.1, b.1]),
    }
}

fn numbers<T: Target>(
    target: &mut T,
    comparison: Comparison,
    both: [Number<T::Value>; 2],
) -> T::Value {
    // A small constant is the same as a float.
    let is_small = both.map(|operand| {
        let known = operand.slot(Scalar::I64).and_then(|int| target.known_integer(int));
        known.is_some_and(|known| known.abs() <= EXACT_FLOATS.into())
    });
    let way = |a, b| match way(a, b) {
        Way::IntWithFloat(int) if is_small[int] => Way::As(Scalar::F64),
        other => other,
    };
    let (mut done, mut verdict) = (Vec::new(), None);
    for own in typing::pairs(both[0].kinds, both[1].kinds).map(|(a, b)| way(a, b)) {
        if done.contains(&own) {
            continue;
        }
        done.push(own);
        let first = |first: usize| {
            (both[first], both[1 - first], [comparison, comparison.mirrored()][first])
        };
        let holds = match own {
            Way::As(scalar) => {
                let scalar = if scalar == Scalar::Bool { Scalar::U8 } else { scalar };
                let [a, b] = both.map(|operand| operand.read(target, scalar));
                target.compare(comparison, a, b)
            }
            Way::IntWithFloat(int) => {
                let (int, float, comparison) = first(int);
                let (int, float) = (int.read(target, Scalar::I64), float.read(target, Scalar::F64));
                int_with_float(target, comparison, int, float)
            }
            Way::UnsignedWithSigned(unsigned) => {
                let (unsigned, signed, comparison) = first(unsigned);
                let (unsigned, signed) =
                    (unsigned.read(target, Scalar::U64), signed.read(target, Scalar::I64));
                let (is_negative, same) =
                    (target.compare_to(Lt, signed, 0), target.convert(signed, Scalar::U64));
                let if_negative = target.truth(comparison.holds(std::cmp::Ordering::Greater));
                let holds = target.compare(comparison, unsigned, same);
                target.select(is_negative, if_negative, holds)
            }
        };
        verdict = Some(verdict.map_or(holds, |other| {
            let is_active = pair_is(target, both, |a, b| way(a, b) == own);
            target.select(is_active, holds, other)
        }));
    }
    verdict.expect("a number has a kind")
}

/// Where rounding the integer makes a tie, the float is whole, and they are compared as integers.
fn int_with_float<T: Target>(
    target: &mut T,
    comparison: Comparison,
    int: T::Value,
    float: T::Value,
) -> T::Value {
    let rounded = target.convert(int, Scalar::F64);
    let usual = target.compare(comparison, rounded, float);
    let known = target.known(float).and_then(|known| known.as_float());
    if known.is_some_and(|known| known.abs() < EXACT_FLOATS as f64 || known.is_infinite()) {
        return usual;
    }
    let is_past = target.compare_to_float(Ge, rounded, i64::MAX as f64);
    let zero = target.number(Scalar::F64, 0);
    let safe = target.select(is_past, zero, rounded);
    let whole = target.convert(safe, Scalar::I64);
    let (exact, if_past) = (
        target.compare(comparison, int, whole),
        target.truth(comparison.holds(std::cmp::Ordering::Less)),
    );
    let (exact, is_tie) =
        (target.select(is_past, if_past, exact), target.compare(Eq, rounded, float));
    target.select(is_tie, exact, usual)
}

pub fn verdict<T: Target>(
    target: &mut T,
    truth: T::Value,
    both: [Number<T::Value>; 2],
    kinds: Kinds,
) -> Vec<T::Value> {
    spread(target, truth, kinds, |target| {
        tag_for(target, both, kinds, |a, b| Some(typing::verdict(a, b)))
    })
}
