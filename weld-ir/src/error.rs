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

/// Asks whether the nearest of some names was meant, if a slip of the fingers could have made `name` of it.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let most = (name.len() + 1) / 3;
    let alike = known
        .into_iter()
        .filter(|it| it.len().abs_diff(name.len()) <= most && it.len() < LONGEST_QUOTE);
    let distances =
        alike.map(|it| (strsim::osa_distance(&it.to_lowercase(), &name.to_lowercase()), it));
    distances
        .min()
        .filter(|it| it.0 <= most)
        .map(|it| format!("did you mean `{}`?", it.1.escape_debug()))
}

/// "1 operand", "2 operands".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
