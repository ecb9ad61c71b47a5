use weld_ir::{Source, Span, parse};

fn report(text: &str) -> String {
    let error = parse(text).unwrap_err();
    Source::new("a.weld", text).render(error.span, error)
}

#[test]
fn a_report_marks_the_place_past_tabs_and_wide_characters() {
    let expected = "\
error: `nowhere` is not defined
 --> a.weld:2:8
  |
2 |     {\"é\", nowhere}
  |           ^^^^^^^";
    assert_eq!(report("let a = 1;\r\n\t{\"é\", nowhere}\r\n"), expected);
}

#[test]
fn a_span_of_several_lines_is_marked_on_its_first() {
    assert!(report("\u{feff}len(1,\n2)").ends_with("a.weld:1:1\n  |\n1 | len(1,\n  | ^^^^^^"));
}

#[test]
fn the_end_of_the_text_is_after_the_last_token() {
    assert!(report("1 +\n\n").ends_with("1 | 1 +\n  |    ^"));
    assert!(report("\u{feff}").contains("a.weld:1:1"));
}

#[test]
fn a_long_line_is_cut_on_both_sides() {
    let side = "\"é\", ".repeat(10_000);
    let report = report(&format!("[{side}x, {side}]"));
    let lines: Vec<_> = report.lines().collect();
    assert_eq!(lines[1], " --> a.weld:1:50002");
    assert!(lines[3].starts_with("1 | ...") && lines[3].ends_with("...") && lines[3].len() < 200);
    assert_eq!(lines[3].chars().position(|c| c == 'x'), lines[4].find('^'));
}

#[test]
fn a_span_outside_the_text_is_at_its_end() {
    let source = Source::new("a.weld", "é\n");
    assert_eq!(source.locate(Span::new(1, 1)).to_string(), "a.weld:1:1");
    assert!(source.render(Span::new(90, 99), "late").contains("a.weld:2:1"));
}

#[test]
fn a_mistake_in_a_macro_shows_the_call_that_led_to_it() {
    let text = "macro half(x) = x / 2;\nmacro halves(v) = map(v, half);\n{half(1), halves([1L])}";
    let expected = "\
error: the operands of `/` have different types, `i64` and `i32`; write a cast such as `i64(x)` or a literal such as `1L`
 --> a.weld:1:19
  |
1 | macro half(x) = x / 2;
  |                   ^
note: reached from this call
 --> a.weld:3:11
  |
3 | {half(1), halves([1L])}
  |           ^^^^^^^^^^^^";
    assert_eq!(report(text), expected);
}

#[test]
fn a_mistake_in_an_argument_needs_no_call() {
    assert!(!report("macro same(x) = x; same(1 + 1L)").contains("note"));
}

#[test]
fn two_calls_that_use_one_builder_are_both_named() {
    let report = report("macro done() = result(b);\nlet b = merger[i32, +];\ndone() + done()");
    assert!(report.contains("first used at line 3, column 1") && report.contains("a.weld:3:10"));
}
