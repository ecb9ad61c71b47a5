//! Finds the loops whose rounds can run apart, and makes them do so where that pays.
//!
//! A divided loop keeps its sequential form. Pieces run ahead of it, and those before the first that
//! gave up are joined in order. The sequential loop then runs the rounds of that piece, so it alone
//! raises, breaks or returns, at the very round at which CPython would.

mod accesses;
mod chains;
mod containers;
mod cost;
mod piece;
mod regular;
mod report;
mod split;
mod states;
mod updates;
mod vector;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::containers::Role;
use self::cost::{Amount, Estimator};
use self::piece::{Piece, loop_in};
use self::split::Rest;
use crate::build::{Build, Writer};
use crate::fragment::{self, Fragment};
use crate::front::Typed;
use crate::ir::{Block, End, Func, Place, Renaming, Stmt, Val};
use crate::op::{Builder, Comparison, Op, Plain, Update};
use crate::runtime::{Division, Habits};
use crate::{Class, Flavor, Location, LoopReport, Type, passes};

/// How many times as fast a piece is expected to be, as machine code on all cores and as Weld's.
const SPEEDUPS: [f64; 2] = [2.0, 5.0];
/// An outermost loop is entered once, so little is lost if a guess at its time is far too high.
const BENEFIT_OF_DOUBT: f64 = 30.0;

/// Why the rounds of a loop cannot run apart.
#[derive(Clone, Copy)]
enum Obstacle {
    /// A variable that a round reads from the one before.
    Carried(Val),
    /// A variable or a container whose value depends on the order in which it is folded.
    Rounding(Val),
    /// A container in which a round may use what another writes.
    Shared(Val),
    /// An argument that shares memory with another, or with itself.
    Overlap(Val),
    /// No round goes on to the next.
    Idle,
}

/// What a loop is within.
struct Surroundings {
    /// The statements that are as cheap to repeat as their results are to pass.
    constants: FxHashMap<Val, Stmt>,
    /// The classes that recursive functions write to.
    called: FxHashSet<Class>,
    /// Those functions, with no loop divided.
    callees: Arc<[Func]>,
}

impl Surroundings {
    fn inline_constants(&self, body: &mut Block, writer: &mut Writer) {
        loop {
            let mut renaming = Renaming::default();
            let wanted: Vec<_> =
                body.captures().iter().filter_map(|val| self.constants.get(val)).collect();
            let copies: Vec<_> = wanted
                .into_iter()
                .map(|stmt| writer.values.copy(stmt, &mut Renaming::default()))
                .collect();
            let originals =
                body.captures().into_iter().filter(|val| self.constants.contains_key(val));
            renaming.extend(originals.zip(copies.iter().map(|copy| copy.results[0])));
            if copies.is_empty() {
                return;
            }
            body.rename(&renaming);
            body.stmts.splice(..0, copies);
        }
    }
}

/// How one loop is divided.
struct Plan {
    piece: Piece,
    rest: Option<Rest>,
    fragment: Option<Fragment>,
}

struct Divider<'a> {
    around: Surroundings,
    locate: &'a dyn Fn(Place) -> Location,
    divisions: Vec<Arc<Division>>,
    reports: Vec<LoopReport>,
}

pub fn divide_loops(
    typed: &mut Typed,
    locate: &dyn Fn(Place) -> Location,
) -> (Vec<Arc<Division>>, Vec<LoopReport>) {
    let Typed { entry, callees, classes } = typed;
    let around = Surroundings {
        constants: FxHashMap::default(),
        called: accesses::written_by(callees),
        callees: callees[..].into(),
    };
    let mut divider = Divider { around, locate, divisions: Vec::new(), reports: Vec::new() };
    for (number, func) in [entry].into_iter().chain(callees).enumerate() {
        let is_cheap = |stmt: &&Stmt| match stmt.op {
            Op::Widen => func.values.constant(stmt.args[0]).is_some(),
            _ => matches!(stmt.op, Op::Const(_) | Op::Zero | Op::Extent(_)),
        };
        divider.around.constants = func
            .body
            .all()
            .into_iter()
            .filter(is_cheap)
            .map(|stmt| (stmt.results[0], stmt.clone()))
            .collect();
        let mut writer = Writer::new(&mut func.values, classes, Place::default());
        divider.block(
            &mut func.body,
            Nesting { is_repeated: number > 0, ..Nesting::default() },
            &mut writer,
        );
        passes::simplify(&mut func.body, &mut func.values);
    }
    (divider.divisions, divider.reports)
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    /// The user's loops around it.
    depth: usize,
    is_repeated: bool,
}

impl Divider<'_> {
    fn block(&mut self, block: &mut Block, nesting: Nesting, writer: &mut Writer) {
        let stmts = std::mem::take(&mut block.stmts);
        (block.stmts, ()) = writer.aside(|writer| {
            for mut stmt in stmts {
                writer.place = stmt.place;
                let plan = (stmt.op == Op::For).then(|| self.plan(&stmt, writer));
                let is_users = stmt.is_loop() && !stmt.inside().is_implicit;
                if is_users {
                    let (is_parallel, reason) = report::describe(&stmt, plan.as_ref(), writer);
                    self.reports.push(LoopReport {
                        location: (self.locate)(stmt.place),
                        depth: nesting.depth,
                        is_parallel,
                        reason,
                    });
                }
                let inner = Nesting {
                    depth: nesting.depth + usize::from(is_users),
                    is_repeated: nesting.is_repeated || stmt.is_loop(),
                };
                stmt.region
                    .iter_mut()
                    .for_each(|region| self.block(&mut region.block, inner, writer));
                writer.place = stmt.place;
                match plan {
                    Some(Ok((plan, _))) => self.divide(stmt, plan, nesting, writer),
                    _ => writer.stmts.push(stmt),
                }
            }
        });
        block.end.sides_mut().iter_mut().for_each(|side| self.block(side, nesting, writer));
    }

    /// With what keeps the rest of a split loop in order.
    fn plan(&self, stmt: &Stmt, writer: &mut Writer) -> Result<(Plan, Option<Obstacle>), Obstacle> {
        let planned = |piece: Piece, rest, writer: &mut Writer| {
            let is_dealt = piece.targets.iter().any(|target| target.role == Role::OwnedByKey);
            let body = (!is_dealt).then(|| vector::for_weld(&piece, writer)).flatten();
            let fragment = body.and_then(|body| {
                fragment::of_piece(&body, piece.header, writer.values, writer.classes)
            });
            Plan { piece, rest, fragment }
        };
        let plan = match Piece::of(stmt, &self.around, true, writer) {
            Ok(piece) => planned(piece, None, writer),
            Err(obstacle) => {
                let (piece, rest) = split::split(stmt, &self.around, writer).ok_or(obstacle)?;
                return Ok((planned(piece, Some(rest), writer), Some(obstacle)));
            }
        };
        // Weld may still take the loop if it writes to private containers, and does so seldom.
        let is_nest = stmt.inside().block.all().iter().any(|inner| inner.is_loop());
        if plan.fragment.is_none()
            && is_nest
            && plan.piece.targets.iter().any(|target| target.role == Role::Owned)
        {
            let other = Piece::of(stmt, &self.around, false, writer).ok().filter(writes_seldom);
            if let Some(other) =
                other.map(|piece| planned(piece, None, writer)).filter(|it| it.fragment.is_some())
            {
                return Ok((other, None));
            }
        }
        Ok((plan, None))
    }

    fn divide(&mut self, mut stmt: Stmt, plan: Plan, nesting: Nesting, writer: &mut Writer) {
        let (from, to, results) = (stmt.args[0], stmt.args[1], stmt.results.clone());
        let native = plan.piece.for_machine(writer);
        let estimates = Estimates::of(&plan, &native, &stmt, writer);
        let doubt =
            if estimates.has_guessed && !nesting.is_repeated { BENEFIT_OF_DOUBT } else { 1.0 };
        let gain = estimates.gain.times(doubt, writer);
        let [cost, setup, writes] =
            [estimates.cost, estimates.setup, estimates.writes].map(|it| it.val(writer));

        let Plan { piece, rest, fragment } = plan;
        let captures: Vec<_> =
            native.captures().into_iter().filter(|val| !piece.header.contains(val)).collect();
        let partial =
            piece.body.end.args().first().map_or(Type::Tuple([].into()), |&val| writer.ty(val));
        let partials = writer.classes.fresh(Flavor::List);
        writer.classes.hold(partials, &partial).expect("a new class holds anything");
        let habits = Habits {
            has_exit: piece.has_exit,
            is_dealt: piece.targets.iter().any(|it| it.role == Role::OwnedByKey),
            has_keys: piece.targets.iter().any(|it| matches!(it.role, Role::Keyed(..))),
        };
        let func = Func {
            params: [&piece.header[..], &captures].concat(),
            body: native,
            values: writer.values.clone(),
        };
        self.divisions.push(Arc::new(Division::new(
            func,
            self.around.callees.clone(),
            writer.classes,
            &partial,
            fragment,
            habits,
        )));
        let (divide, outcome) = (
            Op::Divide(self.divisions.len() - 1),
            [Type::List(partials), Type::INT, Type::INT, Type::INT],
        );

        let join = |writer: &mut Writer, partial: Val, state: &[Val]| {
            let (mut fields, mut state) = (writer.fields(partial).into_iter(), state.to_vec());
            let mut next = || fields.next().expect("the piece gives it");
            if let Some((promotion, numbers)) = &piece.promotion {
                let mut own: Vec<_> = numbers.iter().map(|&number| state[number]).collect();
                promotion
                    .all
                    .iter()
                    .for_each(|promoted| promoted.join(writer, [next(), next()], &mut own));
                numbers.iter().zip(own).for_each(|(&number, new)| state[number] = new);
            }
            piece
                .targets
                .iter()
                .filter(|target| !target.is_in_place())
                .for_each(|target| target.join(writer, next()));
            rest.as_ref().map_or(state.clone(), |rest| rest.join(writer, next(), &state))
        };
        // Gives the rounds that are left to run in order, the setbacks so far, and the state.
        let run_ahead = |writer: &mut Writer, at: Val, setbacks: Val, state: &[Val]| {
            let rounds = Amount::of(writer, to).minus(Amount::of(writer, at), writer);
            let gain = rounds.times(gain, writer).minus(estimates.setup, writer).val(writer);
            let (repays, alone) = (
                writer.emit(Op::Repays, &[gain], Type::BOOL),
                [&[at, to, setbacks], state].concat(),
            );
            writer.when(repays, &alone, |writer| {
                let mut may_start = writer.compare(Comparison::Lt, at, to);
                for (root, others) in
                    piece.targets.iter().filter_map(|it| Some((it.root, it.apart_from.as_ref()?)))
                {
                    let args: Vec<_> = [root].iter().chain(others).copied().collect();
                    let are_apart = writer.emit(Op::Apart, &args, Type::BOOL);
                    may_start = writer.select(may_start, are_apart, may_start);
                }
                writer.when(may_start, &alone, |writer| {
                    let (mut is_ready, one) = (writer.truth_value(true), writer.int(1));
                    for &first in &piece.assumed {
                        let (is_none, no) = (
                            writer.emit(Op::IsNone, &[first], Type::BOOL),
                            writer.truth_value(false),
                        );
                        is_ready = writer.select(is_none, no, is_ready);
                    }
                    let one_round =
                        [&[at, writer.plain(Plain::Add, at, one), setbacks], state].concat();
                    writer.when(is_ready, &one_round, |writer| {
                        let inputs: Vec<_> =
                            [at, to, at, to].into_iter().chain(captures.iter().copied()).collect();
                        let args = [setbacks, cost, setup, writes, writer.tuple(&inputs)];
                        let outcome = writer.emit(divide, &args, Type::Tuple(outcome.into()));
                        let fields = writer.fields(outcome);
                        let count = writer.extent(fields[0], 0);
                        let state = writer.count(count, state, |writer, position, state| {
                            let partial = writer.load(fields[0], &[position]);
                            join(writer, partial, state)
                        });
                        [&fields[1..], &state].concat()
                    })
                })
            })
        };
        let first = [&[from, writer.int(0)], &stmt.args[2..]].concat();
        writer.scope(&results, |writer, done| {
            writer.repeat(Op::While, &[], &first, |writer, again, _, params| {
                let (stmts, ahead) =
                    writer.aside(|writer| run_ahead(writer, params[0], params[1], &params[2..]));
                let mut block = Block { stmts, end: End::Unreachable };
                block.rename(
                    &piece.firsts.iter().copied().zip(params[2..].iter().copied()).collect(),
                );
                writer.stmts = block.stmts;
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
}

/// Whether the private containers get far fewer elements than the piece has innermost rounds.
fn writes_seldom(piece: &Piece) -> bool {
    fn deepest(block: &Block, test: &dyn Fn(&Stmt) -> bool) -> Option<usize> {
        let within = |stmt: &Stmt| {
            stmt.block().map_or(test(stmt).then_some(0), |it| {
                Some(deepest(it, test)? + usize::from(stmt.is_loop()))
            })
        };
        block
            .stmts
            .iter()
            .filter_map(within)
            .chain(block.end.sides().iter().filter_map(|it| deepest(it, test)))
            .max()
    }
    let depth = deepest(&piece.body, &|_| true);
    piece.targets.iter().all(|target| match target.role {
        Role::Table(_, rank) => Some(rank) < depth,
        _ => {
            deepest(&piece.body, &|stmt| stmt.op.writes() && stmt.args[0] == target.private) < depth
        }
    })
}

/// In nanoseconds, but for the bytes written.
struct Estimates {
    /// Of one round as a piece runs it.
    cost: Amount,
    /// What dividing saves of one round.
    gain: Amount,
    /// What each piece costs besides its rounds.
    setup: Amount,
    /// The bytes that one round leaves for the pieces to hold.
    writes: Amount,
    has_guessed: bool,
}

impl Estimates {
    fn of(plan: &Plan, native: &Block, stmt: &Stmt, writer: &mut Writer) -> Estimates {
        let piece = &plan.piece;
        let known = piece
            .header
            .iter()
            .zip(&stmt.args[..2])
            .chain(piece.firsts.iter().zip(&stmt.args[2..]));
        let mut estimator =
            Estimator::new(&piece.body, known.map(|(&own, &outer)| (own, outer)).collect());
        let empty = Block::default();
        let round = loop_in(&piece.body).map_or(&empty, |at| &piece.body.stmts[at].inside().block);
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
        let extra = estimator.total(round, writer, &|stmt, writer| match (role(stmt), &stmt.op) {
            (Some(Role::Logged(_)), _) => 1.0,
            (Some(Role::Appended), _) => 0.3,
            (Some(Role::Keyed(Update::Last | Update::First, _)), _) => {
                if writer.ty(stmt.args[2]) == Type::None {
                    3.0
                } else {
                    7.0
                }
            }
            (Some(Role::Keyed(Update::Collect, _)), _) => 2.0,
            (_, Op::Store) if undoes => 1.5,
            (_, Op::Append) if plan.rest.is_some() => 2.0,
            _ => 0.0,
        });
        let is_dealt = piece.targets.iter().any(|it| it.role == Role::OwnedByKey);
        let extra = extra.plus(if is_dealt { 8.0 } else { 0.0 }.into(), writer);
        let saved = cost.times(1.0 - 1.0 / SPEEDUPS[usize::from(plan.fragment.is_some())], writer);

        let held: Vec<_> = piece
            .body
            .all()
            .into_iter()
            .filter(|it| matches!(it.op, Op::Open(Builder::Best(_) | Builder::Last)))
            .map(|it| it.results[0])
            .collect();
        let writes = estimator.total(round, writer, &|stmt, writer| match (role(stmt), &stmt.op) {
            (Some(Role::Table(..) | Role::Keyed(..)), _) => 0.0,
            (Some(_), _) => {
                crate::Layout::of(&writer.ty(stmt.args[stmt.args.len() - 1]), writer.classes).size
                    as f64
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
