//! Counts of what the lazy graph has done in this process.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What the lazy graph has done since the process began. [`Module`](crate::Module)s do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Fragments that were checked, rather than found among the checked ones.
    pub checks: u64,
    /// Programs that were compiled.
    pub compiles: u64,
    /// Programs that were found in memory.
    pub hits: u64,
    /// Programs that were loaded from the cache on disk.
    pub disk_hits: u64,
    /// Programs that were run.
    pub runs: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Event {
    Check,
    Compile,
    Hit,
    DiskHit,
    Run,
}

static COUNTS: [AtomicU64; 5] = [const { AtomicU64::new(0) }; 5];

impl Event {
    pub fn count(self) {
        COUNTS[self as usize].fetch_add(1, Relaxed);
    }
}

/// The counts so far.
pub fn stats() -> Stats {
    let so_far = |event: Event| COUNTS[event as usize].load(Relaxed);
    Stats {
        checks: so_far(Event::Check),
        compiles: so_far(Event::Compile),
        hits: so_far(Event::Hit),
        disk_hits: so_far(Event::DiskHit),
        runs: so_far(Event::Run),
    }
}
