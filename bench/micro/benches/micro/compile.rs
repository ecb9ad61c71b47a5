//! Compile time, in all and by phase.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode};
use weld::{Module, Phase};

const PHASES: [Phase; 4] = [Phase::Check, Phase::Optimize, Phase::Lower, Phase::Generate];

pub fn phases(criterion: &mut Criterion) {
    let programs = [
        ("tpch_q6", include_str!("../../../core/tpch_q6.weld")),
        ("hash_join", include_str!("../../../core/hash_join.weld")),
        ("kmeans_step", include_str!("../../../core/kmeans_step.weld")),
        ("1000_maps", &chain_of_maps(1_000)),
        ("10000_maps", &chain_of_maps(10_000)),
    ];
    let mut group = criterion.benchmark_group("compile");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for (name, text) in programs {
        group.bench_function(BenchmarkId::new(name, "all"), |bencher| {
            bencher.iter_with_large_drop(|| compile(text));
        });
        for phase in PHASES {
            group.bench_function(BenchmarkId::new(name, phase), |bencher| {
                bencher.iter_custom(|count| time_in(phase, text, count));
            });
        }
    }
    group.finish();
}

fn compile(text: &str) -> Module {
    Module::compile(text).expect("the program compiles")
}

/// The time of `count` passes through one phase.
///
/// Criterion picks `count` from the time on the clock, so it allows for the other phases.
fn time_in(phase: Phase, text: &str, count: u64) -> Duration {
    let timings = (0..count).flat_map(|_| compile(text).timings().to_vec());
    timings.filter(|&(timed, _)| timed == phase).map(|(_, time)| time).sum()
}

/// Each step has a constant of its own, so that none can be shared or folded.
fn chain_of_maps(length: usize) -> String {
    let steps: String =
        (0..length).map(|step| format!("let xs = map(xs, |x| x * 0.5 + {step}.0);\n")).collect();
    format!("|xs: vec[f64]|\n{steps}xs")
}
