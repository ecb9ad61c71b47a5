//! What is only for people: short tables, colour, progress, and the reports on a program.

use crate::{Folder, run};

#[test]
fn only_a_table_is_shortened() {
    let program = "map(rangeiter(0L, 1000L, 1L), |i| i)";
    run(&["-e", program, "--max-rows=3"])
        .prints("value\n-----\n    0\n    1\n... 997 rows left out; --max-rows 0 shows all\n  999");
    let lines = |option| run(&["-e", program, option]).output().lines().count();
    assert_eq!(["--format=table", "--max-rows=0", "--format=csv"].map(lines), [43, 1002, 1001]);
    let nested = format!("[{program}]");
    assert!(run(&["-e", &nested]).output().ends_with(",68,69...\n"));
    assert!(run(&["-e", &nested, "--format=json"]).output().ends_with(",999]]\n"));
    let text = format!("x=a{}", "é".repeat(150));
    assert!(run(&["-e", "|x: str| [x]", &text]).output().ends_with("éé...\n"));
    run(&["-e", "|x: str| x", &text]).prints(&text[2..]);
}

fn on_a_terminal(line: &str) -> String {
    Folder::new().on_a_terminal(line, ":")
}

#[test]
fn a_terminal_gets_colour_and_progress() {
    assert!(on_a_terminal("weld-run -e '[1]'").starts_with("\x1b[1mvalue\x1b[0m"));
    assert!(on_a_terminal("weld-run -e 'x'").starts_with("\x1b[1m\x1b[31merror"));
    assert!(on_a_terminal("NO_COLOR=1 weld-run -e '[1]'").starts_with("value"));
    let endless = "timeout --foreground -s INT 2.5 weld-run -e '|x: i64| iterate(x, |x| {x * 3L, x != 0L})' x=1";
    assert!(on_a_terminal(endless).contains("running"));
}

#[test]
fn a_check_prints_the_type() {
    run(&["--check", "-e", "|x: vec[f32], n: i8| {sum(x), n}"])
        .prints("|x: vec[f32], n: i8| -> {f32, i8}");
    run(&["--check", "-e", "1 + 1L"]).fails(3, "different types");
    run(&["--check", "-e", "|price: vec[i8]| summ(price)"]).fails(3, "did you mean `sum`?");
    run(&["--check", "-e", "|price: vec[i8]| sum(prcie)"]).fails(3, "did you mean `price`?");
}

#[test]
fn a_header_has_the_layout_of_the_abi() {
    let program =
        "|int: u8, rows: vec[{u8, f64, str}], d: dict[i32, i32], b: vecbuilder[i8]| {int, rows, b}";
    let host = "#include \"a.h\"\n_Static_assert(sizeof(my_query_arguments) == 56, \"\");
        _Static_assert(sizeof(*((my_query_result *)0)->_1.data) == 32, \"\");";
    let folder = Folder::new().with("my-query.weld", program).with("a.c", host);
    folder.shell("weld-run --header my-query.weld > a.h && cc -Wall -Werror -c a.c").output();
}

#[test]
fn a_profile_counts_the_runs_of_each_loop() {
    let program = "|v: vec[f64]|\n iterate({0.0, 0}, |s| {{sum(map(v, |x| x * s.$0)), s.$1 + 1}, s.$1 < 19}).$0";
    let outcome = run(&["--profile", "-e", program, "v=[1, 2]"]);
    assert_eq!(outcome.stdout, "0.0\n");
    let lines: Vec<_> = outcome.stderr.lines().collect();
    assert!(lines[1].contains("%       20  <program>:2:"), "{lines:?}");
    assert!(
        lines[2].contains("map(v, |x| x * s.$0)") && lines[3].ends_with("outside the loops"),
        "{lines:?}"
    );
}
