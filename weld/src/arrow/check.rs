//! Finds what would make a program misread an array: bad offsets, views or keys, and nulls where
//! none may be. Programs never read outside a buffer in any case.

use std::mem::discriminant;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::make_array;
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_data::{ArrayData, ByteView, MAX_INLINE_VIEW_LEN};
use arrow_schema::{DataType, Field};
use weld_data::Scalar;

use super::refusal;
use super::types::{Bounds, Layout};
use crate::Error;

/// An array, with the form in which it is read.
pub struct Column<'f> {
    pub data: ArrayData,
    /// For a dictionary, these include the rows whose key names a null.
    pub nulls: Option<NullBuffer>,
    pub is_nullable: bool,
    pub layout: Layout<'f>,
    pub children: Vec<Column<'f>>,
}

/// The rows of an array that its parents show.
type Shown = [Range<usize>];

/// `field` says what is nullable, if `has_nulls`, and else nothing is.
pub fn check<'f>(data: ArrayData, field: &'f Field, has_nulls: bool) -> Result<Column<'f>, Error> {
    let mut checker = Checker { path: vec![field.name()], has_nulls };
    let all = 0..data.len();
    let column = checker.describe(data, field.data_type(), field.is_nullable() && has_nulls)?;
    // With the depth known, this recursion is safe.
    column.data.validate().map_err(|flaw| checker.refuse(format_args!("is malformed: {flaw}")))?;
    checker.inspect(column, &[all])
}

struct Checker<'f> {
    path: Vec<&'f str>,
    has_nulls: bool,
}

impl<'f> Checker<'f> {
    fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        refusal(&self.path, cause)
    }

    fn within<T>(&mut self, name: &'f str, work: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(name);
        let outcome = work(self);
        self.path.pop();
        outcome
    }

    fn describe(
        &mut self,
        data: ArrayData,
        wanted: &'f DataType,
        is_nullable: bool,
    ) -> Result<Column<'f>, Error> {
        let (layout, found) = (Layout::of(wanted, &self.path)?, data.data_type());
        let children: Vec<_> = match layout {
            Layout::Dictionary(_, values) => vec![("", values, false)],
            _ => (layout.children().iter())
                .map(|it| (&**it.name(), it.data_type(), it.is_nullable() && self.has_nulls))
                .collect(),
        };
        let is_alike = match (found, wanted) {
            (DataType::FixedSizeList(_, a), DataType::FixedSizeList(_, b)) => a == b,
            (DataType::Dictionary(a, _), DataType::Dictionary(b, _)) => a == b,
            _ if children.is_empty() => found == wanted,
            _ => discriminant(found) == discriminant(wanted),
        };
        if !is_alike || children.len() != data.child_data().len() {
            return Err(self.refuse(format_args!("has type {found}, but its field says {wanted}")));
        }
        let children = children.into_iter().zip(data.child_data()).map(|(child, data)| {
            self.within(child.0, |this| this.describe(data.clone(), child.1, child.2))
        });
        let children = children.collect::<Result<_, _>>()?;
        Ok(Column { nulls: data.nulls().cloned(), data, is_nullable, layout, children })
    }

    fn inspect(&mut self, mut column: Column<'f>, shown: &Shown) -> Result<Column<'f>, Error> {
        let data = &column.data;
        if let Some(row) = first_malformed(data, column.layout, shown) {
            return Err(self.refuse(format_args!("is malformed: row {row} lies outside its data")));
        }
        if let Layout::Dictionary(..) = column.layout {
            column.nulls = make_array(data.clone()).logical_nulls();
            // Which of them are null has just been passed on to the keys.
            column.children[0].nulls = None;
        }
        column.nulls = column.nulls.filter(|nulls| nulls.null_count() > 0);
        if let Some(nulls) = column.nulls.as_ref().filter(|_| !column.is_nullable)
            && let Some(row) = shown.iter().cloned().flatten().find(|&row| nulls.is_null(row))
        {
            let advice = "read it with a nullable field";
            return Err(self.refuse(format_args!("has a null in row {row}; {advice}")));
        }

        let valid = || valid_rows(shown, column.nulls.as_ref());
        let shown: Vec<_> = match column.layout {
            Layout::Struct(_) => valid(),
            Layout::List(_, bounds) => {
                let start = |row| start_of(data, bounds, row);
                valid().into_iter().map(|rows| start(rows.start)..start(rows.end)).collect()
            }
            // A value that no row names may have any nulls inside it.
            Layout::Dictionary(..) if !column.children[0].children.is_empty() => {
                named_values(data, &valid())
            }
            Layout::Dictionary(..) => {
                let values = &column.children[0].data;
                valid_rows(std::slice::from_ref(&(0..values.len())), values.nulls())
            }
            _ => return Ok(column),
        };
        let names = column.layout.children().iter().map(|field| &**field.name()).chain([""]);
        let children = names
            .zip(column.children)
            .map(|(name, child)| self.within(name, |this| this.inspect(child, &shown)));
        Ok(Column { children: children.collect::<Result<_, _>>()?, ..column })
    }
}

/// Runs of rows, none of them empty.
fn valid_rows(shown: &Shown, nulls: Option<&NullBuffer>) -> Vec<Range<usize>> {
    let shown = shown.iter().filter(|rows| !rows.is_empty());
    let Some(nulls) = nulls else { return shown.cloned().collect() };
    let mut valid = Vec::new();
    for rows in shown {
        let bits = nulls.inner().slice(rows.start, rows.len());
        valid.extend(bits.set_slices().map(|(start, end)| rows.start + start..rows.start + end));
    }
    valid
}

/// Runs of the values of a dictionary that these rows name. Their keys have been checked.
fn named_values(data: &ArrayData, rows: &Shown) -> Vec<Range<usize>> {
    if rows.is_empty() {
        return Vec::new();
    }
    let keys = make_array(data.clone()).as_any_dictionary().normalized_keys();
    let mut is_named = vec![false; data.child_data()[0].len()];
    rows.iter().cloned().flatten().for_each(|row| is_named[keys[row]] = true);
    NullBuffer::from(is_named).valid_slices().map(|(start, end)| start..end).collect()
}

fn start_of(data: &ArrayData, bounds: Bounds, row: usize) -> usize {
    match bounds {
        Bounds::Offsets(Scalar::I32) => data.buffer::<i32>(0)[row].as_usize(),
        Bounds::Offsets(_) => data.buffer::<i64>(0)[row].as_usize(),
        Bounds::Fixed(size) => row * size,
    }
}

fn first_malformed(data: &ArrayData, layout: Layout, shown: &Shown) -> Option<usize> {
    let hull = shown.first()?.start..shown.last()?.end;
    if hull.is_empty() {
        return None;
    }
    let (offsets, limit) = match layout {
        Layout::Bytes(_, Bounds::Offsets(offsets)) => (offsets, data.buffers()[1].len()),
        Layout::List(_, Bounds::Offsets(offsets)) => (offsets, data.child_data()[0].len()),
        Layout::Views(_) => return first_bad_view(data, hull),
        Layout::Dictionary(..) => return first_bad_key(data),
        _ => return None,
    };
    let rows = hull.start..=hull.end;
    let bad = match offsets {
        Scalar::I32 => first_bad_offset(&data.buffer::<i32>(0)[rows], limit),
        _ => first_bad_offset(&data.buffer::<i64>(0)[rows], limit),
    };
    bad.map(|row| hull.start + row)
}

pub fn first_bad_offset<O: ArrowNativeType>(offsets: &[O], limit: usize) -> Option<usize> {
    let is_inside = |offset: &O| offset.to_usize().is_some_and(|offset| offset <= limit);
    let pairs = || offsets.iter().zip(&offsets[1..]);
    // Without an early exit this is vectorized.
    let is_sorted = pairs().fold(true, |is_sorted, (start, end)| is_sorted & (start <= end));
    if is_sorted && is_inside(&offsets[0]) && offsets.last().is_some_and(is_inside) {
        return None;
    }
    pairs().position(|(start, end)| !(start <= end && is_inside(start) && is_inside(end)))
}

fn first_bad_view(data: &ArrayData, mut rows: Range<usize>) -> Option<usize> {
    let views = data.buffer::<u128>(0);
    // The last entry stands for the buffers that do not exist.
    let sizes: Vec<_> = data.buffers()[1..].iter().map(|buffer| buffer.len()).chain([0]).collect();
    rows.find(|&row| {
        let ByteView { length, buffer_index, offset, .. } = views[row].into();
        let size = sizes[(buffer_index as usize).min(sizes.len() - 1)];
        // Without a branch on the length, which is hard to predict.
        let is_outside =
            (length > MAX_INLINE_VIEW_LEN) & (offset as usize + length as usize > size);
        is_outside && data.is_valid(row)
    })
}

fn first_bad_key(data: &ArrayData) -> Option<usize> {
    let (array, count) = (make_array(data.clone()), data.child_data()[0].len());
    let keys = array.as_any_dictionary().keys();
    arrow_array::downcast_integer_array!(
        keys => (keys.values().iter().enumerate())
            .position(|(row, key)| key.as_usize() >= count && data.is_valid(row)),
        _ => None
    )
}
