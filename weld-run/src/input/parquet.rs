//! Parquet files. Each column of each row group is decoded on its own.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::ArrayRef;
use arrow_schema::{DECIMAL64_MAX_PRECISION, DataType, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::file::metadata::ColumnChunkMetaData;

use super::file::Contents;
use super::table::{Group, Piece, Table};

/// Texts of this many bytes on average are left in their pages, where short ones are copied.
const LONG_TEXT: i64 = 64;
/// The pages of a column are released once about this many bytes of them have been read.
const RELEASED_BYTES: usize = 4 << 20;

pub struct Parquet {
    contents: Contents,
    metadata: ArrowReaderMetadata,
}

impl Parquet {
    pub fn open(contents: Contents) -> Result<Parquet> {
        let bytes = contents.shared();
        // Arrow's schema is only a note in the file, and may have a type that is the writer's own.
        let load = |skips| {
            let options = ArrowReaderOptions::new().with_skip_arrow_metadata(skips);
            ArrowReaderMetadata::load(&bytes, options)
        };
        let stored = load(false).or_else(|_| load(true))?;
        let mut chunks = stored.metadata().row_groups().iter().flat_map(|group| group.columns());
        let is_whole = chunks.all(|chunk| chunk.file_path().is_none_or(str::is_empty));
        ensure!(is_whole, "it only describes the rows of other files; give their folder");
        let mut fields = stored.schema().fields().to_vec();
        let leaves = stored.parquet_schema();
        for leaf in 0..leaves.num_columns() {
            let field = &mut fields[leaves.get_column_root_idx(leaf)];
            let chunks = stored.metadata().row_groups().iter().map(|group| group.column(leaf));
            if let Some(cheaper) = cheaper_type(field.data_type(), chunks) {
                Arc::make_mut(field).set_data_type(cheaper);
            }
        }
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        Ok(Parquet {
            contents,
            metadata: ArrowReaderMetadata::try_new(stored.metadata().clone(), options)?,
        })
    }
}

/// An array type nearer to how a column is stored. It is quicker to decode to, and smaller, which
/// matters for text since that is kept as it is decoded.
fn cheaper_type<'a>(
    ty: &DataType,
    mut chunks: impl Iterator<Item = &'a ColumnChunkMetaData> + Clone,
) -> Option<DataType> {
    let is_dictionary = |chunk: &ColumnChunkMetaData| {
        chunk.page_encoding_stats_mask().is_some_and(|pages| {
            pages.is_only(Encoding::RLE_DICTIONARY) || pages.is_only(Encoding::PLAIN_DICTIONARY)
        })
    };
    let is_long =
        |chunk: &ColumnChunkMetaData| chunk.uncompressed_size() / LONG_TEXT >= chunk.num_values();
    match *ty {
        DataType::Decimal128(precision @ ..=DECIMAL64_MAX_PRECISION, scale) => chunks
            .all(|chunk| chunk.column_type() == PhysicalType::INT64)
            .then_some(DataType::Decimal64(precision, scale)),
        // In nanoseconds, a year past 2262 would wrap around.
        DataType::Timestamp(_, ref zone) => chunks
            .all(|chunk| chunk.column_type() == PhysicalType::INT96)
            .then(|| DataType::Timestamp(TimeUnit::Microsecond, zone.clone())),
        _ if ty.is_string() && chunks.clone().all(is_dictionary) => {
            Some(DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()))
        }
        _ if ty.is_string() && chunks.clone().all(is_long) => Some(DataType::Utf8View),
        // A row group may have more values than the writer's keys can count.
        DataType::Dictionary(_, ref values) => {
            cheaper_type(values, chunks).or_else(|| Some((**values).clone()))
        }
        DataType::Utf8View => Some(DataType::Utf8),
        _ => None,
    }
}

impl Table for Parquet {
    fn names(&self) -> Vec<String> {
        self.metadata.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    fn data_type(&self, column: usize) -> Option<DataType> {
        Some(self.metadata.schema().field(column).data_type().clone())
    }

    fn groups(&self, columns: &[usize]) -> Result<Vec<Group<'_>>> {
        let groups = self.metadata.metadata().row_groups().iter().enumerate();
        let pieces = groups.map(|(group, description)| {
            let rows = description.num_rows().try_into()?;
            let piece = |(position, &column)| {
                let mut reader = None;
                let ty = self.metadata.schema().field(column).data_type();
                let are_narrow = ty.is_primitive()
                    || matches!(
                        ty,
                        DataType::Boolean | DataType::Dictionary(..) | DataType::Utf8View
                    );
                Piece::in_steps(position, rows, are_narrow, move |step| match &mut reader {
                    Some(reader) => Reader::next(reader),
                    None => reader.insert(Reader::new(self, group, column, step)?).next(),
                })
            };
            Ok(columns.iter().enumerate().map(piece).collect())
        });
        pieces.collect()
    }

    fn encoded_bytes(&self) -> usize {
        self.contents.as_ref().len()
    }
}

/// One column of one row group.
struct Reader<'a> {
    contents: &'a Contents,
    batches: ParquetRecordBatchReader,
    /// The bytes of each of its leaves.
    chunks: Vec<Range<usize>>,
    /// The mean size of a batch in the file, and that of those read since the last release.
    batch_bytes: usize,
    unreleased: usize,
}

impl<'a> Reader<'a> {
    fn new(file: &'a Parquet, group: usize, column: usize, step: usize) -> Result<Reader<'a>> {
        let Parquet { contents, metadata } = file;
        let (leaves, description) =
            (metadata.parquet_schema(), metadata.metadata().row_group(group));
        let batches =
            ParquetRecordBatchReaderBuilder::new_with_metadata(contents.shared(), metadata.clone())
                .with_row_groups(vec![group])
                .with_projection(ProjectionMask::roots(leaves, [column]))
                .with_batch_size(step)
                .build()?;
        let own = (0..leaves.num_columns()).filter(|&it| leaves.get_column_root_idx(it) == column);
        let ranges = own.map(|leaf| description.column(leaf).byte_range());
        let chunks: Vec<_> = ranges.map(|(at, len)| at as usize..(at + len) as usize).collect();
        let count = (description.num_rows() as usize).div_ceil(step).max(1);
        let batch_bytes = chunks.iter().map(|it| it.len() / count).sum();
        Ok(Reader { contents, batches, chunks, batch_bytes, unreleased: 0 })
    }

    fn next(&mut self) -> Result<Option<ArrayRef>> {
        let batch = self.batches.next().transpose()?;
        self.unreleased += self.batch_bytes;
        if batch.is_none() || self.unreleased >= RELEASED_BYTES {
            self.chunks.iter().for_each(|chunk| self.contents.release(chunk.clone()));
            self.unreleased = 0;
        }
        Ok(batch.map(|it| it.column(0).clone()))
    }
}
