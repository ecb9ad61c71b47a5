//! How each operation fares in a vectorized loop.

use weld_data::{BuilderKind, Scalar, Type};
use weld_ir::{BinaryOp, MathFn, Op, Stmt, Val};

use super::shapes::{Analysis, Shape};

/// Values at regular steps are shuffled out of consecutive memory if they are at least one part in
/// this many of it.
pub const MOST_INTERLEAVED: usize = 4;

/// Whether this many elements are a few scalars of one size, which shuffles can put in order.
pub fn is_interleaved(element: Type, count: usize) -> bool {
    let leaves = element.leaves();
    (2..=MOST_INTERLEAVED).contains(&(count * leaves.len()))
        && element.is_flat()
        && leaves.iter().all(|leaf| leaf.ty.size() == element.align())
}

/// The type of all fields, if they are few enough for shuffles to put them in order.
pub fn repeated_scalar(element: Type) -> Option<Scalar> {
    let first = element.leaves().first()?.ty;
    let are_alike = element.leaves().iter().all(|leaf| leaf.ty == first);
    first.as_scalar().filter(|_| are_alike && is_interleaved(element, 1))
}

pub enum Fate {
    /// It works on whole registers, and saves this many cycles per row.
    Widened(i64),
    /// It goes through the lanes one at a time, in hardware or not, and loses this many.
    ByLane(i64),
}

/// Roughly the cycles that one register keeps a vector unit busy.
pub fn cycles(stmt: &Stmt) -> usize {
    match stmt.op {
        Op::Math(_) | Op::Binary(BinaryOp::Div | BinaryOp::Rem) => 8,
        Op::Binary(op) if op.is_math() => 32,
        _ => 1,
    }
}

impl Analysis<'_> {
    /// On operands of which some differ between lanes.
    pub(super) fn fate(&self, stmt: &Stmt, is_masked: bool) -> Fate {
        let (facts, args) = (self.facts, &stmt.args[..]);
        let is_scalar = |&val: &Val| facts.ty(val).as_scalar().is_some();
        let words = |values: &[Val]| {
            values.iter().map(|&val| facts.ty(val).size().div_ceil(8) as i64).sum::<i64>()
        };
        let is_consecutive = |index: Val| self.shape(index) == Shape::Affine(1);
        match stmt.op {
            Op::Bit if is_consecutive(args[1]) && !self.differs(args[0]) => Fate::Widened(3),
            // The gather costs what the masks and shifts around it save.
            Op::Word if self.unit.gathers_from.is_some() => Fate::Widened(1),
            Op::Element | Op::Lookup | Op::Peek => {
                let used: Vec<_> =
                    stmt.results.iter().copied().filter(|&val| facts.is_used(val)).collect();
                if self.widening.columns.contains(&args[0]) && !self.differs(args[1]) {
                    return Fate::Widened(1);
                }
                let step = match self.shape(args[1]) {
                    Shape::Affine(stride @ 1..) => stride as usize * facts.element(args[0]).size(),
                    _ => usize::MAX,
                };
                let is_dense =
                    used.iter().all(|&val| step <= MOST_INTERLEAVED * facts.ty(val).align());
                if is_dense && !self.differs(args[0]) {
                    return Fate::Widened(i64::from(
                        stmt.results.len() == 1 && is_scalar(&stmt.results[0]),
                    ));
                }
                // No unit gathers such scalars, and reading them back as a vector stalls.
                let is_narrow = used.iter().any(|&val| facts.ty(val).align() < 4);
                let loss = if self.unit.gathers_from.is_some() { 1 } else { 2 };
                Fate::ByLane(words(&used) * if is_narrow { 3 } else { loss })
            }
            // Hashing is widened, and the lanes' cache misses overlap.
            _ if facts.uses_table(stmt) => Fate::ByLane(-1),
            Op::Merge => match facts.builder(args[0]) {
                BuilderKind::Merger(..) => Fate::Widened(2),
                BuilderKind::Vec(element) if element.as_scalar().is_some() => Fate::Widened(1),
                BuilderKind::Vec(element) if is_interleaved(element, 1) && !is_masked => {
                    Fate::Widened(0)
                }
                BuilderKind::VecMerger(element, _)
                    if is_consecutive(args[1])
                        && (element.as_scalar().is_some()
                            || (repeated_scalar(element).is_some() && !is_masked)) =>
                {
                    Fate::Widened(3)
                }
                _ => Fate::ByLane(2 * words(&args[1..])),
            },
            // A scalar branch on data is often mispredicted.
            Op::If => Fate::Widened(4),
            Op::Math(MathFn::Sqrt) => Fate::Widened(4),
            Op::Math(_) => Fate::Widened(20),
            Op::Binary(op) if op.is_math() => Fate::Widened(20),
            Op::Binary(op @ (BinaryOp::Div | BinaryOp::Rem)) => match facts.scalar(args[0]) {
                Scalar::I64 | Scalar::U64 if !self.unit.converts_words => Fate::Widened(-1),
                scalar if scalar.is_float() && op == BinaryOp::Rem => Fate::Widened(-1),
                _ => Fate::Widened(3),
            },
            Op::Compare(_) | Op::Order if is_scalar(&args[0]) => Fate::Widened(1),
            Op::Unary(_)
            | Op::Binary(_)
            | Op::Product
            | Op::Cast
            | Op::Select
            | Op::Slice
            | Op::Check(_) => Fate::Widened(1),
            Op::Len | Op::Pack | Op::SameCount | Op::Finish | Op::Iterate => Fate::Widened(0),
            _ => Fate::ByLane(words(args) + words(&stmt.results)),
        }
    }
}
