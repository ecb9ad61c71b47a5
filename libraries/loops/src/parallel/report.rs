//! Says what became of a loop, by the names of its variables.

use super::roles::Role;
use super::{Obstacle, Plan};
use crate::build::Writer;
use crate::ir::{Block, End, Stmt, Val, ValSet};
use crate::op::{Builder, Update};

pub fn name_of(val: Val, writer: &Writer) -> String {
    writer.values.name(val).map_or("a value without a name".into(), |name| format!("`{name}`"))
}

pub fn explain(obstacle: Obstacle, writer: &Writer) -> String {
    let name = |val| name_of(val, writer);
    match obstacle {
        Obstacle::Carried(val) => format!("each round needs {} from the one before", name(val)),
        Obstacle::Rounding(val) => {
            format!("{} would round or wrap otherwise in another order", name(val))
        }
        Obstacle::Shared(val) => {
            format!("a round may use a part of {} that another writes", name(val))
        }
        Obstacle::Overlap(val) => format!("{} overlaps in memory with an argument", name(val)),
        Obstacle::Idle => "its rounds do nothing, or never reach a second".into(),
    }
}

/// Whether it is parallel, and how or why not. A loop without a count has no plan.
pub fn describe(
    stmt: &Stmt,
    plan: Option<&Result<(Plan, Option<Obstacle>), Obstacle>>,
    writer: &Writer,
) -> (bool, String) {
    let (name, explain) = (|val| name_of(val, writer), |obstacle| explain(obstacle, writer));
    let plan = match plan {
        None => {
            let state = deciding(stmt, writer).map_or("its state".into(), name);
            return (
                false,
                format!("whether it goes on depends on {state} as each round leaves it"),
            );
        }
        Some(&Err(obstacle)) => return (false, explain(obstacle)),
        Some(&Ok((_, Some(obstacle)))) => {
            return (
                true,
                format!(
                    "it is split. Its costly work is a map, and the rest runs in order, since {}",
                    explain(obstacle)
                ),
            );
        }
        Some(Ok((plan, None))) => plan,
    };
    let mut parts =
        Vec::from_iter(plan.piece.has_exit.then(|| "a search for the first exit".to_owned()));
    if let Some((promotion, numbers)) = &plan.piece.promotion {
        for promoted in &promotion.all {
            let mut names: Vec<_> =
                promoted.states.iter().map(|&it| name(stmt.targets()[numbers[it]])).collect();
            names.dedup();
            let how = match promoted.builder {
                Builder::Fold(_) => "a merger",
                Builder::Best(_) => "a merger of the best value",
                Builder::Last => "a merger of the last value",
            };
            parts.push(format!("{} in {how}", names.join(" with ")));
        }
    }
    for target in &plan.piece.targets {
        let how = match target.role {
            Role::Owned => "a vecbuilder in place",
            Role::OwnedByKey | Role::Grouped(_) => "a grouping by key, folded in order",
            Role::Appended => "a vecbuilder",
            Role::Table(..) => "a vecmerger",
            Role::Keyed(Update::Collect, _) => "a groupbuilder",
            Role::Keyed(..) => "a dictmerger",
            Role::Logged(_) => "a vecbuilder of its stores",
        };
        let named = |val: Val| writer.values.name(val).map_or("the result".into(), |_| name(val));
        parts.push(format!("{} in {how}", named(target.root)));
    }
    parts.dedup();
    parts.extend(plan.fragment.as_ref().map(|_| "vectorized".into()));
    (true, if parts.is_empty() { "its rounds share nothing".into() } else { parts.join("; ") })
}

/// A variable or a written container that the tests for leaving a loop read.
fn deciding(stmt: &Stmt, writer: &Writer) -> Option<Val> {
    let (region, mut read) = (stmt.inside(), ValSet::default());
    let (all, exits) = (region.block.all(), region.block.exits());
    let leaves = |side: &Block| match side.end {
        End::Jump(label, _) => label != region.label && exits.contains(&label),
        _ => matches!(side.end, End::Return(_)),
    };
    region.block.walk(&mut |block| {
        read.extend(block.end.args().iter().filter(|_| block.end.sides().iter().any(leaves)));
    });
    for inner in all.iter().rev() {
        if inner.results.iter().any(|it| read.contains(it)) {
            read.extend(inner.inputs());
        }
    }
    let written = all.iter().filter(|it| it.op.writes()).map(|it| it.args[0]);
    let named = stmt
        .targets()
        .iter()
        .copied()
        .chain(written)
        .filter(|&it| writer.values.name(it).is_some());
    named.clone().find(|it| read.contains(it)).or(named.clone().next())
}
