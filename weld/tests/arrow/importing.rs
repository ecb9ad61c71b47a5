//! That arrays are read in place, and which are refused.

use std::sync::Arc;

use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use weld::arrow::array::types::{Int8Type, Int32Type};
use weld::arrow::array::*;
use weld::arrow::schema::{DataType, Field};
use weld::arrow::{import, import_as};
use weld::{Context, ErrorKind, Object, Settings, Slice, Str};

use crate::{apply, field, text};

const ROWS: usize = 300_000;

fn refusal(outcome: Result<Object, weld::Error>) -> String {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Signature);
    error.message().into()
}

#[test]
fn numbers_text_and_lists_point_into_the_array() {
    let numbers = Float64Array::from(vec![1.0, 2.0, 3.0]).slice(1, 2);
    let imported = import(&numbers).unwrap();
    let read: &[f64] = imported.value().expect("it is data").get().unwrap();
    assert_eq!(read.as_ptr_range(), numbers.values().as_ptr_range());

    let words = ["short", "longer than twelve bytes"];
    let (offsets, views) =
        (StringArray::from(words.to_vec()), StringViewArray::from(words.to_vec()));
    for (array, own) in [
        (&offsets as &dyn Array, offsets.iter().collect::<Vec<_>>()),
        (&views, views.iter().collect()),
    ] {
        let imported = import(array).unwrap();
        let read: &[Str] = imported.evaluate().unwrap().get().unwrap();
        let starts = read.iter().map(|text| text.as_bytes().as_ptr());
        assert!(starts.eq(own.iter().map(|text| text.unwrap().as_ptr())));
    }

    let lists =
        ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)]), Some([Some(2)])]);
    let imported = import(&lists).unwrap();
    let read: &[Slice<i32>] = imported.evaluate().unwrap().get().unwrap();
    assert_eq!(read[1].as_ptr().cast(), lists.value(1).to_data().buffers()[0].as_ptr());
}

#[test]
fn the_array_lives_as_long_as_something_points_into_it() {
    let words = StringArray::from(vec!["a", "bc"]);
    let bytes = words.values().clone();
    let imported = import(&words).unwrap();
    drop(words);
    let (last, total) =
        (apply("|v| lookup(v, 1L)", &imported), apply("|v| len(flatten(v))", &imported));
    drop(imported);
    assert_eq!((text(&last).as_str(), text(&total).as_str()), ("\"bc\"", "3"));
    assert_eq!(bytes.strong_count(), 2);
    drop(last);
    assert_eq!(bytes.strong_count(), 1);
}

/// Each layout, with the code of a number for a `row` of it. That number is 1 for every third row,
/// and 0 for the others.
fn layouts() -> Vec<(Object<'static>, &'static str)> {
    let flags = || (0..ROWS + 3).map(|row| row % 3 == 0);
    let words = || flags().map(|flag| if flag { "more than twelve bytes" } else { "few" });
    let known = || flags().map(|flag| flag.then_some(1));
    let (long, valid) = ("i64(len(row) > 3L)", "i64(row.$0)");
    let pair = RecordBatch::try_from_iter([
        ("flag", Arc::new(BooleanArray::from_iter(flags())) as ArrayRef),
        ("word", Arc::new(StringArray::from_iter_values(words()))),
    ]);
    let lists = flags().map(|flag| Some(vec![Some(1); 4 * usize::from(flag)]));
    let arrays: [(ArrayRef, _); 9] = [
        (Arc::new(BooleanArray::from_iter(flags())), "i64(row)"),
        (Arc::new(Int32Array::from_iter(known())), "i64(row.$1)"),
        (Arc::new(StringArray::from_iter_values(words())), long),
        (Arc::new(LargeBinaryArray::from_iter_values(words())), long),
        (Arc::new(StringViewArray::from_iter_values(words())), long),
        (Arc::new(StringViewArray::from_iter(known().map(|it| it.map(|_| "x")))), valid),
        (Arc::new(DictionaryArray::<Int8Type>::from_iter(words())), long),
        (Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists)), long),
        (Arc::new(StructArray::from(pair.unwrap())), valid),
    ];
    let read = |(array, number): (ArrayRef, _)| {
        let array = array.slice(3, ROWS);
        let imported = match array.null_count() {
            0 => import(&array),
            _ => import_as(&array, &field(array.data_type().clone(), true)),
        };
        (imported.unwrap(), number)
    };
    arrays.into_iter().map(read).collect()
}

#[test]
fn no_layout_is_stored_for_its_readers() {
    let third = ROWS as i64 / 3;
    let count = "dictmerger[?, i64, +], |b, i, row| merge(b, {row, 1L})";
    // Each use, with its loops and its value.
    let uses = [
        ("len(v)".into(), 0, ROWS as i64),
        ("number(lookup(v, 9L))".into(), 0, 1),
        ("sum(map(v, number)) + len(filter(v, |row| number(row) == 0L))".into(), 1, ROWS as i64),
        (
            "let n = sum(map(v, number)); sum(map(v, |row| n * number(row)))".into(),
            2,
            third * third,
        ),
        (
            "sum(map(rangeiter(0L, 9L * len(v), 9L), |i| number(lookup(v, i % len(v)))))".into(),
            1,
            ROWS as i64,
        ),
        (format!("lookup(result(for(v, {count})), lookup(v, 0L))"), 1, third),
    ];
    // Less than a byte for each row.
    let tight =
        Context::with_settings(Settings { memory_limit: Some(ROWS / 2), ..Settings::default() });
    for (column, number) in layouts() {
        for (code, loops, expected) in &uses {
            let result = apply(&format!("macro number(row) = {number}; |v| {code}"), &column);
            let explanation = result.explain().unwrap();
            let fusion = &explanation.programs[0].fusion;
            assert!(fusion.loops.len() == *loops && fusion.stored.is_empty(), "{explanation}");
            let value =
                result.evaluate_in(&tight).unwrap_or_else(|error| panic!("{explanation}{error}"));
            assert_eq!(value.get::<i64>().unwrap(), *expected, "{explanation}");
        }
        let outside = apply("|v| lookup(v, len(v))", &column).evaluate().unwrap_err();
        assert_eq!(outside.message(), format!("index {ROWS} is outside a vector of length {ROWS}"));
    }
}

#[test]
fn lists_of_text_are_read_without_being_stored() {
    let words = StringArray::from_iter_values((0..ROWS).map(|row| ["a", "bc"][row % 2]));
    let offsets = OffsetBuffer::from_repeated_length(3, ROWS / 3);
    let lists = ListArray::new(field(DataType::Utf8, false).into(), offsets, Arc::new(words), None);
    let total =
        apply("|v| sum(map(v, |row| sum(map(row, |word| len(word)))))", &import(&lists).unwrap());
    let explanation = total.explain().unwrap();
    assert!(explanation.programs[0].fusion.stored.is_empty(), "{explanation}");
    assert_eq!(text(&total), (ROWS / 2 * 3).to_string());
}

#[test]
fn a_null_needs_a_nullable_field() {
    let ages = Int32Array::from(vec![Some(1), Some(2), None]);
    let advice = "; read it with a nullable field";
    assert_eq!(refusal(import(&ages)), format!("the Arrow array has a null in row 2{advice}"));
    assert_eq!(text(&import(&ages.slice(0, 2)).unwrap()), "[1, 2]");

    let age = Arc::new(Field::new("age", DataType::Int32, true));
    let people = |valid: [bool; 3]| {
        let nulls = Some(NullBuffer::from(&valid));
        StructArray::new([age.clone()].into(), vec![Arc::new(ages.clone())], nulls)
    };
    let strict =
        field(DataType::Struct([Field::new("age", DataType::Int32, false)].to_vec().into()), true);
    let message = refusal(import_as(&people([false, true, true]), &strict));
    assert_eq!(message, format!("the Arrow array `column.age` has a null in row 2{advice}"));
    let hidden = import_as(&people([false, true, false]), &strict).unwrap();
    assert_eq!(text(&hidden), "[{false, {0}}, {true, {2}}, {false, {0}}]");

    let lists = ListArray::new(age, OffsetBuffer::from_lengths([2, 1]), Arc::new(ages), None);
    assert!(refusal(import(&lists)).contains("`age` has a null in row 2"));
    assert_eq!(text(&import(&lists.slice(0, 1)).unwrap()), "[[1, 2]]");
}

#[test]
fn a_key_that_names_a_null_is_a_null() {
    let values = Arc::new(StringArray::from(vec![Some("a"), None]));
    let array = DictionaryArray::<Int8Type>::new(vec![Some(0), Some(1), None].into(), values);
    assert!(refusal(import(&array)).contains("has a null in row 1"));
    assert_eq!(text(&import(&array.slice(0, 1)).unwrap()), r#"["a"]"#);
    let flagged = import_as(&array, &field(array.data_type().clone(), true)).unwrap();
    assert_eq!(text(&flagged), r#"[{true, "a"}, {false, ""}, {false, ""}]"#);
}

#[test]
fn a_value_that_no_key_names_may_hold_a_null() {
    let lists = [Some([Some(1)]), Some([None]), Some([Some(3)])];
    let values = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists));
    let array = DictionaryArray::<Int8Type>::new(vec![2, 0, 1].into(), values);
    assert_eq!(text(&import(&array.slice(0, 2)).unwrap()), "[[3], [1]]");
    assert!(refusal(import(&array)).contains("`item` has a null in row 1"));
}

/// Such arrays come through the C data interface, which checks nothing.
#[test]
fn malformed_arrays_are_refused() {
    let bytes = || Buffer::from(b"thirteen bytes and more");
    let view =
        |size: u128, buffer: u128, start: u128| vec![size | buffer << 64 | start << 96].into();
    // SAFETY: nothing but `import` reads these arrays.
    let arrays: [(ArrayRef, &str); 7] = unsafe {
        let offsets = |all: [i32; 3]| OffsetBuffer::new_unchecked(all.to_vec().into());
        let texts = |all| Arc::new(StringArray::new_unchecked(offsets(all), bytes(), None));
        let views = |view| Arc::new(StringViewArray::new_unchecked(view, [bytes()].into(), None));
        [
            (texts([0, 5, 2]), "row 1 lies outside"),
            (texts([0, -1, 2]), "row 0 lies outside"),
            (texts([0, 1 << 30, 2]), "row 0 lies outside"),
            (texts([0, 2, 24]), "24"),
            (views(view(13, 1, 0)), "row 0 lies outside"),
            (views(view(13, 0, 11)), "row 0 lies outside"),
            (
                Arc::new(DictionaryArray::<Int8Type>::new_unchecked(
                    vec![1, -1].into(),
                    texts([0, 1, 2]),
                )),
                "row 1 lies outside",
            ),
        ]
    };
    for (array, flaw) in arrays {
        let message = refusal(import(&array));
        assert!(message.starts_with("the Arrow array is malformed: "), "{message}");
        assert!(message.contains(flaw), "{message}");
    }
}

#[test]
fn other_types_are_refused() {
    let decimals = Decimal128Array::from(vec![1]);
    assert_eq!(
        refusal(import(&decimals)),
        "the Arrow array has the unsupported type Decimal128(38, 10)"
    );
    let message = refusal(import_as(&Int8Array::from(vec![1]), &field(DataType::Int64, false)));
    assert_eq!(message, "the Arrow array `column` has type Int8, but its field says Int64");
    let deep = (0..70).fold(DataType::Int8, |item, _| DataType::new_list(item, false));
    assert_eq!(refusal(import(&new_empty_array(&deep))), "the Arrow array has more than 64 levels");
}
