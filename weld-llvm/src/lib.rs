//! Weld's back end: from kernels to machine code.
//!
//! The translation is mechanical. Vector shapes were chosen before, so LLVM's vectorizers and loop
//! transformations are not run: it cleans up, selects instructions and allocates registers.

mod function;
mod isa;
mod jit;
mod math;
mod simd;
mod unit;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::FileType;
use weld_opt::Plan;
use weld_runtime::abi::Kernel;

pub use isa::Isa;
use unit::Unit;

/// A bare `licm`, outside `loop-mssa`, would end the process.
const PIPELINE: &str =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),adce)";
/// A program with a function of more registers than this is compiled with no effort, since the
/// time of LLVM's optimizing steps grows with the square of a function's size.
const MOST_OPTIMIZED_REGS: usize = 30_000;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub isa: Isa,
    /// From 0 to 3.
    pub effort: u8,
    /// The addresses of [`Plan::host_functions`].
    pub host_functions: &'a [usize],
    /// Whether to keep [`Listings`].
    pub listings: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this CPU cannot run {0} code")]
    UnsupportedIsa(Isa),
    #[error("LLVM failed: {0}")]
    Llvm(String),
}

impl From<inkwell::builder::BuilderError> for Error {
    fn from(error: inkwell::builder::BuilderError) -> Error {
        Error::Llvm(error.to_string())
    }
}

impl From<inkwell::support::LLVMString> for Error {
    fn from(message: inkwell::support::LLVMString) -> Error {
        Error::Llvm(message.to_string())
    }
}

/// A program in LLVM's forms, as text.
#[derive(Clone, Debug)]
pub struct Listings {
    pub llvm: String,
    pub optimized: String,
    pub assembly: String,
}

/// Loaded machine code, which is freed when this is dropped.
pub struct Code {
    loaded: jit::Loaded,
    pub listings: Option<Listings>,
}

impl Code {
    /// The program. It must not be called once this is dropped.
    pub fn entry(&self) -> Kernel {
        self.loaded.entry
    }
}

pub fn compile(plan: &Plan, options: &Options<'_>) -> Result<Code, Error> {
    if !Isa::available().contains(&options.isa) {
        return Err(Error::UnsupportedIsa(options.isa));
    }
    let is_huge = plan.functions.iter().any(|function| function.regs.len() > MOST_OPTIMIZED_REGS);
    let level = match options.effort {
        _ if is_huge => OptimizationLevel::None,
        0 => OptimizationLevel::None,
        1 | 2 => OptimizationLevel::Less,
        _ => OptimizationLevel::Aggressive,
    };
    let (context, machine) = (Context::create(), options.isa.machine(level)?);
    let entry = jit::unique_name();
    let unit = Unit::translate(&context, &machine, plan, options, &entry)?;
    let module = &unit.module;
    if cfg!(debug_assertions) {
        module.verify()?;
    }

    let llvm = options.listings.then(|| module.to_string());
    if level != OptimizationLevel::None {
        module.run_passes(PIPELINE, &machine, PassBuilderOptions::create())?;
    }
    let listings = llvm.map(|llvm| {
        // Generating code changes the module.
        let assembly = machine.write_to_memory_buffer(&module.clone(), FileType::Assembly)?;
        let assembly =
            String::from_utf8_lossy(assembly.as_slice()).trim_end_matches('\0').to_owned();
        Ok::<_, Error>(Listings { llvm, optimized: module.to_string(), assembly })
    });
    let listings = listings.transpose()?;

    let object = machine.write_to_memory_buffer(module, FileType::Object)?;
    Ok(Code { loaded: jit::load(object, &entry, &unit.imports.borrow())?, listings })
}
