//! Parquet and Arrow files: their layouts, codecs and damage.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, Int64Array, RecordBatch, StringArray};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::{Folder, echo};

/// Each batch becomes a row group.
pub fn parquet(batches: &[RecordBatch], codec: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(codec).build();
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batches[0].schema(), Some(properties)).unwrap();
    for batch in batches {
        writer.write(batch).unwrap();
        writer.flush().unwrap();
    }
    writer.into_inner().unwrap()
}

fn ipc_options(codec: Option<CompressionType>) -> IpcWriteOptions {
    IpcWriteOptions::default().try_with_compression(codec).unwrap()
}

pub fn ipc_file(batches: &[RecordBatch], codec: Option<CompressionType>) -> Vec<u8> {
    let schema = batches[0].schema();
    let mut writer =
        FileWriter::try_new_with_options(Vec::new(), &schema, ipc_options(codec)).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

pub fn ipc_stream(batches: &[RecordBatch], codec: Option<CompressionType>) -> Vec<u8> {
    let schema = batches[0].schema();
    let mut writer =
        StreamWriter::try_new_with_options(Vec::new(), &schema, ipc_options(codec)).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

/// Batches with a column of nulls, `x` counting the rows, and `name`.
fn counting(batches: i64, rows: i64) -> Vec<RecordBatch> {
    let batch = |index: i64| {
        let numbers = index * rows..(index + 1) * rows;
        let names = StringArray::from_iter_values(numbers.clone().map(|n| format!("n{n}")));
        let columns: [(_, ArrayRef); 3] = [
            ("unused", Arc::new(Int64Array::new_null(rows as usize))),
            ("x", Arc::new(Int64Array::from_iter_values(numbers))),
            ("name", Arc::new(names)),
        ];
        RecordBatch::try_from_iter(columns).unwrap()
    };
    (0..batches).map(batch).collect()
}

#[test]
fn every_codec_and_extension_is_read_in_order() {
    let batches = counting(3, 10_000);
    let mut files = vec![
        ("plain.pq", parquet(&batches, Compression::UNCOMPRESSED)),
        ("plain.arrow", ipc_file(&batches, None)),
        ("lz4.feather", ipc_file(&batches, Some(CompressionType::LZ4_FRAME))),
        ("zstd.ipc", ipc_file(&batches, Some(CompressionType::ZSTD))),
        ("plain.arrows", ipc_stream(&batches, None)),
        ("stream.arrow", ipc_stream(&batches, Some(CompressionType::ZSTD))),
    ];
    for codec in ["snappy", "gzip(1)", "brotli(1)", "zstd(1)", "lz4", "lz4_raw"] {
        files.push(("packed.parquet", parquet(&batches, codec.parse().unwrap())));
    }
    let program = "|name: vec[str], x: vec[i32]|
        {x == map(rangeiter(0L, 30000L, 1L), |i| i32(i)), lookup(name, 29000L)}";
    for (name, bytes) in files {
        let folder = Folder::new().with(name, bytes);
        folder.run(&["-e", program, "-i", name, "-f", "json"]).prints(r#"[true,"n29000"]"#);
        folder.run(&["-e", "|x: vec[u8]| 0", "-i", name]).refuses("row 257: 256 does not fit u8");
    }
}

#[test]
fn parquet_text_may_outgrow_its_dictionary() {
    let batch = &counting(1, 20_000)[0];
    let properties = WriterProperties::builder().set_dictionary_page_size_limit(1000).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    let program = "|name: vec[str]| {lookup(name, 1L), lookup(name, 19999L)}";
    Folder::new()
        .with("a.parquet", writer.into_inner().unwrap())
        .run(&["-e", program, "-i", "a.parquet", "-f", "json"])
        .prints(r#"["n1","n19999"]"#);
}

#[test]
fn a_file_may_have_no_rows() {
    for element in ["i64", "f32"] {
        let ty = format!("vec[{element}]");
        echo(&ty, "a.parquet", parquet(&counting(1, 0), Compression::SNAPPY)).prints("[]");
        echo(&ty, "a.arrow", ipc_file(&counting(1, 0), None)).prints("[]");
    }
}

#[test]
fn a_stream_may_replace_its_dictionary() {
    let batch = |words: [&str; 2]| {
        let words: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(words));
        RecordBatch::try_from_iter([("x", words)]).unwrap()
    };
    let stream = ipc_stream(&[batch(["a", "b"]), batch(["c", "a"])], None);
    echo("vec[str]", "a.arrows", stream).prints(r#"["a","b","c","a"]"#);
}

#[test]
fn a_damaged_file_is_refused_and_never_crashes() {
    let batches = counting(2, 3);
    for (name, bytes) in [
        ("a.parquet", parquet(&batches, Compression::SNAPPY)),
        ("a.arrow", ipc_file(&batches, Some(CompressionType::LZ4_FRAME))),
        ("a.arrows", ipc_stream(&batches, None)),
    ] {
        for broken in [&b""[..], b"x\n1\n", &bytes[..bytes.len() - 20]] {
            echo("vec[i64]", name, broken).refuses(name);
        }
        let program = "|x: vec[i64], name: vec[str]| len(x)";
        for at in (0..bytes.len()).step_by(13) {
            let mut damaged = bytes.clone();
            damaged[at] ^= 0x7f;
            let outcome =
                Folder::new().with(name, damaged).run(&["-e", program, "-i", name, "--interpret"]);
            if outcome.status != Some(0) {
                outcome.refuses(name);
            }
        }
    }
}
