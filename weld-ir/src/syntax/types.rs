//! Parsing of types and aliases.

use weld_data::MergeOp;

use super::Parser;
use super::ast::{Head, TypeExprKind, TypeId};
use super::words::Keyword;
use crate::error::{Result, quoted};
use crate::{CompileError, Span, limits};

impl<'a> Parser<'a, '_> {
    /// What follows the word `type`.
    pub(super) fn alias(&mut self) -> Result<()> {
        let name = self.name()?;
        self.expect("=")?;
        self.in_alias = true;
        let ty = self.ty()?;
        self.in_alias = false;
        self.aliases.insert(name, ty);
        limits::DEFINITIONS.check(self.aliases.len(), self.ast[ty].span)?;
        self.expect(";")
    }

    /// A text that is one type.
    pub fn lone_type(mut self) -> Result<TypeId> {
        let ty = self.ty()?;
        if self.text.is_empty() { Ok(ty) } else { Err(self.unexpected("the end of the type")) }
    }

    pub(super) fn ty(&mut self) -> Result<TypeId> {
        self.notes()?;
        let start = self.span;
        if let Some(&ty) = self.aliases.get(self.text) {
            self.advance()?;
            return Ok(ty);
        }
        let kind = match (self.text, Keyword::of(self.text)) {
            (_, Some(Keyword::Scalar(scalar))) => TypeExprKind::Known(Head::Scalar(scalar), vec![]),
            ("str", _) => TypeExprKind::Known(Head::Str, vec![]),
            ("?", _) => TypeExprKind::Unknown,
            ("{", _) => {
                self.advance()?;
                let fields = self.list("}", Self::inner_type)?;
                return self.add_type(TypeExprKind::Known(Head::Struct, fields), start);
            }
            (
                "vec" | "dict" | "simd" | "vecbuilder" | "appender" | "groupbuilder"
                | "groupmerger" | "merger" | "dictmerger" | "vecmerger",
                _,
            ) => {
                let word = self.advance()?;
                return self.bracketed_type(word, start);
            }
            _ if !self.at_name() => return Err(self.unexpected("a type")),
            (name, _) if self.in_alias => {
                let message = format!("{} is neither a type nor an earlier alias", quoted(name));
                return Err(CompileError::new(start, message));
            }
            (name, _) => TypeExprKind::Undefined(name),
        };
        self.advance()?;
        self.add_type(kind, start)
    }

    fn inner_type(&mut self) -> Result<TypeId> {
        self.nested(Self::ty)
    }

    /// The brackets that follow `word`, which names a type constructor.
    pub(super) fn bracketed_type(&mut self, word: &str, start: Span) -> Result<TypeId> {
        self.expect("[")?;
        if word == "simd" && !matches!(Keyword::of(self.text), Some(Keyword::Scalar(_))) {
            return Err(self.unexpected("a scalar type"));
        }
        let mut parts = vec![self.inner_type()?];
        if matches!(word, "dict" | "groupbuilder" | "groupmerger" | "dictmerger") {
            self.expect(",")?;
            parts.push(self.inner_type()?);
        }
        let head = match word {
            "vec" => Head::Vec,
            "dict" => Head::Dict,
            "simd" => Head::Simd,
            "vecbuilder" | "appender" => Head::VecBuilder,
            "groupbuilder" | "groupmerger" => Head::GroupBuilder,
            "merger" => Head::Merger(self.merge_op()?),
            "dictmerger" => Head::DictMerger(self.merge_op()?),
            _ => Head::VecMerger(self.merge_op()?),
        };
        self.expect("]")?;
        self.add_type(TypeExprKind::Known(head, parts), start)
    }

    fn merge_op(&mut self) -> Result<MergeOp> {
        self.expect(",")?;
        let op = match self.text {
            "+" => MergeOp::Add,
            "*" => MergeOp::Mul,
            "min" => MergeOp::Min,
            "max" => MergeOp::Max,
            _ => return Err(self.unexpected("`+`, `*`, `min` or `max`")),
        };
        self.advance()?;
        Ok(op)
    }

    fn add_type(&mut self, kind: TypeExprKind<'a>, start: Span) -> Result<TypeId> {
        let span = self.since(start);
        limits::EXPRESSIONS.check(self.ast.node_count(), span)?;
        let ty = self.ast.add_type(kind, span);
        limits::TYPE_DEPTH.check(self.ast[ty].depth, span)?;
        limits::TYPE_SIZE.check(self.ast[ty].size, span)?;
        Ok(ty)
    }
}
