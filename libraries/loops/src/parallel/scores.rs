//! Best values that are compared by a function of them.
//!
//! before: `if xs[i] > xs[best]: best = i`
//! after:  `if i > best: best = i`, with the note that `xs[_]` scores both sides
//!
//! What this leaves is right only once the variable is promoted, which removes the comparison.

use rustc_hash::FxHashMap;

use crate::build::{Build, Writer};
use crate::ir::{Block, Definitions, Renaming, Stmt, Val, ValSet};
use crate::op::Op;

/// The function by which a variable is compared.
#[derive(Clone)]
pub struct Score {
    /// Its value for the candidate.
    pub of_candidate: Val,
    input: Val,
    stmts: Vec<Stmt>,
    output: Val,
}

/// By the results of their comparisons.
pub type Scores = FxHashMap<Val, Score>;

impl Score {
    pub fn of(&self, writer: &mut Writer, val: Val) -> Val {
        let val = writer.widen(val, &writer.ty(self.input));
        let mut renaming: Renaming =
            [(self.input, val)].into_iter().filter(|it| it.0 != it.1).collect();
        for stmt in &self.stmts {
            let copy = writer.values.copy(stmt, &mut renaming);
            writer.stmts.push(copy);
        }
        renaming[&self.output]
    }
}

/// Rewrites such comparisons of the state of `nest`, which comes after `before`.
pub fn factor_out(before: &[Stmt], nest: &mut Stmt) -> Scores {
    let whole = Block { stmts: [before, std::slice::from_ref(nest)].concat(), ..Block::default() };
    let (definitions, mut scores) = (whole.definitions(), Scores::default());
    let matcher = Matcher { definitions: &definitions, all: whole.all(), states: nest.targets() };
    let mut operands = FxHashMap::default();
    for test in whole.all() {
        let (Op::Compare(comparison), &[a, b]) = (&test.op, &test.args[..]) else { continue };
        for [own, other] in [[a, b], [b, a]].into_iter().filter(|_| comparison.is_ordering()) {
            let mut pairs = Vec::new();
            if matcher.pair(other, own, &mut pairs).is_some()
                && let Some(&(candidate, input)) = pairs.first()
                && pairs.iter().all(|&it| it == (candidate, input))
                && candidate != other
                && let Some(stmts) = computing(own, input, &whole)
            {
                let args = if own == a { [input, candidate] } else { [candidate, input] };
                operands.insert(test.results[0], args);
                let score = Score { of_candidate: other, input, stmts, output: own };
                scores.insert(test.results[0], score);
            }
        }
    }
    let block = &mut nest.inside_mut().block;
    block.walk_mut(&mut |block| {
        for stmt in &mut block.stmts {
            if let Some(args) = stmt.results.first().and_then(|it| operands.get(it)) {
                stmt.args = args.to_vec();
            }
        }
    });
    // A step that has another use stays, and so keeps the variable from being promoted.
    for step in scores.values().flat_map(|score| score.stmts.iter().rev()) {
        if !block.uses().contains(&step.results[0]) {
            block.walk_mut(&mut |block| block.stmts.retain(|it| it.results != step.results));
        }
    }
    scores
}

struct Matcher<'a> {
    definitions: &'a Definitions<'a>,
    all: Vec<&'a Stmt>,
    states: &'a [Val],
}

impl Matcher<'_> {
    /// Whether it is a variable of the loop, as a round or an inner loop begins.
    fn is_state(&self, val: Val) -> bool {
        let first = |nest: &Stmt| {
            let number = nest.targets().iter().position(|&it| it == val)?;
            nest.args.get(nest.bounds() + number).copied()
        };
        let inner = self.definitions.of(val).filter(|it| it.is_loop()).and_then(first);
        self.states.contains(&val) || inner.is_some_and(|first| self.is_state(first))
    }

    /// Notes what `other` has where `own` has a variable. They must be computed alike otherwise.
    fn pair(&self, other: Val, own: Val, pairs: &mut Vec<(Val, Val)>) -> Option<()> {
        if self.is_state(own) {
            pairs.push((other, own));
            return Some(());
        }
        let others = self.definitions.op(other);
        match (self.definitions.op(own), others) {
            _ if own == other => Some(()),
            (Some((Op::Unwrap, &[own])), _) => self.pair(other, own, pairs),
            (Some((Op::Position { .. }, own)), Some((Op::Position { .. }, other))) => {
                self.pair(other[0], own[0], pairs)
            }
            (Some((Op::Position { .. }, own)), _) => self.pair(other, own[0], pairs),
            (Some((op, own)), Some((same, other)))
                if op == same && own.len() == other.len() && !own.is_empty() =>
            {
                other.iter().zip(own).try_for_each(|(&other, &own)| self.pair(other, own, pairs))
            }
            // A field of a new tuple is never read from it.
            (Some((&Op::Field(number), &[own])), _) => {
                let holds = |it: &&&Stmt| it.op == Op::Tuple && it.args.get(number) == Some(&other);
                self.pair(self.all.iter().find(holds)?.results[0], own, pairs)
            }
            _ => None,
        }
    }
}

/// The statements that give `output` from `input` and what comes before `whole`, if they only read.
fn computing(output: Val, input: Val, whole: &Block) -> Option<Vec<Stmt>> {
    let (mut needed, mut stmts) = (ValSet::from_iter([output]), Vec::new());
    for stmt in whole.all().into_iter().rev() {
        if stmt.defined().any(|val| val != input && needed.contains(&val)) {
            if stmt.region.is_some() || stmt.op.has_effect() || stmt.op.creates() {
                return None;
            }
            needed.extend(&stmt.args);
            stmts.insert(0, stmt.clone());
        }
    }
    Some(stmts)
}
