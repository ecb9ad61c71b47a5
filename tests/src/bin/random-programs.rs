//! Compares each engine with the interpreter on a range of random programs.

use std::process::ExitCode;

use weld_tests::engine::Interpreter;

fn main() -> ExitCode {
    weld_tests::random::main(&[Interpreter::REPRINTED, Interpreter::OPTIMIZED])
}
