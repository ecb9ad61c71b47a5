//! How each value of a vectorized loop differs from lane to lane, and what its body then costs.

use std::ptr;

use rustc_hash::FxHashSet;
use weld_data::{BuilderKind, MergeOp};
use weld_ir::{MathFn, Op, Region, Stmt, Val};

use super::fates::{Fate, cycles};
use super::runs::linear_stride;
use super::{Facts, MergeCounts, Widening};
use crate::kernel::VectorUnit;

/// A guess at the rounds of an inner loop.
const ROUNDS: i64 = 8;
/// The cycles per row that it takes to leave the lanes and come back, before any operands.
const LONE_LOSS: i64 = 2;
/// A body with more vecbuilders than this holds none in columns, since each may cost a new analysis.
const MOST_COLUMNS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in all lanes.
    Uniform,
    /// An `i64` that grows by this much from each lane to the next. It is held as its first lane.
    Affine(i64),
    Varying,
}

/// The work of a region.
#[derive(Default)]
pub struct Tally {
    /// Roughly the cycles per row that vectorizing saves.
    pub gain: i64,
    pub operations: usize,
    cycles: usize,
    /// The size of the widest varying value.
    pub widest: usize,
    /// The most that any innermost loop which runs in step needs.
    pub inner: Option<InnerLoop>,
    /// Why some loop runs by lane.
    pub lone_loop: Option<&'static str>,
    /// Whether some operation outside inner loops goes through the lanes one at a time.
    goes_by_lane: bool,
    /// Whether it is a tile, whose test has found room for a copy of its vectors in each lane.
    pub is_tile: bool,
    pub builds_vectors: bool,
    pub has_table: bool,
    pub probes: usize,
    pub calls_math: bool,
}

#[derive(Clone, Copy)]
pub struct InnerLoop {
    /// How many varying values it keeps from round to round.
    pub live: usize,
    pub cycles: usize,
    pub widest: usize,
}

impl Tally {
    fn add(&mut self, other: Tally) {
        self.gain = self.gain.saturating_add(other.gain);
        self.operations += other.operations;
        self.cycles += other.cycles;
        self.widest = self.widest.max(other.widest);
        self.inner = [self.inner, other.inner].into_iter().flatten().reduce(|a, b| InnerLoop {
            live: a.live.max(b.live),
            cycles: a.cycles.max(b.cycles),
            widest: a.widest.max(b.widest),
        });
        self.lone_loop = self.lone_loop.or(other.lone_loop);
        self.goes_by_lane |= other.goes_by_lane;
        self.is_tile |= other.is_tile;
        self.builds_vectors |= other.builds_vectors;
        self.has_table |= other.has_table;
        self.probes += other.probes;
        self.calls_math |= other.calls_math;
    }
}

pub struct Analysis<'a> {
    pub(super) facts: &'a Facts<'a>,
    pub(super) unit: VectorUnit,
    pub(super) widening: Widening,
    body: &'a Region,
    /// The builders made inside the loop, of which each lane has its own.
    private: FxHashSet<Val>,
    /// Builders that were taken to fill their columns in step, but do not.
    out_of_step: Vec<Val>,
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    in_loop: bool,
    is_masked: bool,
}

type Outcome = Result<Tally, &'static str>;

impl<'a> Analysis<'a> {
    /// Completes `widening`, but for its widths.
    pub fn of(
        facts: &'a Facts,
        body: &'a Region,
        unit: VectorUnit,
        mut widening: Widening,
    ) -> Result<(Widening, Tally), &'static str> {
        let made = body.stmts.iter().filter(|stmt| stmt.op == Op::NewBuilder);
        let mut columns: Vec<_> = made.map(|stmt| stmt.results[0]).collect();
        // A tile packs anew for each block of its reduction.
        let inner_loops = body.stmts.iter().filter(|stmt| stmt.op == Op::For);
        let packs = inner_loops.flat_map(|it| &it.regions[0].stmts).filter(|it| it.op == Op::Pack);
        let sources = packs.filter_map(|pack| facts.definition(pack.args[0]));
        columns.extend(sources.filter(|it| it.op == Op::Finish).map(|finish| finish.args[0]));
        columns.retain(|&val| facts.builds_scratch(val));
        if columns.len() > MOST_COLUMNS {
            columns.clear();
        }
        loop {
            widening = Widening {
                runs: widening.runs,
                counters: widening.counters,
                columns: columns.iter().copied().collect(),
                ..Widening::default()
            };
            widening.shapes.insert(body.params[0], Shape::Affine(1));
            let mut analysis = Analysis {
                facts,
                unit,
                widening,
                body,
                private: FxHashSet::default(),
                out_of_step: Vec::new(),
            };
            let tally = analysis.region(body, Nesting::default())?;
            widening = analysis.widening;
            if analysis.out_of_step.is_empty() {
                return Ok((widening, tally));
            }
            columns.retain(|builder| !analysis.out_of_step.contains(builder));
        }
    }

    pub(super) fn shape(&self, val: Val) -> Shape {
        self.widening.shape(val)
    }

    pub(super) fn differs(&self, val: Val) -> bool {
        self.shape(val) != Shape::Uniform
    }

    fn vary(&mut self, values: &[Val]) {
        self.widening.shapes.extend(values.iter().map(|&val| (val, Shape::Varying)));
    }

    /// Whether each lane has its own handle of this builder.
    fn has_handles(&self, val: Val) -> bool {
        self.private.contains(&val)
            && !self.facts.stays_in_registers(val)
            && !self.widening.columns.contains(&val)
    }

    fn region(&mut self, region: &Region, nesting: Nesting) -> Outcome {
        let mut tally = Tally::default();
        for stmt in &region.stmts {
            tally.add(self.statement(stmt, nesting)?);
        }
        Ok(tally)
    }

    fn statement(&mut self, stmt: &Stmt, nesting: Nesting) -> Outcome {
        let first = stmt.args.first().copied();
        let is_columns = first.is_some_and(|first| self.widening.columns.contains(&first));
        if self.widening.runs.settles(stmt) {
            let stride = self.widening.runs.stride(stmt.results[0]).filter(|&stride| stride != 0);
            self.widening
                .shapes
                .extend(stride.map(|stride| (stmt.results[0], Shape::Affine(stride))));
            return Ok(Tally::default());
        }
        match stmt.op {
            Op::NewBuilder => return self.new_builder(stmt),
            _ if stmt.results.iter().any(|&val| self.facts.is_builder(val)) => {
                return Err("each iteration builds a vector or dictionary of its own");
            }
            Op::Sort => return self.by_lane(stmt, nesting, "each iteration sorts"),
            Op::For => {
                return self
                    .inner_for(stmt, nesting)
                    .or_else(|reason| self.by_lane(stmt, nesting, reason));
            }
            Op::If => return self.branch(stmt, nesting),
            Op::Iterate => return self.iterate(stmt, nesting),
            _ if first.is_some_and(|first| self.has_handles(first)) => {
                return self.lone(stmt, nesting);
            }
            Op::Merge if is_columns && nesting.is_masked => self.out_of_step.extend(first),
            Op::Merge if nesting.in_loop && self.is_outer_and_ordered(stmt.args[0]) => {
                return Err("an inner loop merges into a builder that keeps the order");
            }
            Op::Finish | Op::Pack
                if is_columns || (stmt.op == Op::Pack && self.differs(stmt.args[0])) =>
            {
                self.vary(&stmt.results);
                self.widening.columns.insert(stmt.results[0]);
            }
            // Past the check, both are the one that is uniform.
            Op::SameCount if !stmt.args.iter().all(|&count| self.differs(count)) => {}
            _ if stmt.args.iter().any(|&arg| self.differs(arg)) => {
                let stride = |val: Val| match self.shape(val) {
                    Shape::Uniform => Some(0),
                    Shape::Affine(stride) => Some(stride),
                    Shape::Varying => None,
                };
                match linear_stride(self.facts, stmt, stride) {
                    Some(stride) => {
                        _ = self.widening.shapes.insert(stmt.results[0], Shape::Affine(stride))
                    }
                    None => self.vary(&stmt.results),
                }
            }
            _ => {}
        }
        Ok(self.weigh(stmt, nesting))
    }

    fn is_outer_and_ordered(&self, val: Val) -> bool {
        self.facts.is_builder(val)
            && !self.private.contains(&val)
            && self.facts.builder(val).keeps_order()
    }

    fn new_builder(&mut self, stmt: &Stmt) -> Outcome {
        let builder = stmt.results[0];
        self.private.insert(builder);
        if self.facts.stays_in_registers(builder) {
            self.vary(&[builder]);
            return Ok(Tally::default());
        }
        let tally = match self.facts.builder(builder) {
            _ if self.widening.columns.contains(&builder) => Tally::default(),
            BuilderKind::Vec(_) | BuilderKind::VecMerger(..) if !self.facts.is_moved(builder) => {
                self.lone(stmt, Nesting::default())?
            }
            _ => return Err("each iteration builds a vector or dictionary of its own"),
        };
        Ok(Tally { builds_vectors: true, ..tally })
    }

    fn branch(&mut self, stmt: &Stmt, nesting: Nesting) -> Outcome {
        let is_masked = self.differs(stmt.args[0]);
        let mut tally = Tally::default();
        for branch in &stmt.regions {
            let own = self
                .region(branch, Nesting { is_masked: nesting.is_masked || is_masked, ..nesting })?;
            let is_pure = || {
                !branch.any(&|inner| {
                    !inner.regions.is_empty()
                        || inner.args.iter().any(|&arg| self.facts.is_builder(arg))
                })
            };
            if branch.stmts.iter().any(|inner| inner.op == Op::Trim) {
                // Few rows get into a bounded builder.
                tally.add(Tally { gain: 0, operations: 0, ..own });
            } else if is_masked
                && own.goes_by_lane
                && own.gain < -LONE_LOSS
                && !own.has_table
                && is_pure()
            {
                // The lanes that do not take it then cost nothing.
                self.widening.lone_branches.insert(ptr::from_ref(branch));
                self.need_in_rows(&branch.captures());
                tally.add(Tally { gain: own.gain / 2, goes_by_lane: true, ..Tally::default() });
            } else {
                tally.add(own);
            }
        }
        for (position, &result) in stmt.results.iter().enumerate() {
            if is_masked || stmt.regions.iter().any(|branch| self.differs(branch.yields[position]))
            {
                self.vary(&[result]);
            }
        }
        tally.add(self.weigh(stmt, nesting));
        Ok(tally)
    }

    /// The state is uniform only if all of it is, and all lanes stop together.
    fn iterate(&mut self, stmt: &Stmt, nesting: Nesting) -> Outcome {
        let body = &stmt.regions[0];
        if body.any(&|inner| self.facts.allocates(inner)) {
            return Err("an inner iterate allocates memory");
        }
        let makes_merger = body.any(&|inner| inner.op == Op::NewBuilder);
        if makes_merger || stmt.inputs().iter().any(|&val| self.differs(val)) {
            self.vary(&body.params);
            self.vary(&stmt.results);
        }
        let tally = self.region(body, Nesting { in_loop: true, is_masked: true })?;
        let mut tally = self.in_step(stmt, tally);
        tally.add(self.weigh(stmt, nesting));
        Ok(tally)
    }

    fn inner_for(&mut self, stmt: &Stmt, nesting: Nesting) -> Outcome {
        if self.differs(stmt.args[0]) {
            return Err("the length of an inner loop differs from row to row");
        }
        if stmt.inputs().into_iter().any(|val| self.has_handles(val)) {
            return Err("each iteration builds a vector or dictionary of its own");
        }
        let tally = self.region(&stmt.regions[0], Nesting { in_loop: true, ..nesting })?;
        // Beside a deeper loop that runs in step, such work is a small part.
        if tally.goes_by_lane && tally.inner.is_none() {
            return Err("an inner loop would reach different memory in each lane");
        }
        Ok(self.in_step(stmt, tally))
    }

    /// From the tally of a loop's body to that of the loop.
    fn in_step(&self, stmt: &Stmt, body: Tally) -> Tally {
        let leaves = |val: Val| match self.facts.ty(val).as_builder() {
            Some(BuilderKind::Merger(value, MergeOp::AccurateAdd)) => 2 * value.leaves().len(),
            Some(BuilderKind::Merger(value, _)) => value.leaves().len(),
            _ => usize::from(self.differs(val) && !self.widening.columns.contains(&val)),
        };
        let live = stmt.regions[0]
            .captures()
            .into_iter()
            .chain(stmt.results.iter().copied())
            .map(leaves)
            .sum();
        let own = InnerLoop { live, cycles: body.cycles, widest: body.widest };
        Tally {
            gain: body.gain.saturating_mul(ROUNDS),
            inner: body.inner.or(Some(own)),
            goes_by_lane: false,
            ..body
        }
    }

    /// Runs a loop or a sort by lane, which `reason` keeps from running in step.
    fn by_lane(&mut self, stmt: &Stmt, nesting: Nesting, reason: &'static str) -> Outcome {
        // A later row must not run forever ahead of an earlier one's error.
        if stmt.regions[0].any(&|inner| inner.op == Op::Iterate) {
            return Err(reason);
        }
        Ok(Tally { lone_loop: Some(reason), ..self.lone(stmt, nesting).map_err(|_| reason)? })
    }

    fn lone(&mut self, stmt: &Stmt, nesting: Nesting) -> Outcome {
        let inputs = stmt.inputs();
        let ordered: Vec<_> =
            inputs.iter().copied().filter(|&val| self.is_outer_and_ordered(val)).collect();
        if !ordered.is_empty() {
            // The merges of a row stay together only if this statement makes them all at once.
            let (all, own) = (MergeCounts::of(self.body), MergeCounts::of(&stmt.regions[0]));
            if nesting.in_loop || ordered.iter().any(|&val| all.sites(val) != own.sites(val)) {
                return Err("an inner loop merges into a builder that keeps the order");
            }
        }
        self.widening.filled_by_lane.extend(ordered);
        self.widening.lone_stmts.insert(ptr::from_ref(stmt));
        self.need_in_rows(&inputs);
        self.vary(&stmt.results);
        let operands = inputs.iter().filter(|&&val| self.differs(val)).count();
        Ok(Tally {
            gain: -LONE_LOSS - operands as i64,
            operations: operands,
            goes_by_lane: true,
            ..Tally::default()
        })
    }

    /// Notes that code which runs by lane uses these values.
    fn need_in_rows(&mut self, values: &[Val]) {
        for &val in values.iter().filter(|val| self.widening.columns.contains(val)) {
            match self.facts.is_builder(val) {
                true => self.out_of_step.push(val),
                false => {
                    let pack = self.facts.definition(val).filter(|stmt| stmt.op == Op::Pack);
                    self.widening
                        .needed_in_rows
                        .extend(pack.map(|pack| pack.args[0]).into_iter().chain([val]));
                }
            }
        }
    }

    /// The tally of a statement, apart from its regions.
    fn weigh(&self, stmt: &Stmt, nesting: Nesting) -> Tally {
        let is_affine = |&val: &Val| matches!(self.shape(val), Shape::Affine(_));
        let is_merge = stmt.op == Op::Merge;
        if !(is_merge || stmt.args.iter().any(|&arg| self.differs(arg)))
            || stmt.results.iter().any(is_affine)
        {
            return Tally::default();
        }
        let (gain, goes_by_lane) = match self.fate(stmt, nesting.is_masked) {
            Fate::Widened(gain) => (gain, false),
            Fate::ByLane(loss) => (-loss, true),
        };
        let operands = match stmt.op {
            Op::Merge if self.widening.counters.contains(&stmt.args[0]) => &[],
            // The index of a vecmerger is often affine, and so in no vector register.
            Op::Merge if is_affine(&stmt.args[1]) && stmt.args.len() > 2 => &stmt.args[2..],
            Op::Merge => &stmt.args[1..],
            Op::Compare(_) | Op::Cast => &stmt.args[..],
            _ => &[],
        };

        Tally {
            gain,
            operations: if matches!(stmt.op, Op::Math(_)) { 4 } else { 1 },
            cycles: cycles(stmt),
            widest: stmt
                .results
                .iter()
                .chain(operands)
                .map(|&val| self.facts.ty(val).align())
                .max()
                .unwrap_or(0),
            goes_by_lane,
            is_tile: stmt.op == Op::Pack,
            has_table: self.facts.uses_table(stmt),
            calls_math: matches!(stmt.op, Op::Math(function) if function != MathFn::Sqrt),
            probes: usize::from(stmt.op == Op::Probe),
            ..Tally::default()
        }
    }
}
