use crate::{gives, has_type, rejects};

const PAIR: &str = "let s = {merge(vecbuilder, 1), merge(vecbuilder, 2), 3};";

#[test]
fn each_path_uses_a_builder_once() {
    let b = "let b = merger[i32, +];\n";
    gives(&format!("{b} if(false, result(b), if(true, result(merge(b, 2)), 3))"), "2");
    rejects(&format!("{b} {{if(true, result(b), 0), »b}}"), "first used at line 2, column 19");
    rejects(&format!("{b} {{if(true, 0, if(true, result(b), 0)), »b}}"), "used twice");
    rejects(&format!("{b} if(result(b) > 0, 0, result(»b))"), "used twice");
    rejects(&format!("{b} {{false && result(b) > 0, »b}}"), "used twice");
    rejects(&format!("{b} let unused = b; »b"), "the builder in `b`");
    rejects(&format!("macro two(x) = {{x, x}}; {b} two(»b)"), "a macro repeats");
}

#[test]
fn fields_are_used_apart() {
    gives(&format!("{PAIR} {{result(s.$1), s.$2, result(s.$0), s.$2}}"), "{[2], 3, [1], 3}");
    gives(
        &format!("{PAIR} let t = {{s}}; {{result(t.$0.$0), result(t.$0.$1), s.$2}}"),
        "{[1], [2], 3}",
    );
    rejects(&format!("{PAIR} {{s.$0, »s}}"), "used twice");
    rejects(&format!("{PAIR} {{{{s.$0, s.$1}}.$0, »s.$1}}"), "used twice");
}

#[test]
fn loops_take_no_builder_from_outside() {
    gives(&format!("{PAIR} map([1], |x| x + s.$2)"), "[4]");
    rejects(&format!("{PAIR} map([1], |x| result(»s.$0))"), "the function of `map` cannot use");
    rejects(&format!("{PAIR} iterate(0, |k| {{sum(result(»s.$0)), false}})"), "`iterate`");
    rejects(&format!("{PAIR} sort([1], |a, b| let t = »s; 0)"), "`sort`");
}

#[test]
fn a_body_derives_each_builder_from_its_own() {
    let body = |text| {
        format!("result(for([1, 2], {{vecbuilder[i32], vecbuilder[i32]}}, |b, i, x| {text}))")
    };
    gives(&body("(|p, q| {q, merge(p, x)})(b.$1, b.$0)"), "{[], [1, 2]}");
    gives(
        &body("let t = if(x > 1, {merge(b.$0, x), 5}, {b.$0, 6}); {t.$0, merge(b.$1, t.$1)}"),
        "{[2], [6, 5]}",
    );
    gives(&body("{merge(b.$0, result(merge(merger[i32, *](3), x))), b.$1}"), "{[3, 6], []}");
    gives(
        &body(
            "iterate({b, 0}, |s| {{iterate(s.$0, |t| {{merge(t.$0, s.$1), t.$1}, false}), s.$1 + 1}, s.$1 < x}).$0",
        ),
        "{[0, 1, 0, 1, 2], []}",
    );
    rejects(&body("»if(x > 1, b, {b.$1, b.$0})"), "on every path");
    rejects(&body("»iterate(b, |s| {{s.$1, s.$0}, false})"), "on every path");
    rejects(&body("let t = b; »{t.$1, t.$0}"), "in the same field");
    rejects(&body("»{b.$0, if(true, b.$1, vecbuilder)}"), "on every path");
}

#[test]
fn builders_move_through_branches_and_states() {
    gives(
        &format!("{PAIR} result(if(false, {{s.$0, s.$1}}, {{merge(s.$1, 4), s.$0}}))"),
        "{[2, 4], [1]}",
    );
    gives(&format!("{PAIR} result(if(false, s.$0, merge(vecbuilder, sum(result(s.$0)))))"), "[1]");
    gives(
        &format!(
            "{PAIR} let t = iterate(s, |t| {{{{t.$1, merge(t.$0, t.$2), t.$2 + 1}}, t.$2 < 5}}); result({{t.$0, t.$1}})"
        ),
        "{[2, 4], [1, 3, 5]}",
    );
    has_type("|b: {merger[i32, +]}| {merge(b.$0, 1)}", "{merger[i32, +]}");
}
