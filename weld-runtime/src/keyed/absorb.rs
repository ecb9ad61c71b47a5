//! Adding what a later piece of a loop has merged to the table of the earlier ones.
//!
//! The keys of one table are distinct. So threads can combine those that both tables have, and then
//! copy the others to the end, without getting in each other's way.

use std::ops::Range;
use std::sync::OnceLock;

use weld_data::Fault;

use super::batch::{ABSENT, BATCH_ROWS, Batch};
use super::buckets::MOST_KEYS;
use super::dict::Admitted;
use super::fold::{FewPlaces, fold};
use super::index::Index;
use super::scratch::{Batches, RowSet, Scratch};
use super::strided::Strided;
use super::{Dict, Filling};
use crate::memory::Arena;
use crate::raw::{self, RawVec};
use crate::task::Run;

impl Dict {
    /// `later` must have this form, and its values up to date. `is_last` tells that no other follows.
    pub(super) unsafe fn absorb(
        &mut self,
        later: &Dict,
        is_last: bool,
        arenas: &mut [Arena],
        run: &Run<'_>,
    ) -> Result<(), Fault> {
        let (form, len) = (self.entries.form, later.entries.len());
        let is_grouped = form.filling == Filling::Grouped;
        // The number here of each of its groups.
        let (mut scratch, size) = (Arena::new(run.budget), size_of::<u32>());
        let groups =
            Strided { first: scratch.allocate(if is_grouped { len } else { 0 }, size)?, size };
        // The threads are still awake from the loop, so smaller shares than usual repay them.
        let step = run.settings.grain.keyed.share.div_ceil(4);
        // SAFETY: passed on from the caller. Each entry of `later` is handled once, by one thread.
        unsafe {
            if len < 2 * step {
                self.merge_entries(later, &Vec::from_iter(0..len as u32), groups, arenas)?;
            } else {
                if let Index::None = self.index {
                    self.build_buckets(2 * self.entries.len(), arenas, Some(run))?;
                }
                let new: Vec<_> = (0..len.div_ceil(step)).map(|_| OnceLock::new()).collect();
                run.crew.share_range(len, step, &|numbers| {
                    new[numbers.start / step]
                        .get_or_init(|| self.absorb_known(later, numbers, groups));
                });
                let new: Vec<_> = new.into_iter().filter_map(OnceLock::into_inner).collect();
                match (&self.index, new.concat()) {
                    (Index::Dense(_), new) if !is_last || new.len() < step => {
                        self.merge_entries(later, &new, groups, arenas)?
                    }
                    (_, new) => self.copy_entries(later, &new, groups, arenas, run)?,
                }
            }
            if is_grouped {
                let groups = RawVec { data: groups.first, len }.as_slice();
                self.log.absorb(&later.log, groups, form.merged_size, arenas, run)?;
            }
        }
        Ok(())
    }

    /// Merges these entries of `later` like any rows.
    unsafe fn merge_entries(
        &mut self,
        later: &Dict,
        numbers: &[u32],
        groups: Strided,
        arenas: &mut [Arena],
    ) -> Result<(), Fault> {
        let form = self.entries.form;
        self.growth.restart(self.entries.len());
        self.growth.expected_merges = self.growth.merges + numbers.len();
        let (mut words, mut wide, mut admitted) = (Vec::new(), Scratch::new(), Admitted::new());
        let room = Batch::within(&mut words, form.columns(), numbers.len());
        for numbers in numbers.chunks(BATCH_ROWS) {
            let numbers = wide.collect(numbers.iter().map(|&number| number.into()));
            // SAFETY: passed on from the caller.
            unsafe {
                if form.filling != Filling::Grouped {
                    self.merge_coded(arenas, later.entries.gather(numbers, room), &mut admitted)?;
                    continue;
                }
                let batch = later.entries.gather_keys(numbers, room);
                if let Some((places, fresh)) = self.merge_coded(arenas, batch, &mut admitted)? {
                    self.number_groups(places, fresh);
                    self.note_groups(numbers, places, groups);
                }
            }
        }
        Ok(())
    }

    /// Appends these entries of `later`, whose keys are new. An index that cannot take them goes.
    unsafe fn copy_entries(
        &mut self,
        later: &Dict,
        numbers: &[u32],
        groups: Strided,
        arenas: &mut [Arena],
        run: &Run<'_>,
    ) -> Result<(), Fault> {
        let (form, first) = (self.entries.form, self.entries.len());
        let end = first + numbers.len();
        if end > MOST_KEYS {
            return Err(Fault::TooManyKeys { limit: MOST_KEYS });
        }
        if !matches!(self.index, Index::Buckets(buckets) if end <= buckets.capacity()) {
            self.settle(Some(run));
            self.drop_index(arenas);
        }
        let numbers_of = |part: Range<usize>| numbers[part].iter().map(|&number| u64::from(number));
        // SAFETY: passed on from the caller. Each thread has its own part of the new entries.
        unsafe {
            let copied = self.entries.append_keys(
                arenas,
                &later.entries,
                (numbers.len(), |nth| numbers[nth].into()),
                run,
            )?;
            let (entries, later) = (&self.entries, &later.entries);
            run.crew.share_range(numbers.len(), 2 * run.settings.grain.keyed.share, &|part| {
                let (from, to) = (later.places().field(copied), entries.places().field(copied));
                let pairs = numbers_of(part.clone()).zip((first + part.start) as u64..);
                let size = form.size - copied;
                pairs
                    .clone()
                    .for_each(|(there, here)| raw::copy(from.at(there), to.at(here), size));
                if form.filling == Filling::Grouped {
                    groups.scatter(groups.size, pairs.clone());
                    entries.values().scatter(groups.size, pairs.map(|(_, here)| (here, here)));
                }
            });
        }
        if let Index::Buckets(buckets) = self.index {
            buckets.fill(self.cpu, &self.entries, first, Some(run));
        }
        self.growth.restart(end);
        Ok(())
    }

    /// Writes to `groups` the numbers here of the groups that have these places.
    unsafe fn note_groups(&self, numbers: &[u64], places: &[u64], groups: Strided) {
        // SAFETY: passed on from the caller.
        unsafe {
            let here = places.iter().map(|&place| self.places().read::<u32>(place).into());
            groups.scatter(groups.size, numbers.iter().copied().zip(here));
        }
    }

    /// Combines those of these entries of `later` whose keys are here, or notes the numbers that
    /// their groups have here. Gives the other entries.
    unsafe fn absorb_known(
        &self,
        later: &Dict,
        numbers: Range<usize>,
        groups: Strided,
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
                self.note_groups(known, places, groups);
            }
        };
        let mut batches = Batches::of(numbers);
        while let Some(numbers) = batches.next() {
            absorb(numbers);
        }
        new
    }
}
