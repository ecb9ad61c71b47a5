//! Identity by structure, so that work which is written twice is known to be the same.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A hash that is long enough to stand for what it is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id([u64; 2]);

impl Id {
    pub fn of(parts: impl Hash) -> Id {
        let mut hasher = DefaultHasher::new();
        parts.hash(&mut hasher);
        let first = hasher.finish();
        hasher.write_u8(0);
        Id([first, hasher.finish()])
    }

    /// For data, whose address may be another's later.
    pub fn fresh() -> Id {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Id([0, NEXT.fetch_add(1, Relaxed)])
    }
}
