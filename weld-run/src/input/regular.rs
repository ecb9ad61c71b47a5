//! Reads CSV 64 bytes at a time, where it is regular: each row ends in a line feed and is plainly not
//! blank, each quote belongs to a quoted field, and no line ends in a lone return.

use std::ops::Range;

use anyhow::Result;
use memchr::memchr;
use multiversion::multiversion;

use super::cells::Cells;
use super::marks::{self, is, is_within};
use super::table::Deliver;

const BLOCK: usize = 64;
/// The ends of their fields stay in the cache until the cells are copied.
const SPLIT_BYTES: usize = 16 << 10;

/// A bit for each byte of the latest block that is an opening quote, or within quotes.
#[derive(Default)]
struct Quoted(u64);

impl Quoted {
    #[inline]
    fn next(&mut self, quotes: u64) -> u64 {
        let parity = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |all, shift| all ^ (all << shift));
        self.0 = parity ^ (self.0 >> 63).wrapping_neg();
        self.0
    }
}

/// Moves marks on to the next byte, which may be in the next block.
struct Follower(u64);

impl Follower {
    #[inline]
    fn of(&mut self, marks: u64) -> u64 {
        (marks << 1) | std::mem::replace(&mut self.0, marks >> 63)
    }
}

/// Its number of rows, if the text is regular.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
pub fn rows(text: &[u8], separator: u8) -> Option<usize> {
    if memchr(b'"', text).is_none() {
        return marks::full_lines(text, separator);
    }
    let (mut quoted, mut rows, mut faults) = (Quoted::default(), 0, 0);
    let [mut past_row, mut past_separator, mut past_closing, mut past_return, mut past_first] =
        [1, 0, 0, 0, 0].map(Follower);
    for at in (0..text.len()).step_by(BLOCK) {
        let all = |byte| marks::bits::<BLOCK>(text, at, |it| is(it, byte));
        let (quotes, separators, feeds, returns) =
            (all(b'"'), all(separator), all(b'\n'), all(b'\r'));
        let fillers = separators | marks::bits::<BLOCK>(text, at, |it| is_within(it, 0, b' '));
        let inside = quoted.next(quotes);
        let (starts, closed) = (past_row.of(feeds & !inside), past_closing.of(quotes & !inside));
        faults |= quotes & inside & !(starts | closed | past_separator.of(separators));
        faults |= closed & !(quotes | separators | feeds | returns);
        faults |= past_return.of(returns & !inside) & !feeds;
        faults |= (starts & fillers) | (past_first.of(starts & quotes) & (fillers | quotes));
        rows += (feeds & !inside).count_ones() as usize;
    }
    (faults == 0 && quoted.0 >> 63 == 0 && text.ends_with(b"\n")).then_some(rows)
}

/// Replaces `ends` with those of the fields of the first rows, and gives the number of these rows.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn field_ends(text: &[u8], separator: u8, ends: &mut Vec<usize>) -> usize {
    let (mut quoted, mut rows, mut last) = (Quoted::default(), 0, 0);
    ends.clear();
    for at in (0..text.len()).step_by(BLOCK) {
        let all = |byte| marks::bits::<BLOCK>(text, at, |it| is(it, byte));
        let outside = !quoted.next(all(b'"'));
        let feeds = all(b'\n') & outside;
        let mut found = feeds | (all(separator) & outside);
        let len = ends.len() + found.count_ones() as usize;
        // Writing too many is quicker than a branch on their number.
        while found != 0 {
            ends.extend(std::array::from_fn::<_, 8, _>(|_| {
                let end = at + found.trailing_zeros() as usize;
                found &= found.wrapping_sub(1);
                end
            }));
        }
        ends.truncate(len);
        rows += feeds.count_ones() as usize;
        last = feeds.checked_ilog2().map_or(last, |bit| at + bit as usize);
        if last >= SPLIT_BYTES {
            break;
        }
    }
    ends.truncate(ends.partition_point(|&end| end <= last));
    rows
}

/// Delivers some columns of a regular text. It tells whether each row has `width` fields.
pub fn read(
    mut text: &[u8],
    separator: u8,
    width: usize,
    columns: &[usize],
    deliver: Deliver<'_>,
) -> Result<bool> {
    let (mut cells, mut ends) = (vec![Cells::new(); columns.len()], Vec::new());
    while !text.is_empty() {
        let rows = field_ends(text, separator, &mut ends);
        let is_whole = |row: &[usize]| text[row[width - 1]] == b'\n';
        if ends.len() != rows * width || !ends.chunks_exact(width).all(is_whole) {
            return Ok(false);
        }
        for (cells, &column) in cells.iter_mut().zip(columns) {
            for field in (column..ends.len()).step_by(width) {
                push(cells, text, field.checked_sub(1).map_or(0, |it| ends[it] + 1)..ends[field]);
            }
        }
        Cells::end_row(&mut cells, deliver)?;
        text = &text[ends[ends.len() - 1] + 1..];
    }
    Cells::flush(&mut cells, deliver).map(|()| true)
}

#[inline(always)]
fn push(cells: &mut Cells, text: &[u8], Range { start, end }: Range<usize>) {
    let end = end - usize::from(text[end - 1] == b'\r');
    match text[start] {
        b'"' => cells.push(&simd_csv::unescape(&text[start + 1..end - 1], b'"')),
        _ => cells.push_from(text, start..end),
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;

    use super::super::records::Dialect;
    use super::*;

    #[test]
    fn a_regular_text_has_the_cells_that_the_decoder_finds() {
        const PARTS: [&str; 7] = ["a", ",", "\"", "\n", "\r", " ", "\"a\""];
        let (dialect, mut regular) = (Dialect { separator: b',', keeps_blanks: false }, 0);
        for code in 0..PARTS.len().pow(5) {
            let part = |place| PARTS[code / PARTS.len().pow(place) % PARTS.len()];
            // The parts lie across the end of a block.
            let first = "a".repeat(56 + code % 6);
            let text = format!("{first},\n{}\n", String::from_iter((0..5).map(part))).into_bytes();
            let Some(rows) = rows(&text, b',') else { continue };
            let expected: Vec<_> = dialect.records(&text).collect();
            assert_eq!([expected.len(), dialect.rows(&text, 0).count()], [rows; 2], "{text:?}");
            let is_read = read(&text, b',', 2, &[0, 1], &mut |arrays| {
                for (column, array) in arrays.iter().enumerate() {
                    let cells = array.as_string::<i32>().iter().map(|it| it.unwrap_or_default());
                    assert!(cells.map(str::as_bytes).eq(expected.iter().map(|it| &it[column])));
                }
                regular += 1;
                Ok(())
            });
            assert_eq!(is_read.unwrap(), expected.iter().all(|it| it.len() == 2), "{text:?}");
        }
        assert!(regular > 100, "{regular}");
    }
}
