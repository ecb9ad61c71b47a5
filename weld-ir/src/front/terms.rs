//! Types with unknowns in them, and their unification.
//!
//! Terms form a graph under union-find, so a type that doubles at each step costs one node a step.
//! A term may contain itself until [`super::resolve`] refuses it.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use weld_data::{BuilderKind, Scalar, Type, TypeKind};

use crate::error::{LONGEST_QUOTE, Result, quoted};
use crate::syntax::ast::{Ast, Head, TypeExprKind, TypeId};
use crate::{CompileError, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Term(u32);

/// What is known of a term's constructor.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Unknown,
    /// The type of a string literal: `str` or `vec[i8]`.
    Text,
    Known(Head),
}

struct Entry {
    parent: Term,
    rank: u8,
    shape: Shape,
    parts: Box<[Term]>,
}

pub(super) struct Terms {
    entries: Vec<Entry>,
    complete: FxHashMap<TypeId, Term>,
    /// The terms that unification has linked to others, for those who wait on them.
    pub linked: Vec<Term>,
}

impl Term {
    pub const BOOL: Term = Term::scalar(Scalar::Bool);
    pub const I8: Term = Term::scalar(Scalar::I8);
    pub const I32: Term = Term::scalar(Scalar::I32);
    pub const I64: Term = Term::scalar(Scalar::I64);

    /// The first terms are the scalars.
    pub const fn scalar(scalar: Scalar) -> Term {
        Term(scalar as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Terms {
    pub fn new() -> Terms {
        let mut terms = Terms { entries: vec![], complete: FxHashMap::default(), linked: vec![] };
        for scalar in Scalar::ALL {
            terms.known(Head::Scalar(scalar), &[]);
        }
        terms
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn unknown(&mut self) -> Term {
        self.add(Shape::Unknown, &[])
    }

    pub fn text(&mut self) -> Term {
        self.add(Shape::Text, &[])
    }

    pub fn known(&mut self, head: Head, parts: &[Term]) -> Term {
        self.add(Shape::Known(head), parts)
    }

    pub fn vec(&mut self, element: Term) -> Term {
        self.known(Head::Vec, &[element])
    }

    pub fn pair(&mut self, first: Term, second: Term) -> Term {
        self.known(Head::Struct, &[first, second])
    }

    fn add(&mut self, shape: Shape, parts: &[Term]) -> Term {
        let term = Term(self.entries.len() as u32);
        self.entries.push(Entry { parent: term, rank: 0, shape, parts: parts.into() });
        term
    }

    /// The term of a written type, with a new unknown for each `?`.
    pub fn written(&mut self, ast: &Ast, id: TypeId) -> Result<Term> {
        if let Some(&term) = self.complete.get(&id) {
            return Ok(term);
        }
        let ty = &ast[id];
        limits::ALL_TYPES.check(self.count(), ty.span)?;
        let term = match &ty.kind {
            TypeExprKind::Unknown => self.unknown(),
            TypeExprKind::Undefined(name) => {
                return Err(CompileError::new(ty.span, format!("{} is not a type", quoted(name))));
            }
            TypeExprKind::Known(Head::Scalar(scalar), _) => Term::scalar(*scalar),
            TypeExprKind::Known(head, written) => {
                let mut parts = Vec::with_capacity(written.len());
                for &part in written {
                    parts.push(self.written(ast, part)?);
                }
                self.known(*head, &parts)
            }
        };
        if ty.complete {
            self.complete.insert(id, term);
        }
        Ok(term)
    }

    /// The term of a type. Parts that repeat are looked up among those already `converted`.
    pub fn given(&mut self, ty: Type, converted: &mut FxHashMap<Type, Term>) -> Term {
        if let Some(&term) = converted.get(&ty) {
            return term;
        }
        let (head, parts): (_, &[Type]) = match *ty.kind() {
            TypeKind::Scalar(scalar) => return Term::scalar(scalar),
            TypeKind::Simd(lane) => (Head::Simd, &[lane.into()]),
            TypeKind::Str => (Head::Str, &[]),
            TypeKind::Vec(element) => (Head::Vec, &[element]),
            TypeKind::Struct(ref fields) => (Head::Struct, fields),
            TypeKind::Dict(key, value) => (Head::Dict, &[key, value]),
            TypeKind::Builder(builder) => match builder {
                BuilderKind::Vec(element) => (Head::VecBuilder, &[element]),
                BuilderKind::Group(key, value) => (Head::GroupBuilder, &[key, value]),
                BuilderKind::Merger(value, op) => (Head::Merger(op), &[value]),
                BuilderKind::DictMerger(key, value, op) => (Head::DictMerger(op), &[key, value]),
                BuilderKind::VecMerger(value, op) => (Head::VecMerger(op), &[value]),
            },
        };
        let parts: Vec<_> = parts.iter().map(|&part| self.given(part, converted)).collect();
        let term = self.known(head, &parts);
        converted.insert(ty, term);
        term
    }

    /// Union by rank keeps paths short. They are not compressed, so that links can be undone.
    pub fn root(&self, mut term: Term) -> Term {
        while self.entries[term.index()].parent != term {
            term = self.entries[term.index()].parent;
        }
        term
    }

    pub fn view(&self, term: Term) -> (Shape, &[Term]) {
        let entry = &self.entries[self.root(term).index()];
        (entry.shape, &entry.parts)
    }

    /// Makes two terms the same type if it can. If not, it leaves both as they were.
    pub fn unify(&mut self, a: Term, b: Term) -> bool {
        let before = self.linked.len();
        let (mut next, mut pending) = (Some((a, b)), Vec::new());
        while let Some((a, b)) = next {
            let (a, b) = (self.root(a), self.root(b));
            if a != b && !self.link(a, b, &mut pending) {
                for term in self.linked.drain(before..) {
                    self.entries[term.index()].parent = term;
                }
                return false;
            }
            next = pending.pop();
        }
        true
    }

    /// Joins two roots, and adds the pairs of parts that must be joined in turn.
    fn link(&mut self, a: Term, b: Term, pending: &mut Vec<(Term, Term)>) -> bool {
        let order = |term: Term| {
            let Entry { shape, rank, .. } = self.entries[term.index()];
            (shape != Shape::Unknown, shape != Shape::Text, rank)
        };
        let (child, root) = if order(a) < order(b) { (a, b) } else { (b, a) };
        let (lesser, greater) = (&self.entries[child.index()], &self.entries[root.index()]);
        match (lesser.shape, greater.shape) {
            (Shape::Unknown, _) | (Shape::Text, Shape::Known(Head::Str)) => {}
            (Shape::Text, Shape::Known(Head::Vec)) => pending.push((greater.parts[0], Term::I8)),
            (one, other) if one == other && lesser.parts.len() == greater.parts.len() => {
                pending.extend(lesser.parts.iter().copied().zip(greater.parts.iter().copied()));
            }
            _ => return false,
        }
        self.entries[root.index()].rank = greater.rank.max(lesser.rank.saturating_add(1));
        self.entries[child.index()].parent = root;
        self.linked.push(child);
        true
    }

    /// The type as a message shows it.
    pub fn quote(&self, term: Term) -> String {
        let mut text = String::new();
        self.write(term, &mut text);
        quoted(&text)
    }

    fn write(&self, term: Term, out: &mut String) {
        let (shape, parts) = self.view(term);
        let (open, op) = match shape {
            Shape::Unknown => ("?", None),
            Shape::Text => ("vec[i8]", None),
            Shape::Known(Head::Scalar(scalar)) => (scalar.name(), None),
            Shape::Known(Head::Str) => ("str", None),
            Shape::Known(Head::Struct) => ("{", None),
            Shape::Known(Head::Simd) => ("simd[", None),
            Shape::Known(Head::Vec) => ("vec[", None),
            Shape::Known(Head::Dict) => ("dict[", None),
            Shape::Known(Head::VecBuilder) => ("vecbuilder[", None),
            Shape::Known(Head::GroupBuilder) => ("groupbuilder[", None),
            Shape::Known(Head::Merger(op)) => ("merger[", Some(op)),
            Shape::Known(Head::DictMerger(op)) => ("dictmerger[", Some(op)),
            Shape::Known(Head::VecMerger(op)) => ("vecmerger[", Some(op)),
        };
        out.push_str(open);
        for (index, &part) in parts.iter().enumerate() {
            if out.len() > LONGEST_QUOTE {
                return;
            }
            out.push_str(if index == 0 { "" } else { ", " });
            self.write(part, out);
        }
        if let Some(op) = op {
            write!(out, ", {op}").expect("a string takes any text");
        }
        match open.as_bytes() {
            [.., b'['] => out.push(']'),
            [b'{'] => out.push('}'),
            _ => {}
        }
    }
}
