//! Computes a cheap element again where it is read, so that its vector need not be stored.
//!
//! before: `for x in xs { y = x - m; merge(ys, y); merge(s, y * y) }; for y in ys { y / s }`
//! after:  `for x in xs { y = x - m; merge(s, y * y) }; for x in xs { (x - m) / s }`
//!
//! Applies to a map that fusion has left, when loops beside it read it in order and nothing else does.
//! A map that only widens or scales one vector is a *view* of it, and may be read anywhere.

use rustc_hash::FxHashMap;
use weld_data::Type;
use weld_ir::{BinaryOp, Func, Op, Region, Stmt, Val, Values};

use super::builds::Build;
use super::edit::{Renames, each_region, each_use};
use super::facts::{Facts, Length, is_trivial};

/// Reading two inputs again moves no more bytes than writing a vector and reading it back.
const MOST_READS: usize = 2;
const MOST_OPERATIONS: usize = 4;
/// A view may be read many times over, so it must cost no more than the read itself.
const MOST_VIEW_OPERATIONS: usize = 2;

/// How to compute an element: a region from the index to its leaves.
struct Recipe {
    body: Region,
    count: Val,
    is_view: bool,
}

/// Returns whether any vector is no longer read.
pub fn recompute_cheap_maps(func: &mut Func) -> bool {
    let facts = Facts::of(func);
    let mut is_change = false;
    each_region(&mut func.body, &mut |region| {
        let mut recipes = recipes(region, &func.values, &facts);
        if !recipes.is_empty() {
            keep_streamed(&mut recipes, region, &facts);
        }
        if recipes.is_empty() {
            return;
        }
        let mut renames = Renames::default();
        each_region(region, &mut |reader| inline(reader, &recipes, &mut renames, &mut func.values));
        // At once, since the recipes of an inner region take a name without a definition for an invariant.
        renames.apply_within(region);
        is_change = true;
    });
    is_change
}

fn recipes(region: &Region, values: &Values, facts: &Facts) -> FxHashMap<Val, Recipe> {
    let mut recipes = FxHashMap::default();
    let mut definers: FxHashMap<usize, FxHashMap<Val, usize>> = FxHashMap::default();
    for build in Build::all_in(region, values).iter().filter(|build| build.is_map()) {
        let (Some(vector), Some(at)) = (build.vector(), build.producer(region)) else { continue };
        let body = &region.stmts[at].regions[0];
        let definers = definers.entry(at).or_insert_with(|| {
            let stmts = body.stmts.iter().enumerate();
            stmts.flat_map(|(at, stmt)| stmt.results.iter().map(move |&val| (val, at))).collect()
        });
        let reads_recipe = |stmt: &Stmt| stmt.args.iter().any(|arg| recipes.contains_key(arg));
        if let Some(body) = cheap_slice(body, definers, build.sites[0].merged, values)
            && !body.stmts.iter().any(reads_recipe)
        {
            let count = region.stmts[at].args[0];
            let is_view = is_view(&body, count, vector, values, facts);
            recipes.insert(vector, Recipe { body, count, is_view });
        }
    }
    recipes
}

/// Whether a recipe has one source that is as long as the vector, and takes no more of the cache.
fn is_view(body: &Region, count: Val, vector: Val, values: &Values, facts: &Facts) -> bool {
    let (reads, operations): (Vec<_>, Vec<_>) =
        body.stmts.iter().partition(|stmt| stmt.op == Op::Element);
    let [read] = reads[..] else { return false };
    let element_size = |vector: Val| values.ty(vector).element().map(Type::size);
    operations.len() <= MOST_VIEW_OPERATIONS
        && operations.iter().all(|stmt| is_trivial(stmt, values))
        && element_size(read.args[0]) <= element_size(vector)
        && facts.are_equal(Length::Count(count), facts.length(read.args[0]))
}

/// The statements of a loop's body that `leaves` come from, if they are few and cheap.
fn cheap_slice(
    body: &Region,
    definers: &FxHashMap<Val, usize>,
    leaves: &[Val],
    values: &Values,
) -> Option<Region> {
    let (mut pending, mut slice) = (leaves.to_vec(), Vec::new());
    let (mut reads, mut operations) = (0, 0);
    while let Some(val) = pending.pop() {
        let Some(&at) = definers.get(&val).filter(|at| !slice.contains(*at)) else { continue };
        let stmt = &body.stmts[at];
        match stmt.op {
            Op::Element if stmt.args[1] == body.params[0] => reads += 1,
            Op::Binary(BinaryOp::Div) if values.ty(val).as_scalar()?.is_float() => operations += 2,
            _ if is_trivial(stmt, values) => operations += 1,
            _ => return None,
        }
        if reads > MOST_READS || operations > MOST_OPERATIONS {
            return None;
        }
        slice.push(at);
        pending.extend(&stmt.args);
    }
    slice.sort_unstable();
    let stmts = slice.into_iter().map(|at| body.stmts[at].clone()).collect();
    Some(Region { params: body.params.clone(), stmts, yields: leaves.to_vec() })
}

/// Keeps the views that are only read, and the vectors that only loops read, at their index. Such a
/// loop must be behind the checks that the producer is behind, since they make the recipe's reads valid.
fn keep_streamed(recipes: &mut FxHashMap<Val, Recipe>, region: &Region, facts: &Facts) {
    let mut is_streamed: FxHashMap<Val, bool> = region.yields.iter().map(|&v| (v, false)).collect();
    for stmt in &region.stmts {
        each_use(stmt, &mut |val, user| {
            let Some(recipe) = recipes.get(&val) else { return };
            let is_in_order = || {
                stmt.op == Op::For
                    && user.op == Op::Element
                    && user.args[1] == stmt.regions[0].params[0]
                    && facts
                        .equals(Length::Count(stmt.args[0]))
                        .contains(&Length::Count(recipe.count))
            };
            *is_streamed.entry(val).or_insert(true) &= match recipe.is_view {
                true => matches!(user.op, Op::Element | Op::Lookup),
                false => is_in_order(),
            };
        });
    }
    recipes.retain(|vector, _| is_streamed.get(vector) == Some(&true));
}

fn inline(
    reader: &mut Region,
    recipes: &FxHashMap<Val, Recipe>,
    renames: &mut Renames,
    values: &mut Values,
) {
    for stmt in std::mem::take(&mut reader.stmts) {
        let Some(recipe) = stmt.args.first().and_then(|vector| recipes.get(vector)) else {
            reader.stmts.push(stmt);
            continue;
        };
        let mut body = recipe.body.clone();
        Renames::default().refresh_within(&mut body, values);
        // This reader may not be behind the producer's checks. So the read is checked itself.
        for read in body.stmts.iter_mut().filter(|read| recipe.is_view && read.op == Op::Element) {
            (read.op, read.span) = (Op::Lookup, stmt.span);
        }
        renames.insert(body.params[0], stmt.args[1]);
        renames.insert_all(&stmt.results, &body.yields);
        reader.stmts.append(&mut body.stmts);
    }
}
