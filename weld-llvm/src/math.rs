//! Calls of the math functions: the runtime's where it has them, and else glibc's.
//!
//! glibc's vector routines differ from its scalar ones, and from each other, in the last bit. So
//! scalars go through the same full-width routine as vectors, and a value never depends on its
//! position.

use weld_ir::MathFn;
use weld_opt::kernel::{Prim, Test, Ty};
use weld_runtime::math::{MOST_REGISTERS, Operand};

use crate::function::{Translator, Value, result};
use crate::import::Import;
use crate::{Error, Isa};

impl<'ctx> Translator<'ctx, '_> {
    pub fn math(
        &self,
        function: MathFn,
        ty: Ty,
        operand: Value<'ctx>,
    ) -> Result<Value<'ctx>, Error> {
        if function == MathFn::Sqrt {
            return self.intrinsic("llvm.sqrt", &[operand.get_type()], &[operand]);
        }
        if let Some(value) = self.runtime_math(function.name(), ty, operand)? {
            return Ok(value);
        }
        let value = self.library_math(function.name(), ty, &[operand])?;
        if !matches!(function, MathFn::Sin | MathFn::Cos | MathFn::Tanh | MathFn::Erf) {
            return Ok(value);
        }
        // A last bit beyond 1 would make `acos` or a root of the result NaN.
        let [least, most] = [-1.0f32, 1.0].map(|limit| {
            self.constant(ty, |_| {
                if ty.prim == Prim::F32 {
                    limit.to_bits().into()
                } else {
                    f64::from(limit).to_bits()
                }
            })
        });
        let value = self.select(self.compare(Test::Lt, ty, most, value)?, most, value)?;
        self.select(self.compare(Test::Lt, ty, value, least)?, least, value)
    }

    fn runtime_math(
        &self,
        name: &str,
        ty: Ty,
        operand: Value<'ctx>,
    ) -> Result<Option<Value<'ctx>>, Error> {
        let (lane_bytes, register_bytes) =
            (ty.prim.size(), self.unit.options.isa.vector_unit().bytes);
        let registers = (ty.lanes * lane_bytes / register_bytes).clamp(1, MOST_REGISTERS);
        let routine =
            Import::Routine(name.into(), Operand { lane_bytes, register_bytes, registers });
        if routine.address().is_none() {
            return Ok(None);
        }
        let piece = ty.prim.times(registers * register_bytes / lane_bytes);
        let symbol = format!("weld.{name}.{register_bytes}.{:?}x{}", ty.prim, piece.lanes);
        let apply = |operands: &[Value<'ctx>]| {
            if registers == 1 {
                return self.call_pure(&symbol, &routine, piece, operands);
            }
            let scratch = self.math_scratch()?.into();
            let signature = self
                .unit
                .context
                .void_type()
                .fn_type(&[self.unit.ty(Prim::Address.into()).into()], false);
            self.store(scratch, operands[0])?;
            self.call(self.unit.import(&symbol, &routine, signature), signature, &[scratch])?;
            self.load(piece, scratch)
        };
        self.by_register(ty, piece, &[operand], apply).map(Some)
    }

    pub fn library_math(
        &self,
        name: &str,
        ty: Ty,
        operands: &[Value<'ctx>],
    ) -> Result<Value<'ctx>, Error> {
        let isa = self.unit.options.isa;
        let name = format!("{name}{}", if ty.prim == Prim::F32 { "f" } else { "" });
        let register = ty.prim.times(isa.vector_unit().bytes / ty.prim.size());
        let letter = match isa {
            Isa::Baseline => 'b',
            Isa::Avx2 => 'd',
            Isa::Avx512 => 'e',
        };
        let symbol =
            format!("_ZGV{letter}N{}{}_{name}", register.lanes, "v".repeat(operands.len()));
        let vector = Import::Vector(symbol.clone());
        // The vector routines are not exact on the powers of 10.
        match vector.address().filter(|_| !name.starts_with("log10")) {
            Some(_) => self.by_register(ty, register, operands, |piece| {
                self.call_pure(&symbol, &vector, register, piece)
            }),
            None => {
                // Under another name, lest LLVM compute some calls itself.
                let (symbol, scalar) = (format!("c.{name}"), Import::C(name));
                self.by_scalar(ty, operands, |lane| {
                    self.call_pure(&symbol, &scalar, ty.prim.into(), lane)
                })
            }
        }
    }

    fn call_pure(
        &self,
        symbol: &str,
        import: &Import,
        ty: Ty,
        operands: &[Value<'ctx>],
    ) -> Result<Value<'ctx>, Error> {
        let signature = self.unit.signature(operands.iter().map(|_| ty), ty);
        let callee = self.unit.import(symbol, import, signature);
        self.unit.mark(callee, "memory");
        self.unit.mark(callee, "willreturn");
        self.call(callee, signature, operands).map(result)
    }

    /// Applies a function of whole registers to operands of any width.
    fn by_register(
        &self,
        ty: Ty,
        register: Ty,
        operands: &[Value<'ctx>],
        apply: impl Fn(&[Value<'ctx>]) -> Result<Value<'ctx>, Error>,
    ) -> Result<Value<'ctx>, Error> {
        let piece = |first: usize| {
            let fill = |&operand: &Value<'ctx>| match ty.lanes {
                1 => self.splat(operand, register),
                _ => self.shuffle(
                    operand,
                    None,
                    (first..first + register.lanes).map(|lane| lane % ty.lanes),
                ),
            };
            apply(&operands.iter().map(fill).collect::<Result<Vec<_>, _>>()?)
        };
        let mut pieces =
            (0..ty.lanes).step_by(register.lanes).map(piece).collect::<Result<Vec<_>, _>>()?;
        while pieces.len() > 1 {
            let joined = 2 * ty.lanes / pieces.len();
            pieces = pieces
                .chunks(2)
                .map(|pair| self.shuffle(pair[0], Some(pair[1]), 0..joined))
                .collect::<Result<_, _>>()?;
        }
        match ty.lanes {
            1 => self.lane(pieces[0], 0),
            lanes => self.shuffle(pieces[0], None, 0..lanes),
        }
    }

    fn by_scalar(
        &self,
        ty: Ty,
        operands: &[Value<'ctx>],
        apply: impl Fn(&[Value<'ctx>]) -> Result<Value<'ctx>, Error>,
    ) -> Result<Value<'ctx>, Error> {
        if ty.lanes == 1 {
            return apply(operands);
        }
        let mut vector = self.unit.ty(ty).const_zero().into_vector_value();
        for lane in 0..ty.lanes {
            let scalars = operands
                .iter()
                .map(|&operand| self.lane(operand, lane))
                .collect::<Result<Vec<_>, _>>()?;
            vector = self.builder.build_insert_element(
                vector,
                apply(&scalars)?,
                self.int(Prim::I64, lane as u64),
                "",
            )?;
        }
        Ok(vector.into())
    }

    fn lane(&self, vector: Value<'ctx>, lane: usize) -> Result<Value<'ctx>, Error> {
        Ok(self.builder.build_extract_element(
            vector.into_vector_value(),
            self.int(Prim::I64, lane as u64),
            "",
        )?)
    }
}
