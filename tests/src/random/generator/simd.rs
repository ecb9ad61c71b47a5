//! Loops in the explicit SIMD forms, whose values do not depend on the width.

use weld_data::{BuilderKind, Scalar, Type};

use super::merges::Target;
use super::scalars::COMPARISONS;
use super::types::{field_types, holds_float, is_numbers};
use super::{Expr, Extent, Generator, commas};

impl Generator {
    /// A loop over whole groups of lanes, then the same loop over the fringe.
    pub fn simd_loops(&mut self, builder: &Expr, target: &Target, size: usize) -> Option<Expr> {
        let kind = target.ty.as_builder().filter(|_| !target.approximate)?;
        let ty = kind.merged();
        let is_exact = kind.result_shows_order() || !holds_float(ty);
        if !is_numbers(ty) || !is_exact || matches!(kind, BuilderKind::VecMerger(..)) {
            return None;
        }
        let len = Extent::Exactly(self.input_len());
        let columns: Vec<_> = (ty.leaves().iter().map(|leaf| Type::vec(leaf.ty)))
            .map(|ty| {
                let known = self.read_var(|var| var.ty == ty && var.extent() == len);
                known.unwrap_or_else(|| self.input_of_len(ty, len.estimate()))
            })
            .collect();
        let source = |iterator| {
            format!("zip({})", commas(columns.iter().map(|column| format!("{iterator}({column})"))))
        };
        let (param, mut lanes) = match &columns[..] {
            [only] => (format!("lanes: simd[{}]", only.element()), vec!["lanes".into()]),
            _ => {
                ("lanes".into(), (0..columns.len()).rev().map(|n| format!("lanes.${n}")).collect())
            }
        };
        let value = self.lanewise_fields(ty, &mut lanes, size.min(4));
        let groups =
            format!("for({}, {builder}, |b, i, {param}| merge(b, {value}))", source("simditer"));
        let scalar = value.replace("broadcast(", "(");
        let text =
            format!("for({}, {groups}, |b, i, lanes| merge(b, {scalar}))", source("fringeiter"));
        Some(Expr::new(target.ty, text).with(builder.extent().plus(len)))
    }

    /// Takes a variable for each leaf from the end of `lanes`.
    fn lanewise_fields(&mut self, ty: Type, lanes: &mut Vec<String>, size: usize) -> String {
        match ty.as_scalar() {
            Some(scalar) => self.lanewise(scalar, &lanes.pop().expect("each leaf has one"), size),
            None => {
                let fields = field_types(ty).into_iter();
                format!(
                    "{{{}}}",
                    commas(fields.map(|ty| self.lanewise_fields(ty, lanes, size / 2)))
                )
            }
        }
    }

    fn lanewise(&mut self, scalar: Scalar, lanes: &str, size: usize) -> String {
        if size == 0 {
            return lanes.into();
        }
        let a = self.lanewise(scalar, lanes, size - 1);
        let b = format!("broadcast({})", self.scalar(scalar, 0));
        let [first, second] = [(); 2].map(|()| self.dice.pick(&COMPARISONS));
        choose!(self.dice,
            4 => format!("({a} {} {b})", self.dice.pick(&["+", "-", "*"])),
            1 => format!("{}(-{a}, {b})", self.dice.pick(&["min", "max"])),
            1 if scalar.is_float() => format!("(sqrt({a}) / {b})"),
            1 if scalar.is_float() => format!("rint(abs({a}))"),
            1 if scalar.is_integer() => format!("{}({a}, {b})", self.dice.pick(&["shl", "shr"])),
            1 if scalar.is_integer() => format!("({a} % ({b} | broadcast({scalar}(1))))"),
            2 => {
                let both = self.dice.pick(&["&&", "||", "&"]);
                format!("select(({lanes} {first} {b}) {both} !({b} {second} -{lanes}), {a}, {b})")
            },
        )
    }
}
