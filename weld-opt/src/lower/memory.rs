//! Values in memory, in the C layout, and vector loads and stores under a mask.

use weld_data::Type;
use weld_ir::Val;

use super::analysis::MOST_INTERLEAVED;
use super::{Lower, parts};
use crate::kernel::{Expr, Inst, Prim, Reg, Test};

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
        let (values, fields) = self.used_fields(leaves, ty);
        let regs = self.load_fields(&fields, address);
        self.bind(&values, &regs);
    }

    fn used_fields(&self, leaves: &[Val], ty: Type) -> (Vec<Val>, Vec<(Prim, usize)>) {
        let (mut values, mut fields) = (Vec::new(), Vec::new());
        for (&val, leaf) in
            leaves.iter().zip(ty.leaves()).filter(|(val, _)| self.facts.is_used(**val))
        {
            values.push(val);
            fields.extend(layout(leaf.ty).map(|(prim, offset)| (prim, leaf.offset + offset)));
        }
        (values, fields)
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

    /// Binds the used leaves of values that lie `stride` values apart, the first of them at `first`.
    pub(super) fn load_rows_into(&mut self, leaves: &[Val], ty: Type, first: Reg, stride: usize) {
        let (values, fields) = self.used_fields(leaves, ty);
        let (width, size) = (self.width(), stride * ty.size());
        let gather = |this: &mut Self| {
            this.load_fields(&fields, this.code.offset(first, this.ramp(this.code.int(0), 1), size))
        };
        let regs = match fields[..] {
            [(prim, _)] if prim.size() == size => {
                let row = self.load_row(prim, first);
                self.frame.row_sources.insert(row.0, first);
                vec![row]
            }
            _ if fields.iter().all(|(prim, _)| size <= MOST_INTERLEAVED * prim.size()) => {
                // Whole registers are read, and shuffled apart.
                self.if_all_running(gather, |this| {
                    let pick = |&(prim, offset): &(Prim, usize)| {
                        let (start, step) = (offset / prim.size(), size / prim.size());
                        let lanes = (width - 1) * step + ty.size() / prim.size();
                        let all = this.code.load(prim.times(lanes), first, 0);
                        this.code
                            .define(prim.times(width), Expr::Lanes { vector: all, start, step })
                    };
                    fields.iter().map(pick).collect()
                })
            }
            _ => gather(self),
        };
        self.bind(&values, &regs);
    }

    /// Takes `whole`, which ignores the mask, when every lane is running, and else `partly`.
    fn if_all_running(
        &mut self,
        partly: impl FnOnce(&mut Self) -> Vec<Reg>,
        whole: impl FnOnce(&mut Self) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let Some(mask) = self.mask() else { return whole(self) };
        let full = self.code.constant(Prim::I64, u64::MAX >> (64 - self.width()));
        self.choose(self.code.test(Test::Eq, self.code.mask_bits(mask), full), whole, partly)
    }

    /// Reads consecutive scalars into the running lanes.
    pub(super) fn load_row(&mut self, prim: Prim, first: Reg) -> Reg {
        let ty = prim.times(self.width());
        if self.can_mask(prim) {
            return self.code.load_where(ty, first, self.mask());
        }
        let by_lane = |this: &mut Self| {
            this.each_lane(&[this.ramp(this.code.int(0), 1)], &[prim], |this, lane| {
                vec![this.code.load(prim, this.code.offset(first, lane[0], prim.size()), 0)]
            })
        };
        self.if_all_running(by_lane, |this| vec![this.code.load(ty, first, 0)])[0]
    }

    /// Writes the running lanes to consecutive scalars.
    pub(super) fn store_row(&mut self, first: Reg, value: Reg) {
        let value = self.code.stored(self.code.widen(value, self.width()));
        let prim = self.code.ty(value).prim;
        if self.can_mask(prim) {
            return self.code.push(Inst::Store { address: first, value, mask: self.mask() });
        }
        let store = |this: &mut Self, address: Reg, value: Reg| {
            this.code.store(address, 0, value);
            Vec::new()
        };
        let by_lane = |this: &mut Self| {
            this.each_lane(&[this.ramp(this.code.int(0), 1), value], &[], |this, lane| {
                store(this, this.code.offset(first, lane[0], prim.size()), lane[1])
            })
        };
        self.if_all_running(by_lane, |this| store(this, first, value));
    }

    pub(super) fn can_mask(&self, prim: Prim) -> bool {
        self.unit.masks_from.is_some_and(|least| prim.size() >= least)
    }
}
