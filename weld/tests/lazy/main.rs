//! The lazy graph, used as hosts and their libraries would use it.

mod caches;
mod disk;
mod explain;
mod fragments;
mod large;
mod ownership;
mod threads;

use std::process::Command;
use std::{env, thread};

use weld::{Context, Object, Settings};

fn apply<'a, const N: usize>(code: &str, args: [&Object<'a>; N]) -> Object<'a> {
    Object::fragment(code, args).unwrap()
}

/// The value as Weld writes it.
fn shown(object: &Object) -> String {
    format!("{:?}", object.evaluate().unwrap())
}

fn count_up(len: i64) -> Object<'static> {
    Object::from_vec((0..len).collect())
}

fn limited(bytes: usize) -> Context {
    Context::with_settings(Settings { memory_limit: Some(bytes), ..Settings::default() })
}

const ROLE: &str = "WELD_TEST_ROLE";

/// What this process was started for, if a test started it.
fn role() -> Option<String> {
    env::var(ROLE).ok()
}

/// Runs the current test in a new process, with this [`role`].
fn same_test(role: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([
        "--exact",
        thread::current().name().unwrap(),
        "--include-ignored",
        "--nocapture",
    ]);
    command.env(ROLE, role).env_remove("WELD_CACHE_DIR");
    command
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
    eprint!("{stderr}");
}

/// For a test of what belongs to the whole process, such as the caches and their counts.
fn alone(test: impl FnOnce()) {
    if role().is_some() { test() } else { succeed(&mut same_test("alone")) }
}

/// The programs that `work` compiles, finds in memory and loads from disk.
fn compiled_found_loaded(work: impl FnOnce()) -> [u64; 3] {
    let before = weld::stats();
    work();
    let after = weld::stats();
    [after.compiles - before.compiles, after.hits - before.hits, after.disk_hits - before.disk_hits]
}

/// Evaluates a program that no other `number` has.
fn evaluate_distinct(number: i64) {
    let sum = apply(&format!("|x| x + {number}L"), [&Object::new(1i64)]);
    assert_eq!(sum.evaluate().unwrap().get::<i64>().unwrap(), number + 1);
}
