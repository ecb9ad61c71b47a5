//! Seeded random arrays of every layout, with nulls and slices at every level.

use std::sync::Arc;

use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_data::ArrayData;
use fastrand::Rng;
use weld::arrow::array::types::Int16Type;
use weld::arrow::array::*;
use weld::arrow::schema::{DataType, Field, TimeUnit};
use weld::{Literal, Object, Scalar, Value, arrow};

use crate::{apply, assert_same_buffers};

fn random_field(rng: &mut Rng, depth: usize, has_dictionaries: bool) -> Field {
    use DataType::*;
    let leaves = [
        Boolean,
        Int8,
        UInt16,
        Date32,
        Float32,
        Float64,
        Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        LargeBinary,
        BinaryView,
        FixedSizeBinary(3),
    ];
    let (choice, count) = (rng.usize(..if depth == 0 { 1 } else { 8 }), rng.i32(1..4));
    let mut inner = || random_field(rng, depth - 1, has_dictionaries);
    let data_type = match choice {
        2 => List(inner().into()),
        3 => LargeList(inner().into()),
        4 => FixedSizeList(inner().into(), count),
        5 | 6 => Struct((0..count).map(|_| inner()).collect()),
        7 if has_dictionaries => {
            Dictionary(Int16.into(), random_field(rng, 0, false).data_type().clone().into())
        }
        _ => rng.choice(leaves).unwrap(),
    };
    Field::new("field", data_type, rng.bool())
}

fn zero(value: &Value) -> Value {
    match value {
        Value::Scalar(literal) => Literal::from_bits(literal.scalar(), 0).into(),
        Value::Str(_) => Value::Str(Vec::new()),
        Value::Struct(values) => Value::Struct(values.iter().map(zero).collect()),
        _ => Value::Vec(Vec::new()),
    }
}

/// A slice of a longer array, with the values that its rows are read as.
fn random_array(rng: &mut Rng, field: &Field, len: usize) -> (ArrayRef, Vec<Value>) {
    let (before, after) = (rng.usize(..11), rng.usize(..3));
    let (mut array, mut rows) = without_nulls(rng, field.data_type(), before + len + after);
    if field.is_nullable() {
        let share = rng.choice([0, 30, 30, 100]).unwrap();
        let valid: Vec<_> = rows.iter().map(|_| rng.u8(..100) >= share).collect();
        for (row, &valid) in rows.iter_mut().zip(&valid) {
            let value = if valid { row.clone() } else { zero(row) };
            *row = Value::Struct(vec![valid.into(), value]);
        }
        let data = array.to_data().into_builder().nulls(Some(NullBuffer::from(valid)));
        array = make_array(data.build().unwrap());
    }
    (array.slice(before, len), rows[before..][..len].to_vec())
}

fn without_nulls(rng: &mut Rng, data_type: &DataType, len: usize) -> (ArrayRef, Vec<Value>) {
    use DataType::*;
    match data_type {
        Boolean => {
            let flags: Vec<_> = (0..len).map(|_| rng.bool()).collect();
            (
                Arc::new(BooleanArray::from(flags.clone())),
                flags.into_iter().map(Value::from).collect(),
            )
        }
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            let size = if let FixedSizeList(_, size) = data_type { Some(*size) } else { None };
            let sizes: Vec<_> = (0..len).map(|_| size.unwrap_or(rng.i32(0..4)) as usize).collect();
            let (items, values) = random_array(rng, item, sizes.iter().sum());
            let mut values = values.into_iter();
            let rows =
                sizes.iter().map(|&n| Value::Vec(values.by_ref().take(n).collect())).collect();
            let item = item.clone();
            let array: ArrayRef = match (size, data_type) {
                (Some(size), _) => Arc::new(FixedSizeListArray::new(item, size, items, None)),
                (_, List(_)) => {
                    Arc::new(ListArray::new(item, OffsetBuffer::from_lengths(sizes), items, None))
                }
                _ => Arc::new(LargeListArray::new(
                    item,
                    OffsetBuffer::from_lengths(sizes),
                    items,
                    None,
                )),
            };
            (array, rows)
        }
        Struct(fields) => {
            let (arrays, columns): (Vec<_>, Vec<_>) =
                fields.iter().map(|field| random_array(rng, field, len)).unzip();
            let row =
                |row: usize| Value::Struct(columns.iter().map(|it| it[row].clone()).collect());
            (Arc::new(StructArray::new(fields.clone(), arrays, None)), (0..len).map(row).collect())
        }
        Dictionary(_, values) => {
            let (array, values) = random_array(rng, &Field::new("", *values.clone(), false), 5);
            let keys: Vec<_> = (0..len).map(|_| rng.i16(0..5)).collect();
            let rows = keys.iter().map(|&key| values[key as usize].clone()).collect();
            (Arc::new(DictionaryArray::<Int16Type>::new(keys.into(), array)), rows)
        }
        _ => match arrow::scalar_of(data_type) {
            Some(scalar) => numbers(rng, data_type, scalar, len),
            None => texts(rng, data_type, len),
        },
    }
}

fn numbers(rng: &mut Rng, ty: &DataType, scalar: Scalar, len: usize) -> (ArrayRef, Vec<Value>) {
    let numbers: Vec<_> = (0..len).map(|_| Literal::number(scalar, rng.i64(1..100))).collect();
    let bytes = numbers.iter().flat_map(|it| it.bits().to_le_bytes()[..scalar.size()].to_vec());
    let data = ArrayData::builder(ty.clone()).len(len).add_buffer(Buffer::from_iter(bytes));
    let array = make_array(data.align_buffers(true).build().unwrap());
    (array, numbers.into_iter().map(Value::from).collect())
}

fn texts(rng: &mut Rng, data_type: &DataType, len: usize) -> (ArrayRef, Vec<Value>) {
    let text = |_| match data_type {
        DataType::FixedSizeBinary(size) => (0..*size).map(|_| rng.alphabetic()).collect(),
        _ => {
            (0..rng.usize(..16)).map(|_| rng.choice(['a', 'b', 'c', 'ñ', '\0']).unwrap()).collect()
        }
    };
    let texts: Vec<String> = (0..len).map(text).collect();
    // Small blocks give the views several buffers.
    let mut views = builder::StringViewBuilder::new().with_fixed_block_size(64);
    views.extend(texts.iter().map(Some));
    let array: ArrayRef = match data_type {
        DataType::Utf8 => Arc::new(StringArray::from_iter_values(&texts)),
        DataType::LargeUtf8 => Arc::new(LargeStringArray::from_iter_values(&texts)),
        DataType::Utf8View => Arc::new(views.finish()),
        DataType::Binary => Arc::new(BinaryArray::from_iter_values(&texts)),
        DataType::LargeBinary => Arc::new(LargeBinaryArray::from_iter_values(&texts)),
        DataType::BinaryView => Arc::new(views.finish().to_binary_view()),
        _ => Arc::new(FixedSizeBinaryArray::new(3, texts.concat().into_bytes().into(), None)),
    };
    let value = |text: String| match data_type.is_string() {
        true => Value::Str(text.into_bytes()),
        false => Value::Vec(text.bytes().map(Value::from).collect()),
    };
    (array, texts.into_iter().map(value).collect())
}

fn case(seed: u64, has_dictionaries: bool) -> (Field, ArrayRef, Vec<Value>) {
    let mut rng = Rng::with_seed(seed);
    let field = random_field(&mut rng, seed as usize % 4, has_dictionaries);
    let len = rng.choice([0, 1, 7, 70, 300]).unwrap();
    let (array, rows) = random_array(&mut rng, &field, len);
    (field, array, rows)
}

fn value(object: &Object) -> Value {
    object.evaluate().unwrap().view().to_value()
}

#[test]
fn rows_are_read_in_any_order() {
    for seed in 0..120 {
        let (field, array, mut rows) = case(seed, true);
        let imported = arrow::import_as(&array, &field).unwrap();
        drop(array);
        let mut code = "|v| v";
        if seed % 3 == 0 {
            code = "|v| map(rangeiter(0L, len(v), 1L), |i| lookup(v, len(v) - 1L - i))";
            rows.reverse();
        }
        assert_eq!(value(&apply(code, &imported)), Value::Vec(rows), "seed {seed}: {field}");
    }
}

fn exported(rows: &Object, field: &Field) -> ArrayRef {
    let array = arrow::export_as(rows, field).unwrap();
    array.to_data().validate_full().unwrap();
    array
}

#[test]
fn arrays_come_back_in_their_own_buffers() {
    for seed in 1000..1100 {
        let (field, mut array, _) = case(seed, false);
        let mut rows = arrow::import_as(&array, &field).unwrap();
        if seed % 3 == 0 {
            rows = apply("|v| slice(map(v, |row| row), 3L, 60L)", &rows);
            let start = array.len().min(3);
            array = array.slice(start, (array.len() - start).min(60));
        }
        let exported = exported(&rows, &field);
        assert_eq!(&exported, &array, "seed {seed}: {field}");
        if !array.is_empty() {
            assert_same_buffers(&exported.to_data(), &array.to_data());
        }
    }
}

/// A field for the same rows, with other offsets or views.
fn other_layout(rng: &mut Rng, field: &Field) -> Field {
    use DataType::*;
    let data_type = match field.data_type() {
        Utf8 | LargeUtf8 | Utf8View => rng.choice([Utf8, LargeUtf8, Utf8View]).unwrap(),
        Binary | LargeBinary | BinaryView => rng.choice([Binary, LargeBinary, BinaryView]).unwrap(),
        List(item) | LargeList(item) => {
            rng.choice([List, LargeList]).unwrap()(other_layout(rng, item).into())
        }
        FixedSizeList(item, size) => FixedSizeList(other_layout(rng, item).into(), *size),
        Struct(fields) => Struct(fields.iter().map(|field| other_layout(rng, field)).collect()),
        Dictionary(_, values) => *values.clone(),
        other => other.clone(),
    };
    field.clone().with_data_type(data_type)
}

fn children<'d>(
    found: &'d ArrayData,
    own: &'d ArrayData,
) -> impl Iterator<Item = (&'d ArrayData, &'d ArrayData)> {
    found.child_data().iter().zip(own.child_data())
}

/// Whether views became offsets, for which their bytes had to be gathered.
fn lost_views(found: &ArrayData, own: &ArrayData) -> bool {
    let had_views = matches!(own.data_type(), DataType::Utf8View | DataType::BinaryView);
    (had_views && found.data_type() != own.data_type())
        || children(found, own).any(|(found, own)| lost_views(found, own))
}

/// That all but the offsets and the views lies in the buffers of `own`.
fn assert_same_items(found: &ArrayData, own: &ArrayData) {
    use DataType::*;
    let items = match own.data_type() {
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => 1,
        List(_) | LargeList(_) => 1,
        _ => 0,
    };
    children(found, own).for_each(|(found, own)| assert_same_items(found, own));
    for buffer in found.buffers()[items..].iter().filter(|buffer| !buffer.is_empty()) {
        assert!(own.buffers().iter().any(|own| own.as_ptr_range().contains(&buffer.as_ptr())));
    }
}

#[test]
fn other_offsets_and_views_share_the_items() {
    let mut shared = 0;
    for seed in 2000..2080 {
        let (own, array, rows) = case(seed, false);
        let field = other_layout(&mut Rng::with_seed(seed), &own);
        let exported = exported(&arrow::import_as(&array, &own).unwrap(), &field);
        if !array.is_empty() && !lost_views(&exported.to_data(), &array.to_data()) {
            assert_same_items(&exported.to_data(), &array.to_data());
            shared += 1;
        }
        drop(array);
        let read = value(&arrow::import_as(&exported, &field).unwrap());
        assert_eq!(read, Value::Vec(rows), "seed {seed}: {own} as {field}");
    }
    assert!(shared > 40, "{shared}");
}

#[test]
fn computed_rows_leave_in_any_layout() {
    for seed in 3000..3090 {
        let (own, array, mut rows) = case(seed, true);
        let code = match seed % 3 {
            0 => {
                rows.reverse();
                "|v| map(rangeiter(0L, len(v), 1L), |i| lookup(v, len(v) - 1L - i))"
            }
            1 => {
                rows = rows.into_iter().step_by(3).collect();
                "|v| result(for(v, appender, |b, i, row| if(i % 3L == 0L, merge(b, row), b)))"
            }
            _ => {
                rows.drain(..rows.len() / 4);
                "|v| slice(v, len(v) / 4L, -1L)"
            }
        };
        let computed = apply(code, &arrow::import_as(&array, &own).unwrap());
        if seed % 5 == 0 {
            computed.evaluate().unwrap();
        }
        let field = other_layout(&mut Rng::with_seed(seed), &own);
        let exported = exported(&computed, &field);
        drop((array, computed));
        let read = value(&arrow::import_as(&exported, &field).unwrap());
        assert_eq!(read, Value::Vec(rows), "seed {seed}: {own} as {field}");
    }
}
