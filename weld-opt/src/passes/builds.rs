//! Finds the builders that a region makes, fills and finishes, and where it merges into them.

use rustc_hash::FxHashMap;
use weld_data::BuilderKind;
use weld_ir::{Op, Region, Stmt, Val, Values};

/// The whole life of a builder whose handle never moves.
pub struct Build<'a> {
    pub handle: Val,
    pub kind: BuilderKind,
    pub new: &'a Stmt,
    pub finish: &'a Stmt,
    /// In program order.
    pub sites: Vec<Site<'a>>,
}

/// A merge.
pub struct Site<'a> {
    /// The position of the statement that holds it, in the builder's region.
    pub owner: usize,
    /// Tells the region that it lies in from all others.
    pub place: usize,
    /// How many regions lie between it and the builder's own.
    pub depth: usize,
    pub merged: &'a [Val],
}

impl<'a> Build<'a> {
    /// The builds of `region`, in the order in which they are finished.
    pub fn all_in(region: &'a Region, values: &Values) -> Vec<Build<'a>> {
        let mut finder = Finder::default();
        let mut builds = Vec::new();
        for (owner, stmt) in region.stmts.iter().enumerate() {
            match stmt.op {
                Op::NewBuilder => _ = finder.open.insert(stmt.results[0], (stmt, Vec::new())),
                Op::Finish => {
                    let handle = stmt.args[0];
                    if let Some((new, sites)) = finder.open.remove(&handle)
                        && let Some(kind) = values.ty(handle).as_builder()
                    {
                        builds.push(Build { handle, kind, new, finish: stmt, sites });
                    }
                }
                _ if finder.open.is_empty() => {}
                _ => finder.visit(stmt, owner, 0, 0),
            }
        }
        builds
    }

    /// What a vecbuilder gives.
    pub fn vector(&self) -> Option<Val> {
        matches!(self.kind, BuilderKind::Vec(_)).then(|| self.finish.results[0])
    }

    /// The position of the loop that does all the merging, if one does.
    pub fn producer(&self, region: &Region) -> Option<usize> {
        let (first, last) = (self.sites.first()?.owner, self.sites.last()?.owner);
        (first == last && region.stmts[first].op == Op::For).then_some(first)
    }

    /// Whether each iteration of the producer merges exactly once.
    pub fn is_map(&self) -> bool {
        matches!(self.sites[..], [Site { depth: 1, .. }])
    }

    /// Two builders of one region that have the same rhythm are merged into equally often, in step.
    pub fn rhythm(&self) -> Vec<usize> {
        self.sites.iter().map(|site| site.place).collect()
    }
}

#[derive(Default)]
struct Finder<'a> {
    open: FxHashMap<Val, (&'a Stmt, Vec<Site<'a>>)>,
    places: usize,
}

impl<'a> Finder<'a> {
    fn visit(&mut self, stmt: &'a Stmt, owner: usize, place: usize, depth: usize) {
        match stmt.op {
            Op::Merge => {
                if let Some((_, sites)) = self.open.get_mut(&stmt.args[0]) {
                    sites.push(Site { owner, place, depth, merged: &stmt.args[1..] });
                }
            }
            Op::Finish | Op::Iterate | Op::Fold(_) => self.give_up(&stmt.args),
            _ => {}
        }
        for region in &stmt.regions {
            self.places += 1;
            let place = self.places;
            region.stmts.iter().for_each(|inner| self.visit(inner, owner, place, depth + 1));
            self.give_up(&region.yields);
        }
    }

    fn give_up(&mut self, moved: &[Val]) {
        moved.iter().for_each(|handle| _ = self.open.remove(handle));
    }
}
