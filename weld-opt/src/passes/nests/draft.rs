//! A copy of a nest that is being tiled, with the test that says when it may run.

use weld_data::{BuilderKind, MergeOp, Scalar};
use weld_ir::{BinaryOp, CompareOp, Op, Region, Stmt, Val, Values};

use super::super::edit::{Renames, Writer, each_region};
use super::super::facts::is_trivial;
use super::{FEWEST_ROWS, is_read};

#[derive(Clone)]
pub struct Draft {
    /// What gives the conditions. It cannot fail.
    test: Vec<Stmt>,
    conditions: Vec<Val>,
    /// What runs before the nest if they all hold.
    pub prologue: Vec<Stmt>,
    pub nest: Stmt,
}

impl Draft {
    pub fn new(nest: &Stmt, values: &mut Values) -> Draft {
        let mut nest = nest.clone();
        Renames::default().refresh_within(&mut nest.regions[0], values);
        Draft { test: Vec::new(), conditions: Vec::new(), prologue: Vec::new(), nest }
    }

    pub fn body(&self) -> &Region {
        &self.nest.regions[0]
    }

    /// The position in the body of the loop that has this index.
    pub fn position(&self, index: Val) -> usize {
        position_of(self.body(), index)
    }

    /// Writes the test, and gives its outcome and the region that it guards.
    pub fn finish(mut self, out: &mut Writer) -> (Val, Region) {
        let count = self.nest.args[0];
        self.require_between(count, FEWEST_ROWS, i64::MAX, out.values);
        out.stmts.append(&mut self.test);
        let all =
            self.conditions.into_iter().reduce(|all, one| out.binary(BinaryOp::And, all, one));
        // Saying that the loop is long spares lowering the kernels for a short one.
        let mut guarded = Writer { values: out.values, stmts: &mut self.prologue, span: out.span };
        let fewest = guarded.constant(FEWEST_ROWS);
        self.nest.args[0] = guarded.binary(BinaryOp::Max, count, fewest);
        self.prologue.push(self.nest);
        (all.expect("there is a condition"), Region { stmts: self.prologue, ..Region::default() })
    }

    fn test<'a>(&'a mut self, values: &'a mut Values) -> Writer<'a> {
        Writer { values, stmts: &mut self.test, span: self.nest.span }
    }

    pub fn require_between(&mut self, count: Val, least: i64, most: i64, values: &mut Values) {
        let mut out = self.test(values);
        let [least, most] = [least, most].map(|bound| out.constant(bound));
        let tests =
            [out.compare(CompareOp::Le, least, count), out.compare(CompareOp::Le, count, most)];
        self.conditions.extend(tests);
    }

    /// Requires that the product of two counts is at most `most`.
    pub fn require_area(&mut self, [width, height]: [Val; 2], most: i64, values: &mut Values) {
        let mut out = self.test(values);
        let [one, most] = [1, most].map(|number| out.constant(number));
        let divisor = out.binary(BinaryOp::Max, width, one);
        let highest = out.binary(BinaryOp::Div, most, divisor);
        let fits = out.compare(CompareOp::Le, height, highest);
        self.conditions.push(fits);
    }

    /// Gives the loops that have these indices counts from outside the nest. Where a count is the
    /// length of a row, the test asks that all such rows are equally long.
    pub fn fix_counts<const N: usize>(
        &mut self,
        indices: [Val; N],
        values: &mut Values,
    ) -> Option<[Val; N]> {
        let (nest, mut fixed) = (self.nest.clone(), Renames::default());
        let counts = indices
            .map(|index| self.fix(&nest, definition(&nest, index)?.args[0], &mut fixed, values));
        let is_tested =
            |stmt: &Stmt| stmt.op == Op::SameCount && fixed.get(stmt.results[0]) != stmt.results[0];
        each_region(&mut self.nest.regions[0], &mut |region| {
            region.stmts.retain(|stmt| !is_tested(stmt))
        });
        fixed.apply_within(&mut self.nest.regions[0]);

        counts.into_iter().collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    fn fix(
        &mut self,
        nest: &Stmt,
        val: Val,
        fixed: &mut Renames,
        values: &mut Values,
    ) -> Option<Val> {
        let Some(stmt) = definition(nest, fixed.get(val)) else { return Some(fixed.get(val)) };
        let outside = match stmt.op {
            Op::Len => {
                let read = definition(nest, stmt.args[0])
                    .filter(|read| is_read(read) && read.results.len() == 1)?;
                let over_rows = definition(nest, read.args[1]).filter(|stmt| stmt.op == Op::For)?;
                let count = self.fix(nest, over_rows.args[0], fixed, values)?;
                definition(nest, read.args[0])
                    .is_none()
                    .then(|| self.common_length(read.args[0], count, values))?
            }
            // What was hoisted from a loop is under a guard that the loop runs.
            Op::If if stmt.regions[1].stmts.is_empty() => {
                let guard = self.fix(nest, stmt.args[0], fixed, values)?;
                self.conditions.push(guard);
                let position = stmt.results.iter().position(|&result| result == val)?;
                self.fix(nest, stmt.regions[0].yields[position], fixed, values)?
            }
            _ if stmt.op == Op::SameCount || is_trivial(stmt, values) => {
                let args = stmt.args.iter().map(|&arg| self.fix(nest, arg, fixed, values));
                let (args, ty) = (args.collect::<Option<Vec<_>>>()?, values.ty(val));
                if stmt.op == Op::SameCount {
                    let are_equal = self.test(values).compare(CompareOp::Eq, args[0], args[1]);
                    self.conditions.push(are_equal);
                    args[0]
                } else {
                    self.test(values).value(stmt.op.clone(), &args, ty)
                }
            }
            _ => return None,
        };
        fixed.insert(val, outside);
        Some(outside)
    }

    /// Requires that the first `count` of `rows` are equally long, and gives that length.
    fn common_length(&mut self, rows: Val, count: Val, values: &mut Values) -> Val {
        let (outer_count, row_type) = (self.nest.args[0], values.ty(rows).element());
        let mut out = self.test(values);
        let (zero, len) = (out.constant(0i64), out.value(Op::Len, &[rows], Scalar::I64));
        let (is_long, count) =
            (out.exceeds(outer_count, FEWEST_ROWS - 1), out.binary(BinaryOp::Min, count, len));
        let count = out.value(Op::Select, &[is_long, count, zero], Scalar::I64);
        let mergers = [MergeOp::Min, MergeOp::Max]
            .map(|op| out.value(Op::NewBuilder, &[], BuilderKind::Merger(Scalar::I64.into(), op)));
        out.for_loop(count, |out, index| {
            let row = out.value(Op::Element, &[rows, index], row_type.expect("they are a vector"));
            let len = out.value(Op::Len, &[row], Scalar::I64);
            mergers.iter().for_each(|&merger| out.merge(merger, &[len]));
        });
        let [shortest, longest] =
            mergers.map(|merger| out.value(Op::Finish, &[merger], Scalar::I64));
        let (are_equal, length) = (
            out.compare(CompareOp::Eq, shortest, longest),
            out.binary(BinaryOp::Max, longest, zero),
        );
        self.conditions.push(are_equal);
        length
    }
}

pub fn position_of(region: &Region, index: Val) -> usize {
    let has_index = |stmt: &Stmt| stmt.op == Op::For && stmt.regions[0].params[0] == index;
    region.stmts.iter().position(has_index).expect("the loop is in the region")
}

/// The statement of the nest that has `val` as a result or a parameter.
fn definition(nest: &Stmt, val: Val) -> Option<&Stmt> {
    let mut found = None;
    nest.walk(&mut |stmt| {
        if stmt.results.contains(&val)
            || stmt.regions.iter().any(|inner| inner.params.contains(&val))
        {
            found = Some(stmt);
        }
    });
    found
}
