//! Calls of the runtime, and of the program's own recursive functions.

use std::mem::offset_of;
use std::sync::Arc;

use weld::Scalar;
use weld::native::kernel::{Conversion, Expr, Function, Inst, Prim, Reg, Test};

use super::memory::Memory;
use super::scalars::{address, operand};
use super::{Exit, Lowering, Operand};
use crate::error::RECURSION;
use crate::ir::{Block, Stmt, Val};
use crate::numbers::{Logic, Target};
use crate::op::Op;
use crate::runtime::{self, Call, KeyWay, Routine, Task};
use crate::{Constant, Layout, Type};

/// An argument of a routine.
#[derive(Clone)]
pub enum Pass {
    Reg(Reg),
    Layout(Arc<Layout>),
    /// By the address of a copy.
    Value(Type, Vec<Operand>),
}

impl Lowering<'_, '_> {
    pub(super) fn host_function(&mut self, address: usize) -> usize {
        let known = &mut self.unit.host_functions;
        known.iter().position(|&it| it == address).unwrap_or_else(|| {
            known.push(address);
            known.len() - 1
        })
    }

    pub(super) fn by_address(&self, val: Val) -> Pass {
        Pass::Value(self.values.ty(val).clone(), self.of(val))
    }

    /// Gives the address of the result, which has this many bytes.
    pub(super) fn call(&mut self, routine: Routine, args: &[Pass], bytes: usize) -> Reg {
        let result = self.code.slot(bytes);
        let mut words = vec![Function::TASK, result];
        words.extend(args.iter().map(|arg| match arg {
            &Pass::Reg(reg) if matches!(self.code.ty(reg).prim, Prim::Bit | Prim::I32) => {
                self.code.word(reg)
            }
            &Pass::Reg(reg) => reg,
            Pass::Layout(layout) => self.address_of(Arc::as_ptr(layout)),
            Pass::Value(ty, leaves) => self.spill(ty, leaves),
        }));
        let call = Expr::CallHost(self.host_function(routine.address), words);
        let has_failed = self.code.is_nonzero(self.code.define(Prim::I64, call));
        self.rarely(has_failed, |this| this.exit(Exit::RoutineFails(this.place)));
        result
    }

    pub(super) fn call_for(&mut self, routine: Routine, args: &[Pass], ty: &Type) -> Vec<Operand> {
        let layout = self.unit.layout(ty);
        let result = self.call(routine, args, layout.size);
        self.read(&layout, result, None)
    }

    pub(super) fn call_named(&mut self, name: &str, args: &[Pass], ty: &Type) -> Vec<Operand> {
        self.call_for(runtime::named(name).expect("the runtime has it"), args, ty)
    }

    pub(super) fn on_runtime(&mut self, stmt: &Stmt) -> Vec<Operand> {
        let (args, result) = (&stmt.args[..], stmt.results.first().map(|&val| self.values.ty(val)));
        let (routine, passed) = match stmt.op {
            Op::Const(Constant::Text(ref text)) => {
                self.unit.texts.push(text.clone());
                let sizes = [text.len(), text.chars().count()]
                    .map(|size| self.number(Scalar::I64, size as i64));
                return [&[address(self.address_of(Arc::as_ptr(text)))], &sizes[..]].concat();
            }
            Op::Call(number) => return self.invoke(number, stmt),
            Op::Repays => {
                let least = self.task_field(Prim::F64, offset_of!(Task, least_gain));
                return vec![operand(
                    self.code.test(Test::Le, least, self.reg(args[0])),
                    Scalar::Bool,
                )];
            }
            Op::Keep => {
                let addresses = self.of(args[0]).into_iter().map(|leaf| leaf.reg);
                for reg in addresses
                    .filter(|&it| self.code.ty(it).prim == Prim::Address)
                    .collect::<Vec<_>>()
                {
                    self.call(Call::Keep.routine(), &[Pass::Reg(reg)], 0);
                }
                return Vec::new();
            }
            Op::Routine(routine) => {
                let pass = |&arg: &Val| match self.values.ty(arg) {
                    Type::Str => self.by_address(arg),
                    _ => Pass::Reg(self.reg(arg)),
                };
                (routine, args.iter().map(pass).collect())
            }
            Op::Hash => {
                let layout = self.layout_of(args[0]);
                let call = Call::Hash(KeyWay::of(&layout));
                (call.routine(), vec![Pass::Layout(layout), self.by_address(args[0])])
            }
            Op::Apart => {
                let ty = self.tuple_of(args);
                (
                    Call::Apart.routine(),
                    vec![Pass::Layout(self.unit.layout(&ty)), Pass::Value(ty, self.all_of(args))],
                )
            }
            Op::Divide(number) => {
                let division = self.address_of(Arc::as_ptr(&self.unit.divisions[number]));
                (
                    Call::Divide.routine(),
                    vec![Pass::Reg(division), Pass::Value(self.tuple_of(args), self.all_of(args))],
                )
            }
            _ => unreachable!("{:?} does not reach machine code", stmt.op),
        };
        self.call_for(routine, &passed, result.expect("a routine gives a value"))
    }

    /// `LOW` is the number of calls that may still be made.
    pub(super) fn begin_call(&mut self, body: &Block) {
        let here = self.code.convert(Conversion::Bits, self.code.slot(8), Prim::I64);
        let is_full = self.code.test(
            Test::Below,
            here,
            self.task_field(Prim::I64, offset_of!(Task, stack_limit)),
        );
        let is_deep =
            self.code.or(is_full, self.code.test(Test::Le, Function::LOW, self.code.int(0)));
        self.place = body.all().first().map_or(self.place, |stmt| stmt.place);
        self.fail_when(operand(is_deep, Scalar::Bool), &RECURSION);
        self.poll();
        if body.all().iter().any(|stmt| stmt.op.allocates() && !matches!(stmt.op, Op::Call(_))) {
            self.offer_collection();
        }
    }

    fn invoke(&mut self, number: usize, stmt: &Stmt) -> Vec<Operand> {
        let (layout, frames) = (self.layout_of(stmt.results[0]), offset_of!(Task, frames));
        let has_roots = !self.roots.is_empty() || !self.builders.is_empty();
        let outer = self.task_field(Prim::Address, frames);
        if has_roots {
            let frame = self.frame();
            self.store(Function::TASK, frames, frame, Some(Memory::Task));
        }
        let arguments = self.spill(&self.tuple_of(&stmt.args), &self.all_of(&stmt.args));
        let calls_left = match self.is_entry {
            true => self.task_field(Prim::I64, offset_of!(Task, calls_left)),
            false => self.code.sub(Function::LOW, self.code.int(1)),
        };
        let result = self.code.slot(layout.size);
        let operands = [Function::TASK, arguments, result, calls_left, calls_left];
        let status = self.code.define(Prim::I32, Expr::Invoke(number, operands));
        if has_roots {
            self.store(Function::TASK, frames, outer, Some(Memory::Task));
        }
        self.rarely(self.code.is_nonzero(status), |this| this.code.push(Inst::Return(status)));
        self.read(&layout, result, None)
    }
}
