//! Removes builders that repeat another, and those that no loop or branch merges into.
//!
//! before: `for i in n { merge(a, x); merge(b, x) }; merge(c, y); {result(a), result(b), result(c)}`
//! after:  `for i in n { merge(a, x) }; {result(a), result(a), [y]}`
//!
//! Equal loops are siblings, so fusion joins them and value numbering makes their merges equal.
//! This finishes the job. The builders that it bypasses are left as dead code.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use weld_data::{BuilderKind, MergeOp, Scalar};
use weld_ir::{BinaryOp, CompareOp, Func, Op, Val};

use super::builds::Build;
use super::edit::{Renames, Writer, each_region};

/// Returns whether any builder was bypassed.
pub fn fold_builders(func: &mut Func) -> bool {
    let mut renames = Renames::default();
    each_region(&mut func.body, &mut |region| {
        let (mut firsts, mut unfolded) = (FxHashMap::default(), FxHashMap::default());
        for build in Build::all_in(region, &func.values) {
            let mut stmts = Vec::new();
            let out = Writer { values: &mut func.values, stmts: &mut stmts, span: build.new.span };
            if let Some(results) = straight_result(&build, out) {
                renames.insert_all(&build.finish.results, &results);
                unfolded.insert(build.handle, stmts);
                continue;
            }
            let merges: Vec<_> = build.sites.iter().map(|site| (site.place, site.merged)).collect();
            match firsts.entry((build.kind, &build.new.args, merges)) {
                Entry::Vacant(entry) => _ = entry.insert(&build.finish.results),
                Entry::Occupied(first) => renames.insert_all(&build.finish.results, first.get()),
            }
        }
        if !unfolded.is_empty() {
            for stmt in std::mem::take(&mut region.stmts) {
                match (stmt.op == Op::Finish).then(|| unfolded.remove(&stmt.args[0])).flatten() {
                    Some(stmts) => region.stmts.extend(stmts),
                    None => region.stmts.push(stmt),
                }
            }
        }
    });
    renames.apply_within(&mut func.body);
    !renames.is_empty()
}

/// Computes without the builder what it gives, if each of its merges runs exactly once.
fn straight_result(build: &Build<'_>, mut out: Writer<'_>) -> Option<Vec<Val>> {
    if build.sites.iter().any(|site| site.depth > 0) {
        return None;
    }
    match build.kind {
        BuilderKind::Vec(_) => {
            let leaves: Vec<_> = build.sites.iter().flat_map(|site| site.merged).copied().collect();
            Some(vec![out.value(Op::MakeVec, &leaves, build.kind.result())])
        }
        BuilderKind::Merger(ty, op) => (ty.leaves().iter().enumerate())
            .map(|(k, leaf)| {
                let scalar = leaf.ty.as_scalar()?;
                let start = build.new.args.get(k).copied();
                let identity = start.unwrap_or_else(|| out.constant(op.identity(scalar)));
                let merged = build.sites.iter().map(|site| site.merged[k]);
                Some(merged.fold(identity, |current, x| combine(op, current, x, scalar, &mut out)))
            })
            .collect(),
        _ => None,
    }
}

fn combine(op: MergeOp, current: Val, merged: Val, scalar: Scalar, out: &mut Writer<'_>) -> Val {
    let wins = match op {
        MergeOp::Add | MergeOp::AccurateAdd => {
            return out.value(Op::Binary(BinaryOp::Add), &[current, merged], scalar);
        }
        MergeOp::Mul => return out.value(Op::Binary(BinaryOp::Mul), &[current, merged], scalar),
        // Unlike the functions `min` and `max`, a merger ignores a NaN.
        MergeOp::Min => CompareOp::Lt,
        MergeOp::Max => CompareOp::Gt,
    };
    let wins = out.value(Op::Compare(wins), &[merged, current], Scalar::Bool);
    out.value(Op::Select, &[wins, merged, current], scalar)
}
