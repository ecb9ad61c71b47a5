//! Reductions along each row.

use weld::Scalar;
use weld_array::Operand;

use crate::error::unsupported;
use crate::plan::{Expr, formula};
use crate::value::by_numpy;
use crate::{Aggregate, Backing, Column, Frame, Result, Value};

impl Frame {
    /// One value for each row, of columns with NumPy's numbers or of columns with its booleans.
    pub fn across(&self, result: Aggregate) -> Result<Column> {
        use Aggregate::*;
        let columns =
            self.columns.iter().map(|(_, column)| Ok(column.readable()?.decided()?.into_owned()));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let is_present = |column: &Column| column.present().unwrap_or_else(|| formula!("true"));
        let count =
            combined("$a + $b", columns.iter().map(|it| formula!("i64($a)", is_present(it))))?;
        if result == Count {
            return Column::plain(&self.rows, Scalar::I64, count);
        }
        let common = common_scalar(&columns)?;
        let each = |scalar: Scalar, filler: &str| {
            let term = |column: &Column| {
                let value = formula!(format!("{scalar}($a)"), column.value);
                let filler = formula!(format!("{scalar}({filler})"));
                column.present().map_or(value.clone(), |present| present.select(&value, &filler))
            };
            columns.iter().map(term).collect::<Vec<_>>()
        };
        let float = if common == Scalar::F32 { common } else { Scalar::F64 };
        let total = match common {
            _ if common.is_float() => common,
            _ if common.is_signed() || common == Scalar::Bool => Scalar::I64,
            _ => Scalar::U64,
        };
        let mean = formula!("$a / f64($b)", combined("$a + $b", each(Scalar::F64, "0"))?, count);
        let (scalar, value) = match result {
            Sum => (total, combined("$a + $b", each(total, "0"))?),
            Prod => (total, combined("$a * $b", each(total, "1"))?),
            Any => (Scalar::Bool, combined("$a | $b", each(Scalar::Bool, "0"))?),
            All => (Scalar::Bool, combined("$a & $b", each(Scalar::Bool, "1"))?),
            Min | Max if common != Scalar::Bool => {
                let text = format!(
                    "select($b != $b, $a, {}($a, $b))",
                    if result == Min { "min" } else { "max" }
                );
                (common, combined(&text, each(common, "0.0 / 0.0"))?)
            }
            Mean => (float, mean),
            Var { ddof } | Std { ddof } => {
                let square = |column: &Column| {
                    let text = "select($c, (f64($a) - $b) * (f64($a) - $b), 0.0)";
                    formula!(text, column.value, mean, is_present(column))
                };
                let squares = combined("$a + $b", columns.iter().map(square))?;
                let text = "select($b > max($c, 0L), $a / f64($b - $c), 0.0 / 0.0)";
                let variance = formula!(text, squares, count, Expr::literal(ddof));
                (
                    float,
                    if let Std { .. } = result { formula!("sqrt($a)", variance) } else { variance },
                )
            }
            _ => return unsupported("this reduction along rows"),
        };
        Column::plain(&self.rows, scalar, formula!(format!("{scalar}($a)"), value))
    }
}

/// The type in which pandas puts columns side by side. Booleans beside numbers would be objects.
pub fn common_scalar(columns: &[Column]) -> Result<Scalar> {
    let is_bool = |column: &Column| column.ty.numeric() == Some(Scalar::Bool);
    let Some(mut common) = columns.first().cloned() else {
        return unsupported("a frame without columns");
    };
    for column in columns {
        let is_plain = column.ty.backing == Backing::NumPy && column.ty.numeric().is_some();
        if !is_plain || is_bool(column) != is_bool(&common) {
            return column.refuse("mixing other columns with one");
        }
        let both = [Value::from(&common), column.into()];
        let promoted = |both: &[Operand]| {
            both[0].as_array().expect("a column").ufunc("add", [both[1].clone()])
        };
        common.ty.kind = crate::Kind::Number(by_numpy(&[&both[0], &both[1]], promoted)?.0);
    }
    Ok(common.ty.numeric().expect("they are numbers"))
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
