//! Signals, and files that change under a run.

use crate::Folder;

/// It goes on once a run that never ends has opened its output.
const ENDLESS: &str = "weld-run -e '|x: i64| iterate(x, |x| {x * 3L, x != 0L})' x=1 -o a.csv &
    until ls .weld-run* > /dev/null 2>&1; do sleep 0.05; done; sleep 0.3";

#[test]
fn a_signal_ends_the_command_and_leaves_nothing() {
    let folder = Folder::new();
    assert_eq!(folder.shell(&format!("{ENDLESS}; kill $!; wait $!")).status, Some(128 + 15));
    assert!(folder.names().is_empty());
}

#[test]
fn an_ignored_hangup_stays_ignored() {
    let line = format!("nohup {ENDLESS}; kill -HUP $!; sleep 0.2; kill $!; wait $!");
    assert_eq!(Folder::new().shell(&line).status, Some(128 + 15));
}

#[test]
fn an_input_that_changes_gives_no_result() {
    let table = format!("x\n{}", "1\n".repeat(10_000));
    // The command has mapped `a.csv` when it opens the pipe.
    let run = |change: &str| {
        let folder = Folder::new().with("a.csv", &table);
        let outcome = folder.shell(&format!(
            "mkfifo pipe; ({{ {change}; echo '[1]'; }} > pipe) &
            weld-run -e '|x: vec[i32], y: vec[i32]| sum(x)' -i a.csv y=@pipe -o b.json && cat b.json"
        ));
        assert!(!folder.names().iter().any(|it| it.starts_with('.')));
        outcome
    };
    run(": > a.csv").refuses("an input file was cut short");
    run("sleep 0.05; printf 'x\\n2' 1<> a.csv").refuses("a.csv has changed while it was read");
    run("echo x > new; mv new a.csv").prints("10000");
}
