//! Translates one function of the kernel IR, an instruction at a time.

use std::cell::Cell;

use inkwell::AtomicOrdering;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::intrinsics::Intrinsic;
use inkwell::types::{BasicTypeEnum, FunctionType, VectorType};
use inkwell::values::{
    BasicValue, BasicValueEnum, CallSiteValue, FunctionValue, IntValue, PointerValue,
};
use weld_opt::kernel::{Block, CACHE_LINE, Expr, Function, Inst, Prim, Reg, Ty};
use weld_runtime::math::MOST_REGISTERS;

use crate::Error;
use crate::import::Import;
use crate::unit::Unit;

pub type Value<'ctx> = BasicValueEnum<'ctx>;

/// The odds against a branch that is rarely taken.
const RARE_ODDS: u64 = 2000;
const SLOT_ALIGNMENT: u32 = 8;

pub struct Translator<'ctx, 'a> {
    pub unit: &'a Unit<'ctx, 'a>,
    pub builder: Builder<'ctx>,
    function: &'a Function,
    target: FunctionValue<'ctx>,
    regs: Vec<Option<Value<'ctx>>>,
    vars: Vec<PointerValue<'ctx>>,
    slots: Vec<PointerValue<'ctx>>,
    loop_exits: Vec<BasicBlock<'ctx>>,
    scratch: Cell<Option<PointerValue<'ctx>>>,
}

impl<'ctx, 'a> Translator<'ctx, 'a> {
    pub fn translate(
        unit: &'a Unit<'ctx, 'a>,
        function: &'a Function,
        target: FunctionValue<'ctx>,
    ) -> Result<(), Error> {
        let builder = unit.context.create_builder();
        builder.position_at_end(unit.context.append_basic_block(target, ""));
        let mut regs: Vec<_> = target.get_param_iter().map(Some).collect();
        regs.resize(function.regs.len(), None);
        let (vars, slots, loop_exits, scratch) = Default::default();
        let mut this =
            Translator { unit, builder, function, target, regs, vars, slots, loop_exits, scratch };
        for &ty in &function.vars {
            let var = this.builder.build_alloca(unit.ty(ty), "")?;
            this.builder.build_store(var, unit.ty(ty).const_zero())?;
            this.vars.push(var);
        }
        for &size in &function.slots {
            let slot =
                this.builder.build_alloca(unit.context.i8_type().array_type(size as u32), "")?;
            let vector_bytes = unit.options.isa.vector_unit().bytes;
            aligned(
                slot,
                if size >= 2 * vector_bytes { vector_bytes } else { SLOT_ALIGNMENT as usize },
            )?;
            this.slots.push(slot);
        }
        this.keep_masks(function)?;
        this.block(&function.body, None)
    }

    pub fn reg(&self, reg: Reg) -> Value<'ctx> {
        self.regs[reg.0].expect("a register is defined before it is used")
    }

    pub fn ty(&self, reg: Reg) -> Ty {
        self.function.regs[reg.0]
    }

    /// Stack memory for the operand of a math routine, which all calls share.
    pub fn math_scratch(&self) -> Result<PointerValue<'ctx>, Error> {
        if let Some(scratch) = self.scratch.get() {
            return Ok(scratch);
        }
        let (context, bytes) = (self.unit.context, self.unit.options.isa.vector_unit().bytes);
        let builder = context.create_builder();
        let entry = self.target.get_first_basic_block().expect("there is an entry");
        match entry.get_first_instruction() {
            Some(first) => builder.position_before(&first),
            None => builder.position_at_end(entry),
        }
        let room = context.i8_type().array_type((MOST_REGISTERS * bytes) as u32);
        let scratch = aligned(builder.build_alloca(room, "")?, bytes)?;
        self.scratch.set(Some(scratch));
        Ok(scratch)
    }

    /// Translates a block, which goes on to `next` unless it ends by leaving.
    fn block(&mut self, block: &Block, next: Option<BasicBlock<'ctx>>) -> Result<(), Error> {
        /// Selecting instructions takes time that grows faster than a basic block. If the function
        /// is optimized, the parts are joined again.
        const LONGEST_RUN: usize = 200;
        for (number, run) in block.chunks(LONGEST_RUN).enumerate() {
            if number > 0 {
                let [rest] = self.basic_blocks();
                self.builder.build_unconditional_branch(rest)?;
                self.builder.position_at_end(rest);
            }
            run.iter().try_for_each(|inst| self.instruction(inst))?;
        }
        if let (Some(next), false) =
            (next, matches!(block.last(), Some(Inst::Break | Inst::BreakOut(_) | Inst::Return(_))))
        {
            self.builder.build_unconditional_branch(next)?;
        }
        Ok(())
    }

    /// New basic blocks, in order after the current one.
    fn basic_blocks<const N: usize>(&self) -> [BasicBlock<'ctx>; N] {
        let mut last = self.builder.get_insert_block().or(self.target.get_last_basic_block());
        [(); N].map(|()| {
            *last.insert(
                self.unit.context.insert_basic_block_after(last.expect("there is an entry"), ""),
            )
        })
    }

    fn instruction(&mut self, inst: &Inst) -> Result<(), Error> {
        match *inst {
            Inst::Let(reg, ref expr) => self.regs[reg.0] = Some(self.expr(expr, self.ty(reg))?),
            Inst::Set(var, value) => {
                _ = self.builder.build_store(self.vars[var.0], self.reg(value))?
            }
            Inst::Store { address, value, mask: None } => {
                self.store(self.reg(address), self.reg(value))?;
            }
            Inst::Store { address, value, mask: Some(mask) } => {
                self.masked_store(address, value, mask)?
            }
            Inst::StoreIn { class, address, value } => self.store_in(class, address, value)?,
            Inst::Stream { address, value } => {
                let (context, store) = (
                    self.unit.context,
                    self.builder
                        .build_store(self.reg(address).into_pointer_value(), self.reg(value))?,
                );
                store.set_alignment(CACHE_LINE as u32).map_err(failed)?;
                let yes = context.metadata_node(&[self.int(Prim::I32, 1).into()]);
                store.set_metadata(yes, context.get_kind_id("nontemporal")).map_err(failed)?;
            }
            Inst::Compress { address, value, mask } => self.compress(address, value, mask)?,
            Inst::Prefetch(address) => {
                // For reading, into every level of the data cache.
                let [read, locality, data] =
                    [0, 3, 1].map(|setting| self.int(Prim::I32, setting).into());
                let address = self.reg(address);
                self.intrinsic_call(
                    "llvm.prefetch",
                    &[address.get_type()],
                    &[address, read, locality, data],
                )?;
            }
            Inst::If { condition, ref then, ref otherwise, rarely } => {
                let [first, second, after] = self.basic_blocks();
                let branch = self.builder.build_conditional_branch(
                    self.reg(condition).into_int_value(),
                    first,
                    second,
                )?;
                if rarely {
                    let context = self.unit.context;
                    let [taken, not_taken] =
                        [1, RARE_ODDS].map(|weight| self.int(Prim::I32, weight).into());
                    let weights = context.metadata_node(&[
                        context.metadata_string("branch_weights").into(),
                        taken,
                        not_taken,
                    ]);
                    branch.set_metadata(weights, context.get_kind_id("prof")).map_err(failed)?;
                }
                for (start, block) in [(first, then), (second, otherwise)] {
                    self.builder.position_at_end(start);
                    self.block(block, Some(after))?;
                }
                self.builder.position_at_end(after);
            }
            Inst::Loop(ref body) => {
                let [head, exit] = self.basic_blocks();
                self.builder.build_unconditional_branch(head)?;
                self.builder.position_at_end(head);
                self.loop_exits.push(exit);
                self.block(body, Some(head))?;
                self.loop_exits.pop();
                self.builder.position_at_end(exit);
            }
            Inst::Break => self.leave_loops(0)?,
            Inst::BreakOut(more) => self.leave_loops(more)?,
            Inst::Return(status) => _ = self.builder.build_return(Some(&self.reg(status)))?,
        }
        Ok(())
    }

    fn leave_loops(&self, more: usize) -> Result<(), Error> {
        let exit = self.loop_exits.iter().rev().nth(more).expect("a break is in its loops");
        self.builder.build_unconditional_branch(*exit)?;
        Ok(())
    }

    fn expr(&self, expr: &Expr, ty: Ty) -> Result<Value<'ctx>, Error> {
        let (builder, llvm_type) = (&self.builder, self.unit.ty(ty));
        Ok(match *expr {
            Expr::Const(bits) => self.constant(ty, |_| bits),
            Expr::LaneNumbers => self.constant(ty, |lane| lane as u64),
            Expr::Get(var) => builder.build_load(llvm_type, self.vars[var.0], "")?,
            Expr::Slot(slot) => self.slots[slot].into(),
            Expr::Function(number) => {
                self.unit.function(number).as_global_value().as_pointer_value().into()
            }
            Expr::Binary(op, left, right) => {
                self.arithmetic(op, ty, self.reg(left), self.reg(right))?
            }
            Expr::Exact(op, left, right) => self.with_overflow(op, left, right, 0)?,
            Expr::Overflows(op, left, right) => self.with_overflow(op, left, right, 1)?,
            Expr::Compare(test, left, right) => {
                self.compare(test, self.ty(left), self.reg(left), self.reg(right))?
            }
            Expr::Unary(op, value) => self.unary(op, ty, self.reg(value))?,
            Expr::MulAdd(a, b, c) => {
                self.intrinsic("llvm.fmuladd", &[llvm_type], &[a, b, c].map(|reg| self.reg(reg)))?
            }
            Expr::Convert(how, value) => {
                self.convert(how, self.reg(value), self.ty(value).prim, ty)?
            }
            Expr::Select(condition, yes, no) => {
                self.select(self.reg(condition), self.reg(yes), self.reg(no))?
            }
            Expr::Math(function, value) => self.math(function, ty, self.reg(value))?,
            Expr::BinaryMath(op, left, right) => {
                self.library_math(op.spelling(), ty, &[self.reg(left), self.reg(right)])?
            }
            Expr::Splat(value) => self.splat(self.reg(value), ty)?,
            Expr::Lane(vector, lane) => builder.build_extract_element(
                self.reg(vector).into_vector_value(),
                self.reg(lane).into_int_value(),
                "",
            )?,
            Expr::Lanes { vector, start, step } => {
                self.shuffle(self.reg(vector), None, (start..).step_by(step).take(ty.lanes))?
            }
            Expr::Interleave(ref vectors) => self.interleave(vectors)?,
            Expr::MaskBits(mask) => self.mask_bits(self.reg(mask))?.into(),
            Expr::TrailingZeros(value) => self.intrinsic(
                "llvm.cttz",
                &[llvm_type],
                &[self.reg(value), self.int(Prim::Bit, 0).into()],
            )?,
            Expr::CountOnes(value) => {
                self.intrinsic("llvm.ctpop", &[llvm_type], &[self.reg(value)])?
            }
            // LLVM's x86 selector moves a shift of a gather's index into its scale, and misses when that
            // overflows. With indices that count bytes, the two factors are joined before it sees them.
            Expr::Offset { base, index, scale } if self.ty(index).lanes > 1 => {
                let sizes = self.splat(self.int(Prim::I64, scale as u64).into(), self.ty(index))?;
                let [index, sizes] = [self.reg(index), sizes].map(Value::into_vector_value);
                self.offset(self.reg(base), self.builder.build_int_mul(index, sizes, "")?.into(), 1)
            }
            Expr::Offset { base, index, scale } => {
                self.offset(self.reg(base), self.reg(index), scale)
            }
            Expr::Load { address, mask: None } if self.ty(address).lanes == 1 => {
                self.load(ty, self.reg(address))?
            }
            Expr::Load { address, mask } => self.masked_load(ty, address, mask)?,
            Expr::LoadIn(class, address) => self.load_in(class, ty, address)?,
            Expr::LoadShared(address) => {
                let value = aligned(self.load(ty, self.reg(address))?, ty.prim.size())?;
                let load = value.as_instruction_value().expect("a load is an instruction");
                load.set_atomic_ordering(AtomicOrdering::Monotonic).map_err(failed)?;
                value
            }
            Expr::Call(call, ref words) => self.call_import(
                call.name(),
                &Import::Runtime(call),
                &[&[Function::TASK], &words[..]].concat(),
                ty,
            )?,
            Expr::CallHost(number, ref addresses) => {
                let (name, address) = (
                    &self.unit.plan.host_functions[number],
                    self.unit.options.host_functions[number],
                );
                self.call_import(
                    &format!("cudf.{name}.{address:x}"),
                    &Import::Host(address),
                    addresses,
                    ty,
                )?
            }
            Expr::Invoke(number, operands) => {
                let callee = self.unit.function(number);
                result(self.call(callee, callee.get_type(), &operands.map(|reg| self.reg(reg)))?)
            }
        })
    }

    /// Calls a function that takes and gives words. Each call states their types for itself.
    fn call_import(
        &self,
        name: &str,
        import: &Import,
        words: &[Reg],
        gives: Ty,
    ) -> Result<Value<'ctx>, Error> {
        let signature = self.unit.signature(words.iter().map(|&word| self.ty(word)), gives);
        let words: Vec<_> = words.iter().map(|&word| self.reg(word)).collect();
        Ok(result(self.call(self.unit.import(name, import, signature), signature, &words)?))
    }

    pub fn call(
        &self,
        callee: FunctionValue<'ctx>,
        signature: FunctionType<'ctx>,
        args: &[Value<'ctx>],
    ) -> Result<CallSiteValue<'ctx>, Error> {
        let args: Vec<_> = args.iter().map(|&arg| arg.into()).collect();
        Ok(self.builder.build_indirect_call(
            signature,
            callee.as_global_value().as_pointer_value(),
            &args,
            "",
        )?)
    }

    pub fn declare_intrinsic(
        &self,
        name: &str,
        types: &[BasicTypeEnum<'ctx>],
    ) -> Result<FunctionValue<'ctx>, Error> {
        let declared = Intrinsic::find(name)
            .and_then(|intrinsic| intrinsic.get_declaration(&self.unit.module, types));
        declared.ok_or_else(|| Error::Llvm(format!("there is no intrinsic {name}")))
    }

    fn intrinsic_call(
        &self,
        name: &str,
        types: &[BasicTypeEnum<'ctx>],
        args: &[Value<'ctx>],
    ) -> Result<CallSiteValue<'ctx>, Error> {
        let callee = self.declare_intrinsic(name, types)?;
        self.call(callee, callee.get_type(), args)
    }

    pub fn intrinsic(
        &self,
        name: &str,
        types: &[BasicTypeEnum<'ctx>],
        args: &[Value<'ctx>],
    ) -> Result<Value<'ctx>, Error> {
        self.intrinsic_call(name, types, args).map(result)
    }

    pub fn int(&self, prim: Prim, value: u64) -> IntValue<'ctx> {
        self.unit.ty(prim.into()).into_int_type().const_int(value, false)
    }

    /// A constant with these bits in each lane. The only constant address is null.
    pub fn constant(&self, ty: Ty, bits: impl Fn(usize) -> u64) -> Value<'ctx> {
        let lane = |lane: usize| match self.unit.ty(ty.prim.into()) {
            BasicTypeEnum::IntType(integer) => integer.const_int(bits(lane), false).into(),
            BasicTypeEnum::FloatType(float) if ty.prim == Prim::F32 => {
                float.const_float(f32::from_bits(bits(lane) as u32).into()).into()
            }
            BasicTypeEnum::FloatType(float) => float.const_float(f64::from_bits(bits(lane))).into(),
            address => address.const_zero(),
        };
        if ty.lanes == 1 {
            lane(0)
        } else {
            VectorType::const_vector(&(0..ty.lanes).map(lane).collect::<Vec<Value>>()).into()
        }
    }

    /// `base + index * scale`, with no promise to stay in bounds.
    pub fn offset(&self, base: Value<'ctx>, index: Value<'ctx>, scale: usize) -> Value<'ctx> {
        use inkwell::types::AsTypeRef;
        use inkwell::values::AsValueRef;
        let step = self.unit.context.i8_type().array_type(scale as u32);
        // SAFETY: all are live objects of this context: an address and an integer, either of which
        // may be a vector. inkwell's own method takes no vectors.
        unsafe {
            let (builder, mut index) = (self.builder.as_mut_ptr(), index.as_value_ref());
            Value::new(inkwell::llvm_sys::core::LLVMBuildGEP2(
                builder,
                step.as_type_ref(),
                base.as_value_ref(),
                &mut index,
                1,
                c"".as_ptr(),
            ))
        }
    }

    /// It claims no alignment: x86 gains nothing from one, and a false one is undefined behaviour.
    pub fn load(&self, ty: Ty, address: Value<'ctx>) -> Result<Value<'ctx>, Error> {
        aligned(self.builder.build_load(self.unit.ty(ty), address.into_pointer_value(), "")?, 1)
    }

    pub fn store(&self, address: Value<'ctx>, value: Value<'ctx>) -> Result<(), Error> {
        let store = self.builder.build_store(address.into_pointer_value(), value)?;
        store.set_alignment(1).map_err(failed)
    }
}

pub fn result(call: CallSiteValue<'_>) -> Value<'_> {
    call.try_as_basic_value().basic().expect("the function gives a value")
}

fn aligned<'ctx, V: BasicValue<'ctx>>(value: V, bytes: usize) -> Result<V, Error> {
    let instruction = value.as_instruction_value().expect("it accesses memory");
    instruction.set_alignment(bytes as u32).map_err(failed)?;
    Ok(value)
}

pub fn failed(error: impl ToString) -> Error {
    Error::Llvm(error.to_string())
}
