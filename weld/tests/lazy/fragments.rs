//! Data, checking, and the errors of both.

use std::mem::MaybeUninit;
use std::ptr;

use weld::{Context, ErrorKind, Fragment, Module, Object, Str, Value, parse_type};

use crate::{apply, count_up, limited, shown};

#[test]
fn data_of_each_origin_feeds_a_fragment() {
    let (context, words) = (Context::new(), String::from("to be"));
    let module = Module::compile("[1.5, 2.5]").unwrap();
    let args = [
        Object::new((7u8, &[1, 2])),
        Object::from_vec(words.split(' ').map(Str::from).collect()),
        Object::from_string("or".into()),
        Object::from_value(parse_type("vec[bool]").unwrap(), &Value::Vec(vec![true.into()]))
            .unwrap(),
        module.run_dynamic(&context, &[]).unwrap().into(),
    ];
    let all = Object::fragment("|a, b, c, d, e| {a.$1, b, c, d, e}", &args).unwrap();
    assert_eq!(all.ty().to_string(), "{vec[i32], vec[str], str, vec[bool], vec[f64]}");
    assert_eq!(shown(&all), r#"{[1, 2], ["to", "be"], "or", [true], [1.5, 2.5]}"#);
    assert_eq!(shown(&args[2]), r#""or""#);
}

#[test]
fn parameter_types_come_from_the_arguments_or_are_checked_against_them() {
    for code in ["|v| sum(v)", "|v: vec[?]| sum(v)", "|v: vec[i64]| sum(v)"] {
        assert_eq!(shown(&apply(code, [&count_up(4)])), "6");
    }
    assert_eq!(shown(&apply("|v| sum(v)", [&Object::new(&[0.5, 1.0])])), "1.5");
    assert_eq!([shown(&apply("|| 1 + 2", [])), shown(&apply("[4]", []))], ["3", "[4]"]);
}

#[test]
fn mistakes_are_reported_when_submitted() {
    let cases = [
        ("|v: vec[f64]| v", "1:2", "`v` is declared as `vec[f64]`, but is given `vec[i64]`"),
        ("|a, b| a", "1:1", "this fragment takes 2 arguments, but is given 1"),
        ("5", "1:1", "this fragment takes 0 arguments, but is given 1"),
        ("|v|\n  map(v, |e| e * 0.5)", "2:16", "different types"),
        ("|v| map(v, |e| e", "1:17", "expected"),
        ("|v| input0", "1:5", "input0"),
        ("|v| {1, merger[i64, +]}", "1:5", "take the builder's `result`"),
        ("|v| cudf[labs, i64](1L)", "1:5", "not among those that the host allows"),
    ];
    for (code, place, cause) in cases {
        let error = Fragment::new(code).named("mine").apply([&count_up(1)]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Compile);
        assert_eq!(error.location().unwrap().to_string(), format!("mine:{place}"), "{error}");
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn names_do_not_clash() {
    let first = "type T = i32; macro f(x) = x + 1; let k: T = 10; |x| f(x) * k";
    let second = "type T = i64; macro f(x) = x - 1L; let k: T = 2L; |x| f(i64(x)) * k";
    let one = apply(first, [&Object::new(1)]);
    assert_eq!(shown(&apply(second, [&one])), "38");
    assert!(Object::fragment("|x| f(x)", [&one]).is_err());
}

#[test]
fn each_fragment_calls_its_own_c_function() {
    extern "C" fn double(x: &i32, result: &mut MaybeUninit<i32>) {
        result.write(2 * x);
    }
    extern "C" fn negate(x: &i32, result: &mut MaybeUninit<i32>) {
        result.write(-x);
    }
    let three = Object::new(3);
    let [a, b] = [double as *const (), negate as *const ()].map(|function| {
        // SAFETY: both take and give an `i32`.
        let fragment = unsafe { Fragment::new("|x| cudf[f, i32](x)").function("f", function) };
        fragment.apply([&three]).unwrap()
    });
    assert_eq!(shown(&apply("|a, b| {a, b}", [&a, &b])), "{6, -3}");
}

#[test]
fn a_run_error_points_into_the_fragment_that_failed() {
    let divide = "macro over(a, b) = a / b;\n|v, d| map(v, |e| over(e, d))";
    let (numbers, zero) = (apply("|v| map(v, |e| e + 7L)", [&count_up(1)]), Object::new(0i64));
    let quotients = Fragment::new(divide).named("divide").apply([&numbers, &zero]).unwrap();
    let total = apply("|v| sum(v)", [&quotients]);
    let error = Object::evaluate_all([&numbers, &total]).unwrap_err();
    let expected = "\
error: 7 is divided by zero
 --> divide:1:22
  |
1 | macro over(a, b) = a / b;
  |                      ^
note: reached from this call
 --> divide:2:19
  |
2 | |v, d| map(v, |e| over(e, d))
  |                   ^^^^^^^^^^";
    assert_eq!(error.to_string(), expected);
    assert!(numbers.value().is_none() && total.value().is_none());
    assert_eq!(shown(&numbers), "[7]");
}

#[test]
fn an_object_may_be_asked_for_twice_or_be_data() {
    let data = count_up(3);
    let twice = apply("|a, b| sum(a) + len(b)", [&data, &data]);
    let values = Object::evaluate_all([&twice, &data, &twice]).unwrap();
    assert_eq!(format!("{values:?}"), "[6, [0, 1, 2], 6]");
    assert!(Object::evaluate_all([]).unwrap().is_empty());
}

#[test]
fn raw_data_is_checked_as_far_as_it_can_be() {
    let refusal = |ty: &str, at: *const i64| {
        // SAFETY: each value is refused before anything that it points to is read.
        let outcome = unsafe { Object::from_raw(parse_type(ty).unwrap(), at.cast(), ()) };
        outcome
            .unwrap_err()
            .message()
            .strip_prefix(&format!("the data of type {ty} "))
            .unwrap()
            .to_owned()
    };
    assert_eq!(refusal("i32", ptr::null()), "is at a null address");
    assert_eq!(refusal("str", [8, -1].as_ptr()), "has a vector of length -1 at byte 0");
    assert_eq!(
        refusal("{i8, str}", [0, 0, 2].as_ptr()),
        "has a vector whose data is null at byte 8"
    );
    assert_eq!(refusal("bool", &2), "has the bool 2 at byte 0");
    assert_eq!(refusal("dict[i8, i8]", &0), "has a null dictionary at byte 0");
    assert_eq!(refusal("merger[i8, +]", &0), "holds a builder, which objects cannot share");
    let error = Object::from_value(parse_type("i8").unwrap(), &1.5.into()).unwrap_err();
    assert_eq!(error.message(), "the value 1.5 does not have type i8");
}

#[test]
fn a_bad_type_is_an_error() {
    let deep = "vec[".repeat(100_000);
    for text in ["", "vec[", "vec[?]", "i32 i32", "number", "{}", "dict[simd[i8], i8]", &deep] {
        let error = parse_type(text).unwrap_err();
        assert_eq!(&*error.location().unwrap().file, "<type>");
    }
}

#[test]
fn the_limit_applies_to_each_evaluation_and_the_context_keeps_nothing() {
    let context = limited(1 << 20);
    let range = |len: i64| apply("|n| map(rangeiter(0L, n, 1L), |i| i)", [&Object::new(len)]);
    let kept = [100_000; 3].map(range);
    for object in &kept {
        assert_eq!(object.evaluate_in(&context).unwrap().get::<&[i64]>().unwrap()[99_999], 99_999);
    }
    assert_eq!(context.memory_usage(), 0);
    let large = range(200_000);
    assert_eq!(large.evaluate_in(&context).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert!(large.evaluate().is_ok());
}
