use std::thread;

use weld::{Context, ErrorKind, Input, Isa, Module, Options, Param, Phase, Stage};

use crate::engines;

const SQUARES: &str = "|xs: vec[i64], least: i64| sum(filter(map(xs, |x| x * x), |s| s >= least))";

#[test]
fn a_module_tells_its_signature() {
    for module in engines(SQUARES) {
        let params = module.params().iter().map(|param| format!("{}: {}", param.name, param.ty));
        assert_eq!(params.collect::<Vec<_>>(), ["xs: vec[i64]", "least: i64"]);
        assert_eq!(module.result_type(), weld::Scalar::I64.into());
    }
}

#[test]
fn a_compile_error_shows_its_place() {
    let options = Options::new().source_name("sum.weld");
    let error = Module::compile_with("let a = 1;\na + b", &options).unwrap_err();
    assert_eq!((error.kind(), error.code(), error.fault()), (ErrorKind::Compile, 3, None));
    let report =
        format!("error: {}\n --> sum.weld:2:5\n  |\n2 | a + b\n  |     ^", error.message());
    assert_eq!(error.to_string(), report);
}

#[test]
fn no_option_changes_the_answer() {
    let (xs, context) = ((0..100).collect::<Vec<i64>>(), Context::new());
    let efforts = [0, 1, 3, 200].map(|effort| Options::new().effort(effort));
    let isas = Isa::available().into_iter().map(|isa| Options::new().isa(isa));
    let others = [Options::new().optimize(false), Options::new().interpret(true).optimize(true)];
    for options in efforts.into_iter().chain(isas).chain(others) {
        let module = Module::compile_with(SQUARES, &options).unwrap();
        assert_eq!(module.run::<i64>(&context, (&xs, 5i64)).unwrap(), 328_345, "{options:?}");
    }
}

#[test]
fn only_this_cpus_instruction_sets_compile() {
    for isa in [Isa::Baseline, Isa::Avx2, Isa::Avx512] {
        let refusal = Module::compile_with("1", &Options::new().isa(isa)).err();
        let expected = (!Isa::available().contains(&isa)).then_some(ErrorKind::Configuration);
        assert_eq!(refusal.map(|error| error.kind()), expected);
    }
}

#[test]
fn listings_and_timings_follow_the_phases() {
    use {Phase::*, Stage::*};
    let check = |options: Options, stages: &[Stage], phases: &[Phase]| {
        let module = Module::compile_with(SQUARES, &options).unwrap();
        let kept = Stage::ALL.into_iter().filter(|&stage| module.listing(stage).is_some());
        assert_eq!(kept.collect::<Vec<_>>(), stages);
        assert_eq!(module.timings().iter().map(|(phase, _)| *phase).collect::<Vec<_>>(), phases);
        module
    };
    let all = [Check, Optimize, Lower, Generate];
    check(Options::new(), &[], &all);
    check(Options::new().keep([Llvm]), &[Llvm], &all);
    check(Options::new().keep([Optimized]).optimize(false), &[], &[Check, Lower, Generate]);
    check(Options::new().keep(Stage::ALL).interpret(true), &[Checked], &[Check]);

    let module = check(Options::new().keep(Stage::ALL), &Stage::ALL, &all);
    for stage in [Checked, Optimized] {
        let again = Module::compile(module.listing(stage).unwrap()).unwrap();
        assert_eq!(again.run::<i64>(&Context::new(), (&[1i64, 2, 3], 2i64)).unwrap(), 13);
    }
}

#[test]
fn the_explanation_names_fused_loops_and_stored_vectors() {
    let text = "|xs: vec[f64]|
let big = filter(xs, |x| x > 1.0);
let roots = map(big,
   |x|   sqrt(x) + 1000000.0 + 2000000.0 + 3000000.0);
sum(sort(roots, |a, b| compare(a, b)))";
    let options = Options::new().source_name("p");
    let module = Module::compile_with(text, &options).unwrap();
    let explanation = module.explain().unwrap();
    let [fused, total] = &explanation.loops[..] else { panic!("{explanation}") };
    assert_eq!(
        fused.sources.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "p:2:11  filter(xs, |x| x > 1.0)",
            "p:3:13  map(big, |x| sqrt(x) + 1000000.0 + 2000000.0 + 3..."
        ]
    );
    assert_eq!(total.sources[0].location.line, 5);
    let [stored] = &explanation.stored[..] else { panic!("{explanation}") };
    assert!(fused.sources.iter().any(|source| source.location == stored.first.location));
    assert_eq!(stored.second.location.line, 5);

    let report = explanation.to_string();
    let lanes = format!("vectorized: {} lanes", fused.lanes.unwrap());
    for words in ["loop 1, fused from 2", &lanes, "parallel: ", "stored vector: needed as a whole"]
    {
        assert!(report.contains(words), "{report}");
    }
    assert!(Module::compile_with(text, &options.interpret(true)).unwrap().explain().is_none());
}

#[test]
fn deep_programs_need_little_of_the_callers_stack() {
    let depth = 600;
    let opening: String = (0..depth).map(|level| format!("if(x > {level}, ")).collect();
    let closing: String = (0..depth).rev().map(|level| format!(", {level} / x)")).collect();
    let text = format!("|x: i32| {opening}-1{closing}");
    let small = thread::Builder::new().stack_size(128 << 10);
    let run = move || {
        for module in crate::engines_with(&text, &Options::new().keep(Stage::ALL)) {
            assert_eq!(module.run::<i32>(&Context::new(), (500,)).unwrap(), 1);
        }
        let too_deep = Module::compile(&"[".repeat(1_000_000)).unwrap_err();
        assert_eq!(too_deep.kind(), ErrorKind::Compile);
    };
    small.spawn(run).unwrap().join().unwrap();
}

#[test]
fn the_deepest_types_fit_an_ordinary_threads_stack() {
    let depth = 2_490;
    let run = move || {
        for (open, close) in [("vec[", "]"), ("{", "}"), ("dict[i8, ", "]")] {
            let ty = format!("{}i8{}", open.repeat(depth), close.repeat(depth));
            for module in engines(&format!("|x: {ty}| x")) {
                assert_eq!(module.result_type().to_string(), ty);
                assert_eq!(module.result_type().leaves().len(), 1);
                let error = module.run::<i8>(&Context::new(), (1i8,)).unwrap_err();
                assert!(error.message().contains(&ty));
            }
        }
    };
    thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn the_deepest_values_fit_an_ordinary_threads_stack() {
    let depth = 2_490;
    let run = move || {
        for (open, close) in [("[", "]"), ("{", "}")] {
            let text = format!("{}1{}", open.repeat(depth), close.repeat(depth));
            for module in engines(&text) {
                let context = Context::new();
                let value = module.run_dynamic(&context, &[]).unwrap().to_value();
                let param = Param { name: "x".into(), ty: module.result_type() };
                assert!(value.has_type(param.ty) && Input::value(&param, &value).is_ok());
                assert_eq!(value.to_string(), text);
            }
        }
    };
    thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn a_run_error_in_a_macro_shows_the_call_that_failed() {
    let text = "macro first(v) = lookup(v, 0L);\n|a: vec[i8], b: vec[i8]|\nfirst(a) +\nfirst(b)";
    for module in engines(text) {
        let error = module.run::<i8>(&Context::new(), (&[1i8], &[0i8; 0])).unwrap_err();
        assert_eq!(error.location().unwrap().line, 1);
        assert!(error.to_string().ends_with("4 | first(b)\n  | ^^^^^^^^"), "{error}");
    }
}

#[test]
fn the_loops_of_a_macro_are_explained_by_their_calls() {
    let text = "macro top(v) = result(for(v, merger[?, max], |b, i, x| merge(b, x)));
                |a: vec[i8], b: vec[i8]| top(a) +
                top(b)";
    let module = Module::compile(text).unwrap();
    let loops = module.explain().unwrap().loops.iter();
    let lines = loops.map(|summary| summary.sources[0].call.as_ref().unwrap().line);
    assert_eq!(lines.collect::<Vec<_>>(), [2, 3]);
}

#[test]
fn any_number_of_compiling_threads_gives_the_same_program() {
    let text = "|xs: vec[i64]|
        let total = sum(xs);
        let large = filter(xs, |x| 4L * x > total);
        sum(map(large, |x| sum(map(xs, |y| x * y + len(large)))))";
    for threads in [0, 1, 2, 3, usize::MAX] {
        let module = Module::compile_with(text, &Options::new().threads(threads)).unwrap();
        assert_eq!(module.run::<i64>(&Context::new(), (&[1i64, 2, 3, 4],)).unwrap(), 86);
    }
}
