//! A value that is the same for all rows, and whose fragments are written when a plan needs it.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock, Weak};

use rustc_hash::{FxBuildHasher, FxHashMap};
use weld::{ForkSafeMutex, Fragment, Literal, Object};
use weld_array::Array;

use super::{Id, Planner, Rows};
use crate::Result;

type Make = dyn Fn(&Planner<'_>) -> Result<Object<'static>> + Send + Sync;
type Made = OnceLock<Object<'static>>;

/// The objects of those that are [made once](Shared::made_once), for as long as one of them lives.
static MADE_ONCE: ForkSafeMutex<FxHashMap<Id, Weak<Made>>> =
    ForkSafeMutex::new(FxHashMap::with_hasher(FxBuildHasher));

#[derive(Clone)]
pub struct Shared(Arc<Node>);

pub struct Node {
    pub id: Id,
    pub depth: u32,
    pub(super) make: Box<Make>,
    pub(super) made: Arc<Made>,
    /// Whether it is stored for later plans, and not fused away.
    pub(super) is_kept: bool,
    /// Rows that remember its object, for others of the same identity.
    pub(super) home: Option<Rows>,
    /// Its length, if it is a vector whose loop should fuse with a scan of that length.
    pub(super) fusing_len: Option<usize>,
}

impl std::ops::Deref for Shared {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Hash for Shared {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

impl Shared {
    /// `id` stands for all that `make` depends on, and `depth` is that of the deepest part.
    pub fn new(
        id: Id,
        depth: u32,
        make: impl Fn(&Planner<'_>) -> Result<Object<'static>> + Send + Sync + 'static,
    ) -> Shared {
        Shared(Arc::new(Node {
            id,
            // Planning one takes the stack of several formulas.
            depth: depth + 4,
            make: Box::new(make),
            made: Arc::default(),
            is_kept: false,
            home: None,
            fusing_len: None,
        }))
    }

    fn with(mut self, change: impl FnOnce(&mut Node)) -> Shared {
        change(Arc::get_mut(&mut self.0).expect("it is new"));
        self
    }

    pub fn kept(self) -> Shared {
        self.with(|node| node.is_kept = true)
    }

    /// With an object that is no other's, for a result that its owner may write to.
    pub fn private(self) -> Shared {
        self.with(|node| node.id = Id::fresh())
    }

    /// With the same object as all others of its identity, for a value that depends on the plan, such
    /// as the order of groups. What one of them has derived from it then fits the others.
    pub fn made_once(self) -> Shared {
        self.with(|node| {
            let mut all = MADE_ONCE.lock();
            if let Some(made) = all.get(&node.id).and_then(Weak::upgrade) {
                return node.made = made;
            }
            if all.len() == all.capacity() {
                all.retain(|_, made| made.strong_count() > 0);
            }
            all.insert(node.id, Arc::downgrade(&node.made));
        })
    }

    /// Evaluated as soon as a plan needs it. It is one of many loops over `rows`, which are found once.
    pub fn staged(self, rows: &Rows) -> Shared {
        let rows = rows.clone();
        Shared::new(Id::of(("staged", &self)), self.depth, move |planner| {
            if !rows.is_plain() {
                planner.evaluated(&rows.addresses())?;
            }
            planner.evaluated(&self)
        })
    }

    pub fn remembered_by(self, rows: &Rows) -> Shared {
        self.with(|node| node.home = Some(rows.clone()))
    }

    /// A scalar for an array of no axes, and else a vector.
    pub fn of_array(array: &Array) -> Shared {
        let (own, is_pending) = (array.clone(), !array.is_evaluated() && !array.is_open());
        let len = array.shape().first().copied().filter(|_| is_pending);
        Shared::new(Id::fresh(), 0, move |_| Ok(own.settled().to_object()?))
            .with(|node| node.fusing_len = len)
    }

    pub fn literal(value: impl Into<Literal>) -> Shared {
        let literal = value.into();
        Shared::new(Id::of(literal), 0, move |_| Ok(Object::from_literal(literal)))
    }

    pub fn text(text: &str) -> Shared {
        let bytes = text.as_bytes().to_vec();
        Shared::new(Id::of(("text", text)), 0, move |_| Ok(Object::from_vec(bytes.clone())))
    }

    /// A Weld lambda that is applied to others.
    pub fn code(code: impl Into<String>, args: &[&Shared]) -> Shared {
        let (code, args): (String, Vec<Shared>) =
            (code.into(), args.iter().copied().cloned().collect());
        let depth = args.iter().map(|arg| arg.depth).max().unwrap_or(0);
        Shared::new(Id::of((&code, &args)), depth, move |planner| {
            let args = args.iter().map(|arg| planner.object(arg)).collect::<Result<Vec<_>>>()?;
            apply(&code, &args)
        })
    }
}

pub fn apply<'o>(
    code: &str,
    args: impl IntoIterator<Item = &'o Object<'static>>,
) -> Result<Object<'static>> {
    Ok(Fragment::new(code).named("frame").apply(args)?)
}
