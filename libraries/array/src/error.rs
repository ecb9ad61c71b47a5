//! Why an operation was refused, or an evaluation failed.

use weld::ErrorKind;

/// The outcome of an operation.
pub type Result<T> = std::result::Result<T, Error>;

/// Any failure.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// NumPy refuses these operands too.
    #[error("{0}")]
    Invalid(String),
    /// NumPy has a result that this library cannot compute.
    #[error("{0} is not compiled")]
    Unsupported(String),
    /// The operation needs a length that is known only once an operand is evaluated.
    #[error("the length of an operand is not known until it is evaluated")]
    OpenLength,
    /// The data does not suit an operation.
    #[error("{}", .0.failure())]
    Failed(Check),
    /// Weld could not compile or finish the program.
    #[error(transparent)]
    Weld(weld::Error),
}

/// What an operation demands of its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// Indices lie within their axis.
    IndexInRange,
    /// A reduction without an identity has an element.
    HasElement,
    /// Integers are not raised to a negative power.
    NaturalExponent,
    /// A length that was not known matches that of the other operands.
    SameLength,
    /// What is searched is sorted, and the edges of bins are distinct.
    Ascending,
    /// No two elements that are sorted are equal.
    NoTies,
    /// The fraction of a quantile lies between 0 and 1.
    Fraction,
    /// What another library's fragment asserts.
    Foreign,
}

impl Check {
    const ALL: [Check; 8] = {
        use Check::*;
        [
            IndexInRange,
            HasElement,
            NaturalExponent,
            SameLength,
            Ascending,
            NoTies,
            Fraction,
            Foreign,
        ]
    };

    /// It also names the fragment that asserts the check.
    pub(crate) fn failure(self) -> &'static str {
        match self {
            Check::Foreign => "a fragment has failed",
            Check::IndexInRange => "an index is out of range",
            Check::HasElement => "a reduction has no element to give",
            Check::NaturalExponent => "an integer is raised to a negative power",
            Check::Ascending => "the elements do not ascend",
            Check::NoTies => "some elements are equal",
            Check::Fraction => "a fraction is not between 0 and 1",
            Check::SameLength => "the operands have different lengths",
        }
    }
}

impl Error {
    pub(crate) fn unsupported(what: impl ToString) -> Error {
        Error::Unsupported(what.to_string())
    }
}

impl From<weld::Error> for Error {
    fn from(error: weld::Error) -> Error {
        let fragment = error.location().map(|location| &*location.file);
        match Check::ALL.into_iter().find(|check| Some(check.failure()) == fragment) {
            Some(check) => Error::Failed(check),
            None if fragment != Some(crate::lower::KERNEL_NAME) => Error::Weld(error),
            None => match error.kind() {
                ErrorKind::OutOfBounds => Error::Failed(Check::IndexInRange),
                ErrorKind::ZipLengths => Error::Failed(Check::SameLength),
                _ => Error::Weld(error),
            },
        }
    }
}
