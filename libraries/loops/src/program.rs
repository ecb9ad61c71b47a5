//! What the host hands over: the source of functions, and what their outer names stand for.

use std::sync::Arc;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use rustc_hash::FxHashMap;
use weld::Literal;

use crate::front::Body;
use crate::{Classes, Error, Kind, Type};

/// A value that is known when the program is compiled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Constant {
    None,
    Number(Kind, Literal),
    Text(Arc<str>),
}

impl Constant {
    pub(crate) fn int(value: i64) -> Constant {
        Constant::Number(Kind::Int, value.into())
    }

    pub(crate) fn bool(value: bool) -> Constant {
        Constant::Number(Kind::Bool, value.into())
    }

    pub(crate) fn float(value: f64) -> Constant {
        Constant::Number(Kind::Float, value.into())
    }

    pub(crate) fn ty(&self) -> Type {
        match self {
            Constant::None => Type::None,
            Constant::Number(kind, _) => Type::of(*kind),
            Constant::Text(text) if text.chars().count() == 1 => Type::Char,
            Constant::Text(_) => Type::Str,
        }
    }

    pub(crate) fn as_int(&self) -> Option<i64> {
        match self {
            Constant::Number(Kind::Int, value) => Some(value.bits() as i64),
            _ => None,
        }
    }

    pub(crate) fn is_true(&self) -> bool {
        match self {
            Constant::None => false,
            Constant::Number(_, value) => {
                value.as_float().map_or(value.bits() != 0, |it| it != 0.0)
            }
            Constant::Text(text) => !text.is_empty(),
        }
    }
}

/// What a global, a default or an argument stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Binding {
    /// One of [`Program::inputs`], which is read at each call.
    Input(usize),
    /// A value that is compiled in.
    Constant(Constant),
    /// An `int` of more than 64 bits, as far as 128 hold it.
    Huge(i128),
    /// One of [`Program::functions`].
    Function(usize),
    /// A function or a type of Python or NumPy, such as `len` or `numpy.zeros`.
    Builtin(Arc<str>),
    /// A class of exceptions, by a number of the host's.
    Exception(usize),
    /// A module. Its attributes have bindings of their own.
    Module,
    /// Anything else, with why it cannot be used. That is an error only where it is reached.
    Refused(String),
}

/// A `def` or a `lambda`.
pub struct Source {
    file: String,
    first_line: usize,
    text: String,
    syntax: Stmt,
}

impl Source {
    /// `text` starts at its keyword, on line `first_line` of `file`. A lambda has parentheses.
    pub fn parse(text: &str, file: &str, first_line: usize) -> Result<Source, Error> {
        let refuse = |why: String| Error::Unsupported(format!("{file}:{first_line}: {why}"));
        let parsed = ruff_python_parser::parse_module(text).map_err(|it| refuse(it.to_string()))?;
        let syntax = parsed.into_syntax().body.into_iter().next();
        let syntax = syntax.filter(|syntax| Body::of_definition(syntax).is_some());
        let syntax = syntax.ok_or_else(|| refuse("this is not a plain function".into()))?;
        Ok(Source { file: file.into(), first_line, text: text.into(), syntax })
    }

    pub(crate) fn body(&self) -> Body<'_> {
        Body::of_definition(&self.syntax).expect("parsing has checked it")
    }

    /// Each name that it reads, with the attributes that follow it, as in `np.linalg.norm`.
    pub fn paths(&self) -> Vec<Vec<&str>> {
        let mut paths = Paths(Vec::new());
        self.body().visit(&mut paths);
        paths.0.sort();
        paths.0.dedup();
        paths.0
    }

    pub(crate) fn locate(&self, offset: u32) -> Location {
        let (before, after) = self.text.split_at(offset as usize);
        let start = before.rsplit('\n').next().unwrap_or_default();
        let text = start.to_owned() + after.lines().next().unwrap_or_default();
        Location {
            file: self.file.clone(),
            line: self.first_line + before.matches('\n').count(),
            column: start.trim_start().chars().count(),
            text: text.trim().into(),
        }
    }
}

struct Paths<'a>(Vec<Vec<&'a str>>);

impl<'a> Visitor<'a> for Paths<'a> {
    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_expr(&mut self, expr: &'a Expr) {
        let (mut path, mut base) = (Vec::new(), expr);
        while let Expr::Attribute(ast::ExprAttribute { value, attr, .. }) = base {
            path.insert(0, attr.as_str());
            base = value;
        }
        match base {
            Expr::Name(name) => self.0.push([&[name.id.as_str()], &path[..]].concat()),
            other => visitor::walk_expr(self, other),
        }
    }
}

/// A line of the user's source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Location {
    pub file: String,
    pub line: usize,
    /// The line without its indentation.
    pub text: String,
    /// The characters of `text` before the place.
    pub column: usize,
}

/// A function with its surroundings.
pub struct Function {
    /// Its text.
    pub source: Arc<Source>,
    /// By name, and for the attributes of modules by dotted path. Local names may be among them.
    pub outer: FxHashMap<String, Binding>,
    /// By the name of the parameter.
    pub defaults: FxHashMap<String, Binding>,
}

/// One call of a function, on arguments of given types.
pub struct Program {
    /// The first is the one that is called.
    pub functions: Vec<Function>,
    /// The arguments by position.
    pub args: Vec<Binding>,
    /// Those by name.
    pub keywords: Vec<(String, Binding)>,
    /// The types of the values that each run is given.
    pub inputs: Vec<Type>,
    /// The classes that those types name.
    pub classes: Classes,
}
