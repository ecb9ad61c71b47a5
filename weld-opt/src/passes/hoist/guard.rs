//! Finds out, ahead of a loop, whether it will run one of its regions.

use rustc_hash::FxHashSet;
use weld_data::Scalar;
use weld_ir::{BinaryOp, Op, Region, Stmt, UnaryOp, Val};

use super::Hoister;
use crate::passes::edit::{Renames, Writer, count_builder, is_builder, only_if, plain};
use crate::passes::facts::is_costly;

/// The most branches of one loop for which its conditions are run ahead of it.
const MOST_REHEARSALS: usize = 64;

/// Statements, and the conditions among their results that must all hold.
pub struct Guard {
    stmts: Vec<Stmt>,
    conditions: Vec<Val>,
}

impl Hoister<'_> {
    /// The guard of the region at hand. For harmless work it may hold a little too often.
    pub(super) fn guard(&mut self, is_harmless: bool) -> Option<Guard> {
        let mut turns = Vec::new();
        let mut region = &self.host.regions[0];
        for turn in &self.path {
            turns.push((region.stmts[turn.at].args[0], turn.branch == 0));
            region = &region.stmts[turn.at].regions[turn.branch];
        }
        if turns.iter().any(|(condition, _)| self.varying.contains(condition)) {
            return self.rehearse();
        }

        let mut stmts = Vec::new();
        let mut writer = Writer { values: self.values, stmts: &mut stmts, span: self.host.span };
        let runs = match (&self.host.op, &self.host.args[..]) {
            (Op::For, &[count]) if is_harmless => {
                Some(writer.exceeds(self.facts.unfiltered(count), 0))
            }
            (Op::For, &[count]) => Some(writer.exceeds(count, 0)),
            (Op::Sort, &[vector, ..]) => {
                let len = writer.value(Op::Len, &[vector], Scalar::I64);
                Some(writer.exceeds(len, 1))
            }
            _ => None,
        };
        let taken = turns.into_iter().map(|(condition, taken)| match taken {
            true => condition,
            false => writer.value(Op::Unary(UnaryOp::Not), &[condition], Scalar::Bool),
        });
        let conditions = runs.into_iter().chain(taken).collect();
        Some(Guard { stmts, conditions })
    }

    /// Counts the iterations that reach the region at hand, in a loop that computes nothing but
    /// the conditions on the way. That pays for itself if the costly work would have run twice.
    fn rehearse(&mut self) -> Option<Guard> {
        self.rehearsals += 1;
        if self.host.op != Op::For || self.rehearsals > MOST_REHEARSALS {
            return None;
        }
        let span = self.host.span;
        let mut stmts = Vec::new();
        let mut writer = Writer { values: self.values, stmts: &mut stmts, span };
        let one = writer.constant(1i64);
        let counter = count_builder();
        let counter = writer.value(Op::NewBuilder, &[], counter);

        let mut regions = vec![&self.host.regions[0]];
        for turn in &self.path {
            regions.push(&regions[regions.len() - 1].stmts[turn.at].regions[turn.branch]);
        }
        let mut nest = vec![plain(Op::Merge, vec![counter, one], Vec::new(), span)];
        let mut needed = FxHashSet::default();
        for (region, turn) in regions.iter().zip(&self.path).rev() {
            let condition = region.stmts[turn.at].args[0];
            needed.insert(condition);
            nest = vec![only_if(condition, turn.branch == 0, nest, span)];
            for stmt in region.stmts[..turn.at].iter().rev() {
                if stmt.results.iter().any(|result| needed.contains(result)) {
                    let inputs = stmt.inputs();
                    let has_builder = inputs.iter().any(|&val| is_builder(writer.values, val));
                    if has_builder || is_costly(stmt, writer.values) {
                        return None;
                    }
                    needed.extend(inputs);
                    nest.push(stmt.clone());
                }
            }
            nest.reverse();
        }
        let mut body =
            Region { params: regions[0].params.clone(), stmts: nest, yields: Vec::new() };
        Renames::default().refresh_within(&mut body, writer.values);
        let args = self.host.args.clone();
        writer.stmts.push(Stmt {
            op: Op::For,
            args,
            results: Vec::new(),
            regions: vec![body],
            span,
        });
        let reached = writer.value(Op::Finish, &[counter], Scalar::I64);
        let conditions = vec![writer.exceeds(reached, 0)];
        Some(Guard { stmts, conditions })
    }

    /// Puts `stmts` before the loop. Where the guard fails, their results are zeros that go unused.
    pub(super) fn run_under(&mut self, mut guard: Guard, mut stmts: Vec<Stmt>) {
        let span = self.host.span;
        let used: FxHashSet<Val> = self.region().captures().into_iter().collect();
        self.out.append(&mut guard.stmts);
        let mut writer = Writer { values: self.values, stmts: self.out, span };
        let both = |a, b| writer.value(Op::Binary(BinaryOp::And), &[a, b], Scalar::Bool);
        let Some(condition) = guard.conditions.into_iter().reduce(both) else {
            return self.out.append(&mut stmts);
        };

        // The branch takes over the names that the loop uses.
        let (mut results, mut renames) = (Vec::new(), Renames::default());
        for result in stmts.iter_mut().flat_map(|stmt| &mut stmt.results) {
            if used.contains(result) {
                results.push(*result);
                self.facts.forget(*result);
                renames.refresh(std::slice::from_mut(result), self.values);
            }
        }
        let mut taken = Region { params: Vec::new(), stmts, yields: results.clone() };
        renames.apply_within(&mut taken);

        let mut skipped = Region::default();
        let mut writer = Writer { values: self.values, stmts: &mut skipped.stmts, span };
        skipped.yields =
            results.iter().map(|&result| writer.zero(writer.values.ty(result))).collect();
        let regions = vec![taken, skipped];
        self.out.push(Stmt { op: Op::If, args: vec![condition], results, regions, span });
    }
}
