//! Sorts by keys, on one thread, as many elements as fit its cache.
//!
//! Only words are sorted. An element that is its own key is turned into one and back. Any other
//! gets a word with the leading bits in which its keys differ from the others', and below them its
//! position, which makes the sort stable. Words that tie above the position then get further bits.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use weld_data::Fault;

use super::encoding::Encoding;
use super::key::{Column, extent};
use super::quick::sort_words;
use super::word::Word;
use super::{Elements, by_size};
use crate::cpu::Cpu;
use crate::raw;
use crate::task::Task;

/// The words of room that sorting `len` elements of `size` bytes takes.
pub fn room_for(len: usize, size: usize) -> usize {
    len + len * size.div_ceil(size_of::<u64>())
}

/// Writes the first `limit` of `input`, in the order of `column` and those after it, to `output`.
///
/// # Safety
/// The elements suit the column. The output holds as many, and is apart from them or the same.
#[inline]
pub unsafe fn sort(
    task: &Task<'_>,
    column: Column<'_>,
    input: Elements,
    output: *mut u8,
    limit: usize,
    room: &mut [MaybeUninit<u64>],
) -> Result<(), Fault> {
    // SAFETY: passed on from the caller.
    unsafe {
        let is_done = column.of_whole(input.size).is_some_and(|encoding| match input.size {
            ..=4 => sort_scalars::<u32>(column.cpu, encoding, input, output, limit, room),
            _ => sort_scalars::<u64>(column.cpu, encoding, input, output, limit, room),
        });
        if is_done { Ok(()) } else { sort_records(task, column, input, output, limit, room) }
    }
}

/// Gives up if the words would not tell the zeros or the NaNs apart.
#[inline]
unsafe fn sort_scalars<W: Word>(
    cpu: Cpu,
    encoding: Encoding,
    input: Elements,
    output: *mut u8,
    limit: usize,
    room: &mut [MaybeUninit<u64>],
) -> bool {
    // SAFETY: no word is larger than the room's, and encoding fills those that are read.
    unsafe {
        let room = slice::from_raw_parts_mut(room.as_mut_ptr().cast(), room.len());
        let (words, spare) = room.split_at_mut(input.len);
        let is_reversible = encoding.encode::<W>(cpu, input.at(0), words);
        if is_reversible {
            let words = words.assume_init_mut();
            sort_words(cpu, words, spare, limit);
            encoding.decode(cpu, &words[..limit], output);
        }
        is_reversible
    }
}

unsafe fn sort_records(
    task: &Task<'_>,
    column: Column<'_>,
    input: Elements,
    output: *mut u8,
    limit: usize,
    room: &mut [MaybeUninit<u64>],
) -> Result<(), Fault> {
    let (words, spare) = room.split_at_mut(input.len);
    words.iter_mut().zip(0..).for_each(|(word, position)| _ = word.write(position));
    let position_bits = input.len.next_power_of_two().ilog2().max(1);
    // SAFETY: the words were just filled, and each always holds a position in the input.
    unsafe {
        let mut records = Records { input, words: words.assume_init_mut(), spare, position_bits };
        // A list of work, since equal texts tie for as long as they are.
        let mut pending = Vec::new();
        records.sort(0..input.len, column, limit, &mut pending);
        while let Some((rows, column)) = pending.pop() {
            task.poll()?;
            records.sort(rows, column, limit, &mut pending);
        }
        let is_in_place = output == input.at(0);
        let target = if is_in_place { records.spare.as_mut_ptr().cast() } else { output };
        let (words, mask) = (&records.words[..limit], records.position_mask());
        by_size(
            input.size,
            #[inline(always)]
            |size| {
                for (row, &word) in words.iter().enumerate() {
                    let from = input.data.at((word & mask) as usize * size);
                    from.copy_to_nonoverlapping(target.add(row * size), size);
                }
            },
        );
        if is_in_place {
            raw::copy(target, output, limit * input.size);
        }
    }
    Ok(())
}

struct Records<'a> {
    input: Elements,
    words: &'a mut [u64],
    spare: &'a mut [MaybeUninit<u64>],
    position_bits: u32,
}

impl Records<'_> {
    fn position_mask(&self) -> u64 {
        (1 << self.position_bits) - 1
    }

    /// Sorts rows that tie up to `column` by as many more bits as fit, and lists the new ties.
    unsafe fn sort<'c>(
        &mut self,
        rows: Range<usize>,
        column: Column<'c>,
        limit: usize,
        ties: &mut Vec<(Range<usize>, Column<'c>)>,
    ) {
        // SAFETY: passed on from the caller.
        let next = unsafe { self.pack(rows.clone(), column) };
        let words = &mut self.words[rows.clone()];
        if !words.is_sorted() {
            // Rows beyond the limit may tie with the last before it.
            let limit = if next.is_some() { rows.len() } else { limit - rows.start };
            sort_words(column.cpu, words, self.spare, limit);
        }
        let Some(next) = next else { return };
        let is_tie = |pair: &[u64]| (pair[0] ^ pair[1]) >> self.position_bits == 0;
        let mut end = 0;
        while let Some(distance) = words[end..].windows(2).position(is_tie) {
            let start = end + distance;
            if rows.start + start >= limit {
                break;
            }
            end = start + 1 + words[start..].windows(2).take_while(|pair| is_tie(pair)).count();
            ties.push((rows.start + start..rows.start + end, next));
        }
    }

    /// Fills the words above their positions, and gives the column at which ties go on.
    unsafe fn pack<'c>(
        &mut self,
        rows: Range<usize>,
        mut column: Column<'c>,
    ) -> Option<Column<'c>> {
        let (input, mask, all_bits) = (self.input, self.position_mask(), 64 - self.position_bits);
        let (words, mut free) = (&mut self.words[rows], all_bits);
        words.iter_mut().for_each(|word| *word &= mask);
        loop {
            let positions = &*words;
            let element = move |row: usize| input.at((positions[row] & mask) as usize);
            // SAFETY: passed on from the caller.
            let keys = unsafe { column.read_each(&mut self.spare[..words.len()], element) };
            let (least, greatest) = extent(column.cpu, keys);
            let needed = 64 - (greatest - least).leading_zeros();
            if needed > 0 {
                let dropped = needed.saturating_sub(free);
                free -= needed - dropped;
                let (place, pairs) = (self.position_bits + free, words.iter_mut().zip(&*keys));
                column.cpu.run(
                    #[inline(always)]
                    move |_| {
                        pairs.for_each(|(word, key)| *word |= (key - least) >> dropped << place)
                    },
                );
                // Among fewer rows the column differs in fewer bits, and at last in none.
                if dropped > 0 || column.is_text() {
                    return Some(column);
                }
            }
            column = column.after(least)?;
            // Text costs a cache miss, which the bits so far may make needless.
            if free == 0 || (free < all_bits && column.is_text()) {
                return Some(column);
            }
        }
    }
}
