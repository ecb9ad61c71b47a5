//! Branches, scopes and loops, and where they stop for an interrupt or a collection.

use std::mem::offset_of;

use weld::native::kernel::{Expr, Function, Inst, Prim, Reg, Test};

use super::calls::Pass;
use super::scalars::word;
use super::{Exit, Lowering, Operand, Slots};
use crate::ir::{Block, End, Label, Stmt, Val};
use crate::numbers::Logic;
use crate::op::Op;
use crate::runtime::{Call, Frame, Task};

/// The rounds of a brief loop between two looks at the signal.
const ROUNDS_PER_POLL: i64 = 1 << 14;

/// A loop of the kernel IR. If a label leads out of it, it has the variables that a jump sets.
pub type Landing = Option<(Label, Vec<Slots>)>;

impl Lowering<'_, '_> {
    /// Values that `write` defines are not visible afterwards.
    fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Vec<Inst> {
        let (roots, found) = (self.roots.len(), self.found.len());
        self.code.open_block();
        write(self);
        self.roots.truncate(roots);
        self.found.truncate(found);
        self.code.close_block()
    }

    fn when(&mut self, condition: Reg, rarely: bool, write: impl FnOnce(&mut Self)) {
        let then = self.nested(write);
        self.code.push(Inst::If { condition, then, otherwise: Vec::new(), rarely });
    }

    pub(super) fn rarely(&mut self, condition: Reg, write: impl FnOnce(&mut Self)) {
        self.when(condition, true, write);
    }

    /// `usual`, unless the condition holds.
    pub(super) fn unless(
        &mut self,
        condition: Operand,
        rarely: bool,
        usual: &[Operand],
        other: impl FnOnce(&mut Self) -> Vec<Operand>,
    ) -> Vec<Operand> {
        if self.known_truth(condition) == Some(false) {
            return usual.to_vec();
        }
        let slots = self.slots_with(usual);
        self.when(condition.reg, rarely, |this| {
            let leaves = other(this);
            this.set(&slots, &leaves);
        });
        self.get(&slots)
    }

    pub(super) fn unless_rarely(
        &mut self,
        condition: Operand,
        usual: &[Operand],
        other: impl FnOnce(&mut Self) -> Vec<Operand>,
    ) -> Vec<Operand> {
        self.unless(condition, true, usual, other)
    }

    fn kernel_loop(&mut self, landing: Landing, write: impl FnOnce(&mut Self)) {
        self.landings.push(landing);
        let body = self.nested(write);
        self.landings.pop();
        self.code.push(Inst::Loop(body));
    }

    pub(super) fn exit(&mut self, exit: Exit) {
        if !self.unit.is_piece {
            self.unit.exits.push(exit);
        }
        self.code.return_status(self.unit.exits.len().max(1) as i32);
    }

    /// Ends the run with a value.
    pub(super) fn exit_with(
        &mut self,
        val: Val,
        exit: impl FnOnce(std::sync::Arc<crate::Layout>) -> Exit,
    ) {
        let layout = self.layout_of(val);
        if !self.unit.is_piece {
            self.write(
                &layout,
                self.task_field(Prim::Address, offset_of!(Task, outcome)),
                &self.of(val),
                None,
            );
        }
        self.exit(exit(layout));
    }

    pub(super) fn block(&mut self, block: &Block) {
        block.stmts.iter().for_each(|stmt| self.statement(stmt));
        match &block.end {
            End::Jump(label, args) => {
                let is_it = |landing: &Landing| landing.as_ref().is_some_and(|it| it.0 == *label);
                let depth =
                    self.landings.iter().rposition(is_it).expect("a jump is within its label");
                for (slots, &arg) in self.landings[depth].iter().flat_map(|it| &it.1).zip(args) {
                    self.set(slots, &self.of(arg));
                }
                self.code.push(Inst::BreakOut(self.landings.len() - 1 - depth));
            }
            End::Branch(condition, sides) => {
                let condition = self.reg(*condition);
                let fails = |side: &Block| matches!(side.end, End::Raise(..) | End::Fail(..));
                let [then, otherwise] =
                    sides.each_ref().map(|side| self.nested(|this| this.block(side)));
                self.code.push(Inst::If { condition, then, otherwise, rarely: fails(&sides[0]) });
            }
            &End::Return(val) if self.is_entry && !self.unit.is_piece => {
                self.exit_with(val, Exit::Returns)
            }
            &End::Return(val) => {
                let layout = self.layout_of(val);
                self.write(&layout, Function::DATA, &self.of(val), None);
                self.code.return_status(0);
            }
            End::Raise(class, args, place) => {
                self.exit_with(*args, |it| Exit::Raises(class.clone(), it, *place))
            }
            &End::Fail(fault, place) => self.exit(Exit::Fails(fault, place)),
            End::Unreachable | End::Pending(_) => {
                self.exit(Exit::Fails(&crate::error::IRREGULAR, self.place))
            }
        }
    }

    fn variables_for(&mut self, vals: &[Val]) -> Vec<Slots> {
        vals.iter().map(|&val| self.slots_for(self.values.ty(val))).collect()
    }

    fn define_all(&mut self, vals: &[Val], variables: &[Slots]) {
        vals.iter().zip(variables).for_each(|(&val, slots)| self.define(val, self.get(slots)));
    }

    pub(super) fn scope(&mut self, stmt: &Stmt) {
        let (region, results) = (stmt.inside(), self.variables_for(&stmt.results));
        self.kernel_loop(Some((region.label, results.clone())), |this| this.block(&region.block));
        self.define_all(&stmt.results, &results);
    }

    pub(super) fn repeat(&mut self, stmt: &Stmt) {
        let (region, state) = (stmt.inside(), self.variables_for(stmt.targets()));
        state
            .iter()
            .zip(&stmt.args[stmt.bounds()..])
            .for_each(|(slots, &arg)| self.set(slots, &self.of(arg)));
        let end = (stmt.op == Op::For).then(|| self.reg(stmt.args[1]));
        let counter =
            self.code.variable(end.map_or_else(|| self.code.int(0), |_| self.reg(stmt.args[0])));
        let inside = region.block.all();
        let allocates = inside.iter().any(|inner| inner.op.allocates() || self.makes_text(inner));
        let is_brief = end.is_some()
            && !inside.iter().any(|inner| inner.is_loop() || is_open_ended(&inner.op));

        let rounds = |this: &mut Self, end: Option<Reg>| {
            this.kernel_loop(None, |this| {
                let index = this.code.get(counter);
                end.into_iter()
                    .for_each(|end| this.code.break_if(this.code.test(Test::Le, end, index)));
                this.define(region.params[0], vec![word(index)]);
                this.define_all(stmt.targets(), &state);
                this.place = stmt.place;
                if !is_brief {
                    this.poll();
                }
                if allocates {
                    this.offer_collection();
                }
                this.kernel_loop(Some((region.label, state.clone())), |this| {
                    this.block(&region.block)
                });
                let next = Expr::Exact(weld::native::kernel::Arith::Add, index, this.code.int(1));
                this.code.set(counter, this.code.define(Prim::I64, next));
            });
        };
        // A loop that indexes a container with its counter ends before memory does.
        let is_bounded = |inner: &Stmt| {
            matches!(inner.op, Op::Position { .. } | Op::Load)
                && inner.args.contains(&region.params[0])
        };
        match end.filter(|_| is_brief && !region.block.stmts.iter().any(is_bounded)) {
            None => rounds(self, end),
            Some(end) => self.kernel_loop(None, |this| {
                let (start, most) = (this.code.get(counter), this.code.int(ROUNDS_PER_POLL));
                let is_long = this.code.test(Test::Below, most, this.code.sub(end, start));
                let is_long = this.code.and(is_long, this.code.test(Test::Lt, start, end));
                rounds(this, Some(this.code.select(is_long, this.code.add(start, most), end)));
                this.code.break_if(this.code.not(is_long));
                this.place = stmt.place;
                this.poll();
            }),
        }
        self.define_all(&stmt.results, &state);
    }

    /// A character that is not ASCII takes memory as it becomes a `str`.
    fn makes_text(&self, stmt: &Stmt) -> bool {
        stmt.op == Op::Widen && self.values.ty(stmt.args[0]).any(&|ty| *ty == crate::Type::Char)
    }

    pub(super) fn poll(&mut self) {
        let signal = self.task_field(Prim::Address, offset_of!(Task, signal));
        let signal = self.code.define(Prim::I32, Expr::LoadShared(signal));
        let is_set = self.code.is_nonzero(self.code.and(signal, self.code.like(signal, 1)));
        self.rarely(is_set, |this| _ = this.call(Call::Heed.routine(), &[], 0));
    }

    pub(super) fn offer_collection(&mut self) {
        let credit = self.task_field(Prim::I64, offset_of!(Task, heap));
        self.rarely(self.code.test(Test::Lt, credit, self.code.int(0)), |this| {
            let slots = this.code.slots_lent();
            let frame = this.frame();
            this.call(Call::Collect.routine(), &[Pass::Reg(frame)], 0);
            this.code.return_slots(slots);
        });
    }

    /// Writes all addresses that may be used again as a [`Frame`].
    pub(super) fn frame(&mut self) -> Reg {
        let held =
            self.builders.values().flat_map(|(.., slots)| self.get(slots)).map(|leaf| leaf.reg);
        let held = held.filter(|&reg| self.code.ty(reg).prim == Prim::Address);
        let roots: Vec<_> = self.roots.iter().copied().chain(held).collect();
        let frame = self.code.slot(size_of::<Frame>() + 8 * roots.len());
        let outer = self.task_field(Prim::Address, offset_of!(Task, frames));
        let words = [outer, self.code.size(roots.len())].into_iter().chain(roots);
        words.enumerate().for_each(|(number, word)| self.code.store(frame, 8 * number, word));
        frame
    }
}

/// Whether its time may follow the size of its operands.
fn is_open_ended(op: &Op) -> bool {
    use Op::*;
    op.reads_deeply() && !matches!(op, Compare(_))
        || matches!(op, Insert | Remove | Slice | Repeat | Fill)
}
