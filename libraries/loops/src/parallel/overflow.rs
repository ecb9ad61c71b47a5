//! Keeps `int`s from overflowing as pieces are joined, in a loop whose writes the caller can see. Only
//! the sequential loop knows which writes came before an overflow.
//!
//! What is folded into stays below 2^62, and so does the sum of all terms of one round of pieces.

use super::piece::Piece;
use super::roles::Role;
use super::targets::Target;
use crate::build::{Build, Writer};
use crate::error::IRREGULAR;
use crate::ir::Val;
use crate::op::{Builder, Comparison, Op, Operator, Update};
use crate::{Kind, Type};

const MOST_STATE: i64 = 1 << 62;
/// For each of about a thousand pieces.
const MOST_PARTIAL: i64 = 1 << 51;
/// For each of more rounds than pieces have the time for.
const MOST_TERM: i64 = 1 << 24;

/// Whether the number is above `-most` and below `most`. One that cannot be an `int` counts as that.
fn is_within(writer: &mut Writer, number: Val, most: i64) -> Val {
    if !writer.ty(number).kinds().is_some_and(|kinds| kinds.has(Kind::Int)) {
        return writer.truth_value(true);
    }
    let [low, high] =
        [(Comparison::Gt, -most), (Comparison::Lt, most)].map(|(comparison, bound)| {
            let bound = writer.int(bound);
            writer.compare(comparison, number, bound)
        });
    writer.select(low, high, low)
}

fn require(writer: &mut Writer, op: Operator, number: Val, most: i64) {
    if let Operator::Add | Operator::Mul = op {
        let is_small = is_within(writer, number, if op == Operator::Add { most } else { 2 });
        writer.check(is_small, &IRREGULAR);
    }
}

/// Gives up unless what a piece has folded is small.
pub fn bound_partial(writer: &mut Writer, builder: Builder, partial: Val) {
    if let Builder::Fold(op) = builder {
        require(writer, op, partial, MOST_PARTIAL);
    }
}

/// The same for one term of a table or a dictionary.
pub fn bound_term(writer: &mut Writer, target: &Target, term: Val) {
    if let Some(op) = folding_ints(target) {
        require(writer, op, term, MOST_TERM);
    }
}

fn folding_ints(target: &Target) -> Option<Operator> {
    let (Role::Table(Update::Fold(op), _) | Role::Keyed(Update::Fold(op), _)) = target.role else {
        return None;
    };
    let item = target.element.parts().last().unwrap_or(&target.element);
    item.kinds()?.has(Kind::Int).then_some(op)
}

/// Whether all that the pieces will be folded into is small.
pub fn has_room(writer: &mut Writer, piece: &Piece, state: &[Val]) -> Val {
    let and = |writer: &mut Writer, so_far: Val, number: Val| {
        let is_optional = matches!(writer.ty(number), Type::Optional(_));
        let number = if is_optional { writer.unwrapped(number) } else { number };
        let is_small = is_within(writer, number, MOST_STATE);
        writer.select(so_far, is_small, so_far)
    };
    fn each_item(
        writer: &mut Writer,
        so_far: Val,
        val: Val,
        and: &dyn Fn(&mut Writer, Val, Val) -> Val,
    ) -> Val {
        let count = match writer.ty(val) {
            Type::List(_) => writer.extent(val, 0),
            Type::Dict(_) => writer.emit(Op::Span, &[val], Type::INT),
            _ => return and(writer, so_far, val),
        };
        writer.count(count, &[so_far], |writer, position, so_far| {
            let mut item = writer.load(val, &[position]);
            if matches!(writer.ty(val), Type::Dict(_)) {
                item = writer.field(item, 1);
            }
            vec![each_item(writer, so_far[0], item, and)]
        })[0]
    }
    let folded = piece.promotion.iter().flat_map(|(promotion, numbers)| {
        let folds = promotion.all.iter().filter(|it| matches!(it.builder, Builder::Fold(_)));
        folds.map(|it| state[numbers[it.states[0]]])
    });
    let tables = piece.targets.iter().filter(|it| folding_ints(it).is_some()).map(|it| it.root);
    let all = writer.truth_value(true);
    folded.chain(tables).fold(all, |so_far, val| each_item(writer, so_far, val, &and))
}
