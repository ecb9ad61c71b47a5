//! Keeps from the builder of a sort with a limit what cannot come below that limit.
//!
//! before: `for i in n { merge(b, x) }; sort(result(b), order, k)`
//! after:  `for i in n { if x precedes cutoff(b) { merge(b, x); trim(b, order, k) } }; sort(...)`
//!
//! What only the merge needs moves into the branch, so the rows that are turned away read only
//! their keys. A vector that must be stored anyway is scanned into such a builder.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::Scalar;
use weld_ir::{Func, Op, Region, Stmt, Val, Values};

use super::each_sorting_region;
use super::gate::Gate;
use super::places::{Places, write_map};
use crate::passes::builds::Build;
use crate::passes::edit::{Renames, Writer, count_builder, plain, replace_stmts, size};
use crate::passes::facts::{Facts, Length, holds};

/// Each merge gets two copies of the comparator, and these are the most statements in all of one.
const MOST_COPIED: usize = 400;
/// How far back from a limit to look for the length that it may be a part of.
const LENGTH_DEPTH: usize = 8;

pub fn bound_builders(func: &mut Func) {
    if func.body.any(&|stmt| stmt.op == Op::Sort && stmt.args.len() > 1) {
        let facts = Facts::of(func);
        scan_stored_vectors(&mut func.body, &mut func.values, &facts, &mut FxHashSet::default());
        each_sorting_region(func, bound_within);
    }
}

/// Not within a loop's body, where vectors tend to be too short for a scan to pay.
fn scan_stored_vectors(
    region: &mut Region,
    values: &mut Values,
    facts: &Facts,
    bounded: &mut FxHashSet<Val>,
) {
    bounded.extend(plans(region, values, facts).iter().map(|plan| plan.vector));
    let places = Places::of(region);
    let is_stored = |stmt: &Stmt| {
        is_worth_bounding(stmt, 1, &places, facts) && !bounded.contains(&stmt.args[0])
    };
    let stored: Vec<_> = region.stmts.iter().map(is_stored).collect();
    for (mut stmt, is_stored) in std::mem::take(&mut region.stmts).into_iter().zip(stored) {
        if is_stored {
            let (vector, copy) = (stmt.args[0], values.fresh(values.ty(stmt.args[0])));
            let mut out = Writer { values, stmts: &mut region.stmts, span: stmt.span };
            write_map(&mut out, vector, copy, |_, leaves| leaves);
            stmt.args[0] = copy;
        } else if matches!(stmt.op, Op::If | Op::Iterate) && holds(&stmt, &|it| it.op == Op::Sort) {
            for inner in &mut stmt.regions {
                scan_stored_vectors(inner, values, facts, bounded);
            }
        }
        region.stmts.push(stmt);
    }
}

fn is_worth_bounding(sort: &Stmt, merges: usize, places: &Places, facts: &Facts) -> bool {
    let (Op::Sort, &[vector, limit]) = (&sort.op, &sort.args[..]) else { return false };
    // A median or a quantile needs a good part of the vector.
    let mut sources = vec![limit];
    for _ in 0..LENGTH_DEPTH {
        if sources.iter().any(|&val| facts.are_equal(Length::Count(val), facts.length(vector))) {
            return false;
        }
        let operands =
            sources.iter().filter_map(|&val| places.definer(val)).flat_map(|it| &it.args);
        sources = operands.copied().collect::<FxHashSet<_>>().into_iter().collect();
    }
    merges * size(sort) <= MOST_COPIED && !sort.regions[0].any(&|stmt| stmt.op == Op::Sort)
}

struct Plan {
    vector: Val,
    /// The positions of the statements that merge into its builder, in order.
    producers: Vec<usize>,
    /// What goes before the first of them.
    prelude: Vec<Stmt>,
    gate: Gate,
}

fn plans(region: &Region, values: &mut Values, facts: &Facts) -> Vec<Plan> {
    let places = Places::of(region);
    let builds = Build::all_in(region, values);
    let plan = |build: Build| {
        let vector = build.vector()?;
        let users: Vec<_> = places.users(vector).collect::<Option<_>>()?;
        let (lengths, others): (Vec<&Stmt>, _) = users.iter().partition(|user| user.op == Op::Len);
        let &[sort] = &others[..] else { return None };
        let is_nested = build.sites.iter().all(|site| site.depth > 0) && !build.sites.is_empty();
        let is_worthwhile = is_nested && is_worth_bounding(sort, build.sites.len(), &places, facts);
        (is_worthwhile && sort.args[0] == vector).then_some(())?;
        let mut producers: Vec<_> = build.sites.iter().map(|site| site.owner).collect();
        producers.dedup();

        let (mut prelude, mut renames) = (Vec::new(), Renames::default());
        let mut out = Writer { values, stmts: &mut prelude, span: sort.span };
        for input in sort.regions[0].captures().into_iter().chain([sort.args[1]]) {
            renames.insert(input, places.sooner(input, producers[0], facts, &mut out)?);
        }
        let mut trim = plain(Op::Trim, vec![build.handle, sort.args[1]], Vec::new(), sort.span);
        trim.regions.clone_from(&sort.regions);
        renames.apply(&mut trim.args);
        renames.apply_within(&mut trim.regions[0]);
        let count = count_builder();
        let counter = (!lengths.is_empty()).then(|| out.value(Op::NewBuilder, &[], count));
        let gate = Gate::new(trim, counter, values, facts);
        Some(Plan { vector, producers, prelude, gate })
    };
    builds.into_iter().filter_map(plan).collect()
}

fn bound_within(region: &mut Region, values: &mut Values, facts: &Facts) -> bool {
    let mut preludes: FxHashMap<usize, Vec<Stmt>> = FxHashMap::default();
    // By vector: the merger that counts its rows, and the count.
    let mut counts = FxHashMap::default();
    for Plan { vector, producers, prelude, gate } in plans(region, values, facts) {
        preludes.entry(producers[0]).or_default().extend(prelude);
        counts.extend(gate.counter.map(|it| (vector, (it, values.fresh(Scalar::I64.into())))));
        for position in producers {
            gate.guard_merges(&mut region.stmts[position], values, facts);
        }
    }
    for (position, stmt) in std::mem::take(&mut region.stmts).into_iter().enumerate() {
        region.stmts.extend(preludes.remove(&position).into_iter().flatten());
        if let Some(&(counter, count)) = stmt.results.first().and_then(|it| counts.get(it)) {
            region.stmts.push(plain(Op::Finish, vec![counter], vec![count], stmt.span));
        }
        region.stmts.push(stmt);
    }
    replace_stmts(region, &mut Renames::default(), &mut |stmt| match stmt.op {
        Op::Len => Some(vec![counts.get(&stmt.args[0])?.1]),
        _ => None,
    });
    true
}
