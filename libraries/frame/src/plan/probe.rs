//! Joins in a pipeline. The smaller side becomes a table in a stage of its own, and the loop goes on
//! over the other.
//!
//! A condition on one side is tested before the join. Whether the table's keys are distinct is known
//! when the probe is written, so the common case has no inner loop.

use super::pipeline::{Address, Name, Pipeline};
use super::rows::{Join, KEPT_SHARE, Kind};
use super::screen::screen;
use super::{Expr, Order, Planner, Rows, Shared, Sink};
use crate::Result;

/// Probing with the right side loses the order. Sorting it back pays if that side is this much larger.
const SORTED_FLIP: f32 = 3.0;
/// For fewer probes, a screen does not repay its own stage.
const LEAST_SCREENED_ROWS: f32 = 200e3;

/// It gives the table and whether each key has come once. If not, the sums of addresses mean nothing.
const DISTINCT: &str = "|found| \
    let table = result(for(found, dictmerger[?, ?, +](len(found)), |b, i, e| merge(b, e))); \
    {table, len(tovec(table)) == len(found)}";
const GROUPED: &str = "|found| result(for(found, groupbuilder[?, ?], |b, i, e| merge(b, e)))";

/// One side of a join, with the conditions that concern it alone.
struct Side<'a> {
    whole: &'a Rows,
    key: &'a Expr,
    conditions: Vec<Expr>,
    /// Those that are tested again after the join, and are worth their cost only for the table.
    hints: Vec<Expr>,
}

enum Table {
    Distinct(Shared),
    Grouped(Shared),
}

impl Pipeline<'_, '_> {
    pub fn join(&mut self, rows: &Rows, join: &Join, conditions: Vec<Expr>) -> Result<Address> {
        let (sides, rest) = split(join, &conditions);
        let built = self.side_to_build(&sides, join.keeps_left)?;
        if built == 0 && self.order == Order::Kept {
            let unordered = Sink::appending(rows.address())
                .building(&rows.filter(Expr::all(conditions)), Order::Any);
            let sorted = Shared::code("|v| sort(v, |a, b| compare(a, b))", &[&unordered]);
            return Ok(self.scan_addresses(&sorted, rows.width)?.1);
        }
        let (table, probing) = (sides[built].table(self.planner, self.order)?, &sides[1 - built]);
        self.want_ranks_of(probing.key);
        let (mut share, mut conditions) = (1.0, probing.conditions.clone());
        if !join.keeps_left {
            share = estimate(self.planner, &sides[built].rows())?.1;
        }
        if share <= KEPT_SHARE && estimate(self.planner, &probing.rows())?.0 >= LEAST_SCREENED_ROWS
        {
            let found = sides[built].found(self.order);
            let screen = screen(self.planner, &found, sides[built].whole, probing.key)?;
            share = if screen.is_some() { 1.0 } else { share };
            conditions.extend(screen);
        }
        let own = self.rows(probing.whole, conditions)?;
        let own = self.sieve(own);
        let key = self.value(probing.key, &own)?;
        let found = self.probe(&table, key, sides[built].whole.width, join.keeps_left)?;
        let address: Address = if built == 0 { [found, own] } else { [own, found] }.concat().into();
        self.share *= share;
        self.test(rest, address)
    }

    fn side_to_build(&self, sides: &[Side<'_>; 2], keeps_left: bool) -> Result<usize> {
        if keeps_left {
            return Ok(1);
        }
        let bias = if self.order == Order::Kept { SORTED_FLIP } else { 1.0 };
        let mut counts = [0.0; 2];
        for (count, side) in counts.iter_mut().zip(sides) {
            *count = estimate(self.planner, &side.rows())?.0;
        }
        let smaller = |counts: [f32; 2]| usize::from(counts[0] * bias >= counts[1]);
        let first = smaller(counts);
        // A filter may keep far more than is expected, which shows before anything is hashed.
        if !sides[first].rows().is_plain() {
            let order = if first == 0 { Order::Any } else { self.order };
            counts[first] = self.planner.len(&sides[first].found(order))? as f32 * KEPT_SHARE;
        }
        Ok(smaller(counts))
    }

    /// Opens the scopes in which each row of the table with this key comes once.
    fn probe(
        &mut self,
        table: &Table,
        key: Name,
        width: usize,
        keeps_left: bool,
    ) -> Result<Address> {
        let (Table::Distinct(shared) | Table::Grouped(shared)) = table;
        let (part, is_distinct) =
            if let Table::Distinct(_) = table { (".$0", true) } else { ("", false) };
        let table = self.value(&Expr::shared(shared), &[])?;
        let hit = self.bind(format_args!("optlookup({table}{part}, {key})"));
        if !keeps_left {
            self.only_if(format_args!("{hit}.$0"));
        }
        let address = match (is_distinct, keeps_left) {
            (true, _) => self.bind(format_args!("{hit}.$1")),
            (false, false) => self.for_each(format_args!("{hit}.$1")),
            (false, true) => {
                let at = self.for_each(format_args!("rangeiter(0L, max(len({hit}.$1), 1L), 1L)"));
                self.bind(format_args!("peek({hit}.$1, {at})"))
            }
        };
        let position = |at| match keeps_left {
            true => self.bind(format_args!("select({hit}.$0, {address}.${at}, -1L)")),
            false => self.bind(format_args!("{address}.${at}")),
        };
        Ok((0..width).map(position).collect())
    }
}

impl Side<'_> {
    fn rows(&self) -> Rows {
        self.whole.filter(Expr::all(self.conditions.iter().chain(&self.hints).cloned()))
    }

    /// The key and the address of each of its rows.
    fn found(&self, order: Order) -> Shared {
        let entry = Expr::structure(vec![self.key.clone(), self.whole.address()]);
        let rows = self.rows();
        let found = Sink::appending(entry).building(&rows, order);
        if rows.is_plain() { found } else { found.kept().remembered_by(self.whole) }
    }

    fn table(&self, planner: &Planner<'_>, order: Order) -> Result<Table> {
        let found = self.found(order);
        let distinct = Shared::code(DISTINCT, &[&found]).remembered_by(self.whole);
        let evaluated = planner.evaluated(&distinct)?;
        let weld::ViewKind::Struct(fields) = evaluated.value().expect("it has run").view().kind()
        else {
            unreachable!("it is a struct")
        };
        Ok(match fields.last().expect("it has two fields").get::<bool>()? {
            true => Table::Distinct(distinct),
            false => {
                Table::Grouped(Shared::code(GROUPED, &[&found]).kept().remembered_by(self.whole))
            }
        })
    }
}

/// The sides, and the conditions that are left for the joined rows.
fn split<'a>(join: &'a Join, conditions: &[Expr]) -> ([Side<'a>; 2], Vec<Expr>) {
    let [left, right] = [0, 1].map(|at| join.sides[at].width);
    let masks: [u64; 2] = [(1 << left) - 1, ((1 << right) - 1) << left];
    let as_own: [Vec<Expr>; 2] =
        [Expr::positions(0, left), [Expr::positions(0, left), Expr::positions(0, right)].concat()];
    let mut sides = [0, 1].map(|at| Side {
        whole: &join.sides[at],
        key: &join.keys[at],
        conditions: Vec::new(),
        hints: Vec::new(),
    });
    // A right row that is dropped early would leave its left row unmatched.
    let filtered = if join.keeps_left { 0..1 } else { 0..2 };
    let mut rest = Vec::new();
    for condition in conditions {
        if let Some(at) = filtered.clone().find(|&at| condition.positions & !masks[at] == 0) {
            sides[at].conditions.push(condition.at(&as_own[at]));
            continue;
        }
        for at in filtered.clone() {
            sides[at].hints.extend(condition.implied(masks[at]).map(|hint| hint.at(&as_own[at])));
        }
        rest.push(condition.clone());
    }
    (sides, rest)
}

/// About the number of rows, and which part that is of their largest scan.
pub fn estimate(planner: &Planner<'_>, rows: &Rows) -> Result<(f32, f32)> {
    Ok(match &rows.kind {
        Kind::Elements(vector) => (planner.len(vector)? as f32, 1.0),
        Kind::Scan(_) | Kind::Counted(_) => (rows.estimate, 1.0),
        Kind::Filter(input, condition) => {
            let (count, share) = estimate(planner, input)?;
            let kept =
                condition.conjuncts().iter().map(Expr::kept_share).product::<f32>().max(1e-3);
            (count * kept, share * kept)
        }
        Kind::Join(Join { sides, keeps_left: true, .. }) => estimate(planner, &sides[0])?,
        // Each row of the larger table is taken to have one partner in the smaller.
        Kind::Join(Join { sides, .. }) => {
            let (left, right) = (estimate(planner, &sides[0])?, estimate(planner, &sides[1])?);
            let share = (left.1 * right.1).max(1e-6);
            ((left.0 / left.1).max(right.0 / right.1) * share, share)
        }
    })
}
