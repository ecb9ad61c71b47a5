//! Each allocation of a run fails in turn, and so does each look at the stop signal.

use weld::{Context, ErrorKind, Module};
use weld_runtime::Drill;
use weld_tests::compiled::Compiled;
use weld_tests::{Engine, programs, random, searched_seeds};

/// A run with more steps fails at this many of them.
const EVERY_STEP: Compiled = Compiled::Drilled(200);

#[test]
fn stated_programs_survive_each_failure() {
    programs::assert_passes(&EVERY_STEP);
}

#[test]
fn random_programs_survive_each_failure() {
    random::assert_agrees(searched_seeds(100), &EVERY_STEP);
}

#[test]
fn the_drills_reach_each_allocation_and_each_round() {
    let text = "iterate({[0L], 0}, |s| {{map(s.$0, |x| x + 1L), s.$1 + 1}, s.$1 < 9}).$0";
    let runs = EVERY_STEP.run(text, &[]);
    for drill in ["Allocation 9 of", "Cancellation 9 of"] {
        assert_eq!(runs.iter().filter(|run| run.setting.contains(drill)).count(), 3, "{drill}");
    }
}

#[test]
fn a_drill_fails_one_run() {
    let module = Module::compile("|n: i64| map(rangeiter(0L, n, 1L), |i| i)").unwrap();
    for (drill, kind) in
        [(Drill::Allocation, ErrorKind::OutOfMemory), (Drill::Cancellation, ErrorKind::Cancelled)]
    {
        let context = Context::new();
        let run = || module.run::<&[i64]>(&context, (100_000i64,)).map(<[i64]>::len);
        context.drill(drill, 1);
        assert_eq!(run().unwrap_err().kind(), kind);
        assert_eq!(run().unwrap(), 100_000);
    }
}
