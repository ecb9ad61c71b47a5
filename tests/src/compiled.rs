//! Machine code as an engine.

use std::hash::{DefaultHasher, Hash, Hasher};

use weld::{Context, Error, ErrorKind, Grain, Input, Isa, Module, Options, Settings, Value};

use crate::engine::Interpreter;
use crate::{Engine, Outcome, Run, cudf};

/// Compiles a program once, and runs it as users do and then in tiny pieces on 1, 2 and 7 threads.
#[derive(Clone, Copy)]
pub enum Compiled {
    For(Isa),
    /// The instruction set and whether the IR is optimized follow from the program's text, so that
    /// many programs together cover them all.
    Varied,
}

impl Compiled {
    /// One for each vector width that this CPU has.
    pub fn each_width() -> impl Iterator<Item = Compiled> {
        Isa::available().into_iter().map(Compiled::For)
    }

    /// Panics unless every run gives exactly the interpreter's value, or fails as it does.
    pub fn assert_agrees(self, text: &str, args: &[Value]) {
        let expected = Interpreter::PLAIN.run(text, args).remove(0).outcome;
        for Run { setting, outcome } in self.run(text, args) {
            let agrees = match (&expected, &outcome) {
                (Outcome::Value(expected), Outcome::Value(found)) => expected == found,
                (expected, found) => {
                    matches!((expected, found), (Outcome::Failed(_), Outcome::Failed(_)))
                }
            };
            assert!(
                agrees,
                "{setting}, on {args:?}:\n{text}\nexpected {expected}\nfound {outcome}"
            );
        }
    }
}

/// Options that know the C functions of the tests.
pub fn options() -> Options {
    cudf::functions().iter().fold(Options::new(), |options, function| {
        // SAFETY: the tests call these functions with the types that their table gives.
        unsafe { options.function(function.name, function.address.cast()) }
    })
}

/// Random choices that follow from a program's text.
pub(crate) fn dice_for(text: &str) -> fastrand::Rng {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    fastrand::Rng::with_seed(hasher.finish())
}

impl Engine for Compiled {
    fn run(&self, text: &str, args: &[Value]) -> Vec<Run> {
        let mut dice = dice_for(text);
        let (isa, optimize) = match *self {
            Compiled::For(isa) => (isa, true),
            Compiled::Varied => {
                (dice.choice(Isa::available()).expect("there is a baseline"), dice.u8(..8) > 0)
            }
        };
        let build = format!("{isa}{}", if optimize { "" } else { ", not optimized" });
        let module = match Module::compile_with(text, &options().isa(isa).optimize(optimize)) {
            Ok(module) => module,
            Err(error) => return vec![Run { setting: build, outcome: error.into() }],
        };
        let tiny = [1, 2, 7].map(|threads| (threads, Grain::tiny(dice.u64(..))));
        let run = |(threads, grain): (usize, Grain)| {
            let settings = Settings { threads: Some(threads), grain, memory_limit: None };
            let outcome = run(&module, settings, args).map_or_else(Outcome::from, Outcome::Value);
            Run { setting: format!("{build}, {threads} threads, {grain:?}"), outcome }
        };
        [(2, Grain::default())].into_iter().chain(tiny).map(run).collect()
    }
}

fn run(module: &Module, settings: Settings, args: &[Value]) -> Result<Value, Error> {
    let inputs = module.params().iter().zip(args).map(|(param, arg)| Input::value(param, arg));
    let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    Ok(module.run_dynamic(&Context::with_settings(settings), &inputs)?.to_value())
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Outcome {
        match error.kind() {
            ErrorKind::Compile => Outcome::Rejected(error.to_string()),
            ErrorKind::Internal | ErrorKind::Cancelled => Outcome::Broken(error.to_string()),
            _ if error.fault().is_some() => Outcome::Failed(error.to_string()),
            _ => Outcome::Broken(error.to_string()),
        }
    }
}
