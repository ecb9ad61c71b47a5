//! Keys with text in the partitions, where a row has only its key's code. Any vector whose bytes
//! tell its value counts as text.
//!
//! The code of a short text is the text. A long one is copied to its partition, and the second word
//! of its code becomes a *handle*:
//!
//! ```text
//! | 1 | 12 bits: the bytes of the copy | 51 bits: its address, which on Linux has 47 |
//! ```
//!
//! Once equal texts have the same handle, codes are merged like any keys without vectors.

use std::ops::Range;

use rustc_hash::FxHashMap;
use weld_data::Fault;

use super::batch::{BATCH_ROWS, Batch, LONG};
use super::entries::Entries;
use super::form::{Form, KeyVector, WORD};
use super::pages::Pages;
use super::registers::fetch_text;
use super::scratch::RowSet;
use crate::cpu::{CACHE_LINE, Cpu, prefetch};
use crate::raw::{self, RawVec};

/// In bytes. It is less than half a page.
pub const LONGEST_TEXT: usize = (1 << 12) - 1;
const ADDRESS_BITS: u32 = 51;
const IS_HANDLE: u64 = 1 << 63;
/// Text is copied in whole blocks of this many bytes.
const BLOCK: usize = 64;

/// The long texts of one partition.
#[derive(Clone, Default)]
pub struct Texts {
    pub pages: Vec<*mut u8>,
    pub bytes: usize,
    /// The addresses that are free in the last page.
    free: Range<usize>,
}

impl Texts {
    /// Gives the handle of a copy.
    #[inline(always)]
    pub fn add(&mut self, cpu: Cpu, text: &[u8], pages: &mut Pages) -> Result<u64, Fault> {
        assert!(text.len() <= LONGEST_TEXT);
        if text.len() + BLOCK > self.free.len() {
            self.start_page(pages)?;
        }
        let address = self.free.start;
        let copy = std::ptr::with_exposed_provenance_mut::<u8>(address);
        prefetch(copy.wrapping_add(text.len() + 2 * CACHE_LINE));
        for (number, block) in text.chunks(BLOCK).enumerate() {
            // SAFETY: the page has room for the text and a block more.
            cpu.copy_block(block, unsafe { &mut *copy.add(number * BLOCK).cast() });
        }
        self.free.start += text.len();
        self.bytes += text.len();
        Ok(IS_HANDLE | (text.len() as u64) << ADDRESS_BITS | address as u64)
    }

    #[cold]
    fn start_page(&mut self, pages: &mut Pages) -> Result<(), Fault> {
        let page = pages.take()?;
        self.pages.push(page);
        self.free = page.expose_provenance()..page.addr() + pages.page_bytes;
        assert!(pages.page_bytes >= LONGEST_TEXT + BLOCK && self.free.end >> ADDRESS_BITS == 0);
        Ok(())
    }

    /// Keeps only those that `batches` have handles of.
    ///
    /// # Safety
    /// They are all the rows of this partition, and `form` is that of their builder.
    pub unsafe fn retain(
        &mut self,
        cpu: Cpu,
        form: &Form,
        batches: &[Batch],
        pages: &mut Pages,
    ) -> Result<(), Fault> {
        let old = std::mem::take(self);
        for (&batch, vector) in
            batches.iter().flat_map(|batch| form.vectors.iter().map(move |it| (batch, it)))
        {
            // SAFETY: passed on from the caller. The old pages are not yet used again.
            unsafe {
                for row in long_rows(batch, vector.word).rows() {
                    let handle = batch.start(vector.word + 1).add(row);
                    *handle = self.add(cpu, text_of(*handle).as_slice(), pages)?;
                }
            }
        }
        pages.reuse(old.pages);
        Ok(())
    }
}

/// The rows in which the code that starts at `column` does not hold its text.
#[inline(always)]
pub unsafe fn long_rows(batch: Batch, column: usize) -> RowSet {
    // SAFETY: passed on from the caller.
    RowSet::choose(unsafe { batch.column(column + 1) }, |word| word & IS_HANDLE != 0)
}

#[inline(always)]
fn text_of(handle: u64) -> RawVec {
    let address = handle as usize & ((1 << ADDRESS_BITS) - 1);
    let len = (handle >> ADDRESS_BITS) as usize & LONGEST_TEXT;
    RawVec { data: std::ptr::with_exposed_provenance_mut(address), len }
}

/// The handle of the first copy of each text, by its hash or else by a number soon after that.
#[derive(Default)]
pub struct FirstCopies(FxHashMap<u64, u64>);

impl FirstCopies {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Replaces each handle of a partition's batch by that of the first copy of its text.
    #[inline(always)]
    pub unsafe fn unify(&mut self, cpu: Cpu, vector: KeyVector, batch: Batch) {
        // SAFETY: passed on from the caller, whose handles lead to live copies.
        unsafe {
            let (rows, handles) = (long_rows(batch, vector.word), batch.start(vector.word + 1));
            let (hashes, mut firsts) = (batch.column(vector.word), [0; BATCH_ROWS]);
            for row in rows.rows() {
                let handle = *handles.add(row);
                firsts[row] = self.first(hashes[row], handle);
                [handle, firsts[row]].into_iter().for_each(|it| fetch_text(text_of(it).data));
            }
            for row in rows.rows() {
                let (mut hash, mut first, handle) = (hashes[row], firsts[row], *handles.add(row));
                while !cpu.same_bytes(text_of(handle).as_slice(), text_of(first).as_slice()) {
                    hash = hash.wrapping_add(1);
                    first = self.first(hash, handle);
                }
                *handles.add(row) = first;
            }
        }
    }

    #[inline(always)]
    fn first(&mut self, hash: u64, handle: u64) -> u64 {
        self.0.get(&hash).copied().unwrap_or_else(|| *self.0.entry(hash).or_insert(handle))
    }
}

/// Makes the keys of these entries from their codes, which are those of the partitions, and then
/// the usual codes. The keys do not yet own their text.
///
/// # Safety
/// The entries have room and codes, and nothing else is using them.
pub unsafe fn decode(entries: &Entries, numbers: Range<u64>) {
    let form = entries.form;
    for number in numbers {
        let (key, code) = (entries.places().at(number), entries.code_places().at(number));
        // SAFETY: passed on from the caller.
        unsafe {
            raw::copy(code, key, form.key.size());
            for vector in &form.vectors {
                let code = code.add(WORD * vector.word);
                let last = code.add(WORD).cast::<u64>();
                let text = match *last & IS_HANDLE {
                    0 => RawVec { data: code, len: (*last >> 56) as usize },
                    _ => text_of(last.replace(LONG)),
                };
                let len = (text.len as u32 / vector.element.size() as u32) as usize;
                RawVec { len, ..text }.write(key.add(WORD * vector.word));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use weld_data::Scalar;

    use super::*;
    use crate::memory::Budget;

    #[test]
    fn texts_with_one_hash_keep_different_handles() {
        let (cpu, budget) = (Cpu::host(), Arc::new(Budget::new(usize::MAX)));
        let (mut pages, mut texts) = (Pages::new(8192, 0, &budget), Texts::default());
        let copies = [b'a', b'b', b'c', b'b', b'c', b'a']
            .map(|letter| texts.add(cpu, &[letter; 20], &mut pages).unwrap());
        let mut columns = [[7, 7, 8, 7, 8, 7], copies];
        let batch = Batch { data: columns.as_mut_ptr().cast(), stride: 6, len: 6 };
        let vector = KeyVector { word: 0, element: Scalar::U8.into(), is_bitwise: true };
        // SAFETY: the batch has the two columns of a code, whose handles lead to copies.
        unsafe { FirstCopies::default().unify(cpu, vector, batch) };
        assert_eq!(columns[1], [0, 1, 2, 1, 2, 0].map(|row| copies[row]));
    }
}
