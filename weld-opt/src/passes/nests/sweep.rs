//! Reduces all columns of a table in one sweep over its rows.
//!
//! before: `for j { s = 0; for k { s += a[k * n + j] }; ... }`
//! after:  `for block { for k in block { for j { merge(sums, {j, a[k * n + j]}) } }; keep sums };
//!          for j { s = 0; for block { s += kept[block * n + j] }; ... }`
//!
//! Memory is then read once and in order, and the threads share the blocks, however few the columns.
//! The blocks follow from the rows alone, so a sum has the same bits at any thread count, and they
//! are short, so it is accurate.

use rustc_hash::FxHashMap;
use weld_data::{BuilderKind, Type};
use weld_ir::{BinaryOp, Op, Region, Stmt, Val, Values};

use super::super::edit::{Writer, each_region, is_builder, plain};
use super::axes::{Axes, MIDDLE, OUTER, slice};
use super::blocks::Blocks;
use super::counts::fix_counts;
use super::draft::{COLUMNS, Draft, SHARED, known_to_reach};
use super::{FEWEST_ROWS, builders, is_merger, is_read, loops, scale_and_add};

/// With fewer, a masked step for each row costs more than a gather for each column.
const FEWEST_COLUMNS: i64 = 4;
/// The totals of a shorter block would be a large part of what it reads.
const SHORTEST_BLOCK: i64 = 4;
/// Blocks are longer than this only if there would be too many of them.
const USUAL_BLOCK: i64 = 512;
const MOST_BLOCKS: i64 = 4096;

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
    let operands: Vec<_> =
        body.captures().into_iter().filter(|val| !mergers.contains(val)).collect();
    let mut cell = slice(&[draft.body()], &[draft.body().params[0]], &operands, values);
    let is_shared = cell.captures().into_iter().any(|val| is_builder(values, val));
    let has_loop = |region: &Region| region.any(&|stmt| matches!(stmt.op, Op::For | Op::Sort));
    if reads().count() == 0
        || !reads().all(is_across)
        || !mergers.iter().all(|&val| is_merger(values, val))
        || is_shared
        || has_loop(&cell)
        || has_loop(body)
    {
        return None;
    }
    draft.require_at_least(count, SHORTEST_BLOCK * FEWEST_ROWS, values);
    draft.require_room(&[columns], COLUMNS, values);
    let blocks = blocks_for_the_cores(count, &mut draft.test(values));
    draft.require_room(&[columns, blocks.count], SHARED, values);

    let mut row = Region { params: vec![index], ..Region::default() };
    for stmt in &body.stmts {
        let is_of_cell = |val: &Val| {
            is_builder(values, *val) || cell.stmts.iter().any(|it| it.results.contains(val))
        };
        let differs = axes.of_stmt(stmt) & OUTER != 0
            || stmt.inputs().iter().chain(&stmt.results).any(is_of_cell);
        (if differs { &mut cell } else { &mut row }).stmts.push(stmt.clone());
    }
    cell.yields.clear();
    let (column, span) = (cell.params[0], reduction.span);
    let cells = plain(Op::For, vec![columns], Vec::new(), draft.nest.span);
    row.stmts.push(Stmt { regions: vec![cell], ..cells });
    let mut out = Writer { values, stmts: &mut draft.prologue, span };
    let totals = sweep_blocks(row, &mergers, &blocks, columns, &mut out);

    let mut merges = Vec::new();
    let mut out = Writer { values, stmts: &mut merges, span };
    for (&merger, vectors) in mergers.iter().zip(&totals) {
        let leaves: Vec<_> = vectors.iter().map(|&it| out.element(it, column)).collect();
        out.merge(merger, &leaves);
    }
    draft.nest.regions[0].stmts.splice(at..=at, merges);
    Some(draft)
}

fn blocks_for_the_cores(all_rows: Val, out: &mut Writer) -> Blocks {
    let [one, usual, fewest, most] =
        [1, USUAL_BLOCK, FEWEST_ROWS, MOST_BLOCKS].map(|n| out.constant(n));
    let [longest, shortest] = [fewest, most].map(|it| out.binary(BinaryOp::Div, all_rows, it));
    let (longest, shortest) =
        (out.binary(BinaryOp::Min, longest, usual), out.binary(BinaryOp::Max, shortest, one));
    let rows = out.binary(BinaryOp::Max, longest, shortest);
    Blocks::of(all_rows, rows, out)
}

/// Runs `row` for all rows. For each leaf of each merger, gives the total of each column.
fn sweep_blocks(
    mut row: Region,
    mergers: &[Val],
    blocks: &Blocks,
    columns: Val,
    out: &mut Writer,
) -> Vec<Vec<Val>> {
    let tallies: Vec<_> = mergers.iter().map(|&merger| tallies(merger, columns, out)).collect();
    let count = known_to_reach(out, blocks.count, FEWEST_ROWS);
    out.for_loop(count, |out, block| {
        let mut open = |tally: &Tally| out.value(Op::NewBuilder, &[tally.neutrals], tally.kind);
        let opened = tallies.iter().map(|leaves| leaves.iter().map(&mut open).collect());
        let totals: FxHashMap<_, Vec<_>> = mergers.iter().copied().zip(opened).collect();
        let cell = &mut row.stmts.last_mut().expect("a row ends with its cells").regions[0];
        let column = cell.params[0];
        each_region(cell, &mut |region| redirect_merges(region, &totals, column));

        let [first, rows] = blocks.extent(block, out);
        out.for_loop(rows, |out, step| {
            let index = out.binary(BinaryOp::Add, first, step);
            out.inline(&row, &[index]);
        });
        let totals = mergers.iter().flat_map(|merger| &totals[merger]);
        for (&total, tally) in totals.zip(tallies.iter().flatten()) {
            let total = out.value(Op::Finish, &[total], tally.kind.result());
            out.for_loop(columns, |out, column| {
                let value = out.element(total, column);
                out.merge(tally.kept, &[value]);
            });
        }
    });
    let mut combine = |tally: &Tally| combine_blocks(tally, blocks, columns, out);
    tallies.iter().map(|leaves| leaves.iter().map(&mut combine).collect()).collect()
}

/// Gives the total of each column.
fn combine_blocks(tally: &Tally, blocks: &Blocks, columns: Val, out: &mut Writer) -> Val {
    let BuilderKind::VecMerger(leaf, op) = tally.kind else { unreachable!("it is a vecmerger") };
    let kept = out.value(Op::Finish, &[tally.kept], tally.kind.result());
    let totals = out.value(Op::NewBuilder, &[], BuilderKind::Vec(leaf));
    out.for_loop(columns, |out, column| {
        let start = out.element(tally.neutrals, column);
        let merger = out.value(Op::NewBuilder, &[start], BuilderKind::Merger(leaf, op));
        out.for_loop(blocks.count, |out, block| {
            let position = scale_and_add(out, block, columns, column);
            let part = out.element(kept, position);
            out.merge(merger, &[part]);
        });
        let total = out.value(Op::Finish, &[merger], leaf);
        out.merge(totals, &[total]);
    });
    out.value(Op::Finish, &[totals], tally.kind.result())
}

/// What the blocks need for one leaf of a merger.
struct Tally {
    /// A block's vecmerger, and the vector that it starts from.
    kind: BuilderKind,
    neutrals: Val,
    /// The vecbuilder of all blocks' totals.
    kept: Val,
}

fn tallies(merger: Val, columns: Val, out: &mut Writer) -> Vec<Tally> {
    let Some(BuilderKind::Merger(value, op)) = out.values.ty(merger).as_builder() else {
        unreachable!("it is a merger")
    };
    let tally = |element: Type| {
        let [builder, kept] =
            [(); 2].map(|()| out.value(Op::NewBuilder, &[], BuilderKind::Vec(element)));
        let neutral =
            out.constant(op.neutral(element.as_scalar().expect("a merger holds numbers")));
        out.for_loop(columns, |out, _| out.merge(builder, &[neutral]));
        let neutrals = out.value(Op::Finish, &[builder], Type::vec(element));
        Tally { kind: BuilderKind::VecMerger(element, op), neutrals, kept }
    };
    value.leaves().iter().map(|leaf| leaf.ty).map(tally).collect()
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
