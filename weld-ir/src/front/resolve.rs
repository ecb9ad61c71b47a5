//! Turns solved terms into types, and refuses those that are unknown, ill-formed or too large.

use std::ops::Index;

use rustc_hash::FxHashMap;
use weld_data::{BuilderKind, Scalar, Type, TypeKind};

use super::terms::{Shape, Term, Terms};
use super::tree::NodeId;
use crate::build::without_simd;
use crate::error::{Result, quoted};
use crate::syntax::ast::Head;
use crate::{CompileError, Span, limits};

/// The types of a program's inputs and expressions.
pub(super) struct Types {
    pub params: Vec<Typed>,
    pub nodes: Vec<Typed>,
}

impl Index<NodeId> for Types {
    type Output = Typed;

    fn index(&self, id: NodeId) -> &Typed {
        &self.nodes[id.0 as usize]
    }
}

/// A type, with the answers that would otherwise take a walk over it.
#[derive(Clone, Copy)]
pub(super) struct Typed {
    pub written: Type,
    /// The type in the IR, where a `simd` is its scalar.
    pub lowered: Type,
    pub is_key: bool,
    pub has_builder: bool,
    /// Whether it is a builder, or a struct of such types.
    pub is_builders: bool,
    /// Whether it is numeric, or a struct of such types.
    is_numbers: bool,
    depth: u32,
    size: u32,
}

impl Typed {
    pub fn has_simd(&self) -> bool {
        self.written != self.lowered
    }

    pub fn is_simd(&self) -> bool {
        matches!(self.written.kind(), TypeKind::Simd(_))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.written.kind(), TypeKind::Scalar(_))
    }

    pub fn quote(&self) -> String {
        quoted(&self.written.to_string())
    }
}

#[derive(Clone, Copy)]
enum Progress {
    Untouched,
    Started,
    Done(Typed),
}

pub(super) struct Resolver<'a> {
    terms: &'a Terms,
    progress: Vec<Progress>,
    distinct: FxHashMap<Type, Typed>,
    total_size: usize,
}

impl<'a> Resolver<'a> {
    pub fn new(terms: &'a Terms) -> Self {
        let progress = vec![Progress::Untouched; terms.count()];
        Resolver { terms, progress, distinct: FxHashMap::default(), total_size: 0 }
    }

    /// The type of the expression at `span`.
    pub fn resolve(&mut self, term: Term, span: Span) -> Result<Typed> {
        self.part(term, 1, span)?.ok_or_else(|| {
            let message = match self.terms.view(term).0 {
                Shape::Unknown => "the type of this is not known".to_owned(),
                _ => format!("the type {} is not fully known", self.terms.quote(term)),
            };
            CompileError::new(span, message + "; write it out")
        })
    }

    /// Gives nothing if an unknown remains.
    fn part(&mut self, term: Term, depth: usize, span: Span) -> Result<Option<Typed>> {
        let root = self.terms.root(term);
        match self.progress[root.index()] {
            Progress::Done(typed) => return Ok(Some(typed)),
            Progress::Started => {
                return Err(CompileError::new(
                    span,
                    "the type of this would have to contain itself",
                ));
            }
            Progress::Untouched => self.progress[root.index()] = Progress::Started,
        }
        limits::TYPE_DEPTH.check(depth, span)?;
        let (head, terms) = match self.terms.view(root) {
            (Shape::Unknown, _) => return Ok(None),
            (Shape::Text, _) => (Head::Vec, &[Term::I8][..]),
            (Shape::Known(head), parts) => (head, parts),
        };
        let mut parts = Vec::with_capacity(terms.len());
        for &term in terms {
            let Some(part) = self.part(term, depth + 1, span)? else { return Ok(None) };
            parts.push(part);
        }
        if let Some(flaw) = flaw(head, &parts) {
            let message = format!("{} is not a valid type: {flaw}", self.terms.quote(root));
            return Err(CompileError::new(span, message));
        }
        let typed = self.assemble(head, &parts, span)?;
        self.progress[root.index()] = Progress::Done(typed);
        Ok(Some(typed))
    }

    fn assemble(&mut self, head: Head, parts: &[Typed], span: Span) -> Result<Typed> {
        let depth = 1 + parts.iter().map(|part| part.depth).max().unwrap_or(0);
        let size = 1 + parts.iter().map(|part| part.size as usize).sum::<usize>();
        limits::TYPE_DEPTH.check(depth as usize, span)?;
        limits::TYPE_SIZE.check(size, span)?;
        let written = construct(head, parts);
        if let Some(&typed) = self.distinct.get(&written) {
            return Ok(typed);
        }
        self.total_size += size;
        limits::ALL_TYPES.check(self.total_size, span)?;

        let all = |test: fn(&Typed) -> bool| parts.iter().all(test);
        let is_builder = written.as_builder().is_some();
        let has_simd = head == Head::Simd || parts.iter().any(Typed::has_simd);
        let typed = Typed {
            written,
            lowered: if has_simd { without_simd(written) } else { written },
            is_key: matches!(head, Head::Scalar(_) | Head::Str | Head::Vec | Head::Struct)
                && all(|part| part.is_key),
            has_builder: is_builder || parts.iter().any(|part| part.has_builder),
            is_builders: is_builder || (head == Head::Struct && all(|part| part.is_builders)),
            is_numbers: match head {
                Head::Scalar(scalar) => scalar != Scalar::Bool,
                _ => head == Head::Struct && all(|part| part.is_numbers),
            },
            depth,
            size: size as u32,
        };
        self.distinct.insert(written, typed);
        Ok(typed)
    }
}

/// Why there is no type with this head and these parts.
fn flaw(head: Head, parts: &[Typed]) -> Option<&'static str> {
    match (head, parts) {
        (Head::Struct, []) => Some("a struct needs at least one field"),
        (Head::Struct, _) => None,
        (Head::Simd, [lane]) if !lane.is_scalar() => Some("the lanes of a `simd` are scalars"),
        _ if parts.iter().any(|part| part.has_builder) => {
            Some("a builder cannot be inside a vector, a dictionary or another builder")
        }
        (Head::Dict | Head::GroupBuilder | Head::DictMerger(_), [key, _]) if !key.is_key => {
            Some("a key is a scalar, a `str`, or a vector or struct of those")
        }
        (Head::Merger(_) | Head::DictMerger(_) | Head::VecMerger(_), [.., value])
            if !value.is_numbers =>
        {
            Some("only numbers and structs of numbers can be combined")
        }
        _ => None,
    }
}

fn construct(head: Head, parts: &[Typed]) -> Type {
    let part = |index: usize| parts[index].written;
    match head {
        Head::Scalar(scalar) => scalar.into(),
        Head::Simd => Type::new(TypeKind::Simd(part(0).as_scalar().expect("it has no flaw"))),
        Head::Str => Type::str(),
        Head::Vec => Type::vec(part(0)),
        Head::Struct => Type::structure(parts.iter().map(|field| field.written)),
        Head::Dict => Type::dict(part(0), part(1)),
        Head::VecBuilder => BuilderKind::Vec(part(0)).into(),
        Head::GroupBuilder => BuilderKind::Group(part(0), part(1)).into(),
        Head::Merger(op) => BuilderKind::Merger(part(0), op).into(),
        Head::DictMerger(op) => BuilderKind::DictMerger(part(0), part(1), op).into(),
        Head::VecMerger(op) => BuilderKind::VecMerger(part(0), op).into(),
    }
}
