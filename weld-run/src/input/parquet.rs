//! Parquet files. Each column of each row group is decoded on its own.

use std::sync::Arc;

use anyhow::Result;
use arrow_schema::{DataType, Field, Fields, Schema};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};

use super::file::Contents;
use super::table::{Piece, Table};

/// A batch of the widest values, 16-byte decimals, fills 128 KiB and so stays in the cache.
const BATCH_ROWS: usize = 8192;

pub struct Parquet {
    bytes: Bytes,
    metadata: ArrowReaderMetadata,
}

impl Parquet {
    pub fn open(contents: Contents) -> Result<Parquet> {
        let bytes = contents.shared();
        let stored = ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new())?;
        let fields: Fields = stored.schema().fields().iter().map(|field| compact(field)).collect();
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        Ok(Parquet {
            bytes,
            metadata: ArrowReaderMetadata::try_new(stored.metadata().clone(), options)?,
        })
    }
}

/// Text is kept as it is decoded, and offsets take a quarter of the memory of views.
fn compact(field: &Field) -> Field {
    match field.data_type() {
        DataType::Utf8View => field.clone().with_data_type(DataType::Utf8),
        _ => field.clone(),
    }
}

impl Table for Parquet {
    fn names(&self) -> Vec<String> {
        self.metadata.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    fn pieces(&self, columns: &[usize]) -> Result<Vec<Piece<'_>>> {
        let mut pieces = Vec::new();
        for (group, description) in self.metadata.metadata().row_groups().iter().enumerate() {
            let rows = description.num_rows().try_into()?;
            for (position, &column) in columns.iter().enumerate() {
                pieces.push(Piece::new(position..position + 1, rows, move |deliver| {
                    let (bytes, metadata) = (self.bytes.clone(), self.metadata.clone());
                    let mask = ProjectionMask::roots(metadata.parquet_schema(), [column]);
                    let mut batches =
                        ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata)
                            .with_row_groups(vec![group])
                            .with_projection(mask)
                            .with_batch_size(BATCH_ROWS)
                            .build()?;
                    batches.try_for_each(|batch| deliver(batch?.columns()))
                }));
            }
        }
        Ok(pieces)
    }
}
