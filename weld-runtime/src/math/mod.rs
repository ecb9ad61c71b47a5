//! The math functions for AVX2 and AVX-512, on one, two or four registers at a time.
//!
//! One register's chain of operations leaves most of a core idle, so several go side by side. Each
//! lane takes the same IEEE operations in every routine, so a value never depends on its position.

mod circular;
mod coefficients;
mod erf;
mod exponential;
mod number;
mod precision;
mod register;
mod x86;

use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};

use number::Number;
use register::Register;

/// The most registers that a routine takes.
pub const MOST_REGISTERS: usize = 4;

/// What a routine works on.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Operand {
    pub lane_bytes: usize,
    /// 32 needs a CPU with AVX2 and FMA, and 64 one with AVX-512 F and DQ.
    pub register_bytes: usize,
    /// One is passed and returned by value. Of two or four, a routine gets the address, aligned for
    /// a register, and works in place.
    pub registers: usize,
}

trait Function {
    fn apply<R: Register>(x: Number<R>) -> Number<R>;
}

macro_rules! functions {
    ($($module:ident::$name:ident),*) => {
        /// The address of the routine for the function that C calls `name`, if there is one.
        pub fn routine(name: &str, operand: Operand) -> Option<usize> {
            match name {
                // AVX2 cannot permute eight doubles, and without that glibc's is twice as fast.
                "erf" if (operand.register_bytes, operand.lane_bytes) == (32, 8) => None,
                $(stringify!($name) => {
                    struct Named;
                    impl Function for Named {
                        #[inline(always)]
                        fn apply<R: Register>(x: Number<R>) -> Number<R> {
                            $module::$name(x)
                        }
                    }
                    routine_of::<Named>(operand)
                })*
                _ => None,
            }
        }
    };
}

functions!(
    exponential::exp,
    exponential::log,
    exponential::log10,
    exponential::sinh,
    exponential::cosh,
    exponential::tanh,
    erf::erf,
    circular::sin,
    circular::cos,
    circular::tan,
    circular::asin,
    circular::acos,
    circular::atan
);

fn routine_of<F: Function>(operand: Operand) -> Option<usize> {
    macro_rules! compiled {
        ($features:literal, $register:ty) => {{
            #[target_feature(enable = $features)]
            #[expect(improper_ctypes_definitions, reason = "the caller has the same features")]
            extern "C" fn by_value<F: Function>(x: $register) -> $register {
                F::apply(Number(x)).0
            }
            #[target_feature(enable = $features)]
            extern "C" fn in_place<F: Function, R: Register>(x: &mut R) {
                *x = F::apply(Number(*x)).0;
            }
            match operand.registers {
                1 => by_value::<F> as *const (),
                2 => in_place::<F, [$register; 2]> as *const (),
                4 => in_place::<F, [[$register; 2]; 2]> as *const (),
                _ => return None,
            }
        }};
    }
    let address = match (operand.register_bytes, operand.lane_bytes) {
        (32, 4) => compiled!("avx2,fma", __m256),
        (32, 8) => compiled!("avx2,fma", __m256d),
        (64, 4) => compiled!("avx512f,avx512dq", __m512),
        (64, 8) => compiled!("avx512f,avx512dq", __m512d),
        _ => return None,
    };
    Some(address.expose_provenance())
}
