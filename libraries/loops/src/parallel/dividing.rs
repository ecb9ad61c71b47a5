//! Writes the code around a divided loop.
//!
//! ```text
//! repeat:
//!     if it repays: run pieces from `at` on, join those that count, and learn `done` and `until`
//!     run the rounds `done..until` in order
//!     at = until
//! ```

use std::sync::Arc;

use super::cost::Amount;
use super::estimates::Estimates;
use super::roles::Role;
use super::targets::list_of;
use super::{Divider, Nesting, Plan, grouping, overflow};
use crate::build::{Build, Writer};
use crate::ir::{Block, End, Func, Stmt, Val};
use crate::op::{Comparison, Op, Plain};
use crate::runtime::{Division, Habits};
use crate::{Type, passes};

/// An outermost loop is entered once, so little is lost if a guess at its time is far too high.
const BENEFIT_OF_DOUBT: f64 = 30.0;

/// The rounds that a search takes before it first asks whether to divide.
const FIRST_STRETCH: i64 = 256;

impl Divider<'_> {
    pub(super) fn divide(
        &mut self,
        mut stmt: Stmt,
        plan: &Plan,
        nesting: Nesting,
        writer: &mut Writer,
    ) {
        let (from, to, results) = (stmt.args[0], stmt.args[1], stmt.results.clone());
        let native = plan.piece.for_machine(writer);
        let Estimates { gain, setup, has_guessed, .. } =
            Estimates::of(plan, &native, &stmt, writer);
        let gain = gain.times(
            if has_guessed && !nesting.is_repeated { BENEFIT_OF_DOUBT } else { 1.0 },
            writer,
        );
        let first = [&[from, writer.int(0)], &stmt.args[2..]].concat();
        writer.scope(&results, |writer, done| {
            writer.repeat(Op::While, &[], &first, |writer, again, _, params| {
                let rounds = Amount::of(writer, to).minus(Amount::of(writer, params[0]), writer);
                let would_repay = |writer: &mut Writer, gain: Amount| {
                    let gain = gain.val(writer);
                    writer.emit(Op::Repays, &[gain], Type::BOOL)
                };
                let net = rounds.times(gain, writer).minus(setup, writer);
                let (mut repays, mut until) = (would_repay(writer, net), to);
                if plan.piece.has_exit {
                    // An exit is often near the start, so the rounds so far must have repaid too.
                    let (done, least) =
                        (writer.plain(Plain::Sub, params[0], from), writer.int(FIRST_STRETCH));
                    let (stretch, left) = (
                        writer.plain(Plain::Max, done, least),
                        writer.plain(Plain::Sub, to, params[0]),
                    );
                    let is_short = writer.compare(Comparison::Lt, stretch, left);
                    let (pauses, end) = (
                        writer.select(repays, is_short, repays),
                        writer.plain(Plain::Add, params[0], stretch),
                    );
                    until = writer.select(pauses, end, to);
                    let so_far = Amount::of(writer, done).times(gain, writer);
                    let has_repaid = would_repay(writer, so_far);
                    repays = writer.select(repays, has_repaid, repays);
                }
                let alone = [&[params[0], until], &params[1..]].concat();
                let ahead = writer.when(repays, &alone, |writer| {
                    let mut block = writer.block(|writer| {
                        let ahead = self.run_ahead(&stmt, plan, native, &alone, writer);
                        End::Return(writer.tuple(&ahead))
                    });
                    block.rename(
                        &plan
                            .piece
                            .firsts
                            .iter()
                            .copied()
                            .zip(params[2..].iter().copied())
                            .collect(),
                    );
                    // The rest of a split loop may leave it.
                    let ahead = if plan.rest.is_some() {
                        inline(block, writer)
                    } else {
                        self.outline(block, writer)
                    };
                    writer.fields(ahead)
                });
                stmt.args = [&ahead[..2], &ahead[3..]].concat();
                stmt.results = results.iter().map(|&val| writer.values.like(val)).collect();
                let state = stmt.results.clone();
                writer.stmts.push(stmt);
                let sides =
                    [End::Jump(again, [&ahead[1..3], &state].concat()), End::Jump(done, state)];
                End::Branch(
                    writer.compare(Comparison::Lt, ahead[1], to),
                    sides.map(Block::ending).into(),
                )
            });
            End::Unreachable
        });
        writer.stmts.last_mut().expect("it was just added").results = results;
    }

    /// Makes a function of a block, which keeps the sequential code small and quick to compile.
    fn outline(&mut self, mut body: Block, writer: &mut Writer) -> Val {
        let ty = writer.ty(body.end.args()[0]);
        self.around.inline_constants(&mut body, writer);
        passes::simplify(&mut body, writer.values);
        let (params, number) = (body.captures(), self.around.callees.len() + self.helpers.len());
        let result = writer.emit(Op::Call(number), &params, ty);
        self.helpers.push(Func { params, body, values: writer.values.clone(), is_helper: true });
        result
    }

    /// `alone` is `done`, `until`, the setbacks so far and the state, as they are if no piece runs.
    /// It gives the same after the pieces.
    fn run_ahead(
        &mut self,
        stmt: &Stmt,
        plan: &Plan,
        native: Block,
        alone: &[Val],
        writer: &mut Writer,
    ) -> Vec<Val> {
        let (piece, &[at, to, setbacks], state) =
            (&plan.piece, alone.first_chunk().expect("it has them"), &alone[3..]);
        let mut may_start = writer.compare(Comparison::Lt, at, to);
        for (root, others) in
            piece.targets.iter().filter_map(|it| Some((it.root, it.apart_from.as_ref()?)))
        {
            let are_apart = writer.emit(Op::Apart, &[&[root], &others[..]].concat(), Type::BOOL);
            may_start = writer.select(may_start, are_apart, may_start);
        }
        if piece.is_seen(writer) {
            let has_room = overflow::has_room(writer, piece, state);
            may_start = writer.select(may_start, has_room, may_start);
        }
        writer.when(may_start, alone, |writer| {
            let (mut is_ready, one) = (writer.truth_value(true), writer.int(1));
            for &first in &piece.assumed {
                let (is_none, no) =
                    (writer.emit(Op::IsNone, &[first], Type::BOOL), writer.truth_value(false));
                is_ready = writer.select(is_none, no, is_ready);
            }
            let one_round = [&[at, writer.plain(Plain::Add, at, one), setbacks], state].concat();
            writer.when(is_ready, &one_round, |writer| {
                let Estimates { cost, setup, writes, .. } =
                    Estimates::of(plan, &native, stmt, writer);
                let [cost, setup, writes] = [cost, setup, writes].map(|amount| amount.val(writer));
                let captures: Vec<_> =
                    native.captures().into_iter().filter(|it| !piece.header.contains(it)).collect();
                let inputs = writer.tuple(&[&[at, to, at, to], &captures[..]].concat());
                let (divide, outcome) = self.register(plan, native, &captures, writer);
                let outcome =
                    writer.emit(divide, &[setbacks, cost, setup, writes, inputs], outcome);
                let fields = writer.fields(outcome);
                let count = writer.extent(fields[0], 0);
                let state = writer.count(count, state, |writer, position, state| {
                    let partial = writer.load(fields[0], &[position]);
                    plan.join(writer, partial, state)
                });
                plan.join_groups(writer, fields[0]);
                [&fields[1..], &state].concat()
            })
        })
    }

    /// Gives the operation that runs the pieces, and its type.
    fn register(
        &mut self,
        plan: &Plan,
        body: Block,
        captures: &[Val],
        writer: &mut Writer,
    ) -> (Op, Type) {
        let (piece, partial) = (&plan.piece, writer.ty(body.end.args()[0]));
        let partials = list_of(writer, &partial);
        let habits = Habits {
            has_exit: piece.has_exit,
            is_dealt: piece.targets.iter().any(|it| it.role.is_dealt()),
            hoards: plan.rest.is_some()
                || piece
                    .targets
                    .iter()
                    .any(|it| matches!(it.role, Role::Logged(_) | Role::OwnedByKey)),
            has_keys: piece.targets.iter().any(|it| matches!(it.role, Role::Keyed(..))),
        };
        let params = [&piece.header[..], captures].concat();
        let func = Func { params, body, values: writer.values.clone(), is_helper: false };
        let (callees, fragment) =
            (self.around.callees.clone(), plan.fragment.as_ref().map(|it| &it.0));
        self.divisions.push(Arc::new(Division::new(
            func,
            callees,
            writer.classes,
            &partial,
            fragment,
            habits,
        )));
        (
            Op::Divide(self.divisions.len() - 1),
            Type::Tuple([partials, Type::INT, Type::INT, Type::INT].into()),
        )
    }
}

fn inline(mut block: Block, writer: &mut Writer) -> Val {
    writer.stmts.append(&mut block.stmts);
    block.end.args()[0]
}

impl Plan {
    fn join_groups(&self, writer: &mut Writer, partials: Val) {
        let fields = 0..writer.classes.element(&writer.ty(partials)).parts().len();
        let private = self.piece.targets.iter().filter(|it| !it.is_in_place());
        for (target, field) in private.rev().zip(fields.rev()) {
            if let Role::Grouped(_) = target.role {
                grouping::join(writer, target.root, partials, field);
            }
        }
    }

    /// The state after the rounds of one more piece.
    fn join(&self, writer: &mut Writer, partial: Val, state: &[Val]) -> Vec<Val> {
        let (mut fields, mut state) = (writer.fields(partial).into_iter(), state.to_vec());
        let mut next = || fields.next().expect("the piece gives it");
        if let Some((promotion, numbers)) = &self.piece.promotion {
            let mut own: Vec<_> = numbers.iter().map(|&number| state[number]).collect();
            promotion
                .all
                .iter()
                .for_each(|promoted| promoted.join(writer, [next(), next()], &mut own));
            numbers.iter().zip(own).for_each(|(&number, new)| state[number] = new);
        }
        self.piece
            .targets
            .iter()
            .filter(|it| !it.is_in_place())
            .for_each(|target| target.join(writer, next()));
        self.rest.as_ref().map_or(state.clone(), |rest| rest.join(writer, next(), &state))
    }
}
