//! The least and the greatest value of integers within loops, so that they are checked once, before.
//!
//! Bounds are floats, which cannot overflow.

use std::fmt::Write;

use weld::Scalar;

use super::{Name, Text};
use crate::numbers::{Arith, Logic, Target};

/// Within this no rounding of a bound hides an overflow.
const SAFE: f64 = 4e18;

#[derive(Clone)]
pub struct Bounds {
    /// Two expressions that are valid before the outermost loop.
    ends: [String; 2],
    /// Whether both are reached, so that a check of them fails only if a check of the value does.
    is_tight: bool,
    /// Whether it is the same in all rounds.
    is_fixed: bool,
}

impl Text<'_> {
    fn bounds(&self, name: Name) -> Option<Bounds> {
        let known = Text::known(self, name);
        if known.scalar != Scalar::I64 || self.rounds.is_empty() {
            return None;
        }
        let fixed = || Bounds {
            ends: [(); 2].map(|()| format!("f64({})", self.show(name))),
            is_tight: true,
            is_fixed: true,
        };
        if known.is_outer || known.literal.is_some() { Some(fixed()) } else { known.bounds.clone() }
    }

    /// Names the ends, so that expressions do not grow.
    fn named(&mut self, ends: [String; 2], is_tight: bool, is_fixed: bool) -> Option<Bounds> {
        let ends = ends.map(|end| {
            let name = self.name(Scalar::F64);
            _ = writeln!(self.preamble, "let {} = {end};", self.show(name));
            self.show(name)
        });
        Some(Bounds { ends, is_tight, is_fixed })
    }

    /// Those of the index of a loop.
    pub(super) fn bounds_between(&mut self, from: Name, to: Name) -> Option<Bounds> {
        let (from, to) = (self.bounds(from)?, self.bounds(to)?);
        self.named(
            [from.ends[0].clone(), format!("{} - 1.0", to.ends[1])],
            from.is_tight && to.is_tight,
            false,
        )
    }

    pub(super) fn bounds_of(&mut self, op: Arith, a: Name, b: Name) -> Option<Bounds> {
        let divisor = self
            .known_integer(b)
            .filter(|&it| it > 0 && self.scalar(a) == Scalar::I64 && !self.rounds.is_empty());
        match (op, divisor) {
            (Arith::Rem, Some(by)) => {
                return self.named([format!("-{by}.0"), format!("{by}.0")], false, false);
            }
            (Arith::And, Some(mask)) => {
                return self.named(["0.0".into(), format!("{mask}.0")], false, false);
            }
            (Arith::Div | Arith::Shr, Some(_)) => {
                let [low, high] = self.bounds(a)?.ends;
                return self.named(
                    [format!("min({low}, 0.0)"), format!("max({high}, 0.0)")],
                    false,
                    false,
                );
            }
            _ => {}
        }
        let (a, b) = (self.bounds(a)?, self.bounds(b)?);
        let ([p, q], [r, s]) = (&a.ends, &b.ends);
        let corners = |pick: &str| {
            format!("{pick}({pick}({p} * {r}, {p} * {s}), {pick}({q} * {r}, {q} * {s}))")
        };
        let ends = match op {
            Arith::Add => [format!("{p} + {r}"), format!("{q} + {s}")],
            Arith::Sub => [format!("{p} - {s}"), format!("{q} - {r}")],
            Arith::Mul => [corners("min"), corners("max")],
            _ => return None,
        };
        self.named(
            ends,
            a.is_tight && b.is_tight && (a.is_fixed || b.is_fixed),
            a.is_fixed && b.is_fixed,
        )
    }

    pub(super) fn either_bounds(&mut self, a: Name, b: Name) -> Option<Bounds> {
        let ([p, q], [r, s]) = (self.bounds(a)?.ends, self.bounds(b)?.ends);
        self.named([format!("min({p}, {r})"), format!("max({q}, {s})")], false, false)
    }

    pub(super) fn widened_bounds(&mut self, value: Name, to: Scalar) -> Option<Bounds> {
        let from = Some(self.scalar(value))
            .filter(|from| to == Scalar::I64 && !from.is_float() && from.size() < 8)?;
        let ends = [from.least(), from.greatest()]
            .map(|end| format!("({}.0)", end.as_integer().unwrap_or(end.bits().into())));
        Some(Bounds { ends, is_tight: false, is_fixed: false })
    }

    /// Whether a check before the loops can stand for that of an overflow. It adds that check.
    pub(super) fn surely_fits(&mut self, value: Name) -> bool {
        let Some(Bounds { ends: [low, high], .. }) = self.bounds(value) else { return false };
        _ = writeln!(
            self.preamble,
            "let holds = assert(({low} > -{SAFE:e}) & ({high} < {SAFE:e}));"
        );
        true
    }

    /// The same for an index that is used in every round.
    pub(super) fn surely_within(&mut self, index: Name, len: Name) -> bool {
        match (self.bounds(index), self.bounds(len)) {
            (Some(Bounds { ends: [low, high], is_tight: true, .. }), Some(len))
                if len.is_fixed && self.conditions == 0 =>
            {
                _ = writeln!(
                    self.preamble,
                    "let holds = assert(({low} > {high}) | (({low} >= 0.0) & ({high} < {})));",
                    len.ends[0]
                );
                true
            }
            _ => false,
        }
    }
}
