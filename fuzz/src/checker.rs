//! A program that the checker accepts can be interpreted, optimized and lowered, and the optimizer
//! keeps its outcome.

use weld::{Fault, Isa, Scalar, Value};
use weld_ir::{Func, Host, InterpretError, Op, Val};

use crate::{parser, values};

const LIMITS: Host =
    Host { cancelled: None, memory_limit: Some(1 << 20), step_budget: Some(5_000), cudf: None };
/// Larger programs take the fuzzer's time and show nothing new.
const MOST_VALUES: usize = 3_000;

pub fn check(bytes: &[u8]) {
    let Some(func) = parser::accepted(&String::from_utf8_lossy(bytes)) else { return };
    if func.values.count() > MOST_VALUES {
        return;
    }
    let optimized = weld_opt::optimize(func.clone()).func;
    weld_ir::verify(&optimized).unwrap();
    weld_opt::lower(&optimized, Isa::Avx2.vector_unit());

    let mut dice = fastrand::Rng::with_seed(0);
    let args = func.params.iter().map(|param| values::small(param.ty, &mut dice));
    let Some(args) = args.collect::<Option<Vec<_>>>() else { return };
    let [plain, fused] = [&func, &optimized].map(|func| outcome(func, &args));
    if plain.is_some() && fused.is_some() && !has_open_outcome(&func) {
        assert_eq!(plain, fused, "on {args:?}, optimized to\n{optimized}");
    }
}

/// The value, or that the program fails. Nothing if it could not be run to its end.
fn outcome(func: &Func, args: &[Value]) -> Option<Result<Value, ()>> {
    match weld_ir::interpret(func, args, &LIMITS) {
        Ok(value) => Some(Ok(value)),
        Err(InterpretError::Failed { fault, .. }) => match fault {
            Fault::Internal(cause) => panic!("{cause}"),
            Fault::MemoryLimit { .. } | Fault::OutOfMemory { .. } => None,
            _ => Some(Err(())),
        },
        Err(_) => None,
    }
}

/// Float merges may be reordered, and a comparator may be inconsistent.
fn has_open_outcome(func: &Func) -> bool {
    let is_float = |&val: &Val| func.values.ty(val).as_scalar().is_some_and(Scalar::is_float);
    func.body.any(&|stmt| match stmt.op {
        Op::Sort => true,
        _ => stmt.args.iter().any(is_float),
    })
}
