//! Mergers, whose partial values stay in registers while a loop runs.

use weld_data::{BuilderKind, MergeOp, Scalar, Type};
use weld_ir::{Op, Region, Stmt, UnaryOp, Val};

use super::Lower;
use super::analysis::Widening;
use super::builders::{Open, scalars};
use super::memory::layout;
use crate::kernel::{Expr, Reg, Test, Var};

/// A merger's value so far. In a vectorized loop each lane has its own.
#[derive(Clone)]
pub struct Partial {
    pub leaves: Vec<Var>,
    /// For each leaf that is compensated, by how much its roundings have raised it.
    excesses: Vec<Option<Var>>,
    /// The lanes that were running when the merger was made. The others may hold anything.
    born_under: Option<Reg>,
}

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
        self.partial_from(builder, self.neutral(value, op), width, None)
    }

    pub(super) fn partial_from(
        &self,
        builder: Val,
        start: Vec<Reg>,
        width: usize,
        born_under: Option<Reg>,
    ) -> Open {
        let (value, op) = self.merger(builder);
        let variable = |first: Reg| self.code.variable(self.code.widen(first, width));
        let excess = |scalar: Scalar| {
            (op == MergeOp::AccurateAdd && scalar == Scalar::F64)
                .then(|| variable(self.code.literal(0.0.into())))
        };
        Open::Partial(Partial {
            leaves: start.into_iter().map(variable).collect(),
            excesses: scalars(value).map(excess).collect(),
            born_under,
        })
    }

    pub(super) fn merge_into_partial(&self, builder: Val, partial: &Partial, value: &[Reg]) {
        let (code, (ty, op)) = (&self.code, self.merger(builder));
        let if_running = |new: Reg, idle: Reg| {
            if self.mask() == partial.born_under { new } else { self.blend(new, idle) }
        };
        let leaves = partial.leaves.iter().zip(&partial.excesses);
        for ((scalar, (&leaf, &excess)), &new) in scalars(ty).zip(leaves).zip(value) {
            let old = code.get(leaf);
            let Some(excess) = excess else {
                code.set(leaf, if_running(self.combine(op, scalar, old, new), old));
                continue;
            };
            // What a rounding adds is found exactly if `old` is the larger, and else to within an
            // ulp of `new`. Unlike in Kahan's sum it is not fed back, so the sum stays the plain one
            // and the next addition does not wait for it.
            let new = if_running(new, code.literal(op.neutral(scalar)));
            let sum = code.add(old, new);
            code.set(leaf, sum);
            code.set(excess, code.add(code.get(excess), code.sub(code.sub(sum, old), new)));
        }
    }

    pub(super) fn value_of(&self, partial: &Partial) -> Vec<Reg> {
        let code = &self.code;
        let corrected = |(&leaf, excess): (&Var, &Option<Var>)| {
            let sum = code.get(leaf);
            let Some(excess) = excess.map(|excess| code.get(excess)) else { return sum };
            // An infinite sum has an excess that is infinite or NaN.
            let size = code.define(code.ty(excess), Expr::Unary(UnaryOp::Abs, excess));
            let is_finite = code.test(Test::Lt, size, code.literal(f64::INFINITY.into()));
            code.select(is_finite, code.sub(sum, excess), sum)
        };
        partial.leaves.iter().zip(&partial.excesses).map(corrected).collect()
    }

    /// Adds a product to a merger without rounding it first. Tells whether that was possible.
    pub(super) fn merge_product(&mut self, builder: Val, value: &[Val]) -> bool {
        let (Some(Open::Partial(Partial { leaves, born_under, .. })), &[value]) =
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
        let Some(Open::Partial(_)) = self.frame.open.get(&builder) else {
            return self.one(builder);
        };
        let (value, op) = self.merger(builder);
        self.spill(value, &self.neutral(value, op))
    }

    pub(super) fn take_back_state(&mut self, builder: Val, state: Reg) {
        if let Some(Open::Partial(_)) = self.frame.open.get(&builder) {
            let value = self.load_value(self.merger(builder).0, state);
            self.merge_parts(builder, &value);
        }
    }
}
