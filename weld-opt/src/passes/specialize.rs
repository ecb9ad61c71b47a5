//! Lets a long run have a program of its own, in which short lengths are constants.
//!
//! before: `|a, d| for i { for k in d { a[i * d + k] } }`
//! after:  `|a, _| for i { a[i * 3]; a[i * 3 + 1]; a[i * 3 + 2] }`, for a run in which `d` is 3

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::{Literal, Scalar};
use weld_ir::{BinaryOp, Func, Op, Region, Span, Stmt, Val};

use super::edit::{Renames, each_region, plain};
use super::facts::is_trivial;
use super::unroll::MOST_INNER_ITERATIONS;

/// The values for which a [`Dimension`] is worth fixing.
pub const SHORT: std::ops::RangeInclusive<i64> = 1..=MOST_INNER_ITERATIONS as i64;

/// The number of a leaf of the arguments: an integer, or a vector that stands for its length.
pub type Dimension = usize;

/// The arguments that the counts of inner loops are made of, and the divisors of indices.
pub fn dimensions(func: &Func) -> Vec<Dimension> {
    let (mut definitions, mut pending) = (FxHashMap::default(), Vec::new());
    func.body.walk(&mut |stmt| definitions.extend(stmt.results.iter().map(|&val| (val, stmt))));
    find_counts(&func.body, None, &mut pending);
    let mut reached = FxHashSet::default();
    while let Some(val) = pending.pop() {
        let Some(stmt) = reached.insert(val).then(|| definitions.get(&val)).flatten() else {
            continue;
        };
        match stmt.op {
            Op::If => {
                let position = stmt.results.iter().position(|&result| result == val).unwrap_or(0);
                pending.extend(stmt.regions.iter().map(|branch| branch.yields[position]));
            }
            Op::Slice => pending.push(stmt.args[2]),
            Op::StridedCount => pending.extend(&stmt.args[1..]),
            Op::SameCount | Op::RangeCount => pending.extend(&stmt.args),
            _ if is_trivial(stmt, &func.values) => pending.extend(&stmt.args),
            _ => {}
        }
    }
    let is_dimension = |val: &Val| {
        let ty = func.values.ty(*val);
        reached.contains(val)
            && (ty.element().is_some() || matches!(ty.as_scalar(), Some(Scalar::I32 | Scalar::I64)))
    };
    (0..func.body.params.len()).filter(|&leaf| is_dimension(&func.body.params[leaf])).collect()
}

/// `index` is that of the loop around the region.
fn find_counts(region: &Region, index: Option<Val>, counts: &mut Vec<Val>) {
    for stmt in &region.stmts {
        match stmt.op {
            Op::For if index.is_some() => counts.push(stmt.args[0]),
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) if Some(stmt.args[0]) == index => {
                counts.push(stmt.args[1])
            }
            _ => {}
        }
        for inner in &stmt.regions {
            find_counts(
                inner,
                if stmt.op == Op::For { Some(inner.params[0]) } else { index },
                counts,
            );
        }
    }
}

/// Makes a program that is right only for arguments whose dimensions have these values.
pub fn specialize(func: &mut Func, known: &[(Dimension, i64)]) {
    let (mut renames, mut constants, mut lengths) =
        (Renames::default(), Vec::new(), FxHashMap::default());
    for &(leaf, value) in known {
        let (param, ty) = (func.body.params[leaf], func.values.ty(func.body.params[leaf]));
        let Some(scalar) = ty.as_scalar() else {
            lengths.insert(param, value);
            continue;
        };
        let constant = func.values.fresh(ty);
        constants.push(plain(
            Op::Const(Literal::number(scalar, value)),
            Vec::new(),
            vec![constant],
            Span::default(),
        ));
        renames.insert(param, constant);
    }
    renames.apply_within(&mut func.body);
    func.body.stmts.splice(..0, constants);
    each_region(&mut func.body, &mut |region| {
        for stmt in region.stmts.iter_mut().filter(|stmt| stmt.op == Op::Len) {
            if let Some(&len) = lengths.get(&stmt.args[0]) {
                *stmt = Stmt { op: Op::Const(len.into()), args: Vec::new(), ..stmt.clone() };
            }
        }
    });
}
