//! Runs a loop's kernel over its rows: fill privately, then combine in row order.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use weld_data::BuilderKind;

use super::crew::Order;
use super::lock;
use super::places::{Places, count_places};
use super::split::{Split, States};
use crate::abi::{Kernel, LoopInfo};
use crate::builders::{Buffer, Collector, Fork, combine, fill_neutral, join_cells};
use crate::heap::Failure;
use crate::keyed::{Share, join_shares};
use crate::memory::Arena;
use crate::raw::Shared;
use crate::task::{Run, Siblings, Task};

/// The most rows between two looks at the stop signal.
const ROWS_PER_CALL: usize = 1 << 18;

/// One execution of a loop, as generated code describes it.
pub struct LoopCall<'a> {
    pub info: &'a LoopInfo,
    pub kernel: Kernel,
    /// A kernel that shares out its inner loops, for when this one is too short to fill the cores.
    pub splitting_kernel: Option<Kernel>,
    /// A kernel that counts what rows will append.
    pub census: Option<Kernel>,
    pub env: *const u8,
    pub states: &'a mut [*mut u8],
    /// For each vecbuilder, how many elements every row adds. Negative if that varies:
    /// [`crate::abi::COUNTED`] or [`crate::abi::UNKNOWN`].
    pub per_row: &'a [i64],
    pub rows: usize,
    /// An estimate of one row's time, in picoseconds.
    pub row_cost: u64,
}

/// # Safety
/// The kernels belong to `info`, and expect this environment and these builders.
pub unsafe fn run_loop(task: &mut Task<'_>, call: LoopCall<'_>) -> Result<(), Failure> {
    let LoopCall { info, rows, row_cost, .. } = call;
    let settings = task.run.settings;
    let breadth = task.breadth.saturating_mul(rows);
    // The inner loops of a nest with few rows come here one by one, and most are short.
    if !info.open_ended
        && Split::is_one_segment(&call, &settings.grain)
        && info.builders.iter().all(|kind| matches!(kind, BuilderKind::Merger(..)))
    {
        // SAFETY: passed on from the caller.
        return unsafe {
            run_rows(task, call.kernel, call.env, call.states.as_mut_ptr().cast(), 0..rows)
        };
    }
    let is_brief = !info.cost_is_guessed && row_cost < settings.grain.piece_cost;
    let (kernel, lanes) = match call.splitting_kernel {
        Some(kernel) if breadth < settings.grain.split_inner_below && !is_brief => (kernel, 1),
        _ => (call.kernel, info.lanes),
    };

    let (mut keyed_bytes, mut collected_bytes) = (None, 0);
    for ((&kind, &state), &per_row) in info.builders.iter().zip(&*call.states).zip(call.per_row) {
        // SAFETY: the state of a vecbuilder or a vecmerger is a buffer, which is ours to fill.
        let buffer = || unsafe { &mut *state.cast::<Buffer>() };
        match kind {
            BuilderKind::Vec(element) if per_row > 0 => {
                let count = rows.saturating_mul(per_row as usize);
                buffer().reserve(&mut task.arenas, count, element.size())?;
            }
            BuilderKind::Vec(element) if per_row < 0 => collected_bytes += element.size(),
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
    let split = |collected_bytes| {
        Split::new(&call, lanes, threads, States { keyed_bytes, collected_bytes }, &settings.grain)
    };
    let (mut places, mut chosen) = (Vec::new(), split(collected_bytes));
    if let Some(census) = call.census.filter(|_| chosen.segments > 1) {
        // SAFETY: passed on from the caller.
        places = unsafe { count_places(task, &call, census, &split(0)) }.unwrap_or_default();
        // SAFETY: the places are those of this loop's builders.
        collected_bytes -= unsafe { reserve_counted(task, &call, &mut places, &chosen) };
        chosen = split(collected_bytes);
    }
    // So few rows that were quick are mostly the cost of their pieces.
    if rows < settings.grain.split_inner_below
        && keyed_bytes.is_none()
        && info.was_quick.load(Relaxed)
    {
        chosen.pieces = chosen.pieces.min(threads);
    }
    let outer_breadth = std::mem::replace(&mut task.breadth, breadth);
    // SAFETY: passed on from the caller.
    let outcome = unsafe {
        if chosen.segments <= 1 {
            run_rows(task, kernel, call.env, call.states.as_mut_ptr().cast(), 0..rows)
        } else {
            run_split(task, &call, kernel, &chosen, places, keyed_bytes.is_some())
        }
    };
    task.breadth = outer_breadth;
    outcome
}

/// Makes room in each vecbuilder that has places, and gives the size of an element of them all.
/// One that finds no room loses its places, since another error may come before the memory runs out.
unsafe fn reserve_counted(
    task: &mut Task<'_>,
    call: &LoopCall<'_>,
    places: &mut [Option<Places>],
    split: &Split,
) -> usize {
    let mut bytes = 0;
    for ((kind, &state), places) in call.info.builders.iter().zip(&*call.states).zip(places) {
        let Some(count) = places.as_ref().map(|it| it.before(split.segments, split)) else {
            continue;
        };
        // SAFETY: only a vecbuilder is counted, and its state is a buffer, which is ours to fill.
        let (buffer, size) = (unsafe { &mut *state.cast::<Buffer>() }, kind.merged().size());
        match buffer.reserve(&mut task.arenas, count, size) {
            Ok(()) => bytes += size,
            Err(_) => *places = None,
        }
    }
    bytes
}

/// # Safety
/// The kernel expects this environment and this data, and the rows are within its loop's count.
pub(super) unsafe fn run_rows(
    task: &mut Task<'_>,
    kernel: Kernel,
    env: *const u8,
    data: *mut u8,
    rows: Range<usize>,
) -> Result<(), Failure> {
    for low in rows.clone().step_by(ROWS_PER_CALL) {
        task.poll()?;
        let high = rows.end.min(low + ROWS_PER_CALL);
        // SAFETY: passed on from the caller.
        unsafe { task.call(kernel, env, data, low as i64, high as i64)? };
    }
    Ok(())
}

/// Where the pieces of a loop put what they merge into one builder.
enum Target {
    /// A merger's partial values, one for each segment.
    Partials { first: Shared, size: usize },
    /// The room of a vecbuilder whose length is known, which each segment fills in place.
    InPlace { room: Shared, size: usize, places: Places, home: usize },
    /// The vecbuilder itself, for a loop of one piece.
    Whole(Shared),
    /// Any other vecbuilder.
    Collected(Box<Collector>),
    /// A vecmerger of this length for the first piece, and a copy for each of the others.
    Cells { whole: Shared, len: usize },
    /// A share of a dictmerger or a groupbuilder for each piece.
    Keyed { whole: Shared },
}

/// What runs pieces. It is used again for later ones, unless the loop has keyed builders.
struct Worker<'a> {
    task: Task<'a>,
    forks: Vec<Fork>,
    states: Vec<*mut u8>,
    first_piece: usize,
}

// SAFETY: a worker owns its forks and the arenas that they point into.
unsafe impl Send for Worker<'_> {}

unsafe fn run_split(
    task: &mut Task<'_>,
    call: &LoopCall<'_>,
    kernel: Kernel,
    split: &Split,
    counted: Vec<Option<Places>>,
    is_keyed: bool,
) -> Result<(), Failure> {
    let (info, run, env) = (call.info, task.run, Shared::new(call.env));
    let mut scratch = Arena::new(run.budget);
    // SAFETY: passed on from the caller.
    let targets = unsafe { targets(call, split, counted, run, &mut scratch)? };

    let siblings = Siblings::of(task);
    let own_arenas = Mutex::new(std::mem::take(&mut task.arenas));
    let (idle, failed) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
    let work = |index: usize| {
        let rested = (!is_keyed && index > 0).then(|| lock(&idle).pop()).flatten();
        let mut worker = rested.unwrap_or_else(|| {
            let mut task = siblings.task();
            if index == 0 {
                task.arenas
                    .iter_mut()
                    .zip(&mut *lock(&own_arenas))
                    .for_each(|(its, own)| std::mem::swap(its, own));
            }
            Worker { task, forks: Vec::new(), states: Vec::new(), first_piece: index }
        });
        worker.task.piece = index;
        // SAFETY: the targets are this loop's, and each piece has its own segments.
        let outcome = unsafe { worker.run(info, kernel, env.at(0), &targets, split, index) };
        // SAFETY: every x86-64 has it. It orders the stores that bypassed the caches.
        unsafe { std::arch::x86_64::_mm_sfence() };
        match outcome {
            Ok(()) => lock(&idle).push(worker),
            Err(failure) => {
                worker.task.stop_later_pieces();
                lock(&failed).push((index, failure, worker));
            }
        }
    };
    let is_collected = targets.iter().any(|target| matches!(target, Target::Collected(_)));
    let order = if is_collected { Order::InTurn } else { Order::ByBlock };
    if info.open_ended {
        run.crew.share_if_slow(order, split.pieces, &info.was_quick, &work);
    } else {
        run.crew.share_in(order, split.pieces, &work);
    }

    let (mut workers, mut failed) =
        (std::mem::take(&mut *lock(&idle)), std::mem::take(&mut *lock(&failed)));
    failed.sort_by_key(|&(index, ..)| index);
    let (failures, stopped): (Vec<_>, Vec<_>) =
        failed.into_iter().map(|(_, failure, worker)| (failure, worker)).unzip();
    workers.extend(stopped);
    workers.sort_by_key(|worker| worker.first_piece);
    task.arenas = std::mem::take(&mut lock(&own_arenas));
    task.arenas
        .iter_mut()
        .zip(&mut workers[0].task.arenas)
        .for_each(|(own, its)| std::mem::swap(own, its));
    if let Some(failure) = failures.into_iter().next() {
        return Err(failure);
    }
    // The last arena of a worker, which holds its forks, has no counterpart and dies with it.
    for worker in &mut workers[1..] {
        task.arenas.iter_mut().zip(&mut worker.task.arenas).for_each(|(own, its)| own.absorb(its));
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
                (Target::InPlace { places, .. }, _) => {
                    (*state.cast::<Buffer>()).len += places.before(split.segments, split);
                }
                (Target::Keyed { .. }, _) => {
                    let shares = workers.iter_mut().map(|worker| worker.forks[index].as_share());
                    join_shares(&mut shares.collect::<Vec<_>>(), &mut task.arenas, run)?;
                }
                (Target::Collected(collector), _) => {
                    collector.finish(&mut *state.cast(), &mut task.arenas)?
                }
                (Target::Cells { .. }, BuilderKind::VecMerger(element, op)) => {
                    let parts = workers[1..]
                        .iter_mut()
                        .map(|worker| Shared::new(worker.forks[index].as_buffer().data));
                    join_cells(element, op, &*state.cast(), &parts.collect::<Vec<_>>(), &run.crew);
                }
                _ => {}
            }
        }
    }
    Ok(())
}

unsafe fn targets(
    call: &LoopCall<'_>,
    split: &Split,
    counted: Vec<Option<Places>>,
    run: &Run<'_>,
    scratch: &mut Arena,
) -> Result<Vec<Target>, Failure> {
    let builders = call.info.builders.iter().zip(&*call.states).zip(call.per_row);
    let mut counted = counted.into_iter();
    let target = |((&kind, &state), &per_row): ((&BuilderKind, &*mut u8), &i64)| {
        // SAFETY: the state of a vecbuilder or a vecmerger is a buffer.
        let buffer = || unsafe { &*state.cast::<Buffer>() };
        let places = counted.next().flatten().or(usize::try_from(per_row).ok().map(Places::Even));
        Ok(match kind {
            BuilderKind::Merger(ty, op) => {
                let first = scratch.allocate(split.segments, ty.size())?;
                // SAFETY: the room was just allocated.
                unsafe { fill_neutral(ty, op, first, split.segments) };
                Target::Partials { first: Shared::new(first), size: ty.size() }
            }
            BuilderKind::Vec(element) if let Some(places) = places => Target::InPlace {
                room: Shared::new(buffer().at(buffer().len, element.size())),
                size: element.size(),
                places,
                home: buffer().home,
            },
            BuilderKind::VecMerger(..) => {
                Target::Cells { whole: Shared::new(state), len: buffer().len }
            }
            BuilderKind::Group(..) | BuilderKind::DictMerger(..) => {
                Target::Keyed { whole: Shared::new(state) }
            }
            BuilderKind::Vec(_) if split.pieces == 1 => Target::Whole(Shared::new(state)),
            BuilderKind::Vec(element) => {
                let (stream_from, arena) = (run.settings.grain.stream_from, Arena::new(run.budget));
                Target::Collected(Box::new(Collector::new(
                    buffer(),
                    element.size(),
                    split.rows,
                    stream_from,
                    arena,
                )))
            }
        })
    };
    builders.map(target).collect()
}

impl Worker<'_> {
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
        let (fork_arena, is_first) = (self.task.arenas.len() - 1, self.first_piece == 0);
        for (&kind, target) in info.builders.iter().zip(targets).skip(self.forks.len()) {
            self.forks.push(match (target, kind) {
                (&Target::Cells { len, .. }, BuilderKind::VecMerger(element, op)) if !is_first => {
                    Fork::cells(element, op, len, &mut self.task.arenas, fork_arena)?
                }
                (Target::Keyed { whole }, _) => {
                    let (home, task) = ((!is_first).then_some(fork_arena), &mut self.task);
                    // SAFETY: it is the loop's builder, and only the first piece gets it itself.
                    Fork::Keyed(unsafe {
                        Share::new(whole.at(0).cast(), home, &mut task.arenas, task.run)?
                    })
                }
                _ => Fork::Buffer(Buffer::new(fork_arena)),
            });
        }
        let states = &mut self.states;
        let segments = split.segments_of(index);
        for segment in segments.clone() {
            let rows = split.rows_of(segment);
            states.clear();
            states.extend(targets.iter().zip(&mut self.forks).map(
                |(target, fork)| match *target {
                    Target::Partials { first, size } => first.at(segment * size),
                    Target::InPlace { room, size, ref places, home } => {
                        let [start, end, all] = [segment, segment + 1, split.segments]
                            .map(|it| places.before(it, split));
                        let (data, capacity) = (room.at(start * size), end - start);
                        let streams =
                            usize::from(all * size >= self.task.run.settings.grain.stream_from);
                        *fork =
                            Fork::Buffer(Buffer { data, capacity, streams, ..Buffer::new(home) });
                        fork.handle()
                    }
                    Target::Whole(whole) => whole.at(0),
                    Target::Cells { whole, .. } if is_first => whole.at(0),
                    Target::Cells { .. } | Target::Collected(_) => fork.handle(),
                    Target::Keyed { .. } => {
                        let done = (segment - segments.start) * rows.len();
                        fork.as_share().progress(done, segments.len() * rows.len());
                        fork.handle()
                    }
                },
            ));
            // SAFETY: no other piece has these states or rows.
            unsafe { run_rows(&mut self.task, kernel, env, states.as_mut_ptr().cast(), rows)? };
            for (target, fork) in targets.iter().zip(&mut self.forks) {
                // A wrong count would leave uninitialized memory in the result.
                if let Target::InPlace { room, size, places, .. } = target {
                    let [start, end] = [segment, segment + 1].map(|it| places.before(it, split));
                    let Buffer { data, len, .. } = *fork.as_buffer();
                    let is_exact = (data, len) == (room.at(start * size), end - start);
                    assert!(is_exact, "a segment fills exactly its place");
                }
            }
        }
        let rows = split.rows_of(segments.start).start..split.rows_of(segments.end - 1).end;
        for (target, fork) in targets.iter().zip(&mut self.forks) {
            if let Target::Collected(collector) = target {
                // SAFETY: the fork is this vecbuilder's, and every worker outlives the collector.
                unsafe { collector.hand_in(rows.clone(), fork.as_buffer())? };
            }
        }
        Ok(())
    }
}
