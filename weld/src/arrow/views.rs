//! Turns text with offsets into views. Arrow's own conversion branches on each row's length, and is
//! slower for it.

use arrow_data::{ArrayData, MAX_INLINE_VIEW_LEN};
use arrow_schema::DataType;

/// A view's position has 31 bits. So the text is cut into buffers that start this far apart and are
/// almost twice as long, and any shorter row lies wholly in one.
const WINDOW: usize = 1 << 30;

/// `texts` is a valid `LargeUtf8` or `LargeBinary`, and `data_type` the same kind of view. Gives
/// nothing if a row is too long.
pub fn of(texts: ArrayData, data_type: &DataType) -> Option<ArrayData> {
    let (offsets, bytes) = (&texts.buffer::<i64>(0)[..=texts.len()], &texts.buffers()[1]);
    let mut longest = 0;
    let views = offsets.windows(2).map(|row| {
        let (start, len) = (row[0] as usize, (row[1] - row[0]) as usize);
        longest = longest.max(len);
        view(bytes, start, len)
    });
    let mut buffers = vec![views.collect::<Vec<u128>>().into()];
    let window = |start| bytes.slice_with_length(start, (bytes.len() - start).min(2 * WINDOW - 1));
    buffers.extend((0..bytes.len()).step_by(WINDOW).map(window));
    let views = texts.into_builder().data_type(data_type.clone()).buffers(buffers);
    // SAFETY: each view holds or points to the bytes of a row that is valid.
    (longest < WINDOW).then(|| unsafe { views.build_unchecked() })
}

fn view(bytes: &[u8], start: usize, len: usize) -> u128 {
    let rest = &bytes[start..];
    let first = u128::from_le_bytes(
        rest.first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))),
    );
    let (kept, place) = std::hint::select_unpredictable(
        len <= MAX_INLINE_VIEW_LEN as usize,
        (len, 0),
        (4, (start / WINDOW) | (start % WINDOW) << 32),
    );
    len as u128 | (first & ((1 << (8 * kept)) - 1)) << 32 | (place as u128) << 64
}
