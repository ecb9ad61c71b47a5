//! Converting types.

use weld::Scalar;
use weld_array::DType;

use crate::plan::{Expr, Question, formula};
use crate::{Backing, Column, Kind, Result, Type};

impl Column {
    /// Its values as another type: pandas' `astype`. It is refused where that raises or loses digits
    /// in a nullable column.
    pub fn cast(&self, to: &Type) -> Result<Column> {
        let own = self.readable()?.decided()?;
        let refusal = || own.refuse(format_args!("making {to}"));
        let (from, scalar) = match (&own.ty.kind, &to.kind) {
            _ if own.ty == *to => return Ok(own.into_owned()),
            (Kind::Text { .. }, Kind::Text { .. }) => {
                return Column::new(&own.rows, to.clone(), own.value.clone(), own.valid.clone());
            }
            (Kind::Zoned { .. }, Kind::Zoned { .. }) if own.ty.in_utc() == to.in_utc() => {
                return own.retyped(to.clone());
            }
            (&Kind::Number(DType::Number(from)), &Kind::Number(DType::Number(to))) => (from, to),
            _ => return refusal(),
        };
        let converted = own.mapped(|array| array.cast(scalar.into()))?.value;
        let (present, is_plain) = (own.present(), own.ty.backing == Backing::NumPy);
        let is_exact = DType::from(from).casts_exactly(scalar.into());
        let fails = match to.backing {
            Backing::NumPy if scalar.is_float() => None,
            Backing::NumPy if from.is_float() && scalar.is_integer() => {
                let least = if scalar.is_signed() { "-1e300" } else { "0.0" };
                let is_odd =
                    formula!(format!("!((f64($a) >= {least}) & (f64($a) < 1e300))"), own.value);
                Some(is_odd.or(own.valid.as_ref().map(Expr::not)))
            }
            Backing::NumPy if own.ty.backing == Backing::Arrow && !is_exact => return refusal(),
            Backing::NumPy => own.valid.as_ref().map(Expr::not),
            _ if is_exact || (scalar.is_float() && to.backing == Backing::Masked) => None,
            _ if from.is_float() && scalar.is_float() && own.ty.backing == Backing::Arrow => None,
            _ if scalar == Scalar::Bool || (from.is_float() && scalar.is_float()) => {
                return refusal();
            }
            _ => {
                let differs = "(f64($a) != f64($b)) | (abs(f64($a)) >= 9007199254740992.0)";
                Some(formula!(differs, own.value, converted).and(present.clone()))
            }
        };
        if fails.map_or(Ok(false), |fails| Question::new(&own.rows, fails).ask())? {
            return refusal();
        }
        match to.backing {
            Backing::NumPy if scalar.is_float() && !is_plain => {
                Column::plain(&own.rows, scalar, converted)?.missing_like(&own)
            }
            Backing::NumPy => Column::plain(&own.rows, scalar, converted),
            _ => Column::new(&own.rows, to.clone(), converted, present),
        }
    }

    /// Integers as a narrower type if all fit it, and else as they are.
    pub(crate) fn narrowed_if_all_fit(&self, to: Scalar) -> Result<Column> {
        match self.fits(to)? {
            true => self.mapped(|array| array.cast(to.into())),
            false => Ok(self.clone()),
        }
    }

    /// Whether another type holds each of its numbers.
    pub(crate) fn fits(&self, to: Scalar) -> Result<bool> {
        let own = self.ty.numeric().expect("they are numbers");
        if DType::from(own).casts_exactly(to.into()) {
            return Ok(true);
        }
        let text = format!("({own}({to}($a)) != $a) | (f64({to}($a)) != f64($a))");
        Ok(!self.has_row(formula!(text, self.value).and(self.present()))?)
    }
}
