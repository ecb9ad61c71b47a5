//! Seeded random index arithmetic: clamps, quotients, guards and views, which cut loops into runs.

use fastrand::Rng;
use weld::Value;
use weld_tests::compiled::Compiled;
use weld_tests::searched_seeds;

const PRELUDE: &str = "macro upto(n) = rangeiter(0L, n, 1L);
    macro data(n) = deserialize[vec[TYPE]](serialize(map(upto(n), |at| TYPE(at * 2654435761L % 11L % 4L))));
    |n: i64, w: i64, shift: i64, far: i64|
    let v = data(n);
    let word = slice(v, 3L, w % 5L);";

const LOOPS: [&str; 7] = [
    "map(upto(n), |i| VALUE)",
    "filter(map(upto(n), |i| VALUE), |x| x > TYPE(1))",
    "{sum(map(upto(n), |i| VALUE)), len(filter(upto(n), |i| CONDITION))}",
    "flatten(map(upto(4L + n % 5L), |y| map(upto(n / 3L), |i| VALUE + TYPE(y))))",
    "result(for(upto(n), vecmerger[TYPE, +](v), |b, i, _| if(CONDITION, merge(b, {INSIDE, VALUE}), b)))",
    "filter(upto(n), |i| slice(v, INDEX, len(word) + shift / 3L) == word || slice(v, i, 2L) != word && CONDITION)",
    "let wide = map(v, |x| f64(x) + 1.0); map(zip(nditer(wide, 1L, 0L, 1L, [n / 40L, w], [w + 1L, 1L]),
       nditer(v, shift, 0L, 1L, [w, 1L, n / 40L], [2L, 7L, shift])), |e| e.$0 * f64(e.$1))",
];

fn bound(rng: &mut Rng) -> String {
    rng.choice(["0L", "1L", "w", "(n - 1L)", "(n / 2L)", "shift", "far", "40L"]).unwrap().into()
}

fn index(rng: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return rng
            .choice(["i", "i", "(i + shift)", "(n - 1L - i)", "(i + far)", "(far - i)"])
            .unwrap()
            .into();
    }
    let (inner, bound) = (index(rng, depth - 1), bound(rng));
    match rng.u8(..11) {
        0 => format!("min({inner}, {bound})"),
        1 => format!("max({bound}, {inner})"),
        2 => format!("({inner} / {})", rng.choice(["w", "40L", "shift"]).unwrap()),
        3 => format!("({inner} % {})", rng.choice(["w", "40L", "n"]).unwrap()),
        4 => format!("({inner} / w * (w - 1L) + {inner} % w)"),
        5 => format!("if({}, {inner}, {})", condition(rng, depth - 1), index(rng, 0)),
        6 => format!("if({}, {bound}, {inner})", condition(rng, depth - 1)),
        7 => format!("({inner} * {}L)", rng.i64(2..6)),
        8 => format!("(-{inner})"),
        _ => format!("({inner} - {bound})"),
    }
}

fn condition(rng: &mut Rng, depth: u32) -> String {
    let mut sides = [index(rng, depth), bound(rng)];
    rng.shuffle(&mut sides);
    sides.join(rng.choice([" < ", " <= ", " > ", " >= ", " == ", " != "]).unwrap())
}

fn inside(rng: &mut Rng) -> String {
    let depth = rng.u32(..3);
    let index = index(rng, depth);
    if rng.u8(..8) == 0 { index } else { format!("max(0L, min({index}, n - 1L))") }
}

fn value(rng: &mut Rng) -> String {
    let depth = rng.u32(..3);
    let at = index(rng, depth);
    match rng.u8(..4) {
        0 => format!("if({at} >= 0L && {at} < n, lookup(v, {at}), TYPE({at} % 3L))"),
        1 => format!("if({}, lookup(v, {}), lookup(v, i))", condition(rng, depth), inside(rng)),
        2 => format!(
            "sum(map(rangeiter(-1L, 2L, 1L), |d| lookup(v, max(0L, min({at} + d, n - 1L)))))"
        ),
        _ => format!("(lookup(v, {}) - lookup(v, {}))", inside(rng), inside(rng)),
    }
}

#[test]
fn runs_agree_with_the_interpreter() {
    for mut rng in searched_seeds(120).map(Rng::with_seed) {
        let rng = &mut rng;
        let body = (rng.choice(LOOPS).unwrap())
            .replace("VALUE", &value(rng))
            .replace("CONDITION", &condition(rng, 1))
            .replace("INSIDE", &inside(rng))
            .replace("INDEX", &format!("max({}, -{}L)", index(rng, 1), u8::from(rng.u8(..8) == 0)));
        let ty = rng.choice(["u8", "i16", "i32", "i64", "f32", "f64"]).unwrap();
        let text = format!("{PRELUDE}\n{body}").replace("TYPE", ty);
        let far = rng.choice([i64::MAX - 70, i64::MIN + 70, -50, 9]).unwrap();
        let w = rng.choice([0, -7, 1, 3, 17, 17, 32, 33, 33, 70]).unwrap();
        Compiled::Varied
            .assert_agrees(&text, &[rng.i64(100..300), w, rng.i64(-3..5), far].map(Value::from));
    }
}

/// A costly branch runs on the rows that take it, a block at a time.
#[test]
fn compacted_branches_agree_with_the_interpreter() {
    let costly = "iterate({x, i % 5L}, |s| {{s.$0 * TYPE(3) - lookup(v, s.$1), s.$1 - 1L}, s.$1 > shift}).$0";
    let uses = [
        "{map(kept, |e| COSTLY), map(v, |x| x + x)}",
        "{sum(map(kept, |e| COSTLY)), len(kept)}",
        "tovec(result(for(kept, dictmerger[i64, TYPE, +], |b, _, e| merge(b, {e.$1 % 37L, COSTLY}))))",
        "flatten(map(zip(v, upto(n)), |e| let i = e.$1; if(CONDITION, [COSTLY, e.$0], [e.$0])))",
    ];
    for mut rng in searched_seeds(12).map(Rng::with_seed) {
        let body = format!(
            "let kept = filter(zip(v, upto(n)), |e| let i = e.$1; e.$0 > TYPE(w % 4L) || CONDITION); {}",
            rng.choice(uses).unwrap()
        );
        let body = body.replace("COSTLY", &format!("(let x = e.$0; let i = e.$1; {costly})"));
        let text = format!("{PRELUDE}\n{body}").replace("CONDITION", &condition(&mut rng, 0));
        let n = rng.choice([9, 1023, 1024, 1025, 3000]).unwrap();
        let args = [n, rng.i64(0..99), rng.i64(-1..4), 9].map(Value::from);
        Compiled::Varied
            .assert_agrees(&text.replace("TYPE", rng.choice(["u8", "i64", "f64"]).unwrap()), &args);
    }
}
