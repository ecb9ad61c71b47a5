//! Arrow's arrays and record batches, in and out.

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use weld::arrow::array::{
    Array as _, ArrayRef, Int64Array, LargeStringArray, RecordBatch, RecordBatchOptions, make_array,
};
use weld::arrow::schema::{ArrowError, DataType, Field, Schema, TimeUnit as Unit};
use weld::{Context, Object, Scalar};
use weld_array::{Array, DType, TimeUnit};

use crate::chunks::{Chunks, concatenated};
use crate::error::unsupported;
use crate::plan::{Expr, Planner, Rows, elements_of, formula};
use crate::{Backing, Column, Error, Frame, Host, Kind, Label, Result, Type, Value, Values};

const UNITS: [(Unit, TimeUnit); 4] = [
    (Unit::Second, TimeUnit::Second),
    (Unit::Millisecond, TimeUnit::Millisecond),
    (Unit::Microsecond, TimeUnit::Microsecond),
    (Unit::Nanosecond, TimeUnit::Nanosecond),
];

fn kind_of(data_type: &DataType) -> Option<Kind> {
    let unit = |unit: &Unit| UNITS.iter().find(|pair| pair.0 == *unit).map(|pair| pair.1);
    Some(match data_type {
        DataType::Utf8 | DataType::LargeUtf8 => {
            Kind::Text { is_large: *data_type != DataType::Utf8 }
        }
        DataType::Timestamp(own, None) => Kind::Number(DType::DateTime(unit(own)?)),
        DataType::Duration(own) => Kind::Number(DType::TimeDelta(unit(own)?)),
        DataType::Date32 => Kind::Number(DType::DateTime(TimeUnit::Day)),
        DataType::Boolean => Kind::Number(Scalar::Bool.into()),
        _ if data_type.is_numeric() => Kind::Number(weld::arrow::scalar_of(data_type)?.into()),
        _ => return None,
    })
}

fn data_type_of(kind: &Kind) -> Result<DataType> {
    let unit = |unit| UNITS.iter().find(|pair| pair.1 == unit).map(|pair| pair.0);
    let data_type = match *kind {
        Kind::Text { is_large } => {
            Some(if is_large { DataType::LargeUtf8 } else { DataType::Utf8 })
        }
        Kind::Number(DType::DateTime(TimeUnit::Day)) => Some(DataType::Date32),
        Kind::Number(DType::DateTime(own)) => unit(own).map(|unit| DataType::Timestamp(unit, None)),
        Kind::Number(DType::TimeDelta(own)) => unit(own).map(DataType::Duration),
        Kind::Number(DType::Number(scalar)) => {
            Some(weld::arrow::field_of(weld::Type::vec(scalar.into()))?.data_type().clone())
        }
        _ => None,
    };
    data_type.map_or_else(|| unsupported("this column in Arrow"), Ok)
}

fn invalid(error: ArrowError) -> Error {
    Error::Invalid(error.to_string())
}

impl Column {
    /// The chunks of an Arrow array, read in place. None if Weld cannot read their type.
    pub fn from_arrow(
        data_type: &DataType,
        chunks: &[ArrayRef],
        backing: Backing,
    ) -> Option<Column> {
        let kind =
            kind_of(data_type).filter(|_| chunks.iter().all(|it| it.data_type() == data_type))?;
        let chunks = Chunks::new(data_type, chunks);
        let (rows, (value, valid)) = (Rows::scan(chunks.len), chunks.rows());
        let value = if *data_type == DataType::Date32 { formula!("i64($a)", value) } else { value };
        Column::new(&rows, Type { kind, backing }, value, valid).ok()
    }

    /// A column of those values that this type holds.
    pub(crate) fn listing(values: &[Value], ty: &Type) -> Result<Column> {
        let Some(dtype) = ty.dtype() else {
            let texts = values
                .iter()
                .filter_map(|it| if let Value::Text(text) = it { Some(text) } else { None });
            let array: ArrayRef =
                Arc::new(LargeStringArray::from_iter_values(texts.collect::<Vec<_>>()));
            let column =
                Column::from_arrow(&DataType::LargeUtf8, &[array], ty.backing).expect("it is text");
            return Ok(Column { ty: ty.clone(), ..column });
        };
        let literals = values.iter().filter_map(|value| value.literal(dtype));
        let array = match dtype.scalar().is_float() {
            true => Array::from_vec(literals.filter_map(|it| it.as_float()).collect()),
            false => Array::from_vec(literals.map(|it| it.bits() as i64).collect()),
        };
        let column = Column::from_array(&array)?.mapped(|array| array.cast(dtype))?;
        Ok(Column { ty: ty.clone(), ..column })
    }

    /// Its value as memory has it. Arrow's dates have 32 bits.
    pub(crate) fn stored_value(&self) -> Expr {
        let is_date = self.ty.dtype() == Some(DType::DateTime(TimeUnit::Day));
        if is_date { formula!("i32($a)", self.value) } else { self.value.clone() }
    }
}

/// The memory of an evaluated array of one axis.
fn buffer_of(array: &Array) -> Buffer {
    let bytes = array.shape()[0] * array.dtype().scalar().size();
    match array.memory().and_then(NonNull::new).filter(|_| bytes > 0) {
        // SAFETY: the array keeps its memory, which is contiguous and no longer written to.
        Some(start) => unsafe {
            Buffer::from_custom_allocation(start, bytes, Arc::new(AssertUnwindSafe(array.clone())))
        },
        None => Buffer::from_vec(Vec::<u64>::new()),
    }
}

fn bits_of(flags: &Array, truth: bool) -> BooleanBuffer {
    let flags = buffer_of(flags);
    BooleanBuffer::collect_bool(flags.len(), |at| (flags[at] != 0) == truth)
}

/// Makes offsets of lengths that follow a zero.
///
/// # Safety
/// The array is evaluated, holds `T`s, and no one else has its memory.
unsafe fn accumulate<T: ArrowNativeType>(lengths: &Array) -> Result<()> {
    let (mut lengths, mut end) = (lengths.clone(), 0);
    // SAFETY: passed on from the caller.
    for length in unsafe { elements_of::<T>(&mut lengths) } {
        end += length.as_usize();
        *length = T::usize_as(end);
    }
    T::from_usize(end)
        .map_or_else(|| unsupported("this much text behind offsets of 32 bits"), |_| Ok(()))
}

/// An array of a column's evaluated buffers, or of a vector of its texts.
pub fn assemble(
    kind: &Kind,
    len: usize,
    buffers: &[Array],
    texts: Option<(&Object<'static>, &Context)>,
    is_missing: Option<Array>,
) -> Result<ArrayRef> {
    let data_type = data_type_of(kind)?;
    let is_large = data_type == DataType::LargeUtf8;
    let builder = match (texts, buffers) {
        (Some((texts, context)), _) => {
            // As bytes, they are spared a check of each row.
            let field = Field::new(
                "",
                if is_large { DataType::LargeBinary } else { DataType::Binary },
                false,
            );
            weld::arrow::export_all([(texts, &field)], context)?[0].to_data().into_builder()
        }
        (_, [flags]) if data_type == DataType::Boolean => {
            ArrayData::builder(DataType::Null).add_buffer(bits_of(flags, true).into_inner())
        }
        _ => {
            if let [lengths, _] = buffers {
                // SAFETY: they have just been computed, with offsets' type, for this array alone.
                unsafe {
                    if is_large { accumulate::<i64>(lengths) } else { accumulate::<i32>(lengths) }
                }?;
            }
            ArrayData::builder(DataType::Null).buffers(buffers.iter().map(buffer_of).collect())
        }
    };
    let nulls = is_missing.map(|flags| NullBuffer::new(bits_of(&flags, false)));
    // SAFETY: each buffer has an entry for each row. Text comes from valid text, and is only cut or
    // changed between characters.
    Ok(make_array(unsafe { builder.data_type(data_type).len(len).nulls(nulls).build_unchecked() }))
}

impl Frame {
    /// The rows of some batches with one schema, read in place. A column that Weld cannot read can
    /// still be moved.
    pub fn from_batches(batches: &[RecordBatch]) -> Result<Frame> {
        let schema = batches.first().map(RecordBatch::schema);
        let Some(schema) =
            schema.filter(|schema| batches.iter().all(|batch| batch.schema() == *schema))
        else {
            return Err(Error::Invalid("a frame needs batches with one schema".into()));
        };
        let len = batches.iter().map(RecordBatch::num_rows).sum();
        let column = |(at, field): (usize, &Arc<Field>)| {
            let chunks: Vec<_> = batches.iter().map(|batch| batch.column(at).clone()).collect();
            let host = Host::new(Arc::as_ptr(&chunks[0]).addr(), chunks.clone());
            let column = Column::from_arrow(field.data_type(), &chunks, Backing::Arrow);
            let column = column.unwrap_or_else(|| Column::opaque(len, host.clone()));
            (Label::from(field.name().as_str()), column.with_origin(host))
        };
        Frame::new(len, schema.fields().iter().enumerate().map(column).collect())
    }

    /// Its columns, without the index.
    pub fn to_batch(&self) -> Result<RecordBatch> {
        self.to_batch_in(&Planner::new(&Context::new()))
    }

    /// The same, from programs that this planner runs.
    pub fn to_batch_in(&self, planner: &Planner<'_>) -> Result<RecordBatch> {
        let outputs = self.renumbered()?.outputs_as(planner, true)?;
        planner.run([], [])?;
        let whole = |host: &Host| {
            let Some(chunks) = host.get::<Vec<ArrayRef>>() else {
                return unsupported("this column in Arrow");
            };
            concatenated(chunks)
        };
        let (len, outputs) = (outputs.len(), outputs.finish(planner)?);
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for output in outputs.1 {
            let array = match (output.values, &output.ty.kind) {
                (Values::Arrow(array), _) => array,
                (Values::Unchanged(host), _) => whole(&host)?,
                (Values::Array(positions), Kind::Opaque(host)) => {
                    let positions =
                        positions.to_vec::<i64>()?.into_iter().map(|at| (at >= 0).then_some(at));
                    arrow_select::take::take(&whole(host)?, &Int64Array::from_iter(positions), None)
                        .map_err(invalid)?
                }
                _ => return unsupported("this column in Arrow"),
            };
            fields.push(Field::new(output.label.to_string(), array.data_type().clone(), true));
            arrays.push(array);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(len));
        RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)
            .map_err(invalid)
    }
}
