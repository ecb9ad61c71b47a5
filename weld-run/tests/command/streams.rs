//! Tables that are larger than the memory limit.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use parquet::basic::Compression;

use crate::Folder;
use crate::files::parquet;

const PROGRAM: &str = "|n: vec[i64], name: vec[str], bonus: vec[i64]|
    let byName = result(for(zip(name, n), dictmerger[str, i64, +], |b, i, e| merge(b, {e.$0, e.$1 - i + lookup(bonus, e.$1 % 2L)})));
    {byName, len(n), filter(n, |x| x % 100000L == 7L)}";

fn table() -> String {
    let mut text = String::from("n,name,padding\n");
    (0..250_000).for_each(|n| writeln!(text, "{n},{},......", ["a", "b"][n % 2]).unwrap());
    text
}

#[test]
fn one_pass_is_streamed_and_gives_the_same_result() {
    let folder = Folder::new().with("a.csv", table());
    for option in ["--memory-limit=3M --threads=1", "--memory-limit=3M", ""] {
        let line = format!("weld-run -e '{PROGRAM}' -i a.csv bonus=[1,2] -f json --time {option}");
        let outcome = folder.shell(&line);
        assert_eq!(
            outcome.stdout, "[[[\"a\",125000],[\"b\",250000]],250000,[7,100007,200007]]\n",
            "{outcome:?}"
        );
        assert_eq!(outcome.stderr.contains("stream"), !option.is_empty());
    }
}

#[test]
fn a_stream_names_the_first_bad_row() {
    let text = table().replace("\n200000,", "\n,").replace("\n249999,", "\nx,");
    let folder = Folder::new().with("a.csv", text);
    let run = |program| folder.run(&["-e", program, "-i", "a.csv", "--memory-limit=1M"]);
    run("|n: vec[i64]| sum(n)")
        .refuses("a.csv: column `n`, row 200001 (line 200002): the cell is empty");
    run("|n: vec[i64]| sum(map(n, |x| 1L / (x - 5L)))").fails(4, "zero");
}

#[test]
fn a_row_group_is_run_in_parts() {
    const ROWS: i64 = 300_000;
    let text = |n: i64| format!("{n:0>width$}", width = 70 + n as usize % 9);
    let columns: [(_, ArrayRef); 3] = [
        ("n", Arc::new(Int64Array::from_iter_values(0..ROWS))),
        ("some", Arc::new(Int64Array::from_iter((0..ROWS).map(|n| (n != 290_000).then_some(n))))),
        ("text", Arc::new(StringArray::from_iter_values((0..ROWS).map(text)))),
    ];
    let file = parquet(&[RecordBatch::try_from_iter(columns).unwrap()], Compression::SNAPPY);
    let folder = Folder::new().with("t/k=7/a.parquet", &file).with("t/k=8/a.parquet", &file);
    let run = |program| folder.run(&["-e", program, "-i", "t", "-f", "json", "--memory-limit=20M"]);
    run("|n: vec[i64], some: vec[{bool, i64}], text: vec[str], k: vec[i64]|
        result(for(zip(n, some, text, k), merger[i64, +], |b, i, e| merge(b, i64(e.$0 == e.$1.$1
            && i == e.$0 + (e.$3 - 7L) * 300000L && len(e.$2) == 70L + e.$0 % 9L))))")
    .prints("599998");
    // A large result makes the later parts longer.
    run("|n: vec[i64]| let kept = filter(n, |x| x > 0L); {lookup(kept, 299998L), lookup(kept, len(kept) - 2L)}")
        .prints("[299999,299998]");
    run("|some: vec[i64]| sum(some)")
        .refuses("k=7/a.parquet: column `some`, row 290001: the value is null");
}

/// 131,072 of them would pass the 32-bit offsets of one array.
#[test]
fn large_binary_cells_are_streamed() {
    use arrow_array::{BinaryArray, DictionaryArray, Int32Array};
    let value = Arc::new(BinaryArray::from_vec(vec![&[7; 17_000]]));
    let cells = DictionaryArray::new(Int32Array::from(vec![0; 131_072]), value);
    let padding = Int64Array::from_iter_values((0..131_072).map(|n: i64| n * n));
    let columns: [(_, ArrayRef); 2] = [("b", Arc::new(cells)), ("pad", Arc::new(padding))];
    let file = parquet(&[RecordBatch::try_from_iter(columns).unwrap()], Compression::SNAPPY);
    let program = "|b: vec[vec[u8]]| sum(map(b, |x| len(x)))";
    let arguments = ["-e", program, "-i", "a.parquet", "--memory-limit=512K"];
    Folder::new().with("a.parquet", file).run(&arguments).prints("2228224000");
}
