//! Sorts integers from a narrow range by counting each, and then writing it that often.

use std::slice;

use super::encoding::Encoding;
use super::key::Column;
use super::parts::{BLOCK, Parts, each_block, read_blocks};
use super::{Elements, with_room};
use crate::heap::Failure;
use crate::raw::Shared;

/// The counts must fit a core's own caches.
const WIDEST_RANGE: u64 = 1 << 16;
/// A value is written this often at once, so that how often it occurs seldom decides a branch.
const COPIES: usize = 8;

/// The encoding of these elements, if counting them pays when their words span `extent`.
pub fn applies(column: Column<'_>, elements: Elements, extent: (u64, u64)) -> Option<Encoding> {
    let is_narrow = extent.1 - extent.0 < WIDEST_RANGE.min(elements.len as u64);
    let pays = is_narrow && u32::try_from(elements.len).is_ok();
    column.of_whole(elements.size).filter(|encoding| pays && !encoding.is_float)
}

/// Fills `output` with the first of `source` in order. It may lie at the same place.
///
/// # Safety
/// The column and its encoding are those of the elements, whose words all lie within the extent.
pub unsafe fn sort(
    parts: Parts<'_>,
    (column, encoding): (Column<'_>, Encoding),
    (least, greatest): (u64, u64),
    source: Elements,
    output: Elements,
) -> Result<(), Failure> {
    let values = (greatest - least) as usize + 1;
    // Each part clears a table and has it added up, which must be little beside its rows.
    let tables = (parts.len / (4 * values)).max(parts.task.run.crew.threads()).min(parts.count);
    with_room(parts.task.run.budget, (tables * values).div_ceil(2), |room| {
        let room = Shared::new(room.as_mut_ptr().cast::<u8>());
        let table = |part: usize| room.at(part * values * size_of::<u32>()).cast::<u32>();
        Parts { count: tables, ..parts }.each(|task, part, rows| {
            // SAFETY: each part has its own table, and the rest is passed on from the caller.
            unsafe {
                table(part).write_bytes(0, values);
                let counts = slice::from_raw_parts_mut(table(part), values);
                read_blocks(task, column, source, rows, |_, words| {
                    words.iter().for_each(|word| counts[(word - least) as usize] += 1)
                })
            }
        })?;
        // SAFETY: all the tables were just filled.
        let counts = unsafe { slice::from_raw_parts_mut(table(0), tables * values) };
        let (ends, others) = counts.split_at_mut(values);
        for other in others.chunks_exact(values) {
            ends.iter_mut().zip(other).for_each(|(all, own)| *all += own);
        }
        let mut total = 0;
        for end in ends.iter_mut() {
            total += *end;
            *end = total;
        }
        // SAFETY: passed on from the caller.
        unsafe {
            write(Parts { len: output.len, ..parts }, (column, encoding), least, ends, output)
        }
    })
}

/// Writes the word `least + value` to the rows from the end before up to `ends[value]`.
///
/// # Safety
/// The column and its encoding are those of the output.
unsafe fn write(
    parts: Parts<'_>,
    (column, encoding): (Column<'_>, Encoding),
    least: u64,
    ends: &[u32],
    output: Elements,
) -> Result<(), Failure> {
    parts.each(|task, _, rows| {
        let mut words = [0; BLOCK + COPIES];
        let mut next = ends.partition_point(|&end| end as usize <= rows.start);
        each_block(task, rows, |block| {
            next = column.cpu.run(
                #[inline(always)]
                |_| {
                    let (mut at, mut value) = (0, next);
                    loop {
                        let end = (ends[value] as usize - block.start).min(block.len());
                        loop {
                            words[at..][..COPIES].fill(least + value as u64);
                            at += COPIES;
                            if at >= end {
                                break;
                            }
                        }
                        if end == block.len() {
                            break value;
                        }
                        (at, value) = (end, value + 1);
                    }
                },
            );
            // SAFETY: each part has its own rows of the output.
            unsafe { encoding.decode(column.cpu, &words[..block.len()], output.at(block.start)) };
        })
    })
}
