//! A division of a loop's rows into blocks of one length, of which the last may be short.

use weld_ir::{BinaryOp, Val};

use super::super::edit::Writer;

#[derive(Clone, Copy)]
pub struct Blocks {
    pub all_rows: Val,
    pub rows: Val,
    pub count: Val,
}

impl Blocks {
    /// `rows` is positive.
    pub fn of(all_rows: Val, rows: Val, out: &mut Writer) -> Blocks {
        Blocks { all_rows, rows, count: divide_up(out, all_rows, rows) }
    }

    pub fn only_one(all_rows: Val, out: &mut Writer) -> Blocks {
        Blocks { all_rows, rows: all_rows, count: out.constant(1i64) }
    }

    /// The first row of a block, and how many it has.
    pub fn extent(&self, block: Val, out: &mut Writer) -> [Val; 2] {
        let first = out.binary(BinaryOp::Mul, block, self.rows);
        let left = out.binary(BinaryOp::Sub, self.all_rows, first);
        [first, out.binary(BinaryOp::Min, self.rows, left)]
    }
}

/// The quotient of positive numbers, rounded up.
pub fn divide_up(out: &mut Writer, dividend: Val, divisor: Val) -> Val {
    let one = out.constant(1i64);
    let last = out.binary(BinaryOp::Sub, dividend, one);
    let whole = out.binary(BinaryOp::Div, last, divisor);
    out.binary(BinaryOp::Add, whole, one)
}
