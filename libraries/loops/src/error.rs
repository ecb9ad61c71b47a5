//! What stops a translation, and what a run raises.

use std::borrow::Cow;

/// Why a program has no code.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is outside the subset. The text shows the line, and says what to write instead.
    #[error("{0}")]
    Unsupported(String),
    /// The engine has failed.
    #[error(transparent)]
    Weld(#[from] weld::Error),
}

/// One of Python's built-in exceptions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Raised {
    /// Its name in Python. [`Raised::LIMIT`] is the one that CPython does not have.
    pub class: &'static str,
    /// Its text.
    pub message: Cow<'static, str>,
}

impl Raised {
    /// The class for data on which CPython would go on, with a value that the subset lacks.
    pub const LIMIT: &str = "LimitError";

    pub(crate) const fn fixed(class: &'static str, message: &'static str) -> Raised {
        Raised { class, message: Cow::Borrowed(message) }
    }

    #[cold]
    pub(crate) fn new(class: &'static str, message: impl ToString) -> Raised {
        Raised { class, message: message.to_string().into() }
    }
}

impl From<weld::Fault> for Raised {
    fn from(fault: weld::Fault) -> Raised {
        Raised::new("MemoryError", fault)
    }
}

impl From<weld::Error> for Raised {
    fn from(error: weld::Error) -> Raised {
        Raised::new(Raised::LIMIT, error)
    }
}

/// An exception that generated code raises by itself.
pub(crate) type Fault = &'static Raised;

macro_rules! faults {
    ($($name:ident: $class:expr, $message:literal;)*) => {
        $(pub(crate) static $name: Raised = Raised::fixed($class, $message);)*
    };
}

faults! {
    OVERFLOW: "OverflowError", "an int has passed 64 bits";
    OUT_OF_RANGE: "OverflowError", "the number is out of bounds for its integer type";
    FLOAT_OVERFLOW: "OverflowError", "math range error";
    DIVISION: "ZeroDivisionError", "division by zero";
    DOMAIN: "ValueError", "math domain error";
    NAN_TO_INT: "ValueError", "cannot convert float NaN to integer";
    NEGATIVE_SHIFT: "ValueError", "negative shift count";
    ZERO_STEP: "ValueError", "the step must not be zero";
    UNPACKING: "ValueError", "the number of values to unpack is not that of the names";
    UNEVEN: "ValueError", "the arguments of zip() have different lengths";
    READ_ONLY: "ValueError", "assignment destination is read-only";
    COMPLEX: Raised::LIMIT, "a negative number to a fractional power is complex";
    INDEX: "IndexError", "index out of range";
    ARRAY_INDEX_TYPE: "IndexError", "only integers and slices are valid indices";
    NOT_INTEGER: "TypeError", "the number cannot be interpreted as an integer";
    OPERAND: "TypeError", "the operator does not take a number of this type";
    NONE: "TypeError", "the operation does not take None";
    NONE_ATTRIBUTE: "AttributeError", "None has no such attribute";
    NOT_CHARACTER: "TypeError", "expected one character";
    UNBOUND: "UnboundLocalError", "a local variable is read before it has a value";
    RESIZED: "RuntimeError", "the container changed size during iteration";
    SHIFTED: "RuntimeError", "items were added and removed during iteration";
    SLICED_DEQUE: "TypeError", "a deque cannot be sliced";
    RECURSION: "RecursionError", "maximum recursion depth exceeded";
    INTERRUPTED: "KeyboardInterrupt", "";
    PANICKED: Raised::LIMIT, "internal error: the runtime panicked";
    IRREGULAR: "RuntimeError", "the rows must run in order";
}
