//! The conformance suite, on the engines that need no back end.

use weld_tests::conformance::assert_passes;
use weld_tests::engine::Interpreter;

#[test]
fn interpreted() {
    assert_passes(&Interpreter::PLAIN);
}

#[test]
fn printed_and_parsed_again() {
    assert_passes(&Interpreter::REPRINTED);
}

#[test]
fn optimized() {
    assert_passes(&Interpreter::OPTIMIZED);
}
