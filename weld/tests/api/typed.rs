use std::collections::HashMap;

use weld::{Context, Dict, ErrorKind, Module, Slice, Str, Struct2, Struct3};

use crate::engines;

#[test]
fn every_scalar_passes_both_ways() {
    type All = (bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64);
    let all: All = (true, -1, -2, -3, i64::MIN, 255, 65535, u32::MAX, u64::MAX, 0.5, -0.25);
    for module in engines(
        "|a: bool, b: i8, c: i16, d: i32, e: i64, f: u8, g: u16, h: u32, i: u64, j: f32, k: f64|
           {a, b, c, d, e, f, g, h, i, j, k}",
    ) {
        assert_eq!(module.run::<All>(&Context::new(), all).unwrap(), all);
    }
}

#[test]
fn tuples_nest() {
    let context = Context::new();
    for module in engines("|p: {u8, {vec[f32], str}}| {{p.$1.$1, p.$0}, {p.$1.$0}}") {
        let result: ((Str, u8), (&[f32],)) =
            module.run(&context, ((7u8, (&[1.5f32], "text")),)).unwrap();
        assert_eq!(result, (("text".into(), 7), (&[1.5][..],)));
    }
}

#[test]
fn vectors_are_not_copied() {
    let module = Module::compile("|xs: vec[{i64, f64}]| slice(xs, 1L, 2L)").unwrap();
    let (xs, context) = (vec![Struct2(1i64, 0.5); 100_000], Context::new());
    let part: &[Struct2<i64, f64>] = module.run(&context, (&xs,)).unwrap();
    assert!(std::ptr::eq(part, &xs[1..3]));
    assert!(context.memory_usage() < 1000);
}

weld::structure! {
    #[derive(Debug, PartialEq)]
    struct Padded { tag: u8, weight: f64, rank: i16 }

    #[derive(Debug, PartialEq)]
    struct Team<'a> { name: Str<'a>, members: Slice<'a, Padded> }

    #[repr(align(32))]
    struct Overaligned { a: f64, b: f64 }
}

#[test]
fn declared_structs_nest() {
    let members = [1, 2].map(|tag| Padded { tag, weight: tag.into(), rank: -1 });
    let teams = [Team { name: "red".into(), members: Slice::new(&members) }];
    let context = Context::new();
    for module in engines(
        "|teams: vec[{str, vec[{u8, f64, i16}]}]| map(teams, |t| {t.$0, filter(t.$1, |m| m.$1 > 1.0)})",
    ) {
        let result: &[Team] = module.run(&context, (&teams,)).unwrap();
        assert_eq!(result, [Team { name: "red".into(), members: Slice::new(&members[1..]) }]);
        type Member = Struct3<u8, f64, i16>;
        let plain: &[Struct2<Str, Slice<Member>>] = module.run(&context, (&teams,)).unwrap();
        assert_eq!(*plain[0].1, [Struct3(2, 2.0, -1)]);
    }
}

#[test]
fn empty_vectors_are_empty_slices() {
    let context = Context::new();
    for module in engines(
        "|xs: vec[f64]| {filter(xs, |x| x > 9.0), optlookup(result(groupbuilder[i32, f64]), 1).$1}",
    ) {
        let result: (&[f64], &[f64]) = module.run(&context, (&[1.0],)).unwrap();
        assert_eq!(result, (&[][..], &[][..]));
    }
}

#[test]
fn text_serves_both_string_types() {
    let context = Context::new();
    for module in engines("|a: str, b: vec[i8]| {slice(a, 0L, 1L), b, \"literal\"}") {
        let owned = String::from("owned");
        let (cut, same, literal): (Str, Str, Str) = module.run(&context, ("é", &owned)).unwrap();
        assert!(cut.to_str().is_err());
        assert_eq!(format!("{cut} {same} {literal:?}"), "\u{fffd} owned \"literal\"");
    }
}

#[test]
fn dictionaries_pass_between_engines_and_contexts() {
    let (first, second) = (Context::new(), Context::new());
    let words = ["a", "bb", "cc", "d"].map(Str::from);
    let finders = engines("|d: dict[i64, vec[str]], n: i64| lookup(d, n)");
    for module in engines(
        "|ws: vec[str]| result(for(ws, groupbuilder[i64, str], |b, i, w| merge(b, {len(w), w})))",
    ) {
        let groups: Dict<i64, Slice<Str>> = module.run(&first, (&words,)).unwrap();
        drop(module);
        let map: HashMap<_, _> = groups.iter().collect();
        assert_eq!((map.len(), &*map[&1]), (2, &[words[0], words[3]][..]));
        for finder in &finders {
            assert_eq!(finder.run::<&[Str]>(&second, (groups, 2i64)).unwrap(), ["bb", "cc"]);
        }
    }
}

#[test]
fn a_simd_is_its_scalar() {
    for module in engines("|x: simd[f32]| x + broadcast(1.0f)") {
        assert_eq!(module.run::<f32>(&Context::new(), (2.0f32,)).unwrap(), 3.0);
    }
}

#[test]
fn mismatches_name_the_parameter_and_both_types() {
    let module = Module::compile("|n: i64, ps: vec[{f64, f64}]| [n]").unwrap();
    let (context, ps) = (Context::new(), [Struct2(1.0, 2.0)]);
    let errors = [
        module.run::<i64>(&context, (1, &ps)),
        module.run::<i64>(&context, (1i64, "text")),
        module.run::<i64>(&context, (1i64, &[Overaligned { a: 1.0, b: 2.0 }])),
        module.run::<i64>(&context, (1i64,)),
        module.run::<i64>(&context, ()),
        module.run::<i64>(&context, &ps),
        module.run::<i64>(&context, (1i64, &ps)),
    ]
    .map(Result::unwrap_err);
    assert_eq!(
        errors.each_ref().map(|error| error.message()),
        [
            "the parameter `n` has type i64, but was given i32",
            "the parameter `ps` has type vec[{f64, f64}], but was given str",
            "the parameter `ps` has type vec[{f64, f64}], but was given vec[{f64, f64}] in a layout other than C's",
            "the program takes 2 arguments (n, ps), but was given 1",
            "the program takes 2 arguments (n, ps), but was given 0",
            "the arguments must be a tuple, such as `(x,)`, not vec[{f64, f64}]",
            "the result has type vec[i64], and cannot be read as i64",
        ]
    );
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::Signature));
    assert_eq!(context.memory_usage(), 0);
}

#[test]
fn a_builder_cannot_be_forged_or_read() {
    let context = Context::new();
    for module in engines("|b: merger[i64, +]| result(b)") {
        assert_eq!(module.run::<i64>(&context, (0i64,)).unwrap_err().kind(), ErrorKind::Signature);
    }
    for module in engines("{1, vecbuilder[i32]}") {
        assert_eq!(module.run_dynamic(&context, &[]).unwrap_err().kind(), ErrorKind::Signature);
    }
}
