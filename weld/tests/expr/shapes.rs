//! What the operations fuse into, and how large they may grow.

use weld::kinds::Lazies;
use weld::{Lazy, MergeOp, range};

/// No vector is stored, and the loops have these depths.
#[track_caller]
fn assert_loops<'v>(lazies: impl Lazies<'v>, depths: &[usize]) {
    let explanation = weld::explain(lazies).unwrap();
    let [program] = &explanation.programs[..] else { panic!("{explanation}") };
    let found: Vec<_> = program.fusion.loops.iter().map(|it| it.depth).collect();
    assert!(found == depths && program.fusion.stored.is_empty(), "{explanation}");
}

#[test]
fn pipelines_are_one_loop() {
    let (xs, ys) = (Lazy::new(&[1.0f64, 2.0]), Lazy::new(&[3.0, 4.0]));
    let chain = (0..20).fold(xs.clone(), |v, step| v.map(|x| x * 0.5 + f64::from(step)));
    assert_loops(&chain.sum(), &[0]);
    let weighted = chain.zip(&ys).enumerate().filter(|(i, _)| i.gt(0)).map(|(_, (x, y))| x * y);
    assert_loops((&weighted.sum(), &weighted.max(), &weighted.len(), &xs.any(|x| x.lt(0.0))), &[0]);
    assert_loops(&xs.zip(&ys).aggregate(MergeOp::Add), &[0]);
    assert_loops(&xs.rev().map(|x| x.sqrt()).sum(), &[0]);
}

#[test]
fn nested_closures_are_nested_loops() {
    let (xs, ns) = (Lazy::new(&[1.0, 2.0]), Lazy::new(&[3i64, 4]));
    assert_loops(&ns.flat_map(|n| range(0, n).map(|i| i * n)).sum(), &[0, 1]);
    let words = Lazy::new(&["a", "b"]);
    assert_loops(&words.filter(|word| word.bytes().any(|byte| byte.eq(b'a'))).len(), &[0, 1]);
    // What does not depend on the element runs once.
    assert_loops(&xs.map(|x| x - xs.sum()).max(), &[0, 0]);
}

/// That is what lets it sort by radix.
#[test]
fn both_sides_of_a_sort_use_the_same_captured_values() {
    let sorted = Lazy::new(&[5, 7]).sort_by_key(|x| x % 3);
    assert_eq!(sorted.explain().unwrap().programs[0].inputs.len(), 2);
}

#[test]
fn a_shared_expression_is_written_once() {
    let doubled = Lazy::new(&[1.0]).map(|x| (0..100).fold(x, |x, _| x + x));
    assert!(doubled.explain().unwrap().programs[0].steps[0].fragment.code().len() < 4000);
    assert_eq!(doubled.evaluate().unwrap(), [2f64.powi(100)]);
}

#[test]
fn a_long_expression_is_not_nested() {
    let long = Lazy::new(&[3u32]).map(|x| (0..5_000).fold(x, |y, _| y * x + x));
    let expected = (0..5_000).fold(3u32, |y, _| y.wrapping_mul(3).wrapping_add(3));
    assert_eq!(long.evaluate().unwrap(), [expected]);
}

#[test]
fn a_chain_of_100_000_nodes_needs_little_stack() {
    let chain = || (0..100_000i64).fold(Lazy::new(&[1i64, 2]), |v, step| v.map(|x| x + step));
    let work = move || {
        drop(chain());
        chain().sum().evaluate().unwrap()
    };
    let total = std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join();
    assert_eq!(total.unwrap(), 3 + 99_999 * 100_000);
}
