//! Makes allocations fail and cancels runs, at one step after another.

use weld::{Context, ErrorKind, Settings};
use weld_runtime::Drill;

use crate::guarded::Call;
use crate::{Outcome, Run};

/// Runs the call in one context: plainly, and then failing at each step of each drill, or at
/// `most` random ones. Each failure must give its error, free all that the run took, and leave the
/// context and its earlier result usable. The runs that come back must be the program's own.
pub fn drill(call: &Call, settings: Settings, most: usize, dice: &mut fastrand::Rng) -> Vec<Run> {
    let grain = settings.grain.with_separate_blocks();
    let context = Context::with_settings(Settings { grain, ..settings });
    let kinds =
        [(Drill::Allocation, ErrorKind::OutOfMemory), (Drill::Cancellation, ErrorKind::Cancelled)];
    for (drill, _) in kinds {
        context.drill(drill, Drill::LONGEST);
    }
    let first = call.run(&context);
    let counts = kinds.map(|(drill, _)| Drill::LONGEST - context.drill(drill, 0));
    let plain = || call.run(&context).map_or_else(Outcome::from, |read| Outcome::Value(read()));

    let mut runs = Vec::new();
    for ((drill, kind), count) in kinds.into_iter().zip(counts) {
        for step in dice.choose_multiple(1..=count, most) {
            let held = context.memory_usage();
            context.drill(drill, step);
            let failed = call.run(&context);
            // With several threads, the number of steps varies.
            let was_reached = context.drill(drill, 0) == 0;
            let outcome = match failed {
                Ok(_) if was_reached && drill == Drill::Cancellation => {
                    Outcome::Broken("the cancellation was lost".into())
                }
                // A run can do without the room that it takes ahead for a counted loop.
                Ok(read) => Outcome::Value(read()),
                Err(_) if context.memory_usage() != held => Outcome::Broken("it leaks".into()),
                Err(error) if was_reached && error.kind() == kind => plain(),
                Err(error) => error.into(),
            };
            runs.push(Run { setting: format!("after {drill:?} {step} of {count}"), outcome });
        }
    }
    let outcome = first.map_or_else(Outcome::from, |read| Outcome::Value(read()));
    runs.push(Run { setting: "before the drills".into(), outcome });
    runs
}
