//! What one thread needs while it runs generated code.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use weld_data::Fault;

use crate::abi::{Kernel, Tables};
use crate::drill::count_down;
use crate::heap::Failure;
use crate::memory::{Arena, Budget};
use crate::raw::Shared;
use crate::settings::Settings;
use crate::threads::Crew;

/// Bits of the stop signal.
pub const CANCELLED: u32 = 1;
pub const SOME_PIECE_FAILED: u32 = 2;
/// The other bits count down to a drill's cancellation, in steps of this.
pub const DRILL_STEP: u32 = 4;

/// What all tasks of a run share.
pub struct Run<'a> {
    pub tables: &'a Tables,
    pub constants: &'a [Shared],
    pub settings: &'a Settings,
    pub budget: &'a Arc<Budget>,
    pub signal: &'a AtomicU32,
    pub crew: Crew,
}

/// The whole run, or a piece of one of its loops.
#[repr(C)]
pub struct Task<'a> {
    pub(crate) signal: &'a AtomicU32,
    pub(crate) constants: *const Shared,
    pub(crate) run: &'a Run<'a>,
    /// Generated code allocates in them by number.
    pub(crate) arenas: Vec<Arena>,
    /// The product of the lengths of the parallel loops around it.
    pub(crate) breadth: usize,
    pub(crate) piece: usize,
    siblings: Option<&'a Siblings<'a>>,
    /// Left by a runtime call for the generated code that is about to return.
    pub(crate) failure: Option<Failure>,
}

/// The pieces into which a task has divided some work.
pub struct Siblings<'a> {
    run: &'a Run<'a>,
    arena_count: usize,
    breadth: usize,
    first_failed: AtomicUsize,
    parent: Option<Place<'a>>,
}

impl<'a> Task<'a> {
    pub(crate) fn new(run: &'a Run<'a>, arena_count: usize) -> Task<'a> {
        Task {
            signal: run.signal,
            constants: run.constants.as_ptr(),
            run,
            arenas: (0..arena_count).map(|_| Arena::new(run.budget)).collect(),
            breadth: 1,
            piece: 0,
            siblings: None,
            failure: None,
        }
    }

    /// Calls generated code, and gives its status unless that is a failure.
    ///
    /// # Safety
    /// The kernel belongs to the running program and expects these arguments.
    #[inline]
    pub(crate) unsafe fn call(
        &mut self,
        kernel: Kernel,
        env: *const u8,
        data: *mut u8,
        low: i64,
        high: i64,
    ) -> Result<i32, Failure> {
        // SAFETY: passed on from the caller. Generated code never unwinds.
        let status = unsafe { kernel(self, env, data, low, high) };
        if status > 0 { Err(self.take_failure(status as usize)) } else { Ok(status) }
    }

    #[cold]
    fn take_failure(&mut self, site: usize) -> Failure {
        let unexplained = || Fault::Internal("generated code failed without a cause".into()).into();
        let mut failure = self.failure.take().unwrap_or_else(unexplained);
        failure.site.get_or_insert(site);
        failure
    }

    pub(crate) fn threads_for(&self, calls_host: bool) -> usize {
        if calls_host && !self.run.settings.parallel_host_calls {
            1
        } else {
            self.run.crew.threads()
        }
    }

    /// Fails if the run was cancelled, or if work that comes before this task's has failed. The
    /// earlier failure is then the one reported, so it is the same at any thread count.
    #[inline]
    pub(crate) fn poll(&self) -> Result<(), Fault> {
        if should_stop(self.signal, self.lineage()) { Err(Fault::Cancelled) } else { Ok(()) }
    }

    pub(crate) fn stop_later_pieces(&self) {
        for (siblings, piece) in self.lineage() {
            siblings.first_failed.fetch_min(piece, Relaxed);
        }
        self.signal.fetch_or(SOME_PIECE_FAILED, Relaxed);
    }

    fn lineage(&self) -> impl Iterator<Item = Place<'a>> {
        lineage(self.siblings.map(|siblings| (siblings, self.piece)))
    }
}

/// A piece among its siblings.
type Place<'a> = (&'a Siblings<'a>, usize);

/// A place, and those of the pieces that it is part of.
fn lineage(place: Option<Place<'_>>) -> impl Iterator<Item = Place<'_>> {
    std::iter::successors(place, |(siblings, _)| siblings.parent)
}

#[inline]
fn should_stop<'a>(signal: &AtomicU32, mut lineage: impl Iterator<Item = Place<'a>>) -> bool {
    let is_overtaken = |(siblings, piece): Place| siblings.first_failed.load(Relaxed) < piece;
    signal.load(Relaxed) != 0 && (is_cancelled(signal) || lineage.any(is_overtaken))
}

pub fn is_cancelled(signal: &AtomicU32) -> bool {
    if count_down(signal, DRILL_STEP) {
        signal.fetch_or(CANCELLED, Relaxed);
    }
    signal.load(Relaxed) & CANCELLED != 0
}

impl<'a> Siblings<'a> {
    pub fn of(task: &Task<'a>) -> Siblings<'a> {
        Siblings {
            run: task.run,
            arena_count: task.arenas.len(),
            breadth: task.breadth,
            first_failed: AtomicUsize::new(usize::MAX),
            parent: task.lineage().next(),
        }
    }

    /// A task for one of the pieces. It has one more arena than its parent, for its own use.
    pub fn task(&'a self) -> Task<'a> {
        Task {
            breadth: self.breadth,
            siblings: Some(self),
            ..Task::new(self.run, self.arena_count + 1)
        }
    }
}
