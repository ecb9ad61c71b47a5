//! Converts a column whose cells are valid JSON. A null cell stands for a key that its line lacks.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use multiversion::multiversion;
use weld::{Scalar, Type, Value};

use super::cells::Cells;
use super::number::Native;
use super::scalars::Misfit;
use super::{json, missing, nested};
use crate::native::with_native;

pub fn values(array: &ArrayRef, ty: Type) -> Result<Vec<Value>, Misfit> {
    array.as_string::<i32>().iter().enumerate().map(|(row, text)| value(row, text, ty)).collect()
}

fn value(row: usize, text: Option<&str>, ty: Type) -> Result<Value, Misfit> {
    let is_null = text.is_none_or(|it| it == "null") && missing::flagged(ty).is_none();
    let json = serde_json::from_str(text.unwrap_or("null")).expect("it has been parsed");
    let value = json::value(json, ty).map_err(json::Refusal::of_cell);
    let cause = |cause| if is_null { missing::advised(nested::NULL, ty) } else { cause };
    value.map_err(|own| Misfit::Cell { row, cause: cause(own) })
}

/// The cells as values of `str`.
pub fn texts(array: &ArrayRef) -> Result<ArrayRef, Misfit> {
    let cells = array.as_string::<i32>();
    let has_escapes = memchr::memchr(b'\\', cells.values()).is_some();
    let (data, mut texts) = (cells.value_data(), Cells::new());
    for (row, ends) in cells.value_offsets().windows(2).enumerate() {
        let (start, end) = (ends[0] as usize, ends[1] as usize);
        match &data[start..end] {
            [b'"', inner @ .., b'"'] if !has_escapes || !inner.contains(&b'\\') => {
                texts.push_from(data, start + 1..end - 1);
            }
            _ => match value(row, cells.is_valid(row).then(|| cells.value(row)), Type::str())? {
                Value::Str(text) => texts.push(&text),
                _ => unreachable!("it has that type"),
            },
        }
    }
    Ok(Arc::new(texts.finish().expect("no value is longer than its JSON")))
}

/// Writes the cells to zeroed rows of `element`, a scalar that may be flagged. It tells whether they
/// were all of the usual kind and fitted. If not, [`values`] must convert them or say why it cannot.
pub fn to_scalars(array: &ArrayRef, element: Type, rows: &mut [u8]) -> bool {
    let flagged = missing::flagged(element);
    let Some(scalar) = flagged.unwrap_or(element).as_scalar() else { return false };
    with_native!(scalar, T => fill::<T>(array, flagged.is_some(), rows))
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn fill<T: Native>(array: &ArrayRef, is_flagged: bool, rows: &mut [u8]) -> bool {
    let (cells, size) = (array.as_string::<i32>(), size_of::<T>() << u8::from(is_flagged));
    let data = cells.value_data();
    for (ends, row) in cells.value_offsets().windows(2).zip(rows.chunks_exact_mut(size)) {
        let cell = ends[0] as usize..ends[1] as usize;
        let known = match data[cell.clone()].first() {
            None | Some(b'n') if is_flagged => continue,
            Some(b'0' | b'1') if T::SCALAR == Scalar::Bool => None,
            _ => T::from_cell(data, cell),
        };
        let Some(known) = known else { return false };
        row[0] = 1;
        row[size - size_of::<T>()..].copy_from_slice(bytemuck::bytes_of(&known));
    }
    true
}
