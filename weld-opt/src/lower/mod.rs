//! From optimized IR to kernels: outlines parallel loops, vectorizes, and lowers builders.
//!
//! There is one lowering for scalar and vector code. In a vectorized loop a value is held in
//! vector registers if it differs between lanes, and a mask says which lanes are running.

mod analysis;
mod append;
mod builders;
mod census;
mod columns;
mod control;
mod dict_shortcuts;
mod dicts;
mod division;
mod keys;
mod lanes;
mod lone;
mod loops;
mod memory;
mod mergers;
mod merging;
mod outline;
mod peeks;
mod prefetch;
mod probes;
mod runs;
mod scalars;
mod sort;
mod staged;
mod vectors;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::{Type, TypeKind};
use weld_ir::{BinaryOp, Func, Op, Region, Span, Stmt, Val};
use weld_runtime::abi::{Call, DONE, FAILED, Tables};

use self::analysis::{Facts, Lifetimes, Shape};
use self::builders::Open;
use self::columns::Columns;
use self::lanes::Lanes;
use crate::kernel::{Conversion, Emitter, Function, LoopReport, Plan, Prim, Reg, Test, VectorUnit};

/// How many loops of a nest, from the outside, can be shared out among threads. Each further one
/// costs another copy of the nest's code.
const PARALLEL_DEPTH: usize = 3;

/// Turns a program into kernels for a target with this vector unit.
pub fn lower(func: &Func, unit: VectorUnit) -> Plan {
    let facts = Facts::of(func);
    let lifetimes = Lifetimes::of(&facts);
    let mut lower = Lower {
        facts: &facts,
        lifetimes: &lifetimes,
        unit,
        output: Output {
            tables: Tables { arenas: lifetimes.count, ..Tables::default() },
            ..Output::default()
        },
        code: Emitter::new("program".into()),
        frame: Frame { parallel_depth: PARALLEL_DEPTH, ..Frame::default() },
        span: Span::default(),
    };
    if let Some(arguments) = func.argument_type() {
        lower.load_into(&func.body.params, arguments, Function::ENV);
    }
    lower.region(&func.body);
    lower.store_value(func.result, Function::DATA, &lower.parts_of(&func.body.yields));
    lower.code.return_status(DONE);

    let Output { mut functions, tables, host_functions, mut reports, sites, .. } = lower.output;
    functions.push(Function { is_glue: is_glue(&func.body), ..lower.code.finish() });
    let mut loops = Vec::new();
    list_loops(&func.body, 0, &mut reports, &mut loops);
    Plan { functions, tables: Arc::new(tables), host_functions, loops, sites }
}

/// Whether a region whose loops are all shared out does no repeated work itself.
fn is_glue(region: &Region) -> bool {
    region.stmts.iter().all(|stmt| match stmt.op {
        Op::If => stmt.regions.iter().all(is_glue),
        _ => stmt.op != Op::Iterate,
    })
}

fn list_loops(
    region: &Region,
    depth: usize,
    reports: &mut FxHashMap<Val, LoopReport>,
    list: &mut Vec<LoopReport>,
) {
    for stmt in &region.stmts {
        for inner in &stmt.regions {
            let report = inner.params.first().and_then(|index| reports.remove(index));
            let inner_depth = depth + usize::from(report.is_some());
            list.extend(report.map(|report| LoopReport { depth, ..report }));
            list_loops(inner, inner_depth, reports, list);
        }
    }
}

struct Lower<'a> {
    facts: &'a Facts<'a>,
    lifetimes: &'a Lifetimes,
    unit: VectorUnit,
    output: Output,
    /// The function being written, and what is known inside it.
    code: Emitter,
    frame: Frame,
    /// The place of the statement being lowered.
    span: Span,
}

/// The parts of the plan, as far as they are made.
#[derive(Default)]
struct Output {
    functions: Vec<Function>,
    tables: Tables,
    type_numbers: FxHashMap<Type, usize>,
    host_functions: Vec<Arc<str>>,
    reports: FxHashMap<Val, LoopReport>,
    sites: Vec<Span>,
}

#[derive(Default)]
struct Frame {
    /// The registers of each value, as [`parts`] lists them.
    values: FxHashMap<Val, Vec<Reg>>,
    /// The builders whose state is in variables for now.
    open: FxHashMap<Val, Open>,

    /// By the number of a register that was loaded from consecutive elements, their address.
    row_sources: FxHashMap<usize, Reg>,
    /// The first results of the lookups that the kernel makes ahead.
    answered: Vec<Val>,
    /// The vectors that a vectorized loop holds in columns.
    columns: FxHashMap<Val, Columns>,
    /// Set inside a kernel.
    share: Option<Share>,
    /// Set inside a vectorized loop.
    lanes: Option<Lanes>,
    /// How many more levels of loops may be shared out among threads.
    parallel_depth: usize,
}

/// The loop of which a kernel runs a share.
struct Share {
    index: Val,
    captures: FxHashSet<Val>,
    /// The vectors that the round being written has fetched ahead.
    fetched: FxHashSet<Val>,
}

/// The words that hold a leaf, eight bytes apart in memory: a vector is its data and its length.
fn parts(leaf: Type) -> Vec<Prim> {
    match *leaf.kind() {
        TypeKind::Scalar(scalar) | TypeKind::Simd(scalar) => vec![scalar.into()],
        TypeKind::Str | TypeKind::Vec(_) => vec![Prim::Address, Prim::I64],
        TypeKind::Dict(..) | TypeKind::Builder(_) => vec![Prim::Address],
        TypeKind::Struct(_) => unreachable!("a leaf is no struct"),
    }
}

impl Lower<'_> {
    fn region(&mut self, region: &Region) {
        let outer_span = self.span;
        for stmt in &region.stmts {
            let slots = self.code.slots_lent();
            self.span = stmt.span;
            match self.frame.lanes.as_ref().map(|lanes| &lanes.widening) {
                Some(widening) if widening.runs.settles(stmt) => self.check_settled(stmt),
                Some(widening) if widening.runs_by_lane(stmt) => self.statement_by_lane(stmt),
                _ => self.statement(stmt),
            }
            self.code.return_slots(slots);
            if let Some(arena) = self.lifetimes.dies_with(stmt) {
                self.code.call(Call::Reset, &[self.code.size(arena)]);
            }
        }
        self.span = outer_span;
    }

    fn statement(&mut self, stmt: &Stmt) {
        let args = &stmt.args[..];
        let results = match &stmt.op {
            // Constants are written out where they are used, so no kernel captures one.
            Op::Const(_) => return,
            Op::If => self.branch(stmt),
            Op::Iterate => self.iterate(stmt),
            Op::For => return self.for_loop(stmt),
            Op::NewBuilder => return self.new_builder(stmt),
            Op::Merge => match self.facts.shared_tables.operands(stmt) {
                Some(args) => return self.merge(args[0], &args[1..]),
                None => return,
            },
            Op::Finish if self.is_in_columns(args[0]) => self.finish_columns(stmt),
            Op::Finish => self.finish(args[0]),
            Op::Check(check) => return self.check(*check, args),
            Op::Unary(op) => vec![self.unary(*op, args[0])],
            Op::Binary(op) => vec![self.binary(*op, stmt)],
            Op::Product => vec![self.binary(BinaryOp::Mul, stmt)],
            Op::Math(function) => vec![self.math(*function, self.one(args[0]))],
            Op::Cast => vec![self.cast(args[0], self.facts.scalar(stmt.results[0]))],
            Op::Compare(op) => vec![self.compare(*op, args[0], args[1])],
            Op::Order => vec![self.order(args[0], args[1])],
            Op::Select => {
                let (condition, sides) = (self.one(args[0]), self.parts(args[1]).into_iter());
                sides
                    .zip(self.parts(args[2]))
                    .map(|(yes, no)| self.code.select(condition, yes, no))
                    .collect()
            }
            Op::Len => vec![self.vector(args[0]).1],
            Op::Lookup | Op::Element => return self.element(stmt),
            Op::Peek => return self.peek(stmt),
            Op::Bit => vec![self.bit(args[0], args[1])],
            Op::Word => vec![self.word(args[0], args[1])],
            Op::Slice => self.slice(args),
            Op::Pack => self.pack_vector(stmt),
            Op::MemoryLimit => vec![self.code.call(Call::MemoryLimit, &[])],
            Op::CacheSize => vec![self.code.call(Call::CacheSize, &[])],
            Op::SameCount => vec![self.same_count(args)],
            Op::Probe => return self.probe(stmt),
            Op::Text(bytes) => self.text(bytes),
            Op::ToVec => self.by_lane(stmt, |this, words| this.entries(words[0])),
            Op::MakeVec if !self.facts.allocates(stmt) => self.constant_vec(stmt),
            Op::MakeVec => self.by_lane(stmt, |this, words| this.make_vec(stmt, words)),
            Op::RangeCount | Op::StridedCount | Op::GridCount => {
                self.by_lane(stmt, |this, words| vec![this.iterator_count(stmt, words)])
            }
            Op::Serialize(ty) => self.by_lane(stmt, |this, words| this.serialize(stmt, *ty, words)),
            Op::Deserialize(ty) => {
                self.by_lane(stmt, |this, words| this.deserialize(stmt, *ty, words))
            }
            Op::Cudf { name, params, result } => {
                self.by_lane(stmt, |this, words| this.call_host(name, params, *result, words))
            }
            Op::Sort => self.sort(stmt),
            Op::Trim => return self.trim(stmt),
            Op::Fold(op) => return self.fold(*op, args),
            Op::Cutoff => self.cutoff(stmt),
        };
        self.bind(&stmt.results, &results);
    }

    /// Gives each value its share of `regs`.
    fn bind(&mut self, values: &[Val], mut regs: &[Reg]) {
        for &val in values {
            let own = regs.split_off(..parts(self.facts.ty(val)).len()).expect("enough registers");
            let width = if self.shape(val) == Shape::Varying { self.width() } else { 1 };
            let own = own.iter().map(|&reg| self.code.widen(reg, width)).collect();
            self.frame.values.insert(val, own);
        }
    }

    /// The registers of a value as they are held: for an affine one, its first lane.
    fn held(&self, val: Val) -> Vec<Reg> {
        match self.facts.constant(val) {
            Some(literal) => vec![self.code.literal(literal)],
            None => self.frame.values[&val].clone(),
        }
    }

    fn parts(&self, val: Val) -> Vec<Reg> {
        match self.shape(val) {
            Shape::Affine(stride) => vec![self.ramp(self.held(val)[0], stride)],
            _ => self.held(val),
        }
    }

    fn parts_of(&self, values: &[Val]) -> Vec<Reg> {
        values.iter().flat_map(|&val| self.parts(val)).collect()
    }

    fn prims_of(&self, values: &[Val]) -> Vec<Prim> {
        values.iter().flat_map(|&val| parts(self.facts.ty(val))).collect()
    }

    /// The register of a scalar, a dictionary or a builder.
    fn one(&self, val: Val) -> Reg {
        self.parts(val)[0]
    }

    /// The data and the length of a vector.
    fn vector(&self, val: Val) -> (Reg, Reg) {
        let parts = self.held(val);
        (parts[0], parts[1])
    }

    /// The number by which the runtime knows `ty`.
    fn type_number(&mut self, ty: Type) -> Reg {
        let Output { tables, type_numbers, .. } = &mut self.output;
        let number = type_numbers.entry(ty).or_insert_with(|| {
            tables.types.push(ty);
            tables.types.len() - 1
        });
        self.code.size(*number)
    }

    /// Returns from the function, blaming the current statement for the fault that was recorded.
    fn fail(&mut self) {
        let sites = &mut self.output.sites;
        if sites.last() != Some(&self.span) {
            sites.push(self.span);
        }
        self.code.return_status(sites.len() as i32);
    }

    /// Calls the runtime, and fails if it does.
    fn try_call(&mut self, call: Call, words: &[Reg]) -> Reg {
        let answer = self.code.call(call, words);
        self.rarely(self.code.test(Test::Eq, answer, self.code.int(FAILED)), Self::fail);
        answer
    }

    fn try_call_for_address(&mut self, call: Call, words: &[Reg]) -> Reg {
        let answer = self.try_call(call, words);
        self.code.convert(Conversion::Bits, answer, Prim::Address)
    }
}
