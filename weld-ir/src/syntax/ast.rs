//! The syntax tree, in an arena. A run of `let`s or of operators is one node, so the depth of the
//! tree is the nesting of the text and not its length.

use std::ops::Index;
use std::sync::Arc;

use weld_data::{Literal, MergeOp, Scalar};

use super::words::{Builtin, Operator};
use crate::{Span, UnaryOp};

#[derive(Clone, Copy, Debug)]
pub(crate) struct ExprId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TypeId(u32);

#[derive(Default)]
pub(crate) struct Ast<'a> {
    exprs: Vec<(Expr<'a>, Span)>,
    types: Vec<TypeExpr<'a>>,
}

pub(crate) struct Macro<'a> {
    pub name: &'a str,
    pub span: Span,
    pub params: Vec<&'a str>,
    pub body: ExprId,
}

pub(crate) enum Expr<'a> {
    Name(&'a str),
    Let {
        bindings: Vec<(Binder<'a>, ExprId)>,
        body: ExprId,
    },
    Lambda {
        params: Vec<Binder<'a>>,
        body: ExprId,
    },
    Call {
        callee: ExprId,
        args: Vec<ExprId>,
    },
    /// Applies the links to `first` from left to right.
    Chain {
        first: ExprId,
        links: Vec<Link<ExprId>>,
    },
    Form(Form<'a>, Vec<ExprId>),
}

/// An operator and its right operand.
#[derive(Clone, Copy)]
pub(crate) struct Link<Id> {
    pub operator: Operator,
    pub span: Span,
    pub right: Id,
}

#[derive(Clone, Copy)]
pub(crate) struct Binder<'a> {
    pub name: &'a str,
    pub span: Span,
    pub ty: Option<TypeId>,
}

/// What an expression does with its operands.
#[derive(Clone)]
pub(crate) enum Form<'a> {
    Literal(Literal),
    Text(Arc<[u8]>),
    Unary(UnaryOp),
    Field(usize),
    Ascribe(TypeId),
    Vec,
    Struct,
    Cast(Scalar),
    Builtin(Builtin),
    Deserialize(TypeId),
    Cudf(&'a str, TypeId),
    /// `word` is how the program spells the builder. A bare `vecbuilder` has no type.
    NewBuilder {
        word: &'a str,
        ty: Option<TypeId>,
        /// Whether it is a merger under `@(accurate: true)`.
        is_accurate: bool,
    },
    /// The standard macro `compare`, which the other forms cannot express for every type.
    Order,
    /// `peek`, `bit` and `word`, which are not reserved words.
    Peek,
    Bit,
    Word,
}

/// A written type. An alias shares the node of its definition.
pub(crate) struct TypeExpr<'a> {
    pub kind: TypeExprKind<'a>,
    pub span: Span,
    /// Whether it has no `?` in it.
    pub complete: bool,
    pub depth: usize,
    pub size: usize,
}

pub(crate) enum TypeExprKind<'a> {
    Unknown,
    /// A name that is no alias. That is an error only in code that is used.
    Undefined(&'a str),
    Known(Head, Vec<TypeId>),
}

/// A type's constructor, without its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Head {
    Scalar(Scalar),
    Simd,
    Str,
    Vec,
    Struct,
    Dict,
    VecBuilder,
    GroupBuilder,
    Merger(MergeOp),
    DictMerger(MergeOp),
    VecMerger(MergeOp),
}

impl<'a> Ast<'a> {
    pub fn add(&mut self, expr: Expr<'a>, span: Span) -> ExprId {
        self.exprs.push((expr, span));
        ExprId(self.exprs.len() as u32 - 1)
    }

    pub fn add_type(&mut self, kind: TypeExprKind<'a>, span: Span) -> TypeId {
        let parts = if let TypeExprKind::Known(_, parts) = &kind { &parts[..] } else { &[] };
        let parts = || parts.iter().map(|&part| &self[part]);
        let complete = !matches!(kind, TypeExprKind::Unknown) && parts().all(|part| part.complete);
        let depth = 1 + parts().map(|part| part.depth).max().unwrap_or(0);
        let size = 1 + parts().map(|part| part.size).sum::<usize>();
        self.types.push(TypeExpr { kind, span, complete, depth, size });
        TypeId(self.types.len() as u32 - 1)
    }

    pub fn span(&self, id: ExprId) -> Span {
        self.exprs[id.0 as usize].1
    }

    pub fn node_count(&self) -> usize {
        self.exprs.len() + self.types.len()
    }
}

impl<'a> Index<ExprId> for Ast<'a> {
    type Output = Expr<'a>;

    fn index(&self, id: ExprId) -> &Expr<'a> {
        &self.exprs[id.0 as usize].0
    }
}

impl<'a> Index<TypeId> for Ast<'a> {
    type Output = TypeExpr<'a>;

    fn index(&self, id: TypeId) -> &TypeExpr<'a> {
        &self.types[id.0 as usize]
    }
}
