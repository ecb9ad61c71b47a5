//! Links object code into this process with ORC, and frees it again.

use std::collections::HashSet;
use std::ffi::CString;
use std::hash::{BuildHasher, RandomState};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use inkwell::llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use inkwell::llvm_sys::orc2::lljit::*;
use inkwell::llvm_sys::orc2::*;
use weld_data::fork::Mutex;
use weld_opt::kernel::Function;
use weld_runtime::abi::Kernel;

use crate::errors::{self, checked};
use crate::import::Import;
use crate::object::Object;
use crate::{Error, isa};

/// What LLVM may call of its own accord.
const LIBRARY_CALLS: [&str; 13] = [
    "fmod", "fmodf", "floor", "floorf", "ceil", "ceilf", "trunc", "truncf", "rint", "rintf",
    "memcpy", "memmove", "memset",
];

/// One linker serves the process, and is never torn down.
static JIT: Mutex<Option<Jit>> = Mutex::new(None);

struct Jit {
    linker: LLVMOrcLLJITRef,
    /// The imports defined so far. A name always stands for the same address.
    defined: HashSet<String>,
}

// SAFETY: the linker is not tied to a thread, and is used only under the lock.
unsafe impl Send for Jit {}

pub struct Loaded {
    tracker: LLVMOrcResourceTrackerRef,
    pub entry: Kernel,
}

// SAFETY: the tracker is used only in `drop`, under the lock.
unsafe impl Send for Loaded {}
// SAFETY: a shared reference gives nothing but the address of the code.
unsafe impl Sync for Loaded {}

/// Keeps the symbols of one plan apart from those of all others.
#[derive(Clone, Copy)]
pub struct Namespace(u64);

impl Namespace {
    pub fn new() -> Namespace {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Namespace(NEXT.fetch_add(1, Relaxed))
    }

    /// One that is apart from those of other processes too. A child of `fork` inherits the seed.
    pub fn random() -> Namespace {
        Namespace(RandomState::new().hash_one((std::process::id(), SystemTime::now())))
    }

    pub fn symbol(self, function: &Function) -> String {
        format!("{}.{}", function.name, self.0)
    }
}

/// Creates the linker ahead of its first use.
pub fn prepare() -> Result<(), Error> {
    created(&mut JIT.lock()).map(drop)
}

fn created(jit: &mut Option<Jit>) -> Result<&mut Jit, Error> {
    match jit {
        Some(jit) => Ok(jit),
        none => Ok(none.insert(Jit::new()?)),
    }
}

/// Links `objects`, in which `entry` is a [`Kernel`], with each other and with their imports.
pub fn load(objects: &[Object], entry: &str) -> Result<Loaded, Error> {
    let mut jit = JIT.lock();
    let jit = created(&mut jit)?;
    let mut imports = objects.iter().flat_map(|object| &object.imports);
    imports.try_for_each(|(name, import)| jit.define(name, import))?;
    // SAFETY: the linker is live and takes over the buffers. The symbol is a function that was
    // generated with the signature of a kernel.
    unsafe {
        let tracker = LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit.linker));
        let add = |Object { bytes, .. }: &Object| {
            let (start, name) = (bytes.as_ptr().cast(), c"weld".as_ptr());
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(start, bytes.len(), name);
            checked(LLVMOrcLLJITAddObjectFileWithRT(jit.linker, tracker, buffer))
        };
        let mut address = 0;
        let linked = objects.iter().try_for_each(add).and_then(|()| {
            checked(LLVMOrcLLJITLookup(jit.linker, &mut address, c_string(entry).as_ptr()))
        });
        // The lookup says only that linking failed, and not why.
        errors::reported().and(linked).inspect_err(|_| unload(jit, tracker))?;
        let entry = std::mem::transmute::<*const (), Kernel>(ptr::with_exposed_provenance(
            address as usize,
        ));
        Ok(Loaded { tracker, entry })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some(jit) = &*JIT.lock() {
            // SAFETY: the tracker is ours, and the code may not be called any more.
            unsafe { unload(jit, self.tracker) };
        }
    }
}

unsafe fn unload(jit: &Jit, tracker: LLVMOrcResourceTrackerRef) {
    // SAFETY: the caller gives up a live tracker of this linker.
    unsafe {
        // Should removal fail, the code just stays mapped.
        _ = checked(LLVMOrcResourceTrackerRemove(tracker));
        LLVMOrcReleaseResourceTracker(tracker);
        let session = LLVMOrcLLJITGetExecutionSession(jit.linker);
        LLVMOrcSymbolStringPoolClearDeadEntries(LLVMOrcExecutionSessionGetSymbolStringPool(
            session,
        ));
    }
}

impl Jit {
    fn new() -> Result<Jit, Error> {
        isa::initialize();
        let mut jit = Jit { linker: ptr::null_mut(), defined: HashSet::new() };
        // SAFETY: a null builder asks for the defaults. The session lives as long as the linker.
        unsafe {
            checked(LLVMOrcCreateLLJIT(&mut jit.linker, ptr::null_mut()))?;
            errors::watch_session(LLVMOrcLLJITGetExecutionSession(jit.linker));
        }
        LIBRARY_CALLS.into_iter().try_for_each(|name| jit.define(name, &Import::C(name.into())))?;
        Ok(jit)
    }

    fn define(&mut self, name: &str, import: &Import) -> Result<(), Error> {
        use LLVMJITSymbolGenericFlags::*;
        if self.defined.contains(name) {
            return Ok(());
        }
        let address = import.address().ok_or_else(|| Error::Llvm(format!("{name} is missing")))?;
        let flags =
            LLVMJITSymbolGenericFlagsExported as u8 | LLVMJITSymbolGenericFlagsCallable as u8;
        // SAFETY: the linker is live. The unit takes over the name, and the library the unit if it
        // accepts it.
        unsafe {
            let mut symbol = LLVMOrcCSymbolMapPair {
                Name: LLVMOrcLLJITMangleAndIntern(self.linker, c_string(name).as_ptr()),
                Sym: LLVMJITEvaluatedSymbol {
                    Address: address as u64,
                    Flags: LLVMJITSymbolFlags { GenericFlags: flags, TargetFlags: 0 },
                },
            };
            let library = LLVMOrcLLJITGetMainJITDylib(self.linker);
            let unit = LLVMOrcAbsoluteSymbols(&mut symbol, 1);
            checked(LLVMOrcJITDylibDefine(library, unit))
                .inspect_err(|_| LLVMOrcDisposeMaterializationUnit(unit))?;
        }
        self.defined.insert(name.to_owned());
        Ok(())
    }
}

fn c_string(name: &str) -> CString {
    CString::new(name).expect("a symbol holds no NUL")
}
