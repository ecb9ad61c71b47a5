use crate::{gives, rejects};

#[test]
fn a_macros_bindings_are_its_own() {
    gives("macro m(e) = let t = 10; t + e; let t = 1; m(t)", "11");
    gives("macro m(f) = (|y| f(y + 1))(10); let y = 1; m(|x| x + y)", "12");
    gives("macro get() = k; macro m(f) = let k = 10; f(); let k = 1; m(get)", "1");
    gives("macro m(p) = p + (let p = 10; p) + p; m(1)", "12");
    gives("let b = 1; let i = 2; let x = 3; map([0], |y| {b, i, x})", "[{1, 2, 3}]");
    rejects("macro m(e) = let t = 1; e; m(»t)", "`t` is not defined");
    rejects("macro get() = »k; macro m(k) = get(); m(1)", "`k` is not defined");
}

#[test]
fn free_names_are_those_at_the_call() {
    gives("macro get() = k; let k = 1; {get(), map([2], |k| get()), get()}", "{1, [2], 1}");
    gives("macro m(f) = f(2) + k; let k = 1; m(|k| k * 10)", "21");
}

#[test]
fn arguments_are_put_in_all_at_once() {
    gives("macro sub(a, b) = a - b; macro flip(a, b) = sub(b, a); flip(1, 10)", "9");
    gives(
        "macro twice(b) = {result(merge(b, 1)), result(merge(b, 2L))}; twice(vecbuilder)",
        "{[1], [2]}",
    );
    gives("macro f(x) = 0; macro s() = 0; map([1], |x| x)", "[1]");
}

#[test]
fn macros_give_lambdas_iterators_and_names() {
    gives("macro add(k) = |x| x + k; {add(1)(2), map([1], add(2))}", "{3, [3]}");
    gives("macro id(f) = f; {id(sum)([1, 2]), map([[3]], id(sum))}", "{3, [3]}");
    gives("macro upto(n) = rangeiter(0L, n, 1L); sum(zip(upto(3L), upto(3L)))", "{3, 3}");
    gives("macro by(order) = |a, b| order(b, a); sort([1, 3, 2], by(compare))", "[3, 2, 1]");
}

#[test]
fn unused_text_is_only_parsed() {
    gives("macro m() = len({}, 1: nothing, |x| x, iter(y), m()); 1", "1");
    gives("macro first(a, b) = a; first(1, map())", "1");
    rejects("macro m() = 1 +»; 1", "expected an expression");
}

#[test]
fn mistakes() {
    rejects("macro m() = 1; macro »m(x) = 2; 1", "already a macro named `m`");
    rejects("macro »sum(x) = 1; 1", "already a macro");
    rejects("macro »compare(x) = 1; 1", "already a macro");
    rejects("»compare(1)", "the macro `compare` takes 2 arguments, but is given 1");
    rejects("»compre(1, 2)", "`compare`?");
    rejects("»sum + 1", "is a macro, not a value");
    rejects("macro m(f) = f(»f); m(m)", "does not end");
    rejects(
        "macro f(a, b) = a; map([1], »f)",
        "the macro `f` takes 2 arguments, but `map` gives it 1",
    );
    rejects("map([1], »|a, b| a)", "this function takes 2 arguments, but `map` gives it 1");
    rejects("map([1], »1)", "expected a function");
    rejects("1 + len(filter([1], |x| »x))", "given to `filter` must be `bool`, but is `i32`");
}
