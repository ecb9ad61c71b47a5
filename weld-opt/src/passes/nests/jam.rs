//! Unroll-and-jam: runs several middle rows at once, so that they share the loads of packed rows.
//!
//! before: `for j { s = 0; for k { s += row[k] * y(j, k) }; merge(t, s) }`
//! after:  `for j by 2 { s = u = 0; for k { x = row[k]; s += x * y(j, k); u += x * y(j + 1, k) };
//!          merge(t, s); merge(t, u) }`, and the loop as it was for the last rows
//!
//! True when each builder from outside takes merges in any order, or one from each row. A `y` that
//! jumps through memory is copied before the nest, in the order in which it is read.

use weld_data::{BuilderKind, Scalar};
use weld_ir::{BinaryOp, Op, Region, Stmt, Val, Values};

use super::super::edit::{Renames, Writer};
use super::axes::{Axes, INNER, MIDDLE, reads_scalar, slice};
use super::blocks::Blocks;
use super::cut::Cut;
use super::draft::{Draft, SHARED};
use super::{loops, scale_and_add};

/// With four registers of lanes each, this many rows fill half of 32 vector registers. With two
/// they fill half of 16.
pub const ROWS: i64 = 4;

/// Gives the loops that stand for the middle loop that has `index`.
pub fn jam(draft: &mut Draft, index: Val, cut: Option<&Cut>, values: &mut Values) -> Vec<Stmt> {
    let original = draft.body().stmts[draft.position(index)].clone();
    let mut out = Writer { values, stmts: &mut draft.prologue, span: original.span };
    let rows = out.constant(ROWS);
    let [groups, rest] =
        [BinaryOp::Div, BinaryOp::Rem].map(|op| out.binary(op, original.args[0], rows));

    let [group, member] = [(); 2].map(|()| values.fresh(Scalar::I64.into()));
    let mut template = Region { params: vec![index, group, member], ..original.regions[0].clone() };
    for inner in loops(&original.regions[0]) {
        copy_scattered(draft, (&original, groups), (inner, cut), &mut template, values);
    }

    let mut stmts = Vec::new();
    let mut out = Writer { values, stmts: &mut stmts, span: original.span };
    out.for_loop(groups, |out, group| {
        let copy = |member: i64| {
            let mut stmts = Vec::new();
            let mut out = Writer { values: out.values, stmts: &mut stmts, span: out.span };
            let member = out.constant(member);
            let index = scale_and_add(&mut out, group, rows, member);
            out.inline(&template, &[index, group, member]);
            stmts
        };
        let copies = (0..ROWS).map(copy).collect();
        out.stmts.extend(interleave(copies));
    });
    out.for_loop(rest, |out, member| {
        let index = scale_and_add(out, groups, rows, member);
        out.inline(&original.regions[0], &[index]);
    });
    stmts
}

/// Makes the loop at `inner` of the template read copies of what it would reach in jumps.
fn copy_scattered(
    draft: &mut Draft,
    (middle, groups): (&Stmt, Val),
    (inner, cut): (usize, Option<&Cut>),
    template: &mut Region,
    values: &mut Values,
) {
    let (reduction, &[index, group, member]) =
        (&middle.regions[0].stmts[inner], &template.params[..])
    else {
        unreachable!("a template has three parameters")
    };
    let (body, count, step) =
        (&reduction.regions[0], reduction.args[0], reduction.regions[0].params[0]);
    let axes = Axes::of(&draft.nest, &[index, step], values);
    if !draft.nest.inputs().contains(&count) {
        return;
    }
    let mut out = draft.test(values);
    let (blocks, first) = match cut {
        Some(cut) => (cut.blocks, cut.extent[0]),
        None => (Blocks::only_one(count, &mut out), out.constant(0i64)),
    };
    let mut stmts = Vec::new();
    for stmt in &body.stmts {
        stmts.push(stmt.clone());
        if !reads_scalar(stmt, values)
            || axes.of_stmt(stmt) != MIDDLE | INNER
            || axes.reads_along(stmt, INNER, values)
        {
            continue;
        }
        let read =
            slice(&[draft.body(), &middle.regions[0], body], &[index, step], &stmt.results, values);
        draft.require_room(&[middle.args[0], blocks.rows, blocks.count], SHARED, values);
        let copy = copy_groups(
            &read,
            groups,
            blocks,
            &mut Writer { values, stmts: &mut draft.prologue, span: stmt.span },
        );

        stmts.pop();
        let mut out = Writer { values, stmts: &mut stmts, span: stmt.span };
        let (rows, within) =
            (out.constant(ROWS), scale_and_add(&mut out, group, blocks.rows, step));
        let column = scale_and_add(&mut out, first, groups, within);
        let position = scale_and_add(&mut out, column, rows, member);
        stmts.push(Stmt { op: Op::Element, args: vec![copy, position], ..stmt.clone() });
    }
    template.stmts[inner].regions[0].stmts = stmts;
}

/// Stores what `read` gives for each pair of indices: by block, then group, inner index and member.
/// The last block is filled up with its last row.
fn copy_groups(read: &Region, groups: Val, blocks: Blocks, out: &mut Writer) -> Val {
    let kind = BuilderKind::Vec(out.values.ty(read.yields[0]));
    let builder = out.value(Op::NewBuilder, &[], kind);
    let [one, rows] = [1, ROWS].map(|n| out.constant(n));
    let last = out.binary(BinaryOp::Sub, blocks.all_rows, one);
    let count = out.binary(BinaryOp::Mul, blocks.count, groups);
    out.for_loop(count, |out, position| {
        let [block, group] =
            [BinaryOp::Div, BinaryOp::Rem].map(|op| out.binary(op, position, groups));
        let [first, _] = blocks.extent(block, out);
        let indices = (0..ROWS).map(|member| {
            let member = out.constant(member);
            scale_and_add(out, group, rows, member)
        });
        let indices: Vec<_> = indices.collect();
        out.for_loop(blocks.rows, |out, step| {
            let step = out.binary(BinaryOp::Add, first, step);
            let step = out.binary(BinaryOp::Min, step, last);
            for index in indices {
                let element = out.inline(read, &[index, step]);
                out.merge(builder, &element);
            }
        });
    });
    out.value(Op::Finish, &[builder], kind.result())
}

/// Takes the statements of equal copies in turns, and joins their loops that have one count.
fn interleave(copies: Vec<Vec<Stmt>>) -> Vec<Stmt> {
    // One after another they need fewer registers.
    if !copies[0].iter().any(|stmt| stmt.op == Op::For) {
        return copies.concat();
    }
    let mut copies: Vec<_> = copies.into_iter().map(Vec::into_iter).collect();
    let mut stmts = Vec::new();
    while let Some(mut turn) = copies.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>() {
        if turn[0].op == Op::For && turn[0].args == turn[1].args {
            let index = turn[0].regions[0].params[0];
            let bodies = turn.iter_mut().map(|stmt| {
                let (body, mut renames) = (&mut stmt.regions[0], Renames::default());
                renames.insert(body.params[0], index);
                renames.apply_within(body);
                std::mem::take(&mut body.stmts)
            });
            turn[0].regions[0].stmts = interleave(bodies.collect());
            turn.truncate(1);
        }
        stmts.extend(turn);
    }
    stmts
}
