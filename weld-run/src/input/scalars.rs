//! Arrow arrays to vectors of scalars.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, StringArray};
use arrow_buffer::Buffer;
use arrow_schema::{DataType, TimeUnit};
use multiversion::multiversion;
use weld::Scalar;

use super::nested::without_dictionary;
use super::number::{self, Native, decimal_text, does_not_fit};
use crate::native::with_native;
use crate::words::quoted;

pub const EMPTY: &str = "the cell is empty";
const SECONDS_A_DAY: i64 = 86_400;

/// How a column's cells state their values.
#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    /// By the array's type. Text is only text.
    Typed,
    /// As text that may spell a number or a `bool`.
    Numbers,
    /// The same, in a file from where a point may separate thousands.
    Continental,
    /// As text that may spell a date.
    Dates,
    /// As either, since the first rows are all missing.
    NumbersOrDates,
    /// As JSON.
    Json,
}

/// Why an array cannot be converted.
pub enum Misfit {
    Type(String),
    Cell { row: usize, cause: String },
}

impl Misfit {
    /// The same, for an array that has only some of the rows.
    pub fn among(self, mut rows: impl Iterator<Item = usize>) -> Misfit {
        match self {
            Misfit::Cell { row, cause } => Misfit::Cell { row: rows.nth(row).unwrap_or(0), cause },
            other => other,
        }
    }

    pub fn of_type(array: &dyn Array) -> Misfit {
        let found = array.data_type();
        let advice = if found.is_temporal() { "; store them as numbers" } else { "" };
        Misfit::Type(format!("it holds values of type {found}{advice}"))
    }
}

/// The array's own memory, if it is a vector of `scalar` already.
pub fn in_place(array: &dyn Array, scalar: Scalar) -> Option<Buffer> {
    let found = array.data_type();
    // Other times count in units that a program could not know.
    let is_number = !found.is_temporal() || *found == DataType::Date32;
    let stored = weld::arrow::scalar_of(found).filter(|_| is_number)?;
    (stored == scalar).then(|| array.to_data().buffers()[0].clone())
}

/// Writes an array without nulls to `buffer`, which is aligned, zeroed and of just the right size.
pub fn convert(
    array: &ArrayRef,
    notation: Notation,
    scalar: Scalar,
    buffer: &mut [u8],
) -> Result<(), Misfit> {
    if let Some(same) = in_place(array, scalar) {
        buffer.copy_from_slice(&same);
        return Ok(());
    }
    if let (&DataType::Decimal64(_, scale), Scalar::F64) = (array.data_type(), scalar)
        && to_doubles(array, scale, bytemuck::cast_slice_mut(buffer))
    {
        return Ok(());
    }
    with_native!(scalar, T => {
        let out: &mut [T] = bytemuck::checked::cast_slice_mut(buffer);
        match notation {
            Notation::Typed => from_typed(&without_dictionary(array)?, out),
            _ => from_texts(array, notation, out),
        }
    })
}

/// Stops at the first row that gives nothing.
#[inline]
fn fill<T>(out: &mut [T], converted: impl Iterator<Item = Option<T>>) -> Result<(), usize> {
    for (row, (slot, value)) in out.iter_mut().zip(converted).enumerate() {
        *slot = value.ok_or(row)?;
    }
    Ok(())
}

fn from_texts<T: Native>(
    array: &dyn Array,
    notation: Notation,
    out: &mut [T],
) -> Result<(), Misfit> {
    let texts = array.as_string::<i32>();
    let cells = (0..texts.len()).map(|row| texts.value(row).trim_ascii().as_bytes());
    let notation = match notation {
        _ if T::SCALAR == Scalar::Bool => Notation::Numbers,
        Notation::NumbersOrDates => cells
            .clone()
            .next()
            .and_then(number::days)
            .map_or(Notation::Numbers, |_| Notation::Dates),
        known => known,
    };
    let filled = match notation {
        Notation::Dates => fill(out, cells.map(|cell| T::from_integer(number::days(cell)?.into()))),
        Notation::Continental => fill(
            out,
            cells.map(|cell| T::from_text(cell).filter(|_| !number::may_be_thousands(cell))),
        ),
        _ => from_cells(texts, out),
    };
    filled.map_err(|row| {
        let text = texts.value(row).trim_ascii();
        let shown = quoted(text);
        let cause = match (notation, number::days(text.as_bytes())) {
            (Notation::Dates, None) => format!("{shown} is not a valid date written YYYY-MM-DD"),
            _ if text.is_empty() => EMPTY.into(),
            (Notation::Continental, None) if number::may_be_thousands(text.as_bytes()) => format!(
                "{shown} may have a decimal point or separate thousands; write it without the \
                 point, or save the file with commas or tabs between its fields"
            ),
            (Notation::Numbers | Notation::Continental, Some(_)) if T::SCALAR != Scalar::Bool => {
                format!("{shown} is a date, but the first row has a number")
            }
            _ => number::why_not(text, T::SCALAR),
        };
        Misfit::Cell { row, cause }
    })
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn from_cells<T: Native>(texts: &StringArray, out: &mut [T]) -> Result<(), usize> {
    let (data, ends) = (texts.value_data(), texts.value_offsets().windows(2));
    for (row, (slot, ends)) in out.iter_mut().zip(ends).enumerate() {
        *slot = T::from_cell(data, ends[0] as usize..ends[1] as usize).ok_or(row)?;
    }
    Ok(())
}

fn from_primitives<A: ArrowPrimitiveType, T: Native>(
    array: &dyn Array,
    out: &mut [T],
    convert: impl Fn(A::Native) -> Option<T>,
    show: impl Fn(A::Native) -> String,
) -> Result<(), Misfit> {
    let values = array.as_primitive::<A>().values();
    fill(out, values.iter().map(|&value| convert(value)))
        .map_err(|row| Misfit::Cell { row, cause: does_not_fit(show(values[row]), T::SCALAR) })
}

/// Times are days since 1970, whatever unit the writer chose.
fn from_times<A: ArrowPrimitiveType<Native = i64>, T: Native>(
    array: &dyn Array,
    out: &mut [T],
    ticks_a_second: i64,
) -> Result<(), Misfit> {
    let day = SECONDS_A_DAY * ticks_a_second;
    let days = |time: i64| (time / day) as f64 + (time % day) as f64 / day as f64;
    let convert = |time: i64| match time % day {
        0 => T::from_integer((time / day).into()),
        _ => T::from_float(days(time)).filter(|_| T::SCALAR == Scalar::F64),
    };
    from_primitives::<A, T>(array, out, convert, |time| format!("day {}", days(time))).map_err(
        |misfit| match misfit {
            Misfit::Cell { row, cause } if T::SCALAR != Scalar::F64 => {
                Misfit::Cell { row, cause: cause + "; a time of day needs f64" }
            }
            other => other,
        },
    )
}

/// The usual decimals, in loops that have no exit and so are vectorized. It tells whether they are such.
fn to_doubles(array: &dyn Array, scale: i8, out: &mut [f64]) -> bool {
    // Added to these bits, a small integer is added to their double.
    const OFFSET: f64 = (3u64 << 51) as f64;
    let digits = array.as_primitive::<Decimal64Type>().values();
    let is_small =
        digits.iter().fold(0, |all, &it| all | it.wrapping_add(1 << 51) as u64) < 1 << 52;
    let power = usize::try_from(scale).ok().and_then(|it| number::POWERS_OF_TEN.get(it));
    let Some(power) = power.filter(|_| is_small) else { return false };
    for (slot, &digits) in out.iter_mut().zip(digits) {
        *slot = (f64::from_bits(OFFSET.to_bits().wrapping_add(digits as u64)) - OFFSET) / power;
    }
    true
}

fn from_typed<T: Native>(array: &dyn Array, out: &mut [T]) -> Result<(), Misfit> {
    macro_rules! numbers {
        ($arrow:ty, $from:ident) => {
            from_primitives::<$arrow, T>(
                array,
                out,
                |value| T::$from(value.into()),
                |value| format!("{value:?}"),
            )
        };
    }
    macro_rules! decimals {
        ($arrow:ty, $scale:expr, $convert:expr) => {
            from_primitives::<$arrow, T>(array, out, $convert, |digits| {
                decimal_text(digits, $scale)
            })
        };
        ($arrow:ty, $scale:expr) => {
            decimals!($arrow, $scale, |digits| T::from_decimal(digits.into(), $scale))
        };
    }
    use DataType::*;
    match *array.data_type() {
        Boolean if T::SCALAR == Scalar::Bool => {
            let flags = array.as_boolean().values().iter().map(|flag| T::from_integer(flag.into()));
            fill(out, flags).map_err(|_| Misfit::of_type(array))
        }
        _ if T::SCALAR == Scalar::Bool => Err(Misfit::of_type(array)),
        Int8 => numbers!(Int8Type, from_integer),
        Int16 => numbers!(Int16Type, from_integer),
        Int32 => numbers!(Int32Type, from_integer),
        Int64 => numbers!(Int64Type, from_integer),
        UInt8 => numbers!(UInt8Type, from_integer),
        UInt16 => numbers!(UInt16Type, from_integer),
        UInt32 => numbers!(UInt32Type, from_integer),
        UInt64 => numbers!(UInt64Type, from_integer),
        Date32 => numbers!(Date32Type, from_integer),
        Float16 => numbers!(Float16Type, from_float),
        Float32 => numbers!(Float32Type, from_float),
        Float64 => numbers!(Float64Type, from_float),
        Date64 => from_times::<Date64Type, T>(array, out, 1_000),
        Timestamp(TimeUnit::Second, _) => from_times::<TimestampSecondType, T>(array, out, 1),
        Timestamp(TimeUnit::Millisecond, _) => {
            from_times::<TimestampMillisecondType, T>(array, out, 1_000)
        }
        Timestamp(TimeUnit::Microsecond, _) => {
            from_times::<TimestampMicrosecondType, T>(array, out, 1_000_000)
        }
        Timestamp(TimeUnit::Nanosecond, _) => {
            from_times::<TimestampNanosecondType, T>(array, out, 1_000_000_000)
        }
        Decimal32(_, scale) => decimals!(Decimal32Type, scale),
        Decimal64(_, scale) => decimals!(Decimal64Type, scale),
        Decimal128(_, scale) => decimals!(Decimal128Type, scale),
        Decimal256(_, scale) => decimals!(Decimal256Type, scale, |digits| match digits.to_i128() {
            Some(digits) => T::from_decimal(digits, scale),
            None => number::from_long_decimal(digits, scale),
        }),
        _ => Err(Misfit::of_type(array)),
    }
}
