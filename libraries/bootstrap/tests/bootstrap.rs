//! The draws against their exact distributions, and the error bars against those that theory gives.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use weld::{Context, Settings};
use weld_bootstrap::{Design, Multinomial, Replicates, Statistic};

struct Of<F>(Vec<f64>, F);

impl<F: Fn(&[f64], &[i64]) -> Result<f64, String> + Sync> Statistic for Of<F> {
    type Sample = Vec<f64>;
    type Error = String;

    fn take(&self, rows: &[usize]) -> Result<Vec<f64>, String> {
        Ok(rows.iter().map(|&row| self.0[row]).collect())
    }

    fn value(&self, sample: &Vec<f64>, weights: Vec<i64>) -> Result<Vec<f64>, String> {
        Ok(vec![self.1(sample, &weights)?])
    }
}

fn total(sample: &[f64], weights: &[i64]) -> Result<f64, String> {
    Ok(sample.iter().zip(weights).map(|(x, &weight)| x * weight as f64).sum())
}

fn uniform(rows: usize) -> Vec<f64> {
    let mut rng = Rng::with_seed(1);
    (0..rows).map(|_| 1e6 + rng.f64()).collect()
}

fn on_threads(threads: usize) -> Context {
    Context::with_settings(Settings { threads: Some(threads), ..Settings::default() })
}

/// Pearson's test, at five standard deviations.
fn assert_distributed<T: std::hash::Hash + Eq>(
    draws: impl Iterator<Item = T>,
    chance: impl Fn(&T) -> f64,
) {
    let mut seen = HashMap::<T, f64>::new();
    draws.for_each(|draw| *seen.entry(draw).or_default() += 1.0);
    let count: f64 = seen.values().sum();
    let cells: Vec<_> =
        seen.iter().map(|(it, &own)| (own, chance(it) * count)).filter(|it| it.1 > 10.0).collect();
    assert!(cells.iter().map(|it| it.0).sum::<f64>() > 0.9 * count);
    let misfit: f64 = cells.iter().map(|(own, expected)| (own - expected).powi(2) / expected).sum();
    let freedom = cells.len() as f64;
    assert!(misfit < freedom + 5.0 * (2.0 * freedom).sqrt(), "{misfit} for {freedom} cells");
}

#[test]
fn weights_are_exactly_multinomial() {
    let log_factorial = |n: i64| (2..=n).map(|it| (it as f64).ln()).sum::<f64>();
    for (trials, cells) in [(1, 1), (3, 3), (9, 4), (40, 3), (5000, 2)] {
        let (multinomial, mut rng) = (Multinomial::new(trials, cells), Rng::with_seed(5));
        let chance = |counts: &Vec<i64>| {
            assert_eq!(counts.iter().sum::<i64>(), trials as i64);
            let orders = log_factorial(trials as i64)
                - counts.iter().map(|&it| log_factorial(it)).sum::<f64>();
            (orders - trials as f64 * (cells as f64).ln()).exp()
        };
        assert_distributed((0..100_000).map(|_| multinomial.draw(&mut rng)), chance);
    }
}

#[test]
fn each_set_of_rows_is_as_likely_as_any_other() {
    for (rows, subsample_rows, sets) in [(6, 3, 20.0), (40, 2, 780.0), (5, 5, 1.0), (600, 1, 600.0)]
    {
        let design = Design { subsample_rows, ..Design::new(rows, 3) };
        let chance = |rows: &Vec<usize>| {
            assert!(rows.len() == subsample_rows && rows.is_sorted_by(|a, b| a < b));
            1.0 / sets
        };
        assert_distributed((0..50_000).map(|subsample| design.rows_of(subsample)), chance);
    }
}

#[test]
fn a_subsample_has_the_usual_size() {
    let sizes = [200, 200_000, 2_000_000].map(|rows| Design::new(rows, 0).subsample_rows);
    assert_eq!(sizes, [200, 20_000, 25_747]);
    assert_eq!(Design::new(10_000, 0).with_gamma(0.5).subsample_rows, 100);
}

#[test]
fn a_total_has_the_error_of_theory_however_unevenly_the_subsample_divides() {
    for (rows, subsample_rows) in [(3000, 3000), (3000, 2000), (3000, 700), (30_000, 1100)] {
        let design = Design { subsample_rows, resamples: 100, ..Design::new(rows, 9) };
        let replicates = design.run(&Of(uniform(rows), total), &Context::new()).unwrap();
        let (error, [low, high]) = ((rows as f64 / 12.0).sqrt(), replicates.margins(0.95));
        assert!((replicates.standard_error()[0] / error - 1.0).abs() < 0.05);
        assert!(
            [-low[0], high[0]].iter().all(|it| (it / error - 1.96).abs() < 0.2),
            "{low:?} {high:?}"
        );
    }
}

#[test]
fn a_seed_gives_the_same_on_any_threads() {
    let (statistic, design) =
        (Of(uniform(500), total), Design { subsamples: 3, ..Design::new(500, 4) });
    let [one, two, seven] = [1, 2, 7].map(|it| design.run(&statistic, &on_threads(it)).unwrap());
    assert!(one == two && one == seven);
    assert_ne!(one, Design { seed: 5, ..design }.run(&statistic, &on_threads(1)).unwrap());
}

#[test]
fn subsamples_that_run_alone_give_the_same() {
    let (data, design) = (uniform(500), Design::new(500, 4).at_most(90));
    let (mut values, mut centres) = (Vec::new(), Vec::new());
    for subsample in 0..design.subsamples {
        let taken = Of(design.rows_of(subsample).iter().map(|&row| data[row]).collect(), total);
        let own = design.run_one(&taken, subsample, &on_threads(2)).unwrap();
        values.extend(own.values);
        centres.extend(own.centres);
    }
    assert_eq!(Replicates::new(25, 49, values.clone(), centres.clone()), None);
    let whole = design.run(&Of(data, total), &on_threads(1)).ok();
    assert_eq!(Replicates::new(25, 50, values, centres), whole);
}

#[test]
fn an_error_ends_the_run() {
    let calls = AtomicUsize::new(0);
    let failing = |_: &[f64], _: &[i64]| {
        if calls.fetch_add(1, Relaxed) < 70 { Ok(0.0) } else { Err("no".into()) }
    };
    assert_eq!(
        Design::new(100, 0).run(&Of(uniform(100), failing), &on_threads(2)),
        Err("no".into())
    );
    assert!(calls.into_inner() <= 72);
}

#[test]
fn the_check_tells_a_misuse_of_the_weights() {
    let check = |statistic: fn(&[f64], &[i64]) -> Result<f64, String>| {
        let design = Design::new(5000, 0).at_most(1000);
        design.check(&Of(uniform(5000), statistic), &design.rows_of(0)).unwrap()
    };
    assert_eq!(check(total), None);
    assert_eq!(
        check(|x, weights| Ok(total(x, weights)? / weights.iter().sum::<i64>() as f64)),
        None
    );
    assert!(check(|x, _| Ok(x.iter().sum::<f64>() / x.len() as f64)).is_some());
    assert!(check(|x, weights| Ok(total(x, weights)? / x.len() as f64)).is_some());
    assert!(check(|x, _| Ok(x.iter().copied().fold(0.0, f64::max))).is_some());
}

#[test]
fn a_rare_event_that_no_weight_changes_is_suspect() {
    let design = Design { subsample_rows: 100, ..Design::new(1000, 2) };
    let event =
        (0..25).flat_map(|it| design.rows_of(it)).find(|it| !design.rows_of(0).contains(it));
    let data: Vec<_> = (0..1000).map(|row| f64::from(Some(row) == event)).collect();
    let unweighted = Of(data.clone(), |x: &[f64], _: &[i64]| Ok(x.iter().sum()));
    assert_eq!(design.check(&unweighted, &design.rows_of(0)), Ok(None));
    let suspect = design.run(&unweighted, &Context::new()).unwrap().suspect().unwrap();
    assert!(design.check(&unweighted, &design.rows_of(suspect)).unwrap().is_some());
    assert_eq!(design.run(&Of(data, total), &Context::new()).unwrap().suspect(), None);
}
