//! Programs that get their vectors batch by batch.

use weld::{Context, ErrorKind, Input, Options, Settings, Stream};
use weld_tests::random::assert_agrees;
use weld_tests::streamed::Streamed;

#[test]
fn streams_agree_with_the_interpreter() {
    let streamed = Streamed::default();
    assert_agrees(weld_tests::searched_seeds(500), &streamed);
    assert!(streamed.count.into_inner() > 100);
}

#[test]
fn one_pass_is_streamed_and_two_are_not() {
    let options = Options::new().interpret(true);
    for (body, is_streamed) in [
        ("sum(map(zip(u, v), |e| e.$0 * e.$1)) / len(v)", true),
        ("slice(sort(filter(u, |x| x > 9L), |a, b| compare(a, b)), 0L, 3L)", true),
        ("result(for(u, vecmerger[i64, +](w), |b, i, x| merge(b, {x, i})))", true),
        ("let known = sort(w, |a, b| compare(a, b)); sum(map(u, |x| lookup(known, x)))", true),
        (
            "map(tovec(result(for(u, dictmerger[i64, i64, +], |b, i, x| merge(b, {x, 1L})))), |e| e.$1)",
            true,
        ),
        ("let total = sum(u); map(u, |x| x - total)", false),
        ("sum(map(u, |x| lookup(v, x)))", false),
        ("sum(map(zip(u, w), |e| e.$0 * e.$1))", false),
        ("sum(map(zip(filter(u, |x| x > 0L), filter(v, |x| x > 0L)), |e| e.$0 * e.$1))", true),
        (
            "result(for(v, for(u, vecbuilder[i64], |b, i, x| merge(b, x)), |b, i, x| merge(b, x)))",
            false,
        ),
    ] {
        let text = format!("|u: vec[i64], v: vec[i64], w: vec[i64]| {body}");
        let stream = Stream::compile(&text, &options, &[true, true, false]).unwrap();
        assert_eq!(stream.is_some(), is_streamed, "{body}");
    }
}

#[test]
fn keys_that_many_batches_have_are_merged_on_the_way() {
    let text = "|words: vec[str]|
        let counts = tovec(result(for(words, dictmerger[str, i64, +], |b, i, w| merge(b, {w, 1L}))));
        {len(counts), lookup(counts, 7L), sum(map(counts, |it| it.$1))}";
    let stream = Stream::compile(text, &Options::new(), &[true]).unwrap().unwrap();
    let context = Context::new();
    let (feed, mut totals) = stream.begin(&context, &[]).unwrap();
    for batch in 0..30 {
        let words: Vec<_> =
            (0..20_000).map(|it| format!("a rather long word, number {it}")).collect();
        let inputs = [Input::collect(words.iter().map(String::as_str))];
        totals.add(feed.run(&Context::new(), batch * words.len(), &inputs).unwrap()).unwrap();
    }
    let result = feed.finish(&mut totals).unwrap().to_value().to_string();
    assert_eq!(result, r#"{20000, {"a rather long word, number 7", 30}, 600000}"#);
}

#[test]
fn a_batch_has_one_input_for_each_streamed_parameter() {
    let stream =
        Stream::compile("|v: vec[i64]| sum(v)", &Options::new(), &[true]).unwrap().unwrap();
    let (context, inputs) = (Context::new(), [Input::new(&[1i64]), Input::new(&[2i64])]);
    let (feed, _) = stream.begin(&context, &[]).unwrap();
    for count in [0, 2] {
        let error = feed.run(&context, 0, &inputs[..count]).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Signature);
        assert!(error.message().ends_with(&format!("1 in all, but has {count}")), "{error}");
    }
}

#[test]
fn what_the_batches_give_counts_against_the_limit() {
    for (element, batches) in [("x + 1L", 140), ("[x, x, x, x, x, x, x, x]", 17)] {
        let text = format!("|v: vec[i64]| map(v, |x| {element})");
        let stream = Stream::compile(&text, &Options::new(), &[true]).unwrap().unwrap();
        let settings = Settings { memory_limit: Some(1 << 20), ..Settings::default() };
        let (context, batch) = (Context::with_settings(settings), [7i64; 1000]);
        let (feed, mut totals) = stream.begin(&context, &[]).unwrap();
        let add = |_| totals.add(feed.run(&Context::new(), 0, &[Input::new(&batch)]).unwrap());
        assert_eq!((0..batches).try_for_each(add).unwrap_err().kind(), ErrorKind::OutOfMemory);
        drop(totals);
        assert_eq!(context.memory_usage(), 0);
    }
}
