//! From a batch of functions to object code.

use std::collections::BTreeMap;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::llvm_sys::core::LLVMContextSetDiscardValueNames;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::FileType;
use weld_opt::Plan;

use crate::batch::Batch;
use crate::import::Import;
use crate::jit::Namespace;
use crate::unit::Unit;
use crate::{Error, Listings, Options, errors, sequential};

/// A bare `licm`, outside `loop-mssa`, would end the process.
const PIPELINE: &str =
    "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),adce)";

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Object {
    pub bytes: Vec<u8>,
    /// The functions of this process that it calls.
    pub imports: BTreeMap<String, Import>,
    #[serde(skip)]
    pub listings: Option<Listings>,
}

impl Object {
    pub fn generate(
        plan: &Plan,
        batch: &Batch,
        options: &Options<'_>,
        namespace: Namespace,
    ) -> Result<Object, Error> {
        let (context, machine) = (Context::create(), options.isa.machine(batch.level)?);
        // SAFETY: the context is live. Passes name what they make, which only costs time.
        unsafe { LLVMContextSetDiscardValueNames(context.raw(), 1) };
        errors::watch_context(&context);
        let unit = Unit::translate(&context, &machine, plan, &batch.functions, options, namespace)?;
        let module = &unit.module;
        if cfg!(debug_assertions) {
            module.verify()?;
        }

        let llvm = options.listings.then(|| module.to_string());
        if batch.level != OptimizationLevel::None {
            let is_sequential = batch.functions.iter().any(|&it| plan.functions[it].is_sequential);
            let pipeline = if is_sequential { sequential::PIPELINE } else { PIPELINE };
            module.run_passes(pipeline, &machine, PassBuilderOptions::create())?;
        }
        let listings = llvm.map(|llvm| {
            // Generating code changes the module.
            let assembly = machine.write_to_memory_buffer(&module.clone(), FileType::Assembly)?;
            let assembly =
                String::from_utf8_lossy(assembly.as_slice()).trim_end_matches('\0').to_owned();
            Ok::<_, Error>(Listings { llvm, optimized: module.to_string(), assembly })
        });
        let listings = listings.transpose()?;

        let bytes = machine.write_to_memory_buffer(module, FileType::Object)?.as_slice().to_vec();
        errors::reported()?;
        Ok(Object { bytes, imports: unit.imports.take(), listings })
    }
}
