//! The array that an export is to make, and the checks that it passes before anyone sees it.

use std::fmt::Display;

use arrow_buffer::ArrowNativeType;
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::Field;
use weld_data::{Scalar, Type, TypeKind};

use super::views;
use super::workers::Workers;
use crate::Error;
use crate::arrow::check::first_bad_offset;
use crate::arrow::refusal;
use crate::arrow::types::{Bounds, Layout};

pub struct Target<'f> {
    path: Vec<&'f str>,
    field: &'f Field,
    pub layout: Layout<'f>,
}

impl<'f> Target<'f> {
    pub fn of(field: &'f Field) -> Result<Target<'f>, Error> {
        Target::at(&[], field)
    }

    pub fn child(&self, field: &'f Field) -> Result<Target<'f>, Error> {
        Target::at(&self.path, field)
    }

    fn at(outer: &[&'f str], field: &'f Field) -> Result<Target<'f>, Error> {
        let path = [outer, &[field.name()]].concat();
        Ok(Target { layout: Layout::of(field.data_type(), &path)?, path, field })
    }

    pub fn is_text(&self) -> bool {
        matches!(self.layout, Layout::Bytes(row, _) | Layout::Views(row) if row == Type::str())
    }

    /// The `T` of a row that is a `{bool, T}` with its validity, and not just a struct whose first
    /// field happens to be a `bool`.
    pub fn nullable_value(&self, row: Type) -> Option<Type> {
        let TypeKind::Struct(fields) = row.kind() else { return None };
        let [flag, value] = fields[..] else { return None };
        let has_other_fields =
            matches!(self.layout, Layout::Struct(own) if own.len() != value.fields().len());
        (flag == Scalar::Bool.into() && self.field.is_nullable() && !has_other_fields)
            .then_some(value)
    }

    /// Whether this is a layout of bytes, and can be made of such rows.
    pub fn takes_bytes_of(&self, row: Type) -> bool {
        let (Layout::Bytes(own, _) | Layout::Views(own)) = self.layout else { return false };
        row == own || row == Type::str() || row == Type::vec(Scalar::I8.into())
    }

    pub fn refuse(&self, cause: impl Display) -> Error {
        refusal(&self.path, cause)
    }

    /// As [`Target::refuse`], where the type is to blame.
    pub fn cannot(&self, cause: impl Display) -> Error {
        self.refuse(format_args!("of {} cannot {cause}", self.field.data_type()))
    }

    pub fn not_utf8(&self, row: usize) -> Error {
        self.flawed(format_args!("row {row} is not UTF-8"))
    }

    fn flawed(&self, flaw: impl Display) -> Error {
        self.refuse(format_args!("cannot be made: {flaw}"))
    }

    /// Fails unless the offsets reach this many items.
    pub fn check_reach(&self, items: usize) -> Result<(), Error> {
        match self.layout.bounds() {
            Some(Bounds::Offsets(Scalar::I32)) if i32::try_from(items).is_err() => {
                Err(self.cannot(format_args!("hold {items} items; use a large type")))
            }
            _ => Ok(()),
        }
    }

    pub fn builder(&self, len: usize) -> ArrayDataBuilder {
        ArrayData::builder(self.field.data_type().clone()).len(len)
    }

    /// Checks what Arrow's own `build` does, but in parallel, and text only where it is not ASCII.
    /// The children must be valid.
    pub fn build(&self, array: ArrayDataBuilder, workers: &Workers) -> Result<ArrayData, Error> {
        // SAFETY: it is only handed to the checks until it has passed them.
        let data = unsafe { array.build_unchecked() };
        data.validate().and_then(|()| data.validate_nulls()).map_err(|flaw| self.flawed(flaw))?;
        match (self.layout, self.layout.bounds()) {
            (_, Some(Bounds::Offsets(Scalar::I32))) => self.check_rows::<i32>(&data, workers)?,
            (_, Some(Bounds::Offsets(_))) => self.check_rows::<i64>(&data, workers)?,
            (Layout::Views(_), _) if !views::are_sound(&data, self.is_text(), workers) => {
                return Err(self.flawed("a view is malformed"));
            }
            _ => {}
        }
        Ok(data)
    }

    fn check_rows<O: ArrowNativeType>(
        &self,
        data: &ArrayData,
        workers: &Workers,
    ) -> Result<(), Error> {
        let flaws = workers.map(data.len(), |rows| {
            let offsets = &data.buffer::<O>(0)[rows.start..=rows.end];
            if let Some(row) = first_bad_offset(offsets, item_count(data)) {
                let flaw = format!("row {} lies outside its data", rows.start + row);
                return Err(self.flawed(flaw));
            }
            match self.is_text().then(|| first_not_utf8(offsets, &data.buffers()[1])).flatten() {
                Some(row) => Err(self.not_utf8(rows.start + row)),
                None => Ok(()),
            }
        });
        flaws.into_iter().collect()
    }
}

/// The bytes or the items that the offsets of an array point into.
pub fn item_count(data: &ArrayData) -> usize {
    data.child_data().first().map_or_else(|| data.buffers()[1].len(), ArrayData::len)
}

fn first_not_utf8<O: ArrowNativeType>(offsets: &[O], bytes: &[u8]) -> Option<usize> {
    let (start, end) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
    let is_cut_well =
        |text: &str| offsets.iter().all(|at| text.is_char_boundary(at.as_usize() - start));
    let all = &bytes[start..end];
    if all.is_ascii() || simdutf8::basic::from_utf8(all).is_ok_and(is_cut_well) {
        return None;
    }
    let mut rows = offsets.windows(2).map(|row| &bytes[row[0].as_usize()..row[1].as_usize()]);
    rows.position(|row| str::from_utf8(row).is_err())
}
