//! Totals in a merger what every row of a loop merges into one cell of a vecmerger.
//!
//! before: `for i in n { merge(sums, {2, x[i]}) }`
//! after:  `for i in n { merge(m, x[i]) }; if n > 0 { merge(sums, {2, result(m)}) }`
//!
//! In memory each merge waits for the last, where a merger has a total for each lane. A neutral
//! merge comes before the loop, so that a bad index still fails at once.

use rustc_hash::FxHashSet;
use weld_data::BuilderKind;
use weld_ir::{Func, Op, Region, Stmt, Val, Values};

use super::edit::{Writer, only_if};
use super::facts::Facts;

/// More would not stay in registers.
const MOST_CELLS: usize = 16;

/// Takes only outermost loops, since an inner one may be short. Returns whether any has changed.
pub fn total_fixed_cells(func: &mut Func) -> bool {
    let facts = Facts::of(func);
    in_region(&mut func.body, &mut func.values, &facts)
}

fn in_region(region: &mut Region, values: &mut Values, facts: &Facts) -> bool {
    let mut is_change = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        let fixed = if stmt.op == Op::For { fixed_merges(&stmt, values, facts) } else { vec![] };
        if (1..=MOST_CELLS).contains(&fixed.len()) {
            let out = Writer { values, stmts: &mut region.stmts, span: stmt.span };
            write_with_mergers(stmt, &fixed, facts, out);
            is_change = true;
            continue;
        }
        if matches!(stmt.op, Op::If | Op::Iterate) {
            stmt.regions.iter_mut().for_each(|inner| is_change |= in_region(inner, values, facts));
        }
        region.stmts.push(stmt);
    }
    is_change
}

/// Their positions in the loop's body.
fn fixed_merges(stmt: &Stmt, values: &Values, facts: &Facts) -> Vec<usize> {
    let body = &stmt.regions[0];
    let is_into_cell = |&at: &usize| {
        let Stmt { op, args, .. } = &body.stmts[at];
        *op == Op::Merge
            && matches!(values.ty(args[0]).as_builder(), Some(BuilderKind::VecMerger(..)))
    };
    let mut merges: Vec<_> = (0..body.stmts.len()).filter(is_into_cell).collect();
    if !merges.is_empty() {
        let outside: FxHashSet<_> = body.captures().into_iter().collect();
        let is_fixed = |val: Val| outside.contains(&val) || facts.integer(val).is_some();
        merges.retain(|&at| body.stmts[at].args[..2].iter().all(|&val| is_fixed(val)));
    }
    merges
}

fn write_with_mergers(mut stmt: Stmt, fixed: &[usize], facts: &Facts, mut out: Writer<'_>) {
    let (has_rows, mut after) = (out.exceeds(stmt.args[0], 0), Vec::new());
    for &at in fixed {
        let merge = &mut stmt.regions[0].stmts[at];
        let (cells, index) = (merge.args[0], merge.args.remove(1));
        let Some(BuilderKind::VecMerger(ty, op)) = out.values.ty(cells).as_builder() else {
            unreachable!("it has cells")
        };
        let index = facts.integer(index).map_or(index, |known| out.constant(known as i64));
        let scalars = ty.leaves().iter().filter_map(|leaf| leaf.ty.as_scalar());
        let neutral: Vec<_> = scalars.map(|scalar| out.constant(op.neutral(scalar))).collect();
        let (merger, total) = (
            out.value(Op::NewBuilder, &neutral, BuilderKind::Merger(ty, op)),
            out.values.fresh_leaves(ty),
        );
        merge.args[0] = merger;
        let guarded = |value: &[Val]| {
            let own = Stmt { args: [&[cells, index], value].concat(), ..merge.clone() };
            only_if(has_rows, true, vec![own], merge.span)
        };
        out.stmts.push(guarded(&neutral));
        let finish =
            Stmt { op: Op::Finish, args: vec![merger], results: total.clone(), ..merge.clone() };
        after.extend([finish, guarded(&total)]);
    }
    out.stmts.push(stmt);
    out.stmts.append(&mut after);
}
