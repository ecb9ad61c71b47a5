//! Ways of running a program, and what comes of it.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use weld_data::{Fault, Value};
use weld_ir::{Func, Host, InterpretError};

use crate::cudf;

pub trait Engine {
    /// Compiles the program and runs it at least once: at each of several thread counts, say.
    fn run(&self, text: &str, args: &[Value]) -> Vec<Run>;
}

#[derive(Clone, Debug)]
pub struct Run {
    /// Tells this run from the engine's others in a report.
    pub setting: String,
    pub outcome: Outcome,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Value(Value),
    /// A compile error.
    Rejected(String),
    /// A run error.
    Failed(String),
    /// What no program may cause, such as a panic or invalid IR. It agrees with nothing.
    Broken(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Outcome::Value(value) => write!(f, "{value}"),
            Outcome::Rejected(message) => write!(f, "compile error: {message}"),
            Outcome::Failed(message) => write!(f, "run error: {message}"),
            Outcome::Broken(message) => write!(f, "broken: {message}"),
        }
    }
}

impl From<Result<Value, InterpretError>> for Outcome {
    fn from(result: Result<Value, InterpretError>) -> Outcome {
        match result {
            Ok(value) => Outcome::Value(value),
            Err(InterpretError::Failed { fault, .. }) if !matches!(fault, Fault::Internal(_)) => {
                Outcome::Failed(fault.to_string())
            }
            Err(error) => Outcome::Broken(error.to_string()),
        }
    }
}

/// Interprets the IR after a step that must not change its meaning.
#[derive(Clone, Copy)]
pub struct Interpreter {
    pub name: &'static str,
    pub transform: fn(Func) -> Result<Func, Outcome>,
}

impl Interpreter {
    pub const PLAIN: Interpreter = Interpreter { name: "interpreted", transform: Ok };

    /// Verifies the IR after each pass.
    pub const OPTIMIZED: Interpreter = Interpreter {
        name: "optimized",
        transform: |func| {
            let mut broken = None;
            let optimized = weld_opt::optimize_observed(func, |pass, func| {
                if let Err(error) = weld_ir::verify(func) {
                    broken.get_or_insert(Outcome::Broken(format!("after `{pass}`: {error}")));
                }
            });
            broken.map_or(Ok(optimized.func), Err)
        },
    };

    pub const REPRINTED: Interpreter = Interpreter {
        name: "printed and parsed again",
        transform: |func| {
            let printed = func.to_string();
            parse(&printed).map_err(|error| Outcome::Broken(format!("{error}\n{printed}")))
        },
    };
}

impl Engine for Interpreter {
    fn run(&self, text: &str, args: &[Value]) -> Vec<Run> {
        let outcome = match parse(text).and_then(self.transform).and_then(verified) {
            Ok(func) => weld_ir::interpret(&func, args, &host()).into(),
            Err(outcome) => outcome,
        };
        vec![Run { setting: self.name.into(), outcome }]
    }
}

/// Each engine in turn.
impl<E: Engine, const N: usize> Engine for [E; N] {
    fn run(&self, text: &str, args: &[Value]) -> Vec<Run> {
        self.iter().flat_map(|engine| engine.run(text, args)).collect()
    }
}

/// The runs of `engine`, with a panic as an outcome.
pub(crate) fn runs(engine: &dyn Engine, text: &str, args: &[Value]) -> Vec<Run> {
    let broken = |cause: &str| {
        vec![Run { setting: "the engine".into(), outcome: Outcome::Broken(cause.into()) }]
    };
    match catch_unwind(AssertUnwindSafe(|| engine.run(text, args))) {
        Ok(runs) if runs.is_empty() => broken("it ran nothing"),
        Ok(runs) => runs,
        Err(_) => broken("it panicked"),
    }
}

/// The verified IR of a program.
pub fn parse(text: &str) -> Result<Func, Outcome> {
    let func = weld_ir::parse(text).map_err(|error| {
        let place = text.get(error.span.start as usize..error.span.end as usize);
        Outcome::Rejected(format!("{error}, at `{}`", place.unwrap_or_default()))
    })?;
    verified(func)
}

fn verified(func: Func) -> Result<Func, Outcome> {
    weld_ir::verify(&func).map_err(|error| Outcome::Broken(error.to_string()))?;
    Ok(func)
}

/// Has the C functions of the tests, and no limits.
pub fn host() -> Host<'static> {
    Host { cudf: Some(&cudf::interpret), ..Host::default() }
}
