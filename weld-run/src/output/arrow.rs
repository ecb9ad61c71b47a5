//! A result as Parquet or as an Arrow file, with the rows and columns that CSV has.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, LargeBinaryArray, LargeListArray, LargeStringArray, RecordBatch,
    StructArray,
};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{DataType, Field};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use weld::{Scalar, Type, TypeKind, View, ViewKind};

use super::grid::Grid;
use super::order;
use crate::ordered;

/// Those of an Arrow file.
const BATCH_ROWS: usize = 64 << 10;
/// One thread encodes a row group. Each repeats its dictionaries, so smaller ones make a larger file.
const GROUP_ROWS: usize = 512 << 10;
/// These stay in the cache until they are encoded.
const ENCODED_ROWS: usize = 4 << 10;

pub fn write_parquet(out: &mut (impl Write + Send), result: View<'_>) -> io::Result<()> {
    let grid = Grid::of(result);
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let writer = ArrowWriter::try_new(out, batch(&grid, 0..0)?.schema(), Some(properties))?;
    let (mut file, factory) = writer.into_serialized_writer()?;
    ordered::each_within(
        rayon::current_num_threads() + 1,
        grid.blocks(0..grid.len(), GROUP_ROWS).enumerate(),
        |(index, rows)| encode(&grid, rows, factory.create_column_writers(index)?),
        |chunks| {
            let mut group = file.next_row_group()?;
            chunks?.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            io::Result::Ok(group.close().map(drop)?)
        },
    )?;
    Ok(file.close().map(drop)?)
}

/// There is a writer for each leaf of each column.
fn encode(
    grid: &Grid<'_>,
    rows: Range<usize>,
    mut writers: Vec<ArrowColumnWriter>,
) -> io::Result<Vec<ArrowColumnChunk>> {
    for rows in grid.blocks(rows, ENCODED_ROWS) {
        let (batch, mut leaves) = (batch(grid, rows)?, Vec::new());
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            leaves.extend(compute_leaves(field, column)?);
        }
        writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))?;
    }
    writers.into_iter().map(|writer| Ok(writer.close()?)).collect()
}

pub fn write_ipc(out: &mut impl Write, result: View<'_>) -> io::Result<()> {
    let grid = Grid::of(result);
    let mut writer =
        FileWriter::try_new(out, &batch(&grid, 0..0)?.schema()).map_err(io::Error::other)?;
    ordered::each(
        grid.blocks(0..grid.len(), BATCH_ROWS),
        |rows| batch(&grid, rows),
        |batch| writer.write(&batch?).map_err(io::Error::other),
    )?;
    writer.finish().map_err(io::Error::other)
}

fn batch(grid: &Grid<'_>, rows: Range<usize>) -> io::Result<RecordBatch> {
    let mut columns: Vec<_> = grid.columns.iter().map(|_| Vec::with_capacity(rows.len())).collect();
    grid.each_row(rows, |cells| {
        columns.iter_mut().zip(cells).for_each(|(column, &cell)| column.push(cell));
        Ok(())
    })?;
    let named = grid.columns.iter().zip(columns).map(|((name, ty), cells)| {
        let array = array(*ty, &cells).map_err(|cause| format!("column `{name}` {cause}"));
        Ok((name, array.map_err(io::Error::other)?, false))
    });
    let named: Vec<_> = named.collect::<io::Result<_>>()?;
    RecordBatch::try_from_iter_with_nullable(named).map_err(io::Error::other)
}

/// A dictionary within a cell is the list of its entries.
fn array<'a>(ty: Type, cells: &[View<'a>]) -> Result<ArrayRef, &'static str> {
    let bits = |cell: &View| if let ViewKind::Scalar(it) = cell.kind() { it.bits() } else { 0 };
    let field =
        |name: &str, array: &ArrayRef| Arc::new(Field::new(name, array.data_type().clone(), false));
    let list = |element: Type| {
        let (mut items, mut lengths) = (Vec::new(), Vec::new());
        for cell in cells {
            let before = items.len();
            match cell.kind() {
                ViewKind::Vec(elements) => items.extend(elements),
                ViewKind::Dict(entries) => items.extend(order::by_key(entries)),
                _ => unreachable!("it has the column's type"),
            }
            lengths.push(items.len() - before);
        }
        let (items, offsets) = (array(element, &items)?, OffsetBuffer::from_lengths(lengths));
        Ok::<_, &str>(
            Arc::new(LargeListArray::new(field("item", &items), offsets, items, None)) as ArrayRef
        )
    };
    Ok(match *ty.kind() {
        _ if ty.as_scalar() == Some(Scalar::Bool) => {
            Arc::new(BooleanArray::from_iter(cells.iter().map(|it| bits(it) != 0)))
        }
        TypeKind::Scalar(scalar) | TypeKind::Simd(scalar) => {
            let values = match scalar.size() {
                1 => Buffer::from_vec(cells.iter().map(|it| bits(it) as u8).collect()),
                2 => Buffer::from_vec(cells.iter().map(|it| bits(it) as u16).collect()),
                4 => Buffer::from_vec(cells.iter().map(|it| bits(it) as u32).collect()),
                _ => Buffer::from_vec(cells.iter().map(bits).collect()),
            };
            let data = ArrayData::builder(data_type_of(scalar)).len(cells.len()).add_buffer(values);
            arrow_array::make_array(data.build().expect("the buffer has the size"))
        }
        TypeKind::Str => {
            let text = |cell: &View<'a>| match cell.kind() {
                ViewKind::Str(bytes) => bytes,
                _ => unreachable!("it has the column's type"),
            };
            let bytes = LargeBinaryArray::from_iter_values(cells.iter().map(text));
            let texts = LargeStringArray::try_from_binary(bytes);
            Arc::new(texts.map_err(|_| "has text that is not UTF-8; JSON would keep it")?)
        }
        TypeKind::Vec(element) => list(element)?,
        TypeKind::Dict(key, value) => list(Type::structure([key, value]))?,
        TypeKind::Struct(ref types) => {
            let member = |(at, &ty): (usize, &Type)| {
                let own = |cell: &View<'a>| {
                    if let ViewKind::Struct(mut it) = cell.kind() { it.nth(at) } else { None }
                };
                let array = array(ty, &Vec::from_iter(cells.iter().filter_map(own)))?;
                Ok::<_, &str>((field(&format!("${at}"), &array), array))
            };
            Arc::new(StructArray::from(
                types.iter().enumerate().map(member).collect::<Result<Vec<_>, _>>()?,
            ))
        }
        TypeKind::Builder(_) => unreachable!("a result holds none"),
    })
}

fn data_type_of(scalar: Scalar) -> DataType {
    use DataType::*;
    let all = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64];
    all.into_iter().find(|it| weld::arrow::scalar_of(it) == Some(scalar)).expect("it is a number")
}
