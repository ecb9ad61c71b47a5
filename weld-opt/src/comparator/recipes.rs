//! Which element each value of a comparator comes from, and by which statements.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_ir::{Op, Region, Stmt, Val, Values};

use super::Pair;

/// The elements that something depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Neither,
    Left,
    Right,
    Both,
}

impl Side {
    fn with(self, other: Side) -> Side {
        match (self, other) {
            (Side::Neither, side) | (side, Side::Neither) => side,
            _ if self == other => self,
            _ => Side::Both,
        }
    }
}

pub struct Step<'a> {
    pub stmt: &'a Stmt,
    pub side: Side,
    /// Whether it lies in a branch.
    pub is_conditional: bool,
}

pub struct Recipes<'a> {
    params: &'a [Val],
    values: &'a Values,
    /// The statements in order. A branch that depends on both elements is followed by its own.
    pub steps: Vec<Step<'a>>,
    sides: FxHashMap<Val, Side>,
    /// The step that defines each value, and for a builder also those that use it.
    makers: FxHashMap<Val, Vec<usize>>,
}

impl<'a> Recipes<'a> {
    pub fn of(region: &'a Region, values: &'a Values) -> Recipes<'a> {
        let params = &region.params[..];
        let side = |at: usize| if at < params.len() / 2 { Side::Left } else { Side::Right };
        let sides = params.iter().enumerate().map(|(at, &param)| (param, side(at))).collect();
        let mut recipes =
            Recipes { params, values, steps: Vec::new(), sides, makers: FxHashMap::default() };
        recipes.add(region, false);
        recipes
    }

    fn add(&mut self, region: &'a Region, is_conditional: bool) {
        for stmt in &region.stmts {
            let (inputs, values) = (stmt.inputs(), self.values);
            let side = inputs.iter().fold(Side::Neither, |side, &val| side.with(self.side(val)));
            let builders = inputs.iter().filter(|&&val| values.ty(val).as_builder().is_some());
            for &val in builders.chain(&stmt.results) {
                self.sides.insert(val, side);
                self.makers.entry(val).or_default().push(self.steps.len());
            }
            self.steps.push(Step { stmt, side, is_conditional });
            if stmt.op == Op::If && side == Side::Both {
                stmt.regions.iter().for_each(|branch| self.add(branch, true));
            }
        }
    }

    pub fn side(&self, val: Val) -> Side {
        self.sides.get(&val).copied().unwrap_or(Side::Neither)
    }

    pub fn definer(&self, val: Val) -> Option<&'a Stmt> {
        Some(self.steps[self.makers.get(&val)?[0]].stmt)
    }

    /// The steps that it takes to get `vals` and to run `steps`, in an order that depends only on
    /// how they use each other.
    pub fn needed_for(&self, vals: impl IntoIterator<Item = Val>, steps: &[usize]) -> Vec<usize> {
        let makers = |val: Val| self.makers.get(&val).into_iter().flatten().copied();
        let mut pending: Vec<_> = vals.into_iter().flat_map(makers).collect();
        pending.extend(steps);
        let (mut seen, mut needed) = (FxHashSet::default(), Vec::new());
        while let Some(step) = pending.pop() {
            if seen.insert(step) {
                needed.push(step);
                pending.extend(self.steps[step].stmt.inputs().into_iter().flat_map(makers));
            }
        }
        needed
    }

    /// Whether the left values and steps do with the left element what the right ones do with the
    /// right one.
    pub fn are_mirrored(&self, pairs: &[Pair], [left_steps, right_steps]: [&[usize]; 2]) -> bool {
        let left = self.needed_for(pairs.iter().map(|pair| pair.left), left_steps);
        let right = self.needed_for(pairs.iter().map(|pair| pair.right), right_steps);
        let is_on = |side: Side, steps: &[usize]| {
            steps.iter().all(|&step| self.steps[step].side.with(side) == side)
        };
        if left.len() != right.len() || !is_on(Side::Left, &left) || !is_on(Side::Right, &right) {
            return false;
        }
        let (left_params, right_params) = self.params.split_at(self.params.len() / 2);
        let mut mirror = Mirror { values: self.values, images: FxHashMap::default() };
        let stmts =
            left.iter().zip(&right).map(|(&a, &b)| (self.steps[a].stmt, self.steps[b].stmt));
        mirror.define(left_params, right_params)
            && stmts.clone().all(|(left, right)| mirror.define(&left.results, &right.results))
            && stmts.clone().all(|(left, right)| mirror.matches(left, right))
            && pairs.iter().all(|pair| mirror.maps(&[pair.left], &[pair.right]))
    }
}

/// Compares statements but for the names of what they define.
struct Mirror<'a> {
    values: &'a Values,
    images: FxHashMap<Val, Val>,
}

impl Mirror<'_> {
    fn define(&mut self, left: &[Val], right: &[Val]) -> bool {
        self.images.extend(left.iter().copied().zip(right.iter().copied()));
        let ty = |&val: &Val| self.values.ty(val);
        left.iter().map(ty).eq(right.iter().map(ty))
    }

    fn maps(&self, left: &[Val], right: &[Val]) -> bool {
        left.iter().map(|val| self.images.get(val).unwrap_or(val)).eq(right)
    }

    fn matches(&mut self, left: &Stmt, right: &Stmt) -> bool {
        let mut regions = left.regions.iter().zip(&right.regions);
        left.op == right.op
            && self.maps(&left.args, &right.args)
            && self.define(&left.results, &right.results)
            && regions.all(|(left, right)| {
                self.define(&left.params, &right.params)
                    && left.stmts.len() == right.stmts.len()
                    && left.stmts.iter().zip(&right.stmts).all(|(a, b)| self.matches(a, b))
                    && self.maps(&left.yields, &right.yields)
            })
    }
}
