//! Runs a loop's kernel over its rows: fill privately, then combine in row order.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use weld_data::BuilderKind;

use super::split::Split;
use crate::abi::{Kernel, LoopInfo};
use crate::builders::{Buffer, Fork, combine, fill_identity, join};
use crate::heap::Failure;
use crate::keyed::{Share, join_shares};
use crate::memory::Arena;
use crate::raw::Shared;
use crate::task::{Siblings, Task};

/// The most rows between two looks at the stop signal.
const ROWS_PER_CALL: usize = 1 << 18;

/// One execution of a loop, as generated code describes it.
pub struct LoopCall<'a> {
    pub info: &'a LoopInfo,
    pub kernel: Kernel,
    /// A kernel that shares out its inner loops, for when this one is too short to fill the cores.
    pub splitting_kernel: Option<Kernel>,
    pub env: *const u8,
    pub states: &'a mut [*mut u8],
    /// For each vecbuilder, how many elements every row adds. Negative if that varies.
    pub per_row: &'a [i64],
    pub rows: usize,
}

/// # Safety
/// The kernels belong to `info`, and expect this environment and these builders.
pub unsafe fn run_loop(task: &mut Task<'_>, call: LoopCall<'_>) -> Result<(), Failure> {
    let LoopCall { info, rows, .. } = call;
    let settings = task.run.settings;
    let breadth = task.breadth.saturating_mul(rows);
    let (kernel, lanes) = match call.splitting_kernel {
        Some(kernel) if breadth < settings.grain.split_inner_below => (kernel, 1),
        _ => (call.kernel, info.lanes),
    };

    let mut keyed_bytes = None;
    for ((&kind, &state), &per_row) in info.builders.iter().zip(&*call.states).zip(call.per_row) {
        // SAFETY: the state of a vecbuilder or a vecmerger is a buffer, which is ours to fill.
        let buffer = || unsafe { &mut *state.cast::<Buffer>() };
        match kind {
            BuilderKind::Vec(element) if per_row > 0 => {
                let count = rows.saturating_mul(per_row as usize);
                buffer().reserve(&mut task.arenas, count, element.size())?;
            }
            BuilderKind::Vec(_) | BuilderKind::Merger(..) => {}
            BuilderKind::VecMerger(element, _) => {
                *keyed_bytes.get_or_insert(0) += buffer().len * element.size();
            }
            BuilderKind::Group(..) | BuilderKind::DictMerger(..) => {
                _ = keyed_bytes.get_or_insert(0)
            }
        }
    }

    let threads = task.threads_for(info.calls_host);
    let split = Split::new(info, rows, lanes, threads, keyed_bytes, &settings.grain);
    let outer_breadth = std::mem::replace(&mut task.breadth, breadth);
    // SAFETY: passed on from the caller.
    let outcome = unsafe {
        if split.segments <= 1 {
            run_rows(task, kernel, call.env, call.states, 0..rows)
        } else {
            run_split(task, &call, kernel, &split, keyed_bytes.is_some())
        }
    };
    task.breadth = outer_breadth;
    outcome
}

unsafe fn run_rows(
    task: &mut Task<'_>,
    kernel: Kernel,
    env: *const u8,
    states: &mut [*mut u8],
    rows: Range<usize>,
) -> Result<(), Failure> {
    for low in rows.clone().step_by(ROWS_PER_CALL) {
        task.poll()?;
        let high = rows.end.min(low + ROWS_PER_CALL);
        // SAFETY: passed on from the caller; the rows are within the loop's count.
        unsafe { task.call(kernel, env, states.as_mut_ptr().cast(), low as i64, high as i64)? };
    }
    Ok(())
}

/// Where the pieces of a loop put what they merge into one builder.
#[derive(Clone, Copy)]
enum Target {
    /// A merger's partial values, one for each segment.
    Partials { first: Shared, size: usize },
    /// The room of a vecbuilder whose length is known, which each segment fills in place.
    InPlace { room: Shared, size: usize, per_row: usize, home: usize },
    /// A private state for each piece. `len` is that of a vecmerger.
    Forked { whole: Shared, len: usize },
    /// A share of a dictmerger or a groupbuilder for each piece.
    Keyed { whole: Shared },
}

/// The builder states of one or more consecutive pieces.
struct Piece<'a> {
    task: Task<'a>,
    forks: Vec<Fork>,
    /// Whether it merges straight into the loop's own builders.
    is_first: bool,
    failure: Option<Failure>,
}

// SAFETY: a piece owns its forks and the arenas that they point into.
unsafe impl Send for Piece<'_> {}

unsafe fn run_split(
    task: &mut Task<'_>,
    call: &LoopCall<'_>,
    kernel: Kernel,
    split: &Split,
    is_keyed: bool,
) -> Result<(), Failure> {
    let (info, run, env) = (call.info, task.run, Shared::new(call.env));
    let mut scratch = Arena::new(run.budget);
    // SAFETY: passed on from the caller.
    let targets = unsafe { targets(call, split, &mut scratch)? };

    let siblings = Siblings::of(task);
    let own_arenas = Mutex::new(std::mem::take(&mut task.arenas));
    let finished: Vec<Mutex<Option<Piece>>> = (0..split.pieces).map(|_| Mutex::default()).collect();
    let slot = |index: usize| finished[index].lock().unwrap_or_else(PoisonError::into_inner);
    let work = |index: usize| {
        // Going on where a finished neighbour stopped saves a copy, but follows the timing.
        let neighbour = (index > 0 && !is_keyed)
            .then(|| slot(index - 1).take_if(|piece| piece.failure.is_none()))
            .flatten();
        let mut piece = neighbour.unwrap_or_else(|| {
            let mut task = siblings.task();
            if index == 0 {
                let mut own = own_arenas.lock().unwrap_or_else(PoisonError::into_inner);
                task.arenas = std::mem::take(&mut own);
            }
            Piece { task, forks: Vec::new(), is_first: index == 0, failure: None }
        });
        piece.task.piece = index;
        // SAFETY: the targets are this loop's, and each piece has its own segments.
        let outcome = unsafe { piece.run(info, kernel, env.at(0), &targets, split, index) };
        // SAFETY: every x86-64 has it. It orders the stores that bypassed the caches.
        unsafe { std::arch::x86_64::_mm_sfence() };
        piece.failure = outcome.inspect_err(|_| piece.task.stop_later_pieces()).err();
        *slot(index) = Some(piece);
    };
    if info.open_ended {
        run.crew.share_if_slow(split.pieces, &info.was_quick, &work);
    } else {
        run.crew.share(split.pieces, &work);
    }

    let mut pieces: Vec<Piece> = (0..split.pieces).filter_map(|index| slot(index).take()).collect();
    task.arenas = std::mem::take(&mut pieces[0].task.arenas);
    if let Some(failure) = pieces.iter_mut().find_map(|piece| piece.failure.take()) {
        return Err(failure);
    }
    // The last arena of a piece, which holds its forks, has no counterpart and dies with it.
    for piece in &mut pieces[1..] {
        task.arenas.iter_mut().zip(&mut piece.task.arenas).for_each(|(own, its)| own.absorb(its));
    }
    for (index, (&kind, target)) in info.builders.iter().zip(targets).enumerate() {
        let state = call.states[index];
        // SAFETY: all pieces are done, and each target is of this builder's kind.
        unsafe {
            match (target, kind) {
                (Target::Partials { first, size }, BuilderKind::Merger(ty, op)) => {
                    let mut count = split.segments;
                    while count > 1 {
                        let half = count / 2;
                        count -= half;
                        combine(ty, op, first.at(0), first.at(count * size), half);
                    }
                    combine(ty, op, state, first.at(0), 1);
                }
                (Target::InPlace { per_row, .. }, _) => {
                    (*state.cast::<Buffer>()).len += call.rows * per_row;
                }
                (Target::Keyed { .. }, _) => {
                    let shares = pieces.iter_mut().map(|piece| piece.forks[index].as_share());
                    join_shares(&mut shares.collect::<Vec<_>>(), &mut task.arenas, run)?;
                }
                _ => {
                    let forks: Vec<_> =
                        pieces[1..].iter_mut().map(|piece| piece.forks[index].handle()).collect();
                    join(kind, state, &forks, &mut task.arenas, &run.crew)?;
                }
            }
        }
    }
    Ok(())
}

unsafe fn targets(
    call: &LoopCall<'_>,
    split: &Split,
    scratch: &mut Arena,
) -> Result<Vec<Target>, Failure> {
    let builders = call.info.builders.iter().zip(&*call.states).zip(call.per_row);
    let target = |((&kind, &state), &per_row): ((&BuilderKind, &*mut u8), &i64)| {
        // SAFETY: the state of a vecbuilder or a vecmerger is a buffer.
        let buffer = || unsafe { &*state.cast::<Buffer>() };
        Ok(match kind {
            BuilderKind::Merger(ty, op) => {
                let first = scratch.allocate(split.segments, ty.size())?;
                // SAFETY: the room was just allocated.
                unsafe { fill_identity(ty, op, first, split.segments) };
                Target::Partials { first: Shared::new(first), size: ty.size() }
            }
            BuilderKind::Vec(element) if per_row >= 0 => Target::InPlace {
                room: Shared::new(buffer().at(buffer().len, element.size())),
                size: element.size(),
                per_row: per_row as usize,
                home: buffer().home,
            },
            BuilderKind::VecMerger(..) => {
                Target::Forked { whole: Shared::new(state), len: buffer().len }
            }
            BuilderKind::Group(..) | BuilderKind::DictMerger(..) => {
                Target::Keyed { whole: Shared::new(state) }
            }
            _ => Target::Forked { whole: Shared::new(state), len: 0 },
        })
    };
    builders.map(target).collect()
}

impl Piece<'_> {
    unsafe fn run(
        &mut self,
        info: &LoopInfo,
        kernel: Kernel,
        env: *const u8,
        targets: &[Target],
        split: &Split,
        index: usize,
    ) -> Result<(), Failure> {
        self.task.poll()?;
        let fork_arena = self.task.arenas.len() - 1;
        for (&kind, target) in info.builders.iter().zip(targets).skip(self.forks.len()) {
            self.forks.push(match *target {
                Target::Forked { len, .. } if !self.is_first => {
                    Fork::new(kind, len, &mut self.task.arenas, fork_arena)?
                }
                Target::Keyed { whole } => {
                    let (home, task) = ((!self.is_first).then_some(fork_arena), &mut self.task);
                    // SAFETY: it is the loop's builder, and only the first piece gets it itself.
                    Fork::Keyed(unsafe {
                        Share::new(whole.at(0).cast(), home, &mut task.arenas, task.run)?
                    })
                }
                _ => Fork::Buffer(Buffer::new(fork_arena)),
            });
        }
        let mut states = Vec::with_capacity(targets.len());
        let segments = split.segments_of(index);
        for segment in segments.clone() {
            let rows = split.rows_of(segment);
            states.clear();
            states.extend(targets.iter().zip(&mut self.forks).map(
                |(target, fork)| match *target {
                    Target::Partials { first, size } => first.at(segment * size),
                    Target::InPlace { room, size, per_row, home } => {
                        let (data, capacity) =
                            (room.at(rows.start * per_row * size), rows.len() * per_row);
                        let streams = usize::from(
                            split.rows * per_row * size >= self.task.run.settings.grain.stream_from,
                        );
                        *fork =
                            Fork::Buffer(Buffer { data, capacity, streams, ..Buffer::new(home) });
                        fork.handle()
                    }
                    Target::Forked { whole, .. } if self.is_first => whole.at(0),
                    Target::Forked { .. } => fork.handle(),
                    Target::Keyed { .. } => {
                        let done = (segment - segments.start) * rows.len();
                        fork.as_share().progress(done, segments.len() * rows.len());
                        fork.handle()
                    }
                },
            ));
            // SAFETY: no other piece has these states or rows.
            unsafe { run_rows(&mut self.task, kernel, env, &mut states, rows)? };
        }
        Ok(())
    }
}
