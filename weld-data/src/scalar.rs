//! Scalar types, their values, and the operators that builders combine them with.

use std::fmt;

/// A `bool`, integer or float type.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

impl Scalar {
    pub const ALL: [Scalar; 11] = {
        use Scalar::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64]
    };

    pub fn name(self) -> &'static str {
        ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"][self as usize]
    }

    /// The size in bytes, which is also the alignment.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Scalar::Bool | Scalar::I8 | Scalar::U8 => 1,
            Scalar::I16 | Scalar::U16 => 2,
            Scalar::I32 | Scalar::U32 | Scalar::F32 => 4,
            Scalar::I64 | Scalar::U64 | Scalar::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::F32 | Scalar::F64)
    }

    pub fn is_integer(self) -> bool {
        self != Scalar::Bool && !self.is_float()
    }

    /// Whether this is a signed integer type.
    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
    }

    /// The least value: minus infinity for a float.
    pub fn least(self) -> Literal {
        match self {
            _ if self.is_float() => Literal::float(self, f64::NEG_INFINITY),
            _ if self.is_signed() => Literal::from_bits(self, 1 << (8 * self.size() - 1)),
            _ => Literal::from_bits(self, 0),
        }
    }

    /// The greatest value: infinity for a float.
    pub fn greatest(self) -> Literal {
        if self.is_float() {
            Literal::float(self, f64::INFINITY)
        } else {
            Literal::from_bits(self, !self.least().bits)
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A scalar value. Two are equal if their types and bits are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Literal {
    scalar: Scalar,
    bits: u64,
}

impl Literal {
    /// Keeps as many low bits as the type has.
    #[inline]
    pub fn from_bits(scalar: Scalar, bits: u64) -> Literal {
        let mask = if scalar == Scalar::Bool { 1 } else { u64::MAX >> (64 - 8 * scalar.size()) };
        Literal { scalar, bits: bits & mask }
    }

    /// The number `value` in any type. Integers wrap and floats round.
    pub fn number(scalar: Scalar, value: i64) -> Literal {
        match scalar {
            Scalar::F32 => (value as f32).into(),
            Scalar::F64 => (value as f64).into(),
            _ => Literal::from_bits(scalar, value as u64),
        }
    }

    /// `value` rounded to the float type `scalar`.
    pub fn float(scalar: Scalar, value: f64) -> Literal {
        debug_assert!(scalar.is_float());
        if scalar == Scalar::F32 { (value as f32).into() } else { value.into() }
    }

    #[inline]
    pub fn scalar(self) -> Scalar {
        self.scalar
    }

    /// The bits as they lie in memory, zero-extended.
    #[inline]
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The value of an integer or a `bool`.
    #[inline]
    pub fn as_integer(self) -> Option<i128> {
        let spare = 64 - 8 * self.scalar.size();
        match self.scalar {
            scalar if scalar.is_float() => None,
            scalar if scalar.is_signed() => Some((((self.bits << spare) as i64) >> spare).into()),
            _ => Some(self.bits.into()),
        }
    }

    /// The value of a float.
    #[inline]
    pub fn as_float(self) -> Option<f64> {
        match self.scalar {
            Scalar::F32 => Some(f32::from_bits(self.bits as u32).into()),
            Scalar::F64 => Some(f64::from_bits(self.bits)),
            _ => None,
        }
    }

    /// The form in which a dictionary stores a key: one NaN, and no negative zero.
    #[inline]
    pub fn as_key(self) -> Literal {
        match self.as_float() {
            Some(value) if value.is_nan() => Literal::float(self.scalar, f64::NAN),
            Some(0.0) => Literal::from_bits(self.scalar, 0),
            _ => self,
        }
    }
}

macro_rules! literal_from {
    ($($native:ty => $scalar:ident $(by $to_bits:ident)?),*) => {$(
        impl From<$native> for Literal {
            fn from(value: $native) -> Literal {
                Literal::from_bits(Scalar::$scalar, value $(.$to_bits())? as u64)
            }
        }
    )*};
}

literal_from!(bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16,
    u32 => U32, u64 => U64, f32 => F32 by to_bits, f64 => F64 by to_bits);

/// The bare value, without a type suffix.
impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.scalar, self.as_integer()) {
            (Scalar::Bool, _) => write!(f, "{}", self.bits != 0),
            (_, Some(integer)) => write!(f, "{integer}"),
            (Scalar::F32, _) => write!(f, "{:?}", f32::from_bits(self.bits as u32)),
            _ => write!(f, "{:?}", f64::from_bits(self.bits)),
        }
    }
}

impl fmt::Debug for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({self})", self.scalar)
    }
}

/// How a merging builder combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum MergeOp {
    Add,
    Mul,
    Min,
    Max,
    /// `Add`, and in a merger `@(accurate: true)`: the error of a float sum does not grow with its
    /// length.
    AccurateAdd,
}

impl MergeOp {
    pub fn identity(self, scalar: Scalar) -> Literal {
        match self {
            MergeOp::Add | MergeOp::AccurateAdd => Literal::number(scalar, 0),
            MergeOp::Mul => Literal::number(scalar, 1),
            MergeOp::Min => scalar.greatest(),
            MergeOp::Max => scalar.least(),
        }
    }

    /// What changes nothing when it is combined with a value. For a float sum that is the negative
    /// zero, since adding the positive one would lose the sign of a zero.
    pub fn neutral(self, scalar: Scalar) -> Literal {
        if matches!(self, MergeOp::Add | MergeOp::AccurateAdd) && scalar.is_float() {
            Literal::float(scalar, -0.0)
        } else {
            self.identity(scalar)
        }
    }
}

impl fmt::Display for MergeOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["+", "*", "min", "max", "+"][*self as usize])
    }
}
