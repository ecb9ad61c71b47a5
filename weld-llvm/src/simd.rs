//! Operations that exist only for vectors: shuffles, masked memory access and compression.

use inkwell::attributes::AttributeLoc;
use inkwell::module::Linkage;
use inkwell::values::{CallSiteValue, FunctionValue, IntValue};
use weld_opt::kernel::{Conversion, Prim, Reg, Ty};

use crate::function::{Translator, Value, result};
use crate::{Error, Isa};

/// AVX2 permutes a register as this many 32-bit words.
const PERMUTED_WORDS: usize = 8;

impl<'ctx> Translator<'ctx, '_> {
    pub fn splat(&self, value: Value<'ctx>, ty: Ty) -> Result<Value<'ctx>, Error> {
        let empty = self.unit.ty(ty).into_vector_type().get_poison();
        let first = self.builder.build_insert_element(empty, value, self.int(Prim::I64, 0), "")?;
        self.shuffle(first.into(), None, std::iter::repeat_n(0, ty.lanes))
    }

    /// Picks lanes from `first` followed by `second`.
    pub fn shuffle(
        &self,
        first: Value<'ctx>,
        second: Option<Value<'ctx>>,
        lanes: impl Iterator<Item = usize>,
    ) -> Result<Value<'ctx>, Error> {
        let (first, lanes) = (first.into_vector_value(), lanes.collect::<Vec<_>>());
        let second = second.map_or(first.get_type().get_poison(), Value::into_vector_value);
        let lanes = self.constant(Prim::I32.times(lanes.len()), |lane| lanes[lane] as u64);
        Ok(self.builder.build_shuffle_vector(first, second, lanes.into_vector_value(), "")?.into())
    }

    /// Takes two, three or four vectors.
    pub fn interleave(&self, vectors: &[Reg]) -> Result<Value<'ctx>, Error> {
        let (count, lanes) = (vectors.len(), self.ty(vectors[0]).lanes);
        let join = |pair: &[Reg]| {
            self.shuffle(
                self.reg(pair[0]),
                pair.get(1).map(|&second| self.reg(second)),
                0..2 * lanes,
            )
        };
        let halves: Vec<_> = vectors.chunks(2).map(join).collect::<Result<_, _>>()?;
        let order = (0..count * lanes).map(|at| at % count * lanes + at / count);
        self.shuffle(halves[0], halves.get(1).copied(), order)
    }

    pub fn mask_bits(&self, mask: Value<'ctx>) -> Result<IntValue<'ctx>, Error> {
        let lanes = std::num::NonZero::new(mask.into_vector_value().get_type().get_size());
        let packed = self.unit.context.custom_width_int_type(lanes.expect("a vector has lanes"));
        let bits = self.builder.build_bit_cast(
            mask,
            packed.map_err(|error| Error::Llvm(error.into()))?,
            "",
        )?;
        Ok(self.builder.build_int_z_extend_or_bit_cast(
            bits.into_int_value(),
            self.unit.context.i64_type(),
            "",
        )?)
    }

    pub fn masked_load(
        &self,
        ty: Ty,
        address: Reg,
        mask: Option<Reg>,
    ) -> Result<Value<'ctx>, Error> {
        if self.ty(address).lanes > 1 {
            return self.gather(ty, address, mask);
        }
        let mask = mask
            .map_or_else(|| self.constant(Prim::Bit.times(ty.lanes), |_| 1), |mask| self.reg(mask));
        let (address, vector) = (self.reg(address), self.unit.ty(ty));
        let callee = self.declare_intrinsic("llvm.masked.load", &[vector, address.get_type()])?;
        self.access(callee, vec![address, mask, vector.const_zero()], 0).map(result)
    }

    /// Loads each lane by itself, and an idle one from a constant zero. The processor's own gather is
    /// little faster in the cache, and beyond it sets off no prefetching.
    fn gather(&self, ty: Ty, addresses: Reg, mask: Option<Reg>) -> Result<Value<'ctx>, Error> {
        let (mut addresses, own) = (self.reg(addresses), self.ty(addresses));
        if let Some(mask) = mask {
            let module = &self.unit.module;
            let zero = module.get_global("zero").unwrap_or_else(|| {
                let value = self.int(Prim::I64, 0);
                let zero = module.add_global(value.get_type(), None, "zero");
                zero.set_initializer(&value);
                zero.set_constant(true);
                zero.set_linkage(Linkage::Private);
                zero
            });
            let zeros = self.splat(zero.as_pointer_value().into(), own)?;
            addresses = self.builder.build_select(
                self.reg(mask).into_vector_value(),
                addresses,
                zeros,
                "",
            )?;
        }
        let mut all = self.unit.ty(ty).into_vector_type().get_poison();
        for lane in (0..ty.lanes).map(|lane| self.int(Prim::I64, lane as u64)) {
            let address =
                self.builder.build_extract_element(addresses.into_vector_value(), lane, "")?;
            all = self.builder.build_insert_element(
                all,
                self.load(ty.prim.times(1), address)?,
                lane,
                "",
            )?;
        }
        Ok(all.into())
    }

    pub fn masked_store(&self, address: Reg, value: Reg, mask: Reg) -> Result<(), Error> {
        let args = [value, address, mask].map(|reg| self.reg(reg));
        let callee =
            self.declare_intrinsic("llvm.masked.store", &[args[0].get_type(), args[1].get_type()])?;
        self.access(callee, args.to_vec(), 1).map(drop)
    }

    /// Calls a masked intrinsic whose argument number `address` need not be aligned. LLVM 19 takes the
    /// alignment as the next argument, and LLVM 22 as an attribute.
    fn access(
        &self,
        callee: FunctionValue<'ctx>,
        mut args: Vec<Value<'ctx>>,
        address: usize,
    ) -> Result<CallSiteValue<'ctx>, Error> {
        let alignment = 1;
        if callee.count_params() as usize > args.len() {
            args.insert(address + 1, self.int(Prim::I32, alignment).into());
            return self.call(callee, callee.get_type(), &args);
        }
        let call = self.call(callee, callee.get_type(), &args)?;
        call.add_attribute(
            AttributeLoc::Param(address as u32),
            self.unit.attribute("align", alignment),
        );
        Ok(call)
    }

    /// Compresses in registers and stores them whole: a compressing store is slow on some CPUs.
    pub fn compress(&self, address: Reg, value: Reg, mask: Reg) -> Result<(), Error> {
        let (ty, bytes) = (self.ty(value), self.unit.options.isa.vector_unit().bytes);
        // Each piece fills a register with lanes of 32 or 64 bits, which is what can be permuted.
        let lanes = ty.lanes.min(bytes / ty.prim.size().max(4));
        let wide = if bytes / lanes == 4 { Prim::I32 } else { Prim::I64 }.times(lanes);
        let narrow = Prim::integer(ty.prim.size());
        let integers =
            self.convert(Conversion::Bits, self.reg(value), ty.prim, narrow.times(ty.lanes))?;
        let mut address = self.reg(address);
        for first in (0..ty.lanes).step_by(lanes) {
            let piece = self.convert(
                Conversion::Unsigned,
                self.shuffle(integers, None, first..first + lanes)?,
                narrow,
                wide,
            )?;
            let mask = self.shuffle(self.reg(mask), None, first..first + lanes)?;
            let bits = self.mask_bits(mask)?.into();
            let packed = match self.unit.options.isa {
                Isa::Avx512 => self.intrinsic(
                    "llvm.x86.avx512.mask.compress",
                    &[piece.get_type()],
                    &[piece, piece, mask],
                )?,
                _ => self.permute_selected(piece, bits, lanes)?,
            };
            self.store(
                address,
                self.convert(Conversion::Unsigned, packed, wide.prim, narrow.times(lanes))?,
            )?;
            let count = self.intrinsic("llvm.ctpop", &[bits.get_type()], &[bits])?;
            address = self.offset(address, count, narrow.size());
        }
        Ok(())
    }

    /// Moves the lanes that `bits` selects to the front, by a table of all permutations.
    fn permute_selected(
        &self,
        vector: Value<'ctx>,
        bits: Value<'ctx>,
        lanes: usize,
    ) -> Result<Value<'ctx>, Error> {
        let (module, name) = (&self.unit.module, format!("selections_of_{lanes}"));
        let table = module.get_global(&name).unwrap_or_else(|| {
            let selection = |mask: usize| {
                let is_selected =
                    move |word: &usize| mask >> (word * lanes / PERMUTED_WORDS) & 1 == 1;
                (0..PERMUTED_WORDS)
                    .filter(is_selected)
                    .chain(0..)
                    .take(PERMUTED_WORDS)
                    .map(|word| word as u8)
            };
            let bytes = self
                .unit
                .context
                .const_string(&(0..1 << lanes).flat_map(selection).collect::<Vec<_>>(), false);
            let table = module.add_global(bytes.get_type(), None, &name);
            table.set_initializer(&bytes);
            table.set_constant(true);
            table.set_linkage(Linkage::Private);
            table
        });
        let words = Prim::I32.times(PERMUTED_WORDS);
        let row = self.offset(table.as_pointer_value().into(), bits, PERMUTED_WORDS);
        let order = self.convert(
            Conversion::Unsigned,
            self.load(Prim::I8.times(PERMUTED_WORDS), row)?,
            Prim::I8,
            words,
        )?;
        let source = self.builder.build_bit_cast(vector, self.unit.ty(words), "")?;
        let permuted = self.intrinsic("llvm.x86.avx2.permd", &[], &[source, order])?;
        Ok(self.builder.build_bit_cast(permuted, vector.get_type(), "")?)
    }
}
