//! The kinds of number, and sets of them.

use std::fmt;

use weld::Scalar;
use weld_array::DType;

/// The Python type of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Kind {
    Bool,
    Int,
    Float,
    Numpy(Scalar),
}

/// The tags below this are Python's own kinds.
pub(crate) const FIRST_NUMPY_TAG: u8 = 3;

impl Kind {
    /// What tells it apart in memory. Of two kinds that may be summed, the sum has the greater.
    pub(crate) const fn tag(self) -> u8 {
        match self {
            Kind::Bool => 0,
            Kind::Int => 1,
            Kind::Float => 2,
            Kind::Numpy(scalar) => FIRST_NUMPY_TAG + scalar as u8,
        }
    }

    pub(crate) fn from_tag(tag: u8) -> Kind {
        match tag.checked_sub(FIRST_NUMPY_TAG) {
            Some(scalar) => Kind::Numpy(Scalar::ALL[scalar as usize]),
            None => [Kind::Bool, Kind::Int, Kind::Float][tag as usize],
        }
    }

    /// How its values are stored.
    pub fn scalar(self) -> Scalar {
        match self {
            Kind::Bool => Scalar::Bool,
            Kind::Int => Scalar::I64,
            Kind::Float => Scalar::F64,
            Kind::Numpy(scalar) => scalar,
        }
    }

    pub(crate) fn is_python(self) -> bool {
        !matches!(self, Kind::Numpy(_))
    }

    pub(crate) fn is_float(self) -> bool {
        self.scalar().is_float()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Kind::Numpy(scalar) => write!(f, "np.{}", DType::from(scalar)),
            python => f.write_str(["bool", "int", "float"][python.tag() as usize]),
        }
    }
}

/// The kinds that a value may have. With several, it carries a tag and one *slot* for each scalar
/// among them. Every slot holds the value converted, so most operations need not look at the tag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kinds(u16);

impl Kinds {
    pub(crate) const fn of(kind: Kind) -> Kinds {
        Kinds(1 << kind.tag())
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Kind> + Clone {
        let rest = |bits: &u16| Some(bits & bits.wrapping_sub(1));
        let sets = std::iter::successors(Some(self.0), rest).take_while(|&bits| bits != 0);
        sets.map(|bits| Kind::from_tag(bits.trailing_zeros() as u8))
    }

    /// The one kind, if there is no other.
    pub fn only(self) -> Option<Kind> {
        self.0.is_power_of_two().then(|| Kind::from_tag(self.0.trailing_zeros() as u8))
    }

    /// Whether `kind` is among them.
    pub fn has(self, kind: Kind) -> bool {
        self.0 & Kinds::of(kind).0 != 0
    }

    /// Those in either.
    #[must_use]
    pub fn with(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn is_within(self, kinds: &[Kind]) -> bool {
        self.iter().all(|kind| kinds.contains(&kind))
    }

    pub(crate) fn has_float(self) -> bool {
        self.iter().any(Kind::is_float)
    }

    pub(crate) fn those(self, test: impl Fn(Kind) -> bool) -> Kinds {
        self.iter().filter(|&kind| test(kind)).collect()
    }

    pub(crate) fn slots(self) -> impl Iterator<Item = Scalar> + Clone {
        let is_used = move |&scalar: &Scalar| self.iter().any(|kind| kind.scalar() == scalar);
        Scalar::ALL.into_iter().filter(is_used)
    }

    /// The tag, if there is one, and then the slots.
    pub(crate) fn leaves(self) -> impl Iterator<Item = Scalar> + Clone {
        self.only().is_none().then_some(Scalar::U8).into_iter().chain(self.slots())
    }
}

impl From<Kind> for Kinds {
    fn from(kind: Kind) -> Kinds {
        Kinds::of(kind)
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Kinds {
        kinds.into_iter().fold(Kinds::default(), |all, kind| all.with(kind.into()))
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(|kind| kind.to_string()).collect::<Vec<_>>().join(" | "))
    }
}
