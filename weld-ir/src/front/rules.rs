//! The typing rules that must inspect a type, and so wait until it is known.
//!
//! A waiting rule is filed under the one unknown that blocks it, and is tried again only when
//! unification learns something of that unknown.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::Scalar;

use super::terms::{Shape, Term, Terms};
use crate::error::{Result, counted};
use crate::syntax::ast::Head;
use crate::{CompileError, Span, limits};

/// How a subject, the type that a rule inspects, decides other types.
#[derive(Clone, Copy)]
pub(super) enum Rule<'a> {
    Field {
        index: usize,
        gives: Term,
    },
    Lookup {
        key: Term,
        key_span: Span,
        gives: Term,
    },
    /// The subject is a vector that `reader` goes through.
    Element {
        reader: &'a str,
        gives: Term,
    },
    /// The subject is an operand of a comparison.
    Comparison {
        gives: Term,
    },
    /// The subject is a `bool` unless something makes it a `simd[bool]`.
    Truth,
    /// The subject is a builder.
    Merge {
        value: Term,
        value_span: Span,
    },
    /// The subject is merged into a builder that takes `takes`, whole or lane by lane.
    Merged {
        takes: Term,
    },
    /// The subject is made of `simd`s, and `gives` has their scalars.
    Lanes {
        gives: Term,
    },
    Result {
        gives: Term,
    },
}

#[derive(Clone, Copy)]
struct Pending<'a> {
    rule: Rule<'a>,
    subject: Term,
    span: Span,
    is_settled: bool,
}

pub(super) struct Solver<'a> {
    pub terms: Terms,
    pending: Vec<Pending<'a>>,
    ready: VecDeque<usize>,
    waiting: FxHashMap<Term, Vec<usize>>,
    /// What the rules `Result` and `Lanes` made of each struct, so that they visit it once.
    results: FxHashMap<Term, Term>,
    lanes: FxHashMap<Term, Term>,
}

impl<'a> Solver<'a> {
    pub fn new() -> Self {
        Solver {
            terms: Terms::new(),
            pending: Vec::new(),
            ready: VecDeque::new(),
            waiting: FxHashMap::default(),
            results: FxHashMap::default(),
            lanes: FxHashMap::default(),
        }
    }

    /// Unifies two types and follows the consequences. `complain` is given both as text.
    pub fn equate(
        &mut self,
        (a, b): (Term, Term),
        span: Span,
        complain: impl FnOnce(String, String) -> String,
    ) -> Result<()> {
        self.unify((a, b), span, complain)?;
        self.run()
    }

    pub fn apply(&mut self, rule: Rule<'a>, subject: Term, span: Span) -> Result<()> {
        self.schedule(rule, subject, span);
        self.run()
    }

    /// Settles the rules that only wait to learn whether a type is a `simd`: it is not.
    pub fn assume_no_simd(&mut self) -> Result<()> {
        let mut next = 0;
        while let Some(&Pending { rule, subject, span, is_settled }) = self.pending.get(next) {
            match rule {
                _ if is_settled => {}
                Rule::Merged { takes } => self.merge_whole(subject, takes, span)?,
                Rule::Comparison { gives } => self.give(gives, Term::BOOL, span)?,
                Rule::Truth => self.give(subject, Term::BOOL, span)?,
                _ => {}
            }
            self.run()?;
            next += 1;
        }
        Ok(())
    }

    fn schedule(&mut self, rule: Rule<'a>, subject: Term, span: Span) {
        self.ready.push_back(self.pending.len());
        self.pending.push(Pending { rule, subject, span, is_settled: false });
    }

    fn number(&self, term: Term) -> Option<Scalar> {
        match self.terms.view(term) {
            (Shape::Known(Head::Scalar(scalar)), _) if scalar != Scalar::Bool => Some(scalar),
            _ => None,
        }
    }

    fn unify(
        &mut self,
        (a, b): (Term, Term),
        span: Span,
        complain: impl FnOnce(String, String) -> String,
    ) -> Result<()> {
        if !self.terms.unify(a, b) {
            let mut message = complain(self.terms.quote(a), self.terms.quote(b));
            if let (Some(one), Some(other)) = (self.number(a), self.number(b)) {
                message += &conversion_advice(one, other);
            }
            return Err(CompileError::new(span, message));
        }
        // A rule whose unknown only joins another is filed again. Ranks bound how often.
        for term in self.terms.linked.drain(..) {
            self.ready.extend(self.waiting.remove(&term).unwrap_or_default());
        }
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        while let Some(index) = self.ready.pop_front() {
            let Pending { rule, subject, span, .. } = self.pending[index];
            let inspected = match rule {
                Rule::Merged { .. } => self.first_leaf(subject),
                _ => self.terms.root(subject),
            };
            if self.terms.view(inspected).0 == Shape::Unknown {
                self.waiting.entry(inspected).or_default().push(index);
            } else {
                self.pending[index].is_settled = true;
                self.settle(rule, self.terms.root(subject), span)?;
            }
        }
        Ok(())
    }

    fn settle(&mut self, rule: Rule<'a>, subject: Term, span: Span) -> Result<()> {
        use Shape::{Known, Text};
        let (shape, parts) = self.terms.view(subject);
        match (rule, shape, parts) {
            (Rule::Field { index, gives }, Known(Head::Struct), _) if index < parts.len() => {
                self.give(gives, parts[index], span)
            }
            (Rule::Lookup { key, key_span, gives }, Known(Head::Dict), &[wanted, value]) => {
                self.unify((wanted, key), key_span, |wanted, found| {
                    format!("the key must be {wanted}, but is {found}")
                })?;
                self.give(gives, value, span)
            }
            (Rule::Lookup { key, key_span, gives }, Known(Head::Vec | Head::Str) | Text, _) => {
                self.schedule(Rule::Element { reader: "lookup", gives }, subject, span);
                self.unify((Term::I64, key), key_span, |wanted, found| {
                    format!("the index must be {wanted}, but is {found}")
                })
            }
            (Rule::Element { gives, .. }, Known(Head::Vec), &[element]) => {
                self.give(gives, element, span)
            }
            (Rule::Element { gives, .. }, Known(Head::Str) | Text, _) => {
                self.give(gives, Term::I8, span)
            }
            (Rule::Comparison { gives }, Known(Head::Simd), _) => {
                let mask = self.terms.known(Head::Simd, &[Term::BOOL]);
                self.give(gives, mask, span)
            }
            (Rule::Comparison { gives }, ..) => self.give(gives, Term::BOOL, span),
            (Rule::Truth, ..) => Ok(()),
            (Rule::Merge { value, value_span }, ..) => {
                let (takes, _) =
                    self.builder(subject).ok_or_else(|| self.misfit(rule, subject, span))?;
                self.schedule(Rule::Merged { takes }, value, value_span);
                Ok(())
            }
            (Rule::Merged { takes }, ..)
                if self.starts_with_simd(subject)
                    && !self.starts_with_simd(takes)
                    && self.is_lanes(subject) =>
            {
                let gives = self.terms.unknown();
                self.schedule(Rule::Lanes { gives }, subject, span);
                self.schedule(Rule::Merged { takes }, gives, span);
                Ok(())
            }
            (Rule::Merged { takes }, ..) => self.merge_whole(subject, takes, span),
            (Rule::Lanes { gives }, Known(Head::Simd), &[scalar]) => self.give(gives, scalar, span),
            (Rule::Lanes { gives } | Rule::Result { gives }, Known(Head::Struct), _) => {
                let fields = self.field_by_field(rule, subject, span);
                self.give(gives, fields, span)
            }
            (Rule::Result { gives }, ..) => {
                let (_, result) =
                    self.builder(subject).ok_or_else(|| self.misfit(rule, subject, span))?;
                self.give(gives, result, span)
            }
            _ => Err(self.misfit(rule, subject, span)),
        }
    }

    /// The struct of what `rule`, which is `Result` or `Lanes`, gives for each field of `subject`.
    fn field_by_field(&mut self, rule: Rule<'a>, subject: Term, span: Span) -> Term {
        let is_result = matches!(rule, Rule::Result { .. });
        if let Some(&known) = if is_result { &self.results } else { &self.lanes }.get(&subject) {
            return known;
        }
        let mut fields = self.terms.view(subject).1.to_vec();
        for field in &mut fields {
            let gives = self.terms.unknown();
            let rule = if is_result { Rule::Result { gives } } else { Rule::Lanes { gives } };
            self.schedule(rule, std::mem::replace(field, gives), span);
        }
        let whole = self.terms.known(Head::Struct, &fields);
        if is_result { &mut self.results } else { &mut self.lanes }.insert(subject, whole);
        whole
    }

    /// What a builder takes in a merge, and what it gives as its result.
    fn builder(&mut self, builder: Term) -> Option<(Term, Term)> {
        let terms = &mut self.terms;
        let (Shape::Known(head), parts) = terms.view(builder) else { return None };
        Some(match (head, parts) {
            (Head::VecBuilder, &[element]) => (element, terms.vec(element)),
            (Head::Merger(_), &[value]) => (value, value),
            (Head::VecMerger(_), &[value]) => (terms.pair(Term::I64, value), terms.vec(value)),
            (Head::DictMerger(_), &[key, value]) => {
                (terms.pair(key, value), terms.known(Head::Dict, &[key, value]))
            }
            (Head::GroupBuilder, &[key, value]) => {
                let group = terms.vec(value);
                (terms.pair(key, value), terms.known(Head::Dict, &[key, group]))
            }
            _ => return None,
        })
    }

    fn merge_whole(&mut self, value: Term, takes: Term, span: Span) -> Result<()> {
        self.unify((takes, value), span, |takes, value| {
            format!("the builder takes {takes}, but this is {value}")
        })
    }

    /// Settles the type of an expression, of which its uses may already have said something.
    fn give(&mut self, used_as: Term, is: Term, span: Span) -> Result<()> {
        self.unify((is, used_as), span, |is, used_as| {
            format!("this is {is}, but is used as {used_as}")
        })
    }

    /// Whether a type is made of `simd`s, as far as it is known.
    fn is_lanes(&self, term: Term) -> bool {
        let (mut unvisited, mut visited) = (vec![term], FxHashSet::default());
        while let Some(term) = unvisited.pop().map(|term| self.terms.root(term)) {
            match self.terms.view(term) {
                (Shape::Known(Head::Struct), fields) => {
                    if !self.lanes.contains_key(&term) && visited.insert(term) {
                        unvisited.extend(fields);
                    }
                }
                (Shape::Known(Head::Simd) | Shape::Unknown, _) => {}
                _ => return false,
            }
        }
        true
    }

    fn starts_with_simd(&self, term: Term) -> bool {
        self.terms.view(self.first_leaf(term)).0 == Shape::Known(Head::Simd)
    }

    /// The search is bounded because a term may still contain itself.
    fn first_leaf(&self, mut term: Term) -> Term {
        for _ in 0..limits::TYPE_DEPTH.most {
            let (Shape::Known(Head::Struct), &[first, ..]) = self.terms.view(term) else { break };
            term = first;
        }
        self.terms.root(term)
    }

    fn misfit(&self, rule: Rule, subject: Term, span: Span) -> CompileError {
        let ty = self.terms.quote(subject);
        let message = match (rule, self.terms.view(subject)) {
            (Rule::Field { index, .. }, (Shape::Known(Head::Struct), fields)) => {
                format!("{ty} has {}, so there is no `${index}`", counted(fields.len(), "field"))
            }
            (Rule::Field { index, .. }, _) => format!("`.${index}` needs a struct, not {ty}"),
            (Rule::Lookup { .. }, _) => {
                format!("`lookup` needs a vector or a dictionary, not {ty}")
            }
            (Rule::Element { reader, .. }, (Shape::Known(Head::Dict), _)) => {
                format!("`{reader}` needs a vector, not {ty}; `tovec` gives a dictionary's entries")
            }
            (Rule::Element { reader, .. }, _) => format!("`{reader}` needs a vector, not {ty}"),
            (Rule::Merge { .. }, _) => format!("`merge` needs a single builder, not {ty}"),
            (Rule::Result { .. }, _) => format!("`result` needs a builder, not {ty}"),
            _ => format!("a merge of lanes needs a `simd` in every field, not {ty}"),
        };
        CompileError::new(span, message)
    }
}

/// How to get the wider of two numeric types, since nothing converts by itself.
fn conversion_advice(one: Scalar, other: Scalar) -> String {
    let wider = std::cmp::max_by_key(other, one, |scalar| (scalar.is_float(), scalar.size()));
    let literal = match wider {
        Scalar::I64 => " or a literal such as `1L`",
        Scalar::F32 => " or a literal such as `1.0f`",
        Scalar::F64 => " or a literal such as `1.0`",
        _ => "",
    };
    format!("; write a cast such as `{wider}(x)`{literal}")
}
