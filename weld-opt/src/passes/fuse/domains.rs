//! Which counts are equal, and which check shows it.

use rustc_hash::FxHashMap;
use weld_ir::{Op, Stmt, Val};

/// A union-find over counts that can be rolled back, since a check holds only within its scope.
///
/// The checks of one domain form a tree: each takes its operands from the latest checks of the
/// two domains that it joins. So to be behind one check is to be behind all that it builds on.
#[derive(Default)]
pub struct Domains {
    links: FxHashMap<Val, Link>,
    /// By root. A count that is missing here and in `links` is a domain of its own.
    domains: FxHashMap<Val, Domain>,
    /// The count that was linked, and what its new root's domain was until then.
    history: Vec<(Val, Domain)>,
}

#[derive(Clone, Copy)]
struct Link {
    parent: Val,
    time: usize,
    check: Val,
}

#[derive(Clone, Copy)]
struct Domain {
    size: usize,
    latest: Val,
}

impl Domains {
    /// The same count for all of a domain.
    pub fn root(&self, mut count: Val) -> Val {
        while let Some(link) = self.links.get(&count) {
            count = link.parent;
        }
        count
    }

    fn domain(&self, root: Val) -> Domain {
        self.domains.get(&root).copied().unwrap_or(Domain { size: 1, latest: root })
    }

    /// Takes note of `stmt` if it is a check, and makes it part of the tree.
    pub fn learn(&mut self, stmt: &mut Stmt) {
        if stmt.op != Op::SameCount {
            return;
        }
        let check = stmt.results[0];
        let [a, b] = [0, 1].map(|k| self.root(stmt.args[k]));
        stmt.args = vec![self.domain(a).latest, self.domain(b).latest];
        let (small, large) =
            if self.domain(a).size < self.domain(b).size { (a, b) } else { (b, a) };
        if small != large {
            self.link(small, large, check);
        }
        self.link(check, large, check);
    }

    fn link(&mut self, child: Val, parent: Val, check: Val) {
        let before = self.domain(parent);
        let size = before.size + self.domain(child).size;
        self.links.insert(child, Link { parent, time: self.history.len(), check });
        self.domains.insert(parent, Domain { size, latest: check });
        self.history.push((child, before));
    }

    /// The count to use in place of both `a` and `b`: the check that first put them in one domain.
    pub fn common(&self, mut a: Val, mut b: Val) -> Option<Val> {
        let mut common = a;
        while a != b {
            let time = |count| self.links.get(&count).map_or(usize::MAX, |link| link.time);
            let older = if time(a) < time(b) { &mut a } else { &mut b };
            let link = self.links.get(older)?;
            (*older, common) = (link.parent, link.check);
        }
        Some(common)
    }

    pub fn now(&self) -> usize {
        self.history.len()
    }

    pub fn roll_back(&mut self, time: usize) {
        for (child, before) in self.history.drain(time..).rev() {
            if let Some(link) = self.links.remove(&child) {
                self.domains.insert(link.parent, before);
            }
        }
    }
}
