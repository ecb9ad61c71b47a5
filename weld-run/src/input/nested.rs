//! Arrow arrays of text, lists, structs and maps.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer};
use arrow_schema::DataType;
use weld::{Scalar, Type, TypeKind, Value};

use super::missing;
use super::scalars::{self, Misfit, Notation};
use crate::native::with_native;

pub const NULL: &str = "the value is null";

pub fn refuse_nulls(array: &dyn Array, cause: &str) -> Result<(), Misfit> {
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    match nulls.and_then(|nulls| nulls.iter().position(|valid| !valid)) {
        Some(row) => Err(Misfit::Cell { row, cause: cause.into() }),
        None => Ok(()),
    }
}

pub fn without_dictionary(array: &ArrayRef) -> Result<ArrayRef, Misfit> {
    let Some(dictionary) = array.as_any_dictionary_opt() else { return Ok(array.clone()) };
    arrow_select::take::take(dictionary.values(), dictionary.keys(), None)
        .map_err(|error| Misfit::Type(error.to_string()))
}

pub fn is_text(ty: &DataType) -> bool {
    match ty {
        DataType::Dictionary(_, values) => is_text(values),
        _ => ty.is_string() || ty.is_binary(),
    }
}

/// Finds the bytes of any row of an array whose type [`is_text`], and that has no nulls.
#[inline]
pub fn texts<'a>(array: &'a dyn Array) -> impl Fn(usize) -> &'a [u8] {
    // The usual types are read without a call for each row.
    let (plain, bytes) = (array.as_string_opt::<i32>(), array.as_binary_opt::<i32>());
    let keyed = array.as_dictionary_opt::<Int32Type>();
    let keys = keyed.map(|it| &it.keys().values()[..]);
    let flat = plain.or_else(|| keyed?.values().as_string_opt());
    let flat = flat.map(|it| (it.value_offsets(), it.value_data()));
    let flat = flat.or(bytes.map(|it| (it.value_offsets(), it.value_data())));
    let any = flat.ok_or_else(|| any_texts(array));
    move |row| match &any {
        Ok((offsets, data)) => {
            let at = keys.map_or(row, |keys| keys[row] as usize);
            &data[offsets[at] as usize..offsets[at + 1] as usize]
        }
        Err(text) => text(row),
    }
}

fn any_texts<'a>(array: &'a dyn Array) -> Box<dyn Fn(usize) -> &'a [u8] + 'a> {
    macro_rules! rows {
        ($texts:expr) => {{
            let texts = $texts;
            Box::new(move |row| texts.value(row).as_ref())
        }};
    }
    match array.data_type() {
        DataType::Utf8 => rows!(array.as_string::<i32>()),
        DataType::LargeUtf8 => rows!(array.as_string::<i64>()),
        DataType::Utf8View => rows!(array.as_string_view()),
        DataType::Binary => rows!(array.as_binary::<i32>()),
        DataType::LargeBinary => rows!(array.as_binary::<i64>()),
        DataType::BinaryView => rows!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => rows!(array.as_fixed_size_binary()),
        _ => {
            let dictionary = array.as_any_dictionary();
            let (keys, text) = (dictionary.normalized_keys(), any_texts(dictionary.values()));
            Box::new(move |row| text(keys[row]))
        }
    }
}

/// A list or map array, as all its items and the index among them at which each row starts.
struct Spans {
    items: ArrayRef,
    /// It has one more entry, for the end of the last row.
    starts: Vec<usize>,
}

impl Spans {
    fn of(array: &ArrayRef) -> Result<Spans, Misfit> {
        fn by_offsets<O: ArrowNativeType>(items: &dyn Array, offsets: &[O]) -> Spans {
            let first = offsets[0].as_usize();
            let starts: Vec<usize> = offsets.iter().map(|at| at.as_usize() - first).collect();
            Spans { items: items.slice(first, starts[starts.len() - 1]), starts }
        }
        let array = &without_dictionary(array)?;
        let spans = if let Some(list) = array.as_list_opt::<i32>() {
            by_offsets(list.values(), list.offsets())
        } else if let Some(list) = array.as_list_opt::<i64>() {
            by_offsets(list.values(), list.offsets())
        } else if let Some(map) = array.as_map_opt() {
            by_offsets(map.entries(), map.offsets())
        } else if let Some(list) = array.as_fixed_size_list_opt() {
            let starts = (0..=list.len()).map(|row| row * list.value_length() as usize).collect();
            Spans { items: Arc::clone(list.values()), starts }
        } else {
            return Err(Misfit::of_type(array));
        };
        Ok(spans)
    }

    /// Converts the items, and blames a misfit on the row that holds it.
    fn convert<T>(
        &self,
        convert: impl FnOnce(&ArrayRef) -> Result<T, Misfit>,
    ) -> Result<T, Misfit> {
        convert(&self.items).map_err(|misfit| match misfit {
            Misfit::Cell { row: item, cause } => {
                let row = self.starts.partition_point(|&start| start <= item) - 1;
                Misfit::Cell {
                    row,
                    cause: format!("item {}: {cause}", item - self.starts[row] + 1),
                }
            }
            other => other,
        })
    }

    fn values(&self, item: Type) -> Result<Vec<Vec<Value>>, Misfit> {
        let mut items = self.convert(|items| values(items, item))?.into_iter();
        Ok(self
            .starts
            .windows(2)
            .map(|span| items.by_ref().take(span[1] - span[0]).collect())
            .collect())
    }
}

/// Rows that are each a vector of scalars.
pub struct Lists {
    pub items: Buffer,
    /// As in [`Spans`].
    pub starts: Vec<usize>,
}

impl Lists {
    pub fn new(array: &ArrayRef, scalar: Scalar) -> Result<Lists, Misfit> {
        let spans = Spans::of(array)?;
        Ok(Lists { items: spans.convert(|items| buffer(items, scalar))?, starts: spans.starts })
    }
}

fn buffer(array: &ArrayRef, scalar: Scalar) -> Result<Buffer, Misfit> {
    refuse_nulls(array, NULL)?;
    if let Some(buffer) = scalars::in_place(array, scalar) {
        return Ok(buffer);
    }
    let mut buffer = MutableBuffer::from_len_zeroed(array.len() * scalar.size());
    if !array.is_empty() {
        scalars::convert(array, Notation::Typed, scalar, &mut buffer)?;
    }
    Ok(buffer.into())
}

/// Each row as a value of type `ty`. A struct's fields bind by position.
pub fn values(array: &ArrayRef, ty: Type) -> Result<Vec<Value>, Misfit> {
    if let Some(inner) = missing::inner(ty, array.data_type()) {
        return missing::values(array, inner, |known| values(known, inner));
    }
    refuse_nulls(array, NULL)?;
    let mut rows = Vec::with_capacity(array.len());
    match *ty.kind() {
        _ if array.is_empty() => {}
        _ if super::takes_text(ty) && is_text(array.data_type()) => {
            rows.extend((0..array.len()).map(texts(array)).map(|text| super::text_value(text, ty)));
        }
        TypeKind::Scalar(scalar) | TypeKind::Simd(scalar) => with_native!(scalar, T => {
            let buffer = buffer(array, scalar)?;
            rows.extend(bytemuck::checked::cast_slice(&buffer).iter().map(|&x: &T| Value::from(x)));
        }),
        TypeKind::Vec(item) => {
            rows.extend(Spans::of(array)?.values(item)?.into_iter().map(Value::Vec))
        }
        TypeKind::Dict(key, value) => {
            let maps = Spans::of(array)?.values(Type::structure([key, value]))?;
            for (row, entries) in maps.into_iter().enumerate() {
                rows.push(super::dictionary(entries).map_err(|cause| Misfit::Cell { row, cause })?);
            }
        }
        TypeKind::Struct(ref types) => {
            let array = &without_dictionary(array)?;
            let fields = array.as_struct_opt().filter(|fields| fields.num_columns() == types.len());
            let fields = fields.ok_or_else(|| Misfit::of_type(array))?.columns().iter().zip(types);
            let fields = fields.map(|(field, &ty)| Ok(values(field, ty)?.into_iter()));
            let mut fields = fields.collect::<Result<Vec<_>, _>>()?;
            rows.resize_with(array.len(), || {
                Value::Struct(fields.iter_mut().flat_map(Iterator::next).collect())
            });
        }
        TypeKind::Str | TypeKind::Builder(_) => return Err(Misfit::of_type(array)),
    }
    Ok(rows)
}
