//! The loops of a merge sort, with the comparator in them.
//!
//! A step picks an element without a branch, so each waits for the one before. Merging from both
//! ends at once runs two such chains side by side.

use weld_data::Type;
use weld_ir::Stmt;
use weld_runtime::abi::{DONE, FOLLOWS, offset};

use super::Lower;
use crate::kernel::{Conversion, Function, Inst, Prim, Reg, Test, Var};

/// A comparator of more statements than this has enough to do side by side in one copy.
const MOST_COPIED: usize = 48;

/// Where the two runs and their output start, or end.
#[derive(Clone, Copy)]
struct Cursors {
    left: Var,
    right: Var,
    output: Var,
}

impl Lower<'_> {
    /// The body of a function that does the merges at [`Function::DATA`] for `sort`.
    pub(super) fn merging(&mut self, sort: &Stmt, element: Type, is_hot: bool) {
        let code = &self.code;
        let [left, right, output] =
            [offset::MERGES_LEFT, offset::MERGES_RIGHT, offset::MERGES_OUTPUT]
                .map(|field| code.load(Prim::Address, Function::DATA, field));
        let [left_bytes, right_bytes, unchecked_bytes, count] = [
            offset::MERGES_LEFT_BYTES,
            offset::MERGES_RIGHT_BYTES,
            offset::MERGES_UNCHECKED_BYTES,
            offset::MERGES_COUNT,
        ]
        .map(|field| code.load(Prim::I64, Function::DATA, field));
        let all_bytes = code.add(left_bytes, right_bytes);
        let (done, status) = (code.variable(code.int(0)), code.variable(code.literal(DONE.into())));
        let (mut statements, mut has_loop) = (0, false);
        sort.regions[0].walk(&mut |stmt| {
            statements += 1;
            has_loop |= stmt.regions.len() == 1;
        });

        self.repeat(|this| {
            let (code, number) = (&this.code, this.code.get(done));
            code.break_if(code.test(Test::Eq, number, count));
            code.set(done, code.add(number, code.int(1)));
            let starts =
                [left, right, output].map(|at| code.offset(at, code.mul(number, all_bytes), 1));
            let ends = [(0, left_bytes), (1, right_bytes), (2, all_bytes)]
                .map(|(which, bytes)| code.offset(starts[which], bytes, 1));
            let [front, back] = [starts, ends].map(|places| {
                let [left, right, output] = places.map(|at| code.variable(at));
                Cursors { left, right, output }
            });
            if is_hot && !has_loop && statements <= MOST_COPIED {
                let stop = code.offset(starts[2], unchecked_bytes, 1);
                this.repeat(|this| {
                    this.code.break_if(this.has_reached(front.output, stop));
                    this.merge_step(sort, element, front, true);
                    this.merge_step(sort, element, back, false);
                });
                // An inconsistent comparator may have given an element to both ends.
                let [left, right] = [(front.left, back.left), (front.right, back.right)]
                    .map(|(front, back)| this.is_before(this.code.get(back), this.code.get(front)));
                this.rarely(this.code.or(left, right), |this| {
                    this.set_all(&[front.left, front.right, front.output], &starts);
                    this.set_all(&[back.left, back.right], &ends);
                });
            }
            let ends_left = this.merge_forward(sort, element, front, back);
            let [follows, done] = [FOLLOWS, DONE].map(|status| this.code.literal(status.into()));
            this.code.set(status, this.code.select(ends_left, follows, done));
        });
        self.code.push(Inst::Return(self.code.get(status)));
    }

    /// Merges what lies between the cursors, and tells whether the left run outlasts the right.
    fn merge_forward(&mut self, sort: &Stmt, element: Type, front: Cursors, back: Cursors) -> Reg {
        let (left_end, right_end) = (self.code.get(back.left), self.code.get(back.right));
        self.repeat(|this| {
            this.code.break_if(this.has_reached(front.left, left_end));
            this.code.break_if(this.has_reached(front.right, right_end));
            this.merge_step(sort, element, front, true);
        });
        let code = &self.code;
        let ends_left = self.is_before(code.get(front.left), left_end);
        let rest =
            code.variable(code.select(ends_left, code.get(front.left), code.get(front.right)));
        let end = code.select(ends_left, left_end, right_end);
        self.repeat(|this| {
            this.code.break_if(this.has_reached(rest, end));
            this.copy(this.code.get(rest), this.code.get(front.output), element.size());
            for cursor in [rest, front.output] {
                this.code.set(cursor, this.code.field(this.code.get(cursor), element.size()));
            }
        });
        ends_left
    }

    /// Moves the first of the runs' first elements, or else the last of their last ones.
    fn merge_step(&mut self, sort: &Stmt, element: Type, cursors: Cursors, is_forward: bool) {
        let size = element.size();
        let vars = [cursors.left, cursors.right, cursors.output];
        let step = self.code.int(if is_forward { 1 } else { -1 });
        let now = vars.map(|var| self.code.get(var));
        let next = now.map(|at| self.code.offset(at, step, size));
        let [left, right, output] = if is_forward { now } else { next };

        let body = &sort.regions[0];
        for (params, address) in body.params.chunks(element.leaves().len()).zip([left, right]) {
            self.load_into(params, element, address);
        }
        self.region(body);
        let (code, order) = (&self.code, self.one(body.yields[0]));
        self.reset_arena(sort);
        let follows = code.test(Test::Lt, code.like(order, 0), order);
        let takes_left = if is_forward { code.not(follows) } else { follows };
        self.copy(code.select(takes_left, left, right), output, size);
        code.set(cursors.left, code.select(takes_left, next[0], now[0]));
        code.set(cursors.right, code.select(takes_left, now[1], next[1]));
        code.set(cursors.output, next[2]);
    }

    fn copy(&self, from: Reg, to: Reg, size: usize) {
        let mut done = 0;
        while done < size {
            let bytes = 1 << (size - done).min(self.unit.bytes).ilog2();
            let ty = Prim::integer(bytes.min(8)).times(bytes.div_ceil(8));
            self.code.store(to, done, self.code.load(ty, from, done));
            done += bytes;
        }
    }

    fn is_before(&self, first: Reg, second: Reg) -> Reg {
        let [first, second] =
            [first, second].map(|at| self.code.convert(Conversion::Bits, at, Prim::I64));
        self.code.test(Test::Below, first, second)
    }

    fn has_reached(&self, cursor: Var, end: Reg) -> Reg {
        self.code.not(self.is_before(self.code.get(cursor), end))
    }
}
