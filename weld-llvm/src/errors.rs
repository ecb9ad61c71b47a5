//! The errors that LLVM does not return. Left alone it prints them, and then ends the process or
//! hands out code that may be wrong.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::ptr;

use inkwell::context::Context;
use inkwell::llvm_sys::LLVMDiagnosticSeverity::LLVMDSError;
use inkwell::llvm_sys::core::{
    LLVMContextSetDiagnosticHandler, LLVMDisposeMessage, LLVMGetDiagInfoDescription,
    LLVMGetDiagInfoSeverity,
};
use inkwell::llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use inkwell::llvm_sys::orc2::{
    LLVMOrcExecutionSessionRef, LLVMOrcExecutionSessionSetErrorReporter,
};
use inkwell::llvm_sys::prelude::LLVMDiagnosticInfoRef;

use crate::Error;

thread_local! {
    /// LLVM starts no thread for us, so it reports on the one that asked for the work.
    static FIRST: Cell<Option<Error>> = const { Cell::new(None) };
}

/// Takes the first error that was reported on this thread since the last call.
pub fn reported() -> Result<(), Error> {
    FIRST.take().map_or(Ok(()), Err)
}

fn report(error: Error) {
    FIRST.set(FIRST.take().or(Some(error)));
}

pub fn watch_context(context: &Context) {
    extern "C" fn handle(diagnostic: LLVMDiagnosticInfoRef, _: *mut c_void) {
        // SAFETY: the diagnostic is live during this call, and its description is ours to free.
        unsafe {
            if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError {
                let message = LLVMGetDiagInfoDescription(diagnostic);
                report(Error::Llvm(CStr::from_ptr(message).to_string_lossy().into_owned()));
                LLVMDisposeMessage(message);
            }
        }
    }
    // SAFETY: the context is live, and the handler needs no data.
    unsafe { LLVMContextSetDiagnosticHandler(context.raw(), Some(handle), ptr::null_mut()) };
}

/// # Safety
/// The session is live.
pub unsafe fn watch_session(session: LLVMOrcExecutionSessionRef) {
    extern "C" fn handle(_: *mut c_void, error: LLVMErrorRef) {
        // SAFETY: a reporter is given the error to consume.
        unsafe { checked(error) }.unwrap_or_else(report);
    }
    // SAFETY: passed on from the caller. The handler needs no data.
    unsafe { LLVMOrcExecutionSessionSetErrorReporter(session, handle, ptr::null_mut()) };
}

/// Consumes what an ORC function returned.
pub unsafe fn checked(error: LLVMErrorRef) -> Result<(), Error> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the error is live, and its message is ours to free.
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        Err(Error::Llvm(text))
    }
}

#[cfg(test)]
mod tests {
    use inkwell::OptimizationLevel;
    use inkwell::attributes::AttributeLoc;
    use inkwell::targets::FileType;

    use super::*;
    use crate::batch::Batch;
    use crate::jit::{self, Namespace};
    use crate::object::Object;
    use crate::{Isa, Options};

    #[test]
    fn an_error_of_code_generation_is_kept() {
        let context = Context::create();
        watch_context(&context);
        let (module, builder) = (context.create_module(""), context.create_builder());
        let [caller, callee] = ["caller", "forbidden"]
            .map(|name| module.add_function(name, context.void_type().fn_type(&[], false), None));
        let refusal = context.create_string_attribute("dontcall-error", "");
        callee.add_attribute(AttributeLoc::Function, refusal);
        builder.position_at_end(context.append_basic_block(caller, ""));
        builder.build_call(callee, &[], "").unwrap();
        builder.build_return(None).unwrap();

        let machine = Isa::Baseline.machine(OptimizationLevel::None).unwrap();
        machine.write_to_memory_buffer(&module, FileType::Object).unwrap();
        assert!(reported().unwrap_err().to_string().contains("forbidden"));
        assert!(reported().is_ok());
    }

    #[test]
    fn a_failed_link_gives_its_cause() {
        let func = weld_ir::parse("cudf[absent, i32](1)").unwrap();
        let plan = weld_opt::lower(&func, Isa::Baseline.vector_unit());
        let options = Options { effort: 0, host_functions: &[1], ..Options::plain(Isa::Baseline) };
        let batch = Batch { functions: vec![0], level: OptimizationLevel::None };
        let namespace = Namespace::new();
        let mut object = Object::generate(&plan, &batch, &options, namespace).unwrap();
        object.imports.clear();
        let error = jit::load(&[object], &namespace.symbol(&plan.functions[0])).err().unwrap();
        assert!(error.to_string().contains("cudf.absent"), "{error}");
    }
}
