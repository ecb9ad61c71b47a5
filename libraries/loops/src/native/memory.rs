//! Values in memory and in variables.

use weld::Scalar;
use weld::native::kernel::{Conversion, Expr, Function, Inst, Prim, Reg};

use super::scalars::operand;
use super::{Lowering, Operand, Slots};
use crate::layout::Leaf;
use crate::{Class, Layout, Type};

/// Memory that no access to another kind of memory can touch.
#[derive(Clone, Copy)]
pub enum Memory {
    Task,
    Text,
    Headers(Class),
    Elements(Class),
}

impl Lowering<'_, '_> {
    fn number_of(&self, memory: Memory) -> usize {
        match memory {
            Memory::Task => 0,
            Memory::Text => 1,
            Memory::Headers(class) => 2 + 2 * self.unit.classes.find(class).0 as usize,
            Memory::Elements(class) => 3 + 2 * self.unit.classes.find(class).0 as usize,
        }
    }

    pub(super) fn load(&self, prim: Prim, base: Reg, offset: usize, memory: Option<Memory>) -> Reg {
        match memory {
            None => self.code.load(prim, base, offset),
            Some(_) if prim == Prim::Bit => {
                self.code.is_nonzero(self.load(Prim::I8, base, offset, memory))
            }
            Some(memory) => self
                .code
                .define(prim, Expr::LoadIn(self.number_of(memory), self.code.field(base, offset))),
        }
    }

    pub(super) fn store(&self, base: Reg, offset: usize, value: Reg, memory: Option<Memory>) {
        let Some(memory) = memory else { return self.code.store(base, offset, value) };
        let (address, value) = (self.code.field(base, offset), self.code.stored(value));
        self.code.push(Inst::StoreIn { class: self.number_of(memory), address, value });
    }

    pub(super) fn task_field(&self, prim: Prim, offset: usize) -> Reg {
        self.load(prim, Function::TASK, offset, Some(Memory::Task))
    }

    pub(super) fn read(&self, layout: &Layout, at: Reg, memory: Option<Memory>) -> Vec<Operand> {
        let leaf = |&(offset, leaf): &(usize, Leaf)| match leaf {
            Leaf::Scalar(scalar) => operand(self.load(scalar.into(), at, offset, memory), scalar),
            _ => operand(self.load(Prim::Address, at, offset, memory), Scalar::U64),
        };
        layout.leaves.iter().map(leaf).collect()
    }

    pub(super) fn write(
        &self,
        layout: &Layout,
        at: Reg,
        leaves: &[Operand],
        memory: Option<Memory>,
    ) {
        for (&(offset, leaf), value) in layout.leaves.iter().zip(leaves) {
            self.store(at, offset, value.reg, memory);
            if leaf == Leaf::Header {
                self.store(at, offset + 8, self.code.int(1), memory);
            }
        }
    }

    /// The address of a copy on the stack, which lasts to the end of the statement.
    pub(super) fn spill(&mut self, ty: &Type, leaves: &[Operand]) -> Reg {
        let layout = self.unit.layout(ty);
        let slot = self.code.slot(layout.size);
        self.write(&layout, slot, leaves, None);
        slot
    }

    /// It must outlive the code.
    pub(super) fn address_of<T: ?Sized>(&self, target: *const T) -> Reg {
        let bits = self.code.size(target.cast::<u8>().expose_provenance());
        self.code.convert(Conversion::Bits, bits, Prim::Address)
    }

    pub(super) fn slots_for(&mut self, ty: &Type) -> Slots {
        let slot = |&(_, leaf): &(usize, Leaf)| match leaf {
            Leaf::Scalar(scalar) => (self.code.declare(Prim::from(scalar)), scalar),
            _ => (self.code.declare(Prim::Address), Scalar::U64),
        };
        self.unit.layout(ty).leaves.iter().map(slot).collect()
    }

    pub(super) fn slots_with(&self, first: &[Operand]) -> Slots {
        first.iter().map(|leaf| (self.code.variable(leaf.reg), leaf.scalar)).collect()
    }

    pub(super) fn get(&self, slots: &Slots) -> Vec<Operand> {
        slots.iter().map(|&(var, scalar)| operand(self.code.get(var), scalar)).collect()
    }

    pub(super) fn set(&self, slots: &Slots, leaves: &[Operand]) {
        slots.iter().zip(leaves).for_each(|(&(var, _), leaf)| self.code.set(var, leaf.reg));
    }
}
