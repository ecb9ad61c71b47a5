//! The split types that come with Weld.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray};
use weld::split::{Function, Number, Outcome, Pieces, Split};
use weld::{Context, MergeOp, Object, Str};

use crate::library::{annotated, vector};
use crate::{apply, call, count_up, numbers, stages};

#[test]
fn a_size_counts_the_rows_of_its_piece() {
    let negate = Function::new("negate", |it| {
        let (count, numbers) = (it.get::<i32>(0)? as usize, it.get_mut::<i64>(1)?);
        assert_eq!(count, numbers.len());
        numbers.iter_mut().for_each(|number| *number = -*number);
        Ok(Vec::new())
    });
    let negate = negate.takes(Split::size()).changes(Split::array().generic());
    let sorted = call(&annotated().sort_rows, [&count_up(300_000), &Object::new(3i64)]);
    let negated = call(&negate, [&Object::new(300_000), &sorted]);
    assert_eq!(stages(&[&negated]).0, ["sort_rows negate"]);
    assert!(numbers(&negated).into_iter().eq((0..300_000).map(|it| -it)));
}

#[test]
fn a_matrix_of_any_rank_splits_along_an_inner_axis() {
    let [outer, inner] = [3, 4];
    let swap_ends = Function::new("swap_ends", move |it| {
        let cube = it.get_mut::<i64>(0)?;
        let block = cube.len() / outer;
        (0..block).for_each(|at| cube.swap(at, at + block * (outer - 1)));
        cube.chunks_mut(inner).for_each(<[i64]>::reverse);
        Ok(Vec::new())
    });
    let by_middle = Split::matrix(&[outer, inner].map(Number::Fixed), 1);
    swap_ends.changes(by_middle).check([&count_up(3 * 50 * 4)], 0..8, &Context::new()).unwrap();
}

#[test]
fn a_vector_is_reduced_element_by_element() {
    let sum_columns = Function::new("sum_columns", |it| {
        let matrix: &[i64] = it.get(0)?;
        let add =
            |sums: &mut [i64]| matrix.iter().enumerate().for_each(|(at, it)| sums[at % 2] += it);
        Ok(vec![it.new_vector(2, add)?])
    });
    let sum_columns = sum_columns.takes(Split::matrix(&[Number::Fixed(2)], 0));
    let sums =
        call(&sum_columns.gives(vector(), Split::reduction(MergeOp::Add)), [&count_up(2_000_000)]);
    assert_eq!(numbers(&sums), [999_999_000_000, 1_000_000_000_000]);
}

#[test]
fn pieces_of_text_keep_what_they_point_to() {
    let first_words = Function::new("first_words", |it| {
        let lines = it.get::<&[Str]>(0)?.iter().map(Str::to_string);
        let words = lines.map(|line| line.split(' ').next().unwrap_or_default().to_owned());
        Ok(vec![Object::from_strings(words.collect())])
    });
    let lines = Object::from_strings((0..5000).map(|it| format!("{it} sheep")).collect());
    let first_words = first_words.takes(Split::array()).gives(lines.ty(), Split::array());
    let words = call(&first_words.overhead(Duration::ZERO), [&lines]);
    let long = apply("|v| filter(v, |word| len(word) > 3L)", [&words]).evaluate().unwrap().clone();
    drop((lines, words));
    assert!(
        long.get::<&[Str]>()
            .unwrap()
            .iter()
            .map(Str::to_string)
            .eq((1000..5000).map(|it| it.to_string()))
    );
}

fn batch_in<'p>(pieces: &Pieces<'p>) -> Outcome<&'p RecordBatch> {
    Ok(pieces.object(0)?.as_host().ok_or("it is no batch")?)
}

#[test]
fn arrow_batches_pipeline_with_arrays_and_fragments() {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..200_000));
    let names = (0..200_000).map(|it| (it % 3 == 0).then_some("three"));
    let names: ArrayRef = Arc::new(StringArray::from_iter(names));
    let batch =
        Object::from_host(RecordBatch::try_from_iter([("id", ids), ("name", names)]).unwrap());

    let named = Function::new("named", |it| {
        let batch = batch_in(it)?;
        let has_name: BooleanArray =
            batch.column(1).as_string::<i32>().iter().map(|it| Some(it.is_some())).collect();
        Ok(vec![Object::from_host(arrow_select::filter::filter_record_batch(batch, &has_name)?)])
    });
    let named = named
        .takes(Split::batches())
        .gives(Object::host_type(), Split::batches().of_unknown_length());
    let ids = Function::new("ids", |it| {
        Ok(vec![Object::new(&batch_in(it)?.column(0).as_primitive::<Int64Type>().values()[..])])
    });
    let ids = ids.takes(Split::batches()).gives(vector(), Split::array());
    named.check([&batch], 0..3, &Context::new()).unwrap();

    let rows = call(&named, [&batch]);
    let total = apply("|v| sum(v)", [&call(&ids, [&rows])]);
    assert_eq!(stages(&[&total, &rows]), (vec!["named ids fragment".into()], 0));
    Object::evaluate_all([&total, &rows]).unwrap();
    assert_eq!(total.evaluate().unwrap().get::<i64>().unwrap(), (0..200_000).step_by(3).sum());
    assert_eq!(rows.as_host::<RecordBatch>().unwrap().num_rows(), 66_667);
}
