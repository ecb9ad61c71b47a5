//! The threads of one run: the caller, and helpers borrowed from a rayon pool.
//!
//! The thread that shares out work does that work itself until help arrives, and waits only for
//! shares that a helper has begun. So sharing costs one wake-up call, where a rayon scope would
//! wait for a sleeping worker, and a run never uses more threads than it was given.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, ThreadPoolBuilder, Yield};
use weld_data::{FloatModes, fork};

/// About what waking a sleeping thread takes. Shorter work is done alone, and a thread that waits
/// for others spins for this long before it sleeps.
const WAKE_TIME: Duration = Duration::from_micros(40);
/// How long a helper stays awake for the next loop or the next run.
const LINGER_TIME: Duration = Duration::from_millis(1);
/// Generated code may keep large frames, and a C function that it calls may too.
const STACK_BYTES: usize = 16 << 20;
/// Rayon starts all threads of a pool at once, however few shares there are.
const MOST_THREADS: usize = 512;

thread_local! {
    /// The job that this thread is working on.
 static CURRENT: RefCell<Option<Arc<Job>>> = const { RefCell::new(None) };
    static IS_LINGERING: Cell<bool> = const { Cell::new(false) };
}

pub struct Crew {
    threads: usize,
    board: OnceLock<Arc<Board>>,
}

#[derive(Default)]
struct Board {
    state: Mutex<BoardState>,
    /// Counts postings and completions, for threads that spin instead of waiting on `changed`.
    events: AtomicUsize,
    changed: Condvar,
}

#[derive(Default)]
struct BoardState {
    /// Oldest first.
    jobs: Vec<Arc<Job>>,
    helpers: usize,
    /// Waking costs a system call even if no one waits.
    sleepers: usize,
}

struct Job {
    /// Borrowed from the owner, which waits until every claimed share is done.
    work: *const (dyn Fn(usize) + Sync),
    /// The job of which a share posted this one.
    parent: Option<Arc<Job>>,
    /// The owner's. A helper's own are those of whichever thread made the pool.
    modes: FloatModes,
    count: usize,
    /// The shares that are not claimed. Each thread starts on a block of its own.
    blocks: Box<[Block]>,
    done: AtomicUsize,
    panicked: AtomicBool,
}

struct Block {
    next: AtomicUsize,
    end: usize,
}

/// Which thread starts on which shares.
#[derive(Clone, Copy)]
pub enum Order {
    /// All take the first that is left.
    InTurn,
    /// Each takes the same part as in the last loop, which may still be in its cache.
    ByBlock,
}

// SAFETY: `work` is `Sync`, and is called only for a claimed share, while its owner waits.
unsafe impl Send for Job {}
// SAFETY: as for `Send`.
unsafe impl Sync for Job {}

impl Crew {
    pub fn new(threads: usize) -> Crew {
        Crew { threads: threads.clamp(1, MOST_THREADS), board: OnceLock::new() }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Calls `work` with each number below `count`, starting them in order.
    pub fn share(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        self.share_from(0, count, Order::InTurn, work);
    }

    pub fn share_in(&self, order: Order, count: usize, work: &(dyn Fn(usize) + Sync)) {
        self.share_from(0, count, order, work);
    }

    /// Calls `work` with parts of `0..len` that have `step` numbers each, but for the last.
    pub fn share_range(&self, len: usize, step: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
        self.share(len.div_ceil(step), &|share| work(share * step..len.min((share + 1) * step)));
    }

    /// As [`Crew::share`], for work of unknown length. If it was quick last time, it starts alone.
    pub fn share_if_slow(
        &self,
        order: Order,
        count: usize,
        was_quick: &AtomicBool,
        work: &(dyn Fn(usize) + Sync),
    ) {
        let (start, mut next) = (Instant::now(), 0);
        if was_quick.load(Relaxed) {
            while next < count && start.elapsed() < WAKE_TIME {
                work(next);
                next += 1;
            }
        }
        self.share_from(next, count, order, work);
        was_quick.store(start.elapsed() < WAKE_TIME, Relaxed);
    }

    fn share_from(&self, first: usize, count: usize, order: Order, work: &(dyn Fn(usize) + Sync)) {
        if self.threads == 1 || count - first < 2 {
            return (first..count).for_each(work);
        }
        let blocks = match order {
            Order::InTurn => 1,
            Order::ByBlock => self.threads.min(count),
        };
        let edge = |block: usize| (block * count / blocks).max(first);
        let job = Arc::new(Job {
            // SAFETY: only the lifetime changes. This function returns once all shares are done.
            work: unsafe { std::mem::transmute::<&_, &'static (dyn Fn(usize) + Sync)>(work) },
            parent: CURRENT.with_borrow(Clone::clone),
            modes: FloatModes::current(),
            count,
            blocks: (0..blocks)
                .map(|block| Block { next: edge(block).into(), end: edge(block + 1) })
                .collect(),
            done: AtomicUsize::new(first),
            panicked: AtomicBool::new(false),
        });
        let board = self.board.get_or_init(Arc::default);
        board.post(&job, self.threads - 1);
        board.work_on(&job, 0);
        board.wait_for(&job);
        assert!(!job.panicked.load(Relaxed), "a share of parallel work panicked");
    }
}

impl Board {
    fn lock(&self) -> MutexGuard<'_, BoardState> {
        super::lock(&self.state)
    }

    fn announce(&self, state: &MutexGuard<'_, BoardState>) {
        self.events.fetch_add(1, Relaxed);
        if state.sleepers > 0 {
            self.changed.notify_all();
        }
    }

    fn post(self: &Arc<Board>, job: &Arc<Job>, most_helpers: usize) {
        let mut state = self.lock();
        state.jobs.push(job.clone());
        self.announce(&state);
        let wanted = (most_helpers - state.helpers).min(job.count - 1);
        let Some(pool) = (wanted > 0).then(|| pool(most_helpers)).flatten() else { return };
        state.helpers += wanted;
        drop(state);
        for _ in 0..wanted {
            let board = self.clone();
            pool.spawn(move || {
                board.help();
                drop(board);
                linger();
            });
        }
    }

    /// The owner starts with the first block, so it never runs a share while an earlier one waits.
    fn work_on(&self, job: &Arc<Job>, own_block: usize) {
        let outer = CURRENT.replace(Some(job.clone()));
        let (earlier, later) = job.blocks.split_at(own_block % job.blocks.len());
        for share in
            later.iter().chain(earlier).flat_map(|block| std::iter::from_fn(|| block.claim()))
        {
            // SAFETY: this share is claimed and not done, so the owner is still waiting.
            let work = AssertUnwindSafe(|| unsafe { (*job.work)(share) });
            if job.modes.during(|| panic::catch_unwind(work)).is_err() {
                job.panicked.store(true, Relaxed);
            }
            if job.done.fetch_add(1, Release) + 1 == job.count {
                self.announce(&self.lock());
            }
        }
        CURRENT.set(outer);
    }

    /// A helper's life: it leaves when there is no work.
    fn help(&self) {
        let own_block = rayon_core::current_thread_index().map_or(0, |index| index + 1);
        loop {
            let mut state = self.lock();
            let Some(job) = state.open_jobs().next().cloned() else { return state.helpers -= 1 };
            drop(state);
            self.work_on(&job, own_block);
        }
    }

    /// Waits for the shares that others have begun, and meanwhile helps with the jobs that
    /// those post. Any other work comes later in the program, and might never end.
    fn wait_for(&self, job: &Arc<Job>) {
        let mut has_spun = false;
        loop {
            let mut state = self.lock();
            if job.done.load(Acquire) == job.count {
                return state.jobs.retain(|posted| !Arc::ptr_eq(posted, job));
            }
            let nested = state.open_jobs().find(|open| open.is_nested_in(job)).cloned();
            if let Some(nested) = nested {
                drop(state);
                self.work_on(&nested, 0);
            } else if has_spun {
                state.sleepers += 1;
                self.changed.wait(state).unwrap_or_else(PoisonError::into_inner).sleepers -= 1;
            } else {
                has_spun = !self.spin(state);
            }
        }
    }

    /// Lets go of the board and watches it briefly. Tells whether anything happened.
    fn spin(&self, state: MutexGuard<'_, BoardState>) -> bool {
        let (seen, start) = (self.events.load(Relaxed), Instant::now());
        drop(state);
        while start.elapsed() < WAKE_TIME {
            if self.events.load(Relaxed) != seen {
                return true;
            }
            std::thread::yield_now();
        }
        false
    }
}

impl BoardState {
    fn open_jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        self.jobs
            .iter()
            .filter(|job| job.blocks.iter().any(|block| block.next.load(Relaxed) < block.end))
    }
}

impl Block {
    fn claim(&self) -> Option<usize> {
        Some(self.next.fetch_add(1, Relaxed)).filter(|&share| share < self.end)
    }
}

impl Job {
    fn is_nested_in(&self, outer: &Arc<Job>) -> bool {
        std::iter::successors(self.parent.as_ref(), |job| job.parent.as_ref())
            .any(|job| Arc::ptr_eq(job, outer))
    }
}

/// Keeps a thread of the pool awake, and running whatever is spawned, until it has been idle a while.
fn linger() {
    if IS_LINGERING.replace(true) {
        return;
    }
    let mut idle_since = Instant::now();
    while idle_since.elapsed() < LINGER_TIME {
        match rayon_core::yield_now() {
            Some(Yield::Executed) => idle_since = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
    IS_LINGERING.set(false);
}

/// The process's pool, with at least `threads` threads unless the system refuses them.
fn pool(threads: usize) -> Option<Arc<ThreadPool>> {
    static POOL: fork::Mutex<Option<(u32, Arc<ThreadPool>)>> = fork::Mutex::new(None);
    let mut current = POOL.lock();
    let process = std::process::id();
    // After a fork the parent's threads are gone, and their pool cannot even be shut down.
    std::mem::forget(current.take_if(|(owner, _)| *owner != process));
    if current.as_ref().is_none_or(|(_, pool)| pool.current_num_threads() < threads) {
        let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
        if let Ok(pool) = builder.thread_name(|index| format!("weld-{index}")).build() {
            *current = Some((process, Arc::new(pool)));
        }
    }
    current.as_ref().map(|(_, pool)| pool.clone())
}
