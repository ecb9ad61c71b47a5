//! Says what became of a loop, by the names of its variables.

use super::containers::Role;
use super::{Obstacle, Plan};
use crate::build::Writer;
use crate::ir::{Stmt, Val};
use crate::op::{Builder, Op, Update};

/// Whether it is parallel, and how or why not. A loop without a count has no plan.
pub fn describe(
    stmt: &Stmt,
    plan: Option<&Result<(Plan, Option<Obstacle>), Obstacle>>,
    writer: &Writer,
) -> (bool, String) {
    let name = |val: Val| {
        writer.values.name(val).map_or("a value without a name".into(), |name| format!("`{name}`"))
    };
    let explain = |obstacle| match obstacle {
        Obstacle::Carried(val) => format!("each round needs {} from the one before", name(val)),
        Obstacle::Rounding(val) => {
            format!("{} would round or wrap otherwise in another order", name(val))
        }
        Obstacle::Shared(val) => {
            format!("a round may use a part of {} that another writes", name(val))
        }
        Obstacle::Overlap(val) => format!("{} overlaps in memory with an argument", name(val)),
        Obstacle::Idle => "its rounds do nothing, or never reach a second".into(),
    };
    let plan = match plan {
        None => {
            let mut state: Vec<_> = stmt
                .targets()
                .iter()
                .filter(|&&val| writer.values.name(val).is_some())
                .map(|&val| name(val))
                .collect();
            let writes = stmt.inside().block.all().into_iter().filter(|it| it.op.writes());
            state
                .extend(writes.filter(|_| stmt.op == Op::While).map(|it| name(it.args[0])).take(1));
            return (
                false,
                format!(
                    "whether it goes on depends on {} as each round leaves it",
                    state.first().map_or("its state", |it| it)
                ),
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
            Role::OwnedByKey => "a grouping by key, folded in order",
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
