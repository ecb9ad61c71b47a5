//! Seeded random chains of calls and fragments, against the plain functions.

use fastrand::Rng;
use weld::{Context, Grain, Object, Settings};

use crate::library::{self, Annotated, annotated};
use crate::{apply, call};

/// A lazy vector, and what it must come to.
type Pair = (Object<'static>, Vec<i64>);

fn number(value: usize) -> Object<'static> {
    Object::new(value as i64)
}

fn next(rng: &mut Rng, all: &Annotated, earlier: &[Pair]) -> Pair {
    let from = if rng.u8(..4) > 0 { earlier.len() - 1 } else { rng.usize(..earlier.len()) };
    let (lazy, mut plain) = earlier[from].clone();
    let alike = earlier.iter().filter(|it| it.1.len() == plain.len());
    let (other, other_plain) = rng.choice(alike.collect::<Vec<_>>()).expect("it is like itself");
    let divisors = (1..8).filter(|it| plain.len() % it == 0);
    let (divisor, small) = (rng.choice(divisors.collect::<Vec<_>>()).unwrap(), rng.usize(1..5));
    // Few numbers or none are multiples of a large one, which leaves pieces empty.
    let of = rng.choice([1, 2, 3, 50, 2000]).unwrap();
    let lazy = match rng.u8(..12) {
        0 | 1 => return (call(&all.mix, [&lazy, other]), library::mix(&plain, other_plain)),
        2 => {
            return (
                call(&all.multiples, [&lazy, &number(of)]),
                library::multiples(&plain, of as i64),
            );
        }
        3 => return (call(&all.smooth, [&lazy, &number(small)]), library::smooth(&plain, small)),
        4 => {
            library::shift(&mut plain, small as i64);
            call(&all.shift, [&lazy, &number(small)])
        }
        5 => {
            library::shift(&mut plain, other_plain.iter().sum());
            call(&all.shift, [&lazy, &call(&all.total, [other])])
        }
        6 => {
            library::sort_rows(&mut plain, divisor);
            call(&all.sort_rows, [&lazy, &number(divisor)])
        }
        7 => {
            library::sum_down(&mut plain, divisor);
            call(&all.sum_down, [&lazy, &number(divisor)])
        }
        8 => {
            plain = library::mix(&plain, other_plain);
            apply("|a, b| map(zip(a, b), |e| (e.$0 * 3L + e.$1) % 1009L)", [&lazy, other])
        }
        9 => {
            plain = library::multiples(&plain, of as i64);
            apply("|v, of| filter(v, |e| e % of == 0L)", [&lazy, &number(of)])
        }
        10 => {
            plain = plain.iter().zip(0..).map(|(it, at)| (it + at) % 1009).collect();
            apply(
                "|v| result(for(v, vecbuilder[i64], |b, i, e| merge(b, (e + i) % 1009L)))",
                [&lazy],
            )
        }
        _ => {
            library::shift(&mut plain, other_plain.iter().sum());
            apply("|v, by| map(v, |e| (e + by) % 1009L)", [&lazy, &apply("|v| sum(v)", [other])])
        }
    };
    (lazy, plain)
}

#[test]
fn chains_agree_with_the_plain_calls() {
    let (all, mut long_stages, seeds) = (annotated(), 0, 0..600);
    for seed in seeds.clone() {
        let mut rng = Rng::with_seed(seed);
        let len = rng.choice([0, 1, 2, 12, 60, 61, 420, 997]).unwrap();
        let data = |rng: &mut Rng| {
            let plain: Vec<_> = (0..len).map(|_| rng.i64(0..1009)).collect();
            (Object::from_vec(plain.clone()), plain)
        };
        let mut pairs = vec![data(&mut rng), data(&mut rng)];
        for _ in 0..rng.usize(1..12) {
            pairs.push(next(&mut rng, &all, &pairs));
        }
        let last = pairs.pop();
        pairs.retain(|_| rng.u8(..4) == 0);
        pairs.extend(last);

        let objects = || pairs.iter().map(|pair| &pair.0);
        let report = Object::explain_all(objects()).unwrap();
        long_stages += usize::from(report.pipelines.iter().any(|stage| stage.steps.len() > 2));
        let (threads, grain) = (Some(rng.usize(1..4)), Grain::tiny(rng.u64(..)));
        let context = Context::with_settings(Settings { threads, grain, memory_limit: None });
        let values = Object::evaluate_all_in(objects(), &context);
        let values = values.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{report}"));
        for (value, (_, plain)) in values.iter().zip(&pairs) {
            assert_eq!(value.get::<&[i64]>().unwrap(), plain, "seed {seed}:\n{report}");
        }
    }
    assert!(long_stages > seeds.count() / 4, "only {long_stages} had a stage of three steps");
}
