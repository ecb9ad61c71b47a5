//! Whether two values are the same, but for what the language leaves open: the order of a
//! dictionary, the bits of a NaN, and where a tolerance is given, the last bits of a float.

use std::cmp::Ordering;

use weld_data::{Literal, Value};
use weld_ir::eval;

/// How far apart two floats may be.
#[derive(Clone, Copy, Debug)]
pub enum Tolerance {
    /// Even the signs of zeros are the same.
    Exact,
    Ulps(u64),
    Relative(f64),
}

pub fn same(a: &Value, b: &Value, tolerance: Tolerance) -> bool {
    match (a, b) {
        (Value::Scalar(a), Value::Scalar(b)) => same_scalar(*a, *b, tolerance),
        (Value::Str(a), Value::Str(b)) => a == b,
        (Value::Vec(a), Value::Vec(b)) | (Value::Struct(a), Value::Struct(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b, tolerance))
        }
        (Value::Dict(a), Value::Dict(b)) => {
            let [a, b] = [a, b].map(|entries| sorted_by(entries, |entry| &entry.0));
            a.len() == b.len()
                && a.iter()
                    .zip(b)
                    .all(|(a, b)| same(&a.0, &b.0, Tolerance::Exact) && same(&a.1, &b.1, tolerance))
        }
        _ => false,
    }
}

/// Whether two vectors that hold no dictionaries have the same elements, in any order.
pub fn same_multiset(a: &Value, b: &Value, tolerance: Tolerance) -> bool {
    let (Value::Vec(a), Value::Vec(b)) = (a, b) else { return false };
    let [a, b] = [a, b].map(|items| sorted_by(items, |item| item));
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b, tolerance))
}

fn same_scalar(a: Literal, b: Literal, tolerance: Tolerance) -> bool {
    let (Some(x), Some(y)) = (a.as_float(), b.as_float()) else { return a == b };
    a.scalar() == b.scalar()
        && match tolerance {
            _ if x.is_nan() || y.is_nan() => x.is_nan() && y.is_nan(),
            _ if a == b => true,
            Tolerance::Exact => false,
            Tolerance::Ulps(ulps) => rank(a).abs_diff(rank(b)) <= ulps,
            Tolerance::Relative(share) => {
                (x - y).is_finite() && (x - y).abs() <= share * x.abs().max(y.abs())
            }
        }
}

/// How many floats above zero `x` lies.
fn rank(x: Literal) -> i64 {
    let sign = 1 << (8 * x.scalar().size() - 1);
    let magnitude = (x.bits() & !sign) as i64;
    if x.bits() & sign == 0 { magnitude } else { -magnitude }
}

fn sorted_by<T>(items: &[T], key: impl Fn(&T) -> &Value) -> Vec<&T> {
    let mut sorted: Vec<_> = items.iter().collect();
    sorted.sort_by(|a, b| order(key(a), key(b)));
    sorted
}

fn order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Scalar(a), Value::Scalar(b)) => eval::order(*a, *b),
        (Value::Str(a), Value::Str(b)) => a.cmp(b),
        (Value::Vec(a), Value::Vec(b)) | (Value::Struct(a), Value::Struct(b)) => {
            let decided = a.iter().zip(b).map(|(a, b)| order(a, b)).find(|order| order.is_ne());
            decided.unwrap_or(a.len().cmp(&b.len()))
        }
        _ => Ordering::Equal,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_exact_but_for_the_bits_of_a_nan() {
        let exact = |a: f64, b: f64| same(&a.into(), &b.into(), Tolerance::Exact);
        assert!(exact(f64::NAN, -f64::NAN));
        assert!(!exact(0.0, -0.0) && !exact(1.0, 1f64.next_up()) && !exact(1.0, f64::NAN));
    }

    #[test]
    fn a_tolerance_has_an_edge() {
        let near = |a: f32, b: f32, tolerance| same(&a.into(), &b.into(), tolerance);
        assert!(near(-1.0, (-1f32).next_down(), Tolerance::Ulps(1)));
        assert!(!near(1.0, 1f32.next_up().next_up(), Tolerance::Ulps(1)));
        assert!(near(100.0, 101.0, Tolerance::Relative(0.01)));
        assert!(!near(100.0, f32::INFINITY, Tolerance::Relative(0.01)));
    }

    #[test]
    fn only_dictionaries_are_unordered() {
        let dict = |entries: [(i32, i32); 2]| {
            Value::Dict(entries.map(|(key, value)| (key.into(), value.into())).into())
        };
        assert!(same(&dict([(1, 5), (2, 6)]), &dict([(2, 6), (1, 5)]), Tolerance::Exact));
        assert!(!same(&dict([(1, 5), (2, 6)]), &dict([(2, 5), (1, 6)]), Tolerance::Exact));
        let [a, b] = [[1, 2], [2, 1]].map(|items| Value::Vec(items.map(Value::from).into()));
        assert!(!same(&a, &b, Tolerance::Exact) && same_multiset(&a, &b, Tolerance::Exact));
    }
}
