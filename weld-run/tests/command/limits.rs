//! Huge programs and allocations, with 4 GB of address space. `bench/limits` has more, and times them.

use crate::{Folder, Outcome};

const MILLION: usize = 1_000_000;

fn capped(program: String) -> Outcome {
    Folder::new().with("p.weld", program).shell("ulimit -v 3906250; weld-run p.weld x=3")
}

#[test]
fn huge_programs_get_a_short_error() {
    let doubling = |step: &str| step.repeat(60);
    for program in [
        format!("|x: i64| {}x{}", "(".repeat(MILLION), ")".repeat(MILLION)),
        format!("|x: i64| x{}", " + x".repeat(MILLION)),
        format!("|x: i64| x{}", " + 7L / x".repeat(MILLION)),
        format!("macro d(e) = e + e; |x: i64| {}x{}", doubling("d("), doubling(")")),
        format!("type t = i8; {} |x: i64| x", doubling("type t = {t, t};")),
        format!("|x: i64| {} x", doubling("let x = {x, x};")),
    ] {
        let Outcome { status, stderr, .. } = capped(program);
        assert!(
            status == Some(3) && stderr.contains("the limit is") && stderr.len() < 1_000,
            "{stderr}"
        );
    }
}

#[test]
fn an_allocation_past_the_cap_is_a_run_error() {
    let program = "|x: i64| map(rangeiter(0L, x * 200000000L, 1L), |i| i)";
    let Outcome { status, stderr, .. } = capped(program.into());
    assert!(status == Some(4) && stderr.contains("4800000000 more bytes"), "{stderr}");
}

#[test]
fn a_result_that_shares_its_parts_is_shortened() {
    let Outcome { status, stdout, .. } =
        capped(format!("|x: i64| {} x", "let x = [x, x];".repeat(60)));
    assert!(status == Some(0) && stdout.len() < 1_000, "{stdout}");
}
