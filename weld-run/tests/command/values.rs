//! Values on the command line and in JSON files.

use crate::{Outcome, echo, run};

fn typed(ty: &str, text: &str) -> Outcome {
    run(&["-e", &format!("|x: {ty}| x"), &format!("x={text}"), "--format", "json"])
}

fn json(ty: &str, text: &str) -> Outcome {
    echo(ty, "in.json", format!(r#"{{"x": {text}}}"#))
}

#[test]
fn json_reads_back_as_it_is_written() {
    for (ty, text) in [
        ("vec[bool]", "[true,false]"),
        ("{i8, i16, i32, u8, u16, u32}", "[-128,-32768,2147483647,255,65535,4294967295]"),
        ("vec[i64]", "[-9223372036854775808,9223372036854775807]"),
        ("u64", "18446744073709551615"),
        ("vec[f64]", r#"[-0.0,5e-324,0.1,1.7976931348623157e+308,"NaN","Infinity","-Infinity"]"#),
        ("vec[f32]", "[0.1,3.4028235e+38]"),
        ("vec[str]", r#"["","a\"\\\n\u0000é",[97,195]]"#),
        ("vec[vec[i32]]", "[[],[1],[2,3]]"),
        ("dict[{str, f64}, dict[i8, vec[u8]]]", r#"[[["a",1.5],[]],[["b","NaN"],[[1,[2]]]]]"#),
        ("vec[f64]", "[]"),
        ("simd[i32]", "7"),
    ] {
        json(ty, text).prints(text);
        typed(ty, text).prints(text);
    }
}

#[test]
fn json_is_typed_by_the_parameter() {
    json("vec[f64]", "[1, -0, 1E2]").prints("[1.0,-0.0,100.0]");
    json("vec[i32]", r#"[3.0, "1970-01-11"]"#).prints("[3,10]");
    json("{vec[i8], vec[u8]}", r#"["é", "é"]"#).prints("[[-61,-87],[195,169]]");
    json("str", "[-61, 169]").prints(r#""é""#);
    echo("i32", "marked.json", "\u{feff}{\r\n\"x\": 1}\r\n").prints("1");
}

#[test]
fn an_f32_is_rounded_once() {
    // As an f64 this is exactly halfway between two f32s, and would then round down.
    json("f32", "1.00000005960464477539063").prints("1.0000001");
}

#[test]
fn json_may_be_nested_deeply() {
    let depth = 2400;
    let text = format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
    json(&format!("{}i8{}", "vec[".repeat(depth), "]".repeat(depth)), &text).prints(&text);
    let million = format!("{}{}", "[".repeat(1_000_000), "]".repeat(1_000_000));
    json("vec[i8]", &million).refuses("row 1: expected i8, but found [[[");
}

#[test]
fn json_that_does_not_fit_is_refused_with_its_place() {
    for (ty, text, message) in [
        ("vec[u8]", "[1, 256]", "in.json: key `x`, row 2: 256 does not fit u8"),
        ("u64", "18446744073709551616", "does not fit u64"),
        ("u32", "-1", "-1 does not fit u32"),
        ("i32", "1.5", "1.5 does not fit i32"),
        ("i64", "1e3", "has an exponent"),
        ("i32", r#""NaN""#, "NaN does not fit i32"),
        ("f32", "1e39", "1e39 does not fit f32"),
        ("f64", "1e999", "1e999 does not fit f64"),
        ("vec[f64]", "[1, null]", "row 2: expected f64, but found null"),
        ("f64", r#""1.5""#, "expected f64"),
        ("bool", "1", "expected bool"),
        ("i32", "true", "expected i32"),
        ("str", "5", "expected str"),
        ("str", r#""\ud800""#, "surrogate"),
        ("vec[vec[i8]]", "[[1], [2, 3, 400]]", "row 2, item 3: 400 does not fit i8"),
        ("{i32, i32}", "[1]", "needs an array of 2 items"),
        ("{i32, i32}", "[1, 2, 3]", "needs an array of 2 items"),
        ("dict[str, i32]", r#"{"a": 1}"#, "as an array of [key, value] pairs"),
        ("dict[f64, i32]", "[[0.0, 1], [-0.0, 2]]", "has the key 0.0 twice"),
        ("i32", "1,", "in.json: not a JSON object: trailing comma at line 1"),
        ("i32", "1} {", "trailing characters"),
    ] {
        json(ty, text).refuses(message);
    }
    echo("i32", "list.json", "[1]").refuses("list.json: not a JSON object");
    echo("i32", "empty.json", "").refuses("empty.json: not a JSON object");
}

#[test]
fn the_command_line_takes_what_people_type() {
    for (ty, text, value) in [
        ("str", "a=b c", r#""a=b c""#),
        ("str", "12", r#""12""#),
        ("str", "[1]", r#""[1]""#),
        ("str", "", r#""""#),
        ("str", r#""a" or "b""#, r#""\"a\" or \"b\"""#),
        ("str", r#""a\tb""#, r#""a\tb""#),
        ("vec[u8]", "AB", "[65,66]"),
        ("vec[i8]", "[1]", "[1]"),
        ("i32", "1994-01-01", "8766"),
        ("i64", "1969-12-31", "-1"),
        ("i32", "+5", "5"),
        ("f64", ".5", "0.5"),
        ("f64", "-inf", r#""-Infinity""#),
        ("f32", "NaN", r#""NaN""#),
        ("bool", "True", "true"),
    ] {
        typed(ty, text).prints(value);
    }
    typed("i32", "2025-02-30").refuses("`x`: \"2025-02-30\" is neither a number nor a valid date");
    typed("i8", "2025-01-01").refuses("2025-01-01 does not fit i8");
    typed("f64", "").refuses("\"\" is not a number");
    typed("bool", "maybe").refuses("is not true or false");
    typed("vec[i32]", "1,2").refuses("a vec[i32] is written in JSON");
}
