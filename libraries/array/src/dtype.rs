//! The types of elements, and how NumPy 2 promotes them.

use std::fmt;

use weld::{Literal, Scalar};

use crate::{Array, Error, Result};

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    /// A boolean, an integer or a float.
    Number(Scalar),
    /// An `i64` that counts units since 1970. Its least value is *not a time*.
    DateTime(TimeUnit),
    /// An `i64` that counts units, with the same *not a time*.
    TimeDelta(TimeUnit),
}

/// The units of time whose length is fixed, the longest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it")]
pub enum TimeUnit {
    Week,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
}

impl TimeUnit {
    /// All of them, with NumPy's names.
    pub const ALL: [(TimeUnit, &'static str); 8] = {
        use TimeUnit::*;
        [
            (Week, "W"),
            (Day, "D"),
            (Hour, "h"),
            (Minute, "m"),
            (Second, "s"),
            (Millisecond, "ms"),
            (Microsecond, "us"),
            (Nanosecond, "ns"),
        ]
    };

    /// How many of a unit that is no longer make one of this.
    pub fn counted_in(self, finer: TimeUnit) -> i64 {
        const IN_THE_NEXT: [i64; 7] = [7, 24, 60, 60, 1000, 1000, 1000];
        IN_THE_NEXT[self as usize..finer as usize].iter().product()
    }
}

impl DType {
    /// How an element is stored.
    pub fn scalar(self) -> Scalar {
        match self {
            DType::Number(scalar) => scalar,
            DType::DateTime(_) | DType::TimeDelta(_) => Scalar::I64,
        }
    }

    pub(crate) fn number(self) -> Result<Scalar> {
        match self {
            DType::Number(scalar) => Ok(scalar),
            _ => Err(Error::unsupported(format_args!("this operation on {self}"))),
        }
    }

    /// The unit, if they are times.
    pub fn unit(self) -> Option<TimeUnit> {
        match self {
            DType::Number(_) => None,
            DType::DateTime(unit) | DType::TimeDelta(unit) => Some(unit),
        }
    }

    /// Whether each of its values is one of `to`.
    pub fn casts_exactly(self, to: DType) -> bool {
        self == to
            || matches!((self, to), (DType::Number(from), DType::Number(to)) if holds(to, from))
    }

    /// Whether NumPy's `same_kind` rule, which `out=` and `+=` follow, allows the cast.
    pub fn casts_within_kind(self, to: DType) -> bool {
        let rank = |scalar: Scalar| match scalar {
            Scalar::Bool => 0,
            _ if scalar.is_float() => 3,
            _ => 1 + u8::from(scalar.is_signed()),
        };
        match (self, to) {
            (DType::Number(from), DType::Number(to)) => rank(from) <= rank(to),
            _ => self == to,
        }
    }
}

impl From<Scalar> for DType {
    fn from(scalar: Scalar) -> DType {
        DType::Number(scalar)
    }
}

/// NumPy's name.
impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |unit: TimeUnit| TimeUnit::ALL[unit as usize].1;
        let bits = 8 * self.scalar().size();
        match *self {
            DType::Number(Scalar::Bool) => f.write_str("bool"),
            DType::Number(scalar) if scalar.is_float() => write!(f, "float{bits}"),
            DType::Number(scalar) if scalar.is_signed() => write!(f, "int{bits}"),
            DType::Number(_) => write!(f, "uint{bits}"),
            DType::DateTime(unit) => write!(f, "datetime64[{}]", name(unit)),
            DType::TimeDelta(unit) => write!(f, "timedelta64[{}]", name(unit)),
        }
    }
}

/// An array, or a *weak* number. Like Python's numbers, that takes the type of the other operands.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Operand {
    Array(Array),
    Int(i128),
    Float(f64),
}

impl From<Array> for Operand {
    fn from(array: Array) -> Operand {
        Operand::Array(array)
    }
}

impl From<&Array> for Operand {
    fn from(array: &Array) -> Operand {
        Operand::Array(array.clone())
    }
}

impl From<i64> for Operand {
    fn from(number: i64) -> Operand {
        Operand::Int(number.into())
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Operand {
        Operand::Float(number)
    }
}

impl Operand {
    /// The array, unless it is weak.
    pub fn as_array(&self) -> Option<&Array> {
        match self {
            Operand::Array(array) => Some(array),
            _ => None,
        }
    }

    /// As an array of this type. A weak number must fit it.
    pub fn to_array(&self, to: DType) -> Result<Array> {
        let literal = match (self, to) {
            (Operand::Array(array), _) => return array.cast(to),
            // By way of a double, as Python's integers go.
            (&Operand::Int(number), DType::Number(to)) if to.is_float() => {
                Literal::float(to, number as f64)
            }
            (&Operand::Float(number), DType::Number(to)) if to.is_float() => {
                Literal::float(to, number)
            }
            (&Operand::Int(number), DType::Number(Scalar::Bool)) => (number != 0).into(),
            (&Operand::Float(number), DType::Number(Scalar::Bool)) => (number != 0.0).into(),
            (&Operand::Int(number), DType::Number(to)) => {
                let literal = Literal::from_bits(to, number as u64);
                if literal.as_integer() != Some(number) {
                    return Err(Error::Invalid(format!(
                        "{number} does not fit {}",
                        DType::from(to)
                    )));
                }
                literal
            }
            (&Operand::Float(number), DType::Number(_)) if number.abs() < i64::MAX as f64 => {
                return Operand::Int(number as i128).to_array(to);
            }
            _ => return Err(Error::unsupported(format_args!("this number as {to}"))),
        };
        Ok(Array::scalar(literal))
    }

    /// The value of a number that is known now.
    pub(crate) fn as_constant(&self) -> Option<f64> {
        match self {
            &Operand::Int(number) => Some(number as f64),
            &Operand::Float(number) => Some(number),
            Operand::Array(array) => {
                let literal = array.as_literal().filter(|_| array.rank() == 0)?;
                literal.as_float().or(literal.as_integer().map(|number| number as f64))
            }
        }
    }
}

/// The type in which operands meet.
pub fn common_type(operands: &[Operand]) -> Result<Scalar> {
    let mut common = Scalar::Bool;
    for array in operands.iter().filter_map(Operand::as_array) {
        common = promote(common, array.dtype().number()?);
    }
    Ok(operands.iter().fold(common, |common, operand| match operand {
        Operand::Int(_) if common == Scalar::Bool => Scalar::I64,
        Operand::Float(_) if !common.is_float() => Scalar::F64,
        _ => common,
    }))
}

/// The least type that holds both, or else `f64`.
pub fn promote(a: Scalar, b: Scalar) -> Scalar {
    use Scalar::*;
    let holds_both = |&to: &Scalar| holds(to, a) && holds(to, b);
    [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F32].into_iter().find(holds_both).unwrap_or(F64)
}

/// Whether every value of `from` is one of `to`.
pub fn holds(to: Scalar, from: Scalar) -> bool {
    match (to, from) {
        _ if to == from || from == Scalar::Bool => true,
        _ if from.is_float() && !to.is_float() => false,
        _ if from.is_signed() && !to.is_signed() && !to.is_float() => false,
        _ => to.size() > from.size(),
    }
}
