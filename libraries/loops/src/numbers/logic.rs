//! A target's operations, left out where constants decide them.

use weld::{Literal, Scalar};

use super::{Arith, Target};
use crate::error::Fault;
use crate::layout::in_slot;
use crate::op::Comparison;

pub trait Logic: Target {
    fn truth(&mut self, value: bool) -> Self::Value {
        self.literal(value.into())
    }

    fn number(&mut self, scalar: Scalar, value: i64) -> Self::Value {
        self.literal(Literal::number(scalar, value))
    }

    fn known_truth(&self, value: Self::Value) -> Option<bool> {
        self.known(value).map(|literal| literal.bits() != 0)
    }

    fn known_integer(&self, value: Self::Value) -> Option<i128> {
        self.known(value)?.as_integer()
    }

    fn and(&mut self, a: Self::Value, b: Self::Value) -> Self::Value {
        match (self.known_truth(a), self.known_truth(b)) {
            (Some(true), _) | (_, Some(false)) => b,
            (Some(false), _) | (_, Some(true)) => a,
            _ => self.arith(Arith::And, a, b),
        }
    }

    fn or(&mut self, a: Self::Value, b: Self::Value) -> Self::Value {
        match (self.known_truth(a), self.known_truth(b)) {
            (Some(false), _) | (_, Some(true)) => b,
            (Some(true), _) | (_, Some(false)) => a,
            _ => self.arith(Arith::Or, a, b),
        }
    }

    fn not(&mut self, value: Self::Value) -> Self::Value {
        let no = self.truth(false);
        self.compare(Comparison::Eq, value, no)
    }

    fn compare(&mut self, comparison: Comparison, a: Self::Value, b: Self::Value) -> Self::Value {
        let ordering = self.known(a).zip(self.known(b)).and_then(|(a, b)| match a.as_float() {
            Some(float) => float.partial_cmp(&b.as_float()?),
            None => Some((a.as_integer(), a.bits()).cmp(&(b.as_integer(), b.bits()))),
        });
        match ordering {
            Some(ordering) => self.truth(comparison.holds(ordering)),
            None => self.test(comparison, a, b),
        }
    }

    /// Compares with a number of the same type.
    fn compare_to(&mut self, comparison: Comparison, a: Self::Value, number: i64) -> Self::Value {
        let b = self.number(self.scalar(a), number);
        self.compare(comparison, a, b)
    }

    fn compare_to_float(
        &mut self,
        comparison: Comparison,
        a: Self::Value,
        number: f64,
    ) -> Self::Value {
        let b = self.literal(Literal::float(self.scalar(a), number));
        self.compare(comparison, a, b)
    }

    fn select(&mut self, condition: Self::Value, a: Self::Value, b: Self::Value) -> Self::Value {
        match self.known_truth(condition) {
            Some(false) => b,
            None if a != b && (self.known(a).is_none() || self.known(a) != self.known(b)) => {
                self.pick(condition, a, b)
            }
            _ => a,
        }
    }

    fn select_all(
        &mut self,
        condition: Self::Value,
        a: &[Self::Value],
        b: &[Self::Value],
    ) -> Vec<Self::Value> {
        a.iter().zip(b).map(|(&a, &b)| self.select(condition, a, b)).collect()
    }

    fn convert(&mut self, value: Self::Value, to: Scalar) -> Self::Value {
        let from = self.scalar(value);
        match self.known(value) {
            _ if from == to => value,
            _ if to == Scalar::Bool => self.compare_to(Comparison::Ne, value, 0),
            Some(known) if to.is_float() || !from.is_float() => self.literal(in_slot(known, to)),
            _ => self.cast(value, to),
        }
    }

    fn fail_if(&mut self, condition: Self::Value, fault: Fault) {
        if self.known_truth(condition) != Some(false) {
            self.fail_when(condition, fault);
        }
    }

    /// Fails if both hold. The second is computed only if the first can.
    fn fail_if_also(
        &mut self,
        is_active: Self::Value,
        fault: Fault,
        condition: impl FnOnce(&mut Self) -> Self::Value,
    ) {
        if self.known_truth(is_active) != Some(false) {
            let condition = condition(self);
            let both = self.and(is_active, condition);
            self.fail_if(both, fault);
        }
    }
}

impl<T: Target> Logic for T {}
