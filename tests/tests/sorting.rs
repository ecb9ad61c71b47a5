//! Seeded random sorts: each kind of element, comparator, producer and use, on many kinds of data.

use fastrand::Rng;
use weld::{Context, Module, Settings, Value};
use weld_ir::Op;
use weld_tests::compiled::Compiled;

/// `raw` is the integers that the elements are made of.
const PRELUDE: &str = "macro upto(n) = rangeiter(0L, n, 1L);
    macro mix(x) = (let y = x * 6364136223846793005L; (y ^ (y / 4294967296L)) * 1442695040888963407L);
    macro float(x) = if(x % 11L == 3L, select(x % 2L == 0L, -(0.0), 0.0), f64(x) / 8.0);
    macro holed(x) = if(x % 13L == 5L, nan, float(x));
    macro text(x) = slice(letters, i64(u8(x)) % 9L, i64(u16(x / 9L)) % 26L);
    |n: i64, k: i64, salt: i64, nan: f64|
    let letters = \"aaaaaaaaaaaaaaaabaaaaaaaaaab\u{e9}aaaz\";
    let table = map(upto(256L), |i| mix(i) % 40L);
    let raw = map(upto(n), |i| let hash = mix(i + salt); DATA);";

const DATA: [&str; 10] = [
    "hash",
    "hash % (n / 3L + 1L)",
    "hash % 1000L",
    "hash % 3L",
    "7L",
    "i - 40L",
    "(n - i) / 3L",
    "hash / i64(pow(2.0, f64(i % 62L)))",
    "if(i % 50L == 49L, hash, i % 5L)",
    "(hash % 2L) * 4611686018427387904L + hash / 7L % 9L",
];

/// An element made of `x` and its position `i`, and keys of such an element `@`.
const ELEMENTS: [(&str, &[&str]); 12] = [
    ("x", &["@", "@ % 10L", "-@", "lookup(table, i64(u8(@)))", "max(@, -@)"]),
    ("i32(x)", &["@", "i16(@)", "100 / (@ % 7 + 7)"]),
    ("u16(x)", &["@", "i8(@)"]),
    ("i8(x)", &["@", "@ > 3c"]),
    ("float(x)", &["@", "@ * @"]),
    ("holed(x)", &["@", "f32(@)"]),
    ("f32(holed(x))", &["@"]),
    ("text(x)", &["@", "len(@)", "slice(@, 2L, 9L)", "sum(map(@, |c| i32(c)))"]),
    ("{u64(x), i}", &["@.$0", "@.$0 % u64(4)", "@"]),
    ("{i8(x), holed(x / 5L), i32(i)}", &["@.$0", "@.$1", "@.$2 % 2", "{@.$0, @.$1}"]),
    ("{x % 2L == 0L, text(x), x / 64L, i}", &["@.$0", "@.$1", "@.$2"]),
    ("{i16(x), [x % 3L, x % 5L], i, i, i, i, i, i, u8(i)}", &["@.$0", "@.$1", "lookup(@.$1, 1L)"]),
];

/// Orders by the keys `A` and `B`, and then by `REST`. The last ones hide that they do.
const ORDERS: [&str; 8] = [
    "(let c = compare(A, B); if(c != 0, c, REST))",
    "(let c = compare(B, A); if(c == 0, REST, c))",
    "(let c = -compare(A, B); select(c != 0, c, REST))",
    "(4 * compare(A, B) + compare(REST, 0))",
    "if(A == A && B == B, if(A < B, -1, if(A > B, 1, REST)), compare(A, B))",
    "if(compare(A, B) == 0, REST, compare(A, B) * i32(n + 1L))",
    "(let c = compare(A, B); if(c != 0, c, REST) | 0 * sum(map([c], |z| z / 1)))",
    "(let c = compare(A, B) ^ i32(n / 99999999L); if(c != 0, c, REST))",
];
/// With a NaN these are not consistent.
const PLAIN_ORDERS: [&str; 3] = [
    "if(A < B, -1, if(A > B, 1, REST))",
    "if(A != B, if(A < B, 5, -5), REST)",
    "if(A == B, REST, i32(A >= B) - i32(A <= B))",
];

const PRODUCERS: [&str; 5] = [
    "result(for(raw, vecbuilder, |v, i, x| merge(v, ELEMENT)))",
    "result(for(raw, vecbuilder, |v, i, x| if(mix(i) % 4L != 0L, merge(v, ELEMENT), v)))",
    "result(for(raw, vecbuilder, |v, i, x| \
        let w = merge(v, ELEMENT); if(i % 3L == 0L, merge(w, (let x = x / 2L; ELEMENT)), w)))",
    "result(for(upto(3L), vecbuilder, |v, j, y| for(raw, v, |w, i, z| let x = z + j; merge(w, ELEMENT))))",
    "slice(result(for(raw, vecbuilder, |v, i, x| merge(v, ELEMENT))), 1L, -1L)",
];

const USES: [&str; 13] = [
    "SORTED",
    "SORTED",
    "SORTED",
    "slice(SORTED, 0L, k)",
    "slice(SORTED, k / 2L, k)",
    "let s = SORTED; {len(s), slice(s, 0L, min(k, len(s)))}",
    "let s = SORTED; {lookup(s, k), slice(s, 1L, 2L)}",
    "let s = SORTED; lookup(s, len(s) / 2L)",
    "map(iter(SORTED, k % 3L, k, 2L), |e| e)",
    "let s = SORTED; map(upto(k), |j| lookup(s, j))",
    "slice(result(for(SORTED, vecbuilder, |v, j, e| merge(v, {e, j}))), 0L, k)",
    "slice(zip(SORTED, slice(SORTED, 0L, -1L - salt)), 0L, k)",
    "map(upto(3L), |j| let salt = j; let raw = map(raw, |r| r / (j + 1L)); slice(SORTED, 0L, k + j))",
];

fn program(rng: &mut Rng) -> String {
    let (element, keys) = rng.choice(ELEMENTS).unwrap();
    let mut order = "0".to_owned();
    for _ in 0..rng.usize(1..=3) {
        let key = rng.choice(keys).unwrap();
        let is_plain = !element.contains("holed") && rng.bool();
        let form = rng.choice(if is_plain { &PLAIN_ORDERS[..] } else { &ORDERS }).unwrap();
        let [left, right] = ["a", "b"].map(|side| format!("({})", key.replace('@', side)));
        order = form.replace('A', &left).replace('B', &right).replace("REST", &order);
    }
    let producer = rng.choice(PRODUCERS).unwrap().replace("ELEMENT", element);
    let sorted = format!("sort({producer}, |a, b| {order})");
    let prelude = PRELUDE.replace("DATA", rng.choice(DATA).unwrap());
    format!("{prelude}\n{}", rng.choice(USES).unwrap().replace("SORTED", &sorted))
}

fn assert_agrees(text: &str, len: i64, limit: i64) {
    let args = [len.into(), limit.into(), (len % 7).into(), f64::NAN.into()];
    Compiled::Varied.assert_agrees(text, &args);
}

fn is_bounded(text: &str) -> bool {
    let func = weld_ir::parse(text).unwrap_or_else(|error| panic!("{error:?} in\n{text}"));
    weld_opt::optimize(func).func.body.any(&|stmt| stmt.op == Op::Trim)
}

#[test]
fn random_sorts_agree_with_the_interpreter() {
    let mut bounded = 0;
    let seeds = weld_tests::searched_seeds(120);
    for mut rng in seeds.clone().map(Rng::with_seed) {
        let text = program(&mut rng);
        bounded += u64::from(is_bounded(&text));
        let most = rng.choice([3, 40, 300, 300, 1200]).unwrap();
        let (len, few) = (rng.i64(0..most), rng.i64(1..12));
        assert_agrees(
            &text,
            len,
            rng.choice([-1, 0, few, few, few, len / 3, len, len + 1]).unwrap(),
        );
    }
    assert!(bounded > seeds.count() as u64 / 4, "only {bounded} builders were bounded");
}

#[test]
fn each_way_to_use_a_prefix_bounds_the_builder() {
    for (prefix, is_prefix) in [
        ("slice(s, 2L, k)", true),
        ("lookup(s, k - 1L)", true),
        ("sum(slice(s, 0L, k))", true),
        ("map(slice(s, 1L, k), |x| x * x)", true),
        ("sum(iter(s, 1L, k, 3L))", true),
        ("map(zip(iter(s, 0L, k, 1L), v), |p| p.$0 - p.$1)", true),
        ("map(rangeiter(0L, min(k, len(s)), 1L), |i| lookup(s, i))", true),
        ("slice(zip(map(map(s, |x| x + 1L), |x| -x), s), 0L, k)", true),
        ("map(v, |x| x - lookup(s, 0L))", true),
        ("slice(map(s, |x| 1L / x), 0L, k)", false),
        ("slice(filter(s, |x| x > 0L), 0L, k)", false),
        ("{lookup(s, 0L), sum(s)}", false),
    ] {
        let sorted = "sort(filter(v, |x| x != k), |a, b| compare(b % k, a % k))";
        let text = format!("|v: vec[i64], k: i64| let s = {sorted}; {prefix}");
        assert_eq!(is_bounded(&text), is_prefix, "{prefix}");
    }
}

/// At the default grain these go into many buckets, of which skewed keys overfill some.
#[test]
fn long_sorts_agree_with_the_interpreter() {
    let sorts = [
        (DATA[6], "sort(map(raw, |x| holed(x)), |a, b| compare(b, a))"),
        (DATA[2], "sort(zip(raw, map(upto(n), |i| text(i))), |a, b| compare(a, b))"),
        (DATA[0], "let s = sort(raw, |a, b| compare(a, b)); lookup(s, n / 100L)"),
    ];
    for (data, sort) in sorts {
        assert_agrees(&format!("{}\n{sort}", PRELUDE.replace("DATA", data)), 80_000, 0);
    }
}

#[test]
fn a_comparator_that_passes_over_nan_keeps_its_own_order() {
    let text = "|nan: f64| let rows = [{2.0, 2}, {nan, 1}, {1.0, 0}];
        map(sort(rows, |a, b| if(a.$0 < b.$0, -1, if(a.$0 > b.$0, 1, compare(a.$1, b.$1)))), |r| r.$1)";
    Compiled::each_width().for_each(|engine| engine.assert_agrees(text, &[Value::from(f64::NAN)]));
}

#[test]
fn an_inconsistent_comparator_gives_a_permutation() {
    let module = Module::compile("|v: vec[i64]| sort(v, |a, b| i32((a * 31L + b * 17L) % 5L) - 2)");
    let module = module.unwrap();
    for len in [2, 3, 17, 300, 20_000] {
        let (numbers, context) = ((0..len).collect::<Vec<i64>>(), Context::new());
        let mut shuffled = module.run::<&[i64]>(&context, (&numbers,)).unwrap().to_vec();
        shuffled.sort();
        assert_eq!(shuffled, numbers);
    }
}

#[test]
fn the_first_rows_of_a_long_sort_take_little_memory() {
    // Each row is better than all before it, so none is turned away.
    for order in ["compare(b.$0, a.$0)", "i32(b.$0 - a.$0)"] {
        let text = format!(
            "|n: i64| let rows = map(rangeiter(0L, n, 1L), |i| {{i / 2L, i}});
             map(slice(sort(filter(rows, |r| r.$1 > 9L), |a, b| {order}), 0L, 3L), |r| r.$1)"
        );
        let settings =
            Settings { memory_limit: Some(1 << 20), threads: Some(2), ..Settings::default() };
        let (module, context) = (Module::compile(&text).unwrap(), Context::with_settings(settings));
        let best: &[i64] = module.run(&context, (200_000i64,)).unwrap();
        assert_eq!(best, [199_998, 199_999, 199_996]);
    }
}
