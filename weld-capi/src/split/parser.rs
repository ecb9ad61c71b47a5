//! Reads the text of an annotation. `docs/c-abi.md` has the grammar.

use std::fmt::Display;
use std::time::Duration;

use weld::split::Number;
use weld::{Error, ErrorKind, MergeOp, Type};

use super::annotation::{Annotation, Outlet, Param, Sort, Way};
use super::host::HostSplit;

/// How much of the text an error shows.
const SHOWN_CHARS: usize = 24;

struct Parser<'t> {
    text: &'t str,
    /// It never starts with a space.
    rest: &'t str,
    types: &'t [HostSplit],
    /// Known in the second reading, since a length may name a later parameter.
    params: Option<&'t [Param]>,
}

pub fn parse(text: &str, types: &[HostSplit]) -> Result<Annotation, Error> {
    let rest = text.trim_start();
    let draft = Parser { text, rest, types, params: None }.annotation()?;
    Parser { text, rest, types, params: Some(&draft.params) }.annotation()
}

fn is_integer(sort: &Sort) -> bool {
    sort.ty().as_scalar().is_some_and(|scalar| scalar.is_integer())
}

fn is_flat_vector(sort: &Sort) -> bool {
    sort.ty().element().is_some_and(Type::is_flat)
}

impl<'t> Parser<'t> {
    fn annotation(&mut self) -> Result<Annotation, Error> {
        let start = self.rest;
        let mut all = Annotation { name: self.name("a name")?.into(), ..Annotation::default() };
        self.expect("(")?;
        while all.params.is_empty() || self.eat(",") {
            all.params.push(self.param(&all.params)?);
        }
        self.require(self.rest.starts_with(')'), self.rest, "expected `as`, `,` or `)`")?;
        self.expect(")")?;
        while self.eat(if all.results.is_empty() { "->" } else { "," }) {
            all.results.push(self.result()?);
        }
        let mut before = "with";
        while self.eat(before) {
            self.option(&mut all)?;
            before = ",";
        }
        self.require(self.rest.is_empty(), self.rest, "expected `->`, `with` or the end")?;
        let splits = all.params.iter().any(|param| param.way.has_rows());
        self.require(splits, start, "none of the parameters is split")?;
        self.require(all.outputs() > 0, start, "it has neither a `mut` parameter nor a result")?;
        Ok(all)
    }

    fn param(&mut self, earlier: &[Param]) -> Result<Param, Error> {
        let (start, is_changed) = (self.rest, self.eat("mut"));
        let name = self.name("a parameter")?;
        let is_new = earlier.iter().all(|param| param.name != name);
        self.require(is_new, start, format_args!("two parameters are called `{name}`"))?;
        self.expect(":")?;
        let sort = self.sort()?;
        let way = if self.eat("as") { self.way(&sort)? } else { Way::Whole(None) };
        self.require(!matches!(way, Way::Reduce(..)), start, "only a result is reduced")?;
        let may_change = way.has_rows() && is_flat_vector(&sort);
        let flaw = "a `mut` parameter is a split vector without vectors in it";
        self.require(may_change || !is_changed, start, flaw)?;
        Ok(Param { name: name.into(), is_changed, sort, way })
    }

    fn result(&mut self) -> Result<Outlet, Error> {
        let (start, sort) = (self.rest, self.sort()?);
        let is_flat = sort.ty().is_flat() || is_flat_vector(&sort);
        self.require(is_flat, start, "a result has no vectors or dictionaries in it")?;
        self.expect("as")?;
        let (start, is_merged_only) = (self.rest, self.eat("merged"));
        let growth = match !is_merged_only && self.eat("unknown") {
            true => Some(self.optional_length()?.unwrap_or(Number::Fixed(1))),
            false => None,
        };
        let way = self.way(&sort)?;
        let flaw = match way {
            Way::Whole(_) | Way::Size => "a result is split or reduced",
            Way::Generic | Way::Reduce(..) if growth.is_some() => "its length cannot be unknown",
            _ if is_merged_only && matches!(sort, Sort::Weld(_)) => {
                "only a host's value or a batch is `merged`"
            }
            _ => return Ok(Outlet { sort, way, growth, is_merged_only }),
        };
        Err(self.error(start, flaw))
    }

    fn option(&mut self, all: &mut Annotation) -> Result<(), Error> {
        let start = self.rest;
        match self.word() {
            "serial" => all.is_serial = true,
            "halo" => all.halo = Some(self.enclosed(Self::length)?),
            "overhead" => {
                all.overhead = Some(Duration::from_nanos(self.enclosed(Self::count)? as u64))
            }
            _ => return Err(self.error(start, "expected `halo`, `overhead` or `serial`")),
        }
        Ok(())
    }

    fn sort(&mut self) -> Result<Sort, Error> {
        let start = self.rest;
        match self.word() {
            "batch" => return Ok(Sort::Batch),
            "host" => return Ok(Sort::Host(self.enclosed(|it| it.name("a kind"))?.into())),
            _ => {}
        }
        let mut depth = 0;
        while depth > 0 || self.rest.starts_with(['[', '{']) {
            let bracket = self.rest.find(['[', '{', ']', '}']);
            let at = bracket.ok_or_else(|| self.error(start, "a bracket is not closed"))?;
            depth += if self.rest[at..].starts_with(['[', '{']) { 1 } else { -1 };
            self.take(at + 1);
        }
        let text = &start[..start.len() - self.rest.len()];
        self.require(!text.is_empty(), start, "expected a type")?;
        let ty = weld::parse_type(text).map_err(|error| self.error(start, error.message()))?;
        self.require(!ty.holds_builder(), start, "no object holds a builder")?;
        Ok(Sort::Weld(ty))
    }

    fn way(&mut self, sort: &Sort) -> Result<Way, Error> {
        let (start, element) = (self.rest, sort.ty().element());
        let name = self.name("a split type")?;
        let own = |ty: &&HostSplit| ty.name == name && *sort == Sort::Host(ty.kind.to_string());
        if let Some(ty) = self.types.iter().find(own) {
            return Ok(Way::Host(ty.clone()));
        }
        let (fits, way) = match name {
            "whole" => {
                let length = self.optional_length()?;
                (length.is_none() || element.is_some(), Way::Whole(length))
            }
            "size" => (is_integer(sort), Way::Size),
            "array" => (element.is_some(), Way::Matrix(Vec::new(), 0)),
            "generic" => (element.is_some(), Way::Generic),
            "matrix" => (element.is_some(), self.enclosed(Self::matrix)?),
            "rows" => (*sort == Sort::Batch, Way::Batches),
            "reduce" => {
                let scalar = element.unwrap_or(sort.ty()).as_scalar();
                let is_number = scalar.is_some_and(|it| it.is_integer() || it.is_float());
                (is_number, self.enclosed(|it| it.reduction(element.is_some()))?)
            }
            _ => return Err(self.error(start, format_args!("{sort} has no split type `{name}`"))),
        };
        self.require(fits, start, format_args!("`{name}` does not suit the type {sort}"))?;
        Ok(way)
    }

    fn matrix(&mut self) -> Result<Way, Error> {
        let (start, mut shape, mut axes) = (self.rest, Vec::new(), Vec::new());
        while shape.len() + axes.len() == 0 || self.eat(",") {
            if self.eat("_") { axes.push(shape.len()) } else { shape.push(self.length()?) }
        }
        self.require(axes.len() == 1, start, "a matrix has one `_`, for the axis that is split")?;
        Ok(Way::Matrix(shape, axes[0]))
    }

    fn reduction(&mut self, is_vector: bool) -> Result<Way, Error> {
        let ops = [MergeOp::Add, MergeOp::Mul, MergeOp::Min, MergeOp::Max];
        let op = ops.into_iter().find(|op| self.eat(&op.to_string()));
        let op = op.ok_or_else(|| self.error(self.rest, "expected `+`, `*`, `min` or `max`"))?;
        let has_length = is_vector && self.eat(",");
        self.require(has_length == is_vector, self.rest, "expected `,` and the vector's length")?;
        Ok(Way::Reduce(op, has_length.then(|| self.length()).transpose()?))
    }

    fn optional_length(&mut self) -> Result<Option<Number>, Error> {
        self.rest.starts_with('(').then(|| self.enclosed(Self::length)).transpose()
    }

    fn length(&mut self) -> Result<Number, Error> {
        if self.rest.starts_with(|first: char| first.is_ascii_digit()) {
            return self.count().map(Number::Fixed);
        }
        let (start, name) = (self.rest, self.name("a number or a parameter")?);
        let Some(params) = self.params else { return Ok(Number::Fixed(0)) };
        let fits = |it: &Param| it.name == name && is_integer(&it.sort);
        let found = params.iter().position(|it| fits(it) && matches!(it.way, Way::Whole(_)));
        let flaw = format_args!("`{name}` is no integer parameter that is passed whole");
        found.map(Number::Argument).ok_or_else(|| self.error(start, flaw))
    }

    fn count(&mut self) -> Result<usize, Error> {
        let start = self.rest;
        self.word().parse().map_err(|_| self.error(start, "expected a number below 2^64"))
    }

    fn enclosed<T>(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.expect("(")?;
        let value = inner(self)?;
        self.expect(")").map(|()| value)
    }

    fn name(&mut self, what: &str) -> Result<&'t str, Error> {
        let (start, word) = (self.rest, self.word());
        let is_name = word.starts_with(|first: char| !first.is_ascii_digit());
        self.require(is_name, start, format_args!("expected {what}")).map(|()| word)
    }

    fn word_len(&self) -> usize {
        self.rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(self.rest.len())
    }

    fn word(&mut self) -> &'t str {
        self.take(self.word_len())
    }

    fn take(&mut self, len: usize) -> &'t str {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest.trim_start();
        taken
    }

    /// Takes a sign or a whole word, if it comes next.
    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.rest.starts_with(token) && self.word_len() <= token.len();
        self.take(if is_next { token.len() } else { 0 });
        is_next
    }

    fn expect(&mut self, token: &str) -> Result<(), Error> {
        let is_there = self.eat(token);
        self.require(is_there, self.rest, format_args!("expected `{token}`"))
    }

    fn require(&self, holds: bool, from: &str, flaw: impl Display) -> Result<(), Error> {
        if holds { Ok(()) } else { Err(self.error(from, flaw)) }
    }

    /// `from` is the text from the place of the flaw on.
    fn error(&self, from: &str, flaw: impl Display) -> Error {
        let shown: String = from.chars().take(SHOWN_CHARS).collect();
        let more = if shown.len() < from.len() { "..." } else { "" };
        let place = match from {
            "" => "its end".into(),
            _ => format!("byte {} (`{shown}{more}`)", self.text.len() - from.len()),
        };
        Error::new(ErrorKind::Annotation, format_args!("in the annotation, at {place}: {flaw}"))
    }
}
