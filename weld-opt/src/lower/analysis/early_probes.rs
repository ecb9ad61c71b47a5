//! Finds the lookups that every row of a loop makes with a key that is cheap to get beforehand.
//!
//! Those are made for many rows at once, so that their cache misses overlap whether or not the loop
//! is vectorized. A row that fails on the way to its key would have failed anyway.

use rustc_hash::FxHashSet;
use weld_ir::{Op, Region, Stmt, Val};
use weld_runtime::abi::MOST_PROBED_WORDS;

use super::Facts;

/// The most statements that are evaluated twice for one lookup.
const LONGEST_SLICE: usize = 24;
/// Each takes a few KiB of the stack, and a loop of its own.
const MOST_PROBES: usize = 8;

pub struct EarlyProbe<'a> {
    pub stmt: &'a Stmt,
    /// What gives its key from the loop's index. Any lookups in it are earlier ones of these.
    pub slice: Vec<&'a Stmt>,
}

pub fn early_probes<'a>(facts: &Facts, body: &'a Region) -> Vec<EarlyProbe<'a>> {
    let mut probes = Vec::new();
    if !body.stmts.iter().any(|stmt| stmt.op == Op::Probe) {
        return probes;
    }
    let (index, outside) = (body.params[0], FxHashSet::from_iter(body.captures()));
    let (mut known, mut varying) = (outside.clone(), FxHashSet::from_iter([index]));
    known.insert(index);
    // A check may be what keeps a later step from failing, and its error says more.
    let (mut steps, mut may_fail) = (Vec::new(), true);
    for stmt in &body.stmts {
        may_fail &= !matches!(stmt.op, Op::Check(_));
        if !stmt.args.iter().all(|arg| known.contains(arg)) {
            continue;
        }
        let varies = stmt.args.iter().any(|arg| varying.contains(arg));
        let is_step = match stmt.op {
            Op::Const(_) | Op::Cast | Op::Unary(_) | Op::Select | Op::Len => true,
            Op::Peek | Op::Bit | Op::Word => true,
            Op::Binary(op) => !op.is_math() && (may_fail || !facts.is_checked_division(stmt)),
            Op::Compare(_) => facts.ty(stmt.args[0]).is_flat(),
            Op::Element => outside.contains(&stmt.args[0]) && stmt.args[1] == index,
            Op::Lookup | Op::Slice => may_fail,
            Op::Probe
                if varies && outside.contains(&stmt.args[0]) && probes.len() < MOST_PROBES =>
            {
                let (_, value) = facts.ty(stmt.args[0]).as_dict().expect("it is a dictionary");
                let slice = slice(&steps, &stmt.args);
                let is_early =
                    slice.len() <= LONGEST_SLICE && value.size() <= 8 * MOST_PROBED_WORDS;
                probes.extend(is_early.then_some(EarlyProbe { stmt, slice }));
                is_early
            }
            _ => false,
        };
        if is_step {
            steps.push(stmt);
            known.extend(&stmt.results);
            varying.extend(stmt.results.iter().filter(|_| varies));
        }
    }
    probes
}

/// Those of the steps that lead to these values. What leads to a lookup is not needed again.
pub(super) fn slice<'a>(steps: &[&'a Stmt], values: &[Val]) -> Vec<&'a Stmt> {
    let (mut needed, mut slice) = (FxHashSet::from_iter(values.iter().copied()), Vec::new());
    for &stmt in steps.iter().rev() {
        if stmt.results.iter().any(|result| needed.contains(result)) {
            needed.extend(stmt.args.iter().filter(|_| stmt.op != Op::Probe));
            slice.push(stmt);
        }
    }
    slice.reverse();
    slice
}
