//! The largest programs that the front end takes. `docs/language.md` lists the same figures.

use crate::{CompileError, Span};

/// A bound on one measure of a program.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub most: usize,
    complaint: &'static str,
    unit: &'static str,
}

impl Limit {
    const fn new(complaint: &'static str, most: usize, unit: &'static str) -> Limit {
        Limit { most, complaint, unit }
    }

    pub fn check(self, amount: usize, span: Span) -> Result<(), CompileError> {
        if amount <= self.most {
            return Ok(());
        }
        let Limit { most, complaint, unit } = self;
        Err(CompileError::new(span, format!("{complaint}: the limit is {most} {unit}")))
    }
}

const LEVELS: usize = 2_500;

pub(crate) const TEXT: Limit = Limit::new("the program is too long", 64 << 20, "bytes");
pub(crate) const DEFINITIONS: Limit =
    Limit::new("the program is too large", 100_000, "aliases, macros or parameters");
pub(crate) const NESTING: Limit = Limit::new("this is nested too deeply", LEVELS, "levels");
pub(crate) const EXPRESSIONS: Limit =
    Limit::new("the program is too large", 1_500_000, "expressions, with macros expanded");
pub(crate) const EXPANSION: Limit =
    Limit { complaint: "this expansion does not end, or is too large", ..EXPRESSIONS };
pub(crate) const MACRO_CALLS: Limit =
    Limit::new("this expansion does not end, or is too deep", LEVELS, "nested macro calls");
/// One level of text becomes several: `map(v, |x| e)` puts `e` four levels down.
pub(crate) const EXPANDED_NESTING: Limit =
    Limit::new("this is nested too deeply once macros are expanded", 5 * LEVELS, "levels");
/// Below the limit on the text, so that the printed form of such a program parses.
pub(crate) const REGIONS: Limit =
    Limit::new("loops and branches are nested too deeply", 2_000, "levels");
pub(crate) const TYPE_DEPTH: Limit = Limit::new("this type is nested too deeply", LEVELS, "levels");
pub(crate) const TYPE_SIZE: Limit = Limit::new("this type is too large", 100_000, "parts");
pub(crate) const ALL_TYPES: Limit =
    Limit::new("the program's types are too large", 16_000_000, "parts in all");
pub(crate) const IR_SIZE: Limit = Limit::new(
    "the program is too large",
    4_000_000,
    "values and operations, with structs flattened",
);
/// Each takes the optimizer and LLVM some tens of microseconds.
pub(crate) const OPERANDS: Limit =
    Limit::new("the program is too large", 200_000, "operands, with structs flattened");
