//! Machine code against the conformance suite and the interpreter.

use weld_tests::compiled::Compiled;
use weld_tests::{conformance, random};

#[test]
fn each_width_conforms() {
    Compiled::each_width().for_each(|engine| conformance::assert_passes(&engine));
}

#[test]
fn random_programs_agree_with_the_interpreter() {
    let tally = random::assert_agrees(0..600, &Compiled::Varied);
    assert!(tally.values >= 480, "{tally}");
}
