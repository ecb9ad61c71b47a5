//! Where the elements of a lazy vector come from, as far as that shows without running anything.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use weld_opt::{Carried, Given};

use super::object::{Node, State, Work};
use super::schedule::Schedule;
use super::{Evaluated, Object};

/// What the maker of a pending vector knows about it. It goes when the node gets a value.
pub type Note = Arc<dyn Any + Send + Sync>;

/// A part of an earlier vector, which maps and slices have handed on unchanged.
pub struct Origin {
    node: Arc<Node>,
    state: State,
    /// Among the leaves of the node's type.
    vector: usize,
    /// Among the leaves of the vector's elements.
    pub leaves: Range<usize>,
    /// The start and the count of each slice, the last one first, unless only a run can tell.
    slices: Option<Vec<[usize; 2]>>,
}

impl Origin {
    pub fn note(&self) -> Option<&Note> {
        self.state.work()?.note.as_ref()
    }

    /// The value that is or holds the earlier vector.
    pub fn value(&self) -> Option<&Evaluated<'static>> {
        self.state.value()
    }

    /// The part of the earlier vector's `len` rows.
    pub fn rows(&self, len: usize) -> Option<Range<usize>> {
        Some(self.slices.as_ref()?.iter().rev().fold(0..len, |rows, &[start, count]| {
            let start = rows.start + start.min(rows.len());
            start..start + count.min(rows.end - start)
        }))
    }

    /// Follows one leaf of a vector's elements back as far as it can.
    fn of(node: &Arc<Node>, mut leaf: usize) -> Origin {
        let (mut node, mut vector, mut slices) = (node.clone(), 0, Some(Vec::new()));
        loop {
            let state = node.state();
            let work = state.work().filter(|work| work.note.is_none());
            let carried = work.and_then(|work| work.fragment()?.lineage.carried(vector, leaf));
            let Some((work, carried)) = work.zip(carried) else {
                return Origin { node, state, vector, leaves: leaf..leaf + 1, slices };
            };
            slices = slices.and_then(|mut slices| {
                slices.extend(slices_of(work, carried)?.into_iter().rev());
                Some(slices)
            });
            let (arg, within) = argument(work, carried.vector);
            (node, vector, leaf) = (arg.clone(), within, carried.leaf);
        }
    }
}

impl<'a> Object<'a> {
    /// The earliest vector that this one is a part of, if it runs without an error. That may be
    /// itself. A vector with a note counts as the earliest.
    pub(crate) fn origin(&self) -> Option<Origin> {
        let count = self.ty().element()?.leaves().len();
        let mut whole = Origin::of(&self.node, 0);
        for leaf in 1..count {
            let next = Origin::of(&self.node, leaf);
            let follows = Arc::ptr_eq(&next.node, &whole.node)
                && (next.vector, &next.slices) == (whole.vector, &whole.slices)
                && next.leaves.start == whole.leaves.end;
            whole.leaves.end = follows.then_some(next.leaves.end)?;
        }
        Some(whole)
    }

    /// This vector before any last slices that cannot fail, and would make a program store it.
    pub(crate) fn unsliced(&self) -> Object<'a> {
        let mut whole = self.clone();
        while let State::Pending(work) = whole.node.state()
            && let Some(carried) = work.fragment().and_then(|it| it.lineage.only_slices())
            && let (sliced, _) = argument(&work, carried.vector)
            && sliced.ty == whole.ty()
            && slices_of(&work, carried).is_some()
            && work.args.iter().all(|arg| Arc::ptr_eq(arg, sliced) || arg.state().work().is_none())
        {
            whole.node = sliced.clone();
        }
        whole
    }

    /// Whether evaluating this vector of vectors is likely to write the inner ones, rather than
    /// point to some that exist. Only speed depends on the answer.
    pub(crate) fn may_write_its_rows(&self) -> bool {
        let row = self.ty().element().expect("it is a vector");
        let slots = Schedule::of(&[&Origin::of(&self.node, 0).node]).slots;
        let mut works = slots.iter().filter_map(|slot| slot.state.work()?.fragment());
        works.any(|it| it.lineage.makes_rows_of(row))
    }
}

/// The argument that has this one of all the parameters' leaves, and its position there.
fn argument(work: &Work, mut leaf: usize) -> (&Arc<Node>, usize) {
    for arg in &work.args {
        match leaf.checked_sub(arg.ty.leaves().len()) {
            Some(rest) => leaf = rest,
            None => return (arg, leaf),
        }
    }
    unreachable!("each parameter has an argument")
}

/// A negative start fails, and a negative count takes all the rest.
fn slices_of(work: &Work, carried: &Carried) -> Option<Vec<[usize; 2]>> {
    let slice = |&[start, count]: &[Given; 2]| {
        Some([number(work, start)?.try_into().ok()?, number(work, count)? as usize])
    };
    carried.slices.iter().map(slice).collect()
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
