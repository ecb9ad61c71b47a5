//! Computes from a loop's index what each round raises by the same amount.
//!
//! before: `for i in a..b: use(k); k += c`
//! after:  `for i in a..b: use(k + (i - a) * c)`
//!
//! The addition stays, so an overflow is raised in the same round.

use crate::build::{Build, Writer};
use crate::ir::{Block, Renaming, Stmt, Val, Values};
use crate::op::{Op, Operator, Plain};
use crate::{Classes, Type};

/// Whether there was any.
pub fn close(block: &mut Block, values: &mut Values, classes: &mut Classes) -> bool {
    let mut renaming = Renaming::default();
    block.walk_mut(&mut |block| {
        for mut stmt in std::mem::take(&mut block.stmts) {
            let mut writer = Writer::new(values, classes, stmt.place);
            for number in (0..stmt.results.len()).filter(|_| stmt.op == Op::For).collect::<Vec<_>>()
            {
                let Some((op, step)) = step_of(&stmt, number, writer.values) else { continue };
                let (from, to, first) = (stmt.args[0], stmt.args[1], stmt.args[2 + number]);
                let after = |writer: &mut Writer, index: Val| {
                    let rounds = writer.plain(Plain::Sub, index, from);
                    let change = writer.plain(Plain::Mul, rounds, step);
                    writer.plain(op, first, change)
                };
                let end = writer.plain(Plain::Max, from, to);
                renaming.insert(stmt.results[number], after(&mut writer, end));
                let (stmts, now) = writer.aside(|writer| after(writer, stmt.inside().params[0]));
                renaming.insert(stmt.targets()[number], now);
                stmt.inside_mut().block.stmts.splice(..0, stmts);
            }
            block.stmts.append(&mut writer.stmts);
            block.stmts.push(stmt);
        }
    });
    block.rename(&renaming);
    !renaming.is_empty()
}

fn step_of(stmt: &Stmt, number: usize, values: &Values) -> Option<(Plain, Val)> {
    let (region, state) = (stmt.inside(), stmt.targets()[number]);
    if *values.ty(state) != Type::INT {
        return None;
    }
    let (jumps, definitions) = (region.block.jumps(), region.block.definitions());
    let mut nexts = jumps.get(&region.label)?.iter().map(|args| definitions.op(args[number]));
    let next = nexts.next()??;
    let (op, step) = match next {
        (Op::Binary(Operator::Add) | Op::Plain(Plain::Add), &[a, b])
            if a == state || b == state =>
        {
            (Plain::Add, if a == state { b } else { a })
        }
        (Op::Binary(Operator::Sub), &[a, b]) if a == state => (Plain::Sub, b),
        _ => return None,
    };
    let is_invariant = definitions.of(step).is_none() && !region.params.contains(&step);
    (is_invariant && *values.ty(step) == Type::INT && nexts.all(|other| other == Some(next)))
        .then_some((op, step))
}
