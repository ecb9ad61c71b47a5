//! From text to IR: parse, expand macros, infer types, check them, and lower.

mod check;
mod expand;
mod infer;
mod loops;
mod lower;
mod resolve;
mod rules;
mod scope;
mod sums;
mod terms;
mod tree;

use weld_data::Type;

use self::resolve::Resolver;
use self::terms::Terms;
use crate::syntax::Parser;
use crate::syntax::ast::{Ast, Expr, TypeId};
use crate::syntax::words::Builtin;
use crate::{CompileError, Func};

const STANDARD: &str = include_str!("standard.weld");

/// What a program can call without defining it, but for casts and builders.
pub fn builtin_names() -> Vec<&'static str> {
    let macros = STANDARD.split("\nmacro ").skip(1).filter_map(|text| text.split('(').next());
    Builtin::names().chain(["cudf", "deserialize"]).chain(expand::FORMS).chain(macros).collect()
}

/// Checks a program and lowers it to IR.
///
/// This recurses on the nesting of the text. A program at the limits needs a stack of up to 64 MiB
/// in a debug build.
pub fn parse(text: &str) -> Result<Func, CompileError> {
    parse_for(text, None)
}

/// As [`parse`], for a program that is applied to arguments of these types. Its parameters' types
/// may be left out, and its result may hold no builder.
pub fn parse_fragment(text: &str, arguments: &[Type]) -> Result<Func, CompileError> {
    parse_for(text, Some(arguments))
}

/// The name of each of a fragment's parameters, with its type if that is written in full. This
/// recurses as [`parse`] does.
pub fn parse_params(text: &str) -> Result<Vec<(String, Option<Type>)>, CompileError> {
    let mut ast = Ast::default();
    let (_, mut program) = Parser::new(text, &mut ast)?.program()?;
    while let Expr::Let { body, .. } = ast[program] {
        program = body;
    }
    let Expr::Lambda { params, .. } = &ast[program] else { return Ok(Vec::new()) };
    let declared = params.iter().map(|param| {
        let ty = param.ty.filter(|&ty| ast[ty].complete).map(|ty| resolved(&ast, ty));
        Ok((param.name.to_owned(), ty.transpose()?))
    });
    declared.collect()
}

/// Reads a type, such as `vec[{i32, str}]`. This recurses on its nesting.
pub fn parse_type(text: &str) -> Result<Type, CompileError> {
    let mut ast = Ast::default();
    let written = Parser::new(text, &mut ast)?.lone_type()?;
    resolved(&ast, written)
}

fn resolved(ast: &Ast, written: TypeId) -> Result<Type, CompileError> {
    let mut terms = Terms::new();
    let term = terms.written(ast, written)?;
    Ok(Resolver::new(&terms).resolve(term, ast[written].span)?.written)
}

fn parse_for(text: &str, arguments: Option<&[Type]>) -> Result<Func, CompileError> {
    let mut ast = Ast::default();
    let standard = Parser::new(STANDARD, &mut ast)?.macros()?;
    let (macros, body) = Parser::new(text, &mut ast)?.program()?;
    let tree = expand::expand(&ast, &standard, &macros, body, arguments)?;
    let types = infer::infer(&ast, &tree, arguments)?;
    check::check(&tree, &types)?;
    if arguments.is_some() {
        check::check_fragment(&tree, &types)?;
    }
    lower::lower(&tree, &types, text)
}
