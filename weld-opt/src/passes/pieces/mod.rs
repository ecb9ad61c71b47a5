//! Parts a program into what it does for a piece of its rows, and what is left to do after all pieces.
//!
//! before: `|v, k| sum(map(v, |e| e * k)) / f64(len(v))`, where `v` comes in pieces
//! piece:  `|v, k, low, high, rows| {[sum(map(v, |e| e * k))], [len(v)]}`
//! ending: `|k, parts| sum(parts.$0) / f64(sum(parts.$1))`, on the joined vectors of all pieces
//!
//! A piece is the part `low..high` of `rows` equal parts of each loop, and is never empty. All that
//! this takes for granted is checked as the piece runs: that the counts divide so, and that a read
//! stays within the piece. So a piece may fail where the whole program would not.

mod ending;
mod piece;
mod rows;

use rustc_hash::FxHashMap;
use weld_data::BuilderKind;
use weld_ir::{Func, Op, Stmt, Val};

pub use self::rows::Factor;
use super::facts::{holds, is_heavy};
use super::{remove_dead_code, simplify};

pub struct Parted {
    /// It takes the program's parameters, and then `low`, `high` and `rows`.
    pub piece: Func,
    /// It takes the parameters that do not come in pieces, and then the struct of the joined vectors.
    /// Without it, a piece gives a piece of the result.
    pub ending: Option<Func>,
    /// Whether that has the same number of elements for each row.
    pub is_even: bool,
    /// The factors of the result's length, if they show without a run.
    pub length: Option<Vec<Factor>>,
    /// Whether a piece reads `low`, `high` or `rows`.
    pub needs_place: bool,
}

/// What a value outside all loops is to a piece.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The same in every piece.
    Whole,
    /// A part of a vector.
    Part { is_even: bool },
    /// The length of such a vector.
    Length { is_even: bool },
    /// A builder that each piece has one of.
    Builder,
    /// Known only after all pieces.
    Late,
}

/// The program, with the role of each value.
struct Sorted {
    func: Func,
    roles: FxHashMap<Val, Role>,
}

/// Nothing unless it goes through the vectors that come in pieces row by row. `is_piped` tells those
/// among its parameters. Recurses on the nesting.
pub fn part(func: &Func, is_piped: &[bool]) -> Option<Parted> {
    let mut func = func.clone();
    simplify(&mut func);
    remove_dead_code(&mut func);
    let flags = func.params.iter().zip(is_piped);
    let flags =
        flags.flat_map(|(param, &is_piped)| param.ty.leaves().iter().map(move |_| is_piped));
    let role = |is_piped| if is_piped { Role::Part { is_even: true } } else { Role::Whole };
    let roles = func.body.params.iter().copied().zip(flags.map(role)).collect();
    let mut sorted = Sorted { func, roles };
    for at in 0..sorted.func.body.stmts.len() {
        let stmt = &sorted.func.body.stmts[at];
        let role = sorted.role_of(stmt)?;
        sorted.roles.extend(stmt.results.iter().map(|&result| (result, role)));
    }

    let body = &sorted.func.body;
    let is_late = |stmt: &Stmt| stmt.results.iter().any(|it| sorted.roles[it] == Role::Late);
    let direct = match body.yields[..] {
        [only] if sorted.func.result.element().is_some() && !body.stmts.iter().any(is_late) => {
            Some(only).filter(|only| matches!(sorted.roles[only], Role::Part { .. }))
        }
        _ => None,
    };
    let direct = direct.filter(|_| !body.stmts.iter().any(|stmt| sorted.is_late_effect(stmt)));
    let (ending, handed) = match direct {
        Some(vector) => (None, vec![vector]),
        None => ending::write(&sorted, is_piped).map(|(func, handed)| (Some(func), handed))?,
    };
    let (piece, needs_place) = piece::write(&sorted, &handed, ending.is_none())?;
    let is_even = direct.is_some_and(|it| sorted.roles[&it] == Role::Part { is_even: true });
    let length = direct.filter(|_| is_even).and_then(|vector| rows::length(&sorted.func, vector));
    Some(Parted { piece, ending, is_even, length, needs_place })
}

impl Sorted {
    /// That of its results. Nothing if it keeps the program from being parted.
    fn role_of(&self, stmt: &Stmt) -> Option<Role> {
        let roles: Vec<_> = stmt.inputs().iter().map(|input| self.roles[input]).collect();
        let builder = |val: Val| self.func.values.ty(val).as_builder();
        let is_even = |role: &Role| *role != Role::Length { is_even: false };
        match (&stmt.op, &roles[..]) {
            (Op::Len, &[Role::Part { is_even }]) => Some(Role::Length { is_even }),
            (Op::SameCount, [Role::Length { .. }, Role::Length { .. } | Role::Whole])
            | (Op::SameCount, [Role::Whole, Role::Length { .. }]) => {
                let is_even =
                    (is_even(&roles[0]) == is_even(&roles[1])).then(|| is_even(&roles[0]));
                Some(Role::Length { is_even: is_even? })
            }
            (Op::NewBuilder, []) => match builder(stmt.results[0])? {
                BuilderKind::Group(..) | BuilderKind::VecMerger(..) => None,
                _ => Some(Role::Builder),
            },
            (Op::Finish, [Role::Builder]) => match builder(stmt.args[0])? {
                BuilderKind::Vec(_) => {
                    let filler = rows::filler(&self.func.body, stmt.args[0])?;
                    let has_even_count = is_even(&self.roles[&filler.args[0]]);
                    let is_even = has_even_count && rows::merges_evenly(filler, stmt.args[0]);
                    Some(Role::Part { is_even })
                }
                _ => Some(Role::Late),
            },
            // A first value is merged once, in the ending.
            (Op::Merge, [Role::Builder, values @ ..]) => {
                let is_merger = matches!(builder(stmt.args[0]), Some(BuilderKind::Merger(..)));
                (is_merger && !values.iter().any(is_piecewise)).then_some(Role::Late)
            }
            (Op::For, _) => {
                let is_known = |role: Role| !matches!(role, Role::Late | Role::Length { .. });
                let captures = stmt.regions[0].captures();
                let is_countable = self.roles[&stmt.args[0]] != Role::Late;
                (is_countable && captures.iter().all(|it| is_known(self.roles[it])))
                    .then_some(Role::Late)
            }
            _ if roles.iter().any(is_piecewise) || holds(stmt, &|it| it.op == Op::For) => None,
            _ if roles.iter().all(|role| *role == Role::Whole) && !is_heavy(stmt) => {
                Some(Role::Whole)
            }
            _ => stmt.results.iter().all(|&it| builder(it).is_none()).then_some(Role::Late),
        }
    }

    /// Whether it has no result, and belongs in the ending.
    fn is_late_effect(&self, stmt: &Stmt) -> bool {
        let is_whole = || stmt.inputs().iter().all(|it| self.roles[it] == Role::Whole);
        stmt.results.is_empty() && stmt.op != Op::For && (!is_whole() || is_heavy(stmt))
    }
}

fn is_piecewise(role: &Role) -> bool {
    matches!(role, Role::Part { .. } | Role::Builder)
}
