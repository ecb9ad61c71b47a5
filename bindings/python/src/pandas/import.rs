//! pandas' frames, series and arrays, read in place.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::PyString;
use weld::Scalar;
use weld_frame::{Backing, Column, Comparison, Frame, Host, Index, IndexKind, Kind, Label, Type};

use super::labels::{LabelType, label_of, name_of};
use super::table::Shape;
use super::{Table, glue};
use crate::numpy::NdArray;
use crate::operations::{Deferral, refuse};
use crate::values::chunks_of;

type Object<'py> = Bound<'py, PyAny>;

pub const BACKINGS: [Backing; 3] = [Backing::NumPy, Backing::Masked, Backing::Arrow];

/// Where an unchanged column is: in a frame, a series or an index.
pub struct Origin {
    pub table: Py<PyAny>,
    pub position: usize,
}

/// An index that only pandas reads.
pub struct ForeignIndex {
    pub index: Py<PyAny>,
    /// Whether it has a frequency.
    pub is_regular: bool,
    /// They are read once, so that what is found out about them stays known.
    levels: OnceLock<Vec<(Label, Column)>>,
}

fn host(object: &Object<'_>, value: impl Send + Sync + 'static) -> Host {
    Host::new(object.as_ptr().addr(), value)
}

/// A frame or a series as a table that has its value.
///
/// # Safety
/// Nothing writes to its memory while an evaluation may read it, except as pandas does, which
/// copies what is shared.
pub unsafe fn read(object: &Object<'_>) -> Deferral<Table> {
    let py = object.py();
    let described = glue!(py, "reading", "describe")?.call1((object,))?;
    if let Ok(unfit) = described.cast::<PyString>() {
        return refuse(unfit);
    }
    let (copy, labels, label_type, arrays, index): (Object<'_>, Vec<_>, usize, Vec<_>, Object<'_>) =
        described.extract()?;
    let (len, is_series) =
        (copy.len()?, super::Pandas::class_of(&copy) == Some(super::Class::Series));
    let origin = |table: &Object<'_>, position| {
        host(table, Origin { table: table.clone().unbind(), position })
    };
    let column = |(position, (label, array)): (usize, (&Object<'_>, &Object<'_>))| {
        let label = if is_series { name_of(label)? } else { label_of(label)? };
        // SAFETY: passed on from the caller.
        Ok((label, unsafe { column_of(array)? }.with_origin(origin(&copy, position))))
    };
    let mut frame = Frame::new(
        len,
        labels.iter().zip(&arrays).enumerate().map(column).collect::<Deferral<_>>()?,
    )?;
    if !index.is_none() {
        let is_regular = index.getattr_opt("freq")?.is_some_and(|freq| !freq.is_none());
        // Views of one index have one `_id`, but names of their own.
        let foreign = host(
            &index.getattr("_id")?,
            ForeignIndex { index: index.clone().unbind(), is_regular, levels: OnceLock::new() },
        );
        let name = Label::from(&*index.getattr("names")?.repr()?.to_cow()?);
        let level = Column::opaque(len, foreign).with_origin(origin(&index, 0));
        frame = frame.with_index(Index {
            levels: vec![(name, level)],
            kind: IndexKind::Sorted,
            is_unique: false,
        })?;
    }
    let table =
        Table::new(Shape { frame, is_series, label_type: LabelType::ALL[label_type] }, None);
    table.complete(copy);
    Ok(table)
}

/// An array of one axis, of NumPy's or of pandas'.
///
/// # Safety
/// As for [`read`].
pub unsafe fn column_of(array: &Object<'_>) -> Deferral<Column> {
    let parts = glue!(array.py(), "reading", "parts")?.call1((array,))?;
    let numbers = |at: usize| {
        let part = parts.get_item(at).ok()?;
        // SAFETY: passed on from the caller.
        let array = unsafe { NdArray::of(&part)?.lend().ok()? };
        if array.dtype() != Scalar::Bool.into() {
            return Column::from_array(&array).ok();
        }
        // A column of bytes can be read in any order, where an array of booleans would be made first.
        let bytes = part.call_method1("view", ("u1",)).ok()?;
        // SAFETY: it is the same memory.
        let bytes = Column::from_array(&unsafe { NdArray::of(&bytes)?.lend().ok()? }).ok()?;
        bytes.compare(Comparison::NotEqual, 0).ok()
    };
    let column = match &*parts.get_item(0)?.cast::<PyString>().map_err(PyErr::from)?.to_cow()? {
        "numpy" => numbers(1),
        "masked" => {
            numbers(1).zip(numbers(2)).map(|(values, mask)| values.masked(&mask)).transpose()?
        }
        "zoned" => {
            let zone = parts.get_item(2)?;
            let zone = Host::new(parts.get_item(3)?.hash()? as usize, zone.unbind());
            numbers(1).map(|moments| moments.in_zone(zone)).transpose()?
        }
        "category" => {
            let ty = category_type(&parts.get_item(2)?)?;
            numbers(1).map(|codes| codes.recoded(ty)).transpose()?
        }
        "arrow" => {
            let backing = BACKINGS[parts.get_item(2)?.extract::<usize>()?];
            let chunks = chunks_of(&parts.get_item(1)?).ok().flatten();
            chunks.and_then(|(data_type, chunks)| Column::from_arrow(&data_type, &chunks, backing))
        }
        _ => None,
    };
    column.map_or_else(|| Ok(Column::opaque(array.len()?, host(array, array.clone().unbind()))), Ok)
}

pub fn category_type(dtype: &Object<'_>) -> PyResult<Type> {
    let (categories, is_ordered) =
        (dtype.getattr("categories")?, dtype.getattr("ordered")?.is_truthy()?);
    let (count, categories) = (categories.len()?, host(&categories, dtype.clone().unbind()));
    Ok(Type { kind: Kind::Category { count, is_ordered, categories }, backing: Backing::NumPy })
}

pub fn foreign_index(frame: &Frame) -> Option<&ForeignIndex> {
    match &frame.index().levels[0].1.ty().kind {
        Kind::Opaque(host) => host.get(),
        _ => None,
    }
}

/// The levels of a frame's index as columns that can be read.
pub fn levels_of(py: Python<'_>, frame: &Frame) -> Deferral<Vec<(Label, Column)>> {
    let Some(foreign) = foreign_index(frame) else { return Ok(frame.index().levels.clone()) };
    if foreign.levels.get().is_none() {
        let levels: Vec<(Object<'_>, Object<'_>)> =
            glue!(py, "reading", "levels")?.call1((&foreign.index,))?.extract()?;
        // SAFETY: an index never changes.
        let level = |(name, values): &(_, _)| Ok((name_of(name)?, unsafe { column_of(values)? }));
        _ = foreign.levels.set(levels.iter().map(level).collect::<Deferral<_>>()?);
    }
    let positions = &frame.index().levels[0].1;
    let level = |(name, values): &(Label, Column)| Ok((name.clone(), positions.read_from(values)?));
    foreign.levels.get().into_iter().flatten().map(level).collect()
}

/// The same frame with an index that can be read.
pub fn with_readable_index(py: Python<'_>, frame: &Frame) -> Deferral<Frame> {
    Ok(frame.with_index(Index { levels: levels_of(py, frame)?, ..frame.index().clone() })?)
}

/// The frame with the index of `other`, if pandas finds them identical though they are two objects.
pub fn aligned_with(py: Python<'_>, frame: &Frame, other: &Frame) -> Option<Frame> {
    let unchanged = |frame: &'_ Frame| {
        frame.index().levels[0].1.origin()?;
        foreign_index(frame).map(|foreign| foreign.index.clone_ref(py))
    };
    let (own, theirs) = (unchanged(frame)?, unchanged(other)?);
    let is_identical = own.bind(py).call_method1("identical", (theirs,)).ok()?.is_truthy().ok()?;
    is_identical.then(|| frame.with_index(other.index().clone()).ok())?
}
