//! What the origin of a loop's count tells about it.

use weld_ir::{BinaryOp, Op, Region, Stmt, Val};

use super::Facts;

/// How many operations back a count is followed.
const MOST_STEPS: usize = 5;
/// The same for offsets, which an Arrow list also widens and masks with its validity.
const MOST_STEPS_TO_OFFSETS: usize = 7;
const SMALL: i128 = 1 << 16;

impl Facts<'_> {
    /// Whether the length of some vector bounds the rounds of the loop with this body.
    pub fn is_bounded_by_a_vector(&self, body: &Region) -> bool {
        self.is_about_a_length(self.count_of(body), MOST_STEPS) || walks_a_vector(body)
    }

    /// Whether the count comes from a vector of offsets, as those of sparse rows and lists do.
    pub fn has_ragged_count(&self, body: &Region) -> bool {
        self.comes_from_offsets(self.count_of(body), MOST_STEPS_TO_OFFSETS)
    }

    /// For `min(rows, total - block * rows)`, the `rows` that all blocks but the last have. Any other
    /// count is its own.
    pub fn usual_count(&self, count: Val) -> Val {
        let operands = |val: Val, op: BinaryOp| {
            let stmt = self.definition(val).filter(|stmt| stmt.op == Op::Binary(op))?;
            Some([stmt.args[0], stmt.args[1]])
        };
        let rows = operands(count, BinaryOp::Min).and_then(|[rows, left]| {
            let [_, first] = operands(left, BinaryOp::Sub)?;
            operands(first, BinaryOp::Mul)?.contains(&rows).then_some(rows)
        });
        rows.unwrap_or(count)
    }

    fn count_of(&self, body: &Region) -> Val {
        self.definition(body.params[0]).expect("it is a loop's index").args[0]
    }

    fn is_about_a_length(&self, count: Val, steps: usize) -> bool {
        let is_small = |val: Val| self.integer(val).is_some_and(|n| (0..=SMALL).contains(&n));
        let is_length = |val: Val| self.definition(val).is_some_and(|stmt| stmt.op == Op::Len);
        let Some(stmt) = self.definition(count).filter(|_| steps > 0) else { return false };
        match (&stmt.op, &stmt.args[..]) {
            (Op::Len, _) => true,
            (Op::Binary(BinaryOp::Sub), &[a, b]) => is_length(a) && (is_length(b) || is_small(b)),
            (Op::Binary(BinaryOp::Add | BinaryOp::Max), &[a, b]) => {
                is_small(b) && self.is_about_a_length(a, steps - 1)
            }
            _ => false,
        }
    }

    fn comes_from_offsets(&self, val: Val, steps: usize) -> bool {
        let Some(stmt) = self.definition(val).filter(|_| steps > 0) else { return false };
        let operands = match stmt.op {
            Op::Element | Op::Lookup | Op::Peek => return self.ty(val).as_scalar().is_some(),
            Op::Slice | Op::StridedCount => &stmt.args[2..],
            Op::Select => &stmt.args[1..2],
            Op::Len | Op::Cast | Op::RangeCount => &stmt.args[..],
            Op::Binary(BinaryOp::Sub | BinaryOp::Max) => &stmt.args[..1],
            _ => &[],
        };
        operands.iter().any(|&operand| self.comes_from_offsets(operand, steps - 1))
    }
}

/// Whether each row reads the next element of some vector, whose length then bounds the loop's.
fn walks_a_vector(body: &Region) -> bool {
    let (index, invariant) = (body.params[0], body.captures());
    let is_offset = |stmt: &&Stmt| {
        stmt.op == Op::Binary(BinaryOp::Add)
            && stmt.args.contains(&index)
            && stmt.args.iter().any(|arg| invariant.contains(arg))
    };
    let positions: Vec<_> =
        body.stmts.iter().filter(is_offset).map(|stmt| stmt.results[0]).chain([index]).collect();
    body.stmts.iter().any(|stmt| {
        matches!(stmt.op, Op::Element | Op::Lookup) && positions.contains(&stmt.args[1])
    })
}
