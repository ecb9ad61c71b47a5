//! Writes one function of the kernel IR.
//!
//! Lane-wise operations take scalars and vectors alike and splat where they must, so that lowering
//! is written once for both. The methods take `&self` so that calls can nest as expressions.

use std::cell::RefCell;

use weld_data::Literal;
use weld_ir::UnaryOp;
use weld_runtime::abi::Call;

use super::{Arith, Block, Conversion, Expr, Function, Inst, Prim, Reg, Test, Ty, Var};

pub struct Emitter {
    /// Its body is the innermost open block.
    function: RefCell<Function>,
    outer_blocks: RefCell<Vec<Block>>,
    slots: RefCell<Slots>,
}

/// Slots are lent for one statement and then used again, which keeps frames small.
#[derive(Default)]
struct Slots {
    lent: Vec<usize>,
    free: Vec<usize>,
}

impl Emitter {
    pub fn new(name: String) -> Emitter {
        let regs = Function::PARAMS.map(Ty::from).to_vec();
        let function = RefCell::new(Function { name, regs, ..Function::default() });
        Emitter { function, outer_blocks: RefCell::default(), slots: RefCell::default() }
    }

    pub fn finish(self) -> Function {
        self.function.into_inner()
    }

    pub fn push(&self, inst: Inst) {
        self.function.borrow_mut().body.push(inst);
    }

    pub fn open_block(&self) {
        self.outer_blocks.borrow_mut().push(std::mem::take(&mut self.function.borrow_mut().body));
    }

    pub fn close_block(&self) -> Block {
        let outer = self.outer_blocks.borrow_mut().pop().expect("a block is open");
        std::mem::replace(&mut self.function.borrow_mut().body, outer)
    }

    pub fn define(&self, ty: impl Into<Ty>, expr: Expr) -> Reg {
        let mut function = self.function.borrow_mut();
        let reg = Reg(function.regs.len());
        function.regs.push(ty.into());
        function.body.push(Inst::Let(reg, expr));
        reg
    }

    pub fn ty(&self, reg: Reg) -> Ty {
        self.function.borrow().regs[reg.0]
    }

    pub fn is_vector(&self, reg: Reg) -> bool {
        self.ty(reg).lanes > 1
    }

    pub fn declare(&self, ty: impl Into<Ty>) -> Var {
        let vars = &mut self.function.borrow_mut().vars;
        vars.push(ty.into());
        Var(vars.len() - 1)
    }

    pub fn variable(&self, first: Reg) -> Var {
        let var = self.declare(self.ty(first));
        self.set(var, first);
        var
    }

    pub fn get(&self, var: Var) -> Reg {
        let ty = self.function.borrow().vars[var.0];
        self.define(ty, Expr::Get(var))
    }

    pub fn set(&self, var: Var, value: Reg) {
        let lanes = self.function.borrow().vars[var.0].lanes;
        self.push(Inst::Set(var, self.widen(value, lanes)));
    }

    /// The address of stack memory that is the caller's until [`Emitter::return_slots`].
    pub fn slot(&self, bytes: usize) -> Reg {
        let size = bytes.max(8).next_power_of_two();
        let (mut function, mut slots) = (self.function.borrow_mut(), self.slots.borrow_mut());
        let slot = match slots.free.iter().position(|&slot| function.slots[slot] == size) {
            Some(position) => slots.free.swap_remove(position),
            None => {
                function.slots.push(size);
                function.slots.len() - 1
            }
        };
        slots.lent.push(slot);
        drop(function);
        self.define(Prim::Address, Expr::Slot(slot))
    }

    pub fn slots_lent(&self) -> usize {
        self.slots.borrow().lent.len()
    }

    /// Takes back all slots lent since there were `count`.
    pub fn return_slots(&self, count: usize) {
        let Slots { lent, free } = &mut *self.slots.borrow_mut();
        free.extend(lent.drain(count..));
    }

    pub fn constant(&self, ty: impl Into<Ty>, bits: u64) -> Reg {
        self.define(ty, Expr::Const(bits))
    }

    pub fn literal(&self, literal: Literal) -> Reg {
        self.constant(Prim::from(literal.scalar()), literal.bits())
    }

    pub fn int(&self, value: i64) -> Reg {
        self.literal(value.into())
    }

    pub fn size(&self, value: usize) -> Reg {
        self.int(value as i64)
    }

    /// A scalar of the same type as the lanes of `like`.
    pub fn like(&self, like: Reg, bits: u64) -> Reg {
        self.constant(self.ty(like).prim, bits)
    }

    pub fn widen(&self, value: Reg, lanes: usize) -> Reg {
        let ty = self.ty(value);
        if ty.lanes == lanes {
            return value;
        }
        assert_eq!(ty.lanes, 1, "only a scalar can be widened");
        self.define(ty.prim.times(lanes), Expr::Splat(value))
    }

    /// The operands, all as wide as the widest.
    pub fn align<const N: usize>(&self, operands: [Reg; N]) -> [Reg; N] {
        let lanes = operands.iter().map(|&reg| self.ty(reg).lanes).max().unwrap_or(1);
        operands.map(|reg| self.widen(reg, lanes))
    }

    pub fn binary(&self, op: Arith, left: Reg, right: Reg) -> Reg {
        let [left, right] = self.align([left, right]);
        self.define(self.ty(left), Expr::Binary(op, left, right))
    }

    pub fn add(&self, left: Reg, right: Reg) -> Reg {
        self.binary(Arith::Add, left, right)
    }

    pub fn sub(&self, left: Reg, right: Reg) -> Reg {
        self.binary(Arith::Sub, left, right)
    }

    pub fn mul(&self, left: Reg, right: Reg) -> Reg {
        self.binary(Arith::Mul, left, right)
    }

    pub fn and(&self, left: Reg, right: Reg) -> Reg {
        self.binary(Arith::And, left, right)
    }

    pub fn or(&self, left: Reg, right: Reg) -> Reg {
        self.binary(Arith::Or, left, right)
    }

    pub fn not(&self, truth: Reg) -> Reg {
        self.binary(Arith::Xor, truth, self.like(truth, 1))
    }

    pub fn negate(&self, value: Reg) -> Reg {
        self.define(self.ty(value), Expr::Unary(UnaryOp::Neg, value))
    }

    pub fn test(&self, test: Test, left: Reg, right: Reg) -> Reg {
        let [left, right] = self.align([left, right]);
        self.define(Prim::Bit.times(self.ty(left).lanes), Expr::Compare(test, left, right))
    }

    pub fn is_zero(&self, value: Reg) -> Reg {
        self.test(Test::Eq, value, self.like(value, 0))
    }

    pub fn is_nonzero(&self, value: Reg) -> Reg {
        self.test(Test::Ne, value, self.like(value, 0))
    }

    pub fn select(&self, condition: Reg, yes: Reg, no: Reg) -> Reg {
        let [condition, yes, no] = self.align([condition, yes, no]);
        self.define(self.ty(yes), Expr::Select(condition, yes, no))
    }

    pub fn unsigned_min(&self, left: Reg, right: Reg) -> Reg {
        self.select(self.test(Test::Below, left, right), left, right)
    }

    pub fn convert(&self, how: Conversion, value: Reg, to: Prim) -> Reg {
        let ty = self.ty(value);
        if ty.prim == to {
            value
        } else {
            self.define(to.times(ty.lanes), Expr::Convert(how, value))
        }
    }

    /// The bits of a number or truth value, as an integer of its size.
    pub fn bits(&self, value: Reg) -> Reg {
        let prim = self.ty(value).prim;
        if prim.is_float() {
            self.convert(Conversion::Bits, value, Prim::integer(prim.size()))
        } else {
            value
        }
    }

    /// The bits of a number or truth value, zero-extended to an `I64`.
    pub fn word(&self, value: Reg) -> Reg {
        self.convert(Conversion::Unsigned, self.bits(value), Prim::I64)
    }

    /// One lane of a vector, or the scalar that stands for all lanes.
    pub fn lane(&self, value: Reg, lane: Reg) -> Reg {
        let ty = self.ty(value);
        if ty.lanes == 1 { value } else { self.define(ty.prim, Expr::Lane(value, lane)) }
    }

    /// The mask of the first `count` lanes of a `ty`, which holds integers.
    pub fn leading_mask(&self, count: Reg, ty: Ty) -> Reg {
        self.test(
            Test::Lt,
            self.define(ty, Expr::LaneNumbers),
            self.convert(Conversion::Signed, count, ty.prim),
        )
    }

    pub fn mask_bits(&self, mask: Reg) -> Reg {
        self.define(Prim::I64, Expr::MaskBits(mask))
    }

    pub fn any(&self, mask: Reg) -> Reg {
        if self.is_vector(mask) { self.is_nonzero(self.mask_bits(mask)) } else { mask }
    }

    pub fn offset(&self, base: Reg, index: Reg, scale: usize) -> Reg {
        let lanes = self.ty(base).lanes.max(self.ty(index).lanes);
        self.define(Prim::Address.times(lanes), Expr::Offset { base, index, scale })
    }

    pub fn field(&self, base: Reg, offset: usize) -> Reg {
        if offset == 0 { base } else { self.offset(base, self.size(offset), 1) }
    }

    pub fn load_where(&self, ty: Ty, address: Reg, mask: Option<Reg>) -> Reg {
        if ty.prim == Prim::Bit {
            return self.is_nonzero(self.load_where(Prim::I8.times(ty.lanes), address, mask));
        }
        self.define(ty, Expr::Load { address, mask })
    }

    pub fn load(&self, ty: impl Into<Ty>, base: Reg, offset: usize) -> Reg {
        self.load_where(ty.into(), self.field(base, offset), None)
    }

    /// A value as memory holds it.
    pub fn stored(&self, value: Reg) -> Reg {
        match self.ty(value).prim {
            Prim::Bit => self.convert(Conversion::Unsigned, value, Prim::I8),
            _ => value,
        }
    }

    pub fn store(&self, base: Reg, offset: usize, value: Reg) {
        let (address, value) = (self.field(base, offset), self.stored(value));
        self.push(Inst::Store { address, value, mask: None });
    }

    pub fn call(&self, call: Call, words: &[Reg]) -> Reg {
        assert_eq!(words.len(), call.arity(), "wrong number of words for {call:?}");
        self.define(Prim::I64, Expr::Call(call, words.to_vec()))
    }

    pub fn break_if(&self, condition: Reg) {
        self.push(Inst::If {
            condition,
            then: vec![Inst::Break],
            otherwise: Vec::new(),
            rarely: false,
        });
    }

    pub fn return_status(&self, status: i32) {
        self.push(Inst::Return(self.literal(status.into())));
    }
}
