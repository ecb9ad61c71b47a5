//! Graphs too long, wide or deep for recursion, on a small stack.

use std::sync::Arc;
use std::thread;

use weld::arrow::array::{ArrayRef, Int32Array};
use weld::{ErrorKind, Object, arrow};

use crate::{alone, apply, count_up, limited, shown};

const NODES: i64 = 100_000;

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    thread::Builder::new().stack_size(128 << 10).spawn(test).unwrap().join().unwrap();
}

fn chain(code: &str, first: Object<'static>, len: i64) -> Object<'static> {
    (0..len).fold(first, |last, _| apply(code, [&last]))
}

#[test]
fn a_long_chain_builds_evaluates_and_drops() {
    alone(|| {
        on_small_stack(|| {
            let maps = || chain("|v| map(v, |e| e + 1L)", count_up(3), NODES);
            drop(maps());
            assert_eq!(shown(&maps()), "[100000, 100001, 100002]");
            assert_eq!(shown(&chain("|x| x + 1", Object::new(0), NODES)), "100000");
        });
        assert!(weld::stats().compiles <= 4, "{:?}", weld::stats());
    });
}

#[test]
fn a_long_chain_of_evaluated_slices_drops() {
    on_small_stack(|| {
        let mut rest = count_up(NODES + 1);
        for _ in 0..NODES {
            rest = apply("|v| slice(v, 1L, len(v))", [&rest]);
            rest.evaluate().unwrap();
        }
        assert_eq!(shown(&rest), "[100000]");
    });
}

#[test]
fn a_long_chain_of_owners_drops() {
    on_small_stack(|| {
        let first = Int32Array::from(vec![1, 2]);
        let mut array: ArrayRef = Arc::new(first.clone());
        for _ in 0..5000 {
            array = arrow::export(&arrow::import(&array).unwrap()).unwrap();
        }
        assert_eq!(first.values().inner().strong_count(), 2);
        drop(array);
        assert_eq!(first.values().inner().strong_count(), 1);
    });
}

#[test]
fn a_graph_of_several_programs_passes_values_on_and_frees_them() {
    let first = apply("|v| map(v, |e| e * 2L)", [&count_up(10_000)]);
    let middle = chain("|v| map(v, |e| e + 1L)", first.clone(), 3000);
    let last = chain("|v| map(v, |e| e + 1L)", middle.clone(), 20_000);
    let gap = apply("|a, b| sum(b) - sum(a)", [&first, &last]);
    let early = apply("|v| lookup(v, 1L)", [&middle]);
    let values = Object::evaluate_all_in([&early, &gap], &limited(500_000)).unwrap();
    assert_eq!(format!("{values:?}"), "[3002, 230000000]");
    assert!(middle.value().is_none());
}

#[test]
fn an_error_late_in_a_long_chain_leaves_it_unevaluated() {
    let zero = chain("|x| x - 1", Object::new(10_000), 10_000);
    let quotient = apply("|x| 1 / x", [&zero]);
    assert!(quotient.explain().unwrap().to_string().starts_with("program 1 of "));
    let error = Object::evaluate_all([&zero, &quotient]).unwrap_err();
    assert_eq!((error.kind(), error.location().unwrap().column), (ErrorKind::DivisionByZero, 7));
    assert!(zero.value().is_none());
}

#[test]
fn many_inputs_and_many_results_fit_one_evaluation() {
    on_small_stack(|| {
        let add = |total, k: i64| apply("|a, b| a + b", [&total, &Object::new(k)]);
        assert_eq!(shown(&(1..=10_000).fold(Object::new(0i64), add)), "50005000");
        let negated: Vec<_> = (0..10_000).map(|k| apply("|x| -x", [&Object::new(k)])).collect();
        let values = Object::evaluate_all(&negated).unwrap();
        assert!(values.iter().zip(0..).all(|(value, k)| value.get::<i32>().unwrap() == -k));
    });
}

#[test]
fn deep_fragments_and_types_stay_off_the_callers_stack() {
    on_small_stack(|| {
        let code = format!("|x| {} 0 {}", "if(x > 0, ".repeat(1000), ", 1 / x)".repeat(1000));
        assert_eq!(shown(&apply(&code, [&Object::new(-1)])), "-1");
        let nested = chain("|x| [x]", Object::new(1), 1000);
        assert_eq!(nested.evaluate().unwrap().ty().depth(), 1001);
        let doubling =
            (0..20).try_fold(Object::new(1), |x, _| Object::fragment("|x| {x, x}", [&x]));
        assert!(doubling.unwrap_err().message().contains("too large"));
    });
}
