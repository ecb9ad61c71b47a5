//! Keeps one of several builders that are given the same values in the same places.
//!
//! before: `for i in n { merge(a, x); merge(b, x) }; {result(a), result(b)}`
//! after:  `for i in n { merge(a, x); merge(b, x) }; {result(a), result(a)}`
//!
//! Equal loops are siblings, so fusion joins them and value numbering makes their merges equal.
//! This finishes the job, and leaves the second builder as dead code.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use weld_ir::Func;

use super::builds::Build;
use super::edit::{Renames, each_region};

pub fn share_twin_builders(func: &mut Func) {
    let mut renames = Renames::default();
    each_region(&mut func.body, &mut |region| {
        let mut firsts = FxHashMap::default();
        for build in Build::all_in(region, &func.values) {
            let merges: Vec<_> = build.sites.iter().map(|site| (site.place, site.merged)).collect();
            match firsts.entry((build.kind, &build.new.args, merges)) {
                Entry::Vacant(entry) => _ = entry.insert(&build.finish.results),
                Entry::Occupied(first) => renames.insert_all(&build.finish.results, first.get()),
            }
        }
    });
    renames.apply_within(&mut func.body);
}
