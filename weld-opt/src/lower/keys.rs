//! Hashing and comparing keys. The steps of the hash are those of `weld-runtime`.

use weld_data::{Literal, Type};
use weld_runtime::abi::{Call, HASH_FACTOR, HASH_SEED, Relation, SHORT_KEY_BYTES, is_bitwise};

use super::{Lower, parts};
use crate::kernel::{Arith, Conversion, Expr, Prim, Reg, Test};

impl Lower<'_> {
    /// The hash of a key, followed by the key with its floats normalized.
    pub(super) fn hashed(&mut self, ty: Type, mut key: &[Reg]) -> Vec<Reg> {
        let (mut hash, mut normalized) = (self.code.constant(Prim::I64, HASH_SEED), Vec::new());
        for leaf in ty.leaves() {
            let regs = key.split_off(..parts(leaf.ty).len()).expect("enough registers");
            let word = match leaf.ty.element() {
                Some(element) => {
                    normalized.extend(regs);
                    self.map_lanes(regs, &[Prim::I64], |this, vector| {
                        vec![this.hash_vector(element, vector)]
                    })[0]
                }
                None => {
                    let scalar = self.normalize(leaf.ty, regs[0]);
                    normalized.push(scalar);
                    self.code.word(scalar)
                }
            };
            hash = self.mix(hash, word);
        }
        [&[self.code.mul(hash, self.code.constant(Prim::I64, HASH_FACTOR))], &normalized[..]]
            .concat()
    }

    fn mix(&self, state: Reg, word: Reg) -> Reg {
        let code = &self.code;
        let product =
            code.mul(code.binary(Arith::Xor, state, word), code.constant(Prim::I64, HASH_FACTOR));
        code.binary(Arith::Xor, product, self.high_half(product))
    }

    pub(super) fn high_half(&self, word: Reg) -> Reg {
        self.code.binary(Arith::ShiftRight, word, self.code.int(32))
    }

    pub(super) fn normalize(&self, ty: Type, value: Reg) -> Reg {
        let Some(scalar) = ty.as_scalar().filter(|scalar| scalar.is_float()) else { return value };
        let (code, nan) =
            (&self.code, self.code.literal(Literal::float(scalar, f64::NAN).as_key()));
        // Adding the positive zero changes only the negative one.
        code.select(code.test(Test::Ne, value, value), nan, code.add(value, code.like(value, 0)))
    }

    fn hash_vector(&mut self, element: Type, vector: &[Reg]) -> Reg {
        if !is_bitwise(element) {
            let element = self.type_number(element);
            return self.code.call(Call::HashVector, &[element, vector[0], vector[1]]);
        }
        let bytes = self.code.mul(vector[1], self.code.size(element.size()));
        let short = |this: &mut Self| {
            let (code, padded) = (&this.code, this.load_short(vector[0], bytes));
            let words = code.define(
                Prim::I64.times(SHORT_KEY_BYTES / 8),
                Expr::Convert(Conversion::Bits, padded),
            );
            let seed = code.mul(bytes, code.constant(Prim::I64, HASH_SEED));
            (0..SHORT_KEY_BYTES / 8)
                .fold(seed, |hash, word| this.mix(hash, code.lane(words, code.size(word))))
        };
        self.if_short(bytes, short, |this| this.code.call(Call::HashBytes, &[vector[0], bytes]))
    }

    /// Whether the entry at `address` has this normalized key.
    pub(super) fn has_key(&mut self, address: Reg, ty: Type, mut key: &[Reg]) -> Reg {
        let mut is_same = self.code.literal(true.into());
        for leaf in ty.leaves() {
            let stored = self.load_value(leaf.ty, self.code.field(address, leaf.offset));
            let wanted = key.split_off(..stored.len()).expect("enough registers");
            let leaf_is_same = match leaf.ty.element() {
                Some(element) => self.vectors_equal(element, true, &[&stored, wanted].concat()),
                None => {
                    self.code.test(Test::Eq, self.code.bits(stored[0]), self.code.bits(wanted[0]))
                }
            };
            is_same = self.code.and(is_same, leaf_is_same);
        }
        is_same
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
