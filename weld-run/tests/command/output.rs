//! The three formats of a result.

use std::fs::File;
use std::io::Read;
use std::process::{Command, Stdio};

use crate::{Outcome, WELD_RUN, run};

fn shown(format: &str, ty: &str, json: &str) -> Outcome {
    run(&["-e", &format!("|x: {ty}| x"), &format!("x={json}"), "--format", format])
}

#[track_caller]
fn table(ty: &str, json: &str, lines: &[&str]) {
    shown("table", ty, json).prints(&lines.join("\n"));
}

#[test]
fn a_table_takes_its_shape_from_the_type() {
    table("str", "plain", &["plain"]);
    table("vec[i32]", "[]", &["value", "-----"]);
    table("vec[f64]", "[1.5, -20, 0.125]", &["  value", "-------", "  1.5", "-20.0", "  0.125"]);
    table("{i32, bool}", "[100, true]", &[" $0  $1", "---  ----", "100  true"]);
    let rows = ["$0     $1", "----  ---", "a       1", "日本  200"];
    table("vec[{str, i32}]", r#"[["a", 1], ["日本", 200]]"#, &rows);
    table("{vec[str], vec[i32]}", r#"[["a", "日本"], [1, 200]]"#, &rows);
    table(
        "dict[{u8, u8}, vec[str]]",
        r#"[[[2, 0], []], [[1, 5], ["a"]]]"#,
        &[
            "key.$0  key.$1  value",
            "------  ------  -----",
            "     1       5  [\"a\"]",
            "     2       0  []",
        ],
    );
    table("{i32, vec[u8]}", "[7, [1]]", &["$0:", "7", "", "$1:", "value", "-----", "    1"]);
}

#[test]
fn a_table_escapes_what_a_terminal_would_obey() {
    table("vec[str]", r#"["a\nb\u001b", [255]]"#, &["value", "----------", r"a\nb\u{1b}", r"\xff"]);
}

#[test]
fn csv_is_quoted_and_runs_no_formula() {
    shown("csv", "f64", "-inf").prints("value\n-Infinity");
    shown("csv", "{vec[i8], vec[{f32, vec[u8]}]}", "[[-1], [[0.1, [1, 2]]]]")
        .prints("$0,$1.$0,$1.$1\n-1,0.1,\"[1,2]\"");
    shown("csv", "dict[str, bool]", r#"[["b\n\"", true], ["a,", false]]"#)
        .prints("key,value\n\"a,\",false\n\"b\n\"\"\",true");
    shown("csv", "vec[str]", r#"["=1+1", "+1", "-1", "@a", "\ta", " =a", "a=", "", [255]]"#)
        .prints("value\n'=1+1\n'+1\n'-1\n'@a\n'\ta\n' =a\na=\n\"\"\n[255]");
}

#[test]
fn dictionaries_are_sorted_as_the_language_orders_keys() {
    for (key, sorted) in [
        ("f64", &[r#""-Infinity""#, "-1.5", "0.0", "2.0", r#""Infinity""#, r#""NaN""#][..]),
        ("i64", &["-9223372036854775808", "-1", "0", "1"]),
        ("u64", &["0", "18446744073709551615"]),
        ("bool", &["false", "true"]),
        ("str", &[r#""""#, r#""\u0000""#, r#""12345678a""#, r#""12345678b""#, r#""z""#, r#""é""#]),
        ("vec[i8]", &["[]", "[1]", "[1,0]", "[-1]"]),
        ("vec[i16]", &["[-1]", "[1]", "[1,0]"]),
        ("{i8, f32}", &["[-1,5.0]", "[0,1.0]", r#"[0,"NaN"]"#]),
    ] {
        let pairs = |keys: Vec<&&str>| {
            format!(
                "[{}]",
                keys.iter().map(|key| format!("[{key},0]")).collect::<Vec<_>>().join(",")
            )
        };
        shown("json", &format!("dict[{key}, i32]"), &pairs(sorted.iter().rev().collect()))
            .prints(&pairs(sorted.iter().collect()));
    }
}

fn long_result(format: &str) -> Command {
    let mut command = Command::new(WELD_RUN);
    command.args(["-e", "map(rangeiter(0L, 100000L, 1L), |i| i)", "--format", format]);
    command.stderr(Stdio::piped());
    command
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    for format in ["table", "json", "csv"] {
        let mut child = long_result(format).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        assert_eq!(Outcome::from(child.wait_with_output().unwrap()).output(), "");
    }
}

#[test]
fn a_full_disk_is_an_error() {
    for format in ["table", "json", "csv"] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        Outcome::from(long_result(format).stdout(full).output().unwrap())
            .refuses("cannot write the result");
    }
}
