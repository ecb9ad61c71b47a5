//! `--repl`.

use crate::{Folder, Outcome};

fn session(lines: &str) -> Outcome {
    let table = "Unit price,n,if,day,name\n1.5,2,true,1970-01-02,a\n2,,false,1970-01-03,b\n";
    Folder::new()
        .with("a.csv", table)
        .with("lines", lines)
        .shell("weld-run --repl -i a.csv -f json < lines")
}

#[test]
fn columns_are_variables() {
    session(":columns").prints(
        "Unit_price: vec[f64]\nn: vec[{bool, i64}]\nif_: vec[bool]\nday: vec[i64]\nname: vec[str]",
    );
}

#[test]
fn definitions_last() {
    let lines =
        "let total = sum(Unit_price) # all\n\nmacro twice(x) = x + x;\nlet total =\n  twice(total);
        map(name, |it|\n {it, \"(\", total})\n:type total\nlet a = 1; a + 1\n:quit\n7";
    session(lines).prints("[[\"a\",[40],7.0],[\"b\",[40],7.0]]\nf64\n2");
}

#[test]
fn a_script_ends_at_its_first_error() {
    session("sum(dya)\n1").fails(3, "`dya`");
    session(":colums").refuses("there is no command `:colums`");
}
