//! Makes a rectangle of a triangle of reductions, since only that is tiled. It does at most twice the
//! work, several times as fast.
//!
//! before: `for a in lo..hi: for b in a..n: t = sum(...); use(t)`
//! after:  `for a in lo..hi: for b in lo..n: t = sum(...); if b >= a: use(t)`
//!
//! True when the reduction has no effect. If it fails for a pair too many, the piece only gives up.

use crate::build::{Build, Writer};
use crate::ir::{Block, End, Stmt, Val};
use crate::op::{Comparison, Op, Operator, Plain};

/// Gives what must come before `outer`.
pub fn fill_out(outer: &mut Stmt, writer: &mut Writer) -> Option<Vec<Stmt>> {
    let (whole, index) = (Block::of(outer.clone()), outer.inside().params[0]);
    let definitions = whole.definitions();
    let is_fixed = |val: Val| definitions.of(val).is_none() || writer.values.int(val).is_some();
    let offset = |bound: Val| match definitions.op(bound) {
        _ if bound == index => Some(0),
        Some((Op::Binary(Operator::Add) | Op::Plain(Plain::Add), &[a, b])) if a == index => {
            writer.values.int(b).filter(|it| (0..=1).contains(it))
        }
        _ => None,
    };
    let bounds = [outer.args[0], outer.args[1]];
    let mut loops = outer.inside_mut().block.stmts.iter_mut().filter(|it| it.is_loop());
    let middle = loops.next().filter(|it| it.op == Op::For)?;
    let side = (0..2).find(|&side| is_fixed(middle.args[1 - side]))?;
    let (bound, shift) = (middle.args[side], offset(middle.args[side])?);
    let stmts = &middle.inside().block.stmts;
    let end = 1 + stmts.iter().rposition(Stmt::is_loop)?;
    let is_light = |it: &&Stmt| it.region.is_none() && !matches!(it.op, Op::Math(_));
    let is_reduction = |it: &Stmt| {
        it.op == Op::For
            && it.args[..2].iter().all(|&it| is_fixed(it))
            && it.inside().block.all().iter().all(is_light)
    };
    let early = Block { stmts: stmts[..end].to_vec(), end: End::Unreachable };
    if early.all().iter().any(|it| it.op.has_effect())
        || !early.exits().is_empty()
        || !early.stmts.iter().all(|it| it.region.is_none() || is_reduction(it))
    {
        return None;
    }

    let (before, widest) = writer.aside(|writer| {
        let shift = writer.int(shift - side as i64);
        writer.plain(Plain::Add, bounds[side], shift)
    });
    middle.args[side] = widest;
    let region = middle.inside_mut();
    let (stmts, end) = (region.block.stmts.split_off(end), std::mem::take(&mut region.block.end));
    let (test, is_within) = writer.aside(|writer| {
        writer.compare([Comparison::Ge, Comparison::Lt][side], region.params[0], bound)
    });
    region.block.stmts.extend(test);
    let skip = Block::ending(End::Jump(region.label, region.params[1..].to_vec()));
    region.block.end = End::Branch(is_within, [Block { stmts, end }, skip].into());
    Some(before)
}
