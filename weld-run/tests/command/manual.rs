//! Runs each `console` block of the documents from the repository's root, and compares what the
//! commands print with what the block shows.

use std::path::Path;
use std::process::Command;

use crate::WELD_RUN;

fn check(document: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let text = std::fs::read_to_string(root.join(document)).unwrap();
    let tools = Path::new(WELD_RUN).parent().unwrap();
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let blocks = text.split("```console").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    let examples: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(!examples.is_empty(), "{document} has no examples");
    for example in examples {
        let example = example.replace("\\\n", "");
        let (command, shown) = example.split_once('\n').unwrap_or((&example, ""));
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec 2>&1; {command}")]).env("PATH", &path).current_dir(root);
        let printed = String::from_utf8(shell.output().unwrap().stdout).unwrap();
        assert_eq!(printed.trim_end(), shown.trim_end(), "{document}: {command}");
    }
}

#[test]
fn the_readme_is_true() {
    check("README.md");
}

#[test]
fn the_manual_is_true() {
    check("docs/weld-run.md");
}

#[test]
fn the_tutorial_is_true() {
    check("docs/tutorial-shell.md");
}

#[test]
fn the_page_on_extending_is_true() {
    check("docs/extending.md");
}
