//! Keeps deep recursion and panics away from the caller.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use weld_data::{Fault, FloatModes, Type, fork};
use weld_llvm::STACK_BYTES;

use crate::Error;

/// Recursing this deep takes a few tens of KiB, which any thread has.
const SHALLOW_TYPE: usize = 32;

/// Turns a panic in `work` into an internal error.
pub fn without_panics<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(describe(&*payload)))
}

/// As [`without_panics`], on a thread whose stack suffices to recurse on a program's nesting.
/// A `fork` waits for the work.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    let _delay = fork::delay();
    run_on_large_stack(fork::hand_on(work))
}

/// As [`on_large_stack`], for a run, which may never end.
pub fn run_on_large_stack<T: Send>(
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("weld-compiler".into()).stack_size(STACK_BYTES);
        let no_stack = |_| Fault::OutOfMemory { wanted: STACK_BYTES };
        // A new thread has its parent's modes, in which constants would be folded.
        let work = || FloatModes::STANDARD.during(work);
        let worker = builder.spawn_scoped(scope, work).map_err(no_stack)?;
        worker.join().unwrap_or_else(|payload| Err(describe(&*payload)))
    })
}

/// Does work that recurses on `ty`: in place, unless the type is deep.
pub fn on_stack_for<T: Send>(
    ty: Type,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    on_stack_for_depth(ty.depth(), work)
}

/// As [`on_stack_for`], for a type of at most this depth.
pub fn on_stack_for_depth<T: Send>(
    depth: usize,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    if depth <= SHALLOW_TYPE { work() } else { on_large_stack(work) }
}

#[cold]
fn describe(payload: &(dyn Any + Send)) -> Error {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    Error::internal(formatted.or(payload.downcast_ref().copied()).unwrap_or("a panic"))
}

/// A value as deep as a program's nesting, which is therefore dropped on a large stack.
pub struct Deep<T: Send>(Option<T>);

impl<T: Send> Deep<T> {
    pub fn new(value: T) -> Deep<T> {
        Deep(Some(value))
    }
}

impl<T: Send> Deref for Deep<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only a dropped value is missing")
    }
}

impl<T: Send> Drop for Deep<T> {
    fn drop(&mut self) {
        // If no thread can be started, the value is leaked.
        let value = ManuallyDrop::new(self.0.take());
        let _ = on_large_stack(move || {
            drop(ManuallyDrop::into_inner(value));
            Ok(())
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn panics_become_internal_errors() {
        let number = std::hint::black_box(7);
        let errors = [
            without_panics::<()>(|| panic!("case 7")),
            on_large_stack::<()>(|| panic!("case {number}")),
        ];
        for error in errors.map(Result::unwrap_err) {
            assert_eq!((error.kind(), error.code()), (ErrorKind::Internal, 9));
            assert!(error.message().ends_with("case 7"), "{error}");
        }
    }
}
