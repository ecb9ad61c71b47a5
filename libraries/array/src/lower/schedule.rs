//! Decides which nodes are stored, and gives each of those a kernel: a nest of loops in which the
//! other nodes are computed element by element.
//!
//! Consumers come first, so all the uses of a node are known when its turn comes.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::access::{Access, LoopId};
use crate::layout::Layout;
use crate::node::{Node, Op, Work};
use crate::{Check, Dims};

/// A node with more uses is stored whatever it costs, which keeps a program's size linear.
const MOST_USES: usize = 8;
/// A vector of up to this many bytes stays in a core's cache.
const CACHED_BYTES: usize = 512 << 10;
/// What writing a byte and reading it back takes, in nanoseconds, in the cache and beyond it.
const STORING_COSTS: [f32; 2] = [0.01, 0.1];

pub struct Schedule {
    /// Each comes after its arguments.
    pub items: Vec<Item>,
    pub roots: Vec<usize>,
    /// The items that must be true.
    pub checks: Vec<(Check, usize)>,
    /// The calls that are made only in case they fail.
    pub unused_calls: Vec<usize>,
    pub kernels: Vec<Kernel>,
    pub loops: Vec<Loop>,
}

pub struct Item {
    pub node: Arc<Node>,
    pub work: Option<Arc<Work>>,
    /// The items of its arguments, and then that of its demand's condition.
    pub args: SmallVec<[usize; 2]>,
    pub is_stored: bool,
    pub uses: SmallVec<[Use; 1]>,
    /// One for each use, or only one if it is stored.
    pub computations: SmallVec<[Computation; 1]>,
}

pub struct Use {
    pub kernel: usize,
    pub access: Access,
}

pub struct Computation {
    pub kernel: usize,
    pub scope: Option<LoopId>,
    /// The loops that it makes: a stored node's own, then those of a reduction or of each part.
    pub nests: SmallVec<[Range<LoopId>; 2]>,
    /// For each argument that it reads by element, which of the argument's uses that is.
    pub args: SmallVec<[usize; 2]>,
}

#[derive(Default)]
pub struct Kernel {
    /// The uses of stored nodes and of positions, as item and use.
    pub reads: Vec<(usize, usize)>,
    pub nests: Vec<Range<LoopId>>,
    /// Where a sweep merges.
    pub target: Access,
}

pub struct Loop {
    /// It is 1 once the loop has become part of the next.
    pub count: usize,
    pub depth: usize,
    /// How often its body runs in all.
    pub rounds: usize,
}

impl Schedule {
    pub fn new(roots: &[Arc<Node>], unused: &[Arc<Node>]) -> Schedule {
        let mut schedule = Schedule {
            items: Vec::new(),
            roots: Vec::new(),
            checks: Vec::new(),
            unused_calls: Vec::new(),
            kernels: Vec::new(),
            loops: Vec::new(),
        };
        let mut numbers = FxHashMap::default();
        schedule.roots = roots.iter().map(|root| schedule.add(root, &mut numbers)).collect();
        unused.iter().for_each(|node| _ = schedule.add(node, &mut numbers));
        schedule.roots.iter().for_each(|&root| schedule.items[root].is_stored = true);
        (0..schedule.items.len()).rev().for_each(|item| {
            schedule.place(item);
            schedule.check(item);
        });
        (0..schedule.kernels.len()).for_each(|kernel| schedule.join_loops(kernel));
        schedule
    }

    /// Lists a node after all that it needs.
    fn add(&mut self, root: &Arc<Node>, numbers: &mut FxHashMap<*const Node, usize>) -> usize {
        let enter = |node: &Arc<Node>| Item {
            work: node.work(),
            node: node.clone(),
            args: SmallVec::new(),
            is_stored: false,
            uses: SmallVec::new(),
            computations: SmallVec::new(),
        };
        let mut path =
            Vec::from_iter((!numbers.contains_key(&Arc::as_ptr(root))).then(|| enter(root)));
        while let Some(item) = path.last_mut() {
            let next = item.work.as_ref().and_then(|work| {
                let condition = work.demand.as_ref().map(|demand| &demand.condition);
                work.args.iter().chain(condition).nth(item.args.len())
            });
            let Some(next) = next else {
                let item = path.pop().expect("the path has an end");
                numbers.insert(Arc::as_ptr(&item.node), self.items.len());
                self.items.push(item);
                continue;
            };
            match numbers.get(&Arc::as_ptr(&next.node)) {
                Some(&number) => item.args.push(number),
                None => {
                    let next = enter(&next.node);
                    path.push(next);
                }
            }
        }
        numbers[&Arc::as_ptr(root)]
    }

    fn place(&mut self, number: usize) {
        let item = &mut self.items[number];
        if !item.is_stored && item.work.as_ref().is_some_and(|it| matches!(it.op, Op::Call(_))) {
            item.is_stored = true;
            self.unused_calls.push(number);
        }
        let item = &self.items[number];
        if !item.is_stored && item.uses.is_empty() {
            return;
        }
        let work = item.work.clone();
        let inline = work
            .as_ref()
            .filter(|_| !item.is_stored)
            .and_then(|work| self.inline_indices(item, work));
        let is_read =
            inline.is_none() || work.as_ref().is_some_and(|work| matches!(work.op, Op::Positions));
        for (at, used) in item.uses.iter().enumerate().filter(|_| is_read) {
            self.kernels[used.kernel].reads.push((number, at));
        }
        self.items[number].is_stored = inline.is_none();
        let Some(work) = work.filter(|work| !matches!(work.op, Op::Object(_) | Op::Later(_)))
        else {
            return;
        };
        if let Op::Call(_) | Op::Output(_) = work.op {
            let args = self.items[number].args.clone();
            return args.into_iter().for_each(|arg| self.items[arg].is_stored = true);
        }
        let Some(inline) = inline else { return self.store(number, &work) };
        for (at, indices) in inline.into_iter().enumerate() {
            let used = &self.items[number].uses[at];
            let (kernel, scope) = (used.kernel, used.access.scope());
            let mut computation =
                Computation { kernel, scope, nests: SmallVec::new(), args: SmallVec::new() };
            self.want_args(number, &work, &mut computation, indices, scope);
            self.items[number].computations.push(computation);
        }
    }

    fn check(&mut self, number: usize) {
        let item = &self.items[number];
        let Some(demand) = item.work.as_ref().and_then(|work| work.demand.as_ref()) else { return };
        let covers = |used: &Use| {
            let axes = used.access.terms.iter().map(|&(id, stride)| (self.loops[id].count, stride));
            let (shape, strides) = axes.unzip();
            let layout = Layout { shape, strides, offset: 0 };
            layout.size() == item.node.len && layout.is_injective()
        };
        if !(demand.is_implied && (item.is_stored || item.uses.iter().any(covers))) {
            let condition = item.args[item.args.len() - 1];
            self.checks.push((demand.check, condition));
            self.items[condition].is_stored = true;
        }
    }

    /// The indices at each use, if the node is better computed there than stored.
    fn inline_indices(&self, item: &Item, work: &Work) -> Option<SmallVec<[Dims<Access>; 1]>> {
        let by_element = match work.op {
            Op::Literal(_) | Op::Positions => {
                return Some(item.uses.iter().map(|_| Dims::new()).collect());
            }
            Op::Map(_) => &work.args[..],
            Op::Consult(_) => &work.args[..work.args.len() - 1],
            Op::Reduce { is_sweep: false, .. } if item.node.len > 1 => &work.args[..],
            _ => return None,
        };
        let node = &item.node;
        let rounds = |used: &Use| used.access.scope().map_or(1, |id| self.loops[id].rounds) as f32;
        let needless = item.uses.iter().map(rounds).sum::<f32>() - node.len as f32;
        let bytes = node.len.saturating_mul(node.scalar.size());
        let is_large = bytes > CACHED_BYTES;
        let is_worth_storing =
            needless * node.cost > bytes as f32 * STORING_COSTS[usize::from(is_large)];
        // Weld joins the loops that compute the same pairs, and then computes each only once.
        let is_repeated = item.uses.iter().any(|used| rounds(used) > node.len as f32);
        let stays_inline = node.is_expanded() && is_large && !is_repeated;
        let is_free = node.cost == 0.0
            && work.args.iter().all(|arg| arg.as_literal().is_some() || arg.is_evaluated());
        if !is_free
            && (item.uses.len() > MOST_USES
                || (is_worth_storing && !stays_inline && (node.len > 1 || item.uses.len() > 1)))
        {
            return None;
        }
        let count = |id: LoopId| self.loops[id].count;
        item.uses.iter().map(|used| used.access.indices(&work.shape, by_element, count)).collect()
    }

    fn store(&mut self, number: usize, work: &Work) {
        let kernel = self.kernels.len();
        self.kernels.push(Kernel::default());
        let mut computation =
            Computation { kernel, scope: None, nests: SmallVec::new(), args: SmallVec::new() };
        let shape = match work.op {
            Op::Compress | Op::Scatter(_) | Op::Zeros => work.args[0].shape(),
            Op::Concatenate(leading) => &work.shape[..leading],
            _ => &work.shape,
        };
        if let Op::Reduce { is_sweep: true, .. } = work.op {
            let mut lengths = Dims::from(work.args[0].shape());
            lengths.rotate_left(shape.len());
            let (mut indices, _) = self.nest(&mut computation, &lengths, None);
            indices.rotate_right(shape.len());
            self.kernels[kernel].target = Access::within(&Layout::contiguous(shape), &indices);
            computation.args.push(self.want(number, 0, kernel, &work.args[0].layout, &indices));
        } else {
            let (indices, scope) = self.nest(&mut computation, shape, None);
            if matches!(work.op, Op::Positions) {
                self.kernels[kernel].target = indices[0].clone();
            }
            self.want_args(number, work, &mut computation, indices, scope);
        }
        self.items[number].computations.push(computation);
    }

    /// Asks for the arguments of the element with these indices, which is computed in `scope`.
    fn want_args(
        &mut self,
        number: usize,
        work: &Work,
        computation: &mut Computation,
        indices: Dims<Access>,
        scope: Option<LoopId>,
    ) {
        for (at, arg) in work.args.iter().enumerate() {
            let wanted = match work.op {
                Op::Consult(_) | Op::Scatter(_) if at + 1 == work.args.len() => {
                    let whole = self.items[number].args[at];
                    self.items[whole].is_stored = true;
                    continue;
                }
                Op::Reduce { .. } | Op::Concatenate(_) => {
                    let (own, _) = self.nest(computation, &arg.shape()[indices.len()..], scope);
                    let all: Dims<_> = indices.iter().cloned().chain(own).collect();
                    self.want(number, at, computation.kernel, &arg.layout, &all)
                }
                _ => self.want(number, at, computation.kernel, &arg.layout, &indices),
            };
            computation.args.push(wanted);
        }
    }

    fn want(
        &mut self,
        number: usize,
        arg: usize,
        kernel: usize,
        layout: &Layout,
        indices: &[Access],
    ) -> usize {
        let (arg, access) = (self.items[number].args[arg], Access::within(layout, indices));
        let uses = &mut self.items[arg].uses;
        // Those of one kernel mostly follow each other, and a repeated one only costs a statement.
        let mut recent = uses.iter().enumerate().rev().take(2 * MOST_USES);
        match recent.find(|(_, used)| used.kernel == kernel && used.access == access) {
            Some((at, _)) => at,
            None => {
                uses.push(Use { kernel, access });
                uses.len() - 1
            }
        }
    }

    /// Adds a loop for each length above 1. Gives an index for each length, and the innermost scope.
    fn nest(
        &mut self,
        computation: &mut Computation,
        lengths: &[usize],
        mut scope: Option<LoopId>,
    ) -> (Dims<Access>, Option<LoopId>) {
        let first = self.loops.len();
        let index = |&count: &usize| {
            if count == 1 {
                return Access::default();
            }
            let (depth, rounds) =
                scope.map_or((0, 1), |id| (self.loops[id].depth + 1, self.loops[id].rounds));
            self.loops.push(Loop { count, depth, rounds: rounds.saturating_mul(count) });
            Access::index_of(*scope.insert(self.loops.len() - 1))
        };
        let indices = lengths.iter().map(index).collect();
        computation.nests.push(first..self.loops.len());
        self.kernels[computation.kernel].nests.push(first..self.loops.len());
        (indices, scope)
    }

    /// Makes one loop of two wherever every read runs on evenly from one row to the next.
    fn join_loops(&mut self, kernel: usize) {
        let Kernel { reads, nests, target } = &mut self.kernels[kernel];
        for nest in nests.iter().filter(|nest| nest.len() > 1) {
            let mut inner = nest.end - 1;
            for outer in (nest.start..inner).rev() {
                let count = self.loops[inner].count;
                let runs_on =
                    |access: &Access| access.stride(outer) == access.stride(inner) * count as isize;
                if !runs_on(target)
                    || !reads.iter().all(|&(item, at)| runs_on(&self.items[item].uses[at].access))
                {
                    inner = outer;
                    continue;
                }
                self.loops[inner].count *= std::mem::replace(&mut self.loops[outer].count, 1);
                target.terms.retain(|term| term.0 != outer);
                for &(item, at) in &*reads {
                    self.items[item].uses[at].access.terms.retain(|term| term.0 != outer);
                }
            }
        }
    }
}
