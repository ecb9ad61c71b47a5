//! Options, exit statuses, and which source gives which parameter.

use crate::{Folder, run};

const SQUARES: &str = "|xs: vec[f64]| sum(map(xs, |x| x * x))";
const RAMP: &str = "|n: i64| map(rangeiter(0L, n, 1L), |i| i * i)";

#[test]
fn the_program_comes_from_a_file_or_from_text() {
    let folder = Folder::new().with("a.weld", "\u{feff}|x: i32|\r\n  x + 1\r\n");
    folder.run(&["a.weld", "x=2"]).prints("3");
    folder.run(&["--format", "json", "a.weld", "--threads", "1", "x=2"]).prints("3");
    run(&["x=2", "-e", "|x: i32| x + 1"]).prints("3");
    run(&["-e", "-1"]).prints("-1");
}

#[test]
fn bad_usage_is_status_2() {
    run(&[]).refuses("Usage:");
    run(&["--time"]).refuses("no program");
    run(&["absent.weld"]).refuses("cannot read the program absent.weld");
    run(&["-e", "1", "data.csv"]).refuses("`data.csv` is not NAME=VALUE");
    run(&["-e", "1", "--input", "absent.csv"]).refuses("cannot read absent.csv");
    run(&["-e", "1", "--input", "."]).refuses("the folder has no files");
    run(&["-e", "1", "--format", "xml"]).refuses("table, json, csv");
    run(&["-e", "1", "--threads", "0"]).refuses("expected 1 or more");
    run(&["-e", "1", "--memory-limit", "lots"]).refuses("such as 512M");
    run(&["-e", "1", "--emit", "poetry"]).refuses("assembly");
    run(&["-e", "1", "--explain", "--interpret"]).refuses("cannot be used with");
    run(&["-e", "vecbuilder[i32]"]).refuses("`result(...)` gives the value");
    run(&["-e", "|b: merger[i32, +]| result(b)"]).refuses("a builder can be neither");
    Folder::new()
        .with("a.xlsx", "")
        .run(&["-e", "1", "-i", "a.xlsx"])
        .refuses("a.xlsx: unknown format");
}

#[test]
fn a_compile_error_is_status_3_and_comes_before_input_errors() {
    let folder = Folder::new().with("bad.weld", "|x: i32|\n  x + 1L");
    folder.run(&["bad.weld", "--input", "absent.csv"]).fails(3, "bad.weld:2:");
    folder.run(&["bad.weld", "--explain"]).fails(3, "x + 1L");
    run(&["-e", "cudf[abort, i32]()"]).fails(3, "abort");
}

#[test]
fn a_run_error_is_status_4() {
    for engine in ["--threads=2", "--interpret"] {
        run(&["-e", "|i: i64| lookup([1], i)", "i=5", engine]).fails(4, "index 5 is outside");
    }
}

#[test]
fn every_engine_and_thread_count_gives_the_same_result() {
    for option in ["--interpret", "--threads=1", "--threads=7"] {
        run(&["-e", SQUARES, "xs=[1,2,3]", option]).prints("14.0");
    }
}

#[test]
fn the_memory_limit_has_binary_units() {
    for (size, bytes) in
        [("1M", 1 << 20), ("0.5MiB", 1 << 19), ("256kb", 1 << 18), ("100000", 100_000)]
    {
        run(&["-e", RAMP, "n=1000000", "--memory-limit", size])
            .fails(4, &format!("limit of {bytes} bytes"));
    }
    run(&["-e", RAMP, "n=3", "--memory-limit", "2GiB", "-f", "json"]).prints("[0,1,4]");
}

#[test]
fn times_go_to_standard_error() {
    let outcome = run(&["-e", SQUARES, "xs=[3]", "--time"]);
    assert_eq!(outcome.stdout, "9.0\n");
    let phases: Vec<_> = outcome.stderr.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(
        phases,
        ["open", "check", "optimize", "lower", "generate", "read", "run", "write", "total"]
    );
    assert!(outcome.stderr.lines().all(|line| line.ends_with(" ms")));
}

#[test]
fn each_stage_is_emitted_without_inputs() {
    let emit = |stage| run(&["-e", SQUARES, "--emit", stage]).output();
    assert_eq!(emit("checked").matches("for(").count(), 2);
    assert_eq!(emit("optimized").matches("for(").count(), 1);
    run(&["-e", &emit("optimized"), "xs=[1,2]"]).prints("5.0");
    assert!(emit("kernels").contains("f64"));
    assert!(emit("llvm").contains("fmul"));
    assert!(emit("optimized-llvm").contains("fmul"));
    assert!(emit("assembly").contains("mulpd"));
}

#[test]
fn explain_needs_no_inputs() {
    let report = run(&["-e", SQUARES, "--explain"]).output();
    assert!(report.contains("fused from 2") && report.contains(" lanes"), "{report}");
}

#[test]
fn parameters_come_from_several_sources() {
    Folder::new()
        .with("a.CSV", "unused,x\nn/a,1\n,2\n")
        .with("b.json", r#"{"other": null, "y": [10, 20], "other": 1}"#)
        .run(&[
            "-e",
            "|k: i32, y: vec[i32], x: vec[i32]| k * sum(x) + sum(y)",
            "-i",
            "a.CSV",
            "-i",
            "b.json",
            "k=100",
        ])
        .prints("330");
}

#[test]
fn each_parameter_needs_exactly_one_source() {
    let folder = Folder::new()
        .with("a.csv", "x,y\n1,2\n")
        .with("b.json", r#"{"x": [1]}"#)
        .with("twice.json", r#"{"x": [1], "\u0078": [2]}"#)
        .with("twice.csv", "x,x\n1,2\n");
    let with = |more: &[&str]| folder.run(&[&["-e", "|x: vec[i32]| x"], more].concat());
    with(&[]).refuses("no value for the parameter `x` of type vec[i32]");
    with(&["z=1"]).refuses("the program has no parameter `z`; it has `x`");
    with(&["x=[1]", "x=[2]"]).refuses("the command line has the parameter `x` twice");
    with(&["-i", "twice.json"]).refuses("twice.json has the key `x` twice");
    with(&["-i", "twice.csv"]).refuses("twice.csv has the column `x` twice");
    with(&["-i", "a.csv", "-i", "b.json"]).refuses("`x` is given twice: by a.csv and by b.json");
    with(&["-i", "a.csv", "x=[1]"]).refuses("by the command line and by a.csv");
    folder
        .run(&["-e", "|z: vec[i32]| z", "-i", "a.csv"])
        .refuses("a.csv lacks the column `z`; it has `x`, `y`");
    folder.run(&["-e", "|x: i32| x", "-i", "a.csv"]).refuses("a column needs a vector");
}

#[test]
fn the_later_of_two_parameters_with_one_name_takes_the_value() {
    run(&["-e", "|x: {str, dict[i8, f32], vec[u8], bool}, x: i32| x", "x=4"]).prints("4");
}

#[test]
fn the_column_of_one_parameter_does_not_serve_another() {
    let folder = Folder::new().with("a.csv", "x\n1\n");
    folder
        .run(&["-e", "|x: vec[i32], X: vec[i32]| X", "-i", "a.csv"])
        .refuses("lacks the column `X`");
}

#[test]
fn a_usual_slip_gets_its_remedy() {
    let folder = Folder::new().with("a.json", r#"[{"x": 1}]"#);
    folder.run(&["-e", "|x: vec[i32]| x", "x=a.json"]).refuses("as in x=@a.json");
    folder.run(&["-e", "|x: vec[i32]| x", "-i", "a.json"]).refuses("one object on each line");
    folder.run(&["-i", "a.json", "x=1"]).refuses("no program");
}

#[test]
fn a_program_for_a_host_can_be_checked() {
    let program = "|x: i64| cudf[own_function, f32](x)";
    run(&["-e", program, "--check"]).prints("|x: i64| -> f32");
    assert!(run(&["-e", program, "--header"]).output().contains("typedef float program_result;"));
    run(&["-e", program, "x=1"]).fails(3, "own_function");
}
