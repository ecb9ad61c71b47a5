//! Tokens.

use logos::Logos;

use super::words::Keyword;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"\s+")]
#[logos(skip(r"#[^\n]*", allow_greedy = true))]
pub(super) enum Token {
    /// A name or a reserved word.
    #[regex(r"[A-Za-z_$][A-Za-z0-9_$]*")]
    Word,
    /// Takes all the name characters that follow, so that `1x` is one bad number.
    #[regex(r"[0-9]+(\.[0-9]+)?([eE][+-][0-9]+)?[A-Za-z0-9_$]*")]
    Number,
    #[regex(r#""([^"\\]|\\(.|\n))*""#)]
    Text,
    #[regex(r"[-+*/%&|^!<>=(){}\[\],;:.?@]|&&|\|\||[=!<>]=")]
    Symbol,
    End,
}

/// Whether `text` can name a variable.
pub(crate) fn is_name(text: &str) -> bool {
    let mut lexer = Token::lexer(text);
    lexer.next() == Some(Ok(Token::Word)) && lexer.slice() == text && Keyword::of(text).is_none()
}
