//! Quotients and remainders of 64-bit integers, which vector code estimates with doubles.

use fastrand::Rng;
use weld::{Context, Isa, Module, Options};
use weld_tests::searched_seeds;

const ROWS: usize = 5_000;
const CONSTANTS: [i64; 9] =
    [1, 3, -7, 1_000, 86_400, -(1 << 40), (1 << 53) + 1, i64::MAX, i64::MIN];

/// Of any size and sign, and often next to a power of two.
fn number(rng: &mut Rng) -> i64 {
    let size = match rng.bool() {
        true => rng.i64(..) >> rng.u32(..64),
        false => (1i64 << rng.u32(..64)).wrapping_add(rng.i64(-2..=2)),
    };
    if rng.bool() { size } else { size.wrapping_neg() }
}

fn divisor(rng: &mut Rng) -> i64 {
    std::iter::repeat_with(|| number(rng)).find(|&number| number != 0).unwrap()
}

/// Often next to a multiple of the divisor, where an estimate is most easily off by one.
fn dividend(rng: &mut Rng, divisor: i64) -> i64 {
    let any = number(rng);
    let rest = [0, any.wrapping_rem(divisor), (any as u64 % divisor as u64) as i64][rng.usize(..3)];
    any.wrapping_sub(rest).wrapping_add(rng.i64(-1..=1))
}

/// Compiles divisions by `divisor`, which may use the row's `e.$1` or the argument `d`.
fn checker(isa: Isa, divisor: String) -> impl Fn(&mut Rng, &[i64]) {
    let text = format!(
        "|xs: vec[i64], ds: vec[i64], d: i64|
        {{map(zip(xs, ds), |e| e.$0 / {divisor}), map(zip(xs, ds), |e| e.$0 % {divisor}),
          map(zip(xs, ds), |e| u64(e.$0) / u64({divisor})),
          map(zip(xs, ds), |e| u64(e.$0) % u64({divisor}))}}"
    );
    let module = Module::compile_with(&text, &Options::new().isa(isa)).unwrap();
    move |rng, divisors| {
        let xs: Vec<_> = divisors.iter().map(|&divisor| dividend(rng, divisor)).collect();
        let context = Context::new();
        let found: (&[i64], &[i64], &[u64], &[u64]) =
            module.run(&context, (&xs, divisors, divisors[0])).unwrap();
        for (row, (&x, &d)) in xs.iter().zip(divisors).enumerate() {
            assert_eq!(
                (found.0[row], found.1[row], found.2[row], found.3[row]),
                (x.wrapping_div(d), x.wrapping_rem(d), x as u64 / d as u64, x as u64 % d as u64),
                "{isa}: {x} by {d}, as {divisor}"
            );
        }
    }
}

#[test]
fn divisors_that_vary_or_are_given_at_run_time() {
    for isa in Isa::available() {
        let [varying, uniform] = ["e.$1", "d"].map(|divisor| checker(isa, divisor.into()));
        for mut rng in searched_seeds(100).map(Rng::with_seed) {
            let divisors: Vec<_> = (0..ROWS + 1).map(|_| divisor(&mut rng)).collect();
            varying(&mut rng, &divisors);
            uniform(&mut rng, &[divisors[0]; ROWS]);
        }
    }
}

#[test]
fn constant_divisors() {
    for isa in Isa::available() {
        for constant in CONSTANTS {
            // The least number has no literal.
            let text = format!("({}L + {}L)", constant / 2, constant - constant / 2);
            checker(isa, text)(&mut Rng::with_seed(0), &[constant; ROWS]);
        }
    }
}
