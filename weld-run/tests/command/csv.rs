//! CSV input.

use std::fmt::Write;

use crate::{Folder, Outcome, echo};

fn column(element: &str, text: impl AsRef<[u8]>) -> Outcome {
    echo(&format!("vec[{element}]"), "in.csv", text)
}

#[test]
fn cells_are_typed_by_the_parameter() {
    for (element, cells, value) in [
        ("i64", "-9223372036854775808\n 17.00 \n+3", "[-9223372036854775808,17,3]"),
        ("u64", "18446744073709551615", "[18446744073709551615]"),
        ("f64", "0.07\n-0\n1e3\ninf\nNaN", r#"[0.07,-0.0,1000.0,"Infinity","NaN"]"#),
        ("f32", "1.00000005960464477539063", "[1.0000001]"),
        ("i32", "1970-01-02\n2024-02-29", "[1,19782]"),
        ("bool", "true\nFALSE\n1\n0", "[true,false,true,false]"),
        (
            "str",
            "007\n a \n5\" disk\n\"a,\"\"b\"\"\nc\"",
            r#"["007"," a ","5\" disk","a,\"b\"\nc"]"#,
        ),
        ("str", "\u{feff}a", "[\"\u{feff}a\"]"),
        ("vec[i8]", "é", "[[-61,-87]]"),
        ("vec[u8]", "é", "[[195,169]]"),
        ("f64", "", "[]"),
        ("str", "", "[]"),
    ] {
        column(element, format!("x\n{cells}")).prints(value);
    }
}

#[test]
fn each_spelling_of_a_file_gives_the_same_result() {
    for text in [
        "x,y\n1,a\n2,b\n",
        "x,y\n1,a\n2,b",
        "\u{feff}x,y\r\n1,a\r\n2,b\r\n",
        "x,y\r1,a\r2,b\r",
        "\u{feff}\"x\",\"y\"\n\"1\",\"a\"\n\"2\",\"b\"",
        "\nx,y\n\n1,a\n\n2,b\n\n",
        "y,\"a\nb\",,x,y\n\"\n\",,,1,\n,,,2,",
        "x\n1\n2\n\n",
        "x;y\n1;a,b\n2;\"c;d\"\n",
        "\"y\";\"x\"\na;1\nb;2\n",
        "y, or z\tx\na, b\t1\nc\t2\n",
        "x|y\n1|a\n2|b\n",
        "sep=;\nx;y\n1;a\n2;b\n",
        "Sales, \"all\" x\n\"Draft\" 2\n,\n\nx,y\n1,a\n2,b\n",
        "y, X \na,1\nb,2\n",
        "X,x\n7,1\n8,2\n",
        "x,y\n,\n1,a\n \n\"\",\"\"\n,,,\n2,b\n,\n",
    ] {
        column("i32", text).prints("[1,2]");
    }
}

#[test]
fn a_cell_that_does_not_fit_is_refused_with_its_place() {
    for (element, cell, cause) in [
        ("i32", "", "the cell is empty"),
        ("f64", " ", "the cell is empty"),
        ("i8", "128", "128 does not fit i8"),
        ("i32", "2.5", "2.5 does not fit i32"),
        ("i64", "1.23457E+11", "\"1.23457E+11\" has an exponent"),
        ("f32", "1e39", "1e39 does not fit f32"),
        ("f64", "N/A", "\"N/A\" is not a number"),
        ("f64", "\"1,234\"", "\"1,234\" is not a number; write it with a decimal point"),
        ("i32", "01/02/03", "\"01/02/03\" is neither a number nor a valid date"),
        ("f64", "2024-01-02", "\"2024-01-02\" is a date, but the first row has a number"),
        ("bool", "yes", "\"yes\" is not true or false"),
    ] {
        column(element, format!("y,x\n\"a\nb\",1\nc,{cell}\n"))
            .refuses(&format!("in.csv: column `x`, row 2 (line 4): {cause}"));
    }
    column("i32", "x\n2024-01-02\n20240103\n")
        .refuses("row 2 (line 3): \"20240103\" is not a valid date");
    column("i32", "x\n1\n\n2\n")
        .refuses("row 2 (line 3): the cell is empty; vec[{bool, i32}] would");
    column("i32", "x;y\n1.000;a\n").refuses("may have a decimal point or separate thousands");
    column("{i32, i32}", "x\n1\n").refuses("column `x` cannot bind to vec[{i32, i32}]");
}

#[test]
fn a_file_of_another_shape_is_refused_with_the_cause() {
    for (text, cause) in [
        (&b""[..], "the file is empty"),
        (b"y,xs\n1,2\n", "lacks the column `x`; it has `y`, `xs`"),
        (b" X,X \n1,2\n", "has the column `x` twice"),
        (b"x,y\n1,2\n3\n", "line 3 has 1 field, but the header has 2"),
        (b"x\n1,5\n", "line 2 has 2 fields, but the header has 1"),
        (b"x,y\n1,\"a\n2,b\n", "line 2: the quoted field that starts here is never closed"),
        (
            b"x,y\n1,\"a\n2,\"b\n3,c\n",
            "line 2: the quoted field that starts here ends without a separator",
        ),
        (b"x,y\n1,a\n2,caf\xe9\n", "line 3 is not UTF-8"),
        (b"\xff\xfex\0\n\0", "the header is not UTF-8"),
    ] {
        column("i32", text).refuses(cause);
    }
}

#[test]
fn a_program_may_take_missing_values() {
    column("{bool, i16}", "x,y\n,a\n7,b\n NA,c\n").prints("[[false,0],[true,7],[false,0]]");
    column("{bool, i32}", "x\n\n1970-01-03\n").prints("[[false,0],[true,2]]");
    column("{bool, str}", "x,y\n,a\nNA,b\n").prints(r#"[[false,""],[true,"NA"]]"#);
    column("str", "y, x\n1, a\n2, \"b\"\"\"\n").prints(r#"["a","b\""]"#);
    column("str", "x,y\n,a\nb,c\n").prints(r#"["","b"]"#);
    column("{bool, u8}", "x,y\n,a\n256,b\n").refuses("row 2 (line 3): 256 does not fit u8");
}

#[test]
fn a_large_file_is_split_between_records() {
    // Most line ends are inside quotes, before text that looks like a row.
    let (rows, note) = (3000, "7,\"\"x\"\"\n".repeat(150));
    let mut text = String::from("n,note\n");
    (0..rows).for_each(|row| writeln!(text, "{row},\"{note}\"").unwrap());
    let program = "|n: vec[i64], note: vec[str]|
        {n == map(rangeiter(0L, 3000L, 1L), |i| i), sum(map(note, |text| len(text)))}";
    let folder = Folder::new().with("a.csv", &text).with("bad.csv", text + "oops,a\n");
    for threads in ["--threads=1", "--threads=4"] {
        folder.run(&["-e", program, "-i", "a.csv", "-f", "json", threads]).prints("[true,2700000]");
    }
    folder.run(&["-e", program, "-i", "bad.csv"]).refuses("row 3001 (line 453002): \"oops\"");
}

#[test]
fn a_title_may_be_the_name_of_a_column() {
    for text in ["X\nx;y\na;1\n", "X,\nx,y\na,1\n", "X\n\ny,x\n1,a\n", "x,y\na,x\n", ",x\n0,a\n"] {
        column("str", text).prints(r#"["a"]"#);
    }
    column("str", "x\na\nx;b\nc\n").prints(r#"["a","x;b","c"]"#);
    column("str", "Title\ny,z\n1,2\n").refuses("it has `y`, `z`");
}

#[test]
fn a_header_may_have_quotes_after_spaces() {
    column("i32", "\"y\", \"x\"\n\"a\", \"1970-01-02\"\n").prints("[1]");
}

#[test]
fn one_column_of_a_tsv_file_may_hold_commas() {
    echo("vec[str]", "a.tsv", "x\na, b\n").prints(r#"["a, b"]"#);
}

#[test]
fn between_semicolons_a_point_may_separate_thousands() {
    column("f64", "x;y\n567;a\n1.234;b\n")
        .refuses("row 2 (line 3): \"1.234\" may have a decimal point");
    column("f64", "x;y\n1.234;a\n0.125;b\n").prints("[1.234,0.125]");
    column("f64", "x,y\n1.234,a\n").prints("[1.234]");
}

#[test]
fn dates_may_start_late_and_are_no_booleans() {
    let text = format!("x,y\n{}1970-01-03,a\n", ",a\n".repeat(1500));
    assert!(column("{bool, i32}", text).output().ends_with("[true,2]]\n"));
    column("bool", "x\n1970-01-02\n").refuses("is not true or false");
}
