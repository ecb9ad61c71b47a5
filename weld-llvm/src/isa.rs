//! The instruction sets that code is generated for.

use std::ffi::CStr;
use std::fmt;
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::targets::{
    CodeModel, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple,
};
use weld_opt::VectorUnit;
use weld_runtime::cpu::{Cpu, Level};

use crate::Error;

/// Steps of code generation that buy kernels no time. LLVM has only these process-wide switches.
const SKIPPED_STEPS: [&CStr; 17] = [
    // This one also does harm: it makes branches of the selects that lowering chose.
    c"-x86-cmov-converter=false",
    // So does this: short of registers, it runs one after another the chains that were interleaved.
    c"-enable-misched=false",
    c"-disable-constant-hoisting",
    c"-disable-early-ifcvt",
    c"-disable-early-taildup",
    c"-disable-mergeicmps",
    c"-disable-partial-libcall-inlining",
    c"-disable-post-ra",
    c"-disable-postra-machine-licm",
    c"-disable-postra-machine-sink",
    c"-disable-x86-domain-reassignment",
    c"-disable-x86-lea-opt",
    c"-enable-shrink-wrap=false",
    c"-no-stack-coloring",
    c"-no-x86-call-frame-opt",
    c"-x86-disable-avoid-SFB",
    c"-x86-machine-combiner=false",
];

/// A level of x86-64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Isa {
    /// SSE2, which every x86-64 has: 128 bits.
    Baseline,
    /// x86-64-v3: 256 bits.
    Avx2,
    /// x86-64-v4: 512 bits.
    Avx512,
}

impl Isa {
    /// The widest that this CPU runs.
    pub fn host() -> Isa {
        match Cpu::host().level() {
            Level::Baseline => Isa::Baseline,
            Level::Avx2 => Isa::Avx2,
            Level::Avx512 => Isa::Avx512,
        }
    }

    /// All that this CPU runs, narrowest first.
    pub fn available() -> Vec<Isa> {
        [Isa::Baseline, Isa::Avx2, Isa::Avx512]
            .into_iter()
            .filter(|&isa| isa <= Isa::host())
            .collect()
    }

    pub fn vector_unit(self) -> VectorUnit {
        let (bytes, masks_from, gathers_from) = match self {
            Isa::Baseline => (16, None, None),
            Isa::Avx2 => (32, Some(4), Some(4)),
            Isa::Avx512 => (64, Some(1), Some(4)),
        };
        let registers = if self == Isa::Avx512 { 32 } else { 16 };
        VectorUnit {
            bytes,
            registers,
            masks_from,
            gathers_from,
            compresses: self != Isa::Baseline,
            converts_words: self == Isa::Avx512,
        }
    }

    pub(crate) fn machine(self, level: OptimizationLevel) -> Result<TargetMachine, Error> {
        initialize();
        let (cpu, features) = match self {
            Isa::Baseline => ("x86-64", ""),
            Isa::Avx2 => ("x86-64-v3", ""),
            Isa::Avx512 => ("x86-64-v4", "-prefer-256-bit"),
        };
        // LLVM's default is whatever it was configured for, which need not be this process.
        let triple = TargetTriple::create("x86_64-unknown-linux-gnu");
        Target::from_triple(&triple)?
            .create_target_machine(&triple, cpu, features, level, RelocMode::PIC, CodeModel::Small)
            .ok_or_else(|| Error::Llvm(format!("there is no target machine for {cpu}")))
    }
}

pub(crate) fn initialize() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        Target::initialize_x86(&InitializationConfig::default());
        let words: Vec<_> = [c"weld"].iter().chain(&SKIPPED_STEPS).map(|it| it.as_ptr()).collect();
        // SAFETY: the words are static C strings. LLVM passes over any that it does not know.
        unsafe { LLVMParseCommandLineOptions(words.len() as i32, words.as_ptr(), c"".as_ptr()) };
    });
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["baseline x86-64", "AVX2", "AVX-512"][*self as usize])
    }
}
