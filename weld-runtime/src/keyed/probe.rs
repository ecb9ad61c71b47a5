//! Looking keys up.

use std::ptr;

use super::batch::{ABSENT, Batch};
use super::form::WORD;
use super::index::Index;
use super::scratch::{RowSet, Scratch};
use super::strided::read_word;
use super::{Cpu, Dict};
use crate::cpu::prefetch;
use crate::keys;

/// The longest value that [`Dict::probe`] gives words of.
pub const MOST_PROBED_WORDS: usize = 64;

static ZEROS: [u64; MOST_PROBED_WORDS] = [0; MOST_PROBED_WORDS];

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
                Index::Buckets(buckets) => {
                    let numbers = buckets.find(cpu, &self.entries, batch, room);
                    self.entries.fetch_values(numbers, self.entries.form.value.size());
                    numbers
                }
                Index::None => room.collect((0..batch.len).map(|_| ABSENT)),
            }
        }
    }

    /// Looks up rows that have only the columns of their keys. The first column of `answers` gets
    /// 1 where the key is found, and the next get the `words` of its value that have a bit there,
    /// or zeros. With `lanes`, there are up to 64 rows, and those without a bit are not looked at.
    pub unsafe fn probe(&self, mut batch: Batch, lanes: Option<u64>, words: u64, answers: Batch) {
        let (form, missing) = (self.entries.form, ZEROS.as_ptr().cast::<u8>());
        // SAFETY: passed on from the caller. A word's room follows the last of any values.
        self.cpu.run(
            #[inline(always)]
            move |cpu| unsafe {
                let scattered = lanes.filter(|lanes| lanes & lanes.wrapping_add(1) != 0);
                batch.len = lanes.map_or(batch.len, |lanes| lanes.count_ones() as usize);
                if self.entries.len() == 0 {
                    batch.len = 0;
                } else if let Some(lanes) = scattered {
                    for column in (0..form.key_words).map(|word| batch.start(word)) {
                        let moves = RowSet::of_bits(lanes).rows().enumerate();
                        moves.for_each(|(to, from)| *column.add(to) = *column.add(from));
                    }
                }
                let (mut numbers, mut addresses, places) =
                    (Scratch::new(), Scratch::new(), self.places());
                let addresses = addresses.collect((0..answers.len).map(|_| missing));
                if batch.len > 0 {
                    batch.encode(form, cpu);
                    let found =
                        self.find(cpu, batch, &mut numbers).iter().map(|&number| match number {
                            ABSENT => missing,
                            _ => places.at(number).cast_const(),
                        });
                    match scattered {
                        Some(lanes) => (RowSet::of_bits(lanes).rows().zip(found))
                            .for_each(|(lane, at)| addresses[lane] = at),
                        None => addresses.iter_mut().zip(found).for_each(|(room, at)| *room = at),
                    }
                }
                answers.fill(0, addresses.iter().map(|&at| u64::from(at != missing)));
                for (column, word) in (1..).zip(RowSet::of_bits(words).rows()) {
                    answers
                        .fill(column, addresses.iter().map(|&at| read_word(at.add(WORD * word))));
                    if form.value_pointers >> word & 1 == 1 {
                        answers.column(column).iter().for_each(|&data| prefetch(data as *const u8));
                    }
                }
            },
        );
    }

    /// The address of the value, or null, for one row whose columns are one word each.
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
