//! Looking keys up.

use std::ptr;

use super::batch::{ABSENT, Batch, RowSet, Scratch};
use super::dict::Index;
use super::{Cpu, Dict};
use crate::keys;

impl Dict {
    /// The number of each row's place, or [`ABSENT`].
    #[inline(always)]
    pub(super) unsafe fn find<'a>(
        &self,
        cpu: Cpu,
        batch: Batch,
        room: &'a mut Scratch<u64>,
    ) -> &'a mut [u64] {
        // SAFETY: passed on from the caller.
        unsafe {
            match &self.index {
                Index::Dense(dense) => {
                    let cells = dense.cells(self.entries.form, batch, room);
                    dense.cells.fetch(dense.count, cells);
                    dense.find_all(self.entries.len(), cells);
                    cells
                }
                Index::Buckets(buckets) => buckets.find(cpu, &self.entries, batch, room),
                Index::None => room.collect((0..batch.len).map(|_| ABSENT)),
            }
        }
    }

    /// Gives the address of the value, or null, for each of the rows whose bits are in `lanes`,
    /// and null for the others. The batch has at most 64 rows, and only the columns of the key.
    pub unsafe fn probe(&self, mut batch: Batch, lanes: u64, addresses: *mut u64) {
        let (form, width) = (self.entries.form, batch.len);
        // SAFETY: passed on from the caller.
        self.cpu.run(
            #[inline(always)]
            |cpu| unsafe {
                batch.len = if self.entries.len() == 0 { 0 } else { lanes.count_ones() as usize };
                let are_leading = lanes & lanes.wrapping_add(1) == 0;
                let running = || RowSet::of_bits(lanes).rows();
                for word in (0..form.key_words).filter(|_| !are_leading && batch.len > 0) {
                    let column = batch.start(word);
                    running()
                        .enumerate()
                        .for_each(|(to, from)| *column.add(to) = *column.add(from));
                }
                if batch.len < width {
                    addresses.write_bytes(0, width);
                }
                if batch.len == 0 {
                    return;
                }
                batch.encode(form, cpu);
                let (places, mut room) = (self.places(), Scratch::new());
                let numbers = self.find(cpu, batch, &mut room);
                let address = |&number: &u64| match number {
                    ABSENT => 0,
                    _ => places.at(number).expose_provenance() as u64,
                };
                if are_leading {
                    Batch { data: addresses, ..batch }.fill(0, numbers.iter().map(address));
                } else {
                    running()
                        .zip(&*numbers)
                        .for_each(|(lane, at)| *addresses.add(lane) = address(at));
                }
            },
        );
    }

    /// As [`Dict::probe`] for one row, whose columns are one word each.
    pub unsafe fn probe_one(&self, words: *mut u64) -> *mut u8 {
        let (entries, batch) = (&self.entries, Batch { data: words, stride: 1, len: 1 });
        let form = entries.form;
        // SAFETY: passed on from the caller.
        let number = self.cpu.run(
            #[inline(always)]
            |cpu| unsafe {
                match &self.index {
                    Index::Dense(dense) => dense.find(dense.cell(form, |word| *words.add(word))),
                    Index::Buckets(buckets) if form.key_words == 1 => {
                        let is_wanted = |number| entries.code(number, 0) == *words;
                        buckets.search(cpu, keys::hash_words([*words]), is_wanted)
                    }
                    Index::Buckets(buckets) => {
                        batch.encode(form, cpu);
                        let code = (form.first_code()..form.key_columns).map(|at| *words.add(at));
                        let is_wanted = |number| entries.has_key(cpu, number, batch, 0);
                        buckets.search(cpu, keys::hash_words(code), is_wanted)
                    }
                    Index::None => ABSENT,
                }
            },
        );
        if number == ABSENT { ptr::null_mut() } else { self.places().at(number) }
    }
}
