//! The owner of results, in which programs run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use weld_data::{Fault, Type, Value};

use crate::abi::{Kernel, RESULT_ARENA, Tables};
use crate::drill::Drill;
use crate::marshal::{adopt, write_value};
use crate::memory::{Arena, Blocks, Budget};
use crate::raw::{self, Shared};
use crate::settings::Settings;
use crate::task::{CANCELLED, DRILL_STEP, Run, SOME_PIECE_FAILED, Task};
use crate::threads::Crew;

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
