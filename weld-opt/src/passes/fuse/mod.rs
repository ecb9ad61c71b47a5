//! Joins loops, so that the vectors between them need not be stored and inputs are read once.
//!
//! before: `ys = map(xs, f); zs = filter(ys, p); {sum(ys), sum(zs)}`
//! after:  `for x in xs { y = f(x); merge(a, y); if p(y) { merge(b, y) } }`
//!
//! Each region is planned on its dependence graph and rewritten once. Loops of equal counts share
//! one index. A loop over a filtered or flattened vector, which has no use for its index, moves to
//! where that vector is merged into. Both are true when all that the later loop needs of the
//! earlier one is the element at hand. The merges into any one builder keep their order.

mod domains;
mod graph;
mod plan;
mod rewrite;
mod survey;

use rustc_hash::FxHashSet;
use weld_ir::{Func, Op, Region, Values};

use super::facts::Facts;
use super::notes::FusionNotes;
use domains::Domains;
use plan::Planner;
use rewrite::Rewriter;
use survey::Survey;

/// What to do with the body of a loop that has just been joined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NewBodies {
    /// Leave it for a later call, when lengths have been forwarded across its seams.
    Wait,
    Fuse,
}

/// Returns whether anything was joined.
pub fn fuse(func: &mut Func, notes: &mut FusionNotes, new_bodies: NewBodies) -> bool {
    notes.unfused.clear();
    let facts = Facts::of(func);
    let values = &mut func.values;
    let mut fuser =
        Fuser { values, facts, domains: Domains::default(), notes, new_bodies, is_change: false };
    fuser.region(&mut func.body);
    fuser.is_change
}

struct Fuser<'a> {
    values: &'a mut Values,
    facts: Facts,
    domains: Domains,
    notes: &'a mut FusionNotes,
    new_bodies: NewBodies,
    is_change: bool,
}

impl Fuser<'_> {
    fn region(&mut self, region: &mut Region) {
        let outside = self.domains.now();
        let is_new = if has_candidates(region) { self.join_stmts(region) } else { Vec::new() };
        self.domains.roll_back(outside);
        // Inner regions may rely only on the checks that come before them.
        for (at, stmt) in region.stmts.iter_mut().enumerate() {
            self.domains.learn(stmt);
            if self.new_bodies == NewBodies::Fuse || is_new.get(at) != Some(&true) {
                stmt.regions.iter_mut().for_each(|inner| self.region(inner));
            }
        }
        self.domains.roll_back(outside);
    }

    /// Returns for each statement whether it is new, or nothing if none is.
    fn join_stmts(&mut self, region: &mut Region) -> Vec<bool> {
        region.stmts.iter_mut().for_each(|stmt| self.domains.learn(stmt));
        let (survey, graph) = Survey::of(region, self.values, &self.facts);
        let planner = Planner::new(region, self.values, &survey, graph, &self.domains);
        let plan = planner.plan(region, self.notes);
        if !plan.is_change {
            return Vec::new();
        }
        self.is_change = true;
        let stmts = std::mem::take(&mut region.stmts);
        let rewritten = Rewriter::run(stmts, plan, &survey, self.values, &mut self.notes.loops);
        let is_new;
        (region.stmts, is_new) = rewritten.into_iter().unzip();
        is_new
    }
}

/// Whether there is anything to join or to explain.
fn has_candidates(region: &Region) -> bool {
    let mut conditions = FxHashSet::default();
    region.stmts.iter().any(|stmt| match stmt.op {
        Op::For => true,
        Op::If => !conditions.insert(stmt.args[0]),
        _ => false,
    })
}
