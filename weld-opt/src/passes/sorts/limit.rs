//! Tells a sort how many of its elements are read.
//!
//! before: `s = sort(v, order); t = map(s, f); {slice(t, 0, k), lookup(s, 2)}`
//! after:  `s = sort(v, order, limit = max(k, 3)); t = map(s, f); {slice(t, 0, k), lookup(s, 2)}`
//!
//! True when every use reads below a bound that can be known before the sort, or is a map that
//! cannot fail and whose own uses do. A read beyond the end fails as before, since the limit then
//! leaves the vector whole. As in `slice`, a negative bound stands for all.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::Scalar;
use weld_ir::{BinaryOp, CompareOp, Func, Op, Region, Stmt, Val, Values};

use super::each_sorting_region;
use super::places::Places;
use crate::passes::builds::Build;
use crate::passes::edit::{Writer, is_builder};
use crate::passes::facts::{Facts, Length};

/// Keeps the time linear where many sorts feed one long chain of maps.
const MOST_MAPS: usize = 32;

/// Returns whether anything changed.
pub fn limit_sorts(func: &mut Func) -> bool {
    each_sorting_region(func, |region, values, facts| {
        let mut plans = plans(region, values, facts);
        let is_change = !plans.is_empty();
        // For each loop, the sorted vectors at whose end it may stop.
        let mut ends: FxHashMap<usize, Vec<Val>> = FxHashMap::default();
        for (position, mut stmt) in std::mem::take(&mut region.stmts).into_iter().enumerate() {
            if let Some(Plan { prelude, limit, maps }) = plans.remove(&position) {
                region.stmts.extend(prelude);
                stmt.args.push(limit);
                maps.into_iter().for_each(|map| ends.entry(map).or_default().push(stmt.results[0]));
            }
            let mut out = Writer { values, stmts: &mut region.stmts, span: stmt.span };
            for sorted in ends.remove(&position).into_iter().flatten() {
                let len = out.value(Op::Len, &[sorted], Scalar::I64);
                stmt.args[0] = out.binary(BinaryOp::Min, stmt.args[0], len);
            }
            region.stmts.push(stmt);
        }
        is_change
    })
}

struct Plan {
    /// What computes the limit.
    prelude: Vec<Stmt>,
    limit: Val,
    /// The positions of the loops that get shorter.
    maps: FxHashSet<usize>,
}

fn plans(region: &Region, values: &mut Values, facts: &Facts) -> FxHashMap<usize, Plan> {
    let places = Places::of(region);
    let maps = Build::all_in(region, values).into_iter().filter(Build::is_map);
    let maps = maps.filter_map(|build| Some((build.handle, build.vector()?))).collect();
    let plan = |(position, sort): (usize, &Stmt)| {
        (sort.op == Op::Sort && sort.args.len() == 1).then_some(())?;
        let mut prelude = Vec::new();
        let out = Writer { values, stmts: &mut prelude, span: sort.span };
        let mut search = Search { region, places: &places, facts, maps: &maps, position, out };
        let (limit, maps) = search.limit(sort.results[0])?;
        Some((position, Plan { prelude, limit, maps }))
    };
    region.stmts.iter().enumerate().filter_map(plan).collect()
}

struct Search<'a, 'w> {
    region: &'a Region,
    places: &'a Places<'a>,
    facts: &'a Facts,
    /// The vector of each builder that a map fills.
    maps: &'a FxHashMap<Val, Val>,
    /// That of the sort.
    position: usize,
    out: Writer<'w>,
}

impl Search<'_, '_> {
    fn limit(&mut self, sorted: Val) -> Option<(Val, FxHashSet<usize>)> {
        let (mut vectors, mut maps, mut limit) = (vec![sorted], FxHashSet::default(), None);
        let places = self.places;
        while let Some(vector) = vectors.pop() {
            for user in places.users(vector) {
                let bound = match (&user?.op, &user?.args[..]) {
                    (Op::Element, &[_, index]) if self.facts.is_inside(vector, index) => {
                        let position = places.position_of_loop(index)?;
                        if maps.insert(position) {
                            vectors
                                .extend(self.made_by(position).filter(|_| maps.len() < MOST_MAPS)?);
                        }
                        continue;
                    }
                    _ => self.bound(user?)?,
                };
                limit = Some(limit.map_or(bound, |limit| self.greater(limit, bound)));
            }
        }
        Some((limit?, maps))
    }

    /// The vectors of a loop that does nothing but map.
    fn made_by(&self, position: usize) -> Option<Vec<Val>> {
        let (stmt, values) = (&self.region.stmts[position], &*self.out.values);
        self.facts.is_harmless(stmt, values).then_some(())?;
        let builders = stmt.inputs().into_iter().filter(|&val| is_builder(values, val));
        builders.map(|builder| self.maps.get(&builder).copied()).collect()
    }

    /// The number of elements that a statement may read of its first operand.
    fn bound(&mut self, user: &Stmt) -> Option<Val> {
        match (&user.op, &user.args[..]) {
            (Op::Slice, &[_, start, count]) => {
                let count = self.at_least(count)?;
                if self.facts.integer(start) == Some(0) {
                    return Some(count);
                }
                let start = self.sooner(start)?;
                let end = self.out.binary(BinaryOp::Add, start, count);
                Some(self.unless_negative(count, end))
            }
            (Op::Lookup | Op::Element, &[_, index]) => {
                if let Some([end, step]) = self.iterator_at(index) {
                    let (end, step) = (self.at_least(end)?, self.sooner(step)?);
                    return Some(self.unless_negative(step, end));
                }
                if let Some(stmt) = self.places.definer(index).filter(|stmt| stmt.op == Op::For) {
                    return self.at_least(stmt.args[0]);
                }
                let (index, one) = (self.sooner(index)?, self.out.constant(1i64));
                let end = self.out.binary(BinaryOp::Add, index, one);
                Some(self.unless_negative(index, end))
            }
            _ => None,
        }
    }

    /// The end and the step of the `iter` whose position `index` is.
    fn iterator_at(&self, index: Val) -> Option<[Val; 2]> {
        let without = |val: Val, op: BinaryOp, operand: Val, identity: i128| {
            if self.facts.integer(operand) == Some(identity) {
                return Some(val);
            }
            let stmt = self.places.definer(val).filter(|stmt| stmt.op == Op::Binary(op))?;
            Some(stmt.args[1 - stmt.args.iter().position(|&arg| arg == operand)?])
        };
        // The loop's own index is at most a sum and a product away.
        let operands =
            |val: Val| self.places.definer(val).into_iter().flat_map(|it| it.args.clone());
        let mut near =
            [index].into_iter().chain(operands(index)).chain(operands(index).flat_map(operands));
        near.find_map(|steps| {
            let count = self.places.definer(steps).filter(|stmt| stmt.op == Op::For)?.args[0];
            self.facts.equals(Length::Count(count)).into_iter().find_map(|length| {
                let Length::Count(count) = length else { return None };
                let iterator = self.places.definer(count).filter(|it| it.op == Op::StridedCount)?;
                let &[_, start, end, step] = &iterator.args[..] else { return None };
                let distance = without(index, BinaryOp::Add, start, 0)?;
                (without(distance, BinaryOp::Mul, step, 1)? == steps).then_some([end, step])
            })
        })
    }

    /// A bound that covers `count`. That of `min(k, len(v))` is `k`, which does not wait for `v`.
    fn at_least(&mut self, count: Val) -> Option<Val> {
        let is_length = |val: Val| {
            self.facts.equals(Length::Count(val)).iter().any(|it| matches!(it, Length::Of(_)))
        };
        let operands = |val: Val, op: BinaryOp| {
            let stmt = self.places.definer(val).filter(|stmt| stmt.op == Op::Binary(op))?;
            Some((stmt.args[0], stmt.args[1]))
        };
        // That is how a range is counted.
        let end = match operands(count, BinaryOp::Max) {
            Some((end, zero)) if self.facts.integer(zero) == Some(0) => end,
            _ => count,
        };
        match operands(end, BinaryOp::Min) {
            Some((bound, len) | (len, bound)) if is_length(len) && !is_length(bound) => {
                self.sooner(bound)
            }
            _ => self.sooner(count),
        }
    }

    fn sooner(&mut self, val: Val) -> Option<Val> {
        self.places.sooner(val, self.position, self.facts, &mut self.out)
    }

    /// Without a sign, a negative bound is the greater.
    fn greater(&mut self, first: Val, second: Val) -> Val {
        let [first, second] =
            [first, second].map(|bound| self.out.value(Op::Cast, &[bound], Scalar::U64));
        let greater = self.out.binary(BinaryOp::Max, first, second);
        self.out.value(Op::Cast, &[greater], Scalar::I64)
    }

    fn unless_negative(&mut self, test: Val, bound: Val) -> Val {
        let zero = self.out.constant(0i64);
        let is_negative = self.out.value(Op::Compare(CompareOp::Lt), &[test, zero], Scalar::Bool);
        self.out.value(Op::Select, &[is_negative, test, bound], Scalar::I64)
    }
}
