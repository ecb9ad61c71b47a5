//! The types of columns, and their labels.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use weld::Scalar;
use weld_array::{DType, TimeUnit, promote};

use crate::Result;
use crate::error::unsupported;

/// What a column holds, and how it marks a missing value.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "their types say it")]
pub struct Type {
    pub kind: Kind,
    pub backing: Backing,
}

/// What a column holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// Booleans, numbers or times.
    Number(DType),
    /// Moments in a time zone, which are counted in UTC. So is a [`Value`](crate::Value) beside them.
    #[expect(missing_docs, reason = "the names say it")]
    Zoned { unit: TimeUnit, zone: Host },
    /// UTF-8, behind Arrow's offsets of 64 bits or of 32.
    #[expect(missing_docs, reason = "the name says it")]
    Text { is_large: bool },
    /// Codes from 0 below `count`, or -1 for a missing value. `categories` is what they stand for.
    #[expect(missing_docs, reason = "the names say it")]
    Category { count: usize, is_ordered: bool, categories: Host },
    /// Positions in an array that Weld cannot read, or -1 for a missing value. It is only moved.
    Opaque(Host),
}

/// Each has its own rules for missing values, and its results have it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backing {
    /// NaN or *not a time*. Integers become floats to hold one, and a comparison with it is false.
    /// pandas' `str` is the text of this backing.
    NumPy,
    /// A mask beside the values, as in pandas' `Int64`, `boolean` and `string`.
    Masked,
    /// Arrow's nulls. Integers do not wrap.
    Arrow,
}

/// Something of the caller's, which comes back in the results.
#[derive(Clone)]
pub struct Host {
    key: usize,
    value: Arc<dyn Any + Send + Sync>,
}

impl Host {
    /// Two with the same key are equal.
    pub fn new(key: usize, value: impl Any + Send + Sync) -> Host {
        Host { key, value: Arc::new(value) }
    }

    /// The value, if it is a `T`.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.value.downcast_ref()
    }
}

impl PartialEq for Host {
    fn eq(&self, other: &Host) -> bool {
        self.key == other.key
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Host")
    }
}

impl Type {
    /// Booleans, numbers or times.
    pub fn number(dtype: impl Into<DType>, backing: Backing) -> Type {
        Type { kind: Kind::Number(dtype.into()), backing }
    }

    /// Its type in NumPy, unless it is text, a category or opaque.
    pub fn dtype(&self) -> Option<DType> {
        if let Kind::Number(dtype) = self.kind { Some(dtype) } else { None }
    }

    /// Its scalar if it holds booleans or numbers.
    pub fn numeric(&self) -> Option<Scalar> {
        if let Kind::Number(DType::Number(scalar)) = self.kind { Some(scalar) } else { None }
    }

    /// Whether it holds moments or durations.
    pub fn is_time(&self) -> bool {
        matches!(self.kind, Kind::Number(DType::DateTime(_) | DType::TimeDelta(_)))
    }

    /// Whether it holds text.
    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text { .. })
    }

    /// Whether it holds numbers other than booleans.
    pub fn is_number(&self) -> bool {
        self.numeric().is_some_and(|scalar| scalar != Scalar::Bool)
    }

    /// Whether it holds floats among which a NaN is not what marks a missing value.
    pub(crate) fn has_own_nan(&self) -> bool {
        self.backing != Backing::NumPy && self.numeric().is_some_and(Scalar::is_float)
    }

    /// Without its time zone, if it has one.
    pub fn in_utc(&self) -> Type {
        match self.kind {
            Kind::Zoned { unit, .. } => Type::number(DType::DateTime(unit), self.backing),
            _ => self.clone(),
        }
    }

    /// The type in which pandas puts values of all these. It is refused where they become objects.
    pub(crate) fn common<'a>(types: impl IntoIterator<Item = &'a Type>) -> Result<Type> {
        let mut types = types.into_iter();
        let Some(first) = types.next() else { return unsupported("a frame without columns") };
        types.try_fold(first.clone(), |common, ty| {
            let backing = common.backing.max(ty.backing);
            let agree = [common.backing, ty.backing]
                .iter()
                .all(|it| [Backing::NumPy, backing].contains(it));
            match (common.numeric(), ty.numeric()) {
                _ if common == *ty => Ok(common),
                (Some(a), Some(b)) if agree && common.is_number() == ty.is_number() => {
                    Ok(Type::number(promote(a, b), backing))
                }
                _ => unsupported(format_args!("mixing {common} and {ty}")),
            }
        })
    }

    /// How a value is stored, unless it is text.
    pub(crate) fn scalar(&self) -> Option<Scalar> {
        Some(match self.kind {
            Kind::Number(dtype) => dtype.scalar(),
            Kind::Text { .. } => return None,
            Kind::Category { count: ..127, .. } => Scalar::I8,
            Kind::Category { count: ..32767, .. } => Scalar::I16,
            Kind::Category { .. } => Scalar::I32,
            Kind::Zoned { .. } | Kind::Opaque(_) => Scalar::I64,
        })
    }

    /// The Weld text of the value that stands for a missing one, if there is such.
    pub(crate) fn sentinel(&self) -> Option<String> {
        let scalar = self.scalar().filter(|_| self.backing == Backing::NumPy)?;
        match self.kind {
            _ if self.in_utc().is_time() => Some("-9223372036854775808L".into()),
            Kind::Number(_) => scalar.is_float().then(|| format!("{scalar}(0.0 / 0.0)")),
            _ => Some(format!("{scalar}(-1)")),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["", "nullable ", "Arrow "][self.backing as usize])?;
        match &self.kind {
            Kind::Number(dtype) => dtype.fmt(f),
            Kind::Zoned { .. } => f.write_str("moments in a time zone"),
            Kind::Text { .. } => f.write_str("text"),
            Kind::Category { .. } => f.write_str("categories"),
            Kind::Opaque(_) => f.write_str("a column of this type"),
        }
    }
}

/// The name of a column, or of a level of an index.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Label {
    None,
    Text(Arc<str>),
    Int(i64),
    /// A column and its aggregate.
    Pair(Arc<(Label, Label)>),
}

impl From<&str> for Label {
    fn from(text: &str) -> Label {
        Label::Text(text.into())
    }
}

impl From<&Label> for Label {
    fn from(label: &Label) -> Label {
        label.clone()
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Label::None => f.write_str("None"),
            Label::Text(text) => f.write_str(text),
            Label::Int(number) => number.fmt(f),
            Label::Pair(pair) => write!(f, "({}, {})", pair.0, pair.1),
        }
    }
}
