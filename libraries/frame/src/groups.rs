//! Rows that are grouped by keys.

use weld::Scalar;

use crate::aggregates::{Cursor, Finish, Source, Target, Terms, Totals, wide};
use crate::error::unsupported;
use crate::output::MOST_FUSED_VECTORS;
use crate::plan::{Expr, Order, Rows, Shared, Sink, formula};
use crate::running::running_sums;
use crate::windows::is_short;
use crate::{
    Aggregate, Backing, Column, Frame, Index, IndexKind, Kind, Label, Result, Sort, SortKey, Type,
};

/// Of the rows, the part that is expected to begin a group.
const GROUPS_SHARE: f32 = 0.02;
/// More results of a grouping than this are computed in stages, a few in each.
const MOST_GROUPED: usize = 32;
const RESULTS_IN_A_STAGE: usize = 4;

type Columns = Vec<(Label, Column)>;

/// How rows are grouped.
#[derive(Clone, Copy, Debug)]
pub struct Grouping {
    /// Whether groups are in the order of their keys, and not in that of their first rows.
    pub sorts: bool,
    /// Whether a row with a missing key is in no group.
    pub drops_missing: bool,
}

impl Default for Grouping {
    fn default() -> Grouping {
        Grouping { sorts: true, drops_missing: true }
    }
}

/// Which of several equal rows stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Keep {
    First,
    Last,
    None,
}

/// Grouped rows.
#[derive(Clone)]
pub struct Groups {
    rows: Rows,
    keys: Vec<(Label, Column)>,
    /// Whether a row is in a group, unless all are.
    is_member: Option<Expr>,
    source: Source,
    sorts: bool,
}

impl Groups {
    /// The rows of `keys`, which are the same for all.
    pub fn new(keys: &[(Label, Column)], grouping: Grouping) -> Result<Groups> {
        let Some(rows) = keys.first().map(|key| key.1.rows.clone()) else {
            return unsupported("a grouping without keys");
        };
        let mut keys = keys.to_vec();
        for (_, key) in &mut keys {
            key.hashable()?.check_rows(&rows)?;
            *key = key.decided()?.into_owned();
        }
        let present = keys.iter().filter_map(|key| key.1.present());
        let is_member = Expr::all(present).filter(|_| grouping.drops_missing);
        if grouping.drops_missing {
            keys.iter_mut().for_each(|key| key.1.valid = None);
        }
        let source = Source {
            home: rows.clone(),
            rows: rows.filter(is_member.clone()),
            key: Some(Expr::structure(keys.iter().map(|key| key.1.key(&key.1, false)).collect())),
            order: if grouping.sorts { Order::Any } else { Order::Kept },
            is_staged: false,
        };
        Ok(Groups { rows, keys, is_member, source, sorts: grouping.sorts })
    }

    /// A row for each group, with the keys as its index and these results as its columns.
    pub fn aggregate(&self, results: &[(Label, Column, Aggregate)]) -> Result<Frame> {
        let (rows, totals, columns) = aggregate(&self.rows, &self.source, results, None)?;
        let level = |(at, (label, key)): (usize, &(Label, Column))| {
            let part = totals.key(&Cursor::Entry).field(at);
            let (value, valid) = if key.valid.is_some() {
                (part.field(1), Some(part.field(0)))
            } else {
                (part, None)
            };
            let value = match key.ty.numeric() {
                Some(scalar) if scalar.is_float() => with_first_zero(key, scalar, &value),
                _ => key.value.unpacked(&value),
            };
            Ok((label.clone(), Column::new(&rows, key.ty.clone(), value, valid)?))
        };
        let levels = self.keys.iter().enumerate().map(level).collect::<Result<Vec<_>>>()?;
        let kind = if self.sorts { IndexKind::Sorted } else { IndexKind::AsMet };
        let frame =
            Frame { rows, columns, index: Index { levels, kind, is_unique: true }, sorted: None };
        if self.sorts { frame.sort_by(frame.index.sort(true)) } else { Ok(frame) }
    }

    /// For each row the result of its group, or a missing value if it is in none.
    pub fn transform(&self, column: &Column, result: Aggregate) -> Result<Column> {
        let source = Source { order: Order::Any, ..self.source.clone() };
        let results = [(Label::None, column.clone(), result)];
        self.for_members(aggregate(&self.rows, &source, &results, Some(&self.rows))?.2.remove(0).1)
    }

    fn for_members(&self, column: Column) -> Result<Column> {
        self.is_member.as_ref().map_or_else(|| Ok(column.clone()), |it| column.only_where(it))
    }

    /// The running sums within each group.
    pub fn cumsum(&self, column: &Column) -> Result<Column> {
        column.check_rows(&self.rows)?;
        let mut own = column.decided()?.into_owned();
        let Some(narrow) = own.ty.numeric() else { return own.refuse("`cumsum` in groups") };
        let is_plain_integer = own.ty.backing == Backing::NumPy && !narrow.is_float();
        if is_plain_integer && own.has_row(self.is_member.as_ref().map(Expr::not))? {
            own = own.as_floats(Scalar::F64)?;
        }
        let scalar = own.ty.numeric().filter(|it| it.is_float()).unwrap_or(wide(narrow));
        let counts = Expr::all(own.present().into_iter().chain(self.is_member.clone()));
        let sums = running_sums(&self.source, &own.value, scalar, counts);
        let sums = Column::computed(&self.rows, Type::number(scalar, own.ty.backing), sums, None)?;
        let sums = sums.missing_like(&own)?;
        let sums =
            if is_plain_integer && !scalar.is_float() { sums } else { self.for_members(sums)? };
        if scalar.is_integer() && narrow.is_integer() {
            sums.narrowed_if_all_fit(narrow)
        } else {
            Ok(sums)
        }
    }

    /// Whether there are groups, and the rows come group by group in their order, after any rows that
    /// are in none. It may run a program.
    pub fn are_in_order(&self) -> Result<bool> {
        let place = if self.sorts {
            let fields = |(_, key): &(Label, Column)| {
                [
                    key.present().map_or_else(|| formula!("false"), |it| it.not()),
                    key.value_or(&key.zero()),
                ]
            };
            Expr::structure(self.keys.iter().flat_map(fields).collect())
        } else {
            let mut terms = Terms::default();
            let first = terms.least(self.rows.handle());
            terms
                .over(&self.source)
                .get(&Cursor::Key(self.source.key.clone().expect("it has keys")), first)
        };
        let is_member = self.is_member.clone().unwrap_or_else(|| formula!("true"));
        let members = Column::plain(&self.rows, Scalar::Bool, is_member.clone())?;
        let before = self.rows.address_of_rank(&formula!("max($a - 1L, 0L)", self.rows.rank()));
        let goes_back = formula!(
            "$a & (!$b | ($c > $d))",
            is_member.at(&before),
            is_member,
            place.at(&before),
            place
        );
        Ok(!members.has_row(goes_back)? && members.has_true()?)
    }

    /// Each row's number within its group.
    pub fn numbers(&self) -> Result<Column> {
        let counts =
            running_sums(&self.source, &formula!("1L"), Scalar::I64, self.is_member.clone());
        let numbers = formula!("$a - 1L", counts);
        self.for_members(Column::plain(&self.rows, Scalar::I64, numbers)?)
    }

    /// Each row gets the value from `periods` rows before it in its group, or else a missing one.
    pub fn shift(&self, column: &Column, periods: i64) -> Result<Column> {
        column.check_rows(&self.rows)?;
        // Zero is left for the rows that get nothing.
        let member =
            Expr::structure(vec![self.rows.rank(), formula!("$a + 1L", self.rows.handle())]);
        let entry = Expr::structure(self.source.key.iter().cloned().chain([member]).collect());
        let groups =
            Sink::new(formula!("groupbuilder[?, ?]"), entry).over(&self.source.rows, Order::Kept);
        let code = "|groups, zeros, k| result(for(tovec(groups), vecmerger[i64, +](zeros), |b, g, group| \
            for(group.$1, b, |b, i, row| merge(b, {row.$0, peek(group.$1, i - k).$1}))))";
        let zeros = self.rows.vector(&formula!("0L"));
        let nexts = Shared::code(code, &[&groups, &zeros, &Shared::literal(periods)]).kept();
        let handle = formula!("$a - 1L", Expr::read(&nexts, &self.rows.rank()));
        let moved = column.moved(&self.rows, &self.rows.address_of_handle(&handle))?;
        moved.only_where(&formula!("$a >= 0L", handle))
    }

    /// Each value less the one `periods` rows before it in its group.
    pub fn diff(&self, column: &Column, periods: i64) -> Result<Column> {
        // Integers become floats once one is missing, which any row brings about.
        let is_integer = column.ty.numeric().is_some_and(|it| it.is_integer() && !is_short(it));
        match is_integer && column.ty.backing == Backing::NumPy && !column.has_rows()? {
            true => Ok(column.copied()),
            false => column.less_earlier(|column| self.shift(column, periods)),
        }
    }
}

/// A dictionary's key that is zero has no sign. In pandas it has that of the column's first zero.
fn with_first_zero(key: &Column, scalar: Scalar, value: &Expr) -> Expr {
    let mut terms = Terms::default();
    let firsts = ["<", ">"].map(|side| {
        let is_zero = formula!(format!("(f64($a) == 0.0) & (1.0 / f64($a) {side} 0.0)"), key.value);
        terms.least(is_zero.and(key.present()).select(&key.rows.handle(), &Expr::literal(i64::MAX)))
    });
    let totals = terms.over(&Source::whole(&key.rows));
    let [negative, positive] = firsts.map(|it| totals.get(&Cursor::Key(formula!("false")), it));
    let text = format!("select((f64($a) == 0.0) & ($b < $c), {scalar}(-0.0), $a)");
    formula!(text, value, negative, positive)
}

/// The rows of the results, which are `each` or else the groups, with the totals and the columns.
fn aggregate(
    rows: &Rows,
    source: &Source,
    results: &[(Label, Column, Aggregate)],
    each: Option<&Rows>,
) -> Result<(Rows, Totals, Columns)> {
    // One loop for hundreds of results would take seconds to compile.
    let is_staged =
        results.len() > if source.key.is_some() { MOST_GROUPED } else { MOST_FUSED_VECTORS };
    let are_alike = |a: &(_, Column, Aggregate), b: &(_, Column, _)| {
        !is_staged || source.key.is_some() || (a.1.ty == b.1.ty && a.2 == b.2)
    };
    let together = if is_staged { RESULTS_IN_A_STAGE } else { MOST_GROUPED };
    let mut parts = results.chunk_by(are_alike).flat_map(|alike| alike.chunks(together));
    let source = &Source { is_staged, ..source.clone() };
    let (totals, first) = prepared(rows, source, parts.next().unwrap_or_default())?;
    let (own_rows, cursor) = match (each, &source.key) {
        (Some(rows), Some(key)) => (rows.clone(), Cursor::Key(key.clone())),
        (_, Some(_)) => {
            (Rows::elements(&totals.entries, rows.estimate * GROUPS_SHARE), Cursor::Entry)
        }
        (_, None) => (Rows::scan(1), Cursor::Key(formula!("false"))),
    };
    let (key, mut columns) = (Cursor::Key(totals.key(&cursor)), Vec::new());
    let mut finish = |totals: &Totals, cursor: Cursor, finishes: Vec<Finish<'_>>| -> Result<()> {
        let target = Target { rows: &own_rows, totals, cursor };
        finishes.into_iter().try_for_each(|finish| finish(&target).map(|it| columns.push(it)))
    };
    finish(&totals, cursor, first)?;
    for part in parts {
        let (totals, finishes) = prepared(rows, source, part)?;
        finish(&totals, key.clone(), finishes)?;
    }
    Ok((own_rows, totals, results.iter().map(|it| it.0.clone()).zip(columns).collect()))
}

/// The totals of one loop, and the way from those to each result.
fn prepared<'a>(
    rows: &Rows,
    source: &'a Source,
    results: &[(Label, Column, Aggregate)],
) -> Result<(Totals, Vec<Finish<'a>>)> {
    let (mut terms, mut finishes) = (Terms::default(), Vec::new());
    for (_, column, result) in results {
        column.check_rows(rows)?;
        finishes.push(result.prepare(column, source, &mut terms)?);
    }
    Ok((terms.over(source), finishes))
}

impl Frame {
    /// Its rows, grouped by some of its columns.
    pub fn group_by(&self, keys: &[Label], grouping: Grouping) -> Result<Groups> {
        Groups::new(&self.select(keys)?.columns, grouping)
    }

    /// One row with these results of whole columns. Where there is no value to give, that of NumPy's
    /// integers or booleans is arbitrary.
    pub fn aggregate(&self, results: &[(Label, Column, Aggregate)]) -> Result<Frame> {
        let (rows, _, columns) = aggregate(&self.rows, &Source::whole(&self.rows), results, None)?;
        Frame::numbered(rows, columns)
    }

    /// The number of its rows, as a frame of one row.
    pub fn size(&self) -> Result<Frame> {
        let any = Column::plain(&self.rows, Scalar::Bool, formula!("true"))?;
        self.aggregate(&[("size".into(), any, Aggregate::Size)])
    }

    /// Whether each row equals another in these columns, and is not the one to keep.
    pub fn duplicated(&self, labels: &[Label], keep: Keep) -> Result<Column> {
        let groups = self.group_by(labels, Grouping { sorts: true, drops_missing: false })?;
        let (mut terms, handle) = (Terms::default(), self.rows.handle());
        let (total, expected) = match keep {
            Keep::First => (terms.least(handle.clone()), handle),
            Keep::Last => (terms.greatest(handle.clone()), handle),
            Keep::None => (terms.count(None), formula!("1L")),
        };
        let cursor = Cursor::Key(groups.source.key.clone().expect("it has keys"));
        let total = terms.over(&groups.source).get(&cursor, total);
        Column::plain(&self.rows, Scalar::Bool, formula!("$a != $b", total, expected))
    }

    /// Without the rows that are [duplicated](Frame::duplicated).
    pub fn drop_duplicates(&self, labels: &[Label], keep: Keep) -> Result<Frame> {
        if keep != Keep::First {
            return self.filter_by(self.duplicated(labels, keep)?.value.not());
        }
        let groups = self.group_by(labels, Grouping { sorts: false, drops_missing: false })?;
        let mut terms = Terms::default();
        let first = terms.least(self.rows.handle());
        let totals = terms.over(&groups.source);
        let rows = Rows::elements(&totals.entries, self.rows.estimate / 2.0);
        self.moved(rows, &self.rows.address_of_handle(&totals.get(&Cursor::Entry, first)))
    }
}

impl Column {
    /// How often each value occurs, in the order of first rows, with the values as the index. Every
    /// category has a row, in their order.
    pub fn value_counts(&self, name: Label, drops_missing: bool) -> Result<Frame> {
        let grouping = Grouping { sorts: false, drops_missing };
        let counted = Column::plain(&self.rows, Scalar::Bool, formula!("true"))?;
        let groups = Groups::new(&[(name.clone(), self.clone())], grouping)?;
        let mut counts = match self.ty.kind {
            Kind::Category { count, .. } => self.category_counts(name, count, &groups)?,
            _ => groups.aggregate(&[("count".into(), counted, Aggregate::Size)])?,
        };
        counts.columns[0].1.ty.backing = match self.ty.backing {
            Backing::Masked if self.ty.is_text() => Backing::Arrow,
            backing => backing,
        };
        if counts.columns[0].1.ty.backing != Backing::Masked || drops_missing {
            return Ok(counts);
        }
        let is_last = counts.index.levels[0].1.is_missing()?;
        counts.sort_by(Sort::new(vec![SortKey { column: is_last, ascends: true }]))
    }

    fn category_counts(&self, name: Label, count: usize, groups: &Groups) -> Result<Frame> {
        let mut terms = Terms::default();
        let (total, rows) = (terms.count(None), Rows::scan(count + 1));
        let number =
            formula!("select($a < $b, $a, -1L)", Expr::position(0), Expr::literal(count as i64));
        let codes = Column::plain(&rows, Scalar::I64, number)?.recoded(self.ty.clone())?;
        let source = Source { order: Order::Any, ..groups.source.clone() };
        let counts = terms
            .over(&source)
            .get(&Cursor::Key(Expr::structure(vec![codes.value.clone()])), total);
        let is_shown = formula!("$a > 0L", counts).or(codes.present());
        let columns = vec![("count".into(), Column::plain(&rows, Scalar::I64, counts)?)];
        let index = Index { levels: vec![(name, codes)], kind: IndexKind::Sorted, is_unique: true };
        Frame { rows, columns, index, sorted: None }.filter_by(is_shown)
    }
}
