//! Finds the places in large tables that a loop will reach some rows from now.

use rustc_hash::FxHashSet;
use weld_data::BuilderKind;
use weld_ir::{Op, Region, Stmt, Val};

use super::Facts;

/// The most statements that are evaluated twice.
const LONGEST_SLICE: usize = 12;

/// Indices that come from the loop's own inputs by a few steps that cannot fail.
#[derive(Default)]
pub struct Lookahead<'a> {
    /// The statements that give the indices, from the loop's.
    pub slice: Vec<&'a Stmt>,
    /// Each vector or vecmerger, with an index into it.
    pub targets: Vec<(Val, Val)>,
}

impl<'a> Lookahead<'a> {
    pub fn of(facts: &Facts, body: &'a Region) -> Lookahead<'a> {
        let outside: FxHashSet<_> = body.captures().into_iter().collect();
        let (mut read, mut targets, mut steps) =
            (FxHashSet::<Val>::default(), Vec::new(), Vec::new());
        for stmt in &body.stmts {
            let is_known = |val: &Val| read.contains(val) || outside.contains(val);
            let is_cheap = match stmt.op {
                Op::Binary(op) => op.is_trivial(),
                Op::Compare(_) => facts.ty(stmt.args[0]).as_scalar().is_some(),
                _ => matches!(stmt.op, Op::Cast | Op::Unary(_) | Op::Select),
            };
            let is_indexed = match stmt.op {
                Op::Merge => matches!(facts.builder(stmt.args[0]), BuilderKind::VecMerger(..)),
                _ => matches!(stmt.op, Op::Element | Op::Lookup),
            };
            let is_indexed = is_indexed && outside.contains(&stmt.args[0]);
            if is_indexed && read.contains(&stmt.args[1]) {
                targets.push((stmt.args[0], stmt.args[1]));
            } else if (is_indexed && stmt.op == Op::Element && stmt.args[1] == body.params[0])
                || (is_cheap && stmt.args.iter().all(is_known))
            {
                read.extend(&stmt.results);
                steps.push(stmt);
            }
        }

        let mut needed: FxHashSet<_> = targets.iter().map(|&(_, index)| index).collect();
        let mut slice = Vec::new();
        for stmt in steps.into_iter().rev() {
            if stmt.results.iter().any(|result| needed.contains(result)) {
                needed.extend(&stmt.args);
                slice.push(stmt);
            }
        }
        slice.reverse();
        if slice.len() > LONGEST_SLICE {
            Lookahead::default()
        } else {
            Lookahead { slice, targets }
        }
    }
}
