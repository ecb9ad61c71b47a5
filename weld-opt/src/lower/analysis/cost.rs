//! A rough estimate of an iteration's time, from which the runtime sizes its pieces.

use rustc_hash::FxHashSet;
use weld_data::BuilderKind;
use weld_ir::{BinaryOp, MathFn, Op, Region, Stmt, Val};

use super::Facts;

/// Times in picoseconds, as on a 4 GHz core with its data in the last-level cache.
const SIMPLE_OP: u64 = 120;
const BYTE_MOVED: u64 = 12;
const DIVISION: u64 = 1_200;
const MATH_CALL: u64 = 4_000;
const TABLE_ACCESS: u64 = 1_500;
const RUNTIME_CALL: u64 = 5_000;
const LOOP_START: u64 = 2_000;
/// Most inner loops are vectorized, or run in step in a loop that is.
const INNER_SPEEDUP: u64 = 8;
/// A guess at the rounds of an inner loop.
const INNER_ROUNDS: u64 = 32;

/// Whether the data decides how long one run of `body` takes.
pub fn is_open_ended(body: &Region) -> bool {
    body.any(&takes_any_time)
}

fn takes_any_time(stmt: &Stmt) -> bool {
    use Op::*;
    matches!(stmt.op, For | Iterate | Sort | Cudf { .. } | Serialize(_) | Deserialize(_))
}

/// The time of a region in picoseconds: a fixed part, and that of one round of each inner `for`.
#[derive(Default)]
pub struct Cost {
    pub fixed: u64,
    pub loops: Vec<(Val, Cost)>,
}

impl Cost {
    /// `speedup` is what vectorizing gains on arithmetic.
    pub fn of(facts: &Facts, body: &Region, speedup: u64) -> Cost {
        let mut cost = Cost::default();
        cost.add(facts, body, speedup);
        cost
    }

    fn add(&mut self, facts: &Facts, region: &Region, speedup: u64) {
        for stmt in &region.stmts {
            let own = match stmt.op {
                Op::For => {
                    let round = Cost::of(facts, &stmt.regions[0], INNER_SPEEDUP);
                    self.loops.push((facts.usual_count(stmt.args[0]), round));
                    LOOP_START
                }
                Op::Iterate | Op::Sort => {
                    Cost::of(facts, &stmt.regions[0], speedup).guess().saturating_mul(INNER_ROUNDS)
                }
                Op::If => {
                    stmt.regions.iter().for_each(|branch| self.add(facts, branch, speedup));
                    SIMPLE_OP
                }
                _ => statement(facts, stmt, speedup),
            };
            self.fixed = self.fixed.saturating_add(own);
        }
    }

    pub fn guess(&self) -> u64 {
        let loops = self.loops.iter().map(|(_, round)| round.guess().saturating_mul(INNER_ROUNDS));
        loops.fold(self.fixed, u64::saturating_add)
    }
}

/// Whether the counts of inner loops, all known before `body` runs, are all that its time depends on.
pub fn has_known_counts(facts: &Facts, body: &Region) -> bool {
    let outside: FxHashSet<_> = body.captures().into_iter().collect();
    !body.any(&|stmt| {
        takes_any_time(stmt)
            && !(stmt.op == Op::For && outside.contains(&facts.usual_count(stmt.args[0])))
    })
}

fn statement(facts: &Facts, stmt: &Stmt, speedup: u64) -> u64 {
    let moving =
        |values: &[Val]| values.iter().map(|&val| facts.ty(val).size() as u64 * BYTE_MOVED).sum();
    match stmt.op {
        Op::Const(_) | Op::Len => 0,
        Op::Element | Op::Peek => moving(&stmt.results),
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
        Op::Math(_) => MATH_CALL / speedup,
        Op::Binary(op) if op.is_math() => MATH_CALL / speedup,
        Op::Cudf { .. } => RUNTIME_CALL,
        _ if facts.allocates(stmt) => RUNTIME_CALL,
        _ => SIMPLE_OP / speedup,
    }
}
