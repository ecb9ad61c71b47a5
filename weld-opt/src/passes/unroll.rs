//! Writes out a short loop over a vector literal, so that the vector need not exist.
//!
//! before: `for x in [a, b] { merge(s, x * x) }`
//! after:  `merge(s, a * a); merge(s, b * b)`

use rustc_hash::FxHashSet;
use weld_ir::{Func, Op, Stmt, Val};

use super::edit::{Renames, Writer, each_region, size};
use super::facts::{Facts, holds};

const MOST_ITERATIONS: i128 = 16;
/// The most statements in all copies of the body together.
const MOST_STMTS: i128 = 256;

/// Returns whether any loop was written out.
pub fn unroll_literal_loops(func: &mut Func) -> bool {
    let facts = Facts::of(func);
    let mut literals = FxHashSet::default();
    let mut is_change = false;
    each_region(&mut func.body, &mut |region| {
        for stmt in std::mem::take(&mut region.stmts) {
            if stmt.op == Op::MakeVec {
                literals.insert(stmt.results[0]);
            }
            let Some(count) = unrolled_count(&stmt, &literals, &facts) else {
                region.stmts.push(stmt);
                continue;
            };
            is_change = true;
            let mut out =
                Writer { values: &mut func.values, stmts: &mut region.stmts, span: stmt.span };
            for index in 0..count {
                let (mut body, mut renames) = (stmt.regions[0].clone(), Renames::default());
                renames.insert(body.params.remove(0), out.constant(index));
                renames.refresh_within(&mut body, out.values);
                out.stmts.append(&mut body.stmts);
            }
        }
    });
    is_change
}

fn unrolled_count(stmt: &Stmt, literals: &FxHashSet<Val>, facts: &Facts) -> Option<i64> {
    let (Op::For, [body]) = (&stmt.op, &stmt.regions[..]) else { return None };
    let count = facts.integer(stmt.args[0]).filter(|&count| count <= MOST_ITERATIONS)?;
    let reads_literal = |inner: &Stmt| {
        inner.op == Op::Element
            && inner.args[1] == body.params[0]
            && literals.contains(&inner.args[0])
    };
    // Copies of an inner loop would each be compiled, and gain nothing.
    let is_flat = !body.any(&|inner| matches!(inner.op, Op::For | Op::Iterate | Op::Sort));
    (is_flat && holds(stmt, &reads_literal) && count * size(stmt) as i128 <= MOST_STMTS)
        .then_some(count as i64)
}
