//! Missing values. A program accepts them as `{bool, T}`, which is `{false, zero}` for each.

use std::ops::Mul;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use multiversion::multiversion;
use weld::{Scalar, Type, TypeKind, Value};

use super::nested;
use super::scalars::{Misfit, Notation};

/// What R, databases and spreadsheets write in place of a number.
const MARKS: [&str; 7] = ["", "NA", "N/A", "#N/A", "NULL", "\\N", "None"];

/// The `T` of a `{bool, T}`.
pub fn flagged(ty: Type) -> Option<Type> {
    let TypeKind::Struct(fields) = ty.kind() else { return None };
    let &[flag, inner] = &fields[..] else { return None };
    (flag == Scalar::Bool.into()).then_some(inner)
}

/// The same, unless the column is itself such a struct.
pub fn inner(ty: Type, stored: &DataType) -> Option<Type> {
    let is_flag = |ty: Type| flagged(ty).unwrap_or(ty) == Scalar::Bool.into();
    let starts_with_flag = |inner: Type| inner.fields().next().is_some_and(|it| is_flag(it.0));
    match stored {
        DataType::Dictionary(_, values) => inner(ty, values),
        DataType::Struct(fields) => flagged(ty).filter(|&inner| {
            let has_flag = fields.first().is_some_and(|it| *it.data_type() == DataType::Boolean);
            fields.len() == inner.fields().len() && (!has_flag || starts_with_flag(inner))
        }),
        _ => flagged(ty),
    }
}

pub fn value(known: Option<Value>, inner: Type) -> Value {
    Value::Struct(vec![known.is_some().into(), known.unwrap_or_else(|| super::zero(inner))])
}

pub fn advised(cause: &str, element: Type) -> String {
    format!("{cause}; vec[{{bool, {element}}}] would take missing values")
}

pub fn refuse(array: &dyn Array, cause: &str, element: Type) -> Result<(), Misfit> {
    match array.logical_null_count() {
        0 => Ok(()),
        _ => nested::refuse_nulls(array, &advised(cause, element)),
    }
}

/// The values that are not missing, and their rows.
pub fn known(array: &ArrayRef, notation: Notation) -> Result<(ArrayRef, BooleanBuffer), Misfit> {
    let rows = if notation == Notation::Typed {
        array
            .logical_nulls()
            .map_or_else(|| BooleanBuffer::new_set(array.len()), |it| it.into_inner())
    } else {
        let texts = array.as_string::<i32>();
        BooleanBuffer::collect_bool(texts.len(), |row| !is_mark(texts.value(row).as_bytes()))
    };
    let known = arrow_select::filter::filter(array, &BooleanArray::new(rows.clone(), None));
    Ok((known.map_err(|error| Misfit::Type(error.to_string()))?, rows))
}

/// Writes `values`, whose size is that of `W`, as flagged rows. Without `known`, none is missing.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
pub fn flag<W: Pod + From<bool> + Mul<Output = W>>(
    values: &[u8],
    known: Option<&BooleanBuffer>,
    rows: &mut [u8],
) {
    let (values, rows): (&[W], &mut [[W; 2]]) = (cast_slice(values), cast_slice_mut(rows));
    let known = known.map(BooleanBuffer::bit_chunks);
    let words = known.iter().flat_map(|it| it.iter_padded()).chain(std::iter::repeat(u64::MAX));
    for ((rows, values), word) in rows.chunks_mut(64).zip(values.chunks(64)).zip(words) {
        for (bit, (row, &value)) in rows.iter_mut().zip(values).enumerate() {
            let flag = W::from(word >> bit & 1 == 1);
            *row = [flag, flag * value];
        }
    }
}

pub fn is_mark(cell: &[u8]) -> bool {
    MARKS.iter().any(|mark| cell.trim_ascii().eq_ignore_ascii_case(mark.as_bytes()))
}

/// Each row as a `{bool, inner}`.
pub fn values(
    array: &ArrayRef,
    inner: Type,
    convert: impl FnOnce(&ArrayRef) -> Result<Vec<Value>, Misfit>,
) -> Result<Vec<Value>, Misfit> {
    // In text only an empty cell is missing, since `NA` is also a country.
    let (known, rows) = known(array, Notation::Typed)?;
    let mut known = convert(&known).map_err(|misfit| misfit.among(rows.set_indices()))?.into_iter();
    Ok(rows.iter().map(|is_known| value(is_known.then(|| known.next()).flatten(), inner)).collect())
}
