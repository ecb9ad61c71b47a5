use std::thread;

use weld::{Context, ErrorKind, Fault, Grain, Options, Settings, Str};

use crate::{engines, engines_with, limited};

#[test]
fn run_errors_have_a_code_and_a_place() {
    let cases = [
        ("lookup(xs, 3L)", 4),
        ("slice(xs, -1L, 1L)", 4),
        ("iter(xs, 0L, 4L, 1L)", 5),
        ("zip(xs, [1])", 6),
        ("deserialize[bool](serialize(xs))", 10),
        ("lookup(result(dictmerger[i64, i64, +]), len(xs))", 11),
        ("assert(len(xs) == 0L)", 12),
        ("1L / lookup(xs, 0L)", 14),
    ];
    let (context, inputs) = (Context::new(), [weld::Input::new(&[0i64, 1, 2])]);
    for (expression, code) in cases {
        let open = if code == 5 { "sum(" } else { "(" };
        let text = format!("|xs: vec[i64]| {open}\n  {expression})");
        for module in engines_with(&text, &Options::new().source_name("bad.weld")) {
            let error = module.run_dynamic(&context, &inputs).unwrap_err();
            assert_eq!(error.code(), code, "{error}");
            assert_eq!(error.fault().unwrap().to_string(), error.message());
            assert!(error.location().unwrap().to_string().starts_with("bad.weld:2:"), "{error}");
            assert!(error.to_string().contains(expression), "{error}");
        }
    }
    assert_eq!(context.memory_usage(), 0);
}

#[test]
fn the_limit_covers_all_runs_until_the_context_is_cleared() {
    for module in engines("|n: i64| map(rangeiter(0L, n, 1L), |i| i)") {
        let mut context = limited(1_000_000);
        let mut usage = 0;
        let error = loop {
            match module.run::<&[i64]>(&context, (2_000i64,)) {
                Ok(numbers) => assert_eq!(numbers[1999], 1999),
                Err(error) => break error,
            }
            assert!((usage + 16_000..=1_000_000).contains(&context.memory_usage()));
            usage = context.memory_usage();
        };
        assert!(
            matches!(error.fault(), Some(Fault::MemoryLimit { limit: 1_000_000, .. })),
            "{error}"
        );
        assert!(usage > 500_000 && usage == context.memory_usage());

        context.clear();
        assert_eq!(context.memory_usage(), 0);
        assert_eq!(module.run::<&[i64]>(&context, (2_000i64,)).unwrap().len(), 2_000);
    }
}

#[test]
fn results_outlive_their_modules() {
    let context = Context::new();
    let results = engines("{\"kept\", [1, 2]}")
        .map(|module| module.run::<(Str, &[i32])>(&context, ()).unwrap());
    drop(engines("{\"lost\", [3, 4]}"));
    assert_eq!(results, [("kept".into(), &[1, 2][..]); 2]);
}

#[test]
fn cancelling_stops_only_the_run_in_progress() {
    let endless = [
        "|n: i64| iterate(0L, |x| {x + 1L, x < n})",
        "|n: i64| sum(map(rangeiter(0L, n + 1L, 1L), |i| i64(sqrt(f64(i)) >= 0.0)))",
    ];
    for module in endless.into_iter().flat_map(engines) {
        let mut context = Context::new();
        let canceller = context.canceller();
        let (module, lent) = (&module, &mut context);
        thread::scope(|scope| {
            let run = scope.spawn(move || module.run::<i64>(lent, (i64::MAX - 1,)));
            while !run.is_finished() {
                canceller.cancel();
                thread::sleep(std::time::Duration::from_millis(5));
            }
            assert_eq!(run.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
        });
        canceller.cancel();
        assert_eq!(module.run::<i64>(&context, (10_000i64,)).unwrap(), 10_001);
    }
}

#[test]
fn threads_share_a_module_and_its_inputs() {
    let xs: Vec<i64> = (0..5_000).collect();
    let expected: Vec<i64> = xs.iter().copied().filter(|x| x % 3 == 0).collect();
    for module in engines("|xs: vec[i64]| filter(xs, |x| x % 3L == 0L)") {
        thread::scope(|scope| {
            for threads in [0, 1, 2, 7] {
                let (module, xs, expected) = (&module, &xs, &expected);
                let grain = Grain::tiny(threads as u64);
                let settings = Settings { threads: Some(threads), grain, ..Settings::default() };
                scope.spawn(move || {
                    let context = Context::with_settings(settings);
                    for _ in 0..10 {
                        assert_eq!(module.run::<&[i64]>(&context, (xs,)).unwrap(), expected);
                    }
                });
            }
        });
    }
}
