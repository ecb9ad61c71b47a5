//! Programs on Arrow arrays, against the same programs on vectors in Weld's own layout.

use std::cell::LazyCell;
use std::sync::Arc;

use criterion::Criterion;
use fastrand::Rng;
use weld::Object;
use weld::arrow::array::types::Float64Type;
use weld::arrow::array::*;
use weld::arrow::schema::{DataType, Field};
use weld::arrow::{export_as, import_as};

const ROWS: usize = 4_000_000;

const COUNT_WORDS: &str =
    "|v| result(for(v, dictmerger[str, i64, +], |b, i, w| merge(b, {w, 1L})))";

const NINE_IN_TEN: &str =
    "|v| result(for(v, appender, |b, i, row| if(i % 10L != 0L, merge(b, row), b)))";

/// A name, an array, and a program that reads it.
type Case = (&'static str, fn(&mut Rng) -> ArrayRef, &'static str);

const CASES: [Case; 5] = [
    (
        "booleans",
        |rng| Arc::new(BooleanArray::from_iter((0..ROWS).map(|_| rng.bool()))),
        "|v| len(filter(v, |flag| flag))",
    ),
    (
        "nullable",
        |rng| {
            Arc::new(Float64Array::from_iter(
                (0..ROWS).map(|_| Some(rng.f64()).filter(|&x| x > 0.1)),
            ))
        },
        "|v| sum(map(filter(v, |x| x.$0), |x| x.$1))",
    ),
    ("offsets", |rng| Arc::new(StringArray::from_iter_values(words(rng))), COUNT_WORDS),
    ("views", |rng| Arc::new(StringViewArray::from_iter_values(words(rng))), COUNT_WORDS),
    ("lists", lists, "|v| sum(map(v, |row| sum(row) * f64(len(row))))"),
];

/// A thousand different ones, of 1 to 18 bytes.
fn words(rng: &mut Rng) -> impl Iterator<Item = String> {
    (0..ROWS).map(|_| rng.usize(..1000)).map(|word| "x".repeat(word % 16) + &word.to_string())
}

fn lists(rng: &mut Rng) -> ArrayRef {
    let rows = (0..ROWS).map(|_| Some(vec![Some(1.0); rng.usize(..8)]));
    let (_, offsets, items, _) =
        ListArray::from_iter_primitive::<Float64Type, _, _>(rows).into_parts();
    let item = Field::new_list_field(items.data_type().clone(), false);
    Arc::new(ListArray::new(item.into(), offsets, items, None))
}

pub fn layouts(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("arrow");
    group.sample_size(10);
    for (name, array, code) in CASES {
        let array = LazyCell::new(|| array(&mut Rng::with_seed(0)));
        let field =
            LazyCell::new(|| Field::new(name, array.data_type().clone(), array.null_count() > 0));
        let import = || import_as(&*array, &field).expect("the array is valid");
        let stored = LazyCell::new(|| Object::from(import().evaluate().expect("it runs").clone()));
        let imported = LazyCell::new(import);
        let run = |rows: &Object| {
            Object::fragment(code, [rows]).expect("it compiles").evaluate().expect("it runs");
        };
        let export = |code: &str, rows: &Object, field: &Field| {
            let rows = Object::fragment(code, [rows]).expect("it compiles");
            export_as(&rows, field).expect("it fits");
        };
        let views = Field::new(name, DataType::Utf8View, false);
        let works: [(&str, &dyn Fn()); _] = [
            ("import", &|| drop(import())),
            ("in_place", &|| run(&imported)),
            ("plain", &|| run(&stored)),
            ("export_unchanged", &|| drop(export_as(&imported, &field).expect("it fits"))),
            ("export_slice", &|| export("|v| slice(v, 1L, 2000000L)", &imported, &field)),
            ("export_stored", &|| drop(export_as(&stored, &field).expect("it fits"))),
            ("export_filtered", &|| export(NINE_IN_TEN, &imported, &field)),
        ];
        let as_views: [(&str, &dyn Fn()); _] = [
            ("export_unchanged_as_views", &|| drop(export_as(&imported, &views).expect("it fits"))),
            ("export_filtered_as_views", &|| export(NINE_IN_TEN, &imported, &views)),
        ];
        for (step, work) in
            works.into_iter().chain(as_views.into_iter().filter(|_| name == "offsets"))
        {
            group.bench_function(format!("{name}/{step}"), |bencher| {
                work();
                bencher.iter(work);
            });
        }
    }
    group.finish();
}
