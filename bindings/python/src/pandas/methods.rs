//! The tables of the methods that pick, add, name, order and join columns and rows.

use pyo3::prelude::*;
use pyo3::types::PySlice;

use super::chain::{Method, method};
use super::indexing::{assign, assign_where, by_slice, item, located, sliced};
use super::joining::merge;
use super::labelling::{drop_labels, named, relabel, rename, reset_index, set_index};
use super::labels::{label_of, name_of};
use super::ordering::{extremes, sort_index, sort_values};
use super::rows::{copy, drop_duplicates, drop_missing, duplicated};
use super::table::Shape;
use super::{pivoting, query};
use crate::operations::refuse;

#[rustfmt::skip]
pub const OF_BOTH: &[Method<Shape>] = &[
    method(&["__getitem__"], &["_key"], 2.0, item),
    method(&["head", "tail"], &["n"], 0.0, |it, name, call| match (name, call.integer("n", 5i64)?) {
        ("head", n) | (_, n @ 0) => sliced(it, 0, Some(n)),
        (_, n) => sliced(it, n.saturating_neg(), None),
    }),
    method(&["drop"], &["labels", "*", "axis", "index", "columns", "errors", "inplace"], 0.0, drop_labels),
    method(&["copy"], &["deep"], 0.5, copy),
    method(&["sort_index"], &["*", "ascending", "kind", "na_position", "ignore_index", "inplace"], 20.0, sort_index),
];

#[rustfmt::skip]
pub const OF_SERIES: &[Method<Shape>] = &[
    method(&["dropna"], &["*", "ignore_index", "inplace"], 4.0, drop_missing),
    method(&["sort_values"], &["*", "ascending", "kind", "na_position", "ignore_index", "inplace"], 60.0, sort_values),
    method(&["nlargest", "nsmallest"], &["n", "keep"], 15.0, extremes),
    method(&["drop_duplicates"], &["*", "keep", "ignore_index", "inplace"], 15.0, drop_duplicates),
    method(&["duplicated"], &["keep"], 15.0, duplicated),
    method(&["reset_index"], &["*", "drop", "name"], 0.0, reset_index),
    method(&["rename"], &["index"], 0.0, |it, _, call| named(it, name_of(&call.require("index")?)?, true)),
    method(&["to_frame"], &["name"], 0.0, |it, _, call| {
        named(it, call.take_any("name").map_or(Ok(it.only()?.0.clone()), |name| label_of(&name))?, false)
    }),
];

#[rustfmt::skip]
pub const OF_FRAMES: &[Method<Shape>] = &[
    method(&["__setitem__"], &["_key", "_value"], 0.5, assign),
    method(&["__setattr__"], &["_name", "_value"], 0.0, relabel),
    method(&["rename"], &["*", "columns", "inplace"], 0.0, rename),
    method(&["query"], &["expr", "*", "local_dict"], 3.0, query::filter),
    method(&["dropna"], &["*", "axis", "how", "thresh", "subset", "ignore_index", "inplace"], 4.0, drop_missing),
    method(&["sort_values"], &["by", "*", "ascending", "kind", "na_position", "ignore_index", "inplace"], 25.0, sort_values),
    method(&["nlargest", "nsmallest"], &["n", "columns", "keep"], 5.0, extremes),
    method(&["drop_duplicates"], &["subset", "*", "keep", "ignore_index", "inplace"], 8.0, drop_duplicates),
    method(&["duplicated"], &["subset", "keep"], 25.0, duplicated),
    method(&["reset_index"], &["*", "drop", "inplace"], 0.0, reset_index),
    method(&["set_index"], &["keys", "*", "drop", "inplace"], 0.5, set_index),
    method(&["merge"], &["right", "how", "on", "left_on", "right_on", "*", "sort", "suffixes"], 12.0, merge),
    method(&["value_counts"], &["subset", "normalize", "sort", "ascending", "dropna"], 20.0, pivoting::count_rows),
    method(&["pivot_table"], &["values", "index", "columns", "aggfunc", "fill_value", "*", "observed", "sort"], 40.0, pivoting::pivot),
];

#[rustfmt::skip]
pub const OF_LOC: &[Method<Shape>] = &[
    method(&["__getitem__"], &["_key"], 2.0, located),
    method(&["__setitem__"], &["_key", "_value"], 4.0, assign_where),
];

pub const OF_ILOC: &[Method<Shape>] = &[method(&["__getitem__"], &["_key"], 0.0, |it, _, call| {
    let key = call.require("_key")?;
    if key.is_exact_instance_of::<PySlice>() {
        by_slice(it, call, &key)
    } else {
        refuse("this `iloc`")
    }
})];
