//! Seeded random inner loops over rows of uneven length, and brief loops over tables.

use fastrand::Rng;
use weld::Value;
use weld_data::{Literal, Scalar};
use weld_tests::compiled::Compiled;
use weld_tests::searched_seeds;

/// All numbers are small and whole, so that floats are exact in any order.
const PRELUDE: &str = "macro upto(n) = rangeiter(0L, n, 1L);
    |offsets: vec[i64], v: vec[TYPE], table: vec[TYPE], width: i64|
    let word = slice(v, 3L, width);
    let spans = zip(slice(offsets, 0L, len(offsets) - 1L), slice(offsets, 1L, len(offsets)));
    let rows = map(spans, |span| slice(v, span.$0, span.$1 - span.$0));";

const PROGRAMS: [&str; 12] = [
    "map(rows, |row| {sum(row), result(for(row, merger[TYPE, max], |b, i, x| merge(b, x)))})",
    "map(spans, |span| sum(map(iter(v, span.$0, span.$1, 1L), |x| lookup(table, i64(x)))))",
    "map(rows, |row| len(filter(row, |x| x > TYPE(width))))",
    "flatten(map(rows, |row| map(row, |x| x + lookup(table, width))))",
    "flatten(map(rows, |row| filter(row, |x| x != TYPE(width))))",
    "map(rows, |row| len(filter(upto(len(row) - len(word) + 1L), |i| slice(row, i, len(word)) == word)))",
    "flatten(map(rows, |row| filter(upto(len(row)), |i| slice(row, i, len(word)) == word)))",
    "map(rows, |row| let last = len(row) - width;
       len(filter(upto(last + 1L), |i| i <= last && (i < last || i <= last + 1L) && lookup(row, i) > TYPE(1))))",
    "map(rows, |row| len(filter(upto(len(row) + width / 4L), |i| i < len(row) || lookup(row, i) > TYPE(0))))",
    "map(v, |x| lookup(table, i64(x)))",
    "result(for(v, vecmerger[TYPE, +](table), |b, i, x| merge(b, {i64(x), lookup(table, width)})))",
    "result(for(rows, vecmerger[TYPE, max](v), |b, r, row| for(row, b, |b, i, x| merge(b, {i, x}))))",
];

#[test]
fn ragged_rows_agree_with_the_interpreter() {
    for seed in searched_seeds(3 * PROGRAMS.len() as u64) {
        let mut rng = Rng::with_seed(seed);
        let ty =
            rng.choice([Scalar::U8, Scalar::U8, Scalar::I16, Scalar::F32, Scalar::F64]).unwrap();
        let body = PROGRAMS[seed as usize % PROGRAMS.len()];
        let text = format!("# {seed}\n{PRELUDE}\n{body}").replace("TYPE", ty.name());

        let mut offsets = vec![0];
        for _ in 0..rng.usize(..40) {
            let edge = rng.choice([0, 8, 16, 32, 64, 96, 128]).unwrap();
            offsets.push(offsets[offsets.len() - 1] + (edge + rng.i64(-2..7)).max(0));
        }
        let table_len = rng.choice([3, 6, 6, 6, 6]).unwrap();
        let [v, table] = [offsets[offsets.len() - 1], table_len].map(|len| {
            Value::Vec((0..len).map(|_| Literal::number(ty, rng.i64(0..4)).into()).collect())
        });
        let offsets = Value::Vec(offsets.into_iter().map(Value::from).collect());
        Compiled::Varied.assert_agrees(&text, &[offsets, v, table, rng.i64(0..5).into()]);
    }
}
