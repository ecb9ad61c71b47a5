//! What dividing a loop costs and saves.

use super::Plan;
use super::cost::{self, Amount, Estimator};
use super::piece::loop_in;
use super::roles::Role;
use crate::Type;
use crate::build::{Build, Writer};
use crate::ir::{Block, Definitions, Stmt, Val};
use crate::op::{Builder, Op, Operator, Plain, Update};

/// How many times as fast a piece is expected to be, as machine code on all cores and as Weld's.
const SPEEDUPS: [f64; 2] = [2.0, 5.0];

fn round_of(body: &Block) -> &Block {
    loop_in(body).map_or(body, |at| &body.stmts[at].inside().block)
}

/// Whether it is the index of a loop, plus or minus something else.
fn follows_index(position: Val, definitions: &Definitions<'_>, depth: usize) -> bool {
    let follows = |&operand: &Val| depth > 0 && follows_index(operand, definitions, depth - 1);
    definitions.of(position).is_some_and(|stmt| match stmt.op {
        Op::For => stmt.inside().params[0] == position,
        Op::Position { .. } => follows(&stmt.args[0]),
        Op::Binary(Operator::Add | Operator::Sub) | Op::Plain(Plain::Add | Plain::Sub) => {
            stmt.args.iter().any(follows)
        }
        _ => false,
    })
}

/// In nanoseconds, but for the bytes written.
pub struct Estimates {
    /// Of one round as a piece runs it.
    pub cost: Amount,
    /// What dividing saves of one round.
    pub gain: Amount,
    /// What each piece costs besides its rounds.
    pub setup: Amount,
    /// The bytes that one round leaves for the pieces to hold.
    pub writes: Amount,
    pub has_guessed: bool,
}

impl Estimates {
    pub fn of(plan: &Plan, native: &Block, stmt: &Stmt, writer: &mut Writer) -> Estimates {
        let piece = &plan.piece;
        let known = piece
            .header
            .iter()
            .zip(&stmt.args[..2])
            .chain(piece.firsts.iter().zip(&stmt.args[2..]));
        let known: Vec<_> = known.map(|(&own, &outer)| (own, outer)).collect();
        let (mut estimator, round) =
            (Estimator::new(&piece.body, known.clone()), round_of(&piece.body));
        let cost = estimator.total(round, writer, &cost::time).plus(0.3.into(), writer);
        let role = |stmt: &Stmt| {
            piece
                .targets
                .iter()
                .find(|it| stmt.op.writes() && it.private == stmt.args[0])
                .map(|it| &it.role)
        };
        let undoes =
            plan.fragment.is_none() && native.all().iter().any(|stmt| stmt.op == Op::Remember);
        let definitions = piece.body.definitions();
        let is_consecutive =
            |store: &Stmt| follows_index(store.args[store.args.len() - 2], &definitions, 6);
        let extra = estimator.total(round, writer, &|stmt, writer| match (role(stmt), &stmt.op) {
            (Some(Role::Logged(_)), _) => 1.0,
            (Some(Role::Appended), _) => 0.3,
            (Some(Role::Keyed(Update::Last | Update::First, _)), _) => {
                if writer.ty(stmt.args[2]) == Type::None { 3.0 } else { 7.0 }
            }
            (Some(Role::Keyed(Update::Collect, _)), _) => 2.0,
            (_, Op::Store) if undoes => 1.5,
            // Weld's results are copied to their places, and with gaps that goes one by one.
            (_, Op::Store) if plan.fragment.is_some() && !is_consecutive(stmt) => 1.5,
            (_, Op::Append) if plan.rest.is_some() => 2.0,
            _ => 0.0,
        });
        let is_dealt = piece.targets.iter().any(|it| it.role.is_dealt());
        let extra = extra.plus(if is_dealt { 8.0 } else { 0.0 }.into(), writer);
        let saved = cost.times(1.0 - 1.0 / SPEEDUPS[usize::from(plan.fragment.is_some())], writer);

        let body = plan.fragment.as_ref().map_or(&piece.body, |it| &it.1);
        let is_held = |it: &&Stmt| matches!(it.op, Op::Open(Builder::Best(_) | Builder::Last));
        let held: Vec<_> = body.stmts.iter().filter(is_held).map(|it| it.results[0]).collect();
        let writes =
            Estimator::new(body, known).total(round_of(body), writer, &|stmt, writer| match (
                role(stmt),
                &stmt.op,
            ) {
                (Some(Role::Table(..) | Role::Keyed(..) | Role::Grouped(_)), _) => 0.0,
                (Some(_), _) => {
                    crate::Layout::of(&writer.ty(stmt.args[stmt.args.len() - 1]), writer.classes)
                        .size as f64
                }
                (_, Op::Append) if plan.rest.is_some() => 16.0,
                (_, Op::Merge) if held.contains(&stmt.args[0]) => 16.0,
                _ => 0.0,
            });
        let mut setup = Amount::default();
        for target in piece.targets.iter().filter(|it| !piece.firsts.contains(&it.root)) {
            let cells = target
                .measure(writer)
                .into_iter()
                .map(|extent| Amount::of(writer, extent))
                .collect::<Vec<_>>();
            setup = cells
                .into_iter()
                .reduce(|a, b| a.times(b, writer))
                .unwrap_or_default()
                .plus(setup, writer);
            if target.apart_from.is_some()
                && writer.classes.element(&writer.ty(target.root)).has_pointers()
            {
                let rows = writer.extent(target.root, 0);
                setup = Amount::of(writer, rows).times(10.0, writer).plus(setup, writer);
            }
        }
        Estimates {
            cost,
            gain: saved.minus(extra, writer),
            setup,
            writes,
            has_guessed: estimator.has_guessed,
        }
    }
}
