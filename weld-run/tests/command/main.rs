//! Tests of the whole command, as a user runs it.

mod columns;
mod csv;
mod files;
mod folders;
mod formats;
mod limits;
mod long_texts;
mod manual;
mod options;
mod output;
mod repl;
mod saving;
mod signals;
mod streams;
mod terminal;
mod values;

use std::process::{Command, Output};

use tempfile::TempDir;

const WELD_RUN: &str = env!("CARGO_BIN_EXE_weld-run");

/// A temporary folder, in which the command runs.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(TempDir::new().unwrap())
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Folder {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
        self
    }

    fn names(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap().map(|it| it.unwrap().file_name());
        let mut names: Vec<_> = entries.map(|it| it.into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs a line of the shell's, in which `weld-run` is the command.
    fn shell(&self, line: &str) -> Outcome {
        let tools = std::path::Path::new(WELD_RUN).parent().unwrap();
        let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).env("PATH", path).current_dir(&self.0).output().unwrap().into()
    }

    /// `script` gives the line a terminal. It types what `keys` prints, and writes the file `screen`.
    fn on_a_terminal(&self, line: &str, keys: &str) -> String {
        std::fs::write(self.0.path().join("line"), line).unwrap();
        let script = "env -u NO_COLOR TERM=xterm XDG_STATE_HOME=$PWD SHELL=/bin/sh \
            timeout 120 script -qfc 'exec sh line' screen";
        self.shell(&format!("({keys}) | {script}")).stdout
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        Command::new(WELD_RUN).args(arguments).current_dir(&self.0).output().unwrap().into()
    }
}

fn run(arguments: &[&str]) -> Outcome {
    Folder::new().run(arguments)
}

/// Binds `x`, of type `ty`, from a file, and prints it as JSON.
fn echo(ty: &str, name: &str, contents: impl AsRef<[u8]>) -> Outcome {
    let program = format!("|x: {ty}| x");
    Folder::new().with(name, contents).run(&["-e", &program, "--input", name, "--format", "json"])
}

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Outcome {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Outcome {
    /// The standard output of a quiet success.
    #[track_caller]
    fn output(self) -> String {
        assert_eq!((self.status, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    #[track_caller]
    fn prints(self, lines: &str) {
        assert_eq!(self.output(), format!("{lines}\n"));
    }

    #[track_caller]
    fn fails(self, status: i32, message: &str) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(status), ""), "{}", self.stderr);
        assert!(self.stderr.contains(message), "no {message:?} in:\n{}", self.stderr);
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
    }

    #[track_caller]
    fn refuses(self, message: &str) {
        self.fails(2, message);
    }
}
