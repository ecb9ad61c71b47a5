//! Stores only what is read of a vector.
//!
//! before: `ys = filter(xs, p); len(ys)`
//! after:  `for x in xs { if p(x) { merge(n, 1) } }; result(n)`
//!
//! A vector that is only read element by element loses the fields that no reader uses. If that is
//! all of them, its builder becomes a counter, or a product where every iteration merges alike.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use weld_data::BuilderKind;
use weld_ir::{BinaryOp, Func, Op, Region, Stmt, Val, Values};

use super::builds::Build;
use super::edit::{
    Renames, Writer, count_builder, each_region, each_use, retain_flagged, structure_of,
};

/// What is left of a vector's elements.
enum Shrunk {
    /// The flagged leaves.
    Fields(Vec<bool>),
    Counted,
    /// Nothing: the length is this count times this number of merges.
    Product(Val, i64),
}

pub fn shrink_stored_vectors(func: &mut Func) {
    let reads = reads(func);
    let mut shrinker = Shrinker { shrunk: FxHashMap::default(), renames: Renames::default() };
    each_region(&mut func.body, &mut |region| {
        shrinker.plan(region, &reads, &mut func.values);
        if !shrinker.shrunk.is_empty() {
            for stmt in std::mem::take(&mut region.stmts) {
                let span = stmt.span;
                shrinker.rewrite(
                    stmt,
                    Writer { values: &mut func.values, stmts: &mut region.stmts, span },
                );
            }
        }
    });
    shrinker.renames.apply_within(&mut func.body);
}

/// For each value that is used, the leaves that are read of it. `None` if it is used as a whole.
fn reads(func: &Func) -> FxHashMap<Val, Option<Vec<bool>>> {
    let mut reads: FxHashMap<_, _> = func.body.yields.iter().map(|&val| (val, None)).collect();
    for stmt in &func.body.stmts {
        each_use(stmt, &mut |val, user| {
            let leaves = reads.entry(val).or_insert(Some(Vec::new()));
            if !matches!(user.op, Op::Len | Op::Element | Op::Lookup) {
                *leaves = None;
            }
        });
    }
    func.body.walk(&mut |stmt| {
        if matches!(stmt.op, Op::Element | Op::Lookup) {
            let used: Vec<_> = stmt.results.iter().map(|leaf| reads.contains_key(leaf)).collect();
            if let Some(Some(leaves)) = reads.get_mut(&stmt.args[0]) {
                leaves.resize(used.len(), false);
                leaves.iter_mut().zip(used).for_each(|(leaf, used)| *leaf |= used);
            }
        }
    });
    reads
}

struct Shrinker {
    /// By the builder and by its vector.
    shrunk: FxHashMap<Val, Rc<Shrunk>>,
    renames: Renames,
}

impl Shrinker {
    fn plan(
        &mut self,
        region: &Region,
        reads: &FxHashMap<Val, Option<Vec<bool>>>,
        values: &mut Values,
    ) {
        for build in Build::all_in(region, values) {
            let (BuilderKind::Vec(element), Some(vector)) = (build.kind, build.vector()) else {
                continue;
            };
            let Some(Some(mut used)) = reads.get(&vector).cloned() else { continue };
            // A lookup whose element is unused still needs a vector to fail on.
            if !used.is_empty() && !used.contains(&true) {
                used[0] = true;
            }
            let is_regular = build.sites.iter().all(|site| site.depth == 1);
            let (shrunk, kind) = match build.producer(region) {
                Some(at) if used.is_empty() && is_regular => {
                    (Shrunk::Product(region.stmts[at].args[0], build.sites.len() as i64), None)
                }
                _ if used.is_empty() => (Shrunk::Counted, Some(count_builder())),
                _ if used.contains(&false) => {
                    let mut fields: Vec<_> = element.leaves().iter().map(|leaf| leaf.ty).collect();
                    retain_flagged(&mut fields, &used);
                    let element = structure_of(fields);
                    (Shrunk::Fields(used), Some(BuilderKind::Vec(element)))
                }
                _ => continue,
            };
            if let Some(kind) = kind {
                self.renames.insert(build.handle, values.fresh(kind.into()));
                self.renames.insert(vector, values.fresh(kind.result()));
            }
            let shrunk = Rc::new(shrunk);
            self.shrunk.extend([(build.handle, shrunk.clone()), (vector, shrunk)]);
        }
    }

    fn rewrite(&mut self, mut stmt: Stmt, mut out: Writer<'_>) {
        match (&stmt.op, stmt.args.first().and_then(|first| self.shrunk.get(first)).map(|s| &**s)) {
            (Op::NewBuilder | Op::Finish, _) => self.renames.apply(&mut stmt.results),
            (Op::Merge, Some(Shrunk::Counted)) => {
                stmt.args = vec![stmt.args[0], out.constant(1i64)]
            }
            (Op::Merge, Some(Shrunk::Fields(used))) => {
                retain_flagged(&mut stmt.args, &[&[true], &used[..]].concat());
            }
            (Op::Element | Op::Lookup, Some(Shrunk::Fields(used))) => {
                retain_flagged(&mut stmt.results, used);
            }
            (Op::Len, Some(Shrunk::Counted)) => {
                return self.renames.insert(stmt.results[0], stmt.args[0]);
            }
            (Op::Len, Some(&Shrunk::Product(count, merges))) => {
                stmt.op = Op::Binary(BinaryOp::Mul);
                stmt.args = vec![count, out.constant(merges)];
            }
            _ => {}
        }
        out.stmts.push(stmt);
    }
}
