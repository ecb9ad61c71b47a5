//! Escape analysis: which arena each allocation comes from.
//!
//! Level 0 holds what the program's result can reach and level 1 the other top-level values. Each
//! loop body or comparator is one level deeper than the code around it, and its arena is emptied
//! after every round. A value gets the lowest level of anything that can point to it.
//!
//! The state of an `iterate` is the exception, since most states die with the next round. It stays
//! in the body's arena, which is traced instead of emptied, and only the last state moves out.

use std::ptr;

use rustc_hash::FxHashMap;
use weld_data::BuilderKind;
use weld_ir::{Op, Region, Stmt, Val};
use weld_runtime::abi::RESULT_LEVEL;

use super::Facts;

const TOP_LEVEL: usize = RESULT_LEVEL + 1;

/// What a loop or comparator must do about the memory of its body.
#[derive(Clone, Copy)]
pub enum Cleanup {
    /// Empty this arena after each round.
    Reset(usize),
    /// Trace the state in arena `level` after each round, and at the end move it to `exit_level`.
    Collect { level: usize, exit_level: usize },
}

pub struct Lifetimes {
    /// By the first result of the allocating statement.
    arenas: FxHashMap<Val, usize>,
    cleanups: FxHashMap<*const Stmt, Cleanup>,
    /// The number of arenas.
    pub levels: usize,
}

impl Lifetimes {
    pub fn of(facts: &Facts) -> Lifetimes {
        let nodes = 2 * facts.func.values.count();
        let mut graph =
            Graph { facts, levels: vec![usize::MAX; nodes], outlived_by: vec![Vec::new(); nodes] };
        let body = &facts.func.body;
        graph.region(body, TOP_LEVEL);
        body.yields.iter().for_each(|&val| graph.levels[own(val)] = RESULT_LEVEL);
        graph.solve();

        let (arenas, cleanups) = Default::default();
        let mut lifetimes = Lifetimes { arenas, cleanups, levels: TOP_LEVEL + 1 };
        lifetimes.assign(&graph, body, RESULT_LEVEL, &mut vec![false; TOP_LEVEL + 1]);
        lifetimes
    }

    pub fn arena(&self, allocation: &Stmt) -> usize {
        self.arenas[&allocation.results[0]]
    }

    pub fn cleanup(&self, scope: &Stmt) -> Option<Cleanup> {
        self.cleanups.get(&ptr::from_ref(scope)).copied()
    }

    /// `floor` is the level of the innermost traced `iterate`, which nothing leaves before its end.
    /// `in_use` tells for each level around `region` whether anything is allocated there.
    fn assign(&mut self, graph: &Graph, region: &Region, floor: usize, in_use: &mut Vec<bool>) {
        let facts = graph.facts;
        for stmt in &region.stmts {
            let lowest = |node: fn(Val) -> usize| {
                let pointers = stmt.results.iter().filter(|&&val| !facts.ty(val).is_flat());
                pointers.map(|&val| graph.levels[node(val)].max(floor)).min()
            };
            if facts.allocates(stmt) {
                // Keys, groups and deserialized parts come from the arena of what holds them.
                let makes_contents = match stmt.op {
                    Op::NewBuilder => facts.builder(stmt.results[0]).result().as_dict().is_some(),
                    _ => matches!(stmt.op, Op::Deserialize(_)),
                };
                let level = lowest(if makes_contents { contents } else { own });
                let level = level.expect("an allocation gives a pointer");
                self.arenas.insert(stmt.results[0], level);
                in_use[level] = true;
            }
            if stmt.op == Op::If {
                stmt.regions.iter().for_each(|branch| self.assign(graph, branch, floor, in_use));
            } else if let Some(body) = stmt.regions.first() {
                let level = in_use.len();
                let exit_level = lowest(contents).filter(|_| is_traced(facts, stmt));
                in_use.push(false);
                self.assign(graph, body, if exit_level.is_some() { level } else { floor }, in_use);
                if in_use.pop() == Some(true) {
                    self.levels = self.levels.max(level + 1);
                    let cleanup = exit_level.map_or(Cleanup::Reset(level), |exit_level| {
                        in_use[exit_level] = true;
                        Cleanup::Collect { level, exit_level }
                    });
                    self.cleanups.insert(stmt, cleanup);
                }
            }
        }
    }
}

/// Whether this is an `iterate` out of which memory can only get in its last state.
fn is_traced(facts: &Facts, stmt: &Stmt) -> bool {
    let keeps_pointers = |&builder: &Val| {
        let kind = facts.builder(builder);
        kind.merged().leaves()[copied_leaves(kind)..].iter().any(|leaf| !leaf.ty.is_flat())
    };
    stmt.op == Op::Iterate
        && !stmt.results.iter().any(|&val| facts.is_builder(val))
        && !facts.outer_builders(&stmt.regions[0]).iter().any(keeps_pointers)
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

struct Graph<'a> {
    facts: &'a Facts<'a>,
    levels: Vec<usize>,
    /// For each node, those that must live at least as long.
    outlived_by: Vec<Vec<usize>>,
}

impl Graph<'_> {
    fn region(&mut self, region: &Region, level: usize) {
        self.define(&region.params, level);
        for stmt in &region.stmts {
            self.define(&stmt.results, level);
            for inner in &stmt.regions {
                self.region(inner, level + usize::from(stmt.op != Op::If));
            }
            self.connect(stmt, level);
        }
    }

    fn define(&mut self, values: &[Val], level: usize) {
        for &val in values.iter().filter(|&&val| !self.facts.ty(val).is_flat()) {
            (self.levels[own(val)], self.levels[contents(val)]) = (level, level);
            self.outlived_by[own(val)].push(contents(val));
        }
    }

    fn connect(&mut self, stmt: &Stmt, level: usize) {
        let (args, results) = (&stmt.args[..], &stmt.results[..]);
        match stmt.op {
            Op::Select => args[1..].iter().for_each(|&arg| self.alias(&[arg], results)),
            Op::Slice | Op::ToVec | Op::Finish => self.alias(args, results),
            Op::Lookup | Op::Element | Op::Probe | Op::Sort => {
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
                self.define(&body.params, level);
                self.alias(args, &body.params);
                self.alias(&body.yields, &body.params);
                self.alias(&body.yields, results);
            }
            _ => {}
        }
    }

    fn outlives(&mut self, longer: usize, shorter: usize) {
        let is_pointer = |node: usize| self.levels[node] != usize::MAX;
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
