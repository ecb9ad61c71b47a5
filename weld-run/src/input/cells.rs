//! Collects the cells of one column of a text file.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, BinaryArray, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};

use super::table::Deliver;

/// Their cells stay in the cache until they are converted.
const BATCH_ROWS: usize = 2048;
/// A copy of this many bytes takes no call, and no branch that depends on a cell's length.
const SHORT: usize = 32;

/// An empty cell is a null.
#[derive(Clone)]
pub struct Cells {
    text: Vec<u8>,
    /// They start with 0.
    ends: Vec<usize>,
}

impl Cells {
    pub fn new() -> Cells {
        Cells { text: Vec::new(), ends: vec![0] }
    }

    #[inline]
    pub fn push(&mut self, cell: &[u8]) {
        self.text.extend_from_slice(cell);
        self.ends.push(self.text.len());
    }

    #[inline]
    pub fn push_from(&mut self, data: &[u8], cell: Range<usize>) {
        let end = self.text.len() + cell.len();
        match data[cell.start..].first_chunk::<SHORT>() {
            Some(more) if cell.len() <= SHORT => {
                self.text.extend_from_slice(more);
                self.text.truncate(end);
                self.ends.push(end);
            }
            _ => self.push(&data[cell]),
        }
    }

    /// Delivers the rows so far, once there are enough.
    #[inline]
    pub fn end_row(columns: &mut [Cells], deliver: Deliver<'_>) -> Result<()> {
        if columns[0].ends.len() > BATCH_ROWS { Cells::flush(columns, deliver) } else { Ok(()) }
    }

    pub fn flush(columns: &mut [Cells], deliver: Deliver<'_>) -> Result<()> {
        let texts =
            |it: &mut Cells| Ok(Arc::new(StringArray::try_from_binary(it.finish()?)?) as ArrayRef);
        deliver(&columns.iter_mut().map(texts).collect::<Result<Vec<_>>>()?)
    }

    pub fn finish(&mut self) -> Result<BinaryArray> {
        // The array may be kept, so it gets no room to spare.
        let (text, ends) = (self.text.clone(), &self.ends);
        i32::try_from(text.len())?;
        let offsets = OffsetBuffer::new(ends.iter().map(|&end| end as i32).collect());
        let has_empty = offsets.windows(2).fold(false, |any, it| any | (it[0] == it[1]));
        let known = || BooleanBuffer::collect_bool(ends.len() - 1, |at| ends[at] < ends[at + 1]);
        let nulls = has_empty.then(known).map(NullBuffer::new);
        self.text.clear();
        self.ends.truncate(1);
        Ok(BinaryArray::try_new(offsets, text.into(), nulls)?)
    }
}
