//! The values of variables during lowering, and the first two rules of linearity: a builder is used
//! once on each path, and not from inside a loop.

use std::ops::Range;

use super::tree::{Tree, VarId};
use crate::error::{Result, quoted};
use crate::{CompileError, FuncBuilder, Span, Val};

/// One leaf of a variable.
struct Slot {
    val: Val,
    /// Where this path has used it, if it is a builder.
    used: Option<Span>,
}

pub(super) struct Scope<'a> {
    tree: &'a Tree<'a>,
    /// Gives the place of a first use in words.
    text: &'a str,
    slots: Vec<Slot>,
    first_slots: Vec<usize>,
    /// The slots that this path has used, in order.
    uses: Vec<usize>,
    /// For each enclosing loop, its first slot and its name.
    loops: Vec<(usize, &'a str)>,
}

/// The point where the paths of an `if` part.
#[derive(Clone, Copy)]
pub(super) struct Fork {
    slots: usize,
    uses: usize,
}

impl<'a> Scope<'a> {
    pub fn new(tree: &'a Tree<'a>, text: &'a str) -> Self {
        let first_slots = vec![0; tree.vars.len()];
        Scope { tree, text, slots: vec![], first_slots, uses: vec![], loops: vec![] }
    }

    pub fn bind(&mut self, var: VarId, leaves: &[Val]) {
        self.first_slots[var.0 as usize] = self.slots.len();
        self.slots.extend(leaves.iter().map(|&val| Slot { val, used: None }));
    }

    /// Some leaves of a variable. The builders among them are used up.
    pub fn read(
        &mut self,
        var: VarId,
        leaves: Range<usize>,
        span: Span,
        ir: &FuncBuilder,
    ) -> Result<Vec<Val>> {
        let first = self.first_slots[var.0 as usize];
        let slots = first + leaves.start..first + leaves.end;
        for index in slots.clone() {
            if ir.ty(self.slots[index].val).as_builder().is_some() {
                self.use_builder(var, index, span)?;
            }
        }
        Ok(self.slots[slots].iter().map(|slot| slot.val).collect())
    }

    fn use_builder(&mut self, var: VarId, index: usize, span: Span) -> Result<()> {
        let name = self.tree[var].name;
        if let Some((_, owner)) = self.loops.last().filter(|(first, _)| index < *first) {
            let message = format!(
                "the function of `{owner}` cannot use the builder in {}, which is bound outside it",
                quoted(name)
            );
            return Err(CompileError::new(span, message));
        }
        if let Some(earlier) = self.slots[index].used.replace(span) {
            let place = crate::Source::new("", self.text).locate(earlier.outermost());
            let cause = if earlier == span {
                "a macro repeats this text".to_owned()
            } else {
                format!("it was first used at line {}, column {}", place.line, place.column)
            };
            let message = format!("the builder in {} is used twice: {cause}", quoted(name));
            return Err(CompileError::new(span, message));
        }
        self.uses.push(index);
        Ok(())
    }

    pub fn enter_loop(&mut self, owner: &'a str) {
        self.loops.push((self.slots.len(), owner));
    }

    pub fn leave_loop(&mut self) {
        self.loops.pop();
    }

    pub fn fork(&self) -> Fork {
        Fork { slots: self.slots.len(), uses: self.uses.len() }
    }

    /// Takes back the uses since `fork`, and gives those of builders that were bound before it.
    pub fn rewind(&mut self, fork: Fork) -> Vec<(usize, Span)> {
        let outer = self.uses.drain(fork.uses..).filter(|&index| index < fork.slots);
        outer.filter_map(|index| Some((index, self.slots[index].used.take()?))).collect()
    }

    /// Adds the uses of another path to those of this one.
    pub fn join(&mut self, uses: Vec<(usize, Span)>) {
        for (index, span) in uses {
            if self.slots[index].used.replace(span).is_none() {
                self.uses.push(index);
            }
        }
    }
}
