//! Times parts of Weld on their own. `bench/run` times whole programs against their peers.

mod builders;
mod c_library;
mod calls;
mod compile;

criterion::criterion_group!(benches, compile::phases, builders::each, calls::overhead);
criterion::criterion_main!(benches);
