//! Where the work of a closure goes, and what it may capture.

use std::panic::{AssertUnwindSafe, catch_unwind};

use weld::{Error, ErrorKind, Lazy, Object, range};

#[test]
fn only_the_branch_that_is_taken_runs() {
    let (table, zero) = (Lazy::new(&[5i64, 0]), Lazy::new(0i64));
    // Neither of these depends on the loop's element.
    let guarded = range(0, 3).map(|i| i.gt(5).if_else(|| 1 / &zero + table.get(9), || i));
    assert_eq!(guarded.evaluate().unwrap(), [0, 1, 2]);
    assert_eq!(zero.eq(0).if_else(|| -1, || 1 / &zero).evaluate().unwrap(), -1);
    assert_eq!(range(0, 0).map(|_| table.get(9)).len().evaluate().unwrap(), 0);

    let inside = range(0, 3).map(|i| i.lt(2).and(|| table.get(i).gt(0)));
    let outside = range(0, 3).map(|i| i.ge(2).or(|| table.get(i).gt(0)));
    let both = weld::evaluate((&inside, &outside)).unwrap();
    assert_eq!(both, (&[true, false, false][..], &[true, false, true][..]));
}

#[test]
fn a_run_error_names_the_rust_source() {
    let line = line!();
    let shares = Lazy::new(&[1, 0]).map(|x| {
        let share = 12 / x;
        share + 1
    });
    let error = shares.evaluate().unwrap_err();
    let (report, file) = (error.to_string(), file!());
    assert_eq!(error.kind(), ErrorKind::DivisionByZero);
    assert!(report.contains(&format!("--> [{file}:{}:", line + 1)), "{report}");
    assert!(report.contains(&format!("# {file}:{}:21", line + 2)), "{report}");
    assert!(shares.explain().unwrap().to_string().contains(&format!("[{file}:{}:", line + 1)));

    let checked = |limit: i64| range(0, 3).map(|i| i.require(i.lt(limit))).sum();
    assert_eq!(checked(3).evaluate().unwrap(), 3);
    assert_eq!(checked(2).evaluate().unwrap_err().kind(), ErrorKind::Assertion);
}

#[test]
fn captured_values_are_never_part_of_the_program() {
    let program = |word: &str, least: i64| {
        let count = Lazy::new(&["a", "\") # "]).filter(|w| w.eq(word) & w.len().ge(least)).len();
        (count.explain().unwrap().to_string(), count.evaluate().unwrap())
    };
    let [(first, one), (second, other)] = [program("\") # ", 4), program("a", 2)];
    assert_eq!((first, one, other), (second, 1, 0));
}

fn assert_escaped<T: std::fmt::Debug>(outcome: Result<T, Error>) {
    let error = outcome.unwrap_err();
    assert!(error.message().starts_with(file!()), "{error}");
    assert!(error.message().ends_with("computed in a closure, and has no meaning outside it"));
}

#[test]
fn a_value_that_leaves_its_closure_is_an_error() {
    let (xs, mut kept, mut kept_lazy) = (range(0, 3), None, None);
    let whole = xs.map(|x| {
        kept_lazy = Some(xs.sum());
        *kept.insert(x)
    });
    let kept = kept.unwrap();
    assert_escaped(Lazy::new(kept + 1).evaluate());
    assert_escaped(kept_lazy.unwrap().evaluate());
    // Here another value has its name.
    assert_escaped(xs.map(|x| x + kept).sum().evaluate());
    assert_eq!(whole.evaluate().unwrap(), [0, 1, 2]);

    let sibling = std::cell::Cell::new(None);
    let across = xs.map(|x| {
        let then = || {
            sibling.set(Some(x + 1));
            x
        };
        x.gt(0).if_else(then, || sibling.get().unwrap())
    });
    assert_escaped(across.evaluate());
    let threaded = xs.map(|x| std::thread::spawn(move || x + 1).join().unwrap());
    assert_escaped(threaded.evaluate());
}

#[test]
fn a_closure_can_evaluate_only_what_was_made_before_it() {
    let xs = range(0, 3);
    let total = xs.sum();
    let shifted = xs.map(|x| {
        let error = xs.sum().evaluate().unwrap_err();
        assert!(error.message().ends_with("make it before the closure to evaluate it"), "{error}");
        x + total.evaluate().unwrap()
    });
    assert_eq!(shifted.evaluate().unwrap(), [3, 4, 5]);
}

#[test]
fn what_a_result_does_not_need_is_left_out() {
    let doubled = range(0, 3).map(|x| {
        let short_lived = vec![1i64];
        let _unused = Lazy::new(&short_lived).get(x);
        x + x
    });
    assert_eq!(doubled.evaluate().unwrap(), [0, 2, 4]);
}

#[test]
fn a_panic_in_a_closure_leaves_nothing_behind() {
    let xs = range(0, 3);
    let panics = || xs.map(|_| -> i64 { std::panic::resume_unwind(Box::new(())) });
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    assert_eq!(xs.sum().evaluate().unwrap(), 3);
}

#[test]
fn fragments_mix_in() {
    let xs = Lazy::new(&[1, 2, 3]);
    let code = "|v0, v1| let v2 = v0 * v1; v2 + 1 # the names are its own";
    let mixed = xs.map(|x| Lazy::<i32>::fragment(code, (10, x)).unwrap() - x);
    let total = Object::fragment("|v| sum(v)", [mixed.as_object().unwrap()]).unwrap();
    assert_eq!(total.explain().unwrap().programs[0].fusion.loops.len(), 1);
    assert_eq!(Lazy::<i32>::from_object(total).unwrap().evaluate().unwrap(), 57);

    let mut messages = Vec::new();
    let mut try_all = || {
        for code in ["|x| x + v0", "|x| 1.5", "|x| x) + (1", "macro m(x) = x; |x| m(x)"] {
            messages.extend(Lazy::<i32>::fragment(code, (1,)).err().map(|it| it.kind()));
        }
        0
    };
    try_all();
    assert_eq!(xs.map(|_| try_all()).sum().evaluate().unwrap(), 0);
    use ErrorKind::{Compile, Signature};
    assert_eq!(messages, [Compile, Signature, Compile, Compile, Signature, Compile, Compile]);
}

#[test]
fn threads_share_lazy_values() {
    let squares = range(0, 100).map(|i| i * i);
    std::thread::scope(|scope| {
        for factor in 0..4i64 {
            let squares = &squares;
            scope.spawn(move || {
                assert_eq!(squares.map(|x| x * factor).sum().evaluate().unwrap(), 328_350 * factor);
            });
        }
    });
}
