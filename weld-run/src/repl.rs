//! Evaluates line after line. A column is read when a line first names it. A definition is kept as text,
//! and so fuses with each line that uses it.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context as _, anyhow};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use weld::{Context, Module, Param};

use crate::cli::Cli;
use crate::failure::Failure;
use crate::input::{Argument, Loans, Source};
use crate::{output, progress};

const HELP: &str = "\
EXPRESSION         prints its value
let NAME = VALUE   defines a variable; `macro` and `type` work alike
:type EXPRESSION   prints its type
:explain EXPRESSION
:columns           lists the variables that the inputs give
:quit              or Ctrl-D";

struct Column<'a> {
    source: &'a Source,
    position: usize,
    /// Its header, made an identifier.
    name: String,
    read: Option<(Argument, Param)>,
}

struct Session<'a> {
    cli: &'a Cli,
    context: Context,
    columns: Vec<Column<'a>>,
    /// Macros and aliases, and then variables.
    definitions: [String; 2],
}

pub fn run(cli: &Cli) -> Result<(), Failure> {
    if cli.inputs.iter().any(|it| it == "-") {
        return Err(anyhow!(
            "--repl reads its lines from standard input, so that can be no --input"
        )
        .into());
    }
    let sources: Vec<_> =
        cli.inputs.iter().map(|it| Source::open(it, &[])).collect::<Result<_, _>>()?;
    let context = Context::with_settings(cli.settings());
    let mut session =
        Session { cli, context, columns: columns_of(&sources), definitions: Default::default() };
    let mut editor = DefaultEditor::new().context("cannot use the terminal")?;
    let is_terminal = io::stdin().is_terminal();
    let history = history_path().filter(|_| is_terminal);
    // There is none at first.
    history.iter().for_each(|path| _ = editor.load_history(path));
    if is_terminal {
        let canceller = session.context.canceller();
        ctrlc::set_handler(move || canceller.cancel()).context("cannot catch Ctrl-C")?;
        output::print(|out| writeln!(out, "Type :help for the commands."))?;
    }
    let mut text = String::new();
    loop {
        match editor.readline(if !is_terminal {
            ""
        } else if text.is_empty() {
            "weld> "
        } else {
            "  ... "
        }) {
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
    let folder = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).or_else(usual)?.join("weld");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

/// The parts of a text outside its strings and comments.
fn code_of(text: &str) -> String {
    let (mut code, mut characters) = (String::new(), text.chars());
    while let Some(next) = characters.next() {
        match next {
            '#' => _ = characters.find(|&it| it == '\n'),
            '"' => {
                while characters.find(|it| "\"\\".contains(*it)) == Some('\\') {
                    characters.next();
                }
                code.push('0');
            }
            _ => code.push(next),
        }
    }
    code
}

/// Whether more lines belong to it.
fn is_open(text: &str) -> bool {
    let code = code_of(text);
    let count = |marks: [char; 3]| code.matches(marks).count();
    count(['(', '[', '{']) > count([')', ']', '}']) || code.trim_end().ends_with('=')
}

fn words_of(code: &str) -> impl Iterator<Item = &str> {
    code.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty())
}

fn columns_of(sources: &[Source]) -> Vec<Column<'_>> {
    let mut columns: Vec<Column> = Vec::new();
    for source in sources {
        for (position, header) in source.names.iter().enumerate() {
            let mut name = words_of(header).collect::<Vec<_>>().join("_");
            if !name.starts_with(|it: char| it.is_ascii_alphabetic()) {
                name.insert_str(0, "column_");
            }
            let options = weld::Options::new().interpret(true);
            let is_reserved = |name: &str| {
                Module::compile_with(&format!("|{name}: i8| {name}"), &options).is_err()
            };
            while columns.iter().any(|it| it.name == name) || is_reserved(&name) {
                name.push('_');
            }
            columns.push(Column { source, position, name, read: None });
        }
    }
    columns
}

impl Column<'_> {
    /// It gets the first type that all of its values fit.
    fn read(&mut self) -> anyhow::Result<&(Argument, Param)> {
        let mut error = None;
        for ty in self
            .source
            .likely_types(self.position)
            .into_iter()
            .filter(|_| self.read.is_none())
            .collect::<Vec<_>>()
        {
            let param = Param { name: self.name.clone(), ty };
            match self.source.read(&[(self.source.names[self.position].clone(), &param)]) {
                Ok(mut arguments) => return Ok(self.read.insert((arguments.remove(0), param))),
                Err(own) => _ = error.get_or_insert(own),
            }
        }
        self.read.as_ref().ok_or_else(|| error.expect("a type has been tried"))
    }
}

impl Session<'_> {
    fn enter(&mut self, entry: &str) -> Result<(), Failure> {
        let code = code_of(entry);
        let say = |text: &str| output::print(|out| writeln!(out, "{}", text.trim_end()));
        let (command, rest) = entry.split_once(char::is_whitespace).unwrap_or((entry, ""));
        let is_definition = code.trim_end().ends_with(';') || !code.contains(';');
        match command {
            _ if code.trim().is_empty() => Ok(()),
            ":help" => say(HELP),
            ":columns" => self.columns.iter_mut().try_for_each(|column| match column.read() {
                Ok((_, param)) => say(&format!("{}: {}", param.name, param.ty)),
                Err(error) => say(&format!("{error:#}")),
            }),
            ":type" => say(&self.compile(rest, true)?.result_type().to_string()),
            ":explain" => say(&self
                .compile(rest, false)?
                .explain()
                .map_or(String::new(), |it| it.to_string())),
            _ if command.starts_with(':') => {
                Err(anyhow!("there is no command `{command}`; try :help").into())
            }
            "let" | "macro" | "type" if is_definition => {
                let end = if code.trim_end().ends_with(';') {
                    "\n"
                } else if entry.contains('#') {
                    "\n;"
                } else {
                    ";\n"
                };
                let earlier = self.definitions.clone();
                self.definitions[usize::from(command == "let")] += &format!("{entry}{end}");
                self.compile("0", true).map(drop).inspect_err(|_| self.definitions = earlier)
            }
            _ => self.evaluate(entry),
        }
    }

    fn compile(&mut self, expression: &str, is_checked_only: bool) -> Result<Module, Failure> {
        let [macros, variables] = &self.definitions;
        let code = code_of(&format!("{macros}{variables}{expression}"));
        let mut params = Vec::new();
        for column in
            self.columns.iter_mut().filter(|it| words_of(&code).any(|word| word == it.name))
        {
            let (_, Param { name, ty }) = column.read()?;
            params.push(format!("{name}: {ty}"));
        }
        let text = format!("{macros}|{}|\n{variables}{expression}", params.join(", "));
        let options = self.cli.options("<repl>").interpret(is_checked_only || self.cli.interpret);
        Ok(Module::compile_with(&text, &options)?)
    }

    fn evaluate(&mut self, expression: &str) -> Result<(), Failure> {
        let mut bar = progress::Bar::start();
        let module = self.compile(expression, false)?;
        self.context.clear();
        let read = self.columns.iter().filter_map(|it| it.read.as_ref());
        let loans =
            Loans::of(read.filter(|it| module.params().contains(&it.1)).map(|it| (&it.0, &it.1)))?;
        let inputs = loans.inputs()?;
        let result = module.run_dynamic(&self.context, &inputs)?;
        bar.end();
        output::show(result, self.cli)
    }
}
