//! The untyped lazy graph, from Rust and from C: what fusion gains, and what a graph costs.

use std::cell::LazyCell;
use std::ffi::CString;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use weld::{CacheSettings, Context, Module, Object, Slice, configure_cache};

use crate::c_library::{CGraph, CModule};

const LARGE: usize = 32_000_000;
const SMALL: [f64; 100] = [1.5; 100];

/// Multiplications and additions in turn, no two the same.
fn operation(step: usize) -> String {
    format!("{} 1.{:03}", ["*", "+"][step % 2], step + 1)
}

/// So many maps, and a sum.
fn fragments(maps: usize) -> Vec<String> {
    let map = |step| format!("|v| map(v, |e| e {})", operation(step));
    (0..maps).map(map).chain(["|v| sum(v)".into()]).collect()
}

fn for_c(fragments: &[String]) -> Vec<CString> {
    fragments.iter().map(|code| CString::new(&**code).expect("it has no NUL")).collect()
}

/// Applies each fragment to the one before, and evaluates the last, or every one.
fn chain(input: &[f64], fragments: &[String], is_eager: bool) -> f64 {
    let last = fragments.iter().fold(Object::new(input), |last, code| {
        if is_eager {
            last.evaluate().expect("it runs");
        }
        Object::fragment(code, [&last]).expect("it is checked")
    });
    last.evaluate().and_then(|value| value.get()).expect("it gives a double")
}

/// Twenty maps and a sum: as one loop written by hand, as a graph, and evaluated step by step.
pub fn fusion(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("graph/fusion");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.warm_up_time(Duration::from_secs(1)).measurement_time(Duration::from_secs(2));
    let input = LazyCell::new(|| (0..LARGE).map(|row| (row % 1000) as f64).collect::<Vec<_>>());
    let body = (0..20).fold("e".into(), |body, step| format!("({body} {})", operation(step)));
    let by_hand =
        format!("|v: vec[f64]| result(for(v, merger[f64, +], |b, i, e| merge(b, {body})))");

    group.bench_function("rust/by_hand", |bencher| {
        let (module, input) = (Module::compile(&by_hand).expect("it compiles"), &*input);
        bencher.iter(|| module.run::<f64>(&Context::new(), (input,)).expect("it runs"));
    });
    group.bench_function("c/by_hand", |bencher| {
        let (module, input) = (CModule::compile(&by_hand), Slice::new(&input));
        // SAFETY: the program takes one `vec[f64]`, whose layout a `Slice` has.
        bencher.iter(|| unsafe { module.run(&input) });
    });
    for (name, is_eager) in [("lazy", false), ("step_by_step", true)] {
        let fragments = fragments(20);
        group.bench_function(format!("rust/{name}"), |bencher| {
            let input = &*input;
            bencher.iter(|| chain(input, &fragments, is_eager));
        });
        group.bench_function(format!("c/{name}"), |bencher| {
            let (graph, input, fragments) = (CGraph::new(), &*input, for_c(&fragments));
            bencher.iter(|| graph.chain(input, &fragments, is_eager));
        });
    }
    group.finish();
}

/// Building, evaluating and dropping graphs on a hundred elements.
pub fn overhead(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("graph/overhead");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(1));
    let twenty = fragments(19);
    group.bench_function("rust/cached", |bencher| bencher.iter(|| chain(&SMALL, &twenty, false)));
    group.bench_function("c/cached", |bencher| {
        let (graph, twenty) = (CGraph::new(), for_c(&twenty));
        bencher.iter(|| graph.chain(&SMALL, &twenty, false));
    });

    let dir = tempfile::tempdir().expect("there is a folder for temporary files");
    let mut long = vec![twenty[1].clone(); 100_000];
    long.extend(fragments(0));
    let cases = [
        ("rust/from_disk", &twenty, 0, Some(dir.path().into())),
        ("rust/compiled", &twenty, 0, None),
        ("rust/chain_of_100000", &long, CacheSettings::default().programs, None),
    ];
    for (name, fragments, programs, dir) in cases {
        let configure = |settings| configure_cache(&settings).expect("the folder is private");
        let settings = CacheSettings { programs, dir, ..CacheSettings::default() };
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                // Forgets all programs, so that each round finds only its own.
                configure(CacheSettings { programs: 0, dir: None, ..settings });
                configure(settings.clone());
                chain(&SMALL, fragments, false)
            });
        });
        configure(CacheSettings::default());
    }
    group.finish();
}
