//! Blames a file for whatever goes wrong while it is decoded.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, bail};

use crate::interrupt;

static GUARDS: AtomicUsize = AtomicUsize::new(0);

/// Whether a file is being decoded, so that a panic now will be reported as its damage.
pub fn is_guarded() -> bool {
    GUARDS.load(Relaxed) > 0
}

/// Names the file in any error. The format libraries panic on some damaged files.
pub fn guarded<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    interrupt::check()?;
    GUARDS.fetch_add(1, Relaxed);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(payload.downcast_ref().copied()).unwrap_or("it cannot be decoded");
        bail!("the file is damaged: {cause}")
    });
    GUARDS.fetch_sub(1, Relaxed);
    outcome.with_context(|| shown(path))
}

pub fn shown(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}
