//! Views of rows, which point into the buffers that may be shown. Other bytes are copied.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer};
use arrow_data::{ArrayData, ByteView, MAX_INLINE_VIEW_LEN};

use super::kept::{Kept, addresses_of, extent};
use super::spans::{Spans, append};
use super::target::Target;
use super::workers::{PART_ROWS, Workers, pieces, starts};
use crate::Error;

/// A view's position has 31 bits. So memory is cut into buffers that start this far apart and are
/// almost twice as long, and any shorter row lies wholly in one.
const WINDOW: usize = 1 << 30;
const INLINE: usize = MAX_INLINE_VIEW_LEN as usize;

/// An array of views of `rows`, which shares what is `kept` and shows any bytes between rows there.
pub fn array(
    rows: &impl Spans,
    kept: &Kept,
    nulls: Option<NullBuffer>,
    target: &Target,
    workers: &Workers,
) -> Result<ArrayData, Error> {
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == rows.count()));
    let kept = Kept::new(kept.buffers().iter().flat_map(windows));
    let hulls: Vec<_> = kept.buffers().iter().map(|_| Hull::empty()).collect();
    let loose = workers.map(rows.count(), |part| survey(rows, part, &kept, &hulls));
    let Some(loose) = loose.into_iter().collect::<Option<Vec<usize>>>() else {
        return Err(target.refuse("cannot hold a row of 1 GiB or more as a view"));
    };

    let mut buffers = Vec::new();
    let mut place = |(buffer, hull): (&Buffer, Hull)| {
        let (number, used) = (buffers.len(), hull.start.into_inner()..hull.end.into_inner());
        let part = || buffer.slice_with_length(used.start - extent(buffer).start, used.len());
        buffers.extend((!used.is_empty()).then(part));
        (number, used.start)
    };
    let places: Vec<_> = kept.buffers().iter().zip(hulls).map(&mut place).collect();
    let writer = Writer { kept, places, first_copy: buffers.len(), is_text: target.is_text() };

    let write = |views: &mut [MaybeUninit<u128>], copies: &mut [MaybeUninit<u8>]| {
        let sizes = || loose.iter().copied();
        let outputs = views.chunks_mut(PART_ROWS).zip(pieces(copies, sizes()).zip(starts(sizes())));
        let flaws = workers.map_with(rows.count(), outputs, |part, (views, copies)| {
            writer.write(rows, part, views, copies)
        });
        flaws.into_iter().flatten().next().map_or(Ok(()), |row| Err(target.not_utf8(row)))
    };
    let mut copies = Buffer::default();
    // SAFETY: each row gets a view, and each part's copies have just the size of its loose rows.
    let views = unsafe {
        workers.buffer(rows.count(), |views| {
            copies = workers.buffer(loose.iter().sum(), |copies| write(views, copies))?;
            Ok(())
        })?
    };
    let buffers = [views].into_iter().chain(buffers).chain(windows(&copies)).collect();
    let array = target.builder(rows.count()).nulls(nulls).buffers(buffers);
    // SAFETY: each view holds or points to the bytes of its row, which are UTF-8 if they must be.
    Ok(unsafe { array.build_unchecked() })
}

/// As [`array`], for rows between offsets that have been checked.
pub fn array_between<O: ArrowNativeType>(
    offsets: &[O],
    bytes: &Buffer,
    nulls: Option<NullBuffer>,
    target: &Target,
    workers: &Workers,
) -> Result<ArrayData, Error> {
    array(&Between { offsets, bytes }, &Kept::new([bytes.clone()]), nulls, target, workers)
}

struct Between<'r, O> {
    offsets: &'r [O],
    bytes: &'r [u8],
}

impl<O: ArrowNativeType> Spans for Between<'_, O> {
    fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    fn row(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index].as_usize()..self.offsets[index + 1].as_usize()]
    }
}

fn windows(bytes: &Buffer) -> impl Iterator<Item = Buffer> {
    let window = |start| bytes.slice_with_length(start, (bytes.len() - start).min(2 * WINDOW - 1));
    (0..bytes.len()).step_by(WINDOW).map(window)
}

/// The addresses from the first row in a buffer to the last. An array shows no more of it.
struct Hull {
    start: AtomicUsize,
    end: AtomicUsize,
}

impl Hull {
    fn empty() -> Hull {
        Hull { start: usize::MAX.into(), end: 0.into() }
    }

    /// Reading first spares most writes, which the threads would fight over.
    #[inline]
    fn include(&self, addresses: &Range<usize>) {
        if addresses.start < self.start.load(Relaxed) {
            self.start.fetch_min(addresses.start, Relaxed);
        }
        if addresses.end > self.end.load(Relaxed) {
            self.end.fetch_max(addresses.end, Relaxed);
        }
    }
}

/// The rows of a part that do not fit in their views. Whether one does is hard to predict, so they
/// are picked without a branch.
fn long_rows(rows: &impl Spans, part: Range<usize>) -> impl Iterator<Item = usize> {
    let (mut long, mut count) = (vec![0; part.len()], 0);
    for index in part.clone() {
        long[count] = (index - part.start) as u32;
        count += usize::from(rows.row(index).len() > INLINE);
    }
    long.into_iter().take(count).map(move |within| part.start + within as usize)
}

/// Adds the rows to the hulls, and gives the *loose* bytes, which no buffer has. Gives nothing if a
/// row is too long.
fn survey(rows: &impl Spans, part: Range<usize>, kept: &Kept, hulls: &[Hull]) -> Option<usize> {
    let (mut loose, mut run) = (0, None::<(usize, Range<usize>)>);
    let end = |run: Option<(usize, Range<usize>)>| run.map(|(at, used)| hulls[at].include(&used));
    let mut find = kept.finder();
    for index in long_rows(rows, part) {
        let row = Some(addresses_of(rows.row(index))).filter(|row| row.len() < WINDOW)?;
        match (find(&row), &mut run) {
            (None, _) => loose += row.len(),
            (Some(at), Some((last, used))) if at == *last => {
                *used = used.start.min(row.start)..used.end.max(row.end);
            }
            (Some(at), _) => _ = end(run.replace((at, row))),
        }
    }
    end(run);
    Some(loose)
}

struct Writer {
    kept: Kept,
    /// For each buffer that is kept, its number in the array and its first address there.
    places: Vec<(usize, usize)>,
    /// The number of the first buffer of copies.
    first_copy: usize,
    is_text: bool,
}

impl Writer {
    /// Gives the first row that should be UTF-8 and is not.
    fn write(
        &self,
        rows: &impl Spans,
        part: Range<usize>,
        views: &mut [MaybeUninit<u128>],
        (mut copies, mut copied): (&mut [MaybeUninit<u8>], usize),
    ) -> Option<usize> {
        let mut heads = 0;
        for (index, room) in part.clone().zip(&mut *views) {
            let row = rows.read(index);
            let head = head(row);
            room.write(row.len() as u128 | head << 32);
            heads |= head;
        }
        let (mut is_ascii, mut find) = (heads & HIGH_BITS == 0, self.kept.finder());
        for index in long_rows(rows, part.clone()) {
            let row = rows.row(index);
            let (number, position) = match find(&addresses_of(row)) {
                Some(at) => (self.places[at].0, row.as_ptr().addr() - self.places[at].1),
                None => {
                    append(&mut copies, row);
                    let start = copied;
                    copied += row.len();
                    (self.first_copy + start / WINDOW, start % WINDOW)
                }
            };
            views[index - part.start].write(
                ByteView::new(row.len() as u32, &row[..4])
                    .with_buffer_index(number as u32)
                    .with_offset(position as u32)
                    .as_u128(),
            );
            is_ascii = is_ascii && self.is_text && is_long_ascii(row);
        }
        let is_flawed = |&index: &usize| !is_utf8(rows.row(index));
        if self.is_text && !is_ascii { part.into_iter().find(is_flawed) } else { None }
    }
}

const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]);

/// The first twelve bytes, padded with zeros. Reads that overlap spare a branch for each length.
#[inline]
fn head(row: &[u8]) -> u128 {
    let Some(last) = row.len().checked_sub(4) else {
        let byte = |at: usize| row.get(at).map_or(0, |&byte| u32::from(byte) << (8 * at));
        return (byte(0) | byte(row.len() / 2) | byte(row.len().saturating_sub(1))).into();
    };
    let word = |wanted: usize| {
        let at = wanted.min(last);
        let word = u32::from_le_bytes(*row[at..].first_chunk().expect("four bytes are left"));
        u64::from(word) >> (8 * (wanted - at).min(4))
    };
    u128::from(word(0) | word(4) << 32) | u128::from(word(8)) << 64
}

/// For a row of eight bytes or more. Most need no loop.
#[inline]
fn is_long_ascii(row: &[u8]) -> bool {
    let word = |at: usize| {
        u64::from_le_bytes(*row[at.min(row.len() - 8)..].first_chunk().expect("the row is long"))
    };
    (word(0) | word(8) | word(16) | word(24)) & HIGH_BITS as u64 == 0
        && row.get(32..).is_none_or(<[u8]>::is_ascii)
}

fn is_utf8(row: &[u8]) -> bool {
    simdutf8::basic::from_utf8(row).is_ok()
}

/// Whether all views of an array, even of nulls, are as Arrow's readers may assume.
pub fn are_sound(data: &ArrayData, is_text: bool, workers: &Workers) -> bool {
    let (views, buffers) = (&data.buffer::<u128>(0)[..data.len()], &data.buffers()[1..]);
    let is_sound = |&view: &u128| {
        let ByteView { length, prefix, buffer_index, offset } = view.into();
        let (len, inline) = (length as usize, view >> 32);
        if len <= INLINE {
            let is_readable = !is_text || inline & HIGH_BITS == 0;
            return inline >> (8 * len) == 0
                && (is_readable || is_utf8(&inline.to_le_bytes()[..len]));
        }
        let buffer = buffers.get(buffer_index as usize);
        buffer.and_then(|buffer| buffer.get(offset as usize..)?.get(..len)).is_some_and(|row| {
            row[..4] == prefix.to_le_bytes() && (!is_text || is_long_ascii(row) || is_utf8(row))
        })
    };
    !workers.map(views.len(), |part| views[part].iter().all(is_sound)).contains(&false)
}
