//! Replacing some values by others.

use weld::Scalar;
use weld_array::promote;

use crate::plan::{Expr, formula};
use crate::value::by_numpy;
use crate::{Backing, Column, Comparison, Result, Type, Value};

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
        let mut clipped = self.ordered()?.decided()?.into_owned();
        for (bound, beyond) in [(least, Comparison::Less), (most, Comparison::Greater)] {
            let Some(bound) = bound.filter(|bound| !bound.is_missing()) else { continue };
            clipped = clipped.replaced_where(&self.compare(beyond, bound.clone())?, bound)?;
        }
        Ok(clipped)
    }

    pub(crate) fn replaced_unless(&self, keeps: &Expr, other: &Value) -> Result<Column> {
        if other.is_missing() {
            return self.readable()?.only_where(keeps);
        }
        let own = self.readable()?.decided()?;
        let is_column = other.as_column().is_some();
        let is_integer = own.ty.numeric().is_some_and(Scalar::is_integer);
        let other = match *other {
            Value::Column(ref other) => {
                other.check_rows(&self.rows)?;
                other.decided()?.into_owned()
            }
            Value::Float(number) if is_integer && number.fract() == 0.0 => {
                Value::Int(number as i128).held_by(&self.rows, &own.ty)?
            }
            Value::Float(_) if is_integer && own.ty.backing == Backing::NumPy => {
                other.to_column(&self.rows)?
            }
            _ => other.held_by(&self.rows, &own.ty)?,
        };
        let (Some(scalar), Some(theirs), true) =
            (own.ty.numeric(), other.ty.numeric(), own.ty.is_number() && other.ty.is_number())
        else {
            return own.interleaved(keeps, &other);
        };
        if own.ty.backing != Backing::NumPy {
            let backing = other.ty.backing.max(Backing::Masked);
            let put = other.retyped(Type::number(theirs, backing))?.only_where(&keeps.not())?;
            return own
                .interleaved(keeps, &if own.ty == other.ty { other } else { put.cast(&own.ty)? });
        }
        if other.ty.backing != Backing::NumPy {
            return own.interleaved(keeps, &other);
        }
        // pandas widens the type only if it replaces something, and looks at the values in some cases.
        let looks =
            scalar.is_float() || theirs.is_float() || (theirs.is_signed() && !scalar.is_signed());
        let common = promote(scalar, theirs);
        let stays = common == scalar
            || !own.has_row(keeps.not())?
            || (is_column
                && looks
                && (scalar.is_float() || !other.has_missing()?)
                && other.fits(scalar)?);
        let as_result =
            |it: &Column| it.mapped(|array| array.cast(if stays { scalar } else { common }.into()));
        as_result(&own)?.interleaved(keeps, &as_result(&other)?)
    }

    /// Its own values where `keeps` holds, and elsewhere those of a column of the same type.
    fn interleaved(&self, keeps: &Expr, other: &Column) -> Result<Column> {
        if self.ty != other.ty {
            return self.refuse(format_args!("putting {} in a column", other.ty));
        }
        let valid = (self.valid.is_some() || other.valid.is_some()).then(|| {
            let [own, other] =
                [self, other].map(|it| it.valid.clone().unwrap_or_else(|| formula!("true")));
            keeps.select(&own, &other)
        });
        Column::new(&self.rows, self.ty.clone(), keeps.select(&self.value, &other.value), valid)
    }

    /// Its values where `mask` is true, in the type that they would have beside missing ones.
    pub fn placed_where(&self, mask: &Column) -> Result<Column> {
        self.with_room_for_missing()?.kept_where(mask, Value::Missing)
    }

    /// With the second value of each pair in place of the first. Its type must hold them all.
    pub fn substituted(&self, pairs: &[[Value; 2]]) -> Result<Column> {
        let own = self.readable()?.decided()?;
        pairs.iter().try_fold(own.clone().into_owned(), |result, [old, new]| {
            // pandas may round a value that the type does not hold.
            old.held_by(&own.rows, &own.ty)?;
            let keeps = own.is_among(std::slice::from_ref(old))?.value.not();
            match new.is_missing() {
                true => result.only_where(&keeps),
                false => result
                    .decided()?
                    .interleaved(&keeps, &new.held_by(&own.rows, result.decided()?.ty())?),
            }
        })
    }

    /// NumPy's `select`: the choice beside the first mask that is true, or else `default`.
    pub fn select(choices: &[(Column, Value)], default: &Value) -> Result<Column> {
        let Some((first, _)) = choices.first() else {
            return crate::error::unsupported("a choice of nothing");
        };
        let values = choices.iter().map(|choice| &choice.1).chain([default]);
        let values = values.map(|value| first.as_in_numpy(value)).collect::<Result<Vec<_>>>()?;
        let mut common = Scalar::Bool;
        for column in values.iter().filter_map(Value::as_column) {
            common =
                promote(common, column.ty.numeric().map_or_else(|| column.refuse("`select`"), Ok)?);
        }
        let ty = Type::number(
            values.iter().fold(common, |common, value| match value {
                Value::Int(_) if common == Scalar::Bool => Scalar::I64,
                Value::Float(_) if !common.is_float() => Scalar::F64,
                _ => common,
            }),
            Backing::NumPy,
        );
        let held = |value: &Value| match value {
            Value::Column(column) => column.cast(&ty),
            // NumPy raises.
            Value::Int(_) if common.is_integer() && !common.is_signed() => {
                first.refuse("this choice by a mask")
            }
            other => other.held_by(&first.rows, &ty),
        };
        let otherwise = held(&values[choices.len()])?;
        choices.iter().zip(&values).rev().try_fold(otherwise, |otherwise, ((mask, _), value)| {
            mask.check_rows(&first.rows)?;
            held(value)?.interleaved(&mask.unmasked()?.truth()?, &otherwise)
        })
    }

    /// An operand beside this mask, as NumPy's functions get it.
    fn as_in_numpy(&self, value: &Value) -> Result<Value> {
        match value {
            Value::Column(column) => {
                column.check_rows(&self.rows)?;
                Ok(Value::Column(column.unmasked()?.decided()?.into_owned()))
            }
            Value::Time(..) => self.refuse("a choice of times by a mask"),
            Value::Lazy(_) => value.to_column(&self.rows).map(Value::Column),
            other => Ok(other.clone()),
        }
    }

    /// `yes` where it is true and `no` elsewhere, by the rules of NumPy's `where`.
    pub fn choose(&self, yes: &Value, no: &Value) -> Result<Column> {
        let [mask, yes, no] = [&self.into(), yes, no].map(|value| self.as_in_numpy(value));
        let (dtype, value) = by_numpy(&[&mask?, &yes?, &no?], |operands| {
            operands[0]
                .as_array()
                .expect("a column")
                .choose(operands[1].clone(), operands[2].clone())
        })?;
        Column::new(&self.rows, Type::number(dtype, Backing::NumPy), value, None)
    }
}
