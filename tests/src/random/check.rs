//! Compares an engine with the interpreter on one program.

use std::fmt;
use std::mem::discriminant;

use weld_ir::{Host, InterpretError};

use super::{Case, generate};
use crate::engine::{self, Engine, Outcome, Run};

/// Keeps programs quick, and sums of the generator's `f32` terms below 2^24, where they are exact.
const STEP_BUDGET: u64 = 400_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    SameValue,
    BothFailed,
    /// The program ran longer than the generator meant it to, so the engine was not asked.
    TooLong,
}

#[derive(Debug)]
pub struct Disagreement {
    pub case: Case,
    pub expected: Outcome,
    pub run: Run,
}

/// Checks the program of a seed. One that fails is shrunk.
pub fn check(seed: u64, engine: &dyn Engine) -> Result<Verdict, Box<Disagreement>> {
    check_case(generate(seed), engine).map_err(|found| shrink(found, engine))
}

pub fn check_case(case: Case, engine: &dyn Engine) -> Result<Verdict, Box<Disagreement>> {
    let host = Host { step_budget: Some(STEP_BUDGET), ..engine::host() };
    let expected = match engine::parse(&case.text) {
        Ok(func) => match weld_ir::interpret(&func, &case.args, &host) {
            Err(InterpretError::OutOfSteps) => return Ok(Verdict::TooLong),
            result => result.into(),
        },
        Err(outcome) => outcome,
    };
    let verdict = match expected {
        Outcome::Value(_) => Verdict::SameValue,
        Outcome::Failed(_) => Verdict::BothFailed,
        _ => {
            let run = Run { setting: "the reference".into(), outcome: expected.clone() };
            return Err(Box::new(Disagreement { case, expected, run }));
        }
    };
    let disagrees = |run: &Run| match (&expected, &run.outcome) {
        (Outcome::Value(a), Outcome::Value(b)) => !case.same_result(a, b),
        (Outcome::Failed(_), Outcome::Failed(_)) => false,
        _ => true,
    };
    match engine::runs(engine, &case.text, &case.args).into_iter().find(disagrees) {
        Some(run) => Err(Box::new(Disagreement { case, expected, run })),
        None => Ok(verdict),
    }
}

fn shrink(mut found: Box<Disagreement>, engine: &dyn Engine) -> Box<Disagreement> {
    // Nearly every part is needed to compile, so a rejected program would shrink to nonsense.
    if matches!(found.expected, Outcome::Rejected(_)) {
        return found;
    }
    let kind = |of: &Disagreement| [&of.expected, &of.run.outcome].map(discriminant);
    loop {
        let mut others =
            found.case.smaller().into_iter().map(|case| check_case(case, engine).err());
        match others.find_map(|other| other.filter(|other| kind(other) == kind(&found))) {
            Some(smaller) => found = smaller,
            None => return found,
        }
    }
}

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Disagreement { case, expected, run } = self;
        writeln!(f, "{case}expected: {expected}\n{}: {}", run.setting, run.outcome)
    }
}
