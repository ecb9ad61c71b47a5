//! Which calls and fragments share a stage, and what that costs.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use weld::split::{Function, Split};
use weld::{Context, Fragment, Object, Settings};

use crate::library::{self, annotated, vector};
use crate::{apply, call, count_up, numbers, on_threads, stages};

fn named<'a>(name: &str, code: &str, arg: &Object<'a>) -> Object<'a> {
    Fragment::new(code).named(name).apply([arg]).unwrap()
}

fn report(object: &Object) -> String {
    object.explain().unwrap().to_string()
}

#[test]
fn a_map_a_call_and_a_sum_are_one_stage() {
    let doubled = named("double", "|v| map(v, |e| e * 2L)", &count_up(100_000));
    let total =
        named("sum", "|v| sum(v)", &call(&annotated().shift, [&doubled, &Object::new(7i64)]));
    assert_eq!(stages(&[&total]), (vec!["double shift sum".into()], 0));
    let expected: i64 = (0..100_000).map(|it| (it * 2 + 7) % 1009).sum();
    assert_eq!(total.evaluate().unwrap().get::<i64>().unwrap(), expected);
}

#[test]
fn rows_and_then_columns_are_two_stages() {
    let (all, [rows, columns]) = (annotated(), [300i64, 40].map(Object::new));
    let mut plain: Vec<i64> = (0..12_000).map(|it| it * it % 977).collect();
    let sorted = call(&all.sort_rows, [&Object::from_vec(plain.clone()), &columns]);
    let summed = call(&all.sum_down, [&sorted, &rows]);
    let shifted = call(&all.shift, [&summed, &rows]);
    assert_eq!(stages(&[&shifted]).0, ["sort_rows", "sum_down shift"]);
    let reason =
        "`sum_down` splits it as matrix by columns of 300, and its pieces are matrix by rows of 40";
    assert!(report(&shifted).contains(reason), "{}", report(&shifted));
    library::sort_rows(&mut plain, 40);
    library::sum_down(&mut plain, 300);
    library::shift(&mut plain, 300);
    assert_eq!(numbers(&shifted), plain);
}

#[test]
fn each_end_of_a_stage_has_its_reason() {
    let (all, data, two) = (annotated(), count_up(1000), Object::new(2i64));
    let shifted = call(&all.shift, [&data, &two]);
    let even = call(&all.multiples, [&shifted, &two]);
    let cases = [
        (call(&all.shift, [&data, &call(&all.total, [&data])]), "needs what all pieces come to"),
        (call(&all.mix, [&even, &count_up(500)]), "cannot line up pieces of unknown length"),
        (call(&all.smooth, [&even, &two]), "needs a halo"),
        (
            apply("|v| sort(v, |a, b| compare(b, a))", [&shifted]),
            "does not go through it row by row",
        ),
        (shifted.clone(), "since it is a result"),
    ];
    for (object, reason) in cases {
        assert!(report(&object).contains(reason), "{reason}: {}", report(&object));
        object.evaluate().unwrap();
    }
}

#[test]
fn what_follows_a_filter_or_precedes_a_halo_stays_in_the_stage() {
    let (all, data, two) = (annotated(), count_up(1000), Object::new(2i64));
    let twice =
        call(&all.smooth, [&call(&all.smooth, [&call(&all.shift, [&data, &two]), &two]), &two]);
    let even = call(&all.multiples, [&twice, &two]);
    let total = call(&all.total, [&call(&all.mix, [&even, &even])]);
    assert_eq!(stages(&[&total]).0, ["shift smooth smooth multiples mix total"]);
}

#[test]
fn calls_that_split_one_value_alike_read_it_once() {
    let (all, data) = (annotated(), count_up(1000));
    let [a, b] = [call(&all.total, [&data]), call(&all.mix, [&data, &data])];
    assert_eq!(stages(&[&a, &b]).0, ["total mix"]);
}

#[test]
fn a_change_leaves_the_old_version_to_its_readers() {
    let (all, one) = (annotated(), Object::new(1i64));
    let plain: Vec<i64> = (0..900).collect();
    let first = call(&all.shift, [&Object::new(&plain), &one]);
    let second = call(&all.shift, [&first, &one]);
    let both = apply("|a, b| map(zip(a, b), |e| e.$1 - e.$0)", [&first, &second]);
    assert_eq!(stages(&[&both]).0, ["shift shift fragment"]);
    assert_eq!(numbers(&both), [1; 900]);
    assert!(plain.iter().copied().eq(0..900));
}

#[test]
fn intermediates_exist_only_as_pieces() {
    let (all, len) = (annotated(), 4_000_000);
    let mut chain = count_up(len);
    for by in 0..4i64 {
        let shifted = call(&all.shift, [&chain, &Object::new(by)]);
        chain = apply("|v| map(v, |e| e + 1L)", [&shifted]);
    }
    let bytes = len as usize * 8;
    let limited = |bytes| {
        Context::with_settings(Settings {
            threads: Some(2),
            memory_limit: Some(bytes),
            ..Settings::default()
        })
    };
    call(&all.total, [&chain]).evaluate_in(&limited(bytes / 2)).unwrap();
    chain.evaluate_in(&limited(bytes + bytes / 2)).unwrap();
}

#[test]
fn a_wide_row_makes_for_fewer_rows_in_a_piece() {
    let longest_piece = |width: usize| {
        let longest = Arc::new(AtomicUsize::new(0));
        let seen = longest.clone();
        let measure = Function::new("measure", move |it| {
            seen.fetch_max(it.get_mut::<i64>(0)?.len(), SeqCst);
            Ok(Vec::new())
        });
        let by_rows = Split::matrix(&[weld::split::Number::Fixed(width)], 0);
        call(&measure.changes(by_rows), [&count_up(1 << 23)]).evaluate().unwrap();
        longest.load(SeqCst) * 8
    };
    let cache = Settings::default().grain.cache_bytes();
    for width in [1, 64, 4096] {
        assert!((cache / 4..cache * 2).contains(&longest_piece(width)), "{width}");
    }
}

#[test]
fn a_function_that_is_not_thread_safe_is_pipelined_on_the_callers_thread() {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let seen = calls.clone();
    let same = Function::new("same", move |it| {
        seen.lock().unwrap().push(thread::current().id());
        Ok(vec![it.object(0)?.clone()])
    });
    let same = same.takes(Split::array()).gives(vector(), Split::array()).not_thread_safe();
    let total = call(&annotated().total, [&call(&same, [&count_up(2_000_000)])]);
    assert!(report(&total).contains("on one thread: `same` is not thread-safe"));
    assert_eq!(stages(&[&total]).0, ["same total"]);
    total.evaluate_in(&on_threads(4)).unwrap();
    let calls = calls.lock().unwrap();
    assert!(calls.len() > 4 && calls.iter().all(|&id| id == thread::current().id()));
}

#[test]
fn the_threads_change_no_bit_of_a_sum() {
    let data = Object::from_vec((0..500_000).map(|it| f64::from(it).sin()).collect());
    let touch = Function::new("touch", |_| Ok(Vec::new())).changes(Split::array());
    let sums = [1, 2, 7].map(|threads| {
        let sum = apply("|v| sum(v)", [&call(&touch, [&data])]);
        sum.evaluate_in(&on_threads(threads)).unwrap().get::<f64>().unwrap().to_bits()
    });
    assert_eq!(sums, [sums[0]; 3]);
}

#[test]
fn a_long_chain_of_calls_is_one_stage() {
    let (all, one) = (annotated(), Object::new(1i64));
    let chain = (0..20_000).fold(count_up(40), |chain, _| call(&all.shift, [&chain, &one]));
    assert!(numbers(&chain).into_iter().eq((0..40).map(|it| (it + 20_000) % 1009)));
}
