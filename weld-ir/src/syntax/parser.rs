//! A recursive-descent parser for programs and expressions. It recurses on nesting only, and counts
//! the levels.

use logos::{Lexer, Logos};
use rustc_hash::FxHashMap;

use super::ast::{Ast, Binder, Expr, ExprId, Form, Link, Macro, TypeId};
use super::literal;
use super::token::Token;
use super::words::{Keyword, Operator};
use crate::error::{Result, quoted};
use crate::source::without_byte_order_mark;
use crate::{CompileError, Span, UnaryOp, limits};

pub(crate) struct Parser<'a, 'ast> {
    pub(super) ast: &'ast mut Ast<'a>,
    pub(super) aliases: FxHashMap<&'a str, TypeId>,
    pub(super) in_alias: bool,
    lexer: Lexer<'a, Token>,
    /// The next token, its text and its place.
    token: Token,
    pub(super) text: &'a str,
    pub(super) span: Span,
    previous: Span,
    depth: usize,
}

impl<'a, 'ast> Parser<'a, 'ast> {
    pub fn new(text: &'a str, ast: &'ast mut Ast<'a>) -> Result<Self> {
        let span = Span::default();
        limits::TEXT.check(text.len(), span)?;
        let mut lexer = Token::lexer(text);
        lexer.bump(text.len() - without_byte_order_mark(text).len());
        let aliases = FxHashMap::default();
        let mut parser = Parser {
            ast,
            aliases,
            in_alias: false,
            lexer,
            token: Token::End,
            text: "",
            span,
            previous: span,
            depth: 0,
        };
        parser.advance()?;
        Ok(parser)
    }

    pub fn program(mut self) -> Result<(Vec<Macro<'a>>, ExprId)> {
        while self.eat("type")? {
            self.alias()?;
        }
        let macros = self.macros()?;
        let body = self.expr()?;
        if self.token != Token::End {
            return Err(self.unexpected("an operator or the end of the program"));
        }
        Ok((macros, body))
    }

    pub fn macros(&mut self) -> Result<Vec<Macro<'a>>> {
        let mut macros = Vec::new();
        while self.eat("macro")? {
            let (span, name) = (self.span, self.name()?);
            self.expect("(")?;
            let params = self.list(")", Self::name)?;
            self.expect("=")?;
            macros.push(Macro { name, span, params, body: self.expr()? });
            limits::DEFINITIONS.check(macros.len(), span)?;
            self.expect(";")?;
        }
        Ok(macros)
    }

    fn expr(&mut self) -> Result<ExprId> {
        self.lets_then(Self::lambda)
    }

    /// An expression. If it ends in a lambda, `lambda` parses that.
    fn lets_then(&mut self, lambda: fn(&mut Self) -> Result<ExprId>) -> Result<ExprId> {
        let start = self.span;
        let mut bindings = Vec::new();
        while self.eat("let")? {
            let binder = self.binder()?;
            self.expect("=")?;
            if self.at_lambda() {
                return Err(self.error("a function is not a value; define a macro to name one"));
            }
            bindings.push((binder, self.binary(0)?));
            self.expect(";")?;
        }
        let body = if self.at_lambda() { lambda(self)? } else { self.binary(0)? };
        if bindings.is_empty() { Ok(body) } else { self.add(Expr::Let { bindings, body }, start) }
    }

    fn inner_expr(&mut self) -> Result<ExprId> {
        self.nested(Self::expr)
    }

    fn at_lambda(&self) -> bool {
        matches!(self.text, "|" | "||")
    }

    fn lambda(&mut self) -> Result<ExprId> {
        let start = self.span;
        let params = if self.advance()? == "|" { self.list("|", Self::binder)? } else { vec![] };
        limits::DEFINITIONS.check(params.len(), start)?;
        // A lambda shares the level of the brackets around it, unless it is the body of another.
        let body = self.lets_then(|parser| parser.nested(Self::lambda))?;
        self.add(Expr::Lambda { params, body }, start)
    }

    fn binder(&mut self) -> Result<Binder<'a>> {
        let (span, name) = (self.span, self.name()?);
        let ty = if self.eat(":")? { Some(self.ty()?) } else { None };
        Ok(Binder { name, span, ty })
    }

    /// Operands joined by operators that bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> Result<ExprId> {
        let start = self.span;
        let first = self.operand()?;
        let (mut links, mut last_level) = (Vec::new(), 0);
        while let Some((operator, level)) = Operator::of(self.text).filter(|found| found.1 > floor)
        {
            let span = self.span;
            if level == last_level && matches!(operator, Operator::Compare(_)) {
                return Err(self.error("comparisons do not chain; use `&&` or parentheses"));
            }
            self.advance()?;
            links.push(Link { operator, span, right: self.binary(level)? });
            last_level = level;
        }
        if links.is_empty() { Ok(first) } else { self.add(Expr::Chain { first, links }, start) }
    }

    fn operand(&mut self) -> Result<ExprId> {
        let start = self.span;
        let value = self.unary()?;
        if !self.eat(":")? {
            return Ok(value);
        }
        let ty = self.ty()?;
        self.add(Expr::Form(Form::Ascribe(ty), vec![value]), start)
    }

    fn unary(&mut self) -> Result<ExprId> {
        let is_accurate = self.notes()?;
        let start = self.span;
        let op = match self.text {
            "-" => UnaryOp::Neg,
            "!" => UnaryOp::Not,
            "merger" if is_accurate => {
                let merger = self.new_builder(true)?;
                let merger = self.add(merger, start)?;
                return self.postfix(merger, start);
            }
            _ => {
                let primary = self.primary()?;
                return self.postfix(primary, start);
            }
        };
        self.advance()?;
        if op == UnaryOp::Neg && self.token == Token::Number {
            let form = self.number(true)?;
            let literal = self.add(Expr::Form(form, vec![]), start)?;
            return self.postfix(literal, start);
        }
        let operand = self.nested(Self::unary)?;
        self.add(Expr::Form(Form::Unary(op), vec![operand]), start)
    }

    fn postfix(&mut self, value: ExprId, start: Span) -> Result<ExprId> {
        let expr = if self.eat(".")? {
            Expr::Form(Form::Field(self.field()?), vec![value])
        } else if self.eat("(")? {
            Expr::Call { callee: value, args: self.list(")", Self::inner_expr)? }
        } else {
            return Ok(value);
        };
        let value = self.add(expr, start)?;
        self.nested(|parser| parser.postfix(value, start))
    }

    fn field(&mut self) -> Result<usize> {
        let index = self.text.strip_prefix('$').and_then(|digits| digits.parse().ok());
        let index = index.ok_or_else(|| self.unexpected("a field number such as `$0`"))?;
        self.advance()?;
        Ok(index)
    }

    fn primary(&mut self) -> Result<ExprId> {
        let start = self.span;
        if self.text == "(" {
            return self.parenthesized();
        }
        let expr = if let Some(literal) = self.literal()? {
            Expr::Form(literal, vec![])
        } else if self.eat("[")? {
            Expr::Form(Form::Vec, self.list("]", Self::inner_expr)?)
        } else if self.eat("{")? {
            Expr::Form(Form::Struct, self.list("}", Self::inner_expr)?)
        } else {
            self.word()?
        };
        self.add(expr, start)
    }

    /// An expression that starts with a name or a reserved word.
    fn word(&mut self) -> Result<Expr<'a>> {
        match (self.text, Keyword::of(self.text)) {
            (_, Some(Keyword::Builtin(builtin))) => {
                self.advance()?;
                self.operands(Form::Builtin(builtin))
            }
            (_, Some(Keyword::Scalar(scalar))) => {
                self.advance()?;
                Ok(Expr::Form(Form::Cast(scalar), vec![self.parenthesized()?]))
            }
            ("deserialize" | "cudf", _) => self.typed_call(),
            ("appender" | "groupmerger" | "merger" | "dictmerger" | "vecmerger", _)
            | ("vecbuilder" | "groupbuilder", _) => self.new_builder(false),
            ("let", _) => Err(self.error("a `let` needs parentheses here")),
            ("type" | "macro", _) => Err(self.error(
                "definitions come first in a program: all the aliases, then all the macros",
            )),
            (_, None) if self.token == Token::Word => Ok(Expr::Name(self.advance()?)),
            _ => Err(self.unexpected("an expression")),
        }
    }

    fn typed_call(&mut self) -> Result<Expr<'a>> {
        let word = self.advance()?;
        self.expect("[")?;
        let mut name = None;
        if word == "cudf" {
            name = Some(self.name()?);
            self.expect(",")?;
        }
        let ty = self.ty()?;
        self.expect("]")?;
        match name {
            Some(name) => self.operands(Form::Cudf(name, ty)),
            None => Ok(Expr::Form(Form::Deserialize(ty), vec![self.parenthesized()?])),
        }
    }

    fn new_builder(&mut self, is_accurate: bool) -> Result<Expr<'a>> {
        let (start, word) = (self.span, self.advance()?);
        let ty = match word {
            // Expansion decides whether these are variables, macros or builders.
            "vecbuilder" | "groupbuilder" if self.text != "[" => return Ok(Expr::Name(word)),
            "appender" if self.text != "[" => None,
            _ => Some(self.bracketed_type(word, start)?),
        };
        let operands = if self.text == "(" { vec![self.parenthesized()?] } else { vec![] };
        Ok(Expr::Form(Form::NewBuilder { word, ty, is_accurate }, operands))
    }

    fn operands(&mut self, form: Form<'a>) -> Result<Expr<'a>> {
        self.expect("(")?;
        Ok(Expr::Form(form, self.list(")", Self::inner_expr)?))
    }

    fn parenthesized(&mut self) -> Result<ExprId> {
        self.expect("(")?;
        let inner = self.inner_expr()?;
        self.expect(")")?;
        Ok(inner)
    }

    fn literal(&mut self) -> Result<Option<Form<'a>>> {
        let form = match (self.token, self.text) {
            (Token::Number, _) => return self.number(false).map(Some),
            (Token::Text, text) => Form::Text(literal::string(text, self.span)?.as_bytes().into()),
            (_, "true" | "false") => Form::Literal((self.text == "true").into()),
            _ => return Ok(None),
        };
        self.advance()?;
        Ok(Some(form))
    }

    fn number(&mut self, negated: bool) -> Result<Form<'a>> {
        let value = literal::number(self.text, negated).map_err(|message| self.error(message))?;
        self.advance()?;
        Ok(Form::Literal(value))
    }

    /// Reads annotations, and tells whether they hold `accurate: true`. No other has an effect.
    pub(super) fn notes(&mut self) -> Result<bool> {
        if !self.eat("@")? {
            return Ok(false);
        }
        self.expect("(")?;
        let notes = self.list(")", |parser| {
            if parser.token != Token::Word {
                return Err(parser.unexpected("the name of an annotation"));
            }
            let key = parser.advance()?;
            parser.expect(":")?;
            let value = parser.text;
            if parser.literal()?.is_none() {
                parser.name()?;
            }
            Ok((key, value))
        })?;
        Ok(notes.contains(&("accurate", "true")))
    }

    fn add(&mut self, expr: Expr<'a>, start: Span) -> Result<ExprId> {
        limits::EXPRESSIONS.check(self.ast.node_count(), start)?;
        Ok(self.ast.add(expr, self.since(start)))
    }
}

/// Moving through the tokens.
impl<'a> Parser<'a, '_> {
    /// Gives the text of the token that it passes.
    pub(super) fn advance(&mut self) -> Result<&'a str> {
        let passed = self.text;
        self.previous = self.span;
        let Some(token) = self.lexer.next() else {
            self.span.start = self.span.end;
            (self.token, self.text) = (Token::End, "");
            return Ok(passed);
        };
        let range = self.lexer.span();
        self.span = Span::new(range.start as u32, range.end as u32);
        self.token =
            token.map_err(|()| match self.lexer.source()[range.start..].chars().next() {
                Some('"') | None => self.error("this string has no closing quote"),
                Some(other) => self.error(format!("unexpected character {other:?}")),
            })?;
        self.text = self.lexer.slice();
        Ok(passed)
    }

    pub(super) fn eat(&mut self, text: &str) -> Result<bool> {
        Ok(self.text == text && self.advance().map(|_| true)?)
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text)? { Ok(()) } else { Err(self.unexpected(&quoted(text))) }
    }

    pub(super) fn at_name(&self) -> bool {
        self.token == Token::Word && Keyword::of(self.text).is_none()
    }

    pub(super) fn name(&mut self) -> Result<&'a str> {
        if self.at_name() { self.advance() } else { Err(self.unexpected("a name")) }
    }

    /// Items between commas, up to and including `close`.
    pub(super) fn list<T>(
        &mut self,
        close: &str,
        item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close)? {
            items.push(item(self)?);
            if self.text != close && !self.eat(",")? {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        limits::NESTING.check(self.depth, self.span)?;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// From `start` to the last token passed.
    pub(super) fn since(&self, start: Span) -> Span {
        start.to(self.previous)
    }

    pub(super) fn unexpected(&self, wanted: &str) -> CompileError {
        let found = match (self.token, Keyword::of(self.text)) {
            (Token::End, _) => "the end of the text".to_owned(),
            (Token::Text, _) => "a string".to_owned(),
            (_, Some(_)) => format!("the reserved word `{}`", self.text),
            (_, None) => quoted(self.text),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }

    fn error(&self, message: impl Into<String>) -> CompileError {
        CompileError::new(self.span, message)
    }
}
