//! The public operations, on Arrow's record batches.

use std::sync::Arc;

use weld::arrow::array::{
    ArrayRef, Decimal128Array, Float64Array, Int64Array, RecordBatch, StringArray,
};
use weld_frame::{Aggregate, Comparison, Error, Frame, Grouping, How, Merge, Sort, SortKey, Ties};

fn integers(values: &[i64]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

fn floats(values: &[Option<f64>]) -> ArrayRef {
    Arc::new(Float64Array::from(values.to_vec()))
}

fn texts(values: &[Option<&str>]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

/// A type that Weld cannot read.
fn decimals(values: &[Option<i128>]) -> ArrayRef {
    Arc::new(Decimal128Array::from(values.to_vec()))
}

fn batch(columns: &[(&str, ArrayRef)]) -> RecordBatch {
    let nullable = columns.iter().map(|(name, array)| (name, array.clone(), true));
    RecordBatch::try_from_iter_with_nullable(nullable).unwrap()
}

/// The same rows in one batch, and in several of which one is empty.
fn sales() -> [Frame; 2] {
    let all = batch(&[
        ("id", integers(&[0, 1, 2, 3, 4])),
        ("city", texts(&[Some("Oslo"), Some("Lima"), None, Some("Oslo"), Some("Évry")])),
        ("amount", floats(&[Some(2.0), None, Some(8.0), Some(4.5), Some(2.0)])),
        ("tax", decimals(&[Some(10), Some(11), None, Some(13), Some(14)])),
    ]);
    let parts = [all.slice(0, 2), all.slice(2, 0), all.slice(2, 3)];
    [&[all][..], &parts].map(|batches| Frame::from_batches(batches).unwrap())
}

#[track_caller]
fn check(work: impl Fn(&Frame) -> weld_frame::Result<Frame>, expected: &[(&str, ArrayRef)]) {
    let labels: Vec<_> = expected.iter().map(|column| column.0.into()).collect();
    for frame in sales() {
        let result = work(&frame).unwrap().select(&labels).unwrap();
        assert_eq!(result.to_batch().unwrap(), batch(expected));
    }
}

#[test]
fn a_filter_drops_the_rows_whose_condition_is_missing() {
    check(
        |sales| sales.filter(&sales.column("amount")?.compare(Comparison::Less, 5.0)?),
        &[("id", integers(&[0, 3, 4])), ("amount", floats(&[Some(2.0), Some(4.5), Some(2.0)]))],
    );
}

#[test]
fn a_join_keeps_the_order_of_the_left_rows_and_matches_missing_keys() {
    let cities = batch(&[
        ("city", texts(&[None, Some("Oslo"), Some("Oslo")])),
        ("size", floats(&[Some(0.0), Some(1.0), Some(2.0)])),
    ]);
    let cities = Frame::from_batches(&[cities]).unwrap();
    let (none, one, two) = (Some(0.0), Some(1.0), Some(2.0));
    check(
        |sales| sales.merge(&cities, &Merge::on(&["city"], How::Inner)),
        &[("id", integers(&[0, 0, 2, 3, 3])), ("size", floats(&[one, two, none, one, two]))],
    );
    check(
        |sales| sales.merge(&cities, &Merge::on(&["city"], How::Left)),
        &[
            ("id", integers(&[0, 0, 1, 2, 3, 3, 4])),
            ("size", floats(&[one, two, None, none, one, two, None])),
        ],
    );
}

#[test]
fn groups_are_sorted_and_skip_missing_keys_and_values() {
    check(
        |sales| {
            let results = [("total", Aggregate::Sum), ("mean", Aggregate::Mean)]
                .map(|(label, result)| (label.into(), sales.column("amount").unwrap(), result));
            sales
                .group_by(&["city".into()], Grouping::default())?
                .aggregate(&results)?
                .reset_index()
        },
        &[
            ("city", texts(&[Some("Lima"), Some("Oslo"), Some("Évry")])),
            ("total", floats(&[Some(0.0), Some(6.5), Some(2.0)])),
            ("mean", floats(&[None, Some(3.25), Some(2.0)])),
        ],
    );
}

#[test]
fn a_sort_is_stable_and_puts_missing_values_last() {
    check(
        |sales| {
            let key = SortKey { column: sales.column("amount")?, ascends: false };
            sales.sort_by(Sort::new(vec![key]))
        },
        &[("id", integers(&[2, 3, 0, 4, 1]))],
    );
}

#[test]
fn ties_for_the_last_place_stay_as_asked() {
    for (ties, ids) in [(Ties::First, &[0][..]), (Ties::Last, &[4]), (Ties::All, &[0, 4])] {
        check(|sales| sales.extremes(&["amount".into()], true, 1, ties), &[("id", integers(ids))]);
    }
}

#[test]
fn an_unreadable_column_is_moved_but_not_read() {
    check(|sales| sales.slice(1, Some(-1)), &[("tax", decimals(&[Some(11), None, Some(13)]))]);
    let sum = sales()[0].column("tax").unwrap().apply("add", 1);
    assert!(matches!(sum, Err(Error::Unsupported(_))), "{sum:?}");
}

#[test]
fn frames_with_different_columns_are_concatenated() {
    check(
        |sales| {
            let parts = [sales.slice(0, Some(1))?, sales.slice(3, None)?];
            let labels = [&["id".into()][..], &["id".into(), "city".into()]];
            Frame::concatenate(&[parts[0].select(labels[0])?, parts[1].select(labels[1])?], true)
        },
        &[("id", integers(&[0, 3, 4])), ("city", texts(&[None, Some("Oslo"), Some("Évry")]))],
    );
}
