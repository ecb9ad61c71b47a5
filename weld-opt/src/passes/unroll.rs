//! Writes out short loops whose length is a constant.
//!
//! before: `for x in [a, b] { merge(s, x * x) }`
//! after:  `merge(s, a * a); merge(s, b * b)`
//!
//! A vector literal then need not exist, and the loop around can be vectorized as a flat one.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::Literal;
use weld_ir::{Func, Op, Region, Stmt, Val, Values, eval};

use super::edit::{Renames, Writer, each_region, is_builder, size};
use super::facts::{Facts, holds};

const MOST_OVER_A_LITERAL: i128 = 16;
/// A longer loop would fill a vector register itself.
pub const MOST_INNER_ITERATIONS: i128 = 7;
const MOST_ROUNDS: usize = 8;
/// The most statements in all copies of the body together.
const MOST_STMTS: usize = 256;

/// Writes out loops over literals, and inner loops. Returns whether there were any.
pub fn unroll_short_loops(func: &mut Func) -> bool {
    let facts = Facts::of(func);
    let mut unroller = Unroller { facts, literals: FxHashSet::default(), is_change: false };
    unroller.region(&mut func.body, &mut func.values, false);
    unroller.is_change
}

struct Unroller {
    facts: Facts,
    literals: FxHashSet<Val>,
    is_change: bool,
}

impl Unroller {
    fn region(&mut self, region: &mut Region, values: &mut Values, is_in_for: bool) {
        for mut stmt in std::mem::take(&mut region.stmts) {
            if stmt.op == Op::MakeVec {
                self.literals.insert(stmt.results[0]);
            }
            let Some(count) = self.unrolled_count(&stmt, is_in_for) else {
                let is_in_for = is_in_for || stmt.op == Op::For;
                stmt.regions.iter_mut().for_each(|inner| self.region(inner, values, is_in_for));
                region.stmts.push(stmt);
                continue;
            };
            self.is_change = true;
            let mut out = Writer { values, stmts: &mut region.stmts, span: stmt.span };
            for index in 0..count {
                let index = out.constant(index);
                out.inline(&stmt.regions[0], &[index]);
            }
        }
    }

    fn unrolled_count(&self, stmt: &Stmt, is_in_for: bool) -> Option<i64> {
        let (Op::For, [body]) = (&stmt.op, &stmt.regions[..]) else { return None };
        let count = self.facts.integer(stmt.args[0]).filter(|&n| n <= MOST_OVER_A_LITERAL)?;
        let reads_literal = |inner: &Stmt| {
            inner.op == Op::Element
                && inner.args[1] == body.params[0]
                && self.literals.contains(&inner.args[0])
        };
        let pays = (is_in_for && count <= MOST_INNER_ITERATIONS) || holds(stmt, &reads_literal);
        (pays && is_flat(body) && count as usize * size(stmt) <= MOST_STMTS).then_some(count as i64)
    }
}

/// Copies of an inner loop would each be compiled, and gain nothing.
fn is_flat(body: &Region) -> bool {
    !body.any(&|inner| matches!(inner.op, Op::For | Op::Iterate | Op::Sort))
}

/// Writes out each `iterate` that constants stop after a few rounds, such as the one that takes an
/// index of `nditer` apart. Returns whether there were any.
pub fn unroll_counted_iterates(func: &mut Func) -> bool {
    let (mut constants, mut renames) = (FxHashMap::default(), Renames::default());
    let mut is_change = false;
    each_region(&mut func.body, &mut |region| {
        for mut stmt in std::mem::take(&mut region.stmts) {
            if let Op::Const(literal) = stmt.op {
                constants.insert(stmt.results[0], literal);
            }
            let Some(rounds) = count_rounds(&stmt, &constants, &func.values) else {
                region.stmts.push(stmt);
                continue;
            };
            is_change = true;
            let mut out =
                Writer { values: &mut func.values, stmts: &mut region.stmts, span: stmt.span };
            for _ in 0..rounds {
                stmt.args = out.inline(&stmt.regions[0], &stmt.args);
                stmt.args.pop();
            }
            renames.insert_all(&stmt.results, &stmt.args);
        }
    });
    renames.apply_within(&mut func.body);
    is_change
}

/// Runs as much of an `iterate` as constants decide.
fn count_rounds(
    stmt: &Stmt,
    constants: &FxHashMap<Val, Literal>,
    values: &Values,
) -> Option<usize> {
    let (Op::Iterate, [body]) = (&stmt.op, &stmt.regions[..]) else { return None };
    if !is_flat(body) || stmt.args.iter().any(|&arg| is_builder(values, arg)) {
        return None;
    }
    let mut state: Vec<_> = stmt.args.iter().map(|arg| constants.get(arg).copied()).collect();
    (1..=MOST_ROUNDS.min(MOST_STMTS / size(stmt))).find_map(|round| {
        let mut known: FxHashMap<_, _> = body.params.iter().copied().zip(state.clone()).collect();
        let get = |known: &FxHashMap<Val, Option<Literal>>, val: &Val| {
            known.get(val).copied().flatten().or(constants.get(val).copied())
        };
        for inner in body.stmts.iter().filter(|inner| inner.args.len() == 2) {
            let operands = get(&known, &inner.args[0]).zip(get(&known, &inner.args[1]));
            let integers = operands.filter(|(a, _)| !a.scalar().is_float());
            let result = integers.and_then(|(a, b)| match inner.op {
                Op::Binary(op) => eval::binary(op, a, b).ok(),
                Op::Compare(op) => Some(eval::compare(op, a, b).into()),
                _ => None,
            });
            known.extend(result.map(|_| (inner.results[0], result)));
        }
        state = body.yields.iter().map(|val| get(&known, val)).collect();
        match state.pop().flatten() {
            Some(again) if again == true.into() => None,
            again => Some(again.map(|_| round)),
        }
    })?
}
