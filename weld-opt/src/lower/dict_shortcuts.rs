//! Merging into a small dictmerger inline, which overlaps with reading the input as a batch cannot.
//!
//! - With a handful of keys, the runtime *seeds* the batch with a register's worth of rows for each.
//!   All lanes of one key are combined into those rows at once, and they are flushed like any others.
//! - Consecutive integer keys that are all present form a *window*, whose values are an array.
//!
//! Neither adds a key, so the order of first merges is that of the rows in the batch.

use weld_data::MergeOp;
use weld_runtime::abi::{Filling, Form, offset};

use super::Lower;
use super::builders::scalars;
use super::dicts::{Batch, WORD};
use super::memory::layout;
use crate::kernel::{Expr, Prim, Reg, Test};

/// How many scalars are merged into the window in one round of its loop.
const UNROLLED_PARTS: usize = 8;

impl Lower<'_> {
    /// The rows of a seed.
    pub(super) fn seed_lanes(&self) -> usize {
        self.unit.bytes / WORD
    }

    /// Takes the key as its leaves and as its words. Gives the running lanes that are left.
    pub(super) fn merge_by_shortcuts(
        &mut self,
        batch: Batch,
        form: &Form,
        (key, words): (&[Reg], &[Reg]),
        value: &[Reg],
    ) -> Reg {
        let Filling::Merged(ops) = &form.filling else { unreachable!("it is a dictmerger") };
        let is_integer = form.key.as_scalar().is_some_and(|scalar| scalar.is_integer());
        self.choose(
            self.code.is_nonzero(self.code.get(batch.seeds)),
            |this| vec![this.merge_into_seeds(batch, form, ops, words, value)],
            |this| match is_integer {
                true => vec![this.merge_into_window(batch.dict, form, ops, key[0], value)],
                false => vec![this.all_running()],
            },
        )[0]
    }

    fn merge_into_seeds(
        &mut self,
        batch: Batch,
        form: &Form,
        ops: &[MergeOp],
        key: &[Reg],
        value: &[Reg],
    ) -> Reg {
        let (running, lanes, width) = (self.all_running(), self.seed_lanes(), self.width());
        let (number, left) = (self.code.variable(self.code.int(0)), self.code.variable(running));
        self.repeat(|this| {
            let (code, now) = (&this.code, this.code.get(number));
            let row = batch.row(code, now);
            let has_key = key.iter().enumerate().fold(running, |mask, (column, &word)| {
                let seed = code.load(Prim::I64, batch.column(code, row, column), 0);
                code.and(mask, code.test(Test::Eq, word, seed))
            });
            let piece = |vector: Reg, start: usize| match code.ty(vector) {
                ty if ty.lanes <= lanes => vector,
                ty => code.define(ty.prim.times(lanes), Expr::Lanes { vector, start, step: 1 }),
            };
            let parts = scalars(form.value).zip(ops).zip(value);
            for (column, ((scalar, &op), &new)) in (form.key_columns..).zip(parts) {
                let address = batch.column(code, row, column);
                let words = code.load(Prim::I64.times(lanes), address, 0);
                let old = this.low_part(words, scalar.into());
                let total = (0..width).step_by(lanes).fold(old, |old, start| {
                    let merged = this.combine(op, scalar, old, piece(new, start));
                    code.select(piece(has_key, start), merged, old)
                });
                code.store(address, 0, code.word(total));
            }
            code.set(left, code.and(code.get(left), code.not(has_key)));
            let next = code.add(now, code.size(lanes));
            code.set(number, next);
            code.break_if(code.test(Test::Eq, next, code.get(batch.seeds)));
        });
        self.code.get(left)
    }

    /// Merges all running lanes or none.
    fn merge_into_window(
        &mut self,
        dict: Reg,
        form: &Form,
        ops: &[MergeOp],
        key: Reg,
        value: &[Reg],
    ) -> Reg {
        let (code, running) = (&self.code, self.all_running());
        let least = code.load(code.ty(key).prim, dict, offset::WINDOW_LEAST);
        let (index, count) =
            (code.word(code.sub(key, least)), code.load(Prim::I64, dict, offset::WINDOW_COUNT));
        let is_outside = code.test(Test::NotAbove, count, index);
        // Where only the last rows are masked, those can take the batch, and the others need no mask.
        let is_unrolled = self.frame.lanes.as_ref().is_some_and(|lanes| lanes.leading.is_some());
        let are_outside = code.any(match is_unrolled {
            true => code.or(code.not(running), is_outside),
            false => code.and(running, is_outside),
        });
        let merge_lane = |this: &Self, lane: &[Reg]| {
            let parts = scalars(form.value).zip(layout(form.value)).zip(ops);
            for (((scalar, (prim, offset)), &op), &new) in parts.zip(&lane[1..]) {
                let old = this.code.load(prim, lane[0], offset);
                this.code.store(lane[0], offset, this.combine(op, scalar, old, new));
            }
        };
        let merge = |this: &mut Self| {
            let first = this.code.load(Prim::Address, dict, offset::WINDOW_CELLS);
            let inputs = [&[this.code.offset(first, index, form.value.size())], value].concat();
            if is_unrolled {
                this.every_lane(
                    &inputs,
                    UNROLLED_PARTS >> value.len().min(UNROLLED_PARTS).ilog2(),
                    merge_lane,
                );
            } else {
                this.each_lane(&inputs, &[], |this, lane| {
                    merge_lane(this, lane);
                    Vec::new()
                });
            }
            vec![this.code.constant(Prim::Bit.times(this.width()), 0)]
        };
        self.choose(are_outside, |_| vec![running], merge)[0]
    }

    /// Runs scalar code on the `inputs` of all lanes, whatever the mask, `unrolled` lanes in a round.
    fn every_lane(&mut self, inputs: &[Reg], unrolled: usize, body: impl Fn(&Self, &[Reg])) {
        let spill = |&input: &Reg| self.code.is_vector(input).then(|| self.spill_lanes(input));
        let slots: Vec<_> = inputs.iter().map(spill).collect();
        let (next, unrolled) = (self.code.variable(self.code.int(0)), unrolled.min(self.width()));
        self.repeat(|this| {
            let (code, first) = (&this.code, this.code.get(next));
            for lane in 0..unrolled {
                let reload = |(&input, &slot): (&Reg, &Option<Reg>)| {
                    let prim = code.ty(input).prim;
                    let load = |slot| {
                        code.load(prim, code.offset(slot, first, prim.size()), lane * prim.size())
                    };
                    slot.map_or(input, load)
                };
                body(this, &inputs.iter().zip(&slots).map(reload).collect::<Vec<_>>());
            }
            code.set(next, code.add(first, code.size(unrolled)));
            code.break_if(code.test(Test::Eq, code.get(next), code.size(this.width())));
        });
    }
}
