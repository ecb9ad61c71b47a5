//! Runs without the GIL, and stops them on Ctrl-C.
//!
//! Python's own handler only notes a signal, and the main thread acts on that once it runs Python
//! again. So while that thread is in a run, a handler in front of Python's cancels the run too.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};

use pyo3::prelude::*;
use smallvec::SmallVec;
use weld::{Canceller, Context, Object};
use weld_loops::Interrupter;

use crate::errors::to_python;
use crate::settings::context;

static STOPPER: AtomicPtr<Stopper> = AtomicPtr::new(ptr::null_mut());
static DISPLACED: AtomicUsize = AtomicUsize::new(0);
static HANDLERS_RUNNING: AtomicUsize = AtomicUsize::new(0);
static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Does `work` in `context`. If Ctrl-C stops it and Python's handler raises nothing, it starts again.
pub fn run<T: Send, E: Send>(
    py: Python<'_>,
    context: &mut Context,
    work: impl Fn(&Context) -> Result<T, E> + Sync,
) -> PyResult<Result<T, E>> {
    loop {
        let stopper = Stopper::Program(context.canceller());
        weld::native::withdraw(&context.canceller());
        let watch = Watch::begin(&stopper);
        py.check_signals()?;
        let (context, work) = (&mut *context, &work);
        let outcome = py.detach(move || work(context));
        let was_interrupted = watch.is_some_and(|_| WAS_INTERRUPTED.load(SeqCst));
        if outcome.is_ok() || !was_interrupted {
            return Ok(outcome);
        }
    }
}

/// For when Python's code has raised within a run. Its handler may be why, so the run is not repeated.
pub fn forget_interrupt() {
    WAS_INTERRUPTED.store(false, SeqCst);
}

/// Gives objects their values, as one program.
pub fn evaluate<'o>(
    py: Python<'_>,
    objects: impl IntoIterator<Item = &'o Object<'static>>,
) -> PyResult<()> {
    let objects: SmallVec<[_; 4]> = objects.into_iter().collect();
    let work =
        |context: &Context| Object::evaluate_all_in(objects.iter().copied(), context).map(drop);
    run(py, &mut context(), work)?.map_err(|error| to_python(py, error))
}

/// What Ctrl-C acts on.
pub enum Stopper {
    Program(Canceller),
    Loops(Interrupter),
}

/// The handler is in place while this lives.
pub struct Watch<'a> {
    displaced: libc::sigaction,
    _stopper: &'a Stopper,
}

impl<'a> Watch<'a> {
    pub fn begin(stopper: &'a Stopper) -> Option<Watch<'a>> {
        // SAFETY: these calls only read and set the action, and the stopper outlives the watch.
        unsafe {
            let mut displaced: libc::sigaction = std::mem::zeroed();
            if !is_main_thread()
                || !STOPPER.load(SeqCst).is_null()
                || libc::sigaction(libc::SIGINT, ptr::null(), &mut displaced) != 0
                || matches!(displaced.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN)
            {
                return None;
            }
            DISPLACED.store(displaced.sa_sigaction, SeqCst);
            WAS_INTERRUPTED.store(false, SeqCst);
            STOPPER.store(ptr::from_ref(stopper).cast_mut(), SeqCst);
            let own =
                libc::sigaction { sa_sigaction: on_interrupt as *const () as usize, ..displaced };
            libc::sigaction(libc::SIGINT, &own, ptr::null_mut());
            Some(Watch { displaced, _stopper: stopper })
        }
    }
}

/// A `fork` can make another thread the main one, but the main thread stays that.
fn is_main_thread() -> bool {
    thread_local!(static IS_KNOWN_AS_MAIN: Cell<bool> = const { Cell::new(false) });
    // SAFETY: any thread may ask.
    IS_KNOWN_AS_MAIN.set(IS_KNOWN_AS_MAIN.get() || unsafe { libc::gettid() == libc::getpid() });
    IS_KNOWN_AS_MAIN.get()
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        // SAFETY: it puts back the action that was there.
        unsafe { libc::sigaction(libc::SIGINT, &self.displaced, ptr::null_mut()) };
        STOPPER.store(ptr::null_mut(), SeqCst);
        // Another thread may be in the handler, with the stopper in hand.
        while HANDLERS_RUNNING.load(SeqCst) > 0 {
            std::hint::spin_loop();
        }
    }
}

extern "C" fn on_interrupt(signal: c_int, info: *mut c_void, context: *mut c_void) {
    type Handler = extern "C" fn(c_int, *mut c_void, *mut c_void);
    // SAFETY: it is the address of a handler. One that takes only the signal ignores the rest.
    unsafe { std::mem::transmute::<usize, Handler>(DISPLACED.load(SeqCst))(signal, info, context) };
    HANDLERS_RUNNING.fetch_add(1, SeqCst);
    WAS_INTERRUPTED.store(true, SeqCst);
    // SAFETY: the watch that set it waits for this handler before it ends.
    match unsafe { STOPPER.load(SeqCst).as_ref() } {
        Some(Stopper::Program(canceller)) => canceller.cancel(),
        Some(Stopper::Loops(interrupter)) => interrupter.interrupt(),
        None => {}
    }
    HANDLERS_RUNNING.fetch_sub(1, SeqCst);
}
