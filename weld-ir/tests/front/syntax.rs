use crate::{gives, has_type, rejects};

#[test]
fn integers() {
    gives("{0x2c, 0xc, 0xcc, 0x2cL, 0x7si, 0b11C, 007, 0x1e+3}", "{2, 12, 12, 44, 7, 3, 7, 33}");
    has_type("{0x2c, 0xc, 0x7si, 0xfl}", "{i8, i32, i16, i64}");
    gives("{-128c, - 0x80c, --128c, -32768si}", "{-128, -128, -128, -32768}");
    gives("-9223372036854775808L", "-9223372036854775808");
    for large in ["128c", "0x80000000", "0b10000000c", "32768si", "99999999999999999999999L"] {
        rejects(&format!("»{large}"), "does not fit");
    }
    rejects("-»129c", "from -128 to 127");
    rejects("-(»128c)", "does not fit in `i8`");
    for bad in ["1x", "0x", "0b2", "0b1f", "0X1", "1_000", "1e", "1.5L", "1.0ff", "1$", "1u8"] {
        rejects(&format!("»{bad}"), "is not a number");
    }
}

#[test]
fn floats() {
    gives("{1e+3, 1E-2, 2f, 1.5e1F, 1e39f, -0.0}", "{1000.0, 0.01, 2.0, 15.0, inf, -0.0}");
    // Rounding through an f64 would give 1.
    gives("1.00000005960464477539062500000001f", "1.0000001");
    rejects("2.»", "expected a field number");
    rejects("».5", "expected an expression");
}

#[test]
fn strings() {
    gives(r#""\u{10FFFF}\x7f\'é""#, "[-12, -113, -65, -65, 127, 39, -61, -87]");
    rejects(r#""é»\x80""#, "at most `7f`");
    rejects(r#""»\x+1""#, "two hexadecimal digits");
    for bad in [r"\u{d800}", r"\u{}", r"\u{0000041}", r"\u41", r"\u{110000}", r"\u{41"] {
        rejects(&format!("\"a»{bad}\""), "Unicode scalar value");
    }
    rejects("\"»\\\n\"", "unknown escape");
    assert_eq!(weld_ir::parse(r#""\é""#).unwrap_err().span.end, 4);
    rejects(r#"1 + »"a\""#, "no closing quote");
}

#[test]
fn white_space_and_comments() {
    gives("\u{feff}1 #\"\r\n\t+\u{a0}2 # end", "3");
    rejects("\u{feff}1 + »é", "unexpected character 'é'");
    rejects("»", "found the end of the text");
}

#[test]
fn operators() {
    gives(
        "{10 - 3 - 2, 2 + 3 * 4 - 1, 7 / 2 * 2, 1 | 2 ^ 3 & 1, 1 < 2 == 2 < 3}",
        "{5, 13, 6, 3, true}",
    );
    rejects("1 < 2 »<= 3", "do not chain");
    rejects("1 < 2 == true »!= false", "do not chain");
    rejects("1 + »let x = 1; x", "needs parentheses");
    rejects("let x = »let y = 1; y; x", "needs parentheses");
    rejects("let f = »|x| x; 1", "a function is not a value");
    rejects("1 <»< 2", "expected an expression");
    rejects("1: i32 »: i32", "expected an operator");
    rejects("{1}.»name", "a field number");
    rejects("[1,»,]", "expected an expression");
}

#[test]
fn annotations() {
    gives("@(len: 1, a: \"b\", c: true, d: e,) -@() 1: @(f: 1.5) i32", "-1");
    rejects("@(a»)1", "expected `:`");
    rejects("@() »@() 1", "expected an expression");
}

#[test]
fn operand_counts() {
    rejects("»len([1], 2)", "`len` takes 1 operand, but is given 2");
    rejects("»zip()", "at least 1 operand");
    rejects("sum(»iter([1], 0L))", "1 or 4 operands");
    rejects("»max([1])", "merger[?, max]");
    rejects("sum(»simditer([1], 0L, 1L, 1L))", "takes 1 operand");
    rejects("»groupbuilder[i32, i32](1L)", "takes no operand");
    rejects("»vecmerger[i32, +]", "needs a vector");
    rejects("i32(1», 2)", "expected `)`");
    rejects("»(|a, b| a)(1)", "takes 2 arguments, but is given 1");
}

#[test]
fn words_that_are_not_reserved() {
    gives("result(merge(vecbuilder(5L), 1))", "[1]");
    gives("let vecbuilder = 2; map([1], |x| x + vecbuilder)", "[3]");
    gives("macro vecbuilder(x) = x + 1; vecbuilder(1)", "2");
    gives("type vecbuilder = i32; result(merge(vecbuilder[vecbuilder], 1))", "[1]");
    has_type("type str = i8; |x: str| x", "i8");
    rejects("let vecbuilder = 1; »vecbuilder[i32]", "the program binds `vecbuilder`");
    rejects("let vecbuilder = 1; »vecbuilder(1L)", "is a variable");
    rejects("»groupbuilder", "needs its key and value types");
}

#[test]
fn programs() {
    has_type("let a = 1; (let b = 2; |x: i32, x: f32| {a + b, x})", "{i32, f32}");
    has_type("macro main() = |x: i8| x; main()", "i8");
    rejects("|»x| x + 1", "the input `x` needs a complete written type");
    rejects("type t = vec[?]; |»x: t| x == [1]", "complete written type");
    rejects("|| »|| 1", "a function is not a value");
    rejects("(»let k = 1; |x| x)(1)", "expected a function");
    rejects("macro m() = 1; »type t = i32; 1", "definitions come first");
}

#[test]
fn written_types() {
    let text = "dict[{str, vec[u8]}, {simd[f32], bool}]";
    has_type(&format!("|x: {text}| x"), text);
    has_type("|x: appender[i8]| x", "vecbuilder[i8]");
    rejects("|»x: vec[?]| x", "needs a complete written type");
    rejects("|x: »int| x", "`int` is not a type");
    rejects("|x: simd[»str]| x", "a scalar type");
    rejects("|x: merger[i32, »-]| x", "`min` or `max`");
    rejects("|»x: vec[merger[i32, +]]| x", "cannot be inside");
}
