//! What fusion did and what it could not do, in terms of the program's text.

use rustc_hash::FxHashMap;
use weld_ir::{Op, Span, Stmt, Val};

#[derive(Clone, Debug, Default)]
pub struct FusionNotes {
    /// For each `For`, by its index parameter, the source loops that it holds, in order. Loops that
    /// are nested in it have their own entries.
    pub loops: FxHashMap<Val, Vec<Span>>,
    /// In the order of the text.
    pub unfused: Vec<Unfused>,
}

impl FusionNotes {
    /// The step of the text that `part` belongs to, among those that were fused into `stmt`.
    pub(super) fn step_around(&self, stmt: &Stmt, part: Span) -> Span {
        let fused = (stmt.op == Op::For).then(|| self.loops.get(&stmt.regions[0].params[0]));
        let holds = |step: &Span, part: Span| step.start <= part.start && part.end <= step.end;
        let steps = fused.flatten().into_iter().flatten().copied();
        let around = steps.filter(|step| holds(step, part) || holds(&step.outermost(), part));
        around.min_by_key(|step| step.end - step.start).unwrap_or(stmt.span)
    }
}

/// Two pieces of work that stay apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unfused {
    /// The step that gives the stored vector, or the earlier sibling.
    pub first: Span,
    /// What reads the stored vector, or the later sibling.
    pub second: Span,
    pub relation: Relation,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// The first builds a vector, which is stored for the second to read.
    Stored,
    /// They are loops of one scope, and neither reads a vector that the other builds.
    Siblings,
}

/// Why the second of two pieces of work is not part of the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Lookup(Span),
    OtherPositions(Span),
    InnerScope(Span),
    UsedWhole(Span),
    NeedsReduction(Span),
    NeedsLength(Span),
    NeedsResult(Span),
    IndexAfterFilter(Span),
    SharedBuilder(Span),
    MayNotEnd(Span),
    SeveralProducers,
    DifferentLength,
    CallsHost,
    TooLarge,
}

impl Reason {
    /// A phrase for the user, in which `place` writes the spans.
    pub fn describe(self, place: impl Fn(Span) -> String) -> String {
        let (words, span) = match self {
            Reason::Lookup(at) => ("read by lookup", Some(at)),
            Reason::OtherPositions(at) => ("read at other positions than it is built", Some(at)),
            Reason::InnerScope(at) => ("read inside the branch, iterate or sort", Some(at)),
            Reason::UsedWhole(at) => ("needed as a whole", Some(at)),
            Reason::NeedsReduction(at) => ("needs the result of the reduction", Some(at)),
            Reason::NeedsLength(at) => ("needs the final length of the vector built", Some(at)),
            Reason::NeedsResult(at) => ("must wait for the work", Some(at)),
            Reason::IndexAfterFilter(at) => ("index used after a filter", Some(at)),
            Reason::SharedBuilder(at) => ("must keep the order of the merges", Some(at)),
            Reason::MayNotEnd(at) => ("an error must come before the iterate", Some(at)),
            Reason::SeveralProducers => ("not built by a single loop", None),
            Reason::DifferentLength => ("not known to have the same length", None),
            Reason::CallsHost => ("one of them calls C, and so runs on one thread", None),
            Reason::TooLarge => ("the fused loop would be too large", None),
        };
        span.map_or_else(|| words.to_owned(), |span| format!("{words} at {}", place(span)))
    }
}
