//! Finds the builders that the text must pass through each branch and loop.

use std::collections::BTreeMap;

use crate::{Func, Op, Region, Val, Values};

/// The builders that some code mentions, and for each whether it is still alive afterwards.
type Mentions = BTreeMap<Val, bool>;

/// For each statement with regions, in program order, the outer builders that it merges into and
/// leaves alive.
pub(super) fn threaded(func: &Func) -> Vec<Vec<Val>> {
    let mut threaded = Vec::new();
    visit(&func.body, &func.values, &mut Mentions::new(), &mut threaded);
    threaded
}

/// Adds the outer builders that `region` mentions.
fn visit(region: &Region, values: &Values, outer: &mut Mentions, threaded: &mut Vec<Vec<Val>>) {
    let mut note = |val: Val, survives: bool| {
        if values.ty(val).as_builder().is_some() {
            *outer.entry(val).or_insert(true) &= survives;
        }
    };
    for stmt in &region.stmts {
        let survives = matches!(stmt.op, Op::Merge | Op::Trim | Op::Cutoff | Op::Fold(_));
        stmt.args.iter().for_each(|&arg| note(arg, survives));
        if stmt.regions.is_empty() {
            continue;
        }
        let (place, mut inner) = (threaded.len(), Mentions::new());
        threaded.push(Vec::new());
        for region in &stmt.regions {
            visit(region, values, &mut inner, threaded);
        }
        for (val, survives) in inner {
            threaded[place].extend(survives.then_some(val));
            note(val, survives);
        }
    }
    region.yields.iter().for_each(|&val| note(val, false));
    for local in region.stmts.iter().flat_map(|stmt| &stmt.results).chain(&region.params) {
        outer.remove(local);
    }
}
