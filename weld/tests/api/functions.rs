use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use weld::{Context, ErrorKind, Module, Options, Slice, Str, Struct2};

use crate::engines_with;

extern "C" fn drop_first<'a>(
    xs: &Slice<'a, i32>,
    by: &Struct2<u8, i64>,
    out: &mut MaybeUninit<Slice<'a, i32>>,
) {
    out.write(Slice::new(&xs.as_slice()[by.0 as usize + by.1 as usize..]));
}

extern "C" fn digits(
    a: &u8,
    b: &i16,
    c: &i32,
    d: &i64,
    e: &f32,
    f: &f64,
    g: &bool,
    h: &u32,
    out: &mut MaybeUninit<i64>,
) {
    out.write(format!("{a}{b}{c}{d}{e}{f}{}{h}", u8::from(*g)).parse().unwrap());
}

extern "C" fn c_length(literal: &Str, out: &mut MaybeUninit<i64>) {
    // SAFETY: the tests pass string literals, which a NUL follows.
    let text = unsafe { CStr::from_ptr(literal.as_bytes().as_ptr().cast::<c_char>()) };
    out.write(text.count_bytes() as i64);
}

fn allowed() -> Options {
    // SAFETY: the programs below call each function with its own types.
    unsafe {
        Options::new()
            .function("drop_first", drop_first as *const ())
            .function("digits", digits as *const ())
            .function("c_length", c_length as *const ())
    }
}

#[test]
fn operands_and_results_pass_by_pointer() {
    let context = Context::new();
    for module in engines_with(
        "|xs: vec[i32]| {
           cudf[drop_first, vec[i32]](map(xs, |x| x * 2), {u8(1), 1L}),
           cudf[digits, i64](u8(1), 2si, 3, 4L, 5.0f, 6.0, true, u32(8)),
           cudf[c_length, i64](\"eight by\") + cudf[c_length, i64](\"more\": str)
         }",
        &allowed(),
    ) {
        let result: (&[i32], i64, i64) = module.run(&context, (&[1, 2, 3, 4],)).unwrap();
        assert_eq!(result, (&[6, 8][..], 12345618, 12));
    }
}

#[test]
fn one_name_can_mean_a_different_function_in_each_module() {
    extern "C" fn constant<const N: i32>(out: &mut MaybeUninit<i32>) {
        out.write(N);
    }
    let modules = [constant::<1> as *const (), constant::<2> as *const ()].map(|function| {
        // SAFETY: both functions take no operands and give an `i32`.
        engines_with("cudf[f, i32]()", &unsafe { Options::new().function("f", function) })
    });
    let run = |module: Module| module.run::<i32>(&Context::new(), ()).unwrap();
    assert_eq!(modules.map(|engines| engines.map(run)), [[1, 1], [2, 2]]);
}

#[test]
fn the_interpreter_refuses_a_call_that_it_cannot_make() {
    let text = format!("cudf[digits, i64]({})", "1, ".repeat(256));
    let error = Module::compile_with(&text, &allowed().interpret(true)).unwrap_err();
    assert!(error.kind() == ErrorKind::Compile && error.message().contains("255"), "{error}");
}

#[test]
fn safe_code_reaches_no_c_function() {
    for options in [Options::new(), allowed()] {
        for interpret in [false, true] {
            let options = options.clone().interpret(interpret);
            let error = Module::compile_with("1 + cudf[getpid, i32]()", &options).unwrap_err();
            assert_eq!((error.kind(), error.location().unwrap().column), (ErrorKind::Compile, 5));
            assert!(error.message().contains("`getpid`"), "{error}");
        }
    }
}

#[test]
fn global_symbols_resolve_once_allowed() {
    // SAFETY: `time` writes an `i64` through its one pointer.
    let options = unsafe { Options::new().library_functions() };
    for module in engines_with("cudf[time, i64]()", &options) {
        assert!(module.run::<i64>(&Context::new(), ()).unwrap() > 1_000_000_000);
    }
}

/// Whether a program compiles does not depend on what the optimizer removes.
#[test]
fn an_unused_call_must_resolve_too() {
    for text in ["let x = cudf[missing, i32](); 1", "if(true, 1, cudf[missing, i32]())"] {
        assert_eq!(Module::compile(text).unwrap_err().kind(), ErrorKind::Compile, "{text}");
    }
}

#[test]
fn a_missing_library_is_named() {
    // SAFETY: nothing is loaded.
    let error = unsafe { weld::load_library("./no-such-library.so") }.unwrap_err();
    assert_eq!((error.kind(), error.code()), (ErrorKind::LoadLibrary, 2));
    assert!(error.message().starts_with("cannot load ./no-such-library.so: "), "{error}");
}
