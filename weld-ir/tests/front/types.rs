use crate::{gives, has_type, rejects};

#[test]
fn rules_wait_for_later_uses() {
    has_type("let v = []; let x = lookup(v, 0L).$1; {x, v == [{1, 2.0}]}", "{f64, bool}");
    has_type("let v = []; {map(v, |x| len(x)), v: vec[str]}", "{vec[i64], vec[str]}");
    has_type("result(vecbuilder): vec[u8]", "vec[u8]");
    has_type(
        "result(merge(dictmerger[?, ?, min], {[], 1c})): dict[vec[f32], ?]",
        "dict[vec[f32], i8]",
    );
    has_type("result(merge(vecbuilder[i16], lookup([], 0L)))", "vec[i16]");
    has_type("let v = []; {!lookup(v, 0L), v}", "{bool, vec[bool]}");
    has_type("deserialize[?](serialize(1)) + 1f", "f32");
    has_type("cudf[f, vec[?]](1, {2L}) == [true]", "bool");
    rejects("let v = []; let x = »lookup(v, 0L).$0; v == [1]", "`.$0` needs a struct, not `i32`");
    rejects(
        "let v = []; let x = »lookup(v, 0L).$0; {x + 1, v == [{1L}]}",
        "this is `i64`, but is used as `i32`",
    );
}

#[test]
fn unknowns_must_be_decided() {
    rejects("let v = »[]; 1", "`vec[?]` is not fully known");
    rejects("result(»vecbuilder)", "`vecbuilder[?]`");
    rejects("let v = »[]; v == [v]", "contain itself");
    rejects("iterate(»[], |s| {[s], false})", "contain itself");
}

#[test]
fn string_literals_follow_their_context() {
    has_type(
        r#"|s: str| {"a", if(true, "b", s), slice("c", 0L, 1L) == s, zip("d")}"#,
        "{vec[i8], str, bool, vec[i8]}",
    );
    has_type(
        r#"let t = "a"; {len(t), lookup(t, 0L), map(t, |c| c), t: str}"#,
        "{i64, i8, vec[i8], str}",
    );
    has_type(r#"|s: str| {zip(s), zip(s, s), flatten([s])}"#, "{str, vec[{i8, i8}], vec[i8]}");
    rejects(r#"|s: str, v: vec[i8]| s »== v"#, "`str` and `vec[i8]`");
    rejects(r#"»"a": vec[u8]"#, "must be `vec[u8]`, but is `vec[i8]`");
    rejects(r#"|s: str| sort(»s, |a, b| 0)"#, "but is `str`");
}

#[test]
fn aliases() {
    has_type("type v = vec[?]; {[1]: v, [1L]: v}", "{vec[i32], vec[i64]}");
    has_type("type t = i8; type t = vec[t]; []: t", "vec[i8]");
    rejects("type t = vec[»t]; 1", "neither a type nor an earlier alias");
    rejects("type t = i64; »t(1)", "no function or macro `t`");
    rejects("|x: »int| x", "`int` is not a type");
}

#[test]
fn ill_formed_types() {
    rejects("|»d: dict[dict[i32, i32], i32]| 1", "a key is a scalar");
    rejects("»groupbuilder[simd[i32], i32]", "a key is a scalar");
    rejects("»merger[{i32, bool}, +]", "only numbers");
    rejects("»dictmerger[i32, simd[i32], +]", "only numbers");
    rejects("merge(»vecbuilder, {1, merger[i32, +]})", "cannot be inside");
    rejects("|»x: vec[{}]| 1", "at least one field");
    rejects("»broadcast([1])", "lanes of a `simd` are scalars");
}

#[test]
fn operands_of_the_wrong_kind() {
    let dict = "|d: dict[i32, i32]|";
    rejects("true »+ true", "`+` needs a number, not `bool`");
    rejects("»-true", "`-` needs a number");
    rejects("»!1", "`!` needs `bool`, not `i32`");
    rejects("1 »&& 1", "`&&` needs `bool`");
    rejects("1.0 »^ 1.0", "an integer or `bool`");
    rejects("»min({1}, {1})", "needs a number");
    rejects("»sqrt(4)", "`f32` or `f64`");
    rejects("»i32([1])", "needs a scalar");
    rejects("assert(»1)", "must be `bool`");
    rejects("select(»1, 2, 3)", "needs `bool`");
    rejects(&format!("{dict} [d] »== [d]"), "not `vec[dict[i32, i32]]`");
    rejects(&format!("{dict} »compare(d, d)"), "`compare` needs scalars");
    rejects(&format!("{dict} len(»d)"), "`tovec`");
    rejects(&format!("{dict} sum(»d)"), "`sum` needs a vector");
    rejects(&format!("{dict} keyexists(d, »1L)"), "the key must be `i32`, but is `i64`");
    rejects("optlookup(»[1], 0L)", "needs a dictionary");
    rejects("slice([1], 0L, »1)", "must be `i64`");
    rejects("zip(»1)", "`zip` needs a vector");
    rejects("sort([1], |a, b| »a < b)", "must be `i32`, but is `bool`");
    rejects("»serialize({1, vecbuilder[i8]})", "without builders");
    rejects("»deserialize[vec[simd[i8]]](serialize(1))", "without builders or `simd`");
    rejects("deserialize[i8](»[1c])", "must be `vec[u8]`");
    rejects("cudf[f, i32](1, »{vecbuilder[i8]})", "without builders");
    rejects("for([1], »{vecbuilder[i8], 1}, |b, i, x| b)", "a struct of builders");
    rejects("merge(»{vecbuilder[i8]}, {1c})", "a single builder");
    rejects("»result({vecbuilder[i8], 1})", "needs a builder, not `i32`");
    rejects("vecbuilder[i8](»1)", "the size hint must be `i64`");
    rejects("»dictmerger[i8, i8, +](1.0)", "an integer size hint");
    rejects("merger[i8, +](»1)", "first value must be `i8`");
    rejects(
        "for([1], vecbuilder[i8], |b, »i: i32, x| b)",
        "`i` is declared as `i32`, but is given `i64`",
    );
    rejects("sum(nditer([1], 0L, 0L, 0L, »[1], [1L]))", "must be `vec[i64]`");
}

#[test]
fn iterators_are_only_sources() {
    gives("sum(iter(zip(zip([1, 2]), [3, 4])))", "{3, 7}");
    gives("sum(zip(zip(rangeiter(1L, 3L, 1L)), \"ab\": str))", "{3, -61}");
    rejects("zip([1], »iter([1]))", "not a value");
    rejects("sum(iter(»iter([1])))", "not a value");
    rejects("sum((let k = 1; »iter([k])))", "not a value");
    rejects("sum(if(true, »iter([1]), [1]))", "not a value");
}

#[test]
fn simd() {
    has_type("|x: simd[f32]| {sqrt(-x) < x && !(x == x), [x]}", "{simd[bool], vec[simd[f32]]}");
    has_type("map(simditer([1]), |x| {x, x > x})", "vec[{i32, bool}]");
    has_type("result(merge(vecbuilder[simd[i8]], broadcast(1c)))", "vec[simd[i8]]");
    has_type("map(simditer([1]), |x| {x, 1L})", "vec[{simd[i32], i64}]");
    gives("result(merge(vecmerger[i32, +]([1]), {broadcast(0L), broadcast(2)}))", "[3]");
    gives("broadcast(false) && broadcast(1 / 0 == 1)", "fails");
    rejects("broadcast(1) »+ 1", "`simd[i32]` and `i32`");
    rejects("»i64(broadcast(1))", "needs a scalar");
    rejects("if(»broadcast(true), 1, 2)", "must be `bool`");
    rejects("»select(broadcast(true), 1, 2)", "`simd` values");
    rejects("{broadcast(1)} »< {broadcast(1)}", "`<` needs scalars");
    rejects("merge(dictmerger[i32, i32, +], »{broadcast(1), 1})", "the builder takes `{i32, i32}`");
    rejects("merge(dictmerger[i32, i32, +], »{1, broadcast(1)})", "the builder takes `{i32, i32}`");
    rejects("sum(zip(zip(simditer([1])), »[1]))", "all must be");
    rejects("sum(»fringeiter([{1}]))", "a vector of scalars");
}

#[test]
fn mixed_numbers_come_with_a_way_to_convert() {
    rejects("lookup([1], »0)", "a cast such as `i64(x)` or a literal such as `1L`");
    rejects("1.5 »/ len([1])", "a cast such as `f64(x)` or a literal such as `1.0`");
    assert!(!weld_ir::parse("1 + true").unwrap_err().message.contains("cast"));
}
