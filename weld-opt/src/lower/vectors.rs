//! Reading and making vectors, counting iterators, and the operations on whole values.

use std::sync::Arc;

use weld_data::Type;
use weld_ir::{Op, Stmt, Val};
use weld_runtime::abi::{Call, RESULT_ARENA, offset};

use super::Lower;
use super::analysis::{MOST_INTERLEAVED, Shape};
use super::lanes::{Inside, Lanes};
use super::memory::layout;
use crate::kernel::{Expr, Function, Prim, Reg, Test};

impl Lower<'_> {
    pub(super) fn element(&mut self, stmt: &Stmt) {
        let (vector, index) = (stmt.args[0], stmt.args[1]);
        let ((data, len), element) = (self.vector(vector), self.facts.element(vector));
        if stmt.op == Op::Lookup {
            self.check_index(vector, index, len);
        }
        if self.is_in_columns(vector) {
            return self.read_columns(stmt);
        }
        match self.shape(index) {
            Shape::Affine(stride @ 1..)
                if stride as usize <= MOST_INTERLEAVED && !self.code.is_vector(data) =>
            {
                let first = self.code.offset(data, self.held(index)[0], element.size());
                self.fetch_ahead(stmt, first, stride as usize * element.size() * self.width());
                self.load_rows_into(&stmt.results, element, first, stride as usize);
            }
            _ => {
                let address = self.code.offset(data, self.one(index), element.size());
                let is_next_row =
                    self.frame.share.as_ref().is_some_and(|share| {
                        share.index == index && share.captures.contains(&vector)
                    });
                if is_next_row && self.width() == 1 {
                    self.fetch_ahead(stmt, address, element.size());
                }
                self.fetch_for_tile(stmt, address);
                self.fetch_short_rows(stmt, data);
                self.load_into(&stmt.results, element, address);
            }
        }
    }

    /// Where the first lane's element is, if the lanes' elements are consecutive.
    pub(super) fn row_address(&self, data: Reg, element: Type, index: Val) -> Option<Reg> {
        let is_row = self.shape(index) == Shape::Affine(1) && !self.code.is_vector(data);
        is_row.then(|| self.code.offset(data, self.held(index)[0], element.size()))
    }

    /// `container` is a vector or a vecmerger.
    pub(super) fn check_index(&mut self, container: Val, index: Val, len: Reg) {
        let check = |this: &mut Self| match this.shape(index) {
            Shape::Affine(stride) if !this.code.is_vector(len) => {
                let running = this.code.mask_bits(this.all_running());
                this.try_call(
                    Call::CheckLanes,
                    &[this.held(index)[0], this.code.int(stride), running, len],
                );
            }
            _ => {
                let index = this.one(index);
                this.require(
                    this.code.test(Test::Below, index, len),
                    Call::FailBounds,
                    &[index, len],
                );
            }
        };
        let lanes = self.frame.lanes.as_ref();
        let is_inside = match (
            lanes.filter(|lanes| lanes.widening.runs.bounds(container, index)),
            self.shape(index),
        ) {
            (Some(Lanes { inside: Inside::Surely, .. }), _) => return,
            (Some(&Lanes { inside: Inside::If(is_inside), .. }), _) => is_inside,
            // If the first and the last lane are inside, all are.
            (None, Shape::Affine(stride)) if !self.code.is_vector(len) => {
                let (code, first) = (&self.code, self.held(index)[0]);
                let last = code.add(first, code.int(stride * (self.width() as i64 - 1)));
                code.and(code.test(Test::Below, first, len), code.test(Test::Below, last, len))
            }
            _ => return check(self),
        };
        self.rarely(self.code.not(is_inside), check);
    }

    pub(super) fn slice(&mut self, args: &[Val]) -> Vec<Reg> {
        let ((data, len), start, count) =
            (self.vector(args[0]), self.one(args[1]), self.one(args[2]));
        self.require(self.code.test(Test::Le, self.code.int(0), start), Call::FailSlice, &[start]);
        // Compared without sign, a negative count is more than all the rest.
        let (code, start) = (&self.code, self.code.unsigned_min(start, len));
        let data = code.offset(data, start, self.facts.element(args[0]).size());
        code.align([data, code.unsigned_min(count, code.sub(len, start))]).to_vec()
    }

    pub(super) fn same_count(&mut self, args: &[Val]) -> Reg {
        let (left, right) = (self.one(args[0]), self.one(args[1]));
        self.require(self.code.test(Test::Eq, left, right), Call::FailZip, &[left, right]);
        if self.code.is_vector(left) { right } else { left }
    }

    pub(super) fn iterator_count(&mut self, stmt: &Stmt, words: &[Reg]) -> Reg {
        let (call, words, len) = match stmt.op {
            Op::RangeCount => (Call::RangeCount, words, self.code.int(i64::MAX)),
            Op::StridedCount => (Call::StridedCount, words, words[0]),
            _ => {
                return self
                    .try_call(Call::GridCount, &[words[0], words[1], self.pack(&words[2..])]);
            }
        };
        if self.facts.integer(stmt.args[stmt.args.len() - 1]) != Some(1) {
            return self.try_call(call, words);
        }
        // The rows of a ragged array: `0 <= start <= end <= len` needs no call.
        let (code, &[.., start, end, _]) = (&self.code, words) else {
            unreachable!("a range has three words")
        };
        let count = code.variable(code.sub(end, start));
        let is_plain =
            code.and(code.test(Test::NotAbove, start, end), code.test(Test::NotAbove, end, len));
        self.rarely(code.not(is_plain), |this| {
            let counted = this.try_call(call, words);
            this.code.set(count, counted);
        });
        self.code.get(count)
    }

    pub(super) fn text(&mut self, bytes: &[u8]) -> Vec<Reg> {
        vec![self.constant_data(&[bytes, &[0]].concat()), self.code.size(bytes.len())]
    }

    pub(super) fn constant_vec(&mut self, stmt: &Stmt) -> Vec<Reg> {
        let element = self.facts.element(stmt.results[0]);
        let (leaves, size) = (element.leaves(), element.size());
        let len = stmt.args.len() / leaves.len();
        let mut bytes = vec![0; len * size];
        for (room, values) in bytes.chunks_mut(size).zip(stmt.args.chunks(leaves.len())) {
            for (leaf, literal) in
                leaves.iter().zip(values.iter().filter_map(|&val| self.facts.constant(val)))
            {
                let size = leaf.ty.size();
                room[leaf.offset..][..size].copy_from_slice(&literal.bits().to_le_bytes()[..size]);
            }
        }
        vec![self.constant_data(&bytes), self.code.size(len)]
    }

    pub(super) fn make_vec(&mut self, stmt: &Stmt, words: &[Reg]) -> Vec<Reg> {
        let element = self.facts.element(stmt.results[0]);
        let (len, size) = (stmt.args.len() / element.leaves().len(), element.size());
        let request = [self.lifetimes.arena(stmt), len * size].map(|word| self.code.size(word));
        let data = self.try_call_for_address(Call::Allocate, &request);
        for (index, words) in words.chunks(layout(element).count()).enumerate() {
            self.store_value(element, self.code.field(data, index * size), words);
        }
        vec![data, self.code.size(len)]
    }

    /// The address of a copy of `bytes` that lives as long as any result.
    fn constant_data(&mut self, bytes: &[u8]) -> Reg {
        let word =
            |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let constants = &mut self.output.tables.constants;
        constants.push(bytes.chunks(8).map(word).collect());
        let table = self.code.load(Prim::Address, Function::TASK, offset::TASK_CONSTANTS);
        self.code.load(Prim::Address, table, 8 * (constants.len() - 1))
    }

    pub(super) fn serialize(&mut self, stmt: &Stmt, ty: Type, value: &[Reg]) -> Vec<Reg> {
        let bytes = self.facts.ty(stmt.results[0]);
        let (arena, output) =
            (self.code.size(self.lifetimes.arena(stmt)), self.code.slot(bytes.size()));
        let words = [arena, self.type_number(ty), self.spill(ty, value), output];
        self.try_call(Call::Serialize, &words);
        self.load_value(bytes, output)
    }

    pub(super) fn deserialize(&mut self, stmt: &Stmt, ty: Type, bytes: &[Reg]) -> Vec<Reg> {
        let arena =
            if self.facts.allocates(stmt) { self.lifetimes.arena(stmt) } else { RESULT_ARENA };
        let output = self.code.slot(ty.size());
        let words = [self.code.size(arena), self.type_number(ty), bytes[0], bytes[1], output];
        self.try_call(Call::Deserialize, &words);
        self.load_value(ty, output)
    }

    pub(super) fn call_host(
        &mut self,
        name: &Arc<str>,
        params: &[Type],
        result: Type,
        mut words: &[Reg],
    ) -> Vec<Reg> {
        let known = &mut self.output.host_functions;
        let number = known.iter().position(|other| other == name).unwrap_or_else(|| {
            known.push(name.clone());
            known.len() - 1
        });
        let spill = |&ty: &Type| {
            self.spill(ty, words.split_off(..layout(ty).count()).expect("enough words"))
        };
        let output = self.code.slot(result.size());
        let addresses = params.iter().map(spill).chain([output]).collect();
        self.code.define(Prim::I64, Expr::CallHost(number, addresses));
        self.load_value(result, output)
    }
}
