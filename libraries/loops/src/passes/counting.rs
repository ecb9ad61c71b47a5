//! Gives a `while` loop its count.
//!
//! before: `while i < n: body; i += 1`
//! after:  `for i in i..n: body`
//!
//! True when every round adds 1, and nothing in the loop changes `n`.

use crate::build::{Build, Writer};
use crate::ir::{Block, End, Renaming, Stmt, Val, ValSet};
use crate::op::{Access, Comparison, Op, Operator, Plain};
use crate::{Class, Type};

/// An inner loop with a second way out is left alone, since it is mostly short.
pub fn count(block: &mut Block, is_inner: bool, writer: &mut Writer) {
    for stmt in &mut block.stmts {
        let is_inner = is_inner || stmt.is_loop();
        stmt.region.iter_mut().for_each(|region| count(&mut region.block, is_inner, writer));
    }
    block.end.sides_mut().iter_mut().for_each(|side| count(side, is_inner, writer));
    let last = block.stmts.last().filter(|stmt| stmt.op == Op::While);
    if let Some(counted) = last.and_then(|stmt| counted(stmt, is_inner, writer)) {
        block.stmts.pop();
        block.stmts.extend(counted.stmts);
        block.end = counted.end;
    }
}

/// The new loop, and what follows it.
fn counted(stmt: &Stmt, is_inner: bool, writer: &mut Writer) -> Option<Block> {
    let (region, definitions) = (stmt.inside(), stmt.inside().block.definitions());
    let (End::Branch(condition, sides), (test, header)) =
        (&region.block.end, region.block.stmts.split_last()?)
    else {
        return None;
    };
    let (comparison, counter, limit) = match (&test.op, &test.args[..]) {
        (&Op::Compare(own @ (Comparison::Lt | Comparison::Le)), &[a, b]) => (own, a, b),
        (&Op::Compare(own @ (Comparison::Gt | Comparison::Ge)), &[a, b]) => (own.mirrored(), b, a),
        _ => return None,
    };
    let number = stmt.targets().iter().position(|&it| it == counter)?;
    let nexts: ValSet = sides[0].jumps().get(&region.label)?.iter().map(|it| it[number]).collect();
    let adds_one = |&next: &Val| {
        matches!(definitions.op(next), Some((Op::Binary(Operator::Add), &[a, b]))
            if a == counter && writer.values.int(b) == Some(1))
    };
    let uses = region.block.uses();
    let is_counted = test.results == [*condition]
        && uses.iter().filter(|&it| it == condition || *it == region.params[0]).count() == 1
        && [counter, limit].iter().all(|&val| writer.ty(val) == Type::INT)
        && !region.params.contains(&limit)
        && nexts.iter().all(adds_one)
        && !sides[1].exits().contains(&region.label)
        && (!is_inner || sides[0].exits() == [region.label])
        && header.iter().all(|it| is_invariant(it, stmt, writer));
    if !is_counted {
        return None;
    }

    let (mut body, mut after) = (sides[0].clone(), sides[1].clone());
    body.rename(&Renaming::from_iter([(counter, region.params[0])]));
    body.walk_mut(&mut |block| {
        let steps =
            block.stmts.iter_mut().filter(|it| it.results.iter().any(|it| nexts.contains(it)));
        steps.for_each(|step| step.op = Op::Plain(Plain::Add));
    });
    writer.place = stmt.place;
    Some(writer.block(|writer| {
        writer.stmts = header.to_vec();
        let (from, one, most) = (stmt.args[number], writer.int(1), writer.int(i64::MAX - 1));
        let mut to = limit;
        if comparison == Comparison::Le {
            let last = writer.plain(Plain::Min, limit, most);
            to = writer.plain(Plain::Add, last, one);
        }
        let mut results: Vec<_> = stmt.targets().iter().map(|&it| writer.values.like(it)).collect();
        let mut own = region.clone();
        own.block = body;
        writer.nest(Op::For, &[&[from, to], &stmt.args[..]].concat(), &results, own);
        if comparison == Comparison::Le {
            // The one round that is left out would overflow.
            writer.binary(Operator::Add, limit, one);
        }
        results[number] = writer.plain(Plain::Max, from, to);
        after.rename(&stmt.targets().iter().copied().zip(results).collect());
        writer.stmts.append(&mut after.stmts);
        after.end
    }))
}

fn is_invariant(stmt: &Stmt, nest: &Stmt, writer: &Writer) -> bool {
    let changes = |class: Option<Class>| {
        nest.inside().block.all().iter().any(|it| {
            matches!(it.op, Op::Call(_))
                || it.op.access() == Access::Resizes && writer.ty(it.args[0]).class() == class
        })
    };
    let is_fixed = match stmt.op {
        Op::Len => !changes(writer.ty(stmt.args[0]).class()),
        _ => stmt.op.is_arithmetic(),
    };
    is_fixed && !stmt.args.iter().any(|arg| nest.inside().params.contains(arg))
}
