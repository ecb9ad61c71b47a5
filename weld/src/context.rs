//! Where programs run, and their results live.

use std::cell::{RefCell, RefMut};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use weld_data::{Fault, fork};
use weld_runtime::{Budget, Crew, Drill, Grain, Heap, Order, prepare_blocks};

use crate::{Error, ErrorKind};

/// How the runs of a [`Context`] use the machine. No setting changes what a program means.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// The most threads a run may use; 0 counts as 1. By default all CPUs, but then C functions are
    /// called from one thread only. A number above 1 lets several threads call them at once.
    pub threads: Option<usize>,
    /// The most bytes the context may hold. By default 80% of the memory that the process may use.
    /// `usize::MAX` sets no limit.
    pub memory_limit: Option<usize>,
    /// How finely loops are divided among threads. Only tests need to change it.
    pub grain: Grain,
}

/// Owns the memory that runs allocate. Results borrow from it, and pile up in it until it is
/// cleared or dropped. It can move between threads, but serves one at a time.
///
/// ```
/// use weld::{Context, ErrorKind, Module, Settings};
///
/// let module = Module::compile("|n: i64| map(rangeiter(0L, n, 1L), |i| i * i)")?;
/// let mut context =
///     Context::with_settings(Settings { memory_limit: Some(1 << 20), ..Settings::default() });
///
/// let error = module.run::<&[i64]>(&context, (1_000_000i64,)).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::OutOfMemory);
///
/// assert_eq!(module.run::<&[i64]>(&context, (4i64,))?, [0, 1, 4, 9]);
/// assert!(context.memory_usage() > 0);
/// context.clear();
/// assert_eq!(context.memory_usage(), 0);
/// # Ok::<(), weld::Error>(())
/// ```
pub struct Context {
    heap: RefCell<Heap>,
    threads: usize,
    expected: RefCell<Vec<usize>>,
    pub(crate) budget: Arc<Budget>,
    canceller: Canceller,
    /// Whether a cancellation also stops later runs, until it is withdrawn.
    pub(crate) stays_cancelled: bool,
}

impl Context {
    /// A context with the default [`Settings`].
    pub fn new() -> Context {
        Context::with_settings(Settings::default())
    }

    /// A context that holds nothing yet. It starts no thread.
    pub fn with_settings(settings: Settings) -> Context {
        let machine = weld_runtime::Settings::default();
        let heap = Heap::new(weld_runtime::Settings {
            threads: settings.threads.unwrap_or(machine.threads).max(1),
            memory_limit: settings.memory_limit.unwrap_or(machine.memory_limit),
            parallel_host_calls: settings.threads.is_some_and(|threads| threads > 1),
            grain: settings.grain,
        });
        Context {
            threads: heap.settings().threads,
            expected: RefCell::default(),
            budget: heap.budget().clone(),
            canceller: Canceller {
                compiled: heap.canceller().clone(),
                interpreted: Arc::default(),
            },
            stays_cancelled: false,
            heap: RefCell::new(heap),
        }
    }

    /// The number of bytes that the context holds now, which is what the memory limit applies to.
    pub fn memory_usage(&self) -> usize {
        self.budget.used()
    }

    /// A handle with which other threads can stop this context's runs.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    /// Calls `work` with each number below `count`, on the threads that a run would have. Each
    /// thread starts on the same numbers every time.
    pub fn share(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        Crew::new(self.threads).share_in(Order::ByBlock, count, work);
    }

    /// The same as a run: it ends early, and fails, if it is cancelled.
    pub fn try_share(&self, count: usize, work: &(dyn Fn(usize) + Sync)) -> Result<(), Error> {
        let canceller = self.begin_program()?.canceller().clone();
        self.share(count, &|number| {
            if !canceller.is_cancelled() {
                work(number);
            }
        });
        if canceller.is_cancelled() { Err(Fault::Cancelled.into()) } else { Ok(()) }
    }

    /// Tells the bytes of each large result of the next evaluation. If that has to compile, an idle
    /// thread gets their memory from the system meanwhile.
    pub fn expect_results(&self, sizes: impl IntoIterator<Item = usize>) {
        self.expected.replace(sizes.into_iter().collect());
    }

    /// Does slow work on this thread, while another prepares for the expected results.
    pub(crate) fn while_preparing<T>(&self, work: impl FnOnce() -> T) -> T {
        let (sizes, is_done, budget) = (self.expected.take(), AtomicBool::new(false), &self.budget);
        thread::scope(|scope| {
            if self.threads > 1 && !sizes.is_empty() {
                let prepare = fork::hand_on(|| prepare_blocks(&sizes, budget, &is_done));
                // Without it, the run maps the pages itself.
                _ = thread::Builder::new().spawn_scoped(scope, prepare);
            }
            let outcome = work();
            is_done.store(true, Relaxed);
            outcome
        })
    }

    /// Frees the results of all runs so far.
    pub fn clear(&mut self) {
        self.heap.get_mut().clear();
    }

    /// The most threads that a run uses.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// For tests: makes the step with this number fail in compiled code, counting from 1 and from
    /// now; 0 calls the drill off. Gives what was left of the countdown before.
    #[doc(hidden)]
    pub fn drill(&self, drill: Drill, step: u32) -> u32 {
        self.heap.borrow().drill(drill, step)
    }

    /// An empty context with the same threads and a limit of the same size.
    pub(crate) fn sibling(&self) -> Context {
        let weld_runtime::Settings { threads, memory_limit, grain, .. } =
            *self.heap.borrow().settings();
        Context::with_settings(Settings {
            threads: Some(threads),
            memory_limit: Some(memory_limit),
            grain,
        })
    }

    /// The heap, for the length of one run. Only a C function of another run can find it taken.
    pub(crate) fn begin_run(&self) -> Result<RefMut<'_, Heap>, Error> {
        let busy =
            |_| Error::new(ErrorKind::Configuration, "the context is in the middle of a run");
        self.heap.try_borrow_mut().map_err(busy)
    }

    /// The same for a run that can be cancelled.
    pub(crate) fn begin_program(&self) -> Result<RefMut<'_, Heap>, Error> {
        let heap = self.begin_run()?;
        if self.stays_cancelled {
            heap.canceller().begin_run()
        } else {
            heap.canceller().reset()
        }
        Ok(heap)
    }

    /// The interpreter's stop signal, lowered for a new run.
    pub(crate) fn interpreter_signal(&self) -> &AtomicBool {
        self.canceller.interpreted.store(false, Relaxed);
        &self.canceller.interpreted
    }
}

impl Default for Context {
    fn default() -> Context {
        Context::new()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("memory", &self.budget).finish_non_exhaustive()
    }
}

/// Stops the runs of one [`Context`], from any thread.
///
/// ```
/// use weld::{Context, ErrorKind, Module};
///
/// let endless = Module::compile("|x: i64| iterate(x, |x| {x * 3L, x != 0L})")?;
/// let context = Context::new();
/// let canceller = context.canceller();
/// let run = std::thread::spawn(move || endless.run::<i64>(&context, (1i64,)));
/// while !run.is_finished() {
///     canceller.cancel();
///     std::thread::yield_now();
/// }
/// assert_eq!(run.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), weld::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Canceller {
    pub(crate) compiled: weld_runtime::Canceller,
    interpreted: Arc<AtomicBool>,
}

impl Canceller {
    /// Makes the run in progress, if there is one, fail soon with [`ErrorKind::Cancelled`]. Later
    /// runs are not affected. A signal handler may call this.
    pub fn cancel(&self) {
        self.compiled.cancel();
        self.interpreted.store(true, Relaxed);
    }
}

/// A heap without a limit, for laying out values that are the host's.
pub(crate) fn scratch_heap() -> Heap {
    Heap::new(weld_runtime::Settings { memory_limit: usize::MAX, ..Default::default() })
}
