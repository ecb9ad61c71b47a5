//! Replacing some values by others, and converting types.

use weld::Scalar;
use weld_array::DType;

use crate::plan::{Expr, Question, formula};
use crate::value::by_numpy;
use crate::{Backing, Column, Comparison, Kind, Result, Type, Value};

impl Column {
    /// Its own values where `mask` is true, and `other` elsewhere: pandas' `where`.
    pub fn kept_where(&self, mask: &Column, other: impl Into<Value>) -> Result<Column> {
        mask.check_rows(&self.rows)?;
        self.replaced_unless(&mask.truth()?, &other.into())
    }

    /// `other` where `mask` is true, and its own values elsewhere.
    pub fn replaced_where(&self, mask: &Column, other: impl Into<Value>) -> Result<Column> {
        mask.check_rows(&self.rows)?;
        self.replaced_unless(&mask.truth()?.not(), &other.into())
    }

    /// With `other` for each missing value.
    pub fn fill_missing(&self, other: impl Into<Value>) -> Result<Column> {
        let (own, other) = (self.readable()?.decided()?, other.into());
        match own.present() {
            _ if other.is_missing() => own.refuse("filling with a missing value"),
            Some(present) => own.replaced_unless(&present, &other),
            // Even so, pandas refuses a value that a nullable type cannot hold.
            None if own.ty.backing == Backing::NumPy && !own.ty.is_text() => Ok(own.into_owned()),
            None => own.replaced_unless(&formula!("true"), &other),
        }
    }

    /// Raised to `least`, and lowered to `most`.
    pub fn clip(&self, least: Option<Value>, most: Option<Value>) -> Result<Column> {
        let as_number = |bound: &Option<Value>| match *bound {
            Some(Value::Int(number)) => Some(number as f64),
            Some(Value::Float(number)) => Some(number),
            _ => None,
        };
        let is_ordered = as_number(&least).zip(as_number(&most)).map(|(least, most)| least <= most);
        let are_lazy = [&least, &most].iter().any(|bound| matches!(bound, Some(Value::Lazy(_))));
        match (&least, &most, is_ordered) {
            (Some(_), Some(_), _) if are_lazy => {
                return Err(crate::Error::NeedsValues("the order of the bounds counts"));
            }
            (Some(_), Some(_), None | Some(false)) => {
                return self.refuse("clipping to these bounds");
            }
            _ => {}
        }
        let mut clipped = self.decided()?.into_owned();
        for (bound, beyond) in [(least, Comparison::Less), (most, Comparison::Greater)] {
            let Some(bound) = bound.filter(|bound| !bound.is_missing()) else { continue };
            clipped = clipped.replaced_where(&self.compare(beyond, bound.clone())?, bound)?;
        }
        Ok(clipped)
    }

    fn replaced_unless(&self, keeps: &Expr, other: &Value) -> Result<Column> {
        if other.is_missing() {
            return self.readable()?.only_where(keeps);
        }
        let own = self.readable()?.decided()?;
        let is_plain_integer =
            own.ty.backing == Backing::NumPy && own.ty.numeric().is_some_and(Scalar::is_integer);
        let other = match other {
            Value::Column(other) => {
                other.check_rows(&self.rows)?;
                let other = other.decided()?;
                let is_held = own.ty.backing == other.ty.backing
                    && (own.ty.numeric().zip(other.ty.numeric())).is_some_and(|(own, other)| {
                        other != Scalar::Bool && DType::from(other).casts_exactly(own.into())
                    });
                match own.ty == other.ty {
                    true => other.into_owned(),
                    false if is_held => other.cast(&own.ty)?,
                    false => return own.refuse(format_args!("putting {} in a column", other.ty)),
                }
            }
            &Value::Float(number) if is_plain_integer && number.fract() == 0.0 => {
                Value::Int(number as i128).held_by(&self.rows, &own.ty)?
            }
            // Integers stay so if nothing is replaced.
            Value::Float(_) if is_plain_integer => {
                return match Question::new(&self.rows, keeps.not()).ask()? {
                    true => own
                        .cast(&Type::number(Scalar::F64, Backing::NumPy))?
                        .replaced_unless(keeps, other),
                    false => Ok(own.into_owned()),
                };
            }
            scalar => scalar.held_by(&self.rows, &own.ty)?,
        };
        let truth = formula!("true");
        let valid = (own.valid.is_some() || other.valid.is_some()).then(|| {
            keeps.select(
                own.valid.as_ref().unwrap_or(&truth),
                other.valid.as_ref().unwrap_or(&truth),
            )
        });
        Column::new(&self.rows, own.ty.clone(), keeps.select(&own.value, &other.value), valid)
    }

    /// `yes` where it is true and `no` elsewhere, by the rules of NumPy's `where`.
    pub fn choose(&self, yes: &Value, no: &Value) -> Result<Column> {
        let as_in_numpy = |value: &Value| match value {
            Value::Column(column) if column.ty.backing != Backing::NumPy => {
                column.refuse("NumPy's `where`")
            }
            Value::Column(column) => {
                column.check_rows(&self.rows)?;
                Ok(Value::Column(column.decided()?.into_owned()))
            }
            Value::Time(..) => self.refuse("a choice of times by a mask"),
            Value::Lazy(_) => value.to_column(&self.rows).map(Value::Column),
            other => Ok(other.clone()),
        };
        let [mask, yes, no] = [&self.into(), yes, no].map(as_in_numpy);
        let (dtype, value) = by_numpy(&[&mask?, &yes?, &no?], |operands| {
            operands[0]
                .as_array()
                .expect("a column")
                .choose(operands[1].clone(), operands[2].clone())
        })?;
        Column::new(&self.rows, Type::number(dtype, Backing::NumPy), value, None)
    }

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
            _ if scalar == Scalar::Bool
                || from.is_float() == scalar.is_float() && from.is_float() =>
            {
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
}
