//! The reference interpreter, which defines what the IR means.
//!
//! It runs one statement after another on one thread, and settles what the language leaves open in
//! the plainest way: merges happen in merge order, and dictionaries keep first-merge order.

mod builder;
mod bytes;
mod convert;
mod dict;
mod limits;
mod liveness;
mod machine;
mod rows;
mod slot;
mod sort;

use std::sync::atomic::AtomicBool;

use weld_data::{Fault, Type, Value};

use self::limits::Memory;
use self::machine::Machine;
use crate::{Func, Op, Span};

/// What a run may use. The default sets no limits and has no C functions.
#[derive(Clone, Copy, Default)]
pub struct Host<'a> {
    /// Once this is true, the run soon fails with [`Fault::Cancelled`].
    pub cancelled: Option<&'a AtomicBool>,
    /// The most bytes that live vectors, dictionaries and builders may hold, together with the
    /// result as a [`Value`]. The arguments do not count.
    pub memory_limit: Option<usize>,
    /// About how many statements may run.
    pub step_budget: Option<u64>,
    pub cudf: Option<&'a CudfHandler<'a>>,
}

/// Runs the C function of a `cudf`.
pub type CudfHandler<'a> = dyn Fn(CudfCall<'_>) -> Result<Value, Fault> + 'a;

#[derive(Clone, Copy, Debug)]
pub struct CudfCall<'a> {
    pub name: &'a str,
    /// The type of each of `args`.
    pub params: &'a [Type],
    pub args: &'a [Value],
    pub result: Type,
}

/// Why [`interpret`] gave no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InterpretError {
    /// A run error, and the statement that raised it. The span is empty if none did.
    #[error("{fault}")]
    Failed { fault: Fault, span: Span },
    #[error("the run passed its budget of steps")]
    OutOfSteps,
    #[error("the program has {params} parameters, but was given {args} arguments")]
    ArgumentCount { params: usize, args: usize },
    #[error("the argument for `{name}` is not a value of type {ty}")]
    ArgumentType { name: String, ty: Type },
    #[error("the interpreter cannot take or give a builder, but the program's signature has {0}")]
    BuilderInSignature(Type),
    #[error("the program has a `cudf`, but the host has no C functions")]
    NoCudfHandler,
}

/// Runs `func`, which must pass [`verify`](crate::verify), with one argument for each parameter.
pub fn interpret(func: &Func, args: &[Value], host: &Host<'_>) -> Result<Value, InterpretError> {
    check_call(func, args, host)?;
    let unplaced = |fault| InterpretError::Failed { fault, span: Span::default() };

    let (mut inputs, hosts_memory) = (Vec::new(), Memory::new(None));
    for (param, arg) in func.params.iter().zip(args) {
        convert::import(arg, param.ty, &hosts_memory, &mut inputs).map_err(unplaced)?;
    }
    let memory = Memory::new(host.memory_limit);
    let outputs = Machine::new(func, host, memory.clone()).run(inputs)?;
    convert::export(func.result, &mut outputs.into_iter(), &mut memory.charge()).map_err(unplaced)
}

fn check_call(func: &Func, args: &[Value], host: &Host<'_>) -> Result<(), InterpretError> {
    let signature = func.params.iter().map(|param| param.ty).chain([func.result]);
    if let Some(leaf) = signature.flat_map(Type::leaves).find(|leaf| leaf.ty.as_builder().is_some())
    {
        return Err(InterpretError::BuilderInSignature(leaf.ty));
    }
    if host.cudf.is_none() && func.body.any(&|stmt| matches!(stmt.op, Op::Cudf { .. })) {
        return Err(InterpretError::NoCudfHandler);
    }
    if func.params.len() != args.len() {
        return Err(InterpretError::ArgumentCount { params: func.params.len(), args: args.len() });
    }
    match func.params.iter().zip(args).find(|(param, arg)| !arg.has_type(param.ty)) {
        Some((param, _)) => {
            Err(InterpretError::ArgumentType { name: param.name.clone(), ty: param.ty })
        }
        None => Ok(()),
    }
}
