//! `--output`.

use std::os::unix::fs::PermissionsExt;

use crate::Folder;

#[test]
fn each_format_reads_back() {
    let program = r#"result(for([2, 1], dictmerger[{i32, bool}, {f32, u8}, +], |b, i, x| merge(b, {{x, true}, {0.5f, u8(x)}})))"#;
    let nested = r#"|name: vec[str]| map(name, |it| {it, [{1L, [true]}]})"#;
    let folder = Folder::new();
    for name in ["a.csv", "a.parquet", "a.arrow"] {
        assert_eq!(folder.run(&["-e", program, "-o", name]).output(), "");
        let [key, value] = ["key.$0", "value.$0"].map(|it| format!("@{name}:{it}"));
        let (key, value) = (format!("k={key}"), format!("v={value}"));
        let reading = ["-e", "|k: vec[i32], v: vec[f32]| {k, v}", &key, &value, "-f", "json"];
        folder.run(&reading).prints("[[1,2],[0.5,0.5]]");
    }
    folder.run(&["-e", nested, r#"name=["=1"]"#, "-o", "b.parquet"]).output();
    let reading = "|a: vec[str], b: vec[vec[{i64, vec[bool]}]]| {a, b}";
    folder
        .run(&["-e", reading, "a=@b.parquet:$0", "b=@b.parquet:$1", "-f", "json"])
        .prints(r#"[["=1"],[[[1,[true]]]]]"#);
    for (ty, value) in [("vec[vec[i16]]", "[[1,2],[3,4]]"), ("f64", "0.5"), ("vec[bool]", "[]")] {
        let program = format!("|x: {ty}| x");
        for name in ["x.npy", "x.json"] {
            folder.run(&["-e", &program, &format!("x={value}"), "-o", name]).output();
            folder.run(&["-e", &program, &format!("x=@{name}"), "-f", "json"]).prints(value);
        }
    }
}

#[test]
fn only_a_success_replaces_the_file() {
    let folder = Folder::new().with("a.npy", "old");
    let path = folder.0.path().join("a.npy");
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
    folder.run(&["-e", "|n: i32| 1 / n", "n=0", "-o", "a.npy"]).fails(4, "zero");
    folder.run(&["-e", "[[1], [2, 3]]", "-o", "a.npy"]).refuses("rows of 1 and of 2 elements");
    folder.run(&["-e", "{1, 2}", "-o", "a.npy"]).refuses("the result is a {i32, i32}");
    folder.run(&["-e", "1", "-o", "a.xlsx"]).refuses("the name must end in");
    folder.run(&["-e", "1", "-o", "no/a.csv"]).refuses("its folder does not exist");
    assert_eq!(
        (folder.names(), std::fs::read(&path).unwrap()),
        (vec!["a.npy".into()], b"old".into())
    );
    folder.shell("ln -s a.npy link.npy; weld-run -e 1 -o link.npy; test -L link.npy").output();
    assert!(std::fs::read(&path).unwrap().starts_with(b"\x93NUMPY"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn an_input_is_not_overwritten() {
    let folder = Folder::new().with("t/a.csv", "x\n1\n").with("b.json", "[1]");
    let run = |more| folder.shell(&format!("weld-run -e '|x: vec[i32]| sum(x)' {more}"));
    folder.shell("ln -s t/a.csv link.csv").output();
    for more in [
        "-i t/a.csv -o t/a.csv",
        "-i t -o link.csv",
        "-i - -o t/a.csv < t/a.csv",
        "x=@b.json -o ./b.json",
    ] {
        run(more).refuses("it is also an input");
    }
    run("-i t -o t/b.csv").refuses("it would be a part of the input t");
    run("-i t/a.csv -o t/b.csv").output();
    folder.shell("cat t/a.csv b.json; echo").prints("x\n1\n[1]");
}

#[test]
fn a_formula_stays_text() {
    let line = r#"weld-run -e '|x: vec[str]| x' 'x=["=1+1"]' -o a.csv; cat a.csv"#;
    Folder::new().shell(line).prints("value\n'=1+1");
}

#[test]
fn a_long_result_keeps_its_order() {
    let names = r#"names=["", "a,\"b\"", "c\n"]"#;
    let rows = "|names: vec[str]| map(rangeiter(0L, 1100000L, 1L), |i| {i, lookup(names, i % 3L)})";
    let check = "|n: vec[i64], s: vec[str], names: vec[str]| result(for(zip(n, s), merger[i64, +],
        |b, i, e| merge(b, i64(e.$0 == i && e.$1 == lookup(names, i % 3L)))))";
    let folder = Folder::new();
    for name in ["a.csv", "a.parquet", "a.arrow"] {
        folder.run(&["-e", rows, names, "-o", name]).output();
        let (n, s) = (format!("n=@{name}:$0"), format!("s=@{name}:$1"));
        folder.run(&["-e", check, names, &n, &s]).prints("1100000");
    }
    folder.run(&["-e", "map(rangeiter(0L, 1100000L, 1L), |i| i)", "-o", "n.npy"]).output();
    folder.run(&["-e", "|n: vec[i64]| sum(n)", "-i", "n.npy"]).prints("604999450000");
}
