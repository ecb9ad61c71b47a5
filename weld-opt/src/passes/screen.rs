//! Screens the windows that a loop slides over a vector, before it compares them whole.
//!
//! before: `for i { w = slice(text, i, n); w == word }`
//! after:  `for i { text[i] == word[0] && ... && slice(text, i, n) == word }`
//!
//! The first, middle and last elements are tested for all lanes at once, and few windows pass.

use rustc_hash::FxHashMap;
use weld_data::{Scalar, Type};
use weld_ir::{BinaryOp, CompareOp, Func, Op, Region, Stmt, UnaryOp, Val, Values};

use super::edit::{Renames, Writer, each_region};

pub fn screen_windows(func: &mut Func) {
    let mut renames = Renames::default();
    each_region(&mut func.body, &mut |region| {
        for stmt in region.stmts.iter_mut().filter(|stmt| stmt.op == Op::For) {
            let body = &mut stmt.regions[0];
            if body.stmts.iter().any(|stmt| stmt.op == Op::Slice) {
                screen_loop(body, &mut func.values, &mut renames);
            }
        }
    });
    renames.apply_within(&mut func.body);
}

fn screen_loop(body: &mut Region, values: &mut Values, renames: &mut Renames) {
    let outside = body.captures();
    let mut windows: FxHashMap<Val, Stmt> = FxHashMap::default();
    for stmt in std::mem::take(&mut body.stmts) {
        let is_of_integers = |vector: Val| {
            let element = values.ty(vector).element().and_then(Type::as_scalar);
            element.is_some_and(Scalar::is_integer)
        };
        if stmt.op == Op::Slice && outside.contains(&stmt.args[0]) && is_of_integers(stmt.args[0]) {
            windows.insert(stmt.results[0], stmt.clone());
        }
        let compared = match (&stmt.op, &stmt.args[..]) {
            (Op::Compare(CompareOp::Eq | CompareOp::Ne), &[a, b]) => {
                [(a, b), (b, a)].into_iter().find_map(|(window, word)| {
                    windows.get(&window).zip(outside.contains(&word).then_some(word))
                })
            }
            _ => None,
        };
        let Some((window, word)) = compared else {
            body.stmts.push(stmt);
            continue;
        };
        let mut out = Writer { values, stmts: &mut body.stmts, span: stmt.span };
        let mut answer = equals(&mut out, window, word, body.params[0]);
        if stmt.op == Op::Compare(CompareOp::Ne) {
            answer = out.value(Op::Unary(UnaryOp::Not), &[answer], Scalar::Bool);
        }
        renames.insert(stmt.results[0], answer);
    }
}

fn equals(out: &mut Writer, window: &Stmt, word: Val, index: Val) -> Val {
    let (text, start) = (window.args[0], window.args[1]);
    let ([zero, one, two], no) =
        ([0i64, 1, 2].map(|number| out.constant(number)), out.constant(false));
    let [text_len, len] = [text, word].map(|vector| out.value(Op::Len, &[vector], Scalar::I64));
    let (last_start, is_empty) =
        (out.binary(BinaryOp::Sub, text_len, len), out.compare(CompareOp::Eq, len, zero));
    let offsets = [zero, out.binary(BinaryOp::Div, len, two), out.binary(BinaryOp::Sub, len, one)];
    let (fits, has_elements) = (out.compare(CompareOp::Le, start, last_start), out.exceeds(len, 0));
    let mut is_testable = out.binary(BinaryOp::And, fits, has_elements);
    if start != index {
        let is_natural = out.compare(CompareOp::Le, zero, start);
        is_testable = out.binary(BinaryOp::And, is_testable, is_natural);
    }
    let passes = out.branch(is_testable, is_empty, |out| {
        let tests = offsets.map(|offset| {
            let position = out.binary(BinaryOp::Add, start, offset);
            let found = out.element(text, position);
            let wanted = out.element(word, offset);
            out.compare(CompareOp::Eq, found, wanted)
        });
        let both = out.binary(BinaryOp::And, tests[0], tests[1]);
        out.binary(BinaryOp::And, both, tests[2])
    });
    out.branch(passes, no, |out| {
        let window = out.value(Op::Slice, &window.args, out.values.ty(text));
        out.compare(CompareOp::Eq, window, word)
    })
}
