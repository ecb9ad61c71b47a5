//! Statements that a vectorized loop runs by lane, as scalar code whose loops are vectorized anew.

use weld_ir::{Region, Stmt, Val};

use super::Lower;
use super::analysis::Shape;
use super::builders::Open;
use crate::kernel::Reg;

impl Lower<'_> {
    pub(super) fn statement_by_lane(&mut self, stmt: &Stmt) {
        let results = self.run_by_lane(&stmt.inputs(), &stmt.results, |this| this.statement(stmt));
        self.bind(&stmt.results, &results);
    }

    /// Gives what the branch yields.
    pub(super) fn branch_by_lane(&mut self, branch: &Region) -> Vec<Reg> {
        self.run_by_lane(&branch.captures(), &branch.yields, |this| this.region(branch))
    }

    /// Each lane merges into mergers of its own, which are then merged as vectors.
    fn run_by_lane(
        &mut self,
        inputs: &[Val],
        results: &[Val],
        body: impl FnOnce(&mut Self),
    ) -> Vec<Reg> {
        let is_merger = |val: &Val| matches!(self.frame.open.get(val), Some(Open::Partial(_)));
        let (mergers, mut varying): (Vec<Val>, Vec<Val>) =
            inputs.iter().copied().partition(is_merger);
        varying.retain(|&val| self.shape(val) != Shape::Uniform);
        let mut outputs = self.prims_of(results);
        let result_parts = outputs.len();
        let leaves = |this: &Self, merger: Val| this.facts.builder(merger).merged().leaves();
        let merged = mergers.iter().flat_map(|&merger| leaves(self, merger));
        outputs.extend(merged.flat_map(|leaf| super::parts(leaf.ty)));

        let held: Vec<_> = varying.iter().map(|&val| (val, self.held(val))).collect();
        let open: Vec<_> =
            mergers.iter().map(|&val| (val, self.frame.open[&val].clone())).collect();
        // A loop that runs in step has read these rows, and fetched the next.
        let share = self.frame.share.take_if(|_| !self.frame.columns.is_empty());
        let mut regs = self.each_lane(&self.parts_of(&varying), &outputs, |this, lane| {
            this.bind(&varying, lane);
            for &merger in &mergers {
                let own = this.new_partial(merger, 1);
                this.frame.open.insert(merger, own);
            }
            body(this);
            let mut regs = this.parts_of(results);
            regs.extend(mergers.iter().flat_map(|&merger| this.finish(merger)).collect::<Vec<_>>());
            regs
        });
        self.frame.share = self.frame.share.take().or(share);
        self.frame.values.extend(held);
        self.frame.open.extend(open);
        for &merger in mergers.iter().rev() {
            let value = regs.split_off(regs.len() - leaves(self, merger).len());
            self.merge_parts(merger, &value);
        }
        debug_assert_eq!(regs.len(), result_parts);
        regs
    }
}
