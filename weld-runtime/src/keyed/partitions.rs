//! A keyed builder with too many keys for the caches.
//!
//! Its rows are set aside in partitions by hash, each with a *stamp* that counts the rows before
//! it. One partition has few enough keys to be merged in cache, which leaves a row for each key
//! with the stamp of its first merge. That is done at the end of the loop, and for a dictmerger
//! also before, whenever it frees most of the memory.

use weld_data::Fault;

use super::batch::{BATCH_ROWS, Batch};
use super::bins::{Bins, PARTITIONS};
use super::entries::Entries;
use super::form::WORD;
use super::group::Extent;
use super::growth::Forecast;
use super::merger::Merger;
use super::scratch::Batches;
use super::texts::LONGEST_TEXT;
use super::{Dict, Filling, Form, KeyedGrain, order};
use crate::memory::Arena;
use crate::task::Run;

/// In bytes for each entry of a share: a table over this size gains from being partitioned,
const TABLE_FROM: usize = 512;
/// and rows of up to this size are not worth merging early.
const ROWS_FROM: usize = 4096;
/// What a key takes in the buckets, on average.
const INDEX_BYTES: usize = 12;
/// Copying more text for each row costs more than the cache misses that it saves.
const MOST_TEXT_BYTES: usize = 64;
/// Each field of a value takes a word here, and only its own bytes in the log of a groupbuilder.
const MOST_PADDING: usize = 32;
/// With fewer new keys, most rows of a groupbuilder may be in one partition, which has one thread.
const LEAST_NOVELTY: f64 = 0.125;

pub struct Partitions {
    form: &'static Form,
    grain: KeyedGrain,
    run: *const Run<'static>,
    /// The part of the memory limit that this piece may count on.
    memory: usize,
    /// None until it is in use.
    bins: Option<Box<Bins>>,
    /// Whether rows have come that it had no room for.
    has_given_up: bool,
    stamps: u64,
    expected_stamps: u64,
    /// The size of the rows, in bytes, at which merging them is next considered.
    review_at: usize,
}

// SAFETY: it owns the memory that it points to, but for the run, which all threads share.
unsafe impl Send for Partitions {}

impl Partitions {
    /// # Safety
    /// The run outlives it.
    pub unsafe fn new(form: &'static Form, run: &Run<'_>) -> Partitions {
        Partitions {
            form,
            grain: run.settings.grain.keyed,
            run: std::ptr::from_ref(run).cast(),
            memory: run.budget.limit() / run.crew.threads(),
            bins: None,
            has_given_up: false,
            stamps: 0,
            expected_stamps: 0,
            review_at: 0,
        }
    }

    fn run<'a>(&self) -> &'a Run<'a> {
        // SAFETY: the run outlives its loops.
        unsafe { &*self.run.cast() }
    }

    #[inline]
    pub fn is_in_use(&self) -> bool {
        self.bins.is_some()
    }

    /// How many rows it has taken since it came into use.
    pub fn stamps(&self) -> u64 {
        self.stamps
    }

    /// Ends its use.
    pub fn take_bins(&mut self) -> Box<Bins> {
        self.stamps = 0;
        self.bins.take().expect("it is in use")
    }

    fn row_bytes(&self) -> usize {
        Bins::row_bytes(self.form)
    }

    /// Whether a builder would do better here than in the buckets, or in an array if it `is_dense`.
    pub fn suit(&self, dict: &Dict, forecast: &Forecast, is_dense: bool) -> bool {
        self.gain(dict, forecast, is_dense) && self.can_start(dict) && self.fit(dict, forecast)
    }

    fn gain(&self, dict: &Dict, forecast: &Forecast, is_dense: bool) -> bool {
        let form = self.form;
        let is_even = forecast.novelty >= 0.5;
        let has_repeats = forecast.merges_left >= 2 * forecast.keys;
        // A key that comes only once is better off in the buckets, where its entry is already in
        // order, unless the tables of several threads must be joined and that copies text or groups.
        let repays_copies = has_repeats || self.run().crew.threads() > 1;
        let is_skewed =
            || forecast.novelty >= LEAST_NOVELTY && !dict.log.is_clustered(dict.entries.len());
        let keys_suit = match (&form.filling, is_dense) {
            (Filling::Grouped, true) => is_even && has_repeats,
            (Filling::Grouped, false) => repays_copies && (is_even || is_skewed()),
            (_, true) => false,
            (_, false) => is_even && if form.has_text_keys() { repays_copies } else { has_repeats },
        };
        // Wider rows cost more here.
        let table_from = TABLE_FROM * self.grain.share * if form.has_text_keys() { 2 } else { 1 };
        keys_suit
            && forecast.keys * (form.size + INDEX_BYTES) >= table_from
            && forecast.merges_left >= dict.rows()
    }

    /// Whether the rows that are foretold are short enough, and stay well within the memory limit.
    fn fit(&self, dict: &Dict, forecast: &Forecast) -> bool {
        let (form, code_bytes) = (self.form, WORD * self.form.first_code());
        let text_bytes = texts(&dict.entries).sum::<usize>() / dict.entries.len().max(1);
        let row_bytes = self.row_bytes() + if text_bytes > code_bytes { text_bytes } else { 0 };
        let open_rows = 2 * PARTITIONS * BATCH_ROWS;
        text_bytes <= MOST_TEXT_BYTES
            && if form.filling == Filling::Grouped {
                let rows =
                    dict.log.len().saturating_add(forecast.merges_left).saturating_add(open_rows);
                WORD * form.parts.len() <= form.merged_size + MOST_PADDING
                    && self.holds_groups(rows, rows.saturating_mul(row_bytes))
            } else {
                (4 * forecast.keys + open_rows).saturating_mul(2 * row_bytes) <= self.memory
            }
    }

    /// Whether it has room for what a builder holds.
    pub fn can_start(&self, dict: &Dict) -> bool {
        let (form, rows) = (self.form, dict.log.len());
        !self.has_given_up
            && (form.vectors.is_empty() || form.has_text_keys())
            && texts(&dict.entries).all(|bytes| bytes <= LONGEST_TEXT)
            && self.holds_groups(rows, rows * self.row_bytes())
    }

    /// A groupbuilder's rows take more memory here than in its log, and merging them frees none.
    fn holds_groups(&self, rows: usize, bytes: usize) -> bool {
        rows <= Extent::MOST_ROWS / self.run().crew.threads() && bytes <= self.memory / 4
    }

    /// Moves all of a builder here, ahead of about `more` rows.
    pub fn take_over(
        &mut self,
        dict: &mut Dict,
        arenas: &mut [Arena],
        more: usize,
    ) -> Result<(), Fault> {
        self.start(dict, more)?;
        dict.release(arenas);
        Ok(())
    }

    /// Starts with copies of a builder's rows, for which it [`Partitions::can_start`]. The values of
    /// a dictmerger must be up to date.
    pub fn start(&mut self, dict: &Dict, more: usize) -> Result<(), Fault> {
        let (form, count) = (self.form, dict.rows());
        let rows = count.saturating_add(more);
        let bytes = rows.saturating_mul(self.row_bytes()).min(self.memory / 16);
        self.bins = Some(Box::new(Bins::new(form, self.grain.cpu, bytes, self.run().budget)?));
        self.expected_stamps = rows as u64;
        self.review_at = usize::MAX;
        let mut room = Vec::new();
        let room = Batch::within(&mut room, form.columns(), count);
        let mut batches = Batches::of(0..count);
        while let Some(numbers) = batches.next() {
            // SAFETY: the builder is of this form, and the room holds a batch of its rows.
            unsafe { self.add(dict.gather_rows(numbers, room))? };
        }
        if form.filling != Filling::Grouped {
            let floor = (ROWS_FROM * self.grain.share).min(self.memory / 8);
            self.review_at = floor.max(2 * self.bins().bytes);
        }
        Ok(())
    }

    /// Moves all rows back to their builder, to which more can then be merged.
    pub fn hand_back(&mut self, dict: &mut Dict, arenas: &mut [Arena]) -> Result<(), Fault> {
        let run = self.run();
        order::collect(dict, &mut [self], arenas, run)?;
        dict.reopen_groups(arenas)
    }

    /// Sets the rows aside, and tells so. If it has no room for them, it hands back the earlier
    /// ones instead, for good.
    pub unsafe fn add_or_give_up(
        &mut self,
        batch: Batch,
        dict: &mut Dict,
        arenas: &mut [Arena],
    ) -> Result<bool, Fault> {
        let (form, bytes) = (self.form, self.bins().bytes);
        let has_room = form.vectors.iter().all(|vector| {
            // SAFETY: passed on from the caller.
            let lens = unsafe { batch.column(vector.word + 1) };
            // The bound is one less than a power of two, and joining bits is quicker than a maximum.
            lens.iter().fold(0, |bits, len| bits | (len * vector.element.size() as u64))
                <= LONGEST_TEXT as u64
        }) && (form.filling != Filling::Grouped
            || self.holds_groups(self.stamps as usize + batch.len, bytes));
        if has_room {
            // SAFETY: passed on from the caller.
            unsafe { self.add(batch)? };
        } else {
            log::debug!("the partitions of {form} have no room for more rows");
            self.has_given_up = true;
            self.hand_back(dict, arenas)?;
        }
        Ok(has_room)
    }

    fn bins(&mut self) -> &mut Bins {
        self.bins.as_mut().expect("it is in use")
    }

    unsafe fn add(&mut self, batch: Batch) -> Result<(), Fault> {
        let (cpu, stamp, bins) = (self.grain.cpu, self.stamps, self.bins());
        cpu.run(
            #[inline(always)]
            // SAFETY: passed on from the caller.
            move |cpu| unsafe { bins.add(cpu, batch, stamp) },
        )?;
        self.stamps += batch.len as u64;
        if self.bins().bytes >= self.review_at { self.review() } else { Ok(()) }
    }

    /// Merges one partition to see what that saves, and all others if it is most of their rows.
    #[cold]
    fn review(&mut self) -> Result<(), Fault> {
        let row_bytes = self.row_bytes();
        let mut merger = Merger::new(self.form, self.run());
        let bins = self.bins.as_mut().expect("it is in use");
        // Each key is added anew, which costs as much as several rows. But so does fresh memory.
        let is_large = bins.bytes > (8 * ROWS_FROM * self.grain.share).min(self.memory / 4);
        // This near the end of the loop, it would not even halve the memory.
        let rows_to_come = self.expected_stamps.saturating_sub(self.stamps) as usize;
        if !is_large && (1..bins.bytes / row_bytes).contains(&rows_to_come) {
            self.review_at = bins.bytes * 3 / 2;
            return Ok(());
        }
        let percent_left = if is_large { 40 } else { 20 };
        // What was merged at an earlier review would look as if it had few repeats.
        let sample = (self.stamps / BATCH_ROWS as u64) as usize % PARTITIONS;
        let (usual, before) = (bins.bytes / PARTITIONS, bins.bytes_of(sample));
        bins.merge(sample, &mut merger)?;
        let merges_all = 100 * bins.bytes_of(sample) <= percent_left * before;
        for partition in (0..PARTITIONS).filter(|&partition| partition != sample) {
            // The sample says nothing of a partition in which a few keys have many rows.
            if merges_all || bins.bytes_of(partition) > 2 * usual {
                bins.merge(partition, &mut merger)?;
            }
        }
        self.review_at = self.review_at.max(bins.bytes * if merges_all { 6 } else { 3 } / 2);
        Ok(())
    }
}

/// The bytes of each vector in the keys.
fn texts(entries: &Entries) -> impl Iterator<Item = usize> {
    entries.form.vectors.iter().flat_map(move |&vector| {
        // SAFETY: they are the numbers of entries.
        (0..entries.len() as u64).map(move |number| unsafe { entries.text(number, vector).len })
    })
}
