//! Folders whose files do not simply add up to a table.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, RecordBatch, StructArray};
use parquet::basic::Compression;

use crate::files::parquet;
use crate::{Folder, Outcome};

fn echo(folder: &Folder, ty: &str, path: &str) -> Outcome {
    folder.run(&["-e", &format!("|x: {ty}| x"), "-i", path, "-f", "json"])
}

#[test]
fn structs_must_have_their_fields_in_one_order() {
    let file = |names: [&str; 2]| {
        let field = |name| (name, Arc::new(Int32Array::from(vec![1])) as ArrayRef);
        let x = StructArray::try_from(names.map(field).to_vec()).unwrap();
        parquet(
            &[RecordBatch::try_from_iter([("x", Arc::new(x) as _)]).unwrap()],
            Compression::SNAPPY,
        )
    };
    let folder = Folder::new().with("t/1.pq", file(["a", "b"])).with("t/2.pq", file(["a", "b"]));
    echo(&folder, "vec[{i32, i32}]", "t").prints("[[1,1],[1,1]]");
    echo(&folder.with("t/3.pq", file(["b", "a"])), "vec[{i32, i32}]", "t")
        .refuses("`x` has the fields `a`, `b` in t/1.pq, but the fields `b`, `a` in t/3.pq");
}

#[test]
fn dates_and_numbers_do_not_mix() {
    let folder = Folder::new().with("t/0.csv", "x\n").with("t/1.csv", "x\n1970-01-02\n");
    echo(&folder, "vec[i32]", "t").prints("[1]");
    let folder = folder.with("t/2.csv", "x\n19700103\n");
    echo(&folder, "vec[i32]", "t").refuses("has dates in t/1.csv, but no dates in t/2.csv");
    echo(&folder, "vec[str]", "t").prints(r#"["1970-01-02","19700103"]"#);
}

#[test]
fn a_null_in_a_path_is_no_empty_text() {
    let folder = Folder::new()
        .with("t/x=/a.csv", "y\n1")
        .with("t/x=__HIVE_DEFAULT_PARTITION__/a.csv", "y\n1");
    echo(&folder, "vec[str]", "t").refuses("the value is null");
    echo(&folder, "vec[{bool, str}]", "t").prints(r#"[[true,""],[false,""]]"#);
}

#[test]
fn no_part_of_a_table_with_versions_is_read() {
    for log in ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"] {
        let folder =
            Folder::new().with("all/t/data/a.csv", "x\n1").with(&format!("all/t/{log}"), "");
        for path in ["all", "all/t", "all/t/data"] {
            echo(&folder, "vec[i32]", path).refuses("also hold deleted rows");
        }
    }
    echo(&Folder::new().with("t/metadata/a.csv", "x\n1"), "vec[i32]", "t").prints("[1]");
}

#[test]
fn the_one_value_of_each_file_is_a_row() {
    let file = include_bytes!("../data/arrays.npz");
    let folder = Folder::new().with("t/1.npz", file).with("t/2.npz", file);
    folder.run(&["-e", "|rate: vec[f64]| sum(rate)", "-i", "t"]).prints("1.0");
    folder.run(&["-e", "|rate: f64| rate", "-i", "t"]).refuses("a column needs a vector");
}

#[test]
fn compressed_files_share_one_allowance_of_memory() {
    let table = ["x,y\n1,", &"a".repeat(33 << 20)].concat();
    let file = zstd::encode_all(table.as_bytes(), 1).unwrap();
    Folder::new()
        .with("t/1.csv.zst", &file)
        .with("t/2.csv.zst", &file)
        .shell("TMPDIR=none weld-run --threads 1 -e '|x: vec[i32]| x' -i t")
        .refuses("2.csv.zst: it needs a temporary file in none");
}
