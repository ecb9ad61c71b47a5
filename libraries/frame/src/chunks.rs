//! The chunks of an Arrow array, read in place.
//!
//! Several chunks are cut into *blocks* of equal length, so that a row's block follows from its
//! position. Only a block that spans the end of a chunk is copied. Any offsets are safe to read.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_buffer::ArrowNativeType;
use arrow_data::ArrayData;
use weld::arrow::array::{Array as _, ArrayRef, new_empty_array};
use weld::arrow::schema::DataType;
use weld::{Object, Scalar, Type};

use crate::plan::{BLOCK_ROWS, Expr, Id, Shared, TextSource, formula};
use crate::{Error, Result};

/// A text of up to this many bytes fits a word beside its length.
const LONGEST_SHORT: usize = 7;

static ALL_VALID: [u8; BLOCK_ROWS / 8] = [u8::MAX; BLOCK_ROWS / 8];

/// An array whose type Weld can read.
pub struct Chunks {
    data_type: DataType,
    chunks: Vec<ArrayRef>,
    pub len: usize,
}

/// Some consecutive rows of one array. It is a struct of Weld's.
#[repr(C)]
struct Block {
    /// Numbers, offsets, or the bytes of booleans.
    entries: [usize; 2],
    text: [usize; 2],
    validity: [usize; 2],
    /// The first row's place among the bits of the validity, and among those of booleans.
    first_bits: [usize; 2],
}

fn vector(bytes: &[u8], size: usize) -> [usize; 2] {
    [bytes.as_ptr().expose_provenance(), bytes.len() / size]
}

impl Chunks {
    pub fn new(data_type: &DataType, chunks: &[ArrayRef]) -> Arc<Chunks> {
        let mut chunks: Vec<_> = chunks.iter().filter(|chunk| !chunk.is_empty()).cloned().collect();
        chunks.extend(chunks.is_empty().then(|| new_empty_array(data_type)));
        let len = chunks.iter().map(|chunk| chunk.len()).sum();
        Arc::new(Chunks { data_type: data_type.clone(), chunks, len })
    }

    fn is_text(&self) -> bool {
        matches!(self.data_type, DataType::Utf8 | DataType::LargeUtf8)
    }

    fn entry(&self) -> Scalar {
        match self.data_type {
            DataType::Utf8 => Scalar::I32,
            DataType::LargeUtf8 => Scalar::I64,
            DataType::Boolean => Scalar::U8,
            _ => weld::arrow::scalar_of(&self.data_type).expect("it holds numbers"),
        }
    }

    /// The value of each row, and whether it has one unless all do.
    pub fn rows(self: &Arc<Self>) -> (Expr, Option<Expr>) {
        let (own, position) = (self.clone(), Expr::position(0));
        let blocks = Shared::new(Id::fresh(), 0, move |_| own.blocks());
        let (block, row) = match self.chunks.len() {
            1 => (Expr::read(&blocks, &formula!("0L")), position),
            _ => {
                let number = Expr::block(&position);
                (
                    Expr::read(&blocks, &number),
                    formula!(format!("$a - $b * {BLOCK_ROWS}L"), position, number),
                )
            }
        };
        let value = match self.data_type {
            DataType::Boolean => formula!("bit($a.$0, $b + $a.$4)", block, row),
            _ if self.is_text() => {
                // Row -1 would span all the text that lies before a sliced chunk.
                let text = "let start = i64(peek($a.$0, $b)); \
                    let end = select($b < 0L, 0L, i64(peek($a.$0, $b + 1L))); \
                    slice($a.$1, max(start, 0L), max(end - start, 0L))";
                formula!(text, block, row).costly(1.0).of_source(self.text_source())
            }
            _ => formula!("peek($a.$0, $b)", block, row),
        };
        let has_nulls = self.chunks.iter().any(|chunk| chunk.null_count() > 0);
        (value, has_nulls.then(|| formula!("bit($a.$2, $b + $a.$3)", block, row).likely()))
    }

    fn blocks(&self) -> Result<Object<'static>> {
        let (mut blocks, mut owners) = (Vec::new(), self.chunks.clone());
        let most = if self.chunks.len() == 1 { usize::MAX } else { BLOCK_ROWS };
        // The start of a block that earlier chunks have begun.
        let (mut pieces, mut begun) = (Vec::new(), 0);
        for (number, chunk) in self.chunks.iter().enumerate() {
            let (data, is_last, mut start) = (chunk.to_data(), number + 1 == self.chunks.len(), 0);
            while start < chunk.len() {
                let count = (chunk.len() - start).min(most - begun);
                let is_full = begun + count == most || is_last;
                if begun == 0 && is_full {
                    blocks.push(self.block(&data, start, count));
                } else {
                    pieces.push(chunk.slice(start, count));
                    begun += count;
                }
                if is_full && begun > 0 {
                    owners.push(concatenated(&std::mem::take(&mut pieces))?);
                    blocks.push(self.block(
                        &owners[owners.len() - 1].to_data(),
                        0,
                        std::mem::take(&mut begun),
                    ));
                }
                start += count;
            }
        }
        let [entries, bytes] = [self.entry(), Scalar::U8].map(|scalar| Type::vec(scalar.into()));
        let block =
            Type::structure([entries, bytes, bytes, Scalar::I64.into(), Scalar::I64.into()]);
        let table = [blocks.as_ptr().expose_provenance(), blocks.len()];
        // SAFETY: a block has the layout of that struct, and points into the arrays, whose buffers are
        // aligned. Neither they nor the blocks move with their owner.
        Ok(unsafe { Object::from_raw(Type::vec(block), table.as_ptr().cast(), (blocks, owners)) }?)
    }

    fn block(&self, data: &ArrayData, start: usize, count: usize) -> Block {
        let (first, size, entries) =
            (data.offset() + start, self.entry().size(), &data.buffers()[0]);
        let entries = match self.data_type {
            DataType::Boolean => entries,
            _ => &entries[first * size..][..(count + usize::from(self.is_text())) * size],
        };
        let (validity, first_valid) = match data.nulls() {
            Some(nulls) => (nulls.validity(), nulls.offset() + start),
            None => (&ALL_VALID[..], 0),
        };
        Block {
            entries: vector(entries, size),
            text: vector(data.buffers().get(1).map_or(&[], |text| text), 1),
            validity: vector(validity, 1),
            first_bits: [first_valid, first],
        }
    }

    fn text_source(self: &Arc<Self>) -> TextSource {
        let [are_short, are_ascii] = match self.entry() {
            Scalar::I32 => [are_short::<i32>, are_ascii::<i32>],
            _ => [are_short::<i64>, are_ascii::<i64>],
        }
        .map(|test| self.all_texts(test));
        TextSource { len: self.len, are_short, are_ascii }
    }

    /// Whether all pass a test, which is given an array and a range of its offsets.
    fn all_texts(self: &Arc<Self>, test: fn(&ArrayData, RangeInclusive<usize>) -> bool) -> Shared {
        let own = self.clone();
        Shared::new(Id::fresh(), 0, move |planner| {
            let parts: Vec<_> = own.chunks.iter().map(|chunk| chunk.to_data()).collect();
            let parts: Vec<_> = (parts.iter())
                .flat_map(|data| {
                    (0..data.len()).step_by(16 * BLOCK_ROWS).map(move |start| (data, start))
                })
                .collect();
            let all_pass = AtomicBool::new(true);
            planner.context().share(parts.len(), &|part| {
                let (data, start) = parts[part];
                let rows = start..=data.len().min(start + 16 * BLOCK_ROWS);
                if all_pass.load(Relaxed) && !test(data, rows) {
                    all_pass.store(false, Relaxed);
                }
            });
            Ok(Object::new(all_pass.into_inner()))
        })
    }
}

fn are_short<O: ArrowNativeType + Into<i64>>(
    data: &ArrayData,
    rows: RangeInclusive<usize>,
) -> bool {
    let offsets = &data.buffer::<O>(0)[rows];
    let lengths = offsets
        .iter()
        .zip(&offsets[1..])
        .map(|(&start, &end)| end.into().wrapping_sub(start.into()));
    lengths.fold(0, |bits, len| bits | len as u64) <= LONGEST_SHORT as u64
}

fn are_ascii<O: ArrowNativeType>(data: &ArrayData, rows: RangeInclusive<usize>) -> bool {
    let [start, end] = [rows.start(), rows.end()].map(|&row| data.buffer::<O>(0)[row].as_usize());
    data.buffers()[1].get(start..end).is_some_and(<[u8]>::is_ascii)
}

/// There is at least one.
pub fn concatenated(chunks: &[ArrayRef]) -> Result<ArrayRef> {
    arrow_select::concat::concat(&chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>())
        .map_err(|error| Error::Invalid(error.to_string()))
}
