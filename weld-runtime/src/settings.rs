//! How runs use the machine, and how finely their loops are divided.

use weld_data::fork::Lazy;

use crate::abi::ROWS_THAT_FILL_THE_CORES;
use crate::cpu;
use crate::keyed::KeyedGrain;
use crate::memory::usable_memory;

/// How runs use the machine. No setting changes what a program means.
#[derive(Clone, Debug)]
pub struct Settings {
    pub threads: usize,
    /// The most bytes that the heap may hold.
    pub memory_limit: usize,
    /// Whether C functions may be called from several threads.
    pub parallel_host_calls: bool,
    pub grain: Grain,
}

impl Default for Settings {
    /// All CPUs, and 80% of the memory that the process may use.
    fn default() -> Settings {
        static CPUS: Lazy<usize> =
            Lazy::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        let (threads, memory_limit) =
            (*CPUS, usable_memory().map_or(usize::MAX, |bytes| bytes / 5 * 4));
        Settings { threads, memory_limit, parallel_host_calls: false, grain: Grain::default() }
    }
}

/// How finely loops are divided. Costs are estimates, in picoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Grain {
    pub(crate) segment_cost: u64,
    /// The least work that is worth another thread.
    pub(crate) piece_cost: u64,
    /// A nest of loops with fewer rows than this shares out its inner loops too.
    pub(crate) split_inner_below: usize,
    /// Whether segments hold whole vectors, and a vecmerger's size limits its copies.
    pub(crate) whole_vectors: bool,
    /// The bytes of dead `iterate` states that are not yet worth a collection.
    pub(crate) garbage: usize,
    /// The bytes from which a map's output would leave the caches before it is read again.
    pub(crate) stream_from: usize,
    long_from: usize,
    /// Whether small allocations share blocks.
    pub(crate) shares_blocks: bool,
    /// What tiles take a core's cache to hold, if not what it does.
    cache_bytes: Option<usize>,
    pub(crate) keyed: KeyedGrain,
}

impl Default for Grain {
    fn default() -> Grain {
        Grain {
            segment_cost: 5_000_000,
            piece_cost: 25_000_000,
            split_inner_below: ROWS_THAT_FILL_THE_CORES,
            whole_vectors: true,
            garbage: 128 << 10,
            stream_from: 24 << 20,
            long_from: 1 << 19,
            shares_blocks: true,
            cache_bytes: None,
            keyed: KeyedGrain::default(),
        }
    }
}

impl Grain {
    /// The elements of input from which a run is worth compiling a variant of its program.
    pub fn long_from(&self) -> usize {
        self.long_from
    }

    /// The size of a core's own cache.
    pub fn cache_bytes(&self) -> usize {
        self.cache_bytes.unwrap_or_else(cpu::cache_bytes)
    }

    /// Divides even the shortest loops, so that small tests reach every path of the runtime.
    /// `variant` picks one of many such divisions.
    pub fn tiny(variant: u64) -> Grain {
        Grain {
            segment_cost: 500 << (variant % 8),
            piece_cost: 1,
            split_inner_below: [0, 0, 8, 64][(variant / 8 % 4) as usize],
            whole_vectors: false,
            garbage: 0,
            stream_from: 0,
            long_from: [0, usize::MAX][(variant / 32 % 2) as usize],
            shares_blocks: true,
            cache_bytes: Some(512 << (variant / 64 % 6)),
            keyed: KeyedGrain::tiny(variant >> 32),
        }
    }

    /// Gives each allocation a block of its own, so that a [`Drill`](crate::Drill) can refuse it, and a sanitizer
    /// sees its ends.
    pub fn with_separate_blocks(self) -> Grain {
        Grain { shares_blocks: false, ..self }
    }
}
