//! Follows one variable of a loop through a round.

use rustc_hash::FxHashMap;

use crate::ir::{Block, End, Label, Stmt, Val, ValSet};
use crate::op::{Op, Operator};

/// The values that a variable has, where each is only ever used to make the next.
#[derive(Default)]
pub struct Chain {
    pub vals: ValSet,
    /// The results of the operators that take it.
    pub folds: Vec<Val>,
    /// The results of the tests of order that read it.
    pub comparisons: Vec<Val>,
    /// The values that take its place, one for each jump that passes one.
    pub replacements: Vec<Val>,
    positions: FxHashMap<Label, usize>,
}

impl Chain {
    /// Nothing if the variable is read in any other way.
    pub fn of(stmt: &Stmt, number: usize) -> Option<Chain> {
        let mut tracer = Tracer::default();
        tracer.repeat(stmt, number)?;
        Some(tracer.chain)
    }

    pub fn has(&self, val: Val) -> bool {
        self.vals.contains(&val)
    }

    /// Where jumps to a label pass it.
    pub fn position(&self, label: Label) -> Option<usize> {
        self.positions.get(&label).copied()
    }
}

#[derive(Default)]
struct Tracer<'a> {
    chain: Chain,
    /// For a value that was only widened or unwrapped, the one before.
    aliases: FxHashMap<Val, Val>,
    /// Each jump's values, with what the variable then was.
    arrivals: FxHashMap<Label, Vec<(Val, &'a [Val])>>,
}

impl<'a> Tracer<'a> {
    /// The positions at which the chain is among `vals`. It must be as it is `now`.
    fn uses(&self, vals: &[Val], now: Val) -> Option<Vec<usize>> {
        let uses: Vec<_> = (0..vals.len()).filter(|&at| self.chain.has(vals[at])).collect();
        uses.iter()
            .all(|&at| *self.aliases.get(&vals[at]).unwrap_or(&vals[at]) == now)
            .then_some(uses)
    }

    fn block(&mut self, block: &'a Block, mut now: Val) -> Option<()> {
        for stmt in &block.stmts {
            let result = || stmt.results[0];
            match (&stmt.op, &self.uses(&stmt.args, now)?[..]) {
                (_, []) if stmt.region.is_none() => continue,
                (Op::Widen | Op::Unwrap, _) => {
                    self.aliases.insert(result(), now);
                    self.chain.vals.insert(result());
                }
                (Op::Binary(_), [0])
                | (
                    Op::Binary(
                        Operator::Add
                        | Operator::Mul
                        | Operator::And
                        | Operator::Or
                        | Operator::Xor,
                    ),
                    [1],
                ) => {
                    now = result();
                    self.chain.folds.push(now);
                }
                (Op::Compare(comparison), [_]) if comparison.is_ordering() => {
                    self.chain.comparisons.push(result())
                }
                (_, []) => {
                    let label = stmt.inside().label;
                    self.block(&stmt.inside().block, now)?;
                    let mut sent = self
                        .arrivals
                        .get(&label)
                        .into_iter()
                        .flatten()
                        .flat_map(|it| it.1.iter().position(|&val| self.chain.has(val)));
                    let position = sent.next().filter(|_| stmt.op == Op::Scope);
                    self.meet(label, position, now)?;
                    now = position.map_or(now, |at| stmt.results[at]);
                }
                (Op::For | Op::While, &[at]) if at >= stmt.bounds() => {
                    self.repeat(stmt, at - stmt.bounds())?;
                    now = stmt.results.get(at - stmt.bounds()).copied().unwrap_or(now);
                }
                _ => return None,
            }
            self.chain.vals.insert(now);
        }
        match &block.end {
            End::Jump(label, args) => self.arrivals.entry(*label).or_default().push((now, args)),
            end if end.args().iter().any(|&val| self.chain.has(val)) => return None,
            end => end.sides().iter().try_for_each(|side| self.block(side, now))?,
        }
        Some(())
    }

    fn repeat(&mut self, stmt: &'a Stmt, number: usize) -> Option<()> {
        let first = stmt.targets()[number];
        self.chain.vals.insert(first);
        self.block(&stmt.inside().block, first)?;
        self.meet(stmt.inside().label, Some(number), first)
    }

    /// Checks the jumps to a label. Those that do not pass the variable must have left it as `before`.
    fn meet(&mut self, label: Label, position: Option<usize>, before: Val) -> Option<()> {
        for (now, args) in self.arrivals.remove(&label).unwrap_or_default() {
            match (position, &self.uses(args, now)?[..]) {
                (Some(at), &[used]) if used == at => {}
                (Some(at), []) => self.chain.replacements.push(args[at]),
                (None, []) if now == before => {}
                _ => return None,
            }
        }
        self.chain.positions.extend(position.map(|at| (label, at)));
        Some(())
    }
}
