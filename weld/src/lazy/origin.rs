//! Where the elements of a lazy vector come from, as far as that shows without running anything.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use weld_data::Type;
use weld_opt::Given;

use super::Object;
use super::object::{Node, State, Work};
use super::schedule::Schedule;

/// What the maker of a pending vector knows about it. It goes when the node gets a value.
pub type Note = Arc<dyn Any + Send + Sync>;

/// A part of a vector with a note, which maps and slices have handed on unchanged.
pub struct Origin {
    pub note: Note,
    /// Among the leaves of its elements.
    pub leaves: Range<usize>,
    /// The start and the count of each slice, the last one first.
    slices: Vec<[usize; 2]>,
}

impl Origin {
    /// The part of the `len` rows of the vector with the note.
    pub fn rows(&self, len: usize) -> Range<usize> {
        self.slices.iter().rev().fold(0..len, |rows, &[start, count]| {
            let start = rows.start + start.min(rows.len());
            start..start + count.min(rows.end - start)
        })
    }
}

impl Object<'_> {
    /// What this vector is a copy of, if it runs without an error.
    pub(crate) fn origin(&self) -> Option<Origin> {
        let count = self.ty().element()?.leaves().len();
        let mut whole = trace(&self.node, 0)?.origin?;
        for leaf in 1..count {
            let next = trace(&self.node, leaf)?.origin?;
            let follows = Arc::ptr_eq(&next.note, &whole.note)
                && (next.leaves.start, &next.slices) == (whole.leaves.end, &whole.slices);
            whole.leaves.end = follows.then_some(next.leaves.end)?;
        }
        Some(whole)
    }

    /// Whether evaluating this vector of vectors is likely to write the inner ones, rather than
    /// point to some that exist. Only speed depends on the answer.
    pub(crate) fn may_write_its_rows(&self) -> bool {
        let row = self.ty().element().expect("it is a vector");
        let makes_rows = |node: &Node| {
            let slots = Schedule::of(&[node]).slots;
            let mut works = slots.iter().filter_map(|slot| slot.state.work());
            works.any(|work| work.fragment.lineage.makes_rows_of(row))
        };
        makes_rows(&trace(&self.node, 0).map_or_else(|| self.node.clone(), |end| end.node))
    }
}

/// The earliest node that has the same leaves.
struct End {
    node: Arc<Node>,
    origin: Option<Origin>,
}

/// Follows one leaf of a vector's elements back. Gives nothing if a slice of it is bound to fail.
fn trace(node: &Arc<Node>, mut leaf: usize) -> Option<End> {
    let (mut node, mut vector, mut slices) = (node.clone(), 0, Some(Vec::new()));
    while let State::Pending(work) = node.state() {
        if let Some(note) = work.note.clone() {
            let origin = slices.map(|slices| Origin { note, leaves: leaf..leaf + 1, slices });
            return Some(End { node, origin });
        }
        let Some(carried) = work.fragment.lineage.carried(vector, leaf) else { break };
        for &[start, count] in carried.slices.iter().rev() {
            match (number(&work, start), number(&work, count), &mut slices) {
                // A negative count takes all the rest.
                (Some(start), Some(count), Some(slices)) => {
                    slices.push([start.try_into().ok()?, count as usize]);
                }
                _ => slices = None,
            }
        }
        let (arg, within) = argument(&work, carried.vector);
        (node, vector, leaf) = (arg.clone(), within, carried.leaf);
    }
    Some(End { node, origin: None })
}

/// The argument that has this one of all the parameters' leaves, and its position there.
fn argument(work: &Work, mut leaf: usize) -> (&Arc<Node>, usize) {
    let leaves = |ty: Type| ty.leaves().len();
    for arg in &work.args {
        match leaf.checked_sub(leaves(arg.ty)) {
            Some(rest) => leaf = rest,
            None => return (arg, leaf),
        }
    }
    unreachable!("each parameter has an argument")
}

fn number(work: &Work, given: Given) -> Option<i64> {
    let (arg, leaf) = match given {
        Given::Literal(number) => return Some(number),
        Given::Param(leaf) => argument(work, leaf),
    };
    let State::Done(value) = arg.state() else { return None };
    // SAFETY: this leaf of the value is an operand of `slice`, and so an `i64`.
    Some(unsafe { value.as_ptr().add(arg.ty.leaves()[leaf].offset).cast::<i64>().read_unaligned() })
}
