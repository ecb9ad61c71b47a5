//! Any text is refused with a short report, or gives IR that can be printed and read again.

use weld_ir::{Func, Source, Span};

const LONGEST_REPORT: usize = 4_000;

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    _ = weld_ir::parse_type(&text);
    _ = weld_ir::parse_params(&text);
    let Some(func) = accepted(&text) else { return };
    let printed = func.to_string();
    let again = weld_ir::parse(&printed).unwrap_or_else(|error| panic!("{error}:\n{printed}"));
    assert_eq!((func.argument_type(), func.result), (again.argument_type(), again.result));
}

/// The verified IR of a program, unless it is refused.
pub(crate) fn accepted(text: &str) -> Option<Func> {
    let report = |error: &weld_ir::CompileError| {
        let Span { start, end, .. } = error.span;
        assert!(start <= end && end as usize <= text.len(), "{error:?}");
        let report = Source::new("fuzzed", text).render(error.span, error);
        assert!(report.chars().count() < LONGEST_REPORT, "{report}");
    };
    let func = weld_ir::parse(text).inspect_err(report).ok()?;
    weld_ir::verify(&func).unwrap();
    Some(func)
}
