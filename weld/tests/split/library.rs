//! Plain functions of integers, and their annotations.

use std::time::Duration;

use weld::split::{Function, Number, Split};
use weld::{MergeOp, Object, Type, parse_type};

pub fn mix(a: &[i64], b: &[i64]) -> Vec<i64> {
    a.iter().zip(b).map(|(a, b)| (a * 3 + b) % 1009).collect()
}

pub fn shift(numbers: &mut [i64], by: i64) {
    numbers.iter_mut().for_each(|number| *number = (*number + by) % 1009);
}

pub fn multiples(numbers: &[i64], of: i64) -> Vec<i64> {
    numbers.iter().copied().filter(|number| number % of == 0).collect()
}

/// The sum of the numbers around each.
pub fn smooth(numbers: &[i64], reach: usize) -> Vec<i64> {
    let around = |at: usize| &numbers[at.saturating_sub(reach)..numbers.len().min(at + reach + 1)];
    (0..numbers.len()).map(|at| around(at).iter().sum::<i64>() % 1009).collect()
}

pub fn sort_rows(matrix: &mut [i64], columns: usize) {
    matrix.chunks_mut(columns).for_each(<[i64]>::sort_unstable);
}

pub fn sum_down(matrix: &mut [i64], rows: usize) {
    let columns = matrix.len() / rows;
    (columns..matrix.len()).for_each(|at| matrix[at] = (matrix[at] + matrix[at - columns]) % 1009);
}

pub struct Annotated {
    pub mix: Function,
    pub shift: Function,
    pub multiples: Function,
    pub smooth: Function,
    pub sort_rows: Function,
    pub sum_down: Function,
    pub total: Function,
}

pub fn vector() -> Type {
    parse_type("vec[i64]").unwrap()
}

fn only(numbers: Vec<i64>) -> Vec<Object<'static>> {
    vec![Object::from_vec(numbers)]
}

/// With no overhead, so that short inputs are cut too.
pub fn annotated() -> Annotated {
    let any = || Split::array().generic();
    let whole = Split::broadcast;
    let of_second = [Number::Argument(1)];
    let [mix, shift, multiples, smooth, sort_rows, sum_down, total] = [
        Function::new("mix", |it| Ok(only(mix(it.get(0)?, it.get(1)?))))
            .takes(any())
            .takes(any())
            .gives(vector(), any()),
        Function::new("shift", |it| {
            shift(it.get_mut(0)?, it.get(1)?);
            Ok(Vec::new())
        })
        .changes(any())
        .takes(whole()),
        Function::new("multiples", |it| Ok(only(multiples(it.get(0)?, it.get(1)?))))
            .takes(Split::array())
            .takes(whole())
            .gives(vector(), Split::array().of_unknown_length()),
        Function::new("smooth", |it| Ok(only(smooth(it.get(0)?, it.get::<i64>(1)? as usize))))
            .takes(Split::array())
            .takes(whole())
            .gives(vector(), Split::array())
            .halo(Number::Argument(1)),
        Function::new("sort_rows", |it| {
            sort_rows(it.get_mut(0)?, it.get::<i64>(1)? as usize);
            Ok(Vec::new())
        })
        .changes(Split::matrix(&of_second, 0))
        .takes(whole()),
        Function::new("sum_down", |it| {
            sum_down(it.get_mut(0)?, it.get::<i64>(1)? as usize);
            Ok(Vec::new())
        })
        .changes(Split::matrix(&of_second, 1))
        .takes(whole()),
        Function::new("total", |it| {
            Ok(vec![Object::new(it.get::<&[i64]>(0)?.iter().sum::<i64>())])
        })
        .takes(any())
        .gives(parse_type("i64").unwrap(), Split::reduction(MergeOp::Add)),
    ]
    .map(|function| function.overhead(Duration::ZERO));
    Annotated { mix, shift, multiples, smooth, sort_rows, sum_down, total }
}
