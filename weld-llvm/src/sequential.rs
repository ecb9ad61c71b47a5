//! What only sequential code needs: checked arithmetic, classes of memory, and tidier loops.

use inkwell::values::{BasicValue, InstructionValue};
use weld_opt::kernel::{Arith, Prim, Reg, Ty};

use crate::Error;
use crate::function::{Translator, Value, failed};

/// Beyond what kernels get, it turns loops, forwards stores and drops checks that cannot fail.
pub const PIPELINE: &str = "function(sroa,early-cse<memssa>,simplifycfg,\
    instcombine<no-verify-fixpoint>,jump-threading,correlated-propagation,adce,simplifycfg,\
    loop-mssa(licm,loop-rotate,licm,simple-loop-unswitch),gvn,constraint-elimination,\
    loop(indvars),instcombine<no-verify-fixpoint>,simplifycfg,adce)";

impl<'ctx> Translator<'ctx, '_> {
    /// Field 0 is the result, and field 1 whether it wrapped.
    pub fn with_overflow(
        &self,
        op: Arith,
        left: Reg,
        right: Reg,
        field: u32,
    ) -> Result<Value<'ctx>, Error> {
        let name = format!("llvm.s{op:?}.with.overflow").to_lowercase();
        let operands = [self.reg(left), self.reg(right)];
        let pair = self.intrinsic(&name, &[operands[0].get_type()], &operands)?;
        Ok(self.builder.build_extract_value(pair.into_struct_value(), field, "")?)
    }

    pub fn load_in(&self, class: usize, ty: Ty, address: Reg) -> Result<Value<'ctx>, Error> {
        let value = self.load(ty, self.reg(address))?;
        self.classify(value.as_instruction_value().expect("a load is an instruction"), class)?;
        Ok(value)
    }

    pub fn store_in(&self, class: usize, address: Reg, value: Reg) -> Result<(), Error> {
        self.store(self.reg(address), self.reg(value))?;
        let store = self.builder.get_insert_block().and_then(|block| block.get_last_instruction());
        self.classify(store.expect("it was just written"), class)
    }

    /// To LLVM each class is a type of its own.
    fn classify(&self, access: InstructionValue<'ctx>, class: usize) -> Result<(), Error> {
        let (context, offset) = (self.unit.context, self.int(Prim::I64, 0).into());
        let root = context.metadata_node(&[context.metadata_string("memory").into()]);
        let name = context.metadata_string(&class.to_string());
        let ty = context.metadata_node(&[name.into(), root.into(), offset]).into();
        let tag = context.metadata_node(&[ty, ty, offset]);
        access.set_metadata(tag, context.get_kind_id("tbaa")).map_err(failed)
    }
}
