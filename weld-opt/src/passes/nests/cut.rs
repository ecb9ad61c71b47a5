//! Cuts a long reduction into blocks, so that the packed rows of a tile stay in the core's cache.
//!
//! before: `row = pack(x); for j { s = 0; for k { s += row[k] * y(j, k) }; merge(t, s) }`
//! after:  `for block { row = pack(x in block); for j { s = 0; for k in block { ... }; merge(t, s) } }`
//!
//! True when the parts of each `s` come together again: `t` combines them as `s` would have, or is a
//! vecbuilder that is *folded* afterwards. The blocks never follow from the threads, and so nor do the bits.

use weld_data::{BuilderKind, MergeOp, Scalar};
use weld_ir::{BinaryOp, Op, Region, Stmt, Val, Values};

use super::super::edit::{Renames, Writer, plain};
use super::axes::{Axes, INNER, OUTER};
use super::blocks::{Blocks, divide_up};
use super::draft::{COLUMN_BYTES, COLUMNS, Draft, position_of};
use super::{builders, is_read, loops};

/// The packed rows take one part in this many of the cache. The other operand passes through the rest.
const CACHE_PARTS: i64 = 2;

/// A reduction that runs over its first block only, until it is [repeated](Cut::repeat).
pub struct Cut {
    pub blocks: Blocks,
    /// The first row of the block, and how many it has.
    pub extent: [Val; 2],
    /// The reduction's new index, which counts within the block.
    pub step: Val,
}

/// The operator of each result of the mergers that a middle loop's only inner loop fills from nothing.
pub fn separable_cells(middle: &Region, values: &Values) -> Option<Vec<(Val, MergeOp)>> {
    let [inner] = loops(middle).collect::<Vec<_>>()[..] else { return None };
    let mut cells = Vec::new();
    for merger in builders(&middle.stmts[inner], values) {
        let Some(BuilderKind::Merger(_, op)) = values.ty(merger).as_builder() else { return None };
        // Each block would round its part, and the error would grow with their number.
        (op != MergeOp::AccurateAdd).then_some(())?;
        let new =
            middle.stmts.iter().find(|it| it.op == Op::NewBuilder && it.results == [merger])?;
        let is_neutral = |start: &Val| {
            let definition = middle.stmts.iter().find(|stmt| stmt.results == [*start]);
            definition
                .is_some_and(|it| matches!(it.op, Op::Const(n) if n == op.neutral(n.scalar())))
        };
        new.args.iter().all(is_neutral).then_some(())?;
        let users: Vec<_> =
            middle.stmts.iter().filter(|it| it.inputs().contains(&merger)).collect();
        let [_, finish @ Stmt { op: Op::Finish, .. }] = users[..] else { return None };
        cells.extend(finish.results.iter().map(|&cell| (cell, op)));
    }
    Some(cells)
}

/// Whether a middle loop does nothing with its cells, and nothing else, but merge them on by their own operator.
pub fn passes_cells_on(middle: &Stmt, cells: &[(Val, MergeOp)], values: &Values) -> bool {
    let shared = builders(middle, values);
    let is_cell = |val: &Val| cells.iter().any(|(cell, _)| cell == val);
    middle.regions[0].stmts.iter().all(|stmt| {
        if stmt.op != Op::Merge {
            return !stmt.inputs().iter().any(|val| is_cell(val) || shared.contains(val));
        }
        let (op, (place, merged)) = match values.ty(stmt.args[0]).as_builder() {
            Some(BuilderKind::Merger(_, op)) => (op, stmt.args.split_at(1)),
            Some(BuilderKind::VecMerger(_, op)) => (op, stmt.args.split_at(2)),
            _ => return false,
        };
        shared.contains(&place[0])
            && !place.iter().any(is_cell)
            && merged.iter().all(|&val| cells.contains(&(val, op)))
    })
}

impl Cut {
    /// Takes the indices of the middle and the innermost loop. If the cells of all blocks will be
    /// stored, there are no more blocks than there is room for.
    pub fn new(draft: &mut Draft, indices: [Val; 2], is_stored: bool, values: &mut Values) -> Cut {
        let (axes, at) = (Axes::of(&draft.nest, &indices, values), draft.position(indices[0]));
        let middle = &draft.body().stmts[at];
        let inner_at = position_of(&middle.regions[0], indices[1]);
        let inner = &middle.regions[0].stmts[inner_at];
        let is_packed = |stmt: &&Stmt| is_read(stmt) && axes.of_stmt(stmt) == OUTER | INNER;
        let packed = inner.regions[0].stmts.iter().filter(is_packed).count().max(1) as i64;
        let (middle_count, inner_count) = (middle.args[0], inner.args[0]);

        let room = is_stored.then(|| draft.room(&[middle_count], COLUMNS, values));
        let mut out = draft.test(values);
        let blocks = even_blocks(inner_count, packed * COLUMN_BYTES, room, &mut out);
        let zero = out.constant(0i64);
        let extent @ [first, rows] = blocks.extent(zero, &mut out);

        let inner = &mut draft.nest.regions[0].stmts[at].regions[0].stmts[inner_at];
        let (step, body) = (values.fresh(Scalar::I64.into()), &mut inner.regions[0]);
        let index = std::mem::replace(&mut body.params, vec![step]);
        body.stmts
            .insert(0, plain(Op::Binary(BinaryOp::Add), vec![first, step], index, inner.span));
        inner.args[0] = rows;
        Cut { blocks, extent, step }
    }

    /// Writes a loop that runs the statements for each block.
    pub fn repeat(&self, stmts: Vec<Stmt>, out: &mut Writer) {
        out.for_loop(self.blocks.count, |out, block| {
            let (mut body, mut renames) =
                (Region { stmts, ..Region::default() }, Renames::default());
            renames.insert_all(&self.extent, &self.blocks.extent(block, out));
            renames.apply_within(&mut body);
            out.stmts.append(&mut body.stmts);
        });
    }
}

/// Blocks of about one length that fit the cache, unless that would take more than `most`.
fn even_blocks(count: Val, row_bytes: i64, most: Option<Val>, out: &mut Writer) -> Blocks {
    let [one, share] = [1, row_bytes * CACHE_PARTS].map(|n| out.constant(n));
    let cache = out.value(Op::CacheSize, &[], Scalar::I64);
    let fitting = out.binary(BinaryOp::Div, cache, share);
    let [all_rows, longest] = [count, fitting].map(|rows| out.binary(BinaryOp::Max, rows, one));
    let mut blocks = divide_up(out, all_rows, longest);
    if let Some(most) = most {
        let most = out.binary(BinaryOp::Max, most, one);
        blocks = out.binary(BinaryOp::Min, blocks, most);
    }
    let rows = divide_up(out, all_rows, blocks);
    Blocks::of(all_rows, rows, out)
}
