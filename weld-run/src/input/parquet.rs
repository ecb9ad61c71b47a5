//! Parquet files. Each column of each row group is decoded on its own.

use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_schema::{DECIMAL64_MAX_PRECISION, DataType, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::file::metadata::ColumnChunkMetaData;

use super::file::Contents;
use super::table::{Deliver, Group, Piece, Table};

/// A batch of the widest values, 16-byte decimals, fills 128 KiB and so stays in the cache.
const BATCH_ROWS: usize = 8192;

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
    mut chunks: impl Iterator<Item = &'a ColumnChunkMetaData>,
) -> Option<DataType> {
    let is_dictionary = |chunk: &ColumnChunkMetaData| {
        chunk.page_encoding_stats_mask().is_some_and(|pages| {
            pages.is_only(Encoding::RLE_DICTIONARY) || pages.is_only(Encoding::PLAIN_DICTIONARY)
        })
    };
    match *ty {
        DataType::Decimal128(precision @ ..=DECIMAL64_MAX_PRECISION, scale) => chunks
            .all(|chunk| chunk.column_type() == PhysicalType::INT64)
            .then_some(DataType::Decimal64(precision, scale)),
        // In nanoseconds, a year past 2262 would wrap around.
        DataType::Timestamp(_, ref zone) => chunks
            .all(|chunk| chunk.column_type() == PhysicalType::INT96)
            .then(|| DataType::Timestamp(TimeUnit::Microsecond, zone.clone())),
        _ if ty.is_string() && chunks.all(is_dictionary) => {
            Some(DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()))
        }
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
                let decode = move |deliver: Deliver<'_>| self.decode(group, column, deliver);
                Piece::new(position..position + 1, rows, decode)
            };
            Ok(columns.iter().enumerate().map(piece).collect())
        });
        pieces.collect()
    }

    fn encoded_bytes(&self) -> usize {
        self.contents.as_ref().len()
    }
}

impl Parquet {
    fn decode(&self, group: usize, column: usize, deliver: Deliver<'_>) -> Result<()> {
        let (bytes, leaves) = (self.contents.shared(), self.metadata.parquet_schema());
        let mut batches =
            ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, self.metadata.clone())
                .with_row_groups(vec![group])
                .with_projection(ProjectionMask::roots(leaves, [column]))
                .with_batch_size(BATCH_ROWS)
                .build()?;
        batches.try_for_each(|batch| deliver(batch?.columns()))?;
        let chunks = self.metadata.metadata().row_group(group).columns().iter().enumerate();
        for (_, chunk) in chunks.filter(|it| leaves.get_column_root_idx(it.0) == column) {
            let (start, len) = chunk.byte_range();
            self.contents.release(start as usize..(start + len) as usize);
        }
        Ok(())
    }
}
