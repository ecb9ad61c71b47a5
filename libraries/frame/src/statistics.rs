//! Results of whole columns that take several aggregates.

use crate::plan::formula;
use crate::{Aggregate, Backing, Column, Frame, Label, Result, Type};

impl Column {
    /// One of its aggregates, as a column of one row.
    fn total(&self, result: Aggregate) -> Result<Column> {
        let frame = Frame::numbered(self.rows.clone(), Vec::new())?;
        frame.aggregate(&[(Label::None, self.clone(), result)])?.column(Label::None)
    }

    /// The same beside each of its rows.
    fn beside_each(&self, result: Aggregate) -> Result<Column> {
        self.total(result)?.moved(&self.rows, &[formula!("0L")])
    }

    /// Each value divided by the sum of all.
    pub fn shares(&self) -> Result<Column> {
        self.apply("divide", self.beside_each(Aggregate::Sum)?)
    }

    /// Pearson's correlation over the rows in which both have a value, as a frame of one row.
    pub fn correlation(&self, other: &Column) -> Result<Frame> {
        other.check_rows(&self.rows)?;
        let doubles = Type::number(weld::Scalar::F64, Backing::NumPy);
        let [x, y] = [self.cast(&doubles)?, other.cast(&doubles)?];
        let centered = |own: &Column, other: &Column| {
            let own = own.clone().missing_like(other)?;
            own.apply("subtract", own.beside_each(Aggregate::Mean)?)
        };
        let [x, y] = [centered(&x, &y)?, centered(&y, &x)?];
        let product = |(at, (a, b)): (i64, (&Column, &Column))| {
            Ok((Label::Int(at), a.apply("multiply", b)?, Aggregate::Sum))
        };
        let products =
            (0..).zip([(&x, &y), (&x, &x), (&y, &y)]).map(product).collect::<Result<Vec<_>>>()?;
        let sums = Frame::numbered(self.rows.clone(), Vec::new())?.aggregate(&products)?;
        let [xy, xx, yy] = [0, 1, 2].map(|at| &sums.columns[at].1.value);
        let value = formula!("max(-1.0, min(1.0, $a / sqrt($b) / sqrt($c)))", xy, xx, yy);
        sums.with_columns(vec![(Label::None, Column::new(&sums.rows, doubles, value, None)?)])
    }
}
