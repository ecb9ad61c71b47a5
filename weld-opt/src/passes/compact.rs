//! Gathers the rows that take a costly branch, so that it runs on full vectors however few they are.
//!
//! before: `for i in n { x = xs[i]; if p(x) { merge(s, exp(sin(x))) } }`
//! after:  `for each block { for i in block { x = xs[i]; if p(x) { merge(t, x) } };
//!          for x in t { merge(s, exp(sin(x))) } }`
//!
//! True when the branch gives no value, and makes all merges into those builders that keep the order.

use weld_data::{BuilderKind, Scalar, Type};
use weld_ir::{BinaryOp, Func, MathFn, Op, Region, Stmt, Val, Values};

use super::edit::{Writer, each_use, is_builder, plain, size};

/// What a block keeps stays in the first-level cache, and few of its lanes are idle.
pub const BLOCK_ROWS: i64 = 1024;
/// In math functions. For less, masking is cheaper than moving the operands.
const LEAST_WORK: usize = 2;
const MOST_OPERANDS: usize = 6;
const LARGEST_LOOP: usize = 512;

/// Returns whether any loop was changed. Inner loops are left alone, since they tend to be short.
pub fn compact_branches(func: &mut Func) -> bool {
    compact_within(&mut func.body, &mut func.values)
}

fn compact_within(region: &mut Region, values: &mut Values) -> bool {
    let mut is_change = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        let mut out = Writer { values, stmts: &mut region.stmts, span: stmt.span };
        match stmt.op {
            Op::For if compact(&stmt, &mut out).is_some() => {
                is_change = true;
                continue;
            }
            Op::If | Op::Iterate => {
                stmt.regions
                    .iter_mut()
                    .for_each(|inner| is_change |= compact_within(inner, values));
            }
            _ => {}
        }
        region.stmts.push(stmt);
    }
    is_change
}

fn compact(stmt: &Stmt, out: &mut Writer) -> Option<()> {
    let is_flat =
        !stmt.regions[0].any(&|inner| matches!(inner.op, Op::For | Op::Sort | Op::Cudf { .. }));
    (is_flat && size(stmt) <= LARGEST_LOOP).then_some(())?;
    let mut body = stmt.regions[0].clone();
    let (index, outside) = (body.params[0], body.captures());
    let branch = costly_branch(&mut body)?;

    // Consecutive reads would be gathers in the second loop.
    let is_read = |inner: &Stmt| {
        inner.op == Op::Element && inner.args[1] == index && outside.contains(&inner.args[0])
    };
    let mut moved = Region::default();
    (branch.stmts, moved.stmts) = std::mem::take(&mut branch.stmts).into_iter().partition(is_read);
    let (builders, mut operands): (Vec<_>, Vec<_>) =
        moved.captures().into_iter().partition(|&val| is_builder(out.values, val));
    operands.retain(|val| !outside.contains(val));
    let elements = operands.iter().map(|&val| out.values.ty(val).as_scalar().map(Type::from));
    let kinds: Vec<_> =
        elements.map(|element| element.map(BuilderKind::Vec)).collect::<Option<_>>()?;
    let kept: Vec<_> = kinds.iter().map(|&kind| out.values.fresh(kind.into())).collect();
    let keep = |(&builder, &val): (&Val, &Val)| {
        plain(Op::Merge, vec![builder, val], Vec::new(), stmt.span)
    };
    branch.stmts.extend(kept.iter().zip(&operands).map(keep));

    // A later row must not run forever ahead of an earlier one's error.
    let mut is_apart = !body.any(&|inner| inner.op == Op::Iterate)
        && builders.iter().all(|builder| outside.contains(builder));
    let is_ordered =
        |val: Val| out.values.ty(val).as_builder().is_some_and(BuilderKind::keeps_order);
    for inner in &body.stmts {
        each_use(inner, &mut |val, _| is_apart &= !(builders.contains(&val) && is_ordered(val)));
    }
    (is_apart && (1..=MOST_OPERANDS).contains(&operands.len())).then_some(())?;
    moved.params = operands;
    write_blocks(stmt.args[0], &body, &kept, &moved, out);
    Some(())
}

/// `first` merges into the builders `kept` what `second` takes as parameters.
fn write_blocks(count: Val, first: &Region, kept: &[Val], second: &Region, out: &mut Writer) {
    let [one, rows] = [1, BLOCK_ROWS].map(|number| out.constant(number));
    let [whole, rest] = [BinaryOp::Div, BinaryOp::Rem].map(|op| out.binary(op, count, rows));
    let partial = out.binary(BinaryOp::Min, rest, one);
    let blocks = out.binary(BinaryOp::Add, whole, partial);
    out.for_loop(blocks, |out, block| {
        let start = out.binary(BinaryOp::Mul, block, rows);
        let left = out.binary(BinaryOp::Sub, count, start);
        let own = out.binary(BinaryOp::Min, left, rows);
        out.stmts.extend(
            kept.iter().map(|&builder| plain(Op::NewBuilder, Vec::new(), vec![builder], out.span)),
        );
        out.for_loop(own, |out, offset| {
            let index = out.binary(BinaryOp::Add, start, offset);
            out.inline(first, &[index]);
        });
        let finish = |&builder: &Val| {
            let kind = out.values.ty(builder).as_builder().expect("it is a vecbuilder");
            out.value(Op::Finish, &[builder], kind.result())
        };
        let vectors: Vec<_> = kept.iter().map(finish).collect();
        let len = out.value(Op::Len, &[vectors[0]], Scalar::I64);
        // The bound shows that the loop is not worth sharing out.
        let len = out.binary(BinaryOp::Min, len, rows);
        out.for_loop(len, |out, row| {
            let operands: Vec<_> = vectors.iter().map(|&it| out.element(it, row)).collect();
            out.inline(second, &operands);
        });
    });
}

/// The innermost branch without results that has all the costly work of a branch of `region`.
fn costly_branch(region: &mut Region) -> Option<&mut Region> {
    let mut branches = region
        .stmts
        .iter_mut()
        .filter(|stmt| stmt.op == Op::If && stmt.results.is_empty())
        .flat_map(|stmt| &mut stmt.regions);
    let branch = branches.find(|branch| work(branch) >= LEAST_WORK)?;
    let is_inner = |stmt: &Stmt| {
        stmt.op == Op::If
            && stmt.results.is_empty()
            && stmt.regions.iter().any(|inner| work(inner) == work(branch))
    };
    if branch.stmts.iter().any(is_inner) { costly_branch(branch) } else { Some(branch) }
}

fn work(region: &Region) -> usize {
    let mut work = 0;
    region.walk(&mut |stmt| {
        work += match stmt.op {
            Op::Math(function) => usize::from(function != MathFn::Sqrt),
            Op::Binary(BinaryOp::Pow) | Op::Iterate => LEAST_WORK,
            Op::Binary(op) => usize::from(op.is_math()),
            _ => 0,
        }
    });
    work
}
