//! Runs the rounds of a loop in pieces, on all threads.
//!
//! Pieces are begun about in order. One *counts* once all before it have ended well. The stores of any other
//! are undone, or were never made. How rounds are cut depends on their number and estimated cost alone.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use weld::Context;
use weld::native::{self, with_large_stack};

use super::heap::Heap;
use super::lists::List;
use super::routine::{Output, Passed};
use super::task::Task;
use super::team::{COMPILES, PARALLEL_LOOPS, Sent, Team};
use super::turns::Turns;
use super::undo::UndoLog;
use super::vectorized::{Staged, Variant, Vectorized};
use crate::fragment::Fragment;
use crate::ir::Func;
use crate::layout::write_header;
use crate::native::{Compiled, Unit};
use crate::{Classes, Layout, Raised, Type};

/// The estimated nanoseconds of a piece, as machine code and as Weld's, which runs far faster.
const PIECE_TIME: [f64; 2] = [40e3, 400e3];
/// A vectorized loop of less than this runs on one thread.
const WORTH_WAKING: f64 = 30e3;
/// A piece is this many times as long as making and joining its tables.
const ROUNDS_PER_SETUP: f64 = 16.0;
/// What a vectorized piece gives stays in its core's own cache until it is stored.
const PIECE_BYTES: f64 = (192 << 10) as f64;
/// From this many nanoseconds for each byte that it gives, Weld runs a whole loop by itself.
const HEAVY: f64 = 4.0;
/// A thread waits for earlier pieces up to this many times as long as its own took.
const PATIENCE: u32 = 3;
const MOST_PIECES: usize = 1024;
/// Rounds that are dealt by key can only be undone together.
const MOST_DEALT: usize = 1 << 18;
/// A thread that hoards this many bytes begins no more pieces, and gives up at four times that.
const HOARD: usize = 4 << 20;
/// After this many, the pieces are machine code, which gives up on less.
const SETBACKS_FOR_WELD: i64 = 3;

pub struct Habits {
    pub has_exit: bool,
    /// Whether each piece takes all rounds of some keys.
    pub is_dealt: bool,
    /// Whether it fills a dictionary, whose size is not known.
    pub has_keys: bool,
    /// Whether it holds on to objects that the loop in order would soon drop.
    pub hoards: bool,
}

/// The parallel forms of one loop. Each is compiled when it is first needed.
pub struct Division {
    piece: Func,
    callees: Arc<[Func]>,
    classes: Classes,
    habits: Habits,
    /// The tuple of the piece's parameters.
    inputs: Arc<Layout>,
    partial: Arc<Layout>,
    native: OnceLock<Compiled>,
    vectorized: Option<Vectorized>,
}

/// The operands of `Op::Divide`. The piece's other inputs follow.
#[repr(C)]
struct Request {
    setbacks: i64,
    cost: f64,
    setup: f64,
    writes: f64,
    from: i64,
    to: i64,
}

/// Its result.
pub struct Progress {
    partials: *mut List,
    rest: [i64; 3],
}

impl Output for Progress {
    const PASSED: Passed = Passed::Other;

    unsafe fn write(self, at: *mut u8) {
        // SAFETY: the room is that of a list and three `int`s.
        unsafe {
            write_header(at, self.partials.cast());
            at.add(16).cast::<[i64; 3]>().write(self.rest);
        }
    }
}

/// How the next rounds are run.
#[derive(Clone, Copy)]
struct Cut {
    rounds: usize,
    per_piece: usize,
    pieces: usize,
    threads: usize,
    /// Whether one piece has all the threads.
    is_whole: bool,
}

/// What is left to do for a piece once it is known whether it counts.
enum Pending {
    Undo(UndoLog),
    Store(Staged),
}

enum Engine<'a> {
    Native(&'a Compiled),
    Weld(&'a Vectorized, Arc<Variant>),
}

/// One round of pieces.
struct Job<'a> {
    division: &'a Division,
    engine: Engine<'a>,
    team: &'a Team,
    cut: Cut,
    from: i64,
    inputs: Sent,
    partials: Sent,
    calls_left: i64,
    turns: Turns,
    /// The first piece that gave up, or the number of pieces.
    stop: AtomicUsize,
    /// Otherwise the pieces may only have stopped for want of room.
    has_given_up: AtomicBool,
    /// For each thread, a piece that is not after the one that it runs.
    running: Vec<AtomicUsize>,
    left: Mutex<Leftovers>,
}

#[derive(Default)]
struct Leftovers {
    pending: Vec<(usize, Pending)>,
    heaps: Vec<Heap>,
}

// SAFETY: each belongs to one thread at a time, and points only to memory of the run.
unsafe impl Send for Leftovers {}
// SAFETY: the threads use the team only for its members, which have locks, and its interrupter.
unsafe impl Sync for Job<'_> {}

pub fn divide(task: &mut Task, division: *mut u8, request: *mut u8) -> Result<Progress, Raised> {
    // SAFETY: the code passes one of its kernel's divisions, and the operands as they are laid out.
    let (division, inputs, request) = unsafe {
        (
            &*division.cast::<Division>(),
            request.add(std::mem::offset_of!(Request, from)),
            &*request.cast::<Request>(),
        )
    };
    let team = task.lead.as_ref().expect("only a whole run divides loops").team;
    let weld = division.vectorized.as_ref().filter(|_| request.setbacks < SETBACKS_FOR_WELD);
    let cut = division.cut(request, team, weld.is_some());
    let list = List::new(&mut task.heap, &division.partial, cut.pieces)?;
    let (at, rounds) = (
        |rounds: usize| request.from.saturating_add_unsigned(rounds as u64).min(request.to),
        cut.rounds,
    );
    let progress = |partials, done, until, setback| Progress {
        partials,
        rest: [at(done), at(until), request.setbacks + setback],
    };
    // One thread of machine code gains nothing.
    if weld.is_none() && (cut.threads == 1 || cut.pieces == 1) && !team.is_eager {
        return Ok(progress(list, 0, usize::MAX, 0));
    }
    let engine = match weld {
        // SAFETY: they are the inputs of the piece.
        Some(weld) => Engine::Weld(weld, unsafe { weld.variant_for(inputs)? }),
        None => Engine::Native(division.compiled()?),
    };
    let job = Job {
        division,
        engine,
        team,
        from: request.from,
        inputs: Sent(inputs),
        partials: Sent(list.data),
        calls_left: task.calls_left,
        turns: Turns::new(if weld.is_some() && !division.habits.has_exit {
            cut.threads
        } else {
            1
        }),
        stop: AtomicUsize::new(cut.pieces),
        has_given_up: AtomicBool::new(false),
        left: Mutex::default(),
        running: (0..cut.threads).map(|_| AtomicUsize::new(usize::MAX)).collect(),
        cut,
    };
    team.context().share(job.cut.threads, &|thread| job.work(thread));

    let (stop, Cut { pieces, per_piece, .. }) = (job.stop.load(SeqCst), job.cut);
    list.len = if division.habits.is_dealt && stop < pieces { 0 } else { stop };
    let Leftovers { pending, mut heaps } =
        job.left.into_inner().unwrap_or_else(PoisonError::into_inner);
    heaps.iter_mut().for_each(|heap| task.heap.absorb(heap));
    // SAFETY: all threads are done.
    pending
        .into_iter()
        .for_each(|(number, pending)| unsafe { pending.settle(number < list.len, None) });
    PARALLEL_LOOPS.fetch_add(u64::from(list.len > 1 || list.len == 1 && job.cut.is_whole), Relaxed);
    if task.is_signalled() {
        task.heed()?;
    }
    let done = if stop == pieces { rounds } else { list.len * per_piece };
    // Where pieces keep giving up, ever more rounds run in order between them.
    let stretch = if job.cut.is_whole {
        0
    } else {
        per_piece.saturating_mul(1 << (request.setbacks - SETBACKS_FOR_WELD).clamp(0, 40))
    };
    let stretch = if weld.is_some() && division.habits.has_keys { 0 } else { stretch };
    Ok(if !job.has_given_up.load(SeqCst) {
        progress(list, done, done, 0)
    } else {
        progress(list, done, done.saturating_add(stretch), 1)
    })
}

impl Division {
    pub fn new(
        piece: Func,
        callees: Arc<[Func]>,
        classes: &Classes,
        partial: &Type,
        fragment: Option<&Fragment>,
        habits: Habits,
    ) -> Division {
        let inputs = Layout::of(
            &Type::Tuple(piece.params.iter().map(|&val| piece.values.ty(val).clone()).collect()),
            classes,
        );
        let partial = Layout::of(partial, classes);
        let vectorized = fragment
            .map(|fragment| Vectorized::new(fragment, &piece.params, &inputs, partial.clone()));
        Division {
            piece,
            callees,
            classes: classes.clone(),
            habits,
            inputs,
            partial,
            native: OnceLock::new(),
            vectorized,
        }
    }

    fn compiled(&self) -> Result<&Compiled, weld::Error> {
        if let Some(compiled) = self.native.get() {
            return Ok(compiled);
        }
        let calls =
            self.piece.body.all().iter().any(|stmt| matches!(stmt.op, crate::op::Op::Call(_)));
        let callees = if calls { &self.callees[..] } else { &[] };
        let compiled = with_large_stack(|| {
            Unit::new(&self.classes, &[], true).compile(callees, &self.piece)
        })??;
        COMPILES.fetch_add(1, Relaxed);
        Ok(self.native.get_or_init(|| compiled))
    }

    fn cut(&self, request: &Request, team: &Team, is_weld: bool) -> Cut {
        let (all, cost) = (request.to.abs_diff(request.from) as usize, request.cost.max(0.1));
        let is_brief = is_weld && cost * all as f64 <= WORTH_WAKING && !team.is_eager;
        let threads = if is_brief { 1 } else { team.context().threads() };
        if self.habits.is_dealt {
            return Cut {
                rounds: all.min(MOST_DEALT),
                per_piece: all.min(MOST_DEALT),
                pieces: threads,
                threads,
                is_whole: false,
            };
        }
        if is_weld
            && request.setbacks == 0
            && !self.habits.has_exit
            && cost >= HEAVY * request.writes
            && !is_brief
            && !team.is_eager
        {
            return Cut { rounds: all, per_piece: all, pieces: 1, threads: 1, is_whole: true };
        }
        let mut per_piece = PIECE_TIME[usize::from(is_weld)] / cost;
        // In case the estimate is far too low, there are several pieces for each thread.
        per_piece = per_piece.min(
            all as f64
                / if team.is_eager {
                    5.0
                } else if is_brief {
                    1.0
                } else if is_weld {
                    4.0
                } else {
                    64.0
                },
        );
        if is_weld {
            per_piece = per_piece.min(PIECE_BYTES / request.writes);
        }
        let setup = if self.habits.has_keys && !self.habits.has_exit {
            f64::INFINITY
        } else {
            request.setup
        };
        if !team.is_eager {
            per_piece =
                per_piece.max((ROUNDS_PER_SETUP * setup / cost).min(all.div_ceil(threads) as f64));
        }
        let per_piece = (per_piece.ceil() as usize).max(1);
        let pieces = all.div_ceil(per_piece).min(MOST_PIECES);
        Cut {
            rounds: all.min(pieces.saturating_mul(per_piece)),
            per_piece,
            pieces,
            threads: threads.min(pieces),
            is_whole: false,
        }
    }
}

impl Pending {
    /// # Safety
    /// The piece has ended, and no other uses the elements that it writes.
    unsafe fn settle(self, counts: bool, threads: Option<&Context>) {
        match (self, counts) {
            // SAFETY: passed on from the caller.
            (Pending::Undo(log), false) => unsafe { log.undo() },
            // SAFETY: as above.
            (Pending::Store(staged), true) => unsafe { staged.store(threads) },
            _ => {}
        }
    }
}

impl Job<'_> {
    /// The pieces before this one count.
    fn frontier(&self) -> usize {
        // In this order, since a piece that gives up lowers `stop` before it ceases to run.
        let begun = self.turns.first_left();
        let running = self.running.iter().map(|piece| piece.load(SeqCst)).fold(begun, usize::min);
        if self.division.habits.is_dealt { 0 } else { running.min(self.stop.load(SeqCst)) }
    }

    fn work(&self, thread: usize) {
        let member = if self.cut.is_whole { 0 } else { 1 + thread };
        let mut context =
            self.team.members()[member].lock().unwrap_or_else(PoisonError::into_inner);
        let cancellers = self.team.interrupter().members();
        native::withdraw(&cancellers[member]);
        let mut task = Task::new(self.team.context(), &cancellers[member], self.calls_left);
        task.bound_stack();
        let hoards = self.division.habits.hoards;
        task.heap.most = if hoards { 4 * HOARD } else { usize::MAX };
        // SAFETY: the inputs are a tuple of this size, which lasts as long as the job.
        let mut inputs = unsafe {
            std::slice::from_raw_parts(
                self.inputs.get().cast::<i64>(),
                self.division.inputs.size / 8,
            )
        }
        .to_vec();
        let mut pending = Vec::new();
        loop {
            self.running[thread].store(self.turns.first_left(), SeqCst);
            let Some(number) = self.turns.take(thread, self.stop.load(SeqCst)) else { break };
            self.running[thread].store(number, SeqCst);
            if number >= self.stop.load(SeqCst) {
                continue;
            }
            let start = Instant::now();
            let first = if self.division.habits.is_dealt { 0 } else { number * self.cut.per_piece };
            let ends = [first, self.cut.rounds.min(first.saturating_add(self.cut.per_piece))];
            inputs[..2]
                .copy_from_slice(&ends.map(|end| self.from.wrapping_add_unsigned(end as u64)));
            inputs[2..4].copy_from_slice(&[number as i64, self.cut.pieces as i64]);
            let partial = self.partials.get().wrapping_add(number * self.division.partial.size);
            // SAFETY: these are the piece's inputs, and its own place for its result.
            let (is_regular, left) =
                unsafe { self.run(&mut task, &context, inputs.as_ptr().cast(), partial) };
            pending.extend(left.map(|left| (number, left)));
            if !is_regular {
                self.has_given_up.store(true, SeqCst);
                self.stop.fetch_min(number, SeqCst);
                let later = self
                    .running
                    .iter()
                    .zip(&cancellers[1..])
                    .filter(|it| (number + 1..usize::MAX).contains(&it.0.load(SeqCst)));
                later.for_each(|(_, canceller)| canceller.cancel());
                // An earlier piece may still be left.
                continue;
            }
            if hoards && task.heap.size() > HOARD && !self.division.habits.is_dealt {
                self.stop.fetch_min(self.turns.first_left(), SeqCst);
            }
            self.running[thread].store(self.turns.first_left(), SeqCst);
            // A thread that stayed ahead would never get to use its memory again.
            let patience = Instant::now() + PATIENCE * start.elapsed();
            let waits = self.turns.are_fixed() && !pending.is_empty();
            let others = || self.running.iter().enumerate().filter(|it| it.0 != thread);
            let is_ahead = || waits && others().any(|it| it.1.load(SeqCst) < number);
            while is_ahead() && Instant::now() < patience {
                std::hint::spin_loop();
            }
            let frontier = self.frontier();
            for (_, left) in pending.extract_if(.., |it| it.0 < frontier) {
                // SAFETY: the piece counts, and other rounds do not use its elements.
                unsafe { left.settle(true, self.cut.is_whole.then_some(&*context)) };
            }
            if pending.is_empty() {
                context.clear();
            }
        }
        self.running[thread].store(usize::MAX, SeqCst);
        let mut left = self.left.lock().unwrap_or_else(PoisonError::into_inner);
        left.pending.append(&mut pending);
        left.heaps.push(task.heap);
    }

    /// # Safety
    /// `inputs` holds the inputs of a piece, and `partial` is room for its result.
    unsafe fn run(
        &self,
        task: &mut Task,
        context: &Context,
        inputs: *const u8,
        partial: *mut u8,
    ) -> (bool, Option<Pending>) {
        if self.team.interrupter().is_interrupted() {
            return (false, None);
        }
        // SAFETY: passed on from the caller. A result starts as zeros, so its words can be read.
        unsafe {
            partial.write_bytes(0, self.division.partial.size);
            let outcome = match &self.engine {
                Engine::Native(code) => {
                    task.frames = std::ptr::null();
                    let status =
                        code.entry()(std::ptr::from_mut(task).cast(), inputs, partial, 0, 0);
                    (status == 0, task.undo.take().map(Pending::Undo))
                }
                Engine::Weld(weld, variant) => {
                    match weld.run(variant, context, &mut task.heap, inputs, partial) {
                        Some(staged) => (true, Some(Pending::Store(staged))),
                        None => (false, None),
                    }
                }
            };
            if self.division.partial.has_pointers {
                task.kept.extend(std::slice::from_raw_parts(
                    partial.cast::<usize>(),
                    self.division.partial.size / 8,
                ));
            }
            outcome
        }
    }
}
