//! Evaluates entries. A definition is kept as text, and so fuses with each line that uses it.

use std::io::Write;

use anyhow::anyhow;
use weld::{Context, Module, Param};

use super::columns::Columns;
use super::text::code_of;
use crate::cli::Cli;
use crate::failure::Failure;
use crate::input::Loans;
use crate::{interrupt, output, progress, words};

const HELP: &str = "\
EXPRESSION         prints its value
let NAME = VALUE   defines a variable; `macro` and `type` work alike
:type EXPRESSION   prints its type
:explain EXPRESSION
:columns           lists the variables that the inputs give
:quit              or Ctrl-D";

/// In the order that a program must have.
const DEFINERS: [&str; 3] = ["type", "macro", "let"];

pub struct Session<'a> {
    cli: &'a Cli,
    pub context: Context,
    columns: Columns,
    /// Those of each of the [`DEFINERS`].
    definitions: [String; 3],
}

impl Session<'_> {
    pub fn new(cli: &Cli) -> anyhow::Result<Session<'_>> {
        let (context, columns) =
            (Context::with_settings(cli.settings()), Columns::open(&cli.inputs)?);
        Ok(Session { cli, context, columns, definitions: Default::default() })
    }

    pub fn enter(&mut self, entry: &str) -> Result<(), Failure> {
        interrupt::forget();
        let code = code_of(entry);
        let say = |text: &str| output::print(|out| writeln!(out, "{}", text.trim_end()));
        let (command, rest) = entry.split_once(char::is_whitespace).unwrap_or((entry, ""));
        let is_definition = code.trim_end().ends_with(';') || !code.contains(';');
        match command {
            _ if code.trim().is_empty() => Ok(()),
            ":help" => say(HELP),
            ":columns" => {
                self.columns.refresh()?;
                self.columns.all.iter_mut().try_for_each(|column| match column.read() {
                    Ok((_, param)) => say(&format!("{}: {}", param.name, param.ty)),
                    Err(error) => say(&format!("{error:#}")),
                })
            }
            ":type" => say(&self.compile(rest, true)?.result_type().to_string()),
            ":explain" => say(&self
                .compile(rest, false)?
                .explain()
                .map_or(String::new(), |it| it.to_string())),
            _ if command.starts_with(':') => {
                Err(anyhow!("there is no command `{command}`; try :help").into())
            }
            _ if is_definition
                && let Some(kind) = DEFINERS.iter().position(|it| *it == command) =>
            {
                let end = if code.trim_end().ends_with(';') {
                    "\n"
                } else if entry.contains('#') {
                    "\n;"
                } else {
                    ";\n"
                };
                let earlier = self.definitions.clone();
                self.definitions[kind] += &format!("{entry}{end}");
                self.compile("0", true).map(drop).inspect_err(|_| self.definitions = earlier)
            }
            _ => self.evaluate(entry),
        }
    }

    fn compile(&mut self, expression: &str, interpret: bool) -> Result<Module, Failure> {
        self.columns.refresh()?;
        let [aliases, macros, variables] = &self.definitions;
        let code = code_of(&format!("{aliases}{macros}{variables}{expression}"));
        let mut params = Vec::new();
        for column in
            self.columns.all.iter_mut().filter(|it| words::of(&code).any(|word| word == it.name))
        {
            let (_, Param { name, ty }) = column.read()?;
            params.push(format!("{name}: {ty}"));
        }
        let text = format!("{aliases}{macros}|{}|\n{variables}{expression}", params.join(", "));
        let options = self.cli.options("<repl>").interpret(interpret);
        Ok(interrupt::or_abandon(move || Module::compile_with(&text, &options))??)
    }

    fn evaluate(&mut self, expression: &str) -> Result<(), Failure> {
        let mut bar = progress::Bar::start();
        let module = self.compile(expression, self.cli.interpret)?;
        self.context.clear();
        let read = self.columns.all.iter().filter_map(|it| it.read.as_ref());
        let loans =
            Loans::of(read.filter(|it| module.params().contains(&it.1)).map(|it| (&it.0, &it.1)))?;
        let inputs = loans.inputs()?;
        // A run heeds only a Ctrl-C that comes after its start.
        interrupt::check().map_err(anyhow::Error::from)?;
        let result = module.run_dynamic(&self.context, &inputs)?;
        bar.end();
        output::show(result, self.cli)
    }
}
