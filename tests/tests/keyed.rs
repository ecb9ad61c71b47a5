//! Seeded random keyed builders and lookups, with keys that reach each index, the partitions, and
//! every change from one to another.

use fastrand::Rng;
use weld::{Context, Grain, Input, Module, Settings, Value};
use weld_tests::compiled::Compiled;

const PRELUDE: &str = "macro upto(n) = rangeiter(0L, n, 1L);
    macro mix(k) = ((k * k % 1000003L * 2654435761L + k * 977L) % 1000003L);
    |n: i64, m: i64|
    let text = serialize(map(upto(400L), |i| mix(i) * 2654435761L));";

/// The number of row `i`'s key, of about `m`.
const SPREADS: [&str; 9] = [
    "mix(i) % m",
    "mix(i) % m - m / 2L",
    "i % m",
    "i * m / n",
    "-(i / 40L)",
    "mix(i) % (mix(i + 7L) % m + 1L)",
    "if(i < n / 2L, mix(i) % 3L, mix(i))",
    "if(i < n / 2L, mix(i), i % 2L)",
    "if(i % 211L == 210L, i * i * i, mix(i) % m)",
];

/// A type, and the key that has the number `k`.
const KEYS: [[&str; 2]; 16] = [
    ["i64", "k"],
    ["i64", "k * 6364136223846793005L"],
    ["i64", "9223372036854775805L + k"],
    ["u64", "u64(k)"],
    ["i32", "i32(k * 2654435761L)"],
    ["i8", "i8(k)"],
    ["f64", "f64(k) * 0.0 / f64(k % 5L) + f64(k / 3L)"],
    ["{i16, bool, u32}", "{i16(k / 6L), k % 2L == 0L, u32(k % 3L)}"],
    ["{u8, u8, u8}", "{u8(k * 97L), u8(k / 7L * 89L), u8(k / 61L * 83L)}"],
    ["{i32, f32, i32}", "{i32(k / 4L), f32(k % 2L), i32(k % 3L)}"],
    ["{i8, i64, i64, i16, i64}", "{i8(k), k / 3L, 7L, i16(k % 5L), k * k}"],
    ["vec[u8]", "slice(text, (k & 32767L) / 16L, k & 15L)"],
    ["vec[u8]", "slice(text, (k & 65535L) / 32L, k & 31L)"],
    ["vec[i32]", "map(upto(k & 7L), |j| i32(k / 8L + j))"],
    [
        "{i16, vec[u8], vec[u8]}",
        "{i16(k / 99L), slice(text, k & 3L, 14L + k % 4L), slice(text, 0L, k & 8L)}",
    ],
    ["vec[f32]", "[f32(k / 2L), f32(k % 2L - 1L) * 0.0f]"],
];

/// A builder after its key's type, and what row `i` merges. Every float is exact.
const VALUES: [[&str; 3]; 9] = [
    ["dictmerger", "i64, +", "i"],
    ["dictmerger", "f64, +", "f64(i % 9L)"],
    ["dictmerger", "{f32, i8, u64}, +", "{f32(i % 4L), i8(i), u64(1)}"],
    ["dictmerger", "{i32, f64}, min", "{i32(mix(i)) - 500000, sqrt(f64(i % 7L) - 1.0)}"],
    ["dictmerger", "{u32, i16, f32}, max", "{u32(-i), i16(mix(i)), f32(-i - 1L)}"],
    ["dictmerger", "u8, *", "u8(i * 2L + 1L)"],
    ["groupbuilder", "i64", "i"],
    ["groupbuilder", "{i8, f32, bool}", "{i8(i), f32(i), i % 3L == 0L}"],
    ["groupbuilder", "vec[u8]", "slice(text, i % 9L, 2L)"],
];

/// Ways to fill the builder `NEW`, where `ROW` merges row `i` into `b`.
const LOOPS: [&str; 8] = [
    "for(upto(n), NEW, |b, _, i| ROW)",
    "for(upto(n), NEW, |b, _, i| ROW)",
    "for(upto(n), NEW, |b, _, i| if(mix(i + 1L) % 4L > 0L, ROW, b))",
    "for(upto(n / 2L), NEW, |b, _, j| let i = j; let b = ROW; let i = n - j; if(j % 3L > 0L, ROW, b))",
    "for(upto(n / 2L), for(upto(n), NEW, |b, _, i| ROW), |b, _, j| let i = j * 3L; ROW)",
    "for(upto(n / 40L), NEW, |b, _, j| let i = j; for(upto(j % 3L * 40L), ROW, |b, _, t| let i = j * 40L + t; ROW))",
    "for(upto(m % 9L + 1L), NEW, |b, _, j| let i = j; for(upto(n / 4L), ROW, |b, _, t| let i = j * n / 8L + t; ROW))",
    "iterate({NEW, 0L}, |s| let b = s.$0; let i = s.$1; {{ROW, i + 1L}, i < n}).$0",
];

/// What becomes of the dictionary `d`, where `KEY` is that of row `i`.
const USES: [&str; 8] = [
    "tovec(d)",
    "map(upto(n), |i| let first = optlookup(d, KEY); let i = i + i64(first.$0) * n; optlookup(d, KEY).$1)",
    "flatten(map(upto(n + 99L), |i| map(upto(i64(keyexists(d, KEY)) + i % 2L), |j| i + j)))",
    "d",
    "{tovec(d), map(rangeiter(n / 2L, n + 70L, 1L), |i| optlookup(d, KEY))}",
    "map(upto(2L * n), |i| mix(i) % 3L > 0L && keyexists(d, KEY))",
    "iterate({0L, 0L}, |s| let i = s.$0; {{i + 3L, s.$1 * 3L + i64(keyexists(d, KEY))}, i < 2L * n})",
    "let e = deserialize[RESULT](serialize(d)); {e, map(upto(n + 9L), |i| optlookup(e, KEY))}",
];

fn program(rng: &mut Rng) -> String {
    let [key_type, key] = rng.choice(KEYS).unwrap();
    let key = format!("(let k = {}; {key})", rng.choice(SPREADS).unwrap());
    let [builder, rest, value] = rng.choice(VALUES).unwrap();
    let result = match rest.rsplit_once(", ").filter(|_| builder == "dictmerger") {
        Some((value, _)) => format!("dict[{key_type}, {value}]"),
        None => format!("dict[{key_type}, vec[{rest}]]"),
    };
    let (mut new, mut row) =
        (format!("{builder}[{key_type}, {rest}]"), format!("merge(b, {{{key}, {value}}})"));
    let mut used = rng.choice(USES).unwrap().replace("KEY", &key).replace("RESULT", &result);
    if rng.u8(..3) == 0 {
        // Further builders get the same keys, and the dictmergers among them share a table.
        let [[second, its_rest, its_value], [third, last_rest, last_value]] =
            [(); 2].map(|()| rng.choice(VALUES).unwrap());
        new = format!(
            "{{{new}, {second}[{key_type}, {its_rest}], {third}[{key_type}, {last_rest}]}}"
        );
        row = format!(
            "(let key = {key}; {{merge(b.$0, {{key, {value}}}), merge(b.$1, {{key, {its_value}}}),
               merge(b.$2, {{key, {last_value}}})}})"
        );
        used = format!("let all = d; let d = all.$0; {{{used}, len(tovec(all.$1)), all.$2}}");
    }
    let filled = rng.choice(LOOPS).unwrap().replace("NEW", &new).replace("ROW", &row);
    format!("# {}\n{PRELUDE}\nlet d = result({filled});\n{used}", rng.u64(..))
}

/// `WELD_KEYED` sets the number of programs, for a longer search.
#[test]
fn keyed_builders_agree_with_the_interpreter() {
    let count: u64 = std::env::var("WELD_KEYED").map_or(160, |n| n.parse().expect("a number"));
    for mut rng in (0..count).map(Rng::with_seed) {
        let text = program(&mut rng);
        let rows = rng.choice([1, 70, 700, 3000, 3000]).unwrap() + rng.i64(0..70);
        let keys = rng.choice([1, 3, 5, 40, 600, 100_000]).unwrap();
        Compiled::Varied.assert_agrees(&text, &[rows, keys].map(Value::from));
    }
}

fn run(body: &str, settings: Settings, sizes: [i64; 2]) -> Result<Value, String> {
    let module = Module::compile(&format!("{PRELUDE} {body}")).unwrap();
    let (context, inputs) = (Context::with_settings(settings), sizes.map(Input::new));
    let result = module.run_dynamic(&context, &inputs);
    result.map(|view| view.to_value()).map_err(|error| error.to_string())
}

const SPARSE_SUMS: &str = "tovec(result(for(upto(n), dictmerger[i64, f64, +],
    |b, _, i| merge(b, {(mix(i) + i / 1000003L) % m * 6364136223846793005L, 1.0 / f64(i + 1L)}))))";

#[test]
fn partitioned_floats_repeat_at_one_thread_count() {
    let settings = Settings { threads: Some(7), grain: Grain::tiny(0), memory_limit: None };
    let first = run(SPARSE_SUMS, settings.clone(), [20_000, 900]).unwrap();
    (0..4).for_each(|_| {
        assert_eq!(run(SPARSE_SUMS, settings.clone(), [20_000, 900]).unwrap(), first)
    });
}

/// The rows would take over 100 MB if they were all set aside.
#[test]
fn partitions_take_memory_by_keys_and_not_by_rows() {
    let settings =
        Settings { threads: Some(1), memory_limit: Some(96 << 20), ..Settings::default() };
    let keys = run(&format!("len({SPARSE_SUMS})"), settings, [4_500_000, 200_000]);
    assert_eq!(keys, Ok(200_000i64.into()));
}
