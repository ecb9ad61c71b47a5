//! A result as Parquet or as an Arrow file, with the rows and columns that CSV has.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, LargeListArray, LargeStringArray, RecordBatch, StructArray,
};
use arrow_buffer::{MutableBuffer, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{DataType, Field};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use weld::{Scalar, Type, TypeKind, View, ViewKind};

use super::grid::Grid;
use super::order;

const BATCH_ROWS: usize = 64 << 10;

pub fn write_parquet(out: &mut (impl Write + Send), result: View<'_>) -> io::Result<()> {
    let grid = Grid::of(result);
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(out, batch(&grid, 0, 0)?.schema(), Some(properties))?;
    batches(&grid).try_for_each(|batch| Ok::<_, io::Error>(writer.write(&batch?)?))?;
    Ok(writer.close().map(drop)?)
}

pub fn write_ipc(out: &mut impl Write, result: View<'_>) -> io::Result<()> {
    let grid = Grid::of(result);
    let mut writer =
        FileWriter::try_new(out, &batch(&grid, 0, 0)?.schema()).map_err(io::Error::other)?;
    batches(&grid).try_for_each(|batch| writer.write(&batch?).map_err(io::Error::other))?;
    writer.finish().map_err(io::Error::other)
}

fn batches(grid: &Grid<'_>) -> impl Iterator<Item = io::Result<RecordBatch>> {
    (0..grid.len()).step_by(BATCH_ROWS).map(|start| batch(grid, start, BATCH_ROWS))
}

fn batch(grid: &Grid<'_>, start: usize, most: usize) -> io::Result<RecordBatch> {
    let mut columns = vec![Vec::new(); grid.columns.len()];
    grid.each_row(start..grid.len().min(start + most), |cells| {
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
            let mut values = MutableBuffer::new(cells.len() * scalar.size());
            cells
                .iter()
                .for_each(|it| values.extend_from_slice(&bits(it).to_le_bytes()[..scalar.size()]));
            let data =
                ArrayData::builder(data_type_of(scalar)).len(cells.len()).add_buffer(values.into());
            arrow_array::make_array(data.build().expect("the buffer has the size"))
        }
        TypeKind::Str => {
            let texts: Result<Vec<&str>, _> = cells
                .iter()
                .map(|cell| match cell.kind() {
                    ViewKind::Str(bytes) => str::from_utf8(bytes),
                    _ => unreachable!("it has the column's type"),
                })
                .collect();
            Arc::new(LargeStringArray::from(
                texts.map_err(|_| "has text that is not UTF-8; JSON would keep it")?,
            ))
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
