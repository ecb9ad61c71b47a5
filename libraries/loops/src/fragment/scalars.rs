//! Weld text for the rules of numbers.

use std::fmt::Write;

use weld::{Literal, Scalar};

use super::{Name, Text};
use crate::Type;
use crate::error::Fault;
use crate::numbers::{Arith, Logic, Target};
use crate::op::Comparison;

/// A product that is nearer than this to the end of `i64` counts as an overflow.
const SAFE_PRODUCT: f64 = 9.2e18;

impl Text<'_> {
    /// A value that is as exact as its operands.
    fn derive(&mut self, scalar: Scalar, expression: String, operands: &[Name]) -> Name {
        let name = self.define(scalar, expression);
        self.known_mut(name).is_inexact = operands.iter().any(|&it| self.known(it).is_inexact);
        name
    }

    /// Where a last bit decides a whole number or an equality, only the C library's own will do.
    fn needs_exact(&mut self, operands: &[Name]) {
        self.is_expressible &= !operands.iter().any(|&it| self.known(it).is_inexact);
    }

    pub(super) fn assert(&mut self, condition: impl std::fmt::Display) {
        _ = writeln!(self.code, "let holds = assert({condition});");
    }
}

impl Target for Text<'_> {
    type Value = Name;

    fn literal(&mut self, literal: Literal) -> Name {
        let name = self.name(literal.scalar());
        self.known_mut(name).literal = Some(literal);
        name
    }

    fn known(&self, value: Name) -> Option<Literal> {
        Text::known(self, value).literal
    }

    fn scalar(&self, value: Name) -> Scalar {
        Text::known(self, value).scalar
    }

    fn arith(&mut self, op: Arith, a: Name, b: Name) -> Name {
        let (x, y) = (self.show(a), self.show(b));
        let expression = match op {
            Arith::Shl => format!("shl({x}, {y})"),
            Arith::Shr => format!("shr({x}, {y})"),
            _ => format!("{x} {} {y}", ["+", "-", "*", "/", "%", "&", "|", "^"][op as usize]),
        };
        let name = self.derive(self.scalar(a), expression, &[a, b]);
        self.known_mut(name).bounds = self.bounds_of(op, a, b);
        name
    }

    fn exact(&mut self, op: Arith, a: Name, b: Name) -> [Name; 2] {
        let value = self.arith(op, a, b);
        if self.surely_fits(value) {
            return [value, self.truth(false)];
        }
        let [x, y, z] = [a, b, value].map(|name| self.show(name));
        // Without AVX-512, integers become floats one lane at a time.
        let scaled = [(a, &y), (b, &x)]
            .into_iter()
            .find_map(|(own, other)| Some((self.known_integer(own).filter(|&it| it > 0)?, other)));
        let test = match op {
            Arith::Mul if let Some((factor, other)) = scaled => {
                let most = i128::from(i64::MAX) / factor;
                format!("({other} > {most}L) | ({other} < -{most}L)")
            }
            Arith::Add => format!("(({x} ^ {z}) & ({y} ^ {z})) < 0L"),
            Arith::Sub => format!("(({x} ^ {y}) & ({x} ^ {z})) < 0L"),
            _ => format!("abs(f64({x}) * f64({y})) > {SAFE_PRODUCT:e}"),
        };
        [value, self.define(Scalar::Bool, test)]
    }

    fn test(&mut self, comparison: Comparison, a: Name, b: Name) -> Name {
        let is_special = Target::known(self, b)
            .and_then(Literal::as_float)
            .is_some_and(|it| it == 0.0 || it.is_infinite());
        if !comparison.is_ordering() && a != b && !is_special {
            self.needs_exact(&[a, b]);
        }
        let expression = match self
            .known_truth(b)
            .filter(|_| comparison == Comparison::Eq && self.scalar(b) == Scalar::Bool)
        {
            Some(false) => format!("!{}", self.show(a)),
            _ => format!("{} {} {}", self.show(a), comparison.symbol(), self.show(b)),
        };
        self.define(Scalar::Bool, expression)
    }

    fn pick(&mut self, condition: Name, a: Name, b: Name) -> Name {
        let expression =
            format!("select({}, {}, {})", self.show(condition), self.show(a), self.show(b));
        let name = self.derive(self.scalar(a), expression, &[a, b]);
        self.known_mut(name).bounds = self.either_bounds(a, b);
        name
    }

    fn cast(&mut self, value: Name, to: Scalar) -> Name {
        if !to.is_float() {
            self.needs_exact(&[value]);
        }
        let name = self.derive(to, format!("{to}({})", self.show(value)), &[value]);
        self.known_mut(name).bounds = self.widened_bounds(value, to);
        name
    }

    fn math(&mut self, function: &'static str, operands: &[Name]) -> Name {
        let (scalar, x, y) = (
            self.scalar(operands[0]),
            self.show(operands[0]),
            self.show(operands[operands.len() - 1]),
        );
        let exponent =
            Target::known(self, operands[operands.len() - 1]).and_then(Literal::as_float);
        let expression = match (function, exponent) {
            ("neg", _) => format!("-{x}"),
            ("fmod", _) => format!("{x} % {y}"),
            ("pow", Some(0.5)) => {
                format!("select({x} == {scalar}(-1e999), -{x}, sqrt({x}) + {scalar}(0))")
            }
            ("pow", Some(3.0)) => format!("{x} * {x} * {x}"),
            ("pow", Some(4.0)) => format!("{x} * {x} * ({x} * {x})"),
            ("pow", Some(-1.0)) => format!("{scalar}(1) / {x}"),
            _ => format!("{function}({})", [x, y][..operands.len()].join(", ")),
        };
        let is_rounding = matches!(function, "floor" | "ceil" | "rint" | "fmod");
        if is_rounding {
            self.needs_exact(operands);
        }
        let name = self.derive(scalar, expression, operands);
        self.known_mut(name).is_inexact |=
            !is_rounding && !matches!(function, "neg" | "abs" | "sqrt" | "copysign");
        name
    }

    fn fail_when(&mut self, condition: Name, _: Fault) {
        self.assert(format_args!("!{}", self.show(condition)));
    }

    fn exact_quotient_if(&mut self, condition: Name, usual: Name, _: [Name; 2]) -> Name {
        self.fail_if(condition, &crate::error::IRREGULAR);
        usual
    }

    fn zeros(&mut self, ty: &Type) -> Vec<Name> {
        let leaves = self.leaf_types(ty).unwrap_or_default();
        self.is_expressible &= leaves.len() == ty.leaf_count();
        let zero = |(scalar, text): (Option<Scalar>, String)| match scalar {
            Some(scalar) => self.number(scalar, 0),
            None => self.define(Scalar::U64, format_args!("[] : {text}")),
        };
        let mut zeros: Vec<_> = leaves.into_iter().map(zero).collect();
        zeros.resize(ty.leaf_count(), self.truth(false));
        zeros
    }

    fn text_of(&mut self, character: Name) -> Vec<Name> {
        self.is_expressible = false;
        vec![character; 3]
    }

    fn compare_whole(&mut self, _: Comparison, _: &Type, _: [&[Name]; 2]) -> Name {
        self.is_expressible = false;
        self.truth(false)
    }
}
