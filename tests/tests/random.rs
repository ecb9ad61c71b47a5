//! Random programs on the engines that need no back end, and the generator's own promises.

use std::collections::BTreeSet;

use weld_data::{BuilderKind, Scalar, Type, Value};
use weld_ir::{BinaryOp, Func, MathFn, Op, Region, Stmt, Val, Values};
use weld_tests::engine::{self, Interpreter};
use weld_tests::random::{assert_agrees, check, generate};
use weld_tests::{Engine, Outcome, Run};

#[test]
fn printing_and_optimizing_keep_the_meaning() {
    let tally = assert_agrees(0..500, &[Interpreter::REPRINTED, Interpreter::OPTIMIZED]);
    assert!(tally.values >= 425 && tally.run_errors >= 10 && tally.too_long <= 2, "{tally}");
}

#[test]
fn a_seed_always_gives_the_same_case() {
    let [a, b, other] = [7, 7, 8].map(generate);
    assert!(a.text == b.text && a.args == b.args && a.text != other.text);
}

/// The numbers of statements and of loops.
fn size(func: &Func) -> (usize, usize) {
    let (mut statements, mut loops) = (0, 0);
    func.body.walk(&mut |stmt| {
        statements += 1;
        loops += usize::from(stmt.op == Op::For);
    });
    (statements, loops)
}

fn programs(count: u64) -> impl Iterator<Item = Func> {
    (0..count).map(|seed| engine::parse(&generate(seed).text).unwrap())
}

#[test]
fn most_programs_are_small() {
    let sizes: Vec<_> = programs(1000).map(|func| size(&func)).collect();
    let typical = sizes.iter().filter(|size| matches!(size, (..=100, 1..=6)));
    assert!(typical.count() >= 700);
    assert!(sizes.iter().any(|&(statements, _)| statements > 200));
}

#[test]
fn many_programs_have_loops_to_fuse() {
    let loses_loops = |func: &Func| size(&weld_opt::optimize(func.clone()).func).1 < size(func).1;
    let count = programs(300).filter(loses_loops).count();
    assert!(count >= 120, "{count}");
}

/// Settles what the language leaves open in another way than the interpreter: `tovec` is
/// backwards, and so is each loop that only merges into merging builders.
struct Backwards;

impl Engine for Backwards {
    fn run(&self, text: &str, args: &[Value]) -> Vec<Run> {
        let reversed =
            "macro entries(d) = let v = tovec(d); map(iter(v, len(v) - 1L, -1L, -1L), |x| x);";
        let mut lines: Vec<_> =
            text.lines().map(|line| line.replace("tovec(", "entries(")).collect();
        lines.insert(lines.partition_point(|line| line.starts_with("type ")), reversed.into());
        let transform = |mut func: Func| {
            reverse_loops(&mut func.body, &mut func.values);
            Ok(func)
        };
        Interpreter { name: "backwards", transform }.run(&lines.join("\n"), args)
    }
}

fn reverse_loops(region: &mut Region, values: &mut Values) {
    for stmt in &mut region.stmts {
        stmt.regions.iter_mut().for_each(|inner| reverse_loops(inner, values));
        let is_ordered =
            |&val: &Val| values.ty(val).as_builder().is_some_and(BuilderKind::result_shows_order);
        if stmt.op != Op::For || stmt.inputs().iter().any(is_ordered) {
            continue;
        }
        let [forward, one, last] = [(); 3].map(|()| values.fresh(Scalar::I64.into()));
        let (span, body) = (stmt.span, &mut stmt.regions[0]);
        let index = std::mem::replace(&mut body.params[0], forward);
        let define =
            |result, op, args| Stmt { op, args, results: vec![result], regions: vec![], span };
        let prologue = [
            define(one, Op::Const(1i64.into()), vec![]),
            define(last, Op::Binary(BinaryOp::Sub), vec![stmt.args[0], one]),
            define(index, Op::Binary(BinaryOp::Sub), vec![last, forward]),
        ];
        body.stmts.splice(0..0, prologue);
    }
}

#[test]
fn values_do_not_depend_on_orders_that_are_left_open() {
    assert_agrees(0..1000, &Backwards);
}

/// Runs the program with its first `<` mistaken for `<=`.
struct OffByOne;

impl Engine for OffByOne {
    fn run(&self, text: &str, args: &[Value]) -> Vec<Run> {
        Interpreter::PLAIN.run(&text.replacen(" < ", " <= ", 1), args)
    }
}

#[test]
fn a_wrong_engine_is_caught_and_its_case_is_shrunk() {
    let found: Vec<_> = (0..150).filter_map(|seed| check(seed, &OffByOne).err()).collect();
    assert!(found.len() >= 5, "{}", found.len());
    assert!(
        found.iter().all(|found| matches!(found.expected, Outcome::Value(_) | Outcome::Failed(_)))
    );
    assert!(found.iter().any(|found| found.case.text.len() < generate(found.case.seed).text.len()));
}

/// Each program gets one merge dropped or one arithmetic operation changed, in turn.
#[test]
fn results_depend_on_most_of_the_computation() {
    let host = weld_ir::Host { step_budget: Some(400_000), ..engine::host() };
    let (mut mutants, mut noticed) = (0, 0);
    for case in (0..400).map(generate) {
        let func = engine::parse(&case.text).unwrap();
        let Ok(expected) = weld_ir::interpret(&func, &case.args, &host) else { continue };
        for mut skipped in 0..8 {
            let mut mutant = func.clone();
            if mutate(&mut mutant.body, &mut skipped) {
                let value = weld_ir::interpret(&mutant, &case.args, &host);
                mutants += 1;
                noticed +=
                    usize::from(!value.is_ok_and(|value| case.same_result(&expected, &value)));
            }
        }
    }
    assert!(noticed * 10 >= mutants * 6, "{noticed} of {mutants}");
}

fn mutate(region: &mut Region, skipped: &mut i32) -> bool {
    (0..region.stmts.len()).any(|index| {
        let stmt = &mut region.stmts[index];
        let other = match stmt.op {
            Op::Binary(BinaryOp::Add) => Some(BinaryOp::Sub),
            Op::Binary(BinaryOp::Sub | BinaryOp::Mul) => Some(BinaryOp::Add),
            Op::Merge => None,
            _ => return stmt.regions.iter_mut().any(|inner| mutate(inner, skipped)),
        };
        *skipped -= 1;
        match other {
            _ if *skipped >= 0 => return false,
            Some(op) => stmt.op = Op::Binary(op),
            None => drop(region.stmts.remove(index)),
        }
        true
    })
}

#[test]
fn every_construct_occurs() {
    let (mut texts, mut seen) = (String::new(), BTreeSet::new());
    for seed in 0..6000 {
        let text = generate(seed).text;
        let func = engine::parse(&text).unwrap();
        note_region(&func, &func.body, "", &mut seen);
        seen.extend(func.params.iter().map(|param| format!("input {}", outline(param.ty))));
        texts += &text;
    }
    let mut words: BTreeSet<_> = texts.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    words.extend(PHRASES.into_iter().filter(|phrase| texts.contains(phrase)));
    seen.extend(words.into_iter().map(String::from));

    let wanted = WORDS.split_whitespace().chain(PHRASES).chain(SHAPES).map(String::from);
    let missing: Vec<_> =
        wanted.chain(scalar_operations()).filter(|it| !seen.contains(it)).collect();
    assert!(missing.is_empty(), "{missing:#?}");
}

const WORDS: &str =
    "let macro type true false if select iterate for merge result assert cudf zip iter
    rangeiter nditer simditer fringeiter broadcast len lookup optlookup keyexists slice sort tovec
    serialize deserialize vec dict simd str appender vecbuilder merger dictmerger groupmerger
    groupbuilder vecmerger map filter flatten sum compare peek bit accurate";

const PHRASES: [&str; 16] = [
    "@(", "(|a", "(|b|", " : ", ": ?", "[?]", "[]", "||\n", " && ", " || ", "0x", "0b", "1e999",
    "\\n", "-0.0", "-128c",
];

/// As [`note_region`] words them. Several operations in a row are nested in that order.
const SHAPES: [&str; 47] = [
    "input str",
    "input vec[vec]",
    "input vec[str]",
    "input vec[{}]",
    "input {}",
    "Text",
    "MakeVec",
    "SameCount",
    "RangeCount",
    "StridedCount",
    "GridCount",
    "Compare of vec",
    "Compare of str",
    "Order of vec",
    "Select of vec",
    "Serialize of dict",
    "Deserialize gives dict",
    "Cudf gives vec",
    "If gives vec",
    "If gives dict",
    "If gives vecbuilder",
    "If gives merger",
    "If gives dictmerger",
    "If gives groupbuilder",
    "If gives vecmerger",
    "Iterate of vec",
    "Iterate of dict",
    "Iterate of vecbuilder",
    "Iterate of merger",
    "Iterate of dictmerger",
    "Iterate of groupbuilder",
    "Iterate of vecmerger",
    "Probe of vec",
    "Probe of str",
    "Probe gives vec",
    "For For For Merge",
    "For For Lookup",
    "For For Math",
    "For If Math",
    "For If For",
    "For If Check",
    "For Iterate Merge",
    "For Sort",
    "For Cudf",
    "For Finish",
    "Iterate For Merge",
    "Sort For",
];

fn scalar_operations() -> Vec<String> {
    use BinaryOp::*;
    let mut wanted = Vec::new();
    for scalar in Scalar::ALL {
        let mut ops =
            ["Eq", "Ne", "Lt", "Le", "Gt", "Ge"].map(|op| format!("Compare({op})")).to_vec();
        let mut binary =
            if scalar.is_float() { vec![Pow, Atan2, Hypot, CopySign] } else { vec![And, Or, Xor] };
        if scalar == Scalar::Bool {
            ops.push("Unary(Not)".into());
        } else {
            ops.extend(["Unary(Neg)", "Unary(Abs)"].map(String::from));
            binary.extend([Add, Sub, Mul, Div, Rem, Min, Max]);
            for op in ["+", "*", "min", "max"] {
                wanted
                    .extend(["merger", "vecmerger"].map(|kind| format!("{kind}[{scalar}, {op}]")));
            }
        }
        if scalar.is_integer() {
            binary.extend([Shl, Shr]);
        }
        if scalar.is_float() {
            ops.extend(["Floor", "Ceil", "Trunc", "Rint"].map(|op| format!("Unary({op})")));
            ops.extend(MathFn::ALL.map(|function| format!("Math({function:?})")));
        }
        ops.extend(binary.iter().map(|op| format!("Binary({op:?})")));
        wanted.extend(ops.iter().map(|op| format!("{op} on {scalar}")));
        let targets = Scalar::ALL.into_iter().filter(|&to| to != scalar);
        wanted.extend(targets.map(|to| format!("{scalar} to {to}")));
        wanted.push(format!("input vec[{scalar}]"));
    }
    wanted
}

fn note_region(func: &Func, region: &Region, nest: &str, seen: &mut BTreeSet<String>) {
    for stmt in &region.stmts {
        let op = format!("{:?}", stmt.op);
        let name = op.split(['(', ' ']).next().unwrap();
        note_statement(func, stmt, &op, name, seen);
        seen.insert(format!("{nest}{name}"));
        for inner in &stmt.regions {
            note_region(func, inner, &format!("{nest}{name} "), seen);
        }
    }
}

fn note_statement(func: &Func, stmt: &Stmt, op: &str, name: &str, seen: &mut BTreeSet<String>) {
    let ty = |val| func.values.ty(val);
    seen.extend(stmt.args.iter().map(|&arg| format!("{name} of {}", head(ty(arg)))));
    seen.extend(stmt.results.iter().map(|&result| format!("{name} gives {}", head(ty(result)))));
    seen.extend(match stmt.op {
        Op::NewBuilder => Some(ty(stmt.results[0]).to_string()),
        Op::Cast => Some(format!("{} to {}", ty(stmt.args[0]), ty(stmt.results[0]))),
        _ => stmt.args.first().map(|&arg| format!("{op} on {}", ty(arg))),
    });
}

/// The outermost constructor.
fn head(ty: Type) -> String {
    let text = ty.to_string();
    if text.starts_with('{') { "{}".into() } else { text.split('[').next().unwrap().into() }
}

/// The outermost constructor, and that of a vector's elements.
fn outline(ty: Type) -> String {
    match ty.element() {
        Some(element) if ty != Type::str() => format!("vec[{}]", head(element)),
        _ => head(ty),
    }
}
