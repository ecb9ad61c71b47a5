//! The answers and shapes that the files of `tests/programs` state.

use weld::{Isa, Module};
use weld_data::BuilderKind;
use weld_ir::{Op, Region};
use weld_opt::{Dimension, LoopReport};
use weld_tests::compiled::Compiled;
use weld_tests::engine::Interpreter;
use weld_tests::programs::{assert_passes, assert_shapes, programs_in, read};

#[test]
fn interpreted() {
    assert_passes(&[Interpreter::PLAIN, Interpreter::OPTIMIZED]);
}

#[test]
fn compiled() {
    Compiled::each_width().for_each(|engine| assert_passes(&engine));
}

#[test]
fn the_benchmark_compiles() {
    let paths: Vec<_> = ["bench/core", "bench/further"].into_iter().flat_map(programs_in).collect();
    assert!(!paths.is_empty());
    for path in paths {
        Module::compile(&read(&path)).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    }
}

/// What is said of loops holds at every width. Instructions are counted at the widest.
#[test]
fn kernel_shapes() {
    for isa in [Isa::Baseline, Isa::Avx2, Isa::Avx512] {
        assert_shapes("kernels", |text| {
            let func = weld_opt::optimize(weld_ir::parse(text).expect("the program compiles")).func;
            let plan = weld_opt::lower(&func, isa.vector_unit());
            let loops = &plan.loops;
            let count = |test: fn(&&LoopReport) -> bool| loops.iter().filter(test).count();
            let widest = weld_opt::lower(&func, Isa::Avx512.vector_unit());
            let most_lanes = widest.loops.iter().filter_map(|it| it.lanes.ok()).max();
            let widest = widest.to_string();
            let is_keyed = |kind: &&BuilderKind| kind.result().as_dict().is_some();
            let has = |instruction: &str| usize::from(widest.contains(instruction));
            vec![
                ("loops", loops.len()),
                ("vectorized", count(|it| it.lanes.is_ok())),
                ("vectorized inner", count(|it| it.lanes.is_ok() && it.depth > 0)),
                ("parallel", count(|it| it.parallel.is_ok() && it.depth == 0)),
                ("parallel inner", count(|it| it.parallel.is_ok() && it.depth > 0)),
                ("lanes", most_lanes.unwrap_or(1)),
                ("gathers", has("= gather ")),
                ("compresses", has(" compress ")),
                ("comparators", has("comparator_")),
                (
                    "tables",
                    plan.tables.loops.iter().flat_map(|it| &it.builders).filter(is_keyed).count(),
                ),
                ("columns", has("weld.ToColumns")),
                ("interleaves", has("= interleave ")),
                ("rows", has("weld.ToRows")),
                ("copies", has("weld.CopyBuffer")),
                ("early lookups", widest.matches("weld.ProbeBatch").count()),
                (
                    "censuses",
                    plan.functions.iter().filter(|it| it.name.starts_with("census")).count(),
                ),
                ("prefetches", widest.matches("prefetch ").count()),
                ("grows", has("weld.Reserve")),
            ]
        });
    }
}

#[test]
fn optimized_shapes() {
    assert_shapes("optimized", |text| {
        let mut variant = weld_ir::parse(text).expect("the program compiles");
        let func = weld_opt::optimize(variant.clone()).func;
        let found = weld_opt::dimensions(&func).into_iter();
        let tables = found.filter(|it| matches!(it, Dimension::Rows { .. }));
        let threes: Vec<_> = tables.map(|it| (it, 3)).collect();
        weld_opt::specialize(&mut variant, &threes);
        let (mut ops, mut builders) = (Vec::new(), Vec::new());
        func.body.walk(&mut |stmt| {
            ops.push(&stmt.op);
            if stmt.op == Op::NewBuilder {
                builders.extend(func.values.ty(stmt.results[0]).as_builder());
            }
        });
        let count = |wanted: Op| ops.iter().filter(|&&op| *op == wanted).count();
        let kinds = |test: fn(&&BuilderKind) -> bool| builders.iter().filter(test).count();
        let mut stored_leaves = 0;
        for kind in &builders {
            if let BuilderKind::Vec(element) = kind {
                stored_leaves += element.leaves().len();
            }
        }
        vec![
            ("loops", count(Op::For)),
            ("depth", loop_depth(&func.body)),
            ("row lengths", threes.len()),
            ("depth if they are 3", loop_depth(&weld_opt::optimize(variant).func.body)),
            ("builders", builders.len()),
            ("vecbuilders", kinds(|kind| matches!(kind, BuilderKind::Vec(_)))),
            ("vecmergers", kinds(|kind| matches!(kind, BuilderKind::VecMerger(..)))),
            ("groupbuilders", kinds(|kind| matches!(kind, BuilderKind::Group(..)))),
            ("stored fields", stored_leaves),
            ("branches", count(Op::If)),
            ("lookups", count(Op::Lookup)),
            ("packs", count(Op::Pack)),
            ("blocked", count(Op::CacheSize)),
            ("folds", ops.iter().filter(|op| matches!(op, Op::Fold(_))).count()),
            ("products", count(Op::Product)),
            ("probes", count(Op::Probe)),
            ("sorts", count(Op::Sort)),
            ("trims", count(Op::Trim)),
            ("statements", ops.len()),
        ]
    });
}

/// How many loops of any kind lie around the deepest statement.
fn loop_depth(region: &Region) -> usize {
    let depths = region.stmts.iter().flat_map(|stmt| {
        stmt.regions.iter().map(|inner| loop_depth(inner) + usize::from(stmt.op != Op::If))
    });
    depths.max().unwrap_or(0)
}
