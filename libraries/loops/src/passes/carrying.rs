//! Keeps in a variable the element that a round stores and the next one reads.
//!
//! before: `for i in a..b: c[i] = f(c[i - 1])`
//! after:  `last = c[a - 1]; for i in a..b: last = c[i] = f(last)`
//!
//! True if every round makes that store, and no other to its class.

use crate::build::{Build, Writer};
use crate::ir::{Block, End, Stmt, Val};
use crate::op::{Comparison, Op, Plain};

pub fn carry_stores(block: &mut Block, writer: &mut Writer) {
    block.walk_mut(&mut |block| {
        let stmts = std::mem::take(&mut block.stmts);
        (block.stmts, ()) = writer.aside(|writer| {
            for mut stmt in stmts {
                while let Some((load, stored)) = carried(&stmt, writer) {
                    carry(&mut stmt, load, stored, writer);
                }
                writer.stmts.push(stmt);
            }
        });
    });
}

/// The position of the load in the loop's block, and the value that is stored.
fn carried(stmt: &Stmt, writer: &Writer) -> Option<(usize, Val)> {
    let region = stmt.region.as_ref().filter(|_| stmt.op == Op::For)?;
    let (body, index, definitions) = (&region.block, region.params[0], region.block.definitions());
    let raw = |position| match definitions.op(position) {
        Some((Op::Position { wraps: false }, args)) => Some(args[0]),
        _ => None,
    };
    let is_previous = |val| matches!(definitions.op(val), Some((Op::Plain(Plain::Sub), &[a, b])) if a == index && writer.values.int(b) == Some(1));
    let is_fixed = |val: Val| {
        let is_outer = |val: &Val| definitions.of(*val).is_none() && !region.params.contains(val);
        is_outer(&val)
            || definitions.op(val).is_some_and(|(op, args)| {
                matches!(op, Op::Position { wraps: false }) && is_outer(&args[0])
            })
    };
    let mut certain = body
        .stmts
        .iter()
        .take_while(|it| it.block().is_none_or(|inner| !inner.exits().contains(&region.label)));
    certain.find_map(|store| {
        let [outer @ .., last, stored] = &store.args[..] else { return None };
        let class = writer
            .ty(*outer.first().filter(|_| store.op == Op::Store && raw(*last) == Some(index))?)
            .class();
        let others = body.all().into_iter().filter(|it| {
            matches!(it.op, Op::Call(_) | Op::Divide(_))
                || it.op.writes() && writer.ty(it.args[0]).class() == class
        });
        let reads = |it: &Stmt| {
            it.op == Op::Load
                && it.args.starts_with(outer)
                && raw(it.args[outer.len()]).is_some_and(is_previous)
        };
        (others.count() == 1 && outer.iter().all(|&val| is_fixed(val)))
            .then_some((body.stmts.iter().position(reads)?, *stored))
    })
}

fn carry(stmt: &mut Stmt, load: usize, stored: Val, writer: &mut Writer) {
    let read = stmt.inside_mut().block.stmts.remove(load);
    let (definitions, [zero, one]) =
        (stmt.inside().block.definitions(), [0, 1].map(|it| writer.int(it)));
    let mut indices: Vec<_> = read.args[1..]
        .iter()
        .map(|&it| definitions.op(it).map_or(it, |(_, args)| args[0]))
        .collect();
    indices.pop();
    indices.push(writer.plain(Plain::Sub, stmt.args[0], one));
    // Outside the container, the first round fails before it uses the element.
    let mut is_within = writer.truth_value(true);
    for (axis, &index) in indices.iter().enumerate() {
        let extent = writer.extent(read.args[0], axis);
        for holds in [
            writer.compare(Comparison::Ge, index, zero),
            writer.compare(Comparison::Lt, index, extent),
        ] {
            is_within = writer.select(is_within, holds, is_within);
        }
    }
    let none = writer.emit(Op::Zero, &[], writer.ty(stored));
    let first = writer.when(is_within, &[none], |writer| vec![writer.load(read.args[0], &indices)]);
    stmt.args.extend(first);
    stmt.results.push(writer.values.like(stored));
    let region = stmt.inside_mut();
    region.params.extend(read.results);
    region.block.walk_mut(&mut |block| match &mut block.end {
        End::Jump(label, args) if *label == region.label => args.push(stored),
        _ => {}
    });
}
