//! `run` checks the printed form of every program in these tests. Here are the functions that only
//! a pass or a library would make.

use weld_data::{BuilderKind, Literal, MergeOp, Scalar, Type, Value};
use weld_ir::{Check, FuncBuilder, Op};

use crate::{compile, run};

fn numbers(values: &[i64]) -> Value {
    Value::Vec(values.iter().map(|&value| value.into()).collect())
}

#[test]
fn the_text_is_readable() {
    let expected = "\
|v: vec[{i32, f64}]|
  let v1 = len(v);
  let b2 = vecbuilder[f64];
  let b2 = for(rangeiter(0L, v1, 1L), b2, |b2, v3, _|
    let t1 = lookup(v, v3);
    let v7 = t1.$0 > 0;
    let b2 = if(v7,
      let b2 = merge(b2, t1.$1);
      b2,
      b2);
    b2);
  let v8 = result(b2);
  v8
";
    let text = "|v: vec[{i32, f64}]| result(for(v, vecbuilder, |b, i, x| if(x.$0 > 0, merge(b, x.$1), b)))";
    assert_eq!(compile(text).to_string(), expected);
}

#[test]
fn every_extreme_constant() {
    for scalar in Scalar::ALL {
        let sign = 1 << (8 * scalar.size() - 1);
        let bits = [0, 1, sign, sign | 1, u64::MAX].map(|bits| Literal::from_bits(scalar, bits));
        for literal in bits.into_iter().chain([scalar.least(), scalar.greatest()]) {
            let mut ir = FuncBuilder::new();
            let constant = ir.constant(literal);
            let func = ir.finish(scalar.into(), vec![constant]);
            assert_eq!(run(&func, &[]), literal.to_string());
            assert_eq!(compile(&func.to_string()).result, scalar.into());
        }
    }
}

#[test]
fn text_of_any_bytes() {
    let all: Vec<u8> = (0..=255).collect();
    for bytes in [&all[..128], &all, "é\u{301}\u{200b}'\"".as_bytes(), b""] {
        for ty in [Type::str(), Type::vec(Scalar::I8.into())] {
            let mut ir = FuncBuilder::new();
            let text = ir.value(Op::Text(bytes.into()), &[], ty);
            let func = ir.finish(ty, vec![text]);
            assert_ne!(run(&func, &[]), "fails");
            assert_eq!(compile(&func.to_string()).result, ty);
        }
    }
}

#[test]
fn inputs_of_any_name() {
    let names = ["v9", "b_8", "_", "vecbuilder", "len", "a b", "x", "x"];
    let number = Type::from(Scalar::I32);
    let mut ir = FuncBuilder::new();
    let inputs = names.map(|name| ir.param(name, number)[0]);
    let builder = ir.value(Op::NewBuilder, &[], BuilderKind::Vec(number).into());
    ir.binary(weld_ir::BinaryOp::Add, inputs[1], inputs[1]);
    inputs.iter().for_each(|&input| ir.merge(builder, &[input]));
    let result = ir.result(builder);
    let func = ir.finish(Type::vec(number), result);

    assert_eq!(
        run(&func, &(0..8).map(Value::from).collect::<Vec<_>>()),
        "[0, 1, 2, 3, 4, 5, 6, 7]"
    );
    assert_eq!(compile(&func.to_string()).params[..4], func.params[..4]);
}

#[test]
fn a_loop_with_many_builders_and_one_with_none() {
    let number = Type::from(Scalar::I64);
    let mut ir = FuncBuilder::new();
    let count = ir.param("count", number)[0];
    let merger = BuilderKind::Merger(number, MergeOp::Add).into();
    let totals = [(); 3].map(|()| ir.value(Op::NewBuilder, &[], merger));

    let index = ir.open(&[number])[0];
    for (&total, least) in totals.iter().zip([-1i64, 1, 2]) {
        let least = ir.constant(least);
        let is_above = ir.compare(weld_ir::CompareOp::Gt, &[index], &[least]);
        ir.open(&[]);
        ir.merge(total, &[index]);
        let then = ir.close(vec![]);
        ir.branch(is_above, then, Default::default());
    }
    let body = ir.close(vec![]);
    ir.for_loop(count, body);

    let index = ir.open(&[number])[0];
    let four = ir.constant(4i64);
    let is_small = ir.compare(weld_ir::CompareOp::Lt, &[index], &[four]);
    ir.effect(Op::Check(Check::KeyFound(number)), vec![is_small, index]);
    let body = ir.close(vec![]);
    ir.for_loop(count, body);

    let results = totals.iter().flat_map(|&total| ir.result(total)).collect();
    let func = ir.finish(Type::structure([number; 3]), results);
    assert_eq!(run(&func, &[4i64.into()]), "{6, 5, 3}");
    assert_eq!(run(&func, &[5i64.into()]), "fails");
}

/// Runs a count operation, in its printed form too, on every list of arguments. The counts are far
/// too large to be found by looping.
fn compare_counts(op: Op, types: &[Type], cases: impl Iterator<Item = Vec<Value>>) {
    let mut ir = FuncBuilder::new();
    let args: Vec<_> = types.iter().map(|&ty| ir.param("x", ty)[0]).collect();
    let count = ir.value(op, &args, Scalar::I64.into());
    let func = ir.finish(Scalar::I64.into(), vec![count]);
    let printed = compile(&func.to_string());
    for args in cases {
        assert_eq!(crate::outcome(&printed, &args), crate::outcome(&func, &args), "{args:?}");
    }
}

/// Every list of `N` of the values.
fn lists<const N: usize>(values: &[i64]) -> impl Iterator<Item = [i64; N]> {
    let digit =
        move |list: usize, place| values[list / values.len().pow(place as u32) % values.len()];
    (0..values.len().pow(N as u32)).map(move |list| std::array::from_fn(|place| digit(list, place)))
}

#[test]
fn counts_at_the_edges() {
    let number = Type::from(Scalar::I64);
    let (vector, five) = (Type::vec(number), Value::from(5i64));
    let edges = [i64::MIN, i64::MIN + 1, -2, -1, 0, 1, 2, 4, 5, 6, i64::MAX - 1, i64::MAX];
    let ranges = || lists::<3>(&edges).map(|range| range.map(Value::from).to_vec());
    compare_counts(Op::RangeCount, &[number; 3], ranges());
    let strided = ranges().map(|range| [vec![five.clone()], range].concat());
    compare_counts(Op::StridedCount, &[number; 4], strided);

    let grids = lists::<5>(&[i64::MIN, -1, 0, 1, 3, i64::MAX]).flat_map(|list| {
        let grid =
            |shape, strides| vec![five.clone(), list[0].into(), numbers(shape), numbers(strides)];
        [grid(&list[1..3], &list[3..]), grid(&list[1..2], &list[3..]), grid(&[], &[])]
    });
    compare_counts(Op::GridCount, &[number, number, vector, vector], grids);
}
