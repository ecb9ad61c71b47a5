//! The reads that cannot fail: `peek`, `bit` and `word`.

use weld_data::{Scalar, Type};
use weld_ir::{Stmt, Val};

use super::Lower;
use super::analysis::Shape;
use crate::kernel::{Arith, Conversion, Expr, Function, Prim, Reg, Test};

/// The bits of 64 lanes touch this many bytes at most.
const WINDOW: i64 = 9;
/// Memory is readable in whole blocks of this many bytes.
const PAGE: i64 = 4096;

impl Lower<'_> {
    pub(super) fn peek(&mut self, stmt: &Stmt) {
        let ((data, len), index) = (self.vector(stmt.args[0]), self.one(stmt.args[1]));
        let is_inside = self.code.test(Test::Below, index, len);
        if !self.code.is_vector(is_inside) {
            let regs = self.load_or_zero(self.facts.element(stmt.args[0]), data, index, is_inside);
            return self.bind(&stmt.results, &regs);
        }
        // The lanes outside are zero in the register, and nowhere in memory.
        let sources = self.frame.row_sources.clone();
        self.with_mask(self.running(is_inside), |this| this.element(stmt));
        self.frame.row_sources = sources;
    }

    pub(super) fn bit(&mut self, bytes: Val, index: Val) -> Reg {
        let (data, len) = self.vector(bytes);
        let scattered = |this: &mut Self| {
            let (position, shift) = this.byte_and_shift(this.one(index));
            let is_inside = this.code.test(Test::Below, position, len);
            let byte = this.load_or_zero(Scalar::U8.into(), data, position, is_inside)[0];
            vec![this.bit_of(this.code.word(byte), shift)]
        };
        if self.shape(index) != Shape::Affine(1) || self.code.is_vector(data) {
            return scattered(self)[0];
        }
        let (position, shift) = self.byte_and_shift(self.held(index)[0]);
        let end = self.code.add(position, self.code.int(WINDOW));
        let consecutive = |this: &mut Self| vec![this.bits_from(data, position, shift)];
        self.choose(self.code.test(Test::NotAbove, end, len), consecutive, scattered)[0]
    }

    /// One load has the bytes, and others beside them that are shifted out. Those follow them, or near
    /// the end of a page precede them, so no page is touched that has none of the vector.
    pub(super) fn word(&mut self, bytes: Val, index: Val) -> Reg {
        let ((data, len), index, code) = (self.vector(bytes), self.one(index), &self.code);
        let is_inside = code.test(Test::Below, index, len);
        let others = code.sub(code.int(8), code.unsigned_min(code.sub(len, index), code.int(8)));
        let (first, bits) = (code.offset(data, index, 1), code.mul(others, code.int(8)));
        let in_page = code.and(code.word(first), code.int(PAGE - 1));
        let is_near_end = code.test(Test::Lt, code.int(PAGE - 8), in_page);
        let start =
            code.offset(first, code.select(is_near_end, code.negate(others), code.int(0)), 1);
        let address = code.select(is_inside, start, Function::TASK);
        let loaded = if code.is_vector(address) && self.unit.gathers_from.is_some() {
            code.load_where(Prim::I64.times(self.width()), address, self.mask())
        } else {
            self.map_lanes(&[address], &[Prim::I64], |this, address| {
                vec![this.code.load(Prim::I64, address[0], 0)]
            })[0]
        };
        let code = &self.code;
        let high = code.select(is_near_end, loaded, code.binary(Arith::ShiftLeft, loaded, bits));
        code.select(is_inside, code.binary(Arith::ShiftRight, high, bits), code.int(0))
    }

    /// Reads only where `is_inside` holds.
    fn load_or_zero(&mut self, element: Type, data: Reg, index: Reg, is_inside: Reg) -> Vec<Reg> {
        let address = self.code.offset(data, index, element.size());
        let load = |this: &mut Self| this.load_value(element, address);
        if self.code.is_vector(is_inside) {
            return self.with_mask(self.running(is_inside), load);
        }
        let zeros = |this: &mut Self| {
            super::memory::layout(element).map(|(prim, _)| this.code.constant(prim, 0)).collect()
        };
        self.choose(is_inside, load, zeros)
    }

    /// A negative index gives a byte beyond any vector.
    fn byte_and_shift(&self, index: Reg) -> (Reg, Reg) {
        let code = &self.code;
        (code.binary(Arith::ShiftRight, index, code.int(3)), code.and(index, code.int(7)))
    }

    fn bit_of(&self, word: Reg, shift: Reg) -> Reg {
        let code = &self.code;
        code.is_nonzero(code.and(code.binary(Arith::ShiftRight, word, shift), code.int(1)))
    }

    /// A bit for each lane, from the [`WINDOW`] of bytes at `position`.
    fn bits_from(&self, data: Reg, position: Reg, shift: Reg) -> Reg {
        let (code, width) = (&self.code, self.width());
        let word_at = |offset| {
            let word = code.load(Prim::I64, code.offset(data, position, 1), offset);
            code.binary(Arith::ShiftRight, word, shift)
        };
        let word = match width {
            ..8 => return self.bit_of(word_at(0), self.ramp(code.int(0), 1)),
            64 => code.or(word_at(0), code.mul(word_at(1), code.int(256))),
            _ => code.convert(Conversion::Unsigned, word_at(0), Prim::integer(width / 8)),
        };
        code.define(Prim::Bit.times(width), Expr::Convert(Conversion::Bits, word))
    }
}
