//! Runs the files of `tests/programs`: programs that state their answers and their shape.
//!
//! ```text
//! # program: PATH
//! # run: ARGUMENT, ARGUMENT => ANSWER
//! # run: ARGUMENT, ARGUMENT => error: TEXT
//! # STAGE: MEASURE = NUMBER, MEASURE = NUMBER
//! ```
//!
//! Arguments and answers are Weld expressions. The text of an error need only occur in its message.
//! A line that starts with one of [`STAGES`] gives measures of the program at that stage.
//! A file that starts with a path, from the root of the repository, speaks of the program there.

use std::fs;
use std::path::{Path, PathBuf};

use weld_data::{Type, Value};

use crate::compare::{Tolerance, same};
use crate::engine::{self, Engine, Outcome};

/// Each has a test that calls [`assert_shapes`].
pub const STAGES: [&str; 2] = ["optimized", "kernels"];

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Leaves room for the order of float merges and the last bits of the math functions.
const TOLERANCE: Tolerance = Tolerance::Relative(1e-12);

/// Panics with a list of the files in which `engine` gives a wrong answer.
pub fn assert_passes(engine: &dyn Engine) {
    assert_each_line("run", |text, line| check_run(text, line, engine));
}

/// Panics with a list of the files that say something else of `stage` than `measure` does, which
/// takes a program to its measures by name.
pub fn assert_shapes(stage: &str, measure: impl Fn(&str) -> Vec<(&'static str, usize)>) {
    assert_each_line(stage, |text, line| {
        let found: Vec<_> = measure(text).iter().map(|(key, n)| format!("{key} = {n}")).collect();
        let holds = line.split(", ").all(|stated| found.iter().any(|found| found == stated));
        if holds { Ok(()) } else { Err(format!("found {}", found.join(", "))) }
    });
}

/// Checks the rest of each line that starts with `label`, along with the text of its file.
fn assert_each_line(label: &str, check: impl Fn(&str, &str) -> Result<(), String>) {
    let (mut checked, mut failures) = (0, Vec::new());
    for path in programs_in("tests/programs") {
        let text = with_program(read(&path));
        for (found, line) in text.lines().filter_map(labelled) {
            assert!(found == "run" || STAGES.contains(&found), "{path:?}: unknown label `{found}`");
            if found == label {
                checked += 1;
                failures.extend(
                    check(&text, line).err().map(|why| format!("{path:?}: {line}\n  {why}")),
                );
            }
        }
    }
    failures.sort();
    assert!(checked > 0, "no program has a line `# {label}:`");
    assert!(failures.is_empty(), "{} lines fail:\n{}", failures.len(), failures.join("\n"));
}

/// The Weld files of a folder of the repository.
pub fn programs_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(Path::new(ROOT).join(folder)).expect("the folder is readable");
    let paths = entries.map(|entry| entry.expect("the folder is readable").path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "weld"))
}

pub fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{path:?}: {error}"))
}

/// Replaces a first line that names a program by that program.
fn with_program(text: String) -> String {
    match text.strip_prefix("# program: ").and_then(|rest| rest.split_once('\n')) {
        Some((path, statements)) => read(&Path::new(ROOT).join(path)) + statements,
        None => text,
    }
}

/// Splits a comment that starts with one lower-case word and a colon.
fn labelled(line: &str) -> Option<(&str, &str)> {
    let (label, rest) = line.strip_prefix("# ")?.split_once(": ")?;
    label.chars().all(|letter| letter.is_ascii_lowercase()).then_some((label, rest))
}

fn check_run(text: &str, line: &str, engine: &dyn Engine) -> Result<(), String> {
    let func = engine::parse(text).map_err(|outcome| outcome.to_string())?;
    let (args, answer) = line.split_once("=> ").ok_or("the line has no `=>`")?;
    let args =
        match func.argument_type().map(|ty| evaluate(&format!("{{{args}}}"), ty)).transpose()? {
            Some(Value::Struct(args)) => args,
            _ => Vec::new(),
        };
    let expected = match answer.strip_prefix("error: ") {
        Some(part) => Err(part),
        None => Ok(evaluate(answer, func.result)?),
    };
    for run in engine::runs(engine, text, &args) {
        match (&expected, &run.outcome) {
            (Ok(expected), Outcome::Value(value)) if same(expected, value, TOLERANCE) => {}
            (Err(part), Outcome::Failed(message)) if message.contains(part) => {}
            (_, outcome) => return Err(format!("{}: {outcome}", run.setting)),
        }
    }
    Ok(())
}

fn evaluate(expression: &str, ty: Type) -> Result<Value, String> {
    let func =
        engine::parse(&format!("({expression}): {ty}")).map_err(|error| error.to_string())?;
    weld_ir::interpret(&func, &[], &engine::host()).map_err(|error| error.to_string())
}
