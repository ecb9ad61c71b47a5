//! Tables that are larger than the memory limit.

use std::fmt::Write;

use crate::Folder;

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
