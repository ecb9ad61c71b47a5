//! The life of a builder: made, filled by loops, perhaps chosen or swapped, and finished.

use weld_data::{BuilderKind, MergeOp, Scalar, Type};

use super::merges::Target;
use super::types::{field_types, holds_float};
use super::values::MOST_ROUNDS;
use super::{Expr, Extent, Generator, LOOP_SIZE, commas};

impl Generator {
    pub fn build_any(&mut self, size: usize) -> Expr {
        self.build(self.builder_type(), size)
    }

    /// The result of a builder, or of a struct of them, of the type `ty`.
    pub fn build(&mut self, ty: Type, size: usize) -> Expr {
        self.build_with(ty, false, size)
    }

    /// A value with inexact floats.
    pub fn approximation(&mut self, size: usize) -> Expr {
        let float = self.dice.pick(&[Scalar::F32, Scalar::F64]);
        let floats = Type::from(BuilderKind::Vec(float.into()));
        let extreme =
            BuilderKind::Merger(float.into(), self.dice.pick(&[MergeOp::Min, MergeOp::Max]));
        let ty = choose!(self.dice,
            4 => return self.mapped(size, |g, size| g.inexact(float, size)),
            1 => return self.inexact(float, size),
            6 => floats,
            1 => BuilderKind::Vec(Type::vec(float.into())).into(),
            1 => BuilderKind::Group(self.key_type(), float.into()).into(),
            2 => extreme.into(),
            1 => Type::structure([floats, extreme.into()]),
        );
        self.build_with(ty, true, size)
    }

    pub fn build_with(&mut self, ty: Type, approximate: bool, size: usize) -> Expr {
        self.scoped(|g| {
            let mut lets = String::new();
            let operands = ty.leaves().iter().map(|leaf| match leaf.ty.as_builder() {
                Some(BuilderKind::VecMerger(element, op)) => {
                    let operand = g.bins(element, op, size / 3);
                    let (var, line) = g.bind_let(&operand);
                    g.mark_read(&var);
                    lets += &format!("{line} ");
                    Some(var)
                }
                _ => None,
            });
            let target = Target { ty, operands: operands.collect(), approximate };
            let builder = g.filled(&target, size);
            let mut result = g.finish(&builder);
            for (extent, operand) in result.extents.iter_mut().zip(target.result_extents(&builder))
            {
                *extent = operand;
            }
            if lets.is_empty() { result } else { result.written(format!("({lets}{result})")) }
        })
    }

    /// The operand of a `vecmerger`.
    fn bins(&mut self, element: Type, op: MergeOp, size: usize) -> Expr {
        let ty = Type::vec(element);
        let len = if self.dice.percent(60) { self.dice.count(1..=6) } else { self.input_len() };
        choose!(self.dice,
            3 => {
                self.input_with(ty, self.data(ty, Some(len), &|scalar| self.term_literal(op, scalar)))
            },
            1 => self.mapped(size, |g, size| g.term(op, element, size)),
            2 if !holds_float(element) => self.value(ty, size),
        )
    }

    fn finish(&mut self, builder: &Expr) -> Expr {
        let ty = result_type(builder.ty);
        if field_types(builder.ty).is_empty() || self.dice.percent(60) {
            return expr!(ty, "result({builder})");
        }
        let var = builder.written(self.name("b"));
        let results = commas(var.fields().iter().map(|field| self.finish(field)));
        expr!(ty, "(let {var} = {builder}; {{{results}}})")
    }

    fn new_builder(&mut self, target: &Target) -> Expr {
        let Some(kind) = target.ty.as_builder() else {
            return Expr::structure(
                target.fields().iter().map(|field| self.new_builder(field)).collect(),
            );
        };
        let operand = match kind {
            BuilderKind::VecMerger(..) => target.operands[0].as_ref().map(Expr::to_string),
            _ if self.dice.percent(80) => None,
            BuilderKind::Merger(ty, op) => Some(self.term(op, ty, 0).text),
            BuilderKind::Group(..) => None,
            BuilderKind::Vec(_) | BuilderKind::DictMerger(..) => {
                Some(self.known(self.dice.pick(&[0, 3, 1000, -1, 1 << 40, i64::MAX])))
            }
        };
        let operand = operand.map(|text| format!("({text})")).unwrap_or_default();
        let is_accurate = matches!(kind, BuilderKind::Merger(..)) && self.dice.percent(30);
        let notes = if is_accurate { "@(accurate: true) " } else { "" };
        expr!(target.ty, "({notes}{}{operand})", self.type_text(target.ty)).with(Extent::Exactly(0))
    }

    /// A builder with all its merges.
    fn filled(&mut self, target: &Target, size: usize) -> Expr {
        let new = self.new_builder(target);
        let large = size >= LOOP_SIZE;
        choose!(self.dice,
            40 if size > 0 => self.merge_loop(&new, target, size),
            1 => self.fill(&new, target, size),
            4 if size > 0 => {
                let before = self.merge(&new, target, 0);
                let looped = self.merge_loop(&before, target, size - 1);
                if self.dice.percent(50) { self.merge(&looped, target, 0) } else { looped }
            },
            5 if large => {
                let mut first = self.merge_loop(&new, target, size / 2);
                if self.dice.percent(40) {
                    first = self.merge(&first, target, 0);
                }
                self.merge_loop(&first, target, size / 2)
            },
            2 if large => {
                let (a, b) = (self.fill(&new, target, size / 3), self.filled(target, size / 3));
                let chosen = a.or(&b, format!("if({}, {a}, {b})", self.condition(0)));
                self.merge_loop(&chosen, target, size / 2)
            },
            2 if large => self.swapped(&new, target, size),
            2 if large && !target.approximate => self.replaced(&new, target, size),
        )
    }

    /// One of two builders that change places in an `if` or in each round of an `iterate`.
    fn swapped(&mut self, new: &Expr, target: &Target, size: usize) -> Expr {
        let pair = Expr::structure(vec![new.clone(), self.filled(target, size / 3)]);
        let mut merges = pair.fields()[1].clone();
        let mut swap = |g: &mut Self, pair: &str| {
            let second = g.fill(&target.fresh(format!("{pair}.$1")), target, size / 2);
            merges = merges.combined(
                &second,
                |a, b| a.plus(Extent::About(MOST_ROUNDS).times(b)).vague(),
                String::new(),
            );
            format!("{{{second}, {pair}.$0}}")
        };
        let name = self.name("b");
        let text = if self.dice.percent(50) {
            self.rounds(&pair.text, swap)
        } else {
            format!(
                "(let {name} = {pair}; if({}, {}, {name}))",
                self.condition(0),
                swap(self, &name)
            )
        };
        let kept = merges.written(format!("{text}.${}", self.dice.count(0..=1)));
        self.fill(&kept, target, size / 3)
    }

    /// A builder that each round of an `iterate` finishes and replaces.
    fn replaced(&mut self, new: &Expr, target: &Target, size: usize) -> Expr {
        let first = self.fill(new, target, size / 3);
        let mut last = first.clone();
        let text = self.rounds(&first.text, |g, builder| {
            let result = g.finish(&first.written(builder.into()));
            let line = g.bind_let(&result).1;
            last = g.filled(target, size / 2);
            format!("({line} {last})")
        });
        last.combined(&last, |extent, _| extent.vague(), text)
    }
}

fn result_type(builder: Type) -> Type {
    match builder.as_builder() {
        Some(kind) => kind.result(),
        None => Type::structure(field_types(builder).into_iter().map(result_type)),
    }
}
