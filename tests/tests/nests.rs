//! Seeded random nests of three loops, at sizes on both sides of where they are jammed or packed.

use fastrand::Rng;
use weld::Value;
use weld_tests::compiled::Compiled;

/// `a` and `b` are flat and `left` and `right` in rows. With a `flaw`, `a` and one row are too short.
const PRELUDE: &str = "macro upto(n) = rangeiter(0L, n, 1L);
    macro data(n, salt) = map(upto(n), |at| (at * 2654435761L + salt) % 101L - 50L);
    |rows: i64, columns: i64, depth: i64, flaw: i64|
    let a = data(rows * depth - flaw, 1L);
    let b = data(depth * columns, 2L);
    let left = map(upto(rows), |i| data(depth, i));
    let right = map(upto(columns), |j| data(if(j == flaw - 1L, depth - 1L, depth), j * 7L));";

/// The outer source, the middle one, and the pairs that the innermost loop takes of `i` and `j`.
const JAMMED: [[&str; 3]; 2] = [
    [
        "upto(rows)",
        "upto(columns)",
        "map(upto(depth), |k| {lookup(a, i * depth + k), lookup(b, k * columns + j)})",
    ],
    ["upto(rows)", "right", "map(upto(depth), |k| {lookup(lookup(left, i), k), lookup(j, k)})"],
];
const PACKED: [[&str; 3]; 2] = [["left", "right", "zip(i, j)"], ["left", "right", "zip(j, i)"]];

const REDUCTIONS: [&str; 3] = [
    "sum(map(PAIRS, |p| p.$0 * p.$1))",
    "sum(map(filter(PAIRS, |p| p.$1 != 0L), |p| p.$0 / p.$1))",
    "result(for(PAIRS, merger[i64, max], |m, k, p| merge(m, p.$0 - p.$1 + k)))",
];
const NESTS: [&str; 4] = [
    "flatten(map(OUTER, |i| map(MIDDLE, |j| CELL)))",
    "map(OUTER, |i| map(MIDDLE, |j| CELL))",
    "flatten(map(OUTER, |i| filter(map(MIDDLE, |j| CELL), |x| x % 3L > 0L)))",
    "map(OUTER, |i| let cells = map(MIDDLE, |j| CELL); {sum(cells), slice(cells, 1L, 2L)})",
];

fn is_reshaped(text: &str) -> bool {
    let mut passes = Vec::new();
    weld_opt::optimize_observed(weld_ir::parse(text).unwrap(), |pass, _| passes.push(pass));
    passes.windows(2).any(|pair| pair == ["nests", "simplify"])
}

/// `WELD_NESTS` sets the number of programs, for a longer search.
fn assert_agree(forms: [[&str; 3]; 2], long: i64) {
    let count: u64 = std::env::var("WELD_NESTS").map_or(24, |n| n.parse().expect("a number"));
    let mut reshaped = 0;
    for mut rng in (0..count).map(Rng::with_seed) {
        let [outer, middle, pairs] = rng.choice(forms).unwrap();
        let cell = rng.choice(REDUCTIONS).unwrap().replace("PAIRS", pairs);
        let nest = rng
            .choice(NESTS)
            .unwrap()
            .replace("OUTER", outer)
            .replace("MIDDLE", middle)
            .replace("CELL", &cell);
        let text = format!("# {}\n{PRELUDE}\n{nest}", rng.u64(..));
        reshaped += u64::from(is_reshaped(&text));
        let columns = rng.choice([0, 11, 12, 17, 32, 35]).unwrap();
        let flaw = if rng.u8(..5) == 0 { rng.i64(1..13) } else { 0 };
        let sizes = [long + rng.i64(-1..6), columns, rng.i64(23..28), flaw];
        Compiled::Varied.assert_agrees(&text, &sizes.map(Value::from));
    }
    assert!(reshaped > count * 3 / 4, "only {reshaped} nests were reshaped");
}

#[test]
fn jammed_nests_agree_with_the_interpreter() {
    assert_agree(JAMMED, 256);
}

#[test]
fn packed_nests_agree_with_the_interpreter() {
    assert_agree(PACKED, 64);
}
