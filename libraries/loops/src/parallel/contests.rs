//! Finds the branches that choose a best value.

use super::chains::Chain;
use crate::ir::{Block, Definitions, Label, Val};
use crate::op::{Comparison, Op};

/// A branch that lets a candidate replace the best value.
pub struct Contest {
    pub candidate: Val,
    pub comparison: Comparison,
    pub is_negated: bool,
    /// The label that both sides jump to, and the values that leave all as it is.
    pub keeping: (Label, Vec<Val>),
    /// The positions there that a winner changes, and how many jumps do.
    pub changed: Vec<usize>,
    pub wins: usize,
    pub winning_side: usize,
}

pub fn contest(
    condition: Val,
    sides: &[Block],
    key: &Chain,
    definitions: &Definitions,
) -> Option<Contest> {
    let (&Op::Compare(comparison), &[a, b]) = definitions.op(condition)? else { return None };
    let (comparison, candidate) =
        if key.has(b) { (comparison, a) } else { (comparison.mirrored(), b) };
    let keeps = |side: &Block| {
        side.as_jump()
            .is_some_and(|(label, args)| key.position(label).is_some_and(|at| key.has(args[at])))
    };
    let winning_side = 1 - sides.iter().position(keeps)?;
    let ((label, kept), winner) = (sides[1 - winning_side].as_jump()?, &sides[winning_side]);
    if winner.exits() != [label] || winner.all().iter().any(|stmt| stmt.op.has_effect()) {
        return None;
    }
    let differences =
        |args: &[Val]| (0..args.len()).filter(|&at| args[at] != kept[at]).collect::<Vec<_>>();
    let jumps = winner.jumps().remove(&label)?;
    let wins: Vec<_> = jumps.into_iter().filter(|args| *args != kept).collect();
    let (changed, at) = (differences(wins.first()?), key.position(label)?);
    let candidate = definitions.narrowest(candidate);
    let is_regular = |args: &&[Val]| {
        differences(args) == changed && definitions.narrowest(args[at]) == candidate
    };
    let (is_negated, keeping) = (winning_side == 1, (label, kept.to_vec()));
    let comparison = if is_negated { comparison.opposite() } else { comparison };
    wins.iter().all(is_regular).then_some(Contest {
        candidate,
        comparison,
        is_negated,
        keeping,
        changed,
        wins: wins.len(),
        winning_side,
    })
}
