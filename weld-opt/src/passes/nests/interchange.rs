//! Reorders loops that scatter into a vecmerger, so that those which hit one element are innermost.
//!
//! before: `for i { for k { x = a(i, k); for j { merge(c, {i * n + j, x * b(k, j)}) } } }`
//! after:  `for j { for i { s = 0; for k { s += a(i, k) * b(k, j) }; merge(c, {i * n + j, s}) } }`
//!
//! True when the merge is the only effect, and each loop is equally long in every row and not empty.

use weld_data::BuilderKind;
use weld_ir::{Op, Region, Stmt, Val, Values};

use super::super::edit::{Writer, is_builder, plain};
use super::axes::{Axes, Loops};
use super::counts::fix_counts;
use super::draft::Draft;

/// Reorders the three loops of the nest, or the two that start at a `place` in its body.
pub fn interchange(draft: &Draft, place: Option<usize>, values: &mut Values) -> Option<Draft> {
    let chain = chain_of(place.map_or(&draft.nest, |at| &draft.body().stmts[at]), values)?;
    let indices: Vec<_> = chain.iter().map(|stmt| stmt.regions[0].params[0]).collect();
    let mut draft = draft.clone();
    let counts = match (place, &indices[..]) {
        (None, &[outer, middle, inner]) => {
            fix_counts(&mut draft, [outer, middle, inner], values)?.to_vec()
        }
        (Some(_), &[middle, inner]) => fix_counts(&mut draft, [middle, inner], values)?.to_vec(),
        _ => return None,
    };
    counts.iter().for_each(|&count| draft.require_at_least(count, 1, values));

    let at = place.map(|_| draft.position(indices[0]));
    let chain = chain_of(at.map_or(&draft.nest, |at| &draft.body().stmts[at]), values)?;
    let axes = Axes::of(chain[0], &indices[1..], values);
    let stmts =
        chain.iter().flat_map(|stmt| &stmt.regions[0].stmts).filter(|stmt| stmt.op != Op::For);
    let (merges, stmts): (Vec<_>, Vec<_>) = stmts.partition(|stmt| stmt.op == Op::Merge);
    let (merge, position) = (merges[0], merges[0].args[1]);

    // The loop along the vecmerger goes outermost, where it gets the lanes.
    let mut order: Vec<_> = (0..chain.len()).map(|level| (1 << level, chain[level])).collect();
    order.sort_by_key(|&(axis, _)| {
        (axes.of_val(position) & axis == 0, !axes.grows_with(position, axis))
    });
    let along = order.iter().filter(|&&(axis, _)| axes.of_val(position) & axis != 0);
    if along.count() + 1 != order.len() {
        return None;
    }
    let nest = rebuild(&order, &stmts, merge, &axes, values);
    match at {
        Some(at) => draft.nest.regions[0].stmts[at] = nest,
        None => draft.nest = nest,
    }
    Some(draft)
}

/// Loops one within the other, which do nothing but make one merge into a vecmerger at the bottom.
fn chain_of<'a>(first: &'a Stmt, values: &Values) -> Option<Vec<&'a Stmt>> {
    let mut chain = vec![first];
    loop {
        let is_plain = |stmt: &&Stmt| {
            stmt.op != Op::For
                && !stmt.inputs().iter().chain(&stmt.results).any(|&val| is_builder(values, val))
        };
        let others: Vec<_> =
            chain[chain.len() - 1].regions[0].stmts.iter().filter(|stmt| !is_plain(stmt)).collect();
        let [only] = others[..] else { return None };
        match only.op {
            Op::For => chain.push(only),
            Op::Merge => {
                let kind = values.ty(only.args[0]).as_builder();
                return matches!(kind, Some(BuilderKind::VecMerger(..))).then_some(chain);
            }
            _ => return None,
        }
    }
}

/// Nests the loops in this order, with each statement as far out as it can be.
fn rebuild(
    order: &[(Loops, &Stmt)],
    stmts: &[&Stmt],
    merge: &Stmt,
    axes: &Axes,
    values: &mut Values,
) -> Stmt {
    let Some(BuilderKind::VecMerger(element, op)) = values.ty(merge.args[0]).as_builder() else {
        unreachable!("the chain ends in a vecmerger")
    };
    let level_of = |stmt: &Stmt| {
        order.iter().rposition(|&(axis, _)| axes.of_stmt(stmt) & axis != 0).unwrap_or(0)
    };
    let nest = |level: usize, last: Vec<Stmt>| {
        let (own, original) = (stmts.iter().filter(|stmt| level_of(stmt) == level), order[level].1);
        let stmts = own.map(|&stmt| stmt.clone()).chain(last).collect();
        let regions =
            vec![Region { params: original.regions[0].params.clone(), stmts, yields: Vec::new() }];
        Stmt { regions, ..plain(Op::For, original.args.clone(), Vec::new(), original.span) }
    };

    let mut cell = Vec::new();
    let mut out = Writer { values, stmts: &mut cell, span: merge.span };
    let neutral = element.leaves().iter().filter_map(|leaf| leaf.ty.as_scalar());
    let neutral: Vec<_> = neutral.map(|scalar| out.constant(op.neutral(scalar))).collect();
    let merger = out.value(Op::NewBuilder, &neutral, BuilderKind::Merger(element, op));
    let total = values.fresh_leaves(element);
    let merge_into = |args: Vec<Val>| Stmt { args, ..merge.clone() };
    cell.push(nest(order.len() - 1, vec![merge_into([&[merger], &merge.args[2..]].concat())]));
    cell.push(plain(Op::Finish, vec![merger], total.clone(), merge.span));
    cell.push(merge_into([&merge.args[..2], &total].concat()));
    (0..order.len() - 1).rev().fold(cell, |inner, level| vec![nest(level, inner)]).remove(0)
}
