//! The library as Rust uses it. The Python package's tests compare its rules with NumPy.

use weld::{Context, Settings};
use weld_array::{Array, Check, Error, Layout, Operand, Plan, Reduction, Result, Scalar, Ufunc};

fn counting(shape: &[usize]) -> Array {
    Array::from_vec((0..shape.iter().product::<usize>() as i64).collect()).reshape(shape).unwrap()
}

fn positions(layout: &Layout) -> Vec<i64> {
    let axes = layout.shape.iter().zip(&layout.strides);
    axes.fold(vec![layout.offset as i64], |outer, (&len, &stride)| {
        let row = |first: i64| (0..len as i64).map(move |index| first + index * stride as i64);
        outer.into_iter().flat_map(row).collect()
    })
}

fn random_view(random: &mut fastrand::Rng, array: &Array) -> Result<Array> {
    let (rank, axis) = (array.rank(), random.usize(..array.rank()));
    let (len, size) = (array.shape()[axis], array.layout().size());
    match random.u8(..4) {
        0 => array.slice(axis as isize, len - 1, len.div_ceil(2), -2),
        1 => array.slice(axis as isize, len / 3, len - len / 3, 1),
        2 => {
            let mut order: Vec<_> = (0..rank).collect();
            random.shuffle(&mut order);
            array.transpose(&order)
        }
        _ => {
            let rows =
                random.choice((1..=size).filter(|rows| size % rows == 0).collect::<Vec<_>>());
            array.reshape(&[rows.unwrap(), size / rows.unwrap()])
        }
    }
}

/// A view of pending work has the elements that the same view of stored data has.
#[test]
fn random_views_of_pending_work() -> Result<()> {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        // The transposed operand keeps the axes from being read as one.
        let zeros = (counting(&[4, 6, 5]).transpose(&[1, 2, 0])? * 0)?;
        let mut array = (counting(&[6, 5, 4]) + zeros)?;
        let mut elements: Vec<i64> = (0..120).collect();
        for _ in 0..random.usize(1..5) {
            let like = counting(array.shape());
            let taken = positions(random_view(&mut random.clone(), &like)?.layout());
            elements = taken.into_iter().map(|at| elements[at as usize]).collect();
            array = random_view(&mut random, &array)?;
        }
        let total = array.reduce(Reduction::Sum(None), None, false)?;
        assert_eq!(total.to_vec::<i64>()?, [elements.iter().sum::<i64>()], "seed {seed}");
        assert_eq!(array.to_vec::<i64>()?, elements, "seed {seed}");
    }
    Ok(())
}

#[test]
fn every_formula_is_well_typed() -> Result<()> {
    for ufunc in Ufunc::all() {
        let results = Scalar::ALL.iter().filter_map(|&scalar| {
            let operand = Operand::Array(Array::zeros(&[3], scalar.into()));
            ufunc.apply(&vec![operand; ufunc.arity]).ok()
        });
        let results: Vec<_> = results.collect();
        assert!(!results.is_empty(), "{} takes no type", ufunc.name);
        Plan::new(&results, [])?;
    }
    Ok(())
}

#[test]
fn a_selection_is_open_until_it_is_evaluated() -> Result<()> {
    let x = counting(&[10]);
    let large = (x.select(&x.ufunc("greater", [6.into()])?)? * 2)?;
    assert!(matches!(large.slice(0, 0, 1, 1), Err(Error::OpenLength)));
    Array::evaluate_all([&large])?;
    assert_eq!(large.settled().slice(0, 1, 2, 1)?.to_vec::<i64>()?, [16, 18]);
    Ok(())
}

#[test]
fn an_open_result_knows_the_size_of_its_data() -> Result<()> {
    let [values, counts] = counting(&[10]).unique()?;
    assert_eq!([values.sort(0)?.known_size(), counts.known_size()], [10, 10]);
    Ok(())
}

#[test]
fn bad_data_fails_even_where_its_result_is_not_read() -> Result<()> {
    let table = counting(&[4, 2]);
    for bad in [4, -5, 1 << 62, i64::MIN] {
        let rows = table.take(0, &[Array::from_vec(vec![0, bad])])?;
        for read in [rows.clone(), rows.slice(0, 0, 1, 1)?] {
            assert!(matches!(read.to_vec::<i64>(), Err(Error::Failed(Check::IndexInRange))));
        }
    }
    let none = table.select(&table.ufunc("less", [0.into()])?)?;
    assert!(matches!(none.max(&[0])?.to_vec::<i64>(), Err(Error::Failed(Check::HasElement))));
    assert!(matches!(&table + counting(&[3]), Err(Error::Invalid(_))));
    Ok(())
}

#[test]
fn a_long_chain_builds_evaluates_and_drops() -> Result<()> {
    let chain = |len| (0..len).try_fold(counting(&[3]), |array, _| array.ufunc("negative", []));
    drop(chain(200_000)?);
    assert_eq!(chain(2001)?.to_vec::<i64>()?, [0, -1, -2]);
    Ok(())
}

#[test]
fn memory_that_is_prepared_during_a_compilation_counts_only_once() -> Result<()> {
    let (len, array) = (1 << 20, (Array::arange(0, 1 << 20, 1)? * 3)?);
    let settings =
        Settings { threads: Some(2), memory_limit: Some(12 * len), ..Settings::default() };
    Plan::new([&array], [])?.run(&Context::with_settings(settings))?;
    assert!(array.to_vec::<i64>()?.into_iter().eq((0..len as i64).map(|number| 3 * number)));
    Ok(())
}
