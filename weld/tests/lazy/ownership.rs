//! What an evaluated object keeps alive, and what it lets go of. Debug builds overwrite freed
//! memory, so reading a value shows that it has kept enough.

use std::mem::MaybeUninit;
use std::sync::{Arc, OnceLock, Weak};

use weld::{Context, Data, Fragment, Object, Slice, Str, parse_type};

use crate::{alone, apply, count_up, shown};

/// A vector of this type, and a way to see whether the graph still holds it.
fn watched<T: Data<'static>>(ty: &str, elements: Vec<T>) -> (Object<'static>, Weak<Vec<T>>) {
    let (owner, ty) = (Arc::new(elements), parse_type(ty).unwrap());
    let (vector, watch) = (Slice::new(&owner), Arc::downgrade(&owner));
    // SAFETY: the owner keeps the elements, which are of this type.
    (unsafe { Object::from_raw(ty, (&raw const vector).cast(), owner.clone()) }.unwrap(), watch)
}

fn is_held<T>(watch: &Weak<T>) -> bool {
    watch.strong_count() > 0
}

#[test]
fn only_the_inputs_that_a_value_points_into_are_kept() {
    let cases = [
        ("sum(a) + sum(b)", "10", [false, false]),
        ("map(zip(a, b), |p| p.$0 + p.$1)", "[4, 6]", [false, false]),
        ("slice(b, 1L, 1L)", "[4]", [false, true]),
        ("slice(b, 1L, 0L)", "[]", [false, false]),
        ("if(sum(b) > 0, a, b)", "[1, 2]", [true, false]),
        ("{[a, a], sum(b)}", "{[[1, 2], [1, 2]], 7}", [true, false]),
        ("{b, a}", "{[3, 4], [1, 2]}", [true, true]),
        ("result(merge(groupbuilder[i32, vec[i32]], {1, b}))", "[1: [[3, 4]]]", [false, true]),
        ("result(merge(dictmerger[vec[i32], i32, +], {a, 5}))", "[[1, 2]: 5]", [false, false]),
    ];
    for (body, expected, kept) in cases {
        let [(a, first), (b, second)] = [[1, 2], [3, 4]].map(|it| watched("vec[i32]", it.into()));
        let result = apply(&format!("|a, b| {body}"), [&a, &b]);
        drop((a, b));
        assert!(is_held(&first) && is_held(&second));
        let value = result.evaluate().unwrap().clone();
        assert_eq!([&first, &second].map(is_held), kept, "{body}");
        drop(result);
        assert_eq!(format!("{value:?}"), expected);
        drop(value);
        assert!(!is_held(&first) && !is_held(&second));
    }
}

#[test]
fn text_is_kept_by_a_filter_but_not_by_a_count() {
    let counts = "result(for(v, dictmerger[str, i32, +], |b, i, w| merge(b, {w, 1})))";
    for (body, is_kept) in [("filter(v, |w| len(w) > 1L)", true), (counts, false)] {
        let (words, watch) = watched("vec[str]", ["a", "to", "a"].map(Str::from).into());
        let result = apply(&format!("|v| {body}"), [&words]);
        drop(words);
        assert!(shown(&result).contains(r#""to""#));
        assert_eq!(is_held(&watch), is_kept, "{body}");
    }
}

#[test]
fn results_of_one_program_hold_their_inputs_separately() {
    let (numbers, watch) = watched("vec[i32]", vec![1, 2]);
    let [part, copy] =
        ["|v| slice(v, 1L, 1L)", "|v| map(v, |e| -e)"].map(|it| apply(it, [&numbers]));
    drop(numbers);
    Object::evaluate_all([&part, &copy]).unwrap();
    assert!(is_held(&watch));
    drop(part);
    assert!(!is_held(&watch));
    assert_eq!(shown(&copy), "[-1, -2]");
}

#[test]
fn a_value_outlives_its_context_and_the_values_it_points_into() {
    let rows = apply("|v| map(v, |e| map(v, |f| e * f))", [&count_up(3000)]);
    let table = apply(
        "|r| result(for(r, groupbuilder[i64, vec[i64]], |b, i, x| merge(b, {i, x})))",
        [&rows],
    );
    Object::evaluate_all_in([&rows, &table], &Context::new()).unwrap();
    drop(rows);
    let row = apply("|t| slice(lookup(lookup(t, 2L), 0L), 5L, 2L)", [&table]);
    row.evaluate().unwrap();
    drop(table);
    assert_eq!(shown(&row), "[10, 12]");
}

#[test]
fn a_value_keeps_what_a_buffer_of_a_c_function_points_to() {
    type Row = Slice<'static, i64>;
    extern "C" fn wrap(row: &Row, rows: &mut MaybeUninit<Slice<Row>>) {
        static TABLE: OnceLock<[Row; 1]> = OnceLock::new();
        rows.write(Slice::new(TABLE.get_or_init(|| [*row])));
    }
    let fragment = Fragment::new("|v| cudf[wrap, vec[vec[i64]]](map(v, |e| e * 3L))");
    // SAFETY: those are its types, and its buffer lives for ever.
    let fragment = unsafe { fragment.function("wrap", wrap as *const ()) };
    let mut rows = fragment.apply([&count_up(3)]).unwrap();
    for _ in 0..3 {
        assert_eq!(shown(&rows), "[[0, 3, 6]]");
        rows = apply("|rows| slice(rows, 0L, 1L)", [&rows]);
    }
}

#[test]
fn calling_c_keeps_no_input_that_was_only_read() {
    extern "C" fn negate(x: &i32, result: &mut MaybeUninit<i32>) {
        result.write(-x);
    }
    let fragment = Fragment::new("|v| map(v, |e| cudf[negate, i32](e))");
    // SAFETY: it takes and gives an `i32`.
    let fragment = unsafe { fragment.function("negate", negate as *const ()) };
    let (numbers, watch) = watched("vec[i32]", vec![1, 2]);
    let negated = fragment.apply([&numbers]).unwrap();
    drop(numbers);
    assert_eq!(shown(&negated), "[-1, -2]");
    assert!(!is_held(&watch));
}

#[test]
fn a_literal_outlives_its_program() {
    alone(|| {
        weld::configure_cache(&weld::CacheSettings { programs: 0, ..Default::default() }).unwrap();
        let values: Vec<_> = (0..20).map(|n| apply(&format!("[{n}, 2, 3]"), [])).collect();
        values.iter().for_each(|value| _ = value.evaluate().unwrap());
        for (n, value) in values.iter().enumerate() {
            assert_eq!(shown(value), format!("[{n}, 2, 3]"));
        }
    });
}

/// The bytes that the process has allocated and not freed.
pub fn allocated() -> usize {
    // SAFETY: it only reads the allocator's counts.
    let counts = unsafe { libc::mallinfo2() };
    counts.uordblks + counts.hblkhd
}

/// Each vector is too small for the pool of freed blocks, so freeing it shows at once.
#[test]
fn a_value_pins_neither_its_siblings_nor_its_ancestors() {
    const BYTES: usize = 80_000;
    alone(|| {
        let step = |object: &Object<'static>| {
            let next = apply("|v| map(v, |e| e + 1L)", [object]);
            let head = apply("|v| map(slice(v, 0L, 2L), |e| [e])", [&next]);
            Object::evaluate_all([&next, &head]).unwrap();
            (next, head)
        };
        let (mut latest, _) = step(&count_up(BYTES as i64 / 8));
        let (before, mut heads) = (allocated(), Vec::new());
        for _ in 0..100 {
            let head;
            (latest, head) = step(&latest);
            heads.push(head);
        }
        assert!(allocated() < before + 3 * BYTES, "{before} grew to {}", allocated());
        assert_eq!(shown(&heads[49]), "[[51], [52]]");
    });
}

#[test]
fn an_owner_may_use_the_graph_as_it_is_dropped() {
    struct Reentrant(Arc<()>);
    impl Drop for Reentrant {
        fn drop(&mut self) {
            let count = Object::new(Arc::strong_count(&self.0) as i32);
            assert_eq!(shown(&apply("|x| x + 1", [&count])), "3");
        }
    }
    let (shared, ty) = (Arc::new(()), parse_type("i32").unwrap());
    // SAFETY: that is an `i32`.
    let data = unsafe { Object::from_raw(ty, [5].as_ptr().cast(), Reentrant(shared.clone())) };
    let sum = apply("|x| x + 1", [&data.unwrap()]);
    assert_eq!((shown(&sum), Arc::strong_count(&shared)), ("6".into(), 1));
}
