//! Tests of the front end and the printer.

mod limits;
mod linearity;
mod lowering;
mod macros;
mod print;
mod reports;
mod syntax;
mod types;

use weld_data::Value;
use weld_ir::{Func, Host, InterpretError, interpret, parse, verify};

#[track_caller]
fn compile(text: &str) -> Func {
    let func = parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(verify(&func), Ok(()), "{text}");
    func
}

/// The value as text, or "fails".
#[track_caller]
fn outcome(func: &Func, args: &[Value]) -> String {
    match interpret(func, args, &Host::default()) {
        Ok(value) => value.to_string(),
        Err(InterpretError::Failed { .. }) => "fails".to_owned(),
        Err(error) => panic!("{error}\n{func}"),
    }
}

/// The outcome of a function, which must also be that of its printed form.
#[track_caller]
fn run(func: &Func, args: &[Value]) -> String {
    let direct = outcome(func, args);
    assert_eq!(outcome(&compile(&func.to_string()), args), direct, "{func}");
    direct
}

#[track_caller]
fn gives(text: &str, expected: &str) {
    assert_eq!(run(&compile(text), &[]), expected, "{text}");
}

#[track_caller]
fn has_type(text: &str, expected: &str) {
    let func = compile(text);
    assert_eq!(func.result.to_string(), expected, "{text}");
    compile(&func.to_string());
}

/// `»` marks where the error must start.
#[track_caller]
fn rejects(marked: &str, cause: &str) {
    let Err(error) = parse(&marked.replace('»', "")) else { panic!("accepted: {marked}") };
    assert!(error.message.contains(cause), "{marked}\n{error}");
    assert_eq!(Some(error.span.start as usize), marked.find('»'), "{marked}\n{error}");
}
