//! Decides which nodes run in pieces, and which values pass between them in pieces.
//!
//! Each node has a *level*. A value passes in pieces only within one, and is whole in the later ones.
//! A fragment joins a call after it if it reads the call's pieces, and before it if only such steps read
//! its own result. Any other fragment runs whole.

use std::fmt;
use std::sync::Arc;

use super::annotation::{Manner, Resolved};
use super::vectors::Axis;
use super::{Call, SplitType};
use crate::lazy::fragment::Parts;
use crate::lazy::object::Task;
use crate::lazy::schedule::Schedule;

#[derive(Clone, Default)]
pub struct Placement {
    pub level: usize,
    /// Whether it runs in pieces.
    pub is_step: bool,
    /// For each argument, whether it comes in pieces.
    pub is_piped: Vec<bool>,
    /// The step that gave its pieces an unknown length.
    pub origin: Option<usize>,
    /// The pieces of its value, if later steps can take them.
    pub flow: Option<Flow>,
    pub parts: Option<Arc<Parts>>,
    /// Its call, with the split type that a generic one has found.
    pub call: Option<Arc<Call>>,
    /// Whether it and all steps before it can also compute the rows around a piece.
    allows_halo: bool,
    /// Why it could not take the pieces of the arguments at these positions.
    pub refusals: Vec<(usize, Reason)>,
}

#[derive(Clone)]
pub struct Flow {
    /// A fragment's pieces have none, and serve as any consecutive rows.
    ty: Option<Arc<dyn SplitType>>,
    origin: Option<usize>,
}

#[derive(Clone)]
pub enum Reason {
    NeedsWhole,
    Mismatch { given: String, wanted: String },
    IsMerged,
    UnknownLength,
    Halo,
    NotByRows,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Reason::NeedsWhole => "takes it whole",
            Reason::Mismatch { given, wanted } => {
                return write!(f, "splits it as {wanted}, and its pieces are {given}");
            }
            Reason::IsMerged => "needs what all pieces come to",
            Reason::UnknownLength => "cannot line up pieces of unknown length with its other rows",
            Reason::Halo => "needs a halo, which the steps before it cannot give",
            Reason::NotByRows => "does not go through it row by row",
        })
    }
}

struct Planner<'s> {
    schedule: &'s Schedule,
    /// Whether any value may pass in pieces.
    pipes: bool,
    placements: Vec<Placement>,
    /// For each slot, those that read it.
    readers: Vec<Vec<usize>>,
}

pub fn plan(schedule: &Schedule, pipes: bool) -> Vec<Placement> {
    let mut readers = vec![Vec::new(); schedule.slots.len()];
    for (number, slot) in schedule.slots.iter().enumerate() {
        slot.args.iter().for_each(|&arg| readers[arg].push(number));
    }
    readers.iter_mut().for_each(Vec::dedup);
    let mut planner = Planner { schedule, pipes, placements: Vec::new(), readers };
    planner.place_all(&vec![0; schedule.slots.len()]);
    let floors = planner.latest_levels();
    if floors.iter().zip(&planner.placements).any(|(&floor, own)| floor > own.level) {
        planner.place_all(&floors);
    }
    (0..schedule.slots.len()).rev().filter(|_| pipes).for_each(|slot| _ = planner.pull(slot));
    planner.placements
}

impl Planner<'_> {
    fn task(&self, slot: usize) -> Option<&Task> {
        self.schedule.slots[slot].state.work().map(|work| &work.task)
    }

    fn place_all(&mut self, floors: &[usize]) {
        self.placements.clear();
        for (slot, &floor) in floors.iter().enumerate() {
            let placement = match self.task(slot) {
                None => Placement::default(),
                Some(&Task::Output(number)) => self.output(slot, number),
                Some(Task::Call(call)) => self.call(slot, call, floor),
                Some(Task::Fragment(_)) => self.fragment(slot, floor),
            };
            self.placements.push(placement);
        }
    }

    /// A step that only hands on pieces to later levels moves there, and so is not stored.
    fn latest_levels(&self) -> Vec<usize> {
        let mut levels: Vec<_> = self.placements.iter().map(|it| it.level).collect();
        for (slot, own) in self.placements.iter().enumerate().rev() {
            let latest = |&reader: &usize| {
                let args = &self.schedule.slots[reader].args;
                let refuses = self.placements[reader].refusals.iter().any(|it| args[it.0] == slot);
                if refuses { own.level } else { levels[reader] }
            };
            if own.call.is_some() || own.flow.as_ref().is_some_and(|flow| flow.origin.is_none()) {
                levels[slot] = self.readers[slot].iter().map(latest).min().unwrap_or(own.level);
            }
        }
        levels
    }

    fn output(&self, slot: usize, number: usize) -> Placement {
        let from = self.schedule.slots[slot].args[0];
        let own = &self.placements[from];
        let split = &own.call.as_ref().expect("an output is a call's").outputs[number].1;
        let ty = Some(split.ty.clone());
        let flow = match split.manner {
            Manner::Reduction => None,
            Manner::UnknownLength => Some(Flow { ty, origin: Some(from) }),
            _ => Some(Flow { ty, origin: own.origin }),
        };
        Placement { flow, is_piped: vec![true], call: None, refusals: Vec::new(), ..own.clone() }
    }

    /// At the first level that its arguments allow, with the pieces of all steps there that it `takes`.
    fn earliest(
        &self,
        slot: usize,
        floor: usize,
        takes: impl Fn(usize, &Flow) -> Result<(), Reason>,
    ) -> Placement {
        let args = || self.schedule.slots[slot].args.iter().map(|&arg| &self.placements[arg]);
        let mut own = Placement { level: floor, ..Placement::default() };
        for (position, arg) in args().enumerate() {
            let outcome = arg.flow.as_ref().map_or(Err(Reason::IsMerged), |it| takes(position, it));
            let waits = arg.is_step && (outcome.is_err() || !self.pipes);
            own.refusals
                .extend(outcome.err().filter(|_| arg.is_step).map(|reason| (position, reason)));
            own.level = own.level.max(arg.level + usize::from(waits));
        }
        own.is_piped = args().map(|arg| arg.is_step && arg.level == own.level).collect();
        let allows_halo = self.piped(slot, &own).all(|arg| arg.allows_halo);
        Placement { allows_halo, ..own }
    }

    fn piped<'p>(&'p self, slot: usize, own: &'p Placement) -> impl Iterator<Item = &'p Placement> {
        let args = self.schedule.slots[slot].args.iter().zip(&own.is_piped);
        args.filter(|it| *it.1).map(|(&arg, _)| &self.placements[arg])
    }

    /// What all the pieces that it takes have their length from.
    fn common_origin(&self, slot: usize, own: &Placement) -> Result<Option<usize>, Reason> {
        let mut origins = self.piped(slot, own).map(|arg| arg.flow.as_ref()?.origin);
        let first = origins.next().flatten();
        origins.all(|origin| origin == first).then_some(first).ok_or(Reason::UnknownLength)
    }

    fn call(&self, slot: usize, call: &Arc<Call>, floor: usize) -> Placement {
        let split = || call.params.iter().chain(call.outputs.iter().map(|it| &it.1));
        let is_generic =
            split().all(|it| !matches!(it.manner, Manner::Rows | Manner::UnknownLength));
        let offered =
            self.schedule.slots[slot].args.iter().zip(&call.params).filter_map(|(&arg, param)| {
                let own = &self.placements[arg];
                let ty =
                    own.flow.as_ref()?.ty.clone().filter(|_| param.manner == Manner::Generic)?;
                Some((own.level, ty))
                    .filter(|it| is_generic && call.halo == 0 && it.1.has_rows_in_pieces())
            });
        let adopted = offered.rev().max_by_key(|it| it.0).map(|it| it.1);
        let mut own = self.earliest(slot, floor, |position, flow| {
            let param = &call.params[position];
            let wanted = adopted.as_ref().unwrap_or(&param.ty);
            match &flow.ty {
                _ if !param.manner.follows_rows() => Err(Reason::NeedsWhole),
                Some(given) if given.matches(&**wanted) => Ok(()),
                None if Axis::is_consecutive(&**wanted) => Ok(()),
                given => {
                    let given = given.as_ref().map_or("consecutive".into(), |it| it.name());
                    Err(Reason::Mismatch { given, wanted: wanted.name() })
                }
            }
        });
        let stands_alone =
            |(param, &is_piped): (&Resolved, &bool)| !is_piped && param.manner != Manner::Whole;
        let has_other_rows = call.params.iter().zip(&own.is_piped).any(stands_alone);
        match self.common_origin(slot, &own) {
            Ok(Some(_)) if has_other_rows => own.refuse(Reason::UnknownLength),
            Ok(_) if call.halo > 0 && !own.allows_halo => own.refuse(Reason::Halo),
            Ok(origin) => own.origin = origin,
            Err(reason) => own.refuse(reason),
        }
        let adopted = adopted.filter(|_| own.is_piped.contains(&true));
        own.call = Some(adopted.map_or(call.clone(), |ty| Arc::new(call.adopting(&ty))));
        own.allows_halo &= split().all(|it| {
            !matches!(it.manner, Manner::UnknownLength | Manner::Reduction)
                && it.ty.has_rows_in_pieces()
        });
        Placement { is_step: true, ..own }
    }

    fn fragment(&self, slot: usize, floor: usize) -> Placement {
        let mut own = self.earliest(slot, floor, |_, flow| match &flow.ty {
            Some(ty) if !Axis::is_consecutive(&**ty) => {
                Err(Reason::Mismatch { given: ty.name(), wanted: "array".into() })
            }
            _ => Ok(()),
        });
        if own.is_piped.contains(&true) {
            match self.common_origin(slot, &own).and_then(|origin| self.parted(slot, &own, origin))
            {
                Ok(step) => return step,
                Err(reason) => own.refuse(reason),
            }
        }
        own
    }

    /// A fragment as a step.
    fn parted(
        &self,
        slot: usize,
        own: &Placement,
        origin: Option<usize>,
    ) -> Result<Placement, Reason> {
        let Some(Task::Fragment(checked)) = self.task(slot) else { return Err(Reason::NotByRows) };
        let parts = checked.parts(&own.is_piped).ok_or(Reason::NotByRows)?;
        if origin.is_some() && parts.needs_place {
            return Err(Reason::UnknownLength);
        }
        let flow = Flow { ty: None, origin: if parts.is_even { origin } else { Some(slot) } };
        Ok(Placement {
            is_step: true,
            origin,
            flow: parts.ending.is_none().then_some(flow),
            allows_halo: own.allows_halo && parts.is_even,
            parts: Some(parts),
            ..own.clone()
        })
    }

    /// Makes a step of a fragment that would run whole, if all its readers can take its pieces.
    fn pull(&mut self, slot: usize) -> Option<()> {
        let (own, readers) = (&self.placements[slot], &self.readers[slot]);
        let is_vector = self.schedule.slots[slot].ty.element().is_some();
        self.task(slot).filter(|_| is_vector && !own.is_step)?;
        let level = self.placements[*readers.first()?].level;
        let mut changes = Vec::new();
        for &reader in readers {
            let old = Some(&self.placements[reader]);
            let old = old.filter(|it| it.is_step && it.level == level && it.origin.is_none())?;
            let mut new = old.clone();
            let positions = self.schedule.slots[reader].args.iter().enumerate();
            for (position, _) in positions.filter(|it| *it.1 == slot) {
                new.is_piped[position] = true;
                if let Some(param) = old.call.as_ref().map(|call| &call.params[position]) {
                    (param.manner.follows_rows() && Axis::is_consecutive(&*param.ty))
                        .then_some(())?;
                }
            }
            if let Some(before) = &old.parts {
                new = self.parted(reader, &new, None).ok()?;
                let form = |parts: &Parts| (parts.is_even, parts.ending.is_some());
                new.parts.as_ref().filter(|after| form(after) == form(before))?;
            }
            changes.push((reader, new));
        }
        let step = self.parted(slot, &Placement { level, ..own.clone() }, None).ok()?;
        step.parts.as_ref().filter(|parts| parts.length.is_some())?;
        changes
            .into_iter()
            .chain([(slot, step)])
            .for_each(|(slot, new)| self.placements[slot] = new);
        Some(())
    }
}

impl Placement {
    /// Moves it to the next level, where it takes no pieces.
    fn refuse(&mut self, reason: Reason) {
        let piped = self.is_piped.iter().enumerate().filter(|it| *it.1);
        self.refusals.extend(piped.map(|(position, _)| (position, reason.clone())));
        self.is_piped.fill(false);
        (self.level, self.allows_halo) = (self.level + 1, true);
    }
}
