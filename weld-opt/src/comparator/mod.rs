//! What a sort's comparator compares: the keys that it works out alike for both elements, and
//! whether they alone give its order.

mod order;
mod recipes;

use weld_ir::{BinaryOp, Op, Region, Stmt, Val, Values};

pub use order::Key;
pub use recipes::{Recipes, Side};

/// Keeps the time linear in the size of a comparator.
const MOST_PAIRS: usize = 32;

/// The same function of the left and of the right element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pair {
    pub left: Val,
    pub right: Val,
}

pub struct Comparator<'a> {
    region: &'a Region,
    values: &'a Values,
    pub recipes: Recipes<'a>,
    /// Those whose two sides it compares.
    pub pairs: Vec<Pair>,
}

impl<'a> Comparator<'a> {
    pub fn of(region: &'a Region, values: &'a Values) -> Comparator<'a> {
        let recipes = Recipes::of(region, values);
        let mut comparator = Comparator { region, values, recipes, pairs: Vec::new() };
        let mut candidates = Vec::new();
        for step in &comparator.recipes.steps {
            let pair = comparator.compared_by(step.stmt).map(|(pair, _)| pair);
            if candidates.len() < MOST_PAIRS {
                candidates.extend(pair.filter(|pair| !candidates.contains(pair)));
            }
        }
        candidates.retain(|&pair| comparator.recipes.are_mirrored(&[pair], [&[], &[]]));
        comparator.pairs = candidates;
        comparator
    }

    /// The number of the element's leaf that a pair is, unless it is computed.
    pub fn leaf(&self, pair: Pair) -> Option<usize> {
        self.region.params.iter().position(|&param| param == pair.left)
    }

    /// The values of each side whose order a statement tests, and whether the right comes first.
    fn compared_by(&self, stmt: &Stmt) -> Option<(Pair, bool)> {
        let (first, second) = match (&stmt.op, &stmt.args[..]) {
            (Op::Compare(_) | Op::Order, &[first, second]) => (first, second),
            // This difference cannot overflow.
            (Op::Binary(BinaryOp::Sub), &[first, second]) => {
                (self.before_widening(first)?, self.before_widening(second)?)
            }
            _ => return None,
        };
        match [first, second].map(|val| self.recipes.side(val)) {
            [Side::Left, Side::Right] => Some((Pair { left: first, right: second }, false)),
            [Side::Right, Side::Left] => Some((Pair { left: second, right: first }, true)),
            _ => None,
        }
    }

    /// What was cast to this signed integer, if that is a narrower integer.
    fn before_widening(&self, val: Val) -> Option<Val> {
        let cast = self.recipes.definer(val).filter(|stmt| stmt.op == Op::Cast)?;
        let (from, to) =
            (self.values.ty(cast.args[0]).as_scalar()?, self.values.ty(val).as_scalar()?);
        let widens = !from.is_float() && to.is_integer() && to.is_signed();
        (widens && from.size() < to.size()).then_some(cast.args[0])
    }
}
