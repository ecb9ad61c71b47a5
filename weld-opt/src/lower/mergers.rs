//! Mergers, whose partial values stay in registers while a loop runs.

use weld_data::{BuilderKind, MergeOp, Scalar, Type};
use weld_ir::{Op, Region, Stmt, Val};

use super::Lower;
use super::analysis::Widening;
use super::builders::{Open, scalars};
use super::memory::layout;
use crate::kernel::{Expr, Reg};

impl Lower<'_> {
    /// The value of a new merger.
    pub(super) fn start_of(&self, new: &Stmt) -> Vec<Reg> {
        let (value, op) = self.merger(new.results[0]);
        match &new.args[..] {
            [] => scalars(value).map(|scalar| self.code.literal(op.identity(scalar))).collect(),
            start => self.parts_of(start),
        }
    }

    pub(super) fn neutral(&self, value: Type, op: MergeOp) -> Vec<Reg> {
        scalars(value).map(|scalar| self.code.literal(op.neutral(scalar))).collect()
    }

    pub(super) fn merger(&self, builder: Val) -> (Type, MergeOp) {
        let BuilderKind::Merger(value, op) = self.facts.builder(builder) else {
            unreachable!("it is a merger")
        };
        (value, op)
    }

    pub(super) fn new_partial(&self, builder: Val, width: usize) -> Open {
        let (value, op) = self.merger(builder);
        let leaves = self
            .neutral(value, op)
            .into_iter()
            .map(|leaf| self.code.variable(self.code.widen(leaf, width)));
        Open::Partial { leaves: leaves.collect(), born_under: None }
    }

    /// Adds a product to a merger without rounding it first. Tells whether that was possible.
    pub(super) fn merge_product(&mut self, builder: Val, value: &[Val]) -> bool {
        let (Some(Open::Partial { leaves, born_under }), &[value]) =
            (self.frame.open.get(&builder), value)
        else {
            return false;
        };
        let product = self.facts.definition(value).filter(|stmt| stmt.op == Op::Product);
        let (Some(product), (_, MergeOp::Add)) = (product, self.merger(builder)) else {
            return false;
        };
        let [left, right, old] = self.code.align([
            self.one(product.args[0]),
            self.one(product.args[1]),
            self.code.get(leaves[0]),
        ]);
        let sum = self.code.define(self.code.ty(old), Expr::MulAdd(left, right, old));
        self.code
            .set(leaves[0], if self.mask() == *born_under { sum } else { self.blend(sum, old) });
        true
    }

    /// Merges scalars into a value in memory.
    pub(super) fn combine_into(&self, ty: Type, op: MergeOp, address: Reg, value: &[Reg]) {
        for ((scalar, (prim, offset)), &new) in scalars(ty).zip(layout(ty)).zip(value) {
            let old = self.code.load(prim, address, offset);
            self.code.store(address, offset, self.combine(op, scalar, old, new));
        }
    }

    /// Widens the mergers of a loop further, to all its lanes.
    pub(super) fn with_mergers_widened(
        &mut self,
        body: &Region,
        widening: &Widening,
        lower_loop: impl FnOnce(&mut Self),
    ) {
        let mut outer = Vec::new();
        for builder in self.facts.outer_builders(body) {
            let is_merger = matches!(self.facts.builder(builder), BuilderKind::Merger(..));
            if is_merger
                && !widening.counters.contains(&builder)
                && widening.tail_lanes != Some(widening.lanes)
            {
                let open = self.new_partial(builder, widening.lanes);
                outer.push((builder, self.frame.open.insert(builder, open)));
            }
        }
        lower_loop(self);
        self.close(outer);
    }

    /// Combines lanes pairwise, until this many are left.
    pub(super) fn reduce_to(
        &self,
        lanes: usize,
        op: MergeOp,
        scalar: Scalar,
        mut value: Reg,
    ) -> Reg {
        while self.code.ty(value).lanes > lanes {
            let ty = self.code.ty(value);
            let half = |first: usize| match ty.lanes {
                2 => self.code.lane(value, self.code.size(first)),
                lanes => self.code.define(
                    ty.prim.times(lanes / 2),
                    Expr::Lanes { vector: value, start: first, step: 1 },
                ),
            };
            value = self.combine(op, scalar, half(0), half(ty.lanes / 2));
        }
        value
    }

    /// The address of a builder's state, for the runtime to run a loop on.
    pub(super) fn lend_state(&self, builder: Val) -> Reg {
        let Some(Open::Partial { .. }) = self.frame.open.get(&builder) else {
            return self.one(builder);
        };
        let (value, op) = self.merger(builder);
        self.spill(value, &self.neutral(value, op))
    }

    pub(super) fn take_back_state(&mut self, builder: Val, state: Reg) {
        if let Some(Open::Partial { .. }) = self.frame.open.get(&builder) {
            let value = self.load_value(self.merger(builder).0, state);
            self.merge_parts(builder, &value);
        }
    }
}
