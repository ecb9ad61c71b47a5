//! Quotients and remainders. No vector unit divides integers, so they go through doubles.

use weld_data::{Literal, Scalar};
use weld_ir::{BinaryOp, Stmt};
use weld_runtime::abi::Call;

use super::Lower;
use super::scalars::signedness;
use crate::kernel::{Arith, Conversion, Prim, Reg, Test};

/// Less than 1 by twice what four roundings can add, so that no estimate of a quotient is too large.
const NEARLY_ONE: f64 = 1.0 - 4.0 * f64::EPSILON;

impl Lower<'_> {
    pub(super) fn division(
        &mut self,
        op: BinaryOp,
        stmt: &Stmt,
        dividend: Reg,
        divisor: Reg,
    ) -> Reg {
        let scalar = self.facts.scalar(stmt.args[0]);
        if self.facts.is_checked_division(stmt) {
            self.check_divisor(scalar, dividend, divisor);
            return self.divide(op, scalar, dividend, divisor);
        }
        let is_shift =
            self.facts.integer(stmt.args[1]).is_some_and(|it| it.unsigned_abs().is_power_of_two());
        if !is_shift && self.divides_by_reciprocal(scalar, [dividend, divisor]) {
            return self.divide_by_reciprocal(op, scalar, dividend, divisor);
        }
        self.code.binary(instruction(op, scalar), dividend, divisor)
    }

    pub(super) fn check_divisor(&mut self, scalar: Scalar, dividend: Reg, divisor: Reg) {
        self.require_or(self.code.is_nonzero(divisor), &[dividend], |this, dividend| {
            let words = [this.type_number(scalar.into()), this.code.word(dividend[0])];
            this.code.call(Call::FailDivision, &words);
        });
    }

    /// An integer quotient or remainder, which is anything for a divisor of 0.
    pub(super) fn divide(
        &mut self,
        op: BinaryOp,
        scalar: Scalar,
        dividend: Reg,
        divisor: Reg,
    ) -> Reg {
        if self.divides_by_reciprocal(scalar, [dividend, divisor]) {
            return self.divide_by_reciprocal(op, scalar, dividend, divisor);
        }
        let code = &self.code;
        // The machine traps on MIN / -1, and on the zeros that lanes which are not running may hold.
        let is_minus_one = match scalar.is_signed() {
            true => code.test(Test::Eq, divisor, code.literal(Literal::number(scalar, -1))),
            false => code.literal(false.into()),
        };
        let safe = code.select(
            code.or(is_minus_one, code.is_zero(divisor)),
            code.like(divisor, 1),
            divisor,
        );
        let prim = Prim::from(scalar);
        let result = if prim.size() < 8 && [dividend, safe].iter().any(|&reg| code.is_vector(reg)) {
            // A quotient of doubles truncates to the same.
            let to_float = |value| code.convert(signedness(scalar), value, Prim::F64);
            let quotient = code.binary(Arith::Div, to_float(dividend), to_float(safe));
            let quotient = code.convert(signedness(scalar), quotient, prim);
            if op == BinaryOp::Div {
                quotient
            } else {
                code.sub(dividend, code.mul(quotient, safe))
            }
        } else {
            self.map_lanes(&[dividend, safe], &[prim], |this, operands| {
                vec![this.code.binary(instruction(op, scalar), operands[0], operands[1])]
            })[0]
        };
        if op == BinaryOp::Div {
            self.code.select(is_minus_one, self.code.negate(dividend), result)
        } else {
            result
        }
    }

    fn divides_by_reciprocal(&self, scalar: Scalar, operands: [Reg; 2]) -> bool {
        matches!(scalar, Scalar::I64 | Scalar::U64)
            && self.unit.converts_words
            && operands.iter().any(|&reg| self.code.is_vector(reg))
    }

    /// A double holds too few bits for a quotient of words. The first estimate is short by at most
    /// 2^15 + 1, the second by at most 1, and a comparison settles that.
    fn divide_by_reciprocal(
        &self,
        op: BinaryOp,
        scalar: Scalar,
        dividend: Reg,
        divisor: Reg,
    ) -> Reg {
        let code = &self.code;
        let is_negative = |value| match scalar.is_signed() {
            true => code.test(Test::Lt, value, code.int(0)),
            false => code.literal(false.into()),
        };
        let negate_if = |condition, value| code.select(condition, code.negate(value), value);
        let to_float = |value| code.convert(Conversion::Unsigned, value, Prim::F64);

        let size = negate_if(is_negative(divisor), divisor);
        let size = code.select(code.is_zero(size), code.int(1), size);
        let reciprocal = code.binary(Arith::Div, code.literal(NEARLY_ONE.into()), to_float(size));
        let estimate = |rest| {
            let quotient = code.mul(to_float(rest), reciprocal);
            let quotient = code.convert(Conversion::Unsigned, quotient, Prim::I64);
            (quotient, code.sub(rest, code.mul(quotient, size)))
        };
        let (first, rest) = estimate(negate_if(is_negative(dividend), dividend));
        let (second, rest) = estimate(rest);
        if op == BinaryOp::Rem {
            return negate_if(is_negative(dividend), code.unsigned_min(rest, code.sub(rest, size)));
        }
        let last = code.test(Test::NotAbove, size, rest);
        let last = code.convert(Conversion::Unsigned, last, Prim::I64);
        let signs_differ = is_negative(code.binary(Arith::Xor, dividend, divisor));
        negate_if(signs_differ, code.add(code.add(first, second), last))
    }
}

fn instruction(op: BinaryOp, scalar: Scalar) -> Arith {
    match (op == BinaryOp::Div, scalar.is_signed() || scalar.is_float()) {
        (true, true) => Arith::Div,
        (true, false) => Arith::UnsignedDiv,
        (false, true) => Arith::Rem,
        (false, false) => Arith::UnsignedRem,
    }
}
