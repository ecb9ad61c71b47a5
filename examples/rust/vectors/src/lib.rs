//! Arithmetic on vectors. Each function describes its work, and computes nothing.

use weld::Lazy;

pub type Vector<'a> = Lazy<'a, Vec<f64>>;

/// The products of the elements at equal positions.
pub fn multiply<'a>(left: &Vector<'a>, right: &Vector<'a>) -> Vector<'a> {
    left.zip(right).map(|(x, y)| x * y)
}

pub fn scale<'a>(vector: &Vector<'a>, factor: f64) -> Vector<'a> {
    vector.map(|x| factor * x)
}

/// The elements that are not less than `least`.
pub fn at_least<'a>(vector: &Vector<'a>, least: f64) -> Vector<'a> {
    vector.filter(|x| x.ge(least))
}
