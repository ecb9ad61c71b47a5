//! Finds the C functions that `cudf` names, and calls them for the interpreter.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use weld_data::fork::Mutex;
use weld_data::{Fault, Value};
use weld_ir::{CompileError, CudfCall, Func, Op, Span};
use weld_runtime::read_value;

use crate::context::scratch_heap;
use crate::input::Room;
use crate::{Error, ErrorKind};

/// Oldest first. They are never unloaded.
static LIBRARIES: Mutex<Vec<Library>> = Mutex::new(Vec::new());

/// Loads a shared library for the life of the process. Programs compiled afterwards with
/// [`Options::library_functions`](crate::Options::library_functions) can call its functions.
///
/// # Safety
/// Loading runs the library's initializers, which must be sound.
pub unsafe fn load_library(path: impl AsRef<Path>) -> Result<(), Error> {
    let path = path.as_ref();
    // Binding now reports a missing symbol here. Binding lazily would end the process at a call.
    // SAFETY: passed on from the caller.
    let library =
        unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) }.map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            Error::new(
                ErrorKind::LoadLibrary,
                format_args!("cannot load {}: {cause}", path.display()),
            )
        })?;
    LIBRARIES.lock().push(library);
    log::info!("loaded {}", path.display());
    Ok(())
}

/// The C functions that a program may call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CFunctions {
    pub named: BTreeMap<String, usize>,
    pub from_libraries: bool,
}

/// The address of each C function that a program names.
pub type Addresses = HashMap<Arc<str>, usize>;

impl CFunctions {
    pub fn resolve_all(&self, func: &Func) -> Result<Addresses, CompileError> {
        let mut calls = Vec::new();
        func.body.walk(&mut |stmt| {
            if let Op::Cudf { name, .. } = &stmt.op {
                calls.push((name, stmt.span));
            }
        });
        calls
            .into_iter()
            .map(|(name, span)| Ok((name.clone(), self.resolve(name, span)?)))
            .collect()
    }

    /// What the name means now, which changes as libraries come and go.
    pub fn find(&self, name: &str) -> Option<usize> {
        let in_libraries = || self.from_libraries.then(|| find_symbol(name)).flatten();
        self.named.get(name).copied().or_else(in_libraries)
    }

    fn resolve(&self, name: &str, span: Span) -> Result<usize, CompileError> {
        self.find(name).ok_or_else(|| {
            let reason = if self.from_libraries {
                "is in no loaded library, and not a global symbol of the process"
            } else {
                "is not among those that the host allows"
            };
            CompileError::new(span, format!("the C function `{name}` {reason}"))
        })
    }
}

fn find_symbol(name: &str) -> Option<usize> {
    let libraries = LIBRARIES.lock();
    libraries.iter().chain([&Library::this()]).find_map(|library| {
        // SAFETY: the symbol is only taken as an address.
        let address = unsafe { library.get::<*const c_void>(name) }.ok()?.into_raw();
        (!address.is_null()).then(|| address.expose_provenance())
    })
}

/// The most operands of a `cudf` in the interpreter.
pub const MOST_OPERANDS: usize = 255;
const IN_REGISTERS: usize = 6;

/// In the System V ABI a large struct is passed on the stack, just where the arguments after the
/// sixth go, and the caller removes it. So this one signature calls a function of any arity.
type AnyArity = unsafe extern "sysv64" fn(Ptr, Ptr, Ptr, Ptr, Ptr, Ptr, OnStack);
type Ptr = *const u8;

#[repr(C)]
struct OnStack([Ptr; MOST_OPERANDS + 1 - IN_REGISTERS]);

/// Lays out the operands, calls the function at `address`, and copies its result.
///
/// # Safety
/// The function takes and gives what `call` says, with at most [`MOST_OPERANDS`] operands.
pub unsafe fn call(address: usize, call: CudfCall<'_>) -> Result<Value, Fault> {
    let (mut heap, mut result) = (scratch_heap(), Room::new(call.result.size()));
    let mut pointers = [ptr::null(); MOST_OPERANDS + 1];
    for (index, (&ty, operand)) in call.params.iter().zip(call.args).enumerate() {
        pointers[index] = heap.store(ty, operand)?;
    }
    pointers[call.args.len()] = result.start_mut();
    let [a, b, c, d, e, f, rest @ ..] = pointers;
    // SAFETY: passed on from the caller. The result may point into the heap, which is still alive.
    unsafe {
        let function = std::mem::transmute::<Ptr, AnyArity>(ptr::with_exposed_provenance(address));
        function(a, b, c, d, e, f, OnStack(rest));
        Ok(read_value(call.result, result.start()))
    }
}
