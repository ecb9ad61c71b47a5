//! The math functions against the C library's, on seeded random and edge arguments.

use std::f64::consts::{FRAC_PI_2, LN_2, SQRT_2};

use fastrand::Rng;
use weld::{Context, Isa, Module, Options, Value};
use weld_data::{Literal, Scalar};
use weld_ir::{BinaryOp, MathFn, UnaryOp, eval};
use weld_tests::compare::{Tolerance, same};
use weld_tests::searched_seeds;

const SAMPLES: usize = 1_000;

/// Where a formula changes, or a result leaves the range of a precision.
const EDGES: [f64; 26] = [
    0.0,
    0.5,
    0.75,
    0.875,
    1.0,
    SQRT_2,
    1.5,
    2.0,
    2.25,
    3.0,
    4.0,
    6.0,
    87.33654,
    88.72284,
    89.41599,
    103.97208,
    708.3964185322641,
    709.782712893384,
    710.4758600739439,
    745.1332191019411,
    131072.0,
    (1u64 << 40) as f64,
    f64::MIN_POSITIVE,
    f32::MIN_POSITIVE as f64,
    f64::MAX,
    f32::MAX as f64,
];

/// `x` in this precision, moved by some of its last places.
fn nudged(scalar: Scalar, x: f64, places: i32) -> f64 {
    match scalar {
        Scalar::F32 => f32::from_bits((x as f32).to_bits().wrapping_add_signed(places)).into(),
        _ => f64::from_bits(x.to_bits().wrapping_add_signed(places.into())),
    }
}

/// Shuffled, so that ordinary and odd arguments share registers. Each is followed by its negative.
fn arguments(scalar: Scalar, rng: &mut Rng) -> Vec<f64> {
    let mut sizes = vec![f64::INFINITY, f64::NAN];
    sizes.extend(EDGES.iter().flat_map(|&edge| (-3..=3).map(move |by| nudged(scalar, edge, by))));
    for _ in 0..SAMPLES {
        let whole = (rng.f64() * 42.0).exp2().floor();
        let drawn = [
            rng.f64(),
            rng.f64() * 8.0,
            rng.f64() * 800.0,
            (rng.f64() * 100.0 - 50.0).exp2(),
            1.0 + (rng.f64() - 0.5) / whole,
            whole * FRAC_PI_2,
            (whole + 0.5) * LN_2,
            f64::from_bits(rng.u64(..) >> rng.u32(..13)),
            f32::from_bits(rng.u32(..) >> rng.u32(..10)).into(),
        ];
        sizes.extend(drawn.map(|x| nudged(scalar, x, rng.i32(-1..=1))));
    }
    rng.shuffle(&mut sizes);
    sizes.into_iter().flat_map(|size| [size, -size]).collect()
}

/// Compiles the function as a map of `body`, which calls it `F`, and gives a way to run that.
fn compile(
    function: MathFn,
    scalar: Scalar,
    isa: Isa,
    body: &str,
) -> impl Fn(&[f64]) -> Vec<f64> + use<> {
    let text = format!("|xs: vec[f64]| map(xs, |wide| let x = T(wide); f64({body}))");
    let text = text.replace('F', function.name()).replace('T', &scalar.to_string());
    let module = Module::compile_with(&text, &Options::new().isa(isa)).unwrap();
    move |xs| module.run::<&[f64]>(&Context::new(), (xs,)).unwrap().to_vec()
}

fn each_function(mut check: impl FnMut(MathFn, Scalar, Isa)) {
    for isa in Isa::available() {
        for function in MathFn::ALL {
            check(function, Scalar::F32, isa);
            check(function, Scalar::F64, isa);
        }
    }
}

fn is_identical(a: f64, b: f64) -> bool {
    same(&a.into(), &b.into(), Tolerance::Exact)
}

fn are_identical(a: &[f64], b: &[f64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| is_identical(a, b))
}

fn is_from_glibc(function: MathFn, scalar: Scalar, isa: Isa) -> bool {
    use MathFn::*;
    matches!(function, Log1p | Expm1 | Log2 | Exp2 | Cbrt | Asinh | Acosh | Atanh | Erfc)
        || isa == Isa::Baseline
        || (function, scalar, isa) == (MathFn::Erf, Scalar::F64, Isa::Avx2)
}

/// How many floats may lie between a result and the C library's, which has errors of its own.
fn tolerance(function: MathFn, scalar: Scalar, isa: Isa) -> u64 {
    match function {
        MathFn::Sqrt => 0,
        _ if is_from_glibc(function, scalar, isa) => 4,
        MathFn::Tan => 3,
        MathFn::Sinh | MathFn::Cosh | MathFn::Tanh | MathFn::Log10 => 2,
        _ => 1,
    }
}

#[test]
fn values_are_near_those_of_the_c_library() {
    use MathFn::*;
    each_function(|function, scalar, isa| {
        let run = compile(function, scalar, isa, "F(x)");
        for seed in searched_seeds(1) {
            let xs = arguments(scalar, &mut Rng::with_seed(seed));
            let ys = run(&xs);
            for (&x, &y) in xs.iter().zip(&ys) {
                let exact = eval::math(function, x.into()).as_float().unwrap();
                let is_special = x == 0.0
                    || x.is_infinite()
                    || (x.abs() == 1.0 && (exact == 0.0 || exact.is_infinite()));
                let tolerance = match is_special {
                    true => Tolerance::Exact,
                    false => Tolerance::Ulps(tolerance(function, scalar, isa)),
                };
                let [expected, found] =
                    [exact, y].map(|it| Value::Scalar(Literal::float(scalar, it)));
                let is_bounded = matches!(function, Sin | Cos | Tanh | Erf);
                assert!(
                    same(&expected, &found, tolerance) && !(is_bounded && y.abs() > 1.0),
                    "{isa}: {function:?} of the {scalar} {x:e} is {exact:e}, not {y:e}"
                );
            }
            for (x, pair) in xs.iter().step_by(2).zip(ys.chunks(2)) {
                let is_symmetric = match function {
                    Exp | Log | Log10 | Sqrt | Acos => true,
                    // glibc's vector routines promise none.
                    _ if is_from_glibc(function, scalar, isa) => true,
                    Cos | Cosh => is_identical(pair[0], pair[1]),
                    _ => is_identical(pair[0], -pair[1]),
                };
                assert!(is_symmetric, "{isa}: {function:?} of the {scalar} ±{x:e} is {pair:?}");
            }
        }
    });
}

#[test]
fn powers_of_the_base_are_exact() {
    each_function(|function, scalar, isa| {
        let (twos, tens) =
            if scalar == Scalar::F32 { (-149..=127, -37..=38) } else { (-1074..=1023, -307..=308) };
        let twos = twos.map(|n| (f64::from(n), f64::from(n).exp2()));
        let (xs, expected): (Vec<_>, Vec<_>) = match function {
            MathFn::Exp2 => twos.unzip(),
            MathFn::Log2 => twos.map(|(n, power)| (power, n)).unzip(),
            MathFn::Log10 => {
                tens.map(|n| (format!("1e{n}").parse::<f64>().unwrap(), f64::from(n))).unzip()
            }
            _ => return,
        };
        assert_eq!(compile(function, scalar, isa, "F(x)")(&xs), expected, "{isa}, {scalar}");
    });
}

/// Checks `body`, in which `x` and `y` have the type `scalar`, on all these pairs at each level.
fn check_pairs(
    body: &str,
    scalar: Scalar,
    pairs: &[(Literal, Literal)],
    is_right: impl Fn(Literal, Literal, Literal) -> bool,
) {
    // The casts to and from these keep every value, and the sign of a NaN.
    let (wide, read): (_, fn(Literal) -> u64) = match scalar.is_float() {
        true => (Scalar::F64, |x| eval::cast(x, Scalar::F64).bits()),
        false => (Scalar::U64, |x| eval::cast(x, Scalar::U64).bits()),
    };
    let (xs, ys): (Vec<_>, Vec<_>) = pairs.iter().map(|&(x, y)| (read(x), read(y))).unzip();
    let text = format!(
        "|xs: vec[{wide}], ys: vec[{wide}]|
           map(zip(xs, ys), |p| let x = {scalar}(p.$0); let y = {scalar}(p.$1); {wide}({body}))"
    );
    for isa in Isa::available() {
        let module = Module::compile_with(&text, &Options::new().isa(isa)).unwrap();
        let context = Context::new();
        let found: Vec<Literal> = if scalar.is_float() {
            let [xs, ys] =
                [&xs, &ys].map(|it| Vec::from_iter(it.iter().copied().map(f64::from_bits)));
            let found = module.run::<&[f64]>(&context, (&xs[..], &ys[..]));
            found.unwrap().iter().map(|&it| it.into()).collect()
        } else {
            let found = module.run::<&[u64]>(&context, (&xs[..], &ys[..]));
            found.unwrap().iter().map(|&it| it.into()).collect()
        };
        assert_eq!(found.len(), pairs.len());
        for (&(x, y), found) in pairs.iter().zip(found) {
            let found = eval::cast(found, scalar);
            assert!(is_right(x, y, found), "{isa}: {body} of {x:?} and {y:?} is not {found:?}");
        }
    }
}

/// Every pair of special values, and then random ones.
fn float_pairs(scalar: Scalar, seed: u64) -> Vec<(Literal, Literal)> {
    let special =
        [0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 5e-324, 1e-45, 3e38, 1e308, f64::INFINITY, f64::NAN];
    let special = special.map(|x| [x, -x]).concat();
    let rng = &mut Rng::with_seed(seed);
    let (xs, mut ys) = (arguments(scalar, rng), arguments(scalar, rng));
    rng.shuffle(&mut ys);
    let pairs = special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y)));
    let literal = |x| Literal::float(scalar, x);
    pairs.chain(xs.into_iter().zip(ys)).map(|(x, y)| (literal(x), literal(y))).collect()
}

#[test]
fn functions_of_two_arguments_are_near_those_of_the_c_library() {
    for (scalar, seed) in searched_seeds(1).flat_map(|it| [(Scalar::F32, it), (Scalar::F64, it)]) {
        let pairs = float_pairs(scalar, seed);
        for op in BinaryOp::CALLS.into_iter().filter(|op| op.is_math()) {
            check_pairs(&format!("{}(x, y)", op.spelling()), scalar, &pairs, |x, y, found| {
                let is_special =
                    |it: Literal| it.as_float().is_some_and(|it| it == 0.0 || !it.is_finite());
                let tolerance = match is_special(x) || is_special(y) {
                    true => Tolerance::Exact,
                    false => Tolerance::Ulps(4),
                };
                same(
                    &Value::Scalar(eval::binary(op, x, y).unwrap()),
                    &Value::Scalar(found),
                    tolerance,
                )
            });
        }
    }
}

#[test]
fn signs_and_whole_numbers_are_exact() {
    for scalar in [Scalar::F32, Scalar::F64] {
        let pairs = float_pairs(scalar, 1);
        for op in UnaryOp::CALLS.into_iter().chain([UnaryOp::Neg]) {
            let body = format!("{}(x)", op.spelling());
            check_pairs(&body, scalar, &pairs, |x, _, found| {
                // The payload of a NaN is left open.
                let [found, expected] =
                    [found, eval::unary(op, x)].map(|it| it.as_float().unwrap());
                is_identical(found, expected)
                    && found.is_sign_negative() == expected.is_sign_negative()
            });
        }
        check_pairs("copysign(x, y)", scalar, &pairs, |x, y, found| {
            eval::binary(BinaryOp::CopySign, x, y) == Ok(found)
        });
    }
}

#[test]
fn integers_shift_by_any_count() {
    for scalar in Scalar::ALL.into_iter().filter(|scalar| scalar.is_integer()) {
        let numbers = (-2..=66).chain([256, 1 << 32]).map(|n| Literal::number(scalar, n));
        let numbers: Vec<_> = numbers.chain([scalar.least(), scalar.greatest()]).collect();
        let pairs = numbers.iter().flat_map(|&x| numbers.iter().map(move |&y| (x, y)));
        let pairs: Vec<_> = pairs.collect();
        for op in [BinaryOp::Shl, BinaryOp::Shr] {
            check_pairs(&format!("{}(x, y)", op.spelling()), scalar, &pairs, |x, y, found| {
                eval::binary(op, x, y) == Ok(found)
            });
        }
        check_pairs("abs(x)", scalar, &pairs, |x, _, found| found == eval::unary(UnaryOp::Abs, x));
    }
}

#[test]
fn a_value_does_not_depend_on_its_position() {
    // A vector of each row's own keeps the loop scalar.
    let scalar_code = "lookup(sort([F(x), F(x)], |a, b| compare(a, b)), 0L)";
    // Its value changes only in the first round, but that keeps the call inside.
    let inner_loop =
        "iterate({x, 0}, |s| {{select(s.$1 == 0, F(s.$0), s.$0), s.$1 + 1}, s.$1 < 1}).$0";
    each_function(|function, scalar, isa| {
        let xs = arguments(scalar, &mut Rng::with_seed(1));
        let plain = compile(function, scalar, isa, "F(x)");
        let expected = plain(&xs);
        let check = |how: &str, expected: &[f64], found: Vec<f64>| {
            let agrees = are_identical(expected, &found);
            assert!(agrees, "{isa}: {function:?} of {scalar} differs {how}");
        };
        check("among other neighbours", &expected[3..], plain(&xs[3..]));
        check("in the last rows", &expected[..3], plain(&xs[..3]));
        let (xs, expected) = (&xs[..2_000], &expected[..2_000]);
        check("in an inner loop", expected, compile(function, scalar, isa, inner_loop)(xs));
        check("in scalar code", expected, compile(function, scalar, isa, scalar_code)(xs));
    });
}

#[test]
fn a_chain_of_calls_equals_its_steps() {
    // Longer bodies take fewer registers at a time.
    const ROUNDS: [usize; 3] = [2, 7, 60];
    let step = "let x = erf(sin(x * T(1000000)) + F(x * x));";
    for isa in Isa::available() {
        for scalar in [Scalar::F32, Scalar::F64] {
            let xs = &arguments(scalar, &mut Rng::with_seed(2))[..1_001];
            let chain = |rounds| compile(MathFn::Log, scalar, isa, &(step.repeat(rounds) + "x"));
            let once = chain(1);
            for rounds in ROUNDS {
                let expected = (0..rounds).fold(xs.to_vec(), |xs, _| once(&xs));
                assert!(are_identical(&expected, &chain(rounds)(xs)), "{isa}, {scalar}, {rounds}");
            }
        }
    }
}
