//! Machine code as an engine.

use std::hash::{DefaultHasher, Hash, Hasher};

use weld::{Context, Error, ErrorKind, Grain, Isa, Module, Options, Settings, Value};

use crate::drills::drill;
use crate::engine::Interpreter;
use crate::guarded::{Call, Edge};
use crate::{Engine, Outcome, Run, cudf};

/// Compiles a program once, and runs it as users do and then in tiny pieces on 1, 2 and 7 threads.
/// For half of the programs, in one of those settings, an allocation fails and a run is cancelled, each at a random step.
#[derive(Clone, Copy)]
pub enum Compiled {
    For(Isa),
    /// The instruction set and whether the IR is optimized follow from the program's text, so that
    /// many programs together cover them all.
    Varied,
    /// As `Varied`, but with LLVM's least effort, which huge functions get.
    Hasty,
    /// As `Varied`, but it fails at every step in turn, up to this many, in each tiny setting.
    Drilled(usize),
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
            _ => (dice.choice(Isa::available()).expect("there is a baseline"), dice.u8(..8) > 0),
        };
        let build = format!("{isa}{}", if optimize { "" } else { ", not optimized" });
        let options = options().isa(isa).optimize(optimize);
        let options = if matches!(self, Compiled::Hasty) { options.effort(0) } else { options };
        let module = match Module::compile_with(text, &options) {
            Ok(module) => module,
            Err(error) => return vec![Run { setting: build, outcome: error.into() }],
        };
        let tiny = [1, 2, 7].map(|threads| (threads, Grain::tiny(dice.u64(..))));
        let edge = if dice.u8(..4) == 0 { Edge::Start } else { Edge::End };
        let (call, drilled) = (Call::new(&module, args, edge), dice.usize(1..=2 * tiny.len()));
        let mut runs = Vec::new();
        for (at, (threads, grain)) in [(2, Grain::default())].into_iter().chain(tiny).enumerate() {
            let settings = Settings { threads: Some(threads), grain, memory_limit: None };
            let some = match *self {
                Compiled::Drilled(most) if at > 0 => drill(&call, settings, most, &mut dice),
                _ if at == drilled => drill(&call, settings, 1, &mut dice),
                _ => {
                    let context = Context::with_settings(settings);
                    let result = call.run(&context).map(|read| read());
                    let outcome = result.map_or_else(Outcome::from, Outcome::Value);
                    vec![Run { setting: "plainly".into(), outcome }]
                }
            };
            let common = format!("{build}, {threads} threads, {grain:?}");
            let named = |run: Run| Run { setting: format!("{common}, {}", run.setting), ..run };
            runs.extend(some.into_iter().map(named));
        }
        runs
    }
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
