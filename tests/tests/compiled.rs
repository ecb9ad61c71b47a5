//! Machine code against the conformance suite and the interpreter.

use weld::{Context, Isa, Loop, Module, Options, Stage};
use weld_tests::compiled::Compiled;
use weld_tests::{conformance, random};

#[test]
fn each_width_conforms() {
    Compiled::each_width().for_each(|engine| conformance::assert_passes(&engine));
}

#[test]
fn random_programs_agree_with_the_interpreter() {
    let tally = random::assert_agrees(0..600, &Compiled::Varied);
    assert!(tally.values >= 480, "{tally}");
}

#[test]
fn random_programs_agree_at_the_least_effort() {
    random::assert_agrees(600..700, &Compiled::Hasty);
}

/// The vectors are there before LLVM has run a single pass, and none of its passes makes any.
#[test]
fn the_vectorizer_is_our_own() {
    let workloads = [
        include_str!("../../bench/core/tpch_q6.weld"),
        include_str!("../../bench/core/filter_collect.weld"),
        include_str!("../../bench/core/black_scholes.weld"),
    ];
    for (text, isa) in workloads
        .into_iter()
        .flat_map(|text| Isa::available().into_iter().map(move |isa| (text, isa)))
    {
        let module = Module::compile_with(text, &Options::new().isa(isa).keep(Stage::ALL)).unwrap();
        let [Loop { lanes: Ok(lanes), parallel: Ok(_), .. }] = module.explain().unwrap().loops[..]
        else {
            panic!("{}", module.explain().unwrap());
        };
        assert!(module.listing(Stage::Llvm).unwrap().contains(&format!("fmul <{lanes} x double>")));
        let register = ["%xmm", "%ymm", "%zmm"][isa as usize];
        let is_packed = |line: &str| {
            (line.contains("mulpd") || line.contains("addpd")) && line.contains(register)
        };
        assert!(module.listing(Stage::Assembly).unwrap().lines().any(is_packed), "{isa}");
    }
}

#[test]
fn a_math_function_gives_the_same_bits_wherever_it_runs() {
    let text = "|xs: vec[f64], x: f64| {map(xs, |x| sin(x) + pow(x, x)), sin(x) + pow(x, x)}";
    for isa in Isa::available() {
        let (module, context) =
            (Module::compile_with(text, &Options::new().isa(isa)).unwrap(), Context::new());
        for x in (1..200).map(|step| f64::from(step) / 7.0) {
            let xs = [x; 67];
            let (many, one): (&[f64], f64) = module.run(&context, (&xs, x)).unwrap();
            assert_eq!(many, [one; 67]);
        }
    }
}

#[test]
fn huge_functions_compile() {
    let lets = "let x = (x ^ 5L) * x + 1L;".repeat(20_000);
    let module = Module::compile(&format!("|x: i64| {lets} x")).unwrap();
    let expected = (0..20_000).fold(3i64, |x, _| (x ^ 5).wrapping_mul(x).wrapping_add(1));
    assert_eq!(module.run::<i64>(&Context::new(), (3i64,)).unwrap(), expected);

    let cases: String =
        (1..=1000).map(|case| format!("if(x == {case}L, {case}000L / x + x, ")).collect();
    let module =
        Module::compile(&format!("|xs: vec[i64]| map(xs, |x| {cases}-1L{})", ")".repeat(1000)))
            .unwrap();
    assert_eq!(
        module.run::<&[i64]>(&Context::new(), (&[0i64, 7, 1000],)).unwrap(),
        [-1, 1007, 2000]
    );
}

#[test]
fn a_program_with_too_much_code_is_refused() {
    // Within so many loops one copy of the steps is enough, so it holds without a vectorized one.
    let (steps, options) = ("let x = y / x;".repeat(95_000), Options::new().optimize(false));
    let nest =
        format!("map(xs, |x| sum(map(xs, |x| sum(map(xs, |x| sum(map(xs, |x| {steps} x)))))))");
    let text = format!("|xs: vec[i64], y: i64| {nest}");
    let error = Module::compile_with(&text, &options).unwrap_err();
    assert!(error.message().ends_with("the limit is 4000000 instructions"), "{error}");
    assert_eq!(error.kind(), weld::ErrorKind::Compile);
}

/// Between two pages that cannot be read, so a load beyond the bytes' own page would crash.
#[test]
fn words_are_read_up_to_the_ends_of_a_page() {
    let text = "|bytes: vec[u8]| map(rangeiter(-9L, len(bytes) + 9L, 1L), |i|
        {word(bytes, i), word(slice(bytes, max(i, 0L), i & 7L), 0L)})";
    // SAFETY: the middle one of three new pages is made readable, and nothing else has them.
    let page = unsafe {
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let start =
            libc::mmap(std::ptr::null_mut(), 3 * 4096, libc::PROT_NONE, kind, -1, 0).add(4096);
        assert_eq!(libc::mprotect(start, 4096, libc::PROT_READ | libc::PROT_WRITE), 0);
        std::slice::from_raw_parts_mut(start.cast::<u8>(), 4096)
    };
    page.iter_mut().enumerate().for_each(|(at, byte)| *byte = (at % 251) as u8 + 1);
    let word = |bytes: &[u8], at: i64, most: usize| {
        let rest = bytes.get(at as usize..).unwrap_or_default();
        rest.iter().take(most).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    };
    for isa in Isa::available() {
        let module = Module::compile_with(text, &Options::new().isa(isa)).unwrap();
        for bytes in [&page[..], &page[..3], &page[4093..]] {
            let context = Context::new();
            let words: &[weld::Struct2<u64, u64>] = module.run(&context, (bytes,)).unwrap();
            let expected = |i: i64| (word(bytes, i, 8), word(bytes, i.max(0), i as usize & 7));
            assert!((-9..).zip(words).all(|(i, it)| (it.0, it.1) == expected(i)), "{isa}");
        }
    }
}

/// The type of the result sets the number of lanes, from 2 to 64.
#[test]
fn bits_and_peeks_are_read_from_any_offset() {
    let text = "|bytes: vec[u8], first: i64, count: i64|
        {map(rangeiter(0L, count, 1L), |i| bit(bytes, first + i)),
         map(rangeiter(1L, count, 1L), |i| i64(bit(bytes, first + i))),
         map(rangeiter(2L, count, 1L), |i| peek(bytes, first + i))}";
    let bytes: Vec<u8> = (0..80u8).map(|n| n.wrapping_mul(149) ^ 0x5a).collect();
    let byte = |at: i64| usize::try_from(at).ok().and_then(|at| bytes.get(at)).map_or(0, |&it| it);
    let bit = |at: i64| byte(at >> 3) >> (at & 7) & 1 == 1;
    for isa in Isa::available() {
        let module = Module::compile_with(text, &Options::new().isa(isa)).unwrap();
        for first in (-70..20).chain([i64::MIN]) {
            let (context, from) = (Context::new(), |row| (row..800).map(move |i| first + i));
            let (flags, numbers, peeked): (&[bool], &[i64], &[u8]) =
                module.run(&context, (&bytes, first, 800i64)).unwrap();
            assert!(from(0).map(bit).eq(flags.iter().copied()), "{isa} {first}");
            assert!(from(1).map(|at| i64::from(bit(at))).eq(numbers.iter().copied()));
            assert!(from(2).map(byte).eq(peeked.iter().copied()), "{isa} {first}");
        }
    }
}
