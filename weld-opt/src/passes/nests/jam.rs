//! Unroll-and-jam: runs several outer rows at once, so that they share loads.
//!
//! before: `for i { for j { s = 0; for k { s += f(i, k) * g(k, j) }; merge(out, s) } }`
//! after:  `for i by 2 { for j { s = t = 0; for k { x = g(k, j); s += f(i, k) * x;
//!          t += f(i + 1, k) * x }; merge(out, s); merge(next, t) }; merge all of next into out }`
//!
//! True when the inner loops are equally long in every row, and rows meet only in vecbuilders,
//! whose order the temporaries restore. A last group that is short repeats the last row and drops
//! what that merges. The extra copy pays only if the innermost loop is long.

use rustc_hash::FxHashSet;
use weld_data::{BuilderKind, Scalar};
use weld_ir::{BinaryOp, CompareOp, Op, Region, Stmt, Val, Values};
use weld_runtime::abi::ROWS_THAT_FILL_THE_CORES;

use super::super::edit::{Renames, Writer, is_builder, plain};
use super::{Fork, Nest, arithmetic, for_loop};

/// With four registers of lanes each, this many rows fill half of 32 vector registers.
const ROWS: i64 = 4;
const SHORTEST_INNER: i64 = 24;

/// Gives the condition under which the jammed form is to run.
pub fn jam(nest: &Nest, fork: &mut Fork) -> Option<Val> {
    let inner_count = loop_that_would_share(nest, fork.values)?.args[0];
    let pays = fork.all_reach(&[
        (nest.count, ROWS * ROWS_THAT_FILL_THE_CORES as i64),
        (inner_count, SHORTEST_INNER),
    ]);

    let mut outer = fork.reshaped();
    let [one, rows] = [1, ROWS].map(|number: i64| outer.constant(number));
    let last = arithmetic(&mut outer, BinaryOp::Sub, nest.count, one);
    let last_group = arithmetic(&mut outer, BinaryOp::Div, last, rows);
    let groups = arithmetic(&mut outer, BinaryOp::Add, last_group, one);

    let builders: Vec<_> =
        nest.body.captures().into_iter().filter(|&val| is_builder(fork.values, val)).collect();
    let (group, mut stmts) = (fork.values.fresh(Scalar::I64.into()), Vec::new());
    let (mut copies, mut temporaries) = (Vec::new(), Vec::new());
    for offset in 0..ROWS {
        let (mut copy, mut renames) =
            (Region { params: Vec::new(), ..nest.body.clone() }, Renames::default());
        let mut writer = Writer { values: fork.values, stmts: &mut stmts, span: fork.span };
        let (first, offset_value) =
            (arithmetic(&mut writer, BinaryOp::Mul, group, rows), writer.constant(offset));
        let left = arithmetic(&mut writer, BinaryOp::Sub, last, first);
        let taken = arithmetic(&mut writer, BinaryOp::Min, offset_value, left);
        renames.insert(nest.body.params[0], arithmetic(&mut writer, BinaryOp::Add, first, taken));
        let exists = writer.value(Op::Compare(CompareOp::Eq), &[taken, offset_value], Scalar::Bool);
        for &builder in builders.iter().filter(|_| offset > 0) {
            let temporary = writer.value(Op::NewBuilder, &[], writer.values.ty(builder));
            renames.insert(builder, temporary);
            temporaries.push((temporary, builder, exists));
        }
        renames.refresh_within(&mut copy, fork.values);
        renames.insert(nest.body.params[0], group);
        fork.copy_notes(nest.body, &renames);
        copies.push(copy);
    }
    stmts.extend(interleave(copies, &nest.outside));
    let mut writer = Writer { values: fork.values, stmts: &mut stmts, span: fork.span };
    for (temporary, builder, exists) in temporaries {
        hand_on(&mut writer, temporary, builder, exists);
    }
    fork.finish(groups, Region { params: vec![group], stmts, yields: Vec::new() });
    Some(pays)
}

/// An innermost loop with a load that is the same for all outer rows.
fn loop_that_would_share<'a>(nest: &Nest<'a>, values: &Values) -> Option<&'a Stmt> {
    let is_vecbuilder = |val: Val| matches!(values.ty(val).as_builder(), Some(BuilderKind::Vec(_)));
    if nest.outside.iter().any(|&val| is_builder(values, val) && !is_vecbuilder(val)) {
        return None;
    }
    let mut by_row = FxHashSet::from_iter([nest.body.params[0]]);
    nest.body.walk(&mut |stmt| {
        if stmt.op == Op::NewBuilder || stmt.inputs().iter().any(|val| by_row.contains(val)) {
            by_row.extend(&stmt.results);
        }
    });
    let is_shared_load = |stmt: &Stmt| {
        matches!(stmt.op, Op::Element | Op::Lookup) && !by_row.contains(&stmt.results[0])
    };
    // If the middle loop keeps no order, the outer one can be vectorized instead.
    let middles =
        nest.fixed_loops(nest.body).filter(|middle| middle.inputs().into_iter().any(is_vecbuilder));
    let mut inner = middles.flat_map(|middle| nest.fixed_loops(&middle.regions[0]));
    inner.find(|inner| inner.regions[0].stmts.iter().any(is_shared_load))
}

/// Takes the statements of equal regions in turns, and joins their loops that are equally long.
fn interleave(copies: Vec<Region>, outside: &FxHashSet<Val>) -> Vec<Stmt> {
    let mut copies: Vec<_> = copies.into_iter().map(|copy| copy.stmts.into_iter()).collect();
    let mut stmts = Vec::new();
    while let Some(turn) = copies.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>() {
        if turn[0].op != Op::For || !outside.contains(&turn[0].args[0]) {
            stmts.extend(turn);
            continue;
        }
        let (span, count, index) = (turn[0].span, turn[0].args[0], turn[0].regions[0].params[0]);
        let mut bodies: Vec<_> = turn.into_iter().flat_map(|stmt| stmt.regions).collect();
        for body in &mut bodies {
            let mut renames = Renames::default();
            renames.insert(body.params[0], index);
            renames.apply_within(body);
        }
        stmts.push(for_loop(span, count, index, interleave(bodies, outside)));
    }
    stmts
}

/// Merges all of `temporary` into `builder`, if its row `exists`.
fn hand_on(writer: &mut Writer, temporary: Val, builder: Val, exists: Val) {
    let kind = writer.values.ty(builder).as_builder().expect("it is a vecbuilder");
    let vector = writer.value(Op::Finish, &[temporary], kind.result());
    let (len, none) = (writer.value(Op::Len, &[vector], Scalar::I64), writer.constant(0i64));
    let count = writer.value(Op::Select, &[exists, len, none], Scalar::I64);
    let (index, element) =
        (writer.values.fresh(Scalar::I64.into()), writer.values.fresh_leaves(kind.merged()));
    let merge = plain(Op::Merge, [&[builder], &element[..]].concat(), Vec::new(), writer.span);
    let read = plain(Op::Element, vec![vector, index], element, writer.span);
    writer.stmts.push(for_loop(writer.span, count, index, vec![read, merge]));
}
