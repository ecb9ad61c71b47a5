//! Writes the test that a row must pass to get into a bounded builder.

use rustc_hash::FxHashSet;
use weld_data::Scalar;
use weld_ir::{BinaryOp, CompareOp, Op, Region, Stmt, Val, Values};

use crate::comparator::{Comparator, Key};
use crate::passes::edit::{Renames, Writer, is_builder, only_if, plain};
use crate::passes::facts::{Facts, holds};

pub struct Gate {
    /// What follows each merge.
    trim: Stmt,
    /// A merger that counts all rows, if the length of the whole vector is used.
    pub counter: Option<Val>,
    /// Without it, each row meets the whole comparator.
    first_key: Option<FirstKey>,
}

#[derive(Clone, Copy)]
struct FirstKey {
    key: Key,
    /// A scalar of the element.
    leaf: usize,
    is_only: bool,
}

impl Gate {
    pub fn new(trim: Stmt, counter: Option<Val>, values: &Values, facts: &Facts) -> Gate {
        let first_key = || {
            facts.is_harmless(&trim, values).then_some(())?;
            let comparator = Comparator::of(&trim.regions[0], values);
            let keys = comparator.keys(&|val| facts.integer(val))?;
            values.ty(keys[0].pair.left).as_scalar()?;
            let leaf = comparator.leaf(keys[0].pair)?;
            Some(FirstKey { key: keys[0], leaf, is_only: keys.len() == 1 })
        };
        Gate { first_key: first_key(), trim, counter }
    }

    /// Puts the test before each merge into the builder within `holder`.
    pub fn guard_merges(&self, holder: &mut Stmt, values: &mut Values, facts: &Facts) {
        let is_merge = |stmt: &Stmt| stmt.op == Op::Merge && stmt.args[0] == self.trim.args[0];
        for region in &mut holder.regions {
            let (stmts, mut branches) = (std::mem::take(&mut region.stmts), Vec::new());
            for mut stmt in stmts {
                let leads_there = holds(&stmt, &is_merge);
                if is_merge(&stmt) {
                    let mut out = Writer { values, stmts: &mut region.stmts, span: stmt.span };
                    stmt = self.guarded(stmt, &mut out);
                } else if leads_there {
                    self.guard_merges(&mut stmt, values, facts);
                }
                if leads_there && stmt.op == Op::If {
                    branches.push(region.stmts.len());
                }
                region.stmts.push(stmt);
            }
            if let [position] = branches[..] {
                sink(region, position, &is_merge, values, facts);
            }
        }
    }

    fn guarded(&self, merge: Stmt, out: &mut Writer) -> Stmt {
        let (builder, row, span) = (merge.args[0], &merge.args[1..], merge.span);
        if let Some(counter) = self.counter {
            let one = out.constant(1i64);
            out.merge(counter, &[one]);
        }
        let kind = out.values.ty(builder).as_builder().expect("it is a builder");
        let cutoff = out.value(Op::Cutoff, &[builder], kind.result());
        let len = out.value(Op::Len, &[cutoff], Scalar::I64);
        let (has_cutoff, zero, yes) = (out.exceeds(len, 0), out.constant(0i64), out.constant(true));

        let is_admitted = out.branch(has_cutoff, yes, |out| {
            let last = out.values.fresh_leaves(kind.merged());
            out.stmts.push(plain(Op::Element, vec![cutoff, zero], last.clone(), span));
            self.precedes(row, &last, out)
        });

        let mut trim = self.trim.clone();
        Renames::default().refresh_within(&mut trim.regions[0], out.values);
        only_if(is_admitted, true, vec![merge, trim], span)
    }

    /// True at least if `row` sorts before `last`, which came earlier.
    fn precedes(&self, row: &[Val], last: &[Val], out: &mut Writer) -> Val {
        let Some(FirstKey { key, leaf, is_only }) = self.first_key else {
            let order = out.inline(&self.trim.regions[0], &[last, row].concat())[0];
            let zero = out.constant(0);
            return out.compare(CompareOp::Gt, order, zero);
        };
        let ascending =
            if key.descending { [last[leaf], row[leaf]] } else { [row[leaf], last[leaf]] };
        let op = if is_only { CompareOp::Lt } else { CompareOp::Le };
        let precedes = out.value(Op::Compare(op), &ascending, Scalar::Bool);
        // For `compare` a NaN is the greatest.
        let may_be_nan = match out.values.ty(row[leaf]).as_scalar().is_some_and(Scalar::is_float) {
            true => &ascending[usize::from(!key.excludes_nan)..],
            false => &[],
        };
        may_be_nan.iter().fold(precedes, |precedes, &float| {
            let is_nan = out.value(Op::Compare(CompareOp::Ne), &[float, float], Scalar::Bool);
            out.binary(BinaryOp::Or, precedes, is_nan)
        })
    }
}

/// Moves what only the way to the merge needs into the branch at `position`, and on from there.
fn sink(
    region: &mut Region,
    position: usize,
    is_merge: &impl Fn(&Stmt) -> bool,
    values: &Values,
    facts: &Facts,
) {
    let mut later = region.stmts.split_off(position);
    let side = usize::from(!later[0].regions[0].any(is_merge));
    let mut needed_here: FxHashSet<Val> = (later[1..].iter().flat_map(Stmt::inputs))
        .chain(later[0].regions[1 - side].captures())
        .chain([later[0].args[0]])
        .chain(region.yields.iter().copied())
        .collect();
    let (mut kept, mut sunk) = (Vec::new(), Vec::new());
    for stmt in std::mem::take(&mut region.stmts).into_iter().rev() {
        let inputs = stmt.inputs();
        let stays = stmt.results.iter().any(|result| needed_here.contains(result))
            || inputs.iter().chain(&stmt.results).any(|&val| is_builder(values, val))
            || facts.can_fail(&stmt, values)
            || facts.may_not_end(&stmt);
        if stays {
            needed_here.extend(inputs);
        }
        if stays { &mut kept } else { &mut sunk }.push(stmt);
    }
    let branch = &mut later[0].regions[side];
    branch.stmts.splice(..0, sunk.into_iter().rev());
    let leads_there = |stmt: &Stmt| holds(stmt, is_merge);
    if let Some(inner) = branch.stmts.iter().position(leads_there)
        && branch.stmts[inner].op == Op::If
    {
        sink(branch, inner, is_merge, values, facts);
    }
    region.stmts = kept.into_iter().rev().chain(later).collect();
}
