//! Split annotations, on a small library that knows nothing of Weld.

mod failures;
mod library;
mod random;
mod stages;
mod types;

use weld::split::Function;
use weld::{Context, Object, Settings};

/// The first output of a call.
fn call<'a, const N: usize>(function: &Function, args: [&Object<'a>; N]) -> Object<'a> {
    function.call(args).unwrap().remove(0)
}

fn apply<'a, const N: usize>(code: &str, args: [&Object<'a>; N]) -> Object<'a> {
    Object::fragment(code, args).unwrap()
}

fn count_up(len: i64) -> Object<'static> {
    Object::from_vec((0..len).collect())
}

fn numbers(object: &Object) -> Vec<i64> {
    object.evaluate().unwrap().get::<&[i64]>().unwrap().to_vec()
}

fn on_threads(threads: usize) -> Context {
    Context::with_settings(Settings { threads: Some(threads), ..Settings::default() })
}

/// The names of the steps of each stage that runs in pieces, and the number of other programs.
fn stages(objects: &[&Object]) -> (Vec<String>, usize) {
    let report = Object::explain_all(objects.iter().copied()).unwrap();
    let names = report.pipelines.iter().map(|stage| {
        stage.steps.iter().map(|step| step.name.as_str()).collect::<Vec<_>>().join(" ")
    });
    (names.collect(), report.programs.len())
}
