//! How a program is compiled.

use std::fmt;

use weld_llvm::Isa;

use crate::cudf::CFunctions;

/// Choices for [`Module::compile_with`](crate::Module::compile_with). None changes what a program
/// means.
///
/// ```
/// use weld::{Module, Options, Stage};
///
/// let options = Options::new().source_name("total.weld").keep([Stage::Assembly]);
/// let module = Module::compile_with("|xs: vec[f64]| sum(xs)", &options)?;
/// assert!(module.listing(Stage::Assembly).unwrap().contains("addpd"));
///
/// let error = Module::compile_with("1 + 1L", &options).unwrap_err();
/// assert_eq!(&*error.location().unwrap().file, "total.weld");
/// # Ok::<(), weld::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) source_name: String,
    pub(crate) interpret: bool,
    pub(crate) optimize: Option<bool>,
    pub(crate) profile: bool,
    pub(crate) effort: u8,
    pub(crate) threads: Option<usize>,
    pub(crate) isa: Option<Isa>,
    pub(crate) listings: Vec<Stage>,
    /// Whether to keep the machine code in a form that can be saved.
    pub(crate) image: bool,
    pub(crate) c_functions: CFunctions,
}

impl Options {
    /// Optimized machine code for this CPU, with no listings and no C functions.
    pub fn new() -> Options {
        Options {
            source_name: "<program>".into(),
            interpret: false,
            optimize: None,
            profile: false,
            effort: 2,
            threads: None,
            isa: None,
            listings: Vec::new(),
            image: false,
            c_functions: CFunctions::default(),
        }
    }

    /// What messages call the program's text: usually the name of its file.
    pub fn source_name(self, name: impl Into<String>) -> Options {
        Options { source_name: name.into(), ..self }
    }

    /// Whether runs use the reference interpreter instead of machine code. It copies its inputs,
    /// needs several times the memory, uses one thread, and neither takes nor gives builders.
    pub fn interpret(self, interpret: bool) -> Options {
        Options { interpret, ..self }
    }

    /// Whether the IR is simplified and its loops fused. The default is yes, unless interpreting.
    pub fn optimize(self, optimize: bool) -> Options {
        Options { optimize: Some(optimize), ..self }
    }

    /// Whether the outermost loops are timed, for [`Module::profile`](crate::Module::profile). Such a
    /// program has no variants.
    pub fn profile(self, profile: bool) -> Options {
        Options { profile, ..self }
    }

    /// How hard the back end works, from 0 to 3; more counts as 3. The default is 2.
    pub fn effort(self, effort: u8) -> Options {
        Options { effort: effort.min(3), ..self }
    }

    /// The most threads that compile at once; 0 counts as 1. The default is one for each CPU.
    pub fn threads(self, threads: usize) -> Options {
        Options { threads: Some(threads), ..self }
    }

    /// The instruction set, by default the widest that this CPU has. One that it lacks is an error.
    pub fn isa(self, isa: Isa) -> Options {
        Options { isa: Some(isa), ..self }
    }

    pub(crate) fn chosen_isa(&self) -> Isa {
        self.isa.unwrap_or_else(Isa::host)
    }

    /// Keeps the text of the program at these stages, for
    /// [`Module::listing`](crate::Module::listing).
    pub fn keep(mut self, stages: impl IntoIterator<Item = Stage>) -> Options {
        self.listings.extend(stages);
        self
    }

    /// Lets `cudf[name, R](a, b)` call `function`, an `extern "C" fn(&A, &B, *mut R)`.
    ///
    /// ```
    /// use weld::{Context, Module, Options};
    ///
    /// extern "C" fn ones(bits: &u64, count: &mut std::mem::MaybeUninit<u32>) {
    ///     count.write(bits.count_ones());
    /// }
    ///
    /// // SAFETY: the one program compiled with these options calls it with a `u64`, for a `u32`.
    /// let options = unsafe { Options::new().function("ones", ones as *const ()) };
    /// let module = Module::compile_with("|x: u64| cudf[ones, u32](x)", &options)?;
    /// assert_eq!(module.run::<u32>(&Context::new(), (0b1011u64,))?, 3);
    /// # Ok::<(), weld::Error>(())
    /// ```
    ///
    /// # Safety
    /// Nothing checks a call against the function. In every program compiled with these options,
    /// each `cudf` of this name must have its true operand and result types, and the function must
    /// keep the rules for C functions in `docs/c-abi.md`. It may be called from any thread.
    pub unsafe fn function(mut self, name: impl Into<String>, function: *const ()) -> Options {
        self.c_functions.named.insert(name.into(), function.expose_provenance());
        self
    }

    /// Lets `cudf` call the functions of the libraries given to
    /// [`load_library`](crate::load_library), and after those any global symbol of the process.
    ///
    /// # Safety
    /// As for [`Options::function`], for every name that the programs use.
    pub unsafe fn library_functions(mut self) -> Options {
        self.c_functions.from_libraries = true;
        self
    }
}

impl Default for Options {
    fn default() -> Options {
        Options::new()
    }
}

/// A form that a program takes on its way to machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Stage {
    /// The IR, after macros, types and linearity.
    Checked,
    /// The IR, simplified and fused.
    Optimized,
    /// The kernels: vectorized loops over buffers.
    Kernels,
    /// LLVM IR as it is generated.
    Llvm,
    /// LLVM IR after LLVM's passes.
    OptimizedLlvm,
    /// Assembly.
    Assembly,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: [Stage; 6] = {
        use Stage::*;
        [Checked, Optimized, Kernels, Llvm, OptimizedLlvm, Assembly]
    };

    /// A word for command lines, such as `optimized-llvm`.
    pub fn name(self) -> &'static str {
        ["checked", "optimized", "kernels", "llvm", "optimized-llvm", "assembly"][self as usize]
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
