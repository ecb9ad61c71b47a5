//! The bodies of loops: expressions that merge into a builder and give it back.

use weld_data::{BuilderKind, Literal, MergeOp, Scalar, Type};

use super::guards::Guarded;
use super::types::{field_types, holds_float};
use super::values::MOST_ROUNDS;
use super::{Expr, Extent, Generator, LOOP_SIZE};

/// What must be known to merge into a builder, or into a struct of them.
#[derive(Clone)]
pub struct Target {
    pub ty: Type,
    /// For each leaf that is a `vecmerger`, the variable that it was made from.
    pub operands: Vec<Option<Expr>>,
    /// Whether the merged floats are inexact.
    pub approximate: bool,
}

impl Target {
    pub fn fields(&self) -> Vec<Target> {
        let mut operands = self.operands.iter().cloned();
        let field = |ty: Type| Target {
            ty,
            operands: operands.by_ref().take(ty.leaves().len()).collect(),
            ..*self
        };
        field_types(self.ty).into_iter().map(field).collect()
    }

    /// The builder under a new name, from which merges are counted anew.
    pub fn fresh(&self, text: String) -> Expr {
        Expr::new(self.ty, text).with(Extent::Exactly(0))
    }

    /// The extents of the result of `builder`.
    pub fn result_extents(&self, builder: &Expr) -> Vec<Extent> {
        let of_leaf = |((kind, operand), merges): ((BuilderKind, &Option<Expr>), &Extent)| {
            let extent = match (kind, operand) {
                (_, Some(operand)) => operand.extent(),
                (BuilderKind::Vec(_), _) => *merges,
                _ => merges.vague(),
            };
            vec![extent; kind.result().leaves().len()]
        };
        self.kinds().zip(&self.operands).zip(&builder.extents).flat_map(of_leaf).collect()
    }

    fn kinds(&self) -> impl Iterator<Item = BuilderKind> {
        self.ty.leaves().iter().filter_map(|leaf| leaf.ty.as_builder())
    }
}

impl Generator {
    /// Merges into `builder`, which it uses once on each path.
    pub fn fill(&mut self, builder: &Expr, target: &Target, size: usize) -> Expr {
        if size == 0 {
            return self.merge(builder, target, 0);
        }
        let (first, second) = self.share(size);
        choose!(self.dice,
            20 => self.merge(builder, target, size),
            10 => self.named(builder, |g, builder| {
                let condition = g.condition(first.min(second + 1));
                let merged = g.fill(builder, target, first.max(second));
                let other = choose!(g.dice,
                    1 => g.fill(builder, target, size / 3),
                    3 => builder.clone(),
                );
                let (a, b) = if g.dice.percent(80) { (merged, other) } else { (other, merged) };
                g.annotated(a.or(&b, format!("if({condition}, {a}, {b})")))
            }),
            3 => self.named(builder, |g, builder| {
                let Guarded { guard, value } = g.hazard(first.min(2));
                let merged = g.scoped(|g| {
                    let line = g.bind_let(&value).1;
                    let merged = g.fill(builder, target, second);
                    merged.written(format!("({line} {merged})"))
                });
                only_if(guard, merged, builder)
            }),
            6 => self.with_local(first.max(second), |g| g.fill(builder, target, size / 2)),
            5 => {
                let once = self.fill(builder, target, first);
                self.fill(&once, target, second)
            },
            12 if size >= LOOP_SIZE - 1 => self.merge_loop(builder, target, size - 1),
            1 if size >= LOOP_SIZE - 1 => {
                let mut each = builder.clone();
                let text = self.rounds(&builder.text, |g, state| {
                    each = g.fill(&target.fresh(state.into()), target, size - 1);
                    each.text.clone()
                });
                builder.combined(&each, |a, b| a.plus(Extent::About(MOST_ROUNDS).times(b)), text)
            },
            1 => {
                let body = self.fill(&builder.written("b".into()), target, size - 1);
                body.written(format!("(|b| {body})({builder})"))
            },
        )
    }

    /// Gives `body` the builder as a variable, which can be written in several places.
    fn named(&mut self, builder: &Expr, body: impl FnOnce(&mut Self, &Expr) -> Expr) -> Expr {
        if builder.is_path() {
            return body(self, builder);
        }
        let body = body(self, &builder.written("b".into()));
        body.written(format!("(let b = {builder}; {body})"))
    }

    pub fn merge_loop(&mut self, builder: &Expr, target: &Target, size: usize) -> Expr {
        if self.dice.percent(4)
            && let Some(looped) = self.simd_loops(builder, target, size)
        {
            return looped;
        }
        let ignores_order =
            !target.kinds().any(BuilderKind::result_shows_order) && self.dice.percent(60);
        let unordered = if ignores_order { self.unordered_source() } else { None };
        let has_index = unordered.is_none();
        let source = unordered.unwrap_or_else(|| self.source(size / 2));

        let (lambda, body) = self.repeated(source.count.estimate(), |g| {
            let i = if has_index { g.bind_index(&source).text } else { "unused".into() };
            let x = g.bind("x", &source.element);
            let body =
                g.fill(&target.fresh("b".into()), target, size.saturating_sub(1 + source.size));
            (format!("|b{}, {i}, {x}{}| {body}", g.ascription(target.ty), g.ascription(x.ty)), body)
        });
        let text = if self.dice.percent(3) {
            self.call_macro("each(s, b, f) = for(s, b, f)", &[&source, builder, &lambda])
        } else {
            format!("for({source}, {builder}, {lambda})")
        };
        let totals = body.extents.iter().map(|&each| source.count.times(each)).collect();
        self.annotated(builder.combined(&Expr { extents: totals, ..body }, Extent::plus, text))
    }

    /// One merge, or one into most fields of a struct.
    pub fn merge(&mut self, builder: &Expr, target: &Target, size: usize) -> Expr {
        let Some(kind) = target.ty.as_builder() else {
            return self.named(builder, |g, builder| {
                let fields = builder.fields().into_iter().zip(target.fields());
                let fill = |(field, target): (Expr, Target)| {
                    if g.dice.percent(90) { g.fill(&field, &target, size / 2) } else { field }
                };
                Expr::structure(fields.map(fill).collect())
            });
        };
        let merge = |builder: &Expr, value: &dyn std::fmt::Display| {
            let merges = builder.extent().plus(Extent::Exactly(1));
            expr!(target.ty, "merge({builder}, {value})").with(merges)
        };
        let (first, second) = (size / 3, size - size / 3);
        let value = match kind {
            BuilderKind::Vec(ty) => self.item(ty, target, size),
            BuilderKind::Group(key, ty) => {
                Expr::structure(vec![self.key(key, first), self.item(ty, target, second)])
            }
            BuilderKind::Merger(ty, _) if target.approximate => self.item(ty, target, size),
            BuilderKind::Merger(ty, op) => self.term(op, ty, size),
            BuilderKind::DictMerger(key, ty, op) => {
                Expr::structure(vec![self.key(key, first), self.term(op, ty, second)])
            }
            BuilderKind::VecMerger(ty, op) => {
                let bins = target.operands[0].as_ref().expect("a vecmerger has an operand");
                let Guarded { guard, value: index } = self.index(bins, first);
                let value = Expr::structure(vec![index, self.term(op, ty, second)]);
                return self
                    .named(builder, |_, builder| only_if(guard, merge(builder, &value), builder));
            }
        };
        merge(builder, &value)
    }

    /// A value that is stored as it is.
    fn item(&mut self, ty: Type, target: &Target, size: usize) -> Expr {
        match (ty.as_scalar(), ty.element()) {
            (Some(float), _) if target.approximate => self.inexact(float, size),
            (_, Some(float)) if target.approximate => {
                self.build_with(BuilderKind::Vec(float).into(), true, size)
            }
            _ => self.value(ty, size),
        }
    }

    /// A value for a merging builder. Floats are such that every order gives the same bits:
    ///
    /// - the terms of a sum are small multiples of a quarter, so that no partial sum rounds;
    /// - factors are powers of two of at least 1, so that overflow does not depend on the order;
    /// - for `min` and `max`, zero is positive.
    pub fn term(&mut self, op: MergeOp, ty: Type, size: usize) -> Expr {
        let Some(scalar) = ty.as_scalar() else {
            if !holds_float(ty) && self.dice.percent(50) {
                return self.value(ty, size);
            }
            let fields = field_types(ty);
            let size = size / fields.len();
            return Expr::structure(fields.into_iter().map(|ty| self.term(op, ty, size)).collect());
        };
        let number = |g: &Self, value: f64| g.literal_text(Literal::float(scalar, value));
        let special = self.literal_text(self.term_literal(op, scalar));
        match op {
            // Odd factors keep a wrapping product from becoming 0.
            MergeOp::Mul if scalar.is_integer() && self.dice.percent(80) => {
                expr!(ty, "({} | {scalar}(1))", self.scalar(scalar, size))
            }
            _ if scalar.is_integer() => self.scalar(scalar, size),
            MergeOp::Min | MergeOp::Max => {
                expr!(ty, "({} + {})", self.scalar(scalar, size), number(self, 0.0))
            }
            MergeOp::Mul => {
                expr!(ty, "select({}, {special}, {})", self.condition(size), number(self, -1.0))
            }
            MergeOp::Add | MergeOp::AccurateAdd => {
                let narrow = if scalar == Scalar::F32 { Scalar::I8 } else { Scalar::I32 };
                let from = if self.dice.percent(50) { scalar } else { self.number_type() };
                let term = format!(
                    "{scalar}({narrow}({})) * {}",
                    self.scalar(from, size),
                    number(self, 0.25)
                );
                choose!(self.dice,
                    7 => expr!(ty, "({term})"),
                    1 => expr!(ty, "if({}, {special}, {term})", self.condition(0)),
                )
            }
        }
    }

    /// A constant [`Self::term`].
    pub fn term_literal(&self, op: MergeOp, scalar: Scalar) -> Literal {
        if !scalar.is_float() {
            return self.literal(scalar, 10);
        }
        let choices: &[f64] = match op {
            _ if self.dice.percent(8) => &[f64::INFINITY, f64::NEG_INFINITY, f64::NAN],
            MergeOp::Add | MergeOp::AccurateAdd => &[-0.0, 0.0, 0.25, -1.5, 3.0],
            MergeOp::Mul => &[1.0, 2.0, -2.0, 2.0],
            MergeOp::Min | MergeOp::Max => &[0.0, 0.1, -7.0, 2.5, 1e30],
        };
        Literal::float(scalar, self.dice.pick(choices))
    }
}

fn only_if(guard: Option<String>, merged: Expr, builder: &Expr) -> Expr {
    match guard {
        Some(guard) => merged.or(builder, format!("if({guard}, {merged}, {builder})")),
        None => merged,
    }
}
