//! Constant folding and identities on scalars. Each holds for every operand, to the last bit.

use weld_data::{Literal, Scalar, Type};
use weld_ir::{BinaryOp, CompareOp, MathFn, Op, UnaryOp, Val, eval};

use super::Simplifier;

/// Whether swapping the operands changes nothing, but perhaps the payload of a NaN.
pub fn commutes(op: &Op, ty: Option<Type>) -> bool {
    use BinaryOp::*;
    match op {
        Op::Binary(Add | Mul | And | Or | Xor) => true,
        Op::Binary(Min | Max) => ty.and_then(Type::as_scalar).is_some_and(Scalar::is_integer),
        _ => false,
    }
}

impl Simplifier<'_> {
    pub(super) fn fold_scalar(&mut self, op: &Op, args: &[Val], ty: Type) -> Option<Val> {
        if let Some(literal) = self.evaluate(op, args, ty) {
            return Some(self.constant(literal));
        }
        match (op, args) {
            (Op::Unary(unary), &[x]) => match self.definition(x)? {
                (inner, &[y]) if inner == op => {
                    Some(if matches!(unary, UnaryOp::Neg | UnaryOp::Not) { y } else { x })
                }
                _ => None,
            },
            (Op::Cast, &[x]) => (self.values.ty(x) == ty).then_some(x),
            (&Op::Binary(binary), &[a, b]) => {
                let swap = commutes(op, Some(ty)) && self.literal(a).is_some();
                let (a, b) = if swap { (b, a) } else { (a, b) };
                match ty.as_scalar()? {
                    scalar if scalar.is_float() => self.fold_float(binary, a, b),
                    scalar => self.fold_integer(binary, a, b, scalar),
                }
            }
            (&Op::Compare(compare), &[a, b]) if a == b => {
                let is_float = self.values.ty(a).as_scalar()?.is_float();
                let equal = Some(std::cmp::Ordering::Equal);
                (!is_float).then(|| self.constant(eval::holds(compare, equal)))
            }
            (&Op::Compare(compare), &[a, b]) => self.fold_index_test(compare, a, b),
            (Op::Select, &[condition, a, b]) => self.fold_select(condition, a, b, ty),
            _ => None,
        }
    }

    /// Leaves out the math functions that compiled code computes by other routines, and failures.
    fn evaluate(&self, op: &Op, args: &[Val], ty: Type) -> Option<Literal> {
        let arg = |k: usize| self.literal(args[k]);
        match *op {
            Op::Unary(unary) => Some(eval::unary(unary, arg(0)?)),
            Op::Math(MathFn::Sqrt) => Some(eval::math(MathFn::Sqrt, arg(0)?)),
            Op::Binary(binary) if binary.is_math() => None,
            Op::Binary(binary) => eval::binary(binary, arg(0)?, arg(1)?).ok(),
            Op::Compare(compare) => Some(eval::compare(compare, arg(0)?, arg(1)?).into()),
            Op::Order => Some((eval::order(arg(0)?, arg(1)?) as i32).into()),
            Op::Cast => Some(eval::cast(arg(0)?, ty.as_scalar()?)),
            _ => None,
        }
    }

    fn fold_float(&self, op: BinaryOp, a: Val, b: Val) -> Option<Val> {
        let neutral: f64 = match op {
            BinaryOp::Mul | BinaryOp::Div => 1.0,
            BinaryOp::Add => -0.0,
            BinaryOp::Sub => 0.0,
            _ => return None,
        };
        (self.literal(b)?.as_float()?.to_bits() == neutral.to_bits()).then_some(a)
    }

    fn fold_integer(&mut self, op: BinaryOp, a: Val, b: Val, scalar: Scalar) -> Option<Val> {
        use BinaryOp::*;
        let zero = Literal::from_bits(scalar, 0);
        let all_ones = self.literal(b) == Some(Literal::from_bits(scalar, u64::MAX));
        match (op, self.integer(b)) {
            (And | Or | Min | Max, _) if a == b => Some(a),
            (Sub | Xor, _) if a == b => Some(self.constant(zero)),
            (Add | Sub | Or | Xor | Shl | Shr, Some(0)) | (Mul | Div, Some(1)) => Some(a),
            (Mul | And, Some(0)) | (Rem, Some(1)) => Some(self.constant(zero)),
            (And, _) if all_ones => Some(a),
            (Or, _) if all_ones => Some(b),
            (Max, Some(0)) if self.is_natural(a) => Some(a),
            // The analyses of indices know products.
            (Shl, Some(_)) => {
                let factor =
                    eval::binary(Shl, Literal::from_bits(scalar, 1), self.literal(b)?).ok()?;
                let factor = self.constant(factor);
                Some(self.make(Op::Binary(Mul), &[a, factor], scalar))
            }
            // (x + c) + d = x + (c + d), and the same for products
            (Add | Mul, Some(_)) => {
                let (&Op::Binary(inner), &[x, c]) = self.definition(a)? else { return None };
                let (x, c) = if self.literal(x).is_some() { (c, x) } else { (x, c) };
                (inner == op && self.literal(c).is_some()).then(|| {
                    let both = self.make(Op::Binary(op), &[c, b], scalar);
                    self.make(Op::Binary(op), &[x, both], scalar)
                })
            }
            _ => None,
        }
    }

    /// In `for i in n`, `i < n` is true, and so is `i <= m` if `n` is `m + 1`.
    fn fold_index_test(&mut self, op: CompareOp, index: Val, bound: Val) -> Option<Val> {
        let (Op::For, &[count]) = self.definition(index)? else { return None };
        let before = |val: Val, op: BinaryOp, constant: i128| match self.definition(val)? {
            (own, &[a, b]) if *own == Op::Binary(op) => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(kept, other)| (self.integer(other) == Some(constant)).then_some(kept)),
            _ => None,
        };
        let count = before(count, BinaryOp::Max, 0).unwrap_or(count);
        let holds = match op {
            CompareOp::Lt | CompareOp::Le if bound == count => true,
            CompareOp::Le => before(count, BinaryOp::Add, 1) == Some(bound),
            _ => false,
        };
        holds.then(|| self.constant(true))
    }

    fn fold_select(&mut self, condition: Val, a: Val, b: Val, ty: Type) -> Option<Val> {
        match self.truth(condition) {
            Some(truth) => return Some(if truth { a } else { b }),
            None if a == b => return Some(a),
            None if ty != Scalar::Bool.into() => return None,
            None => {}
        }
        let (op, negate, other) = match (self.truth(a), self.truth(b)) {
            (_, Some(false)) => (BinaryOp::And, false, a),
            (Some(true), _) => (BinaryOp::Or, false, b),
            (Some(false), _) => (BinaryOp::And, true, b),
            (_, Some(true)) => (BinaryOp::Or, true, a),
            _ => return None,
        };
        let condition =
            if negate { self.make(Op::Unary(UnaryOp::Not), &[condition], ty) } else { condition };
        Some(self.make(Op::Binary(op), &[condition, other], ty))
    }

    /// Whether an integer is known not to be negative.
    pub(super) fn is_natural(&self, val: Val) -> bool {
        let is_count = |val| match self.definition(val) {
            Some((Op::Const(literal), _)) => literal.as_integer().is_some_and(|value| value >= 0),
            Some((op, _)) => matches!(
                op,
                Op::For
                    | Op::Len
                    | Op::SameCount
                    | Op::RangeCount
                    | Op::StridedCount
                    | Op::GridCount
            ),
            None => false,
        };
        let is_index = |val| matches!(self.definition(val), Some((Op::For, _)));
        let is_successor = |a, b| is_index(a) && self.integer(b) == Some(1);
        match self.definition(val) {
            Some((Op::Binary(BinaryOp::Max), &[a, b])) => is_count(a) || is_count(b),
            Some((Op::Binary(BinaryOp::Min), &[a, b])) => is_count(a) && is_count(b),
            Some((Op::Binary(BinaryOp::Add), &[a, b])) => is_successor(a, b) || is_successor(b, a),
            _ => is_count(val),
        }
    }
}
