//! Moves what every iteration computes alike out of a `For`, `Iterate` or `Sort`.
//!
//! before: `for i in n { s = sum(w); q = 100 / d; c = a * b; ... }`
//! after:  `c = a * b; s, q = if n > 0 { sum(w), 100 / d } else { 0, 0 }; for i in n { ... }`
//!
//! A statement moves freely if it is harmless and cheap. Any other moves under a guard that is true
//! only if the loop would have run it, so that neither an error nor much work is added. A builder
//! moves together with all that touches it, or not at all.

mod guard;
mod invariants;

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use weld_ir::{Func, Op, Region, Stmt, Val, Values};

use super::facts::{Facts, Length, is_costly};
use invariants::Invariants;

/// Below this many branches only costly work is looked for, since each level reads all beneath it.
const DEEPEST_SEARCH: usize = 16;

/// What is worth a guard.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guarded {
    /// Before fusion, where a guard would hide which counts are equal and wait for a filter's length.
    CostlyWork,
    Everything,
}

/// Returns whether anything moved.
pub fn hoist(func: &mut Func, guarded: Guarded) -> bool {
    let mut facts = Facts::of(func);
    hoist_within(&mut func.body, &mut func.values, &mut facts, guarded)
}

fn hoist_within(
    region: &mut Region,
    values: &mut Values,
    facts: &mut Facts,
    guarded: Guarded,
) -> bool {
    if region.stmts.iter().all(|stmt| stmt.regions.is_empty()) {
        return false;
    }
    let (stmts_before, mut is_change) = (region.stmts.len(), false);
    let loops = region.stmts.iter().filter(|stmt| stmt.op == Op::For);
    let siblings =
        Siblings { counts: loops.map(|stmt| stmt.args[0]).collect(), equals: OnceCell::new() };
    for mut stmt in std::mem::take(&mut region.stmts) {
        for inner in &mut stmt.regions {
            is_change |= hoist_within(inner, values, facts, guarded);
        }
        if matches!(stmt.op, Op::For | Op::Iterate | Op::Sort) {
            let mut hoister = Hoister {
                values,
                facts,
                guarded,
                siblings: &siblings,
                varying: stmt.regions[0].params.iter().copied().collect(),
                host: &mut stmt,
                path: Vec::new(),
                rehearsals: 0,
                out: &mut region.stmts,
            };
            hoister.drain();
        }
        region.stmts.push(stmt);
    }
    is_change || region.stmts.len() > stmts_before
}

/// The loops of the region that hoisted statements land in.
struct Siblings {
    counts: Vec<Val>,
    equals: OnceCell<FxHashSet<Length>>,
}

impl Siblings {
    fn include(&self, count: Val, facts: &Facts) -> bool {
        let equals = |count: Val| facts.equals(Length::Count(count));
        let all =
            self.equals.get_or_init(|| self.counts.iter().copied().flat_map(equals).collect());
        equals(count).iter().any(|length| all.contains(length))
    }
}

/// One step into a branch: the position of the `If` and which of its regions.
#[derive(Clone, Copy)]
struct Turn {
    at: usize,
    branch: usize,
}

/// Hoists from one loop.
struct Hoister<'a> {
    values: &'a mut Values,
    facts: &'a mut Facts,
    guarded: Guarded,
    siblings: &'a Siblings,
    host: &'a mut Stmt,
    /// From the loop's body to the region at hand.
    path: Vec<Turn>,
    /// The values that the regions around the one at hand still define.
    varying: FxHashSet<Val>,
    rehearsals: usize,
    /// The statements before the loop.
    out: &'a mut Vec<Stmt>,
}

impl Hoister<'_> {
    fn region(&self) -> &Region {
        let body = &self.host.regions[0];
        self.path.iter().fold(body, |region, turn| &region.stmts[turn.at].regions[turn.branch])
    }

    fn region_mut(&mut self) -> &mut Region {
        let body = &mut self.host.regions[0];
        self.path.iter().fold(body, |region, turn| &mut region.stmts[turn.at].regions[turn.branch])
    }

    /// Hoists from the region at hand, then from its branches.
    fn drain(&mut self) {
        self.move_invariants();
        let stmts = &self.region().stmts;
        let is_searched = |stmt: &Stmt| {
            stmt.op == Op::If && (self.path.len() < DEEPEST_SEARCH || is_costly(stmt, self.values))
        };
        let branches: Vec<_> = (0..stmts.len()).filter(|&at| is_searched(&stmts[at])).collect();
        if branches.is_empty() {
            return;
        }
        let defined: Vec<Val> = stmts.iter().flat_map(|stmt| &stmt.results).copied().collect();
        self.varying.extend(defined);
        for (at, branch) in branches.into_iter().flat_map(|at| [(at, 0), (at, 1)]) {
            self.path.push(Turn { at, branch });
            self.drain();
            self.path.pop();
        }
    }

    fn move_invariants(&mut self) {
        let stmts = &self.region().stmts;
        let invariants = Invariants::of(self.region(), &self.varying, self.values);
        let all = invariants.closed(|_| true);
        if !all.contains(&true) {
            return;
        }
        let is_free: Vec<_> =
            (0..all.len()).map(|at| all[at] && self.is_free(&stmts[at])).collect();
        let before = invariants.closed(|at| is_free[at]);
        let mut guarded = self.worth_guarding(&invariants, all, &before);

        let stmts = &self.region().stmts;
        let is_harmless = (stmts.iter().zip(&guarded))
            .all(|(stmt, &guarded)| !guarded || self.facts.is_harmless(stmt, self.values));
        let guard = guarded.contains(&true).then(|| self.guard(is_harmless)).flatten();
        if guard.is_none() {
            guarded.fill(false);
        }

        let (mut free, mut under_guard) = (Vec::new(), Vec::new());
        let region = self.region_mut();
        for (at, stmt) in std::mem::take(&mut region.stmts).into_iter().enumerate() {
            match (before[at], guarded[at]) {
                (true, _) => free.push(stmt),
                (_, true) => under_guard.push(stmt),
                _ => region.stmts.push(stmt),
            }
        }
        self.out.append(&mut free);
        if let Some(guard) = guard {
            self.run_under(guard, under_guard);
            // What is computed from the guarded values may be free to move now.
            self.move_invariants();
        }
    }

    /// Whether an invariant statement of the region at hand needs no guard.
    fn is_free(&self, stmt: &Stmt) -> bool {
        let is_harmless = || self.facts.is_harmless(stmt, self.values);
        if stmt.op != Op::For {
            return !is_costly(stmt, self.values) && is_harmless();
        }
        let count = stmt.args[0];
        // A loop as long as its host is empty whenever the host is.
        let guards_itself = self.host.op == Op::For
            && self.path.is_empty()
            && self.facts.are_equal(Length::Count(count), Length::Count(self.host.args[0]))
            && !self.facts.may_not_end(stmt);
        // One more flat loop beside another of its length adds only a constant factor.
        let is_flat = || !stmt.regions[0].stmts.iter().any(|inner| is_costly(inner, self.values));
        guards_itself || (is_flat() && self.siblings.include(count, self.facts) && is_harmless())
    }

    /// Those of the `invariant` statements that are not `free` and should move nonetheless.
    fn worth_guarding(
        &self,
        invariants: &Invariants,
        mut invariant: Vec<bool>,
        free: &[bool],
    ) -> Vec<bool> {
        let stmts = &self.region().stmts;
        let is_unconditional = self.path.is_empty();
        let takes_all = is_unconditional
            && (self.guarded == Guarded::Everything || self.host.op == Op::Iterate);

        // What may not end must not pass a failure, which would have ended the run.
        let can_fail = |at: usize| self.facts.can_fail(&stmts[at], self.values);
        let last_endless =
            (0..stmts.len()).rfind(|&at| invariant[at] && self.facts.may_not_end(&stmts[at]));
        if let Some(last) = last_endless
            && (!is_unconditional || (0..last).any(|at| !invariant[at] && can_fail(at)))
        {
            invariant = invariants.closed(|at| !self.facts.may_not_end(&stmts[at]));
        }
        let last_endless = last_endless.filter(|&at| invariant[at]).unwrap_or(0);
        let mut wanted = invariants.needed_by(|at| {
            let is_wanted = || {
                takes_all
                    || is_costly(&stmts[at], self.values)
                    || (at < last_endless && can_fail(at))
            };
            invariant[at] && !free[at] && is_wanted()
        });
        wanted.iter_mut().zip(free).for_each(|(wanted, free)| *wanted &= !free);
        wanted
    }
}
