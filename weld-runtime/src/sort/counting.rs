//! Sorts integers from a narrow range by counting each, and then writing it that often.

use std::sync::Mutex;

use super::encoding::Encoding;
use super::key::Column;
use super::parts::{BLOCK, Parts, each_block, read_blocks};
use super::{Elements, with_room};
use crate::heap::Failure;
use crate::threads::lock;

/// The counts must fit a core's own caches.
const WIDEST_RANGE: u64 = 1 << 16;

/// The encoding of these elements, if counting them pays when their words span `extent`.
pub fn applies(column: Column<'_>, elements: Elements, extent: (u64, u64)) -> Option<Encoding> {
    let is_narrow = extent.1 - extent.0 < WIDEST_RANGE.min(elements.len as u64 / 4);
    column.of_whole(elements.size).filter(|encoding| is_narrow && !encoding.is_float)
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
    let totals = Mutex::new(vec![0; values]);
    parts.each(|task, _, rows| {
        with_room(task.run.budget, values, |room| {
            room.iter_mut().for_each(|count| _ = count.write(0));
            // SAFETY: the counts were just filled, and the rest is passed on from the caller.
            unsafe {
                let counts = room.assume_init_mut();
                read_blocks(task, column, source, rows, |_, words| {
                    words.iter().for_each(|word| counts[(word - least) as usize] += 1)
                })?;
                lock(&totals).iter_mut().zip(counts).for_each(|(all, own)| *all += *own as usize);
            }
            Ok(())
        })
    })?;

    let mut ends = std::mem::take(&mut *lock(&totals));
    (1..values).for_each(|value| ends[value] += ends[value - 1]);
    Parts { len: output.len, ..parts }.each(|task, _, rows| {
        let (mut words, mut value) = ([0; BLOCK], ends.partition_point(|&end| end <= rows.start));
        each_block(task, rows, |block| {
            let mut row = block.start;
            while row < block.end {
                let end = ends[value].min(block.end);
                words[row - block.start..end - block.start].fill(least + value as u64);
                (row, value) = (end, value + usize::from(end == ends[value]));
            }
            // SAFETY: each part has its own rows of the output.
            unsafe { encoding.decode(column.cpu, &words[..block.len()], output.at(block.start)) };
        })
    })
}
