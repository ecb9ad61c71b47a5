//! A rough estimate of an iteration's time, from which the runtime sizes its pieces.

use weld_data::BuilderKind;
use weld_ir::{BinaryOp, MathFn, Op, Region, Stmt};

use super::Facts;

/// Times in picoseconds, as on a 4 GHz core with its data in the last-level cache.
const SIMPLE_OP: u64 = 120;
const BYTE_MOVED: u64 = 12;
const DIVISION: u64 = 1_200;
const MATH_CALL: u64 = 4_000;
const TABLE_ACCESS: u64 = 1_500;
const RUNTIME_CALL: u64 = 5_000;
/// A guess at the rounds of an inner loop.
const INNER_ROUNDS: u64 = 32;

/// Whether the data decides how long one run of `body` takes.
pub fn is_open_ended(body: &Region) -> bool {
    use Op::*;
    body.any(&|stmt| {
        matches!(stmt.op, For | Iterate | Sort | Cudf { .. } | Serialize(_) | Deserialize(_))
    })
}

/// In picoseconds. `speedup` is what vectorizing gains on arithmetic.
pub fn row_cost(facts: &Facts, body: &Region, speedup: u64) -> u64 {
    body.stmts.iter().map(|stmt| statement(facts, stmt, speedup)).fold(0, u64::saturating_add)
}

fn statement(facts: &Facts, stmt: &Stmt, speedup: u64) -> u64 {
    let inner = || {
        stmt.regions
            .iter()
            .map(|inner| row_cost(facts, inner, speedup))
            .fold(0, u64::saturating_add)
    };
    let moving = |values: &[weld_ir::Val]| {
        values.iter().map(|&val| facts.ty(val).size() as u64 * BYTE_MOVED).sum()
    };
    match stmt.op {
        Op::Const(_) | Op::Len => 0,
        Op::If => inner().saturating_add(SIMPLE_OP),
        Op::For | Op::Iterate | Op::Sort => inner().saturating_mul(INNER_ROUNDS),
        Op::Element => moving(&stmt.results),
        Op::Lookup => TABLE_ACCESS / 2,
        Op::Probe => TABLE_ACCESS,
        Op::Merge => match facts.builder(stmt.args[0]) {
            BuilderKind::Merger(..) => SIMPLE_OP / speedup,
            BuilderKind::Vec(_) => moving(&stmt.args[1..]),
            _ => TABLE_ACCESS,
        },
        Op::Math(MathFn::Sqrt) | Op::Binary(BinaryOp::Div | BinaryOp::Rem) => {
            DIVISION / speedup.min(4)
        }
        Op::Math(_) | Op::Binary(BinaryOp::Pow) => MATH_CALL / speedup,
        Op::Cudf { .. } => RUNTIME_CALL,
        _ if facts.allocates(stmt) => RUNTIME_CALL,
        _ => SIMPLE_OP / speedup,
    }
}
