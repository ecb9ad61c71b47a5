//! The kind that an operation on numbers gives.

use weld::{Literal, Scalar};

use crate::op::{Operator, Unary};
use crate::{Kind, Kinds};

/// The kind in which two numbers meet. Python's take the type of NumPy's, as far as that holds them.
pub fn common(a: Kind, b: Kind) -> Kind {
    match (a, b) {
        (Kind::Numpy(a), Kind::Numpy(b)) => Kind::Numpy(weld_array::promote(a, b)),
        (Kind::Numpy(strong), weak) | (weak, Kind::Numpy(strong)) => Kind::Numpy(match weak {
            Kind::Int if strong == Scalar::Bool => Scalar::I64,
            Kind::Float if !strong.is_float() => Scalar::F64,
            _ => strong,
        }),
        _ => Kind::from_tag(a.tag().max(b.tag())),
    }
}

/// The kind of the result, or nothing if the operator does not take these.
pub fn result(op: Operator, a: Kind, b: Kind) -> Option<Kind> {
    use Operator::*;
    const BOOL: Kind = Kind::Numpy(Scalar::Bool);
    match (op, common(a, b)) {
        (And | Or | Xor | Shl | Shr, kind) if kind.is_float() => None,
        (Pow, kind) if !kind.is_float() => None,
        (And | Or | Xor, kind) | (Add | Mul, kind @ BOOL) => Some(kind),
        (Div, Kind::Bool | Kind::Int) => Some(Kind::Float),
        (Div, kind) if !kind.is_float() => Some(Kind::Numpy(Scalar::F64)),
        (Sub, BOOL) => None,
        (_, BOOL) => Some(Kind::Numpy(Scalar::I8)),
        (_, Kind::Bool) => Some(Kind::Int),
        (_, kind) => Some(kind),
    }
}

pub fn pairs(a: Kinds, b: Kinds) -> impl Iterator<Item = (Kind, Kind)> + Clone {
    a.iter().flat_map(move |a| b.iter().map(move |b| (a, b)))
}

pub fn results(op: Operator, a: Kinds, b: Kinds) -> Kinds {
    pairs(a, b).filter_map(|(a, b)| result(op, a, b)).collect()
}

pub fn unary_result(op: Unary, kind: Kind) -> Option<Kind> {
    match (op, kind) {
        (Unary::Invert, _) if kind.is_float() => None,
        (Unary::Neg | Unary::Pos, Kind::Numpy(Scalar::Bool)) => None,
        (_, Kind::Bool) => Some(Kind::Int),
        _ => Some(kind),
    }
}

/// The kind of a comparison's result.
pub fn verdict(a: Kind, b: Kind) -> Kind {
    if a.is_python() && b.is_python() { Kind::Bool } else { Kind::Numpy(Scalar::Bool) }
}

/// The number that changes neither the value nor the kind of any that is folded into it.
pub fn identity(op: Operator, kinds: Kinds) -> (Kind, Literal) {
    let kind = kinds.iter().next().expect("a number has a kind");
    let literal = match op {
        Operator::Add if kind.is_float() => Literal::float(kind.scalar(), -0.0),
        Operator::Mul => Literal::number(kind.scalar(), 1),
        Operator::And => Literal::number(kind.scalar(), -1),
        _ => Literal::number(kind.scalar(), 0),
    };
    (kind, literal)
}
