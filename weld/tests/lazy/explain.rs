//! The shapes that graphs fuse into, as their explanations state them.

use weld::{Fragment, Object};

use crate::{apply, count_up, limited};

/// The numbers of steps, of loops and of stored vectors in the one program of these objects.
fn shape<const N: usize>(objects: [&Object; N]) -> [usize; 3] {
    let explanation = Object::explain_all(objects).unwrap();
    let [program] = &explanation.programs[..] else { panic!("{explanation}") };
    [program.steps.len(), program.fusion.loops.len(), program.fusion.stored.len()]
}

#[test]
fn twenty_maps_and_a_sum_are_one_loop_that_stores_nothing() {
    let step = |v, k: i64| apply("|v, k| map(v, |e| e + k)", [&v, &Object::new(k)]);
    let total = apply("|v| sum(v)", [&(1..=20).fold(count_up(1_000_000), step)]);
    assert_eq!(shape([&total]), [21, 1, 0]);
    let only = total.explain().unwrap().programs.remove(0).fusion.loops.remove(0);
    assert!(only.sources.len() == 21 && only.lanes.is_ok() && only.parallel.is_ok());
    let total = total.evaluate_in(&limited(1 << 16)).unwrap();
    assert_eq!(total.get::<i64>().unwrap(), 499_999_500_000 + 210_000_000);
}

#[test]
fn a_shared_node_is_one_step_and_its_readers_share_its_loop() {
    let squares = apply("|v| map(v, |e| e * e)", [&count_up(9)]);
    let total = apply("|v| sum(v)", [&squares]);
    let odd = apply("|v| len(filter(v, |e| e % 2L == 1L))", [&squares]);
    assert_eq!(shape([&total, &odd]), [3, 1, 0]);
    squares.evaluate().unwrap();
    assert_eq!(shape([&total, &odd]), [2, 1, 0]);
}

#[test]
fn diamonds_do_not_multiply() {
    let step = |v, _| apply("|a, b| map(zip(a, b), |p| p.$0 ^ p.$1 + 1L)", [&v, &v]);
    assert_eq!(shape([&(0..100).fold(count_up(3), step)]), [100, 1, 0]);
}

#[test]
fn the_report_names_fragments_loops_and_stored_vectors() {
    let named =
        |name, code, arg: &Object<'static>| Fragment::new(code).named(name).apply([arg]).unwrap();
    let odd = named("odd", "|v| filter(v, |e| e % 2L == 1L)", &count_up(9));
    let first = apply("|v|\n  lookup(v, 0L)", [&odd]);
    let report = first.explain().unwrap().to_string();
    let (fragments, loops) = report.split_once("loop 1\n").unwrap();
    let expected = "\
#1 data: vec[i64]
#2 odd(#1): vec[i64]
  |v| filter(v, |e| e % 2L == 1L)
#3(#2): i64, stored as a result
  |v|
    lookup(v, 0L)
";
    assert_eq!(fragments, expected);
    assert!(loops.starts_with("  #2 odd:1:5  filter(v, |e| e % 2L == 1L)\n"), "{report}");
    assert!(
        loops.contains("stored vector: read by lookup at #3:2:3\n  built by #2 odd:1:5"),
        "{report}"
    );

    assert!(first.value().is_none());
    first.evaluate().unwrap();
    assert_eq!(first.explain().unwrap().to_string(), "nothing to compute\n");
}
