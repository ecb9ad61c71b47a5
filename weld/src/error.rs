//! Why a compilation or a run failed.

use std::fmt;
use std::sync::Arc;

use weld_data::{Fault, Type};
use weld_ir::{CompileError, Location, Param, Source, Span};

use crate::Shape;
use crate::text::Text;

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option or a setting that cannot be honoured.
    Configuration,
    /// Arguments or a result type that do not fit the program.
    Signature,
    /// A library that cannot be loaded.
    LoadLibrary,
    /// A mistake in the program.
    Compile,
    /// A bad index in `lookup`, `slice` or a `vecmerger`.
    OutOfBounds,
    /// An iterator that leaves its vector, a zero step, a bad shape or count.
    BadIterator,
    /// A `zip` of unequal lengths.
    ZipLengths,
    /// The memory limit, or a failed allocation.
    OutOfMemory,
    /// A bug in Weld.
    Internal,
    /// Bad input to `deserialize`.
    Deserialization,
    /// A `lookup` of a missing key.
    MissingKey,
    /// A false `assert`.
    Assertion,
    /// An integer `/` or `%` by zero.
    DivisionByZero,
    /// A call of [`Canceller::cancel`](crate::Canceller::cancel).
    Cancelled,
    /// An [annotated function](crate::split) has failed.
    Call,
    /// Such a function, or a call of it, does not keep to its annotation.
    Annotation,
}

impl ErrorKind {
    /// The number in the C ABI. C cannot check signatures, so that kind shares number 1.
    pub fn code(self) -> u64 {
        match self {
            ErrorKind::Configuration | ErrorKind::Signature => 1,
            ErrorKind::LoadLibrary => 2,
            ErrorKind::Compile => 3,
            ErrorKind::OutOfBounds => 4,
            ErrorKind::BadIterator => 5,
            ErrorKind::ZipLengths => 6,
            ErrorKind::OutOfMemory => 7,
            ErrorKind::Internal => 9,
            ErrorKind::Deserialization => 10,
            ErrorKind::MissingKey => 11,
            ErrorKind::Assertion => 12,
            ErrorKind::DivisionByZero => 14,
            ErrorKind::Cancelled => 15,
            ErrorKind::Call => 16,
            ErrorKind::Annotation => 17,
        }
    }

    fn of(fault: &Fault) -> ErrorKind {
        use Fault::*;
        match fault {
            OutOfBounds { .. } | NegativeSlice { .. } => ErrorKind::OutOfBounds,
            ZipLengths { .. } => ErrorKind::ZipLengths,
            ZeroStep { .. }
            | TooManyIterations
            | IteratorOutside { .. }
            | ShapeLengths { .. }
            | NegativeExtent { .. } => ErrorKind::BadIterator,
            DivisionByZero { .. } => ErrorKind::DivisionByZero,
            MissingKey { .. } => ErrorKind::MissingKey,
            Assertion => ErrorKind::Assertion,
            InputEndsEarly { .. }
            | BytesLeftOver { .. }
            | NegativeLength { .. }
            | BadBool { .. } => ErrorKind::Deserialization,
            MemoryLimit { .. } | OutOfMemory { .. } | TooManyKeys { .. } => ErrorKind::OutOfMemory,
            Cancelled => ErrorKind::Cancelled,
            Internal(_) => ErrorKind::Internal,
        }
    }
}

/// Any failure. It prints as a report that starts with `error: `, and shows the place in the
/// program if there is one.
///
/// ```
/// use weld::{Context, ErrorKind, Fault, Module};
///
/// let module = Module::compile("|xs: vec[i32]| lookup(xs, 5L)")?;
/// let error = module.run::<i32>(&Context::new(), (&[1, 2],)).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::OutOfBounds);
/// assert_eq!(error.fault(), Some(&Fault::OutOfBounds { index: 5, len: 2 }));
/// assert_eq!(
///     error.to_string(),
///     "\
/// error: index 5 is outside a vector of length 2
///  --> <program>:1:16
///   |
/// 1 | |xs: vec[i32]| lookup(xs, 5L)
///   |                ^^^^^^^^^^^^^^"
/// );
/// # Ok::<(), weld::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    fault: Option<Fault>,
    /// The location, and the whole report that shows it.
    place: Option<(Location, String)>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error with no place in a program, for layers built on this crate.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        let message = message.to_string();
        Error(Box::new(Details { kind, message, fault: None, place: None, source: None }))
    }

    /// What a host's code has failed with. An error of Weld's stays as it is.
    pub(crate) fn of_host(
        kind: ErrorKind,
        context: String,
        cause: Box<dyn std::error::Error + Send + Sync>,
    ) -> Error {
        cause.downcast().map(|own| *own).unwrap_or_else(|cause| {
            let mut error = Error::new(kind, format_args!("{context}: {cause}"));
            error.0.source = Some(cause.into());
            error
        })
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The number of its kind in the C ABI.
    pub fn code(&self) -> u64 {
        self.kind().code()
    }

    /// The cause alone, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The cause of a run error, with the offending values.
    pub fn fault(&self) -> Option<&Fault> {
        self.0.fault.as_ref()
    }

    /// Where in the program it arose.
    pub fn location(&self) -> Option<&Location> {
        self.0.place.as_ref().map(|(location, _)| location)
    }

    pub(crate) fn internal(cause: impl fmt::Display) -> Error {
        Fault::Internal(cause.to_string()).into()
    }

    pub(crate) fn compile(error: CompileError, source: &Source) -> Error {
        Error::new(ErrorKind::Compile, error.message).at(source, error.span)
    }

    /// A run error. An empty span is no place.
    pub(crate) fn run(fault: Fault, text: &impl Text, span: Span) -> Error {
        let error = Error::from(fault);
        if span == Span::default() { error } else { error.at(text, span) }
    }

    fn at(mut self, text: &impl Text, span: Span) -> Error {
        let (source, span) = text.resolve(span);
        self.0.place = Some((source.locate(span), source.render(span, self.message())));
        self
    }

    pub(crate) fn argument(param: &Param, given: impl fmt::Display) -> Error {
        let Param { name, ty } = param;
        let message = format_args!("the parameter `{name}` has type {ty}, but was given {given}");
        Error::new(ErrorKind::Signature, message)
    }

    pub(crate) fn check_count(params: &[Param], given: usize) -> Result<(), Error> {
        if params.len() == given {
            return Ok(());
        }
        let (count, names) = (params.len(), params.iter().map(|param| param.name.as_str()));
        let takes = match count {
            0 => "no arguments".to_owned(),
            1 => format!("1 argument ({})", params[0].name),
            _ => format!("{count} arguments ({})", names.collect::<Vec<_>>().join(", ")),
        };
        let message = format_args!("the program takes {takes}, but was given {given}");
        Err(Error::new(ErrorKind::Signature, message))
    }

    pub(crate) fn check_output(what: &str, ty: Type, wanted: &Shape) -> Result<(), Error> {
        if wanted.describes(ty) {
            return Ok(());
        }
        let message = format_args!("{what} has type {ty}, and cannot be read as {wanted}");
        Err(Error::new(ErrorKind::Signature, message))
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        let mut error = Error::new(ErrorKind::of(&fault), &fault);
        error.0.fault = Some(fault);
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.place {
            Some((_, report)) => f.write_str(report),
            None => write!(f, "error: {}", self.message()),
        }
    }
}

/// The kind and the report, so that an `unwrap` shows the place.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {self}", self.kind())
    }
}

impl std::error::Error for Error {
    /// What an annotated function or a split type has failed with.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
