//! Rows that are still those of an imported array, as an array with the same buffers.
//!
//! Wherever this gives nothing, a program reads the rows. That leaves behind what lies under nulls,
//! which may be malformed, and reports any real mistake.

use std::mem::MaybeUninit;
use std::ops::Range;

use arrow_array::make_array;
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer};
use arrow_data::ArrayData;
use weld_data::{Scalar, Type};

use super::kept::{Kept, addresses_of};
use super::spans::bytes_of_numbers;
use super::target::{Target, item_count};
use super::views;
use super::workers::{PART_ROWS, Workers};
use crate::Object;
use crate::arrow::check::{Column, first_bad_offset};
use crate::arrow::types::{Bounds, Layout};

/// The note on the vector of an imported array.
pub struct Imported {
    data: ArrayData,
    /// The type that a row is read as.
    row: Type,
    is_nullable: bool,
    /// The fields of a struct, or the items of a list.
    children: Vec<Imported>,
}

impl Imported {
    pub fn of(column: &Column, row: Type) -> Imported {
        let value = if column.is_nullable { nullable_value(row) } else { row };
        let types: Vec<_> = match column.layout {
            Layout::Struct(_) => value.fields().map(|(ty, _)| ty).collect(),
            Layout::List(..) => Vec::from_iter(value.element()),
            _ => Vec::new(),
        };
        let children = column.children.iter().zip(types).map(|(it, row)| Imported::of(it, row));
        let (data, is_nullable) = (column.data.clone(), column.is_nullable);
        Imported { data, row, is_nullable, children: children.collect() }
    }

    /// The column that has just these leaves of a row, with this type. A field of a nullable struct
    /// is none, since it reads as zero under a null.
    fn column(&self, mut leaves: Range<usize>, row: Type) -> Option<&Imported> {
        if self.row == row && leaves.start == 0 {
            return Some(self);
        }
        if self.is_nullable || self.row.element().is_some() {
            return None;
        }
        for field in &self.children {
            let count = field.row.leaves().len();
            if leaves.start < count {
                return field.column(leaves, row);
            }
            leaves = leaves.start - count..leaves.end - count;
        }
        None
    }

    /// `data` is the array, or a slice of it.
    fn convert(&self, data: &ArrayData, target: &Target, workers: &Workers) -> Option<ArrayData> {
        let value = target.nullable_value(self.row);
        let value = (value.is_some() == self.is_nullable).then(|| value.unwrap_or(self.row))?;
        let nulls = data.nulls().cloned().filter(|_| self.is_nullable);
        let own = Layout::of(data.data_type(), &[]).ok()?;
        let is_alike = match (own, target.layout) {
            (Layout::Numbers(own), Layout::Numbers(wanted)) => own == wanted,
            (Layout::Bits, Layout::Bits) | (Layout::List(..), Layout::List(..)) => true,
            (Layout::Bytes(..), _) | (Layout::Views(_), Layout::Views(_)) => {
                target.takes_bytes_of(value)
            }
            (Layout::Struct(own), Layout::Struct(wanted)) => own.len() == wanted.len(),
            _ => false,
        };
        let (mut buffers, mut offset) =
            is_alike.then(|| (data.buffers().to_vec(), data.offset()))?;
        match (own.bounds(), target.layout.bounds()) {
            (own, wanted) if own == wanted => {}
            (Some(Bounds::Offsets(Scalar::I32)), None) => {
                return as_views::<i32>(data, nulls, target, workers);
            }
            (Some(Bounds::Offsets(_)), None) => {
                return as_views::<i64>(data, nulls, target, workers);
            }
            (Some(Bounds::Offsets(Scalar::I32)), Some(Bounds::Offsets(_))) => {
                (buffers[0], offset) = (resized::<i32, i64>(data, workers)?, 0);
            }
            (Some(Bounds::Offsets(_)), Some(Bounds::Offsets(_))) => {
                (buffers[0], offset) = (resized::<i64, i32>(data, workers)?, 0);
            }
            _ => return None,
        }
        let children = self.children.iter().zip(data.child_data()).zip(target.layout.children());
        let children = children
            .map(|((child, data), field)| child.convert(data, &target.child(field).ok()?, workers))
            .collect::<Option<_>>()?;
        let array = target.builder(data.len()).offset(offset).nulls(nulls);
        target.build(array.buffers(buffers).child_data(children), workers).ok()
    }
}

/// The array of `rows`, if they are an imported column or a slice of one, and fit the target.
pub fn array(rows: &Object<'_>, target: &Target, workers: &Workers) -> Option<ArrayData> {
    let (origin, row) = (rows.origin()?, rows.ty().element()?);
    // An empty array need not keep any memory.
    let part = |len| origin.rows(len).filter(|rows| !rows.is_empty());
    if let Layout::Numbers(number) = target.layout
        && let Some(value) = origin.value()
        && (row, value.ty()) == (number.into(), rows.ty())
    {
        // Imported numbers without validity are plain data.
        let (all, size) = (addresses_of(bytes_of_numbers(value)), number.size());
        let rows = part(all.len() / size)?;
        let numbers =
            Kept::by(value).share(&all)?.slice_with_length(rows.start * size, rows.len() * size);
        return target.build(target.builder(rows.len()).add_buffer(numbers), workers).ok();
    }
    let imported: &Imported = origin.note()?.downcast_ref()?;
    let (column, rows) = (imported.column(origin.leaves.clone(), row)?, part(imported.data.len())?);
    let slice = make_array(column.data.clone()).slice(rows.start, rows.len());
    column.convert(&slice.to_data(), target, workers)
}

fn nullable_value(row: Type) -> Type {
    row.fields().next_back().expect("it is a flag and a value").0
}

/// The offsets of an array, if all are in order. The import has checked only those that it shows.
fn offsets<O: ArrowNativeType>(data: &ArrayData) -> Option<&[O]> {
    let offsets = data.buffer::<O>(0).get(..=data.len())?;
    first_bad_offset(offsets, item_count(data)).is_none().then_some(offsets)
}

fn as_views<O: ArrowNativeType>(
    data: &ArrayData,
    nulls: Option<NullBuffer>,
    target: &Target,
    workers: &Workers,
) -> Option<ArrayData> {
    views::array_between(offsets::<O>(data)?, &data.buffers()[1], nulls, target, workers).ok()
}

fn resized<Own: ArrowNativeType, New: ArrowNativeType>(
    data: &ArrayData,
    workers: &Workers,
) -> Option<Buffer> {
    let offsets = offsets::<Own>(data)?;
    New::from_usize(offsets[data.len()].to_usize()?)?;
    let convert = |all: &mut [MaybeUninit<New>]| {
        workers.map_with(offsets.len(), all.chunks_mut(PART_ROWS), |part, rooms| {
            for (offset, room) in offsets[part].iter().zip(rooms) {
                room.write(New::usize_as(offset.as_usize()));
            }
        });
        Ok(())
    };
    // SAFETY: it writes each offset.
    unsafe { workers.buffer(offsets.len(), convert) }.ok()
}
