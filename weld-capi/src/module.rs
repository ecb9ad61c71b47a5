//! Compiling and running.

use std::ffi::c_char;
use std::ptr;

use weld::{Error, ErrorKind, Module};

use crate::conf::WeldConf;
use crate::context::{Owner, WeldContext, WeldValue};
use crate::error::{WeldError, utf8};
use crate::process;
use crate::settings::Configured;

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_module_compile(
    code: *const c_char,
    conf: &WeldConf,
    error: &mut WeldError,
) -> Option<Box<Module>> {
    process::weld_init();
    let compile = || -> Result<Module, Error> {
        let configured = Configured::from(conf)?;
        // SAFETY: the host passes a string, and answers for the C functions that it names.
        let (text, options) = unsafe {
            let text = utf8(code, "the program", ErrorKind::Compile)?;
            (text, configured.options().library_functions())
        };
        let module = Module::compile_with(text, &options)?;
        log::info!("compiled a program of {} bytes: {:?}", text.len(), module.timings());
        if let Some(dump) = configured.dump {
            dump.write(&module);
        }
        Ok(module)
    };
    error.record(compile()).map(Box::new)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_module_run(
    module: &Module,
    context: &WeldContext,
    arguments: Option<&WeldValue>,
    error: &mut WeldError,
) -> Option<Box<WeldValue>> {
    let arguments = arguments.map_or(ptr::null(), |value| value.data);
    // SAFETY: the ABI asks of the host what `run_raw` asks of its caller.
    let data = error.record(unsafe { module.run_raw(context.context(), arguments) })?;
    Some(Box::new(WeldValue { data, owner: Owner::Context(context.clone()) }))
}

#[unsafe(no_mangle)]
extern "C" fn weld_module_free(_module: Option<Box<Module>>) {}
