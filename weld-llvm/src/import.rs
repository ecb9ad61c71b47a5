//! The functions that generated code calls, in terms that hold in any process.

use std::sync::LazyLock;

use libloading::Library;
use serde::{Deserialize, Serialize};
use weld_data::fork;
use weld_runtime::abi::Call;
use weld_runtime::math::{self, Operand};

static VECTOR_LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| open("libmvec.so.1"));
static SCALAR_LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| open("libm.so.6"));

#[derive(Clone, Serialize, Deserialize)]
pub enum Import {
    Runtime(Call),
    /// A math routine of the runtime.
    Routine(String, Operand),
    /// A symbol of glibc's vector math.
    Vector(String),
    /// A function of the C library, its math included.
    C(String),
    /// A function of the host at this address, which no other process can use.
    #[serde(skip)]
    Host(usize),
}

impl Import {
    /// Where it is in this process, if it is there at all.
    pub fn address(&self) -> Option<usize> {
        match self {
            Import::Runtime(call) => Some(call.address()),
            Import::Routine(name, operand) => math::routine(name, *operand),
            Import::Vector(symbol) => find(&VECTOR_LIBRARY, symbol),
            Import::C(name) => find(&SCALAR_LIBRARY, name),
            Import::Host(address) => Some(*address),
        }
    }
}

/// The address of a function of the C library, its math included.
pub fn libm_function(name: &str) -> Option<usize> {
    let _delay = fork::delay();
    find(&SCALAR_LIBRARY, name)
}

fn open(name: &str) -> Option<Library> {
    // SAFETY: it is part of the C library, and runs nothing harmful when it is loaded.
    unsafe { Library::new(name) }.ok()
}

fn find(library: &Option<Library>, name: &str) -> Option<usize> {
    // SAFETY: only the address is taken, and the library is never closed.
    let symbol = unsafe { library.as_ref()?.get::<*const ()>(name) };
    symbol.ok().map(|address| address.expose_provenance())
}
