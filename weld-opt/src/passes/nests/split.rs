//! Splits a middle loop in two: one stores some of its values, and the other does the rest.
//!
//! before: `for j { s = f(i, j); merge(out, g(s)) }`
//! after:  `for j { merge(t, f(i, j)) }; for j { merge(out, g(t[j])) }`
//!
//! The first can then run for many outer rows in step, whatever order the second must keep.

use weld_data::{BuilderKind, Type};
use weld_ir::{Op, Region, Stmt, Val, Values};

use super::super::edit::{Renames, Writer, each_use, is_builder, plain, retain_flagged};
use super::axes::{needed_for, slice};
use super::draft::Draft;
use super::is_read;

/// Splits the loop that has `index`, and gives the index of the one that stores `stored`.
pub fn split_off(
    draft: &mut Draft,
    index: Val,
    stored: &[Val],
    values: &mut Values,
) -> Option<Val> {
    let at = draft.position(index);
    let stmts = &mut draft.nest.regions[0].stmts;
    let (count, span, body) = (stmts[at].args[0], stmts[at].span, &mut stmts[at].regions[0]);
    let first = slice(&[body], &[index], stored, values);
    if first.captures().into_iter().any(|val| is_builder(values, val)) {
        return None;
    }
    let mut before = Vec::new();
    let (vectors, first_index) =
        store_each(&first, count, &mut Writer { values, stmts: &mut before, span })?;

    // What the first loop has run cannot fail again, so the second keeps only what it needs of that.
    let mut has_run = needed_for(&body.stmts.iter().collect::<Vec<_>>(), stored, values);
    let stays: Vec<_> = body
        .stmts
        .iter()
        .map(|stmt| !stmt.results.iter().any(|val| stored.contains(val)))
        .collect();
    retain_flagged(&mut body.stmts, &stays);
    retain_flagged(&mut has_run, &stays);
    let others = body.stmts.iter().zip(&has_run).filter(|&(_, &has_run)| !has_run);
    let roots: Vec<_> = others.flat_map(|(stmt, _)| stmt.inputs()).collect();
    let is_needed = needed_for(&body.stmts.iter().collect::<Vec<&Stmt>>(), &roots, values);
    let kept: Vec<_> = is_needed
        .into_iter()
        .zip(has_run)
        .map(|(is_needed, has_run)| is_needed || !has_run)
        .collect();
    retain_flagged(&mut body.stmts, &kept);
    let reads = stored
        .iter()
        .zip(&vectors)
        .map(|(&val, &vector)| plain(Op::Element, vec![vector, index], vec![val], span));
    body.stmts.splice(..0, reads);
    let outer = &mut draft.nest.regions[0];
    stored.iter().zip(vectors).for_each(|(&val, store)| share_store(outer, at, val, store, values));
    outer.stmts.splice(at..at, before);
    Some(first_index)
}

/// If the loop `at` builds a vector of `val` that is only read, lets its readers read `store` instead.
fn share_store(outer: &mut Region, at: usize, val: Val, store: Val, values: &Values) {
    let (stmts, body) = (&outer.stmts, &outer.stmts[at].regions[0]);
    let is_append = |stmt: &Stmt| stmt.op == Op::Merge && stmt.args[1..] == [val];
    let Some(merge) = body.stmts.iter().position(is_append) else { return };
    let builder = body.stmts[merge].args[0];
    let users = |used: Val| {
        let mut users = Vec::new();
        for stmt in stmts {
            each_use(stmt, &mut |val, user| users.extend((val == used).then_some(user)));
        }
        users
    };
    let [_, Stmt { op: Op::Finish, results, .. }] = users(builder)[..] else { return };
    let is_new = |stmt: &Stmt| {
        stmt.op == Op::NewBuilder && stmt.args.is_empty() && stmt.results == [builder]
    };
    let copy = results[0];
    if values.ty(copy) != values.ty(store)
        || !stmts.iter().any(is_new)
        || !users(copy).into_iter().all(|user| is_read(user) || user.op == Op::Len)
    {
        return;
    }
    outer.stmts[at].regions[0].stmts.remove(merge);
    let mut renames = Renames::default();
    renames.insert(copy, store);
    renames.apply_within(outer);
}

/// Runs a region for each index below `count`, and stores each scalar that it yields in a packed vector.
/// Gives those and the loop's index.
pub fn store_each(region: &Region, count: Val, out: &mut Writer) -> Option<(Vec<Val>, Val)> {
    let elements = region.yields.iter().map(|&val| out.values.ty(val).as_scalar().map(Type::from));
    let kinds: Vec<_> =
        elements.map(|element| element.map(BuilderKind::Vec)).collect::<Option<_>>()?;
    let builders: Vec<_> = kinds.iter().map(|&kind| out.value(Op::NewBuilder, &[], kind)).collect();
    let index = out.for_loop(count, |out, index| {
        for (val, &builder) in out.inline(region, &[index]).into_iter().zip(&builders) {
            out.merge(builder, &[val]);
        }
    });
    let finish = |(builder, kind): (Val, BuilderKind)| {
        let vector = out.value(Op::Finish, &[builder], kind.result());
        out.value(Op::Pack, &[vector], kind.result())
    };
    Some((builders.into_iter().zip(kinds).map(finish).collect(), index))
}
