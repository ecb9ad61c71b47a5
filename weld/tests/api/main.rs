//! The public API, used as a host would use it, with machine code and with the interpreter.

mod compiling;
mod contexts;
mod dynamic;
mod functions;
mod modes;
mod typed;

use weld::{Context, Module, Options, Settings};

/// The program as machine code and for the interpreter.
fn engines(text: &str) -> [Module; 2] {
    engines_with(text, &Options::new())
}

fn engines_with(text: &str, options: &Options) -> [Module; 2] {
    [false, true]
        .map(|interpret| Module::compile_with(text, &options.clone().interpret(interpret)).unwrap())
}

fn limited(bytes: usize) -> Context {
    Context::with_settings(Settings { memory_limit: Some(bytes), ..Settings::default() })
}
