//! What is checked and compiled again, and what is not.

use weld::{CacheSettings, Fragment, Object, configure_cache, stats};

use crate::ownership::allocated;
use crate::{alone, apply, compiled_found_loaded, count_up, evaluate_distinct, shown};

#[test]
fn new_data_lengths_and_scalars_compile_nothing() {
    alone(|| {
        for (len, factor) in [(4, 2i64), (0, 3), (1, 0), (1_000_000, 5)] {
            let scaled = apply("|v, k| map(v, |e| e * k)", [&count_up(len), &Object::new(factor)]);
            let total = apply("|v| sum(v)", [&scaled]);
            assert_eq!(shown(&total), format!("{}", factor * len * (len - 1) / 2));
            total.evaluate().unwrap();
        }
        let counts = stats();
        assert_eq!([counts.checks, counts.compiles, counts.hits, counts.runs], [2, 1, 3, 4]);
    });
}

#[test]
fn wiring_types_and_outputs_tell_programs_apart() {
    alone(|| {
        let minus = |a: &Object<'static>, b: &Object<'static>| apply("|a, b| a - b", [a, b]);
        let (x, y) = (Object::new(5), Object::new(3));
        let work = || {
            assert_eq!(shown(&minus(&x, &y)), "2");
            assert_eq!(shown(&minus(&x, &x)), "0");
            assert_eq!(shown(&minus(&Object::new(5i64), &Object::new(1i64))), "4");
            assert_eq!(shown(&minus(&minus(&x, &y), &x)), "-3");
            assert_eq!(shown(&minus(&minus(&x, &y), &y)), "-1");
            let inner = minus(&x, &y);
            let outer = minus(&inner, &y);
            assert_eq!(format!("{:?}", Object::evaluate_all([&outer, &inner]).unwrap()), "[-1, 2]");
        };
        assert_eq!(compiled_found_loaded(work), [6, 0, 0]);
        assert_eq!(compiled_found_loaded(work), [0, 6, 0]);
    });
}

#[test]
fn a_name_changes_the_errors_but_not_the_program() {
    alone(|| {
        for name in ["one", "another"] {
            let quotient = Fragment::new("|x| 1 / x").named(name).apply([&Object::new(0)]).unwrap();
            assert_eq!(&*quotient.evaluate().unwrap_err().location().unwrap().file, name);
        }
        assert_eq!(stats().compiles, 1);
    });
}

#[test]
fn a_long_run_with_short_rows_compiles_one_variant() {
    alone(|| {
        let code = "|v, d| sum(map(rangeiter(0L, len(v) / d, 1L), |i| sum(slice(v, i * d, d))))";
        let total = |len: i64, row: i64| {
            let total = apply(code, [&count_up(len), &Object::new(row)]);
            compiled_found_loaded(|| assert_eq!(shown(&total), format!("{}", len * (len - 1) / 2)))
                [0]
        };
        let compiled = [(30, 3), (30, 5), (600_000, 100), (600_000, 3), (900_000, 3)];
        assert_eq!(compiled.map(|(len, row)| total(len, row)), [1, 0, 0, 1, 0]);
    });
}

#[test]
fn a_long_table_compiles_a_variant_only_if_all_its_rows_are_equally_short() {
    alone(|| {
        let table = "|v, odd| map(v, |i| map(rangeiter(0L, if(i == odd, 2L, 3L), 1L), |k| 1L))";
        let total = |len: i64, odd: i64| {
            let rows = apply(table, [&count_up(len), &Object::new(odd)]);
            rows.evaluate().unwrap();
            let total = apply("|rows| sum(map(rows, |row| sum(row)))", [&rows]);
            let expected = format!("{}", 3 * len - i64::from(odd >= 0));
            compiled_found_loaded(|| assert_eq!(shown(&total), expected))[0]
        };
        let tables = [(30, -1), (200_000, 5), (200_000, 199_999), (200_000, -1), (300_000, -1)];
        assert_eq!(tables.map(|(len, odd)| total(len, odd)), [1, 0, 0, 1, 0]);
    });
}

#[test]
fn the_least_recently_used_program_is_forgotten() {
    alone(|| {
        configure_cache(&CacheSettings { programs: 2, ..Default::default() }).unwrap();
        let compiles = |number| compiled_found_loaded(|| evaluate_distinct(number))[0];
        assert_eq!([1, 2, 1, 3, 1, 2].map(compiles), [1, 1, 0, 1, 0, 1]);
    });
}

#[test]
fn a_fragment_that_was_forgotten_still_finds_its_program() {
    alone(|| {
        evaluate_distinct(1);
        let padding = " ".repeat(1 << 20);
        (0..10).for_each(|number| drop(apply(&format!("{number}{padding}"), [])));
        assert_eq!(compiled_found_loaded(|| evaluate_distinct(1)), [0, 1, 0]);
        assert_eq!(stats().checks, 12);
    });
}

/// Compiles so many programs after the caches are full, and gives the bytes that this leaves.
fn growth_over(compiles: i64, programs: usize) -> isize {
    configure_cache(&CacheSettings { programs, ..Default::default() }).unwrap();
    (0..5000).for_each(|number| drop(apply(&format!("|x| x - {number}L"), [&Object::new(1i64)])));
    let warm_up = 2 * programs as i64;
    (0..warm_up).for_each(evaluate_distinct);
    let before = allocated();
    (warm_up..warm_up + compiles).for_each(evaluate_distinct);
    assert_eq!(stats().compiles as i64, warm_up + compiles);
    allocated() as isize - before as isize
}

#[test]
fn memory_is_flat_over_many_compiles() {
    alone(|| {
        let growth = growth_over(1000, 32);
        assert!(growth < 100 * 1000, "{growth} bytes");
    });
}

#[test]
#[ignore = "takes a minute or more"]
fn memory_is_flat_over_20_000_compiles() {
    alone(|| {
        let growth = growth_over(20_000, CacheSettings::default().programs);
        eprintln!("{growth} bytes more, {} in all", allocated());
        assert!(growth < 1 << 20);
    });
}
