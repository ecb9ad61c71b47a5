//! Simplifies branches and loops.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::{BuilderKind, Scalar};
use weld_ir::{BinaryOp, CompareOp, Op, Region, Stmt, UnaryOp, Val};

use super::{Expr, Scoped, Simplifier};
use crate::passes::dead::retain_results;
use crate::passes::edit::{Renames, each_use, is_builder, retain_flagged};
use crate::passes::facts::is_trivial;

/// The most statements that are computed without need to save a branch. Each takes about a cycle,
/// and a branch that is hard to predict takes about as many as this on average.
const MOST_SPECULATED: usize = 8;

/// The most parts of one condition that a branch learns.
const MOST_DECIDED: usize = 64;

impl Simplifier<'_> {
    pub(super) fn branch(&mut self, mut stmt: Stmt) {
        let condition = stmt.args[0];
        if let Some(truth) = self.truth(condition) {
            let taken = stmt.regions.swap_remove(usize::from(!truth));
            self.renames.insert_all(&stmt.results, &taken.yields);
            return self.stmts(taken.stmts);
        }
        for (region, truth) in stmt.regions.iter_mut().zip([true, false]) {
            self.region(region, |this| this.decide(condition, truth));
        }
        let merges = self.sink_merges(&mut stmt);
        self.drop_redundant_results(&mut stmt);
        if self.is_worth_selecting(&stmt) {
            self.select(stmt);
        } else {
            self.out.push(stmt);
        }
        self.stmts(merges);
    }

    /// Makes `condition`, and what follows from it, constant until the end of the region.
    fn decide(&mut self, condition: Val, truth: bool) {
        let mut pending = vec![(condition, truth)];
        for _ in 0..MOST_DECIDED {
            let Some((condition, truth)) = pending.pop() else { break };
            if self.truth(self.renames.get(condition)).is_some() {
                continue;
            }
            match (self.definition(condition), truth) {
                (Some((Op::Unary(UnaryOp::Not), args)), _) => pending.push((args[0], !truth)),
                (Some((Op::Binary(BinaryOp::And), args)), true)
                | (Some((Op::Binary(BinaryOp::Or), args)), false) => {
                    pending.extend(args.iter().map(|&part| (part, truth)));
                }
                _ => {}
            }
            let constant = self.constant(truth);
            self.renames.insert(condition, constant);
            self.scoped.push(Scoped::Decided(condition));
        }
    }

    /// `if c { merge(b, x) } else { merge(b, y) }` becomes `merge(b, if c { x } else { y })`.
    /// Returns the merges that now belong after the branch.
    fn sink_merges(&mut self, stmt: &mut Stmt) -> Vec<Stmt> {
        let merges = |region: &Region| region.stmts.iter().any(|inner| inner.op == Op::Merge);
        let [yes, no] = &mut stmt.regions[..] else { return Vec::new() };
        if !merges(yes) || !merges(no) {
            return Vec::new();
        }
        let others: FxHashMap<Val, usize> = self.final_merges(no).into_iter().collect();
        let mut kept = [&yes, &no].map(|region| vec![true; region.stmts.len()]);
        let mut sunk = Vec::new();
        for (handle, at) in self.final_merges(yes) {
            let Some(&other) = others.get(&handle) else { continue };
            (kept[0][at], kept[1][other]) = (false, false);
            let mut merge = yes.stmts[at].clone();
            yes.yields.extend(&merge.args[1..]);
            no.yields.extend(&no.stmts[other].args[1..]);
            Renames::default().refresh(&mut merge.args[1..], self.values);
            stmt.results.extend(&merge.args[1..]);
            sunk.push(merge);
        }
        retain_flagged(&mut yes.stmts, &kept[0]);
        retain_flagged(&mut no.stmts, &kept[1]);
        sunk
    }

    /// The builders whose last use in `region` is a merge that always runs, with its position.
    /// A vecmerger's merges are left out, since each reports its own place when it fails.
    fn final_merges(&self, region: &Region) -> Vec<(Val, usize)> {
        let mut used_later: FxHashSet<Val> = region.yields.iter().copied().collect();
        let mut merges = Vec::new();
        for (at, stmt) in region.stmts.iter().enumerate().rev() {
            if let (Op::Merge, &[handle, ..]) = (&stmt.op, &stmt.args[..])
                && !used_later.contains(&handle)
                && !matches!(self.values.ty(handle).as_builder(), Some(BuilderKind::VecMerger(..)))
            {
                merges.push((handle, at));
            }
            each_use(stmt, &mut |val, _| {
                if is_builder(self.values, val) {
                    used_later.insert(val);
                }
            });
        }
        merges.reverse();
        merges
    }

    /// Drops the results on which the branches agree, and those that repeat an earlier one.
    fn drop_redundant_results(&mut self, stmt: &mut Stmt) {
        let mut firsts = FxHashMap::default();
        let yields = stmt.regions[0].yields.iter().zip(&stmt.regions[1].yields);
        let kept = yields.zip(&stmt.results).map(|((&yes, &no), &result)| {
            let same = match firsts.entry((yes, no)) {
                _ if yes == no => yes,
                Entry::Occupied(first) => *first.get(),
                Entry::Vacant(entry) => *entry.insert(result),
            };
            self.renames.insert(result, same);
            same == result
        });
        let kept = kept.collect();
        retain_results(stmt, kept);
    }

    fn is_worth_selecting(&self, stmt: &Stmt) -> bool {
        let is_trivial = |inner: &Stmt| is_trivial(inner, self.values);
        stmt.regions.iter().map(|region| region.stmts.len()).sum::<usize>() <= MOST_SPECULATED
            && stmt.regions.iter().flat_map(|region| &region.stmts).all(is_trivial)
            && !stmt.results.iter().any(|&result| is_builder(self.values, result))
    }

    fn select(&mut self, mut stmt: Stmt) {
        for region in &mut stmt.regions {
            self.stmts(std::mem::take(&mut region.stmts));
        }
        self.span = stmt.span;
        for (k, &result) in stmt.results.iter().enumerate() {
            let args = [stmt.args[0], stmt.regions[0].yields[k], stmt.regions[1].yields[k]];
            let selected = self.make(Op::Select, &args, self.values.ty(result));
            self.renames.insert(result, selected);
        }
    }

    pub(super) fn for_loop(&mut self, mut stmt: Stmt) {
        let count = stmt.args[0];
        if self.integer(count) == Some(0) {
            return;
        }
        let expr = |op, args, ty: Scalar| {
            Rc::new(Expr { op, args, ty: Some(ty.into()), body: Vec::new() })
        };
        let body = &mut stmt.regions[0];
        self.define(body.params[0], expr(Op::For, vec![count], Scalar::I64));
        self.region(body, |this| {
            // The guard of what was hoisted from an inner loop of the same count.
            let args = vec![count, this.constant(0i64)];
            let runs = expr(Op::Compare(CompareOp::Gt), args, Scalar::Bool);
            if !this.available.contains_key(&runs) {
                let truth = this.constant(true);
                this.make_available(runs, vec![truth]);
            }
        });
        self.out.push(stmt);
    }

    pub(super) fn iterate(&mut self, mut stmt: Stmt) {
        let body = &mut stmt.regions[0];
        self.region(body, |_| {});
        if body.yields.last().and_then(|&again| self.truth(again)) == Some(false) {
            self.renames.insert_all(&body.params, &stmt.args);
            self.renames.insert_all(&stmt.results, &body.yields);
            return self.stmts(std::mem::take(&mut body.stmts));
        }

        let mut unchanged = Renames::default();
        let mut changes = Vec::new();
        for (k, &first) in stmt.args.iter().enumerate() {
            changes.push(![first, body.params[k]].contains(&body.yields[k]));
            if !changes[k] {
                unchanged.insert(body.params[k], first);
                self.renames.insert(stmt.results[k], first);
            }
        }
        unchanged.apply_within(body);
        retain_results(&mut stmt, changes);
        self.number(stmt);
    }
}
