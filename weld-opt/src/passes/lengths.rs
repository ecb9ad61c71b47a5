//! Takes a vector's length from what it was built of, so that asking for it does not block fusion.
//!
//! before: `ys = map(xs, f); n = len(ys); for i in n { lookup(ys, i) }`
//! after:  `ys = map(xs, f); n = len(xs); for i in n { element(ys, i) }`
//!
//! True when every iteration merges exactly once, and of a sorted vector and a vecmerger's result.
//! Filtered vectors that are merged into in step all take the length of the first.

use weld_ir::{Func, Op};

use super::edit::{Renames, replace_stmts};
use super::facts::{Facts, Length};

/// Returns whether anything changed.
pub fn forward_lengths(func: &mut Func) -> bool {
    let facts = Facts::of(func);
    let (mut renames, mut is_change) = (Renames::default(), false);
    replace_stmts(&mut func.body, &mut renames, &mut |stmt| {
        match stmt.op {
            Op::Len => match facts.length(stmt.args[0]) {
                Length::Count(count) => return Some(vec![count]),
                Length::Of(vector) if vector == stmt.args[0] => return None,
                Length::Of(vector) => stmt.args[0] = vector,
                Length::Literal(len) => {
                    stmt.op = Op::Const((len as i64).into());
                    stmt.args.clear();
                }
            },
            Op::Lookup if facts.is_inside(stmt.args[0], stmt.args[1]) => stmt.op = Op::Element,
            _ => return None,
        }
        is_change = true;
        None
    });
    is_change || !renames.is_empty()
}
