//! Ctrl-C in the REPL, where it ends the work on one line and not the process.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use weld::Canceller;

const BETWEEN_CHECKS: Duration = Duration::from_millis(50);

static IS_PENDING: AtomicBool = AtomicBool::new(false);
static HAS_ABANDONED: AtomicBool = AtomicBool::new(false);

pub fn catch(canceller: Canceller) -> Result<()> {
    let handler = move || {
        IS_PENDING.store(true, Relaxed);
        canceller.cancel();
    };
    ctrlc::set_handler(handler).context("cannot catch Ctrl-C")
}

pub fn forget() {
    IS_PENDING.store(false, Relaxed);
}

/// Long work calls this between its steps.
pub fn check() -> io::Result<()> {
    if IS_PENDING.load(Relaxed) { Err(io::Error::other("interrupted")) } else { Ok(()) }
}

/// For work that cannot be stopped. After Ctrl-C it goes on, but nobody waits.
pub fn or_abandon<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new()
        .spawn(move || _ = sender.send(work()))
        .context("cannot start a thread")?;
    loop {
        match receiver.recv_timeout(BETWEEN_CHECKS) {
            Ok(outcome) => return Ok(outcome),
            Err(RecvTimeoutError::Disconnected) => bail!("a thread has failed"),
            Err(_) => check().inspect_err(|_| HAS_ABANDONED.store(true, Relaxed))?,
        }
    }
}

pub fn has_abandoned() -> bool {
    HAS_ABANDONED.load(Relaxed)
}
