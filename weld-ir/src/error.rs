//! Why a program is rejected.

use crate::Span;

/// A mistake in a program. [`crate::Source::render`] turns it into a report.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CompileError {
    pub span: Span,
    pub message: String,
}

impl CompileError {
    pub fn new(span: Span, message: impl Into<String>) -> CompileError {
        CompileError { span, message: message.into() }
    }
}

pub(crate) type Result<T> = std::result::Result<T, CompileError>;

/// How many characters of a name or a type a message shows.
pub(crate) const LONGEST_QUOTE: usize = 200;

/// `text` in backquotes, cut short if it is very long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// "1 operand", "2 operands".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
