//! Unpacks an element where it is read, so that a vector in a foreign layout is never stored.
//!
//! before: `flags = for i in n { bit(bytes, i) }; lookup(flags, k)`
//! after:  `check(k is below n); bit(bytes, k)`
//!
//! Applies to a map that only moves data, through `peek` or `bit`, when its vector is only read
//! element by element. Nothing in such a map can fail, so it may run anywhere and for any index.

use rustc_hash::FxHashMap;
use weld_data::Scalar;
use weld_ir::{Check, CompareOp, Func, Op, Region, Stmt, Val, Values};

use super::builds::Build;
use super::edit::{Renames, Writer, each_region, each_use, plain};
use super::facts::{Facts, is_trivial};

/// Arrow's text views with validity, the longest layout, take about half as many.
const MOST_STATEMENTS_PER_LEAF: usize = 32;

struct View {
    /// From the index to the leaves of its element.
    body: Region,
    count: Val,
}

/// Returns whether any vector is no longer read.
pub fn inline_views(func: &mut Func) -> bool {
    if !func.body.any(&peeks) {
        return false;
    }
    let facts = Facts::of(func);
    let (mut renames, mut is_change) = (Renames::default(), false);
    each_region(&mut func.body, &mut |region| {
        let views = views(region, &func.values, &facts);
        if !views.is_empty() {
            each_region(region, &mut |reader| {
                is_change |= inline(reader, &views, &mut renames, &mut func.values);
            });
            // The views of inner regions are copied from statements that are up to date.
            renames.apply_within(region);
        }
    });
    is_change
}

fn peeks(stmt: &Stmt) -> bool {
    matches!(stmt.op, Op::Peek | Op::Bit)
}

fn views(region: &Region, values: &Values, facts: &Facts) -> FxHashMap<Val, View> {
    let builds = Build::all_in(region, values);
    let maps = builds.iter().filter(|build| build.is_map());
    let mut views: FxHashMap<Val, View> = maps
        .filter_map(|build| Some((build.vector()?, view(build, region, values, facts)?)))
        .collect();
    if views.is_empty() {
        return views;
    }
    region.yields.iter().for_each(|vector| _ = views.remove(vector));
    for stmt in &region.stmts {
        each_use(stmt, &mut |val, user| {
            if !matches!(user.op, Op::Element | Op::Lookup | Op::Len) {
                views.remove(&val);
            }
        });
    }
    views
}

fn view(build: &Build, region: &Region, values: &Values, facts: &Facts) -> Option<View> {
    let producer = &region.stmts[build.producer(region)?];
    let (Region { params, stmts, .. }, leaves) = (&producer.regions[0], build.sites[0].merged);
    let (merge, steps) = stmts.split_last()?;
    let is_float = |&val: &Val| values.ty(val).as_scalar().is_some_and(Scalar::is_float);
    let only_moves = |stmt: &Stmt| match stmt.op {
        Op::Const(_) | Op::Peek | Op::Bit | Op::Select => true,
        Op::Slice => !facts.fails(stmt, values),
        _ => is_trivial(stmt, values) && !stmt.args.iter().any(is_float),
    };
    let is_view = merge.op == Op::Merge
        && steps.len() <= MOST_STATEMENTS_PER_LEAF * leaves.len()
        && steps.iter().any(peeks)
        && steps.iter().all(only_moves);
    is_view.then(|| View {
        body: Region { params: params.clone(), stmts: steps.to_vec(), yields: leaves.to_vec() },
        count: producer.args[0],
    })
}

fn inline(
    reader: &mut Region,
    views: &FxHashMap<Val, View>,
    renames: &mut Renames,
    values: &mut Values,
) -> bool {
    let mut is_change = false;
    for stmt in std::mem::take(&mut reader.stmts) {
        let is_read = matches!(stmt.op, Op::Element | Op::Lookup);
        let Some(view) = is_read.then(|| views.get(&stmt.args[0])).flatten() else {
            reader.stmts.push(stmt);
            continue;
        };
        let mut out = Writer { values, stmts: &mut reader.stmts, span: stmt.span };
        let index = stmt.args[1];
        if stmt.op == Op::Lookup {
            let [at, len] = [index, view.count].map(|val| out.value(Op::Cast, &[val], Scalar::U64));
            let args = vec![out.compare(CompareOp::Lt, at, len), index, view.count];
            out.stmts.push(plain(Op::Check(Check::Inside), args, Vec::new(), stmt.span));
        }
        renames.insert_all(&stmt.results, &out.inline(&view.body, &[index]));
        is_change = true;
    }
    is_change
}
