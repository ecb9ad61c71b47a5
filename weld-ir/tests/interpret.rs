//! What the conformance suite cannot see of the interpreter: its host, its limits and its faults.

use std::sync::atomic::{AtomicBool, Ordering};

use weld_data::{Fault, Scalar, Type, Value};
use weld_ir::{CudfCall, Host, InterpretError, Op, interpret, parse, verify};

fn run(text: &str, args: &[Value], host: Host<'_>) -> Result<Value, InterpretError> {
    let func = parse(text).unwrap();
    verify(&func).unwrap();
    interpret(&func, args, &host)
}

fn value(text: &str) -> String {
    run(text, &[], Host::default()).unwrap().to_string()
}

/// The fault, and the text that it points to.
fn fault<'a>(text: &'a str, host: Host<'_>) -> (Fault, &'a str) {
    match run(text, &[], host) {
        Err(InterpretError::Failed { fault, span }) => {
            (fault, &text[span.start as usize..span.end as usize])
        }
        other => panic!("{text} gave {other:?}"),
    }
}

fn limited(bytes: usize) -> Host<'static> {
    Host { memory_limit: Some(bytes), ..Host::default() }
}

#[test]
fn a_fault_has_its_values_and_the_innermost_place() {
    let check = |text, message: &str, place| {
        let (fault, found) = fault(text, Host::default());
        assert_eq!((&*fault.to_string(), found), (message, place));
    };
    check("map([1, 0], |x| if(true, 7 / x, 0))", "7 is divided by zero", "/");
    check("lookup([1], -1L) + 1", "index -1 is outside a vector of length 1", "lookup([1], -1L)");
    check(
        "let d = result(dictmerger[{i8, str}, i32, +]); lookup(d, {1c, \"a\"})",
        "the dictionary has no key {1, \"a\"}",
        "lookup(d, {1c, \"a\"})",
    );
}

#[test]
fn bad_bytes_are_told_apart() {
    let check = |text, wanted| assert_eq!(fault(text, limited(10_000)).0, wanted);
    check("deserialize[i64](serialize(1))", Fault::InputEndsEarly { len: 4 });
    check("deserialize[i8](serialize(1))", Fault::BytesLeftOver { count: 3 });
    check("deserialize[{i8, bool}](serialize(512si))", Fault::BadBool { offset: 1, byte: 2 });
    check("deserialize[str](serialize(-2L))", Fault::NegativeLength { offset: 0, length: -2 });
    check("deserialize[str](serialize(0x7fffffffffffffffL))", Fault::InputEndsEarly { len: 8 });
}

#[test]
fn dictionaries_keep_first_merge_order_and_normal_keys() {
    let text = "result(for([2.0, -0.0, 1.0, 0.0], groupbuilder[vec[f64], i64],
        |b, i, x| merge(b, {[x], i})))";
    assert_eq!(value(text), "[[2.0]: [0], [0.0]: [1, 3], [1.0]: [2]]");
}

#[test]
fn a_vecmerger_leaves_the_bits_of_other_elements() {
    let odd_nan = f64::from_bits(0xfff0_0000_0000_0001);
    let vector = |last: f64| Value::Vec([odd_nan, -0.0, last].map(Value::from).into());
    let text = "|v: vec[f64]| result(merge(vecmerger[f64, +](v), {2L, 1.0}))";
    assert_eq!(run(text, &[vector(1.0)], Host::default()), Ok(vector(2.0)));
}

#[test]
fn an_inconsistent_comparator_gives_a_permutation() {
    let text = "let v = map(rangeiter(0L, 500L, 1L), |x| x);
        let shuffled = sort(v, |a, b| i32((a * 7L + b * 13L) % 3L) - 1);
        {shuffled != v, sort(shuffled, |a, b| compare(a, b)) == v}";
    assert_eq!(value(text), "{true, true}");
}

#[test]
fn every_kind_of_storage_counts_against_the_limit() {
    let endless = |builder, value| {
        format!(
            "result(for(rangeiter(0L, 1000000000000L, 1L), {builder}, |b, i, x| merge(b, {value})))"
        )
    };
    let shared = "let v = map(rangeiter(0L, 1000L, 1L), |x| x); let vs = map(v, |x| v);";
    for text in [
        endless("vecbuilder[i64]", "x"),
        endless("vecbuilder[vec[i64]]", "[x]"),
        endless("dictmerger[i64, i8, +]", "{x, 1c}"),
        endless("groupbuilder[i8, i64]", "{1c, x}"),
        format!("{shared} len(serialize(vs))"),
        format!("{shared} vs"),
    ] {
        let (fault, _) = fault(&text, limited(200_000));
        assert!(matches!(fault, Fault::MemoryLimit { limit: 200_000, .. }), "{text}: {fault}");
    }
}

#[test]
fn only_live_storage_counts_against_the_limit() {
    let start = "let v = map(rangeiter(0L, 1000L, 1L), |x| x);";
    for text in [
        format!("{start} {} len(v)", "let v = map(v, |x| x + 1L);".repeat(50)),
        format!("{start} sum(map(slice(v, 0L, 50L), |x| len(map(v, |y| x)))) / 50L"),
        format!("{start} len(iterate(v, |v| {{map(v, |x| x + 1L), lookup(v, 0L) < 50L}}))"),
        format!("{start} len(vecs) * 20L")
            .replace("vecs", "map(slice(v, 0L, 50L), |x| slice(v, x, -1L))"),
    ] {
        assert_eq!(run(&text, &[], limited(30_000)), Ok(1000i64.into()), "{text}");
    }
}

#[test]
fn an_endless_program_stops_at_its_budget_or_when_cancelled() {
    let budget = Host { step_budget: Some(1000), ..Host::default() };
    assert_eq!(run("iterate(0, |s| {s, true})", &[], budget), Err(InterpretError::OutOfSteps));

    let flag = AtomicBool::new(false);
    let cancel = |call: CudfCall<'_>| {
        flag.store(call.args == [100i64.into()], Ordering::Relaxed);
        Ok(1i64.into())
    };
    let host = Host { cancelled: Some(&flag), cudf: Some(&cancel), ..Host::default() };
    let text = "iterate(0L, |s| {s + cudf[cancel, i64](s), true})";
    assert_eq!(fault(text, host).0, Fault::Cancelled);
}

#[test]
fn a_cudf_gets_whole_values_and_must_give_its_type() {
    let second = |call: CudfCall<'_>| {
        assert_eq!((call.name, call.params[0]), ("second", Type::from(Scalar::I8)));
        Ok(call.args[1].clone())
    };
    let host = Host { cudf: Some(&second), ..Host::default() };
    let text = "cudf[second, {i32, vec[i64]}](0c, {1, [2L]})";
    assert_eq!(run(text, &[], host).unwrap().to_string(), "{1, [2]}");
    assert!(matches!(fault("cudf[second, i32](0c, 1L)", host).0, Fault::Internal(_)));
    assert_eq!(run(text, &[], Host::default()), Err(InterpretError::NoCudfHandler));
}

#[test]
fn a_call_that_does_not_fit_is_refused() {
    let refusal = |text, args: &[Value]| run(text, args, Host::default()).unwrap_err().to_string();
    assert_eq!(
        refusal("|a: i32, b: i8| a", &[]),
        "the program has 2 parameters, but was given 0 arguments"
    );
    assert_eq!(
        refusal("|v: vec[i32]| v", &[Value::Vec(vec![1.into(), 1i64.into()])]),
        "the argument for `v` is not a value of type vec[i32]"
    );
    assert!(refusal("{1, merger[i32, +]}", &[]).ends_with("signature has merger[i32, +]"));
    assert!(
        refusal("|b: vecbuilder[i8]| result(b)", &[]).ends_with("signature has vecbuilder[i8]")
    );
}

#[test]
fn dictionaries_and_simd_pass_in_and_out() {
    let dict = Value::Dict(vec![(Value::Str("k".into()), Value::Vec(vec![1.into()]))]);
    let args = [dict, 5i16.into()];
    let text = "|d: dict[str, vec[i32]], x: simd[i16]| {d, x}";
    assert_eq!(run(text, &args, Host::default()), Ok(Value::Struct(args.to_vec())));
}

#[test]
fn an_unchecked_element_outside_its_vector_is_an_internal_fault() {
    let mut func = parse("|i: i64| lookup([1], i)").unwrap();
    func.body.stmts.last_mut().unwrap().op = Op::Element;
    let result = interpret(&func, &[1i64.into()], &Host::default());
    assert!(matches!(result, Err(InterpretError::Failed { fault: Fault::Internal(_), .. })));
}
