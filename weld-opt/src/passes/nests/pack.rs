//! Packing: what the innermost loop reads of an outer row is gathered once, before the middle loop.
//!
//! before: `for i { for j { for k { a[i * n + k] * y(j, k) } } }`
//! after:  `for i { row = pack(slice(a, i * n, n)); for j { for k { row[k] * y(j, k) } } }`
//!
//! True when the inner loops run at least once, and are equally long in every row.

use weld_data::{BuilderKind, MergeOp, Scalar};
use weld_ir::{BinaryOp, Op, Region, Stmt, Val, Values};

use super::super::edit::{Writer, plain};
use super::super::facts::{holds, is_trivial};
use super::axes::{Axes, INNER, MIDDLE, OUTER, slice};
use super::draft::{Draft, position_of};
use super::is_read;
use super::split::store_each;

/// Takes the indices of the middle and the innermost loop, and gives what must run before the former.
/// Fails unless the innermost loop then reads packed rows, and nothing else of an outer row.
pub fn pack_rows(draft: &mut Draft, indices: [Val; 2], values: &mut Values) -> Option<Vec<Stmt>> {
    let axes = Axes::of(&draft.nest, &indices, values);
    let at = draft.position(indices[0]);
    let middle = &mut draft.nest.regions[0].stmts[at].regions[0];
    let inner_at = position_of(middle, indices[1]);
    let (mut inner, mut before) = (middle.stmts[inner_at].clone(), Vec::new());
    let mut out = Writer { values, stmts: &mut before, span: inner.span };
    let (count, mut packed) = (inner.args[0], Vec::new());
    let is_of_row = |stmt: &Stmt| axes.of_stmt(stmt) == OUTER | INNER;
    let own: Vec<_> = inner.regions[0].stmts.iter().map(is_of_row).collect();

    for position in (0..own.len()).filter(|&position| own[position]) {
        let read = &inner.regions[0].stmts[position];
        if axes.reads_along(read, INNER, out.values) {
            let start = slice(&[middle, &inner.regions[0]], &indices[1..], &read.args, out.values);
            packed.push(pack_consecutive(read, &start, count, &mut out));
            let read = &mut inner.regions[0].stmts[position];
            (read.op, read.args) = (Op::Element, vec![packed[packed.len() - 1], indices[1]]);
        }
    }
    let is_work = |stmt: &Stmt| {
        !(is_trivial(stmt, out.values) || is_read(stmt) && packed.contains(&stmt.args[0]))
    };
    if inner.regions[0].stmts.iter().zip(&own).any(|(stmt, &is_own)| is_own && is_work(stmt)) {
        packed = pack_computed(&mut inner, &own, middle, &mut out)?;
    }

    let reads_row = |read: &Stmt| is_read(read) && !packed.contains(&read.args[0]);
    let is_scattered = |stmt: &Stmt| axes.of_stmt(stmt) & OUTER != 0 && holds(stmt, &reads_row);
    let body = &mut inner.regions[0];
    let is_repeated =
        body.stmts.iter().any(|stmt| !stmt.results.is_empty() && axes.of_stmt(stmt) & MIDDLE != 0);
    if packed.is_empty() || !is_repeated || body.stmts.iter().any(is_scattered) {
        return None;
    }
    contract_products(body, values);
    middle.stmts[inner_at] = inner;
    Some(before)
}

/// `start` gives the vector and the position of a read, from the index of its loop.
fn pack_consecutive(read: &Stmt, start: &Region, count: Val, out: &mut Writer) -> Val {
    let (zero, one) = (out.constant(0i64), out.constant(1i64));
    let &[vector, first] = &out.inline(start, &[zero])[..] else {
        unreachable!("a read has two operands")
    };
    if read.op == Op::Lookup {
        let end = out.binary(BinaryOp::Add, first, count);
        for position in [first, out.binary(BinaryOp::Sub, end, one)] {
            let element = out.values.fresh(out.values.ty(read.results[0]));
            out.stmts.push(plain(Op::Lookup, vec![vector, position], vec![element], read.span));
        }
    }
    let ty = out.values.ty(vector);
    let row = out.value(Op::Slice, &[vector, first, count], ty);
    out.value(Op::Pack, &[row], ty)
}

/// Moves the flagged statements to a loop of their own, which stores what the others use of them.
fn pack_computed(
    inner: &mut Stmt,
    own: &[bool],
    middle: &Region,
    out: &mut Writer,
) -> Option<Vec<Val>> {
    let (body, index) = (&inner.regions[0], inner.regions[0].params[0]);
    let pick = |wanted: bool| {
        body.stmts
            .iter()
            .zip(own)
            .filter(move |&(_, &is_own)| is_own == wanted)
            .map(|(stmt, _)| stmt)
    };
    let (mut moved, kept) = (
        Region { stmts: pick(true).cloned().collect(), ..Region::default() },
        Region { stmts: pick(false).cloned().collect(), ..Region::default() },
    );
    let used = kept.captures();
    let stored: Vec<_> = pick(true)
        .flat_map(|stmt| &stmt.results)
        .copied()
        .filter(|val| used.contains(val))
        .collect();
    let mut rows = slice(&[middle, &kept], &[index], &moved.captures(), out.values);
    rows.stmts.append(&mut moved.stmts);
    rows.yields = stored.clone();

    let (packed, _) = store_each(&rows, inner.args[0], out)?;
    let reads = stored
        .iter()
        .zip(&packed)
        .map(|(&val, &row)| plain(Op::Element, vec![row, index], vec![val], inner.span));
    inner.regions[0].stmts = reads.chain(kept.stmts).collect();
    Some(packed)
}

/// Lets each product that is added to a merger skip its rounding.
fn contract_products(body: &mut Region, values: &Values) {
    let is_sum = |builder: Val| match values.ty(builder).as_builder() {
        Some(BuilderKind::Merger(ty, op)) => {
            op == MergeOp::Add && ty.as_scalar().is_some_and(Scalar::is_float)
        }
        _ => false,
    };
    let sums = body.stmts.iter().filter(|stmt| stmt.op == Op::Merge && is_sum(stmt.args[0]));
    let terms: Vec<_> = sums.map(|merge| merge.args[1]).collect();
    for stmt in &mut body.stmts {
        if stmt.op == Op::Binary(BinaryOp::Mul) && terms.contains(&stmt.results[0]) {
            stmt.op = Op::Product;
        }
    }
}
