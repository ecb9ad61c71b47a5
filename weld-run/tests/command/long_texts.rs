//! CSV and JSON Lines that are long enough for their quick paths, and for segments when compressed.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{Folder, echo};

const ROWS: usize = 150_000;
/// It counts the rows that are right and in their places.
const CHECK: &str = "|n: vec[i64], half: vec[{bool, f64}], name: vec[str]|
    result(for(zip(n, half, name), merger[i64, +], |b, i, e| merge(b, i64(e.$0 == i
        && e.$1.$0 == (i % 7L != 0L) && e.$1.$1 == select(e.$1.$0, f64(i) / 2.0, 0.0)
        && len(e.$2) == i % 120L))))";

/// Each row is made of the three cells.
fn table(head: &str, row: impl Fn(usize, Option<f64>, String) -> String) -> String {
    let row = |n| row(n, (n % 7 != 0).then_some(n as f64 / 2.0), "x".repeat(n % 120));
    [head.to_owned()].into_iter().chain((0..ROWS).map(row)).collect()
}

fn csv(line_end: &str, quote: &str) -> String {
    table("\u{feff}A title\nn,half,name\n", |n, half, name| {
        let name = if quote.is_empty() { name } else { name.replacen("xx", ",\n", 3) };
        let half = half.map_or(String::new(), |it| it.to_string());
        format!("{n},{half},{quote}{name}{quote}{line_end}")
    })
}

fn lines() -> String {
    table("\u{feff}", |n, half, name| match half {
        None if n % 2 == 0 => format!("{{\"name\": \"{name}\", \"n\": {n}}}\r\n"),
        _ => {
            let half = half.map_or("null".into(), |it| format!("{it:e}"));
            let name = name.replacen('x', ["x", "\\n", "\\u0041"][n / 1000 % 3], 1);
            format!("{{\"n\":{n},\"more\":[{{}}],\"half\":{half},\"name\":\"{name}\"}}\n")
        }
    })
}

/// It is stored as it is, and so is large enough for segments.
fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// The command on the plain and the compressed file, streamed and whole.
fn each_way(name: &str, text: &str, check: impl Fn(crate::Outcome)) {
    let packed = format!("{name}.gz");
    let folder = Folder::new().with(name, text).with(&packed, gzip(text));
    check(folder.run(&["-e", CHECK, "-i", name]));
    check(folder.shell(&format!("TMPDIR=/none weld-run -e '{CHECK}' -i {packed}")));
    let whole = CHECK.replace("zip(n,", "zip(sort(n, |a, b| compare(a, b)),");
    check(folder.run(&["-e", &whole, "-i", &packed]));
}

#[test]
fn every_row_is_read() {
    for text in [csv("\n", ""), csv("\r\n", ""), csv("\n", "\""), csv("\n\n,,\r", "")] {
        each_way("a.csv", &text, |it| it.prints(&ROWS.to_string()));
    }
    each_way("a.jsonl", &lines(), |it| it.prints(&ROWS.to_string()));
}

#[test]
fn an_error_names_its_line_in_the_whole_file() {
    for (row, message) in [
        ("\n140001x,", "column `n`, row 140002 (line 140004): \"140001x\" is not a number"),
        ("\n140001,,", "line 140004 has 4 fields, but the header has 3"),
        ("\n140001,,,\n", "line 140004 has 4 fields, but the header has 3"),
        ("\n\"140001,", "line 140004: the quoted field that starts here is never closed"),
    ] {
        each_way("a.csv", &csv("\n", "").replace("\n140001,", row), |it| it.refuses(message));
    }
    for (row, message) in [
        (":0140002,", "line 140003 is not a JSON object"),
        (":true,", "column `n`, line 140003: expected i64, but found true"),
        (":1,\"n\":1,", "line 140003 has the key `n` twice"),
    ] {
        each_way("a.jsonl", &lines().replace(":140002,", row), |it| it.refuses(message));
    }
}

#[test]
fn a_stream_that_is_cut_short_is_refused() {
    let bytes = gzip(&csv("\n", ""));
    let folder = Folder::new().with("a.csv.gz", &bytes[..bytes.len() - 3]);
    folder.run(&["-e", CHECK, "-i", "a.csv.gz"]).refuses("a.csv.gz: it cannot be decompressed");
}

#[test]
fn blank_lines_of_one_column_are_cells_in_any_segment() {
    let text = format!("x\n{}1\n\n\n", format!("{:.<40}\n\n\n", "").repeat(2 * ROWS));
    let folder = Folder::new().with("a.csv.gz", gzip(&text));
    let program = "|x: vec[str]| len(filter(x, |it| len(it) == 0L))";
    folder.run(&["-e", program, "-i", "a.csv.gz"]).prints(&(4 * ROWS).to_string());
}

#[test]
fn a_large_pipe_comes_back_from_its_temporary_file() {
    let line = "(echo n; seq 9000000) | weld-run -e '|n: vec[i64]| sum(n)' -i -";
    Folder::new().shell(line).prints("40500004500000");
}

#[test]
fn json_cells_keep_their_types() {
    let lines =
        |cells: &[&str]| String::from_iter(cells.iter().map(|it| format!("{{\"x\":{it}}}\n")));
    echo("vec[bool]", "a.jsonl", lines(&["true", "false"])).prints("[true,false]");
    echo("vec[bool]", "a.jsonl", lines(&["true", "1"])).refuses("line 2: expected bool");
    echo("vec[i16]", "a.jsonl", lines(&["-1.0", "\"1970-01-03\""])).prints("[-1,2]");
    echo("vec[f32]", "a.jsonl", lines(&["1", "1e39"])).refuses("line 2: 1e39 does not fit f32");
    echo("vec[str]", "a.jsonl", lines(&["\"\"", "[255]", "\"é\\\"\""]))
        .prints(r#"["",[255],"é\""]"#);
    echo("vec[str]", "a.jsonl", lines(&["\"a\"", "null"])).refuses("line 2: the value is null");
    echo("vec[i8]", "a.jsonl", b"{\"x\":1,\"y\":\"a\"}\n{\"x\":1,\"y\":\"\xff\"}\n")
        .refuses("line 2 is not a JSON object");
}

#[test]
fn a_quoted_separator_or_space_is_text() {
    echo("vec[str]", "a.csv", "x,y\na,b\n\",\",\",\"\n\" \",\"\"\n\"\",\"\"\n")
        .prints(r#"["a",","," "]"#);
}

#[test]
fn missing_cells_do_not_hide_how_a_column_is_written() {
    let missing = format!(";{:.<2400}\n", "").repeat(30_000);
    for (values, message) in [("1.234;a\n", "thousands"), ("2020-01-01;a\n7;a\n", "date")] {
        let text = format!("x;y\n{missing}{values}");
        let folder = Folder::new().with("a.csv", &text).with("a.csv.gz", gzip(&text));
        for name in ["a.csv", "a.csv.gz"] {
            let program = "|x: vec[{bool, i64}]| sum(map(x, |e| e.$1))";
            let program = program.replace("i64", if message == "date" { "i64" } else { "f64" });
            folder.run(&["-e", &program, "-i", name]).refuses(message);
            folder
                .shell(&format!("TMPDIR=/none weld-run -e '{program}' -i {name}"))
                .refuses(message);
        }
    }
}

#[test]
fn each_sparse_column_is_read_as_it_is_written() {
    let missing = format!(";;;{:.<400}\n", "").repeat(30_000);
    let text = format!("a;b;c;d\n1.5;;;x\n{missing};1970-01-03;;x\n{missing};;2.25;x\n");
    let folder = Folder::new().with("a.csv", &text).with("a.csv.gz", gzip(&text));
    let program = "|c: vec[{bool, f64}], a: vec[{bool, f64}], b: vec[{bool, i32}]|
        sum(map(zip(a, b, c), |e| e.$0.$1 + 10.0 * f64(e.$1.$1) + 100.0 * e.$2.$1))";
    for name in ["a.csv", "a.csv.gz"] {
        folder.run(&["-e", program, "-i", name]).prints("246.5");
    }
}
