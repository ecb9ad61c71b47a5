//! The operands of operations on columns.

use weld::{Literal, Scalar};
use weld_array::{Array, DType, Operand};

use crate::error::unsupported;
use crate::plan::{Expr, Rows, Shared, formula};
use crate::{Backing, Column, Error, Kind, Result, Type};

/// Every integer up to this is a double.
pub const MOST_EXACT: i128 = 1 << 53;

/// A column, or one value for all rows. Like Python's numbers, that takes the type of the column.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Value {
    Column(Column),
    Missing,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    /// A moment or a duration, counted in its own unit.
    Time(DType, i64),
    /// A number that is not known yet: an array of no axes.
    Lazy(Array),
}

macro_rules! values {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Value {
                Value::$variant(value.to_owned().into())
            }
        }
    )*};
}

values!(&Column => Column, bool => Bool, i32 => Int, i64 => Int, f64 => Float, &str => Text);

impl From<Column> for Value {
    fn from(column: Column) -> Value {
        Value::Column(column)
    }
}

impl Value {
    /// The column, unless it is one value.
    pub fn as_column(&self) -> Option<&Column> {
        if let Value::Column(column) = self { Some(column) } else { None }
    }

    /// Whether it is one value, which stands for none.
    pub fn is_missing(&self) -> bool {
        match *self {
            Value::Missing | Value::Time(_, i64::MIN) => true,
            Value::Float(number) => number.is_nan(),
            _ => false,
        }
    }

    /// As a column of the type that it has by itself.
    pub(crate) fn to_column(&self, rows: &Rows) -> Result<Column> {
        let ty = match self {
            Value::Column(column) => return column.check_rows(rows).map(|()| column.clone()),
            Value::Missing => return unsupported("a column of `None`"),
            Value::Bool(_) => Scalar::Bool.into(),
            Value::Int(_) => Scalar::I64.into(),
            Value::Float(_) => Scalar::F64.into(),
            Value::Time(dtype, _) => *dtype,
            Value::Lazy(array) => array.dtype(),
            Value::Text(_) => {
                let kind = Kind::Text { is_large: true };
                return self.held_by(rows, &Type { kind, backing: Backing::NumPy });
            }
        };
        self.held_by(rows, &Type::number(ty, Backing::NumPy))
    }

    /// One value as a column of a type that holds it exactly.
    pub(crate) fn held_by(&self, rows: &Rows, ty: &Type) -> Result<Column> {
        let value = match (self, &ty.kind) {
            (Value::Text(text), Kind::Text { .. }) => Some(Expr::shared(&Shared::text(text))),
            (Value::Lazy(array), &Kind::Number(to)) => {
                let is_exact = array.dtype().casts_exactly(to) && to != Scalar::Bool.into();
                if !is_exact || ty.backing != Backing::NumPy {
                    return Err(Error::NeedsValues("the type depends on a number"));
                }
                Some(Expr::shared(&Shared::of_array(&array.cast(to)?)))
            }
            (_, &Kind::Number(to)) => self.literal(to).map(Expr::literal),
            (_, &Kind::Zoned { unit, .. }) => {
                self.literal(DType::DateTime(unit)).map(Expr::literal)
            }
            _ => None,
        };
        match value {
            Some(value) => Column::new(rows, ty.clone(), value, None),
            None => unsupported(format_args!("this value among {ty}")),
        }
    }

    pub(crate) fn literal(&self, to: DType) -> Option<Literal> {
        let scalar = to.scalar();
        match (self, to) {
            (&Value::Bool(truth), DType::Number(Scalar::Bool)) => Some(truth.into()),
            (&Value::Int(number), DType::Number(_)) if scalar.is_integer() => {
                Some(Literal::from_bits(scalar, number as u64))
                    .filter(|literal| literal.as_integer() == Some(number))
            }
            (&Value::Int(number), DType::Number(_)) if number.abs() <= MOST_EXACT => {
                Value::Float(number as f64).literal(to)
            }
            (&Value::Float(number), DType::Number(_)) if scalar.is_float() => {
                Some(Literal::float(scalar, number))
                    .filter(|literal| number.is_nan() || literal.as_float() == Some(number))
            }
            (&Value::Time(from @ DType::DateTime(_), count), DType::DateTime(_))
            | (&Value::Time(from @ DType::TimeDelta(_), count), DType::TimeDelta(_)) => {
                let nanoseconds = i128::from(count) * i128::from(unit_in_nanoseconds(from));
                let unit = i128::from(unit_in_nanoseconds(to));
                let count = i64::try_from(nanoseconds / unit).ok().filter(|_| count != i64::MIN)?;
                (nanoseconds % unit == 0).then(|| count.into())
            }
            _ => None,
        }
    }
}

pub fn unit_in_nanoseconds(times: DType) -> i64 {
    times.unit().expect("they are times").counted_in(weld_array::TimeUnit::Nanosecond)
}

/// What NumPy's rules make of some operands, which are numbers or times. `work` gets one for each.
pub fn by_numpy(
    values: &[&Value],
    work: impl FnOnce(&[Operand]) -> weld_array::Result<Array>,
) -> Result<(DType, Expr)> {
    let columns = || values.iter().filter_map(|value| value.as_column());
    let widest = columns().filter_map(|column| column.ty.numeric()).max_by_key(|it| it.size());
    let mut inputs = Vec::new();
    for &value in values {
        inputs.push(match value {
            Value::Column(column) => match column.ty.dtype() {
                Some(dtype) => (dtype, column.value.clone()),
                None => return column.refuse("this operation"),
            },
            Value::Lazy(array) => lazy_number(array, widest)?,
            &Value::Bool(truth) => (Scalar::Bool.into(), Expr::literal(truth)),
            &Value::Time(dtype, count) => (dtype, Expr::literal(count)),
            Value::Int(_) | Value::Float(_) => (Scalar::Bool.into(), formula!("false")),
            Value::Missing | Value::Text(_) => return unsupported("this operand"),
        });
    }
    Ok(Array::trace(&inputs, |arrays| {
        let operand = |(value, array): (&&Value, &Array)| match **value {
            Value::Int(number) => Operand::Int(number),
            Value::Float(number) => Operand::Float(number),
            _ => array.into(),
        };
        work(&values.iter().zip(arrays).map(operand).collect::<Vec<_>>())
    })?)
}

/// A lazy number with the type that one of Python's would take beside a column.
fn lazy_number(array: &Array, beside: Option<Scalar>) -> Result<(DType, Expr)> {
    let to = match (array.dtype(), beside) {
        (DType::Number(_), Some(column)) if column.is_float() => column,
        (DType::Number(own), Some(_)) if own.is_float() => Scalar::F64,
        (DType::Number(own), Some(Scalar::I64 | Scalar::Bool)) if own.is_signed() => Scalar::I64,
        _ => return Err(Error::NeedsValues("the type depends on a number")),
    };
    Ok((to.into(), Expr::shared(&Shared::of_array(&array.cast(to.into())?))))
}
