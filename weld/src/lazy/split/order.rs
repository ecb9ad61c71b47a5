//! Gathers the steps of a plan into stages, and puts those in order with the programs between them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::SplitType;
use super::plan::{Placement, plan};
use super::stage::{End, Pipeline};
use crate::few::Few;
use crate::lazy::schedule::{ProgramStage, Schedule};

pub enum PlannedStage {
    Program(ProgramStage),
    Pipeline(Box<Pipeline>),
}

/// What an evaluation runs, in order. Without `pipes`, each call is a stage of its own. It tells the
/// schedule when each value is last read.
pub fn planned_stages(schedule: &mut Schedule, pipes: bool) -> Vec<PlannedStage> {
    let pending = |&slot: &usize| schedule.slots[slot].state.work().is_some();
    if !schedule.has_calls {
        let steps: Few<_> = (0..schedule.slots.len()).filter(pending).collect();
        return schedule.programs(&steps).map(PlannedStage::Program).collect();
    }
    let placements = plan(schedule, pipes);
    let mut is_done: Vec<_> =
        (0..placements.len()).map(|it| placements[it].is_step || !pending(&it)).collect();
    // A fragment runs as late as it can, so that it fuses with the most others.
    let mut fragments_before = |mut wanted: Vec<usize>| {
        let mut steps = Vec::new();
        while let Some(slot) = wanted.pop() {
            if !std::mem::replace(&mut is_done[slot], true) {
                steps.push(slot);
                wanted.extend(&schedule.slots[slot].args);
            }
        }
        steps.sort_unstable();
        steps
    };
    let mut groups = Vec::new();
    let stages = stages(schedule, &placements, pipes);
    for level in stages.chunk_by(|a, b| placements[a[0]].level == placements[b[0]].level) {
        let args = level.iter().flatten().flat_map(|&slot| &schedule.slots[slot].args);
        groups.push((fragments_before(args.copied().collect()), false));
        groups.extend(level.iter().map(|steps| (steps.clone(), true)));
    }
    groups.push((fragments_before(schedule.roots.to_vec()), false));

    schedule.run_in_order(groups.iter().flat_map(|group| &group.0).copied());
    let (mut planned, mut ends) = (Vec::new(), ends(schedule, &placements));
    for (steps, is_pipeline) in groups {
        if is_pipeline {
            let mut pipeline = Pipeline::new(schedule, &placements, &steps);
            pipeline.ends = steps.iter().filter_map(|slot| ends.remove(slot)).flatten().collect();
            planned.push(PlannedStage::Pipeline(Box::new(pipeline)));
        } else {
            planned.extend(schedule.programs(&steps).map(PlannedStage::Program));
        }
    }
    planned
}

/// For each step, the nodes that read its whole value.
fn ends(schedule: &Schedule, placements: &[Placement]) -> FxHashMap<usize, Vec<End>> {
    let mut ends = FxHashMap::<_, Vec<_>>::default();
    for (reader, own) in placements.iter().enumerate() {
        for (position, &slot) in schedule.slots[reader].args.iter().enumerate() {
            if placements[slot].is_step && !own.is_piped[position] {
                let reason = own.refusals.iter().find(|it| it.0 == position).map(|it| it.1.clone());
                ends.entry(slot).or_default().push(End { slot, reader, reason });
            }
        }
    }
    ends
}

/// The steps of each stage, by level. Steps share one if pieces pass between them, or if they split the
/// same value alike.
fn stages(schedule: &Schedule, placements: &[Placement], pipes: bool) -> Vec<Vec<usize>> {
    let mut leaders: Vec<_> = (0..placements.len()).collect();
    fn leader(leaders: &mut [usize], mut slot: usize) -> usize {
        while leaders[slot] != slot {
            leaders[slot] = leaders[leaders[slot]];
            slot = leaders[slot];
        }
        slot
    }
    type Splitter = (Arc<dyn SplitType>, usize);
    let mut splitters = FxHashMap::<_, Vec<Splitter>>::default();
    let steps = || placements.iter().enumerate().filter(|it| it.1.is_step);
    for (slot, own) in steps() {
        let call = own.call.as_ref().filter(|call| pipes && call.is_thread_safe);
        for (position, &arg) in schedule.slots[slot].args.iter().enumerate() {
            let partner = match call.map(|call| &call.params[position]) {
                _ if own.is_piped[position] => arg,
                Some(param) if param.manner.follows_rows() => {
                    let (ty, known) = (&param.ty, splitters.entry((arg, own.level)).or_default());
                    let Some(&(_, other)) = known.iter().find(|it| it.0.matches(&**ty)) else {
                        known.push((ty.clone(), slot));
                        continue;
                    };
                    other
                }
                _ => continue,
            };
            let [a, b] = [slot, partner].map(|slot| leader(&mut leaders, slot));
            leaders[a.max(b)] = a.min(b);
        }
    }
    let mut keyed: Vec<_> =
        steps().map(|(slot, own)| (own.level, leader(&mut leaders, slot), slot)).collect();
    keyed.sort_unstable();
    keyed.chunk_by(|a, b| a.1 == b.1).map(|stage| stage.iter().map(|it| it.2).collect()).collect()
}
