//! What one thread needs while it runs generated code.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use weld::native::{self, Allowance};
use weld::{Canceller, Context};

use super::heap::Heap;
use super::team::Team;
use super::text::TextCaches;
use super::undo::UndoLog;
use crate::Raised;
use crate::error::INTERRUPTED;

/// Left for the runtime's own calls below the deepest call of a recursion.
pub const STACK_RESERVE: usize = 128 << 10;

/// The roots of a call that waits for another. The addresses follow it in memory.
#[repr(C)]
pub struct Frame {
    pub outer: *const Frame,
    pub count: usize,
}

/// A whole run, or one thread's part in a divided loop. Generated code reads the first fields.
#[repr(C)]
pub struct Task<'a> {
    pub signal: &'a AtomicU32,
    /// The gain, in nanoseconds, from which a loop is divided.
    pub least_gain: f64,
    pub calls_left: i64,
    pub stack_limit: usize,
    pub frames: *const Frame,
    /// Room for what is returned or raised.
    pub outcome: *mut u8,
    pub heap: Heap,
    /// Roots besides those that generated code names.
    pub kept: Vec<usize>,
    /// Left by a routine for the generated code that is about to return.
    pub raised: Option<Raised>,
    pub text: TextCaches,
    pub undo: UndoLog,
    /// Only a whole run has these.
    pub lead: Option<Lead<'a>>,
}

pub struct Lead<'a> {
    pub team: &'a Team,
    pub on_interrupt: &'a dyn Fn() -> bool,
}

impl<'a> Task<'a> {
    pub fn new(context: &Context, canceller: &'a Canceller, calls_left: i64) -> Task<'a> {
        Task {
            signal: native::signal(canceller),
            least_gain: f64::INFINITY,
            calls_left,
            stack_limit: 0,
            frames: std::ptr::null(),
            outcome: std::ptr::null_mut(),
            heap: Heap::new(Allowance::of(context)),
            kept: Vec::new(),
            raised: None,
            text: TextCaches::default(),
            undo: UndoLog::default(),
            lead: None,
        }
    }

    /// Finds how deep this thread's stack may get.
    pub fn bound_stack(&mut self) {
        let here = (&raw const self).addr();
        let left = stacker::remaining_stack().unwrap_or(2 * STACK_RESERVE);
        self.stack_limit = here - left + STACK_RESERVE;
    }

    pub fn is_signalled(&self) -> bool {
        self.signal.load(Relaxed) & 1 != 0
    }

    /// Answers the signal. A whole run goes on if the host lets it.
    pub fn heed(&mut self) -> Result<(), Raised> {
        match &self.lead {
            Some(lead) => {
                lead.team.resume();
                if (lead.on_interrupt)() { Err(INTERRUPTED.clone()) } else { Ok(()) }
            }
            None => Err(INTERRUPTED.clone()),
        }
    }

    /// # Safety
    /// `frame` and those before it hold all addresses that generated code will use again.
    pub unsafe fn collect(&mut self, mut frame: *const Frame) {
        let mut roots = self.kept.clone();
        // SAFETY: each frame is followed by its addresses, on the stack of a call that is under way.
        unsafe {
            while let Some(Frame { outer, count }) = frame.as_ref() {
                roots.extend(std::slice::from_raw_parts(frame.add(1).cast::<usize>(), *count));
                frame = *outer;
            }
        }
        self.heap.collect(roots);
        self.text.forget_freed(&self.heap);
    }
}
