//! Twenty maps and a sum through the typed lazy API, against the same work in one program.

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::Criterion;
use weld::{Context, Lazy, Module};

const STEPS: u8 = 20;

/// The factor and the term of each step.
fn steps() -> impl Iterator<Item = (f64, f64)> {
    (1..=STEPS).map(|step| (1.0 - f64::from(step) / 128.0, f64::from(step)))
}

fn submitted(xs: &[f64], after_each: impl Fn(&Lazy<Vec<f64>>)) -> f64 {
    let mut values = Lazy::new(xs);
    for (factor, term) in steps() {
        values = values.map(|x| x * factor + term);
        after_each(&values);
    }
    values.sum().evaluate().expect("it runs")
}

pub fn chain(criterion: &mut Criterion) {
    let formula =
        steps().fold("x".into(), |x, (factor, term)| format!("({x}) * {factor:?} + {term:?}"));
    let text =
        format!("|xs: vec[f64]| result(for(xs, merger[f64, +], |b, i, x| merge(b, {formula})))");
    let module = LazyCell::new(|| Module::compile(&text).expect("the program compiles"));
    let large = LazyCell::new(|| (0..32_000_000).map(f64::from).collect::<Vec<_>>());

    let mut group = criterion.benchmark_group("typed");
    group.bench_function("cached", |bencher| {
        bencher.iter(|| submitted(black_box(&[1.0; 10]), |_| {}))
    });
    group.sample_size(10);
    group.bench_function("by_hand", |bencher| {
        let (module, xs) = (&*module, &*large);
        bencher.iter(|| module.run::<f64>(&Context::new(), (xs,)).expect("it runs"));
    });
    group.bench_function("fused", |bencher| {
        let xs = &*large;
        bencher.iter(|| submitted(xs, |_| {}));
    });
    group.bench_function("step_by_step", |bencher| {
        let xs = &*large;
        bencher.iter(|| submitted(xs, |values| _ = values.evaluate().expect("it runs")));
    });
    group.finish();
}
