//! A copy of a nest that is being reshaped, with the test that says when it may run.

use weld_data::Scalar;
use weld_ir::{BinaryOp, CompareOp, Op, Region, Stmt, Val, Values};

use super::super::edit::{Renames, Writer};

/// Scratch memory is bounded by a number of elements, and by a part of the memory limit, so that
/// no program fails for want of it.
#[derive(Clone, Copy)]
pub struct Scratch {
    pub most: i64,
    /// The bytes of the limit that there must be for each element.
    pub limit_per_element: i64,
}

/// An element of all lanes, which fill at most four registers of 64 bytes.
pub const COLUMN_BYTES: i64 = 256;
/// What each lane of each thread has a copy of: up to 32 MiB. A few such vectors on 64 threads take
/// half the limit.
pub const COLUMNS: Scratch = Scratch { most: 1 << 17, limit_per_element: 1 << 17 };
/// What all threads share: up to 512 MiB of doubles, and an eighth of the limit.
pub const SHARED: Scratch = Scratch { most: 1 << 26, limit_per_element: 64 };

#[derive(Clone)]
pub struct Draft {
    /// What gives the conditions.
    test: Vec<Stmt>,
    conditions: Vec<Val>,
    fewest_rows: i64,
    /// What runs before the nest if they all hold.
    pub prologue: Vec<Stmt>,
    pub nest: Stmt,
}

impl Draft {
    /// It will run only with `fewest_rows` or more.
    pub fn new(nest: &Stmt, fewest_rows: i64, values: &mut Values) -> Draft {
        let mut nest = nest.clone();
        Renames::default().refresh_within(&mut nest.regions[0], values);
        Draft { test: Vec::new(), conditions: Vec::new(), fewest_rows, prologue: Vec::new(), nest }
    }

    pub fn body(&self) -> &Region {
        &self.nest.regions[0]
    }

    /// The position in the body of the loop that has this index.
    pub fn position(&self, index: Val) -> usize {
        position_of(self.body(), index)
    }

    /// Writes the test, and gives its outcome and the region that it guards.
    pub fn finish(mut self, out: &mut Writer) -> (Val, Region) {
        let holds = self.holds_so_far(out.values);
        out.stmts.append(&mut self.test);
        let mut guarded = Writer { values: out.values, stmts: &mut self.prologue, span: out.span };
        self.nest.args[0] = known_to_reach(&mut guarded, self.nest.args[0], self.fewest_rows);
        self.prologue.push(self.nest);
        (holds, Region { stmts: self.prologue, ..Region::default() })
    }

    pub fn test<'a>(&'a mut self, values: &'a mut Values) -> Writer<'a> {
        Writer { values, stmts: &mut self.test, span: self.nest.span }
    }

    pub fn holds_so_far(&mut self, values: &mut Values) -> Val {
        let (conditions, count, fewest) =
            (self.conditions.clone(), self.nest.args[0], self.fewest_rows);
        let mut out = self.test(values);
        let is_long = out.exceeds(count, fewest - 1);
        conditions.into_iter().fold(is_long, |all, one| out.binary(BinaryOp::And, all, one))
    }

    pub fn require(&mut self, condition: Val) {
        self.conditions.push(condition);
    }

    pub fn require_at_least(&mut self, count: Val, least: i64, values: &mut Values) {
        let reaches = self.test(values).exceeds(count, least - 1);
        self.require(reaches);
    }

    /// Requires room for as many elements as the product of `sides`.
    pub fn require_room(&mut self, sides: &[Val], scratch: Scratch, values: &mut Values) {
        let room = self.room(&sides[1..], scratch, values);
        let fits = self.test(values).compare(CompareOp::Le, sides[0], room);
        self.require(fits);
    }

    /// How many times there is room for the product of `sides`.
    pub fn room(&mut self, sides: &[Val], scratch: Scratch, values: &mut Values) -> Val {
        let mut out = self.test(values);
        let [one, most, bytes] =
            [1, scratch.most, scratch.limit_per_element].map(|n| out.constant(n));
        let limit = out.value(Op::MemoryLimit, &[], Scalar::I64);
        let allowed = out.binary(BinaryOp::Div, limit, bytes);
        let mut room = out.binary(BinaryOp::Min, allowed, most);
        for &side in sides {
            let divisor = out.binary(BinaryOp::Max, side, one);
            room = out.binary(BinaryOp::Div, room, divisor);
        }
        room
    }
}

/// The same count, in a form that shows how long it is. That spares lowering the kernels for a
/// short loop.
pub fn known_to_reach(out: &mut Writer, count: Val, least: i64) -> Val {
    let least = out.constant(least);
    out.binary(BinaryOp::Max, count, least)
}

pub fn position_of(region: &Region, index: Val) -> usize {
    let has_index = |stmt: &Stmt| stmt.op == Op::For && stmt.regions[0].params[0] == index;
    region.stmts.iter().position(has_index).expect("the loop is in the region")
}
