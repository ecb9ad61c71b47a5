//! Reduces all columns of a table in one sweep over its rows.
//!
//! before: `for j { s = 0; for k { s += a[k * n + j] }; ... }`
//! after:  `for k { for j { merge(sums, {j, a[k * n + j]}) } }; for j { s = sums[j]; ... }`
//!
//! Memory is then read once and in order, and the threads share the rows, however few the columns.

use rustc_hash::FxHashMap;
use weld_data::{BuilderKind, Type};
use weld_ir::{Op, Region, Stmt, Val, Values};

use super::super::edit::{Writer, each_region, is_builder, plain};
use super::axes::{Axes, MIDDLE, OUTER, slice};
use super::counts::fix_counts;
use super::draft::{COLUMNS, Draft, known_to_reach};
use super::{FEWEST_ROWS, builders, is_read, loops};

/// With fewer, a masked step for each row costs more than a gather for each column.
const FEWEST_COLUMNS: i64 = 4;

pub fn sweep_columns(nest: &Stmt, values: &mut Values) -> Option<Draft> {
    let (draft, mut swept) = (Draft::new(nest, FEWEST_COLUMNS, values), None);
    for index in loops(draft.body()).map(|at| draft.body().stmts[at].regions[0].params[0]) {
        swept = sweep(swept.as_ref().unwrap_or(&draft).clone(), index, values).or(swept);
    }
    swept
}

fn sweep(mut draft: Draft, index: Val, values: &mut Values) -> Option<Draft> {
    let [count] = fix_counts(&mut draft, [index], values)?;
    let (at, axes) = (draft.position(index), Axes::of(&draft.nest, &[index], values));
    let (reduction, columns) = (draft.body().stmts[at].clone(), draft.nest.args[0]);
    let (body, mergers) = (&reduction.regions[0], builders(&reduction, values));
    let reads =
        || body.stmts.iter().filter(|stmt| is_read(stmt) && axes.of_stmt(stmt) == OUTER | MIDDLE);
    let is_across = |read: &Stmt| {
        axes.reads_along(read, OUTER, values) && !axes.reads_along(read, MIDDLE, values)
    };
    let is_merger =
        |&val: &Val| matches!(values.ty(val).as_builder(), Some(BuilderKind::Merger(..)));
    let operands: Vec<_> =
        body.captures().into_iter().filter(|val| !mergers.contains(val)).collect();
    let mut cell = slice(&[draft.body()], &[draft.body().params[0]], &operands, values);
    let is_shared = cell.captures().into_iter().any(|val| is_builder(values, val));
    let has_loop = |region: &Region| region.any(&|stmt| matches!(stmt.op, Op::For | Op::Sort));
    if reads().count() == 0
        || !reads().all(is_across)
        || !mergers.iter().all(is_merger)
        || is_shared
        || has_loop(&cell)
        || has_loop(body)
    {
        return None;
    }
    draft.require_at_least(count, FEWEST_ROWS, values);
    draft.require_room(&[columns], COLUMNS, values);

    let mut out = Writer { values, stmts: &mut draft.prologue, span: reduction.span };
    let totals: FxHashMap<_, _> =
        mergers.iter().map(|&merger| (merger, new_totals(merger, columns, &mut out))).collect();
    let (outside, inside): (Vec<_>, Vec<_>) = body.stmts.iter().cloned().partition(|stmt| {
        let is_plain =
            !stmt.inputs().iter().chain(&stmt.results).any(|&val| is_builder(out.values, val));
        is_plain
            && axes.of_stmt(stmt) & OUTER == 0
            && stmt.inputs().iter().all(|val| cell.stmts.iter().all(|it| !it.results.contains(val)))
    });
    let column = cell.params[0];
    cell.stmts.extend(inside);
    cell.yields.clear();
    each_region(&mut cell, &mut |region| redirect_merges(region, &totals, column));
    let mut row = Region { params: vec![index], stmts: outside, yields: Vec::new() };
    row.stmts.push(Stmt {
        regions: vec![cell],
        ..plain(Op::For, vec![columns], Vec::new(), draft.nest.span)
    });
    let count = known_to_reach(&mut out, count, FEWEST_ROWS);
    out.for_loop(count, |out, index| _ = out.inline(&row, &[index]));

    let mut merges = Vec::new();
    for merger in mergers {
        let finish = |&total: &Val| {
            let vector = out.values.ty(total).as_builder().expect("it is a vecmerger").result();
            let vector = out.value(Op::Finish, &[total], vector);
            let leaf = out.values.fresh(out.values.ty(vector).element().expect("it is a vector"));
            merges.push(plain(Op::Element, vec![vector, column], vec![leaf], reduction.span));
            leaf
        };
        let args = [merger].into_iter().chain(totals[&merger].iter().map(finish)).collect();
        merges.push(plain(Op::Merge, args, Vec::new(), reduction.span));
    }
    draft.nest.regions[0].stmts.splice(at..=at, merges);
    Some(draft)
}

/// A vecmerger of `count` identities for each leaf of a merger.
fn new_totals(merger: Val, count: Val, out: &mut Writer) -> Vec<Val> {
    let Some(BuilderKind::Merger(value, op)) = out.values.ty(merger).as_builder() else {
        unreachable!("it is a merger")
    };
    let total = |element: Type| {
        let builder = out.value(Op::NewBuilder, &[], BuilderKind::Vec(element));
        let identity =
            out.constant(op.identity(element.as_scalar().expect("a merger holds numbers")));
        out.for_loop(count, |out, _| out.merge(builder, &[identity]));
        let identities = out.value(Op::Finish, &[builder], Type::vec(element));
        out.value(Op::NewBuilder, &[identities], BuilderKind::VecMerger(element, op))
    };
    value.leaves().iter().map(|leaf| leaf.ty).map(total).collect()
}

fn redirect_merges(region: &mut Region, totals: &FxHashMap<Val, Vec<Val>>, column: Val) {
    for stmt in std::mem::take(&mut region.stmts) {
        let Some(totals) = stmt.args.first().and_then(|merger| totals.get(merger)) else {
            region.stmts.push(stmt);
            continue;
        };
        let merge = |(&total, &leaf): (&Val, &Val)| Stmt {
            args: vec![total, column, leaf],
            ..stmt.clone()
        };
        region.stmts.extend(totals.iter().zip(&stmt.args[1..]).map(merge));
    }
}
