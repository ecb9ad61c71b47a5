//! Which rows a table has, in which order.
//!
//! Rows are in the order of their addresses. So a join may be made from either side, and sorted after.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rustc_hash::FxHashMap;
use weld::{ForkSafeMutex, Object};

use super::{Expr, Id, Order, Shared, Sink, formula};
use crate::{Error, Result};

/// Planning recurses on the depth.
const MOST_DEPTH: u32 = 256;
const MOST_WIDTH: usize = 24;
/// The part of the rows that a condition is expected to keep.
pub const KEPT_SHARE: f32 = 0.4;

#[derive(Clone)]
pub struct Rows(Arc<Node>);

pub struct Node {
    pub id: Id,
    pub(super) kind: Kind,
    /// The number of positions in an address.
    pub width: usize,
    pub depth: u32,
    /// About the number of rows, before any work has run.
    pub estimate: f32,
    /// The most rows that there can be, if that is known.
    pub most: Option<usize>,
    /// The objects of those [`Shared`] values that have their home here.
    pub(super) objects: ForkSafeMutex<FxHashMap<Id, Object<'static>>>,
    /// The number of the first plan that has looped over them, or 0.
    pub(super) first_plan: AtomicU64,
}

#[derive(Hash)]
pub(super) enum Kind {
    /// The positions from 0 to a count.
    Scan(usize),
    /// Those of a vector.
    Elements(Shared),
    /// As many as a formula says.
    Counted(Expr),
    Filter(Rows, Expr),
    Join(Join),
}

/// An address is that of a left row, and then that of a right one.
#[derive(Hash)]
pub(super) struct Join {
    pub sides: [Rows; 2],
    pub keys: [Expr; 2],
    /// Whether a left row stays if nothing matches it.
    pub keeps_left: bool,
}

impl std::ops::Deref for Rows {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl PartialEq for Rows {
    fn eq(&self, other: &Rows) -> bool {
        self.id == other.id
    }
}

impl Hash for Rows {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

impl Rows {
    fn new(kind: Kind, width: usize, depth: u32, estimate: f32) -> Rows {
        let objects = ForkSafeMutex::new(FxHashMap::default());
        let (id, depth, first_plan) = (Id::of(&kind), depth + 2, AtomicU64::new(0));
        let most = match &kind {
            &Kind::Scan(count) => Some(count),
            Kind::Filter(input, _) => input.most,
            _ => None,
        };
        Rows(Arc::new(Node { id, kind, width, depth, estimate, most, objects, first_plan }))
    }

    pub fn scan(count: usize) -> Rows {
        Rows::new(Kind::Scan(count), 1, 0, count as f32)
    }

    pub fn elements(vector: &Shared, estimate: f32) -> Rows {
        Rows::new(Kind::Elements(vector.clone()), 1, vector.depth, estimate)
    }

    /// `count` reads no position.
    pub fn counted(count: Expr, estimate: f32) -> Rows {
        let depth = count.depth;
        Rows::new(Kind::Counted(count), 1, depth, estimate)
    }

    pub fn filter(&self, condition: impl Into<Option<Expr>>) -> Rows {
        let Some(condition) = condition.into() else { return self.clone() };
        let depth = self.depth.max(condition.depth);
        // pandas' time follows what it copies, which this should not make too little of.
        Rows::new(Kind::Filter(self.clone(), condition), self.width, depth, self.estimate * 0.7)
    }

    pub fn join(&self, right: &Rows, keys: [Expr; 2], keeps_left: bool) -> Result<Rows> {
        let width = self.width + right.width;
        if width > MOST_WIDTH {
            return Err(Error::NeedsValues("too many tables are joined"));
        }
        let depth = self.depth.max(right.depth).max(keys[0].depth).max(keys[1].depth);
        let join = Join { sides: [self.clone(), right.clone()], keys, keeps_left };
        Ok(Rows::new(Kind::Join(join), width, depth + 8, self.estimate.max(right.estimate)))
    }

    /// Refuses to build on work that is too deep.
    pub fn admit(&self, value: &Expr) -> Result<()> {
        match self.depth.max(value.depth) > MOST_DEPTH {
            true => Err(Error::NeedsValues("the chain of operations is too long")),
            false => Ok(()),
        }
    }

    /// Whether a row's address is its number.
    pub fn is_plain(&self) -> bool {
        !matches!(self.kind, Kind::Filter(..) | Kind::Join(_))
    }

    pub fn known_count(&self) -> Option<usize> {
        if let Kind::Scan(count) = self.kind { Some(count) } else { None }
    }

    /// The number of rows. It stores their addresses, unless they are plain.
    pub fn count(&self) -> Expr {
        match &self.kind {
            &Kind::Scan(count) => Expr::literal(count as i64),
            Kind::Counted(count) => count.clone(),
            Kind::Elements(vector) => formula!("len($a)", Expr::shared(vector)),
            _ => formula!("len($a)", Expr::shared(&self.addresses())),
        }
    }

    /// A row's number.
    pub fn rank(&self) -> Expr {
        if self.is_plain() { Expr::position(0) } else { Expr::rank(self) }
    }

    /// The address of the row with this number.
    pub fn address_of_rank(&self, rank: &Expr) -> Vec<Expr> {
        if self.is_plain() {
            return vec![rank.clone()];
        }
        self.unpacked(&Expr::read(&self.addresses(), rank))
    }

    /// A number that names a row and grows with the rows, but may skip some.
    pub fn handle(&self) -> Expr {
        if self.width == 1 { Expr::position(0) } else { self.rank() }
    }

    pub fn address_of_handle(&self, handle: &Expr) -> Vec<Expr> {
        if self.width == 1 { vec![handle.clone()] } else { self.address_of_rank(handle) }
    }

    /// A row's address as a struct.
    pub fn address(&self) -> Expr {
        Expr::structure(Expr::positions(0, self.width))
    }

    pub fn unpacked(&self, address: &Expr) -> Vec<Expr> {
        (0..self.width).map(|at| address.field(at)).collect()
    }

    /// The vector of their addresses.
    pub fn addresses(&self) -> Shared {
        Sink::appending(self.address()).storing(self).kept().remembered_by(self)
    }

    /// A dictionary from addresses to numbers of rows.
    pub(super) fn ranks(&self) -> Shared {
        let code = "|v| result(for(v, dictmerger[?, i64, +], |b, i, a| merge(b, {a, i})))";
        Shared::code(code, &[&self.addresses()]).kept().remembered_by(self)
    }

    /// The vector of a value for each row.
    pub fn vector(&self, value: &Expr) -> Shared {
        Sink::appending(value.clone()).over(self, Order::Kept)
    }
}
