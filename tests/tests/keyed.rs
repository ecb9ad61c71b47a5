//! Seeded random keyed builders and lookups, with keys that reach each index, the partitions, and
//! every change from one to another.

use std::cell::RefCell;
use std::collections::HashMap;

use fastrand::Rng;
use weld::{Context, Grain, Input, Module, Settings, Value};
use weld_tests::compiled::Compiled;
use weld_tests::engine::Interpreter;
use weld_tests::{Engine, Outcome};

const PRELUDE: &str = "macro upto(n) = rangeiter(0L, n, 1L);
    macro mix(k) = ((k * k % 1000003L * 2654435761L + k * 977L) % 1000003L);
    |n: i64, m: i64|
    let text = serialize(map(upto(400L), |i| mix(i) * 2654435761L));";

/// The number of row `i`'s key, of about `m`.
const SPREADS: [&str; 9] = [
    "mix(i) % m",
    "mix(i) % m - m / 2L",
    "if(i % 211L == 210L, i * i * i, mix(i) % m)",
    "i % m",
    "i * m / n",
    "-(i / 40L)",
    "mix(i) % (mix(i + 7L) % m + 1L)",
    "if(i < n / 2L, mix(i) % 3L, mix(i))",
    "if(i < n / 2L, mix(i), i % 2L)",
];

/// A type, and the key that has the number `k`: five close together, seven scattered, and vectors.
const KEYS: [[&str; 2]; 18] = [
    ["i64", "k"],
    ["i64", "9223372036854775805L + k"],
    ["u64", "u64(k)"],
    ["i8", "i8(k)"],
    ["u16", "u16(k + 32760L)"],
    ["i64", "k * 6364136223846793005L"],
    ["i32", "i32(k * 2654435761L)"],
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
    ["{vec[u8], i32}", "{slice(text, (k & 4095L) / 8L, (k & 4095L) / 8L % 5L * 23L), i32(k % 8L)}"],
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
    "for(sort(map(upto(n), |i| i), |x, y| compare(y, x)), NEW, |b, _, i| ROW)",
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

/// What a program is drawn from.
struct Family {
    keys: &'static [[&'static str; 2]],
    spreads: &'static [&'static str],
    values: &'static [[&'static str; 3]],
    loops: &'static [&'static str],
    rows: &'static [i64],
    key_counts: &'static [i64],
}

fn program(family: &Family, rng: &mut Rng) -> String {
    let [key_type, key] = *rng.choice(family.keys).unwrap();
    let key = format!("(let k = {}; {key})", rng.choice(family.spreads).unwrap());
    let [builder, rest, value] = *rng.choice(family.values).unwrap();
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
    let filled = rng.choice(family.loops).unwrap().replace("NEW", &new).replace("ROW", &row);
    format!("# {}\n{PRELUDE}\nlet d = result({filled});\n{used}", rng.u64(..))
}

/// Gives the share of the programs that used partitions.
fn assert_agree(family: Family, count: u64) -> f64 {
    start_log();
    let (seeds, mut partitioned) = (weld_tests::searched_seeds(count), 0);
    for mut rng in seeds.clone().map(Rng::with_seed) {
        let text = program(&family, &mut rng);
        let rows = rng.choice(family.rows).unwrap() + rng.i64(0..70);
        let keys = *rng.choice(family.key_counts).unwrap();
        Compiled::Varied.assert_agrees(&text, &[rows, keys].map(Value::from));
        partitioned += u32::from(take_log().contains(PARTITIONED));
    }
    f64::from(partitioned) / seeds.count() as f64
}

const PARTITIONED: &str = "rows in partitions";
const GAVE_UP: &str = "no room for more rows";

thread_local!(static LOG: RefCell<String> = const { RefCell::new(String::new()) });

/// What the runtime has logged on this thread, which joins the pieces of loops, since the last call.
fn take_log() -> String {
    LOG.take()
}

fn start_log() {
    struct Logger;
    impl log::Log for Logger {
        fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
            metadata.target().starts_with("weld_runtime")
        }
        fn log(&self, record: &log::Record<'_>) {
            if self.enabled(record.metadata()) {
                LOG.with_borrow_mut(|log| *log += &format!("{}\n", record.args()));
            }
        }
        fn flush(&self) {}
    }
    // Another test may have been first.
    _ = log::set_logger(&Logger);
    log::set_max_level(log::LevelFilter::Debug);
    take_log();
}

const ANY: Family = Family {
    keys: &KEYS,
    spreads: &SPREADS,
    values: &VALUES,
    loops: &LOOPS,
    rows: &[1, 70, 700, 2000],
    key_counts: &[1, 3, 5, 40, 600, 100_000],
};
const DICTMERGERS: &[[&str; 3]] = VALUES.split_at(6).0;
const GROUPBUILDERS: &[[&str; 3]] = VALUES.split_at(6).1;
const SCATTERED_KEYS: &[[&str; 2]] = KEYS.split_at(12).0.split_at(5).1;
const TEXT_KEYS: &[[&str; 2]] = KEYS.split_at(17).0.split_at(12).1;

#[test]
fn any_keyed_builders_agree_with_the_interpreter() {
    assert_agree(ANY, 80);
}

#[test]
fn seeds_and_windows_agree_with_the_interpreter() {
    let family = Family {
        keys: KEYS.split_at(5).0,
        spreads: SPREADS.split_at(4).0,
        values: DICTMERGERS,
        loops: LOOPS.split_at(3).0,
        rows: &[1500],
        key_counts: &[2, 4, 8, 9, 20, 70],
    };
    assert_agree(family, 32);
}

fn assert_partitions_agree(
    keys: &'static [[&'static str; 2]],
    values: &'static [[&'static str; 3]],
) {
    let even = Family {
        keys,
        values,
        spreads: SPREADS.split_at(2).0,
        rows: &[2500],
        key_counts: &[90, 300],
        ..ANY
    };
    let reached = assert_agree(Family { ..even }, 20);
    assert!(reached > 0.5, "{reached} of the programs used partitions");
    let reached =
        assert_agree(Family { spreads: &SPREADS, key_counts: &[600, 100_000], ..even }, 8);
    assert!(reached > 0.0, "no other spread used partitions");
}

#[test]
fn partitioned_numbers_agree_with_the_interpreter() {
    assert_partitions_agree(SCATTERED_KEYS, DICTMERGERS);
}

#[test]
fn partitioned_texts_agree_with_the_interpreter() {
    assert_partitions_agree(TEXT_KEYS, DICTMERGERS);
}

#[test]
fn partitioned_groups_of_numbers_agree_with_the_interpreter() {
    assert_partitions_agree(KEYS.split_at(12).0, GROUPBUILDERS);
}

#[test]
fn partitioned_groups_of_texts_agree_with_the_interpreter() {
    assert_partitions_agree(TEXT_KEYS, GROUPBUILDERS);
}

/// Runs in tiny pieces on each number of `threads`. Gives the log of each run.
fn assert_tiny_runs_agree(
    body: &str,
    sizes: [i64; 2],
    variant: u64,
    threads: &[usize],
) -> Vec<String> {
    let expected = Interpreter::PLAIN.run(&format!("{PRELUDE} {body}"), &sizes.map(Value::from));
    let Outcome::Value(expected) = &expected[0].outcome else { panic!("the program runs") };
    let log_of = |&threads: &usize| {
        let settings =
            Settings { threads: Some(threads), grain: Grain::tiny(variant), memory_limit: None };
        assert_eq!(run(body, settings, sizes).as_ref(), Ok(expected), "on {threads} threads");
        take_log()
    };
    threads.iter().map(log_of).collect()
}

fn run(body: &str, settings: Settings, sizes: [i64; 2]) -> Result<Value, String> {
    start_log();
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
    let first = run(SPARSE_SUMS, settings, [20_000, 900]).unwrap();
    (0..4).for_each(|_| assert_eq!(run(SPARSE_SUMS, settings, [20_000, 900]).unwrap(), first));
}

/// The rows would take over 100 MB if they were all set aside.
#[test]
fn partitions_take_memory_by_keys_and_not_by_rows() {
    let settings =
        Settings { threads: Some(1), memory_limit: Some(96 << 20), ..Settings::default() };
    let keys = run(&format!("len({SPARSE_SUMS})"), settings, [4_500_000, 200_000]);
    assert_eq!(keys, Ok(200_000i64.into()));
    assert!(take_log().contains(PARTITIONED));
}

/// The rows would take 24 MB. At first they have many keys, and then all go to one partition.
#[test]
fn partitioned_texts_take_memory_by_keys_and_not_by_rows() {
    let body = "len(tovec(result(for(upto(n), dictmerger[vec[u8], i64, +],
        |b, _, i| merge(b, {slice(text, if(i < 9000L, mix(i) % m, 0L), 24L), i})))))";
    let settings =
        Settings { threads: Some(1), grain: Grain::tiny(7), memory_limit: Some(16 << 20) };
    let keys = run(body, settings, [430_000, 2000]).unwrap();
    assert!(take_log().contains(PARTITIONED));
    assert_eq!(Ok(keys), run(body, Settings::default(), [9001, 2000]));
}

/// The first rows foretell few merges, but in partitions all would take 17 MB.
#[test]
fn groups_leave_the_partitions_before_the_memory_limit() {
    let body = "result(for(upto(n), groupbuilder[i64, i8], |b, _, j|
        for(upto(if(j < n / 2L, 1L, 200L)), b, |b, _, i| merge(b, {mix(i + j) % m * 6364136223846793005L, i8(i + j)}))))";
    let settings =
        Settings { threads: Some(1), grain: Grain::tiny(7), memory_limit: Some(16 << 20) };
    let groups = run(body, settings, [7000, 900]).unwrap();
    assert!(take_log().contains(GAVE_UP));
    assert!(Ok(groups) == run(body, Settings::default(), [7000, 900]));
}

/// On two threads the other piece stays in the partitions, whichever gets the key.
#[test]
fn a_key_too_long_for_the_partitions_ends_them() {
    for builder in ["dictmerger[vec[i64], i64, +]", "groupbuilder[vec[i64], i64]"] {
        let body = format!(
            "let words = map(upto(900L), |i| i * i); tovec(result(for(upto(n), {builder},
               |b, _, i| merge(b, {{slice(words, mix(i) % 300L, if(i == m, 512L, i % 3L + 1L)), i}}))))"
        );
        for row in [1300, 2900] {
            let logs = assert_tiny_runs_agree(&body, [3000, row], 7, &[1, 2]);
            assert!(logs[0].contains(GAVE_UP) && logs[1].contains(PARTITIONED), "{logs:?}");
        }
    }
}

#[test]
fn skewed_groups_are_partitioned_and_sorted_ones_are_not() {
    for (key, is_partitioned) in [("if(i % 3L > 0L, i % 5L, i)", true), ("i / 3L", false)] {
        let body = format!(
            "result(for(upto(n), groupbuilder[i64, i64], |b, _, i| merge(b, {{({key}) * 6364136223846793005L, i}})))"
        );
        let logs = assert_tiny_runs_agree(&body, [9000, 0], 3 << 32 | 7, &[1]);
        assert_eq!(logs[0].contains(PARTITIONED), is_partitioned, "{key}");
    }
}

/// The short inner loops fill the outer loop's partitions, and the long ones are shared out.
#[test]
fn an_inner_loop_comes_after_the_rows_that_were_set_aside() {
    for builder in ["dictmerger[i64, i64, +]", "groupbuilder[i64, i64]"] {
        let body = format!("tovec(result(for(upto(m), {builder}, |b, _, j|
            for(upto(if(j % 30L == 29L, n, 9L)), b, |b, _, i| merge(b, {{mix(j * 9L + i) % (j / 29L * 40L + 40L) * 6364136223846793005L, i}})))))");
        assert_tiny_runs_agree(&body, [500, 60], 31, &[1, 2]);
    }
}

#[test]
fn groups_that_an_inner_loop_has_sorted_join_those_of_other_pieces() {
    let body = "result(for(upto(m), groupbuilder[i64, i64], |b, _, j|
        for(upto(n + j), b, |b, _, i| merge(b, {mix(i + j) % 200L * 6364136223846793005L, i - j}))))";
    for outer_rows in [2, 5] {
        let logs = assert_tiny_runs_agree(body, [2500, outer_rows], 31, &[1, 2, 7]);
        assert!(logs[0].contains(PARTITIONED));
    }
}

#[test]
fn keys_and_values_straight_from_vectors_go_through_the_window() {
    for key in ["i8", "u8", "i16", "u32", "i64", "u64"] {
        let text = format!(
            "|keys: vec[i64], xs: vec[f64]| let keys = sort(map(keys, |k| {key}(k)), |a, b| 0);
             result(for(zip(keys, xs), dictmerger[{key}, f64, +], |b, i, e| merge(b, e)))"
        );
        for least in [-30, 90] {
            let keys = Value::Vec((0..2000i64).map(|i| (least + i * 7 % 30).into()).collect());
            let xs = Value::Vec((0..2000).map(|i| f64::from(i).into()).collect());
            Compiled::Varied.assert_agrees(&text, &[keys, xs]);
        }
    }
}

/// At this size the usual grain partitions, streams the rows past the caches and ranks in parallel.
#[test]
fn a_large_table_has_its_sums_in_the_order_of_first_merges() {
    let (rows, keys) = (1_600_000i64, 200_000);
    let (mut numbers, mut expected) = (HashMap::new(), Vec::<[i64; 2]>::new());
    for i in 0..rows {
        let mixed = (i * i % 1000003 * 2654435761 + i * 977) % 1000003;
        let key = ((mixed + i) % keys).wrapping_mul(6364136223846793005);
        let number = *numbers.entry(key).or_insert(expected.len());
        expected.resize(numbers.len(), [key, 0]);
        expected[number][1] += i;
    }
    let expected = expected.iter().map(|entry| Value::Struct(entry.map(Value::from).to_vec()));
    let body = "tovec(result(for(upto(n), dictmerger[i64, i64, +],
        |b, _, i| merge(b, {(mix(i) + i) % m * 6364136223846793005L, i}))))";
    let settings = Settings { threads: Some(2), ..Settings::default() };
    assert!(run(body, settings, [rows, keys]) == Ok(Value::Vec(expected.collect())));
    assert!(take_log().contains(PARTITIONED));
}

#[test]
fn many_groups_of_texts_keep_their_order_and_that_of_their_values() {
    let (rows, keys) = (700_000i64, 280_000);
    let (mut numbers, mut expected) = (HashMap::new(), Vec::new());
    for i in 0..rows {
        let k = (i * i % 1000003 * 2654435761 + i * 977) % 1000003 % keys;
        let number = *numbers.entry(k).or_insert(expected.len());
        expected.resize(numbers.len(), (k, Vec::new()));
        expected[number].1.push(Value::from(i));
    }
    let entry = |(k, values): (i64, _)| {
        let key = (0..k % 3 + 1).map(|j| Value::from(k + j)).collect();
        Value::Struct(vec![Value::Vec(key), Value::Vec(values)])
    };
    let body = "tovec(result(for(upto(n), groupbuilder[vec[i64], i64],
        |b, _, i| let k = mix(i) % m; merge(b, {map(upto(k % 3L + 1L), |j| k + j), i}))))";
    let settings = Settings { threads: Some(2), ..Settings::default() };
    let expected = Value::Vec(expected.into_iter().map(entry).collect());
    assert!(run(body, settings, [rows, keys]) == Ok(expected));
    assert!(take_log().contains(PARTITIONED));
}

/// Such rows get a shorter batch, or none, and their lookups go one by one.
#[test]
fn wide_values_agree_with_the_interpreter() {
    for fields in [40, 70, 260] {
        let (types, values) = (vec!["i64"; fields].join(", "), vec!["i"; fields].join(", "));
        let text = format!(
            "{PRELUDE} let d = result(for(upto(n), dictmerger[i64, {{{types}}}, max],
               |b, _, i| merge(b, {{mix(i) % m, {{{values}}}}})));
             {{d, map(upto(n), |i| optlookup(d, i).$1.${})}}",
            fields - 1
        );
        Compiled::Varied.assert_agrees(&text, &[300i64, 50].map(Value::from));
    }
}
