//! Reductions along each row.

use weld::Scalar;

use crate::aggregates::wide;
use crate::error::unsupported;
use crate::plan::{Expr, formula};
use crate::{Aggregate, Backing, Column, Frame, Result, Type};

/// A median compares each pair of columns.
const MOST_SORTED: usize = 16;

impl Frame {
    /// One value for each row, of columns with numbers or of columns with booleans. Unless it
    /// `skips` them, a missing value makes the result missing.
    pub fn across(&self, result: Aggregate, skips: bool) -> Result<Column> {
        use Aggregate::*;
        if result == Count {
            return Column::plain(
                &self.rows,
                Scalar::I64,
                count_of(&self.columns.iter().map(|it| it.1.clone()).collect::<Vec<_>>())?,
            );
        }
        let columns =
            self.columns.iter().map(|(_, column)| Ok(column.readable()?.decided()?.into_owned()));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let ty = Type::common(columns.iter().map(Column::ty))?;
        let Some(common) = ty.numeric().filter(|_| skips || !matches!(result, Any | All)) else {
            return columns[0].refuse("this reduction along rows");
        };
        // Arrow's casts may fail.
        let in_common = |column: &Column| {
            if ty.backing == Backing::Arrow { column.cast(&ty) } else { Ok(column.clone()) }
        };
        let columns = columns.iter().map(in_common).collect::<Result<Vec<_>>>()?;
        let count = count_of(&columns)?;
        let each = |scalar: Scalar, filler: Expr| {
            let term = |column: &Column| {
                let [value, filler] =
                    [&column.value, &filler].map(|it| formula!(format!("{scalar}($a)"), it));
                column.present().map_or(value.clone(), |present| present.select(&value, &filler))
            };
            columns.iter().map(term).collect::<Vec<_>>()
        };
        let float = if common == Scalar::F32 { common } else { Scalar::F64 };
        let total = if common.is_float() { common } else { wide(common) };
        let mean =
            formula!("$a / f64($b)", combined("$a + $b", each(Scalar::F64, formula!("0")))?, count);
        let (scalar, value, least) = match result {
            Sum => (total, combined("$a + $b", each(total, formula!("0")))?, 0),
            Prod => (total, combined("$a * $b", each(total, formula!("1")))?, 0),
            Any => (Scalar::Bool, combined("$a | $b", each(Scalar::Bool, formula!("0")))?, 0),
            All => (Scalar::Bool, combined("$a & $b", each(Scalar::Bool, formula!("1")))?, 0),
            Min if ty.is_number() => (
                common,
                combined("min($a, $b)", each(common, Expr::literal(common.greatest())))?,
                1,
            ),
            Max if ty.is_number() => {
                (common, combined("max($a, $b)", each(common, Expr::literal(common.least())))?, 1)
            }
            Mean => (float, mean, 1),
            Median if columns.len() <= MOST_SORTED => {
                columns.iter().try_for_each(|column| column.ordered().map(drop))?;
                (float, median(each(Scalar::F64, formula!("1.0 / 0.0")), &count)?, 1)
            }
            Var { ddof } | Std { ddof } => {
                let square = |value: Expr| formula!("($a - $b) * ($a - $b)", value, mean);
                let squares =
                    combined("$a + $b", each(Scalar::F64, mean.clone()).into_iter().map(square))?;
                let text = if let Var { .. } = result {
                    "$a / f64($b - $c)"
                } else {
                    "sqrt($a / f64($b - $c))"
                };
                (float, formula!(text, squares, count, Expr::literal(ddof)), ddof.max(0) + 1)
            }
            _ => return unsupported("this reduction along rows"),
        };
        let least = if skips { least } else { least.max(columns.len() as i64) };
        let certain = columns.iter().filter(|column| column.present().is_none()).count() as i64;
        let value = formula!(format!("{scalar}($a)"), value);
        let mut all = Column::computed(&self.rows, Type::number(scalar, ty.backing), value, None)?;
        if least > certain {
            all = all.only_where(&formula!("$a >= $b", count, Expr::literal(least)))?;
        }
        // pandas takes the rows of nullable columns for groups.
        match result {
            Sum | Prod if ty.backing != Backing::NumPy && common.is_integer() => {
                all.narrowed_if_all_fit(common)
            }
            _ => Ok(all),
        }
    }
}

fn count_of(columns: &[Column]) -> Result<Expr> {
    let one = |column: &Column| Ok(formula!("i64($a)", column.is_present()?.value));
    combined("$a + $b", columns.iter().map(one).collect::<Result<Vec<_>>>()?)
}

/// Of the `count` least values.
fn median(mut values: Vec<Expr>, count: &Expr) -> Result<Expr> {
    // As many rounds of swapping neighbours as there are values sort them.
    for round in 0..values.len() {
        for pair in values[round % 2..].chunks_exact_mut(2) {
            let ordered =
                ["min($a, $b)", "max($a, $b)"].map(|text| formula!(text, pair[0], pair[1]));
            pair.clone_from_slice(&ordered);
        }
    }
    let middle = |less: i64| {
        let term = |(at, value): (usize, &Expr)| {
            formula!(format!("select(($b - {less}L) / 2L == {at}L, $a, 0.0)"), value, count)
        };
        combined("$a + $b", values.iter().enumerate().map(term))
    };
    Ok(formula!("($a + $b) / 2.0", middle(1)?, middle(0)?))
}

/// In pairs, so that the depth stays small however wide the frame is.
fn combined(text: &str, terms: impl IntoIterator<Item = Expr>) -> Result<Expr> {
    let mut terms: Vec<_> = terms.into_iter().collect();
    while terms.len() > 1 {
        let joined = |pair: &[Expr]| match pair {
            [a, b] => formula!(text.to_owned(), a, b),
            _ => pair[0].clone(),
        };
        terms = terms.chunks(2).map(joined).collect();
    }
    terms.pop().map_or_else(|| unsupported("a frame without columns"), Ok)
}
