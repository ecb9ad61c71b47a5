//! Gives the inner loops of a draft counts from outside the nest.
//!
//! A count may be the length of a row, a slice or an iterator, and so differ from row to row. The
//! test then *rehearses* it: computes it for each row, and asks that all are equal. A rehearsal may
//! fail, since it runs only if the nest would get to the same statements.

use rustc_hash::FxHashSet;
use weld_data::{BuilderKind, MergeOp, Scalar};
use weld_ir::{BinaryOp, CompareOp, Op, Region, Stmt, Val, Values};

use super::super::edit::{Renames, Writer, each_region, each_use, is_builder};
use super::super::facts::{is_costly, is_trivial};
use super::axes::slice;
use super::draft::Draft;

/// Gives the new count of the loop that has each index.
pub fn fix_counts<const N: usize>(
    draft: &mut Draft,
    indices: [Val; N],
    values: &mut Values,
) -> Option<[Val; N]> {
    let nest = draft.nest.clone();
    let mut fixer = Fixer {
        draft,
        nest: &nest,
        values,
        fixed: Renames::default(),
        tested: FxHashSet::default(),
    };
    let counts = indices.map(|index| fixer.fix(definition(&nest, index)?.args[0]));
    let Fixer { fixed, tested, .. } = fixer;
    fixed.apply_within(&mut draft.nest.regions[0]);
    read_through_slices(&mut draft.nest, values);
    drop_unused(&mut draft.nest, &tested);
    counts.into_iter().collect::<Option<Vec<_>>>()?.try_into().ok()
}

struct Fixer<'a> {
    draft: &'a mut Draft,
    nest: &'a Stmt,
    values: &'a mut Values,
    fixed: Renames,
    /// The results of the statements that the test has shown not to fail.
    tested: FxHashSet<Val>,
}

impl Fixer<'_> {
    fn fix(&mut self, val: Val) -> Option<Val> {
        let Some(stmt) = definition(self.nest, self.fixed.get(val)) else {
            return Some(self.fixed.get(val));
        };
        let outside = self.rehearse(val).or_else(|| self.fix_operands(stmt, val))?;
        self.fixed.insert(val, outside);
        Some(outside)
    }

    fn fix_operands(&mut self, stmt: &Stmt, val: Val) -> Option<Val> {
        // What was hoisted from a loop is under a guard that the loop runs.
        if stmt.op == Op::If && stmt.regions[1].stmts.is_empty() {
            let guard = self.fix(stmt.args[0])?;
            self.draft.require(guard);
            let position = stmt.results.iter().position(|&result| result == val)?;
            return self.fix(stmt.regions[0].yields[position]);
        }
        (stmt.op == Op::SameCount || is_trivial(stmt, self.values)).then_some(())?;
        let args: Vec<_> = stmt.args.iter().map(|&arg| self.fix(arg)).collect::<Option<_>>()?;
        let (ty, mut out) = (self.values.ty(val), self.draft.test(self.values));
        if stmt.op != Op::SameCount {
            return Some(out.value(stmt.op.clone(), &args, ty));
        }
        let are_equal = out.compare(CompareOp::Eq, args[0], args[1]);
        self.draft.require(are_equal);
        self.tested.insert(val);
        Some(args[0])
    }

    /// For a count that is computed in every row, from the index of one loop.
    fn rehearse(&mut self, count: Val) -> Option<Val> {
        let around = loops_around(self.nest, count)?;
        let bodies: Vec<_> = around.iter().map(|stmt| &stmt.regions[0]).collect();
        let mut recipe = slice(&bodies, &[], &[count], self.values);
        let inputs = recipe.captures();
        let varying: Vec<_> =
            (0..bodies.len()).filter(|&level| inputs.contains(&bodies[level].params[0])).collect();
        let [level] = varying[..] else { return None };
        let is_length = |stmt: &Stmt| {
            matches!(stmt.op, Op::Len | Op::RangeCount | Op::StridedCount | Op::GridCount)
        };
        let builds = |stmt: &Stmt| stmt.args.iter().any(|&arg| is_builder(self.values, arg));
        let is_count = self.values.ty(count) == Scalar::I64.into() && recipe.any(&is_length);
        if !is_count || recipe.any(&|stmt| builds(stmt) || is_costly(stmt, self.values)) {
            return None;
        }
        let counts: Vec<_> =
            around.iter().map(|stmt| self.fix(stmt.args[0])).collect::<Option<_>>()?;
        counts.iter().for_each(|&count| self.draft.require_at_least(count, 1, self.values));
        self.tested.extend(recipe.stmts.iter().flat_map(|stmt| &stmt.results));
        recipe.params.push(bodies[level].params[0]);

        let is_reached = self.draft.holds_so_far(self.values);
        let mut out = self.draft.test(self.values);
        let zero = out.constant(0i64);
        let rows = out.value(Op::Select, &[is_reached, counts[level], zero], Scalar::I64);
        let mergers = [MergeOp::Min, MergeOp::Max]
            .map(|op| out.value(Op::NewBuilder, &[], BuilderKind::Merger(Scalar::I64.into(), op)));
        out.for_loop(rows, |out, index| {
            let count = out.inline(&recipe, &[index]);
            mergers.iter().for_each(|&merger| out.merge(merger, &count));
        });
        let [least, most] = mergers.map(|merger| out.value(Op::Finish, &[merger], Scalar::I64));
        let are_equal = out.compare(CompareOp::Eq, least, most);
        let common = out.value(Op::Select, &[are_equal, most, zero], Scalar::I64);
        self.draft.require(are_equal);
        Some(common)
    }
}

/// The loops from `stmt` down to the one whose body defines `val` outside any branch.
fn loops_around(stmt: &Stmt, val: Val) -> Option<Vec<&Stmt>> {
    let body = stmt.regions.first().filter(|_| stmt.op == Op::For)?;
    if body.stmts.iter().any(|inner| inner.results.contains(&val)) {
        return Some(vec![stmt]);
    }
    Some([vec![stmt], body.stmts.iter().find_map(|inner| loops_around(inner, val))?].concat())
}

/// The statement of the nest that has `val` as a result or a parameter.
pub fn definition(nest: &Stmt, val: Val) -> Option<&Stmt> {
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

/// `slice(v, s, n)[k]` becomes `v[s + k]`, whose steps through memory can be seen.
fn read_through_slices(nest: &mut Stmt, values: &mut Values) {
    let original = nest.clone();
    each_region(&mut nest.regions[0], &mut |region: &mut Region| {
        for mut stmt in std::mem::take(&mut region.stmts) {
            let source = (stmt.op == Op::Element).then(|| definition(&original, stmt.args[0]));
            if let Some(slice) = source.flatten().filter(|source| source.op == Op::Slice) {
                let mut out = Writer { values, stmts: &mut region.stmts, span: stmt.span };
                stmt.args =
                    vec![slice.args[0], out.binary(BinaryOp::Add, slice.args[1], stmt.args[1])];
            }
            region.stmts.push(stmt);
        }
    });
}

fn drop_unused(nest: &mut Stmt, droppable: &FxHashSet<Val>) {
    let mut is_change = true;
    while std::mem::take(&mut is_change) {
        let mut used = FxHashSet::default();
        each_use(nest, &mut |val, _| _ = used.insert(val));
        let is_idle = |val: &Val| droppable.contains(val) && !used.contains(val);
        each_region(&mut nest.regions[0], &mut |region| {
            let before = region.stmts.len();
            region
                .stmts
                .retain(|stmt| stmt.results.is_empty() || !stmt.results.iter().all(is_idle));
            is_change |= region.stmts.len() < before;
        });
    }
}
