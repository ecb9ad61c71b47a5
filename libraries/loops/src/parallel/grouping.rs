//! A dictionary whose keys are dealt among the pieces, each of which takes the rounds of its own.
//!
//! A piece keeps what it stores in a dictionary of its own, with the round in which it first did so.
//! Those rounds give new keys their order.

use super::accesses::{Accesses, Touch};
use super::targets::list_of;
use crate::Type;
use crate::build::{Build, Writer};
use crate::ir::{Block, End, Stmt, Val};
use crate::op::Op;

/// The one key that all touches use, if they are of a dictionary of plain items.
pub fn common_key(touches: &[&Touch], accesses: &Accesses, writer: &Writer) -> Option<Val> {
    let key_of = |touch: &&Touch| {
        let is_plain = touch.depth == 0
            && matches!(touch.stmt.op, Op::Has | Op::Get | Op::GetOr | Op::Put)
            && writer.classes.element(&writer.ty(touch.root)).parts()[1].classes().is_empty();
        is_plain.then(|| accesses.definitions.narrowest(touch.stmt.args[1]))
    };
    let key = key_of(touches.first()?)?;
    touches.iter().all(|touch| key_of(touch) == Some(key)).then_some(key)
}

/// The entries of a piece's dictionary, for one of the program's.
pub fn entry(dict: Val, writer: &Writer) -> Type {
    let own = writer.classes.element(&writer.ty(dict));
    let item = Type::Tuple([Type::INT, own.parts()[1].clone()].into());
    Type::Tuple([own.parts()[0].clone(), item].into())
}

/// Does on `private` what `stmt` does in this round. A key that it lacks is read from the original.
pub fn redirect(writer: &mut Writer, stmt: &Stmt, private: Val, round: Val) {
    let place = [private, stmt.args[1]];
    let has = writer.emit(Op::Has, &place, Type::BOOL);
    let held = |writer: &mut Writer, field: usize| {
        let ty = writer.classes.element(&writer.ty(private)).parts()[1].clone();
        let both = writer.emit(Op::Get, &place, ty);
        writer.field(both, field)
    };
    if stmt.op == Op::Put {
        let first = writer.when(has, &[round], |writer| vec![held(writer, 0)])[0];
        let both = writer.tuple(&[first, stmt.args[2]]);
        return writer.effect(Op::Put, &[private, place[1], both]);
    }
    let ty = writer.ty(stmt.results[0]);
    writer.scope(&stmt.results, |writer, done| {
        let own = writer.block(|writer| {
            let found = if stmt.op == Op::Has { has } else { held(writer, 1) };
            End::Jump(done, vec![writer.widen(found, &ty)])
        });
        let original: Block = writer
            .block(|writer| End::Jump(done, vec![writer.emit(stmt.op.clone(), &stmt.args, ty)]));
        End::Branch(has, [own, original].into())
    });
    writer.stmts.last_mut().expect("it was just added").results.clone_from(&stmt.results);
}

/// Stores in `dict` what the pieces have, which is this field of each of `partials`.
pub fn join(writer: &mut Writer, dict: Val, partials: Val, field: usize) {
    let [entries, rounds] = [entry(dict, writer), Type::INT].map(|item| {
        let ty = list_of(writer, &item);
        writer.emit(Op::NewList, &[], ty)
    });
    writer.each(partials, |writer, partial| {
        let private = writer.field(partial, field);
        writer.each(private, |writer, entry| {
            let both = writer.field(entry, 1);
            let round = writer.field(both, 0);
            writer.effect(Op::Append, &[entries, entry]);
            writer.effect(Op::Append, &[rounds, round]);
        });
    });
    let is_reversed = writer.truth_value(false);
    writer.effect(Op::Sort, &[entries, rounds, is_reversed]);
    writer.each(entries, |writer, entry| {
        let fields = writer.fields(entry);
        let item = writer.field(fields[1], 1);
        writer.effect(Op::Put, &[dict, fields[0], item]);
    });
}
