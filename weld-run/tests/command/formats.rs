//! Files as other tools write them, compressed files, folders, pipes and `NAME=@FILE`.

use std::io::Write;

use crate::{Folder, Outcome, echo, run};

fn on_data(program: &str, name: &str) -> Outcome {
    let path = format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"));
    run(&["-e", program, "-i", &path, "-f", "json"])
}

#[test]
fn the_tables_of_other_tools_give_the_same_result() {
    let program = "|id: vec[i32], price: vec[f64], day: vec[i32], score: vec[{bool, f64}],
        tags: vec[vec[u8]], name: vec[str]| {id, price, day, score, tags, name}";
    for name in ["pyarrow.parquet", "duckdb.parquet", "polars.parquet", "spark", "spark-json"] {
        on_data(program, name).prints(concat!(
            "[[1,2,3],[0.07,12.5,-3.0],[0,1,2],[[true,0.5],[false,0.0],[true,2.0]],",
            r#"[[1,2],[],[3]],["a/b","a/b","żo"]]"#
        ));
        on_data("|score: vec[f64]| score", name).refuses("2: the value is null; vec[{bool, f64}]");
        if name != "spark-json" {
            on_data("|time: vec[i64]| time", name).prints("[19723,19723,19723]");
        }
        on_data("|name: vec[str]| len(name)", name).prints("3");
    }
}

#[test]
fn arrays_of_numpy_bind_by_name() {
    on_data("|x: vec[vec[f64]]| x", "x.npy").prints("[[0.0,1.0,2.0],[3.0,4.0,5.0]]");
    for (name, ty, value) in [
        ("columns", "vec[vec[i32]]", "[[0,1,2],[3,4,5]]"),
        ("cube", "vec[vec[vec[u8]]]", "[[[0,1],[2,3]],[[4,5],[6,7]]]"),
        ("flags", "vec[bool]", "[true,false]"),
        ("words", "vec[str]", r#"["a","żo"]"#),
        ("days", "vec[{bool, i32}]", "[[true,2],[false,0]]"),
        ("rate", "f32", "0.5"),
        ("none", "vec[vec[f64]]", "[[],[]]"),
    ] {
        on_data(&format!("|{name}: {ty}| {name}"), "arrays.npz").prints(value);
    }
    on_data("|objects: vec[i8]| objects", "arrays.npz").refuses("it holds Python's objects");
    on_data("|waves: vec[f64]| waves", "arrays.npz").refuses("it holds values of type <c16");
    let whole = include_bytes!("../data/x.npy");
    echo("vec[vec[f32]]", "x.npy", &whole[..whole.len() - 1]).refuses("the file is cut short");
}

#[test]
fn json_lines_are_rows() {
    let lines = "\u{feff}{\"y\": 0}\r\n\n{\"x\": 9007199254740993, \"y\": {}}\n{\"x\": null}";
    echo("vec[{bool, i64}]", "a.jsonl", lines)
        .prints("[[false,0],[true,9007199254740993],[false,0]]");
    echo("vec[i64]", "a.ndjson", lines).refuses("column `x`, line 1: the value is null");
    echo("vec[vec[i8]]", "a.jsonl", "{\"x\": [1, 2.5]}")
        .refuses("line 1: item 2: 2.5 does not fit");
    echo("vec[i8]", "a.jsonl", "{\"x\": 1}\n{\"x\": 1,}").refuses("line 2 is not a JSON object");
    echo("vec[f64]", "a.jsonl", "{\"x\": NaN}").refuses("`NaN` must be in quotes");
    echo("vec[f64]", "a.json", "{\n\"x\": [-Infinity]}").refuses("`Infinity` must be in quotes");
    echo("vec[i8]", "a.jsonl", "{\"x\": 1, \"x\": 2}").refuses("line 1 has the key `x` twice");
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn compressed_files_are_read_whole_or_refused() {
    let (gzipped, zstd) =
        ([gzip("x\n1\n"), gzip("2\n")].concat(), zstd::encode_all(&b"x\n1\n2"[..], 1).unwrap());
    for (name, bytes) in [("a.csv.gz", gzipped), ("a.TSV.zst", zstd)] {
        echo("vec[i32]", name, &bytes).prints("[1,2]");
        echo("vec[i32]", name, &bytes[..bytes.len() - 3]).refuses(&format!("cannot read {name}"));
    }
}

#[test]
fn a_folder_is_one_table() {
    let folder = Folder::new()
        .with("t/year=2024/part-10.csv", "y;x\nc;3\n")
        .with("t/year=2024/part-9.csv.gz", gzip("x,y\n1,a\n2,b\n"))
        .with("t/year=2025/part-0.jsonl", "{\"x\": 4}")
        .with("t/_SUCCESS", "no table");
    let both = ["-e", "|x: vec[i32], year: vec[i32]| {x, year}", "-i", "t", "-f", "json"];
    folder.run(&both).prints("[[1,2,3,4],[2024,2024,2024,2025]]");
    folder.run(&["-e", "|y: vec[str]| y", "-i", "t"]).refuses("part-0.jsonl lacks the column `y`");
    let folder = folder.with("t/year=2026/a.csv", "x\n5\n?\n");
    folder.run(&both).refuses("year=2026/a.csv: column `x`, row 2 (line 3)");
    folder.with("t/_delta_log/0.json", "{}").run(&both).refuses("Delta or Iceberg table");
}

#[test]
fn standard_input_has_any_format() {
    let folder = Folder::new()
        .with("a", "x\ty\n1\t2\n")
        .with("b", gzip("{\"x\": [1]}"))
        .with("c", "{\"x\": 0}\n{\"x\": 1}\n");
    for start in ["cat a |", "< a", "cat b |", "cat c |"] {
        folder.shell(&format!("{start} weld-run -e '|x: vec[i32]| sum(x)' -i -")).prints("1");
    }
    folder.shell("weld-run -e '|x: vec[i32]| x' -i - x=@- < a").refuses("only once");
}

#[test]
fn a_parameter_may_name_its_file() {
    let folder = Folder::new()
        .with("a:1.csv", "Prices\nUnit price,n\n1.5,2\n")
        .with("v.json", "[1, 2]")
        .with("o.json", "{\"k\": 7}")
        .with("m.npy", include_bytes!("../data/x.npy"))
        .with("t.txt", "one\r\n\ntwo\n");
    let program = "|p: vec[f64], n: vec[i8], again: vec[i8], v: vec[u8], k: u8, m: vec[vec[u8]],
        all: str, lines: vec[str], at: str| {p, n, again, v, k, m, len(all), lines, at}";
    let values = "p=@a:1.csv:unit_price n=@a:1.csv again=@a:1.csv:n v=@v.json k=@o.json m=@m.npy \
        all=@t.txt lines=@t.txt at=\"@a\"";
    let arguments = ["-e", program, "-f", "json"].into_iter().chain(values.split_whitespace());
    folder
        .run(&arguments.collect::<Vec<_>>())
        .prints(r#"[[1.5],[2],[2],[1,2],7,[[0,1,2],[3,4,5]],10,["one","","two"],"@a"]"#);
    folder.run(&["-e", "|p: vec[f64]| p", "p=@a:1.csv:unit_prise"]).refuses("mean `Unit price`?");
    folder.run(&["-e", "|limit: i8| limit", "limti=1"]).refuses("did you mean `limit`?");
}

#[test]
fn a_parquet_file_is_read_whatever_its_note_on_arrow_says() {
    on_data("|keys: vec[str]| len(keys)", "keys.parquet").prints("200");
    on_data("|flags: vec[bool]| lookup(flags, 1L)", "keys.parquet").prints("true");
    on_data("|x: vec[i32]| x", "int128.parquet").prints("[1]");
}

#[test]
fn a_summary_of_parquet_files_is_refused() {
    on_data("|x: vec[i32]| x", "summary.parquet").refuses("only describes the rows of other files");
}

#[test]
fn a_file_may_have_no_columns() {
    let archive = [&b"PK\x05\x06"[..], &[0; 18]].concat();
    let folder = Folder::new().with("a.npz", archive);
    folder.run(&["-e", "|x: vec[i32]| x", "x=@a.npz"]).refuses("lacks the column `x`; it has none");
}

#[test]
fn zstandard_may_start_with_a_frame_to_skip() {
    let frame = zstd::encode_all(&b"x\n1"[..], 1).unwrap();
    echo("vec[i32]", "a.csv.zst", [&b"\x50\x2a\x4d\x18\x01\0\0\0?"[..], &frame].concat())
        .prints("[1]");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_need_not_state_its_size() {
    run(&["-e", "|x: str| len(x) > 0L", "x=@/proc/self/stat"]).prints("true");
}

#[test]
fn only_the_last_extension_makes_a_file_lines() {
    for name in ["a.txt.csv", "in.txt.d/a.csv"] {
        let folder = Folder::new().with(name, "x\none\n");
        folder
            .run(&["-e", "|x: vec[str]| x", &format!("x=@{name}"), "-f", "json"])
            .prints(r#"["one"]"#);
    }
    let folder = Folder::new().with("a.TXT.gz", gzip("x\none\n"));
    folder.run(&["-e", "|x: vec[str]| x", "x=@a.TXT.gz", "-f", "json"]).prints(r#"["x","one"]"#);
}
