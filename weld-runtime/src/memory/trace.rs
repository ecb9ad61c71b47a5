//! Frees what the state of an `iterate` no longer reaches.
//!
//! A state may keep any part of an earlier one, such as a slice of it, so what is live is found by
//! following its pointers. Nothing outside the arena points into it, builders included. Every
//! function needs `at` to point to a value of type `ty`.

use rustc_hash::FxHashSet;
use weld_data::{Fault, Type};

use super::Arena;
use crate::keyed::Dict;
use crate::raw::{self, RawVec};

/// Each pointer followed earns this many bytes of slack, which keeps tracing linear overall.
const SLACK_PER_POINTER: usize = 16;

/// Frees the blocks of `arena` that the value does not reach, if there may be more than
/// `slack` bytes of them.
pub unsafe fn collect(arena: &mut Arena, slack: usize, ty: Type, at: *const u8) {
    let slack = slack.min(arena.budget().limit() / 16);
    if arena.held() > arena.collect_above + slack {
        // SAFETY: passed on from the caller.
        unsafe { sweep(arena, ty, at) };
    }
}

/// Makes the value live as long as `to`, and empties `from`.
pub unsafe fn evacuate(
    from: &mut Arena,
    to: &mut Arena,
    ty: Type,
    at: *mut u8,
) -> Result<(), Fault> {
    // SAFETY: passed on from the caller.
    let copy_cost = unsafe { sweep(from, ty, at) };
    // A small value is copied, lest it pin a chunk that is mostly garbage.
    if copy_cost < from.held() / 2 {
        let moves = |vector: RawVec| from.block_of(vector.data).is_some();
        // SAFETY: passed on from the caller.
        unsafe { copy_vectors(to, ty, at, &moves)? };
    } else {
        to.absorb(from);
    }
    from.reset();
    Ok(())
}

/// Points the value at copies, in `arena`, of each of its vectors that `moves` chooses.
pub unsafe fn copy_vectors(
    arena: &mut Arena,
    ty: Type,
    at: *mut u8,
    moves: &impl Fn(RawVec) -> bool,
) -> Result<(), Fault> {
    for leaf in ty.leaves() {
        let Some(element) = leaf.ty.element() else { continue };
        // SAFETY: the leaf is a vector, and the copy has room for all its elements.
        unsafe {
            let vector = RawVec::read(at.add(leaf.offset));
            if !moves(vector) {
                continue;
            }
            let copy = RawVec { data: arena.allocate(vector.len, element.size())?, ..vector };
            raw::copy(vector.data, copy.data, vector.len * element.size());
            copy.write(at.add(leaf.offset));
            if !element.is_flat() {
                copy.elements(element)
                    .try_for_each(|at| copy_vectors(arena, element, at, moves))?;
            }
        }
    }
    Ok(())
}

/// Frees the blocks that the value does not reach. Gives the bytes that a copy of it would take.
unsafe fn sweep(arena: &mut Arena, ty: Type, at: *const u8) -> usize {
    let (mut live, mut pointers) = (FxHashSet::default(), 0);
    let mark = |address| {
        pointers += 1;
        let block = arena.block_of(address);
        live.extend(block);
        block.is_some()
    };
    // SAFETY: passed on from the caller.
    let copy_cost = unsafe { trace(ty, at, mark) };
    arena.retain(|start| live.contains(&start));
    arena.collect_above = arena.held() + pointers * SLACK_PER_POINTER;
    copy_cost
}

/// Shows `mark` each pointer of the value, and follows those that it accepts. Gives the bytes that
/// a copy of their targets would take.
pub(super) unsafe fn trace(ty: Type, at: *const u8, mark: impl FnMut(*const u8) -> bool) -> usize {
    let mut tracer = Tracer { mark, visited: FxHashSet::default(), copy_cost: 0 };
    // SAFETY: passed on from the caller.
    unsafe { tracer.value(ty, at) };
    tracer.copy_cost
}

struct Tracer<Mark> {
    mark: Mark,
    /// The vectors whose elements have been followed.
    visited: FxHashSet<(*mut u8, usize, Type)>,
    copy_cost: usize,
}

impl<Mark: FnMut(*const u8) -> bool> Tracer<Mark> {
    unsafe fn value(&mut self, ty: Type, at: *const u8) {
        for leaf in ty.leaves() {
            // SAFETY: each leaf is read as its own type.
            unsafe {
                let at = at.add(leaf.offset);
                if let Some(element) = leaf.ty.element() {
                    self.vector(element, RawVec::read(at));
                } else if let Some((key, value)) = leaf.ty.as_dict() {
                    let dict = at.cast::<*const Dict>().read();
                    (self.mark)(dict.cast());
                    (*dict).index_memory().into_iter().for_each(|block| _ = (self.mark)(block));
                    self.vector(Type::structure([key, value]), (*dict).contents());
                    // Dictionaries are never copied.
                    self.copy_cost = usize::MAX;
                }
            }
        }
    }

    unsafe fn vector(&mut self, element: Type, vector: RawVec) {
        if !self.reach(vector, element.size()) || element.is_flat() {
            return;
        }
        if !self.visited.insert((vector.data, vector.len, element)) {
            // A copy would not share it.
            self.copy_cost = usize::MAX;
            return;
        }
        // A field at a time, so that a column of text is a tight loop.
        for leaf in element.leaves().iter().filter(|leaf| !leaf.ty.is_flat()) {
            let fields = vector.elements(element).map(|at| at.wrapping_add(leaf.offset));
            // SAFETY: these are fields of the vector's own elements.
            unsafe {
                match leaf.ty.element().filter(|inner| inner.is_flat()).map(Type::size) {
                    Some(size) => fields.for_each(|at| _ = self.reach(RawVec::read(at), size)),
                    None => fields.for_each(|at| self.value(leaf.ty, at)),
                }
            }
        }
    }

    /// Marks a vector with elements of this size, and tells whether to follow them.
    #[inline]
    fn reach(&mut self, vector: RawVec, size: usize) -> bool {
        let is_followed = vector.len > 0 && (self.mark)(vector.data);
        if is_followed {
            self.copy_cost = self.copy_cost.saturating_add(vector.len * size);
        }
        is_followed
    }
}
