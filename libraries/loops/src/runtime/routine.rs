//! How generated code calls a function of the runtime.
//!
//! It passes the task, room for the result, and each argument: text by address, and anything else
//! as a word or a float. A status other than 0 means that the task holds an exception.

use std::panic::{self, AssertUnwindSafe};

use super::dicts::Dict;
use super::lists::List;
use super::task::Task;
use super::text::Text;
use crate::error::PANICKED;
use crate::layout::write_header;
use crate::{Layout, Raised};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Routine {
    pub address: usize,
    pub params: &'static [Passed],
    pub result: Passed,
}

/// The type of a parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Passed {
    Int,
    Float,
    Bool,
    Char,
    Text,
    /// A list. As a result, it is one of `str`.
    List,
    Other,
}

impl Routine {
    pub fn gives_list(&self) -> bool {
        self.result == Passed::List
    }
}

pub trait Argument {
    const PASSED: Passed;
    type Raw;

    /// # Safety
    /// Generated code passed a value of this type.
    unsafe fn from_raw(raw: Self::Raw) -> Self;
}

pub trait Output: Sized {
    const PASSED: Passed;

    /// # Safety
    /// `at` is room for the value as generated code lays it out.
    unsafe fn write(self, at: *mut u8) {
        // SAFETY: by default the two layouts are the same.
        unsafe { at.cast::<Self>().write(self) }
    }
}

macro_rules! arguments {
    ($($ty:ty: $passed:ident from $raw:ident: $raw_ty:ty => $convert:expr;)*) => {$(
        impl Argument for $ty {
            const PASSED: Passed = Passed::$passed;
            type Raw = $raw_ty;

            #[inline]
            unsafe fn from_raw($raw: $raw_ty) -> Self {
                $convert
            }
        }
    )*};
}

arguments! {
    i64: Int from raw: i64 => raw;
    usize: Int from raw: usize => raw;
    f64: Float from raw: f64 => raw;
    bool: Bool from raw: u64 => raw != 0;
    char: Char from raw: u64 => char::from_u32(raw as u32).unwrap_or_default();
    // SAFETY: it is the address of one, on the caller's stack.
    Text: Text from raw: *const Text => unsafe { raw.read() };
    *mut u8: Other from raw: *mut u8 => raw;
    // SAFETY: it is the address of a header. A routine gets this copy where it only reads.
    List: List from raw: *const List => unsafe { raw.read() };
    // SAFETY: it is the address of a header, which no other thread uses while this one writes.
    &mut List: List from raw: *mut List => unsafe { &mut *raw };
    // SAFETY: it is the address of a header, which nothing changes meanwhile.
    &Dict: Other from raw: *const Dict => unsafe { &*raw };
    // SAFETY: as for a list.
    &mut Dict: Other from raw: *mut Dict => unsafe { &mut *raw };
    // SAFETY: the code keeps the layouts that it names.
    &Layout: Other from raw: *const Layout => unsafe { &*raw };
}

macro_rules! outputs {
    ($($ty:ty: $passed:ident),*) => {$(
        impl Output for $ty {
            const PASSED: Passed = Passed::$passed;
        }
    )*};
}

outputs!(i64: Int, usize: Int, f64: Float, bool: Bool, char: Char, Text: Text, *mut u8: Other, (): Other);

impl Output for *mut List {
    const PASSED: Passed = Passed::List;

    unsafe fn write(self, at: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe { write_header(at, self.cast()) }
    }
}

/// A function that takes the task and `Arguments`.
pub trait Callable<Arguments>: Copy {
    fn routine(self) -> Routine;
}

/// Gives the status of `work`. A panic that reached generated code would end the process.
#[inline(always)]
fn answer(task: &mut Task<'_>, work: impl FnOnce(&mut Task<'_>) -> Result<(), Raised>) -> i64 {
    task.raised = Some(match panic::catch_unwind(AssertUnwindSafe(|| work(task))) {
        Ok(Ok(())) => return 0,
        Ok(Err(raised)) => raised,
        Err(_) => PANICKED.clone(),
    });
    1
}

macro_rules! callable {
    ($($arg:ident: $ty:ident),*) => {
        impl<F, R: Output, $($ty: Argument),*> Callable<($($ty,)*)> for F
        where
            F: Copy + Fn(&mut Task<'_>, $($ty),*) -> Result<R, Raised>,
        {
            fn routine(self) -> Routine {
                unsafe extern "C" fn shim<F, R: Output, $($ty: Argument),*>(
                    task: &mut Task<'_>,
                    result: *mut u8,
                    $($arg: $ty::Raw),*
                ) -> i64
                where
                    F: Fn(&mut Task<'_>, $($ty),*) -> Result<R, Raised>,
                {
                    const { assert!(size_of::<F>() == 0) };
                    // SAFETY: a function item has no bytes. The code passes what `Routine` states.
                    answer(task, |task| unsafe {
                        let value = std::mem::zeroed::<F>()(task, $($ty::from_raw($arg)),*)?;
                        value.write(result);
                        Ok(())
                    })
                }
                let address = (shim::<F, R, $($ty),*> as *const ()).expose_provenance();
                Routine { address, params: const { &[$($ty::PASSED),*] }, result: R::PASSED }
            }
        }
    };
}

callable!();
callable!(a: A);
callable!(a: A, b: B);
callable!(a: A, b: B, c: C);
callable!(a: A, b: B, c: C, d: D);
callable!(a: A, b: B, c: C, d: D, e: E);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_exception() {
        fn broken(_: &mut Task<'_>) -> Result<(), Raised> {
            panic!("a bug")
        }
        type Shim = extern "C" fn(&mut Task<'_>, *mut u8) -> i64;
        let address = std::ptr::with_exposed_provenance::<()>(broken.routine().address);
        // SAFETY: the routine has no arguments.
        let shim = unsafe { std::mem::transmute::<*const (), Shim>(address) };
        let context = weld::Context::new();
        let canceller = context.canceller();
        let mut task = Task::new(&context, &canceller, 0);
        assert_eq!(shim(&mut task, std::ptr::dangling_mut()), 1);
        assert_eq!(task.raised.as_ref(), Some(&PANICKED));
    }
}
