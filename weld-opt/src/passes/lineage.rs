//! Tells where the vectors of a program's result come from. It changes nothing.
//!
//! In `|v, n| slice(map(v, |e| {e.$1, f(e)}), 2L, n)`, the first leaf of each element is the second
//! leaf of an element of `v`. That holds through maps and slices outside any loop or branch.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::Type;
use weld_ir::{Func, Op, Region, Stmt, Val};

use super::builds::Build;

/// Keeps the work linear in a chain of slices.
const MOST_SLICES: usize = 8;

pub struct Lineage {
    /// For each leaf of the result, and each leaf of its elements if it is a vector.
    carried: Vec<Columns>,
    /// The types of the vectors that loops make for their rows.
    made: FxHashSet<Type>,
    /// How many slices it takes, if it does nothing else.
    slices: Option<usize>,
}

/// One leaf of all the elements of a parameter, unchanged and in order.
#[derive(Clone)]
pub struct Carried {
    /// Among the leaves of all the parameters.
    pub vector: usize,
    /// Among the leaves of an element.
    pub leaf: usize,
    /// The start and the count of each slice that is taken of it, the first one first.
    pub slices: Vec<[Given; 2]>,
}

/// An `i64` that needs no run.
#[derive(Clone, Copy)]
pub enum Given {
    Literal(i64),
    /// Among the leaves of all the parameters.
    Param(usize),
}

type Columns = Vec<Option<Carried>>;

impl Lineage {
    /// Recurses on the nesting.
    pub fn of(func: &Func) -> Lineage {
        let mut made = FxHashSet::default();
        for stmt in &func.body.stmts {
            find_made(stmt, false, &mut |val| _ = made.insert(func.values.ty(val)));
        }
        let has_vectors = func.result.leaves().iter().any(|leaf| leaf.ty.element().is_some());
        let mut steps = func.body.stmts.iter().filter(|stmt| !matches!(stmt.op, Op::Const(_)));
        let slices = steps.try_fold(0, |count, stmt| (stmt.op == Op::Slice).then_some(count + 1));
        Lineage { carried: if has_vectors { follow(func) } else { Vec::new() }, made, slices }
    }

    /// What the leaf `leaf` of the elements of the result's leaf `vector` is a copy of.
    pub fn carried(&self, vector: usize, leaf: usize) -> Option<&Carried> {
        self.carried.get(vector)?.get(leaf)?.as_ref()
    }

    /// The slices of a parameter that give the result's first leaf, if the program does no more.
    pub fn only_slices(&self) -> Option<&Carried> {
        self.carried(0, 0).filter(|carried| self.slices == Some(carried.slices.len()))
    }

    /// Whether some loop writes a new vector of this type for its rows.
    pub fn makes_rows_of(&self, ty: Type) -> bool {
        self.made.contains(&ty)
    }
}

fn find_made(stmt: &Stmt, is_in_loop: bool, found: &mut impl FnMut(Val)) {
    if is_in_loop
        && let Op::Finish | Op::MakeVec | Op::Sort | Op::ToVec | Op::Serialize(_) = stmt.op
    {
        stmt.results.iter().copied().for_each(&mut *found);
    }
    for inner in stmt.regions.iter().flat_map(|region| &region.stmts) {
        find_made(inner, is_in_loop || stmt.op == Op::For, found);
    }
}

#[derive(Default)]
struct Follower<'f> {
    columns: FxHashMap<Val, Columns>,
    given: FxHashMap<Val, Given>,
    definitions: FxHashMap<Val, &'f Stmt>,
}

fn follow(func: &Func) -> Vec<Columns> {
    let (body, mut known) = (&func.body, Follower::default());
    for (vector, &param) in body.params.iter().enumerate() {
        let leaves = func.values.ty(param).element().map_or(0, |element| element.leaves().len());
        let whole = |leaf| Some(Carried { vector, leaf, slices: Vec::new() });
        known.columns.insert(param, (0..leaves).map(whole).collect());
        known.given.insert(param, Given::Param(vector));
    }
    let builds = Build::all_in(body, &func.values);
    let maps: FxHashMap<_, _> = (builds.iter().filter(|build| build.is_map()))
        .filter_map(|build| Some((build.vector()?, (build.producer(body)?, build.sites[0].merged))))
        .collect();
    for stmt in &body.stmts {
        let [result] = stmt.results[..] else { continue };
        known.definitions.insert(result, stmt);
        if let Op::Const(literal) = stmt.op {
            known.given.insert(result, Given::Literal(literal.bits() as i64));
        } else if let Some(&(producer, merged)) = maps.get(&result) {
            known.columns.insert(result, known.mapped(&body.stmts[producer], merged));
        } else if let Some(columns) = known.sliced(stmt) {
            known.columns.insert(result, columns);
        }
    }
    body.yields.iter().map(|val| known.columns.get(val).cloned().unwrap_or_default()).collect()
}

impl Follower<'_> {
    fn sliced(&self, stmt: &Stmt) -> Option<Columns> {
        let (Op::Slice, [vector, start, count]) = (&stmt.op, &stmt.args[..]) else { return None };
        let slice = [*self.given.get(start)?, *self.given.get(count)?];
        let cut = |column: &Option<Carried>| {
            let mut column = column.clone().filter(|column| column.slices.len() < MOST_SLICES)?;
            column.slices.push(slice);
            Some(column)
        };
        Some(self.columns.get(vector)?.iter().map(cut).collect())
    }

    fn mapped(&self, producer: &Stmt, merged: &[Val]) -> Columns {
        let Region { params, stmts, .. } = &producer.regions[0];
        let whole = self.vectors_of_length(producer.args[0]);
        let reads = stmts.iter().filter(|stmt| {
            stmt.op == Op::Element && stmt.args[1] == params[0] && whole.contains(&stmt.args[0])
        });
        let read: FxHashMap<_, _> = reads
            .filter_map(|stmt| Some(stmt.results.iter().zip(self.columns.get(&stmt.args[0])?)))
            .flatten()
            .collect();
        merged.iter().map(|val| (*read.get(val)?).clone()).collect()
    }

    fn vectors_of_length(&self, count: Val) -> FxHashSet<Val> {
        let (mut pending, mut seen, mut vectors) =
            (vec![count], FxHashSet::default(), FxHashSet::default());
        while let Some(count) = pending.pop() {
            match self.definitions.get(&count).filter(|_| seen.insert(count)) {
                Some(Stmt { op: Op::Len, args, .. }) => vectors.extend(args),
                Some(Stmt { op: Op::SameCount, args, .. }) => pending.extend(args),
                _ => {}
            }
        }
        vectors
    }
}
