//! One column on its way to a parameter. Scalars go straight to their place in one buffer.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use arrow_array::ArrayRef;
use arrow_buffer::{Buffer, MutableBuffer};
use weld::{Param, Scalar, Type, TypeKind, Value};

use super::argument::{Argument, Pages};
use super::nested::{self, Lists};
use super::scalars::{self, Misfit, Notation};
use super::{json_column, missing};
use crate::native::with_native;

pub struct Column<'a> {
    pub param: &'a Param,
    element: Type,
    rows: usize,
}

/// Rows that were not written to their column's buffer.
pub enum Part {
    /// A whole column that the file holds in Weld's layout.
    InPlace(Buffer),
    Texts(ArrayRef),
    Lists(Lists),
    Values(Vec<Value>),
}

impl<'a> Column<'a> {
    pub fn new(param: &'a Param, rows: usize) -> Result<Column<'a>> {
        let Param { name, ty } = param;
        let &TypeKind::Vec(element) = ty.kind() else {
            bail!(
                "column `{name}` cannot bind to {ty}: a column needs a vector, such as vec[{ty}]"
            );
        };
        Ok(Column { param, element, rows })
    }

    /// The bytes that a row takes in the buffer.
    fn row_size(&self) -> usize {
        let scalar = missing::flagged(self.element).unwrap_or(self.element).as_scalar();
        scalar.map_or(0, |_| self.element.size())
    }

    pub fn allocate(&self) -> Result<Pages> {
        Pages::new(self.rows, self.row_size())
            .with_context(|| format!("column `{}`", self.param.name))
    }

    pub fn finish(&self, pages: Pages, parts: Vec<Part>) -> Argument {
        let (mut texts, mut lists, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            match part {
                Part::InPlace(buffer) => return Argument::Scalars(buffer),
                Part::Texts(array) => texts.push(array),
                Part::Lists(part) => lists.push(part),
                Part::Values(part) => values.extend(part),
            }
        }
        if self.element.as_scalar().is_some() {
            Argument::Scalars(pages.into_buffer())
        } else if self.row_size() > 0 {
            Argument::Flagged(pages.into_buffer())
        } else if !texts.is_empty() {
            Argument::Texts(texts)
        } else if !lists.is_empty() {
            Argument::Lists(lists)
        } else {
            Argument::Value(Value::Vec(values))
        }
    }
}

/// The rows of a column that one piece has yet to fill.
pub struct Share<'a> {
    pub column: &'a Column<'a>,
    pub rows: Range<usize>,
    buffer: &'a mut [u8],
    pub parts: Vec<Part>,
}

impl<'a> Share<'a> {
    pub fn whole((column, pages): (&'a Column<'a>, &'a mut Pages)) -> Share<'a> {
        Share { column, rows: 0..column.rows, buffer: pages.bytes(), parts: Vec::new() }
    }

    pub fn split_off(&mut self, count: usize) -> Share<'a> {
        let (buffer, rest) =
            std::mem::take(&mut self.buffer).split_at_mut(count * self.column.row_size());
        let rows = self.rows.start..self.rows.start + count;
        (self.rows.start, self.buffer) = (rows.end, rest);
        Share { column: self.column, rows, buffer, parts: Vec::new() }
    }

    pub fn take(&mut self, array: &ArrayRef, notation: Notation) -> Result<(), Misfit> {
        let element = self.column.element;
        match missing::inner(element, array.data_type()) {
            _ if array.is_empty() => {}
            _ if notation == Notation::Json => self.take_json(array)?,
            Some(inner) if let Some(scalar) = inner.as_scalar() => {
                self.take_flagged(array, notation, scalar)?;
            }
            Some(inner) => {
                let convert = |known: &ArrayRef| nested::values(known, inner);
                self.take_values(missing::values(array, inner, convert)?);
            }
            None => self.take_known(array, notation)?,
        }
        self.split_off(array.len());
        Ok(())
    }

    fn take_json(&mut self, array: &ArrayRef) -> Result<(), Misfit> {
        let element = self.column.element;
        if element == Type::str() {
            self.parts.push(Part::Texts(json_column::texts(array)?));
        } else if !json_column::to_scalars(array, element, self.buffer) {
            self.take_values(json_column::values(array, element)?);
        }
        Ok(())
    }

    fn take_known(&mut self, array: &ArrayRef, notation: Notation) -> Result<(), Misfit> {
        let &Column { element, rows, .. } = self.column;
        let is_text = super::takes_text(element) && nested::is_text(array.data_type());
        match notation {
            Notation::Typed => missing::refuse(array, nested::NULL, element)?,
            // An empty cell is empty text.
            _ if is_text => {}
            _ => missing::refuse(array, scalars::EMPTY, element)?,
        }
        if let Some(scalar) = element.as_scalar() {
            match scalars::in_place(array, scalar).filter(|_| array.len() == rows) {
                Some(buffer) => self.parts.push(Part::InPlace(buffer)),
                None => {
                    let buffer = &mut self.buffer[..array.len() * scalar.size()];
                    scalars::convert(array, notation, scalar, buffer)?;
                }
            }
        } else if is_text {
            self.parts.push(Part::Texts(array.clone()));
        } else if let &TypeKind::Vec(item) = element.kind()
            && let Some(scalar) = item.as_scalar()
        {
            self.parts.push(Part::Lists(Lists::new(array, scalar)?));
        } else {
            self.take_values(nested::values(array, element)?);
        }
        Ok(())
    }

    fn take_flagged(
        &mut self,
        array: &ArrayRef,
        notation: Notation,
        scalar: Scalar,
    ) -> Result<(), Misfit> {
        if let Some(values) = scalars::in_place(array, scalar) {
            let known = array.nulls().map(|it| it.inner());
            match scalar.size() {
                1 => missing::flag::<u8>(&values, known, self.buffer),
                2 => missing::flag::<u16>(&values, known, self.buffer),
                4 => missing::flag::<u32>(&values, known, self.buffer),
                _ => missing::flag::<u64>(&values, known, self.buffer),
            }
            return Ok(());
        }
        let (known, rows) = missing::known(array, notation)?;
        let size = scalar.size();
        let mut values = MutableBuffer::from_len_zeroed(known.len() * size);
        if !known.is_empty() {
            let converted = scalars::convert(&known, notation, scalar, &mut values);
            converted.map_err(|misfit| misfit.among(rows.set_indices()))?;
        }
        with_native!(scalar, T => {
            let (values, slots) = (values.as_chunks(), self.buffer.as_chunks_mut::<{ size_of::<T>() }>());
            for (row, value) in rows.set_indices().zip(values.0) {
                slots.0[2 * row][0] = 1;
                slots.0[2 * row + 1] = *value;
            }
        });
        Ok(())
    }

    fn take_values(&mut self, values: Vec<Value>) {
        let (size, leaves) = (self.column.row_size(), self.column.element.leaves());
        if size == 0 {
            return self.parts.push(Part::Values(values));
        }
        for (value, row) in values.iter().zip(self.buffer.chunks_mut(size)) {
            let parts = if let Value::Struct(fields) = value {
                fields
            } else {
                std::slice::from_ref(value)
            };
            for (part, leaf) in parts.iter().zip(leaves) {
                let Value::Scalar(literal) = part else { unreachable!("the buffer is of scalars") };
                let size = leaf.ty.size();
                row[leaf.offset..][..size].copy_from_slice(&literal.bits().to_le_bytes()[..size]);
            }
        }
    }
}
