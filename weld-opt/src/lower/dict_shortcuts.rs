//! Merging into a small dictmerger inline, which overlaps with reading the input as a batch cannot.
//!
//! - With a handful of keys, the runtime *seeds* the batch with a register's worth of rows for each.
//!   All lanes of one key are combined into those rows at once, and they are flushed like any others.
//! - Consecutive integer keys that are all present form a *window*, whose values are an array.
//!
//! Neither adds a key, so the order of first merges is that of the rows in the batch.

use weld_data::{MergeOp, Scalar};
use weld_runtime::abi::{Filling, Form, offset};

use super::Lower;
use super::builders::scalars;
use super::dicts::{Batch, WORD};
use super::memory::layout;
use crate::kernel::{Conversion, Emitter, Expr, Prim, Reg, Test};

/// How many scalars are merged into the window in one round of its loop.
const UNROLLED_PARTS: usize = 8;

/// The type of a key that is one scalar, alone or in a struct.
fn only_scalar(form: &Form) -> Option<Scalar> {
    if let [leaf] = form.key.leaves() { leaf.ty.as_scalar() } else { None }
}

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
        let is_integer = only_scalar(form).is_some_and(Scalar::is_integer);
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
        let (code, running, width) = (&self.code, self.all_running(), self.width());
        let least = code.load(code.ty(key).prim, dict, offset::WINDOW_LEAST);
        let index = code.word(code.sub(key, least));
        let is_outside =
            code.test(Test::NotAbove, code.load(Prim::I64, dict, offset::WINDOW_COUNT), index);
        // All lanes are merged, which takes no branch on the mask. So where few are running, or only
        // the last rows are masked, the batch is quicker.
        let is_whole = self.frame.lanes.as_ref().is_some_and(|lanes| lanes.leading.is_some());
        let is_unfit = match is_whole {
            true => code.any(code.or(code.not(running), is_outside)),
            false => {
                let count = code.define(Prim::I64, Expr::CountOnes(code.mask_bits(running)));
                code.or(
                    code.any(code.and(running, is_outside)),
                    code.test(Test::Lt, count, code.size(width / 2)),
                )
            }
        };
        let merge = |this: &mut Self| {
            let (code, size) = (&this.code, form.value.size());
            let first = code.load(Prim::Address, dict, offset::WINDOW_CELLS);
            let cells = code.offset(first, index, size);
            if is_whole {
                // Starting from the key in memory, the addresses of the stores are known early.
                let how = if only_scalar(form).is_some_and(Scalar::is_signed) {
                    Conversion::Signed
                } else {
                    Conversion::Unsigned
                };
                let origin =
                    code.offset(first, code.negate(code.convert(how, least, Prim::I64)), size);
                this.merge_every_lane(form, ops, &[&[key], value].concat(), true, |code, key| {
                    code.offset(origin, code.convert(how, key, Prim::I64), size)
                });
            } else {
                let idle = code.offset(code.slot(size * width), this.ramp(code.int(0), 1), size);
                let inputs = [&[code.select(running, cells, idle)], value].concat();
                this.merge_every_lane(form, ops, &inputs, false, |_, cell| cell);
            }
            vec![this.code.constant(Prim::Bit.times(width), 0)]
        };
        self.choose(is_unfit, |_| vec![running], merge)[0]
    }

    /// Merges each lane's value, which follows the input that `cell` turns into its address. If all
    /// are running, those that were read from a vector are read again instead of being spilled.
    fn merge_every_lane(
        &mut self,
        form: &Form,
        ops: &[MergeOp],
        inputs: &[Reg],
        are_all_running: bool,
        cell: impl Fn(&Emitter, Reg) -> Reg,
    ) {
        let in_memory = |&input: &Reg| {
            let source = self.frame.row_sources.get(&input.0).filter(|_| are_all_running);
            self.code
                .is_vector(input)
                .then(|| source.copied().unwrap_or_else(|| self.spill_lanes(input)))
        };
        let rows: Vec<_> = inputs.iter().map(in_memory).collect();
        let unrolled = (UNROLLED_PARTS >> ops.len().min(UNROLLED_PARTS).ilog2()).min(self.width());
        let next = self.code.variable(self.code.int(0));
        self.repeat(|this| {
            let (code, first) = (&this.code, this.code.get(next));
            for lane in 0..unrolled {
                let mut inputs = inputs.iter().zip(&rows).map(|(&input, row)| {
                    let prim = code.ty(input).prim;
                    let load = |row| {
                        code.load(prim, code.offset(row, first, prim.size()), lane * prim.size())
                    };
                    row.map_or(input, load)
                });
                let cell = cell(code, inputs.next().expect("there is a key"));
                let parts = scalars(form.value).zip(layout(form.value)).zip(ops);
                for (((scalar, (prim, offset)), &op), new) in parts.zip(inputs) {
                    code.store(
                        cell,
                        offset,
                        this.combine(op, scalar, code.load(prim, cell, offset), new),
                    );
                }
            }
            code.set(next, code.add(first, code.size(unrolled)));
            code.break_if(code.test(Test::Eq, code.get(next), code.size(this.width())));
        });
    }
}
