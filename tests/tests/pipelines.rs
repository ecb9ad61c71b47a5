//! Random pipelines over a few shared vectors. Programs that cover the whole language seldom have
//! loops that feed and overlap each other, so these are what puts fusion and hoisting to work.

use fastrand::Rng;
use weld_data::Value;
use weld_ir::{Host, InterpretError, interpret};
use weld_tests::compiled::Compiled;
use weld_tests::graph::Graph;
use weld_tests::streamed::Streamed;
use weld_tests::{Engine, Outcome, Run};

/// In these, `V` and `W` stand for a vector and `S` for a scalar in scope. `E` is any scalar
/// expression and `F` one that also sees `x`. `P` is a condition on `x`, and `B` a block that sees `x`
/// and gives a vector. `V` is the same vector throughout one form.
const VECTORS: &[&str] = &[
    "map(V, |x| F)",
    "map(V, |x| x + S)",
    "map(V, |x| x * x - S)",
    "filter(V, |x| P)",
    "filter(V, |x| x > 0L)",
    "map(zip(V, W), |e| let x = e.$0 - e.$1; F)",
    "map(zip(V, map(V, |x| F)), |e| e.$0 * 3L + e.$1)",
    "map(filter(zip(V, map(V, |x| F)), |e| e.$0 > 0L), |e| e.$1)",
    "map(rangeiter(0L, len(V), 1L), |x| lookup(V, x) + F)",
    "result(for(V, vecbuilder[i64], |b, i, x| merge(b, i + F)))",
    "result(for(V, vecbuilder[i64], |b, i, x| if(P, merge(b, F), merge(b, i))))",
    "result(for(V, vecbuilder[i64], |b, i, x| if(P, merge(merge(b, x), F), b)))",
    "result(for(W, for(V, vecbuilder[i64], |b, i, x| merge(b, x)), |b, i, x| merge(b, F)))",
    "result(for(V, vecmerger[i64, +](V), |b, i, x| merge(b, {i / 2L, F})))",
    "flatten(map(slice(V, 0L, 3L), |x| B))",
    "map(map(V, |x| B), |row| sum(row) + len(row))",
    "if(S > 1L, V, map(W, |x| F))",
    "sort(V, |p, q| let k = E; compare(p * k, q * k))",
    "[S, E, 2L]",
    "iterate({V, 0}, |s| {{map(s.$0, |x| F), s.$1 + 1}, s.$1 < 1}).$0",
    "map(tovec(result(for(V, groupbuilder[i64, i64], |b, i, x| merge(b, {x % 3L, F})))), |g|
       g.$0 + len(g.$1) * sum(filter(g.$1, |x| P))
         + result(for(g.$1, merger[i64, min], |b, i, x| merge(b, F))))",
    "(let r = result(for(V, {vecbuilder[i64], vecbuilder[i64]}, |b, i, x|
         if(P, {merge(merge(b.$0, x), i), merge(merge(b.$1, F), 1L)}, b)));
       map(zip(r.$0, r.$1), |e| e.$0 * 5L + e.$1))",
    "(let b = if(S > 0L, {vecbuilder[i64], for(V, vecbuilder[i64], |b, i, x| merge(b, x))},
         {merge(vecbuilder[i64], S), vecbuilder[i64]});
       result(for(W, b.$1, |b, i, x| merge(b, F))))",
];

const SCALARS: &[&str] = &[
    "S",
    "S",
    "(S + 1L)",
    "(S * S % 7L)",
    "(E - E)",
    "(12L / (S + 3L))",
    "len(V)",
    "sum(V)",
    "sum(map(V, |x| F))",
    "sum(map(zip(V, W), |e| e.$0 * e.$1))",
    "result(for(V, merger[i64, max](S), |b, i, x| merge(b, F)))",
    "if(len(V) > 1L, lookup(V, 1L), S)",
    "if(S > 0L, E, E)",
    "if(S > 0L, E, 0L)",
    "optlookup(result(for(V, dictmerger[i64, i64, +], |b, i, x| merge(b, {x, F}))), S).$1",
    "iterate(S % 4L, |s| {s - 1L, s > 0L})",
];

struct Generator {
    rng: Rng,
    vectors: Vec<String>,
    scalars: Vec<String>,
    depth: usize,
}

impl Generator {
    /// Favours the latest names, so that chains form.
    fn name(&self, rng: &mut Rng, names: &[String]) -> String {
        let from = if rng.bool() { names.len().saturating_sub(2) } else { 0 };
        names[rng.usize(from..names.len())].clone()
    }

    fn expand(&mut self, forms: &[&str]) -> String {
        let mut rng = self.rng.fork();
        let reach = if self.depth > 2 + rng.usize(..2) { 3 } else { forms.len() };
        let vector = self.name(&mut rng, &self.vectors);
        self.depth += 1;
        let mut text = String::new();
        for letter in forms[rng.usize(..reach)].chars() {
            let scope = self.scalars.len();
            if matches!(letter, 'F' | 'P' | 'B') {
                self.scalars.push("x".into());
            }
            text += &match letter {
                'V' => vector.clone(),
                'W' => self.name(&mut rng, &self.vectors),
                'S' => self.name(&mut rng, &self.scalars),
                'E' => self.expand(SCALARS),
                'F' => format!("(x + {})", self.expand(SCALARS)),
                'P' => format!("x > {} % 3L", self.expand(SCALARS)),
                'B' => self.block(2, |vectors, _| vectors[vectors.len() - 1].clone()),
                _ => letter.to_string(),
            };
            self.scalars.truncate(scope);
        }
        self.depth -= 1;
        text
    }

    /// Some `let`s, and then what `result` makes of the vectors and scalars in scope.
    fn block(
        &mut self,
        lets: usize,
        result: impl FnOnce(&[String], &[String]) -> String,
    ) -> String {
        let scope = (self.vectors.len(), self.scalars.len());
        let mut text = String::new();
        for _ in 0..lets {
            let is_vector = self.rng.usize(..3) > 0;
            let value = self.expand(if is_vector { VECTORS } else { SCALARS });
            let name = format!("t{}", self.vectors.len() + self.scalars.len());
            text += &format!("let {name} = {value};\n");
            if is_vector { &mut self.vectors } else { &mut self.scalars }.push(name);
        }
        text += &result(&self.vectors, &self.scalars);
        self.vectors.truncate(scope.0);
        self.scalars.truncate(scope.1);
        text
    }
}

fn program(rng: &mut Rng) -> String {
    let names = |names: [&str; 2]| names.map(String::from).into();
    let (vectors, scalars) = (names(["u", "v"]), names(["m", "n"]));
    let mut generator = Generator { rng: rng.fork(), vectors, scalars, depth: 0 };
    let body = generator.block(rng.usize(2..9), |vectors, scalars| {
        let names = vectors[2..].iter().chain(scalars).filter(|_| rng.usize(..3) == 0);
        let extras: String = names.map(|name| format!(", {name}")).collect();
        format!("{{sum({}){extras}}}", vectors[vectors.len() - 1])
    });
    format!("|u: vec[i64], v: vec[i64], m: i64, n: i64|\n{body}")
}

fn arguments(rng: &mut Rng, longest: usize) -> Vec<Value> {
    let (len, lowest) = (rng.usize(..=longest), rng.i64(-4..2));
    let lens = [len, if rng.usize(..5) == 0 { rng.usize(..5) } else { len }];
    let vectors = lens.map(|len| Value::Vec((0..len).map(|_| rng.i64(lowest..5).into()).collect()));
    vectors.into_iter().chain([rng.i64(-3..4).into(), rng.i64(-3..4).into()]).collect()
}

#[test]
fn compiling_keeps_values_and_failures() {
    assert_agrees(&Compiled::Varied, 150);
}

#[test]
fn a_graph_of_the_steps_keeps_values_and_failures() {
    let graph = Graph::default();
    assert_agrees(&graph, 80);
    assert_eq!(graph.left_whole(), 0);
}

#[test]
fn a_stream_keeps_values_and_failures() {
    let streamed = Streamed::default();
    assert_agrees(&streamed, 1000);
    assert!(streamed.count.into_inner() > 100);
}

fn assert_agrees(engine: &dyn Engine, count: u64) {
    let mut values = 0;
    let seeds = weld_tests::searched_seeds(count);
    for seed in seeds.clone() {
        let mut rng = Rng::with_seed(seed);
        let (text, args) = (program(&mut rng), arguments(&mut rng, 40));
        let func = weld_ir::parse(&text).expect("the program compiles");
        let expected =
            interpret(&func, &args, &Host { step_budget: Some(500_000), ..Host::default() });
        if expected == Err(InterpretError::OutOfSteps) {
            continue;
        }
        values += u64::from(expected.is_ok());
        for Run { setting, outcome } in engine.run(&text, &args) {
            let agrees = match (&expected, &outcome) {
                (Ok(expected), Outcome::Value(found)) => expected == found,
                (expected, found) => expected.is_err() && matches!(found, Outcome::Failed(_)),
            };
            assert!(agrees, "seed {seed}, {setting}:\n{text}\n{args:?}\n{expected:?}\n{outcome}");
        }
    }
    assert!(values > seeds.count() as u64 / 4, "only {values} programs gave a value");
}

#[test]
fn optimizing_keeps_values_and_failures() {
    let seeds = weld_tests::searched_seeds(300);
    let mut values = 0;
    for seed in seeds.clone() {
        let mut rng = Rng::with_seed(seed);
        let text = program(&mut rng);
        let plain = weld_ir::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let optimized = weld_opt::optimize_observed(plain.clone(), |pass, func| {
            assert_eq!(weld_ir::verify(func), Ok(()), "seed {seed}, after {pass}:\n{text}");
        });
        for args in std::iter::repeat_with(|| arguments(&mut rng, 4)).take(4) {
            let run = |func, steps| {
                interpret(func, &args, &Host { step_budget: Some(steps), ..Host::default() })
            };
            let expected = run(&plain, 50_000);
            if expected == Err(InterpretError::OutOfSteps) {
                continue;
            }
            let found = run(&optimized.func, 500_000);
            let [failed, fails] = [&expected, &found].map(|outcome| {
                matches!(outcome, Err(InterpretError::Failed { fault, .. })
                    if !matches!(fault, weld_data::Fault::Internal(_)))
            });
            let agrees = (failed && fails) || (expected.is_ok() && expected == found);
            assert!(agrees, "seed {seed}:\n{text}\n{args:?}\n{expected:?}\n{found:?}");
            values += u64::from(expected.is_ok());
        }
    }
    assert!(values > 2 * seeds.count() as u64, "only {values} runs gave a value");
}
