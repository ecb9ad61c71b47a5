//! Reshapes nests of three loops whose innermost reads the same memory for every outer row.
//!
//! The middle loop is the one to be vectorized. Each reshaping pays only for some sizes, so the
//! nest is kept in both forms and the sizes choose between them at run time.

mod jam;
mod pack;

use rustc_hash::FxHashSet;
use weld_data::Scalar;
use weld_ir::{BinaryOp, Func, Op, Region, Span, Stmt, Val, Values};
use weld_runtime::abi::ROWS_THAT_FILL_THE_CORES;

use super::FusionNotes;
use super::edit::{Renames, Writer, plain, size};

/// The most statements of a nest that is copied.
const LARGEST_NEST: usize = 96;

/// Tells whether any nest was reshaped.
pub fn reshape_nests(func: &mut Func, notes: &mut FusionNotes) -> bool {
    let before = func.values.count();
    reshape_within(&mut func.body, &mut func.values, notes);
    func.values.count() > before
}

fn reshape_within(region: &mut Region, values: &mut Values, notes: &mut FusionNotes) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        let (span, mut reshaped) = (stmt.span, Region::default());
        let pays = Nest::of(&stmt).and_then(|nest| {
            let mut fork = Fork {
                values,
                notes,
                span,
                before: &mut region.stmts,
                reshaped: &mut reshaped.stmts,
            };
            jam::jam(&nest, &mut fork).or_else(|| pack::pack(&nest, &mut fork))
        });
        let Some(pays) = pays else {
            stmt.regions.iter_mut().for_each(|inner| reshape_within(inner, values, notes));
            region.stmts.push(stmt);
            continue;
        };
        let regions = vec![reshaped, Region { stmts: vec![stmt], ..Region::default() }];
        region.stmts.push(Stmt { regions, ..plain(Op::If, vec![pays], Vec::new(), span) });
    }
}

/// A small loop whose rows all end.
struct Nest<'a> {
    count: Val,
    body: &'a Region,
    /// What the body captures.
    outside: FxHashSet<Val>,
}

impl<'a> Nest<'a> {
    fn of(stmt: &'a Stmt) -> Option<Nest<'a>> {
        let body = stmt.regions.first().filter(|_| stmt.op == Op::For)?;
        let is_deep = loops(body).any(|middle| loops(&middle.regions[0]).next().is_some());
        // A row must not get to run forever ahead of an earlier one's error.
        let may_not_end =
            |inner: &Stmt| matches!(inner.op, Op::Iterate | Op::Sort | Op::Cudf { .. });
        (is_deep && size(stmt) <= LARGEST_NEST && !body.any(&may_not_end)).then(|| Nest {
            count: stmt.args[0],
            body,
            outside: body.captures().into_iter().collect(),
        })
    }

    /// The loops of a region that are equally long in every row.
    fn fixed_loops(&self, region: &'a Region) -> impl Iterator<Item = &'a Stmt> {
        loops(region).filter(|stmt| self.outside.contains(&stmt.args[0]))
    }
}

/// Where a reshaping writes: the test of the sizes, and the form that it guards.
struct Fork<'a> {
    values: &'a mut Values,
    notes: &'a mut FusionNotes,
    span: Span,
    before: &'a mut Vec<Stmt>,
    reshaped: &'a mut Vec<Stmt>,
}

impl Fork<'_> {
    fn before(&mut self) -> Writer<'_> {
        Writer { values: self.values, stmts: self.before, span: self.span }
    }

    fn reshaped(&mut self) -> Writer<'_> {
        Writer { values: self.values, stmts: self.reshaped, span: self.span }
    }

    /// Whether each count is at least its bound.
    fn all_reach(&mut self, bounds: &[(Val, i64)]) -> Val {
        let mut writer = self.before();
        let always = writer.constant(true);
        bounds.iter().fold(always, |all, &(count, bound)| {
            let reaches = writer.exceeds(count, bound - 1);
            writer.value(Op::Binary(BinaryOp::And), &[all, reaches], Scalar::Bool)
        })
    }

    /// Notes that the renamed loops of `body` stand for the same loops of the source.
    fn copy_notes(&mut self, body: &Region, renames: &Renames) {
        let mut indices = body.params.clone();
        body.walk(&mut |stmt| {
            indices.extend(stmt.regions.iter().flat_map(|region| &region.params))
        });
        for index in indices {
            let spans = self.notes.loops.get(&index).cloned();
            self.notes.loops.extend(spans.map(|spans| (renames.get(index), spans)));
        }
    }

    /// Ends the reshaped form with its outer loop, which the test has shown to be long. Saying so
    /// in its count spares lowering the kernels for a short one.
    fn finish(&mut self, count: Val, body: Region) {
        let mut writer = self.reshaped();
        let long = writer.constant(ROWS_THAT_FILL_THE_CORES as i64);
        let count = arithmetic(&mut writer, BinaryOp::Max, count, long);
        self.reshaped.push(for_loop(self.span, count, body.params[0], body.stmts));
    }
}

fn loops(region: &Region) -> impl Iterator<Item = &Stmt> {
    region.stmts.iter().filter(|stmt| stmt.op == Op::For)
}

fn for_loop(span: Span, count: Val, index: Val, stmts: Vec<Stmt>) -> Stmt {
    let regions = vec![Region { params: vec![index], stmts, yields: Vec::new() }];
    Stmt { regions, ..plain(Op::For, vec![count], Vec::new(), span) }
}

fn arithmetic(writer: &mut Writer, op: BinaryOp, left: Val, right: Val) -> Val {
    writer.value(Op::Binary(op), &[left, right], Scalar::I64)
}
