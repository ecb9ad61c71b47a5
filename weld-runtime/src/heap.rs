//! The owner of results, in which programs run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use weld_data::fork::Lazy;
use weld_data::{Fault, Type, Value};

use crate::abi::{Kernel, RESULT_ARENA, ROWS_THAT_FILL_THE_CORES, Tables};
use crate::cpu;
use crate::drill::Drill;
use crate::keyed::KeyedGrain;
use crate::marshal::{adopt, write_value};
use crate::memory::{Arena, Blocks, Budget, usable_memory};
use crate::raw::{self, Shared};
use crate::task::{CANCELLED, DRILL_STEP, Run, SOME_PIECE_FAILED, Task};
use crate::threads::Crew;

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
    shares_blocks: bool,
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

    /// Gives each allocation a block of its own, so that a [`Drill`] can refuse it, and a sanitizer
    /// sees its ends.
    pub fn with_separate_blocks(self) -> Grain {
        Grain { shares_blocks: false, ..self }
    }
}

/// Why a run failed, and the number of the site in the generated code, if it has one.
#[derive(Debug)]
pub struct Failure {
    pub fault: Fault,
    pub site: Option<usize>,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Failure {
        Failure { fault, site: None }
    }
}

/// Stops the run in progress in a heap. It may be used from any thread, or a signal handler.
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<AtomicU32>);

impl Canceller {
    pub fn cancel(&self) {
        self.0.fetch_or(CANCELLED, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed) & CANCELLED != 0
    }

    /// The word that generated code polls. Its lowest bit is set once this has cancelled.
    pub fn signal(&self) -> &AtomicU32 {
        &self.0
    }

    /// Clears what an earlier run has left in the signal, but keeps a request to stop.
    pub fn begin_run(&self) {
        self.0.fetch_and(!SOME_PIECE_FAILED, Relaxed);
    }

    /// Forgets any earlier request. A run that starts without this is cancelled by one.
    pub fn reset(&self) {
        self.0.fetch_and(!(CANCELLED | SOME_PIECE_FAILED), Relaxed);
    }
}

/// Holds what the results of its runs can reach, until it is dropped.
pub struct Heap {
    settings: Settings,
    results: Arena,
    /// Results may point into the constants of the programs that made them.
    programs: Vec<Arc<Tables>>,
    canceller: Canceller,
}

impl Heap {
    pub fn new(settings: Settings) -> Heap {
        let budget = Budget::new(settings.memory_limit);
        let budget = if settings.grain.shares_blocks { budget } else { budget.without_chunks() };
        let results = Arena::new(&Arc::new(budget));
        Heap { settings, results, programs: Vec::new(), canceller: Canceller::default() }
    }

    /// An empty heap with the same settings and the same canceller.
    pub fn sibling(&self) -> Heap {
        Heap { canceller: self.canceller.clone(), ..Heap::new(self.settings.clone()) }
    }

    /// An empty heap for one of the threads that work for this one. It counts against the same limit.
    pub fn for_one_thread(&self) -> Heap {
        let settings = Settings { threads: 1, ..self.settings.clone() };
        Heap { settings, results: Arena::new(self.budget()), ..self.sibling() }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// As many threads as a run may use.
    pub fn crew(&self) -> Crew {
        Crew::new(self.settings.threads)
    }

    pub fn bytes_held(&self) -> usize {
        self.results.budget().used()
    }

    /// The count of the bytes held, which can be read during a run too.
    pub fn budget(&self) -> &Arc<Budget> {
        self.results.budget()
    }

    /// Frees the results of all runs so far.
    pub fn clear(&mut self) {
        self.results = Arena::new(self.budget());
        self.programs.clear();
    }

    /// Gives away the memory of all results so far, but not the constants that they may point to.
    /// It counts against the limit until it is freed.
    pub fn take_results(&mut self) -> Blocks {
        let empty = Arena::new(self.budget());
        self.programs.clear();
        std::mem::replace(&mut self.results, empty).into_blocks()
    }

    pub fn canceller(&self) -> &Canceller {
        &self.canceller
    }

    /// Makes the step with this number fail, counting from 1 and from now; 0 calls the drill off.
    /// Gives what was left of the countdown before.
    pub fn drill(&self, drill: Drill, step: u32) -> u32 {
        match drill {
            Drill::Allocation => self.budget().countdown.swap(step, Relaxed),
            Drill::Cancellation => self.canceller.0.swap(step * DRILL_STEP, Relaxed) / DRILL_STEP,
        }
    }

    /// Lays out a copy of `value` here, and gives its address. A failure leaves nothing behind.
    ///
    /// # Panics
    /// If the value is not of type `ty`.
    pub fn store(&mut self, ty: Type, value: &Value) -> Result<*const u8, Fault> {
        let mut arena = Arena::new(self.budget());
        let at = arena.allocate(1, ty.size())?;
        // SAFETY: the room was just allocated.
        unsafe { write_value(&mut arena, ty, value, at)? };
        self.results.absorb(&mut arena);
        Ok(at)
    }

    /// Copies the value at `from` here with all that it points to, and gives the copy's address.
    ///
    /// # Safety
    /// It is a live value of type `ty` that holds no builder.
    pub unsafe fn copy(&mut self, ty: Type, from: *const u8) -> Result<*const u8, Fault> {
        let mut arena = Arena::new(self.budget());
        let at = arena.allocate(1, ty.size())?;
        // SAFETY: the room was just allocated, and the caller answers for the value.
        unsafe {
            raw::copy(from, at, ty.size());
            adopt(&mut arena, ty, at)?;
        }
        self.results.absorb(&mut arena);
        Ok(at)
    }

    /// Runs a program and gives the address of its result. A failed run leaves nothing behind.
    ///
    /// # Safety
    /// `program` was generated with `tables` and gives a value of type `result`. `arguments` points
    /// to valid arguments for it, which stay alive and unchanged while the result is in use.
    pub unsafe fn run(
        &mut self,
        program: Kernel,
        tables: &Arc<Tables>,
        arguments: *const u8,
        result: Type,
    ) -> Result<*const u8, Failure> {
        let constants: Vec<_> =
            tables.constants.iter().map(|words| Shared::new(words.as_ptr().cast())).collect();
        let budget = self.results.budget().clone();
        let run = Run {
            tables,
            constants: &constants,
            settings: &self.settings,
            budget: &budget,
            signal: &self.canceller.0,
            crew: self.crew(),
        };
        let mut task = Task::new(&run, tables.arenas);
        let mut value = Vec::<u64>::with_capacity(result.size().div_ceil(8));
        // SAFETY: passed on from the caller, and `value` has room for the result.
        unsafe { task.call(program, arguments, value.as_mut_ptr().cast(), 0, 0)? };
        let room = self.results.allocate(1, result.size())?;
        // SAFETY: both hold a result.
        unsafe { raw::copy(value.as_ptr().cast(), room, result.size()) };
        self.results.absorb(&mut task.arenas[RESULT_ARENA]);
        if !constants.is_empty() && !self.programs.iter().any(|kept| Arc::ptr_eq(kept, tables)) {
            self.programs.push(tables.clone());
        }
        Ok(room)
    }
}
