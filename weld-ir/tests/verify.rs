//! Breaks each law of the IR in a program that kept them all.

use weld_data::{Scalar, Type, TypeKind};
use weld_ir::{BinaryOp, Func, Op, Region, Span, Stmt, Val, parse, verify};

#[track_caller]
fn rejects(text: &str, damage: impl FnOnce(&mut Func), cause: &str) {
    let mut func = parse(text).unwrap();
    verify(&func).unwrap();
    damage(&mut func);
    let error = verify(&func).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

fn find<'a>(region: &'a mut Region, op: &Op) -> &'a mut Stmt {
    region.stmts.iter_mut().find(|stmt| stmt.op == *op).unwrap()
}

fn statement(op: Op, args: &[Val], results: &[Val]) -> Stmt {
    Stmt { op, args: args.into(), results: results.into(), regions: vec![], span: Span::default() }
}

/// Finishes the first parameter, a merger of `i64`.
fn finish(func: &mut Func) -> Stmt {
    statement(Op::Finish, &func.body.params[..1], &[func.values.fresh(Scalar::I64.into())])
}

/// Merges the second parameter into the first.
fn merge(func: &Func) -> Stmt {
    statement(Op::Merge, &func.body.params[..2], &[])
}

const ARITHMETIC: &str = "|a: i32, b: i64| a * a + a";

#[test]
fn the_error_names_the_statement() {
    let mut func = parse(ARITHMETIC).unwrap();
    func.body.stmts[0].args[1] = func.body.params[1];
    let error = verify(&func).unwrap_err();
    assert_eq!(
        error.to_string(),
        "invalid IR in `(v2) = Binary(Mul) (v0, v1)`: the operands are [i32, i64], not [i32, i32]"
    );
    assert_eq!(error.span, func.body.stmts[0].span);
}

#[test]
fn a_value_is_defined_once_and_used_in_its_scope() {
    rejects(ARITHMETIC, |f| f.body.stmts.push(f.body.stmts[0].clone()), "defined twice");
    rejects(ARITHMETIC, |f| f.body.stmts.reverse(), "not in scope");
    rejects(ARITHMETIC, |f| f.values = Default::default(), "another function");
    let escape =
        |f: &mut Func| f.body.yields = find(&mut f.body, &Op::If).regions[0].yields.clone();
    rejects("|c: bool, a: i32| if(c, a / a, a)", escape, "not in scope");
}

#[test]
fn some_types_have_no_values() {
    let int = Type::from(Scalar::I32);
    let simd = Type::new(TypeKind::Simd(Scalar::I32));
    let builder = weld_data::BuilderKind::Vec(int).into();
    let bad_key = Type::dict(Type::dict(int, int), int);
    for ty in [Type::structure([int]), simd, Type::vec(simd), Type::vec(builder), bad_key] {
        rejects(ARITHMETIC, |f| f.body.params[1] = f.values.fresh(ty), "no value may have");
    }
}

#[test]
fn operations_and_regions_have_their_types() {
    rejects(
        ARITHMETIC,
        |f| f.body.stmts[0].op = Op::Binary(BinaryOp::Pow),
        "does not apply to i32",
    );
    rejects(ARITHMETIC, |f| f.body.stmts[0].args.clear(), "lacks an operand");
    rejects(ARITHMETIC, |f| f.body.stmts[0].op = Op::Compare(weld_ir::CompareOp::Lt), "not [bool]");
    rejects(ARITHMETIC, |f| f.body.stmts[0].regions.push(Region::default()), "1 regions, not 0");
    rejects(ARITHMETIC, |f| f.result = Scalar::I64.into(), "the function: a region's yields");
    let ragged = |f: &mut Func| find(&mut f.body, &Op::MakeVec).args.truncate(3);
    rejects("|a: i32| [{a, a}, {a, a}]", ragged, "the operands");
    let no_flag = |f: &mut Func| find(&mut f.body, &Op::Iterate).regions[0].yields.truncate(1);
    rejects("|a: i32| iterate(a, |s| {s + a, s < a})", no_flag, "[i32], not [i32, bool]");
}

#[test]
fn a_handle_is_dead_once_it_is_finished_or_moved() {
    for rest in [
        "result(b)",
        "if(c, result(b), x)",
        "if(c, x, result(b))",
        "if(c, b, merger[i64, +])",
        "iterate(b, |s| {merger[i64, +], c})",
    ] {
        let text = format!("|b: merger[i64, +], x: i64, c: bool| {rest}");
        rejects(&text, |f| f.body.stmts.push(merge(f)), "after it was finished or moved");
    }
    let twice = |f: &mut Func| f.body.yields[1] = f.body.yields[0];
    rejects("|a: merger[i64, +], b: merger[i64, +]| {a, b}", twice, "finished or moved");
}

#[test]
fn the_branches_of_an_if_are_separate_paths() {
    let text = "|b: merger[i64, +], x: i64, c: bool, d: bool|
        if(c, if(d, result(b), x), if(d, result(b), result(merge(b, x))))";
    let in_second_branch = |f: &mut Func| {
        let merge = merge(f);
        find(&mut f.body, &Op::If).regions[1].stmts.push(merge);
    };
    rejects(text, in_second_branch, "finished or moved");
}

#[test]
fn loops_and_comparators_leave_outer_handles_alone() {
    let with = |rest| format!("|b: merger[i64, +], x: i64, v: vec[i64]| {rest}");
    let add = |op: Op, make: fn(&mut Func) -> Stmt| {
        move |f: &mut Func| {
            let stmt = make(f);
            find(&mut f.body, &op).regions[0].stmts.push(stmt);
        }
    };
    rejects(&with("sum(v)"), add(Op::For, finish), "consumed in a loop");
    rejects(
        &with("iterate(x, |s| {s + x, s < x})"),
        add(Op::Iterate, finish),
        "consumed in a loop",
    );
    let sort = with("sort(v, |p, q| compare(p, q))");
    rejects(&sort, add(Op::Sort, |f| merge(f)), "outside the comparator");
}
