use weld_ir::parse;

use crate::{compile, outcome};

/// The stack that `parse` says it needs.
fn on_large_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(64 << 20).spawn(test).unwrap().join().unwrap();
}

fn nest(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

#[track_caller]
fn refused(text: &str, cause: &str) {
    let Err(error) = parse(text) else { panic!("accepted") };
    assert!(error.message.contains(cause) && error.message.len() < 600, "{error}");
}

/// These run on the small stack of a test thread.
#[test]
fn chains_do_not_recurse() {
    let value = |text: String| outcome(&compile(&text), &[]);
    assert_eq!(
        value(format!("let one = 1; let x = 0; {} x", "let x = x + one;".repeat(100_000))),
        "100000"
    );
    assert_eq!(value(format!("0{}", " + 1".repeat(100_000))), "100000");
    assert_eq!(value(format!("true{}", " && true".repeat(100_000))), "true");
    assert_eq!(
        value(format!("let v = [0]; {} v", "let v = map(v, |x| x + 1);".repeat(10_000))),
        "[10000]"
    );
    assert_eq!(value(format!("len([{}])", "1,".repeat(1_000_000))), "1000000");
    assert_eq!(value(format!("#{0}\nlen(\"{0}\")", "\\n".repeat(1_000_000))), "1000000");
    refused(&"let x = 1 + 1;".repeat(100_000), "found the end of the text");
}

#[test]
fn many_rules_can_wait_at_once() {
    let steps = "let x = lookup(v, 0L).$0; let v = if(true, v, []);".repeat(30_000);
    assert!(parse(&format!("let v = []; {steps} v: vec[{{i8}}]")).is_ok());
}

#[test]
fn deep_nesting_compiles_and_prints() {
    on_large_stack(|| {
        for (text, value) in [
            (nest("(", "1", " + 1)", 2_500), "2501"),
            (nest("if(false, 0, ", "1", ")", 2_000), "1"),
            (nest("map(", "[0]", ", |x| x + 1)", 2_000), "[2000]"),
            (
                format!(
                    "let b = merger[i32, +]; result({})",
                    nest("for([1], b, |b, i, x| ", "merge(b, x)", ")", 2_000)
                ),
                "1",
            ),
        ] {
            let func = compile(&text);
            let printed = func.to_string();
            assert_eq!(outcome(&func, &[]), value);
            assert!(printed.len() < 100 * text.len(), "{} bytes", printed.len());
            compile(&printed);
        }
    });
}

#[test]
fn deeper_nesting_is_refused() {
    on_large_stack(|| {
        for (open, core, close) in
            [("(", "1", ")"), ("-", "x", ""), ("", "x", ".$0"), ("|| ", "1", ""), ("{", "", "")]
        {
            refused(&nest(open, core, close, 100_000), "the limit is 2500 levels");
        }
        refused(&format!("1: {}", nest("vec[", "i8", "]", 100_000)), "the limit is 2500 levels");
        refused(&nest("if(false, 0, ", "1", ")", 2_001), "the limit is 2000 levels");
        refused(
            &format!("let a = 1; {} a", "let a = [a];".repeat(10_000)),
            "this type is nested too deeply",
        );
        refused(
            &format!("type a = i8; {} 1", "type a = {a};".repeat(10_000)),
            "this type is nested too deeply",
        );
        refused("macro m() = m()(); m()", "2500 nested macro calls");
        refused(
            &format!("macro m() = {}; m()", nest("iterate(0, |s| ", "m()", ")", 100)),
            "12500 levels",
        );
    });
}

#[test]
fn doubling_is_refused() {
    let doubled = |seed, end| format!("let a = {seed}; {} {end}", "let a = {a, a};".repeat(60));
    refused(&doubled("1", "a == a"), "the limit is 100000 parts");
    refused(&doubled("merger[i8, +]", "result(a)"), "the limit is 100000 parts");
    refused(&doubled("broadcast(1)", "merge(vecbuilder, a)"), "the limit is 100000 parts");
    refused(&doubled("1", "a + 1"), "...` and `i32`");
    refused(
        &format!("type a = ?; {} 1", "type a = {a, a};".repeat(60)),
        "the limit is 100000 parts",
    );
    refused(&format!("macro d(x) = x + x; {}", nest("d(", "1", ")", 60)), "1500000 expressions");
}

#[test]
fn many_uses_of_a_wide_type_are_refused() {
    let wide = format!("let a = 1; {}", "let a = {a, a};".repeat(15));
    refused(&format!("{wide} {} 1", "let a = a;".repeat(1_000)), "4000000 values");
    refused(&format!("{wide} {} 1", "let a = [a];".repeat(1_000)), "16000000 parts in all");
}

#[test]
fn too_many_operands_are_refused() {
    refused(&format!("|x: i8| x{}", " + x".repeat(100_001)), "the limit is 200000 operands");
    refused(&format!("|x: i8| [{}]", "x, ".repeat(200_001)), "the limit is 200000 operands");
    assert!(parse(&format!("[{}]", "{-1, u8(2)}, ".repeat(110_000))).is_ok());
}

#[test]
fn too_many_definitions_are_refused() {
    let each = |form: &str| -> String {
        (0..=100_000).map(|number| form.replace('#', &number.to_string())).collect()
    };
    let cause = "the limit is 100000 aliases, macros or parameters";
    refused(&format!("{} 1", each("type t# = i8;")), cause);
    refused(&format!("{} 1", each("macro m#() = 1;")), cause);
    refused(&format!("|{}| 1", each("x#: i8,")), cause);
}
