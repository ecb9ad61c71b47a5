//! Lets a long run have a program of its own, in which short lengths are constants.
//!
//! before: `|a, d| for i { for k in d { a[i * d + k] } }`
//! after:  `|a, _| for i { a[i * 3]; a[i * 3 + 1]; a[i * 3 + 2] }`, for a run in which `d` is 3

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::{Literal, Scalar};
use weld_ir::{BinaryOp, Func, Op, Region, Span, Stmt, Val};

use super::edit::{Renames, each_region, plain};
use super::facts::{holds, is_trivial};
use super::rows::row_lengths;
use super::unroll::MOST_INNER_ITERATIONS;

/// One loop over a longer row fills enough of a register to beat the test that all rows are alike.
const LONGEST_ROW_READ_ONCE: i64 = 4;

/// A number that the arguments of a run give. Each names a leaf of the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Dimension {
    /// An integer, or the length of a vector.
    Size(usize),
    /// The length that all rows of a vector of vectors have. It `is_swept` if a loop goes through
    /// its rows in order, so that looking at them all adds little to a run. It `is_reread` if the
    /// program has several inner loops.
    Rows { leaf: usize, is_swept: bool, is_reread: bool },
}

impl Dimension {
    pub fn is_worth_fixing(self, value: i64) -> bool {
        let most = match self {
            Dimension::Rows { is_reread: false, .. } => LONGEST_ROW_READ_ONCE,
            _ => MOST_INNER_ITERATIONS as i64,
        };
        (1..=most).contains(&value)
    }
}

/// The arguments that the counts of inner loops are made of, and the divisors and strides of indices.
pub fn dimensions(func: &Func) -> Vec<Dimension> {
    let mut definitions = FxHashMap::default();
    func.body.walk(&mut |stmt| definitions.extend(stmt.results.iter().map(|&val| (val, stmt))));
    let (mut counts, mut tiled_counts) = (Vec::new(), Vec::new());
    find_counts(&func.body, None, &mut counts);
    func.body.walk(&mut |stmt| {
        let is_pack = |inner: &Stmt| inner.op == Op::Pack;
        if stmt.op == Op::If
            && stmt.regions[0].stmts.iter().any(|it| it.op == Op::For && holds(it, &is_pack))
        {
            find_counts(&stmt.regions[1], None, &mut tiled_counts);
        }
    });
    let is_reread = counts.len() > 1;
    counts.extend(strides(func, &definitions));
    let [all, tiled] = [counts, tiled_counts].map(|counts| Sources::of(counts, &definitions, func));

    let is_size = |val: &Val| {
        let ty = func.values.ty(*val);
        all.values.contains(val)
            && (ty.element().is_some() || matches!(ty.as_scalar(), Some(Scalar::I32 | Scalar::I64)))
    };
    let params = func.body.params.iter().enumerate();
    let sizes = params.clone().filter(|(_, val)| is_size(val)).map(|it| Dimension::Size(it.0));
    // A tile reads short rows faster than a loop that is written out, which has to gather them.
    let rows =
        params.filter(|(_, val)| !tiled.tables.contains_key(val)).filter_map(|(leaf, val)| {
            func.values.ty(*val).element()?.element()?;
            Some(Dimension::Rows { leaf, is_swept: *all.tables.get(val)?, is_reread })
        });
    sizes.chain(rows).collect()
}

/// The arguments by which a lookup multiplies a part of its index.
fn strides(func: &Func, definitions: &FxHashMap<Val, &Stmt>) -> Vec<Val> {
    let (mut pending, mut seen, mut strides) = (Vec::new(), FxHashSet::default(), Vec::new());
    func.body.walk(&mut |stmt| pending.extend((stmt.op == Op::Lookup).then(|| stmt.args[1])));
    let is_param = |val: Val| func.body.params.contains(&val);
    while let Some(val) = pending.pop() {
        match definitions.get(&val).filter(|_| seen.insert(val)).map(|it| (&it.op, &it.args[..])) {
            Some((Op::Binary(BinaryOp::Add), terms)) => pending.extend(terms),
            Some((Op::Binary(BinaryOp::Mul), &[a, b])) if is_param(a) != is_param(b) => {
                strides.push(if is_param(a) { a } else { b })
            }
            _ => {}
        }
    }
    strides
}

/// What some counts are made of.
#[derive(Default)]
struct Sources {
    values: FxHashSet<Val>,
    /// The vectors whose elements are among those, and whether a loop's index picks one.
    tables: FxHashMap<Val, bool>,
}

impl Sources {
    fn of(mut pending: Vec<Val>, definitions: &FxHashMap<Val, &Stmt>, func: &Func) -> Sources {
        let is_index =
            |val: &Val| !definitions.contains_key(val) && !func.body.params.contains(val);
        let mut sources = Sources::default();
        while let Some(val) = pending.pop() {
            let Some(stmt) = sources.values.insert(val).then(|| definitions.get(&val)).flatten()
            else {
                continue;
            };
            match stmt.op {
                Op::If => {
                    let position =
                        stmt.results.iter().position(|&result| result == val).unwrap_or(0);
                    pending.extend(stmt.regions.iter().map(|branch| branch.yields[position]));
                }
                Op::Element | Op::Lookup => {
                    *sources.tables.entry(stmt.args[0]).or_default() |= is_index(&stmt.args[1])
                }
                Op::Slice => pending.push(stmt.args[2]),
                Op::StridedCount => pending.extend(&stmt.args[1..]),
                Op::SameCount | Op::RangeCount => pending.extend(&stmt.args),
                _ if is_trivial(stmt, &func.values) => pending.extend(&stmt.args),
                _ => {}
            }
        }
        sources
    }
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
    let mut tables = Vec::new();
    for &(dimension, value) in known {
        let leaf = match dimension {
            Dimension::Size(leaf) => leaf,
            Dimension::Rows { leaf, .. } => {
                tables.push((func.body.params[leaf], value));
                continue;
            }
        };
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
    lengths.extend(row_lengths(func, &tables));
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
