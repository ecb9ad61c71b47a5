//! Keyed builders. Generated code writes keys and values to a batch on the stack,
//! in the columns that [`Form`] draws, and the runtime does the rest for the whole batch.

use weld_data::{BuilderKind, Type};
use weld_ir::{Op, Region, Val};
use weld_runtime::abi::{BATCH_ROWS, Call, Filling, Form, offset};

use super::Lower;
use super::analysis::MOST_LANES;
use super::builders::Open;
use super::memory::layout;
use crate::kernel::{Emitter, Expr, Inst, Prim, Reg, Test, Var};

pub const WORD: usize = 8;
/// A batch of wide rows is shorter, so that it stays in the first cache.
const BATCH_BYTES: usize = 32 << 10;
const MOST_COLUMNS: usize = 256;

/// Merges that the runtime has not yet seen.
#[derive(Clone, Copy)]
pub struct Batch {
    pub dict: Reg,
    room: Reg,
    capacity: usize,
    len: Var,
    /// How many of the first rows are seeds, which lanes are combined into.
    pub seeds: Var,
    /// Whether it needs copies of the vectors in its keys, which may die before it is flushed.
    holds_keys: bool,
}

impl Batch {
    /// The address of a word, given that of its row's first.
    pub fn column(&self, code: &Emitter, row: Reg, column: usize) -> Reg {
        code.field(row, WORD * column * self.capacity)
    }

    pub fn row(&self, code: &Emitter, number: Reg) -> Reg {
        code.offset(self.room, number, WORD)
    }
}

impl Lower<'_> {
    /// The data and the length of `tovec`.
    pub(super) fn entries(&self, dict: Reg) -> Vec<Reg> {
        self.contents(self.code.field(dict, offset::DICT_ENTRIES)).to_vec()
    }

    /// The form of the table that a builder's name stands for while it is filled.
    fn form(&self, builder: Val) -> &'static Form {
        let Some(table) = self.facts.shared_tables.table_of(builder) else {
            return self.own_form(builder);
        };
        let forms: Vec<_> =
            table.members.iter().map(|&(member, _)| self.own_form(member)).collect();
        Form::shared_by(&forms)
    }

    fn own_form(&self, builder: Val) -> &'static Form {
        match self.facts.builder(builder) {
            BuilderKind::DictMerger(key, value, op) => {
                Form::of(key, value, Filling::Merged(vec![op; value.leaves().len()]))
            }
            BuilderKind::Group(key, value) => Form::of(key, Type::vec(value), Filling::Grouped),
            _ => unreachable!("the builder has keys"),
        }
    }

    /// A member of a shared table gets its result now, which stays empty until the table is split.
    pub(super) fn new_dict(&mut self, builder: Val, arena: Reg) -> Reg {
        let own = self.new_table(self.own_form(builder), arena);
        let Some(table) = self.facts.shared_tables.table_of(builder) else { return own };
        let results = table.members.iter().filter(|&&(member, _)| member == builder);
        results.for_each(|&(_, result)| self.bind(&[result], &[own]));
        if table.members[0].0 == builder { self.new_table(self.form(builder), arena) } else { own }
    }

    fn new_table(&mut self, form: &'static Form, arena: Reg) -> Reg {
        let number = self.code.size(self.output.tables.forms.len());
        self.output.tables.forms.push(form);
        self.try_call_for_address(Call::NewDict, &[arena, number])
    }

    pub(super) fn finish_dict(&mut self, builder: Val) -> Reg {
        let mut dict = self.one(builder);
        let table = self.facts.shared_tables.table_of(builder);
        if let Some(table) = table.filter(|table| table.members[0].0 == builder) {
            let results: Vec<_> =
                table.members.iter().map(|&(_, result)| self.one(result)).collect();
            self.try_call(
                Call::SplitDict,
                &[dict, self.pack(&results), self.code.size(results.len())],
            );
            dict = results[0];
        }
        let is_probed = self.facts.may_be_probed(self.facts.builder(builder).result());
        self.try_call(Call::FinishDict, &[dict, self.code.int(is_probed.into())]);
        dict
    }

    /// A batch for all that a loop merges, unless its rows are so wide that it might not fit the stack.
    pub(super) fn open_batch(&self, builder: Val, body: &Region) -> Option<Batch> {
        let form = self.form(builder);
        let allocates =
            || body.any(&|stmt| self.facts.allocates(stmt) || matches!(stmt.op, Op::Cudf { .. }));
        let capacity = (BATCH_BYTES / (WORD * form.columns())).clamp(MOST_LANES, BATCH_ROWS);
        (form.columns() <= MOST_COLUMNS).then(|| {
            self.new_batch(builder, 1 << capacity.ilog2(), !form.key.is_flat() && allocates())
        })
    }

    fn new_batch(&self, builder: Val, capacity: usize, holds_keys: bool) -> Batch {
        let (code, form) = (&self.code, self.form(builder));
        let row = WORD * form.columns() + if holds_keys { form.held_bytes() } else { 0 };
        let [len, seeds] = [(); 2].map(|()| code.variable(code.int(0)));
        let (dict, room) = (self.one(builder), code.slot(row * capacity));
        Batch { dict, room, capacity, len, seeds, holds_keys }
    }

    /// Hands the batch to the runtime, which leaves it empty.
    pub(super) fn flush_batch(&mut self, Batch { dict, room, capacity, len, seeds, .. }: Batch) {
        self.try_call(
            Call::MergeBatch,
            &[dict, room, self.code.size(capacity), self.code.get(len)],
        );
        self.set_all(&[len, seeds], &[self.code.int(0); 2]);
    }

    /// Lets the runtime start an empty batch with rows for the shortcuts, if the builder has those.
    pub(super) fn seed_batch(&self, builder: Val) {
        if let Some(&Open::Batch(Batch { dict, room, capacity, len, seeds, .. })) =
            self.frame.open.get(&builder)
            && self.has_shortcuts(builder, capacity)
        {
            let [capacity, lanes] = [capacity, self.seed_lanes()].map(|word| self.code.size(word));
            let rows = self.code.call(Call::SeedBatch, &[dict, room, capacity, lanes]);
            self.set_all(&[len, seeds], &[rows; 2]);
        }
    }

    /// Seeds take up to half of a batch, and all lanes must still fit.
    fn has_shortcuts(&self, builder: Val, capacity: usize) -> bool {
        let form = self.form(builder);
        form.filling != Filling::Grouped && form.key.is_flat() && capacity >= 2 * MOST_LANES
    }

    /// Merges into a dictmerger or a groupbuilder.
    pub(super) fn merge_keyed(&mut self, builder: Val, pair: &[Reg]) {
        let form = self.form(builder);
        let (key, value) = pair.split_at(layout(form.key).count());
        let key_words = self.key_words(form.key, key);
        let add = |this: &mut Self, batch: Batch| {
            let value = (form.key_columns..).zip(value.iter().map(|&part| this.code.word(part)));
            let words: Vec<_> = (0..).zip(key_words.iter().copied()).chain(value).collect();
            this.add_rows(batch, &words);
        };
        let Some(&Open::Batch(batch)) = self.frame.open.get(&builder) else {
            let batch = self.new_batch(builder, self.width(), false);
            add(self, batch);
            return self.flush_batch(batch);
        };
        let has_shortcuts = self.width() > 1 && self.has_shortcuts(builder, batch.capacity);
        let make_room_and_add = |this: &mut Self| {
            let most = this.code.size(batch.capacity - this.width());
            this.rarely(this.code.test(Test::Below, most, this.code.get(batch.len)), |this| {
                this.flush_batch(batch);
                if has_shortcuts {
                    this.seed_batch(builder);
                }
            });
            let first = this.code.get(batch.len);
            add(this, batch);
            if batch.holds_keys {
                let (capacity, len) = (this.code.size(batch.capacity), this.code.get(batch.len));
                let left =
                    this.try_call(Call::HoldKeys, &[batch.dict, batch.room, capacity, first, len]);
                this.code.set(batch.len, left);
            }
        };
        if !has_shortcuts {
            return make_room_and_add(self);
        }
        let left = self.merge_by_shortcuts(batch, form, (key, &key_words), value);
        self.when(self.code.any(left), |this| this.with_mask(left, make_room_and_add));
    }

    /// Adds a row for each running lane, given each word with its column. There is room for all lanes.
    fn add_rows(&mut self, batch: Batch, words: &[(usize, Reg)]) {
        let (leading, mask) = match &self.frame.lanes {
            Some(lanes) => (lanes.leading, self.all_running()),
            None => (Some(self.code.int(1)), self.all_running()),
        };
        if leading.is_none() && !self.unit.compresses {
            let (columns, words): (Vec<_>, Vec<_>) = words.iter().copied().unzip();
            self.each_lane(&words, &[], |this, words| {
                let words: Vec<_> = columns.into_iter().zip(words.iter().copied()).collect();
                this.add_rows(batch, &words);
                Vec::new()
            });
            return;
        }
        let (code, len) = (&self.code, self.code.get(batch.len));
        let end = batch.row(code, len);
        for &(column, word) in words {
            let address = batch.column(code, end, column);
            let value = code.widen(word, self.width());
            if leading.is_none() && code.is_vector(word) {
                code.push(Inst::Compress { address, value, mask });
            } else {
                code.store(address, 0, value);
            }
        }
        let count = || code.define(Prim::I64, Expr::CountOnes(code.mask_bits(mask)));
        code.set(batch.len, code.add(len, leading.unwrap_or_else(count)));
    }
}
