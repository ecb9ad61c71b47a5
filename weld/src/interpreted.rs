//! Runs the reference interpreter on values in the C layout.

use std::sync::atomic::AtomicPtr;

use weld_data::{Fault, Type, Value};
use weld_ir::{CompileError, CudfCall, Func, Host, InterpretError, Op, Source};
use weld_runtime::read_value;

use crate::cudf::{self, Addresses, MOST_OPERANDS};
use crate::guard::{Deep, run_on_large_stack};
use crate::{Context, Error, ErrorKind};

pub struct Interpreted {
    func: Deep<Func>,
    c_functions: Addresses,
}

impl Interpreted {
    pub fn new(func: Func, c_functions: Addresses) -> Result<Interpreted, CompileError> {
        let mut beyond_reach = None;
        func.body.walk(&mut |stmt| {
            if let Op::Cudf { params, result, .. } = &stmt.op
                && (params.len() > MOST_OPERANDS || result.holds_builder())
            {
                beyond_reach.get_or_insert(stmt.span);
            }
        });
        if let Some(span) = beyond_reach {
            let message = format!(
                "the interpreter calls a C function with at most {MOST_OPERANDS} operands, and \
                 takes no builder from it"
            );
            return Err(CompileError::new(span, message));
        }
        Ok(Interpreted { func: Deep::new(func), c_functions })
    }

    /// # Safety
    /// As for [`Module::run_raw`](crate::Module::run_raw). `types` is the struct of the parameters.
    pub unsafe fn run(
        &self,
        context: &Context,
        source: &Source,
        types: Type,
        arguments: *const u8,
    ) -> Result<*const u8, Error> {
        if let Some(ty) = [types, self.func.result].into_iter().find(|ty| ty.holds_builder()) {
            return Err(Error::new(ErrorKind::Signature, InterpretError::BuilderInSignature(ty)));
        }
        let heap = &mut *context.begin_run()?;
        let cancelled = Some(context.interpreter_signal());
        let limit = heap.budget().limit();
        let memory_limit = Some(limit - heap.bytes_held());
        // An `AtomicPtr` is an address that may cross to another thread.
        let arguments = AtomicPtr::new(arguments.cast_mut());

        let result = run_on_large_stack(move || {
            let arguments = arguments.into_inner();
            // SAFETY: the caller passes a value for each field.
            let read = |(ty, offset)| unsafe { read_value(ty, arguments.add(offset)) };
            let arguments: Vec<Value> = types.fields().map(read).collect();
            // SAFETY: whoever allowed the function answered for its signature.
            let cudf = |call: CudfCall| unsafe { cudf::call(self.c_functions[call.name], call) };
            let host = Host { cancelled, memory_limit, step_budget: None, cudf: Some(&cudf) };
            match weld_ir::interpret(&self.func, &arguments, &host) {
                Ok(value) => Ok(AtomicPtr::new(heap.store(self.func.result, &value)?.cast_mut())),
                Err(InterpretError::Failed { fault: Fault::MemoryLimit { wanted, .. }, span }) => {
                    Err(Error::run(Fault::MemoryLimit { wanted, limit }, source, span))
                }
                Err(InterpretError::Failed { fault, span }) => Err(Error::run(fault, source, span)),
                Err(other) => Err(Error::internal(other)),
            }
        })?;
        Ok(result.into_inner())
    }
}
