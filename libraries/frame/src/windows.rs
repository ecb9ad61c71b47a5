//! Values that depend on the rows before and after.

use weld::Scalar;
use weld_array::Array;

use crate::aggregates::wide;
use crate::plan::{Expr, Id, Rows, Shared, formula};
use crate::{Backing, Column, Result, Type, Value};

/// A longer window is a sum of sums of this many terms, so no error carries over from row to row.
const BLOCK: i64 = 16;

/// The sum of `$c` elements of `$a`, from position `$b` backward in steps of `$d`.
const WINDOW: &str = "result(for(rangeiter(0L, $c, 1L), merger[f64, +], \
    |b, i, back| merge(b, peek($a, $b - back * $d))))";

/// The rows that count for each row.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// Their number.
    pub len: usize,
    /// A result is missing if fewer of them have a value.
    pub least: usize,
    /// Whether the row is in their middle, and not their last.
    pub is_centered: bool,
}

impl Window {
    /// How many of them come after the row.
    fn lead(self) -> usize {
        if self.is_centered { self.len.saturating_sub(1) / 2 } else { 0 }
    }
}

/// Whether pandas takes differences of these integers as `f32`.
pub fn is_short(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::I8 | Scalar::I16)
}

impl Column {
    /// Each row gets the value from `periods` rows before it, or else a missing one.
    pub fn shift(&self, periods: i64) -> Result<Column> {
        if periods == 0 {
            return Ok(self.clone());
        }
        let (earlier, is_inside) = self.with_room_for_missing()?.earlier(periods)?;
        earlier.only_where(&is_inside)
    }

    /// The same with a value, which its type must hold, in place of the missing ones.
    pub fn shift_filling(&self, periods: i64, filler: &Value) -> Result<Column> {
        let own = self.readable()?.decided()?;
        let filler = filler
            .as_column()
            .map_or_else(|| filler.held_by(&own.rows, &own.ty), |it| Ok(it.clone()))?;
        let (earlier, is_inside) = own.earlier(periods)?;
        earlier.replaced_unless(&is_inside, &filler.into())
    }

    /// The values from `periods` rows before, and whether there is such a row.
    pub(crate) fn earlier(&self, periods: i64) -> Result<(Column, Expr)> {
        let rank = formula!("$a - $b", self.rows.rank(), Expr::literal(periods));
        let is_inside = formula!("u64($a) < u64($b)", rank, self.rows.count());
        Ok((self.moved(&self.rows, &self.rows.address_of_rank(&rank))?, is_inside))
    }

    /// Each value less the one `periods` rows before it.
    pub fn diff(&self, periods: i64) -> Result<Column> {
        let own = self.decided()?;
        match (own.ty.numeric(), own.ty.backing) {
            // These are subtracted before they become floats, and so wrap.
            (Some(scalar), Backing::NumPy) if scalar.is_integer() && !is_short(scalar) => {
                let (earlier, is_inside) = own.earlier(periods)?;
                own.apply("subtract", earlier)?.with_room_for_missing()?.only_where(&is_inside)
            }
            _ => own.less_earlier(|column| column.shift(periods)),
        }
    }

    pub(crate) fn less_earlier(
        &self,
        shifted: impl Fn(&Column) -> Result<Column>,
    ) -> Result<Column> {
        let own = self.decided()?;
        let own = match (own.ty.numeric(), own.ty.backing) {
            (Some(Scalar::Bool), Backing::NumPy) => return own.refuse("`diff`"),
            (Some(scalar), Backing::NumPy) if is_short(scalar) => own.as_floats(Scalar::F32)?,
            _ => own.with_room_for_missing()?,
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
            Some(Scalar::Bool) if own.ty.backing == Backing::Arrow => {
                return own.refuse("`cumsum`");
            }
            Some(scalar) => wide(scalar),
            None => return own.refuse("`cumsum`"),
        };
        let terms = own.rows.vector(&own.value_or(&own.zero()));
        let sums = Shared::new(Id::of(("cumsum", &terms)), terms.depth, move |planner| {
            Ok(Array::from_object(planner.evaluated(&terms)?)?.cumsum(Some(0))?.to_object()?)
        });
        let value = Expr::read(&sums.kept(), &own.rows.rank());
        let sums = Column::new(&own.rows, Type::number(scalar, own.ty.backing), value, None)?
            .missing_like(&own)?;
        let (Some(narrow), Backing::Arrow) =
            (own.ty.numeric().filter(|it| it.is_integer()), own.ty.backing)
        else {
            return Ok(sums);
        };
        // A sum that has wrapped lies on the wrong side of the one before it.
        let has_wrapped =
            formula!(format!("($a < $a - {scalar}($b)) != (f64($b) < 0.0)"), sums.value, own.value);
        let has_wrapped = (narrow == scalar).then(|| has_wrapped.and(own.present()));
        match sums.has_row(has_wrapped)? || !sums.fits(narrow)? {
            true => own.refuse("an overflow in `cumsum`"),
            false => sums.mapped(|array| array.cast(narrow.into())),
        }
    }

    /// The sums, or the means, of the finite values in each row's window.
    pub fn rolling(&self, window: Window, is_mean: bool) -> Result<Column> {
        let (Window { len: window, least, .. }, lead) = (window, window.lead() as i64);
        let own = self.decided()?;
        if own.ty.numeric().is_none() || window == 0 || least > window || window > 1 << 40 {
            return own.refuse("this window");
        }
        let value = formula!("f64($a)", own.value);
        let is_finite = formula!("abs($a) <= 1.7976931348623157e308", value).and(own.valid.clone());
        let last = formula!("$a + $b", own.rows.rank(), Expr::literal(lead));
        let ends = Rows::counted(formula!("$a + $b", own.rows.count(), Expr::literal(lead)), 0.0);
        let [sum, count] =
            [is_finite.select(&value, &formula!("0.0")), formula!("f64($a)", is_finite)]
                .map(|term| window_sum(&own.rows.vector(&term), &ends, &last, window as i64, 1));
        let result = if is_mean { formula!("$a / $b", sum, count) } else { sum };
        let is_enough = formula!("$a >= $b", count, Expr::literal(least as f64));
        Column::plain(&own.rows, Scalar::F64, result)?.only_where(&is_enough)
    }
}

/// The sum of `count` terms, from position `last` backward in steps of `stride`. `ends` has a row for
/// each position at which a window may end.
fn window_sum(terms: &Shared, ends: &Rows, last: &Expr, count: i64, stride: i64) -> Expr {
    let direct = |last: &Expr, count: i64| {
        formula!(WINDOW, Expr::shared(terms), last, Expr::literal(count), Expr::literal(stride))
    };
    if count <= 2 * BLOCK {
        return direct(last, count);
    }
    let blocks = ends.vector(&direct(&Expr::position(0), BLOCK));
    let rest = formula!("$a - $b", last, Expr::literal(count / BLOCK * BLOCK * stride));
    let whole = window_sum(&blocks, ends, last, count / BLOCK, stride * BLOCK);
    formula!("$a + $b", whole, direct(&rest, count % BLOCK))
}
