//! What it costs to run a compiled program on ten elements, with a new context for each run.

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::Criterion;
use weld::{Context, Module, Slice};

use crate::c_library::CModule;

const INPUT: [f64; 10] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0];

/// One program whose result is a scalar, and one that allocates.
const SUM: &str = "|xs: vec[f64]| sum(map(xs, |x| x * x))";
const MAP: &str = "|xs: vec[f64]| map(xs, |x| x * x)";

pub fn overhead(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("call");
    let [sum, map] = [SUM, MAP].map(|text| Module::compile(text).expect("the program compiles"));
    group.bench_function("rust/sum", |bencher| {
        bencher.iter(|| sum.run::<f64>(&Context::new(), (black_box(&INPUT),)).expect("it runs"));
    });
    group.bench_function("rust/map", |bencher| {
        bencher.iter(|| {
            map.run::<&[f64]>(&Context::new(), (black_box(&INPUT),)).expect("it runs").len()
        });
    });
    for (name, text) in [("c/sum", SUM), ("c/map", MAP)] {
        // The library is built only if a filter leaves this benchmark in.
        let module = LazyCell::new(|| CModule::compile(text));
        group.bench_function(name, |bencher| {
            let (module, argument) = (&*module, Slice::new(&INPUT));
            // SAFETY: both programs take one `vec[f64]`, whose layout a `Slice` has.
            bencher.iter(|| unsafe { module.run(black_box(&argument)) });
        });
    }
    group.finish();
}
