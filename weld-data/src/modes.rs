//! The modes of a thread's floating-point unit.
//!
//! LLVM, Rust and `libmvec` assume the standard ones. A host can have others without knowing it:
//! loading a library that was linked with `-ffast-math` may flush subnormals from then on.

use std::arch::asm;

/// The bits of `MXCSR` that only record exceptions.
const FLAGS: u32 = 0x3f;

/// How floats are rounded, whether subnormals are flushed, and which exceptions trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatModes(u32);

impl FloatModes {
    /// To nearest, with subnormals and without traps.
    pub const STANDARD: FloatModes = FloatModes(0x1f80);

    /// Those of this thread.
    #[inline]
    pub fn current() -> FloatModes {
        FloatModes(read() & !FLAGS)
    }

    /// Does `work` in these modes, and then gives the thread its own back.
    #[inline]
    pub fn during<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(u32);
        impl Drop for Restore {
            fn drop(&mut self) {
                write(self.0);
            }
        }
        let own = read();
        let _restore = (own & !FLAGS != self.0).then(|| {
            write(self.0);
            Restore(own)
        });
        work()
    }
}

#[inline]
fn read() -> u32 {
    let mut bits = 0;
    // SAFETY: it writes only these four bytes.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
    bits
}

fn write(bits: u32) {
    // SAFETY: they are the standard modes, or ones in which the host has already called us.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
}
