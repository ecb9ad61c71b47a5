//! What each operation gives.

use weld::builders::{build, dictmerger, groupbuilder, merger, vecbuilder, vecmerger};
use weld::kinds::Number;
use weld::{ErrorKind, Lazy, MergeOp, Slice, Str, Struct2, evaluate, range};

#[test]
fn operators_take_numbers_on_either_side() {
    let (x, flag) = (Lazy::new(14u8), Lazy::new(true));
    let mut total = &x * 20;
    total -= &x;
    let left = Lazy::new((3 + &x, 3 - &x, 100 / &x, 100 % &x, 3 & &x, 3 | &x, 3 ^ &x));
    let right = Lazy::new((total, &x / 4, -&x, !&flag, &flag ^ true, x.min(3), x.max(3)));
    let expected = ((17, 245, 7, 2, 2, 15, 13), (10, 3, 242, false, false, 3, 14));
    assert_eq!(evaluate((&left, &right)).unwrap(), expected);
    let shifted = Lazy::new((&x << 5, &x >> 2, 1 << &x, 255 >> (&x - 10)));
    assert_eq!(shifted.evaluate().unwrap(), (192, 3, 0, 15));
}

#[test]
fn math_functions_are_those_of_their_names() {
    let (x, y) = (Lazy::new(0.5f64), 0.5f64);
    let found = Lazy::list([
        x.sqrt(),
        x.exp(),
        x.ln(),
        x.sin(),
        x.cos(),
        x.tan(),
        x.asin(),
        x.acos(),
        x.atan(),
        x.sinh(),
        x.cosh(),
        x.tanh(),
        x.powf(3.0),
        x.erf(),
        x.erfc(),
        x.asinh(),
        (&x + 1.0).acosh(),
        x.atanh(),
        x.cbrt(),
        x.exp2(),
        x.exp_m1(),
        x.ln_1p(),
        x.log2(),
        x.log10(),
        x.atan2(2.0),
        x.hypot(2.0),
        x.copysign(-0.0),
        (-&x).floor(),
        x.ceil(),
        (&x - 2.0).trunc(),
        (&x + 3.0).round_ties_even(),
    ]);
    let expected = [
        y.sqrt(),
        y.exp(),
        y.ln(),
        y.sin(),
        y.cos(),
        y.tan(),
        y.asin(),
        y.acos(),
        y.atan(),
        y.sinh(),
        y.cosh(),
        y.tanh(),
        0.125,
        0.520_499_877_813_046_5,
        0.479_500_122_186_953_5,
        y.asinh(),
        (y + 1.0).acosh(),
        y.atanh(),
        y.cbrt(),
        y.exp2(),
        y.exp_m1(),
        y.ln_1p(),
        y.log2(),
        y.log10(),
        y.atan2(2.0),
        y.hypot(2.0),
        -0.5,
        -1.0,
        1.0,
        -1.0,
        4.0,
    ];
    for (found, expected) in found.evaluate().unwrap().iter().zip(expected) {
        assert!((found - expected).abs() < 1e-15, "{found} {expected}");
    }
}

#[test]
fn casts_magnitudes_and_constants_are_rusts() {
    let floats = [-2.7f32, -0.0, 0.0, 300.0, f32::NEG_INFINITY];
    let found = Lazy::new(&floats).map(|x| (x.abs(), x.cast::<u8>()));
    for (found, x) in found.evaluate().unwrap().iter().zip(floats) {
        assert_eq!((found.0.to_bits(), found.1), (x.abs().to_bits(), x as u8));
    }
    let limits = Lazy::new((
        Lazy::constant(i8::MIN).abs(),
        Lazy::constant(u64::MAX).abs(),
        -Lazy::constant(f32::NEG_INFINITY),
        Lazy::constant(f64::NAN).ne(Lazy::constant(f64::NAN)),
    ));
    assert_eq!(limits.evaluate().unwrap(), (i8::MIN, u64::MAX, f32::INFINITY, true));
}

#[test]
fn vectors_are_measured_cut_and_reduced() {
    let xs = Lazy::new(vec![3, -1, 4]);
    let read = Lazy::new((xs.len(), xs.is_empty(), xs.get(2), xs.slice(1, -1), xs.chain(&[9])));
    assert_eq!(read.evaluate().unwrap(), (3, false, 4, &[-1, 4][..], &[3, -1, 4, 9][..]));
    let tests = (xs.any(|x| x.lt(0)), xs.all(|x| x.lt(4)), xs.all(|x| x.le(4)));
    let reduced = Lazy::new((xs.sum(), xs.product(), xs.min(), xs.max(), tests));
    assert_eq!(reduced.evaluate().unwrap(), (6, -12, -1, 4, (true, false, true)));
    let (count, total) = xs.map(|x| (1i64, x.cast::<f64>())).sum().split();
    assert_eq!((total / count.cast()).evaluate().unwrap(), 2.0);
    let none = Lazy::<Vec<f64>>::list([0.0; 0]);
    assert_eq!(Lazy::new((none.min(), none.rev().len())).evaluate().unwrap(), (f64::INFINITY, 0));
}

#[test]
fn nested_data_is_read_in_place() {
    weld::structure! {
        struct Sale<'a> { shop: Str<'a>, amounts: Slice<'a, i32> }
    }
    let rows = vec![vec![1, 2], vec![], vec![3]];
    assert_eq!(Lazy::new(&rows).flatten().evaluate().unwrap(), [1, 2, 3]);
    assert_eq!(Lazy::new(&rows).get(2).evaluate().unwrap().as_ptr(), rows[2].as_ptr());

    let sales = [Sale { shop: "north".into(), amounts: Slice::new(&rows[0]) }];
    let totals = Lazy::new(&sales).map(|(shop, amounts)| (shop, amounts.sum()));
    assert_eq!(totals.evaluate().unwrap(), [Struct2("north".into(), 3)]);
}

#[test]
fn tuples_and_owned_strings_are_vectors() {
    let prices = [("tea", 3u8, 1.5), ("rye", 2, 4.0)];
    let wanted: Lazy<'static, _> = Lazy::new(vec!["rye".to_owned(), "oat".to_owned()]);
    let costs = Lazy::new(&prices).map(|(name, units, price)| (name, units.cast::<f64>() * price));
    let costs = costs.aggregate(MergeOp::Add);
    assert_eq!(wanted.map(|name| costs.get_or(name, 0.0)).evaluate().unwrap(), [8.0, 0.0]);
    let last = wanted.get(1);
    drop(wanted);
    assert_eq!(last.evaluate().unwrap(), Str::from("oat"));
}

#[test]
fn text_is_searched_as_rust_does() {
    let texts = ["", "a", "ab", "ba", "añb", "abab"].map(String::from);
    let parts = Lazy::new(&texts);
    let found = parts.flat_map(|t| {
        parts.map(|p| Lazy::list([t.starts_with(p), t.ends_with(p), t.contains(p), t.lt(p)]))
    });
    let expected = texts.iter().flat_map(|t| {
        texts.iter().map(move |p| [t.starts_with(p), t.ends_with(p), t.contains(p), t < p])
    });
    assert!(expected.eq(found.evaluate().unwrap().iter().map(|row| row.as_slice())));

    let text = Lazy::new(String::from("añb"));
    let read = Lazy::new((text.len(), text.is_empty(), text.slice(1, 2), text.bytes()));
    assert_eq!(read.evaluate().unwrap(), (4, false, "ñ".into(), "añb".as_bytes()));
}

#[test]
fn dictionaries_are_made_and_read() {
    let pairs = Lazy::new(&["b", "a", "b"]).zip(&[1, 2, 3]);
    let (groups, tops) = (pairs.group(), pairs.aggregate(MergeOp::Max));
    assert_eq!(format!("{:?}", groups.evaluate().unwrap()), r#"{"b": [1, 3], "a": [2]}"#);
    let found = Lazy::new(&["a", "c"]).map(|key| (tops.contains_key(key), tops.get_or(key, -1)));
    assert_eq!(found.evaluate().unwrap(), [Struct2(true, 2), Struct2(false, -1)]);
    let sorted = tops.entries().sort();
    assert_eq!(sorted.evaluate().unwrap(), [Struct2("a".into(), 2), Struct2("b".into(), 3)]);
    assert_eq!(tops.get("c").evaluate().unwrap_err().kind(), ErrorKind::MissingKey);
}

#[test]
fn one_nest_fills_every_kind_of_builder() {
    let new = (
        vecbuilder(),
        (merger(MergeOp::Mul), dictmerger(MergeOp::Add)),
        groupbuilder(),
        vecmerger(vec![10i64, 20, 30], MergeOp::Add),
    );
    let built = build(new, |builders| {
        range(0, 4).fold(builders, |builders, i| {
            range(0, i).fold(builders, |(list, (product, sums), groups, counts), j| {
                let list = j.eq(0).branch(list, |list| list.merge(i), |list| list.merge(-j));
                (
                    list,
                    (product.merge(i), sums.merge((i, j))),
                    groups.merge((j, i)),
                    counts.merge((j, 1)),
                )
            })
        })
    });
    assert_eq!(
        format!("{:?}", built.evaluate().unwrap()),
        "([1, 2, -1, 3, -1, -2], (108, {1: 0, 2: 1, 3: 3}), {0: [1, 2, 3], 1: [2, 3], 2: [3]}, [13, 22, 31])"
    );
}

#[test]
fn a_merger_may_be_accurate() {
    let total = build(merger(MergeOp::AccurateAdd), |total| {
        range(0, 100_000).fold(total, |total, _| total.merge(0.1f32))
    });
    assert_eq!(total.evaluate().unwrap(), 10_000.0);
}

#[test]
fn a_loop_that_swaps_its_builders_is_refused() {
    let swapped = build((vecbuilder::<i32>(), vecbuilder::<i32>()), |pair| {
        range(0, 3).fold(pair, |(a, b), _| (b, a))
    });
    assert_eq!(swapped.evaluate().unwrap_err().kind(), ErrorKind::Compile);
}

#[test]
fn a_library_may_be_generic_and_serve_inside_closures() {
    fn squares<'a, T: Number>(xs: impl weld::IntoLazy<'a, Vec<T>>) -> Lazy<'a, T> {
        Lazy::new(xs).map(|x| x * x).sum()
    }
    assert_eq!(squares(&[1.5f32, 2.0]).evaluate().unwrap(), 6.25);
    let rows = [vec![1u16, 2], vec![3]];
    assert_eq!(Lazy::new(&rows).map(squares).evaluate().unwrap(), [5, 9]);
}
