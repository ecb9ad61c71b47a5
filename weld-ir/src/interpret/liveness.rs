//! Finds where storage is last used, so that only what is live counts against the memory limit.

use rustc_hash::FxHashSet;

use crate::{Region, Stmt, Val, Values};

/// A region, with the places where the values that it defines die. Scalars are left out.
pub struct Block<'f> {
    pub region: &'f Region,
    pub steps: Vec<Step<'f>>,
    /// The yields, and the parameters that nothing uses.
    pub dead_at_end: Vec<Val>,
}

pub struct Step<'f> {
    pub stmt: &'f Stmt,
    pub blocks: Vec<Block<'f>>,
    pub dead_after: Vec<Val>,
}

impl<'f> Block<'f> {
    pub fn new(region: &'f Region, values: &Values) -> Block<'f> {
        let results = region.stmts.iter().flat_map(|stmt| &stmt.results);
        let defined = region.params.iter().chain(results).copied();
        let mut unseen: FxHashSet<Val> =
            defined.filter(|&val| values.ty(val).as_scalar().is_none()).collect();
        // Going backwards, the first mention of a value is its last.
        let mut last_mentions = |mut vals: Vec<Val>| {
            vals.retain(|val| unseen.remove(val));
            vals
        };

        let mut dead_at_end = last_mentions(region.yields.clone());
        let step = |stmt: &'f Stmt| Step {
            stmt,
            blocks: stmt.regions.iter().map(|inner| Block::new(inner, values)).collect(),
            dead_after: last_mentions([stmt.inputs(), stmt.results.clone()].concat()),
        };
        let mut steps: Vec<_> = region.stmts.iter().rev().map(step).collect();
        steps.reverse();
        dead_at_end.extend(unseen);
        Block { region, steps, dead_at_end }
    }
}
