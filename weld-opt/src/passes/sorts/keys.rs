//! Computes a sort's keys once for each element, and leaves its comparator only fields to compare.
//!
//! before: `sort(v, |a, b| compare(f(a), f(b)))`
//! after:  `s = sort(map(v, |x| {f(x), x}), |a, b| compare(a.$0, b.$0)); map(s, |e| e.$1)`
//!
//! A sort of two or more elements compares each, so what the comparator always does for both sides
//! is done for every element, failures included. What it does in a branch must be harmless.

use std::ptr;

use rustc_hash::FxHashSet;
use weld_data::{Scalar, Type};
use weld_ir::{Func, Op, Region, Stmt, Val, Values};

use super::each_sorting_region;
use super::places::write_map;
use crate::comparator::{Comparator, Pair, Side};
use crate::passes::edit::{Renames, Writer, is_builder, plain, retain_flagged};
use crate::passes::facts::{Facts, is_trivial};

/// Returns whether anything changed.
pub fn precompute_keys(func: &mut Func) -> bool {
    each_sorting_region(func, |region, values, facts| {
        let mut is_change = false;
        for stmt in std::mem::take(&mut region.stmts) {
            let plan = (stmt.op == Op::Sort).then(|| Plan::of(&stmt.regions[0], values, facts));
            let mut out = Writer { values, stmts: &mut region.stmts, span: stmt.span };
            match plan.flatten() {
                Some(plan) => {
                    plan.rewrite(stmt, &mut out);
                    is_change = true;
                }
                None => out.stmts.push(stmt),
            }
        }
        is_change
    })
}

struct Plan {
    pairs: Vec<Pair>,
    /// From the leaves of an element to its keys.
    keys: Region,
    is_harmless: bool,
    /// The addresses of the comparator's statements that this does, on either side.
    precomputed: FxHashSet<*const Stmt>,
}

impl Plan {
    fn of(body: &Region, values: &Values, facts: &Facts) -> Option<Plan> {
        let comparator = Comparator::of(body, values);
        let (recipes, steps) = (&comparator.recipes, &comparator.recipes.steps);
        let is_harmless = |&step: &usize| facts.is_harmless(steps[step].stmt, values);
        let can_move = |step: &usize| !steps[*step].is_conditional || is_harmless(step);
        let mut pairs = comparator.pairs.clone();
        pairs.retain(|&pair| {
            comparator.leaf(pair).is_none()
                && recipes.needed_for([pair.left, pair.right], &[]).iter().all(can_move)
        });
        let [left_checks, right_checks] = [Side::Left, Side::Right].map(|side| {
            let always = |&step: &usize| steps[step].side == side && !steps[step].is_conditional;
            (0..steps.len()).filter(|step| always(step) && !is_harmless(step)).collect::<Vec<_>>()
        });
        if pairs.is_empty() || !recipes.are_mirrored(&pairs, [&left_checks, &right_checks]) {
            return None;
        }

        let mut left = recipes.needed_for(pairs.iter().map(|pair| pair.left), &left_checks);
        let right = recipes.needed_for(pairs.iter().map(|pair| pair.right), &right_checks);
        // Longer elements are slower to merge, which a few instructions do not repay.
        let is_cheap = left.iter().all(|&step| is_trivial(steps[step].stmt, values));
        if is_cheap && comparator.keys(&|val| facts.integer(val)).is_none() {
            return None;
        }
        left.sort_unstable();
        let keys = Region {
            params: body.params[..body.params.len() / 2].to_vec(),
            stmts: left.iter().map(|&step| steps[step].stmt.clone()).collect(),
            yields: pairs.iter().map(|pair| pair.left).collect(),
        };
        let precomputed =
            left.iter().chain(&right).map(|&step| ptr::from_ref(steps[step].stmt)).collect();
        Some(Plan { pairs, keys, is_harmless: left.iter().all(is_harmless), precomputed })
    }

    fn rewrite(self, mut sort: Stmt, out: &mut Writer) {
        let Plan { pairs, mut keys, is_harmless, precomputed } = self;
        let (vector, result) = (sort.args[0], sort.results[0]);
        let key_types: Vec<_> = keys.yields.iter().map(|&key| out.values.ty(key)).collect();
        let element = out.values.ty(vector).element().expect("a sort takes a vector");
        let keyed = Type::vec(Type::structure(key_types.iter().copied().chain([element])));
        [sort.args[0], sort.results[0]] = [(); 2].map(|()| out.values.fresh(keyed));

        let is_compared = (!is_harmless).then(|| {
            let len = out.value(Op::Len, &[vector], Scalar::I64);
            out.exceeds(len, 1)
        });
        write_map(out, vector, sort.args[0], |out, leaves| {
            let mut renames = Renames::default();
            renames.insert_all(&std::mem::take(&mut keys.params), &leaves);
            renames.refresh_within(&mut keys, out.values);
            let Some(is_compared) = is_compared else {
                out.stmts.extend(keys.stmts);
                return [keys.yields, leaves].concat();
            };
            let mut zeros = Region::default();
            let mut inner = Writer { values: out.values, stmts: &mut zeros.stmts, span: out.span };
            zeros.yields = key_types.iter().map(|&ty| inner.zero(ty)).collect();
            let results: Vec<_> = key_types.iter().map(|&ty| out.values.fresh(ty)).collect();
            let branch = plain(Op::If, vec![is_compared], results.clone(), out.span);
            out.stmts.push(Stmt { regions: vec![keys, zeros], ..branch });
            [results, leaves].concat()
        });

        let (body, mut renames) = (&mut sort.regions[0], Renames::default());
        let sides: [Vec<_>; 2] =
            pairs.iter().map(|pair| (pair.left, pair.right)).collect::<(_, _)>().into();
        let old_params = std::mem::take(&mut body.params);
        for (mut keys, leaves) in sides.into_iter().zip(old_params.chunks(element.leaves().len())) {
            renames.refresh(&mut keys, out.values);
            body.params.extend([&keys[..], leaves].concat());
        }
        renames.apply_within(body);
        drop_precomputed(body, &precomputed, &mut FxHashSet::default(), out.values);

        let sorted = sort.results[0];
        out.stmts.push(sort);
        write_map(out, sorted, result, |_, leaves| leaves[pairs.len()..].to_vec());
    }
}

/// Drops the statements of the comparator that are done beforehand and that nothing else needs.
/// They may fail, so they would not count as dead.
fn drop_precomputed(
    region: &mut Region,
    precomputed: &FxHashSet<*const Stmt>,
    needed: &mut FxHashSet<Val>,
    values: &Values,
) {
    needed.extend(&region.yields);
    let mut is_kept = vec![true; region.stmts.len()];
    for (stmt, is_kept) in region.stmts.iter_mut().zip(&mut is_kept).rev() {
        if precomputed.contains(&ptr::from_ref(stmt)) {
            let builders = stmt.inputs().into_iter().filter(|&val| is_builder(values, val));
            *is_kept = builders.chain(stmt.results.clone()).any(|val| needed.contains(&val));
        } else if stmt.op == Op::If {
            for branch in &mut stmt.regions {
                drop_precomputed(branch, precomputed, needed, values);
            }
        }
        if *is_kept {
            needed.extend(stmt.inputs());
        }
    }
    retain_flagged(&mut region.stmts, &is_kept);
}
