//! Decides whether to vectorize a loop, and how each value then differs from lane to lane.
//!
//! Any loop of a nest can be the vectorized one. The outermost is chosen whose inner loops run
//! alike in all lanes and read memory in order; else the choice moves inward.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::{BuilderKind, Scalar};
use weld_ir::{BinaryOp, MathFn, Op, Region, Stmt, Val};

use super::Facts;
use crate::kernel::VectorUnit;

/// A mask must fit a word.
const MOST_LANES: usize = 64;
/// Larger strides count as varying, so that a stride times the lanes cannot overflow.
const LARGEST_STRIDE: u64 = 1 << 32;

/// A field of consecutive structs is shuffled out of them if it is at least one part in this many.
pub const MOST_INTERLEAVED: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in all lanes.
    Uniform,
    /// An `i64` that grows by this much from each lane to the next. It is held as its first lane.
    Affine(i64),
    Varying,
}

/// How a loop is vectorized.
pub struct Widening {
    pub lanes: usize,
    /// How many of its widest values fit a register.
    pub lanes_per_register: usize,
    /// Whether it pays to have the body twice: without masks, and with them for the last rows.
    pub peels_tail: bool,
    shapes: FxHashMap<Val, Shape>,
}

impl Widening {
    pub fn shape(&self, val: Val) -> Shape {
        self.shapes.get(&val).copied().unwrap_or(Shape::Uniform)
    }
}

/// Whether a builder must see merges in order. A dictmerger's entries are in that order.
pub fn keeps_order(builder: BuilderKind) -> bool {
    !matches!(builder, BuilderKind::Merger(..) | BuilderKind::VecMerger(..))
}

/// Plans to vectorize the loop with this body, or says why not. `is_nested` tells that the loop is
/// started again and again, and may be short.
pub fn widen(
    facts: &Facts,
    body: &Region,
    unit: VectorUnit,
    is_nested: bool,
) -> Result<Widening, &'static str> {
    let shapes = FxHashMap::from_iter([(body.params[0], Shape::Affine(1))]);
    let widening = Widening { lanes: 0, lanes_per_register: 0, peels_tail: false, shapes };
    let mut analysis = Analysis { facts, unit, widening, private: FxHashSet::default() };
    analysis.classify(body)?;
    let mut tally = Tally::default();
    analysis.weigh(body, Nesting::default(), &mut tally)?;
    if tally.gain <= 0 {
        return Err("too little of its work can be done on all lanes at once");
    }

    // Several registers at once hide the latency of a short chain of operations or of a table.
    let registers = match tally.operations {
        _ if is_nested && !tally.has_inner_for => 1,
        _ if tally.has_probe && tally.operations <= 48 => 8,
        _ if tally.has_table => 2,
        _ if tally.has_inner_for && tally.inner_operations <= unit.registers / 4 + 1 => 4,
        0..=6 => 4,
        7..=24 => 2,
        _ => 1,
    };
    let lanes_per_register = unit.bytes / tally.widest.max(1);
    let lanes = (lanes_per_register * registers).min(MOST_LANES);
    let is_worth_a_copy = match tally.has_inner_for {
        true => registers == 4,
        false => !tally.has_table && !body.any(&|stmt| stmt.op == Op::Iterate),
    };
    let peels_tail = is_worth_a_copy && tally.operations <= 24;
    Ok(Widening { lanes, lanes_per_register, peels_tail, ..analysis.widening })
}

struct Analysis<'a> {
    facts: &'a Facts<'a>,
    unit: VectorUnit,
    widening: Widening,
    /// Mergers made inside the loop, of which each lane has its own.
    private: FxHashSet<Val>,
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    in_for: bool,
    in_iterate: bool,
}

#[derive(Default)]
struct Tally {
    /// Roughly the cycles per row that vectorizing saves.
    gain: i64,
    operations: usize,
    inner_operations: usize,
    /// The size of the widest varying value.
    widest: usize,
    has_inner_for: bool,
    has_table: bool,
    has_probe: bool,
}

/// How an operation fares on varying operands.
enum Fate {
    /// It works on whole registers, and saves this many cycles per row.
    Widened(i64),
    /// It goes through the lanes one at a time, in hardware or not, and loses this many.
    ByLane(i64),
}

impl Analysis<'_> {
    fn shape(&self, val: Val) -> Shape {
        self.widening.shape(val)
    }

    fn differs(&self, val: Val) -> bool {
        self.shape(val) != Shape::Uniform
    }

    fn vary(&mut self, val: Val) {
        self.widening.shapes.insert(val, Shape::Varying);
    }

    fn classify(&mut self, region: &Region) -> Result<(), &'static str> {
        for stmt in &region.stmts {
            match stmt.op {
                Op::NewBuilder if self.facts.stays_in_registers(stmt.results[0]) => {
                    self.private.insert(stmt.results[0]);
                    self.vary(stmt.results[0]);
                }
                _ if stmt.results.iter().any(|&val| self.facts.is_builder(val)) => {
                    return Err("each iteration builds a vector or dictionary of its own");
                }
                Op::Sort => return Err("each iteration sorts"),
                Op::For if self.differs(stmt.args[0]) => {
                    return Err("the length of an inner loop differs from row to row");
                }
                Op::For => self.classify(&stmt.regions[0])?,
                Op::If => {
                    stmt.regions.iter().try_for_each(|branch| self.classify(branch))?;
                    for (position, &result) in stmt.results.iter().enumerate() {
                        let yields = stmt.regions.iter().map(|branch| branch.yields[position]);
                        if yields.chain([stmt.args[0]]).any(|val| self.differs(val)) {
                            self.vary(result);
                        }
                    }
                }
                Op::Iterate => self.classify_iterate(stmt)?,
                // Past the check, both are the one that is uniform.
                Op::SameCount if !stmt.args.iter().all(|&count| self.differs(count)) => {}
                _ if stmt.args.iter().any(|&arg| self.differs(arg)) => {
                    let shape = self.affine(stmt).unwrap_or(Shape::Varying);
                    self.widening.shapes.extend(stmt.results.iter().map(|&result| (result, shape)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The state is uniform only if all of it is, and all lanes stop together.
    fn classify_iterate(&mut self, stmt: &Stmt) -> Result<(), &'static str> {
        let body = &stmt.regions[0];
        if body.any(&|inner| self.facts.allocates(inner)) {
            return Err("an inner iterate allocates memory");
        }
        let makes_merger = body.any(&|inner| inner.op == Op::NewBuilder);
        if makes_merger || stmt.inputs().iter().any(|&val| self.differs(val)) {
            body.params.iter().chain(&stmt.results).for_each(|&val| self.vary(val));
        }
        self.classify(body)
    }

    fn affine(&self, stmt: &Stmt) -> Option<Shape> {
        let (Op::Binary(op), &[left, right]) = (&stmt.op, &stmt.args[..]) else { return None };
        let stride = |val: Val| match self.shape(val) {
            Shape::Uniform => Some(0),
            Shape::Affine(stride) => Some(i128::from(stride)),
            Shape::Varying => None,
        };
        let scaled = |val: Val, by: Val| Some(stride(val)? * self.facts.integer(by)?);
        let stride = match op {
            BinaryOp::Add => stride(left)? + stride(right)?,
            BinaryOp::Sub => stride(left)? - stride(right)?,
            BinaryOp::Mul => scaled(left, right).or_else(|| scaled(right, left))?,
            _ => return None,
        };
        (stride.unsigned_abs() <= LARGEST_STRIDE.into()).then_some(Shape::Affine(stride as i64))
    }

    fn weigh(
        &self,
        region: &Region,
        nesting: Nesting,
        tally: &mut Tally,
    ) -> Result<(), &'static str> {
        for stmt in &region.stmts {
            let is_for = stmt.op == Op::For;
            tally.has_inner_for |= is_for;
            let inner = Nesting {
                in_for: nesting.in_for || is_for,
                in_iterate: nesting.in_iterate || stmt.op == Op::Iterate,
            };
            let before = (tally.gain, tally.operations);
            stmt.regions.iter().try_for_each(|region| self.weigh(region, inner, tally))?;
            if stmt.regions.iter().flat_map(|region| &region.stmts).any(|it| it.op == Op::Trim) {
                // Few rows get into a bounded builder.
                (tally.gain, tally.operations) = before;
            }

            if stmt.op == Op::Merge && !self.private.contains(&stmt.args[0]) {
                let builder = self.facts.builder(stmt.args[0]);
                if keeps_order(builder) && (nesting.in_for || nesting.in_iterate) {
                    return Err("an inner loop merges into a builder that keeps the order");
                }
            } else if !stmt.args.iter().any(|&arg| self.differs(arg))
                || stmt.results.iter().any(|&result| matches!(self.shape(result), Shape::Affine(_)))
            {
                continue;
            }
            let gain = match self.fate(stmt) {
                Fate::Widened(gain) => gain,
                Fate::ByLane(_) if nesting.in_for => {
                    return Err("an inner loop would reach different memory in each lane");
                }
                Fate::ByLane(loss) => -loss,
            };
            tally.gain += if nesting.in_for || nesting.in_iterate { 8 * gain } else { gain };
            tally.operations += if matches!(stmt.op, Op::Math(_)) { 4 } else { 1 };
            tally.inner_operations += usize::from(nesting.in_for);
            tally.has_table |= self.uses_table(stmt);
            tally.has_probe |= stmt.op == Op::Probe;
            let merged = if stmt.op == Op::Merge { &stmt.args[1..] } else { &[] };
            let sizes = stmt.results.iter().chain(merged).map(|&val| self.facts.ty(val).align());
            tally.widest = sizes.fold(tally.widest, usize::max);
        }
        Ok(())
    }

    fn uses_table(&self, stmt: &Stmt) -> bool {
        stmt.op == Op::Probe
            || (stmt.op == Op::Merge
                && self.facts.builder(stmt.args[0]).result().as_dict().is_some())
    }

    fn fate(&self, stmt: &Stmt) -> Fate {
        let (facts, args) = (self.facts, &stmt.args[..]);
        let is_scalar = |&val: &Val| facts.ty(val).as_scalar().is_some();
        let words = |values: &[Val]| {
            values.iter().map(|&val| facts.ty(val).size().div_ceil(8) as i64).sum::<i64>()
        };
        let is_consecutive = |index: Val| self.shape(index) == Shape::Affine(1);
        match stmt.op {
            Op::Element | Op::Lookup => {
                let used: Vec<_> =
                    stmt.results.iter().copied().filter(|&val| facts.is_used(val)).collect();
                let size = facts.element(args[0]).size();
                let is_dense =
                    used.iter().all(|&val| size <= MOST_INTERLEAVED * facts.ty(val).align());
                if is_dense && !self.differs(args[0]) && is_consecutive(args[1]) {
                    return Fate::Widened(i64::from(
                        stmt.results.len() == 1 && is_scalar(&stmt.results[0]),
                    ));
                }
                Fate::ByLane(words(&used) * if self.unit.gathers_from.is_some() { 1 } else { 2 })
            }
            // Hashing is widened, and the lanes' cache misses overlap.
            _ if self.uses_table(stmt) => Fate::ByLane(-1),
            Op::Merge => match facts.builder(args[0]) {
                BuilderKind::Merger(..) => Fate::Widened(2),
                BuilderKind::Vec(element) if element.as_scalar().is_some() => Fate::Widened(1),
                BuilderKind::VecMerger(element, _)
                    if element.as_scalar().is_some() && is_consecutive(args[1]) =>
                {
                    Fate::Widened(3)
                }
                _ => Fate::ByLane(2 * words(&args[1..])),
            },
            // A scalar branch on data is often mispredicted.
            Op::If => Fate::Widened(4),
            Op::Math(MathFn::Sqrt) => Fate::Widened(4),
            Op::Math(_) | Op::Binary(BinaryOp::Pow) => Fate::Widened(20),
            Op::Binary(op @ (BinaryOp::Div | BinaryOp::Rem)) => match facts.scalar(args[0]) {
                Scalar::I64 | Scalar::U64 => Fate::Widened(-1),
                scalar if scalar.is_float() && op == BinaryOp::Rem => Fate::Widened(-1),
                _ => Fate::Widened(3),
            },
            Op::Compare(_) | Op::Order if is_scalar(&args[0]) => Fate::Widened(1),
            Op::Unary(_) | Op::Binary(_) | Op::Cast | Op::Select | Op::Slice | Op::Check(_) => {
                Fate::Widened(1)
            }
            Op::Len | Op::SameCount | Op::Finish | Op::Iterate => Fate::Widened(0),
            _ => Fate::ByLane(words(args) + words(&stmt.results)),
        }
    }
}
