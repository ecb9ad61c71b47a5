//! The split type of Arrow's record batches.

use std::ops::Range;

use arrow_array::{Array, RecordBatch};

use super::{Extent, Outcome, SplitType};
use crate::Object;

pub struct Batches;

fn batch_of<'o>(object: &'o Object<'_>) -> Outcome<&'o RecordBatch> {
    Ok(object.as_host().ok_or("the value is no Arrow record batch")?)
}

impl SplitType for Batches {
    fn name(&self) -> String {
        "Arrow batch".into()
    }

    fn measure(&self, value: &Object<'_>) -> Outcome<Extent> {
        let batch = batch_of(value)?;
        let sizes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size());
        let (rows, bytes) = (batch.num_rows(), sizes.sum::<Result<usize, _>>()?);
        Ok(Extent { rows, row_bytes: bytes / rows.max(1) })
    }

    fn split<'a>(&self, value: &Object<'a>, rows: Range<usize>) -> Outcome<Object<'a>> {
        Ok(Object::from_host(batch_of(value)?.slice(rows.start, rows.len())))
    }

    fn merge<'a>(&self, pieces: Vec<Object<'a>>) -> Outcome<Object<'a>> {
        let batches = pieces.iter().map(batch_of).collect::<Outcome<Vec<_>>>()?;
        let schema = batches[0].schema();
        if batches.iter().any(|batch| batch.schema() != schema) {
            return Err("the pieces differ in their schemas".into());
        }
        Ok(Object::from_host(arrow_select::concat::concat_batches(&schema, batches)?))
    }

    fn difference(&self, whole: &Object<'_>, merged: &Object<'_>) -> Outcome<Option<String>> {
        Ok((batch_of(whole)? != batch_of(merged)?).then(|| "the batches differ".into()))
    }
}
