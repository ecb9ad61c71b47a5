//! Starts a run of rows: computes its settled values, and finds where it ends.

use rustc_hash::FxHashMap;
use weld_data::Scalar;
use weld_ir::{BinaryOp, CompareOp, Op, Stmt, Val};

use super::Lower;
use super::analysis::{Bound, Runs};
use crate::kernel::{Arith, Reg, Test};

pub struct Run {
    pub first: Reg,
    pub end: Reg,
    /// Whether all of [`Runs::bounds`] hold in all its rows.
    pub is_inside: Reg,
    /// In its first row.
    values: FxHashMap<Val, Reg>,
}

/// Where a comparison puts the row in which its operands are equal.
#[derive(Clone, Copy, PartialEq)]
enum Tie {
    WithLess,
    WithGreater,
    Alone,
}

impl Lower<'_> {
    /// The run that starts at `first` and ends by `high`.
    pub(super) fn start_run(&mut self, runs: &Runs, index: Val, first: Reg, high: Reg) -> Run {
        let one = self.code.int(1);
        let mut reach = self.code.sub(self.code.sub(high, first), one);
        self.bind(&[index], &[first]);
        for stmt in &runs.settled {
            match stmt.op {
                // Its row may never get to it, so it must not fail here.
                Op::Binary(op) if self.facts.is_checked_division(stmt) => {
                    let (dividend, divisor) = (self.one(stmt.args[0]), self.one(stmt.args[1]));
                    let result =
                        self.divide(op, self.facts.scalar(stmt.args[0]), dividend, divisor);
                    self.bind(&stmt.results, &[result]);
                }
                _ => self.statement(stmt),
            }
            if let Some(own) = self.reach(runs, stmt) {
                reach = self.code.unsigned_min(reach, own);
            }
        }
        let is_inside = (runs.bounds.iter()).fold(self.code.literal(true.into()), |all, bound| {
            self.code.and(all, self.holds_throughout(runs, bound, reach))
        });
        let values = runs.settled.iter().map(|stmt| (stmt.results[0], self.one(stmt.results[0])));
        let end =
            if runs.has_cuts { self.code.add(first, self.code.add(reach, one)) } else { high };
        Run { first, end, is_inside, values: values.collect() }
    }

    /// Gives the settled values for the rows from `first` on.
    pub(super) fn advance_settled(&mut self, runs: &Runs, run: &Run, first: Reg) {
        let rows = self.code.sub(first, run.first);
        for val in runs.settled.iter().map(|stmt| stmt.results[0]) {
            let value = match runs.stride(val) {
                None | Some(0) => run.values[&val],
                Some(stride) => {
                    self.code.add(run.values[&val], self.code.mul(rows, self.code.int(stride)))
                }
            };
            self.bind(&[val], &[value]);
        }
    }

    /// Fails where a settled statement would have.
    pub(super) fn check_settled(&mut self, stmt: &Stmt) {
        if self.facts.is_checked_division(stmt) {
            let (dividend, divisor) = (self.one(stmt.args[0]), self.one(stmt.args[1]));
            self.check_divisor(self.facts.scalar(stmt.args[0]), dividend, divisor);
        }
    }

    /// For how many rows after the first a result keeps its stride, if not for all.
    fn reach(&mut self, runs: &Runs, stmt: &Stmt) -> Option<Reg> {
        use BinaryOp::*;
        let stride = |val: Val| runs.stride(val).unwrap_or(0);
        let (none, all) = (self.code.int(0), self.code.int(-1));
        if let (Op::Select, &[condition, yes, no]) = (&stmt.op, &stmt.args[..]) {
            let [yes, no] = [yes, no]
                .map(|side| if stride(side) == stride(stmt.results[0]) { all } else { none });
            return Some(self.code.select(self.one(condition), yes, no));
        }
        let side = stmt.args.iter().position(|&arg| stride(arg) != 0)?;
        let (moving, fixed) = (stmt.args[side], *stmt.args.get(1 - side)?);
        let (descends, [mut moving, mut fixed]) =
            (stride(moving) < 0, [moving, fixed].map(|val| self.one(val)));
        if descends {
            // The complement reverses the order, so from here on `moving` rises.
            [moving, fixed] = [moving, fixed].map(|reg| self.code.binary(Arith::Xor, reg, all));
        }
        let (to_fixed, to_overflow) =
            (self.code.sub(fixed, moving), self.code.sub(self.code.int(i64::MAX), moving));
        let (is_less, is_greater) =
            (self.code.test(Test::Lt, moving, fixed), self.code.test(Test::Lt, fixed, moving));
        let before_fixed = self.code.add(to_fixed, all);
        Some(match stmt.op {
            Op::Binary(Div | Rem) => {
                let rest = self.divide(Rem, Scalar::I64, moving, fixed);
                let code = &self.code;
                let is_plain =
                    code.and(code.test(Test::Le, none, moving), code.test(Test::Lt, none, fixed));
                let to_multiple = code.add(code.sub(fixed, rest), all);
                code.select(is_plain, code.unsigned_min(to_multiple, to_overflow), none)
            }
            Op::Binary(op @ (Min | Max)) if (op == Min) != descends => {
                self.code.select(is_greater, none, to_fixed)
            }
            Op::Binary(Min | Max) => self.code.select(is_less, none, to_overflow),
            Op::Compare(op) => {
                let tie = match op {
                    CompareOp::Eq | CompareOp::Ne => Tie::Alone,
                    _ if matches!(op, CompareOp::Le | CompareOp::Gt) ^ (side == 1) ^ descends => {
                        Tie::WithLess
                    }
                    _ => Tie::WithGreater,
                };
                let up_to = if tie == Tie::WithLess { to_fixed } else { before_fixed };
                let from = if tie == Tie::WithGreater {
                    to_overflow
                } else {
                    self.code.select(is_greater, to_overflow, none)
                };
                self.code.select(is_less, up_to, from)
            }
            _ => return None,
        })
    }

    fn holds_throughout(&self, runs: &Runs, bound: &Bound, reach: Reg) -> Reg {
        let (code, first, stride) =
            (&self.code, self.one(bound.index), runs.stride(bound.index).unwrap_or(0));
        let (_, len, _) = self.table(bound.container);
        let span = match stride.abs() {
            1 => reach,
            stride => code.binary(Arith::SaturatingMul, reach, code.int(stride)),
        };
        let room = if stride < 0 { code.add(first, code.int(1)) } else { code.sub(len, first) };
        let is_inside =
            code.and(code.test(Test::Below, first, len), code.test(Test::Below, span, room));
        bound.guards.iter().fold(is_inside, |holds, &(condition, truth)| {
            let condition = self.one(condition);
            code.or(holds, if truth { code.not(condition) } else { condition })
        })
    }
}
