//! Which loops of a nest each value depends on, and how it moves with them.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_ir::{BinaryOp, Op, Region, Stmt, Val, Values};

use super::super::edit::is_builder;
use super::is_read;

/// One bit for each loop of a nest.
pub type Loops = u8;
pub const OUTER: Loops = 1;
pub const MIDDLE: Loops = 2;
pub const INNER: Loops = 4;

/// The loops that a value depends on, and those of them with whose index it grows one for one.
#[derive(Clone, Copy, Default)]
struct Motion {
    loops: Loops,
    in_step: Loops,
}

pub struct Axes(FxHashMap<Val, Motion>);

impl Axes {
    /// For the loop `nest` and, one within the other, the loops that have these indices.
    pub fn of(nest: &Stmt, indices: &[Val], values: &Values) -> Axes {
        let mut axes = Axes(FxHashMap::default());
        axes.learn(&nest.regions[0], OUTER, indices, values);
        axes
    }

    fn learn(&mut self, body: &Region, own: Loops, indices: &[Val], values: &Values) {
        self.0.insert(body.params[0], Motion { loops: own, in_step: own });
        for stmt in &body.stmts {
            if stmt.op == Op::For && indices.first() == Some(&stmt.regions[0].params[0]) {
                self.learn(&stmt.regions[0], 2 * own, &indices[1..], values);
            }
            // What is merged into a builder may depend on all the loops around it.
            let makes_builder = stmt.results.iter().any(|&val| is_builder(values, val));
            let loops = if makes_builder { 2 * own - 1 } else { self.of_stmt(stmt) };
            let alone = |a: Val, b: Val| self.motion(a).in_step & !self.of_val(b);
            let in_step = match (&stmt.op, &stmt.args[..]) {
                (Op::Binary(BinaryOp::Add), &[a, b]) => alone(a, b) | alone(b, a),
                (Op::Binary(BinaryOp::Sub), &[a, b]) => alone(a, b),
                _ => 0,
            };
            self.0.extend(stmt.results.iter().map(|&val| (val, Motion { loops, in_step })));
        }
    }

    fn motion(&self, val: Val) -> Motion {
        self.0.get(&val).copied().unwrap_or_default()
    }

    pub fn of_val(&self, val: Val) -> Loops {
        self.motion(val).loops
    }

    pub fn of_stmt(&self, stmt: &Stmt) -> Loops {
        stmt.inputs().into_iter().fold(0, |loops, val| loops | self.of_val(val))
    }

    pub fn grows_with(&self, val: Val, axis: Loops) -> bool {
        self.motion(val).in_step & axis != 0
    }

    /// Whether a statement reads consecutive scalars in the consecutive rows of a loop.
    pub fn reads_along(&self, stmt: &Stmt, axis: Loops, values: &Values) -> bool {
        reads_scalar(stmt, values)
            && self.of_val(stmt.args[0]) & axis == 0
            && self.grows_with(stmt.args[1], axis)
    }
}

pub fn reads_scalar(stmt: &Stmt, values: &Values) -> bool {
    is_read(stmt)
        && values.ty(stmt.args[0]).element().is_some_and(|element| element.as_scalar().is_some())
}

/// Flags the statements that give `roots`, with all that those need. A builder needs its merges.
pub fn needed_for(stmts: &[&Stmt], roots: &[Val], values: &Values) -> Vec<bool> {
    let (mut needed, mut flags) =
        (FxHashSet::from_iter(roots.iter().copied()), vec![false; stmts.len()]);
    for (flag, stmt) in flags.iter_mut().zip(stmts).rev() {
        let inputs = stmt.inputs();
        let builders = inputs.iter().filter(|&&val| is_builder(values, val));
        *flag = stmt.results.iter().chain(builders).any(|val| needed.contains(val));
        needed.extend(inputs.into_iter().filter(|_| *flag));
    }
    flags
}

/// A region that yields `roots`, made of the statements of `bodies` that they need.
pub fn slice(bodies: &[&Region], params: &[Val], roots: &[Val], values: &Values) -> Region {
    let stmts: Vec<_> = bodies.iter().flat_map(|body| &body.stmts).collect();
    let flagged = stmts.iter().zip(needed_for(&stmts, roots, values));
    let stmts =
        flagged.filter(|&(_, is_needed)| is_needed).map(|(&stmt, _)| stmt.clone()).collect();
    Region { params: params.to_vec(), stmts, yields: roots.to_vec() }
}
