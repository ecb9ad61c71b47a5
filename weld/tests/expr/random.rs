//! Seeded random pipelines, against plain Rust.

use std::collections::HashMap;

use fastrand::Rng;
use weld::builders::{build, vecbuilder};
use weld::{Expr, Lazy, MergeOp, range};

/// A formula over an element, and over the results of its earlier lines.
#[derive(Clone, Debug)]
struct Formula(Vec<(u8, usize, usize, i64)>);

impl Formula {
    fn new(rng: &mut Rng) -> Formula {
        let line = |line| (rng.u8(..8), rng.usize(..=line), rng.usize(..=line), rng.i64(-9..9));
        let lines = (0..4).map(line);
        Formula(lines.collect())
    }

    fn lazy<'a>(&self, x: Expr<'a, i64>) -> Expr<'a, i64> {
        let mut values = vec![x];
        for &(op, a, b, number) in &self.0 {
            let (a, b) = (values[a], values[b]);
            values.push(match op {
                0 => a + b,
                1 => number - a,
                2 => a * b,
                3 => b.ne(0).if_else(|| a / b, || number),
                4 => a ^ number,
                5 => a.max(b).abs(),
                6 => a.cast::<i8>().cast(),
                _ => a.lt(number).if_else(|| range(0, a & 3).map(|i| i * b).sum(), || a),
            });
        }
        values[3] + values[4]
    }

    fn plain(&self, x: i64) -> i64 {
        let mut values = vec![x];
        for &(op, a, b, number) in &self.0 {
            let (a, b) = (values[a], values[b]);
            values.push(match op {
                0 => a.wrapping_add(b),
                1 => number.wrapping_sub(a),
                2 => a.wrapping_mul(b),
                3 if b == 0 => number,
                3 => a.wrapping_div(b),
                4 => a ^ number,
                5 => a.max(b).wrapping_abs(),
                6 => (a as i8).into(),
                _ if a < number => total((0..a & 3).map(|i| i.wrapping_mul(b))),
                _ => a,
            });
        }
        values[3].wrapping_add(values[4])
    }
}

fn total(numbers: impl Iterator<Item = i64>) -> i64 {
    numbers.fold(0, i64::wrapping_add)
}

type Both<'a> = (Lazy<'a, Vec<i64>>, Vec<i64>);

fn step<'a>(rng: &mut Rng, (lazy, plain): &Both<'a>, other: &Both<'a>) -> Both<'a> {
    let (f, xs) = (Formula::new(rng), plain.iter().copied());
    match rng.u8(..12) {
        0 | 1 => (lazy.map(|x| f.lazy(x)), xs.map(|x| f.plain(x)).collect()),
        2 => {
            (lazy.filter(|x| (f.lazy(x) & 3).ne(0)), xs.filter(|&x| f.plain(x) & 3 != 0).collect())
        }
        3 => (
            lazy.flat_map(|x| range(0, f.lazy(x) & 3).map(|i| x ^ i)),
            xs.flat_map(|x| (0..f.plain(x) & 3).map(move |i| x ^ i)).collect(),
        ),
        4 => (lazy.enumerate().map(|(i, x)| i ^ x), (0..).zip(xs).map(|(i, x)| i ^ x).collect()),
        5 => {
            let count = lazy.len().min(other.0.len());
            let pairs = lazy.slice(0, &count).zip(other.0.slice(0, &count));
            (pairs.map(|(x, y)| x ^ y), xs.zip(&other.1).map(|(x, y)| x ^ y).collect())
        }
        6 => (lazy.rev().chain(&other.0), xs.rev().chain(other.1.clone()).collect()),
        7 => {
            let mut sorted = plain.clone();
            sorted.sort_by_key(|&x| f.plain(x) % 7);
            (lazy.sort_by_key(|x| f.lazy(x) % 7), sorted)
        }
        8 => {
            let (sum, plain_sum) = (other.0.sum(), total(other.1.iter().copied()));
            (lazy.map(|x| x ^ &sum), xs.map(|x| x ^ plain_sum).collect())
        }
        9 => {
            let sums = other.0.map(|x| (x & 15, f.lazy(x))).aggregate(MergeOp::Add);
            let mut plain_sums = HashMap::new();
            for &x in &other.1 {
                let sum: &mut i64 = plain_sums.entry(x & 15).or_default();
                *sum = sum.wrapping_add(f.plain(x));
            }
            let find = |x| *plain_sums.get(&(x & 31)).unwrap_or(&x);
            (lazy.map(|x| sums.get_or(x & 31, x)), xs.map(find).collect())
        }
        10 => {
            let is_inside = |x: Expr<'a, i64>| x.ge(0) & x.lt(other.0.len());
            let find = |x| usize::try_from(x).ok().and_then(|at| other.1.get(at).copied());
            (
                lazy.map(|x| is_inside(x).if_else(|| other.0.get(x), || x)),
                xs.map(|x| find(x).unwrap_or(x)).collect(),
            )
        }
        _ => (
            build(vecbuilder(), |b| {
                lazy.fold(b, |b, x| x.gt(0).when(b.merge(x), |b| b.merge(f.lazy(x))))
            }),
            xs.flat_map(|x| [Some(x), (x > 0).then(|| f.plain(x))]).flatten().collect(),
        ),
    }
}

#[test]
fn pipelines_agree_with_iterators() {
    for seed in 0..120 {
        let mut rng = Rng::with_seed(seed);
        let len = rng.choice([0, 1, 9, 100, 1000]).unwrap();
        let data: Vec<i64> = (0..len).map(|_| rng.i64(-20..80)).collect();
        let mut all = vec![(Lazy::new(&data), data.clone())];
        for _ in 0..rng.usize(1..7) {
            let other = &all[rng.usize(..all.len())];
            all.push(step(&mut rng, &all[all.len() - 1], other));
        }
        let (last, any) = (&all[all.len() - 1], &all[rng.usize(..all.len())]);
        let sum = any.0.sum();
        let found =
            weld::evaluate((&last.0, &sum)).unwrap_or_else(|it| panic!("seed {seed}: {it}"));
        assert_eq!(found, (&last.1[..], total(any.1.iter().copied())), "seed {seed}");
    }
}
