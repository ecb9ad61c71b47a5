//! Branches, `iterate`, checks and polling.

use weld_data::{BuilderKind, Scalar, Type};
use weld_ir::{BinaryOp, Check, CompareOp, MathFn, Op, Region, Stmt, Val};
use weld_runtime::abi::{Call, offset};

use super::Lower;
use super::analysis::{Cleanup, MergeCounts, Shape};
use super::loops::Rows;
use crate::kernel::{Block, Expr, Inst, Prim, Reg, Test, Var};

/// A masked branch with more operations than this is skipped when no lane takes it. For a shorter
/// one the test would cost more, since it is hard to predict.
const SKIP_FROM: usize = 24;

impl Lower<'_> {
    fn block(&mut self, body: impl FnOnce(&mut Self)) -> Block {
        self.code.open_block();
        body(self);
        self.code.close_block()
    }

    pub(super) fn either(
        &mut self,
        condition: Reg,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let (then, otherwise) = (self.block(then), self.block(otherwise));
        self.code.push(Inst::If { condition, then, otherwise, rarely: false });
    }

    /// Gives the registers of the side that was taken.
    pub(super) fn choose(
        &mut self,
        condition: Reg,
        then: impl FnOnce(&mut Self) -> Vec<Reg>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let mut results = Vec::new();
        let then = self.block(|this| {
            results.extend(then(this).into_iter().map(|reg| this.code.variable(reg)))
        });
        let otherwise = self.block(|this| {
            let regs = otherwise(this);
            this.set_all(&results, &regs);
        });
        self.code.push(Inst::If { condition, then, otherwise, rarely: false });
        self.get_all(&results)
    }

    pub(super) fn when(&mut self, condition: Reg, then: impl FnOnce(&mut Self)) {
        self.either(condition, then, |_| {});
    }

    pub(super) fn rarely(&mut self, condition: Reg, then: impl FnOnce(&mut Self)) {
        self.rarely_else(condition, then, |_| {});
    }

    pub(super) fn rarely_else(
        &mut self,
        condition: Reg,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let (then, otherwise) = (self.block(then), self.block(otherwise));
        self.code.push(Inst::If { condition, then, otherwise, rarely: true });
    }

    pub(super) fn repeat(&mut self, body: impl FnOnce(&mut Self)) {
        let body = self.block(body);
        self.code.push(Inst::Loop(body));
    }

    pub(super) fn get_all(&self, vars: &[Var]) -> Vec<Reg> {
        vars.iter().map(|&var| self.code.get(var)).collect()
    }

    pub(super) fn set_all(&self, vars: &[Var], values: &[Reg]) {
        vars.iter().zip(values).for_each(|(&var, &value)| self.code.set(var, value));
    }

    /// The address of the stop signal.
    pub(super) fn signal(&self) -> Reg {
        self.code.load(Prim::Address, crate::kernel::Function::TASK, offset::TASK_SIGNAL)
    }

    /// Stops here if the run was cancelled, or has failed elsewhere.
    pub(super) fn poll(&mut self, signal: Reg) {
        let raised = self.code.is_nonzero(self.code.define(Prim::I32, Expr::LoadShared(signal)));
        self.rarely(raised, |this| _ = this.try_call(Call::Poll, &[]));
    }

    pub(super) fn check(&mut self, check: Check, args: &[Val]) {
        let (holds, details) = (self.one(args[0]), self.parts_of(&args[1..]));
        match check {
            Check::Assert => self.require(holds, Call::FailAssertion, &[]),
            Check::Inside => self.require(holds, Call::FailBounds, &details),
            Check::KeyFound(ty) => self.require_or(holds, &details, |this, key| {
                let words = [this.type_number(ty), this.spill(ty, key)];
                this.code.call(Call::FailKey, &words);
            }),
        }
    }

    pub(super) fn branch(&mut self, stmt: &Stmt) -> Vec<Reg> {
        let condition = self.one(stmt.args[0]);
        let types = self.variable_types(&stmt.results);
        let results: Vec<_> =
            types.iter().map(|&ty| self.code.variable(self.code.constant(ty, 0))).collect();
        let take = |this: &mut Self, branch: &Region| {
            if this.branch_runs_by_lane(branch) {
                return this.branch_by_lane(branch);
            }
            let fetched = this.frame.share.as_ref().map(|share| share.fetched.clone());
            this.region(branch);
            // Rows that go another way must fetch for themselves.
            this.frame
                .share
                .iter_mut()
                .zip(fetched)
                .for_each(|(share, before)| share.fetched = before);
            this.parts_of(&branch.yields)
        };
        if !self.code.is_vector(condition) {
            let side = |this: &mut Self, which: usize| {
                let values = take(this, &stmt.regions[which]);
                this.set_all(&results, &values);
            };
            self.either(condition, |this| side(this, 0), |this| side(this, 1));
            return self.get_all(&results);
        }

        for (branch, is_first) in stmt.regions.iter().zip([true, false]) {
            let mask = self.running(if is_first { condition } else { self.code.not(condition) });
            let side = |this: &mut Self| {
                for (value, &result) in
                    this.with_mask(mask, |this| take(this, branch)).into_iter().zip(&results)
                {
                    let code = &this.code;
                    code.set(
                        result,
                        if is_first {
                            value
                        } else {
                            code.select(condition, code.get(result), value)
                        },
                    );
                }
            };
            if self.branch_runs_by_lane(branch) {
                // Saving registers costs it little, and the code around it then keeps them all.
                self.rarely(self.code.any(mask), side);
            } else if self.can_run_on_no_lanes(branch) {
                side(self);
            } else {
                self.when(self.code.any(mask), side);
            }
        }
        self.get_all(&results)
    }

    fn branch_runs_by_lane(&self, branch: &Region) -> bool {
        self.frame.lanes.as_ref().is_some_and(|lanes| lanes.widening.branch_runs_by_lane(branch))
    }

    /// Whether running a branch under an empty mask is harmless, and cheaper than a test.
    fn can_run_on_no_lanes(&self, branch: &Region) -> bool {
        let (mut operations, mut is_harmless) = (0, true);
        branch.walk(&mut |stmt| {
            operations += usize::from(!matches!(stmt.op, Op::Const(_)));
            // What is uniform is computed once and ignores the mask, so it must not be able to fail.
            is_harmless &= match stmt.op {
                Op::Binary(op) => !op.is_math() && !self.facts.is_checked_division(stmt),
                Op::Math(function) => function == MathFn::Sqrt,
                Op::Compare(_) | Op::Order => self.facts.ty(stmt.args[0]).is_flat(),
                Op::Element | Op::Lookup => self.is_vector(stmt.args[1]),
                Op::Merge => {
                    !matches!(self.facts.builder(stmt.args[0]), BuilderKind::VecMerger(..))
                }
                Op::Const(_) | Op::Unary(_) | Op::Cast | Op::Select | Op::Len | Op::If => true,
                Op::Peek | Op::Bit | Op::Word => true,
                _ => false,
            };
        });
        is_harmless && operations <= SKIP_FROM
    }

    /// Whether a value, once lowered, is sure to be in a vector register.
    fn is_vector(&self, val: Val) -> bool {
        self.shape(val) != Shape::Uniform
    }

    /// Those of an `iterate` that goes on while a counter from a constant is below a bound.
    fn counted_rounds(&self, stmt: &Stmt) -> Option<Rows> {
        let (facts, body) = (self.facts, &stmt.regions[0]);
        let (&again, next) = body.yields.split_last().filter(|_| self.frame.lanes.is_none())?;
        let test = facts.definition(again).filter(|it| it.op == Op::Compare(CompareOp::Lt))?;
        let at = next.iter().position(|&val| val == test.args[0])?;
        let step = facts.definition(next[at]).filter(|it| it.op == Op::Binary(BinaryOp::Add))?;
        let (first, bound) = (u32::try_from(facts.integer(stmt.args[at])?).ok()?, test.args[1]);
        let is_counted = step.args[0] == body.params[at]
            && facts.integer(step.args[1]) == Some(1)
            && facts.scalar(bound) == Scalar::I64
            && (facts.constant(bound).is_some() || body.captures().contains(&bound));
        let (code, first) = (&self.code, i64::from(first));
        is_counted.then(|| {
            let (first, bound) = (code.int(first), self.one(bound));
            let high =
                code.select(code.test(Test::Lt, first, bound), code.sub(bound, first), code.int(1));
            Rows { low: code.int(0), high, is_share: false }
        })
    }

    pub(super) fn iterate(&mut self, stmt: &Stmt) -> Vec<Reg> {
        let body = &stmt.regions[0];
        let (&again, next) = body.yields.split_last().expect("the body yields a flag");
        let state: Vec<_> =
            self.variable_types(&body.params).into_iter().map(|ty| self.code.declare(ty)).collect();
        self.set_all(&state, &self.parts_of(&stmt.args));
        let state_type = || Type::structure(stmt.results.iter().map(|&val| self.facts.ty(val)));
        let (cleanup, signal) = (self.lifetimes.cleanup(stmt), self.signal());

        // Lanes stop one by one, and each keeps what is used of its last state.
        let unfinished = self.is_vector(again).then(|| self.code.variable(self.all_running()));
        let round = |this: &mut Self| {
            let old = this.get_all(&state);
            this.bind(&body.params, &old);
            this.region(body);
            let mut new = this.parts_of(next);
            let mut again = this.one(again);
            if let Some(unfinished) = unfinished {
                let is_kept = stmt.results.iter().flat_map(|&val| {
                    std::iter::repeat_n(this.facts.is_used(val), this.prims_of(&[val]).len())
                });
                for ((new, old), _) in
                    new.iter_mut().zip(old).zip(is_kept).filter(|&(_, is_kept)| is_kept)
                {
                    *new = this.blend(*new, old);
                }
                again = this.running(again);
                this.code.set(unfinished, again);
            }
            this.set_all(&state, &new);
            this.reset_arena(stmt);
            this.code.break_if(this.code.not(this.code.any(again)));
            if let Some(Cleanup::Collect { arena, .. }) = cleanup {
                let words = [
                    this.code.size(arena),
                    this.type_number(state_type()),
                    this.spill(state_type(), &new),
                ];
                this.try_call(Call::Collect, &words);
            }
            this.poll(signal);
        };
        let merges = MergeCounts::of(body);
        let rounds = self.counted_rounds(stmt).map(|rounds| (&merges, rounds));
        if let Some((merges, rounds)) = rounds {
            self.reserve_for(body, merges, rounds.high);
        }
        self.with_builders_open(body, rounds, |this| {
            this.repeat(|this| match unfinished {
                Some(unfinished) => this.with_mask(this.code.get(unfinished), round),
                None => round(this),
            });
        });

        let last = self.get_all(&state);
        let Some(Cleanup::Collect { arena, exit_arena }) = cleanup else { return last };
        let (ty, place) = (self.type_number(state_type()), self.spill(state_type(), &last));
        self.try_call(
            Call::Evacuate,
            &[self.code.size(arena), self.code.size(exit_arena), ty, place],
        );
        self.load_value(state_type(), place)
    }

    /// Frees the temporaries of one round of a loop or comparator.
    pub(super) fn reset_arena(&self, scope: &Stmt) {
        if let Some(Cleanup::Reset(arena)) = self.lifetimes.cleanup(scope) {
            self.code.call(Call::Reset, &[self.code.size(arena)]);
        }
    }
}
