//! Removes what has no effect, cannot fail and is not used, the state of loops included.

use rustc_hash::FxHashMap;

use super::can_fail;
use crate::ir::{Block, End, Label, Stmt, Val, ValSet, Values};
use crate::op::Op;

fn must_run(stmt: &Stmt, values: &Values) -> bool {
    stmt.region.is_some() || stmt.op.has_effect() || can_fail(stmt, values)
}

pub fn remove(block: &mut Block, values: &Values) {
    let (jumps, mut sources) = (block.jumps(), FxHashMap::<Val, Vec<Val>>::default());
    let mut pending = Vec::new();
    block.walk(&mut |block| {
        if !matches!(block.end, End::Jump(..)) {
            pending.extend(block.end.args());
        }
        for stmt in &block.stmts {
            let Some(region) = &stmt.region else {
                sources.extend(stmt.results.iter().map(|&result| (result, stmt.args.clone())));
                pending.extend(stmt.args.iter().filter(|_| must_run(stmt, values)));
                continue;
            };
            let (bounds, first) = stmt.args.split_at(stmt.bounds());
            pending.extend(bounds);
            for (number, &target) in stmt.targets().iter().enumerate() {
                let sent = jumps.get(&region.label).into_iter().flatten().map(|args| args[number]);
                sources.insert(target, sent.chain(first.get(number).copied()).collect());
                sources.extend((stmt.op == Op::For).then(|| (stmt.results[number], vec![target])));
            }
        }
    });
    let mut live = ValSet::default();
    while let Some(val) = pending.pop() {
        if live.insert(val) {
            pending.extend(sources.get(&val).into_iter().flatten());
        }
    }

    let mut kept = FxHashMap::<Label, Vec<bool>>::default();
    block.walk_mut(&mut |block| {
        block.stmts.retain(|stmt| {
            let is_idle = stmt.op == Op::For
                && stmt.inside().block.as_jump().is_some_and(|it| it.0 == stmt.inside().label);
            must_run(stmt, values) && !is_idle
                || stmt.results.iter().any(|result| live.contains(result))
        });
        for stmt in block.stmts.iter_mut().filter(|stmt| stmt.region.is_some()) {
            let mask: Vec<_> = stmt.targets().iter().map(|target| live.contains(target)).collect();
            stmt.keep_targets(&mask);
            kept.insert(stmt.inside().label, mask);
        }
        if let End::Jump(label, args) = &mut block.end
            && let Some(mask) = kept.get(label)
        {
            keep(args, mask);
        }
    });
}

/// The mask is for the last values.
fn keep(vals: &mut Vec<Val>, mask: &[bool]) {
    let Some(before) = vals.len().checked_sub(mask.len()) else { return };
    let mut mask = std::iter::repeat_n(&true, before).chain(mask);
    vals.retain(|_| mask.next() == Some(&true));
}

impl Stmt {
    /// Drops some of the state of a loop or the results of a scope, but not from the jumps to it.
    pub fn keep_targets(&mut self, mask: &[bool]) {
        keep(&mut self.results, mask);
        if self.is_loop() {
            keep(&mut self.args, mask);
            keep(&mut self.inside_mut().params, mask);
        }
    }
}
