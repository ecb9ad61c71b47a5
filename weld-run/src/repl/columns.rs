//! The columns of the inputs, as variables. Each is read when a line first names it.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use weld::{Module, Options, Param};

use crate::input::{Argument, Source};
use crate::{interrupt, words};

pub struct Columns {
    sources: Vec<Rc<Source>>,
    pub all: Vec<Column>,
}

pub struct Column {
    source: Rc<Source>,
    position: usize,
    /// Its header, made an identifier.
    pub name: String,
    pub read: Option<(Argument, Param)>,
}

impl Columns {
    pub fn open(paths: &[PathBuf]) -> Result<Columns> {
        let sources = paths.iter().map(|it| Source::open(it, &[]).map(Rc::new));
        Ok(Columns::of(sources.collect::<Result<_>>()?))
    }

    fn of(sources: Vec<Rc<Source>>) -> Columns {
        let options = Options::new().interpret(true);
        let is_reserved =
            |name: &str| Module::compile_with(&format!("|{name}: i8| {name}"), &options).is_err();
        let mut all: Vec<Column> = Vec::new();
        for source in &sources {
            for (position, header) in source.names.iter().enumerate() {
                let mut name = words::of(header).collect::<Vec<_>>().join("_");
                if !name.starts_with(|it: char| it.is_ascii_alphabetic()) {
                    name.insert_str(0, "column_");
                }
                while all.iter().any(|it| it.name == name) || is_reserved(&name) {
                    name.push('_');
                }
                all.push(Column { source: source.clone(), position, name, read: None });
            }
        }
        Columns { sources, all }
    }

    /// Opens each input anew that has been saved since, lest old and new rows be mixed.
    pub fn refresh(&mut self) -> Result<()> {
        for at in 0..self.sources.len() {
            let source = &self.sources[at];
            if source.stamps.iter().any(|it| it.is_changed() || it.is_replaced()) {
                self.sources[at] = Rc::new(Source::open(&source.path, &[])?);
                *self = Columns::of(self.sources.clone());
            }
        }
        Ok(())
    }
}

impl Column {
    /// It gets the first type that all of its values fit.
    pub fn read(&mut self) -> Result<&(Argument, Param)> {
        let own = self.read.take().map_or_else(|| self.first_that_fits(), Ok)?;
        Ok(self.read.insert(own))
    }

    fn first_that_fits(&self) -> Result<(Argument, Param)> {
        let mut error = None;
        for ty in self.source.likely_types(self.position) {
            let param = Param { name: self.name.clone(), ty };
            match self.source.read(&[(self.source.names[self.position].clone(), &param)]) {
                Ok(mut arguments) => return Ok((arguments.remove(0), param)),
                Err(own) => _ = error.get_or_insert(own),
            }
            interrupt::check()?;
        }
        Err(error.expect("a type has been tried"))
    }
}
