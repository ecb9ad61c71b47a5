//! On any bytes, compiled `deserialize` gives the interpreter's value, or refuses them as it does.
//! The first byte picks the type.

use std::sync::OnceLock;

use weld::{Context, Error, Grain, Input, Module, Settings, Value};
use weld_ir::{Func, Host, InterpretError};

use crate::values;

const TYPES: [&str; 16] = [
    "{bool, i8, u16, f32, i64}",
    "str",
    "vec[bool]",
    "vec[{i8, f64}]",
    "vec[vec[vec[i16]]]",
    "vec[{str, bool, vec[u32]}]",
    "dict[u8, bool]",
    "dict[i64, i64]",
    "dict[f64, str]",
    "dict[{bool, i16, f32}, {u8, u64}]",
    "dict[str, vec[i32]]",
    "dict[{str, i8}, i8]",
    "dict[vec[f32], u8]",
    "dict[vec[{u8, str}], u8]",
    "dict[i32, dict[str, bool]]",
    "{vec[dict[i16, i16]], str}",
];

struct Reader {
    interpreted: Func,
    compiled: Module,
}

impl Reader {
    /// It uses what it has read, so that a dictionary must find each of its keys.
    fn of(ty: &str) -> Reader {
        let found = if ty.starts_with("dict") { "map(tovec(x), |e| lookup(x, e.$0))" } else { "0" };
        let text =
            format!("|b: vec[u8]| let x = deserialize[{ty}](b); {{x, serialize(x), {found}}}");
        Reader {
            interpreted: weld_ir::parse(&text).unwrap(),
            compiled: Module::compile(&text).unwrap(),
        }
    }
}

pub fn check(input: &[u8]) {
    static READERS: [OnceLock<Reader>; TYPES.len()] = [const { OnceLock::new() }; _];
    let Some((&choice, bytes)) = input.split_first() else { return };
    let number = usize::from(choice) % TYPES.len();
    let reader = READERS[number].get_or_init(|| Reader::of(TYPES[number]));

    let argument = Value::Vec(bytes.iter().map(|&byte| byte.into()).collect());
    let expected = weld_ir::interpret(&reader.interpreted, &[argument], &Host::default());
    // Which of several errors is reported is left open.
    let expected = expected.map_err(|error| match error {
        InterpretError::Failed { fault, .. } => Error::from(fault).kind(),
        _ => panic!("{error}"),
    });

    let grain = if choice & 16 == 0 { Grain::default() } else { Grain::tiny(choice.into()) };
    let grain = grain.with_separate_blocks();
    // A length that the input does not cover must be refused before anything is allocated for it.
    let memory_limit = Some((1 << 20) + 1_000 * bytes.len());
    let context = Context::with_settings(Settings { threads: Some(1), grain, memory_limit });
    let inputs = [Input::new(bytes)];
    let found = reader.compiled.run_dynamic(&context, &inputs).map(|view| view.to_value());
    assert_eq!(found.map_err(|error| error.kind()), expected, "{}", TYPES[number]);
}

/// Some valid inputs of each type.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut dice = fastrand::Rng::with_seed(0);
    let seed = |choice: u8| {
        let text = format!("|x: {}| serialize(x)", TYPES[usize::from(choice) % TYPES.len()]);
        let writer = weld_ir::parse(&text).unwrap();
        let value = values::small(writer.params[0].ty, &mut dice).expect("it holds no builder");
        let Ok(Value::Vec(bytes)) = weld_ir::interpret(&writer, &[value], &Host::default()) else {
            panic!("{text} gives no bytes");
        };
        let byte = |value: &Value| match value {
            Value::Scalar(literal) => literal.bits() as u8,
            _ => unreachable!("a byte is a scalar"),
        };
        [choice].into_iter().chain(bytes.iter().map(byte)).collect()
    };
    (0..2 * TYPES.len() as u8).map(seed).collect()
}
