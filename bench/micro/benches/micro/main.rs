//! Times parts of Weld on their own. `bench/run` times whole programs against their peers.

mod arrow;
mod builders;
mod c_library;
mod calls;
mod compile;
mod graph;
mod typed;

criterion::criterion_group!(
    benches,
    compile::phases,
    builders::each,
    calls::overhead,
    graph::fusion,
    graph::overhead,
    typed::chain,
    arrow::layouts
);
criterion::criterion_main!(benches);
