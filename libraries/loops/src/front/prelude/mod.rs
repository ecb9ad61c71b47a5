//! Python's and NumPy's built-in functions, in the subset itself. The translation inlines them.
//!
//! | Name | Stands for |
//! |---|---|
//! | `py_sum`, `math_gcd` | a built-in function, or one of a module |
//! | `list_pop`, `str__add` | a method or an operator of a type |
//! | `_bounds` | a helper. One without a `def` is in `intrinsics.rs`, `arrays.rs` or `runtime/text` |
//!
//! The files share one namespace, and import nothing. A test of a type or of a constant is decided
//! in translation, and the other branch is never read. Annotations are only for the reader.

use std::sync::{LazyLock, OnceLock};

use ruff_python_ast::Stmt;
use rustc_hash::FxHashMap;

use super::Body;

const FILES: [&str; 14] = [
    include_str!("arrays.py"),
    include_str!("bisect.py"),
    include_str!("counters.py"),
    include_str!("dicts.py"),
    include_str!("heaps.py"),
    include_str!("iterables.py"),
    include_str!("itertools.py"),
    include_str!("math.py"),
    include_str!("new_arrays.py"),
    include_str!("numbers.py"),
    include_str!("sequences.py"),
    include_str!("sets.py"),
    include_str!("text.py"),
    include_str!("ufuncs.py"),
];

/// Each function is parsed at its first use, since a program needs few of them.
static FUNCTIONS: LazyLock<FxHashMap<&str, (&str, OnceLock<Stmt>)>> =
    LazyLock::new(|| definitions().map(|(name, text)| (name, (text, OnceLock::new()))).collect());

/// The name of each function, and its text from that name on.
pub fn definitions() -> impl Iterator<Item = (&'static str, &'static str)> {
    let texts = FILES.into_iter().flat_map(|file| file.split("\ndef ").skip(1));
    texts.map(|text| (text.split_once('(').expect("parameters follow the name").0, text))
}

pub fn function(name: &str) -> Option<Body<'static>> {
    let (text, syntax) = FUNCTIONS.get(name)?;
    Body::of_definition(syntax.get_or_init(|| {
        let parsed = ruff_python_parser::parse_module(&format!("def {text}"));
        parsed.expect("the prelude is valid").into_syntax().body.remove(0)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_parses_and_has_a_name_of_its_own() {
        assert_eq!(definitions().count(), FUNCTIONS.len());
        for (name, _) in definitions() {
            assert_eq!(function(name).map(|body| body.name), Some(name));
        }
    }
}
