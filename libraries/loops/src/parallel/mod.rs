//! Finds the loops whose rounds can run apart, and makes them do so where that pays.
//!
//! A divided loop keeps its sequential form. Pieces run ahead of it, and those before the first that
//! gave up are joined in order. The sequential loop then runs the rounds of that piece, so it alone
//! raises, breaks or returns, at the very round at which CPython would.

mod accesses;
mod chains;
mod contests;
mod cost;
mod dividing;
mod estimates;
mod grouping;
mod overflow;
mod partitions;
mod piece;
mod regular;
mod report;
mod roles;
mod scores;
mod split;
mod states;
mod targets;
mod triangles;
mod updates;
mod vector;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::partitions::{Holder, State, states_over};
use self::piece::Piece;
use self::roles::Role;
use self::split::Rest;
pub use self::vector::as_builders;
use crate::build::Writer;
use crate::fragment::{self, Fragment};
use crate::front::Typed;
use crate::ir::{Block, Func, Place, Renaming, Stmt, Val};
use crate::op::Op;
use crate::runtime::Division;
use crate::{Class, Location, LoopReport, passes};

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
    fn of(callees: &[Func]) -> Surroundings {
        let (constants, called) = (FxHashMap::default(), accesses::written_by(callees));
        Surroundings { constants, called, callees: callees.into() }
    }

    fn enter(&mut self, func: &Func) {
        let is_cheap = |stmt: &&Stmt| match stmt.op {
            Op::Widen => func.values.constant(stmt.args[0]).is_some(),
            _ => matches!(stmt.op, Op::Const(_) | Op::Zero | Op::Extent(_)),
        };
        let cheap = func.body.all().into_iter().filter(is_cheap);
        self.constants = cheap.map(|stmt| (stmt.results[0], stmt.clone())).collect();
    }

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
    /// Its program for Weld, and the piece as that runs it.
    fragment: Option<(Fragment, Block)>,
}

struct Divider<'a> {
    around: Surroundings,
    locate: &'a dyn Fn(Place) -> Location,
    divisions: Vec<Arc<Division>>,
    /// The functions that start pieces and join their results.
    helpers: Vec<Func>,
    reports: Vec<LoopReport>,
}

pub fn divide_loops(
    typed: &mut Typed,
    locate: &dyn Fn(Place) -> Location,
) -> (Vec<Arc<Division>>, Vec<LoopReport>) {
    let Typed { entry, callees, classes } = typed;
    let around = Surroundings::of(callees);
    let mut divider =
        Divider { around, locate, divisions: Vec::new(), helpers: Vec::new(), reports: Vec::new() };
    for (number, func) in [entry].into_iter().chain(&mut *callees).enumerate() {
        divider.around.enter(func);
        let mut writer = Writer::new(&mut func.values, classes, Place::default());
        divider.block(
            &mut func.body,
            Nesting { is_repeated: number > 0, ..Nesting::default() },
            &mut writer,
        );
        passes::carry_stores(&mut func.body, &mut writer);
        passes::simplify(&mut func.body, &mut func.values);
    }
    callees.append(&mut divider.helpers);
    (divider.divisions, divider.reports)
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    /// The user's loops around it.
    depth: usize,
    is_repeated: bool,
    /// Whether Weld runs a loop around it, and so shares out this one too if it must.
    is_covered: bool,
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
                    is_covered: nesting.is_covered
                        || matches!(plan, Some(Ok((Plan { fragment: Some(_), .. }, None)))),
                };
                stmt.region
                    .iter_mut()
                    .for_each(|region| self.block(&mut region.block, inner, writer));
                writer.place = stmt.place;
                match plan {
                    Some(Ok((plan, _))) if !nesting.is_covered => {
                        self.divide(stmt, &plan, nesting, writer)
                    }
                    _ => writer.stmts.push(stmt),
                }
            }
        });
        block.end.sides_mut().iter_mut().for_each(|side| self.block(side, nesting, writer));
    }

    /// With what keeps the rest of a split loop in order.
    fn plan(&self, stmt: &Stmt, writer: &mut Writer) -> Result<(Plan, Option<Obstacle>), Obstacle> {
        let planned = |piece: Piece, rest, writer: &mut Writer| {
            let is_dealt = piece.targets.iter().any(|target| target.role.is_dealt());
            let body = (!is_dealt).then(|| vector::for_weld(&piece, writer)).flatten();
            let fragment = body.and_then(|body| {
                Some((
                    fragment::of_piece(&body, piece.header, writer.values, writer.classes)?,
                    body,
                ))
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
