//! What becomes of each container that a loop writes to.
//!
//! | The rounds | Role | A piece |
//! |---|---|---|
//! | each use their own elements | owned | writes in place |
//! | use the elements of one key each | owned by key | takes the rounds of its keys, in order |
//! | use one key each of a dictionary | grouped | the same, with a dictionary of its own |
//! | only append | appended | fills a list of its own |
//! | only update elements | table | fills a table of its own |
//! | only update keys, or append under them | keyed | fills a dictionary of its own |
//! | only store | logged | notes the stores, which are then made in order |

use super::Obstacle;
use super::accesses::{Accesses, Touch};
use super::states::accumulator;
use crate::build::{Build, Writer};
use crate::ir::Val;
use crate::numbers::typing;
use crate::op::{Comparison, Op, Update};
use crate::{Constant, Kinds, Type};

#[derive(Clone, PartialEq)]
pub enum Role {
    Owned,
    OwnedByKey,
    /// With the index of the loop.
    Grouped(Val),
    Appended,
    /// With the number of positions that name an element.
    Table(Update, usize),
    /// With the value that a missing key starts from.
    Keyed(Update, Option<Start>),
    Logged(usize),
}

impl Role {
    /// Whether the rounds go to the pieces by their keys.
    pub fn is_dealt(&self) -> bool {
        matches!(self, Role::OwnedByKey | Role::Grouped(_))
    }
}

#[derive(Clone, PartialEq)]
pub enum Start {
    Constant(Constant),
    /// A value from before the loop.
    Outer(Val),
}

/// What makes an index a round's own.
pub struct Claim {
    pub positions: Vec<Val>,
    pub block: Option<[Val; 2]>,
    pub factors: Vec<Val>,
}

fn is_in_place(touch: &Touch) -> bool {
    matches!(touch.stmt.op, Op::Load | Op::Store | Op::Fill | Op::Assign)
}

/// The axis on which all touches have an index of their round's own.
pub fn claim(touches: &[&Touch], accesses: &Accesses, writer: &Writer) -> Option<(usize, Claim)> {
    let axes = touches
        .iter()
        .map(|touch| touch.path.len())
        .min()
        .filter(|_| touches.iter().all(|it| is_in_place(it)))?;
    (0..axes).find_map(|axis| {
        let positions: Vec<_> = touches.iter().map(|touch| touch.path[axis]).collect();
        let first = accesses.raw(positions[0]);
        if positions.iter().all(|&it| accesses.raw(it) == first)
            && accesses.is_distinct(first, writer)
        {
            return Some((
                axis,
                Claim { positions, block: None, factors: accesses.factors(first) },
            ));
        }
        let block = accesses.block_of(first, writer)?;
        let is_shared =
            positions.iter().all(|&it| accesses.block_of(accesses.raw(it), writer) == Some(block));
        is_shared.then(|| {
            (axis, Claim { positions, block: Some(block), factors: accesses.factors(block[0]) })
        })
    })
}

/// The index that all touches have first.
pub fn common_key(touches: &[&Touch], accesses: &Accesses) -> Option<(Val, Claim)> {
    let first = |touch: &&Touch| {
        touch.path.first().copied().filter(|_| matches!(touch.stmt.op, Op::Load | Op::Store))
    };
    let positions = touches.iter().map(first).collect::<Option<Vec<_>>>()?;
    let key = accesses.raw(positions[0]);
    positions
        .iter()
        .all(|&it| accesses.raw(it) == key)
        .then_some((key, Claim { positions, block: None, factors: Vec::new() }))
}

/// The role of a container that is only written to, and the type of its private elements.
pub fn write_only(
    touches: &[&Touch],
    accesses: &Accesses,
    uses: &[Val],
    writer: &mut Writer,
) -> Option<(Role, Type)> {
    let is_guard =
        |touch: &Touch| touch.stmt.op == Op::Get && !uses.contains(&touch.stmt.results[0]);
    let writes: Vec<_> = touches.iter().filter(|touch| !is_guard(touch)).collect();
    let (first, container) = (writes.first()?, writer.ty(writes[0].stmt.args[0]));
    let op = |touch: &Touch| {
        if touch.stmt.op == Op::Extend && touch.depth == 0 {
            Op::Append
        } else {
            touch.stmt.op.clone()
        }
    };
    let start = |touch: &Touch| {
        touch.stmt.args.get(3).copied().filter(|_| matches!(container, Type::Dict(_)))
    };
    let form = |touch: &Touch| (op(touch), touch.depth, touch.path.len(), start(touch));
    if writes.iter().any(|touch| form(touch) != form(first)) {
        return None;
    }
    let (element, is_list) =
        (writer.classes.element(&container), matches!(writer.ty(first.root), Type::List(_)));
    let is_nested = first.depth == 1 && is_list && matches!(container, Type::List(_));
    match (op(first), &container) {
        (Op::Append, _) if first.depth == 0 => Some((Role::Appended, element)),
        (Op::Append, _) if is_nested => {
            Some((Role::Keyed(Update::Collect, None), Type::Tuple([Type::INT, container].into())))
        }
        (Op::Store, _) if first.depth == 0 || is_nested => {
            let fields = vec![Type::INT; first.path.len()].into_iter().chain([element]);
            Some((Role::Logged(first.path.len()), Type::Tuple(fields.collect())))
        }
        (Op::Put, _) if first.depth == 0 && writes.len() == touches.len() => {
            Some((Role::Keyed(Update::Last, None), element))
        }
        (Op::Accumulate(update), Type::Dict(_)) if first.depth == 0 => {
            let start = match first.stmt.args.get(3) {
                Some(&start) if writer.values.constant(start).is_some() => {
                    writer.values.constant(start).cloned().map(Start::Constant)
                }
                Some(&start) => Some(Start::Outer(
                    Some(start).filter(|&it| accesses.definitions.of(it).is_none())?,
                )),
                None => None,
            };
            let kinds = |vals: Vec<Val>| {
                vals.into_iter().map(|val| writer.ty(val).kinds()).collect::<Option<Vec<_>>>()
            };
            let terms = kinds(writes.iter().map(|it| it.stmt.args[2]).collect())
                .map(|all| all.into_iter().fold(Kinds::default(), Kinds::with));
            let (key, item) = (element.parts()[0].clone(), element.parts()[1].clone());
            let item = match update {
                Update::Fold(op) => {
                    let starts = kinds(first.stmt.args[3..].to_vec())?
                        .into_iter()
                        .fold(item.kinds()?, Kinds::with);
                    let kinds = accumulator(op, typing::results(op, starts, terms?), terms?)?;
                    // A first term is stored as it is.
                    Type::Number(Some(kinds).filter(|&it| start.is_some() || Some(it) == terms)?)
                }
                Update::Best(_) => Type::Number(terms.filter(|terms| terms.only().is_some())?),
                _ => item,
            };
            Some((Role::Keyed(update, start), Type::Tuple([key, item].into())))
        }
        (Op::Accumulate(update), _) if first.depth == 0 || is_nested => {
            let kinds = element.kinds()?;
            let is_lawful = match update {
                Update::Fold(op) => {
                    accumulator(op, kinds, kinds) == Some(kinds)
                        && typing::results(op, kinds, kinds) == kinds
                }
                // An element that a piece left alone would win the tie with an earlier piece's.
                Update::Best(Comparison::Ge | Comparison::Le) => {
                    kinds.only().is_some() && !kinds.has_float()
                }
                _ => kinds.only().is_some() || !kinds.has(crate::Kind::Numpy(weld::Scalar::F32)),
            };
            is_lawful.then_some((Role::Table(update, first.path.len()), element))
        }
        _ => None,
    }
}

/// The obstacle for a container that fits no role.
pub fn obstacle(touches: &[&Touch], writer: &Writer) -> Obstacle {
    let is_single = |ty: &Type| {
        ty.kinds().is_some_and(|kinds| kinds.has(crate::Kind::Numpy(weld::Scalar::F32)))
    };
    let rounds = |touch: &&Touch| {
        matches!(touch.stmt.op, Op::Accumulate(Update::Fold(_)))
            && writer.classes.element(&writer.ty(touch.stmt.args[0])).any(&is_single)
    };
    if touches.iter().all(rounds) {
        Obstacle::Rounding(touches[0].root)
    } else {
        Obstacle::Shared(touches[0].root)
    }
}
