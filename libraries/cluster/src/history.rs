//! What stays the same from one iteration of a loop to the next.
//!
//! Work is known by a hash of its steps and constants, so nothing stale is ever reused. The history only
//! guesses what is worth keeping: at first from where the constants came from, and then from whether
//! the same work came back.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Id, Node};

/// The work of a loop's earlier iterations.
pub struct History {
    number: u64,
    /// For each pattern, the nodes of the last iteration that had any.
    earlier: FxHashMap<Id, FxHashSet<Id>>,
    present: FxHashMap<Id, FxHashSet<Id>>,
}

impl Default for History {
    fn default() -> History {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let (earlier, present) = Default::default();
        History { number: NEXT.fetch_add(1, Relaxed), earlier, present }
    }
}

impl History {
    /// No other loop has it.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whether later iterations are likely to need this very node.
    pub(crate) fn is_steady<H>(&mut self, node: &Node<H>) -> bool {
        self.present.entry(node.pattern()).or_default().insert(node.id());
        let is_presumed = node.newest_loop() != self.number;
        match self.earlier.get(&node.pattern()) {
            None => is_presumed,
            // Keeping a step only now would change the program, and so compile it again.
            Some(ids) => ids.contains(&node.id()) && (is_presumed || node.host().is_some()),
        }
    }

    /// Ends an iteration. It gives the nodes that others have replaced, which need be kept no longer.
    pub fn advance(&mut self) -> Vec<Id> {
        let mut replaced = Vec::new();
        for (pattern, ids) in self.present.drain() {
            let earlier = self.earlier.entry(pattern).or_default();
            replaced.extend(earlier.difference(&ids));
            *earlier = ids;
        }
        replaced
    }
}
