//! Values for the targets to run on.

use weld::{Literal, Type, TypeKind, Value};

/// Numbers near zero, in short vectors. There are none of a type that holds a builder.
pub fn small(ty: Type, dice: &mut fastrand::Rng) -> Option<Value> {
    // Vectors within vectors would multiply.
    let len = if ty.depth() > 4 { 1 } else { dice.usize(1..5) };
    Some(match *ty.kind() {
        TypeKind::Scalar(scalar) | TypeKind::Simd(scalar) => {
            Literal::number(scalar, dice.i64(0..4)).into()
        }
        TypeKind::Str => Value::Str(b"ab".repeat(dice.usize(..12))),
        TypeKind::Vec(element) => {
            Value::Vec((0..len).map(|_| small(element, dice)).collect::<Option<_>>()?)
        }
        TypeKind::Struct(_) => {
            Value::Struct(ty.fields().map(|(field, _)| small(field, dice)).collect::<Option<_>>()?)
        }
        TypeKind::Dict(key, value) => Value::Dict(vec![(small(key, dice)?, small(value, dice)?)]),
        TypeKind::Builder(_) => return None,
    })
}
