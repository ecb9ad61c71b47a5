use weld::{Context, ErrorKind, Input, Module, Value, View, ViewKind};

use crate::{engines, limited};

/// A copy made by walking the view.
fn rebuild(view: View) -> Value {
    match view.kind() {
        ViewKind::Scalar(literal) => Value::Scalar(literal),
        ViewKind::Str(bytes) => Value::Str(bytes.to_vec()),
        ViewKind::Vec(elements) => Value::Vec(elements.map(rebuild).collect()),
        ViewKind::Struct(fields) => Value::Struct(fields.map(rebuild).collect()),
        ViewKind::Dict(entries) => {
            let pair = |entry| match rebuild(entry) {
                Value::Struct(pair) => (pair[0].clone(), pair[1].clone()),
                other => panic!("{other} is not an entry"),
            };
            Value::Dict(entries.map(pair).collect())
        }
    }
}

#[test]
fn values_of_every_kind_come_back_as_they_went() {
    let text = |bytes: &[u8]| Value::Str(bytes.to_vec());
    let row = |flag: bool, name| Value::Struct(vec![flag.into(), text(name), 1.5f32.into()]);
    let value = Value::Struct(vec![
        7u8.into(),
        Value::Vec(vec![row(true, b"\xff"), row(false, b"")]),
        Value::Dict(vec![
            (3i16.into(), Value::Vec(vec![])),
            (1i16.into(), Value::Vec(vec![2.0.into()])),
        ]),
    ]);
    let context = Context::new();
    for module in engines("|x: {u8, vec[{bool, str, f32}], dict[i16, vec[f64]]}| x") {
        let inputs = [Input::value(&module.params()[0], &value).unwrap()];
        let result = module.run_dynamic(&context, &inputs).unwrap();
        assert_eq!(result.ty(), module.result_type());
        assert_eq!((&rebuild(result), &result.to_value()), (&value, &value));

        let again = [Input::from(result)];
        assert_eq!(module.run_dynamic(&context, &again).unwrap().to_value(), value);
    }
}

#[test]
fn borrowed_pieces_are_read_in_place() {
    let module =
        Module::compile("|n: u8, rows: vec[vec[f64]], ws: vec[str]| {rows, ws, n}").unwrap();
    let (numbers, line) = ([1.0, 2.0, 3.0], "to be");
    let inputs =
        [Input::new(2u8), Input::collect(numbers.chunks(2)), Input::collect(line.split(' '))];
    let context = Context::new();
    let result = module.run_dynamic(&context, &inputs).unwrap();
    assert_eq!(format!("{result:?}"), r#"{[[1.0, 2.0], [3.0]], ["to", "be"], 2}"#);

    let (rows, words, _): (&[weld::Slice<f64>], &[weld::Str], u8) = result.get().unwrap();
    assert!(std::ptr::eq(rows[1].as_slice(), &numbers[2..]));
    assert!(std::ptr::eq(words[1].as_bytes(), &line.as_bytes()[3..]));
    let error = result.get::<u8>().unwrap_err();
    assert_eq!(
        error.message(),
        "the value has type {vec[vec[f64]], vec[str], u8}, and cannot be read as u8"
    );
}

#[test]
fn elements_can_be_skipped() {
    let (module, context) =
        (Module::compile("[{1c, 1L}, {2c, 2L}, {3c, 3L}]").unwrap(), Context::new());
    let ViewKind::Vec(mut elements) = module.run_dynamic(&context, &[]).unwrap().kind() else {
        panic!("not a vector");
    };
    assert!(elements.get(3).is_none() && elements.get(usize::MAX).is_none());
    assert_eq!(elements.nth(1).unwrap().get::<(i8, i64)>().unwrap(), (2, 2));
    assert_eq!((elements.len(), format!("{elements:?}")), (1, "[{3, 3}]".into()));
}

#[test]
fn inputs_do_not_count_against_the_limit() {
    let (value, context) = (Value::Vec(vec![1i64.into(); 100_000]), limited(10_000));
    for module in engines("|xs: vec[i64]| len(xs)") {
        let inputs = [Input::value(&module.params()[0], &value).unwrap()];
        assert_eq!(module.run_dynamic(&context, &inputs).unwrap().to_value(), 100_000i64.into());
    }
}

#[test]
fn inputs_are_checked() {
    let module = Module::compile("|xs: vec[i64], n: i32| n").unwrap();
    let (context, [xs, n]) = (Context::new(), module.params()) else { panic!("two parameters") };
    let number = || Input::value(n, &1.into()).unwrap();
    let errors = [
        module.run_dynamic(&context, &[Input::new(&[1.0]), number()]).unwrap_err(),
        module.run_dynamic(&context, &[number(), number()]).unwrap_err(),
        module.run_dynamic(&context, &[number()]).unwrap_err(),
        Input::value(xs, &Value::Vec(vec![1i64.into(), true.into()])).unwrap_err(),
    ];
    assert_eq!(
        errors.each_ref().map(|error| error.message()),
        [
            "the parameter `xs` has type vec[i64], but was given vec[f64]",
            "the parameter `xs` has type vec[i64], but was given i32",
            "the program takes 2 arguments (xs, n), but was given 1",
            "the parameter `xs` has type vec[i64], but was given the value [1, true]",
        ]
    );
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::Signature));
}

#[test]
fn a_copy_counts_a_shared_vector_each_time() {
    for (doublings, fits) in [(10, true), (60, false)] {
        let text = format!("let x = [1]; {} x", "let x = [x, x];".repeat(doublings));
        let (module, context) = (Module::compile(&text).unwrap(), Context::new());
        assert_eq!(module.run_dynamic(&context, &[]).unwrap().check_copy().is_ok(), fits);
    }
}
