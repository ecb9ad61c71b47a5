//! Compares compiled code with the interpreter on a range of random programs.

use std::process::ExitCode;

use weld_tests::compiled::Compiled;

fn main() -> ExitCode {
    weld_tests::random::main(&Compiled::Varied)
}
