//! Values in memory, in the C layout, and vector loads and stores under a mask.

use weld_data::Type;
use weld_ir::Val;

use super::{Lower, parts};
use crate::kernel::{Inst, Prim, Reg, Test};

/// Each register of a value, with its offset in memory.
pub fn layout(ty: Type) -> impl Iterator<Item = (Prim, usize)> {
    ty.leaves().iter().flat_map(|leaf| parts(leaf.ty).into_iter().zip((leaf.offset..).step_by(8)))
}

impl Lower<'_> {
    /// Reads a value at one address, or one in each running lane at a vector of addresses.
    pub(super) fn load_value(&mut self, ty: Type, address: Reg) -> Vec<Reg> {
        self.load_fields(&layout(ty).collect::<Vec<_>>(), address)
    }

    /// Binds those of the leaves of a value in memory that are used.
    pub(super) fn load_into(&mut self, leaves: &[Val], ty: Type, address: Reg) {
        let used = leaves.iter().zip(ty.leaves()).filter(|(val, _)| self.facts.is_used(**val));
        let (values, fields): (Vec<_>, Vec<_>) = used
            .map(|(&val, leaf)| {
                (val, layout(leaf.ty).map(|(prim, offset)| (prim, leaf.offset + offset)))
            })
            .unzip();
        let regs = self.load_fields(&fields.into_iter().flatten().collect::<Vec<_>>(), address);
        self.bind(&values, &regs);
    }

    fn load_fields(&mut self, fields: &[(Prim, usize)], address: Reg) -> Vec<Reg> {
        let gathers = |&(prim, _): &(Prim, usize)| {
            self.unit.gathers_from.is_some_and(|least| prim.size() >= least)
        };
        if self.code.is_vector(address) && fields.iter().all(gathers) {
            let gather = |&(prim, offset): &(Prim, usize)| {
                self.code.load_where(
                    prim.times(self.width()),
                    self.code.field(address, offset),
                    self.mask(),
                )
            };
            return fields.iter().map(gather).collect();
        }
        let prims: Vec<_> = fields.iter().map(|&(prim, _)| prim).collect();
        self.map_lanes(&[address], &prims, |this, address| {
            fields.iter().map(|&(prim, offset)| this.code.load(prim, address[0], offset)).collect()
        })
    }

    pub(super) fn store_value(&self, ty: Type, address: Reg, regs: &[Reg]) {
        layout(ty).zip(regs).for_each(|((_, offset), &reg)| self.code.store(address, offset, reg));
    }

    /// Puts a value on the stack, and gives its address.
    pub(super) fn spill(&self, ty: Type, regs: &[Reg]) -> Reg {
        let slot = self.code.slot(ty.size());
        self.store_value(ty, slot, regs);
        slot
    }

    /// Reads consecutive scalars into the running lanes.
    pub(super) fn load_row(&mut self, prim: Prim, first: Reg) -> Reg {
        let ty = prim.times(self.width());
        let Some(is_full) = self.mask_to_work_around(prim) else {
            return self.code.load_where(ty, first, self.mask());
        };
        let row = self.code.declare(ty);
        let whole = |this: &mut Self| this.code.set(row, this.code.load(ty, first, 0));
        self.either(is_full, whole, |this| {
            let lanes = this.each_lane(&[this.ramp(this.code.int(0), 1)], &[prim], |this, lane| {
                vec![this.code.load(prim, this.code.offset(first, lane[0], prim.size()), 0)]
            });
            this.code.set(row, lanes[0]);
        });
        self.code.get(row)
    }

    /// Writes the running lanes to consecutive scalars.
    pub(super) fn store_row(&mut self, first: Reg, value: Reg) {
        let value = self.code.stored(self.code.widen(value, self.width()));
        let prim = self.code.ty(value).prim;
        let Some(is_full) = self.mask_to_work_around(prim) else {
            return self.code.push(Inst::Store { address: first, value, mask: self.mask() });
        };
        self.either(
            is_full,
            |this| this.code.store(first, 0, value),
            |this| {
                this.each_lane(&[this.ramp(this.code.int(0), 1), value], &[], |this, lane| {
                    this.code.store(this.code.offset(first, lane[0], prim.size()), 0, lane[1]);
                    Vec::new()
                });
            },
        );
    }

    /// If there is a mask that the target cannot apply to such elements: whether it is full.
    fn mask_to_work_around(&self, prim: Prim) -> Option<Reg> {
        let mask =
            self.mask().filter(|_| self.unit.masks_from.is_none_or(|least| prim.size() < least))?;
        let full = self.code.constant(Prim::I64, u64::MAX >> (64 - self.width()));
        Some(self.code.test(Test::Eq, self.code.mask_bits(mask), full))
    }
}
