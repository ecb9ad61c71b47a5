//! Folds lengths, counts and reads of vector literals.

use weld_data::{Scalar, counts};
use weld_ir::{BinaryOp, Op, Val};

use super::Simplifier;

impl Simplifier<'_> {
    pub(super) fn fold_size(&mut self, op: &Op, args: &[Val]) -> Option<Val> {
        match (op, args) {
            (Op::Len, &[vector]) => {
                let len = self.literal_length(vector)?;
                Some(self.constant(len as i64))
            }
            (Op::SameCount, &[a, b]) => {
                let checks = |count, other| matches!(self.definition(count), Some((Op::SameCount, args)) if args.contains(&other));
                if a == b || checks(a, b) { Some(a) } else { checks(b, a).then_some(b) }
            }
            (Op::RangeCount, &[start, end, step]) => self.fold_range(start, end, step),
            (Op::StridedCount, &[len, start, end, step]) => {
                (end == len && self.integer(start)? == 0 && self.integer(step)? == 1).then_some(end)
            }
            (Op::Slice, &[vector, start, count]) => {
                let is_rest =
                    self.integer(start)? == 0 && self.integer(count).is_some_and(|n| n < 0);
                (is_rest || self.is_whole(vector, start, count)).then_some(vector)
            }
            _ => None,
        }
    }

    fn is_whole(&self, vector: Val, start: Val, end: Val) -> bool {
        self.integer(start) == Some(0) && self.definition(end) == Some((&Op::Len, &[vector]))
    }

    fn fold_range(&mut self, start: Val, end: Val, step: Val) -> Option<Val> {
        let step = self.integer(step)? as i64;
        if let (Some(start), Some(end)) = (self.integer(start), self.integer(end)) {
            return Some(self.constant(counts::range(start as i64, end as i64, step).ok()?));
        }
        // From a start that is not negative, the distance cannot overflow.
        (step == 1 && self.is_natural(start)).then(|| {
            let end = self.make(Op::Binary(BinaryOp::Max), &[end, start], Scalar::I64);
            self.make(Op::Binary(BinaryOp::Sub), &[end, start], Scalar::I64)
        })
    }

    fn literal_length(&self, vector: Val) -> Option<usize> {
        match self.definition(vector)? {
            (Op::Text(bytes), _) => Some(bytes.len()),
            (Op::MakeVec, leaves) => {
                Some(leaves.len() / self.values.ty(vector).element()?.leaves().len())
            }
            _ => None,
        }
    }

    pub(super) fn fold_read(&mut self, vector: Val, index: Val) -> Option<Vec<Val>> {
        let index = usize::try_from(self.integer(index)?).ok()?;
        let len = self.literal_length(vector).filter(|&len| index < len)?;
        match self.definition(vector)? {
            (Op::Text(bytes), _) => {
                let byte = bytes[index] as i8;
                Some(vec![self.constant(byte)])
            }
            (_, leaves) => leaves.chunks(leaves.len() / len).nth(index).map(<[Val]>::to_vec),
        }
    }
}
