//! The graph of distributed work. `H` is what the host keeps for a source or a constant.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use twox_hash::XxHash3_128;

/// A hash that is long enough to stand for what it is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub u128);

impl Id {
    fn of(parts: impl Hash) -> Id {
        struct Wide(XxHash3_128);
        impl Hasher for Wide {
            fn write(&mut self, bytes: &[u8]) {
                self.0.write(bytes);
            }

            fn finish(&self) -> u64 {
                self.0.finish_128() as u64
            }
        }
        let mut hasher = Wide(XxHash3_128::new());
        parts.hash(&mut hasher);
        Id(hasher.0.finish_128())
    }
}

/// What a step does with the rows of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It has a value for each.
    Same,
    /// The same, and that takes no memory of its own.
    View,
    /// It keeps those at which this node is true.
    Selects(Id),
    /// It has rows of its own.
    NewRows,
    /// It gives the state of a reduction.
    Reduces,
}

/// The columns that a step reads of its first distributed operand, if that is a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Usage {
    /// Any.
    All,
    /// These.
    Only(Vec<String>),
    /// These, and those that are read of its result.
    Also(Vec<String>),
}

/// A part of a step's expression.
pub enum Part<H> {
    /// In the host's language.
    Text(String),
    /// An operand.
    Node(Node<H>),
}

pub(crate) enum Work<H> {
    Source(H),
    Constant(H),
    Step { parts: Vec<Part<H>>, effect: Effect, usage: Usage },
}

/// A value that never changes. Cloning shares it.
pub struct Node<H>(Arc<Facts<H>>);

struct Facts<H> {
    work: Work<H>,
    id: Id,
    pattern: Id,
    rows: Id,
    source: Option<Id>,
    newest_loop: u64,
    is_table: bool,
}

impl<H> Clone for Node<H> {
    fn clone(&self) -> Self {
        Node(self.0.clone())
    }
}

impl<H> Node<H> {
    /// Rows that the cluster provides: a table, or a shuffle of other nodes. `key` tells it from others
    /// of the same inputs.
    pub fn source(host: H, key: &[u8], inputs: &[Node<H>]) -> Node<H> {
        let id = Id::of((key, inputs.iter().map(Node::id).collect::<Vec<_>>()));
        Node(Arc::new(Facts {
            work: Work::Source(host),
            id,
            pattern: Id::of((key, inputs.iter().map(Node::pattern).collect::<Vec<_>>())),
            rows: id,
            source: Some(id),
            newest_loop: inputs.iter().map(Node::newest_loop).max().unwrap_or(0),
            is_table: true,
        }))
    }

    /// A value of the driver's, which `bytes` stand for. If it is likely to follow from the state of a
    /// loop, `of_loop` is that loop's [number](crate::History::number), and else 0.
    pub fn constant(host: H, bytes: &[u8], of_loop: u64) -> Node<H> {
        let (id, work) = (Id::of(bytes), Work::Constant(host));
        let (pattern, source, newest_loop) = (Id(0), None, of_loop);
        Node(Arc::new(Facts { work, id, pattern, rows: id, source, newest_loop, is_table: false }))
    }

    /// An expression that gives an array, or the state of a reduction.
    ///
    /// # Panics
    /// Unless an operand is distributed.
    pub fn step(parts: impl Into<Vec<Part<H>>>, effect: Effect, usage: Usage) -> Node<H> {
        Node::new(parts.into(), effect, usage, false)
    }

    /// The same for one that gives a frame or a series.
    pub fn table(parts: impl Into<Vec<Part<H>>>, effect: Effect, usage: Usage) -> Node<H> {
        Node::new(parts.into(), effect, usage, true)
    }

    fn new(parts: Vec<Part<H>>, effect: Effect, usage: Usage, is_table: bool) -> Node<H> {
        let hash = |of_node: fn(&Node<H>) -> Id| {
            let parts = parts.iter().map(|part| match part {
                Part::Text(text) => Ok(text),
                Part::Node(node) => Err(of_node(node)),
            });
            Id::of(parts.collect::<Vec<_>>())
        };
        let (id, pattern) = (hash(Node::id), hash(Node::pattern));
        let first = operands(&parts).find(|it| it.is_distributed()).expect("one is distributed");
        let rows = match effect {
            Effect::Same | Effect::View => first.rows(),
            Effect::Selects(mask) => Id::of((first.rows(), mask)),
            Effect::NewRows | Effect::Reduces => id,
        };
        let source = first.source_id();
        let newest_loop = operands(&parts).map(Node::newest_loop).max().unwrap_or(0);
        let work = Work::Step { parts, effect, usage };
        Node(Arc::new(Facts { work, id, pattern, rows, source, newest_loop, is_table }))
    }

    /// The same work on the same values has the same.
    pub fn id(&self) -> Id {
        self.0.id
    }

    /// The same work on any constants has the same.
    pub fn pattern(&self) -> Id {
        self.0.pattern
    }

    /// Nodes with the same are aligned.
    pub fn rows(&self) -> Id {
        self.0.rows
    }

    /// What the host keeps, for a source or a constant.
    pub fn host(&self) -> Option<&H> {
        match &self.0.work {
            Work::Source(host) | Work::Constant(host) => Some(host),
            Work::Step { .. } => None,
        }
    }

    pub(crate) fn work(&self) -> &Work<H> {
        &self.0.work
    }

    pub(crate) fn effect(&self) -> Option<Effect> {
        if let Work::Step { effect, .. } = self.0.work { Some(effect) } else { None }
    }

    pub(crate) fn source_id(&self) -> Option<Id> {
        self.0.source
    }

    pub(crate) fn is_distributed(&self) -> bool {
        self.0.source.is_some()
    }

    pub(crate) fn is_table(&self) -> bool {
        self.0.is_table
    }

    pub(crate) fn newest_loop(&self) -> u64 {
        self.0.newest_loop
    }

    /// Its distributed operands.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Node<H>> {
        let parts = if let Work::Step { parts, .. } = &self.0.work { &parts[..] } else { &[] };
        operands(parts).filter(|it| it.is_distributed())
    }

    /// All that `outputs` need besides what is `known`, each after its inputs.
    pub(crate) fn in_order<'a>(outputs: &'a [Node<H>], known: &[Node<H>]) -> Vec<&'a Node<H>> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter(known.iter().map(Node::id)));
        let mut pending: Vec<_> = outputs.iter().rev().map(|node| (node, false)).collect();
        while let Some((node, has_inputs)) = pending.pop() {
            if has_inputs {
                order.push(node);
            } else if seen.insert(node.id()) {
                pending.push((node, true));
                let first = pending.len();
                pending.extend(node.inputs().map(|input| (input, false)));
                pending[first..].reverse();
            }
        }
        order
    }
}

fn operands<H>(parts: &[Part<H>]) -> impl Iterator<Item = &Node<H>> {
    parts.iter().filter_map(|part| if let Part::Node(node) = part { Some(node) } else { None })
}

/// Unlinks the chain behind it node by node, since that may be of any length.
impl<H> Drop for Facts<H> {
    fn drop(&mut self) {
        let take = |facts: &mut Facts<H>| match &mut facts.work {
            Work::Step { parts, .. } => std::mem::take(parts),
            _ => Vec::new(),
        };
        let mut pending = take(self);
        while let Some(part) = pending.pop() {
            if let Part::Node(node) = part {
                pending.extend(Arc::into_inner(node.0).iter_mut().flat_map(take));
            }
        }
    }
}
