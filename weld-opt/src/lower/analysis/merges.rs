//! How often one iteration of a loop merges into each builder.
//!
//! Where that is known before the loop starts, a vecbuilder is allocated once and written in place.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_ir::{Op, Region, Val};

/// A sum of products of inner loops' counts. A merge outside inner loops is an empty product.
pub type Count = Vec<Vec<Val>>;

pub struct MergeCounts {
    /// `None` where the number varies.
    counts: FxHashMap<Val, Option<Count>>,
    sites: FxHashMap<Val, usize>,
}

impl MergeCounts {
    pub fn of(body: &Region) -> MergeCounts {
        let mut sites = FxHashMap::default();
        body.walk(&mut |stmt| {
            if stmt.op == Op::Merge {
                *sites.entry(stmt.args[0]).or_default() += 1;
            }
        });
        MergeCounts { counts: count(body, &body.captures().into_iter().collect()), sites }
    }

    pub fn per_row(&self, builder: Val) -> Option<&Count> {
        self.counts.get(&builder)?.as_ref()
    }

    /// The number of statements that merge into `builder`.
    pub fn sites(&self, builder: Val) -> usize {
        self.sites.get(&builder).copied().unwrap_or(0)
    }
}

fn count(region: &Region, invariant: &FxHashSet<Val>) -> FxHashMap<Val, Option<Count>> {
    let mut totals: FxHashMap<Val, Option<Count>> = FxHashMap::default();
    let mut add = |builder: Val, more: Option<Count>| match (
        totals.entry(builder).or_insert(Some(Vec::new())),
        more,
    ) {
        (Some(total), Some(more)) => total.extend(more),
        (total, _) => *total = None,
    };
    for stmt in &region.stmts {
        if stmt.op == Op::Merge {
            add(stmt.args[0], Some(vec![Vec::new()]));
        }
        // A branch counts as varying even if both sides merge once: each does so under a mask.
        let trips =
            (stmt.op == Op::For).then(|| stmt.args[0]).filter(|trips| invariant.contains(trips));
        for (builder, inner) in stmt.regions.iter().flat_map(|inner| count(inner, invariant)) {
            add(
                builder,
                inner.zip(trips).map(|(mut inner, trips)| {
                    inner.iter_mut().for_each(|product| product.push(trips));
                    inner
                }),
            );
        }
    }
    totals
}
