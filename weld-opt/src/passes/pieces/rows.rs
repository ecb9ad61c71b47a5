//! How a loop's reads and merges follow its rows.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_ir::{BinaryOp, Func, Op, Region, Stmt, Val};

use crate::passes::facts::holds;

/// A number that needs no run.
#[derive(Clone, Copy)]
pub enum Factor {
    Literal(i64),
    /// The parameter at this position, which is an `i64`.
    Value(usize),
    /// The length of the one at this position.
    Length(usize),
}

fn merges_into(stmt: &Stmt, builder: Val) -> bool {
    holds(stmt, &|it| it.op == Op::Merge && it.args[0] == builder)
}

/// The one loop that merges into a builder, if nothing else does.
pub fn filler(body: &Region, builder: Val) -> Option<&Stmt> {
    let mut fillers = body.stmts.iter().filter(|stmt| merges_into(stmt, builder));
    fillers.next().filter(|only| only.op == Op::For && fillers.next().is_none())
}

/// Whether each round of a loop merges into a builder equally often.
pub fn merges_evenly(outer: &Stmt, builder: Val) -> bool {
    fn is_even(body: &Region, builder: Val, varying: &mut FxHashSet<Val>) -> bool {
        varying.extend(&body.params);
        body.stmts.iter().all(|stmt| {
            let varies = stmt.args.iter().any(|arg| varying.contains(arg));
            if varies || !stmt.regions.is_empty() || stmt.op == Op::NewBuilder {
                varying.extend(&stmt.results);
            }
            stmt.op == Op::Merge
                || !merges_into(stmt, builder)
                || stmt.op == Op::For && !varies && is_even(&stmt.regions[0], builder, varying)
        })
    }
    is_even(&outer.regions[0], builder, &mut FxHashSet::default())
}

fn definitions(region: &Region) -> FxHashMap<Val, &Stmt> {
    let mut all = FxHashMap::default();
    region.walk(&mut |stmt| all.extend(stmt.results.iter().map(|&result| (result, stmt))));
    all
}

/// The indices in a loop that are its own times a width, plus those of inner loops. They are likely
/// to stay within the round's own row of a table.
pub fn within_row(outer: &Stmt) -> FxHashSet<Val> {
    let body = &outer.regions[0];
    let (definitions, index) = (definitions(body), body.params[0]);
    let (mut within, mut columns) = (FxHashSet::default(), FxHashSet::default());
    let is_fixed = |val: &Val| !definitions.contains_key(val) && *val != index;
    body.walk(&mut |stmt| match (&stmt.op, &stmt.args[..]) {
        (Op::For, _) => _ = columns.insert(stmt.regions[0].params[0]),
        (&Op::Binary(op), &[a, b]) => {
            for [a, b] in [[a, b], [b, a]] {
                let is_width = op == BinaryOp::Mul && is_fixed(&b) && !columns.contains(&b);
                let is_sum = op == BinaryOp::Add && columns.contains(&b);
                if a == index && is_width || within.contains(&a) && is_sum {
                    within.insert(stmt.results[0]);
                } else if columns.contains(&a) && (is_width || is_sum) {
                    columns.insert(stmt.results[0]);
                }
            }
        }
        _ => {}
    });
    within
}

/// The factors of the length of a vector that is a parameter, or that loops fill evenly.
pub fn length(func: &Func, vector: Val) -> Option<Vec<Factor>> {
    Lengths { func, definitions: definitions(&func.body) }.of_vector(vector)
}

struct Lengths<'f> {
    func: &'f Func,
    definitions: FxHashMap<Val, &'f Stmt>,
}

impl Lengths<'_> {
    /// The position of the parameter that is this one leaf.
    fn param(&self, val: Val) -> Option<usize> {
        let mut leaves = &self.func.body.params[..];
        self.func.params.iter().position(|param| {
            leaves.split_off(..param.ty.leaves().len()) == Some(&[val])
                && param.ty.fields().len() == 0
        })
    }

    fn of_vector(&self, vector: Val) -> Option<Vec<Factor>> {
        let Some(finish) = self.definitions.get(&vector) else {
            return Some(vec![Factor::Length(self.param(vector)?)]);
        };
        let builder = *finish.args.first().filter(|_| finish.op == Op::Finish)?;
        let (mut factors, mut stmt) = (Vec::new(), filler(&self.func.body, builder)?);
        while stmt.op == Op::For {
            factors.extend(self.of_count(stmt.args[0])?);
            let inner = stmt.regions[0].stmts.iter().filter(|it| merges_into(it, builder));
            match inner.collect::<Vec<_>>()[..] {
                [only] => stmt = only,
                ref all if all.iter().all(|it| it.op == Op::Merge) => {
                    factors.push(Factor::Literal(all.len() as i64));
                    break;
                }
                _ => return None,
            }
        }
        Some(factors)
    }

    fn of_count(&self, mut count: Val) -> Option<Vec<Factor>> {
        let is = |val: Val, number: u64| matches!(self.definitions.get(&val).map(|it| &it.op), Some(Op::Const(it)) if it.bits() == number);
        while let Some(stmt) = self.definitions.get(&count) {
            count = match (&stmt.op, &stmt.args[..]) {
                (Op::Const(literal), _) => {
                    return Some(vec![Factor::Literal(literal.bits() as i64)]);
                }
                (Op::Len, &[vector]) => return self.of_vector(vector),
                (Op::SameCount, &[first, _]) => first,
                (Op::RangeCount, &[start, end, step]) if is(start, 0) && is(step, 1) => end,
                (Op::Binary(BinaryOp::Max), &[a, b]) if is(a, 0) || is(b, 0) => {
                    if is(a, 0) {
                        b
                    } else {
                        a
                    }
                }
                _ => return None,
            };
        }
        Some(vec![Factor::Value(self.param(count)?)])
    }
}
