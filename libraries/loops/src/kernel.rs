//! A compiled program, and one run of it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use weld::native::{Block, with_large_stack};

use crate::ir::{Exception, Func, Place};
use crate::native::{Compiled, Exit, Unit};
use crate::runtime::{COMPILES, Division, Lead, RUNS, STACK_RESERVE, Task};
use crate::{Classes, Joinable, front, parallel, passes};
use crate::{Container, Dict, Error, Layout, List, Location, Program, Raised, Source, Team, Type};

/// The stack that a call of a recursive function is expected to take, and the most for all calls.
const STACK_PER_CALL: usize = 1 << 10;
const MOST_STACK: usize = 1 << 30;

/// What became of a loop of the user's.
#[derive(Clone, Debug)]
pub struct LoopReport {
    /// Its first line.
    pub location: Location,
    /// How many loops are around it.
    pub depth: usize,
    /// Whether its rounds are shared among threads, once there are enough of them.
    pub is_parallel: bool,
    /// What its state has become, or the variable that keeps it sequential.
    pub reason: String,
}

/// The code for one [`Program`]. Many threads may run it at once.
pub struct Kernel {
    compiled: Compiled,
    inputs: Arc<Layout>,
    outcome_size: usize,
    is_recursive: bool,
    loops: Vec<LoopReport>,
    sources: Vec<Arc<Source>>,
    /// The program before its loops were divided.
    sequential: (Func, Classes),
    is_proportional: bool,
    joinable: OnceLock<Option<Joinable>>,
    _divisions: Vec<Arc<Division>>,
}

impl Kernel {
    /// Compiles the sequential code. The parallel form of a loop is compiled when a run first needs it.
    pub fn compile(program: &Program) -> Result<Kernel, Error> {
        with_large_stack(|| {
            let mut typed = front::translate(program)?;
            let inputs =
                Type::Tuple(program.inputs.iter().map(|ty| typed.classes.current(ty)).collect());
            passes::optimize(&mut typed);
            let is_recursive = !typed.callees.is_empty();
            let sequential = (typed.entry.clone(), typed.classes.clone());
            let sources: Vec<_> = program.functions.iter().map(|it| it.source.clone()).collect();
            let (divisions, loops) =
                parallel::divide_loops(&mut typed, &|place| locate(&sources, place));
            let compiled = Unit::new(&typed.classes, &divisions, false)
                .compile(&typed.callees, &typed.entry)?;
            let size = |exit: &Exit| match exit {
                Exit::Returns(layout) | Exit::Raises(_, layout, _) => layout.size,
                _ => 0,
            };
            let outcome_size = compiled.exits.iter().map(size).max().unwrap_or(0);
            COMPILES.fetch_add(1, Relaxed);
            let inputs = Layout::of(&inputs, &typed.classes);
            Ok(Kernel {
                compiled,
                inputs,
                outcome_size,
                is_recursive,
                loops,
                sources,
                is_proportional: passes::is_proportional(&sequential.0),
                sequential,
                joinable: OnceLock::new(),
                _divisions: divisions,
            })
        })?
    }

    /// The tuple of the inputs. The program may have widened what their containers hold.
    pub fn inputs(&self) -> &Layout {
        &self.inputs
    }

    /// Each loop that can run, in the order of the program.
    pub fn loops(&self) -> &[LoopReport] {
        &self.loops
    }

    /// Whether it uses no array, and only goes through its containers, so that their lengths bound
    /// its work.
    pub fn is_proportional(&self) -> bool {
        self.is_proportional
    }

    /// The function as a fragment of the lazy graph, if it can be one.
    pub fn joinable(&self) -> Result<Option<&Joinable>, Error> {
        if self.joinable.get().is_none() {
            let (func, classes) = &self.sequential;
            _ = self
                .joinable
                .set(with_large_stack(|| Joinable::of(func.clone(), classes.clone()))?);
        }
        Ok(self.joinable.get().and_then(Option::as_ref))
    }

    /// A run that waits for its inputs. A recursion may be `most_calls` deep.
    pub fn begin<'a>(&'a self, team: &'a Team, most_calls: usize) -> Result<Run<'a>, Raised> {
        let mut task = Task::new(team.context(), team.interrupter().lead(), most_calls as i64);
        task.least_gain = team.least_gain();
        let words = (self.inputs.size + self.outcome_size).div_ceil(8) + 2;
        let mut room = vec![0; words];
        task.outcome = room[self.inputs.size.div_ceil(8)..].as_mut_ptr().cast();
        Ok(Run { kernel: self, team, task, room })
    }
}

fn locate(sources: &[Arc<Source>], place: Place) -> Location {
    sources[place.function as usize].locate(place.offset)
}

/// Owns all that a call allocates, and so the memory of its outcome.
pub struct Run<'a> {
    kernel: &'a Kernel,
    team: &'a Team,
    task: Task<'a>,
    /// The inputs, and then the outcome.
    room: Vec<u64>,
}

// SAFETY: it owns what its addresses point to, and nothing else uses its team meanwhile.
unsafe impl Send for Run<'_> {}

/// A value in the memory of a run.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Stored<'a> {
    pub layout: &'a Layout,
    pub at: *const u8,
}

// SAFETY: it is only an address.
unsafe impl Send for Stored<'_> {}

/// How a run has ended. Its writes to the inputs stand in any case.
pub enum Ending<'a> {
    /// With this value.
    Returned(Stored<'a>),
    /// With an exception of this class, and the tuple of its arguments.
    Raised(&'a Exception, Stored<'a>, Location),
    /// With an exception of an operation. After an interrupt that is `KeyboardInterrupt`.
    Failed(Raised, Location),
}

impl<'a> Run<'a> {
    /// Room for the inputs, as [`Kernel::inputs`] lays them out.
    pub fn inputs(&mut self) -> *mut u8 {
        self.room.as_mut_ptr().cast()
    }

    /// A list whose `len` items the caller must write. If the program may change it, it outlasts the run.
    pub fn new_list(&mut self, of: &Container, len: usize) -> Result<*mut List, Raised> {
        let list = List::new(&mut self.task.heap, &of.element, len)?;
        list.len = len;
        Ok(self.kept(of, list))
    }

    /// The same for a dictionary. After its entries comes [`Run::index`].
    pub fn new_dict(&mut self, of: &Container, len: usize) -> Result<*mut Dict, Raised> {
        let dict = Dict::new(&mut self.task.heap)?;
        dict.list.relocate(&mut self.task.heap, &of.element, 0, len)?;
        (dict.list.len, dict.live) = (len, len);
        Ok(self.kept(of, dict))
    }

    fn kept<T>(&mut self, of: &Container, header: *mut T) -> *mut T {
        self.task.kept.extend(of.is_changed.then_some(header.addr()));
        header
    }

    /// Lets the program look keys up, if it does.
    ///
    /// # Safety
    /// [`Run::new_dict`] gave it for `of`, and its entries are written, with distinct keys.
    pub unsafe fn index(&mut self, of: &Container, dict: *mut Dict) -> Result<(), Raised> {
        if of.is_searched {
            // SAFETY: passed on from the caller.
            unsafe { (*dict).build_index(&mut self.task.heap, &of.element) }
        } else {
            Ok(())
        }
    }

    /// Runs the program. After an interrupt it calls `should_stop` on this thread, and goes on unless that holds.
    ///
    /// # Safety
    /// It is called once, with all inputs written. What they borrow outlives the run, and nothing
    /// else changes it. Inputs share memory only where their classes are the same.
    pub unsafe fn finish(&mut self, should_stop: &'a (dyn Fn() -> bool + Sync)) -> Ending<'a> {
        RUNS.fetch_add(1, Relaxed);
        self.task.lead = Some(Lead { team: self.team, on_interrupt: should_stop });
        self.task.heap.settle(!self.kernel.inputs.has_changes());
        let (kernel, inputs, at) = (self.kernel, self.inputs(), self.task.outcome);
        let calls = if kernel.is_recursive { self.task.calls_left as usize } else { 0 };
        let stack = calls.saturating_mul(STACK_PER_CALL).min(MOST_STACK);
        let status = stacker::maybe_grow(stack, stack + 2 * STACK_RESERVE, || {
            self.task.bound_stack();
            // SAFETY: the code was generated for these inputs.
            weld::native::FloatModes::STANDARD.during(|| unsafe {
                kernel.compiled.entry()((&raw mut self.task).cast(), inputs, at, 0, 0)
            })
        });
        self.task.heap.sort();
        let locate = |place: &Place| locate(&kernel.sources, *place);
        match &kernel.compiled.exits[status as usize - 1] {
            Exit::Returns(layout) => Ending::Returned(Stored { layout, at }),
            Exit::Raises(class, layout, place) => {
                Ending::Raised(class, Stored { layout, at }, locate(place))
            }
            Exit::Fails(fault, place) => Ending::Failed(Raised::clone(fault), locate(place)),
            Exit::RoutineFails(place) => Ending::Failed(
                self.task.raised.take().expect("a routine leaves its exception"),
                locate(place),
            ),
        }
    }

    /// After [`Run::finish`], the allocation in which an address lies, if it is the run's: its start,
    /// its size, and for a large one an owner that can outlive the run. A small one must be copied.
    pub fn allocation_at(
        &self,
        address: *const u8,
    ) -> Option<(*mut u8, usize, Option<Arc<Block>>)> {
        self.task.heap.cell_at(address)
    }
}
