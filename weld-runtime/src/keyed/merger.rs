//! Merging the rows of one partition after another, in a table that stays in cache.

use weld_data::Fault;

use super::batch::{BATCH_ROWS, Batch};
use super::dict::Admitted;
use super::form::WORD;
use super::group::{Extent, Sorted};
use super::scratch::{Batches, Upcoming};
use super::texts::FirstCopies;
use super::{Dict, Form};
use crate::cpu::prefetch;
use crate::memory::Arena;
use crate::task::{Run, is_cancelled};

pub struct Merger<'a> {
    form: &'static Form,
    run: &'a Run<'a>,
    /// Its keys are codes.
    table: Dict,
    arena: [Arena; 1],
    texts: FirstCopies,
    /// The stamp of each entry.
    pub stamps: Vec<u64>,
}

impl<'a> Merger<'a> {
    pub fn new(form: &'static Form, run: &'a Run<'a>) -> Merger<'a> {
        let table = Dict::new(form.of_codes(), run.settings.grain.keyed.cpu, 0);
        let (arena, texts) = ([Arena::new(run.budget)], FirstCopies::default());
        Merger { form, run, table, arena, texts, stamps: Vec::new() }
    }

    /// Leaves one row for each key in `batches`, and gives the batches that are no longer needed.
    /// The stamps of each batch are raised by its item of `first_stamps`. The values of a
    /// groupbuilder move to `sorted`, and the first part of a row becomes its group's [`Extent`].
    ///
    /// # Safety
    /// The batches are those of one partition, and `sorted` has room for their rows.
    pub unsafe fn merge(
        &mut self,
        batches: &mut Vec<Batch>,
        first_stamps: impl Iterator<Item = u64>,
        sorted: Option<Sorted>,
    ) -> Result<Vec<Batch>, Fault> {
        // SAFETY: passed on from the caller. The batches have room for as many rows as they
        // brought keys.
        unsafe {
            self.fill(batches, first_stamps)?;
            let Merger { table, arena, stamps, run, .. } = self;
            let (form, entries) = (table.entries.form, &table.entries);
            if let Some(sorted) = sorted {
                table.log.sort(entries, arena, sorted, (run, 1), |group, extent| {
                    entries.values().at(group).cast::<u64>().write(Extent::to_word(extent))
                })?;
            } else {
                table.settle(None);
            }
            let mut numbers = Batches::of(0..stamps.len());
            for (batch, stamps) in batches.iter_mut().zip(stamps.chunks(BATCH_ROWS)) {
                let numbers = numbers.next().unwrap_or_default();
                if sorted.is_some() {
                    *batch = table.entries.gather_keys(numbers, *batch);
                    table.entries.values().gather(WORD, numbers, *batch, form.key_columns);
                } else {
                    *batch = table.entries.gather(numbers, *batch);
                }
                batch.fill(form.columns(), stamps.iter().copied());
            }
        }
        Ok(batches.split_off(self.stamps.len().div_ceil(BATCH_ROWS)))
    }

    unsafe fn fill(
        &mut self,
        batches: &[Batch],
        first_stamps: impl Iterator<Item = u64>,
    ) -> Result<(), Fault> {
        let Merger { form, run, table, arena, texts, stamps } = self;
        let (columns, mut room) = (table.entries.form.columns(), Admitted::new());
        table.clear(arena);
        table.growth.expected_merges = batches.len() * BATCH_ROWS;
        texts.clear();
        stamps.clear();
        // Most stamps are never needed. The others are fetched while the next batch is merged.
        let mut unread = Vec::with_capacity(BATCH_ROWS);
        let mut read_stamps = |unread: &mut Vec<(u64, *mut u64)>| {
            // SAFETY: they are in the batches.
            stamps.extend(unread.drain(..).map(|(first, stamp)| first + unsafe { *stamp }))
        };
        for (number, (&batch, first)) in batches.iter().zip(first_stamps).enumerate() {
            if is_cancelled(run.signal) {
                return Err(Fault::Cancelled);
            }
            if let Some(next) = batches.get(number + 1) {
                room.upcoming = Upcoming::of(next.data.cast(), columns * BATCH_ROWS * WORD);
            }
            // SAFETY: the batch has the table's form and a column of stamps.
            unsafe {
                for &vector in &form.vectors {
                    table.cpu.run(
                        #[inline(always)]
                        |cpu| texts.unify(cpu, vector, batch),
                    );
                }
                let fresh = table.merge_rows(arena, batch, &mut room)?;
                read_stamps(&mut unread);
                unread
                    .extend(fresh.iter().map(|&row| (first, batch.start(columns).add(row.into()))));
                unread.iter().for_each(|&(_, stamp)| prefetch(stamp));
            }
        }
        read_stamps(&mut unread);
        Ok(())
    }
}
