//! Escape analysis: which arena each allocation comes from.
//!
//! Lifetimes are numbered as *levels*, the longest first: the program's result; then what dies with
//! the last top-level statement, the one before it, and so on; then the bodies of loops and
//! comparators by their depth, which die after every round. A value gets the lowest level of
//! anything that can point to it. Levels in use at the same time get different arenas.
//!
//! The state of an `iterate` is the exception, since most states die with the next round. It stays
//! in the body's arena, which is traced instead of emptied, and only the last state moves out.
//! What may also get out before the end, through a builder, is *pinned* and never goes there.

use std::ptr;

use rustc_hash::FxHashMap;
use weld_data::BuilderKind;
use weld_ir::{Op, Stmt, Val};
use weld_runtime::abi::RESULT_ARENA;

use super::Facts;

/// What a loop or comparator must do about the memory of its body.
#[derive(Clone, Copy)]
pub enum Cleanup {
    /// Empty this arena after each round.
    Reset(usize),
    /// Trace the state in `arena` after each round, and at the end move it to `exit_arena`.
    Collect { arena: usize, exit_arena: usize },
}

#[derive(Default)]
pub struct Lifetimes {
    /// By the first result of the allocating statement.
    arenas: FxHashMap<Val, usize>,
    cleanups: FxHashMap<*const Stmt, Cleanup>,
    last_uses: FxHashMap<*const Stmt, usize>,
    /// The number of arenas.
    pub count: usize,
}

impl Lifetimes {
    pub fn of(facts: &Facts) -> Lifetimes {
        let body = &facts.func.body;
        let (top_level, body_level) =
            (body.stmts.iter().zip((1..=body.stmts.len()).rev()), body.stmts.len() + 1);
        let [graph, pins] = [Question::Lifetime, Question::Pin].map(|question| {
            let nodes = 2 * facts.func.values.count();
            let mut graph = Graph {
                facts,
                question,
                levels: vec![NO_POINTER; nodes],
                outlived_by: vec![Vec::new(); nodes],
            };
            graph.define(&body.params, 0);
            top_level.clone().for_each(|(stmt, level)| graph.statement(stmt, level, body_level));
            if question == Question::Lifetime {
                top_level.clone().for_each(|(stmt, level)| graph.keep(&stmt.inputs(), level));
                graph.keep(&body.yields, 0);
            }
            graph.solve();
            graph
        });

        let lifetimes = Lifetimes { count: RESULT_ARENA + 1, ..Lifetimes::default() };
        let in_use = FxHashMap::from_iter([(0, RESULT_ARENA)]);
        let mut assignment = Assignment {
            graph: &graph,
            pins: &pins,
            traced: Vec::new(),
            lifetimes,
            in_use,
            free: Vec::new(),
            bodies: FxHashMap::default(),
            first_body_level: body_level,
        };
        for (stmt, level) in top_level {
            assignment.statement(stmt, body_level);
            if let Some(arena) = assignment.in_use.remove(&level) {
                assignment.free.push(arena);
                assignment.lifetimes.last_uses.insert(stmt, arena);
            }
        }
        assignment.lifetimes
    }

    pub fn arena(&self, allocation: &Stmt) -> usize {
        self.arenas[&allocation.results[0]]
    }

    pub fn cleanup(&self, scope: &Stmt) -> Option<Cleanup> {
        self.cleanups.get(&ptr::from_ref(scope)).copied()
    }

    /// The arena that nothing uses after this statement.
    pub fn dies_with(&self, stmt: &Stmt) -> Option<usize> {
        self.last_uses.get(&ptr::from_ref(stmt)).copied()
    }
}

/// Gives each level an arena from its first allocation to its end.
struct Assignment<'a> {
    graph: &'a Graph<'a>,
    pins: &'a Graph<'a>,
    /// The levels of the `iterate`s around the current statement whose state is traced.
    traced: Vec<usize>,
    lifetimes: Lifetimes,
    in_use: FxHashMap<usize, usize>,
    /// Arenas of top-level values that have died.
    free: Vec<usize>,
    /// The arena of each level of loop bodies. A loop comes round again, so no other level gets it.
    bodies: FxHashMap<usize, usize>,
    first_body_level: usize,
}

impl Assignment<'_> {
    fn statement(&mut self, stmt: &Stmt, body_level: usize) {
        let facts = self.graph.facts;
        if facts.allocates(stmt) {
            // Keys, groups and deserialized parts come from the arena of what holds them.
            let makes_contents = match stmt.op {
                Op::NewBuilder => facts.builder(stmt.results[0]).result().as_dict().is_some(),
                _ => matches!(stmt.op, Op::Deserialize(_)),
            };
            let level = self.level(&stmt.results, if makes_contents { contents } else { own });
            let arena = self.arena(level.expect("an allocation gives a pointer"));
            self.lifetimes.arenas.insert(stmt.results[0], arena);
        }
        let nested = stmt.regions.iter().flat_map(|region| &region.stmts);
        if stmt.op == Op::If {
            return nested.for_each(|inner| self.statement(inner, body_level));
        }
        let state: Vec<_> =
            stmt.results.iter().copied().filter(|&val| !facts.is_builder(val)).collect();
        let exit_level = self.level(&state, contents).filter(|_| stmt.op == Op::Iterate);
        self.traced.extend(exit_level.map(|_| body_level));
        nested.for_each(|inner| self.statement(inner, body_level + 1));
        self.traced.pop_if(|level| *level == body_level);
        if let Some(&arena) = self.in_use.get(&body_level).filter(|_| !stmt.regions.is_empty()) {
            let collect = |level| Cleanup::Collect { arena, exit_arena: self.arena(level) };
            let cleanup = exit_level.map_or(Cleanup::Reset(arena), collect);
            self.lifetimes.cleanups.insert(stmt, cleanup);
            self.in_use.remove(&body_level);
        }
    }

    /// The lowest level of these values' nodes, within the innermost traced `iterate` that nothing
    /// pins them out of. None if they hold no pointer.
    fn level(&self, values: &[Val], node: fn(Val) -> usize) -> Option<usize> {
        let lowest = |graph: &Graph| {
            values
                .iter()
                .map(|&val| graph.levels[node(val)])
                .min()
                .filter(|&level| level != NO_POINTER)
        };
        let (level, pin) = (lowest(self.graph)?, lowest(self.pins)?);
        Some(
            self.traced
                .iter()
                .rfind(|&&traced| traced <= pin)
                .map_or(level, |&traced| level.max(traced)),
        )
    }

    fn arena(&mut self, level: usize) -> usize {
        let Assignment { lifetimes, in_use, free, bodies, .. } = self;
        let mut fresh = || {
            lifetimes.count += 1;
            lifetimes.count - 1
        };
        *in_use.entry(level).or_insert_with(|| match level < self.first_body_level {
            true => free.pop().unwrap_or_else(fresh),
            false => *bodies.entry(level).or_insert_with(&mut fresh),
        })
    }
}

/// How many leaves of a merged value are a key, of which the builder keeps its own copy.
fn copied_leaves(builder: BuilderKind) -> usize {
    builder.result().as_dict().map_or(0, |(key, _)| key.leaves().len())
}

/// The node for the memory that a value points to directly.
fn own(val: Val) -> usize {
    2 * val.index()
}

/// The node for all that a value reaches. An element may escape when its vector does not.
fn contents(val: Val) -> usize {
    2 * val.index() + 1
}

const NO_POINTER: usize = usize::MAX;
const NOT_PINNED: usize = usize::MAX - 1;

#[derive(Clone, Copy, PartialEq)]
enum Question {
    /// How long must it live?
    Lifetime,
    /// What is the lowest level of a builder that it can get into, if no `iterate` around it ends?
    Pin,
}

struct Graph<'a> {
    facts: &'a Facts<'a>,
    question: Question,
    levels: Vec<usize>,
    /// For each node, those that must live at least as long.
    outlived_by: Vec<Vec<usize>>,
}

impl Graph<'_> {
    /// `body_level` is that of the statement's body, if it has one.
    fn statement(&mut self, stmt: &Stmt, level: usize, body_level: usize) {
        self.define(&stmt.results, level);
        let (inner, deeper) =
            if stmt.op == Op::If { (level, body_level) } else { (body_level, body_level + 1) };
        for region in &stmt.regions {
            // A state outlives the round that makes it.
            self.define(&region.params, if stmt.op == Op::Iterate { level } else { inner });
            region.stmts.iter().for_each(|stmt| self.statement(stmt, inner, deeper));
        }
        self.connect(stmt);
        if self.question == Question::Pin {
            self.pin(stmt, level);
        }
    }

    /// Makes values live at least as long as `level`.
    fn keep(&mut self, values: &[Val], level: usize) {
        for &val in values.iter().filter(|&&val| !self.facts.ty(val).is_flat()) {
            self.levels[own(val)] = self.levels[own(val)].min(level);
        }
    }

    fn define(&mut self, values: &[Val], level: usize) {
        for &val in values.iter().filter(|&&val| !self.facts.ty(val).is_flat()) {
            let unless_pinning = if self.question == Question::Pin { NOT_PINNED } else { level };
            self.levels[own(val)] = unless_pinning;
            self.levels[contents(val)] =
                if self.facts.is_builder(val) { level } else { unless_pinning };
            self.outlived_by[own(val)].push(contents(val));
        }
    }

    fn connect(&mut self, stmt: &Stmt) {
        let (args, results) = (&stmt.args[..], &stmt.results[..]);
        match stmt.op {
            Op::Select => args[1..].iter().for_each(|&arg| self.alias(&[arg], results)),
            Op::Slice | Op::Pack | Op::ToVec | Op::Finish => self.alias(args, results),
            Op::NewBuilder if self.facts.buffer_to_reuse(stmt).is_some() => {
                self.alias(args, results)
            }
            Op::Lookup | Op::Element | Op::Peek | Op::Probe | Op::Sort => {
                results.iter().for_each(|&part| self.outlives(contents(args[0]), contents(part)));
            }
            Op::MakeVec | Op::Cudf { .. } => {
                results.iter().for_each(|&whole| self.holds(whole, args))
            }
            Op::Merge => {
                self.holds(args[0], &args[1 + copied_leaves(self.facts.builder(args[0]))..])
            }
            Op::If => stmt.regions.iter().for_each(|branch| self.alias(&branch.yields, results)),
            Op::Iterate => {
                let body = &stmt.regions[0];
                self.alias(args, &body.params);
                self.alias(&body.yields, &body.params);
                if self.question == Question::Lifetime {
                    self.alias(&body.yields, results);
                }
            }
            _ => {}
        }
    }

    /// Pins what tracing cannot follow.
    fn pin(&mut self, stmt: &Stmt, level: usize) {
        let facts = self.facts;
        match stmt.op {
            Op::Iterate => {
                let builders: Vec<_> = stmt.regions[0]
                    .params
                    .iter()
                    .copied()
                    .filter(|&val| facts.is_builder(val))
                    .collect();
                self.keep(&builders, level);
                // Its own allocations move when it ends, but what came in may go out as it is, and
                // so may what its builders hold.
                let inputs = [stmt.inputs(), builders].concat();
                stmt.results.iter().for_each(|&result| self.holds(result, &inputs));
            }
            // The host's own buffer may point to the operands.
            Op::Cudf { .. }
                if stmt
                    .results
                    .iter()
                    .any(|&val| facts.ty(val).element().is_some_and(|inner| !inner.is_flat())) =>
            {
                self.keep(&stmt.args, 0);
            }
            _ => {}
        }
    }

    fn outlives(&mut self, longer: usize, shorter: usize) {
        let is_pointer = |node: usize| self.levels[node] != NO_POINTER;
        if is_pointer(longer) && is_pointer(shorter) {
            self.outlived_by[shorter].push(longer);
        }
    }

    /// Each of `copies` may be the corresponding original.
    fn alias(&mut self, originals: &[Val], copies: &[Val]) {
        for (&original, &copy) in originals.iter().zip(copies) {
            self.outlives(own(original), own(copy));
            self.outlives(contents(original), contents(copy));
        }
    }

    fn holds(&mut self, whole: Val, parts: &[Val]) {
        parts.iter().for_each(|&part| self.outlives(own(part), contents(whole)));
    }

    /// Spreads the lowest levels first, so that each node is lowered at most once.
    fn solve(&mut self) {
        let mut pending: Vec<usize> = (0..self.levels.len()).collect();
        pending.sort_by_key(|&node| std::cmp::Reverse(self.levels[node]));
        while let Some(node) = pending.pop() {
            for longer in std::mem::take(&mut self.outlived_by[node]) {
                if self.levels[longer] > self.levels[node] {
                    self.levels[longer] = self.levels[node];
                    pending.push(longer);
                }
            }
        }
    }
}
