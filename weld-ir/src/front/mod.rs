//! From text to IR: parse, expand macros, infer types, check them, and lower.

mod check;
mod expand;
mod infer;
mod loops;
mod lower;
mod resolve;
mod rules;
mod scope;
mod terms;
mod tree;

use crate::syntax::Parser;
use crate::syntax::ast::Ast;
use crate::{CompileError, Func};

/// Checks a program and lowers it to IR.
///
/// This recurses on the nesting of the text. A program at the limits needs a stack of up to 64 MiB
/// in a debug build.
pub fn parse(text: &str) -> Result<Func, CompileError> {
    let mut ast = Ast::default();
    let standard = Parser::new(include_str!("standard.weld"), &mut ast)?.macros()?;
    let (macros, body) = Parser::new(text, &mut ast)?.program()?;
    let tree = expand::expand(&ast, &standard, &macros, body)?;
    let types = infer::infer(&ast, &tree)?;
    check::check(&tree, &types)?;
    lower::lower(&tree, &types, text)
}
