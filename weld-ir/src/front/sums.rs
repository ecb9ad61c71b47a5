//! Carries out `@(accurate: true)` on mergers: `f32` fields add in `f64`, and `f64` fields are
//! compensated.
//!
//! This changes a builder's type, so it follows type checking and passes over the builders that
//! move to another name.

use rustc_hash::FxHashSet;
use weld_data::{BuilderKind, MergeOp, Scalar, Type};

use crate::{Func, Op, Region, Stmt, Val, Values};

pub(super) fn make_accurate(func: &mut Func, mut mergers: FxHashSet<Val>) {
    if mergers.is_empty() {
        return;
    }
    forget_moved(&func.body, &mut mergers);
    mergers.retain(|&merger| {
        let Some(BuilderKind::Merger(value, MergeOp::Add)) = func.values.ty(merger).as_builder()
        else {
            return false;
        };
        let leaves = || value.leaves().iter().map(|leaf| leaf.ty);
        let has_double = leaves().any(|leaf| leaf == Scalar::F64.into());
        let op = if has_double { MergeOp::AccurateAdd } else { MergeOp::Add };
        let value = match leaves().count() {
            1 => widened(value.leaves()[0].ty),
            _ => Type::structure(leaves().map(widened)),
        };
        func.values.retype(merger, BuilderKind::Merger(value, op).into());
        true
    });
    cast_singles(&mut func.body, &mergers, &mut func.values);
}

fn forget_moved(region: &Region, mergers: &mut FxHashSet<Val>) {
    let iterates = region.stmts.iter().filter(|stmt| stmt.op == Op::Iterate);
    for moved in iterates.flat_map(|stmt| &stmt.args).chain(&region.yields) {
        mergers.remove(moved);
    }
    for inner in region.stmts.iter().flat_map(|stmt| &stmt.regions) {
        forget_moved(inner, mergers);
    }
}

fn widened(leaf: Type) -> Type {
    if leaf == Scalar::F32.into() { Scalar::F64.into() } else { leaf }
}

/// Widens each `f32` on its way into one of the mergers, and rounds it on its way out.
fn cast_singles(region: &mut Region, mergers: &FxHashSet<Val>, values: &mut Values) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        stmt.regions.iter_mut().for_each(|inner| cast_singles(inner, mergers, values));
        if !stmt.args.first().is_some_and(|builder| mergers.contains(builder)) {
            region.stmts.push(stmt);
            continue;
        }
        // Puts an `f64` in the place of an `f32`, and gives the old value and the new.
        let mut widen = |val: &mut Val| {
            let (single, ty) = (*val, values.ty(*val));
            (widened(ty) != ty).then(|| {
                *val = values.fresh(widened(ty));
                (single, *val)
            })
        };
        let span = stmt.span;
        let cast = |from: Val, to: Val| Stmt {
            op: Op::Cast,
            args: vec![from],
            results: vec![to],
            regions: Vec::new(),
            span,
        };
        let merged = stmt.args.iter_mut().filter_map(&mut widen);
        region.stmts.extend(merged.map(|(single, double)| cast(single, double)));
        let totals: Vec<_> = stmt.results.iter_mut().filter_map(widen).collect();
        region.stmts.push(stmt);
        region.stmts.extend(totals.into_iter().map(|(single, double)| cast(double, single)));
    }
}
