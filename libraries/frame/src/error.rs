//! Why an operation was refused, or an evaluation failed.

use crate::Question;

/// The outcome of an operation.
pub type Result<T> = std::result::Result<T, Error>;

/// Any failure.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// pandas refuses these operands too.
    #[error("{0}")]
    Invalid(String),
    /// pandas has a result that this library cannot compute, or raises on this data.
    #[error("{0} is not compiled")]
    Unsupported(String),
    /// It can be done on the operands' values, but not on top of the work that gives them.
    #[error("{0}; evaluate the operands first")]
    NeedsValues(&'static str),
    /// Only within [`postponing`](crate::postponing): it can be done once this has its answer.
    #[error("the result depends on the data")]
    Undecided(Question),
    /// An array operation failed, or Weld could not compile or finish a program.
    #[error(transparent)]
    Array(weld_array::Error),
}

pub fn unsupported<T>(what: impl ToString) -> Result<T> {
    Err(Error::Unsupported(what.to_string()))
}

impl From<weld_array::Error> for Error {
    fn from(error: weld_array::Error) -> Error {
        match error {
            weld_array::Error::Invalid(cause) => Error::Invalid(cause),
            weld_array::Error::Unsupported(what) => Error::Unsupported(what),
            other => Error::Array(other),
        }
    }
}

impl From<weld::Error> for Error {
    fn from(error: weld::Error) -> Error {
        Error::Array(error.into())
    }
}

impl From<Error> for weld_array::Error {
    fn from(error: Error) -> weld_array::Error {
        match error {
            Error::Array(error) => error,
            Error::Unsupported(what) => weld_array::Error::Unsupported(what),
            other => weld_array::Error::Invalid(other.to_string()),
        }
    }
}
