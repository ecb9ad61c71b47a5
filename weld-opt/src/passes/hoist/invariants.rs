//! Which statements of a region can leave a loop, and which must leave together.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_ir::{Region, Val, Values};

use crate::passes::edit::{each_use, is_builder};

/// Sets of statements are flags by position.
pub struct Invariants {
    /// Uses something that changes between iterations, or a builder that outlives the region.
    pinned: Vec<bool>,
    /// Pairs of a statement and one without which it cannot move, in order.
    needs: Vec<(usize, usize)>,
    /// The same pairs reversed, in order.
    needed_by: Vec<(usize, usize)>,
}

impl Invariants {
    pub fn of(region: &Region, varying: &FxHashSet<Val>, values: &Values) -> Invariants {
        let mut definers: FxHashMap<Val, usize> = FxHashMap::default();
        let mut pinned = vec![false; region.stmts.len()];
        let mut needs = Vec::new();
        for (at, stmt) in region.stmts.iter().enumerate() {
            let mut visit = |val| match definers.get(&val) {
                Some(&definer) if is_builder(values, val) => {
                    needs.extend([(at, definer), (definer, at)])
                }
                Some(&definer) => needs.push((at, definer)),
                None => pinned[at] |= varying.contains(&val) || is_builder(values, val),
            };
            if stmt.regions.is_empty() {
                each_use(stmt, &mut |val, _| visit(val));
            } else {
                stmt.inputs().into_iter().for_each(visit);
            }
            definers.extend(stmt.results.iter().map(|&result| (result, at)));
        }
        let handles = region.yields.iter().filter(|&&val| is_builder(values, val));
        handles.filter_map(|handle| definers.get(handle)).for_each(|&at| pinned[at] = true);

        let mut needed_by: Vec<_> = needs.iter().map(|&(user, needed)| (needed, user)).collect();
        needs.sort_unstable();
        needed_by.sort_unstable();
        Invariants { pinned, needs, needed_by }
    }

    /// The largest set of `allowed` statements that can move without any other.
    pub fn closed(&self, allowed: impl Fn(usize) -> bool) -> Vec<bool> {
        let stays = self.spread(&self.needed_by, |at| self.pinned[at] || !allowed(at));
        stays.into_iter().map(|stays| !stays).collect()
    }

    /// The `wanted` statements and all that must move with them.
    pub fn needed_by(&self, wanted: impl Fn(usize) -> bool) -> Vec<bool> {
        self.spread(&self.needs, wanted)
    }

    fn spread(&self, pairs: &[(usize, usize)], is_seed: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.pinned.len()];
        let mut pending: Vec<_> = (0..reached.len()).filter(|&at| is_seed(at)).collect();
        while let Some(at) = pending.pop() {
            if !std::mem::replace(&mut reached[at], true) {
                let from_here = &pairs[pairs.partition_point(|pair| pair.0 < at)..];
                pending.extend(from_here.iter().take_while(|pair| pair.0 == at).map(|pair| pair.1));
            }
        }
        reached
    }
}
