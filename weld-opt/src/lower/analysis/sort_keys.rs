//! Finds comparators that only compare fields, one after the other, so that a radix sort can serve.

use rustc_hash::FxHashMap;
use weld_data::Type;
use weld_ir::{CompareOp, Op, Region, Stmt, UnaryOp, Val};
use weld_runtime::abi::SortKey;

use super::Facts;

/// The fields that decide the order, the most important first.
pub fn sort_keys(facts: &Facts, comparator: &Region, element: Type) -> Option<Vec<SortKey>> {
    // Anything else might fail, and would have to run.
    let is_plain = |stmt: &Stmt| {
        matches!(
            stmt.op,
            Op::Const(_) | Op::Order | Op::Compare(_) | Op::Select | Op::Unary(_) | Op::If
        )
    };
    if comparator.any(&|stmt| !is_plain(stmt)) {
        return None;
    }
    let mut orders = Orders {
        facts,
        params: &comparator.params,
        element,
        keys: FxHashMap::default(),
        ties: FxHashMap::default(),
    };
    orders.region(comparator);
    orders.keys.remove(&comparator.yields[0])
}

struct Orders<'a> {
    facts: &'a Facts<'a>,
    params: &'a [Val],
    element: Type,
    /// The values that are the order by some keys.
    keys: FxHashMap<Val, Vec<SortKey>>,
    /// The conditions that tell whether such an order is a tie, with their value when it is.
    ties: FxHashMap<Val, (Val, bool)>,
}

impl Orders<'_> {
    /// Keeps the time linear in the size of a comparator.
    const MOST_KEYS: usize = 32;

    fn region(&mut self, region: &Region) {
        for stmt in &region.stmts {
            stmt.regions.iter().for_each(|branch| self.region(branch));
            if let (Op::Compare(op @ (CompareOp::Eq | CompareOp::Ne)), &[left, right]) =
                (&stmt.op, &stmt.args[..])
            {
                let order = [(left, right), (right, left)]
                    .into_iter()
                    .find(|&(_, zero)| self.facts.integer(zero) == Some(0));
                self.ties.extend(
                    order.map(|(order, _)| (stmt.results[0], (order, *op == CompareOp::Eq))),
                );
            } else if let Some(keys) =
                self.order_of(stmt).filter(|keys| keys.len() <= Self::MOST_KEYS)
            {
                self.keys.insert(stmt.results[0], keys);
            }
        }
    }

    fn order_of(&self, stmt: &Stmt) -> Option<Vec<SortKey>> {
        match (&stmt.op, &stmt.args[..]) {
            (Op::Order, &[left, right]) => {
                let leaves = self.element.leaves();
                let [left, right] =
                    [left, right].map(|val| self.params.iter().position(|&param| param == val));
                let (left, right) = (left?, right?);
                let key = SortKey { field: leaves[left % leaves.len()], descending: left > right };
                (left.abs_diff(right) == leaves.len() && SortKey::accepts(key.field.ty))
                    .then(|| vec![key])
            }
            (Op::Unary(UnaryOp::Neg), [order]) => Some(
                self.keys
                    .get(order)?
                    .iter()
                    .map(|&key| SortKey { descending: !key.descending, ..key })
                    .collect(),
            ),
            (Op::Select, &[condition, yes, no]) => self.unless_tied(condition, yes, no),
            (Op::If, &[condition]) => self.unless_tied(
                condition,
                *stmt.regions[0].yields.first()?,
                stmt.regions[1].yields[0],
            ),
            _ => None,
        }
    }

    /// The keys of a choice that gives one order unless that is a tie, and then another.
    fn unless_tied(&self, condition: Val, yes: Val, no: Val) -> Option<Vec<SortKey>> {
        let &(first, when_tied) = self.ties.get(&condition)?;
        let (decided, second) = if when_tied { (no, yes) } else { (yes, no) };
        (decided == first).then_some(())?;
        Some([&self.keys.get(&first)?[..], self.keys.get(&second)?].concat())
    }
}
