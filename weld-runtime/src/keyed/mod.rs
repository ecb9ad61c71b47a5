//! Dictionaries, and the builders that make them.
//!
//! Generated code only writes rows into a [`Batch`]. Each step here then runs over a whole column
//! of it, so that the step is vectorized, has no branch on the data, and overlaps its cache misses.
//!
//! | Files | Their job |
//! |---|---|
//! | `form`, `batch`, `entries`, `owning` | what a key and a value look like, in a batch and in a table |
//! | `dict`, `probe` | merging and looking up |
//! | `index`, `growth`, `buckets`, `dense` | choosing an index from the keys seen, and the two kinds |
//! | `fold`, `group`, `split` | what becomes of the values |
//! | `share`, `absorb` | the pieces of a parallel loop |
//! | `partitions`, `bins`, `pages`, `texts`, `merger`, `order` | tables beyond the caches |
//! | `registers`, `scratch`, `strided` | tools for loops over columns |
//!
//! Every unsafe function here needs the batches that it gets to hold live rows of the table's form.

mod absorb;
mod batch;
mod bins;
mod buckets;
mod dense;
mod dict;
mod entries;
mod fold;
mod form;
mod group;
mod growth;
mod index;
mod merger;
mod order;
mod owning;
mod pages;
mod partitions;
mod probe;
mod registers;
mod scratch;
mod share;
mod split;
mod strided;
mod texts;

pub use batch::{BATCH_ROWS, Batch};
pub use dense::Window;
pub use dict::{Dict, EMPTY_DICT};
pub use form::{Filling, Form};
pub use probe::MOST_PROBED_WORDS;
pub use share::{Share, join_shares};

use crate::cpu::Cpu;

/// How keyed builders divide their work.
#[derive(Clone, Copy, Debug)]
pub struct KeyedGrain {
    /// How many entries are worth another thread. The other thresholds are multiples of it.
    share: usize,
    cpu: Cpu,
}

impl Default for KeyedGrain {
    fn default() -> KeyedGrain {
        KeyedGrain { share: 1 << 13, cpu: Cpu::host() }
    }
}

impl KeyedGrain {
    pub fn tiny(variant: u64) -> KeyedGrain {
        let share = [1, 1, 4, 64][(variant % 4) as usize];
        KeyedGrain { share, cpu: Cpu::at_most((variant / 4 % 3) as usize) }
    }

    pub fn cpu(&self) -> Cpu {
        self.cpu
    }
}
