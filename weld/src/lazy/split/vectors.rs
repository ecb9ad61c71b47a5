//! The split types of Weld's own vectors.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use weld_data::Type;
use weld_runtime::Budget;

use super::{Extent, Outcome, SplitType};
use crate::lazy::parts::Vector;
use crate::{Evaluated, Object};

/// A vector of this many bytes leaves the caches before it is read again, so long runs bypass them.
const STREAMED_FROM: usize = 24 << 20;
const SHORTEST_STREAM: usize = 4 << 10;

/// A vector as `outer` blocks of rows, each row of `inner` elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Axis {
    pub outer: usize,
    pub inner: usize,
}

impl Axis {
    pub const ARRAY: Axis = Axis { outer: 1, inner: 1 };

    pub fn of(ty: &dyn SplitType) -> Option<Axis> {
        (ty as &dyn Any).downcast_ref().copied()
    }

    /// Whether the pieces of a type are consecutive parts of a vector, as a fragment's are.
    pub fn is_consecutive(ty: &dyn SplitType) -> bool {
        Axis::of(ty).is_some_and(|axis| axis.outer == 1)
    }

    pub fn rows_of(self, vector: Vector) -> Outcome<usize> {
        let (len, width) = (vector.len, self.outer.saturating_mul(self.inner));
        match len % width {
            0 => Ok(len / width),
            _ => Err(format!("{len} elements are no {}", self.name()).into()),
        }
    }

    pub fn merge_in<'a>(
        self,
        budget: &Arc<Budget>,
        pieces: Vec<Object<'a>>,
    ) -> Outcome<Object<'a>> {
        let vectors = pieces.iter().map(vector_of).collect::<Outcome<Vec<_>>>()?;
        let counts = vectors.iter().map(|&it| self.rows_of(it)).collect::<Outcome<Vec<_>>>()?;
        assert!(pieces.iter().all(|piece| piece.ty() == pieces[0].ty()));
        let (len, mut first) = (vectors.iter().map(|vector| vector.len).sum(), 0);
        // SAFETY: the copies fill the new vector with elements of the pieces, which have its type.
        unsafe {
            let (whole, room) =
                Evaluated::new_vector(budget, pieces[0].ty(), len, &values(&pieces))?;
            for (vector, rows) in vectors.into_iter().zip(counts) {
                self.copy((vector, 0..rows), (room, first));
                first += rows;
            }
            Ok(whole.into())
        }
    }

    /// Copies some rows of one vector to another, from its row `first` on.
    ///
    /// # Safety
    /// Both have these rows and one type, and no one else uses those that are written.
    pub unsafe fn copy(self, (from, rows): (Vector, Range<usize>), (to, first): (Vector, usize)) {
        let size = from.element.size();
        let [source, target] = [from, to].map(|vector| vector.len / self.outer * size);
        let row = self.inner * size;
        let streams = to.len * size >= STREAMED_FROM && rows.len() * row >= SHORTEST_STREAM;
        let copy = if streams { weld_runtime::stream } else { std::ptr::copy_nonoverlapping };
        for block in (0..self.outer).filter(|_| !rows.is_empty()) {
            // SAFETY: passed on from the caller.
            unsafe {
                let start = from.data.add(block * source + rows.start * row);
                copy(start, to.data.add(block * target + first * row), rows.len() * row);
            }
        }
    }
}

/// For what is no larger than a piece.
fn unlimited() -> Arc<Budget> {
    Arc::new(Budget::new(usize::MAX))
}

fn vector_of(object: &Object<'_>) -> Outcome<Vector> {
    let vector = object.value().and_then(Evaluated::as_vector);
    Ok(vector.ok_or_else(|| format!("a value of type {} is no vector", object.ty()))?)
}

fn values<'a>(objects: &[Object<'a>]) -> Vec<Evaluated<'a>> {
    objects.iter().filter_map(Object::value).cloned().collect()
}

impl SplitType for Axis {
    fn name(&self) -> String {
        match *self {
            Axis::ARRAY => "array".into(),
            Axis { outer: 1, inner } => format!("matrix by rows of {inner}"),
            Axis { outer, inner: 1 } => format!("matrix by columns of {outer}"),
            Axis { outer, inner } => format!("matrix by slices of {outer} x {inner}"),
        }
    }

    fn matches(&self, other: &dyn SplitType) -> bool {
        Axis::of(other) == Some(*self)
    }

    fn measure(&self, value: &Object<'_>) -> Outcome<Extent> {
        let vector = vector_of(value)?;
        let row_bytes = self.outer.saturating_mul(self.inner).saturating_mul(vector.element.size());
        Ok(Extent { rows: self.rows_of(vector)?, row_bytes })
    }

    fn split<'a>(&self, value: &Object<'a>, rows: Range<usize>) -> Outcome<Object<'a>> {
        let (vector, whole) = (vector_of(value)?, value.value().expect("it has a vector"));
        assert!(rows.start <= rows.end && rows.end <= self.rows_of(vector)?);
        if self.outer == 1 {
            return Ok(whole.slice(rows.start * self.inner..rows.end * self.inner).into());
        }
        let len = rows.len() * self.outer * self.inner;
        // SAFETY: the copy fills the new vector with elements of `whole`.
        unsafe {
            let (piece, room) =
                Evaluated::new_vector(&unlimited(), value.ty(), len, std::slice::from_ref(whole))?;
            self.copy((vector, rows), (room, 0));
            Ok(piece.into())
        }
    }

    fn merge<'a>(&self, pieces: Vec<Object<'a>>) -> Outcome<Object<'a>> {
        self.merge_in(&unlimited(), pieces)
    }
}

/// Merges values into the vector of them, for a fragment to fold.
pub struct Partials;

impl SplitType for Partials {
    fn name(&self) -> String {
        "reduction".into()
    }

    fn measure(&self, _: &Object<'_>) -> Outcome<Extent> {
        Err("a reduction is not split".into())
    }

    fn split<'a>(&self, _: &Object<'a>, _: Range<usize>) -> Outcome<Object<'a>> {
        Err("a reduction is not split".into())
    }

    fn merge<'a>(&self, pieces: Vec<Object<'a>>) -> Outcome<Object<'a>> {
        let (ty, values) = (pieces[0].ty(), values(&pieces));
        assert!(values.len() == pieces.len() && values.iter().all(|value| value.ty() == ty));
        let len = |value: &Evaluated<'_>| value.as_vector().map(|vector| vector.len);
        if values.iter().any(|value| len(value) != len(&values[0])) {
            return Err("the pieces of a reduction differ in length".into());
        }
        // SAFETY: each element is written, with a value of its type.
        unsafe {
            let (all, room) =
                Evaluated::new_vector(&unlimited(), Type::vec(ty), values.len(), &values)?;
            for (number, value) in values.iter().enumerate() {
                value.as_ptr().copy_to_nonoverlapping(room.data.add(number * ty.size()), ty.size());
            }
            Ok(all.into())
        }
    }
}
