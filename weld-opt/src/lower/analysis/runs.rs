//! Cuts a vectorized loop into *runs* of rows, within which its index arithmetic is linear.
//!
//! `i / n` is constant until the next multiple of `n`, `max(i - 1, 0)` grows by one once it has
//! left 0, and `i == n - 1` changes only twice. Within a run such a value is *settled*: it is
//! computed once, and grows by a fixed stride from row to row. So a stencil with clamped edges, a
//! broadcast and a view of a grid read consecutive memory, and need checks only at a run's ends.
//!
//! A run of one row fits any stride, so this is true for all data. It only pays for long runs.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::{BuilderKind, Scalar};
use weld_ir::{BinaryOp, Op, Region, Stmt, UnaryOp, Val};

use super::Facts;

/// Larger strides count as irregular, so that a stride times the lanes cannot overflow.
const LARGEST_STRIDE: u64 = 1 << 32;
/// Dividing by a smaller constant would leave most lanes of a run idle.
const LEAST_DIVISOR: i128 = 32;

#[derive(Default)]
pub struct Runs {
    /// The statements to evaluate at the start of a run, in order.
    pub settled: Vec<Stmt>,
    /// For their results and the loop's index. Any other value that they use is invariant.
    strides: FxHashMap<Val, i64>,
    /// Whether a run can be shorter than the loop.
    pub has_cuts: bool,
    pub bounds: Vec<Bound>,
    bounded: FxHashSet<(Val, Val)>,
}

/// An index that can be checked for a whole run.
pub struct Bound {
    /// A vector or a vecmerger.
    pub container: Val,
    pub index: Val,
    /// Settled conditions, each with the value that it must have for the index to be used.
    pub guards: Vec<(Val, bool)>,
}

/// The stride of a sum, a difference or a constant multiple of values with these strides.
pub fn linear_stride(
    facts: &Facts,
    stmt: &Stmt,
    stride: impl Fn(Val) -> Option<i64>,
) -> Option<i64> {
    let (Op::Binary(op), &[left, right]) = (&stmt.op, &stmt.args[..]) else { return None };
    let stride = |val: Val| stride(val).map(i128::from);
    let scaled = |val: Val, by: Val| Some(stride(val)? * facts.integer(by)?);
    let stride = match op {
        BinaryOp::Add => stride(left)? + stride(right)?,
        BinaryOp::Sub => stride(left)? - stride(right)?,
        BinaryOp::Mul => scaled(left, right).or_else(|| scaled(right, left))?,
        _ => return None,
    };
    (stride.unsigned_abs() <= LARGEST_STRIDE.into()).then_some(stride as i64)
}

impl Runs {
    pub fn of(facts: &Facts, body: &Region) -> Runs {
        let index = body.params[0];
        // Idle lanes cost such a body more than gathers do.
        let is_heavy =
            |stmt: &Stmt| matches!(stmt.op, Op::For | Op::Iterate) || facts.uses_table(stmt);
        let mut search = Search {
            facts,
            may_cut: !body.any(&is_heavy),
            invariant: body.captures().into_iter().collect(),
            strides: FxHashMap::from_iter([(index, 1)]),
            candidates: Vec::new(),
            needed: FxHashSet::from_iter([index]),
            bounds: Vec::new(),
            guards: Vec::new(),
        };
        search.region(body);

        let Search { mut strides, mut candidates, mut needed, bounds, .. } = search;
        for (stmt, _) in candidates.iter().rev() {
            if needed.contains(&stmt.results[0]) {
                needed.extend(&stmt.args);
            }
        }
        strides.retain(|val, _| needed.contains(val));
        candidates.retain(|(stmt, _)| needed.contains(&stmt.results[0]));
        let has_cuts = candidates.iter().any(|&(_, cuts)| cuts);
        let settled = candidates.into_iter().map(|(stmt, _)| stmt.clone()).collect();
        let bounded = bounds.iter().map(|bound| (bound.container, bound.index)).collect();
        Runs { settled, strides, has_cuts, bounds, bounded }
    }

    /// That of a settled value or the index.
    pub fn stride(&self, val: Val) -> Option<i64> {
        self.strides.get(&val).copied()
    }

    /// Whether this index is checked for whole runs.
    pub fn bounds(&self, container: Val, index: Val) -> bool {
        self.bounded.contains(&(container, index))
    }

    pub fn settles(&self, stmt: &Stmt) -> bool {
        matches!(stmt.results[..], [result] if self.strides.contains_key(&result))
    }
}

struct Search<'a> {
    facts: &'a Facts<'a>,
    may_cut: bool,
    invariant: FxHashSet<Val>,
    strides: FxHashMap<Val, i64>,
    /// What could be settled, and whether that ends runs.
    candidates: Vec<(&'a Stmt, bool)>,
    /// What is worth settling.
    needed: FxHashSet<Val>,
    bounds: Vec<Bound>,
    guards: Vec<(Val, bool)>,
}

impl<'a> Search<'a> {
    fn stride(&self, val: Val) -> Option<i64> {
        let is_invariant = self.invariant.contains(&val) || self.facts.constant(val).is_some();
        if is_invariant { Some(0) } else { self.strides.get(&val).copied() }
    }

    fn region(&mut self, region: &'a Region) {
        for stmt in &region.stmts {
            match stmt.op {
                Op::If => self.branch(stmt),
                Op::For | Op::Iterate => self.region(&stmt.regions[0]),
                Op::Element => self.access(stmt, false),
                Op::Lookup => self.access(stmt, true),
                Op::Merge
                    if matches!(self.facts.builder(stmt.args[0]), BuilderKind::VecMerger(..)) =>
                {
                    self.access(stmt, true);
                }
                _ => {
                    let Some((stride, cuts)) = self.settle(stmt) else { continue };
                    self.strides.insert(stmt.results[0], stride);
                    self.candidates.push((stmt, cuts));
                    // No vector unit divides such integers.
                    if cuts && self.facts.is_checked_division(stmt) {
                        self.needed.insert(stmt.results[0]);
                    }
                }
            }
        }
    }

    fn branch(&mut self, stmt: &'a Stmt) {
        let (condition, outer) = (stmt.args[0], self.guards.len());
        let reads =
            |branch: &Region| branch.any(&|inner| matches!(inner.op, Op::Element | Op::Lookup));
        let is_guard = self.stride(condition).is_some() && stmt.regions.iter().any(reads);
        for (branch, truth) in stmt.regions.iter().zip([true, false]) {
            if is_guard {
                self.needed.insert(condition);
                self.guards.push((condition, truth));
            }
            self.region(branch);
            self.guards.truncate(outer);
        }
    }

    fn access(&mut self, stmt: &Stmt, is_checked: bool) {
        let (container, index) = (stmt.args[0], stmt.args[1]);
        if self.stride(index).is_some() && self.invariant.contains(&container) {
            self.needed.insert(index);
            if is_checked {
                self.bounds.push(Bound { container, index, guards: self.guards.clone() });
            }
        }
    }

    /// The stride of a statement's result within a run, and whether it ends runs.
    fn settle(&self, stmt: &Stmt) -> Option<(i64, bool)> {
        use BinaryOp::*;
        if !matches!(stmt.op, Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select) {
            return None;
        }
        let is_index_or_truth =
            |&val: &Val| matches!(self.facts.ty(val).as_scalar(), Some(Scalar::I64 | Scalar::Bool));
        let strides: Vec<_> = (stmt.args.iter())
            .map(|arg| self.stride(*arg).filter(|_| is_index_or_truth(arg)))
            .collect::<Option<_>>()?;
        if let Some(stride) = linear_stride(self.facts, stmt, |val| self.stride(val)) {
            return Some((stride, false));
        }
        let stride = match (&stmt.op, &strides[..]) {
            _ if strides.iter().all(|&stride| stride == 0) => return Some((0, false)),
            (Op::Unary(UnaryOp::Neg), &[stride]) => return Some((-stride, false)),
            (Op::Select, &[_, yes, no]) if yes == no => return Some((yes, false)),
            (Op::Select, &[_, 1, _] | &[_, _, 1]) => 1,
            (Op::Binary(op @ (Div | Rem)), &[1, 0]) => {
                let is_large = self.facts.integer(stmt.args[1]).is_none_or(|n| n >= LEAST_DIVISOR);
                is_large.then_some(i64::from(*op == Rem))?
            }
            (Op::Binary(Min | Max), &[stride @ (1 | -1), 0] | &[0, stride @ (1 | -1)]) => stride,
            (Op::Compare(_), &[1 | -1, 0] | &[0, 1 | -1]) => 0,
            _ => return None,
        };
        self.may_cut.then_some((stride, true))
    }
}
