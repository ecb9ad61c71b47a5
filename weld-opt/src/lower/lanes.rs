//! The state inside a vectorized loop: masks, checks under them, and going lane by lane.

use std::rc::Rc;

use weld_ir::{Stmt, Val};
use weld_runtime::abi::Call;

use super::Lower;
use super::analysis::{Shape, Widening};
use crate::kernel::{Expr, Prim, Reg, Test, Ty};

#[derive(Clone)]
pub struct Lanes {
    pub widening: Rc<Widening>,
    pub width: usize,
    /// The lanes that are running, if not all.
    pub mask: Option<Reg>,
    /// Their number, if they are known to be the first ones.
    pub leading: Option<Reg>,
    /// Whether the loop runs over a long range.
    pub is_long: bool,
    pub inside: Inside,
}

/// Whether the indices that were checked for the whole run are known to be inside their vectors.
#[derive(Clone, Copy)]
pub enum Inside {
    Surely,
    If(Reg),
}

impl Lower<'_> {
    pub(super) fn width(&self) -> usize {
        self.frame.lanes.as_ref().map_or(1, |lanes| lanes.width)
    }

    pub(super) fn mask(&self) -> Option<Reg> {
        self.frame.lanes.as_ref()?.mask
    }

    pub(super) fn is_long_loop(&self) -> bool {
        self.frame.lanes.as_ref().is_some_and(|lanes| lanes.is_long)
    }

    pub(super) fn shape(&self, val: Val) -> Shape {
        self.frame.lanes.as_ref().map_or(Shape::Uniform, |lanes| lanes.widening.shape(val))
    }

    /// The types of the variables that can hold these values.
    pub(super) fn variable_types(&self, values: &[Val]) -> Vec<Ty> {
        let types = |&val: &Val| {
            let lanes = if self.shape(val) == Shape::Uniform { 1 } else { self.width() };
            self.prims_of(&[val]).into_iter().map(move |prim| prim.times(lanes))
        };
        values.iter().flat_map(types).collect()
    }

    /// `first`, `first + stride`, ... in the lanes.
    pub(super) fn ramp(&self, first: Reg, stride: i64) -> Reg {
        let numbers = self.code.define(Prim::I64.times(self.width()), Expr::LaneNumbers);
        self.code.add(first, self.code.mul(numbers, self.code.int(stride)))
    }

    /// The running lanes in which `condition` holds.
    pub(super) fn running(&self, condition: Reg) -> Reg {
        self.mask().map_or(condition, |mask| self.code.and(mask, condition))
    }

    pub(super) fn all_running(&self) -> Reg {
        self.mask().unwrap_or_else(|| self.code.constant(Prim::Bit.times(self.width()), 1))
    }

    /// `new` in the running lanes, and `old` in the others.
    pub(super) fn blend(&self, new: Reg, old: Reg) -> Reg {
        self.mask().map_or(new, |mask| self.code.select(mask, new, old))
    }

    pub(super) fn with_lanes<T>(
        &mut self,
        lanes: Option<Lanes>,
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.frame.lanes, lanes);
        let result = body(self);
        self.frame.lanes = outer;
        result
    }

    pub(super) fn with_mask<T>(&mut self, mask: Reg, body: impl FnOnce(&mut Self) -> T) -> T {
        let lanes = self.frame.lanes.clone().map(|lanes| Lanes {
            mask: Some(mask),
            leading: None,
            ..lanes
        });
        self.with_lanes(lanes, body)
    }

    /// Runs scalar code for each running lane in order, on that lane's `inputs`, and collects what
    /// it gives. Outside a vectorized loop it just runs the code.
    pub(super) fn each_lane(
        &mut self,
        inputs: &[Reg],
        outputs: &[Prim],
        body: impl FnOnce(&mut Self, &[Reg]) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let width = self.width();
        if width == 1 {
            return body(self, inputs);
        }
        let collected: Vec<_> = outputs
            .iter()
            .map(|prim| self.spill_lanes(self.code.constant(prim.times(width), 0)))
            .collect();
        self.each_numbered_lane(inputs, |this, lane, scalars| {
            for ((&slot, prim), result) in collected.iter().zip(outputs).zip(body(this, scalars)) {
                this.code.store(this.code.offset(slot, lane, prim.size()), 0, result);
            }
        });
        collected
            .iter()
            .zip(outputs)
            .map(|(&slot, prim)| self.code.load(prim.times(width), slot, 0))
            .collect()
    }

    /// In a vectorized loop, runs scalar code on each running lane's number and `inputs`.
    pub(super) fn each_numbered_lane(
        &mut self,
        inputs: &[Reg],
        body: impl FnOnce(&mut Self, Reg, &[Reg]),
    ) {
        let spilled: Vec<_> = inputs
            .iter()
            .map(|&input| self.code.is_vector(input).then(|| self.spill_lanes(input)))
            .collect();
        let leading = self.frame.lanes.as_ref().and_then(|lanes| lanes.leading);
        // The next lane if the first ones run, and else the bits of those that are left.
        let progress = self.code.variable(
            leading.map_or_else(|| self.code.mask_bits(self.all_running()), |_| self.code.int(0)),
        );
        self.repeat(|this| {
            let (code, now, one) = (&this.code, this.code.get(progress), this.code.int(1));
            code.break_if(code.test(Test::Eq, now, leading.unwrap_or_else(|| code.int(0))));
            let (lane, next) = match leading {
                Some(_) => (now, code.add(now, one)),
                None => (
                    code.define(Prim::I64, Expr::TrailingZeros(now)),
                    code.and(now, code.sub(now, one)),
                ),
            };
            let reload = |(&input, slot): (&Reg, Option<Reg>)| {
                let prim = code.ty(input).prim;
                slot.map_or(input, |slot| code.load(prim, code.offset(slot, lane, prim.size()), 0))
            };
            let scalars: Vec<_> = inputs.iter().zip(spilled).map(reload).collect();
            this.with_lanes(None, |this| body(this, lane, &scalars));
            this.code.set(progress, next);
        });
    }

    pub(super) fn spill_lanes(&self, vector: Reg) -> Reg {
        let slot = self.code.slot(self.code.ty(vector).prim.size() * self.width());
        self.code.store(slot, 0, vector);
        slot
    }

    /// As [`Lower::each_lane`] for code with no effect, which runs once if its inputs are uniform.
    pub(super) fn map_lanes(
        &mut self,
        inputs: &[Reg],
        outputs: &[Prim],
        body: impl FnOnce(&mut Self, &[Reg]) -> Vec<Reg>,
    ) -> Vec<Reg> {
        if inputs.iter().any(|&input| self.code.is_vector(input)) {
            return self.each_lane(inputs, outputs, body);
        }
        self.with_lanes(None, |this| body(this, inputs))
    }

    /// Lowers an operation that cannot be widened, from its operands' registers to its results'.
    pub(super) fn by_lane(
        &mut self,
        stmt: &Stmt,
        body: impl FnOnce(&mut Self, &[Reg]) -> Vec<Reg>,
    ) -> Vec<Reg> {
        self.map_lanes(&self.parts_of(&stmt.args), &self.prims_of(&stmt.results), body)
    }

    /// Fails unless `holds` is true in every running lane. `report` records the fault, given the
    /// `details` of the first lane that fails.
    pub(super) fn require_or(
        &mut self,
        holds: Reg,
        details: &[Reg],
        report: impl FnOnce(&mut Self, &[Reg]),
    ) {
        let fails = self.code.not(holds);
        let is_uniform = !details.iter().chain([&holds]).any(|&reg| self.code.is_vector(reg));
        let fails =
            if is_uniform { fails } else { self.running(self.code.widen(fails, self.width())) };
        self.rarely(self.code.any(fails), |this| {
            let mut details = details.to_vec();
            if !is_uniform {
                let lane =
                    this.code.define(Prim::I64, Expr::TrailingZeros(this.code.mask_bits(fails)));
                details.iter_mut().for_each(|detail| *detail = this.code.lane(*detail, lane));
            }
            report(this, &details);
            this.fail();
        });
    }

    pub(super) fn require(&mut self, holds: Reg, fault: Call, details: &[Reg]) {
        self.require_or(holds, details, |this, details| _ = this.code.call(fault, details));
    }
}
