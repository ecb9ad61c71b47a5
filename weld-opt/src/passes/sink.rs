//! Moves costly work into the one branch that uses it, where it may be skipped, or fused.
//!
//! before: `ys = map(xs, f); if c { sum(ys) } else { 0 }`
//! after:  `if c { ys = map(xs, f); sum(ys) } else { 0 }`
//!
//! What can fail stays, since evaluation is strict. A builder moves with all that touches it.

use rustc_hash::FxHashMap;
use weld_ir::{Func, Op, Region, Stmt, Val, Values};

use super::edit::{each_region, is_builder};
use super::facts::{Facts, is_costly};

/// Where a statement is needed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Home {
    /// Only in this region of the `If` at this position.
    Branch(usize, usize),
    Here,
}

/// Returns whether anything moved.
pub fn sink_into_branches(func: &mut Func) -> bool {
    let facts = Facts::of(func);
    let mut is_change = false;
    each_region(&mut func.body, &mut |region| {
        let Some(last_branch) = region.stmts.iter().rposition(|stmt| stmt.op == Op::If) else {
            return;
        };
        let is_costly = |stmt: &Stmt| is_costly(stmt, &func.values);
        if !region.stmts[..last_branch].iter().any(is_costly) {
            return;
        }
        let homes = homes(region, &func.values, &facts);
        let costly = region.stmts.iter().zip(&homes).filter(|(stmt, _)| is_costly(stmt));
        let mut moving: FxHashMap<Home, Vec<Stmt>> = (costly.filter_map(|(_, &home)| home))
            .filter(|&home| home != Home::Here)
            .map(|home| (home, Vec::new()))
            .collect();
        is_change |= !moving.is_empty();
        for (at, mut stmt) in std::mem::take(&mut region.stmts).into_iter().enumerate() {
            for (branch, inner) in stmt.regions.iter_mut().enumerate() {
                inner
                    .stmts
                    .splice(..0, moving.remove(&Home::Branch(at, branch)).unwrap_or_default());
            }
            // What is needed nowhere goes, since its operands may have moved.
            if let Some(home) = homes[at] {
                moving.get_mut(&home).unwrap_or(&mut region.stmts).push(stmt);
            }
        }
    });
    is_change
}

fn homes(region: &Region, values: &Values, facts: &Facts) -> Vec<Option<Home>> {
    let mut definers: FxHashMap<Val, usize> = FxHashMap::default();
    // For each statement, those that it needs, and where it needs them as long as it stays here.
    let mut needs = vec![Vec::new(); region.stmts.len()];
    let mut pending = Vec::new();
    for (at, stmt) in region.stmts.iter().enumerate() {
        let home = |branch| if stmt.op == Op::If { Home::Branch(at, branch) } else { Home::Here };
        let captures = (stmt.regions.iter().enumerate()).flat_map(|(branch, inner)| {
            inner.captures().into_iter().map(move |val| (val, home(branch)))
        });
        for (val, home) in stmt.args.iter().map(|&val| (val, Home::Here)).chain(captures) {
            match (definers.get(&val), is_builder(values, val)) {
                (Some(&definer), false) => needs[at].push((definer, home)),
                (Some(&definer), true) => {
                    needs[at].push((definer, Home::Here));
                    needs[definer].push((at, Home::Here));
                }
                (None, true) => pending.push((at, Home::Here)),
                (None, false) => {}
            }
        }
        if facts.can_fail(stmt, values) {
            pending.push((at, Home::Here));
        }
        definers.extend(stmt.results.iter().map(|&result| (result, at)));
    }
    pending.extend(region.yields.iter().filter_map(|val| Some((*definers.get(val)?, Home::Here))));

    // A statement's home changes at most twice: to a branch, and from there to here.
    let mut homes = vec![None; region.stmts.len()];
    while let Some((at, wanted)) = pending.pop() {
        let is_behind = matches!(wanted, Home::Branch(branch, _) if branch <= at);
        let is_contested = homes[at].is_some_and(|home| home != wanted);
        let home = if is_behind || is_contested { Home::Here } else { wanted };
        if homes[at].replace(home) != Some(home) {
            let passed_on = |&(needed, own)| (needed, if home == Home::Here { own } else { home });
            pending.extend(needs[at].iter().map(passed_on));
        }
    }
    homes
}
