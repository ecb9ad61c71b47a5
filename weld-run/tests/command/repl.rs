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

#[test]
fn a_title_is_skipped() {
    let folder = Folder::new().with("a.csv", "Sales;\nx;y\n1;2\n").with("b.csv", "z\n1,5\n2,5\n");
    folder.shell("echo :columns | weld-run --repl -i a.csv").prints("x: vec[i64]\ny: vec[i64]");
    folder.shell("echo z | weld-run --repl -i b.csv").refuses("line 2 has 2 fields");
}

#[test]
fn a_map_is_a_dictionary() {
    let folder = Folder::new().with("a.parquet", include_bytes!("../data/keys.parquet"));
    folder.shell("echo :type maps | weld-run --repl -i a.parquet").prints("vec[dict[str, i32]]");
}

#[test]
fn a_file_that_is_saved_again_is_read_again() {
    let line = "mkfifo out; exec 3>&1; {
            ask() { echo $1; read answer; echo $answer >&3; }
            ask 'sum(x)'; printf 'x,y\\n2,3' > a.csv
            ask 'sum(x)+sum(y)'; printf 'x\\n7' > new; mv new a.csv
            ask 'sum(x)'
        } < out | weld-run --repl -i a.csv > out";
    let folder = Folder::new().with("a.csv", format!("x,y\n{}", "1,0\n".repeat(10_000)));
    folder.shell(line).prints("10000\n5\n7");
}

/// `enter N TEXT` types a line at the Nth prompt, where the editor turns on bracketed paste.
const ENTER: &str = r#"enter() {
    for try in $(seq 600); do [ "$(grep -saco 2004h screen)" -ge $1 ] && break; sleep 0.1; done 2> /dev/null
    printf '%s\r' "$2"
}"#;

#[test]
fn ctrl_c_ends_a_line_and_not_the_session() {
    let folder = Folder::new().with("a.csv", format!("x\n{}", "1\n".repeat(2_000_000)));
    // The run never ends, so Ctrl-C must count while the line is read and compiled too.
    let keys = format!(
        "{ENTER}; enter 1 'iterate(sum(x), |x| {{x * 3L, x != 0L}})'
        until grep -aq 2004l screen; do sleep 0.02; done; sleep 0.1; printf '\\003'
        enter 2 '6000 + 789'; enter 3 :quit"
    );
    let screen = folder.on_a_terminal("exec weld-run --repl -i a.csv", &keys);
    assert!(screen.contains("6789"), "{screen}");
    folder.shell("grep -c 789 weld/history").prints("1");
}

#[test]
fn a_session_can_be_killed() {
    let line =
        "sh -c 'echo $$ > pid; XDG_STATE_HOME= HOME=$PWD exec weld-run --repl'; echo status $?";
    let (folder, keys) =
        (Folder::new(), format!("{ENTER}; enter 1 1; enter 2 ''; kill $(cat pid); sleep 1"));
    let screen = folder.on_a_terminal(line, &keys);
    assert!(screen.contains("status 143"), "{screen}");
    folder.shell("test -f .local/state/weld/history").output();
}

#[test]
fn an_alias_may_follow_a_macro() {
    session("macro m(x) = x\nlet a = 1\ntype T = i32\nresult(merge(merger[T, +], m(a)))")
        .prints("1");
}

#[test]
fn the_interpreter_explains_too() {
    let line = "echo ':explain map([1, 2], |x| x + 1)' | weld-run --repl";
    let [compiled, interpreted] =
        ["", "--interpret"].map(|it| Folder::new().shell(&format!("{line} {it}")).output());
    assert!(compiled == interpreted && !compiled.trim().is_empty(), "{interpreted}");
}
