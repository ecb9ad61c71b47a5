//! A typed program in SSA form. A loop is a fold over its state, and containers are memory.
//!
//! A value is visible to the end of its block. Control leaves a block only by its [`End`].

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Fault;
use crate::op::Op;
use crate::{Constant, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Val(pub u32);

/// Names a scope or a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

/// A place in one of the user's functions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub function: u32,
    pub offset: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Func {
    pub params: Vec<Val>,
    pub body: Block,
    pub values: Values,
    /// Whether it only starts the pieces of a loop, and joins their results.
    pub is_helper: bool,
}

/// What is known of each value, and the supply of new ones.
#[derive(Clone, Debug, Default)]
pub struct Values {
    types: Vec<Type>,
    constants: FxHashMap<Val, Constant>,
    names: FxHashMap<Val, Arc<str>>,
    labels: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub stmts: Vec<Stmt>,
    pub end: End,
}

#[derive(Clone, Debug, Default)]
pub enum End {
    /// Leaves a scope with its results, or starts a loop's next round with its state.
    Jump(Label, Vec<Val>),
    Branch(Val, Box<[Block; 2]>),
    Return(Val),
    /// With the tuple of the exception's arguments.
    Raise(Exception, Val, Place),
    Fail(Fault, Place),
    /// A jump whose values are not known yet. Only the front end has these.
    Pending(usize),
    #[default]
    Unreachable,
}

/// A class of exceptions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Exception {
    /// One of Python's, by name.
    Builtin(Arc<str>),
    /// The number of a [`Binding::Exception`](crate::Binding::Exception).
    Host(usize),
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub op: Op,
    pub args: Vec<Val>,
    pub results: Vec<Val>,
    pub region: Option<Box<Region>>,
    pub place: Place,
}

/// The inside of a scope or a loop. A loop's parameters are its index and then its state.
#[derive(Clone, Debug)]
pub struct Region {
    pub label: Label,
    pub params: Vec<Val>,
    pub block: Block,
    /// Whether it is a loop within a built-in function, which only a user's own loop is not.
    pub is_implicit: bool,
}

pub type ValSet = FxHashSet<Val>;
pub type Renaming = FxHashMap<Val, Val>;

impl Values {
    pub fn fresh(&mut self, ty: Type) -> Val {
        self.types.push(ty);
        Val(self.types.len() as u32 - 1)
    }

    /// A new value with the type and the name of another.
    pub fn like(&mut self, other: Val) -> Val {
        let val = self.fresh(self.ty(other).clone());
        self.names.extend(self.names.get(&other).cloned().map(|name| (val, name)));
        val
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn count(&self) -> usize {
        self.types.len()
    }

    pub fn ty(&self, val: Val) -> &Type {
        &self.types[val.0 as usize]
    }

    pub fn constant(&self, val: Val) -> Option<&Constant> {
        self.constants.get(&val)
    }

    pub fn int(&self, val: Val) -> Option<i64> {
        self.constant(val)?.as_int()
    }

    pub fn know(&mut self, val: Val, constant: Constant) {
        self.constants.insert(val, constant);
    }

    /// The first variable that held it.
    pub fn name(&self, val: Val) -> Option<&Arc<str>> {
        self.names.get(&val)
    }

    pub fn call(&mut self, val: Val, name: &str) {
        self.names.entry(val).or_insert_with(|| name.into());
    }

    /// A copy of a statement that defines values and labels of its own.
    pub fn copy(&mut self, stmt: &Stmt, renaming: &mut Renaming) -> Stmt {
        let (mut block, mut labels) = (Block::of(stmt.clone()), FxHashMap::default());
        block.walk_mut(&mut |block| {
            for stmt in &mut block.stmts {
                for val in stmt.defined() {
                    let new = self.like(val);
                    self.constants.extend(self.constant(val).cloned().map(|known| (new, known)));
                    renaming.insert(val, new);
                }
                if let Some(region) = &mut stmt.region {
                    region.label = *labels.entry(region.label).insert_entry(self.label()).get();
                    rename(&mut region.params, renaming);
                }
                rename(&mut stmt.results, renaming);
            }
            if let End::Jump(label, _) = &mut block.end {
                *label = labels.get(label).copied().unwrap_or(*label);
            }
        });
        block.rename(renaming);
        block.stmts.remove(0)
    }
}

pub fn rename(vals: &mut [Val], renaming: &Renaming) {
    for val in vals {
        while let Some(&new) = renaming.get(val) {
            *val = new;
        }
    }
}

impl End {
    pub fn args(&self) -> &[Val] {
        match self {
            End::Jump(_, args) => args,
            End::Branch(val, _) | End::Return(val) | End::Raise(_, val, _) => {
                std::slice::from_ref(val)
            }
            End::Fail(..) | End::Pending(_) | End::Unreachable => &[],
        }
    }

    pub fn args_mut(&mut self) -> &mut [Val] {
        match self {
            End::Jump(_, args) => args,
            End::Branch(val, _) | End::Return(val) | End::Raise(_, val, _) => {
                std::slice::from_mut(val)
            }
            End::Fail(..) | End::Pending(_) | End::Unreachable => &mut [],
        }
    }

    pub fn sides(&self) -> &[Block] {
        if let End::Branch(_, sides) = self { &sides[..] } else { &[] }
    }

    pub fn sides_mut(&mut self) -> &mut [Block] {
        if let End::Branch(_, sides) = self { &mut sides[..] } else { &mut [] }
    }
}

impl Block {
    pub fn ending(end: End) -> Block {
        Block { stmts: Vec::new(), end }
    }

    pub fn of(stmt: Stmt) -> Block {
        Block { stmts: vec![stmt], end: End::Unreachable }
    }

    /// Its label and values, if it is only a jump.
    pub fn as_jump(&self) -> Option<(Label, &[Val])> {
        match &self.end {
            End::Jump(label, args) if self.stmts.is_empty() => Some((*label, args)),
            _ => None,
        }
    }

    pub fn children(&self) -> impl Iterator<Item = &Block> {
        self.stmts.iter().filter_map(Stmt::block).chain(self.end.sides())
    }

    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let regions = self.stmts.iter_mut().filter_map(|stmt| stmt.region.as_mut());
        regions.map(|region| &mut region.block).chain(self.end.sides_mut())
    }

    /// Visits this block and then those within it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Block)) {
        visit(self);
        self.children().for_each(|child| child.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Block)) {
        visit(self);
        self.children_mut().for_each(|child| child.walk_mut(visit));
    }

    /// Every statement, at any depth, in the order of the program.
    pub fn all(&self) -> Vec<&Stmt> {
        fn collect<'a>(block: &'a Block, all: &mut Vec<&'a Stmt>) {
            for stmt in &block.stmts {
                all.push(stmt);
                stmt.block().into_iter().for_each(|inner| collect(inner, all));
            }
            block.end.sides().iter().for_each(|side| collect(side, all));
        }
        let mut all = Vec::new();
        collect(self, &mut all);
        all
    }

    /// The statement that defines each value.
    pub fn definitions(&self) -> Definitions<'_> {
        let defined = |stmt| Stmt::defined(stmt).map(move |val| (val, stmt));
        Definitions(self.all().into_iter().flat_map(defined).collect())
    }

    /// Each use of a value, at any depth.
    pub fn uses(&self) -> Vec<Val> {
        let mut uses = Vec::new();
        self.walk(&mut |block| {
            uses.extend(block.stmts.iter().flat_map(|stmt| &stmt.args).chain(block.end.args()));
        });
        uses
    }

    /// The values that it uses and does not define, each once.
    pub fn captures(&self) -> Vec<Val> {
        let mut seen: ValSet = self.all().into_iter().flat_map(Stmt::defined).collect();
        self.uses().into_iter().filter(|&val| seen.insert(val)).collect()
    }

    /// The values of each jump to a label.
    pub fn jumps(&self) -> FxHashMap<Label, Vec<&[Val]>> {
        let mut jumps = FxHashMap::<_, Vec<_>>::default();
        self.walk(&mut |block| {
            if let End::Jump(label, args) = &block.end {
                jumps.entry(*label).or_default().push(&args[..]);
            }
        });
        jumps
    }

    /// The labels outside it that it jumps to, in order.
    pub fn exits(&self) -> Vec<Label> {
        let (mut seen, mut exits) = (FxHashSet::default(), Vec::new());
        self.walk(&mut |block| {
            seen.extend(block.stmts.iter().filter_map(|stmt| Some(stmt.region.as_ref()?.label)));
            if let End::Jump(label, _) = block.end {
                exits.extend(seen.insert(label).then_some(label));
            }
        });
        exits
    }

    pub fn rename(&mut self, renaming: &Renaming) {
        self.walk_mut(&mut |block| {
            block.stmts.iter_mut().for_each(|stmt| rename(&mut stmt.args, renaming));
            rename(block.end.args_mut(), renaming);
        });
    }
}

pub struct Definitions<'a>(FxHashMap<Val, &'a Stmt>);

impl<'a> Definitions<'a> {
    pub fn of(&self, val: Val) -> Option<&'a Stmt> {
        self.0.get(&val).copied()
    }

    /// The operation that gives a value, with its operands.
    pub fn op(&self, val: Val) -> Option<(&'a Op, &'a [Val])> {
        self.of(val).map(|stmt| (&stmt.op, &stmt.args[..]))
    }

    /// The same value before it was widened.
    pub fn narrowest(&self, mut val: Val) -> Val {
        while let Some((Op::Widen, &[narrow])) = self.op(val) {
            val = narrow;
        }
        val
    }
}

impl Stmt {
    pub fn block(&self) -> Option<&Block> {
        self.region.as_ref().map(|region| &region.block)
    }

    /// # Panics
    /// Unless it is a scope or a loop.
    pub fn inside(&self) -> &Region {
        self.region.as_ref().expect("it is a scope or a loop")
    }

    pub fn inside_mut(&mut self) -> &mut Region {
        self.region.as_mut().expect("it is a scope or a loop")
    }

    /// Its results, and the parameters of its region.
    pub fn defined(&self) -> impl Iterator<Item = Val> {
        self.results.iter().chain(self.region.iter().flat_map(|region| &region.params)).copied()
    }

    /// Its operands, and what its region captures.
    pub fn inputs(&self) -> Vec<Val> {
        let captures = self.region.iter().flat_map(|region| {
            region.block.captures().into_iter().filter(|val| !region.params.contains(val))
        });
        self.args.iter().copied().chain(captures).collect()
    }

    pub fn is_loop(&self) -> bool {
        matches!(self.op, Op::For | Op::While)
    }

    /// The number of a loop's operands that come before its first state.
    pub fn bounds(&self) -> usize {
        if self.op == Op::For { 2 } else { 0 }
    }

    /// The values that jumps to its label set: a scope's results, or a loop's state.
    pub fn targets(&self) -> &[Val] {
        if self.is_loop() { &self.inside().params[1..] } else { &self.results }
    }
}
