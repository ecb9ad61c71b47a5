//! Text to syntax tree.

pub(crate) mod ast;
mod literal;
mod parser;
mod token;
mod types;
pub(crate) mod words;

pub(crate) use parser::Parser;
pub(crate) use token::is_name;
