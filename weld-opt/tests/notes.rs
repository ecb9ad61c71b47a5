//! What the optimizer says about the loops that it fused and those that it left apart.

use weld_ir::{Op, Span};
use weld_opt::{Optimized, Relation, optimize};

const INPUTS: &str = "|xs: vec[i64], ys: vec[i64]| ";

fn optimized(body: &str) -> (String, Optimized) {
    let text = format!("{INPUTS}{body}");
    let optimized = optimize(weld_ir::parse(&text).unwrap());
    (text, optimized)
}

/// The first word at `span`.
fn word(text: &str, span: Span) -> String {
    text[span.start as usize..].chars().take_while(char::is_ascii_alphabetic).collect()
}

fn reasons(body: &str) -> Vec<String> {
    let (text, optimized) = optimized(body);
    let word = |span| word(&text, span);
    let lines = optimized.notes.unfused.iter().map(|note| {
        let relation =
            if note.relation == Relation::Stored { "is stored for" } else { "is beside" };
        format!(
            "{} {relation} {}: {}",
            word(note.first),
            word(note.second),
            note.reason.describe(word)
        )
    });
    lines.collect()
}

#[test]
fn each_loop_lists_the_source_loops_in_it() {
    let (text, Optimized { func, notes }) =
        optimized("sum(filter(map(xs, |x| sum(map(ys, |y| x * y))), |x| x > 0L))");
    let mut loops = Vec::new();
    func.body.walk(&mut |stmt| {
        if stmt.op == Op::For {
            let spans = &notes.loops[&stmt.regions[0].params[0]];
            loops.push(spans.iter().map(|&span| word(&text, span)).collect::<Vec<_>>().join(" "));
        }
    });
    assert_eq!(loops, ["sum filter map", "sum map"]);
    assert_eq!(notes.loops.len(), 2);
    assert!(notes.unfused.is_empty());
}

#[test]
fn each_barrier_has_its_reason() {
    let costly = "let t = map(xs, |x| x % 7L);";
    let cases = [
        (
            format!("{costly} filter(xs, |x| lookup(t, x) > 0L)"),
            "map is stored for filter: read by lookup at lookup",
        ),
        (
            format!("{costly} filter(t, |x| x > sum(t))"),
            "map is stored for filter: needs the result of the reduction at sum",
        ),
        (
            format!("{costly} sum(iter(t, 1L, 3L, 1L))"),
            "map is stored for sum: read at other positions than it is built at iter",
        ),
        (
            format!("{costly} sort(t, |a, b| compare(a, b))"),
            "map is stored for sort: needed as a whole at sort",
        ),
        (
            format!("{costly} {{t, if(len(ys) > 0L, sum(t), 0L)}}"),
            "map is stored for if: read inside the branch, iterate or sort at if",
        ),
        (
            "for(filter(xs, |x| x > 0L), merger[i64, +], |b, i, x| merge(b, max(i, x)))".into(),
            "filter is stored for for: index used after a filter at max",
        ),
        (
            "let t = filter(xs, |x| x > 0L); map(t, |x| x * len(t))".into(),
            "filter is stored for map: needs the final length of the vector built at filter",
        ),
        (
            "{sum(xs), map(ys, |y| -y)}".into(),
            "sum is beside map: not known to have the same length",
        ),
        (
            "{sum(xs), map(xs, |x| cudf[f, i64](x))}".into(),
            "sum is beside map: one of them calls C, and so runs on one thread",
        ),
    ];
    for (body, reason) in cases {
        assert_eq!(reasons(&body), [reason], "{body}");
    }
}

#[test]
fn a_call_of_c_fuses_with_its_own_producer() {
    assert!(reasons("map(map(xs, |x| x % 7L), |x| cudf[f, i64](x))").is_empty());
}

#[test]
fn a_stored_vector_is_named_by_its_own_steps_in_fused_loops() {
    let body = "let total = sum(xs); let kept = filter(xs, |x| x > 0L);
                {total, sum(ys), map(ys, |y| lookup(kept, y))}";
    assert_eq!(reasons(body), ["filter is stored for map: read by lookup at lookup"]);
    let body = "let total = sum(xs); let kept = filter(xs, |x| x > 0L);
                {total, map(kept, |x| x * len(kept))}";
    let reason = "filter is stored for map: needs the final length of the vector built at filter";
    assert_eq!(reasons(body), [reason]);
}

#[test]
fn each_vector_stored_between_two_loops_has_its_note() {
    let body = "let a = map(xs, |x| x % 7L); let b = filter(xs, |x| x > 0L);
                map(ys, |y| lookup(a, y) + lookup(b, y))";
    assert_eq!(reasons(body).len(), 2);
}

#[test]
fn loops_that_have_nothing_to_do_with_each_other_get_no_note() {
    assert_eq!(reasons("{sum(xs), map(rangeiter(0L, 99L, 1L), |k| k * k)}"), [""; 0]);
    assert_eq!(reasons("let total = sum(xs); map(ys, |y| y - total)"), [""; 0]);
}
