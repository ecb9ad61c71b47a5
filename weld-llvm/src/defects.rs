//! Wrong code that LLVM 22 generates, and how it is avoided.
//!
//! Two more defects are harmless only as long as lowering stays clear of them:
//!
//! - A masked load moves to a later `select` of the same mask, past any store or call. So its memory
//!   must not be written or freed in between.
//! - A store of narrowed lanes, under a constant mask of one lane, writes that lane at its old width.

use weld_opt::kernel::{Function, Prim};

use crate::function::Translator;
use crate::{Error, Isa};

const MASK_REGISTERS: usize = 8;

impl Translator<'_, '_> {
    /// LLVM may drop the instruction that fills a mask register, when the last to read the register
    /// also writes it. It leaves alone one that another block reads, so the entry pretends to read all.
    pub fn keep_masks(&self, function: &Function) -> Result<(), Error> {
        let has_masks = || function.regs.iter().any(|ty| ty.prim == Prim::Bit && ty.lanes > 1);
        if !cfg!(feature = "llvm22") || self.unit.options.isa != Isa::Avx512 || !has_masks() {
            return Ok(());
        }
        let (context, mask) = (self.unit.context, self.unit.context.i16_type());
        let signature = context.void_type().fn_type(&[mask.into(); MASK_REGISTERS], false);
        let reads = Vec::from_iter((0..MASK_REGISTERS).map(|it| format!("{{k{it}}}"))).join(",");
        let nothing =
            context.create_inline_asm(signature, String::new(), reads, true, false, None, false);
        let anything = [mask.get_poison().into(); MASK_REGISTERS];
        self.builder.build_indirect_call(signature, nothing, &anything, "")?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use weld_opt::Plan;
    use weld_opt::kernel::{Emitter, Inst, Test};

    use super::*;
    use crate::Options;

    #[test]
    fn a_mask_outlives_the_reading_of_its_bits() {
        const LANES: usize = 8;
        if Isa::host() != Isa::Avx512 {
            return;
        }
        // For each row, writes the floats that are negative in the lanes whose square is too.
        let code = Emitter::new("masks".into());
        let next = code.variable(Function::LOW);
        code.open_block();
        let row = code.get(next);
        let numbers = code.load(Prim::I32.times(LANES), code.offset(Function::ENV, row, 32), 0);
        let has_wrapped = code.test(Test::Lt, code.mul(numbers, numbers), code.like(numbers, 0));
        let address = code.offset(Function::DATA, code.mask_bits(has_wrapped), 8);
        let value = code.load(Prim::F64.times(LANES), address, 0);
        let mask = code.and(has_wrapped, code.test(Test::Lt, value, code.like(value, 0)));
        code.push(Inst::Store { address: Function::DATA, value, mask: Some(mask) });
        code.set(next, code.add(row, code.int(1)));
        code.break_if(code.test(Test::Eq, code.get(next), Function::HIGH));
        code.push(Inst::Loop(code.close_block()));
        code.return_status(0);

        let (tables, host_functions, loops, sites) = Default::default();
        let plan = Plan { functions: vec![code.finish()], tables, host_functions, loops, sites };
        let options = Options::plain(Isa::Avx512);
        let code = crate::compile(&plan, &options).unwrap();
        let numbers: [i32; LANES] = [1, 50_000, 1, 50_000, 1, 1, 1, 1];
        let mut floats = [[0.0; 10], [-1.0; 10]].concat();
        let (env, data) = (numbers.as_ptr().cast(), floats.as_mut_ptr().cast());
        // SAFETY: it uses no task, one row of numbers, and the floats up to the 18th.
        unsafe { code.entry()(ptr::null_mut(), env, data, 0, 1) };
        assert_eq!(floats[..LANES], [0.0, -1.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0]);
    }
}
