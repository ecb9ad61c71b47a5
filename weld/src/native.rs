//! For a library whose programs update memory in place, which the language cannot say.
//!
//! It writes functions of the [`kernel`] IR itself, and gets their machine code. Nothing checks
//! those functions. What is parallel in its programs still runs as [`Module`](crate::Module)s.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use weld_data::Fault;
pub use weld_data::FloatModes;
pub use weld_ir::{MathFn, UnaryOp};
pub use weld_llvm::libm_function;
pub use weld_opt::kernel;
pub use weld_runtime::Block;
use weld_runtime::Budget;

use crate::guard::on_large_stack;
use crate::{Canceller, Context, Error, Options, Settings, Stage, pipeline};

/// The signature of every function of the kernel IR. The library decides what the parameters mean.
pub type Entry = unsafe extern "C" fn(*mut u8, *const u8, *mut u8, i64, i64) -> i32;

/// Machine code, which is freed when this is dropped.
pub struct Code(weld_llvm::Code);

impl Code {
    /// Compiles functions that may call each other, and the host's functions at these addresses.
    pub fn compile(
        functions: Vec<kernel::Function>,
        host_functions: &[usize],
        options: &Options,
    ) -> Result<Code, Error> {
        on_large_stack(|| {
            let plan = weld_opt::Plan {
                functions,
                tables: Arc::default(),
                host_functions: vec!["native".into(); host_functions.len()],
                loops: Vec::new(),
                sites: Vec::new(),
            };
            pipeline::machine_code(&plan, host_functions, options).map(Code)
        })
    }

    /// The last function. It must be called in [`FloatModes::STANDARD`], and not once this is dropped.
    pub fn entry(&self) -> Entry {
        // SAFETY: the two signatures differ only in what the first parameter points to.
        unsafe { std::mem::transmute::<weld_runtime::abi::Kernel, Entry>(self.0.entry()) }
    }

    /// The optimized LLVM IR and the assembly, if [`Options::keep`] named [`Stage::Assembly`].
    pub fn listing(&self, stage: Stage) -> Option<&str> {
        let listings = self.0.listings.as_ref()?;
        Some(if stage == Stage::Assembly { &listings.assembly } else { &listings.optimized })
    }
}

/// Does work that recurses on a program's nesting. A panic in it becomes an internal error.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Error> {
    on_large_stack(|| Ok(work()))
}

/// A context in which a cancellation also stops all later runs, until it is [`withdrawn`](withdraw).
pub fn lasting_context(settings: Settings) -> Context {
    let mut context = Context::with_settings(settings);
    context.stays_cancelled = true;
    context
}

/// Lets the runs of a [`lasting_context`] go on.
pub fn withdraw(canceller: &Canceller) {
    canceller.compiled.reset();
}

/// A word for generated code to poll. Its lowest bit is set once `canceller` has cancelled.
pub fn signal(canceller: &Canceller) -> &AtomicU32 {
    canceller.compiled.signal()
}

/// Memory that counts against a context's limit.
#[derive(Clone)]
pub struct Allowance(Arc<Budget>);

impl Allowance {
    /// That of `context`.
    pub fn of(context: &Context) -> Allowance {
        Allowance(context.budget.clone())
    }

    /// Uninitialized bytes, which start at a cache line. Large blocks come from the pool.
    pub fn block(&self, size: usize) -> Result<Block, Fault> {
        Block::new(size, &self.0)
    }
}
