//! The rate at which each builder takes rows, with all threads.

use criterion::{Criterion, Throughput};
use weld::{Context, Input, Module};

const ROWS: usize = 4_000_000;
const FEW: i64 = 100;
const MANY: i64 = 1_000_000;

const VECMERGER: &str = "vecmerger[f64, +](map(rangeiter(0L, range, 1L), |key| 0.0))";
/// To a dictionary, any vector of integers is text.
const SHORT_TEXT: &str = "merge(b, {slice(keys, i, 1L), row.$1})";
const LONG_TEXT: &str = "merge(b, {[row.$0, -row.$0, row.$0], row.$1})";

/// A name, the range of the keys, a builder, and what the loop does with a row of key and value.
const CASES: [(&str, i64, &str, &str); 12] = [
    ("merger", FEW, "merger[f64, +]", "merge(b, row.$1)"),
    ("vecbuilder/every_row", FEW, "vecbuilder[f64]", "merge(b, row.$1 * 2.0)"),
    ("vecbuilder/half", FEW, "vecbuilder[f64]", "if(row.$1 < 0.5, merge(b, row.$1), b)"),
    ("dictmerger/few_keys", FEW, "dictmerger[i64, f64, +]", "merge(b, row)"),
    ("dictmerger/many_keys", MANY, "dictmerger[i64, f64, +]", "merge(b, row)"),
    ("dictmerger/many_short_texts", MANY, "dictmerger[vec[i64], f64, +]", SHORT_TEXT),
    ("dictmerger/many_long_texts", MANY, "dictmerger[vec[i64], f64, +]", LONG_TEXT),
    ("groupbuilder/few_keys", FEW, "groupbuilder[i64, f64]", "merge(b, row)"),
    ("groupbuilder/many_keys", MANY, "groupbuilder[i64, f64]", "merge(b, row)"),
    ("groupbuilder/many_short_texts", MANY, "groupbuilder[vec[i64], f64]", SHORT_TEXT),
    ("vecmerger/few_keys", FEW, VECMERGER, "merge(b, row)"),
    ("vecmerger/many_keys", MANY, VECMERGER, "merge(b, row)"),
];

pub fn each(criterion: &mut Criterion) {
    let mut random = fastrand::Rng::with_seed(0);
    let values: Vec<f64> = (0..ROWS).map(|_| random.f64()).collect();
    let mut group = criterion.benchmark_group("builder");
    group.sample_size(20).throughput(Throughput::Elements(ROWS as u64));
    for (name, range, builder, body) in CASES {
        let module = Module::compile(&format!(
            "|keys: vec[i64], values: vec[f64], range: i64|
               result(for(zip(keys, values), {builder}, |b, i, row| {body}))"
        ))
        .expect("the program compiles");
        let keys: Vec<i64> = (0..ROWS).map(|_| random.i64(0..range)).collect();
        let inputs = [Input::new(&keys), Input::new(&values), Input::new(range)];
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                module.run_dynamic(&Context::new(), &inputs).expect("the program runs");
            });
        });
    }
    group.finish();
}
