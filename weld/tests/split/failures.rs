//! Functions that fail, and annotations that do not hold.

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{fmt, thread};

use weld::split::{Function, Number, Split};
use weld::{Context, ErrorKind, MergeOp, Object};

use crate::library::{annotated, vector};
use crate::{apply, call, count_up, on_threads};

#[derive(Debug, PartialEq)]
struct Rejected(i64);

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is too large", self.0)
    }
}

impl std::error::Error for Rejected {}

fn by_rows(name: &str, body: fn(&[i64]) -> Vec<i64>) -> Function {
    Function::new(name, move |it| Ok(vec![Object::from_vec(body(it.get(0)?))]))
        .takes(Split::array())
        .gives(vector(), Split::array())
}

#[test]
fn the_first_failure_stops_the_run_and_reaches_the_caller() {
    let rows = Arc::new(AtomicUsize::new(0));
    let seen = rows.clone();
    let screen = Function::new("screen", move |it| {
        let piece = it.get_mut::<i64>(0)?;
        seen.fetch_add(piece.len(), SeqCst);
        piece.iter().find(|&&it| it >= 1000).map_or(Ok(Vec::new()), |&it| Err(Rejected(it).into()))
    });
    let screened = call(&screen.changes(Split::array()), [&count_up(4_000_000)]);
    let error = screened.evaluate_in(&on_threads(2)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Call);
    assert_eq!(error.message(), "`screen` failed: 1000 is too large");
    assert_eq!(error.source().unwrap().downcast_ref(), Some(&Rejected(1000)));
    assert!(rows.load(SeqCst) < 1_000_000 && screened.value().is_none());
}

#[test]
fn a_panic_is_an_error() {
    let panics = call(&by_rows("panics", |_| panic!("on purpose")), [&count_up(1_000_000)]);
    assert!(panics.evaluate_in(&on_threads(2)).unwrap_err().message().contains("on purpose"));
}

#[test]
fn a_fragment_fails_in_pieces_as_it_does_whole() {
    let shifted = call(&annotated().shift, [&count_up(5000), &Object::new(1i64)]);
    let error = apply("|v| map(v, |e| 7L / e)", [&shifted]).evaluate().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DivisionByZero);
    let error = apply("|v, w| map(zip(v, w), |e| e.$0)", [&shifted, &count_up(10_000)])
        .evaluate()
        .unwrap_err();
    assert!(error.message().contains("5000") && error.message().contains("10000"), "{error}");
}

#[test]
fn a_cancelled_run_ends_between_pieces() {
    let context = on_threads(2);
    let canceller = context.canceller();
    let cancels = Function::new("cancels", move |_| {
        thread::scope(|scope| _ = scope.spawn(|| canceller.cancel()));
        Ok(Vec::new())
    });
    let object = call(&cancels.changes(Split::array()), [&count_up(4_000_000)]);
    assert_eq!(object.evaluate_in(&context).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_call_that_breaks_its_annotation_names_the_cause() {
    let (all, data) = (annotated(), count_up(100_000));
    let nothing = || Function::new("f", |_| Ok(Vec::new()));
    let floats = Function::new("f", |_| Ok(vec![Object::from_vec(vec![0.5])]));
    let sized = nothing().takes(Split::size()).changes(Split::array());
    let cases = [
        (by_rows("f", |it| it[1..].to_vec()).call([&data]), "rows for a piece of"),
        (
            floats.takes(Split::array()).gives(vector(), Split::array()).call([&data]),
            "type vec[f64], not vec[i64]",
        ),
        (
            nothing().takes(Split::array()).gives(vector(), Split::array()).call([&data]),
            "0 results, not 1",
        ),
        (all.mix.call([&data, &count_up(7)]), "arguments of 100000 and of 7 rows"),
        (all.mix.call([&data]), "takes 2 arguments, not 1"),
        (
            all.sort_rows.call([&data, &Object::new(7i64)]),
            "100000 elements are no matrix by rows of 7",
        ),
        (all.sort_rows.call([&data, &Object::new(0i64)]), "empty axis"),
        (all.smooth.call([&data, &Object::new(-1i64)]), "argument 2 is no count"),
        (all.total.call([&Object::new(1i64)]), "type i64 is no vector"),
        (sized.call([&Object::new(9i64), &data]), "its size is 9"),
        (nothing().changes(Split::broadcast()).call([&data]), "must be split"),
        (nothing().takes(Split::array()).call([&data]), "neither changes"),
        (
            nothing().takes(Split::broadcast()).gives(vector(), Split::array()).call([&data]),
            "none of its arguments",
        ),
        (all.total.clone().halo(Number::Fixed(1)).call([&data]), "with a halo"),
    ];
    for (outputs, cause) in cases {
        let error = outputs.and_then(|it| it[0].evaluate().map(drop)).unwrap_err();
        assert!(error.message().contains(cause), "{cause}: {error}");
        assert_eq!(error.kind(), ErrorKind::Annotation, "{error}");
    }
}

#[test]
fn only_what_is_declared_can_be_changed() {
    let writes = Function::new("writes", |it| {
        it.get_mut::<i64>(0)?.fill(0);
        Ok(Vec::new())
    });
    let object =
        call(&writes.takes(Split::array()).gives(vector(), Split::array()), [&count_up(9)]);
    assert!(object.evaluate().unwrap_err().message().contains("not declared to be changed"));
}

#[test]
fn the_checker_passes_true_annotations_and_finds_false_ones() {
    let (all, context) = (annotated(), Context::new());
    let data = Object::from_vec((0..600i64).map(|it| it * it % 101).collect());
    let six = Object::new(6i64);
    all.mix.check([&data, &data], 0..5, &context).unwrap();
    all.total.check([&data], 0..5, &context).unwrap();
    for function in [&all.shift, &all.multiples, &all.smooth, &all.sort_rows, &all.sum_down] {
        function.check([&data, &six], 0..5, &context).unwrap();
    }

    let largest = Function::new("largest", |it| {
        Ok(vec![Object::new(it.get::<&[i64]>(0)?.iter().copied().max().unwrap_or(0))])
    });
    let wrong = [
        by_rows("offset", |it| it.iter().map(|number| number - it[0]).collect()).check(
            [&data],
            0..5,
            &context,
        ),
        all.smooth.halo(Number::Fixed(5)).check([&data, &six], 0..5, &context),
        largest.takes(Split::array()).gives(six.ty(), Split::reduction(MergeOp::Add)).check(
            [&data],
            0..5,
            &context,
        ),
    ];
    for error in wrong.map(Result::unwrap_err) {
        assert!(error.message().contains("not the same in pieces as whole"), "{error}");
    }
}
