//! An LLVM module with some functions of a plan, and its types and imports.

use std::cell::RefCell;
use std::collections::BTreeMap;

use inkwell::AddressSpace;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::targets::TargetMachine;
use inkwell::types::{BasicType, BasicTypeEnum, FunctionType};
use inkwell::values::FunctionValue;
use weld_opt::Plan;
use weld_opt::kernel::{Function, Prim, Ty};

use crate::function::Translator;
use crate::import::Import;
use crate::jit::Namespace;
use crate::{Error, Options};

pub struct Unit<'ctx, 'a> {
    pub context: &'ctx Context,
    pub module: Module<'ctx>,
    pub plan: &'a Plan,
    pub options: &'a Options<'a>,
    namespace: Namespace,
    /// The functions of this process that the module declares.
    pub imports: RefCell<BTreeMap<String, Import>>,
}

impl<'ctx, 'a> Unit<'ctx, 'a> {
    pub fn translate(
        context: &'ctx Context,
        machine: &TargetMachine,
        plan: &'a Plan,
        functions: &[usize],
        options: &'a Options<'a>,
        namespace: Namespace,
    ) -> Result<Unit<'ctx, 'a>, Error> {
        let module = context.create_module("weld");
        module.set_triple(&machine.get_triple());
        module.set_data_layout(&machine.get_target_data().get_data_layout());
        let unit = Unit { context, module, plan, options, namespace, imports: RefCell::default() };
        let bytes = options.isa.vector_unit().bytes;
        let bits = (8 * bytes).to_string();
        for &number in functions {
            let value = unit.function(number);
            unit.mark(value, "nounwind");
            // Left alone, LLVM spills registers across cache lines.
            value.add_attribute(AttributeLoc::Function, unit.attribute("alignstack", bytes as u64));
            // The widths keep whole registers whole, in calls too. Probes make a large frame meet
            // the stack's guard page instead of stepping over it.
            for (key, setting) in [
                ("prefer-vector-width", &*bits),
                ("min-legal-vector-width", &bits),
                ("probe-stack", "inline-asm"),
            ] {
                value.add_attribute(
                    AttributeLoc::Function,
                    context.create_string_attribute(key, setting),
                );
            }
            Translator::translate(&unit, &plan.functions[number], value)?;
        }
        Ok(unit)
    }

    /// A function of the plan, which may be defined in another module.
    pub fn function(&self, number: usize) -> FunctionValue<'ctx> {
        let name = self.namespace.symbol(&self.plan.functions[number]);
        self.module.get_function(&name).unwrap_or_else(|| {
            let signature = self.signature(Function::PARAMS.map(Ty::from), Prim::I32.into());
            self.module.add_function(&name, signature, Some(Linkage::External))
        })
    }

    pub fn ty(&self, ty: Ty) -> BasicTypeEnum<'ctx> {
        let lanes = ty.lanes as u32;
        macro_rules! widened {
            ($lane:expr) => {
                if lanes == 1 { $lane.into() } else { $lane.vec_type(lanes).into() }
            };
        }
        match ty.prim {
            Prim::Bit => widened!(self.context.bool_type()),
            Prim::I8 => widened!(self.context.i8_type()),
            Prim::I16 => widened!(self.context.i16_type()),
            Prim::I32 => widened!(self.context.i32_type()),
            Prim::I64 => widened!(self.context.i64_type()),
            Prim::F32 => widened!(self.context.f32_type()),
            Prim::F64 => widened!(self.context.f64_type()),
            Prim::Address => widened!(self.context.ptr_type(AddressSpace::default())),
        }
    }

    pub fn signature(
        &self,
        params: impl IntoIterator<Item = Ty>,
        result: Ty,
    ) -> FunctionType<'ctx> {
        let params: Vec<_> = params.into_iter().map(|ty| self.ty(ty).into()).collect();
        self.ty(result).fn_type(&params, false)
    }

    /// Declares a function of this process. The same name must always have the same address.
    ///
    /// It is not `nonlazybind`: LLVM's linker sends such a call astray if the function lies in the
    /// first 4 GiB, as it does in a host that is not position-independent, or under valgrind.
    pub fn import(
        &self,
        name: &str,
        import: &Import,
        signature: FunctionType<'ctx>,
    ) -> FunctionValue<'ctx> {
        self.module.get_function(name).unwrap_or_else(|| {
            self.imports.borrow_mut().insert(name.to_owned(), import.clone());
            let function = self.module.add_function(name, signature, Some(Linkage::External));
            self.mark(function, "nounwind");
            function
        })
    }

    /// Gives a function an attribute whose value, if it has one, is 0.
    pub fn mark(&self, function: FunctionValue<'ctx>, name: &str) {
        function.add_attribute(AttributeLoc::Function, self.attribute(name, 0));
    }

    pub fn attribute(&self, name: &str, value: u64) -> Attribute {
        self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), value)
    }
}
