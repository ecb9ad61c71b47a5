//! A stage that runs in pieces: what it does for each, and which values it keeps.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weld_data::Type;

use super::annotation::Manner;
use super::plan::{Placement, Reason};
use super::{Call, SplitType};
use crate::lazy::fragment::{Checked, Parts};
use crate::lazy::object::Task;
use crate::lazy::program::{Operand, Structure};
use crate::lazy::schedule::{LARGEST_PROGRAM, Schedule};

/// Its values are *lanes*, by their numbers.
pub struct Pipeline {
    /// The slots of its nodes, in order.
    pub slots: Vec<usize>,
    /// The slots of the whole values that it reads.
    pub inputs: Vec<usize>,
    pub lanes: Vec<Lane>,
    pub steps: Vec<Step>,
    /// What the fragments have left to do after all pieces.
    pub endings: Option<Kernel>,
    /// The time of its last node.
    pub end: usize,
    pub ends: Vec<End>,
}

/// A value that a later stage reads, and why that does not take its pieces. Without a reason it waits
/// for something else.
pub struct End {
    pub slot: usize,
    pub reader: usize,
    pub reason: Option<Reason>,
}

/// The pieces of one value.
pub struct Lane {
    pub slot: usize,
    /// A fragment's pieces have none.
    pub ty: Option<Arc<dyn SplitType>>,
    pub piece_type: Type,
    pub is_reduction: bool,
    /// The input that it is split from, if no step makes it.
    pub input: Option<usize>,
    /// Whether its pieces have the rows of the stage's.
    pub is_even: bool,
    /// Whether its pieces are merged.
    pub is_kept: bool,
    /// The last step that needs it.
    pub last_step: usize,
    /// How the fragment that makes it is parted, with that fragment's arguments.
    pub maker: Option<(Arc<Parts>, Vec<Source>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Input(usize),
    Lane(usize),
    /// `low`, `high` or `rows`.
    Place(usize),
}

pub struct Step {
    pub action: Action,
    /// The rows around a piece that it computes for later steps.
    pub margin: usize,
    /// Whether the pieces that it reads have the rows of the stage's.
    pub is_even: bool,
}

pub enum Action {
    /// With its slot, its arguments, and a lane for each output that is needed.
    Call(Arc<Call>, usize, Vec<Source>, Vec<Option<usize>>),
    Kernel(Kernel),
}

/// Fragments that are compiled together.
pub struct Kernel {
    pub structure: Arc<Structure>,
    pub slots: Vec<usize>,
    pub inputs: Vec<Source>,
    pub outputs: Vec<usize>,
}

struct Drafter<'s> {
    schedule: &'s Schedule,
    placements: &'s [Placement],
    pipeline: Pipeline,
    inputs: FxHashMap<usize, usize>,
    /// The lane of each node's value, and those that each input is split into.
    lanes: FxHashMap<usize, usize>,
    splits: FxHashMap<usize, Vec<usize>>,
}

/// A fragment in a kernel: its slot, its code, its arguments and the lane of its value.
type Member = (usize, Arc<Checked>, Vec<Source>, usize);

impl Pipeline {
    pub fn new(schedule: &Schedule, placements: &[Placement], slots: &[usize]) -> Pipeline {
        let end = slots.iter().map(|&slot| schedule.slots[slot].time).max().unwrap_or(0);
        let (inputs, lanes, steps, ends) = Default::default();
        let pipeline =
            Pipeline { slots: slots.to_vec(), inputs, lanes, steps, endings: None, end, ends };
        let (inputs, lanes, splits) = Default::default();
        let mut drafter = Drafter { schedule, placements, pipeline, inputs, lanes, splits };
        drafter.draft(slots);
        drafter.pipeline
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.steps.iter().filter_map(|step| Some(step.call()?.0))
    }
}

impl Lane {
    fn new(slot: usize, ty: Option<Arc<dyn SplitType>>, piece_type: Type, is_even: bool) -> Lane {
        let (is_reduction, input, is_kept, last_step, maker) = Default::default();
        Lane { slot, ty, piece_type, is_reduction, input, is_even, is_kept, last_step, maker }
    }
}

impl Step {
    pub fn call(&self) -> Option<(&Call, &[Source])> {
        if let Action::Call(call, _, sources, _) = &self.action {
            Some((call, sources))
        } else {
            None
        }
    }

    pub fn kernel(&self) -> Option<&Kernel> {
        if let Action::Kernel(kernel) = &self.action { Some(kernel) } else { None }
    }

    pub fn halo(&self) -> usize {
        self.call().map_or(0, |it| it.0.halo)
    }

    pub fn sources(&self) -> &[Source] {
        match &self.action {
            Action::Call(_, _, sources, _) | Action::Kernel(Kernel { inputs: sources, .. }) => {
                sources
            }
        }
    }

    pub fn read_lanes(&self) -> impl Iterator<Item = usize> {
        self.sources()
            .iter()
            .filter_map(|it| if let &Source::Lane(lane) = it { Some(lane) } else { None })
    }

    pub fn written_lanes(&self) -> Vec<usize> {
        match &self.action {
            Action::Call(.., outputs) => outputs.iter().flatten().copied().collect(),
            Action::Kernel(kernel) => kernel.outputs.clone(),
        }
    }
}

impl Drafter<'_> {
    fn task(&self, slot: usize) -> &Task {
        &self.schedule.slots[slot].state.work().expect("a step has work").task
    }

    fn draft(&mut self, slots: &[usize]) {
        let (mut margins, mut last_readers) =
            (FxHashMap::<usize, usize>::default(), FxHashMap::default());
        for &slot in slots.iter().rev() {
            let halo = self.placements[slot].call.as_ref().map_or(0, |call| call.halo);
            let needed = margins.entry(slot).or_default().saturating_add(halo);
            for &arg in &self.schedule.slots[slot].args {
                margins.entry(arg).and_modify(|it| *it = needed.max(*it)).or_insert(needed);
                last_readers.entry(arg).or_insert(slot);
            }
        }
        let (mut members, mut endings, mut size) = (Vec::<Member>::new(), Vec::new(), 0);
        let mut calls = FxHashMap::default();
        for &slot in slots {
            let (own, task) = (&self.placements[slot], self.task(slot).clone());
            let joins = |first: &Member| {
                let is_inner = |(arg, &is_piped): (&usize, &bool)| !is_piped || *arg >= first.0;
                let follows = self.placements[first.0].origin == own.origin
                    || self.schedule.slots[slot].args.iter().zip(&own.is_piped).all(is_inner)
                        && own.is_piped.contains(&true);
                own.parts.is_some()
                    && margins[&first.0] == margins[&slot]
                    && follows
                    && size < LARGEST_PROGRAM
            };
            if members.first().is_some_and(|first| !joins(first)) {
                self.end_kernel(std::mem::take(&mut members), &margins, &last_readers);
                size = 0;
            }
            match (task, &own.parts) {
                (Task::Call(_), _) => {
                    let call = own.call.clone().expect("it is placed");
                    let sources = self.sources(slot, Some(&call));
                    let outputs = vec![None; call.outputs.len()];
                    calls.insert(slot, self.pipeline.steps.len());
                    let action = Action::Call(call, slot, sources, outputs);
                    self.pipeline.steps.push(Step {
                        action,
                        margin: margins[&slot],
                        is_even: own.origin.is_none(),
                    });
                }
                (Task::Output(number), _) => {
                    self.output(slot, calls[&self.schedule.slots[slot].args[0]], number)
                }
                (Task::Fragment(_), parts) => {
                    let (parts, sources) =
                        (parts.clone().expect("it is parted"), self.sources(slot, None));
                    let lane = self.add(Lane::new(
                        slot,
                        None,
                        parts.piece.func.result,
                        parts.is_even && own.origin.is_none(),
                    ));
                    if let Some(ending) = &parts.ending {
                        self.pipeline.lanes[lane].is_kept = true;
                        let whole =
                            sources.iter().copied().filter(|it| matches!(it, Source::Input(_)));
                        endings.push((
                            slot,
                            ending.clone(),
                            whole.chain([Source::Lane(lane)]).collect(),
                            lane,
                        ));
                    }
                    let place = (0..3).map(Source::Place);
                    members.push((
                        slot,
                        parts.piece.clone(),
                        sources.iter().copied().chain(place).collect(),
                        lane,
                    ));
                    size += parts.piece.size;
                    self.pipeline.lanes[lane].maker = Some((parts, sources));
                }
            }
        }
        if !members.is_empty() {
            self.end_kernel(members, &margins, &last_readers);
        }
        self.pipeline.endings =
            (!endings.is_empty()).then(|| self.kernel(endings, false, |_| true));
        for (number, step) in self.pipeline.steps.iter().enumerate() {
            for lane in step.read_lanes().chain(step.written_lanes()) {
                self.pipeline.lanes[lane].last_step = number;
            }
        }
    }

    /// One for the value of a node.
    fn add(&mut self, lane: Lane) -> usize {
        let is_kept = self.schedule.slots[lane.slot].last_use > self.pipeline.end;
        self.lanes.insert(lane.slot, self.pipeline.lanes.len());
        self.pipeline.lanes.push(Lane { is_kept, ..lane });
        self.pipeline.lanes.len() - 1
    }

    fn output(&mut self, slot: usize, step: usize, number: usize) {
        let (ty, split) =
            &self.pipeline.steps[step].call().expect("it is a call").0.outputs[number];
        let is_even = split.manner.follows_rows() && self.placements[slot].origin.is_none();
        let lane = Lane::new(slot, Some(split.ty.clone()), *ty, is_even);
        let lane = self.add(Lane { is_reduction: split.manner == Manner::Reduction, ..lane });
        if let Action::Call(.., outputs) = &mut self.pipeline.steps[step].action {
            outputs[number] = Some(lane);
        }
    }

    fn sources(&mut self, slot: usize, call: Option<&Call>) -> Vec<Source> {
        let (own, args) = (&self.placements[slot], &self.schedule.slots[slot].args);
        let source = |(position, &arg): (usize, &usize)| {
            if own.is_piped[position] {
                return Source::Lane(self.lanes[&arg]);
            }
            let input = *self.inputs.entry(arg).or_insert_with(|| {
                self.pipeline.inputs.push(arg);
                self.pipeline.inputs.len() - 1
            });
            let Some(param) =
                call.map(|call| &call.params[position]).filter(|it| it.manner.follows_rows())
            else {
                return Source::Input(input);
            };
            let (ty, lanes) = (&param.ty, &mut self.pipeline.lanes);
            let known = self.splits.entry(arg).or_default();
            let same =
                known.iter().find(|&&it| lanes[it].ty.as_ref().is_some_and(|it| it.matches(&**ty)));
            Source::Lane(same.copied().unwrap_or_else(|| {
                let lane = Lane::new(arg, Some(ty.clone()), self.schedule.slots[arg].ty, true);
                lanes.push(Lane { input: Some(input), ..lane });
                known.push(lanes.len() - 1);
                lanes.len() - 1
            }))
        };
        args.iter().enumerate().map(source).collect()
    }

    fn end_kernel(
        &mut self,
        members: Vec<Member>,
        margins: &FxHashMap<usize, usize>,
        last_readers: &FxHashMap<usize, usize>,
    ) {
        let (first, last) = (members[0].0, members[members.len() - 1].0);
        let leaves =
            |lane: &Lane| lane.is_kept || last_readers.get(&lane.slot).is_some_and(|&it| it > last);
        let action = Action::Kernel(self.kernel(members, true, leaves));
        let is_even = self.placements[first].origin.is_none();
        self.pipeline.steps.push(Step { action, margin: margins[&first], is_even });
    }

    /// Where members `are_linked`, one reads the value of another, and else its joined pieces.
    fn kernel(
        &self,
        members: Vec<Member>,
        are_linked: bool,
        leaves: impl Fn(&Lane) -> bool,
    ) -> Kernel {
        let (mut structure, mut operands) = (Structure::default(), FxHashMap::default());
        let (mut slots, mut inputs, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
        for (step, (slot, checked, sources, lane)) in members.into_iter().enumerate() {
            for (source, param) in sources.into_iter().zip(&checked.func.params) {
                structure.operands.push(*operands.entry(source).or_insert_with(|| {
                    structure.inputs.push(param.ty);
                    inputs.push(source);
                    Operand::Input(inputs.len() - 1)
                }));
            }
            structure.steps.push(checked);
            slots.push(slot);
            operands.extend(are_linked.then_some((Source::Lane(lane), Operand::Step(step))));
            if leaves(&self.pipeline.lanes[lane]) {
                structure.outputs.push(step);
                outputs.push(lane);
            }
        }
        Kernel { structure: Arc::new(structure), slots, inputs, outputs }
    }
}
