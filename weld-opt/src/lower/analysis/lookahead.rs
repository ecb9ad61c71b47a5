//! Finds the places in large tables that a loop will reach some rows from now.

use rustc_hash::FxHashSet;
use weld_data::BuilderKind;
use weld_ir::{BinaryOp, Op, Region, Stmt, Val};

use super::Facts;
use super::early_probes::slice;

/// The most statements that are evaluated twice.
const LONGEST_SLICE: usize = 12;

/// Indices that come from the loop's own inputs by a few steps. Only a lookup among them can fail.
#[derive(Default)]
pub struct Lookahead<'a> {
    /// The statements that give the indices, from the loop's.
    pub slice: Vec<&'a Stmt>,
    pub targets: Vec<Target>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Target {
    /// A vector or a vecmerger.
    pub table: Val,
    pub index: Val,
    /// Whether the elements after that one are wanted too.
    pub is_row: bool,
}

fn is_indexed(facts: &Facts, stmt: &Stmt) -> bool {
    match stmt.op {
        Op::Merge => matches!(facts.builder(stmt.args[0]), BuilderKind::VecMerger(..)),
        _ => matches!(stmt.op, Op::Element | Op::Lookup | Op::Slice),
    }
}

impl<'a> Lookahead<'a> {
    pub fn of(facts: &Facts, body: &'a Region) -> Lookahead<'a> {
        let outside: FxHashSet<_> = body.captures().into_iter().collect();
        // What follows from the row's number, and of that what has been read from memory.
        let (mut known, mut read) = (FxHashSet::from_iter([body.params[0]]), FxHashSet::default());
        let (mut targets, mut steps) = (Vec::new(), Vec::new());
        for stmt in &body.stmts {
            let is_cheap = match stmt.op {
                Op::Binary(op) => op.is_trivial(),
                Op::Compare(_) => facts.ty(stmt.args[0]).as_scalar().is_some(),
                _ => matches!(stmt.op, Op::Cast | Op::Unary(_) | Op::Select),
            };
            let indexes = |stmt: &Stmt| is_indexed(facts, stmt) && outside.contains(&stmt.args[0]);
            if indexes(stmt) && read.contains(&stmt.args[1]) {
                let is_row = stmt.op == Op::Slice;
                targets.push(Target { table: stmt.args[0], index: stmt.args[1], is_row });
            } else if stmt.op == Op::For {
                for inner in stmt.regions[0].stmts.iter().filter(|it| indexes(it)) {
                    let sum = facts.definition(inner.args[1]);
                    let terms = sum.filter(|it| it.op == Op::Binary(BinaryOp::Add));
                    let first = terms.and_then(|it| it.args.iter().find(|it| read.contains(*it)));
                    let table = inner.args[0];
                    targets.extend(first.map(|&index| Target { table, index, is_row: true }));
                }
            } else {
                let is_read = indexes(stmt)
                    && match stmt.op {
                        Op::Element => stmt.args[1] == body.params[0],
                        Op::Lookup => known.contains(&stmt.args[1]),
                        _ => false,
                    };
                let is_known = |val: &Val| known.contains(val) || outside.contains(val);
                if is_read || (is_cheap && stmt.args.iter().all(is_known)) {
                    if is_read || stmt.args.iter().any(|val| read.contains(val)) {
                        read.extend(stmt.results.iter().copied());
                    }
                    known.extend(&stmt.results);
                    steps.push(stmt);
                }
            }
        }
        targets.dedup();
        let slice = slice(&steps, &Vec::from_iter(targets.iter().map(|target| target.index)));
        if slice.len() > LONGEST_SLICE {
            Lookahead::default()
        } else {
            Lookahead { slice, targets }
        }
    }
}
