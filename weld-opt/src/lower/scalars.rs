//! Arithmetic, comparisons and casts.

use weld_data::{Literal, MergeOp, Scalar};
use weld_ir::{BinaryOp, CompareOp, MathFn, Stmt, UnaryOp, Val};
use weld_runtime::abi::Relation;

use super::Lower;
use super::analysis::Shape;
use crate::kernel::{Arith, Conversion, Expr, Prim, Reg, Test};

impl Lower<'_> {
    pub(super) fn unary(&self, op: UnaryOp, operand: Val) -> Reg {
        let (scalar, value) = (self.facts.scalar(operand), self.one(operand));
        match op {
            UnaryOp::Not => self.code.not(value),
            UnaryOp::Abs if !scalar.is_signed() && !scalar.is_float() => value,
            _ => self.code.define(self.code.ty(value), Expr::Unary(op, value)),
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, stmt: &Stmt) -> Reg {
        let scalar = self.facts.scalar(stmt.args[0]);
        // An affine result follows from the first lanes of its operands.
        let is_affine = matches!(self.shape(stmt.results[0]), Shape::Affine(_));
        let [left, right] = [0, 1]
            .map(|side| stmt.args[side])
            .map(|arg| if is_affine { self.held(arg)[0] } else { self.one(arg) });
        let arith = match op {
            BinaryOp::Add => Arith::Add,
            BinaryOp::Sub => Arith::Sub,
            BinaryOp::Mul => Arith::Mul,
            BinaryOp::And => Arith::And,
            BinaryOp::Or => Arith::Or,
            BinaryOp::Xor => Arith::Xor,
            BinaryOp::Div | BinaryOp::Rem => return self.division(op, stmt, left, right),
            BinaryOp::Min => {
                return self.code.select(
                    self.relate(CompareOp::Le, scalar, left, right),
                    left,
                    right,
                );
            }
            BinaryOp::Max => {
                return self.code.select(
                    self.relate(CompareOp::Ge, scalar, left, right),
                    left,
                    right,
                );
            }
            BinaryOp::CopySign => Arith::CopySign,
            BinaryOp::Shl | BinaryOp::Shr => return self.shift(op, scalar, left, right),
            BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot => {
                let [left, right] =
                    self.code.align([left, right]).map(|operand| self.tame(operand));
                return self.code.define(self.code.ty(left), Expr::BinaryMath(op, left, right));
            }
        };
        self.code.binary(arith, left, right)
    }

    fn shift(&self, op: BinaryOp, scalar: Scalar, value: Reg, count: Reg) -> Reg {
        let (code, width) = (&self.code, 8 * scalar.size() as u64);
        if op == BinaryOp::Shr && scalar.is_signed() {
            let count = code.unsigned_min(count, code.like(count, width - 1));
            return code.binary(Arith::SignedShiftRight, value, count);
        }
        let arith = if op == BinaryOp::Shl { Arith::ShiftLeft } else { Arith::ShiftRight };
        let keeps_bits = code.test(Test::Below, count, code.like(count, width));
        code.select(keeps_bits, code.binary(arith, value, count), code.like(value, 0))
    }

    pub(super) fn math(&self, function: MathFn, value: Reg) -> Reg {
        let value = if function == MathFn::Sqrt { value } else { self.tame(value) };
        self.code.define(self.code.ty(value), Expr::Math(function, value))
    }

    /// Puts an ordinary number in the lanes that are not running: odd ones take a slow path.
    fn tame(&self, value: Reg) -> Reg {
        let scalar = if self.code.ty(value).prim == Prim::F32 { Scalar::F32 } else { Scalar::F64 };
        if self.code.is_vector(value) {
            self.blend(value, self.code.literal(Literal::float(scalar, 0.5)))
        } else {
            value
        }
    }

    pub(super) fn cast(&self, operand: Val, to: Scalar) -> Reg {
        let (code, from, value) = (&self.code, self.facts.scalar(operand), self.one(operand));
        if to == Scalar::Bool {
            return code.is_nonzero(value);
        }
        if !from.is_float() || to.is_float() {
            return code.convert(signedness(from), value, to.into());
        }
        // Both limits are exact: 0 or a power of two.
        let limit = |literal: Literal, more: i128| {
            let integer = literal.as_integer().expect("the target is an integer") + more;
            code.literal(Literal::float(from, integer as f64))
        };
        let (floor, ceiling) = (limit(to.least(), 0), limit(to.greatest(), 1));
        let fits = code.and(code.test(Test::Lt, floor, value), code.test(Test::Lt, value, ceiling));
        let exact =
            code.convert(signedness(to), code.select(fits, value, code.like(value, 0)), to.into());
        let raised =
            code.select(code.test(Test::Le, value, floor), code.literal(to.least()), exact);
        code.select(code.test(Test::Le, ceiling, value), code.literal(to.greatest()), raised)
    }

    /// `old` with `new` merged into it.
    pub(super) fn combine(&self, op: MergeOp, scalar: Scalar, old: Reg, new: Reg) -> Reg {
        match op {
            MergeOp::Add | MergeOp::AccurateAdd => self.code.add(old, new),
            MergeOp::Mul => self.code.mul(old, new),
            MergeOp::Min => {
                self.code.select(self.relate(CompareOp::Lt, scalar, new, old), new, old)
            }
            MergeOp::Max => {
                self.code.select(self.relate(CompareOp::Gt, scalar, new, old), new, old)
            }
        }
    }

    fn relate(&self, op: CompareOp, scalar: Scalar, left: Reg, right: Reg) -> Reg {
        let has_sign = scalar.is_signed() || scalar.is_float();
        let (less, at_most) =
            if has_sign { (Test::Lt, Test::Le) } else { (Test::Below, Test::NotAbove) };
        match op {
            CompareOp::Eq => self.code.test(Test::Eq, left, right),
            CompareOp::Ne => self.code.test(Test::Ne, left, right),
            CompareOp::Lt => self.code.test(less, left, right),
            CompareOp::Le => self.code.test(at_most, left, right),
            CompareOp::Gt => self.code.test(less, right, left),
            CompareOp::Ge => self.code.test(at_most, right, left),
        }
    }

    pub(super) fn compare(&mut self, op: CompareOp, left: Val, right: Val) -> Reg {
        let Some(element) = self.facts.ty(left).element() else {
            return self.relate(op, self.facts.scalar(left), self.one(left), self.one(right));
        };
        self.map_lanes(&self.parts_of(&[left, right]), &[Prim::Bit], |this, vectors| {
            if matches!(op, CompareOp::Eq | CompareOp::Ne) {
                let equal = this.vectors_equal(element, false, vectors);
                return vec![if op == CompareOp::Eq { equal } else { this.code.not(equal) }];
            }
            let relation = this.relate_vectors(element, false, vectors);
            let is = |expected: Relation| {
                this.code.test(Test::Eq, relation, this.code.int(expected as i64))
            };
            let strictly = is(if matches!(op, CompareOp::Lt | CompareOp::Le) {
                Relation::Less
            } else {
                Relation::Greater
            });
            vec![if matches!(op, CompareOp::Lt | CompareOp::Gt) {
                strictly
            } else {
                this.code.or(strictly, is(Relation::Equal))
            }]
        })[0]
    }

    pub(super) fn order(&mut self, left: Val, right: Val) -> Reg {
        if let Some(element) = self.facts.ty(left).element() {
            return self.map_lanes(
                &self.parts_of(&[left, right]),
                &[Prim::I32],
                |this, vectors| {
                    let relation = this.relate_vectors(element, true, vectors);
                    let order = this.code.sub(relation, this.code.int(Relation::Equal as i64));
                    vec![this.code.convert(Conversion::Signed, order, Prim::I32)]
                },
            )[0];
        }
        let (code, scalar) = (&self.code, self.facts.scalar(left));
        let follows = |first: Reg, second: Reg| {
            let mut follows = self.relate(CompareOp::Gt, scalar, first, second);
            if scalar.is_float() {
                let only_first_is_nan = code
                    .and(code.test(Test::Ne, first, first), code.test(Test::Eq, second, second));
                follows = code.or(follows, only_first_is_nan);
            }
            code.convert(Conversion::Unsigned, follows, Prim::I32)
        };
        let (left, right) = (self.one(left), self.one(right));
        code.sub(follows(left, right), follows(right, left))
    }
}

pub(super) fn signedness(scalar: Scalar) -> Conversion {
    if scalar.is_signed() { Conversion::Signed } else { Conversion::Unsigned }
}
