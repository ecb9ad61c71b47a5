//! Keys as words, and comparing vectors.

use weld_data::{Literal, Type};
use weld_runtime::abi::{Call, Relation, is_bitwise};

use super::{Lower, parts};
use crate::kernel::{Prim, Reg, Test};

/// Up to this many bytes are compared inline.
const SHORT_KEY_BYTES: usize = 16;

impl Lower<'_> {
    /// The words of a key's C layout, with zeros for padding and its floats normalized.
    pub(super) fn key_words(&self, ty: Type, key: &[Reg]) -> Vec<Reg> {
        let (code, mut key, mut words) = (&self.code, key.iter(), Vec::new());
        for leaf in ty.leaves() {
            for &part in key.by_ref().take(parts(leaf.ty).len()) {
                let word = code.word(self.normalize(leaf.ty, part));
                match (leaf.offset % 8, words.last_mut()) {
                    (byte @ 1.., Some(last)) => {
                        *last = code.or(*last, code.mul(word, code.int(1 << (8 * byte))));
                    }
                    _ => words.push(word),
                }
            }
        }
        words
    }

    fn normalize(&self, ty: Type, value: Reg) -> Reg {
        let Some(scalar) = ty.as_scalar().filter(|scalar| scalar.is_float()) else { return value };
        let (code, nan) =
            (&self.code, self.code.literal(Literal::float(scalar, f64::NAN).as_key()));
        // Adding the positive zero changes only the negative one.
        code.select(code.test(Test::Ne, value, value), nan, code.add(value, code.like(value, 0)))
    }

    /// `vectors` is the data and the length of each. With `total`, NaNs are equal.
    pub(super) fn vectors_equal(&mut self, element: Type, total: bool, vectors: &[Reg]) -> Reg {
        let contents_equal = |this: &mut Self| {
            if !is_bitwise(element) {
                let relation = this.relate_vectors(element, total, vectors);
                return this.code.test(Test::Eq, relation, this.code.int(Relation::Equal as i64));
            }
            let bytes = this.code.mul(vectors[1], this.code.size(element.size()));
            let short = |this: &mut Self| {
                let [left, right] =
                    [vectors[0], vectors[2]].map(|data| this.load_short(data, bytes));
                this.code.not(this.code.any(this.code.test(Test::Ne, left, right)))
            };
            this.if_short(bytes, short, |this| {
                this.code
                    .is_nonzero(this.code.call(Call::SameBytes, &[vectors[0], vectors[2], bytes]))
            })
        };
        let same_length = self.code.test(Test::Eq, vectors[1], vectors[3]);
        self.choose(same_length, |this| vec![contents_equal(this)], |_| vec![same_length])[0]
    }

    pub(super) fn relate_vectors(&mut self, element: Type, total: bool, vectors: &[Reg]) -> Reg {
        let words = [&[self.type_number(element), self.code.int(total.into())], vectors].concat();
        self.try_call(Call::Relate, &words)
    }

    /// Takes `short` if one masked load can read the bytes. It has no branch on their number, which
    /// in text is hard to predict.
    fn if_short(
        &mut self,
        bytes: Reg,
        short: impl FnOnce(&mut Self) -> Reg,
        long: impl FnOnce(&mut Self) -> Reg,
    ) -> Reg {
        if !self.can_mask(Prim::I8) {
            return long(self);
        }
        let is_short = self.code.test(Test::NotAbove, bytes, self.code.size(SHORT_KEY_BYTES));
        self.choose(is_short, |this| vec![short(this)], |this| vec![long(this)])[0]
    }

    /// The bytes at `data`, padded with zeros.
    fn load_short(&self, data: Reg, bytes: Reg) -> Reg {
        let ty = Prim::I8.times(SHORT_KEY_BYTES);
        self.code.load_where(ty, data, Some(self.code.leading_mask(bytes, ty)))
    }
}
