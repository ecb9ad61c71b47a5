//! The operations that work alike on scalars and on each lane of a vector.

use inkwell::values::InstructionOpcode as Opcode;
use inkwell::{FloatPredicate, IntPredicate};
use weld_ir::UnaryOp;
use weld_opt::kernel::{Arith, Conversion, Prim, Test, Ty};

use crate::Error;
use crate::function::{Translator, Value};

impl<'ctx> Translator<'ctx, '_> {
    pub fn unary(&self, op: UnaryOp, ty: Ty, value: Value<'ctx>) -> Result<Value<'ctx>, Error> {
        let (builder, types) = (&self.builder, &[value.get_type()]);
        match (op, value) {
            (UnaryOp::Neg, _) if !ty.prim.is_float() => {
                self.arithmetic(Arith::Sub, ty, self.constant(ty, |_| 0), value)
            }
            (UnaryOp::Neg, Value::VectorValue(value)) => {
                Ok(builder.build_float_neg(value, "")?.into())
            }
            (UnaryOp::Neg, _) => Ok(builder.build_float_neg(value.into_float_value(), "")?.into()),
            (UnaryOp::Abs, _) if ty.prim.is_float() => self.intrinsic("llvm.fabs", types, &[value]),
            (UnaryOp::Abs, _) => {
                let least_is_poison = self.int(Prim::Bit, 0).into();
                self.intrinsic("llvm.abs", types, &[value, least_is_poison])
            }
            _ => self.intrinsic(&format!("llvm.{}", op.spelling()), types, &[value]),
        }
    }

    pub fn arithmetic(
        &self,
        op: Arith,
        ty: Ty,
        left: Value<'ctx>,
        right: Value<'ctx>,
    ) -> Result<Value<'ctx>, Error> {
        let either = |integer, float| if ty.prim.is_float() { float } else { integer };
        let opcode = match op {
            Arith::Add => either(Opcode::Add, Opcode::FAdd),
            Arith::Sub => either(Opcode::Sub, Opcode::FSub),
            Arith::Mul => either(Opcode::Mul, Opcode::FMul),
            Arith::Div => either(Opcode::SDiv, Opcode::FDiv),
            Arith::Rem => either(Opcode::SRem, Opcode::FRem),
            Arith::UnsignedDiv => Opcode::UDiv,
            Arith::UnsignedRem => Opcode::URem,
            Arith::And => Opcode::And,
            Arith::Or => Opcode::Or,
            Arith::Xor => Opcode::Xor,
            Arith::ShiftLeft => Opcode::Shl,
            Arith::ShiftRight => Opcode::LShr,
            Arith::SignedShiftRight => Opcode::AShr,
            Arith::CopySign => {
                return self.intrinsic("llvm.copysign", &[left.get_type()], &[left, right]);
            }
            Arith::SaturatingMul => {
                return self.intrinsic(
                    "llvm.umul.fix.sat",
                    &[left.get_type()],
                    &[left, right, self.int(Prim::I32, 0).into()],
                );
            }
        };
        Ok(self.builder.build_binop(opcode, left, right, "")?)
    }

    pub fn compare(
        &self,
        test: Test,
        ty: Ty,
        left: Value<'ctx>,
        right: Value<'ctx>,
    ) -> Result<Value<'ctx>, Error> {
        let (integer, float) = match test {
            Test::Eq => (IntPredicate::EQ, FloatPredicate::OEQ),
            Test::Ne => (IntPredicate::NE, FloatPredicate::UNE),
            Test::Lt => (IntPredicate::SLT, FloatPredicate::OLT),
            Test::Le => (IntPredicate::SLE, FloatPredicate::OLE),
            Test::Below => (IntPredicate::ULT, FloatPredicate::OLT),
            Test::NotAbove => (IntPredicate::ULE, FloatPredicate::OLE),
        };
        let builder = &self.builder;
        Ok(match (left, ty.prim.is_float()) {
            (Value::VectorValue(left), true) => {
                builder.build_float_compare(float, left, right.into_vector_value(), "")?.into()
            }
            (Value::VectorValue(left), false) => {
                builder.build_int_compare(integer, left, right.into_vector_value(), "")?.into()
            }
            (_, true) => builder
                .build_float_compare(float, left.into_float_value(), right.into_float_value(), "")?
                .into(),
            (_, false) => builder
                .build_int_compare(integer, left.into_int_value(), right.into_int_value(), "")?
                .into(),
        })
    }

    pub fn convert(
        &self,
        how: Conversion,
        value: Value<'ctx>,
        from: Prim,
        to: Ty,
    ) -> Result<Value<'ctx>, Error> {
        let either = |signed, unsigned| if how == Conversion::Signed { signed } else { unsigned };
        let narrows = to.prim.size() < from.size();
        let opcode = match (from.is_float(), to.prim.is_float()) {
            _ if to.prim == Prim::Address => Opcode::IntToPtr,
            _ if from == Prim::Address => Opcode::PtrToInt,
            _ if how == Conversion::Bits || from == to.prim => Opcode::BitCast,
            (true, true) if narrows => Opcode::FPTrunc,
            (true, true) => Opcode::FPExt,
            (true, false) => either(Opcode::FPToSI, Opcode::FPToUI),
            (false, true) => either(Opcode::SIToFP, Opcode::UIToFP),
            (false, false) if narrows => Opcode::Trunc,
            (false, false) => either(Opcode::SExt, Opcode::ZExt),
        };
        Ok(self.builder.build_cast(opcode, value, self.unit.ty(to), "")?)
    }

    pub fn select(
        &self,
        condition: Value<'ctx>,
        yes: Value<'ctx>,
        no: Value<'ctx>,
    ) -> Result<Value<'ctx>, Error> {
        Ok(match condition {
            Value::VectorValue(condition) => self.builder.build_select(condition, yes, no, "")?,
            _ => self.builder.build_select(condition.into_int_value(), yes, no, "")?,
        })
    }
}
