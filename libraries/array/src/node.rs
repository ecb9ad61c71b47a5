//! The kinds of work. A node is a flat sequence of scalars, of which arrays are views.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use weld::split::Function;
use weld::{ForkSafeMutex, Literal, Object, Scalar};

use crate::{Array, Check, Dims};

/// Stands for a length that is not known, in shapes and in estimates.
pub const OPEN_LENGTH: usize = 1 << 20;

pub struct Node {
    pub scalar: Scalar,
    pub len: usize,
    /// Whether `len` only stands for the length. Such a node is read whole and in order.
    pub is_open: bool,
    /// The nanoseconds that an element takes if nothing is stored on the way to it.
    pub cost: f32,
    /// The length of the longest stored node that it comes from.
    pub footprint: usize,
    /// An evaluated vector.
    pub value: OnceLock<Object<'static>>,
    work: ForkSafeMutex<Option<Arc<Work>>>,
}

#[derive(Clone)]
pub struct Work {
    pub op: Op,
    /// The node's elements are those of this shape, with the last axis fastest.
    pub shape: Dims<usize>,
    pub args: SmallVec<[Array; 2]>,
    pub demand: Option<Demand>,
}

#[derive(Clone)]
pub struct Demand {
    pub check: Check,
    /// A boolean that must be true.
    pub condition: Array,
    /// Whether computing every element fails by itself if it is not.
    pub is_implied: bool,
}

#[derive(Clone)]
pub enum Op {
    /// One element, which is an argument of the program.
    Literal(Literal),
    /// Each element is its position.
    Positions,
    /// As many zeros as the argument says.
    Zeros,
    /// A Weld expression in `$a`, `$b` and `$c`, the elements of arguments that have the node's
    /// shape. `$T` is the type of the last argument, and `$R` that of the result.
    Map(&'static str),
    /// The argument's axes are the node's, and then those that are reduced.
    Reduce { reducer: Reducer, is_sweep: bool },
    /// As `Map`, but the last argument stands for its whole node, as a vector.
    Consult(&'static str),
    /// The third argument's node, with the second argument merged by this operator at the
    /// positions in the first.
    Scatter(&'static str),
    /// The elements of the second argument at which the first is true.
    Compress,
    /// For each index of this many leading axes, the elements of each argument in turn.
    Concatenate(usize),
    /// A vector that the lazy graph computes.
    Object(Object<'static>),
    /// The same, but its object is made when a plan needs it.
    Later(Arc<dyn Fn() -> crate::Result<Object<'static>> + Send + Sync>),
    /// An annotated function of the whole nodes of its arguments. It never gets a value.
    Call(Arc<Function>),
    /// One output of the call that is its argument.
    Output(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reducer {
    /// A Weld merger with this operator.
    Merge(&'static str),
    /// A sum of doubles that is at least as accurate as NumPy's pairwise one.
    AccurateSum,
    /// `min` or `max` of floats. It is NaN if any element is, or else only if all are.
    Extreme { op: &'static str, keeps_nan: bool },
    /// The position of the first NaN, or else of the first `min` or `max`.
    Position { op: &'static str, by_blocks: bool },
    /// A product of floats. In another order, it could overflow where NumPy's does not.
    OrderedProduct { by_blocks: bool },
}

impl Node {
    pub fn stored(scalar: Scalar, len: usize, vector: Object<'static>) -> Arc<Node> {
        let (value, work) = (vector.into(), ForkSafeMutex::new(None));
        Arc::new(Node { scalar, len, is_open: false, cost: 0.0, footprint: len, value, work })
    }

    /// `cost` is that of the operation alone, for one element of the result.
    pub fn pending(scalar: Scalar, work: Work, cost: f32, is_open: bool) -> Arc<Node> {
        let len = work.shape.iter().fold(1usize, |size, &len| size.saturating_mul(len));
        let sources = || work.args.iter().map(|arg| (arg, &*arg.node));
        let (cost, footprint) = match work.op {
            Op::Literal(_) | Op::Positions => (0.0, 0),
            Op::Map(_) | Op::Reduce { .. } | Op::Consult(_) => {
                let share = |(arg, node): (&Array, &Node)| match node.value.get() {
                    Some(_) => 0.0,
                    None => node.cost * arg.layout.size().min(node.len) as f32 / len as f32,
                };
                let footprint = sources().map(|(_, node)| match node.value.get() {
                    Some(_) => node.len,
                    None => node.footprint,
                });
                ((cost + sources().map(share).sum::<f32>()).min(1e12), footprint.max().unwrap_or(0))
            }
            Op::Compress => (0.0, work.args[0].layout.size()),
            Op::Zeros => (0.0, 0),
            Op::Scatter(_) if is_open => (0.0, work.args[0].layout.size()),
            _ => (0.0, len),
        };
        let work = ForkSafeMutex::new(Some(Arc::new(work)));
        Arc::new(Node { scalar, len, is_open, cost, footprint, value: OnceLock::new(), work })
    }

    /// A vector of unknown length, which comes from data of `footprint` elements.
    pub fn open(scalar: Scalar, vector: Object<'static>, footprint: usize) -> Arc<Node> {
        let work = Work::new(Op::Object(vector), &[OPEN_LENGTH], []);
        let (value, work) = (OnceLock::new(), ForkSafeMutex::new(Some(Arc::new(work))));
        Arc::new(Node {
            scalar,
            len: OPEN_LENGTH,
            is_open: true,
            cost: 0.0,
            footprint,
            value,
            work,
        })
    }

    /// The same work, which fails unless the demand is met.
    pub fn demanding(self: &Arc<Node>, demand: Demand) -> Arc<Node> {
        let Some(mut work) = self.work().map(Arc::unwrap_or_clone) else { return self.clone() };
        work.demand = Some(demand);
        let work = ForkSafeMutex::new(Some(Arc::new(work)));
        Arc::new(Node { work, value: OnceLock::new(), ..**self })
    }

    /// Whether it stands for a host's value, and has no elements.
    pub fn is_opaque(&self) -> bool {
        self.is_open && self.len == 1
    }

    /// It has work until it has a value.
    pub fn work(&self) -> Option<Arc<Work>> {
        if self.value.get().is_some() { None } else { self.work.lock().clone() }
    }

    /// Gives it a value, unless another thread was first, and lets go of its arguments.
    pub fn complete(&self, vector: Object<'static>) {
        let mut work = self.work.lock();
        self.value.get_or_init(|| vector);
        let done = work.take();
        // Dropping the arguments may call the host, which must not find a lock held.
        drop(work);
        drop(done);
    }

    /// Whether it has many more elements than the data that it comes from, as all pairs do.
    pub fn is_expanded(&self) -> bool {
        !self.is_open && self.len > self.footprint + self.footprint / 2
    }
}

impl Work {
    pub fn new(op: Op, shape: &[usize], args: impl IntoIterator<Item = Array>) -> Work {
        Work { op, shape: shape.into(), args: args.into_iter().collect(), demand: None }
    }

    fn release(&mut self, into: &mut Vec<Array>) {
        let arrays = self.args.drain(..).chain(self.demand.take().map(|demand| demand.condition));
        into.extend(arrays.filter(|array| Arc::strong_count(&array.node) == 1));
    }
}

/// Unlinks the chain behind it node by node, since that may be of any length.
impl Drop for Work {
    fn drop(&mut self) {
        let mut pending = Vec::new();
        self.release(&mut pending);
        while let Some(array) = pending.pop() {
            let work = Arc::into_inner(array.node).and_then(|node| node.work.into_inner());
            if let Some(mut work) = work.and_then(Arc::into_inner) {
                work.release(&mut pending);
            }
        }
    }
}
