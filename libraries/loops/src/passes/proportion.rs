//! Tells whether a function only goes through its containers, so that their lengths bound its work.

use crate::ir::{Block, Definitions, Func, Stmt, Val};
use crate::op::{Op, Plain};

pub fn is_proportional(func: &Func) -> bool {
    let (all, definitions) = (func.body.all(), func.body.definitions());
    let has_array = |val: &Val| func.values.ty(*val).any(&|ty| ty.array().is_some());
    let is_bounded = |stmt: &&Stmt| match stmt.op {
        Op::While | Op::Call(_) | Op::NewArray => false,
        Op::For if func.values.int(stmt.args[1]) == Some(0) => true,
        Op::For => {
            measured(stmt.args[1], &definitions).is_some()
                && has_own_inner_loops(&stmt.inside().block)
        }
        _ => true,
    };
    all.iter().all(is_bounded) && !func.params.iter().any(has_array)
}

/// The container whose length is at least about this count.
fn measured(count: Val, definitions: &Definitions) -> Option<Val> {
    match definitions.op(count)? {
        (Op::Len | Op::Span, &[container]) => Some(container),
        (Op::Plain(Plain::Min), &[a, b]) => measured(a, definitions).or(measured(b, definitions)),
        _ => None,
    }
}

/// Whether each inner loop goes through a container that the round has read or made.
fn has_own_inner_loops(round: &Block) -> bool {
    let definitions = round.definitions();
    let mut loops = round.all().into_iter().filter(|stmt| stmt.op == Op::For);
    loops
        .all(|it| measured(it.args[1], &definitions).is_some_and(|it| definitions.of(it).is_some()))
}
