//! Running a loop in the form that was compiled for this CPU's vectors.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

use weld_data::fork::Lazy;

pub const CACHE_LINE: usize = 64;

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(Level);

/// x86-64, x86-64-v3 or x86-64-v4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Baseline,
    Avx2,
    Avx512,
}

impl Cpu {
    pub fn host() -> Cpu {
        macro_rules! has {
            ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        static HOST: Lazy<Level> = Lazy::new(|| {
            let allows_avx512 =
                std::env::var_os("WELD_NO_AVX512").is_none_or(|it| it.is_empty() || it == "0");
            if !has!("avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt", "movbe", "popcnt") {
                Level::Baseline
            } else if allows_avx512
                && has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
            {
                Level::Avx512
            } else {
                Level::Avx2
            }
        });
        Cpu(*HOST)
    }

    /// The host's, or the one with this rank from the baseline up if that is narrower.
    pub(crate) fn at_most(rank: usize) -> Cpu {
        Cpu([Level::Baseline, Level::Avx2, Level::Avx512][rank].min(Cpu::host().0))
    }

    /// Whatever is inlined into `work` uses this instruction set, and sees it as a constant.
    #[inline(always)]
    pub(crate) fn run<T>(self, work: impl FnOnce(Cpu) -> T) -> T {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_avx512<T>(work: impl FnOnce(Cpu) -> T) -> T {
            work(Cpu(Level::Avx512))
        }
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(work: impl FnOnce(Cpu) -> T) -> T {
            work(Cpu(Level::Avx2))
        }
        #[inline(never)]
        fn with_baseline<T>(work: impl FnOnce(Cpu) -> T) -> T {
            work(Cpu(Level::Baseline))
        }
        // SAFETY: a `Cpu` is never made with a level above the host's.
        unsafe {
            match self.0 {
                Level::Avx512 => with_avx512(work),
                Level::Avx2 => with_avx2(work),
                Level::Baseline => with_baseline(work),
            }
        }
    }

    #[inline(always)]
    pub(crate) fn has_avx512(self) -> bool {
        self.0 == Level::Avx512
    }

    #[inline(always)]
    pub fn level(self) -> Level {
        self.0
    }
}

/// The bytes of a core's second-level cache.
pub(crate) fn cache_bytes() -> usize {
    /// The least that any CPU with AVX2 has, for when the C library cannot tell.
    const SMALLEST: usize = 256 << 10;
    static BYTES: Lazy<usize> = Lazy::new(|| {
        // SAFETY: it only reads, and answers a name that it does not know with -1.
        let bytes = unsafe { libc::sysconf(libc::_SC_LEVEL2_CACHE_SIZE) };
        usize::try_from(bytes).unwrap_or(0).max(SMALLEST)
    });
    *BYTES
}

/// Memory beyond this size is fetched for a whole batch before it is read.
pub const CACHE_BYTES: usize = 512 << 10;

#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch accepts any address, and every x86-64 has it.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}
