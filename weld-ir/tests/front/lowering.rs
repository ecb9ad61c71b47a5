//! The shapes that the optimizer relies on, and the forms that expand into several statements.

use weld_ir::{Func, Op, Stmt};

use crate::{compile, gives};

fn find(func: &Func, op: Op) -> &Stmt {
    let mut found = None;
    func.body.walk(&mut |stmt| found = found.or((stmt.op == op).then_some(stmt)));
    found.expect("the operation occurs")
}

#[test]
fn an_unchanged_builder_is_no_result_and_no_state() {
    let func = compile(
        "|v: vec[i32]| for(v, vecbuilder, |b, i, x|
           iterate({b, x}, |s| {{if(s.$1 > 2, merge(s.$0, x), s.$0), s.$1 - 1}, s.$1 > 0}).$0)",
    );
    assert!(find(&func, Op::If).results.is_empty());
    assert_eq!(find(&func, Op::Iterate).results.len(), 1);
    assert_eq!(find(&func, Op::Merge).args[0], find(&func, Op::NewBuilder).results[0]);
}

#[test]
fn a_zip_counts_by_its_check_and_reads_first() {
    let func = compile("|v: vec[i32], w: str| map(zip(v, w), |x| 1)");
    let each = find(&func, Op::For);
    assert_eq!(each.args, find(&func, Op::SameCount).results);
    assert!(each.regions[0].stmts[..2].iter().all(|stmt| stmt.op == Op::Element));
}

#[test]
fn statements_point_at_what_the_user_wrote() {
    let text = "|v: vec[i32]| filter(v, |x| 6 / x > 1)";
    let func = compile(text);
    let place = |op| {
        let span = find(&func, op).span;
        &text[span.start as usize..span.end as usize]
    };
    for op in [Op::For, Op::If, Op::Merge, Op::Finish] {
        assert_eq!(place(op), "filter(v, |x| 6 / x > 1)");
    }
    assert_eq!(place(Op::Binary(weld_ir::BinaryOp::Div)), "/");
}

#[test]
fn structs_compare_by_the_first_unequal_pair() {
    let all = |a, b| {
        format!(
            "let n = 0.0 / 0.0; let a = {a}; let b = {b}; {{a < b, a <= b, a == b, a != b, a > b, compare(a, b)}}"
        )
    };
    gives(&all("{1, {2.0, 9}}", "{1, {3.0, 0}}"), "{true, true, false, true, false, -1}");
    gives(&all("{-0.0, [1]}", "{0.0, [1]}"), "{false, true, true, false, false, 0}");
    gives(&all("{n, 1}", "{n, 2}"), "{false, false, false, true, false, -1}");
    gives(&all("{2, n}", "{1, 0.0}"), "{false, false, false, true, true, 1}");
}

#[test]
fn grids() {
    let grid = |rest| format!("map(nditer([0, 1, 2, 3, 4, 5], {rest}), |x| x)");
    gives(&grid("2L, 0L, 0L, [3L, 2L], [-1L, 3L]"), "[2, 5, 1, 4, 0, 3]");
    gives(&grid("4L, 0L, 0L, [], []"), "[4]");
    gives(&grid("9L, 0L, 0L, [2L, 0L], [1L, 1L]"), "[]");
    gives(&grid("0L, 1L / 0L, 0L, [], []"), "fails");
}

#[test]
fn hints_and_unused_values_are_evaluated() {
    gives("result(vecbuilder[i32](-5L))", "[]");
    gives("tovec(result(dictmerger[i32, i32, +](1c / 0c)))", "fails");
    gives("let unused = assert(false); 1", "fails");
    gives("{true || assert(false), false && assert(false)}", "{true, false}");
}
