//! Choosing and building the index that suits a dictionary's keys.

use weld_data::Fault;

use super::Dict;
use super::batch::Batch;
use super::buckets::{Buckets, MOST_KEYS};
use super::dense::{Bounds, Dense, Window};
use super::fold::FewPlaces;
use super::growth::Forecast;
use crate::memory::Arena;
use crate::task::Run;

/// A dense index may take this many bytes for each key, which is two cache lines,
const DENSE_BYTES_PER_KEY: usize = 128;
/// or this many whatever the keys, given as many merges, since only the cells in use are touched.
const FREE_DENSE_BYTES: usize = 512 << 10;

pub enum Index {
    /// It is built when it is needed, and a few entries need none.
    None,
    Dense(Dense),
    Buckets(Buckets),
}

impl Dict {
    /// Chooses anew how to hold the keys so far, those of `batch`, and those that are to come.
    #[cold]
    pub(super) unsafe fn grow(&mut self, arenas: &mut [Arena], batch: Batch) -> Result<(), Fault> {
        let (form, len) = (self.entries.form, self.entries.len());
        let forecast = self.growth.forecast(len, batch.len);
        if forecast.soon > MOST_KEYS {
            return Err(Fault::TooManyKeys { limit: MOST_KEYS });
        }
        let former = if let Index::Dense(dense) = &self.index { Some(dense.bounds) } else { None };
        self.settle(None);
        self.drop_index(arenas);

        let (arena, size) = (&mut arenas[self.entries.rows.home], form.state_size());
        let merges = self.growth.merges + forecast.merges_left;
        let most = most_cells(arena, forecast.trusted_keys, merges, size);
        // SAFETY: passed on from the caller. The partitions outlive the piece that is running.
        unsafe {
            let bounds = Bounds::of(&self.entries, batch, most).map(|it| it.with_slack(former));
            let bounds = bounds.filter(|bounds| bounds.cells(most).is_some());
            if let Some(partitions) = self.partitions.as_mut()
                && partitions.suit(self, &forecast, bounds.is_some())
            {
                return partitions.take_over(self, arenas, forecast.merges_left);
            }
            if let Some(bounds) = bounds {
                self.index =
                    Index::Dense(Dense::new(self.cpu, arena, bounds, &self.entries, size)?);
                return self.reserve(arenas, &forecast);
            }
        }
        self.hash_keys(arenas, &forecast)
    }

    fn hash_keys(&mut self, arenas: &mut [Arena], forecast: &Forecast) -> Result<(), Fault> {
        let len = self.entries.len();
        let keys = self.affordable_keys(arenas, forecast).max(2 * len) + (forecast.soon - len);
        self.build_buckets(keys, arenas, None)?;
        self.reserve(arenas, forecast)
    }

    /// Gives a dictionary without an index one with room for this many keys.
    pub(super) fn build_buckets(
        &mut self,
        keys: usize,
        arenas: &mut [Arena],
        run: Option<&Run<'_>>,
    ) -> Result<(), Fault> {
        let buckets = Buckets::new(&mut arenas[self.entries.rows.home], keys)?;
        buckets.fill(self.cpu, &self.entries, 0, run);
        self.index = Index::Buckets(buckets);
        Ok(())
    }

    fn reserve(&mut self, arenas: &mut [Arena], forecast: &Forecast) -> Result<(), Fault> {
        match self.affordable_keys(arenas, forecast).saturating_sub(self.entries.len()) {
            0 => Ok(()),
            more => self.entries.reserve(arenas, more),
        }
    }

    /// How many keys to make room for. Room to spare stays well within the memory limit. It does not
    /// follow the memory in use, which depends on the timing of other threads.
    fn affordable_keys(&self, arenas: &[Arena], forecast: &Forecast) -> usize {
        if forecast.trusted_keys == forecast.soon {
            return forecast.soon.min(self.entries.len() + 8);
        }
        let spare = arenas[self.entries.rows.home].budget().limit() / (64 * self.entries.form.size);
        (forecast.trusted_keys * 5 / 4).min(spare)
    }

    /// Brings the values in the entries up to date.
    pub(super) fn settle(&mut self, run: Option<&Run<'_>>) {
        let (Index::Dense(dense), dict) = (&self.index, &*self) else { return };
        // SAFETY: the dictionary is ours, and each thread has its own entries.
        let settle = |numbers| unsafe { dense.settle(dict.cpu, &dict.entries, numbers) };
        match run {
            Some(run) => run.crew.share_range(
                self.entries.len(),
                4 * run.settings.grain.keyed.share,
                &settle,
            ),
            None => settle(0..self.entries.len()),
        }
    }

    pub(super) fn drop_index(&mut self, arenas: &mut [Arena]) {
        let arena = &mut arenas[self.entries.rows.home];
        match std::mem::replace(&mut self.index, Index::None) {
            Index::None => {}
            Index::Dense(dense) => dense.release(arena),
            Index::Buckets(buckets) => buckets.release(arena),
        }
        (self.few, self.window) = (FewPlaces::NONE, Window::NONE);
    }

    pub(super) fn index_for_probes(
        &mut self,
        arenas: &mut [Arena],
        run: Option<&Run<'_>>,
    ) -> Result<(), Fault> {
        let (len, home, size) =
            (self.entries.len(), self.entries.rows.home, self.entries.form.value.size());
        if len == 0 || matches!(self.index, Index::Dense(_)) {
            return Ok(());
        }
        let (most, no_rows) = (most_cells(&arenas[home], len, len, size), Batch::EMPTY);
        // SAFETY: an empty batch is of any form.
        if let Some(bounds) = unsafe { Bounds::of(&self.entries, no_rows, most) } {
            self.drop_index(arenas);
            self.index =
                Index::Dense(Dense::new(self.cpu, &mut arenas[home], bounds, &self.entries, size)?);
        } else if let Index::None = self.index {
            self.build_buckets(len, arenas, run)?;
        }
        Ok(())
    }
}

/// How many cells of this size a dense index may have.
fn most_cells(arena: &Arena, keys: usize, merges: usize, size: usize) -> usize {
    let free = FREE_DENSE_BYTES.min(merges.saturating_mul(DENSE_BYTES_PER_KEY));
    let bytes = free.max(keys * DENSE_BYTES_PER_KEY.max(2 * size));
    bytes.min(arena.budget().limit() / 32) / size
}
