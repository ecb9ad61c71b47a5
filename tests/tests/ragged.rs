//! Seeded random inner loops over rows of uneven length, and brief loops over tables.

use fastrand::Rng;
use weld::{Isa, Value};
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

/// Each appends a number of elements for a row that can be counted before the loop.
const COUNTED: [&str; 10] = [
    "flatten(rows)",
    "flatten(map(spans, |span| map(iter(v, span.$0, span.$1, 1L), |x| lookup(table, i64(x)))))",
    "flatten(map(v, |x| map(upto(i64(x) * width), |k| {x, k})))",
    "flatten(map(v, |x| map(upto(i64(lookup(table, i64(x))) + 2L), |k| x + TYPE(k))))",
    "flatten(map(filter(rows, |row| len(row) % 3L > 0L), |row| flatten(map(row, |x| [x, x + x]))))",
    "result(for(rows, vecbuilder[TYPE], |b, r, row| for(row, if(r > 0L, merge(b, TYPE(9)), b), |c, _, x| merge(c, x))))",
    "flatten(map(rows, |row| flatten(map(row, |x| map(upto(i64(x)), |k| k + len(row))))))",
    "{flatten(rows), flatten(map(rows, |row| filter(row, |x| x > TYPE(1)))), flatten(map(rows, |row| map(upto(len(row) / width), |k| k)))}",
    "flatten(map(rows, |row| flatten(map(word, |w| map(row, |x| x + w)))))",
    "result(for(rows, for(table, vecbuilder[TYPE], |b, _, x| merge(b, x)), |b, _, row| for(row, b, |c, _, x| merge(c, x))))",
];

#[test]
fn ragged_rows_agree_with_the_interpreter() {
    assert_agree(&PROGRAMS);
}

#[test]
fn counted_rows_agree_with_the_interpreter() {
    for body in COUNTED {
        let func = weld_ir::parse(&format!("{PRELUDE}\n{body}").replace("TYPE", "f64")).unwrap();
        let plan = weld_opt::lower(&weld_opt::optimize(func).func, Isa::Avx512.vector_unit());
        assert!(plan.functions.iter().any(|it| it.name.starts_with("census")), "{body}");
    }
    assert_agree(&COUNTED);
}

fn assert_agree(programs: &[&str]) {
    for seed in searched_seeds(3 * programs.len() as u64) {
        let mut rng = Rng::with_seed(seed);
        let ty =
            rng.choice([Scalar::U8, Scalar::U8, Scalar::I16, Scalar::F32, Scalar::F64]).unwrap();
        let body = programs[seed as usize % programs.len()];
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
