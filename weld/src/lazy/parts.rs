//! Values that are made of other values, with no program.

use std::ops::Range;
use std::sync::Arc;

use weld_data::{Literal, Type};
use weld_runtime::{Block, Budget};

use super::Evaluated;
use super::value::Memory;
use crate::Error;
use crate::guard::on_stack_for;
use crate::input::Room;

/// Where the elements of a vector lie.
#[derive(Clone, Copy)]
pub struct Vector {
    pub data: *mut u8,
    pub len: usize,
    pub element: Type,
}

impl Vector {
    /// # Safety
    /// The elements are `T`s, and nothing else uses them for `'a`.
    pub unsafe fn as_mut_slice<'a, T>(self) -> &'a mut [T] {
        if self.len == 0 {
            return &mut [];
        }
        // SAFETY: passed on from the caller.
        unsafe { std::slice::from_raw_parts_mut(self.data.cast(), self.len) }
    }

    /// # Safety
    /// As for [`Evaluated::new`].
    unsafe fn evaluated<'a>(self, ty: Type, memory: Memory) -> Evaluated<'a> {
        let words = [self.data, std::ptr::without_provenance_mut(self.len)];
        // SAFETY: a vector is its address and its length.
        unsafe { Evaluated::new(ty, words.as_ptr().cast(), memory) }
    }
}

impl<'a> Evaluated<'a> {
    pub(super) fn of_literal(literal: Literal) -> Evaluated<'a> {
        let bits = literal.bits().to_le_bytes();
        // SAFETY: a scalar is the low bytes of its bits, and they are copied.
        unsafe { Evaluated::new(literal.scalar().into(), bits.as_ptr(), Memory::default()) }
    }

    pub(super) fn as_vector(&self) -> Option<Vector> {
        let element = self.ty().element()?;
        // SAFETY: a vector is its address and its length.
        let [data, len] = unsafe { self.as_ptr().cast::<[*mut u8; 2]>().read() };
        Some(Vector { data, len: len.addr(), element })
    }

    /// # Panics
    /// Unless it is a vector with these elements.
    pub(super) fn slice(&self, elements: Range<usize>) -> Evaluated<'a> {
        let whole =
            self.as_vector().filter(|it| elements.end <= it.len).expect("it has the elements");
        let data = whole.data.wrapping_add(elements.start * whole.element.size());
        // SAFETY: it is a part of this vector, with all of its memory.
        unsafe {
            Vector { data, len: elements.len(), ..whole }
                .evaluated(self.ty(), self.memory().clone())
        }
    }

    pub(super) fn field(&self, number: usize) -> Evaluated<'a> {
        let (ty, offset) = self.ty().fields().nth(number).expect("it has the field");
        // SAFETY: it is a part of this value, with all of its memory.
        unsafe { Evaluated::new(ty, self.as_ptr().add(offset), self.memory().clone()) }
    }

    pub(super) fn structure(fields: &[Evaluated<'a>]) -> Evaluated<'a> {
        let ty = Type::structure(fields.iter().map(Evaluated::ty));
        let (mut room, mut memory) = (Room::new(ty.size()), Memory::default());
        memory.include(fields);
        // SAFETY: each field is copied to its place, and its memory is held.
        unsafe {
            for (field, (ty, offset)) in fields.iter().zip(ty.fields()) {
                field.as_ptr().copy_to(room.start_mut().add(offset), ty.size());
            }
            Evaluated::new(ty, room.start(), memory)
        }
    }

    /// A vector of type `ty` in new memory, and where its elements are to be written.
    ///
    /// # Safety
    /// They are all written before it is read, and point only to what `sources` do.
    pub(super) unsafe fn new_vector(
        budget: &Arc<Budget>,
        ty: Type,
        len: usize,
        sources: &[Evaluated<'a>],
    ) -> Result<(Evaluated<'a>, Vector), Error> {
        let element = ty.element().expect("it is a vector");
        let block = Block::new(len.saturating_mul(element.size()), budget)?;
        let vector = Vector { data: block.start(), len, element };
        let mut memory = Memory { blocks: block.into(), ..Memory::default() };
        memory.include(if element.is_flat() { &[] } else { sources });
        // SAFETY: passed on from the caller.
        Ok((unsafe { vector.evaluated(ty, memory) }, vector))
    }

    /// Makes a vector without vectors in it one that may be written to. It is copied if it must be.
    pub(super) fn make_unique(&mut self, budget: &Arc<Budget>) -> Result<(), Error> {
        let Some(old) = self.as_vector().filter(|it| it.len > 0 && !self.is_unique()) else {
            return Ok(());
        };
        // SAFETY: the copy fills the new vector.
        unsafe {
            let (new, room) =
                Evaluated::new_vector(budget, self.ty(), old.len, std::slice::from_ref(self))?;
            old.data.copy_to_nonoverlapping(room.data, old.len * old.element.size());
            *self = new;
        }
        Ok(())
    }

    /// The same value, which holds what it has only borrowed from `lenders`.
    ///
    /// # Safety
    /// It borrows from nothing else that lives shorter than they do.
    pub(super) unsafe fn holding<'l>(
        &self,
        lenders: &[Evaluated<'l>],
    ) -> Result<Evaluated<'l>, Error> {
        let (ty, mut memory) = (self.ty(), self.memory().clone());
        if ty.is_flat() {
            return Ok(self.clone().erased());
        }
        memory.include(lenders);
        memory.has_detours |= !ty.element().is_some_and(Type::is_flat);
        // SAFETY: the value is live, and all that it may point into is in this memory.
        on_stack_for(ty, || unsafe {
            Ok(Evaluated::new(ty, self.as_ptr(), memory.reached_by(ty, self.as_ptr())))
        })
    }
}
