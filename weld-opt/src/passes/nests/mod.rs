//! Tiles nests of loops, so that the outer one can be vectorized and memory is read once for many rows.
//!
//! A tile is as many outer rows as there are lanes. [`pack`] copies what they read into columns,
//! [`jam`] runs several middle rows against them at once, and [`split`] takes out what would keep
//! the lanes from running in step. [`cut`] keeps the columns in the cache, and [`interchange`] first
//! brings other orders of the loops into form.
//! Nests of two loops have forms of their own, in [`sweep`] and [`even`].
//!
//! That pays only for some sizes, so the nest is kept in both forms and a test chooses at run time.

mod axes;
mod blocks;
mod counts;
mod cut;
mod draft;
mod even;
mod interchange;
mod jam;
mod pack;
mod split;
mod sweep;

use rustc_hash::FxHashMap;
use weld_data::BuilderKind;
use weld_ir::{BinaryOp, Func, Op, Region, Stmt, Val, Values};
use weld_runtime::abi::ROWS_THAT_FILL_THE_CORES;

use super::FusionNotes;
use super::edit::{Writer, plain, size};
use super::facts::Facts;
use axes::{Axes, MIDDLE, OUTER};
use counts::fix_counts;
use cut::Cut;
use draft::{COLUMNS, Draft};

/// The most statements of a nest that is copied.
const LARGEST_NEST: usize = 256;
const FEWEST_ROWS: i64 = ROWS_THAT_FILL_THE_CORES as i64;
/// The rows of a shorter transpose stay in the first-level cache without help.
const SHORTEST_TRANSPOSED: i64 = 16;

/// Tells whether any nest was tiled.
pub fn tile_nests(func: &mut Func, notes: &mut FusionNotes) -> bool {
    let facts = Facts::of(func);
    tile_within(&mut func.body, &facts, &mut func.values, notes)
}

fn tile_within(
    region: &mut Region,
    facts: &Facts,
    values: &mut Values,
    notes: &mut FusionNotes,
) -> bool {
    let mut is_change = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        let Some(draft) = is_nest(&stmt).then(|| reshape(&stmt, facts, values)).flatten() else {
            stmt.regions
                .iter_mut()
                .for_each(|inner| is_change |= tile_within(inner, facts, values, notes));
            region.stmts.push(stmt);
            continue;
        };
        is_change = true;
        let span = stmt.span;
        let (pays, tiled) = draft.finish(&mut Writer { values, stmts: &mut region.stmts, span });
        copy_notes(&stmt, &tiled, notes);
        let regions = vec![tiled, Region { stmts: vec![stmt], ..Region::default() }];
        region.stmts.push(Stmt { regions, ..plain(Op::If, vec![pays], Vec::new(), span) });
    }
    is_change
}

/// Whether this is a small loop that holds another, and whose rows all end: a row must not get to
/// run forever ahead of an earlier one's error.
fn is_nest(stmt: &Stmt) -> bool {
    stmt.op == Op::For
        && loops(&stmt.regions[0]).next().is_some()
        && size(stmt) <= LARGEST_NEST
        && !stmt.regions[0].any(&|inner| matches!(inner.op, Op::Iterate | Op::Cudf { .. }))
}

fn reshape(nest: &Stmt, facts: &Facts, values: &mut Values) -> Option<Draft> {
    even::even_out(nest, facts, values)
        .or_else(|| tile(nest, values))
        .or_else(|| sweep::sweep_columns(nest, values))
}

fn tile(nest: &Stmt, values: &mut Values) -> Option<Draft> {
    let draft = Draft::new(nest, FEWEST_ROWS, values);
    let places = [None].into_iter().chain(loops(draft.body()).map(Some));
    let mut drafts: Vec<_> =
        places.filter_map(|place| interchange::interchange(&draft, place, values)).collect();
    drafts.push(draft.clone());
    let product = drafts.iter().find_map(|draft| {
        let mut places = loops(draft.body()).flat_map(|middle| {
            loops(&draft.body().stmts[middle].regions[0]).map(move |inner| (middle, inner))
        });
        places.find_map(|(middle, inner)| tile_reduction(draft.clone(), middle, inner, values))
    });
    product.or_else(|| {
        loops(draft.body()).find_map(|middle| tile_transpose(draft.clone(), middle, values))
    })
}

/// For `for i { for j { s = reduce over k of f(x(i, k), y(j, k)); ... } }`, by the positions of the loops.
fn tile_reduction(
    mut draft: Draft,
    middle: usize,
    inner: usize,
    values: &mut Values,
) -> Option<Draft> {
    let around = &draft.body().stmts[middle];
    let (body, reduction) = (&around.regions[0], &around.regions[0].stmts[inner]);
    let (index, inner_index) = (body.params[0], reduction.regions[0].params[0]);
    let mergers = builders(reduction, values);
    let finishes =
        body.stmts.iter().filter(|stmt| stmt.op == Op::Finish && mergers.contains(&stmt.args[0]));
    let cells: Vec<_> = finishes.clone().flat_map(|stmt| stmt.results.clone()).collect();
    if !mergers.iter().all(|&val| is_merger(values, val))
        || finishes.count() < mergers.len().max(1)
        || reduction.regions[0].any(&|stmt| matches!(stmt.op, Op::For | Op::Sort))
    {
        return None;
    }
    let stays_in_step = runs_in_step(&draft, around, values);

    let [middle_count, inner_count] = fix_counts(&mut draft, [index, inner_index], values)?;
    draft.require_at_least(middle_count, jam::ROWS, values);
    draft.require_at_least(inner_count, 1, values);
    require_room_for_vectors(&mut draft, values)?;

    let around = &draft.body().stmts[draft.position(index)];
    let (span, parts) = (around.span, cut::separable_cells(&around.regions[0], values));
    let parts = parts.filter(|parts| !stays_in_step || cut::passes_cells_on(around, parts, values));
    let cut =
        parts.is_some().then(|| Cut::new(&mut draft, [index, inner_index], !stays_in_step, values));
    let (step, rows) =
        cut.as_ref().map_or((inner_index, inner_count), |cut| (cut.step, cut.blocks.rows));
    draft.require_room(&[rows], COLUMNS, values);
    let mut stmts = pack::pack_rows(&mut draft, [index, step], values)?;

    let (mut index, mut stores) = (index, Vec::new());
    if !stays_in_step {
        draft.require_room(&[middle_count], COLUMNS, values);
        index = split::split_off(&mut draft, index, &cells, values)?;
        stores = builders(&draft.body().stmts[draft.position(index)], values);
    }
    stmts.extend(jam::jam(&mut draft, index, cut.as_ref(), values));
    if let Some((cut, parts)) = cut.zip(parts) {
        let (once, mut out) =
            (std::mem::take(&mut stmts), Writer { values, stmts: &mut stmts, span });
        cut.repeat(once, &mut out);
        for (store, cell) in stores.into_iter().zip(cells) {
            let folds = parts.iter().filter(|part| part.0 == cell).map(|part| Op::Fold(part.1));
            stmts.extend(folds.map(|op| plain(op, vec![store, middle_count], Vec::new(), span)));
        }
    }
    let at = draft.position(index);
    draft.nest.regions[0].stmts.splice(at..=at, stmts);
    Some(draft)
}

/// For `for i { for j { merge(out, f(a[j * n + i])) } }`, whose reads are consecutive across `i` alone.
fn tile_transpose(mut draft: Draft, middle: usize, values: &mut Values) -> Option<Draft> {
    let index = draft.body().stmts[middle].regions[0].params[0];
    let [count] = fix_counts(&mut draft, [index], values)?;
    let stmt = &draft.body().stmts[draft.position(index)];
    let body = &stmt.regions[0];
    let axes = Axes::of(&draft.nest, &[index], values);
    let is_across = |read: &&Stmt| {
        axes.reads_along(read, OUTER, values)
            && axes.of_stmt(read) & MIDDLE != 0
            && !axes.reads_along(read, MIDDLE, values)
    };
    let reads: Vec<_> = body.stmts.iter().filter(is_across).map(|read| read.results[0]).collect();
    if reads.is_empty() || runs_in_step(&draft, stmt, values) {
        return None;
    }
    draft.require_at_least(count, SHORTEST_TRANSPOSED, values);
    split::split_off(&mut draft, index, &reads, values)?;
    require_room_for_vectors(&mut draft, values)?;
    Some(draft)
}

/// Each lane will have its own copy of the vectors that a row builds.
fn require_room_for_vectors(draft: &mut Draft, values: &mut Values) -> Option<()> {
    let shared = builders(&draft.nest, values);
    let is_own_vector = |builder: &Val| !shared.contains(builder) && !is_merger(values, *builder);
    let stmts = loops(draft.body()).map(|at| &draft.body().stmts[at]);
    let building = stmts.filter(|stmt| builders(stmt, values).iter().any(is_own_vector));
    for index in building.map(|stmt| stmt.regions[0].params[0]).collect::<Vec<_>>() {
        let count = fix_counts(draft, [index], values)?;
        draft.require_room(&count, COLUMNS, values);
    }
    Some(())
}

/// Whether the merges of a middle loop may come from many outer rows at once, and in any order.
fn runs_in_step(draft: &Draft, middle: &Stmt, values: &Values) -> bool {
    let shared = builders(&draft.nest, values);
    builders(middle, values).iter().all(|builder| match values.ty(*builder).as_builder() {
        Some(BuilderKind::VecMerger(..)) => shared.contains(builder),
        kind => matches!(kind, Some(BuilderKind::Merger(..))),
    })
}

/// The builders from outside that a statement uses.
fn builders(stmt: &Stmt, values: &Values) -> Vec<Val> {
    stmt.inputs().into_iter().filter(|&val| super::edit::is_builder(values, val)).collect()
}

/// The positions of the loops of a region.
fn loops(region: &Region) -> impl Iterator<Item = usize> {
    (0..region.stmts.len()).filter(|&at| region.stmts[at].op == Op::For)
}

fn is_merger(values: &Values, val: Val) -> bool {
    matches!(values.ty(val).as_builder(), Some(BuilderKind::Merger(..)))
}

fn is_read(stmt: &Stmt) -> bool {
    matches!(stmt.op, Op::Element | Op::Lookup)
}

/// `factor * other + addend`
fn scale_and_add(out: &mut Writer, factor: Val, other: Val, addend: Val) -> Val {
    let product = out.binary(BinaryOp::Mul, factor, other);
    out.binary(BinaryOp::Add, product, addend)
}

/// Notes that each loop of `tiled` stands for the same loops of the source as the one it came from.
fn copy_notes(nest: &Stmt, tiled: &Region, notes: &mut FusionNotes) {
    let mut sources = FxHashMap::default();
    nest.walk(&mut |stmt| {
        if stmt.op == Op::For {
            sources.extend(
                notes.loops.get(&stmt.regions[0].params[0]).map(|spans| (stmt.span, spans.clone())),
            );
        }
    });
    tiled.walk(&mut |stmt| {
        if let (Op::For, Some(spans)) = (&stmt.op, sources.get(&stmt.span)) {
            notes.loops.insert(stmt.regions[0].params[0], spans.clone());
        }
    });
}
