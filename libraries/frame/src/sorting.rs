//! Sorting rows. Only their keys and addresses move.

use std::sync::Arc;

use weld::Scalar;
use weld_array::{Array, DType};

use crate::plan::{Expr, Id, Planner, Rows, Shared, estimate, formula};
use crate::{Backing, Column, Frame, Index, Result};

/// Fewer rows go to a tie breaker at once, which spares a compilation.
const LEAST_TRIED_ROWS: f32 = 1024.0;

/// Gives the positions that sort an evaluated array, as `i64`, with equal elements in its own order.
pub type TieBreaker = Arc<dyn Fn(&Array) -> Result<Array> + Send + Sync>;

/// A column to sort by.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct SortKey {
    pub column: Column,
    pub ascends: bool,
}

/// An order of rows.
#[derive(Clone)]
pub struct Sort {
    /// Each decides among the rows that are equal in those before it.
    pub keys: Vec<SortKey>,
    /// Whether missing values come first, and not last.
    pub missing_first: bool,
    /// The number of rows that are kept.
    pub limit: Option<usize>,
    /// Equal rows keep their order, unless this is given for a single key. It then decides as NumPy's
    /// `argsort` does in pandas, which leaves out missing values and reverses a descending key.
    pub ties: Option<TieBreaker>,
}

impl Sort {
    /// A stable order of all rows, with missing values last.
    pub fn new(keys: Vec<SortKey>) -> Sort {
        Sort { keys, missing_first: false, limit: None, ties: None }
    }
}

impl Index {
    /// The order of its levels.
    pub fn sort(&self, ascends: bool) -> Sort {
        Sort::new(
            self.levels.iter().map(|level| SortKey { column: level.1.clone(), ascends }).collect(),
        )
    }
}

impl Frame {
    /// Its rows in another order.
    pub fn sort_by(&self, sort: Sort) -> Result<Frame> {
        for key in &sort.keys {
            key.column.ordered()?.check_rows(&self.rows)?;
        }
        let addresses = match (&sort.keys[..], &sort.ties) {
            ([], _) => return self.slice(0, sort.limit.map(|limit| limit as i64)),
            ([key], Some(_))
                if !key.column.ty.is_text() && key.column.ty.backing != Backing::Arrow =>
            {
                let column = key.column.decided()?.in_utc()?;
                with_ties(
                    &self.rows,
                    Sort { keys: vec![SortKey { column, ..*key }], ..sort.clone() },
                )
            }
            _ => addresses_of(&stable(&self.rows, &sort, sort.limit), sort.limit),
        };
        let estimate = sort.limit.map_or(f32::MAX, |limit| limit as f32).min(self.rows.estimate);
        let addresses = addresses.kept();
        let address = self.rows.unpacked(&Expr::read(&addresses, &Expr::position(0)));
        let moved = self.moved(Rows::elements(&addresses, estimate), &address)?;
        let sorted =
            sort.limit.is_none().then(|| Arc::new((Frame { sorted: None, ..self.clone() }, sort)));
        Ok(Frame { sorted, ..moved })
    }
}

/// The first rows in order, each as its address and the fields that are compared.
fn stable(rows: &Rows, sort: &Sort, limit: Option<usize>) -> Shared {
    let mut fields = Vec::new();
    for SortKey { column, ascends } in &sort.keys {
        // Weld puts a NaN last by itself.
        if column.valid.is_none()
            && column.ty.numeric().is_some_and(Scalar::is_float)
            && !sort.missing_first
        {
            fields.push((formula!(if *ascends { "$a" } else { "-$a" }, column.value), true));
            continue;
        }
        fields.extend(column.present().map(|present| (present, sort.missing_first)));
        fields.push((column.value_or(&column.zero()), *ascends));
    }
    let comparison = |at: usize| match fields[at - 1].1 {
        true => format!("compare(a.${at}, b.${at})"),
        false => format!("compare(b.${at}, a.${at})"),
    };
    let comparator = (1..fields.len()).rev().fold(comparison(fields.len()), |later, at| {
        format!("let c = {}; if(c != 0, c, {later})", comparison(at))
    });
    let record = [rows.address()].into_iter().chain(fields.iter().map(|field| field.0.clone()));
    let records = rows.vector(&Expr::structure(record.collect()));
    match limit {
        None => Shared::code(format!("|v| sort(v, |a, b| {comparator})"), &[&records]),
        Some(limit) => Shared::code(
            format!("|v, n| slice(sort(v, |a, b| {comparator}), 0L, max(n, 0L))"),
            &[&records, &Shared::literal(limit as i64)],
        ),
    }
}

fn addresses_of(records: &Shared, limit: Option<usize>) -> Shared {
    first_of(Shared::code("|v| map(v, |e| e.$0)", &[records]), limit)
}

fn first_of(vector: Shared, limit: Option<usize>) -> Shared {
    let Some(limit) = limit else { return vector };
    Shared::code("|v, n| slice(v, 0L, n)", &[&vector, &Shared::literal(limit as i64)])
}

/// The stable order if no ties show in it, and else the tie breaker's.
fn with_ties(rows: &Rows, sort: Sort) -> Shared {
    let (SortKey { column, ascends }, rows) = (sort.keys[0].clone(), rows.clone());
    let id = Id::of((&rows, &column.value, &column.valid, ascends, sort.missing_first, sort.limit));
    Shared::new(id, rows.depth.max(column.value.depth) + 8, move |planner| {
        let is_float = column.ty.numeric().is_some_and(Scalar::is_float);
        let is_small = estimate(planner, &rows)?.0 < LEAST_TRIED_ROWS;
        if !is_small && (is_float || sort.limit.is_some()) {
            let records =
                stable(&rows, &sort, sort.limit.map(|limit| limit.saturating_add(1))).kept();
            // Missing values have a field before the key, unless they are NaNs, which equal nothing.
            let ties =
                match (is_float && column.valid.is_none() && !sort.missing_first, column.present())
                {
                    (true, _) | (_, None) => "a.$1 == b.$1",
                    _ => "a.$1 & b.$1 & (a.$2 == b.$2)",
                };
            let code = format!(
                "|v| sum(map(zip(slice(v, 0L, max(len(v) - 1L, 0L)), slice(v, 1L, -1L)), \
                 |e| let a = e.$0; let b = e.$1; i64({ties})))"
            );
            let ties = planner.evaluated(&Shared::code(code, &[&records]))?;
            if ties.value().expect("it is evaluated").get::<i64>()? == 0 {
                return planner.object(&addresses_of(&records, sort.limit));
            }
        }
        planner.object(&first_of(broken(planner, &rows, &sort)?, sort.limit))
    })
}

fn broken(planner: &Planner<'_>, rows: &Rows, sort: &Sort) -> Result<Shared> {
    let (SortKey { column, ascends }, present) = (&sort.keys[0], sort.keys[0].column.present());
    let missing = rows.filter(present.as_ref().map_or_else(|| formula!("false"), Expr::not));
    let [missing, present] = [missing, rows.filter(present)];
    let addresses = present.vector(&rows.address()).kept();
    let [missing, keys] =
        [missing.vector(&rows.address()).kept(), present.vector(&column.value).kept()];
    [&addresses, &missing].into_iter().try_for_each(|vector| planner.object(vector).map(drop))?;
    let keys = Array::from_object(planner.evaluated(&keys)?)?;
    let keys = keys.view_as(column.ty.dtype().unwrap_or(DType::from(keys.dtype().scalar())))?;
    let (len, ties) = (keys.shape()[0], sort.ties.as_ref().expect("it has one"));
    let order = match (len, ascends) {
        (0, _) => Array::from_vec(Vec::<i64>::new()),
        (_, true) => ties(&keys)?,
        (_, false) => ties(&keys.slice(0, len - 1, len, -1)?)?,
    };
    let position = if *ascends { "lookup(order, i)" } else { "last - lookup(order, last - i)" };
    let parts = if sort.missing_first { "missing, sorted" } else { "sorted, missing" };
    let code = format!(
        "|v, order, missing| let last = len(v) - 1L; \
         let sorted = map(rangeiter(0L, len(v), 1L), |i| lookup(v, {position})); \
         if(len(missing) == 0L, sorted, flatten([{parts}]))"
    );
    Ok(Shared::code(code, &[&addresses, &Shared::of_array(&order), &missing]))
}
