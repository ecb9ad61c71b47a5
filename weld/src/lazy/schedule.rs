//! Puts the nodes that an evaluation needs in order, and cuts them into programs.

use std::ptr;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weld_data::{Type, fork};

use super::Evaluated;
use super::fragment::Checked;
use super::object::{Node, State, Work};
use super::program::{Operand, Structure};
use crate::few::Few;

/// The total size of a program's fragments: about a thousand maps. Fusion ends a loop before
/// that anyway. Beyond it compile time would keep growing, while the pieces of a chain repeat.
pub const LARGEST_PROGRAM: usize = 8192;
/// Growing from nothing would be much of the time of a small evaluation. A hash table of eight
/// buckets holds this many.
const USUAL_NODES: usize = 7;

/// A snapshot of a graph, which other threads may go on evaluating. Each node has a *slot*, and
/// comes after its arguments.
pub struct Schedule {
    pub slots: Vec<Slot>,
    /// The slot of each node that is asked for.
    pub roots: Few<usize>,
    pub has_calls: bool,
}

pub struct Slot {
    pub ty: Type,
    pub state: State,
    pub args: Few<usize>,
    /// Its place in the order in which the nodes are computed.
    pub time: usize,
    /// The time of its last reader, or `usize::MAX` for a root.
    pub last_use: usize,
}

/// One program of an evaluation.
pub struct ProgramStage {
    pub structure: Arc<Structure>,
    /// The slots of its inputs, its steps and its outputs.
    pub inputs: Few<usize>,
    pub steps: Few<usize>,
    pub outputs: Few<usize>,
    /// The time of its last step.
    pub end: usize,
}

impl Schedule {
    pub fn of(roots: &[&Node]) -> Schedule {
        // Saves each node's lock the trouble. The slots keep every node alive meanwhile.
        let _delay = fork::delay();
        let mut slots = Vec::<Slot>::with_capacity(USUAL_NODES);
        let mut numbers = FxHashMap::with_capacity_and_hasher(USUAL_NODES, Default::default());
        // The path from a root, with the slots of the arguments that each node has so far.
        let mut path: Few<(*const Node, Type, State, Few<usize>)> = Few::new();
        let enter = |node: &Node| (ptr::from_ref(node), node.ty, node.state(), Few::new());
        for &root in roots {
            path.extend((!numbers.contains_key(&ptr::from_ref(root))).then(|| enter(root)));
            while let Some((_, _, state, args)) = path.last_mut() {
                let Some(next) = state.work().and_then(|work| work.args.get(args.len())) else {
                    let (node, ty, state, args) = path.pop().expect("the path has an end");
                    let number = slots.len();
                    args.iter().for_each(|&arg| slots[arg].last_use = number);
                    numbers.insert(node, number);
                    slots.push(Slot { ty, state, args, time: number, last_use: number });
                    continue;
                };
                match numbers.get(&Arc::as_ptr(next)) {
                    Some(&number) => args.push(number),
                    None => {
                        let next = enter(next);
                        path.push(next);
                    }
                }
            }
        }
        let roots: Few<usize> = roots.iter().map(|&root| numbers[&ptr::from_ref(root)]).collect();
        roots.iter().for_each(|&root| slots[root].last_use = usize::MAX);
        let has_calls =
            slots.iter().filter_map(|slot| slot.state.work()).any(|it| it.fragment().is_none());
        Schedule { slots, roots, has_calls }
    }

    /// Has the nodes with work computed in this order, and not in that of their slots.
    pub fn run_in_order(&mut self, steps: impl Iterator<Item = usize>) {
        for (time, step) in steps.enumerate() {
            self.slots[step].time = time;
            for at in 0..self.slots[step].args.len() {
                let arg = self.slots[step].args[at];
                self.slots[arg].last_use = time;
            }
        }
        self.roots.iter().for_each(|&root| self.slots[root].last_use = usize::MAX);
    }

    /// The programs for some fragments that run one after the other.
    pub fn programs(&self, mut steps: &[usize]) -> impl Iterator<Item = ProgramStage> {
        std::iter::from_fn(move || {
            let mut size = 0;
            let fitting = steps.iter().take_while(|&&step| {
                size += self.fragment(step).size;
                size <= LARGEST_PROGRAM
            });
            let count = fitting.count().max(1);
            Some(self.stage(steps.split_off(..count)?.into()))
        })
    }

    fn fragment(&self, step: usize) -> &Arc<Checked> {
        self.slots[step]
            .state
            .work()
            .and_then(Work::fragment)
            .expect("a program's step is a fragment")
    }

    fn stage(&self, steps: Few<usize>) -> ProgramStage {
        let mut structure = Structure::default();
        let (mut inputs, mut outputs) = (Few::new(), Few::new());
        let mut operands =
            FxHashMap::with_capacity_and_hasher(steps.len() + USUAL_NODES, Default::default());
        let end = self.slots[*steps.last().expect("a program has a step")].time;
        for (step, &number) in steps.iter().enumerate() {
            let slot = &self.slots[number];
            for &arg in &slot.args {
                structure.operands.push(*operands.entry(arg).or_insert_with(|| {
                    structure.inputs.push(self.slots[arg].ty);
                    inputs.push(arg);
                    Operand::Input(inputs.len() - 1)
                }));
            }
            structure.steps.push(self.fragment(number).clone());
            operands.insert(number, Operand::Step(step));
            if slot.last_use > end {
                structure.outputs.push(step);
                outputs.push(number);
            }
        }
        ProgramStage { structure: Arc::new(structure), inputs, steps, outputs, end }
    }
}

impl State {
    pub fn work(&self) -> Option<&Work> {
        match self {
            State::Pending(work) => Some(work),
            State::Done(_) => None,
        }
    }

    pub fn value(&self) -> Option<&Evaluated<'static>> {
        match self {
            State::Done(value) => Some(value),
            State::Pending(_) => None,
        }
    }
}
