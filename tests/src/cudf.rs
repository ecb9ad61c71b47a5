//! The C functions that random programs call, for compiled code and for the interpreter.

use std::ffi::c_void;

use weld_data::{Fault, Scalar, Type, Value};
use weld_ir::CudfCall;

pub struct Function {
    pub name: &'static str,
    pub address: *const c_void,
    pub params: Vec<Type>,
    pub result: Type,
}

pub fn functions() -> [Function; 4] {
    use Scalar::{F32, F64, I16, I32, I64, U8};
    let padded = Type::structure([U8, F64, I16].map(Type::from));
    let ints = Type::vec(I32.into());
    [
        Function {
            name: "weld_test_answer",
            address: weld_test_answer as _,
            params: vec![],
            result: I16.into(),
        },
        Function {
            name: "weld_test_mix",
            address: weld_test_mix as _,
            params: vec![I64.into(), I32.into()],
            result: I64.into(),
        },
        Function {
            name: "weld_test_scale",
            address: weld_test_scale as _,
            params: vec![padded, F32.into()],
            result: padded,
        },
        Function {
            name: "weld_test_split",
            address: weld_test_split as _,
            params: vec![ints],
            result: Type::structure([I32.into(), ints]),
        },
    ]
}

/// The interpreter's [`weld_ir::CudfHandler`] for these functions.
pub fn interpret(call: CudfCall<'_>) -> Result<Value, Fault> {
    let bits = |value: &Value| match value {
        Value::Scalar(literal) => literal.bits(),
        _ => panic!("{} takes a scalar, not {value}", call.name),
    };
    Ok(match (call.name, call.args) {
        ("weld_test_answer", []) => ANSWER.into(),
        ("weld_test_mix", [a, b]) => mix(bits(a) as i64, bits(b) as i32).into(),
        ("weld_test_scale", [Value::Struct(fields), factor]) => {
            let [tag, weight, count] = [0, 1, 2].map(|field| bits(&fields[field]));
            let item = Padded(tag as u8, f64::from_bits(weight), count as i16);
            let Padded(tag, weight, count) = scale(&item, f32::from_bits(bits(factor) as u32));
            Value::Struct(vec![tag.into(), weight.into(), count.into()])
        }
        ("weld_test_split", [Value::Vec(items)]) => {
            let items: Vec<_> = items.iter().map(|item| bits(item) as i32).collect();
            let (first, rest) = split(&items);
            Value::Struct(vec![first.into(), Value::Vec(rest.iter().map(|&x| x.into()).collect())])
        }
        (name, _) => return Err(Fault::Internal(format!("no C function `{name}` takes these"))),
    })
}

const ANSWER: i16 = -42;

fn mix(a: i64, b: i32) -> i64 {
    a.wrapping_mul(31) ^ i64::from(b)
}

fn scale(item: &Padded, factor: f32) -> Padded {
    Padded(!item.0, item.1 * f64::from(factor), item.2.wrapping_add(item.0.into()))
}

/// The rest points into the operand, which compiled code must then keep alive.
fn split(items: &[i32]) -> (i32, &[i32]) {
    items.split_first().map_or((0, items), |(&first, rest)| (first, rest))
}

#[repr(C)]
struct Padded(u8, f64, i16);

#[repr(C)]
struct Ints(*const i32, i64);

#[repr(C)]
struct Split(i32, Ints);

type Out<T> = std::mem::MaybeUninit<T>;

#[unsafe(no_mangle)]
extern "C" fn weld_test_answer(out: &mut Out<i16>) {
    out.write(ANSWER);
}

#[unsafe(no_mangle)]
extern "C" fn weld_test_mix(a: &i64, b: &i32, out: &mut Out<i64>) {
    out.write(mix(*a, *b));
}

#[unsafe(no_mangle)]
extern "C" fn weld_test_scale(item: &Padded, factor: &f32, out: &mut Out<Padded>) {
    out.write(scale(item, *factor));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_test_split(&Ints(data, len): &Ints, out: &mut Out<Split>) {
    let items = match len {
        0 => &[],
        // SAFETY: a Weld vector that is not empty points to that many aligned elements.
        _ => unsafe { std::slice::from_raw_parts(data, len as usize) },
    };
    let (first, rest) = split(items);
    out.write(Split(first, Ints(rest.as_ptr(), rest.len() as i64)));
}
