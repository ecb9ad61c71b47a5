//! Probing a hash table, written inline. `weld-runtime` draws the table, and grows and joins it.
//!
//! In a vectorized loop all lanes are hashed at once, and for a large table their slots are fetched
//! together, and then their entries, before the lanes probe one by one.

use weld_data::{BuilderKind, Type};
use weld_runtime::abi::{Call, EntryLayout, offset};

use super::dicts::entry_layout;
use super::memory::CACHE_BYTES;
use super::{Lower, parts};
use crate::kernel::{Arith, Conversion, Inst, Prim, Reg, Test, Var};

const SLOT_BYTES: usize = 8;
/// In a table that is half full, 19 keys of 20 are within this many slots of their first.
const SLOTS_LOOKED_AT: usize = 3;

/// A table, with the fields that a search reads in variables.
#[derive(Clone, Copy)]
struct Table {
    dict: Reg,
    entries: EntryLayout,
    data: Var,
    slots: Var,
    shift: Var,
}

impl Lower<'_> {
    pub(super) fn probe_by_hash(
        &mut self,
        dict: Reg,
        entries: EntryLayout,
        key: &[Reg],
        outputs: &[Prim],
    ) -> Vec<Reg> {
        let key = self.hashed(entries.key, key);
        let shared = (!self.code.is_vector(dict)).then(|| self.open_table(dict, entries, key[0]));
        self.map_lanes(&[&[dict], &key[..]].concat(), outputs, |this, lane| {
            let table = shared.unwrap_or_else(|| this.open_table(lane[0], entries, lane[1]));
            let results: Vec<_> = outputs.iter().map(|&prim| this.code.declare(prim)).collect();
            let found = |this: &mut Self, entry: Reg, _| {
                let value =
                    this.load_value(entries.value, this.code.field(entry, entries.value_offset));
                this.code.set(results[0], this.code.literal(true.into()));
                this.set_all(&results[1..], &value);
            };
            this.search(table, &lane[1..], found, |this| {
                this.code.set(results[0], this.code.literal(false.into()));
                this.set_all(&results[1..], &this.zero(entries.value));
            });
            this.get_all(&results)
        })
    }

    fn zero(&self, ty: Type) -> Vec<Reg> {
        let zero = |leaf: &weld_data::Leaf| match leaf.ty.as_dict() {
            Some(_) => vec![self.code.convert(
                Conversion::Bits,
                self.code.call(Call::EmptyDict, &[]),
                Prim::Address,
            )],
            None => parts(leaf.ty).into_iter().map(|prim| self.code.constant(prim, 0)).collect(),
        };
        ty.leaves().iter().flat_map(zero).collect()
    }

    pub(super) fn merge_by_hash(
        &mut self,
        builder: BuilderKind,
        dict: Reg,
        key: &[Reg],
        value: &[Reg],
    ) {
        let entries = entry_layout(builder.result());
        let key = self.hashed(entries.key, key);
        let table = self.open_table(dict, entries, key[0]);
        self.each_lane(&[&key, value].concat(), &[], |this, lane| {
            let (search, value) = lane.split_at(lane.len() - value.len());
            let (entry, number) = (this.code.declare(Prim::Address), this.code.declare(Prim::I64));
            let found =
                |this: &mut Self, address, index| this.set_all(&[entry, number], &[address, index]);
            this.search(table, search, found, |this| {
                let (address, index) = this.insert(table, search);
                if let BuilderKind::DictMerger(_, ty, op) = builder {
                    this.store_value(
                        ty,
                        this.code.field(address, entries.value_offset),
                        &this.identity(ty, op),
                    );
                }
                found(this, address, index);
            });
            let number = this.code.convert(Conversion::Unsigned, this.code.get(number), Prim::I32);
            this.update(builder, dict, this.code.get(entry), number, value);
            Vec::new()
        });
    }

    /// Prepares to search for `hash`, which may be that of many lanes.
    fn open_table(&mut self, dict: Reg, entries: EntryLayout, hash: Reg) -> Table {
        let [data, slots, shift] =
            [Prim::Address, Prim::Address, Prim::I64].map(|prim| self.code.declare(prim));
        let table = Table { dict, entries, data, slots, shift };
        self.reload(table);
        if !self.code.is_vector(hash) {
            return table;
        }
        let mask = self.code.load(Prim::I64, dict, offset::DICT_MASK);
        self.when(
            self.code.test(Test::Below, self.code.size(CACHE_BYTES / SLOT_BYTES), mask),
            |this| {
                let positions = this.first_position(table, hash);
                this.fetch_each(this.slot_address(table, positions));
                this.each_lane(&[positions, hash], &[], |this, lane| {
                    // No branch, so that a slot that is late holds up no other lane.
                    let (code, slot_at) = (&this.code, |ahead: usize| {
                        let position =
                            this.code.and(this.code.add(lane[0], this.code.size(ahead)), mask);
                        this.code.load(Prim::I64, this.slot_address(table, position), 0)
                    });
                    let likeliest =
                        (0..SLOTS_LOOKED_AT).map(slot_at).fold(code.int(1), |other, slot| {
                            code.select(this.has_other_hash(slot, lane[1]), other, slot)
                        });
                    code.push(Inst::Prefetch(
                        this.entry_address(table, this.entry_number(likeliest)),
                    ));
                    Vec::new()
                });
            },
        );
        table
    }

    fn reload(&self, Table { dict, data, slots, shift, .. }: Table) {
        self.code.set(data, self.entries(dict)[0]);
        self.code.set(slots, self.code.load(Prim::Address, dict, offset::DICT_SLOTS));
        self.code.set(shift, self.code.load(Prim::I64, dict, offset::DICT_SHIFT));
    }

    /// The position at which the search for a hash starts.
    fn first_position(&self, table: Table, hash: Reg) -> Reg {
        self.code.binary(Arith::ShiftRight, hash, self.code.get(table.shift))
    }

    fn slot_address(&self, table: Table, position: Reg) -> Reg {
        self.code.offset(self.code.get(table.slots), position, SLOT_BYTES)
    }

    fn has_other_hash(&self, slot: Reg, hash: Reg) -> Reg {
        self.code.is_nonzero(self.high_half(self.code.binary(Arith::Xor, slot, hash)))
    }

    fn entry_number(&self, slot: Reg) -> Reg {
        self.code.sub(self.code.and(slot, self.code.int(u32::MAX.into())), self.code.int(1))
    }

    fn entry_address(&self, table: Table, number: Reg) -> Reg {
        self.code.offset(self.code.get(table.data), number, table.entries.size)
    }

    /// Looks for a key, given after its hash. `found` gets the address and the number of its entry.
    fn search(
        &mut self,
        table: Table,
        hashed: &[Reg],
        found: impl FnOnce(&mut Self, Reg, Reg),
        missing: impl FnOnce(&mut Self),
    ) {
        let (hash, key) = (hashed[0], &hashed[1..]);
        let position = self.code.variable(self.first_position(table, hash));
        self.repeat(|this| {
            let here = this.code.get(position);
            let slot = this.code.load(Prim::I64, this.slot_address(table, here), 0);
            this.rarely(this.code.is_zero(slot), |this| {
                missing(this);
                this.code.push(Inst::Break);
            });
            this.rarely_else(
                this.has_other_hash(slot, hash),
                |_| {},
                |this| {
                    let number = this.entry_number(slot);
                    let entry = this.entry_address(table, number);
                    let is_same = this.has_key(entry, table.entries.key, key);
                    this.rarely_else(
                        this.code.not(is_same),
                        |_| {},
                        |this| {
                            found(this, entry, number);
                            this.code.push(Inst::Break);
                        },
                    );
                },
            );
            let mask = this.code.load(Prim::I64, table.dict, offset::DICT_MASK);
            this.code.set(position, this.code.and(this.code.add(here, this.code.int(1)), mask));
        });
    }

    /// Adds an entry for a key, given after its hash, and gives its address and number.
    fn insert(&mut self, table: Table, hashed: &[Reg]) -> (Reg, Reg) {
        let Table { dict, entries, .. } = table;
        let number =
            self.try_call(Call::AppendEntry, &[dict, hashed[0], self.code.size(entries.size)]);
        self.reload(table);
        let entry = self.entry_address(table, number);
        self.store_value(entries.key, entry, &hashed[1..]);
        if !entries.key.is_flat() {
            let key = self.type_number(entries.key);
            self.try_call(Call::OwnKey, &[dict, key, entry]);
        }
        (entry, number)
    }
}
