//! Seeded random nests of loops, at sizes on both sides of where they are tiled.

use fastrand::Rng;
use weld::{Context, Input, Module, Settings, Value};
use weld_data::{Literal, Scalar};
use weld_ir::Op;
use weld_opt::Dimension;
use weld_tests::compiled::Compiled;
use weld_tests::searched_seeds;

/// `a` and `b` are flat, and the others in rows. All numbers are small and whole, so that floats are
/// exact in any order.
const PRELUDE: &str = "macro upto(n) = rangeiter(0L, n, 1L);
    macro zeros(n) = vecmerger[TYPE, +](slice(start, 0L, n));
    |rows: i64, columns: i64, depth: i64, a: vec[TYPE], b: vec[TYPE], start: vec[TYPE],
     left: vec[vec[TYPE]], right: vec[vec[TYPE]], steps: vec[vec[TYPE]], tall: vec[vec[TYPE]]|";

/// Now and then a vector is one longer or shorter than it should be.
fn arguments(
    rng: &mut Rng,
    scalar: Scalar,
    sizes @ [rows, columns, depth]: [i64; 3],
) -> Vec<Value> {
    let is_flawed = rng.u8(..4) == 0;
    let mut vector = |len: i64, odds: i64| {
        let flaw = if is_flawed && rng.i64(0..odds) == 0 { rng.i64(-1..2) } else { 0 };
        Value::Vec(
            (0..len + flaw).map(|_| Literal::number(scalar, rng.i64(-10..11)).into()).collect(),
        )
    };
    let flat = [rows * depth, depth * columns, rows * columns].map(|len| vector(len, 2));
    let tables = [(rows, depth), (columns, depth), (depth, columns), (depth, rows)]
        .map(|(height, width)| Value::Vec((0..height).map(|_| vector(width, height)).collect()));
    sizes.map(Value::from).into_iter().chain(flat).chain(tables).collect()
}

/// The outer source, the middle one, and the pairs that the innermost loop takes of `i` and `j`.
const OPERANDS: [[&str; 3]; 10] = [
    [
        "upto(rows)",
        "upto(columns)",
        "zip(iter(a, i * depth, i * depth + depth, 1L), iter(b, j, depth * columns, columns))",
    ],
    ["upto(rows)", "upto(columns)", "zip(slice(a, i * depth, depth), slice(b, j * depth, depth))"],
    [
        "upto(rows)",
        "upto(columns)",
        "map(upto(depth), |k| {lookup(a, i * depth + k), lookup(b, k * columns + j)})",
    ],
    [
        "upto(rows)",
        "upto(columns)",
        "map(upto(depth), |k| {lookup(a, k * rows + i), lookup(b, j * depth + k)})",
    ],
    ["upto(rows)", "right", "map(upto(depth), |k| {lookup(lookup(left, i), k), lookup(j, k)})"],
    ["left", "upto(columns)", "map(zip(i, steps), |e| {e.$0, lookup(e.$1, j)})"],
    ["left", "right", "zip(i, j)"],
    ["left", "right", "zip(j, map(i, |x| x * x - lookup(i, 0L)))"],
    ["left", "right", "zip(map(upto(len(i)), |k| lookup(i, len(i) - 1L - k)), j)"],
    [
        "left",
        "upto(columns)",
        "map(zip(i, upto(depth)), |e| {TYPE(i32(e.$0) / 3), TYPE(e.$1 * j % 5L)})",
    ],
];
const REDUCTIONS: [&str; 7] = [
    "sum(map(PAIRS, |p| p.$0 * p.$1))",
    "result(for(PAIRS, @(accurate: true) merger[TYPE, +], |m, k, p| merge(m, p.$0 * p.$1)))",
    "sum(map(PAIRS, |p| (p.$0 - p.$1) * (p.$0 - p.$1)))",
    "sum(map(filter(PAIRS, |p| p.$1 != TYPE(0)), |p| TYPE(i32(p.$0) / i32(p.$1))))",
    "result(for(PAIRS, merger[TYPE, max](TYPE(-30)), |m, k, p| merge(m, p.$0 - p.$1 + TYPE(k))))",
    "max(TYPE(-30), result(for(PAIRS, merger[TYPE, max], |m, k, p| merge(m, p.$0 * p.$1 - TYPE(k % 9L)))))",
    "(let s = result(for(PAIRS, merger[{TYPE, TYPE}, +], |m, k, p| merge(m, {p.$0 * p.$1, p.$1}))); s.$0 - s.$1)",
];
const NESTS: [&str; 10] = [
    "map(OUTER, |i| sum(map(MIDDLE, |j| CELL)))",
    "flatten(map(OUTER, |i| map(MIDDLE, |j| CELL)))",
    "map(OUTER, |i| map(MIDDLE, |j| CELL))",
    "flatten(map(OUTER, |i| filter(map(MIDDLE, |j| CELL), |x| x > TYPE(3))))",
    "map(OUTER, |i| let cells = map(MIDDLE, |j| CELL); {sum(cells), slice(cells, 1L, 2L)})",
    "map(OUTER, |i| result(for(MIDDLE, merger[TYPE, min], |m, _, j| merge(m, CELL))))",
    "map(OUTER, |i| let cells = map(MIDDLE, |j| CELL); let least = result(for(cells, merger[TYPE, min], |m, _, x| merge(m, x)));
       let at = result(for(cells, merger[i64, min], |m, j, x| if(x == least, merge(m, j), m))); if(len(cells) > 0L, {at, lookup(cells, at / 2L)}, {0L, least}))",
    "map(OUTER, |i| slice(sort(map(MIDDLE, |j| CELL), |x, y| compare(x, y)), 0L, 3L))",
    "tovec(result(for(OUTER, dictmerger[i64, i64, +], |d, row, i| for(MIDDLE, d, |e, _, j| merge(e, {i64(CELL) % 7L, row})))))",
    "result(for(OUTER, zeros(columns), |v, _, i| for(MIDDLE, v, |w, at, j| merge(w, {at, CELL}))))",
];
const SCATTERS: [&str; 2] = [
    "result(for(upto(ONE), zeros(rows * columns), |u, one, _| for(upto(TWO), u, |v, two, _| for(upto(THREE), v, |w, three, _|
       merge(w, {i * columns + j, lookup(a, i * depth + k) * lookup(b, k * columns + j)})))))",
    "map(left, |row| result(for(zip(row, steps), zeros(columns), |v, _, e| for(e.$1, v, |w, j, x| merge(w, {j, e.$0 * x})))))",
];
const SWEEPS: [&str; 6] = [
    "map(upto(columns), |j| let column = map(iter(b, j, len(b), columns), |x| x); let n = len(column);
       result(for(column, merger[TYPE, +], |m, k, x| merge(m, x * TYPE(1L - 3L * k / n)))))",
    "map(upto(columns), |j| sum(iter(b, j, depth * columns, columns)))",
    "map(upto(columns), |j| result(for(steps, @(accurate: true) merger[TYPE, +], |m, k, row| merge(m, lookup(row, j)))))",
    "map(upto(columns), |j| result(for(steps, merger[{TYPE, TYPE}, min]({TYPE(j), TYPE(3)}), |m, k, row| let x = lookup(row, j); if(x > TYPE(0), merge(m, {x, TYPE(k)}), m))))",
    "filter(map(upto(columns), |j| let column = map(upto(depth), |k| lookup(b, k * columns + j)); let total = sum(column); sum(map(column, |x| max(x, total)))), |x| x > TYPE(9))",
    "sum(map(upto(columns), |j| sum(map(zip(steps, upto(depth)), |e| lookup(e.$0, j) * lookup(a, e.$1)))))",
];
/// The first two have a constant count only in the variant for a short depth.
const SHORT_ROWS: [&str; 4] = [
    "flatten(map(upto(rows), |i| let row = slice(a, i * depth, depth); map(row, |x| x - sum(row))))",
    "map(upto(rows), |i| {TYPE(i), sum(map(iter(a, i * depth, i * depth + depth, 1L), |x| x * x))})",
    "map(left, |row| sum(map(zip(row, upto(3L)), |e| e.$0 * TYPE(e.$1))))",
    "flatten(map(upto(rows), |i| map(right, |c| sum(map(zip(slice(a, i * 3L, 3L), c), |e| e.$0 * e.$1)))))",
];
const TRANSPOSES: [&str; 4] = [
    "flatten(map(upto(rows), |i| map(iter(a, i, rows * depth, rows), |x| x)))",
    "flatten(map(upto(rows), |i| map(upto(depth), |k| lookup(a, k * rows + i))))",
    "map(upto(rows), |i| map(tall, |row| lookup(row, i) + TYPE(i)))",
    "flatten(map(upto(rows), |i| filter(map(upto(depth), |k| {lookup(a, k * rows + i), k}), |e| e.$0 > TYPE(0))))",
];

fn is_tiled(text: &str) -> bool {
    let mut func = weld_ir::parse(text).unwrap();
    if text.contains("# short") {
        weld_opt::specialize(&mut func, &[(Dimension::Size(2), 3)]);
    }
    let func = weld_opt::optimize(func).func;
    let holds_loop = |branch: &weld_ir::Region| branch.stmts.iter().any(|stmt| stmt.op == Op::For);
    func.body.stmts.iter().any(|stmt| stmt.op == Op::If && stmt.regions.iter().all(holds_loop))
}

/// `draw` gives a nest, and its rows, columns and depth.
fn assert_agree(count: u64, draw: impl Fn(&mut Rng) -> (String, [i64; 3])) {
    let mut untiled = Vec::new();
    for mut rng in searched_seeds(count).map(Rng::with_seed) {
        let (nest, sizes) = draw(&mut rng);
        let ty =
            rng.choice([Scalar::F64, Scalar::I64, Scalar::F32, Scalar::I32, Scalar::I16]).unwrap();
        let text = format!("# {}\n{PRELUDE}\n{nest}", rng.u64(..)).replace("TYPE", ty.name());
        untiled.extend((!is_tiled(&text)).then_some(nest));
        Compiled::Varied.assert_agrees(&text, &arguments(&mut rng, ty, sizes));
    }
    assert!(untiled.is_empty(), "not tiled: {untiled:#?}");
}

fn tall(rng: &mut Rng) -> i64 {
    rng.choice([63, 64, 65, 70, 96, 99, 131]).unwrap()
}

/// `Grain::tiny` cuts these depths into blocks of 1 to 32.
#[test]
fn reductions_agree_with_the_interpreter() {
    assert_agree(40, |rng| {
        let [outer, middle, pairs] = rng.choice(OPERANDS).unwrap();
        let cell = rng.choice(REDUCTIONS).unwrap().replace("PAIRS", pairs);
        let nest = rng.choice(NESTS).unwrap().replace("OUTER", outer).replace("MIDDLE", middle);
        let [columns, depth] = [[0, 3, 4, 5, 7, 8, 10, 13], [0, 1, 2, 4, 5, 8, 9, 35]]
            .map(|sizes| rng.choice(sizes).unwrap());
        (nest.replace("CELL", &cell), [tall(rng), columns, depth])
    });
}

/// Two or three blocks for a cache of 1 MiB, of which the last is short.
const LONG_DEPTHS: [i64; 2] = [2049, 4099];

fn long_product(operands: [&str; 3], nest: &str) -> String {
    let [outer, middle, pairs] = operands;
    let nest =
        nest.replace("OUTER", outer).replace("MIDDLE", middle).replace("CELL", REDUCTIONS[0]);
    format!("{PRELUDE}\n{}", nest.replace("PAIRS", pairs)).replace("TYPE", "f64")
}

#[test]
fn long_reductions_agree_with_the_interpreter() {
    for mut rng in searched_seeds(3).map(Rng::with_seed) {
        let text = long_product(rng.choice(OPERANDS).unwrap(), NESTS[rng.usize(..2)]);
        let sizes = [65, 5, rng.choice(LONG_DEPTHS).unwrap()];
        Compiled::Varied.assert_agrees(&text, &arguments(&mut rng, Scalar::F64, sizes));
    }
}

#[test]
fn a_long_reduction_has_the_same_bits_at_any_thread_count() {
    let (mut rng, [rows, columns, depth]) = (Rng::with_seed(0), [131, 9, LONG_DEPTHS[1]]);
    let mut args = arguments(&mut rng, Scalar::F64, [0; 3]);
    args[..3].clone_from_slice(&[rows, columns, depth].map(Value::from));
    for (arg, side) in args[3..].iter_mut().zip([rows, columns]) {
        *arg = Value::Vec((0..side * depth).map(|_| rng.f64().into()).collect());
    }
    for nest in &NESTS[..2] {
        let module = Module::compile(&long_product(OPERANDS[2], nest)).unwrap();
        let inputs = module.params().iter().zip(&args).map(|(param, arg)| Input::value(param, arg));
        let inputs: Vec<_> = inputs.map(Result::unwrap).collect();
        let [one, others @ ..] = [1, 2, 7].map(|threads| {
            let settings = Settings { threads: Some(threads), ..Settings::default() };
            module.run_dynamic(&Context::with_settings(settings), &inputs).unwrap().to_value()
        });
        assert!(others.iter().all(|other| *other == one), "{nest}");
    }
}

#[test]
fn products_in_any_order_agree_with_the_interpreter() {
    assert_agree(12, |rng| {
        let mut loops = [("rows", "i"), ("columns", "j"), ("depth", "k")];
        rng.shuffle(&mut loops);
        let (mut nest, is_flat) = (SCATTERS[1].to_owned(), rng.u8(..4) > 0);
        if is_flat {
            nest = loops.iter().zip(["one", "two", "three"]).fold(
                SCATTERS[0].into(),
                |nest, ((count, index), level)| {
                    nest.replace(&level.to_uppercase(), count).replace(level, index)
                },
            );
        }
        let (long, short) = (tall(rng), rng.i64(3..10));
        (nest, if is_flat { [short, long, rng.i64(0..7)] } else { [long, short, rng.i64(0..7)] })
    });
}

#[test]
fn transposes_agree_with_the_interpreter() {
    assert_agree(9, |rng| {
        (rng.choice(TRANSPOSES).unwrap().into(), [tall(rng), 1, rng.i64(15..40)])
    });
}

#[test]
fn column_reductions_agree_with_the_interpreter() {
    assert_agree(16, |rng| {
        (rng.choice(SWEEPS).unwrap().into(), [1, rng.i64(3..20), 4 * tall(rng) + rng.i64(0..3)])
    });
}

#[test]
fn short_rows_agree_with_the_interpreter() {
    assert_agree(16, |rng| {
        let nest = format!("{} # short", rng.choice(SHORT_ROWS).unwrap());
        (nest, [tall(rng), 5, rng.choice([2, 3, 3, 3, 4, 9]).unwrap()])
    });
}

/// Each has a variant for the length of the rows of `left`.
const TABLES: [&str; 7] = [
    "map(left, |row| sum(map(row, |x| x * x)))",
    "flatten(map(left, |row| let total = sum(row); map(row, |x| x - total)))",
    "map(left, |row| map(zip(row, lookup(right, 0L)), |e| e.$0 * e.$1))",
    "map(filter(zip(left, upto(len(left))), |e| e.$1 % 3L > 0L), |e| {sum(e.$0), e.$1, len(e.$0)})",
    "map(upto(rows), |i| sum(lookup(left, (i * 7L) % rows)) + sum(lookup(left, i)))",
    "let both = result(for(tall, for(left, vecbuilder[vec[TYPE]], |v, _, row| merge(v, row)), |v, _, row| merge(v, row)));
       {map(left, |row| sum(row)), map(both, |row| sum(row))}",
    "{map(left, |row| sum(row)), map(left, |row| let part = slice(row, 1L, 9L); {len(part), lookup(row, 1L)})}",
];

#[test]
fn tables_of_short_rows_agree_with_the_interpreter() {
    for seed in searched_seeds(3 * TABLES.len() as u64) {
        let mut rng = Rng::with_seed(seed);
        let ty = rng.choice([Scalar::F64, Scalar::F32, Scalar::I16]).unwrap();
        let table = TABLES[seed as usize % TABLES.len()];
        let text = format!("# {seed}\n{PRELUDE}\n{table}").replace("TYPE", ty.name());
        let found = weld_opt::dimensions(&weld_opt::optimize(weld_ir::parse(&text).unwrap()).func);
        assert!(found.iter().any(|it| matches!(it, Dimension::Rows { leaf: 6, .. })), "{table}");
        let sizes = [tall(&mut rng), 2, rng.choice([1, 2, 3, 3, 4, 5, 7, 8]).unwrap()];
        Compiled::Varied.assert_agrees(&text, &arguments(&mut rng, ty, sizes));
    }
}

#[test]
fn an_interchange_keeps_the_sign_of_a_zero() {
    let nest =
        SCATTERS[0].replace("ONE", "rows").replace("TWO", "depth").replace("THREE", "columns");
    let nest = nest.replace("one", "i").replace("two", "k").replace("three", "j");
    let text = format!("{PRELUDE} map({nest}, |x| 1.0 / x)").replace("TYPE", "f64");
    let mut args = arguments(&mut Rng::with_seed(0), Scalar::F64, [4, 64, 4]);
    for (arg, number) in args[3..].iter_mut().zip([-1.0, 0.0, -0.0]) {
        *arg = Value::Vec(vec![number.into(); 256]);
    }
    assert!(is_tiled(&text));
    Compiled::each_width().for_each(|engine| engine.assert_agrees(&text, &args));
}

/// Merges into fixed and into consecutive cells, rounds that are counted, and strides that get a variant.
const WITHOUT_A_SECOND_FORM: [&str; 6] = [
    "result(for(a, vecmerger[TYPE, +]([TYPE(1), TYPE(2), TYPE(3)]), |m, i, x| merge(merge(m, {0L, x}), {depth % 4L, x * x})))",
    "result(for(a, vecmerger[{TYPE, i64}, max]([{TYPE(1), 0L}]), |m, i, x| merge(merge(m, {0L, {x, i}}), {i % 1L, {-x, 7L}})))",
    "result(for(upto(rows), vecmerger[{TYPE, TYPE, TYPE}, min](map(upto(depth), |k| {TYPE(k), TYPE(0), TYPE(9)})), |m, i, e|
       for(slice(a, i * depth, depth), m, |m, k, x| merge(m, {k, {x, -x, TYPE(i)}}))))",
    "result(iterate({appender[TYPE], 1L, TYPE(0)}, |s| let t = s.$2 + peek(a, s.$1); {{merge(merge(s.$0, t), -t), s.$1 + 1L, t}, s.$1 + 1L < rows}).$0)",
    "result(for(upto(columns), appender[TYPE], |m, j, e| iterate({m, 0L}, |s|
       {{for(upto(depth), s.$0, |m, k, e| merge(m, peek(a, s.$1 + j + k))), s.$1 + 1L}, s.$1 + 1L < rows - 3L}).$0))",
    "map(upto(rows), |i| lookup(a, i * depth + depth - 1L))",
];

#[test]
fn cells_rounds_and_strides() {
    for mut rng in searched_seeds(60).map(Rng::with_seed) {
        let program = rng.choice(WITHOUT_A_SECOND_FORM).unwrap();
        let ty = rng.choice([Scalar::F64, Scalar::I64, Scalar::I32, Scalar::I16]).unwrap();
        let sizes = [rng.i64(0..90), rng.i64(1..4), rng.choice([1, 2, 3, 7, 33, 70]).unwrap()];
        let text = format!("# {}\n{PRELUDE}\n{program}", rng.u64(..)).replace("TYPE", ty.name());
        Compiled::Varied.assert_agrees(&text, &arguments(&mut rng, ty, sizes));
    }
}
