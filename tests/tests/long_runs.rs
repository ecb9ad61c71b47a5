//! What only long inputs reach: real threads, tables beyond the caches, and memory that must be freed.

use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::{Condvar, Mutex};
use std::thread::ThreadId;
use std::time::Duration;

use weld::{Context, ErrorKind, Input, Module, Options, Settings, Value};
use weld_tests::compiled::Compiled;

const MIX: &str = "macro mix(k) = ((k * 2654435761L + 12345L) % 1000003L);
    macro upto(n) = rangeiter(0L, n, 1L);";

fn compile(text: &str) -> Module {
    Module::compile(&format!("{MIX} {text}")).unwrap()
}

fn run(module: &Module, settings: Settings, n: i64) -> Result<Value, String> {
    let (context, inputs) = (Context::with_settings(settings), [Input::new(n)]);
    let result = module.run_dynamic(&context, &inputs);
    result.map(|view| view.to_value()).map_err(|error| error.to_string())
}

fn on(threads: usize) -> Settings {
    Settings { threads: Some(threads), ..Settings::default() }
}

fn the_same<T: PartialEq + Debug>(mut outcomes: impl Iterator<Item = T>) -> T {
    let first = outcomes.next().unwrap();
    outcomes.for_each(|other| assert_eq!(other, first));
    first
}

#[test]
fn a_merger_gives_the_same_bits_at_any_thread_count() {
    let flat = "|n: i64| sum(map(upto(n), |i| 1.0 / f64(mix(i) + 1L)))";
    let nested =
        "|n: i64| sum(map(upto(n % 5L), |k| sum(map(upto(n), |i| 0.1 / f64(mix(i) + k + 1L)))))";
    let columns = "|n: i64| let table = map(upto(n / 4L * 4L), |i| 1.0 / f64(mix(i) + 1L));
        map(upto(n % 5L + 1L), |j| sum(iter(table, j, len(table), 4L)))";
    for module in [flat, nested, columns].map(compile) {
        the_same(
            [1, 2, 3, 7, 2, 7]
                .into_iter()
                .map(|threads| run(&module, on(threads), 1_000_003).unwrap()),
        );
    }
}

#[test]
fn sums_of_long_columns_are_accurate() {
    let module = compile(
        "|n: i64, width: i64| let table = map(upto(n * width), |i| 100.0f + f32(i % 7L) * 0.1f);
         map(upto(width), |j| sum(iter(table, j, len(table), width)) / f32(n))",
    );
    let context = Context::new();
    let means: &[f32] = module.run(&context, (4_000_000i64, 8i64)).unwrap();
    assert!(means.iter().all(|mean| (mean - 100.3).abs() < 0.01), "{means:?}");
}

#[test]
fn keyed_float_builders_repeat_at_one_thread_count() {
    let module = compile(
        "|n: i64| result(for(upto(n), {dictmerger[i64, f64, +], vecmerger[f64, +]([0.0, 0.0, 0.0])},
           |b, _, i| let x = 1.0 / f64(i + 1L); {merge(b.$0, {mix(i) % 9L, x}), merge(b.$1, {i % 3L, x})}))",
    );
    the_same((0..8).map(|_| run(&module, on(7), 500_000).unwrap()));
}

#[test]
fn the_earliest_error_is_reported_at_any_thread_count() {
    let module =
        compile("|n: i64| sum(map(upto(n), |i| lookup([1L], if(i % 100000L == 99999L, i, 0L))))");
    let error = the_same(
        [1, 2, 7, 7].into_iter().map(|threads| run(&module, on(threads), 3_000_000).unwrap_err()),
    );
    assert!(error.contains("index 99999 is outside"), "{error}");
}

#[test]
fn a_failure_stops_a_later_row_that_would_never_end() {
    let module = compile("|n: i64| map(upto(n), |i| iterate(5L / i, |x| {x + 1L, i > 500L}))");
    assert!(run(&module, on(7), 1000).unwrap_err().contains("divided by zero"));
}

#[test]
fn large_tables_and_outputs_agree_with_the_interpreter() {
    let programs = [
        "tovec(result(for(upto(n), dictmerger[i64, {i64, i32}, +], |b, _, i| merge(b, {mix(i) % 70001L * 977L, {i, 1}}))))",
        "tovec(result(for(upto(n), groupbuilder[{i32, f32}, i64], |b, _, i| merge(b, {{i32(i % 3L), f32(mix(i) % 20011L)}, i}))))",
        "let text = serialize(map(upto(n), |i| i8(mix(i))));
         tovec(result(for(upto(n), dictmerger[vec[u8], i64, +], |b, _, i| merge(b, {slice(text, i % 50021L, i % 21L), 1L}))))",
        "let d = result(for(upto(60000L), dictmerger[i64, i64, max], |b, _, i| merge(b, {mix(i), i})));
         map(filter(upto(n), |i| keyexists(d, i * 5L)), |i| lookup(d, i * 5L))",
        "result(for(upto(n), vecmerger[f64, max](map(upto(50000L), |i| 1.0)), |b, _, i| merge(b, {mix(i) % 50000L, sqrt(f64(i))})))",
        "result(for(upto(n), dictmerger[{i8, bool}, {f64, i64}, min], |b, _, i| merge(b, {{i8(i / 9000L) - 8c, mix(i) > 500000L}, {sqrt(f64(i % 3L * 5L - 1L)), mix(i)}})))",
        "let d = result(for(upto(n), groupbuilder[i32, i64], |b, _, i| merge(b, {i32(mix(i) % (i / 8L + 1L)) - 99, i})));
         let sizes = result(for(tovec(d), dictmerger[i32, i64, +], |b, _, e| merge(b, {e.$0 * 2, len(e.$1)})));
         {d, map(upto(n), |i| optlookup(sizes, i32(i) - 500))}",
        "sort(map(upto(n), |i| {i16(mix(i)), i}), |a, b| compare(b.$0, a.$0))",
        "sort(map(upto(n), |i| {i16(mix(i)), i}), |a, b| i32(b.$0 / 7si) - i32(a.$0 / 7si))",
        "map(sort(map(upto(n), |i| f64(mix(i) % 2001L - 1000L) / f64(i % 50L - 20L)), |a, b| compare(a, b)), |x| if(x == x, x, 1.0))",
        "let text = serialize(map(upto(n), |i| mix(i) % 3L - 1L));
         let rows = map(upto(n / 4L), |i| {slice(text, mix(i) % 5000L, i % 40L), f32(i % 5L), i});
         sort(rows, |a, b| let first = compare(b.$0, a.$0); if(first != 0, first, compare(a.$1, b.$1)))",
    ];
    for text in programs.map(|body| format!("{MIX} |n: i64| {body}")) {
        Compiled::each_width().for_each(|engine| engine.assert_agrees(&text, &[150_001i64.into()]));
    }
}

#[test]
fn a_buffer_is_freed_at_its_last_use() {
    let rounds = "let v = map(upto(n), |i| lookup(v, mix(i) % n) + 1L);".repeat(20);
    let module = compile(&format!("|n: i64| let v = map(upto(n), |i| 0L); {rounds} lookup(v, 0L)"));
    let room_for_three = Settings { memory_limit: Some(3 * 8 * 100_000), ..on(2) };
    assert_eq!(run(&module, room_for_three, 100_000), Ok(20i64.into()));
}

#[test]
fn an_iterate_that_logs_still_frees_its_old_states() {
    let logged = "merge(s.$0, [sum(v)])";
    let restarted = "if(s.$2 == 7L, vecbuilder[vec[i64]], merge(s.$0, [sum(v)]))";
    for (log, entries) in [(logged, 300i64), (restarted, 292)] {
        let module = compile(&format!(
            "|n: i64| len(result(iterate({{vecbuilder[vec[i64]], map(upto(n), |i| i), 0L}}, |s|
               let v = map(s.$1, |x| x + 1L); {{{{{log}, v, s.$2 + 1L}}, s.$2 < 299L}}).$0))"
        ));
        let settings = Settings { memory_limit: Some(4 * 8 * 50_000), ..on(2) };
        assert_eq!(run(&module, settings, 50_000), Ok(entries.into()));
    }
}

/// Following every path through these states would take hours.
#[test]
fn tracing_follows_shared_and_older_vectors_once_at_most() {
    let shared = "|n: i64| len(iterate({[[[0L]]], 0}, |s|
        let row = map(upto(n), |i| [i + len(s.$0)]); {{map(row, |x| row), s.$1 + 1}, s.$1 < 2}).$0)";
    assert_eq!(run(&compile(shared), on(2), 300_000), Ok(300_000i64.into()));
    let older = "|n: i64| let rows = map(upto(n), |i| [i]); sum(map(upto(n), |i|
        len(iterate({rows, [i]}, |s| {{slice(s.$0, 1L, -1L), map(s.$1, |x| x - 1L)}, lookup(s.$1, 0L) == i}).$0)))";
    assert_eq!(run(&compile(older), on(2), 300_000), Ok((300_000 * 299_998i64).into()));
}

#[test]
fn a_long_comparison_can_be_cancelled() {
    let module = compile(
        "|n: i64| let row = map(upto(n), |i| f64(i)); map(row, |x| row) == map(row, |x| slice(row, 0L, n))",
    );
    let context = Context::new();
    let canceller = context.canceller();
    let run = std::thread::spawn(move || module.run::<bool>(&context, (1_000_000i64,)));
    while !run.is_finished() {
        std::thread::sleep(Duration::from_millis(300));
        canceller.cancel();
    }
    assert_eq!(run.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn small_results_share_their_memory() {
    let (module, context) = (compile("|n: i64| n + 1L"), Context::new());
    (0..10_000i64).for_each(|n| assert_eq!(module.run::<i64>(&context, (n,)).unwrap(), n + 1));
    assert!(context.memory_usage() < 16 * 10_000);
}

#[test]
fn a_fused_chain_stores_nothing() {
    let module = compile(
        "|n: i64| sum(map(filter(map(upto(n), |i| i * 3L), |x| x % 2L == 0L), |x| x / 6L))",
    );
    let settings = Settings { memory_limit: Some(64 << 10), ..on(2) };
    assert_eq!(run(&module, settings, 20_000_000), Ok(49_999_995_000_000i64.into()));
}

#[test]
fn tiling_takes_no_memory_that_the_limit_lacks() {
    let module = compile(
        "|n: i64| let a = deserialize[vec[f64]](serialize(map(upto(3L * n), |i| 1.0)));
         sum(flatten(map(upto(n / 200L), |i| map(upto(n / 200L), |j| sum(map(upto(n), |k| lookup(a, i + k) * lookup(a, 2L * k + j)))))))",
    );
    let settings = Settings { memory_limit: Some(2 << 20), ..on(7) };
    assert_eq!(run(&module, settings, 12_800), Ok((64.0 * 64.0 * 12_800.0).into()));
}

#[test]
fn a_filter_takes_little_more_memory_than_its_result() {
    let module = compile("|n: i64| lookup(filter(upto(n), |i| i % 2L == 0L), n / 4L)");
    let settings = Settings { memory_limit: Some(8 * 3_000_000), ..on(1) };
    assert_eq!(run(&module, settings, 4_000_000), Ok(2_000_000i64.into()));
}

/// Counting all the rows would take weeks for the first, and minutes for the second.
#[test]
fn a_census_does_not_put_off_the_memory_limit() {
    let repeats = "flatten(map(upto(n), |i| map(upto(2L + i % 3L), |k| k)))";
    let pairs = "let v = sort(map(upto(n), |i| mix(i) % 5L), |a, b| compare(a, b));
        flatten(map(v, |x| flatten(map(v, |y| map(upto(1L + (x + y) % 5L), |k| k)))))";
    for (body, n) in [(repeats, 1 << 50), (pairs, 300_000)] {
        let module = compile(&format!("|n: i64| {body}"));
        let settings = Settings { memory_limit: Some(16 << 20), ..on(2) };
        assert!(run(&module, settings, n).unwrap_err().contains("memory limit"), "{body}");
    }
}

/// Only a second thread inside the same inner loop lets the first go on.
#[test]
fn the_inner_loop_is_shared_when_the_outer_has_one_row() {
    static SEEN: (Mutex<Option<HashSet<ThreadId>>>, Condvar) = (Mutex::new(None), Condvar::new());
    extern "C" fn meet(_row: &i64, threads: *mut i64) {
        let mut seen = SEEN.0.lock().unwrap();
        seen.get_or_insert_default().insert(std::thread::current().id());
        SEEN.1.notify_all();
        let is_alone = |seen: &mut Option<HashSet<_>>| seen.as_ref().unwrap().len() < 2;
        let (seen, _) = SEEN.1.wait_timeout_while(seen, Duration::from_secs(1), is_alone).unwrap();
        // SAFETY: the last operand of a C function is room for its result.
        unsafe { threads.write(seen.as_ref().unwrap().len() as i64) };
    }
    // SAFETY: the program calls it with these types.
    let options = unsafe { Options::new().function("meet", meet as *const ()) };
    let text = "|n: i64| map(rangeiter(0L, n, 1L), |k| result(for(rangeiter(k, 100L, 1L), merger[i64, max],
                  |b, _, i| merge(b, cudf[meet, i64](i)))))";
    let module = Module::compile_with(text, &options).unwrap();
    assert_eq!(run(&module, on(2), 1), Ok(Value::Vec(vec![2i64.into()])));
}
