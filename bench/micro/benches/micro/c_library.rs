//! Calls `libweld.so` as a C program would.

use std::env;
use std::ffi::{CStr, CString, c_char, c_void};
use std::process::Command;
use std::ptr;
use std::sync::LazyLock;

use libloading::Library;

type Handle = *mut c_void;

/// Cargo builds only Rust libraries for benchmarks, so it is asked for this one.
static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let program = env::current_exe().expect("the benchmark has a path");
    let target = program.ancestors().nth(3).expect("it is in TARGET/PROFILE/deps");
    let llvm = if cfg!(feature = "llvm19") { "llvm19" } else { "llvm22" };
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "-p", "weld-capi", "--no-default-features"]);
    cargo.args(["--features", llvm, "--target-dir"]).arg(target);
    assert!(cargo.status().is_ok_and(|status| status.success()), "{cargo:?} failed");
    // SAFETY: it is our own library, whose initializers ask nothing of the host.
    unsafe { Library::new(target.join("release/libweld.so")) }.expect("the library loads")
});

macro_rules! api {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        struct Api {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            fn load() -> Api {
                // SAFETY: the signatures are those of `weld.h`, and the library is never unloaded.
                unsafe { Api { $($name: *LIBRARY.get(stringify!($name)).expect("it is exported"),)* } }
            }
        }
    };
}

api! {
    weld_conf_new() -> Handle;
    weld_context_new(Handle) -> Handle;
    weld_context_free(Handle);
    weld_error_new() -> Handle;
    weld_error_code(Handle) -> u64;
    weld_module_compile(*const c_char, Handle, Handle) -> Handle;
    weld_module_run(Handle, Handle, Handle, Handle) -> Handle;
    weld_object_data(*const c_char, *const c_void, Handle) -> Handle;
    weld_object_evaluate(Handle, Handle, Handle) -> Handle;
    weld_object_fragment(*const c_char, *const Handle, usize, Handle) -> Handle;
    weld_object_free(Handle);
    weld_value_new(*const c_void) -> Handle;
    weld_value_free(Handle);
}

/// A compiled program. Its handles live as long as the process.
pub struct CModule {
    api: Api,
    conf: Handle,
    error: Handle,
    module: Handle,
}

impl CModule {
    pub fn compile(text: &str) -> CModule {
        let (api, text) = (Api::load(), CString::new(text).expect("the text has no NUL"));
        // SAFETY: the handles are new, and the text ends with a NUL.
        unsafe {
            let (conf, error) = ((api.weld_conf_new)(), (api.weld_error_new)());
            let module = (api.weld_module_compile)(text.as_ptr(), conf, error);
            assert_eq!((api.weld_error_code)(error), 0, "the program compiles");
            CModule { api, conf, error, module }
        }
    }

    /// Runs the program in a new context, and frees all that this took.
    ///
    /// # Safety
    ///
    /// `arguments` has the C layout of the program's parameters.
    pub unsafe fn run<T>(&self, arguments: &T) {
        let api = &self.api;
        // SAFETY: the caller vouches for the data. Each handle is live, and is freed once.
        unsafe {
            let context = (api.weld_context_new)(self.conf);
            let input = (api.weld_value_new)(ptr::from_ref(arguments).cast());
            let result = (api.weld_module_run)(self.module, context, input, self.error);
            assert_eq!((api.weld_error_code)(self.error), 0, "the program runs");
            (api.weld_value_free)(result);
            (api.weld_value_free)(input);
            (api.weld_context_free)(context);
        }
    }
}

/// Builds and evaluates objects. Its error handle lives as long as the process.
pub struct CGraph {
    api: Api,
    error: Handle,
}

impl CGraph {
    pub fn new() -> CGraph {
        let api = Api::load();
        // SAFETY: it takes nothing.
        CGraph { error: unsafe { (api.weld_error_new)() }, api }
    }

    /// Applies each fragment to the one before, and evaluates the last, or every one.
    pub fn chain(&self, input: &[f64], fragments: &[impl AsRef<CStr>], is_eager: bool) {
        let (api, error, vector) = (&self.api, self.error, weld::Slice::new(input));
        // SAFETY: the input is a `vec[f64]` that outlives the objects. Each handle is freed once.
        unsafe {
            let data = ptr::from_ref(&vector).cast();
            let mut last = (api.weld_object_data)(c"vec[f64]".as_ptr(), data, error);
            for (count, code) in (1..).zip(fragments) {
                let next = (api.weld_object_fragment)(code.as_ref().as_ptr(), &last, 1, error);
                (api.weld_object_free)(std::mem::replace(&mut last, next));
                if is_eager || count == fragments.len() {
                    (api.weld_value_free)((api.weld_object_evaluate)(last, ptr::null_mut(), error));
                }
            }
            (api.weld_object_free)(last);
            assert_eq!((api.weld_error_code)(error), 0, "the chain is evaluated");
        }
    }
}
