//! Values that depend on the rows before and after.

use weld::Scalar;
use weld_array::Array;

use crate::plan::{Expr, Id, Rows, Shared, formula};
use crate::{Backing, Column, Result, Type};

/// A longer window is a sum of sums of this many terms, so no error carries over from row to row.
const BLOCK: i64 = 16;

/// The sum of `$c` elements of `$a`, from position `$b` backward in steps of `$d`.
const WINDOW: &str = "result(for(rangeiter(0L, $c, 1L), merger[f64, +], \
    |b, i, back| merge(b, peek($a, $b - back * $d))))";

impl Column {
    /// Each row gets the value from `periods` rows before it, or else a missing one.
    pub fn shift(&self, periods: i64) -> Result<Column> {
        if periods == 0 {
            return Ok(self.clone());
        }
        let rank = formula!("$a - $b", self.rows.rank(), Expr::literal(periods));
        let is_inside = formula!("u64($a) < u64($b)", rank, self.rows.count());
        self.moved(&self.rows, &self.rows.address_of_rank(&rank))?.only_where(&is_inside)
    }

    /// Each value less the one `periods` rows before it.
    pub fn diff(&self, periods: i64) -> Result<Column> {
        self.less_earlier(|column| column.shift(periods))
    }

    pub(crate) fn less_earlier(
        &self,
        shifted: impl Fn(&Column) -> Result<Column>,
    ) -> Result<Column> {
        let own = self.decided()?;
        let own = match (own.ty.numeric(), own.ty.backing) {
            (Some(Scalar::I8 | Scalar::I16), Backing::NumPy) => own.as_floats(Scalar::F32)?,
            (Some(Scalar::I32 | Scalar::I64), Backing::NumPy) => own.as_floats(Scalar::F64)?,
            (Some(scalar), Backing::NumPy) if !scalar.is_float() => return own.refuse("`diff`"),
            _ => own.into_owned(),
        };
        own.apply("subtract", shifted(&own)?)
    }

    pub(crate) fn as_floats(&self, scalar: Scalar) -> Result<Column> {
        self.cast(&Type::number(scalar, Backing::NumPy))
    }

    /// The running sums. A missing value stays so, and adds nothing.
    pub fn cumsum(&self) -> Result<Column> {
        let own = self.decided()?;
        let scalar = match own.ty.numeric() {
            Some(scalar) if scalar.is_float() => scalar,
            Some(_) if own.ty.backing == Backing::Arrow => return own.refuse("`cumsum`"),
            Some(scalar) if scalar.is_signed() || scalar == Scalar::Bool => Scalar::I64,
            Some(_) => Scalar::U64,
            None => return own.refuse("`cumsum`"),
        };
        let terms = own.rows.vector(&own.value_or(&own.zero()));
        let sums = Shared::new(Id::of(("cumsum", &terms)), terms.depth, move |planner| {
            Ok(Array::from_object(planner.evaluated(&terms)?)?.cumsum(Some(0))?.to_object()?)
        });
        let value = Expr::read(&sums.kept(), &own.rows.rank());
        Column::new(&own.rows, Type::number(scalar, own.ty.backing), value, None)?
            .missing_like(&own)
    }

    /// The sums, or the means, of the finite values in each row and the `window - 1` before it. A
    /// result is missing if it has fewer than `least` of them.
    pub fn rolling(&self, window: usize, least: usize, is_mean: bool) -> Result<Column> {
        let own = self.decided()?;
        if own.ty.numeric().is_none() || window == 0 || least > window || window > 1 << 40 {
            return own.refuse("this window");
        }
        let value = formula!("f64($a)", own.value);
        let is_finite = formula!("abs($a) <= 1.7976931348623157e308", value).and(own.valid.clone());
        let [sum, count] =
            [is_finite.select(&value, &formula!("0.0")), formula!("f64($a)", is_finite)].map(
                |term| window_sum(&own.rows.vector(&term), &own.rows.rank(), window as i64, 1),
            );
        let result = if is_mean { formula!("$a / $b", sum, count) } else { sum };
        let is_enough = formula!("$a >= $b", count, Expr::literal(least as f64));
        Column::plain(&own.rows, Scalar::F64, result)?.only_where(&is_enough)
    }
}

/// The sum of `count` terms, from position `last` backward in steps of `stride`.
fn window_sum(terms: &Shared, last: &Expr, count: i64, stride: i64) -> Expr {
    let direct = |last: &Expr, count: i64| {
        formula!(WINDOW, Expr::shared(terms), last, Expr::literal(count), Expr::literal(stride))
    };
    if count <= 2 * BLOCK {
        return direct(last, count);
    }
    let blocks = Rows::elements(terms, 0.0).vector(&direct(&Expr::position(0), BLOCK));
    let rest = formula!("$a - $b", last, Expr::literal(count / BLOCK * BLOCK * stride));
    let whole = window_sum(&blocks, last, count / BLOCK, stride * BLOCK);
    formula!("$a + $b", whole, direct(&rest, count % BLOCK))
}
