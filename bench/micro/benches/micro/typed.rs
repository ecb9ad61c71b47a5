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

/// Each map multiplies, and adds too if `adds`.
fn submitted(xs: &[f64], adds: bool, after_each: impl Fn(&Lazy<Vec<f64>>)) -> f64 {
    let mut values = Lazy::new(xs);
    for (factor, term) in steps() {
        values = values.map(|x| if adds { x * factor + term } else { x * factor });
        after_each(&values);
    }
    values.sum().evaluate().expect("it runs")
}

fn by_hand(adds: bool) -> Module {
    let formula = steps().fold("x".into(), |x, (factor, term)| match adds {
        true => format!("({x} * {factor:?} + {term:?})"),
        false => format!("{x} * {factor:?}"),
    });
    let text =
        format!("|xs: vec[f64]| result(for(xs, merger[f64, +], |b, i, x| merge(b, {formula})))");
    Module::compile(&text).expect("the program compiles")
}

pub fn chain(criterion: &mut Criterion) {
    let large = LazyCell::new(|| (0..32_000_000).map(f64::from).collect::<Vec<_>>());
    for (name, adds) in [("typed/multiply", false), ("typed/multiply_add", true)] {
        let mut group = criterion.benchmark_group(name);
        group.bench_function("cached", |bencher| {
            bencher.iter(|| submitted(black_box(&[1.0; 10]), adds, |_| {}));
        });
        let module = LazyCell::new(|| by_hand(adds));
        let evaluate = |values: &Lazy<Vec<f64>>| _ = values.evaluate().expect("it runs");
        let ways: [(&str, &dyn Fn() -> f64); 3] = [
            ("by_hand", &|| module.run(&Context::new(), (&*large,)).expect("it runs")),
            ("fused", &|| submitted(&large, adds, |_| {})),
            ("step_by_step", &|| submitted(&large, adds, evaluate)),
        ];
        for (way, run) in ways {
            group.sample_size(10).bench_function(way, |bencher| {
                run();
                bencher.iter(run);
            });
        }
        group.finish();
    }
}
