//! The passes from IR to IR, and the order in which they run.

mod builders;
mod builds;
mod cells;
mod compact;
mod dead;
mod edit;
mod facts;
mod fuse;
mod groups;
mod hoist;
mod lengths;
mod lineage;
mod nests;
mod notes;
mod pieces;
mod recompute;
mod rows;
mod screen;
mod shrink;
mod simplify;
mod sink;
mod sorts;
mod specialize;
mod stream;
mod unroll;
mod views;

use rustc_hash::FxHashMap;
use weld_ir::{Func, Op};

use builders::fold_builders;
use cells::total_fixed_cells;
pub(crate) use compact::BLOCK_ROWS;
use compact::compact_branches;
use dead::remove_dead_code;
pub(crate) use facts::is_trivial;
use fuse::{NewBodies, fuse};
use groups::reduce_groups_early;
use hoist::{Guarded, hoist};
use lengths::forward_lengths;
pub use lineage::{Carried, Given, Lineage};
use nests::tile_nests;
pub use notes::{FusionNotes, Reason, Relation, Unfused};
pub use pieces::{Factor, Parted, part};
use recompute::recompute_cheap_maps;
use screen::screen_windows;
use shrink::shrink_stored_vectors;
use simplify::simplify;
use sink::sink_into_branches;
use sorts::{bound_builders, limit_sorts, precompute_keys};
pub use specialize::{Dimension, dimensions, specialize};
pub use stream::{Streamed, stream};
use unroll::{unroll_counted_iterates, unroll_short_loops};
use views::inline_views;

/// Fusing loops brings their inner loops and filters together, which a further round then fuses.
/// Most programs need one round for each level of their loops. The limit keeps the time linear.
const MOST_ROUNDS: usize = 12;
/// After this many rounds, each fuses all levels at once, so that deep nests are reached too.
const PATIENT_ROUNDS: usize = 5;

#[derive(Clone, Debug)]
pub struct Optimized {
    pub func: Func,
    pub notes: FusionNotes,
}

/// Simplifies and fuses. The result gives the same values as `func`, and fails on the same inputs.
pub fn optimize(func: Func) -> Optimized {
    optimize_observed(func, |_, _| {})
}

/// Like [`optimize`], and shows `observe` the name and the outcome of each pass as it ends.
/// A debug build also verifies each outcome.
pub fn optimize_observed(func: Func, mut observe: impl FnMut(&'static str, &Func)) -> Optimized {
    let mut notes = FusionNotes::default();
    let mut program = Program { func, observe: &mut observe };
    for round in 0.. {
        program.run("simplify", simplify);
        if program.run("builders", fold_builders)
            | program.run("lengths", forward_lengths)
            | program.run("views", inline_views)
            | program.run("rounds", unroll_counted_iterates)
        {
            program.run("simplify", simplify);
        }
        program.run("dead code", remove_dead_code);
        if round == MOST_ROUNDS {
            break;
        }
        if program.run("hoist", |func| hoist(func, Guarded::CostlyWork)) {
            program.run("simplify", simplify);
        }
        let new_bodies = if round < PATIENT_ROUNDS { NewBodies::Wait } else { NewBodies::Fuse };
        // Those after fusion are for what it has left, and each may give it more to do.
        let is_change = program.run("sort keys", precompute_keys)
            || program.run("sort limits", limit_sorts)
            || program.run("fuse", |func| fuse(func, &mut notes, new_bodies))
            || program.run("groups", reduce_groups_early)
            || program.run("recompute", recompute_cheap_maps)
            || program.run("sink", sink_into_branches)
            || program.run("unroll", unroll_short_loops);
        if !is_change {
            break;
        }
    }
    program.run("shrink", shrink_stored_vectors);
    program.run("screen", screen_windows);
    program.run("dead code", remove_dead_code);
    program.run("hoist", |func| hoist(func, Guarded::Everything));
    program.run("simplify", simplify);
    if program.run("nests", |func| tile_nests(func, &mut notes)) {
        program.run("simplify", simplify);
        while program.run("unroll", unroll_short_loops) | program.run("builders", fold_builders) {
            program.run("simplify", simplify);
            program.run("hoist", |func| hoist(func, Guarded::Everything));
            program.run("simplify", simplify);
            program.run("dead code", remove_dead_code);
        }
    }
    if program.run("cells", total_fixed_cells) | program.run("compact", compact_branches) {
        program.run("simplify", simplify);
    }
    program.run("dead code", remove_dead_code);
    program.run("bounds", bound_builders);
    Optimized { notes: tidy(notes, &program.func), func: program.func }
}

struct Program<'a> {
    func: Func,
    observe: &'a mut dyn FnMut(&'static str, &Func),
}

impl Program<'_> {
    fn run<T>(&mut self, name: &'static str, pass: impl FnOnce(&mut Func) -> T) -> T {
        let outcome = pass(&mut self.func);
        (self.observe)(name, &self.func);
        if cfg!(debug_assertions)
            && let Err(error) = weld_ir::verify(&self.func)
        {
            panic!("after the pass `{name}`: {error}");
        }
        outcome
    }
}

/// Gives each loop that is left an entry, and drops those of the others.
fn tidy(mut notes: FusionNotes, func: &Func) -> FusionNotes {
    let mut loops = FxHashMap::default();
    func.body.walk(&mut |stmt| {
        if stmt.op == Op::For {
            let index = stmt.regions[0].params[0];
            let mut spans = notes.loops.remove(&index).unwrap_or_else(|| vec![stmt.span]);
            spans.sort_unstable();
            spans.dedup();
            loops.insert(index, spans);
        }
    });
    notes.unfused.sort_unstable();
    notes.unfused.dedup();
    FusionNotes { loops, ..notes }
}
