//! Decides whether to vectorize a loop, and how widely.
//!
//! Any loop of a nest can be the vectorized one. The outermost is chosen that gains from it. An
//! inner loop then runs *in step*, with all lanes together, or else *by lane*, and is vectorized
//! itself.

use std::ptr;

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::{BuilderKind, MergeOp, Scalar};
use weld_ir::{BinaryOp, Op, Region, Stmt, Val};

use super::shapes::{Analysis, Shape, Tally};
use super::{Facts, Lookahead, Runs, early_probes, is_open_ended};
use crate::kernel::VectorUnit;

/// A mask must fit a word.
pub const MOST_LANES: usize = 64;
/// The cycles per row that vectorizing must save to be worth loops that run by lane.
const GAIN_OVER_LONE_LOOPS: i64 = 40;
/// The same while those loops are short, so that a row mostly waits for the math between them.
const GAIN_OVER_SHORT_LOOPS: i64 = 12;
/// Bounds on the instructions of an innermost loop and of a whole body, for the time to compile.
const MOST_INNER_INSTRUCTIONS: usize = 96;
const MOST_INSTRUCTIONS: usize = 400;
/// The most fields of a merged value, each of which would get a vector of its own.
const MOST_MERGED_FIELDS: usize = 2048;
/// The most operations of a body that is written twice.
const MOST_COPIED: usize = 48;

/// How a loop is vectorized.
#[derive(Default)]
pub struct Widening {
    pub lanes: usize,
    /// How many of its widest values fit a register.
    pub lanes_per_register: usize,
    /// If it pays to have the body twice, the lanes of the copy that has masks and runs the last rows.
    pub tail_lanes: Option<usize>,
    /// Whether masked rounds run two at a time. Lines of text take one about as often as two, and a
    /// wrong guess at that costs more than an idle round.
    pub pairs_rounds: bool,
    /// Whether most of its work is in loops that run by lane, so that idle lanes cost little.
    pub is_mostly_by_lane: bool,
    /// The counts of the loops that run by lane, if the lanes pay only while all of these are short.
    pub short_counts: Vec<Val>,
    pub runs: Runs,
    /// Mergers that only count lanes, and so need no value for each.
    pub counters: FxHashSet<Val>,
    /// Vecbuilders and vectors of the body that hold the same element of all lanes side by side.
    pub columns: FxHashSet<Val>,
    /// Those of the vectors that are needed lane by lane too.
    pub needed_in_rows: FxHashSet<Val>,
    pub(super) shapes: FxHashMap<Val, Shape>,
    pub(super) lone_stmts: FxHashSet<*const Stmt>,
    pub(super) lone_branches: FxHashSet<*const Region>,
    /// The builders that statements which run by lane merge into.
    pub(super) filled_by_lane: FxHashSet<Val>,
}

impl Widening {
    pub fn shape(&self, val: Val) -> Shape {
        self.shapes.get(&val).copied().unwrap_or(Shape::Uniform)
    }

    pub fn runs_by_lane(&self, stmt: &Stmt) -> bool {
        self.lone_stmts.contains(&ptr::from_ref(stmt))
    }

    pub fn branch_runs_by_lane(&self, branch: &Region) -> bool {
        self.lone_branches.contains(&ptr::from_ref(branch))
    }

    pub fn is_filled_by_lane(&self, builder: Val) -> bool {
        self.filled_by_lane.contains(&builder)
    }
}

/// Plans to vectorize the loop with this body, or says why not. `is_nested` tells that the loop is
/// started again and again, and may be short.
pub fn widen(
    facts: &Facts,
    body: &Region,
    unit: VectorUnit,
    is_nested: bool,
) -> Result<Widening, &'static str> {
    if body.any(&|stmt| stmt.op == Op::Merge && stmt.args.len() > 1 + MOST_MERGED_FIELDS) {
        return Err("it merges a value with too many fields");
    }
    let start = Widening {
        runs: Runs::of(facts, body),
        counters: counters(facts, body),
        ..Widening::default()
    };
    let (mut widening, mut tally) = Analysis::of(facts, body, unit, start)?;
    tally.probes = tally.probes.saturating_sub(early_probes(facts, body).len());
    tally.gain -= idle_work_of_scatters(facts, body);
    if tally.builds_vectors && !tally.is_tile {
        return Err("each iteration builds a vector or dictionary of its own");
    }
    let is_mostly_by_lane = tally.lone_loop.is_some() && tally.inner.is_none();
    match tally.lone_loop {
        Some(reason) if tally.gain < GAIN_OVER_LONE_LOOPS && !tally.is_tile => {
            let may_pay =
                is_mostly_by_lane && tally.calls_math && tally.gain >= GAIN_OVER_SHORT_LOOPS;
            let counts = may_pay.then(|| invariant_counts(body, &widening)).flatten();
            widening.short_counts = counts.ok_or(reason)?;
        }
        _ if tally.gain <= 0 => {
            return Err("too little of its work can be done on all lanes at once");
        }
        _ if only_copies_scattered(facts, body, &widening) => {
            return Err("it only copies elements that lie apart from the next row's");
        }
        _ => {}
    }

    let widest = tally.inner.map_or(0, |inner| inner.widest);
    let widest = if widest > 0 { widest } else { tally.widest.max(1) };
    let lanes_per_register = unit.bytes / widest;

    let is_chain = 3 * longest_chain(body, &widening) >= 2 * tally.operations;
    let registers = registers(&tally, unit, tally.widest / widest, is_chain);
    let is_worth_a_copy = match tally.inner {
        Some(_) => registers == 4 && !body.any(&|stmt| stmt.op == Op::Iterate),
        None => !tally.has_table,
    };
    let has_copy = is_worth_a_copy
        && tally.operations <= MOST_COPIED
        && widening.lone_stmts.is_empty()
        && widening.lone_branches.is_empty();
    // Ragged rows mostly fit one masked round of two registers, which makes their branches predictable.
    let is_ragged = is_nested && tally.inner.is_none() && facts.has_ragged_count(body);
    let tail = if is_ragged { registers.min(2) } else { 1 };
    let most = match tally.inner {
        None if is_nested && has_copy => 2 * tail,
        None if is_nested || is_mostly_by_lane => 1,
        _ => usize::MAX,
    };
    Ok(Widening {
        lanes: (lanes_per_register * registers.min(most)).min(MOST_LANES),
        lanes_per_register,
        tail_lanes: has_copy.then_some((tail * lanes_per_register).min(MOST_LANES)),
        pairs_rounds: is_nested
            && lanes_per_register == MOST_LANES
            && !has_copy
            && tally.operations <= MOST_COPIED
            && !tally.has_table
            && !is_open_ended(body),
        is_mostly_by_lane,
        ..widening
    })
}

/// The counts of what runs by lane, if that is all innermost loops whose counts are known beforehand.
fn invariant_counts(body: &Region, widening: &Widening) -> Option<Vec<Val>> {
    let (captures, mut counts) = (body.captures(), Vec::new());
    body.walk(&mut |stmt| {
        if widening.runs_by_lane(stmt) {
            let is_innermost =
                stmt.op == Op::For && !stmt.regions[0].any(&|inner| inner.op == Op::For);
            counts.push(
                stmt.args.first().copied().filter(|it| is_innermost && captures.contains(it)),
            );
        }
    });
    counts.into_iter().collect()
}

/// The operations that find where a row merges into a vecmerger, and what else it looks up. Scalar
/// code does them while it waits for that memory, so widening them gains nothing.
fn idle_work_of_scatters(facts: &Facts, body: &Region) -> i64 {
    let Lookahead { slice, targets } = Lookahead::of(facts, body);
    let scatters = targets.iter().any(|target| facts.ty(target.table).as_builder().is_some());
    if scatters { slice.len() as i64 } else { 0 }
}

/// Whether a row appends several elements as it has read them, and each would need a gather. Scalar
/// code finds those that lie side by side in one cache line.
fn only_copies_scattered(facts: &Facts, body: &Region, widening: &Widening) -> bool {
    let is_gather = |read: &Stmt| {
        matches!(read.op, Op::Element | Op::Lookup)
            && read.args.iter().any(|&arg| widening.shape(arg) == Shape::Varying)
    };
    let is_copy = |merge: &Stmt| {
        matches!(facts.builder(merge.args[0]), BuilderKind::Vec(_))
            && merge.args[1..].iter().all(|&val| facts.definition(val).is_some_and(is_gather))
    };
    let is_other_work = |stmt: &Stmt| match stmt.op {
        Op::Merge => !is_copy(stmt),
        Op::Binary(op) => matches!(op, BinaryOp::Div | BinaryOp::Rem | BinaryOp::Pow),
        Op::Math(_) | Op::Probe => true,
        _ => !stmt.regions.is_empty(),
    };
    let merges = body.stmts.iter().filter(|stmt| stmt.op == Op::Merge);
    let sites = |merge: &Stmt| merges.clone().filter(|it| it.args[0] == merge.args[0]).count();
    !body.stmts.iter().any(is_other_work) && merges.clone().next().is_some_and(|it| sites(it) > 1)
}

/// Several registers at once hide the latency of a chain of operations, of a math function or
/// of a table. Values outside the innermost loops take `spread` times as many.
fn registers(tally: &Tally, unit: VectorUnit, spread: usize, is_chain: bool) -> usize {
    if let Some(inner) = tally.inner.filter(|_| !tally.has_table) {
        let fits = |registers: &usize| {
            registers * inner.live <= unit.registers * 3 / 4
                && registers * inner.cycles <= MOST_INNER_INSTRUCTIONS
                && registers * spread * tally.operations <= MOST_INSTRUCTIONS
        };
        return [4, 2].into_iter().find(fits).unwrap_or(1);
    }
    match tally.operations {
        0..=48 if tally.probes > 0 => 8,
        0..=8 if tally.has_table => 4,
        0..=100 if tally.calls_math => 4,
        101..=200 if tally.calls_math => 2,
        _ if tally.has_table => 2,
        0..=6 => 4,
        25..=48 if is_chain => 8,
        12..=128 if is_chain => 4,
        129..=256 if is_chain => 2,
        7..=24 => 2,
        _ => 1,
    }
}

/// The most operations on lanes of which each waits for the one before.
fn longest_chain(body: &Region, widening: &Widening) -> usize {
    let mut lengths = FxHashMap::<Val, usize>::default();
    body.walk(&mut |stmt| {
        let before = stmt.args.iter().filter_map(|arg| lengths.get(arg)).max().map_or(0, |&n| n);
        let varying = stmt.results.iter().filter(|&&val| widening.shape(val) == Shape::Varying);
        lengths.extend(varying.map(|&val| (val, before + 1)));
    });
    lengths.into_values().max().unwrap_or(0)
}

/// The outer mergers that only add integer constants.
fn counters(facts: &Facts, body: &Region) -> FxHashSet<Val> {
    if body.any(&|stmt| stmt.op == Op::For) {
        return FxHashSet::default();
    }
    let adds =
        |&builder: &Val| matches!(facts.builder(builder), BuilderKind::Merger(_, MergeOp::Add));
    let mut counters: FxHashSet<_> = facts.outer_builders(body).into_iter().filter(adds).collect();
    let is_step =
        |&val: &Val| facts.constant(val).is_some_and(|step| Scalar::is_integer(step.scalar()));
    body.walk(&mut |stmt| {
        if stmt.op == Op::Merge && !stmt.args[1..].iter().all(is_step) {
            counters.remove(&stmt.args[0]);
        }
    });
    counters
}
