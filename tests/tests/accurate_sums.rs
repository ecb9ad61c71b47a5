//! Mergers under `@(accurate: true)` against exact sums, in each way that a loop can run.

use fastrand::Rng;
use weld::{Context, Isa, Module, Options, Settings};

const MACROS: &str = "
    macro add(b, s) = for(s, b, |total, i, x| merge(total, x));
    macro total(s) = result(add(@(accurate: true) merger[T, +], s));
    macro upto(n) = rangeiter(0L, n, 1L);";

/// Each gives the sum of `xs`, some number of times. `zero` hides that the rows are alike.
const FORMS: [&str; 8] = [
    "[total(xs)]",
    "[total(filter(xs, |x| x != T(zero)))]",
    // The sort keeps the loop scalar.
    "[total(map(xs, |x| lookup(sort([x, x], |a, b| compare(a, b)), zero)))]",
    "map(upto(2L + zero), |row| total(slice(xs, row * zero, -1L)))",
    "map(upto(65L), |row| total(slice(xs, row * zero, -1L)))",
    "map(upto(65L), |row| total(map(xs, |x| x + T(row * zero))))",
    "[result(for(upto(len(xs)), @(accurate: true) merger[T, +], |b, i, k| add(b, slice(xs, k, 1L + zero))))]",
    "[result(add(@(accurate: true) merger[{i32, {T, f64}}, +], map(xs, |x| {1, {x, 1.0}}))).$1.$0]",
];

/// Checks the sums that each form gives for each input, which must not depend on the threads.
fn check(float: &str, inputs: &[Vec<f64>], is_right: impl Fn(&[f64], f64) -> bool) {
    for (isa, form) in Isa::available().into_iter().flat_map(|isa| FORMS.map(|it| (isa, it))) {
        let text = format!(
            "{MACROS} |wide: vec[f64], zero: i64| let xs = map(wide, |x| T(x)); map({form}, |x| f64(x))"
        );
        let options = Options::new().isa(isa);
        let module = Module::compile_with(&text.replace('T', float), &options).unwrap();
        for xs in inputs {
            let [alone, shared] = [1, 3].map(|threads| {
                let settings = Settings { threads: Some(threads), ..Settings::default() };
                let context = Context::with_settings(settings);
                module.run::<&[f64]>(&context, (&xs[..], 0i64)).unwrap().to_vec()
            });
            let place = format!("{isa}: {form} of {} {float}", xs.len());
            assert!(is_right(xs, alone[0]), "{place} is not {}", alone[0]);
            let is_same = |sum: &f64| format!("{sum:?}") == format!("{:?}", alone[0]);
            assert!(alone.iter().chain(&shared).all(is_same), "{place} varies");
        }
    }
}

#[test]
fn the_error_does_not_grow_with_the_length() {
    // All terms are multiples of its inverse, so integers add them exactly.
    const SCALE: f64 = (1u128 << 80) as f64;
    let mut rng = Rng::with_seed(1);
    let tenths = [1_001, 100_003].map(|len| vec![0.1; len]);
    let spread = (0..100_003).map(|_| (rng.f64() * 40.0 - 20.0).exp2()).collect();
    let inputs = [&tenths[..], &[spread]].concat();
    let exact = |xs: &[f64], round: fn(f64) -> f64| {
        xs.iter().map(|&x| (round(x) * SCALE) as i128).sum::<i128>() as f64 / SCALE
    };
    check("f64", &inputs, |xs, sum| sum.to_bits().abs_diff(exact(xs, |x| x).to_bits()) <= 2);
    check("f32", &inputs, |xs, sum| sum as f32 == exact(xs, |x| f64::from(x as f32)) as f32);
}

#[test]
fn infinities_and_zeros_are_those_of_plain_addition() {
    let (infinity, huge) = (f64::INFINITY, f64::MAX);
    let odd =
        [[infinity, 1.0], [1.0, -infinity], [infinity, -infinity], [f64::NAN, 1.0], [huge; 2]];
    let among_halves = odd.map(|[first, second]| {
        let mut xs = vec![0.5; 300];
        (xs[3], xs[131]) = (first, second);
        xs
    });
    let inputs = [&among_halves[..], &[vec![], vec![-0.0; 100]]].concat();
    for float in ["f32", "f64"] {
        check(float, &inputs, |xs, sum| {
            format!("{sum:?}") == format!("{:?}", xs.iter().fold(0.0, |total, x| total + x))
        });
    }
}
