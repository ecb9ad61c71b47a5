//! The IR: flat statements in A-normal form, with nested regions for loop bodies and branches.
//!
//! A value is never a struct: a struct is its [`Type::leaves`], in order. A builder is a handle
//! that stays the same through merges and loops, and [`Op::Merge`] is an ordered effect on it.
//! Evaluation is strict: no pass drops a statement that can fail.

use rustc_hash::FxHashSet;
use weld_data::Type;

use crate::{Op, Span};

/// A value, defined once: as a region's parameter or a statement's result. It is visible from
/// there to the end of that region, nested regions included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Val(u32);

impl Val {
    /// The position in side tables, below [`Values::count`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The types of a function's values.
#[derive(Clone, Debug, Default)]
pub struct Values(Vec<Type>);

impl Values {
    pub fn fresh(&mut self, ty: Type) -> Val {
        self.0.push(ty);
        Val(self.0.len() as u32 - 1)
    }

    /// A new value for each leaf of `ty`.
    pub fn fresh_leaves(&mut self, ty: Type) -> Vec<Val> {
        ty.leaves().iter().map(|leaf| self.fresh(leaf.ty)).collect()
    }

    pub fn ty(&self, val: Val) -> Type {
        self.0[val.index()]
    }

    pub fn retype(&mut self, val: Val, ty: Type) {
        self.0[val.index()] = ty;
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

/// A whole program.
#[derive(Clone, Debug)]
pub struct Func {
    pub params: Vec<Param>,
    pub result: Type,
    /// Takes the leaves of all parameters, and yields the leaves of the result.
    pub body: Region,
    pub values: Values,
}

/// An input of the program, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub params: Vec<Val>,
    pub stmts: Vec<Stmt>,
    pub yields: Vec<Val>,
}

/// One operation. [`Op`] says what the operands, results and regions of each are.
#[derive(Clone, Debug)]
pub struct Stmt {
    pub op: Op,
    pub args: Vec<Val>,
    pub results: Vec<Val>,
    pub regions: Vec<Region>,
    pub span: Span,
}

impl Func {
    /// The struct of all parameters, which is how a host passes them.
    pub fn argument_type(&self) -> Option<Type> {
        (!self.params.is_empty()).then(|| Type::structure(self.params.iter().map(|param| param.ty)))
    }
}

impl Region {
    /// Visits every statement in program order, each before those nested in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        for stmt in &self.stmts {
            stmt.walk(visit);
        }
    }

    /// Whether any statement, at any depth, passes `test`.
    pub fn any(&self, test: &impl Fn(&Stmt) -> bool) -> bool {
        self.stmts.iter().any(|stmt| test(stmt) || stmt.regions.iter().any(|inner| inner.any(test)))
    }

    /// The values used here but defined outside, each once, in order of first use.
    pub fn captures(&self) -> Vec<Val> {
        let (mut seen, mut captures) = (FxHashSet::default(), Vec::new());
        self.collect_captures(&mut seen, &mut captures);
        captures
    }

    fn collect_captures(&self, seen: &mut FxHashSet<Val>, captures: &mut Vec<Val>) {
        seen.extend(&self.params);
        for stmt in &self.stmts {
            stmt.collect_inputs(seen, captures);
            seen.extend(&stmt.results);
        }
        captures.extend(self.yields.iter().filter(|&&val| seen.insert(val)));
    }
}

impl Stmt {
    /// Visits this statement, then those nested in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        visit(self);
        for region in &self.regions {
            region.walk(visit);
        }
    }

    /// The operands and what the regions capture, each once.
    pub fn inputs(&self) -> Vec<Val> {
        let (mut seen, mut inputs) = (FxHashSet::default(), Vec::new());
        self.collect_inputs(&mut seen, &mut inputs);
        inputs
    }

    fn collect_inputs(&self, seen: &mut FxHashSet<Val>, inputs: &mut Vec<Val>) {
        inputs.extend(self.args.iter().filter(|&&val| seen.insert(val)));
        for region in &self.regions {
            region.collect_captures(seen, inputs);
        }
    }
}
