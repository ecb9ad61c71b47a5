//! What each piece of a parallel loop fills of a keyed builder, and joining the pieces in order.

use std::ptr;
use std::sync::OnceLock;

use weld_data::Fault;

use super::batch::{ABSENT, Batch, Batches, RowSet, Scratch};
use super::dict::Admitted;
use super::fold::{FewPlaces, fold};
use super::partitions::Partitions;
use super::{BATCH_ROWS, Dict, Filling, order};
use crate::memory::Arena;
use crate::raw::{RawVec, Shared};
use crate::task::Run;

pub struct Share {
    /// The builder itself for the first piece, and else `own`.
    dict: *mut Dict,
    own: Option<Dict>,
    partitions: Partitions,
    /// The merges that the builder had before the loop.
    earlier_merges: usize,
}

// SAFETY: a share is the only user of its dictionary.
unsafe impl Send for Share {}

impl Share {
    /// The share of the first piece if `home` is none, and else one with a table in that arena.
    ///
    /// # Safety
    /// `whole` is the builder of a running loop, and only that loop's first piece changes it.
    pub unsafe fn new(
        whole: *mut Dict,
        home: Option<usize>,
        arenas: &mut [Arena],
        run: &Run<'_>,
    ) -> Result<Box<Share>, Fault> {
        // SAFETY: these fields never change. The dictionary that is changed is this piece's.
        unsafe {
            let (form, cpu) = ((*whole).entries.form, (*whole).cpu);
            let (own, partitions) =
                (home.map(|home| Dict::new(form, cpu, home)), Partitions::new(form, run));
            let mut share = Box::new(Share { dict: whole, own, partitions, earlier_merges: 0 });
            if let Some(own) = &mut share.own {
                share.dict = own;
            }
            let dict = &mut *share.dict;
            // A loop around this one may have set rows aside, which come before ours.
            if let Some(outer) = dict.partitions.as_mut().filter(|outer| outer.is_in_use()) {
                order::collect(dict, &mut [outer], arenas, run)?;
            }
            (dict.partitions, share.earlier_merges) =
                (&raw mut share.partitions, dict.growth.merges);
            Ok(share)
        }
    }

    pub fn handle(&self) -> *mut u8 {
        self.dict.cast()
    }

    /// Tells the table that `done` of the piece's `rows` have run.
    pub fn progress(&mut self, done: usize, rows: usize) {
        // SAFETY: the dictionary is this piece's, and no kernel is running on it.
        let growth = unsafe { &mut (*self.dict).growth };
        let merges = growth.merges - self.earlier_merges;
        let per_row = if done == 0 { 1.0 } else { merges as f64 / done as f64 };
        growth.expected_merges =
            self.earlier_merges.saturating_add((per_row * rows as f64) as usize);
    }
}

/// Leaves all that was merged into the shares in the builder, which is that of the first.
///
/// # Safety
/// They are the shares of one loop in order, and all its pieces are done.
pub unsafe fn join_shares(
    shares: &mut [&mut Share],
    arenas: &mut [Arena],
    run: &Run<'_>,
) -> Result<(), Fault> {
    // SAFETY: each share has its own dictionary, which nothing else is using.
    let dict = |share: &Share| unsafe { &mut *share.dict };
    let whole = dict(shares[0]);
    whole.partitions = ptr::null_mut();
    if shares.iter().any(|share| share.partitions.is_in_use()) {
        for share in shares.iter_mut().filter(|share| !share.partitions.is_in_use()) {
            dict(share).settle(Some(run));
            share.partitions.start(&dict(share).entries, 0)?;
        }
        whole.drop_index(arenas);
        whole.entries.rows.release(arenas, whole.entries.form.size);
        let mut pieces: Vec<_> = shares.iter_mut().map(|share| &mut share.partitions).collect();
        order::collect(whole, &mut pieces, arenas, run)?;
    } else {
        for share in &shares[1..] {
            dict(share).settle(Some(run));
            // SAFETY: both are of one form.
            unsafe { whole.absorb(dict(share), arenas, run)? };
        }
    }
    whole.growth.expected_merges = 0;
    Ok(())
}

impl Dict {
    /// Adds what was merged into `later`, whose values must be up to date. The keys that both have
    /// are found in parallel, and the others are then added in order.
    unsafe fn absorb(
        &mut self,
        later: &Dict,
        arenas: &mut [Arena],
        run: &Run<'_>,
    ) -> Result<(), Fault> {
        let (form, len) = (self.entries.form, later.entries.len());
        let is_grouped = form.filling == Filling::Grouped;
        let mut scratch = Arena::new(run.budget);
        let groups = scratch.allocate(if is_grouped { len } else { 0 }, size_of::<u32>())?;
        let groups = Shared::new(groups);
        let group_here = |number: u64| groups.at(number as usize * size_of::<u32>()).cast::<u32>();

        // The threads are still awake from the loop, so smaller shares than usual repay them.
        let step = run.settings.grain.keyed.share.div_ceil(4);
        let is_parallel = run.crew.threads() > 1 && len >= 2 * step;
        let mut new: Vec<OnceLock<Vec<u32>>> = Vec::new();
        new.resize_with(if is_parallel { len.div_ceil(step) } else { 0 }, OnceLock::new);
        run.crew.share(new.len(), &|share| {
            let numbers = share * step..len.min((share + 1) * step);
            // SAFETY: the keys of `later` are distinct, so no two threads touch the same value.
            new[share].get_or_init(|| unsafe { self.absorb_known(later, numbers, group_here) });
        });
        let new: Vec<u32> = match is_parallel {
            true => new.into_iter().filter_map(OnceLock::into_inner).flatten().collect(),
            false => (0..len as u32).collect(),
        };

        self.growth.restart(self.entries.len());
        self.growth.expected_merges = self.growth.merges + new.len();
        self.growth.certain_keys = if is_parallel { self.entries.len() + new.len() } else { len };
        let (mut words, mut numbers, mut places) = (Vec::new(), Scratch::new(), Admitted::new());
        let room = Batch::within(&mut words, form.columns(), new.len());
        // SAFETY: the batches are made from entries of `later`, and each has its place in `groups`.
        unsafe {
            for new in new.chunks(BATCH_ROWS) {
                let numbers = numbers.collect(new.iter().map(|&number| number.into()));
                let batch = later.entries.gather_keys(numbers, room);
                if !is_grouped {
                    later.entries.gather_values(numbers, room);
                }
                if let Some((places, fresh)) = self.merge_coded(arenas, batch, &mut places)?
                    && is_grouped
                {
                    self.number_groups(places, fresh);
                    for (&number, &place) in numbers.iter().zip(places) {
                        group_here(number).write(self.places().read(place));
                    }
                }
            }
            if is_grouped {
                let groups = RawVec { data: groups.at(0), len }.as_slice();
                self.log.absorb(&later.log, groups, form.merged_size, arenas, run)?;
            }
        }
        Ok(())
    }

    /// Combines those of these entries of `later` whose keys are here, or notes the numbers that
    /// their groups have here. Gives the other entries.
    unsafe fn absorb_known(
        &self,
        later: &Dict,
        numbers: std::ops::Range<usize>,
        group_here: impl Fn(u64) -> *mut u32,
    ) -> Vec<u32> {
        let (form, mut new, mut words) = (self.entries.form, Vec::new(), Vec::new());
        let room = Batch::within(&mut words, form.columns(), numbers.len());
        let (mut places, mut known) = (Scratch::new(), Scratch::new());
        // SAFETY: passed on from the caller.
        let mut absorb = |numbers: &[u64]| unsafe {
            let batch = later.entries.gather_keys(numbers, room);
            let places = self.cpu.run(
                #[inline(always)]
                |cpu| self.find(cpu, batch, &mut places),
            );
            let (known, mut count) = (known.collect(numbers.iter().copied()), 0);
            let absent = RowSet::choose(places, |place| place == ABSENT);
            new.extend(absent.rows().map(|row| numbers[row] as u32));
            for row in 0..numbers.len() {
                let place = places[row];
                (known[count], places[count]) = (numbers[row], place);
                count += usize::from(place != ABSENT);
            }
            let (known, places) = (&known[..count], &places[..count]);
            if let Filling::Merged(ops) = &form.filling {
                let batch = later.entries.gather_values(known, room);
                fold(self.cpu, form, ops, batch, (self.places(), places), FewPlaces::NONE);
            } else {
                for (&number, &place) in known.iter().zip(places) {
                    group_here(number).write(self.places().read(place));
                }
            }
        };
        let mut batches = Batches::of(numbers);
        while let Some(numbers) = batches.next() {
            absorb(numbers);
        }
        new
    }
}
