//! Proves that a comparator orders by some keys, one after the other, however it is written.
//!
//! The comparator is run on ranges of integers, knowing only how the sides of some pairs relate. A
//! pair is the next key if, with the earlier ones tied, it alone decides the sign of the answer.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;
use weld_ir::{BinaryOp, Op, Region, Stmt, UnaryOp, Val, eval};

use super::{Comparator, Pair};

/// A longer comparator is not looked at, since it would be run for each two pairs.
const MOST_STEPS: usize = 1_000;

#[derive(Clone, Copy)]
pub struct Key {
    pub pair: Pair,
    pub descending: bool,
    /// Whether it is a float that is tested in other ways than `compare`. The proof then holds only
    /// if it is never NaN.
    pub excludes_nan: bool,
}

/// The least and the greatest that an integer or a truth value can be.
type Range = (i128, i128);

impl Comparator<'_> {
    /// The keys that give its order, the most important first. `integer` knows the constants.
    pub fn keys(&self, integer: &dyn Fn(Val) -> Option<i128>) -> Option<Vec<Key>> {
        if self.recipes.steps.len() > MOST_STEPS {
            return None;
        }
        let mut keys: Vec<Key> = Vec::new();
        loop {
            // Whether the left element is sure to follow the right one, or sure not to.
            let follows = |more: Option<(Pair, Ordering)>| {
                let ties = keys.iter().map(|key| (key.pair, Ordering::Equal));
                let (known, ranges) = (ties.chain(more).collect(), FxHashMap::default());
                let mut run = Run { comparator: self, integer, known, ranges };
                run.region(self.region);
                let (least, most) = run.range(self.region.yields[0])?;
                (least > 0 || most <= 0).then_some(least > 0)
            };
            // If it puts equal keys after each other it is inconsistent, and any order will do.
            if follows(None).is_some() {
                return (!keys.is_empty()).then_some(keys);
            }
            let mut untried =
                self.pairs.iter().filter(|&&pair| keys.iter().all(|k| k.pair != pair));
            let next = untried.find_map(|&pair| {
                let descending = follows(Some((pair, Ordering::Less)))?;
                let decides = descending != follows(Some((pair, Ordering::Greater)))?;
                decides.then(|| Key { pair, descending, excludes_nan: self.excludes_nan(pair) })
            });
            keys.push(next?);
        }
    }

    fn excludes_nan(&self, pair: Pair) -> bool {
        let tests = |stmt: &Stmt| {
            matches!(stmt.op, Op::Compare(_))
                && self.compared_by(stmt).is_some_and(|(compared, _)| compared == pair)
        };
        self.values.ty(pair.left).as_scalar().is_some_and(|scalar| scalar.is_float())
            && self.region.any(&tests)
    }
}

struct Run<'a> {
    comparator: &'a Comparator<'a>,
    integer: &'a dyn Fn(Val) -> Option<i128>,
    /// How the left side of some pairs relates to the right.
    known: Vec<(Pair, Ordering)>,
    ranges: FxHashMap<Val, Range>,
}

impl Run<'_> {
    fn all_of_type(&self, val: Val) -> Option<Range> {
        let scalar = self.comparator.values.ty(val).as_scalar()?;
        scalar.least().as_integer().zip(scalar.greatest().as_integer())
    }

    fn range(&self, val: Val) -> Option<Range> {
        let constant = (self.integer)(val).map(|value| (value, value));
        constant.or(self.ranges.get(&val).copied()).or_else(|| self.all_of_type(val))
    }

    fn region(&mut self, region: &Region) {
        for stmt in &region.stmts {
            if stmt.op == Op::If {
                stmt.regions.iter().for_each(|branch| self.region(branch));
            }
            for (position, &result) in stmt.results.iter().enumerate() {
                let range = match &stmt.regions[..] {
                    [yes, no] => {
                        self.either(stmt.args[0], yes.yields[position], no.yields[position])
                    }
                    _ => self.operation(stmt),
                };
                // Otherwise it may wrap around.
                if let Some((range, all)) = range.zip(self.all_of_type(result))
                    && (all.0 <= range.0 && range.1 <= all.1)
                {
                    self.ranges.insert(result, range);
                }
            }
        }
    }

    fn either(&self, condition: Val, yes: Val, no: Val) -> Option<Range> {
        match self.range(condition)? {
            (1, _) => self.range(yes),
            (_, 0) => self.range(no),
            _ => span([self.range(yes)?, self.range(no)?].into_iter().flat_map(<[_; 2]>::from)),
        }
    }

    /// The ways in which the two operands of a test or a difference may relate.
    fn relations(&self, stmt: &Stmt) -> Vec<Ordering> {
        if let Some((pair, is_swapped)) = self.comparator.compared_by(stmt)
            && let Some(&(_, order)) = self.known.iter().find(|(known, _)| *known == pair)
        {
            return vec![if is_swapped { order.reverse() } else { order }];
        }
        let (left, right) = self.range(stmt.args[0]).zip(self.range(stmt.args[1])).unzip();
        let (left, right) = (left.unwrap_or((0, 1)), right.unwrap_or((0, 1)));
        let is_possible =
            |order: &Ordering| (left.0.cmp(&right.1)..=left.1.cmp(&right.0)).contains(order);
        [Ordering::Less, Ordering::Equal, Ordering::Greater]
            .into_iter()
            .filter(is_possible)
            .collect()
    }

    fn operation(&self, stmt: &Stmt) -> Option<Range> {
        let arg = |position: usize| self.range(stmt.args[position]);
        let corners = |apply: fn(i128, i128) -> i128| {
            let ((a, b), (c, d)) = (arg(0)?, arg(1)?);
            span([apply(a, c), apply(a, d), apply(b, c), apply(b, d)])
        };
        let is_truth = || self.all_of_type(stmt.results[0]) == Some((0, 1));
        match stmt.op {
            Op::Order => span(self.relations(stmt).into_iter().map(|order| order as i128)),
            Op::Compare(op) => {
                span(self.relations(stmt).into_iter().map(|it| eval::holds(op, Some(it)).into()))
            }
            Op::Binary(BinaryOp::Sub) => {
                let (least, most) = corners(i128::saturating_sub)?;
                let by_sign = |order| match order {
                    Ordering::Less => [least, most.min(-1)],
                    Ordering::Equal => [0, 0],
                    Ordering::Greater => [least.max(1), most],
                };
                span(self.relations(stmt).into_iter().flat_map(by_sign))
            }
            Op::Binary(BinaryOp::Add) => corners(i128::saturating_add),
            Op::Binary(BinaryOp::Mul) => corners(i128::saturating_mul),
            Op::Binary(BinaryOp::And) if is_truth() => corners(i128::min),
            Op::Binary(BinaryOp::Or) if is_truth() => corners(i128::max),
            Op::Unary(UnaryOp::Not) => arg(0).map(|(least, most)| (1 - most, 1 - least)),
            Op::Unary(UnaryOp::Neg) => arg(0).map(|(least, most)| (-most, -least)),
            Op::Cast => arg(0),
            Op::Select => self.either(stmt.args[0], stmt.args[1], stmt.args[2]),
            _ => None,
        }
    }
}

fn span(values: impl IntoIterator<Item = i128>) -> Option<Range> {
    let ranges = values.into_iter().map(|value| (value, value));
    ranges.reduce(|all, (value, _)| (all.0.min(value), all.1.max(value)))
}
