//! The passes that make sorts do less.

mod bound;
mod gate;
mod keys;
mod limit;
mod places;

use weld_ir::{Func, Op, Region, Values};

pub use bound::bound_builders;
pub use keys::precompute_keys;
pub use limit::limit_sorts;

use super::edit::each_region;
use super::facts::Facts;

/// Calls `rewrite` on each region that has a sort, and returns whether any call did.
fn each_sorting_region(
    func: &mut Func,
    mut rewrite: impl FnMut(&mut Region, &mut Values, &Facts) -> bool,
) -> bool {
    if !func.body.any(&|stmt| stmt.op == Op::Sort) {
        return false;
    }
    let (facts, mut is_change) = (Facts::of(func), false);
    each_region(&mut func.body, &mut |region| {
        if region.stmts.iter().any(|stmt| stmt.op == Op::Sort) {
            is_change |= rewrite(region, &mut func.values, &facts);
        }
    });
    is_change
}
