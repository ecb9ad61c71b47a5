//! What must hold for any input of the parser, the checker and `deserialize`. Each `check` panics
//! if it does not.

pub mod checker;
pub mod deserialize;
pub mod graft;
pub mod parser;
mod values;

use weld_tests::{conformance, programs, random};

/// Programs to start from: those of the tests, without their comments, and some random ones.
pub fn programs() -> Vec<Vec<u8>> {
    let files =
        ["tests/programs", "bench/core", "examples"].into_iter().flat_map(programs::programs_in);
    let texts = (conformance::cases().into_iter().map(|case| case.program))
        .chain(files.map(|path| programs::read(&path)))
        .chain((0..200).map(|seed| random::generate(seed).text));
    let code = |text: String| {
        text.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect::<String>()
    };
    texts.map(|text| code(text).into_bytes()).filter(|text| text.len() <= 2_000).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn programs_and_their_mutations_pass() {
        let (programs, mut accepted) = (programs(), 0);
        for (seed, text) in (0..).zip(&programs).step_by(3) {
            parser::check(&text[..text.len() / 2]);
            for changed in [graft::mutate(text, seed), graft::cross(text, &programs[0], seed)] {
                parser::check(&changed);
                checker::check(&changed);
                accepted += usize::from(weld_ir::parse(&String::from_utf8_lossy(&changed)).is_ok());
            }
        }
        assert!(accepted > programs.len() / 30, "{accepted} of {}", programs.len());
    }

    #[test]
    fn serialized_values_and_their_beginnings_pass() {
        for bytes in deserialize::seeds() {
            (0..=bytes.len()).for_each(|len| deserialize::check(&bytes[..len]));
        }
    }
}
