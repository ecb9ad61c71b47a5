//! Frames, their index, and the operations that pick columns or rows.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use weld::Scalar;

use crate::error::unsupported;
use crate::plan::{Expr, Question, Rows, formula};
use crate::{Column, Error, Kind, Label, Result, Sort, Value};

/// A lazy table that never changes: columns with distinct labels, and an index. Cloning shares it.
#[derive(Clone)]
pub struct Frame {
    pub(crate) rows: Rows,
    pub(crate) columns: Vec<(Label, Column)>,
    pub(crate) index: Index,
    /// What it is the sorted form of, so that its first rows need no whole sort.
    pub(crate) sorted: Option<Arc<(Frame, Sort)>>,
}

/// The labels of a frame's rows, which follow them through filters and sorts.
#[derive(Clone, Debug)]
pub struct Index {
    /// Each with its name.
    pub levels: Vec<(Label, Column)>,
    /// Where they come from.
    pub kind: IndexKind,
    /// Whether it is certain that no two rows have the same labels.
    pub is_unique: bool,
}

/// Where an index comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexKind {
    /// The numbers that the rows once had.
    Numbers,
    /// Keys, whose distinct values pandas keeps sorted.
    Sorted,
    /// Keys, whose distinct values it keeps in the order of their first rows.
    AsMet,
}

impl Index {
    fn is_same(&self, other: &Index) -> bool {
        let is_same = |(a, b): (&(Label, Column), &(Label, Column))| {
            (&a.0, &a.1.ty) == (&b.0, &b.1.ty) && a.1.value == b.1.value
        };
        self.levels.len() == other.levels.len()
            && self.levels.iter().zip(&other.levels).all(is_same)
    }
}

impl Frame {
    /// Columns with `len` rows each, which are numbered from 0.
    pub fn new(len: usize, columns: Vec<(Label, Column)>) -> Result<Frame> {
        Frame::numbered(Rows::scan(len), Vec::new())?.with_columns(columns)
    }

    pub(crate) fn numbered(rows: Rows, columns: Vec<(Label, Column)>) -> Result<Frame> {
        let levels = vec![(Label::None, Column::plain(&rows, Scalar::I64, rows.rank())?)];
        Ok(Frame {
            rows,
            columns,
            index: Index { levels, kind: IndexKind::Numbers, is_unique: true },
            sorted: None,
        })
    }

    /// Its columns, in order.
    pub fn columns(&self) -> &[(Label, Column)] {
        &self.columns
    }

    /// Its index.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// The number of its rows, if no work is needed to know it.
    pub fn known_len(&self) -> Option<usize> {
        self.rows.known_count()
    }

    /// About the number of its rows.
    pub fn estimated_len(&self) -> f32 {
        self.rows.estimate
    }

    /// Whether it has more than `count` rows, for which it may have to find them.
    pub fn has_more_rows_than(&self, count: usize) -> Result<bool> {
        let has_more = || formula!("$a > $b", self.rows.count(), Expr::literal(count as i64));
        match self.known_len() {
            Some(len) => Ok(len > count),
            None if self.rows.most.is_some_and(|most| most <= count) => Ok(false),
            None => Question::new(&self.rows, has_more()).ask(),
        }
    }

    /// Whether both are sure to have the same rows, with the same labels.
    pub fn is_aligned_with(&self, other: &Frame) -> bool {
        self.rows == other.rows && self.index.is_same(&other.index)
    }

    /// Whether its rows are labelled from 0 on.
    pub fn is_numbered(&self) -> bool {
        self.index.kind == IndexKind::Numbers && self.index.levels[0].1.value == self.rows.rank()
    }

    /// The place of a column.
    pub fn position(&self, label: &Label) -> Option<usize> {
        self.columns.iter().position(|(own, _)| own == label)
    }

    /// One column.
    pub fn column(&self, label: impl Into<Label>) -> Result<Column> {
        let label = label.into();
        let column = self.position(&label).map(|at| self.columns[at].1.clone());
        column.ok_or_else(|| Error::Invalid(format!("there is no column `{label}`")))
    }

    /// Some columns, in this order.
    pub fn select(&self, labels: &[Label]) -> Result<Frame> {
        let columns = labels.iter().map(|label| Ok((label.clone(), self.column(label)?)));
        self.with_columns(columns.collect::<Result<_>>()?)
    }

    /// The same rows with other columns.
    pub fn with_columns(&self, columns: Vec<(Label, Column)>) -> Result<Frame> {
        let mut labels = FxHashSet::default();
        for (label, column) in &columns {
            column.check_rows(&self.rows)?;
            if !labels.insert(label) {
                return unsupported(format_args!("a frame with two columns `{label}`"));
            }
        }
        Ok(Frame { rows: self.rows.clone(), columns, index: self.index.clone(), sorted: None })
    }

    /// The same rows with the columns of a frame that is known to have as many, and no work on them.
    pub fn with_columns_of(&self, other: &Frame) -> Result<Frame> {
        let beside = |(label, column): &(Label, Column)| {
            let moved = column.moved(&self.rows, &[self.rows.rank()])?;
            Ok((label.clone(), Column { origin: column.origin.clone(), ..moved }))
        };
        self.with_columns(other.columns.iter().map(beside).collect::<Result<_>>()?)
    }

    /// With a column replaced, or added at the end.
    pub fn with_column(&self, label: impl Into<Label>, value: impl Into<Value>) -> Result<Frame> {
        let (label, column) = (label.into(), value.into().to_column(&self.rows)?);
        let mut frame = Frame { sorted: None, ..self.clone() };
        match self.position(&label) {
            Some(at) => frame.columns[at].1 = column,
            None => frame.columns.push((label, column)),
        }
        Ok(frame)
    }

    /// One value as a column of its own type, or the only value of a column that has one row.
    pub fn repeated(&self, value: &Value) -> Result<Column> {
        match value.as_column().filter(|column| column.rows.known_count() == Some(1)) {
            Some(column) => column.moved(&self.rows, &[formula!("0L")]),
            None => value.to_column(&self.rows),
        }
    }

    /// The same columns with another index.
    pub fn with_index(&self, index: Index) -> Result<Frame> {
        index.levels.iter().try_for_each(|(_, level)| level.check_rows(&self.rows))?;
        Ok(Frame { index, sorted: None, ..self.clone() })
    }

    /// With its rows numbered from 0, and its index dropped.
    pub fn renumbered(&self) -> Result<Frame> {
        Frame::numbered(self.rows.clone(), self.columns.clone())
    }

    /// With its rows numbered from 0, and its index as the first columns.
    pub fn reset_index(&self) -> Result<Frame> {
        let as_column = |(at, (label, level)): (usize, &(Label, Column))| {
            let label = match (label, self.index.levels.len()) {
                (Label::None, 1) => "index".into(),
                (Label::None, _) => format!("level_{at}").as_str().into(),
                _ => label.clone(),
            };
            match level.ty.kind {
                Kind::Opaque(_) => unsupported("making a column of this index"),
                _ => Ok((label, level.clone())),
            }
        };
        let levels = self.index.levels.iter().enumerate().map(as_column);
        let columns = levels.chain(self.columns.iter().cloned().map(Ok)).collect::<Result<_>>()?;
        self.renumbered()?.with_columns(columns)
    }

    /// The rows at which `mask` is true.
    pub fn filter(&self, mask: &Column) -> Result<Frame> {
        mask.check_rows(&self.rows)?;
        self.filter_by(mask.truth()?)
    }

    pub(crate) fn filter_by(&self, condition: Expr) -> Result<Frame> {
        self.rows.admit(&condition)?;
        let rows = self.rows.filter(condition);
        self.with_rows(&rows, |column| Ok(column.among(&rows)))
    }

    /// The rows that have a value in all of these columns, or else in any.
    pub fn drop_missing(&self, labels: &[Label], needs_all: bool) -> Result<Frame> {
        let present = labels.iter().map(|label| Ok(self.column(label)?.readable()?.present()));
        let present = present.collect::<Result<Vec<_>>>()?;
        let condition = match needs_all {
            true => Expr::all(present.into_iter().flatten()),
            false if present.is_empty() => Some(formula!("false")),
            false => present.into_iter().collect::<Option<Vec<_>>>().and_then(Expr::any),
        };
        condition.map_or_else(|| Ok(self.clone()), |condition| self.filter_by(condition))
    }

    /// The rows from `start` up to `stop`. A negative one counts from the end.
    pub fn slice(&self, start: i64, stop: Option<i64>) -> Result<Frame> {
        if let (Some(sorted), 0, Some(limit @ 0..)) = (&self.sorted, start, stop) {
            return sorted.0.sort_by(Sort { limit: Some(limit as usize), ..sorted.1.clone() });
        }
        let count = self.rows.count();
        let place = |at: i64| match at {
            0.. => formula!("min($a, $b)", Expr::literal(at), count),
            _ => formula!("max($a + $b, 0L)", Expr::literal(at), count),
        };
        let (first, end) = (place(start), stop.map_or_else(|| count.clone(), place));
        let estimate = stop.filter(|&stop| stop >= 0).map_or(f32::MAX, |stop| stop as f32);
        let len = formula!("max($a - $b, 0L)", end, first);
        let rows = Rows::counted(len, estimate.min(self.rows.estimate));
        self.moved(rows, &self.rows.address_of_rank(&formula!("$a + $b", Expr::position(0), first)))
    }

    /// Its values at the addresses that other rows give.
    pub(crate) fn moved(&self, rows: Rows, address: &[Expr]) -> Result<Frame> {
        self.with_rows(&rows, |column| column.moved(&rows, address))
    }

    fn with_rows(&self, rows: &Rows, change: impl Fn(&Column) -> Result<Column>) -> Result<Frame> {
        if self.index.kind == IndexKind::AsMet && self.index.levels.len() > 1 {
            return Err(Error::NeedsValues("the order of an index's levels follows these rows"));
        }
        let changed = |all: &[(Label, Column)]| {
            all.iter()
                .map(|(label, column)| Ok((label.clone(), change(column)?)))
                .collect::<Result<_>>()
        };
        let index = Index { levels: changed(&self.index.levels)?, ..self.index };
        Ok(Frame { rows: rows.clone(), columns: changed(&self.columns)?, index, sorted: None })
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.columns.iter().map(|(label, column)| (label.to_string(), column));
        f.debug_map().entries(columns).finish()
    }
}
