//! Long chains fuse into loops of a bounded size and depth, and keep their values.

use weld_data::Value;
use weld_ir::{Func, Host, Op, Region, interpret};

/// Optimizes a chain of `steps` over `v` that ends in a sum, and compares its value.
fn optimized_chain(steps: usize, step: impl Fn(usize) -> String) -> Func {
    let lets: String = (0..steps).map(|k| format!("let v = {};", step(k))).collect();
    let plain = weld_ir::parse(&format!("|v: vec[i64]| {lets} sum(v)")).unwrap();
    let optimized = weld_opt::optimize(plain.clone()).func;
    let args = [Value::Vec([-5i64, 3, 90, 100_000].map(Value::from).into())];
    let run = |func| interpret(func, &args, &Host::default()).unwrap();
    assert_eq!(run(&plain), run(&optimized));
    optimized
}

fn loop_sizes(func: &Func) -> Vec<usize> {
    let loops = func.body.stmts.iter().filter(|stmt| stmt.op == Op::For);
    let size = |stmt: &weld_ir::Stmt| {
        let mut size = 0;
        stmt.walk(&mut |_| size += 1);
        size
    };
    loops.map(size).collect()
}

fn depth(region: &Region) -> usize {
    let inner = region.stmts.iter().flat_map(|stmt| &stmt.regions);
    inner.map(|inner| 1 + depth(inner)).max().unwrap_or(0)
}

#[test]
fn a_long_chain_of_maps_becomes_few_loops_of_bounded_size() {
    let sizes = loop_sizes(&optimized_chain(3000, |k| format!("map(v, |x| x * x ^ {}L)", k + 1)));
    assert!((2..=3).contains(&sizes.len()) && sizes.iter().all(|&size| size <= 4096), "{sizes:?}");
}

#[test]
fn a_long_chain_of_filters_nests_to_a_bounded_depth() {
    let func = optimized_chain(300, |k| format!("filter(v, |x| x != {k}L)"));
    assert!(depth(&func.body) <= 64 && loop_sizes(&func).len() <= 6);
}

#[test]
fn copying_consumers_does_not_multiply() {
    let step = "result(for(v, vecbuilder[i64], |b, i, x|
        if(x % 3L == 0L, merge(b, x + 1L), if(x % 3L == 1L, merge(b, x * 2L), b))))";
    let statements: usize = loop_sizes(&optimized_chain(40, |_| step.into())).iter().sum();
    assert!(statements < 40 * 256, "{statements}");
}

#[test]
fn a_vector_used_twice_at_each_step_is_computed_once() {
    let sizes =
        loop_sizes(&optimized_chain(200, |_| "map(zip(v, v), |e| e.$0 * e.$1 + 1L)".into()));
    assert!(matches!(sizes[..], [size] if size <= 2 * 200 + 3), "{sizes:?}");
}
