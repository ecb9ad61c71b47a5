//! Weld's back end: from kernels to machine code.
//!
//! The translation is mechanical. Vector shapes were chosen before, so LLVM's vectorizers and loop
//! transformations are not run on kernels: it cleans up, selects instructions and allocates registers.

mod arithmetic;
mod batch;
mod defects;
mod errors;
mod function;
mod import;
mod isa;
mod jit;
mod math;
mod object;
mod sequential;
mod simd;
mod unit;

use std::panic;
use std::thread::{self, Scope};

use weld_data::fork;
use weld_opt::Plan;
use weld_runtime::abi::Kernel;

use batch::Batch;
pub use import::libm_function;
pub use isa::Isa;
use jit::Namespace;
use object::Object;

/// Enough to recurse on the deepest nesting that the front end allows. Only touched pages count.
pub const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub isa: Isa,
    /// From 0 to 3.
    pub effort: u8,
    /// The most threads to compile on, the caller's included.
    pub threads: usize,
    /// The addresses of [`Plan::host_functions`].
    pub host_functions: &'a [usize],
    /// Whether to keep [`Listings`].
    pub listings: bool,
    /// Whether to keep an [`Image`].
    pub image: bool,
}

#[cfg(test)]
impl Options<'_> {
    fn plain(isa: Isa) -> Self {
        Options { isa, effort: 2, threads: 1, host_functions: &[], listings: false, image: false }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this CPU cannot run {0} code")]
    UnsupportedIsa(Isa),
    #[error("the program is too large: the limit is {} instructions", batch::LARGEST_PLAN)]
    TooLarge,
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

/// A program in LLVM's forms, as text: one module after the other.
#[derive(Clone, Debug, Default)]
pub struct Listings {
    pub llvm: String,
    pub optimized: String,
    pub assembly: String,
}

/// Loaded machine code, which is freed when this is dropped.
pub struct Code {
    loaded: jit::Loaded,
    pub listings: Option<Listings>,
    pub image: Option<Image>,
}

/// Machine code that another process can load. It cannot be serialized if it calls the host.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Image {
    objects: Vec<Object>,
    entry: String,
}

impl Image {
    /// Fails while the same image is still loaded, or if a function that it calls is missing.
    ///
    /// # Safety
    /// This build of Weld made the image, for instructions that this CPU has.
    pub unsafe fn load(&self) -> Result<Code, Error> {
        Ok(Code { loaded: jit::load(&self.objects, &self.entry)?, listings: None, image: None })
    }
}

impl Code {
    /// The program. It must not be called once this is dropped.
    pub fn entry(&self) -> Kernel {
        self.loaded.entry
    }
}

/// Needs a stack of [`STACK_BYTES`].
pub fn compile(plan: &Plan, options: &Options<'_>) -> Result<Code, Error> {
    if !Isa::available().contains(&options.isa) {
        return Err(Error::UnsupportedIsa(options.isa));
    }
    if plan.functions.iter().map(batch::size).sum::<usize>() > batch::LARGEST_PLAN {
        return Err(Error::TooLarge);
    }
    // LLVM has locks of its own.
    let _delay = fork::delay();
    let namespace = if options.image { Namespace::random() } else { Namespace::new() };
    let generate = |batches: &[Batch]| -> Result<Vec<Object>, Error> {
        let objects = batches.iter().map(|batch| Object::generate(plan, batch, options, namespace));
        let objects = objects.collect();
        // The first thread to finish has the time for it.
        jit::prepare()?;
        objects
    };
    let shares = batch::share_out(plan, options);
    let (own, others) = shares.split_first().expect("a plan has a function");
    let mut objects = thread::scope(|scope| {
        let helpers: Vec<_> = others.iter().map(|share| start(scope, || generate(share))).collect();
        let mut objects = generate(own)?;
        for finish in helpers {
            objects.extend(finish()?);
        }
        Ok::<_, Error>(objects)
    })?;

    let parts = objects.iter_mut().filter_map(|object| object.listings.take());
    let listings = parts.reduce(|all, part| Listings {
        llvm: all.llvm + &part.llvm,
        optimized: all.optimized + &part.optimized,
        assembly: all.assembly + &part.assembly,
    });
    let entry = namespace.symbol(plan.functions.last().expect("a plan has a function"));
    let loaded = jit::load(&objects, &entry)?;
    Ok(Code { loaded, listings, image: options.image.then_some(Image { objects, entry }) })
}

/// Starts `work` on a new thread, and gives a way to its result. If there is no thread to be had,
/// asking for the result does the work. No thread outlives a compilation, so a `fork` loses none.
fn start<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl Fn() -> T + Copy + Send + 'scope,
) -> impl FnOnce() -> T + 'scope {
    let builder = thread::Builder::new().name("weld-compiler".into()).stack_size(STACK_BYTES);
    let helper = builder.spawn_scoped(scope, fork::hand_on(work));
    move || match helper {
        Ok(helper) => helper.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
        Err(_) => work(),
    }
}
