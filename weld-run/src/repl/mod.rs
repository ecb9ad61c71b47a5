//! Reads line after line, with a history on a terminal.

mod columns;
mod session;
mod text;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context as _, anyhow};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use self::session::Session;
use self::text::is_open;
use crate::cli::Cli;
use crate::failure::Failure;
use crate::{interrupt, output};

pub fn run(cli: &Cli) -> Result<(), Failure> {
    if cli.inputs.iter().any(|it| it == "-") {
        return Err(anyhow!(
            "--repl reads its lines from standard input, so that can be no --input"
        )
        .into());
    }
    let mut session = Session::new(cli)?;
    let mut editor = DefaultEditor::new().context("cannot use the terminal")?;
    let is_terminal = io::stdin().is_terminal();
    let history = history_path().filter(|_| is_terminal);
    // There is none at first.
    history.iter().for_each(|path| _ = editor.load_history(path));
    if is_terminal {
        interrupt::catch(session.context.canceller())?;
        output::print(|out| writeln!(out, "Type :help for the commands."))?;
    }
    let mut text = String::new();
    loop {
        let prompt = if text.is_empty() { "weld> " } else { "  ... " };
        match editor.readline(if is_terminal { prompt } else { "" }) {
            Ok(line) if !line.trim().is_empty() && is_open(&(text.clone() + &line)) => {
                text += &(line + "\n")
            }
            Ok(line) if line.trim() == ":quit" => return Ok(()),
            Ok(line) => {
                let entry = std::mem::take(&mut text) + &line;
                _ = editor.add_history_entry(&entry);
                history.iter().for_each(|path| _ = editor.append_history(path));
                match session.enter(entry.trim()) {
                    // A script must not go on as if all were well.
                    Err(failure) if !is_terminal => return Err(failure),
                    outcome => _ = outcome.map_err(Failure::report),
                }
            }
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) => return session.enter(text.trim()),
            Err(error) => return Err(anyhow!(error).context("cannot read a line").into()),
        }
    }
}

fn history_path() -> Option<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(".local/state"));
    let own = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let folder = own.or_else(usual)?.join("weld");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}
