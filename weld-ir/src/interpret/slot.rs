//! What an IR value holds while a program runs. Copies and slices share their storage.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::rc::Rc;

use weld_data::{Fault, Literal, Scalar, Type, TypeKind};

use super::builder::Builder;
use super::dict::Dict;
use super::limits::{Clock, Memory};
use super::rows::Rows;

#[derive(Clone, Default)]
pub enum Slot {
    /// Not yet defined, or past its last use.
    #[default]
    Vacant,
    Scalar(Literal),
    Vector(Vector),
    Dict(Rc<Dict>),
    /// `None` once it is finished.
    Builder(Rc<RefCell<Option<Builder>>>),
}

/// A way to order two scalars, where `None` is unordered.
pub type ScalarOrder = fn(Literal, Literal) -> Option<Ordering>;

impl Slot {
    /// What `optlookup` gives for a missing value of the leaf type `ty`.
    pub fn zero(ty: Type, memory: &Memory) -> Result<Slot, Fault> {
        Ok(match *ty.kind() {
            TypeKind::Scalar(scalar) => Literal::from_bits(scalar, 0).into(),
            TypeKind::Dict(key, value) => Dict::new(key, value, memory)?.into(),
            _ => Rows::new(ty.element().expect("the rest are vectors"), memory)?.into(),
        })
    }

    pub fn scalar(&self) -> Literal {
        let Slot::Scalar(literal) = self else { unreachable!("the value is not a scalar") };
        *literal
    }

    pub fn long(&self) -> i64 {
        self.scalar().bits() as i64
    }

    pub fn is_true(&self) -> bool {
        self.scalar().bits() != 0
    }

    pub fn vector(&self) -> &Vector {
        let Slot::Vector(vector) = self else { unreachable!("the value is not a vector") };
        vector
    }

    pub fn dict(&self) -> &Dict {
        let Slot::Dict(dict) = self else { unreachable!("the value is not a dictionary") };
        dict
    }

    pub fn builder(&self) -> &RefCell<Option<Builder>> {
        let Slot::Builder(builder) = self else { unreachable!("the value is not a builder") };
        builder
    }

    /// The first pair of scalars that are not equal decides, and failing that the lengths.
    pub fn compare(
        &self,
        other: &Slot,
        order: ScalarOrder,
        clock: &mut Clock<'_>,
    ) -> Result<Option<Ordering>, Fault> {
        let (Slot::Vector(a), Slot::Vector(b)) = (self, other) else {
            return Ok(order(self.scalar(), other.scalar()));
        };
        clock.advance(1 + a.len.min(b.len))?;
        if a.rows.element().as_scalar() == Some(Scalar::I8) {
            return Ok(Some(a.bytes().cmp(b.bytes())));
        }
        for (x, y) in a.leaves().zip(b.leaves()) {
            let decided = x.compare(&y, order, clock)?;
            if decided != Some(Ordering::Equal) {
                return Ok(decided);
            }
        }
        Ok(Some(a.len.cmp(&b.len)))
    }
}

impl<T: Into<Literal>> From<T> for Slot {
    fn from(scalar: T) -> Slot {
        Slot::Scalar(scalar.into())
    }
}

impl From<Rows> for Slot {
    fn from(rows: Rows) -> Slot {
        Slot::Vector(Vector { start: 0, len: rows.len(), rows: Rc::new(rows) })
    }
}

impl From<Dict> for Slot {
    fn from(dict: Dict) -> Slot {
        Slot::Dict(Rc::new(dict))
    }
}

impl From<Builder> for Slot {
    fn from(builder: Builder) -> Slot {
        Slot::Builder(Rc::new(RefCell::new(Some(builder))))
    }
}

/// A vector or `str`: a range of finished rows.
#[derive(Clone)]
pub struct Vector {
    rows: Rc<Rows>,
    start: usize,
    len: usize,
}

impl Vector {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The leaves of one element.
    pub fn row(&self, index: usize) -> impl Iterator<Item = Slot> {
        self.rows.row(self.start + index)
    }

    /// The leaves of all elements.
    pub fn leaves(&self) -> impl Iterator<Item = Slot> {
        (0..self.len).flat_map(|index| self.row(index))
    }

    /// The contents of a vector of bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.rows.bytes()[self.start..][..self.len]
    }

    pub fn slice(&self, start: i64, count: i64) -> Result<Vector, Fault> {
        let skipped = usize::try_from(start).map_err(|_| Fault::NegativeSlice { start })?;
        let skipped = skipped.min(self.len);
        let len = usize::try_from(count).unwrap_or(usize::MAX).min(self.len - skipped);
        Ok(Vector { rows: self.rows.clone(), start: self.start + skipped, len })
    }

    /// New storage that holds the elements at `indices`.
    pub fn gather(
        &self,
        mut indices: impl Iterator<Item = usize>,
        memory: &Memory,
    ) -> Result<Rows, Fault> {
        let mut rows = Rows::new(self.rows.element(), memory)?;
        indices.try_for_each(|index| rows.push(self.row(index)))?;
        Ok(rows)
    }
}

/// `index` as a position among `len` elements.
pub fn position(index: i64, len: usize) -> Result<usize, Fault> {
    let position = usize::try_from(index).ok().filter(|&position| position < len);
    position.ok_or(Fault::OutOfBounds { index, len: len as i64 })
}
