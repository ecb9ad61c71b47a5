//! That arrays share the memory of results, and which are refused.

use weld::arrow::array::cast::AsArray;
use weld::arrow::array::types::{Float64Type, Int32Type};
use weld::arrow::array::{Array, Float64Array, RecordBatch, StructArray};
use weld::arrow::schema::{DataType, Field};
use weld::arrow::{export, export_all, export_as, import};
use weld::{Context, ErrorKind, Object, Settings};

use crate::{apply, field, text};

fn value(code: &str) -> Object<'static> {
    Object::fragment(code, []).unwrap()
}

#[test]
fn numbers_are_the_memory_of_the_result() {
    let prices = vec![1.0; 1000];
    let doubled = apply("|v| map(v, |x| x + x)", &Object::new(&prices));
    let array = export(&doubled).unwrap();
    let own = doubled.value().expect("it was evaluated").get::<&[f64]>().unwrap().as_ptr();
    drop(doubled);
    drop(prices);
    let values = array.as_primitive::<Float64Type>().values();
    assert_eq!((values.as_ptr(), &values[..]), (own, &[2.0; 1000][..]));
}

#[test]
fn only_borrowed_numbers_are_copied() {
    let start = |vector: &Object| {
        let array = export(&apply("|v| slice(v, 1L, 2L)", vector)).unwrap();
        assert_eq!(array.as_primitive::<Float64Type>().values(), &[2.0, 3.0]);
        array.as_primitive::<Float64Type>().values().as_ptr()
    };
    let array = Float64Array::from(vec![1.0, 2.0, 3.0]);
    assert_eq!(start(&import(&array).unwrap()), &raw const array.values()[1]);
    assert_ne!(start(&Object::new(&array.values()[..])), &raw const array.values()[1]);
}

#[test]
fn the_rows_of_a_table_are_never_stored() {
    let rows = "|n| map(filter(rangeiter(0L, n, 1L), |i| i % 2L == 0L), |i|
        {i32(i), {i % 4L == 0L, slice(\"abc\": str, i % 3L, 1L)}, i > 2L})";
    let table = apply(rows, &Object::new(2_000_000i64));
    let fields = [
        Field::new("id", DataType::Int32, false),
        Field::new("letter", DataType::Utf8, true),
        Field::new("late", DataType::Boolean, false),
    ];
    // The rows alone would take all of this. On one thread, filtered columns always grow alike.
    let limit =
        Settings { memory_limit: Some(40_000_000), threads: Some(1), ..Settings::default() };
    let table_field = Field::new_struct("", fields.to_vec(), false);
    let arrays = export_all([(&table, &table_field)], &Context::with_settings(limit)).unwrap();
    let batch = RecordBatch::from(arrays[0].as_struct());
    assert_eq!(batch.num_rows(), 1_000_000);
    let first = import_rows(batch.slice(0, 3).into());
    assert_eq!(
        first,
        r#"[{0, {true, "a"}, false}, {2, {false, ""}, false}, {4, {true, "b"}, true}]"#
    );
}

fn import_rows(rows: StructArray) -> String {
    text(&weld::arrow::import_as(&rows, &field(rows.data_type().clone(), false)).unwrap())
}

#[test]
fn the_default_layout_has_no_nulls_and_long_offsets() {
    let array = export(&value(r#"[{true, ["a": str]}]"#)).unwrap();
    let words = DataType::new_large_list(DataType::LargeUtf8, false);
    let fields = vec![Field::new("0", DataType::Boolean, false), Field::new("1", words, false)];
    assert_eq!(array.data_type(), &DataType::Struct(fields.into()));
}

#[test]
fn a_map_is_a_list_of_its_entries() {
    let (key, number) = (Field::new("k", DataType::Utf8, false), field(DataType::Int32, false));
    let map = Field::new_map("", "entries", key, number, false, false);
    let rows = value(r#"[[{"a": str, 1}, {"b", 2}], []]"#);
    let array = export_as(&rows, &map).unwrap();
    assert_eq!(array.as_map().value_offsets(), [0, 2, 2]);
    assert_eq!(text(&import(&array).unwrap()), text(&rows));
}

#[test]
fn a_nullable_field_takes_plain_values_too() {
    let array = export_as(&value("[1, 2]"), &field(DataType::Int32, true)).unwrap();
    assert!(array.as_primitive::<Int32Type>().iter().eq([Some(1), Some(2)]));
}

#[test]
fn a_nullable_struct_may_start_with_a_bool() {
    let fields = vec![field(DataType::Boolean, true), field(DataType::Int32, true)];
    let pair = field(DataType::Struct(fields.into()), true);
    for (code, nulls) in [("[{false, 1}]", 0), ("[{false, {true, 1}}]", 1)] {
        assert_eq!(export_as(&value(code), &pair).unwrap().null_count(), nulls, "{code}");
    }
}

#[test]
fn text_must_be_utf8() {
    // Together the two halves are valid.
    let halves = value(r#"let s = "ñ": str; [slice(s, 0L, 1L), slice(s, 1L, 1L)]"#);
    let hidden = apply("|v| map(v, |half| {false, half})", &halves);
    for data_type in [DataType::Utf8, DataType::LargeUtf8, DataType::Utf8View] {
        let error = export_as(&halves, &field(data_type.clone(), false)).unwrap_err();
        assert!(error.message().starts_with("the Arrow array `column` cannot be made"), "{error}");
        assert_eq!(export_as(&hidden, &field(data_type, true)).unwrap().null_count(), 2);
    }
    let bytes = export_as(&halves, &field(DataType::Binary, false)).unwrap();
    assert_eq!(bytes.as_binary::<i32>().value(1), [0xb1]);
}

#[test]
fn what_does_not_fit_is_refused() {
    let refusal = |code: &str, data_type: DataType| {
        let error = export_as(&value(code), &field(data_type, false)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Signature);
        error.message().strip_prefix("the Arrow array `column` of ").unwrap().to_owned()
    };
    assert_eq!(refusal("[1]", DataType::Int64), "Int64 cannot be made of vec[i32]");
    assert_eq!(refusal("1", DataType::Int32), "Int32 cannot be made of i32");
    assert_eq!(refusal("[{true, 1}]", DataType::Int32), "Int32 cannot be made of vec[{bool, i32}]");
    assert_eq!(
        refusal(r#"["ab", "c", "def"]"#, DataType::FixedSizeBinary(2)),
        "FixedSizeBinary(2) cannot hold row 1, which has another size"
    );
    let error = export(&value("[result(groupbuilder[i32, i32])]")).unwrap_err();
    assert_eq!(error.message(), "vec[dict[i32, vec[i32]]] cannot be an Arrow array");
}

#[test]
#[ignore = "takes several GB of memory"]
fn more_than_2_gib_of_text_needs_long_offsets_or_views() {
    let digits = "0123456789".repeat(100_001);
    let code = "|text| map(rangeiter(0L, 2200L, 1L), |i| slice(text, i % 10L, 1000000L))";
    let rows = apply(code, &Object::new(&digits));
    let error = export_as(&rows, &field(DataType::Utf8, false)).unwrap_err();
    assert!(error.message().ends_with("cannot hold 2200000000 items; use a large type"), "{error}");
    let views = export_as(&rows, &field(DataType::Utf8View, false)).unwrap();
    for (row, text) in views.as_string_view().iter().enumerate() {
        assert!(text == Some(&digits[row % 10..][..1_000_000]), "row {row}");
    }
}
