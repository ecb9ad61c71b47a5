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
use super::draft::{Draft, SHARED};
use super::{loops, scale_and_add};

/// With four registers of lanes each, this many rows fill half of 32 vector registers. With two
/// they fill half of 16.
pub const ROWS: i64 = 4;

/// Jams the middle loop that has `index`.
pub fn jam(draft: &mut Draft, index: Val, values: &mut Values) {
    let at = draft.position(index);
    let original = draft.body().stmts[at].clone();
    let [group, member] = [(); 2].map(|()| values.fresh(Scalar::I64.into()));
    let mut template = Region { params: vec![index, group, member], ..original.regions[0].clone() };
    for inner in loops(&original.regions[0]) {
        copy_scattered(draft, &original, inner, &mut template, values);
    }

    let mut stmts = Vec::new();
    let mut out = Writer { values, stmts: &mut stmts, span: original.span };
    let rows = out.constant(ROWS);
    let [groups, rest] =
        [BinaryOp::Div, BinaryOp::Rem].map(|op| out.binary(op, original.args[0], rows));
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
    draft.nest.regions[0].stmts.splice(at..=at, stmts);
}

/// Makes the loop at `inner` of the template read copies of what it would reach in jumps.
fn copy_scattered(
    draft: &mut Draft,
    middle: &Stmt,
    inner: usize,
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
        draft.require_room(&[middle.args[0], count], SHARED, values);
        let copy = copy_groups(
            &read,
            [middle.args[0], count],
            &mut Writer { values, stmts: &mut draft.prologue, span: stmt.span },
        );

        stmts.pop();
        let mut out = Writer { values, stmts: &mut stmts, span: stmt.span };
        let (rows, column) = (out.constant(ROWS), scale_and_add(&mut out, group, count, step));
        let position = scale_and_add(&mut out, column, rows, member);
        stmts.push(Stmt { op: Op::Element, args: vec![copy, position], ..stmt.clone() });
    }
    template.stmts[inner].regions[0].stmts = stmts;
}

/// Stores what `read` gives for each pair of indices: by group, then inner index, then member.
fn copy_groups(read: &Region, [middle_count, inner_count]: [Val; 2], out: &mut Writer) -> Val {
    let kind = BuilderKind::Vec(out.values.ty(read.yields[0]));
    let (builder, rows) = (out.value(Op::NewBuilder, &[], kind), out.constant(ROWS));
    let groups = out.binary(BinaryOp::Div, middle_count, rows);
    let count = out.binary(BinaryOp::Mul, groups, inner_count);
    out.for_loop(count, |out, position| {
        let [group, step] =
            [BinaryOp::Div, BinaryOp::Rem].map(|op| out.binary(op, position, inner_count));
        for member in 0..ROWS {
            let member = out.constant(member);
            let index = scale_and_add(out, group, rows, member);
            let element = out.inline(read, &[index, step]);
            out.merge(builder, &element);
        }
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
