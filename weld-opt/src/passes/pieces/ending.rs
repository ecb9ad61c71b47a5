//! Writes the program that follows the pieces.

use rustc_hash::FxHashSet;
use weld_data::Type;
use weld_ir::{Func, Op, Param, Region, Span, Stmt, Val};

use super::{Role, Sorted};
use crate::passes::edit::{Writer, count_builder, plain};

/// It also gives the values for which the pieces must hand on a vector, of which there is one at least.
pub fn write(sorted: &Sorted, is_piped: &[bool]) -> Option<(Func, Vec<Val>)> {
    let Func { params, body, values, result } = &sorted.func;
    let role = |stmt: &Stmt| stmt.results.first().map(|result| sorted.roles[result]);
    let is_late = |stmt: &&Stmt| role(stmt) == Some(Role::Late) || sorted.is_late_effect(stmt);
    let late = body.stmts.iter().filter(is_late).flat_map(Stmt::inputs);
    let needed: FxHashSet<_> = late.chain(body.yields.iter().copied()).collect();

    let (mut values, mut stmts) = (values.clone(), Vec::new());
    let mut writer = Writer { values: &mut values, stmts: &mut stmts, span: Span::default() };
    let is_part = |val: &Val| matches!(sorted.roles[val], Role::Part { .. });
    let defined = body.params.iter().chain(body.stmts.iter().flat_map(|stmt| &stmt.results));
    let mut handed: Vec<_> =
        defined.filter(|it| is_part(it) && needed.contains(it)).copied().collect();
    let mut vectors = handed.clone();
    let mut merge_all = |of: Val, builder: Val, writer: &mut Writer| {
        handed.push(of);
        vectors.push(writer.merge_all(builder));
    };
    for stmt in body.stmts.iter().filter(|stmt| stmt.op != Op::For) {
        writer.span = stmt.span;
        match (&stmt.op, role(stmt)) {
            (_, Some(Role::Part { .. })) => continue,
            (_, Some(Role::Builder | Role::Length { .. }))
                if !needed.contains(&stmt.results[0]) =>
            {
                continue;
            }
            (_, Some(Role::Length { .. })) => {
                let sum = count_builder();
                let total = writer.value(Op::NewBuilder, &[], sum);
                merge_all(stmt.results[0], total, &mut writer);
                writer.stmts.push(plain(Op::Finish, vec![total], stmt.results.clone(), stmt.span));
                continue;
            }
            (Op::Finish, _) => merge_all(stmt.args[0], stmt.args[0], &mut writer),
            _ => {}
        }
        writer.stmts.push(stmt.clone());
    }

    let parts = Param {
        name: "parts".into(),
        ty: Type::structure(vectors.iter().map(|&it| values.ty(it))),
    };
    let whole = params.iter().zip(is_piped).filter(|it| !it.1).map(|it| it.0.clone());
    let leaves = body.params.iter().copied().filter(|it| !is_part(it)).chain(vectors);
    let body = Region { params: leaves.collect(), stmts, yields: body.yields.clone() };
    let func = Func { params: whole.chain([parts]).collect(), result: *result, body, values };
    (!handed.is_empty()).then_some((func, handed))
}
