//! That text, lists and imported buffers leave without a copy, and live just as long as they must.

use std::sync::Arc;

use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use weld::arrow::array::cast::AsArray;
use weld::arrow::array::types::{Float64Type, Int32Type};
use weld::arrow::array::*;
use weld::arrow::schema::{DataType, Field};
use weld::arrow::{export, export_all, export_as, import, import_as};
use weld::{Context, ErrorKind, Lazy, Object, Settings, Str};

use crate::{apply, assert_same_buffers, field};

/// Enough for several threads. Every length up to 40 bytes occurs, and only some parts are ASCII.
fn words() -> Vec<String> {
    let word = |row: usize| match row {
        9000..10_000 => "x".repeat(row % 39) + "ñ",
        _ => format!("{row:05}").repeat(8)[..row % 41].to_owned(),
    };
    (0..30_000).map(word).collect()
}

fn exported(rows: &Object, data_type: DataType) -> ArrayRef {
    let array = export_as(rows, &field(data_type, false)).unwrap();
    array.to_data().validate_full().unwrap();
    array
}

/// The addresses of the rows that a view cannot hold itself.
fn long_rows<'t>(rows: impl IntoIterator<Item = Option<&'t str>>) -> Vec<*const u8> {
    rows.into_iter().flatten().filter(|row| row.len() > 12).map(str::as_ptr).collect()
}

type Reordering = (&'static str, fn(&mut Vec<&str>));

const REORDERINGS: [Reordering; 5] = [
    ("|v| v", |_| ()),
    ("|v| filter(v, |w| len(w) % 3L != 0L)", |rows| rows.retain(|row| row.len() % 3 != 0)),
    ("|v| sort(v, |a, b| compare(len(a), len(b)))", |rows| rows.sort_by_key(|row| row.len())),
    ("|v| map(rangeiter(1L, len(v) + 1L, 1L), |i| lookup(v, len(v) - i))", |rows| rows.reverse()),
    ("|v| slice(v, len(v) / 3L, -1L)", |rows| _ = rows.drain(..rows.len() / 3)),
];

#[test]
fn views_point_into_the_imported_array() {
    let (offsets, views) = (StringArray::from(words()), StringViewArray::from(words()));
    assert!(views.data_buffers().len() > 3);
    for (array, rows) in [
        (&offsets as &dyn Array, offsets.iter().flatten().collect::<Vec<_>>()),
        (&views, views.iter().flatten().collect()),
    ] {
        for (code, reorder) in REORDERINGS {
            let mut rows = rows.clone();
            reorder(&mut rows);
            let (rows, computed) =
                (rows.into_iter().map(Some), apply(code, &import(array).unwrap()));
            let views = exported(&computed, DataType::Utf8View);
            assert!(views.as_string_view().iter().eq(rows.clone()), "{code}");
            assert!(long_rows(views.as_string_view()) == long_rows(rows.clone()), "{code}");
            assert!(
                exported(&computed, DataType::Utf8).as_string::<i32>().iter().eq(rows),
                "{code}"
            );
        }
    }
}

#[test]
fn views_point_into_results_and_owned_text() {
    let text = "0123456789".repeat(5);
    let (start, owned) = (text.as_ptr(), Object::from_string(text));
    let views =
        exported(&apply("|t| [slice(t, 20L, 13L), slice(t, 5L, 14L)]", &owned), DataType::Utf8View);
    assert_eq!(long_rows(views.as_string_view()), [20, 5].map(|at| start.wrapping_add(at)));
    assert_eq!(views.as_string_view().data_buffers()[0].len(), 28, "it shows only what rows span");

    let made =
        apply("|n| map(rangeiter(0L, n, 1L), |i| i8(97L + i % 26L))", &Object::new(400_000i64));
    let start = made.evaluate().unwrap().get::<&[i8]>().unwrap().as_ptr().cast::<u8>();
    let rows = apply("|t| map(rangeiter(20L, len(t), 20L), |i| slice(t, i, 20L))", &made);
    let views = exported(&rows, DataType::Utf8View);
    drop((made, rows));
    let own = (20..400_000).step_by(20).map(|at| start.wrapping_add(at));
    assert!(long_rows(views.as_string_view()).into_iter().eq(own));
    assert_eq!(views.as_string_view().value(0), "uvwxyzabcdefghijklmn");
}

/// A run's memory has padding, other results and what earlier runs left, which a writer would save.
#[test]
fn views_show_nothing_of_a_result_but_their_rows() {
    const PRELUDE: &str = "macro upto(n) = rangeiter(0L, n, 1L);
        macro word(i) = map(upto(13L + i % 30L), |j| i8(97L + (i + j) % 26L));";
    for body in [
        "map(upto(n), |i| word(i))",
        "map(upto(n), |i| {word(i), [i, -1L, -1L]})",
        "filter(sort(map(upto(n), |i| word(i)), |a, b| compare(a, b)), |w| len(w) % 2L == 0L)",
        "tovec(result(for(upto(n), dictmerger[vec[i8], i64, +], |b, i, _| merge(b, {word(i), 1L}))))",
        "map(tovec(result(for(upto(n), groupbuilder[i64, i8], |b, i, _| merge(b, {i % 99L, 97c + i8(i % 99L % 2L)})))), |e| slice(e.$1, 1L, -1L))",
    ] {
        let made = apply(&format!("{PRELUDE} |n| {body}"), &Object::new(20_000i64));
        made.evaluate().unwrap();
        let is_pair = made.ty().element().unwrap().element().is_none();
        let rows = if is_pair { apply("|v| map(v, |r| r.$0)", &made) } else { made };
        let (views, offsets) =
            (exported(&rows, DataType::Utf8View), exported(&rows, DataType::Utf8));
        let (views, offsets) = (views.as_string_view(), offsets.as_string::<i32>());
        assert!(views.iter().eq(offsets), "{body}");
        let shown: usize = views.data_buffers().iter().map(Buffer::len).sum();
        assert_eq!(shown, offsets.value_data().len(), "{body}");
    }
}

#[test]
fn borrowed_text_is_copied_and_other_rows_are_not() {
    let (mut borrowed, imported) = (words().concat(), StringArray::from(words()));
    let code = "|v, t| map(v, |w| if(len(w) % 2L == 0L, w, slice(t, 0L, len(w))))";
    let mixed = Object::fragment(code, [&import(&imported).unwrap(), &Object::new(&borrowed)]);
    let views = exported(&mixed.unwrap(), DataType::Utf8View);
    let whole = apply("|t| [slice(t, 0L, 20L), slice(t, 20L, 20L)]", &Object::new(&borrowed));
    let offsets = exported(&whole, DataType::Utf8);
    drop(whole);

    let first = borrowed[..40].to_owned();
    borrowed.replace_range(..40, &"?".repeat(40));
    assert_eq!(offsets.as_string::<i32>().value_data(), first.as_bytes());
    for (row, own) in views.as_string_view().iter().flatten().zip(imported.iter().flatten()) {
        match own.len() {
            len if len % 2 == 1 => assert_eq!(row, &first[..len]),
            len => assert!(row == own && (len <= 12 || row.as_ptr() == own.as_ptr())),
        }
    }
}

#[test]
fn offsets_share_rows_that_lie_side_by_side() {
    let words = StringArray::from(words());
    let imported = import(&words).unwrap();
    for (code, first, len) in [
        ("|v| slice(v, len(v) / 3L, 10000L)", 10_000, 10_000),
        ("|v| filter(v, |w| len(w) < 100L)", 0, 30_000),
        (
            "|v| let t = map(v, |w| {len(w), w}); map(filter(t, |r| r.$0 >= 0L), |r| r.$1)",
            0,
            30_000,
        ),
    ] {
        let array = exported(&apply(code, &imported), DataType::Utf8);
        assert_eq!(array.as_string::<i32>(), &words.slice(first, len), "{code}");
        assert!(
            long_rows(array.as_string::<i32>()) == long_rows(&words.slice(first, len)),
            "{code}"
        );
    }
    // Each part of these lies side by side, but the whole does not.
    let swapped = apply("|v| flatten([slice(v, 8192L, 8192L), slice(v, 0L, 8192L)])", &imported);
    let wanted = words.iter().skip(8192).take(8192).chain(words.iter().take(8192));
    assert!(exported(&swapped, DataType::Utf8).as_string::<i32>().iter().eq(wanted));
}

#[test]
fn lists_share_the_numbers_that_their_rows_cut_up() {
    let squares = apply("|n| map(rangeiter(0L, n, 1L), |i| f64(i * i))", &Object::new(12i64));
    let own = squares.evaluate().unwrap().get::<&[f64]>().unwrap();
    let rows = |step| {
        let code = "|v, step| map(rangeiter(3L, 12L, step), |i| slice(v, i, 3L))";
        Object::fragment(code, [&squares, &Object::new(step)]).unwrap()
    };
    for data_type in [
        DataType::new_list(DataType::Float64, false),
        DataType::new_fixed_size_list(DataType::Float64, 3, false),
    ] {
        let items = |step: i64| {
            let lists = exported(&rows(step), data_type.clone()).to_data();
            make_array(lists.child_data()[0].clone()).as_primitive::<Float64Type>().values().clone()
        };
        assert_eq!(items(3).as_ptr_range(), own[3..].as_ptr_range());
        assert_eq!(items(6)[..], [9.0, 16.0, 25.0, 81.0, 100.0, 121.0]);
    }
}

fn lists() -> ListArray {
    let row = |row: i32| {
        (row % 5 != 0).then(move || (0..row % 4).map(move |it| (it != 1).then_some(it + row)))
    };
    ListArray::from_iter_primitive::<Int32Type, _, _>((0..40).map(row))
}

#[test]
fn columns_that_a_map_leaves_alone_keep_their_buffers() {
    let flags = BooleanArray::from_iter((0..40).map(|row| (row % 3 != 0).then_some(row % 2 == 0)));
    let columns: [(_, ArrayRef); 3] = [
        ("id", Arc::new(Int32Array::from_iter_values(0..40))),
        ("flag", Arc::new(flags)),
        ("list", Arc::new(lists())),
    ];
    let table = StructArray::from(RecordBatch::try_from_iter(columns).unwrap());
    let imported = import_as(&table, &field(table.data_type().clone(), false)).unwrap();
    let changed = apply("|t| map(t, |r| {r.$2, r.$0 + 1, r.$1})", &imported);
    let page = Object::fragment("|t, n| slice(t, 3L, n)", [&changed, &Object::new(30i64)]).unwrap();
    let fields = [2, 0, 1].map(|index| table.fields()[index].clone());
    let array = exported(&apply("|t| slice(t, 2L, -1L)", &page), DataType::Struct(fields.into()));

    let (columns, own) = (array.as_struct().columns(), table.slice(5, 28));
    assert_same_buffers(&columns[0].to_data(), &own.column(2).to_data());
    assert_same_buffers(&columns[2].to_data(), &own.column(1).to_data());
    assert!(columns[1].as_primitive::<Int32Type>().values().iter().copied().eq(6..34));
}

#[test]
fn typed_closures_leave_a_column_alone_too() {
    let words = StringArray::from(vec!["a", "bc", "def"]);
    let lazy = Lazy::<Vec<String>>::from_object(import(&words).unwrap()).unwrap();
    let same = lazy.zip(Lazy::new(&[1, 2, 3])).map(|(word, _)| word);
    assert_same_buffers(
        &exported(same.as_object().unwrap(), DataType::Utf8).to_data(),
        &words.to_data(),
    );
}

#[test]
fn rows_that_only_look_unchanged_are_computed() {
    let pairs = |values: [i32; 3]| {
        let column = |sign: i32| {
            Arc::new(Int32Array::from_iter([Some(sign * values[0]), None, Some(sign * values[2])]))
        };
        let batch = RecordBatch::try_from_iter([("a", column(1) as ArrayRef), ("b", column(-1))]);
        let table = StructArray::from(batch.unwrap());
        import_as(&table, &field(table.data_type().clone(), false)).unwrap()
    };
    let args = [pairs([1, 2, 3]), pairs([4, 5, 6])];
    for (body, wanted) in [
        ("map(v, |r| {r.$0.$0, r.$1.$1})", &[Some(-1), None, Some(-3)][..]),
        ("map(zip(v, w), |p| {p.$0.$0.$0, p.$1.$0.$1})", &[Some(4), None, Some(6)]),
        (
            "map(zip(slice(v, 0L, 2L), slice(v, 1L, 2L)), |p| {p.$0.$0.$0, p.$1.$0.$1})",
            &[Some(0), None],
        ),
        ("map(iter(v, 0L, 2L, 1L), |r| r.$0)", &[Some(1), None]),
        ("map(iter(v, 0L, 3L, 2L), |r| r.$1)", &[Some(-1), Some(-3)]),
        ("map(filter(v, |r| r.$0.$0), |r| r.$0)", &[Some(1), Some(3)]),
        (
            "result(for(v, merge(appender[{bool, i32}], {true, 9}), |b, i, r| merge(b, r.$0)))",
            &[Some(9), Some(1), None, Some(3)],
        ),
        ("map(slice(v, 5L, 1L), |r| r.$0)", &[]),
        ("map(v, |r| r.$0.$1)", &[Some(1), Some(0), Some(3)]),
    ] {
        let rows = Object::fragment(&format!("|v, w| {body}"), &args).unwrap();
        let array = export_as(&rows, &field(DataType::Int32, true)).unwrap();
        assert!(array.as_primitive::<Int32Type>().iter().eq(wanted.iter().copied()), "{body}");
    }
}

#[test]
fn sharing_hides_no_error() {
    let words = import(&StringArray::from(vec!["a", ""])).unwrap();
    let divided = apply("|v| map(map(v, |w| {w, 1L / len(w)}), |r| r.$0)", &words);
    assert_eq!(export(&divided).unwrap_err().kind(), ErrorKind::DivisionByZero);
    assert!(export(&apply("|v| slice(v, 0L, 1L)", &divided)).is_err());
    assert!(export(&apply("|v| let bad = slice(v, -1L, 1L); slice(v, 0L, 1L)", &words)).is_err());
    assert!(export(&apply("|v| slice(v, -1L, 1L)", &words)).is_err());
    assert!(export(&apply("|v| map(zip(v, [1]), |p| p.$0)", &words)).is_err());
}

#[test]
fn imported_text_that_is_not_utf8_never_leaves() {
    let layouts = [DataType::Utf8, DataType::LargeUtf8, DataType::Utf8View];
    for (len, flaw) in [(1, 0), (3, 1), (12, 11), (13, 12), (31, 20), (32, 31), (80, 79)] {
        let mut rows = vec![vec![b'a'; len]; 9000];
        rows[8500][flaw] = 0xff;
        let (offsets, views) =
            (BinaryArray::from_iter_values(&rows), BinaryViewArray::from_iter_values(&rows));
        for (data, layout) in [(offsets.to_data(), &layouts[0]), (views.to_data(), &layouts[2])] {
            for is_null in [false, true] {
                let nulls = NullBuffer::from_iter((0..9000).map(|row| row != 8500 || !is_null));
                let text = data.clone().into_builder().data_type(layout.clone()).nulls(Some(nulls));
                // SAFETY: only Weld reads it, as it would an array from C.
                let text = make_array(unsafe { text.build_unchecked() });
                let imported = import_as(&text, &field(layout.clone(), true)).unwrap();
                for layout in &layouts {
                    match export_as(&imported, &field(layout.clone(), true)) {
                        Ok(array) if is_null => array.to_data().validate_full().unwrap(),
                        Err(error) if !is_null => {
                            assert!(error.message().ends_with("row 8500 is not UTF-8"))
                        }
                        other => panic!("{len} bytes as {layout}: {other:?}"),
                    }
                }
            }
        }
    }
}

#[test]
fn what_is_malformed_under_a_null_is_left_behind() {
    let own = StringViewArray::from(vec!["longer than twelve bytes", "and so is this row"]);
    let views = vec![own.views()[0], own.views()[1] | 7 << 64];
    let nulls = Some(NullBuffer::from(vec![true, false]));
    // SAFETY: the view without a buffer is a null, which nothing reads.
    let array =
        unsafe { StringViewArray::new_unchecked(views.into(), own.data_buffers().clone(), nulls) };
    let nullable = field(DataType::Utf8View, true);
    let views = export_as(&import_as(&array, &nullable).unwrap(), &nullable).unwrap();
    views.to_data().validate_full().unwrap();
    assert_eq!(long_rows(views.as_string_view()), [own.value(0).as_ptr()]);
}

#[test]
fn an_array_keeps_its_bytes_whatever_is_dropped_first() {
    let text = ["longer than twelve bytes", "short", "and so is this row"];
    for (code, data_type, rows) in [
        ("|v| v", DataType::Utf8, &text[..]),
        ("|v| v", DataType::Utf8View, &text),
        ("|v| filter(v, |w| len(w) < 20L)", DataType::LargeUtf8, &text[1..]),
        ("|v| filter(v, |w| len(w) < 20L)", DataType::Utf8View, &text[1..]),
    ] {
        for seed in 0..24 {
            let bytes = Buffer::from(text.concat().into_bytes());
            let source = StringArray::new(
                OffsetBuffer::from_lengths(text.map(str::len)),
                bytes.clone(),
                None,
            );
            let (imported, context) = (import(&source).unwrap(), Context::new());
            let computed = apply(code, &imported);
            let array = export_all([(&computed, &field(data_type.clone(), false))], &context)
                .unwrap()
                .remove(0);

            let mut owners: Vec<Box<dyn std::any::Any>> =
                vec![Box::new(source), Box::new(imported), Box::new(computed), Box::new(context)];
            for left in (1..=4).rev() {
                // The digits of the seed in the factorial system name each order once.
                drop(owners.remove(seed / (1..left).product::<usize>() % left));
                let read = import(&array).unwrap();
                let read: &[Str] = read.evaluate().unwrap().get().unwrap();
                assert!(
                    read.iter().map(|row| row.as_bytes()).eq(rows.iter().map(|row| row.as_bytes()))
                );
            }
            assert!(bytes.strong_count() > 1, "{code} as {data_type} is shared");
            drop(array);
            assert_eq!(bytes.strong_count(), 1);
        }
    }
}

#[test]
fn an_array_keeps_no_text_that_it_does_not_point_into() {
    let words = StringArray::from(vec!["short", "longer than twelve bytes", "brief"]);
    let bytes = words.values().clone();
    let short = apply("|v| filter(v, |w| len(w) < 9L)", &import(&words).unwrap());
    let arrays = [DataType::Utf8, DataType::Utf8View].map(|layout| exported(&short, layout));
    drop((words, short));
    assert_eq!((bytes.strong_count(), arrays.map(|array| array.len())), (1, [2, 2]));
}

#[test]
fn only_gathered_bytes_count_against_the_memory_limit() {
    let text = Object::from_string("x".repeat(1_000_000));
    let repeated = apply("|t| map(rangeiter(0L, 100L, 1L), |i| t)", &text);
    let context =
        Context::with_settings(Settings { memory_limit: Some(500_000), ..Settings::default() });
    let export = |layout| export_all([(&repeated, &Field::new("", layout, false))], &context);
    assert_eq!(export(DataType::Utf8).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(export(DataType::Utf8View).unwrap()[0].len(), 100);
}

#[test]
fn a_slice_of_an_import_takes_no_memory() {
    let words = StringArray::from(words());
    let page =
        Object::fragment("|v, n| slice(v, n, n)", [&import(&words).unwrap(), &Object::new(9i64)]);
    let context =
        Context::with_settings(Settings { memory_limit: Some(50_000), ..Settings::default() });
    let arrays = export_all([(&page.unwrap(), &field(DataType::Utf8, false))], &context).unwrap();
    assert_same_buffers(&arrays[0].to_data(), &words.slice(9, 9).to_data());
}
