//! Hashing and probing, written inline. `weld-runtime` draws the table, and grows and joins it.
//!
//! In a vectorized loop all lanes are hashed at once, and for a large table their slots are fetched
//! together, before the lanes probe one by one.

use weld_data::{BuilderKind, Literal, Type};
use weld_ir::Val;
use weld_runtime::abi::{Call, HASH_FACTOR, HASH_SEED, group_record, is_bitwise, offset};

use super::memory::layout;
use super::{Lower, parts};
use crate::kernel::{Arith, Conversion, Inst, Prim, Reg, Test};

/// A table with more slots than this is beyond the second-level cache, with its entries.
const PREFETCH_ABOVE: usize = 1 << 15;
const SLOT_BYTES: usize = 8;

/// The entries of a table.
#[derive(Clone, Copy)]
struct Entries {
    key: Type,
    value: Type,
    value_offset: usize,
    size: usize,
}

impl Entries {
    fn of(dict: Type) -> Entries {
        let (key, value) = dict.as_dict().expect("the value is a dictionary");
        let entry = Type::structure([key, value]);
        let value_offset = entry.fields().last().map_or(0, |(_, offset)| offset);
        Entries { key, value, value_offset, size: entry.size() }
    }
}

impl Lower<'_> {
    /// The data and the length of `tovec`.
    pub(super) fn entries(&self, dict: Reg) -> Vec<Reg> {
        self.contents(self.code.field(dict, offset::DICT_ENTRIES)).to_vec()
    }

    pub(super) fn probe(&mut self, dict: Val, key: &[Val]) -> Vec<Reg> {
        let entries = Entries::of(self.facts.ty(dict));
        let outputs: Vec<_> =
            [Prim::Bit].into_iter().chain(layout(entries.value).map(|(prim, _)| prim)).collect();
        let inputs = self.prepare(self.one(dict), entries.key, &self.parts_of(key));
        self.map_lanes(&inputs, &outputs, |this, lane| {
            let results: Vec<_> = outputs.iter().map(|&prim| this.code.declare(prim)).collect();
            let found = |this: &mut Self, entry: Reg, _| {
                let value =
                    this.load_value(entries.value, this.code.field(entry, entries.value_offset));
                this.code.set(results[0], this.code.literal(true.into()));
                this.set_all(&results[1..], &value);
            };
            this.search(entries, lane, found, |this| {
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

    /// Merges into a dictmerger or a groupbuilder.
    pub(super) fn merge_keyed(&mut self, builder: BuilderKind, dict: Reg, pair: &[Reg]) {
        let entries = Entries::of(builder.result());
        let (key, value) = pair.split_at(layout(entries.key).count());
        let inputs = [&self.prepare(dict, entries.key, key), value].concat();
        self.each_lane(&inputs, &[], |this, lane| {
            let (search, value) = lane.split_at(lane.len() - value.len());
            let (entry, number) = (this.code.declare(Prim::Address), this.code.declare(Prim::I64));
            let found =
                |this: &mut Self, address, index| this.set_all(&[entry, number], &[address, index]);
            this.search(entries, search, found, |this| {
                let (address, index) = this.insert(entries, search);
                if let BuilderKind::DictMerger(_, ty, op) = builder {
                    this.store_value(
                        ty,
                        this.code.field(address, entries.value_offset),
                        &this.identity(ty, op),
                    );
                }
                found(this, address, index);
            });
            match builder {
                BuilderKind::DictMerger(_, ty, op) => {
                    this.combine_into(
                        ty,
                        op,
                        this.code.field(this.code.get(entry), entries.value_offset),
                        value,
                    );
                }
                BuilderKind::Group(_, ty) => {
                    let number =
                        this.code.convert(Conversion::Unsigned, this.code.get(number), Prim::I32);
                    let log = this.code.field(dict, offset::DICT_LOG);
                    this.append_to_buffer(log, group_record(ty), &[&[number], value].concat());
                }
                _ => unreachable!("the builder has keys"),
            }
            Vec::new()
        });
    }

    /// What a search takes: the table, the hash, and the key with its floats normalized.
    fn prepare(&mut self, dict: Reg, ty: Type, mut key: &[Reg]) -> Vec<Reg> {
        let (mut hash, mut normalized) = (self.code.constant(Prim::I64, HASH_SEED), Vec::new());
        let factor = self.code.constant(Prim::I64, HASH_FACTOR);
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
                    normalized.push(self.normalize(leaf.ty, regs[0]));
                    self.code.word(normalized[normalized.len() - 1])
                }
            };
            let product = self.code.mul(self.code.binary(Arith::Xor, hash, word), factor);
            hash = self.code.binary(Arith::Xor, product, self.high_half(product));
        }
        let hash = self.code.mul(hash, factor);

        if self.code.is_vector(hash) && !self.code.is_vector(dict) {
            let mask = self.code.load(Prim::I64, dict, offset::DICT_MASK);
            self.when(self.code.test(Test::Below, self.code.size(PREFETCH_ABOVE), mask), |this| {
                let slots = this.slot_address(dict, this.home(dict, hash));
                this.each_lane(&[slots], &[], |this, slot| {
                    this.code.push(Inst::Prefetch(slot[0]));
                    Vec::new()
                });
            });
        }
        [&[dict, hash], &normalized[..]].concat()
    }

    fn normalize(&self, ty: Type, value: Reg) -> Reg {
        let Some(scalar) = ty.as_scalar().filter(|scalar| scalar.is_float()) else { return value };
        let (code, nan) =
            (&self.code, self.code.literal(Literal::float(scalar, f64::NAN).as_key()));
        // Adding the positive zero changes only the negative one.
        code.select(code.test(Test::Ne, value, value), nan, code.add(value, code.like(value, 0)))
    }

    fn hash_vector(&mut self, element: Type, vector: &[Reg]) -> Reg {
        if is_bitwise(element) {
            return self.code.call(
                Call::HashBytes,
                &[vector[0], self.code.mul(vector[1], self.code.size(element.size()))],
            );
        }
        let element = self.type_number(element);
        self.code.call(Call::HashVector, &[element, vector[0], vector[1]])
    }

    fn high_half(&self, word: Reg) -> Reg {
        self.code.binary(Arith::ShiftRight, word, self.code.int(32))
    }

    /// The position at which the search for a hash starts.
    fn home(&self, dict: Reg, hash: Reg) -> Reg {
        self.code.binary(
            Arith::ShiftRight,
            hash,
            self.code.load(Prim::I64, dict, offset::DICT_SHIFT),
        )
    }

    fn slot_address(&self, dict: Reg, position: Reg) -> Reg {
        self.code.offset(
            self.code.load(Prim::Address, dict, offset::DICT_SLOTS),
            position,
            SLOT_BYTES,
        )
    }

    fn entry_address(&self, dict: Reg, entries: Entries, number: Reg) -> Reg {
        self.code.offset(self.entries(dict)[0], number, entries.size)
    }

    /// Looks for a prepared key. `found` gets the address and the number of its entry.
    fn search(
        &mut self,
        entries: Entries,
        prepared: &[Reg],
        found: impl FnOnce(&mut Self, Reg, Reg),
        missing: impl FnOnce(&mut Self),
    ) {
        let (dict, hash, key) = (prepared[0], prepared[1], &prepared[2..]);
        let position = self.code.variable(self.home(dict, hash));
        self.repeat(|this| {
            let here = this.code.get(position);
            let slot = this.code.load(Prim::I64, this.slot_address(dict, here), 0);
            this.when(this.code.is_zero(slot), |this| {
                missing(this);
                this.code.push(Inst::Break);
            });
            this.when(
                this.code.is_zero(this.high_half(this.code.binary(Arith::Xor, slot, hash))),
                |this| {
                    let number = this
                        .code
                        .sub(this.code.and(slot, this.code.int(u32::MAX.into())), this.code.int(1));
                    let entry = this.entry_address(dict, entries, number);
                    let is_same = this.has_key(entry, entries.key, key);
                    this.when(is_same, |this| {
                        found(this, entry, number);
                        this.code.push(Inst::Break);
                    });
                },
            );
            let mask = this.code.load(Prim::I64, dict, offset::DICT_MASK);
            this.code.set(position, this.code.and(this.code.add(here, this.code.int(1)), mask));
        });
    }

    fn has_key(&mut self, entry: Reg, ty: Type, mut key: &[Reg]) -> Reg {
        let mut is_same = self.code.literal(true.into());
        for leaf in ty.leaves() {
            let stored = self.load_value(leaf.ty, self.code.field(entry, leaf.offset));
            let wanted = key.split_off(..stored.len()).expect("enough registers");
            let leaf_is_same = match leaf.ty.element() {
                Some(element) => self.vectors_equal(element, true, &[&stored, wanted].concat()),
                None => {
                    self.code.test(Test::Eq, self.code.word(stored[0]), self.code.word(wanted[0]))
                }
            };
            is_same = self.code.and(is_same, leaf_is_same);
        }
        is_same
    }

    /// Adds an entry for a prepared key, and gives its address and number.
    fn insert(&mut self, entries: Entries, prepared: &[Reg]) -> (Reg, Reg) {
        let (dict, hash, key) = (prepared[0], prepared[1], &prepared[2..]);
        let number = self.try_call(Call::AppendEntry, &[dict, hash, self.code.size(entries.size)]);
        let entry = self.entry_address(dict, entries, number);
        self.store_value(entries.key, entry, key);
        if !entries.key.is_flat() {
            let key = self.type_number(entries.key);
            self.try_call(Call::OwnKey, &[dict, key, entry]);
        }
        (entry, number)
    }
}
