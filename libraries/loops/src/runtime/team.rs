//! The threads of a run, and the way to stop them all.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use weld::native;
use weld::{Canceller, Context, Settings};

/// A few times what it takes to wake a thread, or to start a Weld program.
const LEAST_GAIN: f64 = 15e3;

/// What one run may use.
pub struct Team {
    context: Context,
    settings: Settings,
    interrupter: Interrupter,
    /// One for each thread, made at the first divided loop.
    members: OnceLock<Box<[Mutex<Context>]>>,
    /// Whether every loop that can be divided is, whether or not that pays.
    pub(crate) is_eager: bool,
}

/// Interrupts the run of a [`Team`], from any thread or a signal handler.
#[derive(Clone)]
pub struct Interrupter(Arc<(Canceller, OnceLock<Box<[Canceller]>>)>);

impl Interrupter {
    /// Makes the run ask its host soon whether to go on.
    pub fn interrupt(&self) {
        self.0.0.cancel();
        self.members().iter().for_each(Canceller::cancel);
    }

    pub(crate) fn lead(&self) -> &Canceller {
        &self.0.0
    }

    pub(crate) fn members(&self) -> &[Canceller] {
        self.0.1.get().map_or(&[], |members| members)
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        native::signal(self.lead()).load(Relaxed) & 1 != 0
    }
}

impl Team {
    /// It starts no thread. An eager one divides every loop that it can, which only tests want.
    pub fn new(settings: Settings, is_eager: bool) -> Team {
        let context = native::lasting_context(settings);
        let interrupter = Interrupter(Arc::new((context.canceller(), OnceLock::new())));
        Team { context, settings, interrupter, members: OnceLock::new(), is_eager }
    }

    /// A handle that stops its runs.
    pub fn interrupter(&self) -> &Interrupter {
        &self.interrupter
    }

    /// The nanoseconds that dividing a loop must be expected to save.
    pub(crate) fn least_gain(&self) -> f64 {
        if self.is_eager { f64::NEG_INFINITY } else { LEAST_GAIN }
    }

    /// It has all the threads.
    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    /// A context with all the threads that an interrupt also stops, and then one for each thread.
    pub(crate) fn members(&self) -> &[Mutex<Context>] {
        self.members.get_or_init(|| {
            let threads = self.context.threads();
            let with = |threads| {
                native::lasting_context(Settings { threads: Some(threads), ..self.settings })
            };
            let members: Vec<_> = [threads].into_iter().chain(vec![1; threads]).map(with).collect();
            self.interrupter.0.1.get_or_init(|| members.iter().map(Context::canceller).collect());
            members.into_iter().map(Mutex::new).collect()
        })
    }

    pub(crate) fn resume(&self) {
        native::withdraw(self.interrupter.lead());
    }
}

/// An address that threads share. Whoever uses it argues why that is safe.
#[derive(Clone, Copy)]
pub struct Sent(pub *mut u8);

// SAFETY: it is only an address.
unsafe impl Send for Sent {}
// SAFETY: as for `Send`.
unsafe impl Sync for Sent {}

impl Sent {
    pub fn get(self) -> *mut u8 {
        self.0
    }
}

pub(crate) static COMPILES: AtomicU64 = AtomicU64::new(0);
pub(crate) static RUNS: AtomicU64 = AtomicU64::new(0);
pub(crate) static PARALLEL_LOOPS: AtomicU64 = AtomicU64::new(0);

/// What this process has done so far.
#[derive(Clone, Copy, Debug)]
pub struct Stats {
    /// Programs and parallel forms of their loops.
    pub compiles: u64,
    /// Calls of compiled programs.
    pub runs: u64,
    /// How often a loop ran in several pieces.
    pub parallel_loops: u64,
}

/// The counts now.
pub fn stats() -> Stats {
    let [compiles, runs, parallel_loops] =
        [&COMPILES, &RUNS, &PARALLEL_LOOPS].map(|it| it.load(Relaxed));
    Stats { compiles, runs, parallel_loops }
}
