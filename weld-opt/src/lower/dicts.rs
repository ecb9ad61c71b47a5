//! Dictionaries and keyed builders: the ways to a key's entry, tried from the fastest.
//!
//! 1. With a handful of keys, all lanes of one key are combined in registers.
//! 2. Integer keys in a narrow range go through the runtime's direct index.
//! 3. Any key is found in the hash table, and only there can it be added.

use weld_data::{BuilderKind, MergeOp, Scalar, Type};
use weld_ir::Val;
use weld_runtime::abi::{Call, EntryLayout, group_record, has_direct_index, offset};

use super::Lower;
use super::builders::scalars;
use super::memory::layout;
use crate::kernel::{Conversion, Prim, Reg, Test};

/// A pass over all lanes for one key costs about as much as merging this many one by one.
const LANES_PER_KEY: usize = 8;

pub fn entry_layout(dict: Type) -> EntryLayout {
    let (key, value) = dict.as_dict().expect("the value is a dictionary");
    EntryLayout::new(key, value)
}

impl Lower<'_> {
    /// The data and the length of `tovec`.
    pub(super) fn entries(&self, dict: Reg) -> Vec<Reg> {
        self.contents(self.code.field(dict, offset::DICT_ENTRIES)).to_vec()
    }

    pub(super) fn probe(&mut self, dict: Val, key: &[Val]) -> Vec<Reg> {
        let entries = entry_layout(self.facts.ty(dict));
        let outputs: Vec<_> =
            [Prim::Bit].into_iter().chain(layout(entries.value).map(|(prim, _)| prim)).collect();
        let (dict, key) = (self.one(dict), self.parts_of(key));
        let by_hash = |this: &mut Self| this.probe_by_hash(dict, entries, &key, &outputs);
        if !self.uses_direct_index(dict, entries, &key) || !entries.value.is_flat() {
            return by_hash(self);
        }
        let (code, keys) = (&self.code, self.code.load(Prim::I64, dict, offset::DIRECT_KEYS));
        let is_complete =
            code.and(self.has_direct_cells(dict), code.test(Test::Eq, keys, self.entries(dict)[1]));
        let directly = |this: &mut Self| {
            let (is_inside, cells) = this.direct_cells(dict, entries.key, &key);
            let numbers =
                this.with_mask(is_inside, |this| this.load_value(Scalar::U32.into(), cells)[0]);
            let found = this.code.is_nonzero(numbers);
            let values = this.code.field(
                this.direct_entry(this.entries(dict)[0], entries, numbers),
                entries.value_offset,
            );
            [vec![found], this.with_mask(found, |this| this.load_value(entries.value, values))]
                .concat()
        };
        self.choose(is_complete, directly, by_hash)
    }

    /// Merges into a dictmerger or a groupbuilder.
    pub(super) fn merge_keyed(&mut self, builder: BuilderKind, dict: Reg, pair: &[Reg]) {
        let entries = entry_layout(builder.result());
        let (key, value) = pair.split_at(layout(entries.key).count());
        if !entries.key.is_flat() || self.width() == 1 {
            return self.merge_by_hash(builder, dict, key, value);
        }
        // All lanes of one key go the same way, so the order of its merges is kept.
        let unmerged = self.code.variable(self.all_running());
        let directly = |this: &mut Self| {
            if this.uses_direct_index(dict, entries, key) {
                this.when(this.has_direct_cells(dict), |this| {
                    let absent = this.merge_directly(builder, dict, key, value);
                    this.code.set(unmerged, absent);
                });
            }
        };
        match (builder, self.width() / LANES_PER_KEY) {
            (BuilderKind::DictMerger(_, _, op), few @ 2..) => {
                let has_few = self.code.test(Test::Le, self.entries(dict)[1], self.code.size(few));
                let by_key = |this: &mut Self| {
                    let absent = this.merge_by_key(entries, op, dict, key, value);
                    this.code.set(unmerged, absent);
                };
                self.either(has_few, by_key, directly);
            }
            _ => directly(self),
        }
        let unmerged = self.code.get(unmerged);
        self.when(self.code.any(unmerged), |this| {
            this.with_mask(unmerged, |this| this.merge_by_hash(builder, dict, key, value))
        });
    }

    /// Merges into each entry the lanes that have its key. Gives the running lanes that are left.
    fn merge_by_key(
        &mut self,
        entries: EntryLayout,
        op: MergeOp,
        dict: Reg,
        key: &[Reg],
        value: &[Reg],
    ) -> Reg {
        let key: Vec<_> = entries
            .key
            .leaves()
            .iter()
            .zip(key)
            .map(|(leaf, &field)| self.normalize(leaf.ty, field))
            .collect();
        let (table, number) = (self.entries(dict), self.code.variable(self.code.int(0)));
        let absent = self.code.variable(self.all_running());
        self.repeat(|this| {
            let now = this.code.get(number);
            this.code.break_if(this.code.test(Test::Eq, now, table[1]));
            let entry = this.code.offset(table[0], now, entries.size);
            let has_key = this.has_key(entry, entries.key, &key);
            let (code, lanes) = (&this.code, this.code.and(this.all_running(), has_key));
            let total = |(scalar, &new): (Scalar, &Reg)| {
                let identity = code.literal(op.identity(scalar));
                // A NaN must not get in as the old value of a minimum or maximum.
                let new = if matches!(op, MergeOp::Min | MergeOp::Max) {
                    this.combine(op, scalar, identity, new)
                } else {
                    new
                };
                this.reduce(op, scalar, code.select(lanes, new, identity))
            };
            let totals: Vec<_> = scalars(entries.value).zip(value).map(total).collect();
            this.combine_into(entries.value, op, code.field(entry, entries.value_offset), &totals);
            code.set(absent, code.and(code.get(absent), code.not(lanes)));
            code.set(number, code.add(now, code.int(1)));
        });
        self.code.get(absent)
    }

    /// Merges the lanes whose keys are in the direct index. Gives the running lanes that are left.
    fn merge_directly(
        &mut self,
        builder: BuilderKind,
        dict: Reg,
        key: &[Reg],
        value: &[Reg],
    ) -> Reg {
        let entries = entry_layout(builder.result());
        let (is_inside, cells) = self.direct_cells(dict, entries.key, key);
        let (data, absent) = (self.entries(dict)[0], self.code.slot(self.width()));
        self.code.store(absent, 0, self.running(self.code.not(is_inside)));
        self.with_mask(is_inside, |this| {
            this.each_numbered_lane(&[&[cells], value].concat(), |this, lane, inputs| {
                let cell = this.code.load(Prim::I32, inputs[0], 0);
                let note = |this: &mut Self| {
                    this.code.store(
                        this.code.offset(absent, lane, 1),
                        0,
                        this.code.literal(true.into()),
                    )
                };
                this.rarely_else(this.code.is_zero(cell), note, |this| {
                    let (entry, number) = (
                        this.direct_entry(data, entries, cell),
                        this.code.sub(cell, this.code.like(cell, 1)),
                    );
                    this.update(builder, dict, entry, number, &inputs[1..]);
                });
            });
        });
        self.code.load(Prim::Bit.times(self.width()), absent, 0)
    }

    /// Merges a value under the key of an entry, given by its address and its number as an `I32`.
    pub(super) fn update(
        &mut self,
        builder: BuilderKind,
        dict: Reg,
        entry: Reg,
        number: Reg,
        value: &[Reg],
    ) {
        match builder {
            BuilderKind::DictMerger(_, ty, op) => {
                self.combine_into(
                    ty,
                    op,
                    self.code.field(entry, entry_layout(builder.result()).value_offset),
                    value,
                );
            }
            BuilderKind::Group(_, ty) => {
                self.append_to_buffer(
                    self.code.field(dict, offset::DICT_LOG),
                    group_record(ty),
                    &[&[number], value].concat(),
                );
            }
            _ => unreachable!("the builder has keys"),
        }
    }

    /// Lets the runtime index a builder's keys directly, if this many more rows repay that.
    pub(super) fn expect_rows(&mut self, builder: Val, rows: Reg) {
        let dict = self.facts.builder(builder).result().as_dict();
        if let Some((key, value)) = dict.filter(|&(key, _)| has_direct_index(key)) {
            let entry = self.type_number(Type::structure([key, value]));
            self.try_call(Call::ExpectRows, &[self.one(builder), entry, rows]);
        }
    }

    fn uses_direct_index(&self, dict: Reg, entries: EntryLayout, key: &[Reg]) -> bool {
        has_direct_index(entries.key)
            && !self.code.is_vector(dict)
            && key.iter().any(|&field| self.code.is_vector(field))
    }

    fn has_direct_cells(&self, dict: Reg) -> Reg {
        self.code.is_nonzero(self.code.load(Prim::I64, dict, offset::DIRECT_CELLS))
    }

    /// The running lanes whose keys are within the direct index, and the addresses of their cells.
    fn direct_cells(&self, dict: Reg, ty: Type, key: &[Reg]) -> (Reg, Reg) {
        let (code, mut is_inside, mut cell) = (&self.code, self.all_running(), self.code.int(0));
        for (number, (leaf, &field)) in ty.leaves().iter().zip(key).enumerate() {
            let [least, count] =
                offset::direct_range(number).map(|offset| code.load(Prim::I64, dict, offset));
            let how = if leaf.ty.as_scalar().is_some_and(Scalar::is_signed) {
                Conversion::Signed
            } else {
                Conversion::Unsigned
            };
            let digit = code.sub(code.convert(how, field, Prim::I64), least);
            is_inside = code.and(is_inside, code.test(Test::Below, digit, count));
            cell = code.add(code.mul(cell, count), digit);
        }
        (
            is_inside,
            code.offset(
                code.load(Prim::Address, dict, offset::DIRECT_NUMBERS),
                cell,
                size_of::<u32>(),
            ),
        )
    }

    /// The address of the entry that a cell names.
    fn direct_entry(&self, data: Reg, entries: EntryLayout, cell: Reg) -> Reg {
        self.code.offset(data, self.code.sub(self.code.word(cell), self.code.int(1)), entries.size)
    }
}
