//! A dictionary: merging into it, and finishing it.

use std::ptr;

use weld_data::fork::Lazy;
use weld_data::{Fault, Scalar, Type};

use super::batch::Batch;
use super::dense::Window;
use super::entries::{Entries, MOST_SCANNED};
use super::fold::{FewPlaces, fold};
use super::group::Log;
use super::growth::Growth;
use super::index::Index;
use super::partitions::Partitions;
use super::scratch::{Fresh, Scratch, Upcoming};
use super::strided::Strided;
use super::{Cpu, Filling, Form};
use crate::memory::Arena;
use crate::raw::{self, RawVec};
use crate::task::Run;

/// The zero of every dictionary type.
pub static EMPTY_DICT: Lazy<Dict> = Lazy::new(|| {
    Dict::new(Form::of(Scalar::U8.into(), Scalar::U8.into(), Filling::Set), Cpu::host(), 0)
});

pub struct Dict {
    pub(super) entries: Entries,
    pub(super) index: Index,
    pub(super) cpu: Cpu,
    pub(super) growth: Growth,
    pub(super) few: FewPlaces,
    pub(super) window: Window,
    pub(super) log: Log,
    /// Where rows may go instead, while a piece of a loop that is known to join them is running.
    pub(super) partitions: *mut Partitions,
}

// SAFETY: a dictionary changes only through `&mut`, or by the one task that owns its builder.
unsafe impl Sync for Dict {}
// SAFETY: as for `Sync`.
unsafe impl Send for Dict {}

/// The number of each row's place, and the rows whose keys are new.
type Placed<'a> = (&'a [u64], &'a [u8]);

/// Room for what becomes of each row of a batch.
pub struct Admitted {
    numbers: Scratch<u64>,
    fresh: Fresh,
    pub upcoming: Upcoming,
}

impl Admitted {
    #[inline(always)]
    pub fn new() -> Admitted {
        Admitted { numbers: Scratch::new(), fresh: Fresh::new(), upcoming: Upcoming::none() }
    }
}

impl Dict {
    /// The offset of the [`crate::builders::Buffer`] of entries.
    pub const ENTRIES: usize = std::mem::offset_of!(Dict, entries.rows);
    pub const WINDOW: usize = std::mem::offset_of!(Dict, window);

    pub fn new(form: &'static Form, cpu: Cpu, home: usize) -> Dict {
        Dict {
            entries: Entries::new(form, home),
            index: Index::None,
            cpu,
            growth: Growth::default(),
            few: FewPlaces::NONE,
            window: Window::NONE,
            log: Log::new(home),
            partitions: ptr::null_mut(),
        }
    }

    pub fn contents(&self) -> RawVec {
        self.entries.rows.contents()
    }

    /// The memory that a finished dictionary holds beside its entries.
    pub fn index_memory(&self) -> [*const u8; 2] {
        match self.index {
            Index::None => [ptr::null(); 2],
            Index::Dense(dense) => [dense.cells.first, dense.in_use.cast()],
            Index::Buckets(buckets) => [buckets.memory, self.entries.codes.data],
        }
    }

    /// Merges rows as generated code has written them. For a few rows, passing the batch from call
    /// to call would take longer than the work, so the steps are inlined.
    #[inline(always)]
    pub unsafe fn merge(&mut self, arenas: &mut [Arena], batch: Batch) -> Result<(), Fault> {
        if batch.len > 0 {
            self.reopen_groups(arenas)?;
            // SAFETY: passed on from the caller.
            unsafe {
                self.encode(batch);
                self.merge_rows(arenas, batch, &mut Admitted::new())?;
            }
        }
        Ok(())
    }

    /// Merges at least one row, with its code. Gives the rows that have added an entry.
    #[inline(always)]
    pub(super) unsafe fn merge_rows<'a>(
        &mut self,
        arenas: &mut [Arena],
        batch: Batch,
        room: &'a mut Admitted,
    ) -> Result<&'a [u8], Fault> {
        let form = self.entries.form;
        // SAFETY: passed on from the caller.
        unsafe {
            let Some((numbers, fresh)) = self.merge_coded(arenas, batch, room)? else {
                return Ok(&[]);
            };
            if form.filling == Filling::Grouped {
                self.number_groups(numbers, fresh);
                let (groups, expected) = (self.places(), self.growth.expected_merges);
                self.log.append(arenas, form, batch, (groups, numbers), expected)?;
            }
            Ok(fresh)
        }
    }

    /// Prepares the two ways in which generated code merges into a dictmerger by itself. One is the
    /// window. For the other, if there are no more keys than `lanes`, the batch starts with that
    /// many rows of each key, with identities for values. Gives the number of those rows.
    pub unsafe fn seed(&mut self, batch: Batch, lanes: usize) -> usize {
        let (form, keys) = (self.entries.form, self.entries.len());
        if let Index::Dense(dense) = &self.index {
            self.window = dense.window(form, keys);
        }
        // Seeds take a pass over the lanes for each key, and the window a step for each part.
        let prefers_window = self.window.count > lanes / 2 && form.parts.len() <= 2;
        if prefers_window || keys > lanes || keys * lanes > batch.stride / 2 {
            return 0;
        }
        let mut room = Scratch::new();
        let numbers = room.collect((0..keys * lanes).map(|row| (row >> lanes.ilog2()) as u64));
        // SAFETY: the numbers are those of entries, and the batch has room for them.
        unsafe {
            let seeds = self.entries.gather_keys(numbers, batch);
            for (column, &part) in (form.key_columns..).zip(&form.parts) {
                seeds.fill(column, numbers.iter().map(|_| form.identity(part)));
            }
        }
        numbers.len()
    }

    /// Makes the rows from `first` on independent of the vectors in their keys, if need be by
    /// merging the batch. Gives the rows that are left in it.
    pub unsafe fn hold(
        &mut self,
        arenas: &mut [Arena],
        batch: Batch,
        first: usize,
    ) -> Result<usize, Fault> {
        // SAFETY: passed on from the caller.
        unsafe {
            let form = self.entries.form;
            if self.cpu.run(
                #[inline(always)]
                move |cpu| batch.hold_keys(form, cpu, first),
            ) {
                return Ok(batch.len);
            }
            self.merge(arenas, batch).map(|()| 0)
        }
    }

    #[inline(always)]
    unsafe fn encode(&self, batch: Batch) {
        let form = self.entries.form;
        if !form.vectors.is_empty() {
            // SAFETY: passed on from the caller.
            self.cpu.run(
                #[inline(always)]
                |cpu| unsafe { batch.encode(form, cpu) },
            );
        }
    }

    /// Adds the keys of at least one row, and for a dictmerger their values. Gives none if the
    /// rows went to the partitions.
    #[inline(always)]
    pub(super) unsafe fn merge_coded<'a>(
        &mut self,
        arenas: &mut [Arena],
        batch: Batch,
        Admitted { numbers, fresh, upcoming }: &'a mut Admitted,
    ) -> Result<Option<Placed<'a>>, Fault> {
        fresh.clear();
        // SAFETY: passed on from the caller. The partitions outlive the piece that is running.
        unsafe {
            loop {
                if let Some(partitions) = self.partitions.as_mut().filter(|it| it.is_in_use())
                    && partitions.add_or_give_up(batch, self, arenas)?
                {
                    self.growth.merges += batch.len;
                    return Ok(None);
                }
                if self.admit(batch, numbers, fresh, upcoming) {
                    break;
                }
                self.grow(arenas, batch)?;
            }
            self.growth.merges += batch.len;
            let (form, numbers, fresh) =
                (self.entries.form, numbers.first(batch.len), fresh.rows());
            if !fresh.is_empty() {
                self.entries.append(arenas, batch, fresh)?;
                if let Index::Dense(dense) = &self.index {
                    dense.clear_cells(form, numbers, fresh);
                }
            }
            upcoming.fetch_some();
            if let Filling::Merged(ops) = &form.filling {
                fold(self.cpu, form, ops, batch, (self.places(), numbers), self.few);
            }
            Ok(Some((numbers, fresh)))
        }
    }

    /// Leaves each row's number in `room`, unless the index cannot take the batch.
    #[inline(always)]
    unsafe fn admit(
        &mut self,
        batch: Batch,
        room: &mut Scratch<u64>,
        fresh: &mut Fresh,
        upcoming: &mut Upcoming,
    ) -> bool {
        let Dict { entries, few, cpu, .. } = self;
        let (form, most_keys) = (entries.form, entries.len() + batch.len);
        // SAFETY: passed on from the caller.
        unsafe {
            match &mut self.index {
                Index::None if most_keys <= MOST_SCANNED => {
                    _ = entries.scan(*cpu, batch, room, fresh)
                }
                Index::Dense(dense) => {
                    return cpu.run(
                        #[inline(always)]
                        move |_| {
                            let cells = dense.cells(form, batch, room);
                            if few.cover(cells) {
                                return true;
                            }
                            let fits = dense.admit(entries.len(), cells, fresh);
                            *few = FewPlaces::of(cells, entries.len() + fresh.rows().len());
                            fits
                        },
                    );
                }
                &mut Index::Buckets(buckets) if most_keys <= buckets.capacity() => cpu.run(
                    #[inline(always)]
                    move |cpu| {
                        let numbers = buckets.admit(cpu, entries, batch, room, (fresh, upcoming));
                        entries.fetch_values(numbers, form.state_size());
                        if !few.cover(numbers) {
                            *few = FewPlaces::of(numbers, entries.len() + fresh.rows().len());
                        }
                    },
                ),
                _ => return false,
            }
        }
        true
    }

    /// Where the values are, by the numbers that the index gives.
    #[inline(always)]
    pub(super) fn places(&self) -> Strided {
        match &self.index {
            Index::Dense(dense) => dense.cells,
            _ => self.entries.values(),
        }
    }

    /// Forgets the keys, which must be flat, but keeps the room for as many.
    pub(super) fn clear(&mut self, arenas: &mut [Arena]) {
        match self.index {
            Index::Buckets(buckets) => buckets.clear(),
            _ => self.drop_index(arenas),
        }
        (self.entries.rows.len, self.few, self.growth) = (0, FewPlaces::NONE, Growth::default());
        self.log.clear();
    }

    /// Forgets the keys, and frees their memory.
    pub(super) fn release(&mut self, arenas: &mut [Arena]) {
        self.drop_index(arenas);
        self.entries.release(arenas);
        self.log.release(arenas, self.entries.form.merged_size);
    }

    /// How many rows it takes to fill a builder as this one is.
    pub(super) fn rows(&self) -> usize {
        self.entries.len().max(self.log.len())
    }

    /// Makes some of those the rows of `room`.
    pub(super) unsafe fn gather_rows(&self, numbers: &[u64], room: Batch) -> Batch {
        // SAFETY: passed on from the caller.
        unsafe {
            match self.entries.form.filling {
                Filling::Grouped => self.log.gather(&self.entries, numbers, room),
                _ => self.entries.gather(numbers, room),
            }
        }
    }

    /// Turns a builder into its result. Only one that `is_probed` keeps or gets an index.
    pub fn finish(
        &mut self,
        arenas: &mut [Arena],
        run: Option<&Run<'_>>,
        is_probed: bool,
    ) -> Result<(), Fault> {
        if self.entries.form.filling == Filling::Grouped {
            if let Index::Dense(_) = self.index {
                self.drop_index(arenas);
            }
            self.log.finish(&self.entries, arenas, run.expect("only a run makes groups"))?;
        }
        self.settle(run);
        if is_probed {
            return self.index_for_probes(arenas, run);
        }
        self.drop_index(arenas);
        self.entries.release_codes(arenas);
        Ok(())
    }

    /// A finished dictionary of `count` entries, each of which `next` writes to the room that it
    /// gets. Of those with the same key, the last gives the value.
    ///
    /// # Safety
    /// `next` writes a struct of a `key` and a `value`.
    pub unsafe fn collect(
        arenas: &mut [Arena],
        home: usize,
        (key, value): (Type, Type),
        count: usize,
        mut next: impl FnMut(&mut [Arena], *mut u8) -> Result<(), Fault>,
    ) -> Result<*mut Dict, Fault> {
        let form = Form::of(key, value, Filling::Set);
        let mut dict = Dict::new(form, Cpu::host(), home);
        let (mut entry, mut row) = (form.blank.clone(), vec![0; form.key_columns]);
        let (entry, mut room) = (entry.as_mut_ptr().cast::<u8>(), Admitted::new());
        dict.growth.expected_merges = count;
        for _ in 0..count {
            next(arenas, entry)?;
            row.fill(0);
            // SAFETY: the entry is as the caller says, and the row is made from its key.
            unsafe {
                form.pack_key(entry, &mut row);
                let batch = Batch { data: row.as_mut_ptr(), stride: 1, len: 1 };
                dict.encode(batch);
                if let Some((numbers, _)) = dict.merge_coded(arenas, batch, &mut room)? {
                    let place = dict.places().at(numbers[0]);
                    raw::copy(entry.add(form.value_offset), place, value.size());
                }
            }
        }
        dict.finish(arenas, None, true)?;
        arenas[home].place(dict)
    }
}
